//! Hermite functions and polynomials on ℝᵈ, quadrature, and the Bargmann transform.

mod bargmann;
mod basis;
mod functions;
mod indices;
mod quadrature;

pub use bargmann::bargmann_transform;
pub use basis::{FunctionBasis, PolynomialBasis};
pub use functions::{LogValue, hermite_function};
pub use indices::{MultiIndices, basis_size};
pub use quadrature::Quadrature;
