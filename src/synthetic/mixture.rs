//! The benchmark of Gushchin et al. (NeurIPS 2023): a bridge whose ν is five Gaussians.

use nalgebra::{DMatrix, DVector};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::normal;
use crate::numeric::{dot, softmax, squared_distance};
use crate::{Points, Result};

const COMPONENTS: usize = 5;
const RADIUS: f64 = 5.0;

/// The bridge from N(0, I/4) whose ν is Σₖ N(μₖ, sI), with the μₖ uniform on a sphere of radius 5.
///
/// From x, component k has a weight ∝ N(μₖ; x, (s + ε)I), and the end is N((sx + εμₖ)/(s + ε), sε/(s + ε)·I).
#[derive(Clone, Debug)]
pub struct MixtureBridge {
    centres: Points,
    variance: f64,
    epsilon: f64,
}

impl MixtureBridge {
    /// s is 1/16; but from ε = 10 on it is 1/100, or 9/40 in the plane, as in the benchmark.
    pub fn new(dim: usize, epsilon: f64, seed: u64) -> Result<Self> {
        let directions = normal(COMPONENTS, dim, seed)?;
        let centres =
            directions.rows().flat_map(|row| row.iter().map(|x| RADIUS * x / dot(row, row).sqrt()));
        let variance = match (epsilon, dim) {
            (10.0.., 2) => 9.0 / 40.0,
            (10.0.., _) => 0.01,
            _ => 1.0 / 16.0,
        };
        Ok(Self { centres: Points::new(dim, centres.collect())?, variance, epsilon })
    }

    /// Independent points of the source.
    pub fn source(&self, count: usize, seed: u64) -> Result<Points> {
        let mut points = normal(count, self.centres.dim(), seed)?;
        points.values_mut().iter_mut().for_each(|x| *x /= 2.0);
        Ok(points)
    }

    /// Independent points of the target.
    pub fn target(&self, count: usize, seed: u64) -> Result<Points> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let starts = self.source(count, rng.random())?;
        let mut ends = normal(count, starts.dim(), rng.random())?;
        for (end, start) in ends.values_mut().chunks_exact_mut(starts.dim()).zip(starts.rows()) {
            let mut left: f64 = rng.random();
            let chosen = self.weights(start).iter().position(|weight| {
                left -= weight;
                left < 0.0
            });
            let mean = self.mean(start, chosen.unwrap_or(0));
            end.iter_mut()
                .zip(&mean)
                .for_each(|(y, mean)| *y = mean + self.end_variance().sqrt() * *y);
        }
        Ok(ends)
    }

    /// The mean and the covariance of the end of a path from `start`.
    pub fn end_moments(&self, start: &[f64]) -> (DVector<f64>, DMatrix<f64>) {
        let (weights, dim) = (self.weights(start), start.len());
        let mean: DVector<f64> = (0..COMPONENTS).map(|k| self.mean(start, k) * weights[k]).sum();
        let scatter = |k: usize| {
            let offset = self.mean(start, k) - &mean;
            &offset * offset.transpose() * weights[k]
        };
        let covariance = (0..COMPONENTS).map(scatter).sum::<DMatrix<f64>>()
            + DMatrix::identity(dim, dim) * self.end_variance();
        (mean, covariance)
    }

    fn weights(&self, start: &[f64]) -> Vec<f64> {
        let log = |centre: &[f64]| {
            -squared_distance(centre, start) / (2.0 * (self.variance + self.epsilon))
        };
        softmax(&self.centres.rows().map(log).collect::<Vec<_>>())
    }

    fn mean(&self, start: &[f64], component: usize) -> DVector<f64> {
        let (start, centre) =
            (DVector::from_row_slice(start), DVector::from_row_slice(self.centres.row(component)));
        (start * self.variance + centre * self.epsilon) / (self.variance + self.epsilon)
    }

    fn end_variance(&self) -> f64 {
        self.variance * self.epsilon / (self.variance + self.epsilon)
    }
}
