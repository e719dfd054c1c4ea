//! A few of a job's own rows are done again on the CPU, by plain loops. The self-check sees only a small job.

use rayon::prelude::*;

use crate::kernel::pass::{Pass, Request};
use crate::numeric::{dot, log_sum_exp, softmax};
use crate::{Error, Result};

/// They are evenly spread, from the first row to the last.
const ROWS: usize = 16;

/// Refuses a job of `count` rows, unless each that is tried `agrees`.
pub(in crate::kernel) fn check_rows(
    count: usize,
    agrees: impl Fn(usize) -> bool + Sync,
) -> Result<()> {
    let all_agree =
        count == 0 || (0..ROWS).into_par_iter().all(|k| agrees(k * (count - 1) / (ROWS - 1)));
    if all_agree { Ok(()) } else { Err(Error::Mismatch) }
}

/// Well above what rounding can do, to sums of this accuracy whose exponents have this size.
pub(in crate::kernel) fn tolerance(accuracy: f64, size: f64) -> f64 {
    10.0 * accuracy + 1e-9 + 1e-13 * size.abs()
}

pub(in crate::kernel) fn exponents(pass: &Pass, query: &[f64]) -> Vec<f64> {
    let terms = pass.sources.unit.rows().zip(&pass.biases);
    terms.map(|(source, bias)| bias + pass.scale().min(1e300) * dot(query, source)).collect()
}

/// Checks the `output` of a pass. Rows of NaN are left to the CPU anyway.
pub(super) fn check_pass(pass: &Pass, output: &[f64]) -> Result<()> {
    let width = pass.request.width();
    check_rows(pass.queries.unit.len(), |row| {
        let (theirs, exponents) =
            (&output[row * width..][..width], exponents(pass, pass.queries.unit.row(row)));
        let log_sum = log_sum_exp(&exponents);
        let slack = tolerance(pass.accuracy, log_sum.abs() + pass.reach());
        let is_near = |ours: f64, theirs: f64| (ours - theirs).abs() <= slack;
        let rest_agrees = || match pass.request {
            Request::Sums => true,
            Request::Means(values) => {
                let means = values.weighted_mean(softmax(&exponents).into_iter());
                means.iter().zip(&theirs[1..]).all(|(&ours, &theirs)| is_near(ours, theirs))
            }
            Request::Draws(uniforms) => {
                let (shares, drawn) = (softmax(&exponents), theirs[1] as usize);
                let before: f64 = shares.iter().take(drawn).sum();
                shares.get(drawn).is_some_and(|own| {
                    (before - slack..=before + own + slack).contains(&uniforms[row])
                })
            }
        };
        theirs[0].is_nan() || (is_near(log_sum, theirs[0]) && rest_agrees())
    })
}
