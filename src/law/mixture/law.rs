//! Where paths end under a mixture: in closed form, from any point and any time.

use faer::Mat;
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::component::{Component, LogShares, softmax_rows};
use crate::Points;
use crate::cloud::Support;
use crate::numeric::{dot, zip_with};

/// The points of one task.
pub(super) const BLOCK: usize = 256;

/// ν(y) = Σₖ exp(aₖ + |y|²/2ε)·N(y; rₖ, εSₖ), after Korotin, Gushchin and Burnaev (ICLR 2024).
///
/// From x, component k has a weight ∝ exp(aₖ + (xᵀSₖx + 2rₖ·x)/2ε), and the end is N(rₖ + Sₖx, εSₖ).
/// Here x and y count from the centres of their clouds, which leaves the coupling as it is.
#[derive(Clone, Debug, PartialEq)]
pub struct Mixture {
    pub(crate) epsilon: f64,
    /// Of the source and of the target.
    pub(crate) centres: [Vec<f64>; 2],
    pub(crate) components: Vec<Component>,
    /// Where the source lay.
    pub(crate) support: Option<Support>,
}

impl Mixture {
    /// The number of components.
    pub fn count(&self) -> usize {
        self.components.len()
    }

    /// This mixture times exp(−yᵀKy/2), for ε = 1 and a K that is not negative, with x and y counted
    /// from their centres.
    pub(crate) fn tilted(&self, curvature: &DMatrix<f64>) -> Self {
        let dim = curvature.nrows();
        let curvature = faer::MatRef::from_column_major_slice(curvature.as_slice(), dim, dim);
        Self {
            epsilon: self.epsilon,
            centres: [vec![0.0; dim], vec![0.0; dim]],
            components: self.components.iter().map(|it| it.tilted(curvature)).collect(),
            support: None,
        }
    }

    /// The centre of the paths that have the share `remaining` of the variance ahead.
    fn centre(&self, remaining: f64) -> Vec<f64> {
        zip_with(&self.centres[0], &self.centres[1], |x, y| y + remaining * (x - y))
    }

    /// Fills `width` numbers for each point. `fill` is given a block's first row, its points in the
    /// components' units, each component's share of them, and the log of their h.
    fn map(
        &self,
        (points, remaining): (&Points, f64),
        width: usize,
        fill: impl Fn(usize, &Mat<f64>, (Mat<f64>, Vec<f64>), &mut [f64]) + Sync,
    ) -> Points {
        let (log_shares, centre, dim) =
            (LogShares::new(&self.components, remaining), self.centre(remaining), points.dim());
        let (mut output, scale) = (vec![0.0; points.len() * width], self.epsilon.sqrt().recip());
        let blocks =
            output.par_chunks_mut(BLOCK * width).zip(points.values().par_chunks(BLOCK * dim));
        blocks.enumerate().for_each(|(block, (output, rows))| {
            let points =
                Mat::from_fn(rows.len() / dim, dim, |i, j| scale * (rows[i * dim + j] - centre[j]));
            fill(
                block * BLOCK,
                &points,
                softmax_rows(&log_shares.at(&points), &vec![0.0; self.count()]),
                output,
            );
        });
        Points::computed(width, output)
    }

    /// log h at each point, up to a constant that depends only on the time.
    pub(crate) fn log_h(&self, points: &Points, remaining: f64) -> Vec<f64> {
        // Centring the clouds apart tilts h by the way between them.
        let way =
            zip_with(&self.centres[1], &self.centres[0], |y, x| (y - x) / self.epsilon.sqrt());
        let logs = self.map((points, remaining), 1, |_, points, (_, logs), output| {
            for (i, (slot, log)) in output.iter_mut().zip(logs).enumerate() {
                *slot = log + dot(&way, &points.row(i).iter().copied().collect::<Vec<_>>());
            }
        });
        logs.into_values()
    }

    /// The mean end of paths from `points`, less `origin`.
    pub(crate) fn means(&self, points: &Points, remaining: f64, origin: &[f64]) -> Points {
        let (dim, offset) =
            (points.dim(), zip_with(&self.centres[1], origin, |centre, origin| centre - origin));
        self.map((points, remaining), dim, |_, points, (shares, _), output| {
            let mut means = Mat::<f64>::zeros(points.nrows(), dim);
            for (k, component) in self.components.iter().enumerate() {
                let mut ends = component.rotated(points).into_owned();
                for (j, (slope, offset, _)) in component.end_law(remaining).enumerate() {
                    let column = ends.col_as_slice_mut(j).iter_mut().zip(shares.col_as_slice(k));
                    column.for_each(|(z, share)| *z = share * (slope * *z + offset));
                }
                means += component.rotated_back(ends);
            }
            for (i, row) in output.chunks_exact_mut(dim).enumerate() {
                self.place(row, &means, i, &offset);
            }
        })
    }

    /// An end for each point, given a uniform level and a row of standard normal noise for each.
    pub(crate) fn draws(
        &self,
        points: &Points,
        remaining: f64,
        levels: &[f64],
        noise: &[f64],
    ) -> Points {
        let dim = points.dim();
        self.map((points, remaining), dim, |first, points, (shares, _), output| {
            let mut members = vec![Vec::new(); self.count()];
            for i in 0..points.nrows() {
                let mut left = levels[first + i];
                let chosen = shares.row(i).iter().position(|share| {
                    left -= share;
                    left < 0.0
                });
                members[chosen.unwrap_or(self.count() - 1)].push(i);
            }
            for (component, rows) in
                self.components.iter().zip(members).filter(|pair| !pair.1.is_empty())
            {
                let own = Mat::from_fn(rows.len(), dim, |i, j| points[(rows[i], j)]);
                let mut ends = component.rotated(&own).into_owned();
                for (j, (slope, offset, deviation)) in component.end_law(remaining).enumerate() {
                    for (z, row) in ends.col_as_slice_mut(j).iter_mut().zip(&rows) {
                        *z = slope * *z + offset + deviation * noise[(first + row) * dim + j];
                    }
                }
                let ends = component.rotated_back(ends);
                for (i, row) in rows.into_iter().enumerate() {
                    self.place(&mut output[row * dim..][..dim], &ends, i, &self.centres[1]);
                }
            }
        })
    }

    /// The mean and the covariance of the end of a path from one point.
    pub(crate) fn end_moments(&self, start: &Points) -> (DVector<f64>, DMatrix<f64>) {
        let (dim, mean) = (start.dim(), self.means(start, 1.0, &self.centres[1]).into_values());
        let covariance = self.map((start, 1.0), dim * dim, |_, start, (shares, _), output| {
            for (component, share) in self.components.iter().zip(shares.row(0).iter()) {
                // A first row for the component's own mean, and one for its deviation along each axis.
                let (rotated, law) =
                    (component.rotated(start), component.end_law(1.0).collect::<Vec<_>>());
                let entry = |i, j: usize| {
                    if i == 0 {
                        law[j].0 * rotated[(0, j)] + law[j].1
                    } else {
                        f64::from(i == j + 1) * law[j].2
                    }
                };
                let mut rows =
                    component.rotated_back(Mat::from_fn(dim + 1, dim, entry)) * self.epsilon.sqrt();
                (0..dim).for_each(|j| rows[(0, j)] -= mean[j]);
                let scatter = rows.transpose() * &rows;
                output
                    .iter_mut()
                    .enumerate()
                    .for_each(|(k, sum)| *sum += share * scatter[(k / dim, k % dim)]);
            }
        });
        (
            zip_with(&mean, &self.centres[1], |mean, centre| mean + centre).into(),
            DMatrix::from_row_slice(dim, dim, covariance.values()),
        )
    }

    /// Writes a row of `points` in the data's units, around `centre`.
    fn place(&self, output: &mut [f64], points: &Mat<f64>, row: usize, centre: &[f64]) {
        let unit = self.epsilon.sqrt();
        for ((slot, z), centre) in output.iter_mut().zip(points.row(row).iter()).zip(centre) {
            *slot = centre + unit * z;
        }
    }
}
