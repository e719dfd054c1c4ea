//! Toy clouds, and problems whose answer is known.

mod courses;
mod exact;
mod fork;
mod gaussian;
mod mixture;
mod recipe;
mod smooth;
mod toys;

pub use courses::Simulation;
pub use exact::ExactBridge;
pub use fork::Fork;
pub use gaussian::{Gaussian, GaussianBridge};
pub use mixture::MixtureBridge;
pub use recipe::Recipe;
pub use smooth::{LogFactor, SmoothBridge};
pub use toys::{gaussian_grid, s_curve, swiss_roll};

pub use crate::cloud::normal;
