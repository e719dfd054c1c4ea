//! The first two moments of a coupling.

use std::ops::Range;
use std::sync::Arc;

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::steps::ACCURACY;
use super::{Bridge, WEIGHT_ACCURACY};
use crate::{Cloud, MAX_PROCESS_DIMENSION, Points, Result};

/// The most starts whose mean ends are taken. Errors of this sample mostly cancel in the correlation.
const STARTS: usize = 2048;
/// The most ends whose covariance is taken.
const ENDS: usize = 8 * STARTS;
/// About the most entries in all the blocks of one matrix.
const ENTRIES: usize = 1 << 16;

/// The moments of a path's start X and its end Y.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Moments {
    pub means: [Vec<f64>; 2],
    /// Var X, Var Y and Cov(X, Y), for each of the [blocks](Moments::columns).
    pub blocks: Vec<[DMatrix<f64>; 3]>,
}

impl Moments {
    /// The blocks of columns: one, unless there are hundreds. Moments between blocks are left out, so
    /// that the cost stays linear in the columns.
    pub fn columns(dim: usize) -> Vec<Range<usize>> {
        let width = (ENTRIES / dim).clamp(1, MAX_PROCESS_DIMENSION);
        (0..dim).step_by(width).map(|first| first..dim.min(first + width)).collect()
    }

    /// The numbers in all the blocks of one matrix.
    pub fn entries(dim: usize) -> usize {
        Self::columns(dim).iter().map(|block| block.len().pow(2)).sum()
    }

    pub fn reversed(&self) -> Self {
        let [start, end] = self.means.clone();
        let swap = |[x, y, cross]: &[DMatrix<f64>; 3]| [y.clone(), x.clone(), cross.transpose()];
        Self { means: [end, start], blocks: self.blocks.iter().map(swap).collect() }
    }
}

impl Bridge {
    /// The target's marginal of the plan.
    pub(super) fn end_weights(&self) -> Vec<f64> {
        let power = 1.0 / self.problem.relaxation().target - 1.0;
        self.problem.target().tilted_weights(&self.log_g, power)
    }

    pub(super) fn moments(&self) -> Result<Arc<Moments>> {
        if let Some(moments) = &self.kept_moments {
            return Ok(moments.clone());
        }
        self.check_points("the matched interpolation")?;
        let starts = self.problem.source().reweighted(self.start_weights(WEIGHT_ACCURACY)?);
        let ends = self.problem.target().reweighted(self.end_weights());
        let means = [starts.mean(), ends.mean()];
        let (starts, ends) = (starts.summary(STARTS), ends.summary(ENDS));
        let law = self.end_law(ACCURACY, starts.points().len(), 3)?;
        let reached = starts.moved_to(law.mean(starts.points(), 1.0, &means[1])?);
        let [x, y, reached] = [starts, ends, reached].map(|cloud| deviations(&cloud));
        let block = |columns: Range<usize>| {
            [(&x, &x), (&y, &y), (&x, &reached)]
                .map(|(left, right)| block_product(left, right, columns.clone()))
        };
        let blocks = Moments::columns(self.problem.dim()).into_par_iter().map(block).collect();
        Ok(Arc::new(Moments { means, blocks }))
    }
}

/// Σ leftᵢ·rightᵢᵀ, in some columns.
pub(super) fn block_product(left: &Points, right: &Points, columns: Range<usize>) -> DMatrix<f64> {
    let width = columns.len();
    let [left, right] = [left, right].map(|it| it.matrix().subcols(columns.start, width));
    let product = left.transpose() * right;
    DMatrix::from_fn(width, width, |i, j| product[(i, j)])
}

/// √weight·(point − mean).
pub(super) fn deviations(cloud: &Cloud) -> Points {
    let (mut offsets, dim) = (cloud.points().relative_to(&cloud.mean()), cloud.points().dim());
    for (row, weight) in offsets.values_mut().chunks_exact_mut(dim).zip(cloud.weights()) {
        row.iter_mut().for_each(|offset| *offset *= weight.sqrt());
    }
    offsets
}
