//! Weighted points.

mod affine;
mod landmarks;
mod matrix;
mod noisy;
mod pca;
mod points;
mod resampling;
mod scale;
mod sparse;
mod sparsity;
mod support;

use std::collections::HashMap;

pub(crate) use affine::Affine;
use faer::linalg::matmul::matmul;
use faer::{Accum, Par};
pub(crate) use landmarks::Landmarks;
pub use matrix::Matrix;
use nalgebra::DMatrix;
pub(crate) use noisy::noisy;
pub use noisy::normal;
pub use pca::Components;
pub(crate) use points::default_names;
pub use points::{MAX_COORDINATE, MAX_DIMENSION, Points};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
pub(crate) use resampling::Strata;
pub(crate) use scale::default_epsilon;
pub use sparse::Sparse;
pub use sparsity::Sparsity;
pub(crate) use support::{Mismatch, Support};

use crate::numeric::{max, median, mix, quantile, softmax, squared_distance, zip_with};
use crate::{Error, Result};

/// Points with positive weights that sum to one: an empirical measure.
#[derive(Clone, Debug, PartialEq)]
pub struct Cloud {
    points: Points,
    weights: Vec<f64>,
    input_rows: Vec<usize>,
}

pub(crate) fn check_dimensions(source: &Cloud, target: &Cloud) -> Result<()> {
    match (source.points().dim(), target.points().dim()) {
        (source, target) if source == target => Ok(()),
        (source, target) => Err(Error::Input(format!(
            "the source has {source} coordinates, but the target has {target}"
        ))),
    }
}

impl From<Points> for Cloud {
    /// Gives every point the same weight.
    fn from(points: Points) -> Self {
        let count = points.len();
        Self { points, weights: vec![1.0 / count as f64; count], input_rows: (0..count).collect() }
    }
}

impl Cloud {
    /// Normalises `weights`, and leaves out the points whose weight is zero.
    ///
    /// # Errors
    /// If the counts differ, a weight is negative or not finite, or all are zero.
    pub fn weighted(points: Points, weights: &[f64]) -> Result<Self> {
        if weights.len() != points.len() {
            return Err(Error::Input(format!(
                "there are {} weights for {} points",
                weights.len(),
                points.len()
            )));
        }
        if let Some(row) = weights.iter().position(|w| !w.is_finite() || *w < 0.0) {
            return Err(Error::Input(format!(
                "row {}: a weight must be finite and not negative, but is {}",
                row + 1,
                weights[row]
            )));
        }
        let largest = max(weights);
        if largest == 0.0 {
            return Err(Error::Input("the weights are zero in every row".into()));
        }
        let total: f64 = weights.iter().map(|w| w / largest).sum();
        let normalised = weights.iter().map(|w| w / largest / total);
        let (input_rows, weights): (Vec<usize>, Vec<f64>) =
            normalised.enumerate().filter(|&(_, weight)| weight > 0.0).unzip();
        Ok(Self { points: points.select(&input_rows), weights, input_rows })
    }

    /// A cloud as its accessors gave it.
    pub(crate) fn from_parts(points: Points, weights: Vec<f64>, input_rows: Vec<usize>) -> Self {
        Self { points, weights, input_rows }
    }

    /// The points of positive weight.
    pub fn points(&self) -> &Points {
        &self.points
    }

    /// Their weights.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// For each point, its row in the input, where points of zero weight count too.
    pub fn input_rows(&self) -> &[usize] {
        &self.input_rows
    }

    /// The weighted mean.
    pub fn mean(&self) -> Vec<f64> {
        self.points.weighted_mean(self.weights.iter().copied())
    }

    /// The mass of the rarest of `labels`, which are given by input row. So that a speck does not
    /// ask for more than an `f64` can give, a label of under ten points counts as at least one
    /// average point, and any label as 10⁻⁷.
    pub(crate) fn rarest_share(&self, labels: &[impl Eq + std::hash::Hash]) -> f64 {
        let mut totals = HashMap::new();
        for (&row, weight) in self.input_rows.iter().zip(&self.weights) {
            let (points, mass) = totals.entry(labels.get(row)).or_insert((0, 0.0));
            (*points, *mass) = (*points + 1, *mass + weight);
        }
        let least =
            |points: usize| if points < 10 { 1.0 / self.weights.len() as f64 } else { 1e-7 };
        totals.into_values().map(|(points, mass)| mass.max(least(points))).fold(1.0, f64::min)
    }

    /// The weighted covariance.
    pub fn covariance(&self) -> DMatrix<f64> {
        let (mean, dim, mut weights) = (self.mean(), self.points.dim(), self.weights.iter());
        let mut covariance = faer::Mat::<f64>::zeros(dim, dim);
        for mut offsets in self.points.blocks_relative_to(&mean) {
            for (row, weight) in offsets.values_mut().chunks_exact_mut(dim).zip(&mut weights) {
                row.iter_mut().for_each(|offset| *offset *= weight.sqrt());
            }
            let block = offsets.matrix();
            matmul(&mut covariance, Accum::Add, block.transpose(), block, 1.0, Par::Seq);
        }
        DMatrix::from_fn(dim, dim, |row, column| covariance[(row.max(column), row.min(column))])
    }

    /// The points at `indices`, with their weights normalised again.
    pub(crate) fn subset(&self, indices: &[usize]) -> Self {
        let total: f64 = indices.iter().map(|&i| self.weights[i]).sum();
        let (weights, input_rows) =
            indices.iter().map(|&i| (self.weights[i] / total, self.input_rows[i])).unzip();
        Self { points: self.points.select(indices), weights, input_rows }
    }

    /// The same cloud in a random order.
    pub(crate) fn shuffled(&self, seed: u64) -> Self {
        let count = self.points.len();
        self.subset(
            &rand::seq::index::sample(&mut Xoshiro256PlusPlus::seed_from_u64(seed), count, count)
                .into_vec(),
        )
    }

    /// At most `count` of the points, drawn at random without replacement.
    pub fn thinned(&self, count: usize, seed: u64) -> Self {
        let (total, rng) = (self.points.len(), &mut Xoshiro256PlusPlus::seed_from_u64(seed));
        if total <= count {
            self.clone()
        } else {
            self.subset(&rand::seq::index::sample(rng, total, count.max(1)).into_vec())
        }
    }

    /// Other points, under the same weights and rows.
    pub(crate) fn moved_to(&self, points: Points) -> Self {
        Self { points, ..self.clone() }
    }

    /// The cloud without its far outliers: those over three times further from the median than 95% are.
    pub(crate) fn bulk(&self) -> Self {
        let column = |k: usize| median(self.points.rows().map(|row| row[k]).collect());
        let centre: Vec<f64> = (0..self.points.dim()).map(column).collect();
        let squares: Vec<f64> = self.points.rows().map(|x| squared_distance(x, &centre)).collect();
        let limit = 9.0 * quantile(squares.clone(), 0.95);
        let is_near = |&i: &usize| squares[i] <= limit || limit == 0.0;
        self.subset(&(0..squares.len()).filter(is_near).collect::<Vec<_>>())
    }

    /// The same points under weights that are already normalised.
    pub(crate) fn reweighted(&self, weights: Vec<f64>) -> Self {
        Self { weights, ..self.clone() }
    }

    /// The weights times exp(`power`·`logs`), normalised.
    pub(crate) fn tilted_weights(&self, logs: &[f64], power: f64) -> Vec<f64> {
        if power == 0.0 {
            return self.weights.clone();
        }
        softmax(&zip_with(&self.weights, logs, |weight, log| weight.ln() + power * log))
    }

    /// With each weight times the rate of its input row to the `power`. A point whose rate is zero is left out.
    pub(crate) fn grown(&self, rates: &[f64], power: f64) -> Result<Self> {
        let log_rate = |&row: &usize| rates.get(row).map_or(f64::NAN, |rate| rate.ln());
        let weights =
            self.tilted_weights(&self.input_rows.iter().map(log_rate).collect::<Vec<_>>(), power);
        if weights.iter().any(|weight| weight.is_nan()) {
            let reason = "need a finite number from 0 for each point, and one above 0 at each time but the last";
            return Err(Error::setting("growth-rates", reason));
        }
        let kept: Vec<usize> = (0..weights.len()).filter(|&i| weights[i] > 0.0).collect();
        Ok(self.reweighted(weights).subset(&kept))
    }

    /// A draw of Rubin's Bayesian bootstrap: each weight times an exponential variate. Unlike drawing the points
    /// again, it loses no rare type.
    pub(crate) fn resampled(&self, seed: u64) -> Self {
        let variate = |&row: &usize| {
            let mut rng = Xoshiro256PlusPlus::seed_from_u64(mix(seed, row as u64));
            rng.sample::<f64, _>(rand_distr::Exp1).ln()
        };
        let weights =
            self.tilted_weights(&self.input_rows.iter().map(variate).collect::<Vec<_>>(), 1.0);
        self.reweighted(weights.into_iter().map(|weight| weight.max(f64::MIN_POSITIVE)).collect())
    }

    pub(crate) fn log_weights(&self) -> Vec<f64> {
        // Most clouds have one weight.
        let (first, log_first) = (self.weights[0], self.weights[0].ln());
        self.weights.iter().map(|&w| if w == first { log_first } else { w.ln() }).collect()
    }
}
