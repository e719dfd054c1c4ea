//! The weights aₖ under which the source sends each component the mass that it has in the target.

use faer::linalg::solvers::Solve;
use faer::{Col, Mat, Side};

use super::component::softmax_rows;
use super::sample::Sample;
use crate::numeric::{dot, zip_with};

/// The error allowed in a component's mass, relative to that mass.
const TOLERANCE: f64 = 1e-3;
/// Where the weights must cross thousands of units, the damping needs this many steps to fall.
const MAX_STEPS: usize = 60;

/// Each point's shares, and its log D, under some weights.
pub(super) struct Balance {
    /// What was added to each component's log weight.
    pub shifts: Vec<f64>,
    pub shares: Vec<Mat<f64>>,
    /// The mean of the log of each point's sum.
    pub mean_log: f64,
}

impl Balance {
    /// `logs` has, for each block, the log of each component's share.
    pub fn new(sample: &Sample, logs: &[Mat<f64>], shifts: Vec<f64>) -> Self {
        let (shares, sums): (_, Vec<_>) =
            sample.map(|b| softmax_rows(&logs[b], &shifts)).into_iter().unzip();
        Self { shifts, shares, mean_log: sample.mean(&sums) }
    }

    /// Minimises the convex mean log D − Σ `masses`ₖ·aₖ by damped Newton steps.
    pub fn solve(sample: &Sample, logs: &[Mat<f64>], masses: &[f64]) -> Self {
        let (count, mut damping) = (masses.len(), 1e-2);
        let cost = |balance: &Self| balance.mean_log - dot(masses, &balance.shifts);
        let (mut current, mut products) = (Self::new(sample, logs, vec![0.0; count]), None);
        for _ in 0..MAX_STEPS {
            // Σ w·p·pᵀ. Its rows sum to the masses that are sent.
            let shares = &current.shares;
            let overlaps: &Mat<f64> = products.get_or_insert_with(|| {
                sample
                    .sum(|b| shares[b].transpose() * (sample.weights[b].as_diagonal() * &shares[b]))
            });
            let sent = Col::from_fn(count, |k| overlaps.col(k).sum());
            if (0..count).all(|k| (sent[k] - masses[k]).abs() <= TOLERANCE * masses[k]) {
                break;
            }
            let diagonal = |k: usize| sent[k] + damping * masses[k];
            let hessian = Mat::from_fn(
                count,
                count,
                |k, l| if k == l { diagonal(k) } else { 0.0 } - overlaps[(k, l)],
            );
            let Ok(factor) = hessian.llt(Side::Lower) else { break };
            let step: Vec<f64> = factor
                .solve(Col::from_fn(count, |k| masses[k] - sent[k]))
                .iter()
                .copied()
                .collect();
            let next =
                Self::new(sample, logs, zip_with(&current.shifts, &step, |a, step| a + step));
            if cost(&next) < cost(&current) {
                (current, products, damping) = (next, None, (damping / 5.0).max(1e-12));
            } else {
                damping *= 10.0;
            }
        }
        current
    }
}
