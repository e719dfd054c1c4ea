//! Rates of convergence.

mod slope;

pub use slope::Slope;
