//! The first two moments of a coupling.

use std::ops::Range;
use std::sync::Arc;

use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::law::EndLaw;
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

    /// Given both marginals, and the end law for so many starts.
    pub(super) fn of(
        starts: &Cloud,
        ends: &Cloud,
        law: impl FnOnce(usize) -> Result<Arc<dyn EndLaw>>,
    ) -> Result<Self> {
        let means = [starts.mean(), ends.mean()];
        let (starts, ends) = (starts.summary(STARTS), ends.summary(ENDS));
        let law = law(starts.points().len())?;
        let reached = starts.moved_to(law.mean(starts.points(), 1.0, &means[1])?);
        let [x, y, reached] = [starts, ends, reached].map(|cloud| deviations(&cloud));
        let block = |columns: Range<usize>| {
            [(&x, &x), (&y, &y), (&x, &reached)]
                .map(|(left, right)| block_product(left, right, columns.clone()))
        };
        let blocks = Moments::columns(x.dim()).into_par_iter().map(block).collect();
        Ok(Self { means, blocks })
    }
}

/// Σ leftᵢ·rightᵢᵀ, in some columns.
pub(crate) fn block_product(left: &Points, right: &Points, columns: Range<usize>) -> DMatrix<f64> {
    let width = columns.len();
    let [left, right] = [left, right].map(|it| it.matrix().subcols(columns.start, width));
    let product = left.transpose() * right;
    DMatrix::from_fn(width, width, |i, j| product[(i, j)])
}

/// √weight·(point − mean).
pub(crate) fn deviations(cloud: &Cloud) -> Points {
    let (mut offsets, dim) = (cloud.points().relative_to(&cloud.mean()), cloud.points().dim());
    for (row, weight) in offsets.values_mut().chunks_exact_mut(dim).zip(cloud.weights()) {
        row.iter_mut().for_each(|offset| *offset *= weight.sqrt());
    }
    offsets
}
