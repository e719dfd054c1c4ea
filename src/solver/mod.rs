//! The fixed point g = C\[g\] (2.4) on the samples.
//!
//! It minimises the convex semi-dual F(log g) = Σ aᵢ log D(Xᵢ) + Σ bⱼ log g(Yⱼ), whose gradient is the
//! error of the target marginal. One quasi-Newton descent does that at each variance of a schedule,
//! on the CPU or on a GPU.
//! Cheap models guide it: the problem between landmarks, few or many, and a sampled plan.

mod coarse;
mod descent;
mod fixed_point;
mod guess;
mod newton;
mod on_device;
mod on_host;
mod plans;
mod quasi_newton;
mod schedule;
mod semi_dual;
mod stage;

pub use fixed_point::{FixedPoint, FixedPointGoal};
pub use guess::GaussianGuess;
pub use stage::Work;
