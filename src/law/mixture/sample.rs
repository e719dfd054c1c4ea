//! A cloud in the components' units, and its moments within each component.

use faer::{Col, ColRef, Mat};
use rayon::prelude::*;

use super::law::BLOCK;
use crate::Cloud;

/// The parts that a sum over the blocks is cut into. It is fixed, so the thread count never changes the sum.
const PARTS: usize = 16;
/// A point with less than this share of a component adds nothing to its correlations.
const NEGLIGIBLE: f64 = 1e-9;

/// The least variance, as a share of the coordinate's own; and, for a constant one, of the mean one.
const FLOORS: (f64, f64) = (1e-9, 1e-13);

/// Weighted points, in blocks.
pub(super) struct Sample {
    pub blocks: Vec<Mat<f64>>,
    /// They sum to one.
    pub weights: Vec<Col<f64>>,
    /// 1/Σw².
    pub size: f64,
    /// The weighted mean.
    pub centroid: Col<f64>,
    /// The least variance that a component has in each coordinate.
    pub floors: Col<f64>,
}

/// Of the points within one component.
#[derive(Clone)]
pub(super) struct Moments {
    pub mass: f64,
    pub mean: Col<f64>,
    /// A single column, if only the diagonal is wanted.
    pub covariance: Mat<f64>,
}

impl Sample {
    /// Some rows of a cloud, as (y − `centre`)/`unit`.
    pub fn new(cloud: &Cloud, rows: &[usize], centre: &[f64], unit: f64) -> Self {
        let (total, scale): (f64, f64) =
            (rows.iter().map(|&row| cloud.weights()[row]).sum(), unit.recip());
        let block = |rows: &[usize]| {
            let points: Vec<&[f64]> = rows.iter().map(|&row| cloud.points().row(row)).collect();
            let weights = Col::from_fn(rows.len(), |i| cloud.weights()[rows[i]] / total);
            (
                Mat::from_fn(rows.len(), centre.len(), |i, j| scale * (points[i][j] - centre[j])),
                weights,
            )
        };
        let (blocks, weights): (_, Vec<Col<f64>>) = rows.par_chunks(BLOCK).map(block).unzip();
        Self::of_blocks(blocks, weights)
    }

    /// The first `count` blocks.
    pub fn head(&self, count: usize) -> Self {
        let count = count.min(self.blocks.len());
        let total: f64 = self.weights[..count].iter().map(|weights| weights.sum()).sum();
        let weights = self.weights[..count].iter().map(|weights| weights / total).collect();
        Self::of_blocks(self.blocks[..count].to_vec(), weights)
    }

    fn of_blocks(blocks: Vec<Mat<f64>>, weights: Vec<Col<f64>>) -> Self {
        let size = 1.0 / weights.iter().map(|it| it.squared_norm_l2()).sum::<f64>();
        let bare = Self { blocks, weights, size, centroid: Col::zeros(0), floors: Col::zeros(0) };
        let whole = bare.map(|b| Mat::ones(bare.blocks[b].nrows(), 1));
        let Moments { mean, covariance, .. } = bare.moments(&whole, false).remove(0);
        let least = FLOORS.1 * (covariance.sum() / bare.dim() as f64).max(FLOORS.0);
        let floors = Col::from_fn(bare.dim(), |j| least.max(FLOORS.0 * covariance[(j, 0)]));
        Self { centroid: mean, floors, ..bare }
    }

    pub fn dim(&self) -> usize {
        self.blocks[0].ncols()
    }

    /// A result for each block, from its index.
    pub fn map<T: Send>(&self, each: impl Fn(usize) -> T + Sync + Send) -> Vec<T> {
        (0..self.blocks.len()).into_par_iter().map(each).collect()
    }

    /// The sum over the blocks of a matrix for each.
    pub fn sum(&self, each: impl Fn(usize) -> Mat<f64> + Sync + Send) -> Mat<f64> {
        let (count, add) = (self.blocks.len(), |mut sum: Mat<f64>, term| {
            sum += term;
            sum
        });
        let size = count.div_ceil(PARTS);
        let part = |first: usize| (first..count.min(first + size)).map(&each).reduce(add);
        let parts: Vec<Mat<f64>> =
            (0..count).into_par_iter().step_by(size).filter_map(part).collect();
        parts.into_iter().reduce(add).expect("there is a block")
    }

    /// The weighted mean of a value for each point, given block by block.
    pub fn mean(&self, values: &[Vec<f64>]) -> f64 {
        self.weights
            .iter()
            .zip(values)
            .map(|(weights, values)| weights.transpose() * ColRef::from_slice(values))
            .sum()
    }

    /// The moments of each component, given its share of each point, block by block.
    pub fn moments(&self, shares: &[Mat<f64>], is_full: bool) -> Vec<Moments> {
        let dim = self.dim();
        let sums = self.sum(|b| {
            let (points, masses) = (&self.blocks[b], self.weights[b].as_diagonal() * &shares[b]);
            let squares = Mat::from_fn(points.nrows(), if is_full { 0 } else { dim }, |i, j| {
                points[(i, j)].powi(2)
            });
            let totals = shares[b].transpose() * &self.weights[b];
            faer::concat![
                [totals.transpose().as_mat()],
                [points.transpose() * &masses],
                [squares.transpose() * &masses]
            ]
        });
        let moments = |k: usize| {
            let mass = sums[(0, k)].max(f64::MIN_POSITIVE);
            let mean = sums.col(k).subrows(1, dim) / mass;
            let covariance = match is_full {
                true => self.sum(|b| self.scatter(b, shares[b].col_as_slice(k), &mean)) / mass,
                false => Mat::from_fn(dim, 1, |j, _| {
                    (sums[(1 + dim + j, k)] / mass - mean[j].powi(2)).max(0.0)
                }),
            };
            Moments { mass, mean, covariance }
        };
        (0..sums.ncols()).into_par_iter().map(moments).collect()
    }

    /// Σ w·share·(y − mean)(y − mean)ᵀ over one block.
    fn scatter(&self, block: usize, shares: &[f64], mean: &Col<f64>) -> Mat<f64> {
        let root = |i: usize| (i, (shares[i] * self.weights[block][i]).sqrt());
        let rows: Vec<(usize, f64)> =
            (0..shares.len()).filter(|&i| shares[i] > NEGLIGIBLE).map(root).collect();
        let offsets = Mat::from_fn(rows.len(), self.dim(), |i, j| {
            rows[i].1 * (self.blocks[block][(rows[i].0, j)] - mean[j])
        });
        offsets.transpose() * &offsets
    }
}
