//! Two clouds and the process between them.

use crate::cloud::default_epsilon;
use crate::error::check_range;
use crate::{Cloud, Diffusion, Error, Result};

/// A Schrödinger bridge problem: a source, a target and a reference process.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    source: Cloud,
    target: Cloud,
    diffusion: Diffusion,
    relaxation: Relaxation,
}

/// How firmly each marginal binds: the τ of OTT and moscot, in (0, 1], where 1 is exactly.
///
/// The plan is then ∝ aᵢbⱼ q(Xᵢ, Yⱼ)/(D(Xᵢ)^τₛ g(Yⱼ)) with g ∝ C^τₜ, normalised to a mass of one.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Relaxation {
    /// τₛ.
    pub source: f64,
    /// τₜ.
    pub target: f64,
}

impl Relaxation {
    /// Both marginals hold exactly.
    pub const BALANCED: Self = Self { source: 1.0, target: 1.0 };
}

impl Default for Relaxation {
    fn default() -> Self {
        Self::BALANCED
    }
}

impl Problem {
    /// The problem on [0, 1], with ε chosen by [`Problem::default_epsilon`].
    pub fn new(source: impl Into<Cloud>, target: impl Into<Cloud>) -> Result<Self> {
        let (source, target) = (source.into(), target.into());
        let epsilon = Self::default_epsilon(&source, &target)?;
        Self::with_epsilon(source, target, epsilon)
    }

    /// The problem on [0, 1] whose kernel has the variance `epsilon`.
    pub fn with_epsilon(
        source: impl Into<Cloud>,
        target: impl Into<Cloud>,
        epsilon: f64,
    ) -> Result<Self> {
        Self::with_diffusion(source, target, Diffusion::new(epsilon, 1.0)?)
    }

    /// The problem with any reference process.
    pub fn with_diffusion(
        source: impl Into<Cloud>,
        target: impl Into<Cloud>,
        diffusion: Diffusion,
    ) -> Result<Self> {
        let (source, target) = (source.into(), target.into());
        check_dimensions(&source, &target)?;
        Ok(Self { source, target, diffusion, relaxation: Relaxation::BALANCED })
    }

    /// The same problem with relaxed marginals, for populations that grow, shrink or were sampled unevenly.
    ///
    /// # Errors
    /// Unless each τ lies between 0.001 and 1.
    pub fn unbalanced(self, relaxation: Relaxation) -> Result<Self> {
        for tau in [relaxation.source, relaxation.target] {
            check_range("unbalanced", tau, 1e-3..=1.0)?;
        }
        Ok(Self { relaxation, ..self })
    }

    /// How firmly the marginals bind.
    pub fn relaxation(&self) -> Relaxation {
        self.relaxation
    }

    pub(crate) fn is_balanced(&self) -> bool {
        self.relaxation == Relaxation::BALANCED
    }

    /// The plan's source marginal, ∝ aᵢ D(Xᵢ)^(1 − τₛ).
    pub(crate) fn fitted_source_weights(&self, log_d: &[f64]) -> Vec<f64> {
        self.source.tilted_weights(log_d, 1.0 - self.relaxation.source)
    }

    /// 0.1 × the median nonzero squared distance within a cloud ÷ the number of varying columns.
    ///
    /// # Errors
    /// If the dimensions differ, or neither cloud has any spread.
    pub fn default_epsilon(source: &Cloud, target: &Cloud) -> Result<f64> {
        check_dimensions(source, target)?;
        default_epsilon(&[source, target])
    }

    /// The cloud at time 0.
    pub fn source(&self) -> &Cloud {
        &self.source
    }

    /// The cloud at time T.
    pub fn target(&self) -> &Cloud {
        &self.target
    }

    /// The reference process.
    pub fn diffusion(&self) -> Diffusion {
        self.diffusion
    }

    /// ε, the variance of the kernel.
    pub fn epsilon(&self) -> f64 {
        self.diffusion.epsilon()
    }

    /// The number of coordinates.
    pub fn dim(&self) -> usize {
        self.source.points().dim()
    }

    /// The same process and relaxation between other clouds of this dimension.
    pub(crate) fn between(&self, source: Cloud, target: Cloud) -> Self {
        Self { source, target, ..*self }
    }

    /// The problem with source and target exchanged.
    pub fn swapped(&self) -> Self {
        let relaxation =
            Relaxation { source: self.relaxation.target, target: self.relaxation.source };
        Self {
            source: self.target.clone(),
            target: self.source.clone(),
            diffusion: self.diffusion,
            relaxation,
        }
    }
}

pub(crate) fn check_dimensions(source: &Cloud, target: &Cloud) -> Result<()> {
    match (source.points().dim(), target.points().dim()) {
        (source, target) if source == target => Ok(()),
        (source, target) => Err(Error::Input(format!(
            "the source has {source} coordinates, but the target has {target}"
        ))),
    }
}
