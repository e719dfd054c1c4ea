use std::fmt;

use super::transform::Transform;
use crate::numeric::{brief, max_magnitude, par_zip_with, zip_with};

/// How far the fitted target weights, bⱼ·C\[g\](Yⱼ)/g(Yⱼ), lie from the given bⱼ.
///
/// Fits are judged by this, because a small risk can hide misplaced mass.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Marginal {
    /// Their L1 distance, between 0 and 2.
    pub error: f64,
    /// The largest factor, up or down, between a point's fitted and given weight.
    pub worst_ratio: f64,
}

impl Marginal {
    /// Beyond this factor a rare population could vanish behind a small L1 error.
    pub const MAX_RATIO: f64 = 2.0;

    /// The marginal of a transform whose D was not clipped.
    pub fn of(transform: &Transform, weights: &[f64]) -> Self {
        Self::with_shortfalls(transform, weights).0
    }

    /// Also each point's given minus its fitted weight.
    pub(crate) fn with_shortfalls(transform: &Transform, weights: &[f64]) -> (Self, Vec<f64>) {
        let log_ratios = zip_with(&transform.log_c, &transform.log_g, |c, g| (c - g).min(700.0));
        let shortfalls =
            par_zip_with(&log_ratios, weights, |log_ratio, weight| -weight * log_ratio.exp_m1());
        let error = shortfalls.iter().map(|shortfall| shortfall.abs()).sum();
        (Self { error, worst_ratio: max_magnitude(&log_ratios).min(700.0).exp() }, shortfalls)
    }

    /// Any within the `goal`'s ratio is better than any beyond it.
    pub(crate) fn is_better_than(self, other: Self, goal: Self) -> bool {
        let rank = |it: Self| (it.worst_ratio > goal.worst_ratio, it.error);
        rank(self) < rank(other)
    }

    /// Whether the error is within `tolerance`, and every point's weight within a factor of two.
    pub fn meets(self, tolerance: f64) -> bool {
        self.is_within(Self { error: tolerance, worst_ratio: Self::MAX_RATIO })
    }

    pub(crate) fn is_within(self, goal: Self) -> bool {
        self.error <= goal.error && self.worst_ratio <= goal.worst_ratio
    }
}

impl fmt::Display for Marginal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "marginal error {} and worst ratio {}",
            brief(self.error),
            brief(self.worst_ratio)
        )
    }
}
