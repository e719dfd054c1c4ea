//! Brownian motion.

use std::f64::consts::TAU;

use crate::Result;
use crate::error::check_range;

/// Brownian motion on [0, T] that gathers the variance ε = σ²T in each coordinate.
///
/// Its kernel is q(x, y) = (2πε)^(−d/2) exp(−|x − y|²/2ε).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Diffusion {
    epsilon: f64,
    horizon: f64,
}

impl Diffusion {
    /// The process with total variance `epsilon` at time `horizon`.
    ///
    /// # Errors
    /// Unless both lie between 10⁻¹⁰⁰ and 10¹⁰⁰.
    pub fn new(epsilon: f64, horizon: f64) -> Result<Self> {
        Ok(Self {
            horizon: check_range("horizon", horizon, 1e-100..=1e100)?,
            epsilon: check_range("epsilon", epsilon, 1e-100..=1e100)?,
        })
    }

    /// The process dX = σ dW up to time `horizon`.
    pub fn from_sigma(sigma: f64, horizon: f64) -> Result<Self> {
        Self::new(check_range("sigma", sigma, 1e-50..=1e50)?.powi(2) * horizon, horizon)
    }

    /// ε = σ²T.
    pub fn epsilon(&self) -> f64 {
        self.epsilon
    }

    /// T.
    pub fn horizon(&self) -> f64 {
        self.horizon
    }

    pub(crate) fn with_unit_epsilon(self) -> Self {
        Self { epsilon: 1.0, ..self }
    }

    /// log q(x, x) in `dim` dimensions.
    pub fn log_peak(&self, dim: usize) -> f64 {
        -0.5 * dim as f64 * (TAU * self.epsilon).ln()
    }
}
