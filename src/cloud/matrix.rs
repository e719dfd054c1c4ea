//! Rows of numbers as a file or a caller holds them, before they are known to be points.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use rayon::prelude::*;

use super::sparse::Sparse;
use crate::numeric::{add_scaled, position};

/// The parts that a sum over the rows is cut into. It is fixed, so the thread count never changes the sum.
const PARTS: usize = 8;
/// The rows in one task of a product.
const TASK: usize = 512;

/// A dense or a sparse matrix.
#[derive(Clone, Debug)]
pub enum Matrix {
    /// Row after row.
    Dense {
        /// The number of columns.
        width: usize,
        /// The entries.
        values: Vec<f64>,
    },
    /// Only the entries that are not zero.
    Sparse(Sparse),
}

impl Matrix {
    /// Of one or more columns, all of one length.
    pub(crate) fn of_columns(columns: &[impl AsRef<[f64]>]) -> Self {
        let (rows, width) = (columns[0].as_ref().len(), columns.len());
        let mut values = Vec::with_capacity(rows * width);
        (0..rows).for_each(|row| values.extend(columns.iter().map(|column| column.as_ref()[row])));
        Self::Dense { width, values }
    }

    /// The numbers of rows and of columns.
    pub fn shape(&self) -> (usize, usize) {
        match self {
            Self::Dense { width, values } => {
                (values.len().checked_div(*width).unwrap_or(0), *width)
            }
            Self::Sparse(sparse) => sparse.shape(),
        }
    }

    /// Gives `visit` the column and the value of each entry that a row stores, once.
    pub(crate) fn visit_row(&self, row: usize, mut visit: impl FnMut(usize, f64)) {
        match self {
            Self::Dense { width, values } => values[row * width..][..*width]
                .iter()
                .enumerate()
                .for_each(|(k, &value)| visit(k, value)),
            Self::Sparse(sparse) => {
                let mut entries: Vec<(usize, f64)> = sparse.row(row).collect();
                entries.sort_by_key(|entry| entry.0);
                for same in entries.chunk_by(|a, b| a.0 == b.0) {
                    visit(same[0].0, same.iter().map(|entry| entry.1).sum());
                }
            }
        }
    }

    pub(crate) fn column(&self, k: usize) -> Vec<f64> {
        match self {
            Self::Dense { width, values } => {
                values.iter().skip(k).step_by(*width).copied().collect()
            }
            Self::Sparse(sparse) => {
                let entry = |row| {
                    sparse
                        .row(row)
                        .filter(|entry| entry.0 == k)
                        .fold(0.0, |sum, entry| sum + entry.1)
                };
                (0..self.shape().0).map(entry).collect()
            }
        }
    }

    /// The row and the column of the first entry that `is_wanted`, and the entry.
    pub(crate) fn find(&self, is_wanted: impl Fn(f64) -> bool) -> Option<(usize, usize, f64)> {
        match self {
            Self::Dense { width, values } => {
                position(values, is_wanted).map(|at| (at / width, at % width, values[at]))
            }
            Self::Sparse(sparse) => (0..self.shape().0).find_map(|row| {
                sparse.row(row).find(|entry| is_wanted(entry.1)).map(|(k, value)| (row, k, value))
            }),
        }
    }

    pub(crate) fn row_sums(&self) -> Vec<f64> {
        self.times(&vec![1.0; self.shape().1], 1)
    }

    /// Counts as log(1 + 10⁴·x/total), by the total of their row. Zeros stay zeros.
    pub(crate) fn log_normalised(mut self) -> Self {
        let normalise = |row: &mut [f64]| {
            let factor = 1e4 / row.iter().sum::<f64>().max(1e-300);
            row.iter_mut().for_each(|value| *value = (*value * factor).ln_1p());
        };
        match &mut self {
            Self::Dense { width, values } => values.par_chunks_mut(*width).for_each(normalise),
            Self::Sparse(sparse) => sparse.rows_mut().into_par_iter().for_each(normalise),
        }
        self
    }

    pub(crate) fn select_rows(&self, rows: &[usize]) -> Self {
        match self {
            &Self::Dense { width, ref values } => {
                let mut picked = Vec::with_capacity(rows.len() * width);
                rows.iter()
                    .for_each(|row| picked.extend_from_slice(&values[row * width..][..width]));
                Self::Dense { width, values: picked }
            }
            Self::Sparse(sparse) => {
                Self::Sparse(
                    sparse.rearranged(rows.iter().copied(), sparse.width, |k| Some(k as u32)),
                )
            }
        }
    }

    /// For each pair of rows, their sum under their weights. A sparse matrix stays sparse.
    pub(crate) fn between_rows(&self, pairs: &[[(usize, f64); 2]]) -> crate::Result<Self> {
        let shape = (pairs.len(), self.shape().1);
        match self {
            &Self::Dense { width, ref values } => {
                let row = |&pair: &[(usize, f64); 2]| {
                    let [first, second] = pair.map(|(row, _)| &values[row * width..][..width]);
                    first.iter().zip(second).map(move |(x, y)| pair[0].1 * x + pair[1].1 * y)
                };
                Ok(Self::Dense { width, values: pairs.iter().flat_map(row).collect() })
            }
            Self::Sparse(sparse) => {
                let row = |&pair: &[(usize, f64); 2]| {
                    let parts = pair.into_iter().filter(|part| part.1 > 0.0);
                    let scaled = |(row, weight): (usize, f64)| {
                        sparse.row(row).map(move |(k, value)| (k as u32, weight * value))
                    };
                    let mut entries: Vec<(u32, f64)> = parts.flat_map(scaled).collect();
                    entries.sort_by_key(|entry| entry.0);
                    let sum =
                        |same: &[(u32, f64)]| (same[0].0, same.iter().map(|entry| entry.1).sum());
                    entries.chunk_by(|a, b| a.0 == b.0).map(sum).collect()
                };
                Sparse::built(shape, "count", |rows| pairs[rows].iter().map(row).collect())
                    .map(Self::Sparse)
            }
        }
    }

    /// The distinct `columns`, in that order.
    pub(crate) fn select_columns(self, columns: &[usize]) -> Self {
        let (rows, width) = self.shape();
        match self {
            _ if columns.iter().copied().eq(0..width) => self,
            Self::Dense { mut values, .. } => {
                // A row never moves up, so the matrix can shrink where it is.
                let mut picked = vec![0.0; columns.len()];
                for row in 0..rows {
                    picked
                        .iter_mut()
                        .zip(columns)
                        .for_each(|(slot, k)| *slot = values[row * width + k]);
                    values[row * columns.len()..][..columns.len()].copy_from_slice(&picked);
                }
                values.truncate(rows * columns.len());
                values.shrink_to_fit();
                Self::Dense { width: columns.len(), values }
            }
            Self::Sparse(sparse) => {
                let mut places = vec![None; width];
                columns.iter().zip(0..).for_each(|(&k, place)| places[k] = Some(place));
                Self::Sparse(sparse.rearranged(0..rows, columns.len(), |k| places[k]))
            }
        }
    }

    /// All the entries, row after row.
    pub(crate) fn into_values(self) -> Vec<f64> {
        let (rows, width) = self.shape();
        match self {
            Self::Dense { values, .. } => values,
            Self::Sparse(sparse) => {
                let mut values = vec![0.0; rows * width];
                for (row, slots) in values.chunks_exact_mut(width).enumerate() {
                    sparse.row(row).for_each(|(k, value)| slots[k] += value);
                }
                values
            }
        }
    }

    /// This matrix times one of `count` columns. Both that and the product are held row after row.
    pub(super) fn times(&self, right: &[f64], count: usize) -> Vec<f64> {
        let mut product = vec![0.0; self.shape().0 * count];
        product.par_chunks_mut(TASK * count).enumerate().for_each(|(task, block)| match self {
            &Self::Dense { width, ref values } => {
                let rows = block.len() / count;
                let left = MatRef::from_row_major_slice(
                    &values[task * TASK * width..][..rows * width],
                    rows,
                    width,
                );
                let right = MatRef::from_row_major_slice(right, width, count);
                matmul(
                    MatMut::from_row_major_slice_mut(block, rows, count),
                    Accum::Replace,
                    left,
                    right,
                    1.0,
                    Par::Seq,
                );
            }
            Self::Sparse(sparse) => {
                for (row, sums) in (task * TASK..).zip(block.chunks_exact_mut(count)) {
                    sparse.row(row).for_each(|(k, value)| {
                        add_scaled(sums, value, &right[k * count..][..count])
                    });
                }
            }
        });
        product
    }

    /// Like [`Matrix::times`], with the transpose of this matrix.
    pub(super) fn transposed_times(&self, right: &[f64], count: usize) -> Vec<f64> {
        let (size, width) = (self.shape().0.div_ceil(PARTS).max(TASK), self.shape().1);
        let part = |(part, right): (usize, &[f64])| {
            let (mut sums, rows) = (vec![0.0; width * count], right.len() / count);
            match self {
                Self::Dense { values, .. } => {
                    let left = MatRef::from_row_major_slice(
                        &values[part * size * width..][..rows * width],
                        rows,
                        width,
                    );
                    let right = MatRef::from_row_major_slice(right, rows, count);
                    matmul(
                        MatMut::from_row_major_slice_mut(&mut sums, width, count),
                        Accum::Replace,
                        left.transpose(),
                        right,
                        1.0,
                        Par::Seq,
                    );
                }
                Self::Sparse(sparse) => {
                    for (row, right) in (part * size..).zip(right.chunks_exact(count)) {
                        sparse.row(row).for_each(|(k, value)| {
                            add_scaled(&mut sums[k * count..][..count], value, right)
                        });
                    }
                }
            }
            sums
        };
        let parts: Vec<Vec<f64>> = right.par_chunks(size * count).enumerate().map(part).collect();
        parts.iter().fold(vec![0.0; width * count], |mut total, part| {
            add_scaled(&mut total, 1.0, part);
            total
        })
    }
}
