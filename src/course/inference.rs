//! The growth that a course assumes where nobody has stated any.
//!
//! A balanced plan reads all growth as a change of type, and a relaxed one all conversion as growth. So a relaxed
//! plan only suggests each cell's growth. What is smooth of that, and is not explained by a common shift or by how far
//! the cell has come, is kept.

use std::collections::HashMap;

use nalgebra::{DMatrix, DVector};

use super::local_variance::in_leading_components;
use crate::kernel::{Compute, Kernel};
use crate::numeric::{difference, dot, squared_distance, zip_with};
use crate::{Cloud, FitOptions, Points, Problem, Relaxation, Result};

/// The target binds, so that every later cell has ancestors.
const RELAXED: Relaxation = Relaxation { source: 0.2, target: 1.0 };
/// The rounds that find the common shift, and the points of each side that take part.
const SHIFT_ROUNDS: usize = 3;
const SHIFT_POINTS: usize = 300;
/// The variance of the neighbourhood over which growth is averaged, over ε.
const SMOOTHING: f64 = 2.0;
/// The variance within which totals are kept, over that.
const TYPES: f64 = 10.0;
/// The variance of that average that is put down to sampling, times the cells of a neighbourhood.
const NOISE: f64 = 0.05;
/// No cell has less growth, so none drops out of the plan.
const LEAST: f64 = 1e-3;
/// The bins of maturity in each √ε, those on either side of a cell that it belongs to, and the rounds that level them.
const BINS: f64 = 3.0;
const NEAR_BINS: usize = 3;
const LEVELLINGS: usize = 60;
/// The points of each side that give the components, and the plan of the ancestors.
const SAMPLE: usize = 1000;

/// For each of some consecutive `problems`, the factor by which each source point's weight grows.
/// The weighted mean of a snapshot's factors is one.
pub(super) fn infer_growth(problems: &[Problem], options: &FitOptions) -> Result<Vec<Vec<f64>>> {
    let (options, mut all) = (options.rough(), Vec::new());
    let mut ancestors = problems[0].source().points().clone();
    for (k, problem) in problems.iter().enumerate() {
        let (source, brownian) = (problem.source(), reduced(&problem.brownian()));
        let distances = source.points().rows().zip(ancestors.rows());
        let maturity =
            distances.map(|(x, first)| (squared_distance(x, first) / problem.epsilon()).sqrt());
        let growth = smoothed(suggested(&brownian, &options)?, &brownian, &options)?;
        let growth = levelled(growth, source.weights(), maturity.collect());
        if let Some(next) = problems.get(k + 1) {
            let grown =
                brownian.source().reweighted(zip_with(source.weights(), &growth, |a, r| a * r));
            let of_target =
                carried(&ancestors, &brownian.between(grown, brownian.target().clone()), &options)?;
            ancestors = by_row(&of_target, problem.target(), next.source());
        }
        all.push(growth);
    }
    Ok(all)
}

/// The problem along its leading components. In many dimensions a relaxed plan would favour the cells with least noise.
fn reduced(problem: &Problem) -> Problem {
    let clouds = [problem.source(), problem.target()];
    let [mut sample, more] = clouds.map(|cloud| cloud.summary(SAMPLE).points().clone());
    sample.extend(&more);
    let [source, target] = in_leading_components(clouds, &sample);
    problem.between(source, target)
}

/// The fitted over the given mass, in a relaxed plan from x + s to y.
///
/// With d the plan's mean of y − x and Σ the clouds' mean covariance, s = (I + Σ/4|d|²)⁻¹d: a move counts as a common
/// shift as far as it is long beside the clouds' own extent in its direction.
fn suggested(problem: &Problem, options: &FitOptions) -> Result<Vec<f64>> {
    let relaxed = |source: &Cloud, target: &Cloud, shift: &[f64]| {
        let moved = source.moved_to(source.points().relative_to(shift));
        let problem = problem.between(moved, target.clone()).unbalanced(RELAXED)?;
        problem.fit(options)?.0.start_weights(1e-3)
    };
    let [source, target] =
        [problem.source(), problem.target()].map(|it| it.thinned(SHIFT_POINTS, 0));
    let (mut back, spread) =
        (vec![0.0; problem.dim()], (source.covariance() + target.covariance()) / 2.0);
    for _ in 0..SHIFT_ROUNDS {
        let start = source.points().weighted_mean(relaxed(&source, &target, &back)?.into_iter());
        let gap = DVector::from(difference(&start, &target.mean()));
        let size = 4.0 * gap.norm_squared();
        let system = (&spread + DMatrix::identity(gap.len(), gap.len()) * size).cholesky();
        back = system.map_or(back, |system| system.solve(&(size * gap)).data.into());
    }
    let fitted = relaxed(problem.source(), problem.target(), &back)?;
    Ok(zip_with(&fitted, problem.source().weights(), |fitted, given| fitted / given))
}

/// The mean growth of each cell's neighbours, scaled so that a type that stands apart keeps its own total.
/// What is left is shrunk towards one by the factor (1 − noise/variance)₊ of James and Stein, so that the accidents of a
/// small sample pass for no growth.
fn smoothed(growth: Vec<f64>, problem: &Problem, options: &FitOptions) -> Result<Vec<f64>> {
    let (source, variance) = (problem.source(), SMOOTHING * problem.epsilon());
    let (points, weights, log_weights) = (source.points(), source.weights(), source.log_weights());
    let device = options.device.for_job(points.len().pow(2), points.dim(), 3);
    let kernel = Kernel::new(points, points, Compute { accuracy: 1e-3, device });
    let average = |variance: f64, values: &Points| {
        options.cancellation.check().and_then(|()| kernel.means(&log_weights, variance, values))
    };
    let (log_sums, once) = average(variance, &Points::computed(1, growth.clone()))?;
    let smooth = average(variance, &once)?.1.into_values();
    let both = growth.iter().zip(&smooth).flat_map(|(&rough, &smooth)| [rough, smooth]);
    let totals = average(TYPES * variance, &Points::computed(2, both.collect()))?.1;
    let excess = |(smooth, totals): (&f64, &[f64])| {
        (smooth * totals[0] / totals[1].max(LEAST)).max(0.0) - 1.0
    };
    let excess: Vec<f64> = smooth.iter().zip(totals.rows()).map(excess).collect();
    let mean = |values: Vec<f64>| dot(&values, weights);
    let noise =
        NOISE * dot(weights, weights) * mean(log_sums.iter().map(|log| (-log).exp()).collect());
    let kept =
        (1.0 - noise / mean(zip_with(&excess, &excess, |a, b| a * b))).clamp(0.0, 1.0 - LEAST);
    Ok(excess.iter().map(|excess| 1.0 + kept * excess).collect())
}

/// Maturity alone is no growth, or a wave of conversion would pass for one. Each cell has soft bins ∝ exp(−(3z − k)²/2)
/// of its `maturity` z, and its growth is scaled until each bin has its given mass.
fn levelled(mut growth: Vec<f64>, weights: &[f64], maturity: Vec<f64>) -> Vec<f64> {
    let mut places = HashMap::new();
    let bins = |z: f64| {
        let z = (BINS * z).min(1e15);
        let own: [(usize, f64); 2 * NEAR_BINS + 2] = std::array::from_fn(|k| {
            let (bin, count) = (z.floor() + k as f64 - NEAR_BINS as f64, places.len());
            (*places.entry(bin as i64).or_insert(count), (-(z - bin).powi(2) / 2.0).exp())
        });
        let total: f64 = own.iter().map(|bin| bin.1).sum();
        own.map(|(place, share)| (place, share / total))
    };
    let cells: Vec<_> = maturity.into_iter().map(bins).collect();
    let masses = |growth: &[f64]| {
        let mut masses = vec![f64::MIN_POSITIVE; places.len()];
        for ((bins, weight), factor) in cells.iter().zip(weights).zip(growth) {
            bins.iter().for_each(|&(place, share)| masses[place] += share * weight * factor);
        }
        masses
    };
    let given = masses(&vec![1.0; growth.len()]);
    for _ in 0..LEVELLINGS {
        let scales = zip_with(&given, &masses(&growth), |given, grown| given / grown);
        for (factor, bins) in growth.iter_mut().zip(&cells) {
            *factor *= bins.iter().map(|&(place, share)| share * scales[place]).sum::<f64>();
        }
    }
    let total = dot(&growth, weights);
    growth.into_iter().map(|factor| factor / total).collect()
}

/// For each target point, the mean of the `values` of its ancestors, under a plan between samples.
fn carried(values: &Points, problem: &Problem, options: &FitOptions) -> Result<Points> {
    let (source, target) = (problem.source(), problem.target());
    let places = Vec::from_iter(0..source.points().len());
    let some = Cloud::from_parts(source.points().clone(), source.weights().to_vec(), places)
        .thinned(SAMPLE, 0);
    let values = values.select(some.input_rows());
    let (back, _) = problem.between(target.thinned(SAMPLE, 0), some).fit(options)?;
    back.plan()?.rough_pull(target.points(), &values)
}

/// The `values` of one cloud for the points of `other` that it has too. The rest have their own positions.
fn by_row(values: &Points, own: &Cloud, other: &Cloud) -> Points {
    let known: HashMap<&usize, &[f64]> = own.input_rows().iter().zip(values.rows()).collect();
    let rows = other.input_rows().iter().zip(other.points().rows());
    Points::computed(
        values.dim(),
        rows.flat_map(|(row, point)| *known.get(row).unwrap_or(&point)).copied().collect(),
    )
}
