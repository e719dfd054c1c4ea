//! Where paths end: the sums over the target that the drift and the samplers share.

use std::sync::Arc;

use super::Bridge;
use crate::Points;
use crate::kernel::{Compute, Frame, Kernel, Sources};
use crate::operator::divided;

/// The target of a bridge, prepared for sums at any time.
///
/// Time is measured by `remaining`, the share of the variance ε that lies ahead: 1 at the start and
/// 0 at the end. On that clock every schedule and both directions look alike.
pub(super) struct Ends {
    pub sources: Arc<Sources>,
    /// log(bⱼ/g(Yⱼ)).
    pub log_weights: Vec<f64>,
    pub epsilon: f64,
    start: Frame,
}

impl Ends {
    /// For about `queries` points, `passes` times over.
    pub fn new(bridge: &Bridge, accuracy: f64, queries: usize, passes: usize) -> Self {
        let (problem, target) = (&bridge.problem, bridge.problem.target());
        let device = bridge.device.for_job(
            queries.saturating_mul(target.points().len()),
            problem.dim(),
            passes,
        );
        Self {
            sources: Sources::new(target.points(), Compute { accuracy, device }),
            log_weights: divided(&target.log_weights(), &bridge.log_g),
            epsilon: problem.epsilon(),
            start: Frame::of(problem.source().points()),
        }
    }

    /// Where the bridge's own paths are, but for a rare few. It depends on no query.
    pub fn frame(&self, remaining: f64) -> Frame {
        let margin =
            self.epsilon.sqrt() * (0.5 * remaining + 2.0 * (remaining * (1.0 - remaining)).sqrt());
        self.sources.frame().towards(&self.start, remaining, margin)
    }

    pub fn kernel(&self, points: &Points, remaining: f64) -> Kernel {
        Kernel::within(points, self.frame(remaining), self.sources.clone())
    }

    /// The mean of `values`, a row for each target point, over where paths from `points` will end.
    pub fn means(&self, points: &Points, remaining: f64, values: &Points) -> Points {
        self.kernel(points, remaining).means(&self.log_weights, remaining * self.epsilon, values).1
    }
}
