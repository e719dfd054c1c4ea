//! Moving a batch of paths forward.
//!
//! Time is measured by `remaining`, the share of the variance ε that lies ahead: 1 at the start and
//! 0 at the end. On that clock every schedule and both directions look alike.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::Bridge;
use crate::Points;

/// The error allowed in the log-probability of an endpoint. No feasible number of paths could show it.
const ACCURACY: f64 = 1e-3;

/// Paths under way, each with its own random stream.
pub(super) struct Walkers<'a> {
    pub bridge: &'a Bridge,
    pub positions: Points,
    pub streams: Vec<Xoshiro256PlusPlus>,
    pub remaining: f64,
}

impl Walkers<'_> {
    /// Draws where each path will end, given where it is.
    pub fn draw_ends(&mut self) -> Points {
        let (bridge, problem) = (self.bridge, self.bridge.problem());
        let levels: Vec<f64> = self.streams.iter_mut().map(|stream| stream.random()).collect();
        let kernel = bridge.kernel(&self.positions, self.remaining, ACCURACY);
        let ends = kernel.draws(&bridge.end_weights(), self.remaining * problem.epsilon(), &levels);
        problem.target().points().select(&ends)
    }

    /// The exact step of a Brownian bridge towards `ends`.
    pub fn bridge_step(&mut self, ends: &Points, next: f64) {
        self.advance(ends, next, next / self.remaining);
    }

    /// A step of Algorithm 2, with σₜ²Δt taken as the integral of σ² over the step. The last step
    /// draws the endpoint, where the paper's would leave its noise on top of it.
    pub fn euler_step(&mut self, next: f64) {
        let ends = if next > 0.0 {
            self.bridge.means(
                &self.positions,
                self.remaining,
                ACCURACY,
                self.bridge.problem().target().points(),
            )
        } else {
            self.draw_ends()
        };
        self.advance(&ends, next, if next > 0.0 { 1.0 } else { 0.0 });
    }

    /// Covers the share of the way to `ends` that the step takes of the remaining variance, and adds
    /// noise with `noise_share` of the step's variance.
    fn advance(&mut self, ends: &Points, next: f64, noise_share: f64) {
        let variance = (self.remaining - next) * self.bridge.problem().epsilon();
        let (kept, deviation) = (next / self.remaining, (noise_share * variance).sqrt());
        let positions = self.positions.values_mut().par_chunks_mut(ends.dim());
        let paths = positions.zip(ends.values().par_chunks(ends.dim())).zip(&mut self.streams);
        paths.with_min_len(1024).for_each(|((position, end), stream)| {
            for (x, y) in position.iter_mut().zip(end) {
                *x = y + kept * (*x - y) + deviation * stream.sample::<f64, _>(StandardNormal);
            }
        });
        self.remaining = next;
    }
}
