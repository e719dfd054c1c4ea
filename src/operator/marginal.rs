use std::fmt;

use super::Image;
use crate::numeric::brief;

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

    /// The marginal of an image whose D was not clipped.
    pub fn of(image: &Image, weights: &[f64]) -> Self {
        let (mut error, mut worst_log) = (0.0, 0.0f64);
        for ((log_c, log_g), weight) in image.log_c.iter().zip(&image.log_g).zip(weights) {
            let log_ratio = log_c - log_g;
            error += weight * log_ratio.min(700.0).exp_m1().abs();
            worst_log = worst_log.max(log_ratio.abs());
        }
        Self { error, worst_ratio: worst_log.min(700.0).exp() }
    }

    /// Whether the error is within `tolerance`, and every point's weight within a factor of two.
    pub fn meets(self, tolerance: f64) -> bool {
        self.error <= tolerance && self.worst_ratio <= Self::MAX_RATIO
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
