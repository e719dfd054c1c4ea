//! The classes of potential: the functions g.

mod hermite;
mod linear;
mod log_hermite;
mod mlp;
mod sinkhorn;

use std::collections::HashSet;

pub use hermite::{Envelope, HermiteClass, HermiteLimits, HermitePotential};
pub use linear::{LinearClass, Values};
pub use log_hermite::{LogHermiteClass, LogHermitePotential};
pub(crate) use mlp::Tape;
pub use mlp::{MlpPotential, Network};
pub use sinkhorn::SinkhornPotential;

use crate::{Device, Points, Problem, Result};

/// A class of potential.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
#[derive(strum::Display, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
#[derive(strum::VariantArray, strum::EnumMessage)]
pub enum Class {
    /// sinkhorn; but hermite with a limit of Gₙ(B), and otherwise log-hermite with a degree
    #[default]
    Auto,
    /// The paper's Gₙ(B): a clipped sum of Hermite functions. Low dimension, moderate ε
    Hermite,
    /// The end law is the exponential of a Hermite series: a smooth drift with standard errors, and new end points. Low dimension
    HermiteDensity,
    /// log g is a polynomial. Smaller ε, up to about six dimensions
    LogHermite,
    /// The end law is a mixture of Gaussians: paths end on new points. Any dimension
    Mixture,
    /// log g is a neural network, trained by the paper's Algorithm 1
    Mlp,
    /// The exact fixed point on the samples. Any dimension
    Sinkhorn,
}

impl Class {
    /// Whether it models the end law itself, so that paths end on new points.
    pub fn is_learned(self) -> bool {
        matches!(self, Self::HermiteDensity | Self::Mixture)
    }
}

/// A fitted potential g.
#[derive(Clone, Debug, PartialEq)]
pub enum Potential {
    /// A member of Gₙ(B).
    Hermite(HermitePotential),
    /// The exponential of a polynomial.
    LogHermite(LogHermitePotential),
    /// The exponential of a neural network.
    Mlp(MlpPotential),
    /// A mixture of kernels on the source.
    Sinkhorn(SinkhornPotential),
    /// One of the others; but its C\[g\] at each new point where their logs differ by more than 1.
    Guarded(Box<Potential>, SinkhornPotential),
}

impl Potential {
    /// Its class.
    pub fn class(&self) -> Class {
        match self {
            Self::Hermite(_) => Class::Hermite,
            Self::LogHermite(_) => Class::LogHermite,
            Self::Guarded(fitted, _) => fitted.class(),
            Self::Mlp(_) => Class::Mlp,
            Self::Sinkhorn(_) => Class::Sinkhorn,
        }
    }

    /// That of a Hermite class.
    pub fn degree(&self) -> Option<usize> {
        match self.fitted() {
            Self::Hermite(it) => Some(it.basis.indices().degree()),
            Self::LogHermite(it) => Some(it.basis.indices().degree()),
            _ => None,
        }
    }

    /// The function that was fitted, without any guard.
    pub fn fitted(&self) -> &Self {
        if let Self::Guarded(fitted, _) = self { fitted } else { self }
    }

    /// log g at any points, for the Brownian `problem` that it was fitted on.
    pub(crate) fn log_values(
        &self,
        device: Device,
        problem: &Problem,
        points: &Points,
    ) -> Result<Vec<f64>> {
        Ok(match self {
            Self::Hermite(potential) => potential.log_values(points),
            Self::LogHermite(potential) => potential.log_values(points),
            Self::Mlp(potential) => potential.log_values(points),
            Self::Sinkhorn(potential) => potential.log_values_on(device, problem, points)?,
            Self::Guarded(fitted, transform) => {
                let bits = |point: &[f64]| point.iter().map(|x| x.to_bits()).collect::<Vec<u64>>();
                let target: HashSet<_> = problem.target().points().rows().map(bits).collect();
                let pick = |((log_g, log_c), point): ((f64, f64), &[f64])| {
                    if (log_g - log_c).abs() <= 1.0 || target.contains(&bits(point)) {
                        log_g
                    } else {
                        log_c
                    }
                };
                let log_g = fitted.log_values(device, problem, points)?.into_iter();
                log_g
                    .zip(transform.log_values_on(device, problem, points)?)
                    .zip(points.rows())
                    .map(pick)
                    .collect()
            }
        })
    }
}
