//! The law of a path's end, given where the path is: on the target's own points, or learned.

mod atoms;
mod by_start;
mod density;
mod ends;
mod mixture;
mod split;
mod streams;
mod whitened;

pub(crate) use atoms::Atoms;
pub(crate) use by_start::{ByStart, FittedPoints, merged};
pub use density::HermiteDensity;
pub(crate) use density::{
    DensityFit, DensityLaw, Factor, MAX_DENSITY_DIMENSION, Search, Uncertainty, learn_density,
};
pub(crate) use ends::EndLaw;
pub(crate) use mixture::{Component, MixtureFit, learn};
pub use mixture::{MAX_COMPONENTS, Mixture, Shape};
pub(crate) use streams::Streams;
pub(crate) use whitened::WhitenedMixture;
