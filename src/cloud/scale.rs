//! The default ε, from the spread of the clouds.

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
    fn weighted(cloud: &Cloud) -> impl Iterator<Item = (&[f64], &f64)> {
        cloud.points().rows().zip(cloud.weights())
    }
    let pair = |(x, a): (&[f64], &f64), (y, b): (&[f64], &f64)| (squared_distance(x, y), a * b);
    let sample = cloud.summary(SUBSAMPLE);
    // Equal weights become exactly 1, so that rounding cannot move the median.
    let sample = match sample.points().len() < cloud.points().len() {
        true => sample.reweighted(vec![1.0; SUBSAMPLE]),
        false => sample,
    };
    let pairs = weighted(&sample)
        .enumerate()
        .flat_map(|(k, p)| weighted(&sample).take(k).map(move |q| pair(p, q)));
    // Where nearly all points coincide, the subsample can miss the few that differ.
    let first = weighted(&sample).next()?;
    nonzero_median(pairs).or_else(|| nonzero_median(weighted(cloud).map(|q| pair(first, q))))
}

/// The weighted median of the positive values among (value, weight) pairs.
fn nonzero_median(pairs: impl Iterator<Item = (f64, f64)>) -> Option<f64> {
    let mut pairs: Vec<(f64, f64)> = pairs.filter(|pair| pair.0 > 0.0).collect();
    if pairs.len() > 1 && pairs.iter().all(|pair| pair.1 == pairs[0].1) {
        let middle = (pairs.len() - 1) / 2;
        return Some(pairs.select_nth_unstable_by_key(middle, |pair| pair.0.to_bits()).1.0);
    }
    pairs.sort_unstable_by_key(|pair| pair.0.to_bits());
    let mut below_half = pairs.iter().map(|pair| pair.1).sum::<f64>() / 2.0;
    pairs.into_iter().find_map(|(value, weight)| {
        below_half -= weight;
        (below_half <= 0.0).then_some(value)
    })
}
