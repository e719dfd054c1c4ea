//! Multi-indices, and the Hermite functions and polynomials on ℝᵈ.

mod basis;
mod functions;
mod indices;

pub use basis::{FunctionBasis, PolynomialBasis};
pub use functions::{LogValue, hermite_function};
pub use indices::{MultiIndices, basis_size};
