//! The pace at which the reference process runs.

use std::f64::consts::{FRAC_PI_2, PI};

/// How the variance ε is spent over time. It moves the paths, but not the coupling of their ends.
/// A linear process's drift keeps the same pace as its noise.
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
