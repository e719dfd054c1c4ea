//! The default ε, from the spread of the clouds.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::Cloud;
use crate::numeric::squared_distance;
use crate::{Error, Result};

const SUBSAMPLE: usize = 500;

/// 0.1 × the median nonzero squared distance within a cloud ÷ the number of varying columns.
///
/// The median is averaged over the clouds that have any spread. Without the
/// division, the noise would swamp the trailing components of high-dimensional data.
pub(crate) fn default_epsilon(clouds: &[&Cloud]) -> Result<f64> {
    let medians: Vec<f64> = clouds.iter().filter_map(|c| median_squared_distance(c)).collect();
    let extents: Vec<_> = clouds.iter().map(|cloud| cloud.points().extents()).collect();
    let varies = |&column: &usize| extents.iter().any(|e| e[column].0 < e[column].1);
    let varying = (0..clouds[0].points().dim()).filter(varies).count();
    let mean_median = medians.iter().sum::<f64>() / medians.len() as f64;
    if medians.is_empty() {
        return Err(Error::setting(
            "epsilon",
            "is needed, since no cloud has a spread to choose it from",
        ));
    }
    Ok(0.1 * mean_median / varying as f64)
}

fn median_squared_distance(cloud: &Cloud) -> Option<f64> {
    let everyone: Vec<(usize, f64)> = cloud.weights().iter().copied().enumerate().collect();
    let sample = if everyone.len() <= SUBSAMPLE {
        everyone.clone()
    } else {
        let (strata, mut rng) = (cloud.strata(SUBSAMPLE), Xoshiro256PlusPlus::seed_from_u64(0));
        (0..SUBSAMPLE).map(|k| (strata.point(k, rng.random::<f32>().into()), 1.0)).collect()
    };
    let pair = |&(i, a): &(usize, f64), &(j, b): &(usize, f64)| {
        (squared_distance(cloud.points().row(i), cloud.points().row(j)), a * b)
    };
    let pairs = sample.iter().enumerate().flat_map(|(k, p)| sample[..k].iter().map(|q| pair(p, q)));
    // Where nearly all points coincide, the subsample can miss the few that differ.
    nonzero_median(pairs).or_else(|| nonzero_median(everyone.iter().map(|q| pair(&sample[0], q))))
}

/// The weighted median of the positive values among (value, weight) pairs.
fn nonzero_median(pairs: impl Iterator<Item = (f64, f64)>) -> Option<f64> {
    let mut pairs: Vec<(f64, f64)> = pairs.filter(|pair| pair.0 > 0.0).collect();
    pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut below_half = pairs.iter().map(|pair| pair.1).sum::<f64>() / 2.0;
    pairs.into_iter().find_map(|(value, weight)| {
        below_half -= weight;
        (below_half <= 0.0).then_some(value)
    })
}
