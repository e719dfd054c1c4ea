//! Paths along a chain of bridges: the samplers, their routes, and the interpolation between snapshots.

mod geodesic;
mod growing;
mod interpolation;
mod matching;
mod route;
mod sampler;
mod sampling;
mod setup;
mod spline;
mod steps;
mod travel;
mod turnover;

pub use interpolation::Interpolation;
pub use sampler::Sampler;
pub use sampling::{Birth, Method, Paths, Sampling};
pub(crate) use spline::REACH;
