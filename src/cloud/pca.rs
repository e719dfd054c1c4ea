//! Principal components, by a restarted block Krylov method that only multiplies by the matrix.

use faer::{Mat, MatRef, Side, concat};

use super::matrix::Matrix;
use super::points::Points;
use crate::numeric::{add_scaled, dot};
use crate::{Error, Result};

/// Directions that are carried beside those asked for, so that the last of those converge too.
const SPARE: usize = 10;
/// The blocks of one Krylov space. Memory is the columns times this many blocks.
const BLOCKS: usize = 6;
/// The most restarts. What has not settled by then lies among directions of nearly equal variance.
const RESTARTS: usize = 8;
/// A component is done when |Cv − λv| is within this share of λ.
const RESIDUAL: f64 = 1e-4;

/// The map x ↦ Vᵀ(x − mean) onto the leading principal components of some points.
#[derive(Clone, Debug, PartialEq)]
pub struct Components {
    pub(crate) mean: Vec<f64>,
    /// V: a row for each column of the input, and a column for each component.
    pub(crate) axes: Points,
}

impl Components {
    /// The `count` leading components of all the rows of `parts`, which have the same columns. Each
    /// has the sign that makes its largest entry positive.
    pub(crate) fn of(parts: &[&Matrix], count: usize) -> Result<Self> {
        let (rows, width) =
            (parts.iter().map(|part| part.shape().0).sum::<usize>(), parts[0].shape().1);
        let mut mean = vec![0.0; width];
        for part in parts {
            add_scaled(
                &mut mean,
                1.0 / rows as f64,
                &part.transposed_times(&vec![1.0; part.shape().0], 1),
            );
        }
        let covariance = |block: MatRef<f64>| {
            let (size, axes) = (block.ncols(), row_major(block));
            let (mut product, mut totals) = (vec![0.0; width * size], vec![0.0; size]);
            for part in parts {
                let scores = centred_product(part, &mean, &axes, size);
                scores.chunks_exact(size).for_each(|row| add_scaled(&mut totals, 1.0, row));
                add_scaled(&mut product, 1.0, &part.transposed_times(&scores, size));
            }
            Mat::from_fn(width, size, |j, k| {
                (product[j * size + k] - mean[j] * totals[k]) / rows as f64
            })
        };
        let size = (count + SPARE).min(width);
        let mut leading = super::normal(width, size, 0)?.matrix().qr().compute_thin_Q();
        for _ in 0..RESTARTS {
            let is_settled;
            (leading, is_settled) = refine(leading, count, covariance)?;
            if is_settled {
                break;
            }
        }
        let sign = |k: usize| {
            leading
                .col(k)
                .iter()
                .copied()
                .max_by(|a, b| a.abs().total_cmp(&b.abs()))
                .map_or(1.0, f64::signum)
        };
        let signs: Vec<f64> = (0..count).map(sign).collect();
        let axes = Mat::from_fn(width, count, |j, k| signs[k] * leading[(j, k)]);
        Ok(Self { mean, axes: Points::computed(count, row_major(axes.as_ref())) })
    }

    /// The mean of each column of the input.
    pub fn mean(&self) -> &[f64] {
        &self.mean
    }

    /// A row for each column of the input, and a column for each component.
    pub fn axes(&self) -> &Points {
        &self.axes
    }

    /// The components of each row of a matrix that has the input's columns.
    pub(crate) fn apply(&self, matrix: &Matrix) -> Result<Points> {
        let count = self.axes.dim();
        Points::new(count, centred_product(matrix, &self.mean, self.axes.values(), count))
    }
}

/// The best directions in the Krylov space of the orthonormal `start`, as many as it has, and whether
/// the first `count` are settled.
fn refine(
    start: Mat<f64>,
    count: usize,
    covariance: impl Fn(MatRef<f64>) -> Mat<f64>,
) -> Result<(Mat<f64>, bool)> {
    let (width, size) = start.shape();
    let (mut images, mut basis) = (covariance(start.as_ref()), start);
    while basis.ncols() < width.min(BLOCKS * size) {
        let (known, more) = (basis.ncols(), size.min(width - basis.ncols()));
        // Householder's Q stays orthonormal even where the images add no new direction.
        let whole = concat![[basis, images.subcols(known - size, size)]].qr().compute_thin_Q();
        let block = whole.subcols(known, more);
        (images, basis) = (concat![[images, covariance(block)]], concat![[basis, block]]);
    }
    let eigen = (basis.transpose() * &images).self_adjoint_eigen(Side::Lower);
    let eigen = eigen
        .map_err(|_| Error::setting("pca", "the components of these points cannot be found"))?;
    let (mixes, variances) =
        (eigen.U().reverse_cols().subcols(0, size), eigen.S().column_vector().reverse_rows());
    let (leading, images) = (&basis * mixes, &images * mixes);
    let is_settled = (0..count).all(|k| {
        let residual = (images.col(k) - leading.col(k) * variances[k]).norm_l2();
        residual <= RESIDUAL * variances[k].max(1e-9 * variances[0])
    });
    Ok((leading, is_settled))
}

/// (`matrix` − 1·meanᵀ)·`axes`, which leaves a sparse matrix sparse.
fn centred_product(matrix: &Matrix, mean: &[f64], axes: &[f64], count: usize) -> Vec<f64> {
    let offsets: Vec<f64> = (0..count)
        .map(|k| dot(mean, &axes.iter().skip(k).step_by(count).copied().collect::<Vec<_>>()))
        .collect();
    let mut product = matrix.times(axes, count);
    product.chunks_exact_mut(count).for_each(|row| add_scaled(row, -1.0, &offsets));
    product
}

fn row_major(matrix: MatRef<f64>) -> Vec<f64> {
    matrix.row_iter().flat_map(|row| row.iter().copied()).collect()
}
