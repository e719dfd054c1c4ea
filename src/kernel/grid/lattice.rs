//! Equally spaced nodes on a box, and convolution along one axis.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use rayon::prelude::*;

/// Lines of the lattice in one task.
const LINES: usize = 64;

/// The nodes around a point that it spreads to, or gathers from.
#[derive(Clone, Copy)]
pub(super) struct Window {
    /// Along each axis.
    pub nodes: usize,
    /// √s/h.
    pub deviation: f64,
}

impl Window {
    /// Per point.
    pub fn cost(self, dim: usize, columns: usize) -> f64 {
        15.0 + 5.0 * dim as f64 + columns as f64 * (5.0 + 0.13 * self.nodes.pow(dim as u32) as f64)
    }
}

/// Values on it are stored with the last axis varying fastest.
pub(super) struct Lattice {
    pub spacings: Vec<f64>,
    pub counts: Vec<usize>,
}

impl Lattice {
    /// A lattice that covers ±half on each axis, at a spacing that depends on that, with `margin` more nodes.
    pub fn covering(halves: &[f64], spacing: impl Fn(f64) -> f64, margin: usize) -> Self {
        let spacings: Vec<f64> = halves.iter().copied().map(spacing).collect();
        let count = |(half, spacing): (&f64, &f64)| {
            ((2.0 * half / spacing) as usize).saturating_add(1 + margin)
        };
        Self { counts: halves.iter().zip(&spacings).map(count).collect(), spacings }
    }

    pub fn nodes(&self) -> f64 {
        self.counts.iter().map(|&count| count as f64).product()
    }

    /// The numbers in all the columns, or in one axis's matrix if those are more.
    pub fn largest_table(&self, columns: f64) -> f64 {
        self.counts
            .iter()
            .map(|&count| (count as f64).powi(2))
            .fold(self.nodes() * columns, f64::max)
    }

    /// Of clearing, adding and convolving one column, and of the convolutions' matrices.
    pub fn cost(&self) -> f64 {
        let sides = self.counts.iter().map(|&count| count as f64);
        self.nodes() * (4.0 + 0.07 * sides.clone().sum::<f64>())
            + sides.map(|side| 2.0 * side * side).sum::<f64>()
    }

    /// The matrix of a convolution along `axis`, from its kernel as a function of the gap in nodes.
    pub fn toeplitz(&self, axis: usize, kernel: impl Fn(f64) -> f64) -> Mat<f64> {
        let count = self.counts[axis];
        let by_gap: Vec<f64> = (0..count).map(|gap| kernel(gap as f64)).collect();
        Mat::from_fn(count, count, |a, b| by_gap[a.abs_diff(b)])
    }
}

/// Convolves along the slowest axis, and makes that the fastest. Doing so for each axis in turn
/// restores their order.
pub(super) fn convolve_and_rotate(values: &[f64], matrix: &Mat<f64>) -> Vec<f64> {
    let count = matrix.nrows();
    let lines = MatRef::from_column_major_slice(values, values.len() / count, count);
    let mut rotated = vec![0.0; values.len()];
    rotated.par_chunks_mut(LINES * count).enumerate().for_each(|(task, rotated)| {
        let own = lines.subrows(task * LINES, rotated.len() / count);
        let product = MatMut::from_row_major_slice_mut(rotated, own.nrows(), count);
        matmul(product, Accum::Replace, own, matrix, 1.0, Par::Seq);
    });
    rotated
}
