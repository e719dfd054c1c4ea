//! Two snapshots of cells whose fates are known.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::courses::Simulation;
use super::toys::normal;
use crate::numeric::{mix, squared_distance};
use crate::{Points, Result};

/// The cells whose fates are simulated, and the runs from each. A fate is then known to 0.016.
const CELLS: usize = 500;
const RUNS: usize = 1000;

/// From N(0, ½²) in the plane, du = 2dt + σdW and dv = 2v(1 − v²/4)dt + σdW for one unit of time.
/// A cell's fate is the chance that v ends above zero.
pub struct Fork {
    /// The cells at time 0.
    pub before: Points,
    /// Other cells, at time 1.
    pub after: Points,
    /// Of the first cells.
    fates: Vec<f64>,
}

impl Fork {
    /// `count` cells at each time, with so many further `columns` of normal noise of this `deviation`.
    pub fn new(
        count: usize,
        sigma: f64,
        (columns, deviation): (usize, f64),
        seed: u64,
    ) -> Result<Self> {
        let simulation = Simulation {
            start: &[(0.0, 0.5), (0.0, 0.5)],
            velocity: |x, v| v.copy_from_slice(&[2.0, 2.0 * x[1] * (1.0 - x[1] * x[1] / 4.0)]),
            growth: None,
            sigma,
            times: &[0.0, 1.0],
        };
        let planar = simulation.snapshots(count, seed)?;
        let fate = |row: usize| {
            let rng = &mut Xoshiro256PlusPlus::seed_from_u64(mix(seed, row as u64));
            let ends_above = |_: &usize| {
                let mut cell = planar[0].row(row).to_vec();
                simulation.advance(&mut cell, 1.0, rng);
                cell[1] > 0.0
            };
            (0..RUNS).filter(ends_above).count() as f64 / RUNS as f64
        };
        let widened = |k: usize| {
            let noise = normal(count, 2 + columns, mix(!seed, k as u64))?;
            let rows = planar[k].rows().zip(noise.rows());
            let values = rows
                .flat_map(|(x, z)| x.iter().copied().chain(z[2..].iter().map(|z| deviation * z)));
            Points::new(2 + columns, values.collect())
        };
        let fates = (0..count.min(CELLS)).into_par_iter().map(fate).collect();
        Ok(Self { before: widened(0)?, after: widened(1)?, fates })
    }

    /// For each later cell, 1 if its v is above zero, and otherwise 0.
    pub fn outcomes(&self) -> Points {
        Points::computed(1, self.after.rows().map(|cell| f64::from(cell[1] > 0.0)).collect())
    }

    /// The root mean square error of an estimate of each earlier cell's fate.
    pub fn error(&self, estimates: &Points) -> f64 {
        let count = self.fates.len();
        (squared_distance(&estimates.values()[..count], &self.fates) / count as f64).sqrt()
    }
}
