//! Toy clouds, and problems whose answer is known.

mod gaussian;
mod toys;

pub use gaussian::{Gaussian, GaussianBridge};
pub use toys::{gaussian_grid, normal, s_curve, swiss_roll};
