//! The polynomials of one factor, at many points at once.

use faer::linalg::matmul::matmul;
use faer::{Accum, ColRef, Mat, MatMut, MatRef, Par};
use rayon::prelude::*;

use crate::hermite::MultiIndices;
use crate::numeric::zip_with;
use crate::{Cloud, Points};

/// The points of one table, which stays in the cache.
const TABLE: usize = 64;
/// The tables of one task.
const TASK: usize = 16;

/// h_α(u/deviations) for 0 < |α| ≤ n. The constant has no place, since it cancels from the loss.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Basis {
    deviations: Vec<f64>,
    indices: MultiIndices,
}

impl Basis {
    pub fn new(deviations: &[f64], degree: usize) -> Self {
        Self {
            deviations: deviations.to_vec(),
            indices: MultiIndices::new(deviations.len(), degree),
        }
    }

    /// Those of a lower degree come first.
    pub fn indices(&self) -> &[Vec<usize>] {
        &self.indices.as_slice()[1..]
    }

    pub fn size(&self) -> usize {
        self.indices().len()
    }

    /// A row for each point.
    fn table(&self, rows: &[f64]) -> Mat<f64> {
        let dim = self.deviations.len();
        let standard = |i, k: usize| rows[i * dim + k] / self.deviations[k];
        self.indices.polynomials(&Mat::from_fn(rows.len() / dim, dim, standard))
    }

    /// What `fill` makes of the polynomials: `width` numbers for each point.
    fn map(
        &self,
        points: &Points,
        width: usize,
        fill: impl Fn(MatRef<f64>, MatMut<f64>) + Sync,
    ) -> Points {
        let mut output = vec![0.0; points.len() * width];
        let tables = points.values().par_chunks(TABLE * points.dim());
        tables.zip(output.par_chunks_mut(TABLE * width)).with_min_len(TASK).for_each(
            |(rows, output)| {
                let table = self.table(rows);
                let output = MatMut::from_row_major_slice_mut(output, table.nrows(), width);
                fill(table.subcols(1, self.size()), output);
            },
        );
        Points::computed(width, output)
    }

    /// Each polynomial at each point.
    pub fn design(&self, points: &Points) -> Points {
        self.map(points, self.size(), |table, mut output| output.copy_from(table))
    }

    /// At each point, the series of each column of `coefficients`.
    pub fn all_series(&self, points: &Points, coefficients: MatRef<f64>) -> Points {
        self.map(points, coefficients.ncols(), |table, output| {
            matmul(output, Accum::Replace, table, coefficients, 1.0, Par::Seq);
        })
    }

    /// Σ c_α h_α at each point.
    pub fn series(&self, points: &Points, coefficients: &[f64]) -> Vec<f64> {
        self.all_series(points, ColRef::from_slice(coefficients).as_mat()).into_values()
    }

    /// The mean of each polynomial.
    pub fn moments(&self, cloud: &Cloud) -> Vec<f64> {
        let (rows, none) = (TABLE * cloud.points().dim(), vec![0.0; self.size()]);
        let add = |sum: Vec<f64>, part: Vec<f64>| zip_with(&sum, &part, |a, b| a + b);
        let of_table = |(points, weights): (&[f64], &[f64])| {
            let sums = self.table(points).transpose() * ColRef::from_slice(weights);
            sums.iter().skip(1).copied().collect()
        };
        let of_task = |(points, weights): (&[f64], &[f64])| {
            points.chunks(rows).zip(weights.chunks(TABLE)).map(of_table).fold(none.clone(), add)
        };
        let tasks = cloud.points().values().par_chunks(TASK * rows);
        let parts: Vec<_> =
            tasks.zip(cloud.weights().par_chunks(TASK * TABLE)).map(of_task).collect();
        parts.into_iter().fold(none.clone(), add)
    }
}
