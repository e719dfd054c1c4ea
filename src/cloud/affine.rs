//! Affine maps of points.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::Points;

/// The points of one task.
const TASK: usize = 1024;

/// x ↦ Mx + c, with a square M.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Affine {
    pub matrix: DMatrix<f64>,
    pub offset: DVector<f64>,
}

impl Affine {
    pub fn linear(matrix: DMatrix<f64>) -> Self {
        Self { offset: DVector::zeros(matrix.nrows()), matrix }
    }

    /// This map, and then `next`.
    pub fn then(&self, next: &Self) -> Self {
        Self {
            matrix: &next.matrix * &self.matrix,
            offset: &next.matrix * &self.offset + &next.offset,
        }
    }

    pub fn inverse(&self) -> Option<Self> {
        let matrix = self.matrix.clone().lu().try_inverse()?;
        matrix
            .iter()
            .all(|x| x.is_finite())
            .then(|| Self { offset: -&matrix * &self.offset, matrix })
    }

    pub fn apply(&self, points: &Points) -> Points {
        let (dim, mut images) = (points.dim(), self.offset.as_slice().repeat(points.len()));
        let matrix = MatRef::from_column_major_slice(self.matrix.as_slice(), dim, dim);
        let blocks = images.par_chunks_mut(TASK * dim).zip(points.values().par_chunks(TASK * dim));
        blocks.for_each(|(images, block)| {
            let count = block.len() / dim;
            let images = MatMut::from_column_major_slice_mut(images, dim, count);
            let block = MatRef::from_column_major_slice(block, dim, count);
            matmul(images, Accum::Add, matrix, block, 1.0, Par::Seq);
        });
        Points::computed(dim, images)
    }
}
