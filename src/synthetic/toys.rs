//! The clouds of the paper's experiments. It gives no scales, so these are ours.

use std::f64::consts::PI;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::error::check_count;
use crate::{Points, Result};

/// The most coordinates in one generated cloud: 2 GB of them.
const MAX_VALUES: usize = 1 << 28;

/// (t cos t, t sin t) with t uniform on [1.5π, 4.5π], plus noise of deviation 0.5, all over 7.5.
pub fn swiss_roll(count: usize, seed: u64) -> Result<Points> {
    noisy(count, 2, 0.5 / 7.5, seed, |rng, point| {
        let t = rng.random_range(1.5 * PI..4.5 * PI);
        point.copy_from_slice(&[t * t.cos() / 7.5, t * t.sin() / 7.5]);
    })
}

/// (sin t, sign(t)(cos t − 1)) with t uniform on [−1.5π, 1.5π], plus noise of deviation 0.05.
pub fn s_curve(count: usize, seed: u64) -> Result<Points> {
    noisy(count, 2, 0.05, seed, |rng, point| {
        let t = rng.random_range(-1.5 * PI..1.5 * PI);
        point.copy_from_slice(&[t.sin(), t.signum() * (t.cos() - 1.0)]);
    })
}

/// 25 Gaussians of deviation 0.3, centred on {−4, −2, 0, 2, 4}².
pub fn gaussian_grid(count: usize, seed: u64) -> Result<Points> {
    noisy(count, 2, 0.3, seed, |rng, point| {
        point.fill_with(|| 2.0 * f64::from(rng.random_range(-2..=2)));
    })
}

/// The standard normal law in `dim` dimensions.
pub fn normal(count: usize, dim: usize, seed: u64) -> Result<Points> {
    noisy(count, dim, 1.0, seed, |_, _| {})
}

/// Points that `place` puts down, plus Gaussian noise.
fn noisy(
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
