//! Distances between clouds, and rates of convergence.

mod correlation;
mod costs;
mod simplex;
mod sliced;
mod slope;
mod tree;

pub(crate) use correlation::correlations;
use costs::Costs;
use nalgebra::{DMatrix, DVector};
pub use slope::Slope;

use crate::cloud::check_dimensions;
use crate::numeric::matrix_function;
use crate::{Cloud, Error, Result};

/// The most pairs for an exact Wasserstein distance, whose costs take 8 bytes each: 10,000 a side.
pub const MAX_EXACT_PAIRS: usize = 100_000_000;
/// The most points, of both clouds together, for the energy distance.
pub const MAX_ENERGY_POINTS: usize = 200_000;

/// A distance between two clouds, which may differ in size and have weights.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "kebab-case")]
#[derive(strum::VariantArray, strum::EnumMessage)]
pub enum Metric {
    /// The mean of W1 along 100 random directions; for clouds of any size
    #[default]
    SlicedW1,
    /// The exact Wasserstein distance of order 1
    W1,
    /// The exact Wasserstein distance of order 2
    W2,
    /// 2E|X − Y| − E|X − X′| − E|Y − Y′|
    Energy,
}

impl Metric {
    /// The distance. Only the sliced one uses `seed`.
    ///
    /// # Errors
    /// If the dimensions differ, or the clouds are too large for an exact distance.
    pub fn between(self, first: &Cloud, second: &Cloud, seed: u64) -> Result<f64> {
        check_dimensions(first, second)?;
        let (n, m) = (first.points().len(), second.points().len());
        let too_large = |limit: String| {
            Err(Error::setting(
                "metric",
                format!("{n} and {m} points are past its limit of {limit}; use sliced-w1"),
            ))
        };
        match self {
            Self::SlicedW1 => sliced::wasserstein(first, second, seed),
            Self::Energy if n + m > MAX_ENERGY_POINTS => {
                too_large(format!("{MAX_ENERGY_POINTS} in all"))
            }
            Self::Energy => {
                let within = mean_distance(first, first) + mean_distance(second, second);
                Ok((2.0 * mean_distance(first, second) - within).max(0.0))
            }
            _ if n.saturating_mul(m) > MAX_EXACT_PAIRS => {
                too_large(format!("{MAX_EXACT_PAIRS} pairs"))
            }
            Self::W1 => Ok(simplex::transport_cost(first, second, false)),
            Self::W2 => Ok(simplex::transport_cost(first, second, true).sqrt()),
        }
    }
}

/// E|X − Y|.
pub(crate) fn mean_distance(first: &Cloud, second: &Cloud) -> f64 {
    Costs::new(second.points(), false).mean(first, second.weights())
}

/// The squared Bures–Wasserstein distance between two laws, each given by its mean and its covariance:
/// |m − m′|² + tr(S + S′ − 2(S^½S′S^½)^½).
pub fn bures_wasserstein(
    first: &(DVector<f64>, DMatrix<f64>),
    second: &(DVector<f64>, DMatrix<f64>),
) -> f64 {
    let root = matrix_function(&first.1, |value| value.max(0.0).sqrt());
    let overlap: f64 = (&root * &second.1 * &root)
        .symmetric_eigenvalues()
        .iter()
        .map(|value| value.max(0.0).sqrt())
        .sum();
    (&first.0 - &second.0).norm_squared() + first.1.trace() + second.1.trace() - 2.0 * overlap
}
