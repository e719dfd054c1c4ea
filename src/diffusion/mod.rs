//! The reference process dX = (AX + b)dt + Q^½dW: its transition law, its bridge and its drift.
//!
//! Time is measured by `remaining`, the share of the interval that lies ahead: 1 at the start and 0 at
//! the end. On that clock every schedule and both directions look alike.

mod brownian;
mod linear;
mod process;
mod schedule;
mod step;

use std::sync::Arc;

pub use brownian::Diffusion;
pub(crate) use linear::Linear;
pub use process::{Entries, MAX_PROCESS_DIMENSION, Process};
pub use schedule::Schedule;
pub(crate) use step::Step;

use crate::Points;
use crate::numeric::zip_with;

/// The reference process over one interval, in the direction of travel.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Reference {
    /// A = 0, b = 0 and Q = σ²I, which need no matrices.
    Brownian(Diffusion),
    Linear(Arc<Linear>),
}

impl Reference {
    /// The Brownian motion that has as much noise.
    pub fn diffusion(&self) -> Diffusion {
        match self {
            Self::Brownian(diffusion) => *diffusion,
            Self::Linear(linear) => linear.diffusion,
        }
    }

    pub fn linear(&self) -> Option<&Arc<Linear>> {
        match self {
            Self::Brownian(_) => None,
            Self::Linear(linear) => Some(linear),
        }
    }

    /// The process that has the same bridges, run from the end to the start.
    pub fn reversed(&self) -> Self {
        self.linear().map_or_else(|| self.clone(), |it| Self::Linear(Arc::new(it.reversed())))
    }

    /// The exact step from `remaining` to `next` of a path whose end is known.
    ///
    /// For Brownian motion, x ← y + k(x − y) + N(0, k·Δε), where k = next/remaining.
    pub fn bridge_step(&self, remaining: f64, next: f64) -> Step {
        match self {
            Self::Linear(linear) if next > 0.0 => linear.bridge_step(remaining, next),
            _ => {
                let kept = next / remaining;
                let variance = kept * (remaining - next) * self.diffusion().epsilon();
                Step::Even { kept, deviation: variance.sqrt() }
            }
        }
    }

    /// Algorithm 2's step: the bridge's mean step towards the mean end, plus the free noise Q^½ΔW.
    pub fn euler_step(&self, remaining: f64, next: f64) -> Step {
        match self {
            Self::Brownian(diffusion) => Step::Even {
                kept: next / remaining,
                deviation: ((remaining - next) * diffusion.epsilon()).sqrt(),
            },
            Self::Linear(linear) => linear.euler_step(remaining, next),
        }
    }

    /// `rate`·(Ax + b + Q∇log h) at `points`, whose paths have the mean `ends`, less `origin`.
    ///
    /// For Brownian motion that is σₜ²(end − x)/νₜ.
    pub fn drift(
        &self,
        points: &Points,
        (ends, origin): (&Points, &[f64]),
        remaining: f64,
        rate: f64,
    ) -> Points {
        match self {
            Self::Brownian(diffusion) => {
                let (pull, points) =
                    (rate / (diffusion.horizon() * remaining), points.relative_to(origin));
                let drift = zip_with(ends.values(), points.values(), |y, x| pull * (y - x));
                Points::computed(points.dim(), drift)
            }
            Self::Linear(linear) => linear.drift(points, (ends, origin), remaining, rate),
        }
    }
}
