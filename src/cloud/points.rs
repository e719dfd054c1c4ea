use std::slice::ChunksExact;
use std::sync::Arc;

use rayon::prelude::*;

use crate::numeric::position;
use crate::{Error, Result};

/// The largest magnitude of a coordinate. With it, no squared distance over ε overflows.
pub const MAX_COORDINATE: f64 = 1e50;
/// The most coordinates that a point may have.
pub const MAX_DIMENSION: usize = 100_000;

/// Points in ℝᵈ, one to a row. Clones share their coordinates.
#[derive(Clone, Debug, PartialEq)]
pub struct Points {
    dim: usize,
    values: Arc<Vec<f64>>,
}

impl Points {
    /// Takes `values` as consecutive rows of `dim` coordinates.
    ///
    /// # Errors
    /// If there are no points, the last row is incomplete, or a coordinate is not finite.
    pub fn new(dim: usize, values: Vec<f64>) -> Result<Self> {
        if !(1..=MAX_DIMENSION).contains(&dim) {
            return Err(Error::Input(format!(
                "points need between 1 and {MAX_DIMENSION} coordinates, not {dim}"
            )));
        }
        if values.is_empty() {
            return Err(Error::Input("there are no points".into()));
        }
        if !values.len().is_multiple_of(dim) {
            return Err(Error::Input(format!("{} values do not fill rows of {dim}", values.len())));
        }
        if let Some(at) = position(&values, |v| v.is_nan() || v.abs() > MAX_COORDINATE) {
            return Err(Error::Input(format!(
                "row {}, column {}: {:?} is not a finite number within ±{MAX_COORDINATE:e}",
                at / dim + 1,
                at % dim + 1,
                values[at]
            )));
        }
        Ok(Self::computed(dim, values))
    }

    /// Points from fixed-size rows, with the checks of [`Points::new`].
    pub fn from_rows<const D: usize>(rows: &[[f64; D]]) -> Result<Self> {
        Self::new(D, rows.as_flattened().to_vec())
    }

    /// Rows that this crate computed, which need no checks.
    pub(crate) fn computed(dim: usize, values: Vec<f64>) -> Self {
        debug_assert!(values.len().is_multiple_of(dim));
        Self { dim, values: Arc::new(values) }
    }

    /// The number of points.
    pub fn len(&self) -> usize {
        self.values.len() / self.dim
    }

    /// Whether there are no points.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// The number of coordinates of each point.
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// The point at `index`.
    ///
    /// # Panics
    /// If `index` is out of range.
    pub fn row(&self, index: usize) -> &[f64] {
        &self.values[index * self.dim..][..self.dim]
    }

    /// The points, in order.
    pub fn rows(&self) -> ChunksExact<'_, f64> {
        self.values.chunks_exact(self.dim)
    }

    /// All coordinates, row after row.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The coordinates, row after row, without a copy unless a clone shares them.
    pub fn into_values(self) -> Vec<f64> {
        Arc::unwrap_or_clone(self.values)
    }

    pub(crate) fn matrix(&self) -> faer::MatRef<'_, f64> {
        faer::MatRef::from_row_major_slice(&self.values, self.len(), self.dim)
    }

    pub(crate) fn values_mut(&mut self) -> &mut [f64] {
        Arc::make_mut(&mut self.values).as_mut_slice()
    }

    /// The points at `indices`, in that order.
    ///
    /// # Panics
    /// If an index is out of range.
    pub fn select(&self, indices: &[usize]) -> Self {
        if indices.iter().copied().eq(0..self.len()) {
            return self.clone();
        }
        let mut values = Vec::with_capacity(indices.len() * self.dim);
        indices.iter().for_each(|&i| values.extend_from_slice(self.row(i)));
        Self::computed(self.dim, values)
    }

    pub(crate) fn extend(&mut self, more: &Self) {
        Arc::make_mut(&mut self.values).extend_from_slice(&more.values);
    }

    /// The points, less `origin`.
    pub(crate) fn relative_to(&self, origin: &[f64]) -> Self {
        self.clone().into_relative_to(origin)
    }

    /// Each point, less the one in the same row of `others`.
    pub(crate) fn minus(&self, others: &Self) -> Self {
        Self::computed(
            self.dim(),
            crate::numeric::zip_with(self.values(), others.values(), |x, y| x - y),
        )
    }

    fn into_relative_to(mut self, origin: &[f64]) -> Self {
        for row in self.values_mut().chunks_exact_mut(origin.len()) {
            crate::numeric::add_scaled(row, -1.0, origin);
        }
        self
    }

    /// [`Points::relative_to`] a block of rows at a time, which needs no copy of them all.
    pub(crate) fn blocks_relative_to(&self, origin: &[f64]) -> impl Iterator<Item = Self> {
        const ROWS: usize = 256;
        let blocks = self.values.chunks(ROWS * self.dim);
        blocks.map(|block| Self::computed(self.dim, block.to_vec()).into_relative_to(origin))
    }

    /// The lowest and the highest value of each coordinate.
    pub(crate) fn extents(&self) -> Vec<(f64, f64)> {
        extents(self.rows(), self.dim)
    }

    /// The plain mean.
    pub fn centroid(&self) -> Vec<f64> {
        self.weighted_mean(std::iter::repeat(1.0 / self.len() as f64))
    }

    /// The mean under weights that sum to one. Summing offsets from the first point keeps it
    /// accurate far from the origin, and exact in a constant column.
    pub(crate) fn weighted_mean(&self, weights: impl Iterator<Item = f64>) -> Vec<f64> {
        let first = self.row(0);
        let mut offset = vec![0.0; self.dim];
        for (row, weight) in self.rows().zip(weights) {
            for ((sum, value), first) in offset.iter_mut().zip(row).zip(first) {
                *sum += weight * (value - first);
            }
        }
        crate::numeric::zip_with(first, &offset, |first, offset| first + offset)
    }

    /// The same points in some of their coordinates.
    pub(crate) fn columns(&self, axes: &[usize]) -> Self {
        let values = self.rows().flat_map(|row| axes.iter().map(|&axis| row[axis]));
        Self::computed(axes.len(), values.collect())
    }

    /// Replaces those coordinates.
    pub(crate) fn set_columns(&mut self, axes: &[usize], columns: &Self) {
        let dim = self.dim;
        for (row, new) in self.values_mut().chunks_exact_mut(dim).zip(columns.rows()) {
            axes.iter().zip(new).for_each(|(&axis, value)| row[axis] = *value);
        }
    }

    /// Σ weightᵢ·xᵢxᵢᵀ.
    pub(crate) fn gram(mut self, weights: &[f64]) -> faer::Mat<f64> {
        const TASK: usize = 1024;
        let size = self.dim;
        for (row, weight) in self.values_mut().chunks_exact_mut(size).zip(weights) {
            let root = weight.sqrt();
            row.iter_mut().for_each(|entry| *entry *= root);
        }
        let product = |rows: &[f64]| {
            let rows = faer::MatRef::from_row_major_slice(rows, rows.len() / size, size);
            rows.transpose() * rows
        };
        let parts: Vec<_> =
            self.values().par_chunks(TASK.max(4 * size) * size).map(product).collect();
        parts.into_iter().fold(faer::Mat::zeros(size, size), |sum, part| sum + part)
    }

    /// The distance from `centre` to the farthest point.
    pub(crate) fn radius(&self, centre: &[f64]) -> f64 {
        let squared = self.rows().map(|row| crate::numeric::squared_distance(row, centre));
        squared.fold(0.0, f64::max).sqrt()
    }
}

/// The lowest and the highest value of each of the `dim` coordinates of some points.
pub(super) fn extents<'a>(points: impl Iterator<Item = &'a [f64]>, dim: usize) -> Vec<(f64, f64)> {
    let mut extents = vec![(f64::INFINITY, f64::NEG_INFINITY); dim];
    for point in points {
        for ((low, high), &value) in extents.iter_mut().zip(point) {
            // A new extreme is rare, so a branch costs less than a store.
            if !(*low..=*high).contains(&value) {
                (*low, *high) = (low.min(value), high.max(value));
            }
        }
    }
    extents
}

/// x1, x2 and so on: the names of coordinates that came without any.
pub(crate) fn default_names(dim: usize) -> Vec<String> {
    (1..=dim).map(|k| format!("x{k}")).collect()
}
