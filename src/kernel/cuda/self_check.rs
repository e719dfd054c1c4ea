//! Each program is compared with plain loops before a process first relies on it.

use std::sync::PoisonError;

use super::driver::failure;
use super::gpu::Gpu;
use super::program::{Method, Variant};
use super::resident::{ResidentMeans, ResidentSums};
use super::spot_check::exponents;
use super::sums;
use super::workspace::Workspace;
use crate::kernel::pass::{Pass, Request};
use crate::kernel::side::Side;
use crate::numeric::{dot, log_sum_exp, max, max_magnitude, softmax, zip_with};
use crate::{Points, Result};

/// Two blocks of queries for most variants, and three tiles of sources.
const SIZES: [usize; 2] = [140, 300];

fn wave(count: usize, phase: f64) -> Vec<f64> {
    (0..count).map(|k| (phase * k as f64).sin()).collect()
}

fn compare(theirs: &[f64], ours: &[f64], tolerance: f64) -> Result<()> {
    match theirs.iter().zip(ours).all(|(theirs, ours)| (theirs - ours).abs() < tolerance) {
        true => Ok(()),
        false => Err(failure("the GPU's results disagree with the CPU's in a self-check")),
    }
}

/// [`Variant::choose`], once that variant has passed its check.
pub(in crate::kernel) fn checked_variant(
    gpu: &'static Gpu,
    reach_and_accuracy: (f64, f64),
    dim: usize,
    columns: usize,
) -> Result<Variant> {
    let variant = Variant::choose(gpu.driver.architecture(), reach_and_accuracy, dim, columns);
    let checked = || gpu.checked.lock().unwrap_or_else(PoisonError::into_inner);
    if !checked().contains(&variant) {
        check_sums(gpu, variant)?;
        checked().insert(variant);
    }
    Ok(variant)
}

fn check_sums(gpu: &'static Gpu, variant: Variant) -> Result<()> {
    let dim = if let Method::Registers { dim } = variant.method { dim } else { 19 };
    let columns = if variant.method == Method::Columns { 19 } else { variant.columns };
    let tolerance = if variant.is_single { 1e-4 } else { 1e-11 };
    let [queries, sources] =
        SIZES.map(|count| Side::of(&Points::computed(dim, wave(count * dim, count as f64 / 9.0))));
    let values = Points::computed(columns.max(1), wave(SIZES[1] * columns.max(1), 0.3));
    let pass = |biases: Vec<f64>, request| Pass {
        queries: &queries,
        sources: &sources,
        variance: queries.length * sources.length / 9.0,
        biases,
        request,
        accuracy: tolerance,
        level: fearless_simd::Level::new(),
    };
    let plain = |pass: &Pass| -> Vec<f64> {
        let results = |query: &[f64]| {
            let exponents = exponents(pass, query);
            let means = if let Request::Means(values) = pass.request {
                values.weighted_mean(softmax(&exponents).into_iter())
            } else {
                Vec::new()
            };
            [vec![log_sum_exp(&exponents)], means].concat()
        };
        queries.unit.rows().flat_map(results).collect()
    };
    let whole = pass(
        wave(SIZES[1], 0.7),
        if columns > 0 { Request::Means(&values) } else { Request::Sums },
    );
    let mut output = whole.blank_output();
    sums::run(gpu, variant, &whole, &mut output)?;
    compare(&output, &plain(&whole), tolerance)?;

    let space = Workspace::new(gpu, 6, SIZES[1])?;
    if columns == 2 {
        let column = Points::computed(1, wave(SIZES[1], 0.3));
        let one = Pass { request: Request::Means(&column), ..whole };
        let means = ResidentMeans::new(&space, variant, &one)?
            .run(&space, &space.upload(column.values())?)?;
        compare(
            &means.download()?,
            &plain(&one).into_iter().skip(1).step_by(2).collect::<Vec<_>>(),
            tolerance,
        )?;
    } else if columns == 0 {
        // Each query draws its likeliest source, from the middle of that one's share.
        let likeliest = |query: &[f64]| {
            let shares = softmax(&exponents(&whole, query));
            let row = shares.iter().position(|&share| share == max(&shares)).unwrap_or(0);
            (row as f64, shares[..row].iter().sum::<f64>() + shares[row] / 2.0)
        };
        let (rows, uniforms): (Vec<f64>, Vec<f64>) = queries.unit.rows().map(likeliest).unzip();
        let drawing =
            Pass { request: Request::Draws(&uniforms), biases: whole.biases.clone(), ..whole };
        let mut output = drawing.blank_output();
        sums::run(gpu, variant, &drawing, &mut output)?;
        compare(&output.into_iter().skip(1).step_by(2).collect::<Vec<_>>(), &rows, 0.5)?;

        let zeros = SIZES.map(|count| vec![0.0; count]);
        let resident = ResidentSums::new(&space, variant, &whole, [&zeros[0], &zeros[1]], true)?;
        // The last tiles are negligible twice, so that they are left out, and then they count.
        for depth in [-90.0, -90.0, 0.0] {
            let mut biases = whole.biases.clone();
            sources.partition().order[128..].iter().for_each(|&row| biases[row] += depth);
            let log_sums =
                resident.run(&space, &[(1.0, &space.upload(&biases)?)], whole.variance, 0.0)?;
            compare(&log_sums.download()?, &plain(&pass(biases, Request::Sums)), tolerance)?;
        }
    }
    Ok(())
}

/// Checks the kernels that work entry by entry.
pub(super) fn check_vectors(gpu: &'static Gpu) -> Result<()> {
    let (space, [x, y]) =
        (Workspace::new(gpu, 10, SIZES[1])?, [0.9, 1.7].map(|it| wave(SIZES[1], it)));
    let same = |theirs: &[f64], ours: &[f64]| compare(theirs, ours, 1e-11);
    let (own_x, own_y, weights) = (space.upload(&x)?, space.upload(&y)?, softmax(&y));
    same(
        &space.products(&[[&own_x, &own_x], [&own_x, &own_y]])?[1],
        &[dot(&x, &y), max_magnitude(&y)],
    )?;

    let log_weights = space.normalised(&[(3.0, &own_y), (-2.0, &own_y)])?;
    let assessed = space.assess(&[(1.0, &own_x)], &log_weights, Some(&own_y), [0.5, 1.0, 0.0])?;
    let gradient = zip_with(&weights, &x, |weight, x| -weight * x.exp_m1());
    let error = gradient.iter().map(|entry| entry.abs()).sum();
    same(
        &[assessed.error, assessed.slope, assessed.worst[1]],
        &[error, dot(&gradient, &y), max_magnitude(&x)],
    )?;
    let vectors = [&assessed.gradient, &assessed.sinkhorn, &assessed.gradient];
    let mut step = space.precondition((&log_weights, 0.0), vectors, Some(&own_y))?;
    same(&step.download()?, &zip_with(&x, &y, |x, y| y - 0.5 * x))?;
    space.move_weightless((&log_weights, 1.0), &own_x, &mut step)?;
    same(&step.download()?, &x)?;

    let changes = zip_with(&y, &x, |y, x| (0.5 * (y - x)).exp_m1());
    same(&[space.mean_change(&log_weights, [&own_x, &own_y], 0.5)?], &[dot(&weights, &changes)])?;
    let quotients =
        space.per_weight(&space.upload(&[1.0, -9.0])?, &space.upload(&[2.0, 1.0])?, 3.0)?;
    let matrix = space.upload_matrix(faer::mat![[1.0, 2.0], [4.0, 0.0]].as_ref())?;
    same(&space.multiply(2.0, &matrix, &quotients)?.download()?, &[-11.0, 4.0])
}
