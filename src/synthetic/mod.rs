//! Toy clouds, and problems whose answer is known.

mod exact;
mod gaussian;
mod mixture;
mod toys;

pub use exact::ExactBridge;
pub use gaussian::{Gaussian, GaussianBridge};
pub use mixture::MixtureBridge;
pub use toys::{gaussian_grid, normal, s_curve, swiss_roll};
