//! How wide a snapshot is around each of its cells.

use std::collections::HashMap;

use nalgebra::{DMatrix, DVectorView};

use crate::kernel::Kernel;
use crate::numeric::{difference, dot, zip_with};
use crate::{Cloud, Points, Result, synthetic};

/// The most points that are looked at.
const LOOKED_AT: usize = 500;
/// Neighbours are sought among this many leading components.
const COMPONENTS: usize = 12;
/// The rounds in which the neighbourhood closes in on the types, and its variance over theirs.
const ROUNDS: usize = 4;
const REACH: f64 = 2.25;
/// The variances, over v, at which types are sought once more.
const CLOSER: [f64; 3] = [0.5, 0.125, 0.031_25];
/// Types far narrower than this share of the whole are apart already, and a smaller ε would only slow the fit.
const NARROWEST: f64 = 2.5e-4;
/// A cell whose neighbours have less than this share of its own weight fades out, since rounding would hide them.
const ALONE: f64 = 1e-7;

/// v = ½ × the largest eigenvalue of meanᵢ Σⱼ wᵢⱼ(xⱼ − xᵢ)(xⱼ − xᵢ)ᵀ, where wᵢⱼ ∝ exp(−|xᵢ − xⱼ|²/2h) sums to one over
/// the other cells. It starts from h = ½ × the leading variance, and goes on with h = 2.25v.
///
/// Three types in a row look like one line from afar, and would hold h there. So v is at most v(h)/(1 − 2v(h)/h) at some
/// smaller h: that is a type's own variance where types stand apart at h, and grows without bound where they do not.
pub(super) fn local_variance(cloud: &Cloud) -> Result<f64> {
    let cloud = without_duplicates(&cloud.summary(LOOKED_AT).bulk())?;
    let [cloud] = in_leading_components([&cloud], cloud.points());
    let whole = leading(cloud.covariance());
    if whole <= 0.0 {
        return Ok(0.0);
    }
    let kernel = Kernel::new(cloud.points(), cloud.points(), 0.0);
    let round = |variance: f64, _| -> Result<f64> {
        let (scatter, counted) = scatter(&cloud, &kernel, REACH * variance)?;
        Ok((scatter / (counted + ALONE) / 2.0).max(NARROWEST * whole))
    };
    let variance = (0..ROUNDS).try_fold(whole / 2.0 / REACH, round)?;
    let bound = |least: f64, reach: f64| {
        let (scatter, counted) = scatter(&cloud, &kernel, reach)?;
        let share = scatter.max(0.0) / reach + (1.0 - counted);
        Ok(least.min((reach * share / 2.0 / (1.0 - share).max(0.0)).max(NARROWEST * whole)))
    };
    CLOSER.map(|share| share * variance).into_iter().try_fold(variance, bound)
}

fn leading(covariance: DMatrix<f64>) -> f64 {
    covariance.symmetric_eigenvalues().max()
}

/// The leading variance of the scatter, and the share of the cells that count in it.
/// The sums include each cell itself, which adds nothing to the scatter, so its share is divided out.
fn scatter(cloud: &Cloud, kernel: &Kernel, variance: f64) -> Result<(f64, f64)> {
    let (points, log_weights, dim) = (cloud.points(), cloud.log_weights(), cloud.points().dim());
    let (log_sums, means) = kernel.means(&log_weights, variance, points)?;
    let others = zip_with(&log_weights, &log_sums, |own, all| (-(own - all).exp_m1()).max(0.0));
    let sent = zip_with(cloud.weights(), &others, |weight, others| weight / (others + ALONE));
    let log_sent: Vec<f64> = sent.iter().map(|mass| mass.ln()).collect();
    let log_received = kernel.log_sums(&difference(&log_sent, &log_sums), variance)?;
    let mut scatter = DMatrix::zeros(dim, dim);
    for (i, (x, mean)) in points.rows().zip(means.rows()).enumerate() {
        let [x, mean] = [x, mean].map(|row| DVectorView::from_slice(row, dim));
        scatter.ger((log_weights[i] + log_received[i]).exp() + sent[i], &x, &x, 1.0);
        scatter.ger(-sent[i], &x, &mean, 1.0);
        scatter.ger(-sent[i], &mean, &x, 1.0);
    }
    Ok((leading(scatter), dot(&sent, &others)))
}

/// A cell's copy is no neighbour of it.
fn without_duplicates(cloud: &Cloud) -> Result<Cloud> {
    let (mut firsts, mut weights) = (HashMap::new(), vec![0.0; cloud.points().len()]);
    for (i, (point, weight)) in cloud.points().rows().zip(cloud.weights()).enumerate() {
        weights[*firsts.entry(bytemuck::cast_slice::<_, u64>(point)).or_insert(i)] += weight;
    }
    Cloud::weighted(cloud.points().clone(), &weights)
}

/// Some `clouds` along the leading components of a `sample`, about its mean. A few power iterations find
/// them well enough for neighbourhoods.
pub(super) fn in_leading_components<const N: usize>(
    clouds: [&Cloud; N],
    sample: &Points,
) -> [Cloud; N] {
    const POWER_ITERATIONS: usize = 4;
    let (mean, dim) = (sample.centroid(), sample.dim());
    if dim <= COMPONENTS {
        return clouds.map(|cloud| cloud.moved_to(cloud.points().relative_to(&mean)));
    }
    let (centred, noise) = (sample.relative_to(&mean), synthetic::normal(dim, COMPONENTS, 0));
    let mut axes = noise.expect("the size is small").matrix().to_owned();
    for _ in 0..POWER_ITERATIONS {
        axes = (centred.matrix().transpose() * (centred.matrix() * axes)).qr().compute_thin_Q();
    }
    clouds.map(|cloud| {
        let mut scores = Vec::with_capacity(cloud.points().len() * COMPONENTS);
        for block in cloud.points().blocks_relative_to(&mean) {
            scores.extend((block.matrix() * &axes).row_iter().flat_map(|row| row.iter().copied()));
        }
        cloud.moved_to(Points::computed(COMPONENTS, scores))
    })
}
