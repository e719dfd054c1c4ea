//! The clouds of the paper's experiments. It gives no scales, so these are ours.

use std::f64::consts::PI;

use rand::RngExt;

use crate::cloud::noisy;
use crate::{Points, Result};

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
