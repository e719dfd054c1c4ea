//! Euclidean distances from one point to a whole cloud.

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use crate::numeric::dot;
use crate::{Cloud, Points};

/// Points whose distances build up together in the first-level cache.
const BLOCK: usize = 512;

/// Taken from differences, not from inner products, so that near points lose no digits.
pub(super) struct Costs {
    /// The cloud, a coordinate at a time.
    columns: Vec<Vec<f64>>,
    is_squared: bool,
}

impl Costs {
    pub fn new(points: &Points, is_squared: bool) -> Self {
        Self {
            columns: (0..points.dim()).map(|k| points.rows().map(|row| row[k]).collect()).collect(),
            is_squared,
        }
    }

    pub fn fill(&self, point: &[f64], costs: &mut [f64]) {
        dispatch!(Level::new(), _ => self.fill_inlined(point, costs));
    }

    #[inline(always)]
    fn fill_inlined(&self, point: &[f64], costs: &mut [f64]) {
        for (block, costs) in costs.chunks_mut(BLOCK).enumerate() {
            costs.fill(0.0);
            for (column, x) in self.columns.iter().zip(point) {
                for (cost, y) in costs.iter_mut().zip(&column[block * BLOCK..]) {
                    *cost += (x - y) * (x - y);
                }
            }
            if !self.is_squared {
                for cost in costs {
                    *cost = cost.sqrt();
                }
            }
        }
    }

    /// The mean cost from `cloud`, under the given weights on this side.
    pub fn mean(&self, cloud: &Cloud, weights: &[f64]) -> f64 {
        let points = cloud.points().values().par_chunks(self.columns.len());
        let row_mean = |costs: &mut Vec<f64>, point: &[f64]| {
            self.fill(point, costs);
            dot(costs, weights)
        };
        dot(
            &points.map_init(|| vec![0.0; weights.len()], row_mean).collect::<Vec<f64>>(),
            cloud.weights(),
        )
    }
}
