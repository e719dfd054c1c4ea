//! Two snapshots of cells whose fates are known.

use super::courses::{STEP, Simulation};
use crate::cloud::normal;
use crate::error::check_range;
use crate::kernel::Kernel;
use crate::numeric::{mix, squared_distance};
use crate::{Points, Result};

/// From N(0, ½²) in the plane, du = 2dt + σdW and dv = 2v(1 − v²/4)dt + σdW for one unit of time.
/// A cell's fate is the chance that v ends above zero.
pub struct Fork {
    /// The cells at time 0.
    pub before: Points,
    /// Other cells, at time 1.
    pub after: Points,
    fates: Points,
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
            velocity: |x, v| v.copy_from_slice(&[2.0, parting(x[1])]),
            growth: None,
            sigma: check_range("sigma", sigma, 0.05..=2.0)?,
            times: &[0.0, 1.0],
        };
        let planar = simulation.snapshots(count, seed)?;
        let widened = |k: usize| {
            let noise = normal(count, 2 + columns, mix(!seed, k as u64))?;
            let rows = planar[k].rows().zip(noise.rows());
            let values = rows
                .flat_map(|(x, z)| x.iter().copied().chain(z[2..].iter().map(|z| deviation * z)));
            Points::new(2 + columns, values.collect())
        };
        let fates = fates(planar[0].rows().map(|cell| cell[1]).collect(), sigma)?;
        Ok(Self { before: widened(0)?, after: widened(1)?, fates })
    }

    /// For each later cell, 1 if its v is above zero, and otherwise 0.
    pub fn outcomes(&self) -> Points {
        Points::computed(1, self.after.rows().map(|cell| f64::from(cell[1] > 0.0)).collect())
    }

    /// The root mean square error of an estimate of each earlier cell's fate.
    pub fn error(&self, estimates: &Points) -> f64 {
        (squared_distance(estimates.values(), self.fates.values()) / self.fates.len() as f64).sqrt()
    }
}

fn parting(v: f64) -> f64 {
    2.0 * v * (1.0 - v * v / 4.0)
}

/// By Kolmogorov's backward equation, on a grid that resolves the noise of one of Euler's steps.
fn fates(starts: Vec<f64>, sigma: f64) -> Result<Points> {
    let (variance, spacing) = (sigma * sigma * STEP, sigma * STEP.sqrt() / 2.0);
    let half = (5.0 / spacing) as i32;
    let nodes: Vec<f64> = (-half..half).map(|k| (f64::from(k) + 0.5) * spacing).collect();
    let (grid, even) = (Points::computed(1, nodes.clone()), vec![0.0; nodes.len()]);
    let [from_nodes, from_starts] = [&nodes, &starts].map(|places| {
        let means = places.iter().map(|&v| v + STEP * parting(v)).collect();
        Kernel::new(&Points::computed(1, means), &grid, 1e-6)
    });
    let mut fates = Points::computed(1, nodes.iter().map(|&v| f64::from(v > 0.0)).collect());
    for _ in 1..(1.0 / STEP).round() as usize {
        fates = from_nodes.means(&even, variance, &fates)?.1;
    }
    Ok(from_starts.means(&even, variance, &fates)?.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fates_are_those_of_simulated_cells() {
        let simulation = Simulation {
            start: &[(0.2, 0.0)],
            velocity: |x, v| v[0] = parting(x[0]),
            growth: None,
            sigma: 0.7,
            times: &[1.0],
        };
        let ends = simulation.snapshots(40_000, 0).unwrap().remove(0);
        let share = ends.values().iter().filter(|&&v| v > 0.0).count() as f64 / 40_000.0;
        approx::assert_abs_diff_eq!(
            fates(vec![0.2], 0.7).unwrap().values()[0],
            share,
            epsilon = 0.008
        );
    }
}
