//! The reference process and its noise schedule.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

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

    /// log q(x, x) in `dim` dimensions.
    pub fn log_peak(&self, dim: usize) -> f64 {
        -0.5 * dim as f64 * (TAU * self.epsilon).ln()
    }
}

/// How the variance ε is spent over time. It moves the paths, but not the coupling of their ends.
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
pub enum Schedule {
    /// σₜ² = σ².
    #[default]
    Constant,
    /// σₜ² = 2σ² cos²(πt/2T).
    Cosine,
}

impl Schedule {
    /// σₜ²/σ² at `fraction` = t/T.
    pub fn rate(self, fraction: f64) -> f64 {
        match self {
            Self::Constant => 1.0,
            Self::Cosine => 2.0 * (FRAC_PI_2 * (1.0 - fraction)).sin().powi(2),
        }
    }

    /// νₜ/ε at `fraction` = t/T, where νₜ = ∫ₜᵀ σₛ² ds is the variance still to come.
    ///
    /// Algorithm 2 prints νₜ = σₜ²(T − t), which holds for a constant schedule only.
    pub fn remaining(self, fraction: f64) -> f64 {
        let left = 1.0 - fraction;
        match self {
            Self::Constant => left,
            // The series avoids the cancellation of the closed form near the end.
            Self::Cosine if left < 1e-3 => {
                let angle_squared = (PI * left).powi(2);
                left * angle_squared / 6.0 * (1.0 - angle_squared / 20.0)
            }
            Self::Cosine => left - (PI * left.min(fraction)).sin() / PI,
        }
    }
}
