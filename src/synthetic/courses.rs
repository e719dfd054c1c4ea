//! Time courses from known processes. Each snapshot is an independent run, as when cells are sequenced.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rayon::prelude::*;

use crate::cloud::Strata;
use crate::error::check_count;
use crate::numeric::{add_scaled, mix, softmax};
use crate::{Points, Result};

/// Euler's step.
pub(super) const STEP: f64 = 0.01;
/// The most points of a snapshot.
const MAX_POINTS: usize = 1_000_000;

/// dX = v(X)dt + σdW from a normal cloud, in which a point at x multiplies at the rate g(x).
pub struct Simulation {
    /// The mean and the deviation of each coordinate at time 0.
    pub start: &'static [(f64, f64)],
    /// Writes v(x).
    pub velocity: fn(&[f64], &mut [f64]),
    /// g.
    pub growth: Option<fn(&[f64]) -> f64>,
    /// σ.
    pub sigma: f64,
    /// The times at which it is seen.
    pub times: &'static [f64],
}

impl Simulation {
    /// A cloud that winds around a vortex, its inner side faster.
    pub const VORTEX: Self = Self {
        start: &[(2.0, 0.5), (0.0, 0.2)],
        velocity: |x, v| {
            let rate = 1.2 / (1.0 + (x[0] * x[0] + x[1] * x[1]) / 4.0);
            v.copy_from_slice(&[-rate * x[1], rate * x[0]]);
        },
        growth: None,
        sigma: 0.09,
        times: &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0],
    };

    /// Prey and predators, by Lotka and Volterra's equations.
    pub const PREDATOR_PREY: Self = Self {
        start: &[(5.0, 0.15), (4.0, 0.15)],
        velocity: |x, v| v.copy_from_slice(&[x[0] * (1.0 - 0.4 * x[1]), x[1] * (0.1 * x[0] - 0.4)]),
        growth: None,
        sigma: 0.03,
        times: &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0],
    };

    /// Three genes, each of which represses the next.
    pub const REPRESSILATOR: Self = Self {
        start: &[(1.0, 0.1), (1.0, 0.1), (2.0, 0.1)],
        velocity: |x, v| {
            (0..3).for_each(|k| v[k] = 10.0 / (1.0 + x[(k + 2) % 3].max(0.0).powi(3)) - x[k]);
        },
        growth: None,
        sigma: 0.1,
        times: &[0.0, 0.75, 1.5, 2.25, 3.0, 3.75, 4.5, 5.25, 6.0],
    };

    /// Cells that mature along the first axis and part along the second. The upper branch outgrows the lower.
    pub const BRANCHING: Self = Self {
        start: &[(0.0, 0.3), (0.0, 0.3)],
        velocity: |x, v| v.copy_from_slice(&[0.6, 0.6 * x[1] * (1.0 - x[1] * x[1] / 4.0)]),
        growth: Some(|x| 0.3 * x[1].tanh()),
        sigma: 0.2,
        times: &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0],
    };

    /// `count` points at each of its times.
    pub fn snapshots(&self, count: usize, seed: u64) -> Result<Vec<Points>> {
        check_count("count", count, MAX_POINTS)?;
        let snapshot =
            |(k, &time): (usize, &f64)| self.snapshot(time, count, mix(mix(0, seed), k as u64));
        self.times.par_iter().enumerate().map(snapshot).collect()
    }

    /// Growth is a weight on each run. Four times as many runs keep those from being drawn twice.
    fn snapshot(&self, time: f64, count: usize, seed: u64) -> Result<Points> {
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        let run = |_| {
            let normal = |&(mean, deviation): &(f64, f64)| {
                mean + deviation * rng.sample::<f64, _>(StandardNormal)
            };
            let mut point: Vec<f64> = self.start.iter().map(normal).collect();
            let log_weight = self.advance(&mut point, time, rng);
            (point, log_weight)
        };
        let runs = if self.growth.is_some() { 4 * count } else { count };
        let (points, log_weights): (Vec<_>, Vec<f64>) = (0..runs).map(run).unzip();
        let strata = Strata::new(&softmax(&log_weights), count);
        Points::new(
            self.start.len(),
            (0..count).flat_map(|k| &points[strata.point(k, 0.5)]).copied().collect(),
        )
    }

    /// Moves a point on by `time`, and returns the log of its growth on the way.
    fn advance(&self, point: &mut [f64], time: f64, rng: &mut impl rand::Rng) -> f64 {
        let (mut velocity, mut log_growth) = (vec![0.0; point.len()], 0.0);
        for _ in 0..(time / STEP).round() as usize {
            log_growth += STEP * self.growth.map_or(0.0, |growth| growth(point));
            (self.velocity)(point, &mut velocity);
            add_scaled(point, STEP, &velocity);
            for x in point.iter_mut() {
                *x += self.sigma * STEP.sqrt() * rng.sample::<f64, _>(StandardNormal);
            }
        }
        log_growth
    }
}
