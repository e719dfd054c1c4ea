//! Two clouds and the process between them.

use std::borrow::Cow;
use std::sync::Arc;

use crate::cloud::{check_dimensions, default_epsilon};
use crate::diffusion::{Linear, Reference};
use crate::error::check_range;
use crate::{Cloud, Diffusion, Error, MAX_COORDINATE, Process, Result};

/// A Schrödinger bridge problem: a source, a target and a reference process.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    source: Cloud,
    target: Cloud,
    reference: Reference,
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

    pub(crate) fn checked(self) -> Result<Self> {
        check_range("unbalanced", self.source, 1e-3..=1.0)?;
        check_range("unbalanced", self.target, 1e-3..=1.0).map(|_| self)
    }
}

impl Default for Relaxation {
    fn default() -> Self {
        Self::BALANCED
    }
}

impl Problem {
    /// The problem on [0, 1], with ε chosen by [`Problem::default_epsilon`].
    ///
    /// A [`Bridge`](crate::Bridge) samples its exact law, with that noise in every column. For paths without it,
    /// ask for [`Interpolation::Matched`](crate::Interpolation::Matched).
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

    /// The problem with any Brownian motion.
    pub fn with_diffusion(
        source: impl Into<Cloud>,
        target: impl Into<Cloud>,
        diffusion: Diffusion,
    ) -> Result<Self> {
        let (source, target) = (source.into(), target.into());
        check_dimensions(&source, &target)?;
        let reference = Reference::Brownian(diffusion);
        Ok(Self { source, target, reference, relaxation: Relaxation::BALANCED })
    }

    /// The same problem with a linear reference process. If that has no noise, it takes this problem's.
    ///
    /// # Errors
    /// If a shape does not suit the points, the noise is singular, or the drift overflows.
    pub fn under(self, process: &Process) -> Result<Self> {
        let linear = Linear::new(process, self.diffusion(), self.dim())?;
        let problem = Self { reference: Reference::Linear(Arc::new(linear)), ..self };
        let is_in_range = |brownian: &Self| {
            let mut values =
                brownian.source.points().values().iter().chain(brownian.target.points().values());
            values.all(|value| value.abs() <= MAX_COORDINATE)
        };
        match is_in_range(&problem.brownian()) {
            true => Ok(problem),
            false => {
                Err(Error::setting("process", "carries the points too far, for so little noise"))
            }
        }
    }

    /// The Brownian problem that has the same coupling, and on which the potential is fitted.
    ///
    /// If the process goes from x to N(Fx + c, C), and WCWᵀ = I, that is the problem at ε = 1 from
    /// W(Fx + c) to Wy.
    pub fn brownian(&self) -> Cow<'_, Self> {
        let Some(linear) = self.reference.linear() else { return Cow::Borrowed(self) };
        let [of_start, of_end] = linear.whitening(1.0);
        Cow::Owned(Self {
            source: self.source.moved_to(of_start.apply(self.source.points())),
            target: self.target.moved_to(of_end.apply(self.target.points())),
            reference: Reference::Brownian(self.diffusion().with_unit_epsilon()),
            relaxation: self.relaxation,
        })
    }

    /// The same problem with relaxed marginals, for populations that grow, shrink or were sampled unevenly.
    ///
    /// # Errors
    /// Unless each τ lies between 0.001 and 1.
    pub fn unbalanced(self, relaxation: Relaxation) -> Result<Self> {
        Ok(Self { relaxation: relaxation.checked()?, ..self })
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

    /// The reference Brownian motion; or under a linear process, the one with σ² = tr(Q)/d.
    pub fn diffusion(&self) -> Diffusion {
        self.reference.diffusion()
    }

    /// The linear reference process, if there is one. In a swapped problem it runs from the target.
    pub fn process(&self) -> Option<&Process> {
        self.reference.linear().map(|linear| &linear.process)
    }

    pub(crate) fn reference(&self) -> &Reference {
        &self.reference
    }

    /// ε = σ²T, the variance of the Brownian kernel.
    pub fn epsilon(&self) -> f64 {
        self.diffusion().epsilon()
    }

    /// The number of coordinates.
    pub fn dim(&self) -> usize {
        self.source.points().dim()
    }

    /// The same process and relaxation between other clouds of this dimension.
    pub(crate) fn between(&self, source: Cloud, target: Cloud) -> Self {
        Self { source, target, reference: self.reference.clone(), relaxation: self.relaxation }
    }

    /// The same coupling over another length of time. A linear process allows none.
    pub(crate) fn lasting(&self, horizon: f64) -> Result<Self> {
        let (own, epsilon) = (self.diffusion().horizon(), self.epsilon());
        match &self.reference {
            Reference::Brownian(_) => Ok(Self {
                reference: Reference::Brownian(Diffusion::new(epsilon, horizon)?),
                ..self.clone()
            }),
            Reference::Linear(_) if own == horizon => Ok(self.clone()),
            Reference::Linear(_) => Err(Error::setting(
                "times",
                format!("give {horizon} to a bridge whose process ran for {own}"),
            )),
        }
    }

    /// The problem with source and target exchanged.
    pub fn swapped(&self) -> Self {
        let relaxation =
            Relaxation { source: self.relaxation.target, target: self.relaxation.source };
        Self {
            source: self.target.clone(),
            target: self.source.clone(),
            reference: self.reference.reversed(),
            relaxation,
        }
    }
}
