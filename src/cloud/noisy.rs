//! Seeded random points.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use super::points::Points;
use crate::Result;
use crate::error::check_count;

/// The most coordinates in one generated cloud: 2 GB of them.
const MAX_VALUES: usize = 1 << 28;

/// The standard normal law in `dim` dimensions.
pub fn normal(count: usize, dim: usize, seed: u64) -> Result<Points> {
    noisy(count, dim, 1.0, seed, |_, _| {})
}

/// Points that `place` puts down, plus Gaussian noise.
pub(crate) fn noisy(
    count: usize,
    dim: usize,
    deviation: f64,
    seed: u64,
    place: impl Fn(&mut Xoshiro256PlusPlus, &mut [f64]),
) -> Result<Points> {
    check_count("count", count, MAX_VALUES / dim.max(1))?;
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut points = Points::new(dim, vec![0.0; count * dim])?;
    for point in points.values_mut().chunks_exact_mut(dim) {
        place(&mut rng, point);
        point.iter_mut().for_each(|x| *x += deviation * rng.sample::<f64, _>(StandardNormal));
    }
    Ok(points)
}
