//! Inferred growth comes about on the way. A plan's source has all of it, r, but at the share s of the interval a path
//! has grown by only r^s.

use crate::numeric::{dot, zip_with};

/// What is still to come of the growth of each source point of an interval.
pub(super) struct Growing {
    weights: Vec<f64>,
    /// 1/r.
    ratios: Vec<f64>,
}

impl Growing {
    /// From the weights of its points with their growth, and without.
    pub fn new(weights: Vec<f64>, given: &[f64]) -> Self {
        Self { ratios: zip_with(given, &weights, |given, grown| given / grown), weights }
    }

    /// The factor of each point's weight while the share `ahead` of the interval is left. They keep the total.
    pub fn factors(&self, ahead: f64) -> Vec<f64> {
        let factors: Vec<f64> = self.ratios.iter().map(|ratio| ratio.powf(ahead)).collect();
        let total = dot(&factors, &self.weights);
        factors.into_iter().map(|factor| factor / total).collect()
    }
}
