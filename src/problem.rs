//! Two clouds and the process between them.

use crate::cloud::default_epsilon;
use crate::{Cloud, Diffusion, Error, Result};

/// A Schrödinger bridge problem: a source, a target and a reference process.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    source: Cloud,
    target: Cloud,
    diffusion: Diffusion,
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
        Ok(Self { source, target, diffusion })
    }

    /// 0.1 × the median nonzero squared distance within a cloud ÷ the number of varying columns.
    ///
    /// # Errors
    /// If the dimensions differ, or neither cloud has any spread.
    pub fn default_epsilon(source: &Cloud, target: &Cloud) -> Result<f64> {
        check_dimensions(source, target)?;
        default_epsilon(&[source, target]).ok_or_else(|| {
            Error::setting(
                "epsilon",
                "is needed, since neither cloud has a spread to choose it from",
            )
        })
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

    /// The problem with source and target exchanged.
    pub fn swapped(&self) -> Self {
        Self { source: self.target.clone(), target: self.source.clone(), diffusion: self.diffusion }
    }
}

fn check_dimensions(source: &Cloud, target: &Cloud) -> Result<()> {
    match (source.points().dim(), target.points().dim()) {
        (source, target) if source == target => Ok(()),
        (source, target) => Err(Error::Input(format!(
            "the source has {source} coordinates, but the target has {target}"
        ))),
    }
}
