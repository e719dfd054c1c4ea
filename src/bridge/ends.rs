//! Where paths end: the one interface behind the drift, both samplers and the plot.

use super::streams::Streams;
use crate::Points;
use crate::diffusion::Step;
use crate::potential::Mixture;

/// The law of the end of a path, given where the path is and the share of the interval that remains.
pub(super) trait EndLaw: Send + Sync {
    /// An end for each point, and the rows of those ends in the target if they are points of it.
    fn draw(&self, points: &Points, remaining: f64, streams: &mut Streams) -> (Points, Vec<usize>);

    /// The mean end for each point, less `origin`: far from zero, the end itself would be rounded.
    fn mean(&self, points: &Points, remaining: f64, origin: &[f64]) -> Points;

    /// log h = log ∫q(x, y)ν(dy) over the remaining variance, up to a constant that depends on that.
    fn log_h(&self, points: &Points, remaining: f64) -> Vec<f64>;

    /// Paths that take Euler's steps from `starts`.
    fn walk(&self, starts: Points, _remaining: f64) -> Box<dyn Walk + '_> {
        Box::new((self, starts))
    }
}

/// Paths on their way.
pub(super) trait Walk {
    /// Takes `step` towards the mean ends.
    fn step(&mut self, remaining: f64, step: &Step, noise: Points);

    fn positions(&self) -> Points;
}

impl<Law: EndLaw + ?Sized> Walk for (&Law, Points) {
    fn step(&mut self, remaining: f64, step: &Step, noise: Points) {
        let ends = self.0.mean(&self.1, remaining, &vec![0.0; self.1.dim()]);
        step.take(&mut self.1, &ends, Some(noise));
    }

    fn positions(&self) -> Points {
        self.1.clone()
    }
}

impl EndLaw for Mixture {
    fn draw(&self, points: &Points, remaining: f64, streams: &mut Streams) -> (Points, Vec<usize>) {
        let (levels, noise) = (streams.levels(), streams.noise(points.dim()));
        (self.draws(points, remaining, &levels, noise.values()), Vec::new())
    }

    fn mean(&self, points: &Points, remaining: f64, origin: &[f64]) -> Points {
        self.means(points, remaining, origin)
    }

    fn log_h(&self, points: &Points, remaining: f64) -> Vec<f64> {
        Mixture::log_h(self, points, remaining)
    }
}
