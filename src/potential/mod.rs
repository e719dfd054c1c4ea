//! The classes of potential.

mod hermite;
mod linear;
mod log_hermite;
mod mixture;
mod mlp;
mod sinkhorn;

pub use hermite::{Envelope, HermiteClass, HermiteLimits, HermitePotential};
pub use linear::{LinearClass, Values};
pub use log_hermite::{LogHermiteClass, LogHermitePotential};
pub(crate) use mixture::{Component, Learned, k_means, learn};
pub use mixture::{MAX_COMPONENTS, Mixture, MixturePotential, Shape};
pub(crate) use mlp::Tape;
pub use mlp::{MlpPotential, Network};
pub use sinkhorn::SinkhornPotential;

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
    /// log g is a polynomial. Smaller ε, up to about six dimensions
    LogHermite,
    /// The end law is a mixture of Gaussians: paths end on new points. Any dimension
    Mixture,
    /// log g is a neural network, trained by the paper's Algorithm 1
    Mlp,
    /// The exact fixed point on the samples. Any dimension
    Sinkhorn,
}

/// A fitted potential g.
#[derive(Clone, Debug, PartialEq)]
pub enum Potential {
    /// A member of Gₙ(B).
    Hermite(HermitePotential),
    /// The exponential of a polynomial.
    LogHermite(LogHermitePotential),
    /// No g, but ν = ρ_T/g itself, as a mixture of Gaussians.
    Mixture(MixturePotential),
    /// The exponential of a neural network.
    Mlp(MlpPotential),
    /// A mixture of kernels on the source.
    Sinkhorn(SinkhornPotential),
}

impl Potential {
    /// Its class.
    pub fn class(&self) -> Class {
        match self {
            Self::Hermite(_) => Class::Hermite,
            Self::LogHermite(_) => Class::LogHermite,
            Self::Mixture(_) => Class::Mixture,
            Self::Mlp(_) => Class::Mlp,
            Self::Sinkhorn(_) => Class::Sinkhorn,
        }
    }
}
