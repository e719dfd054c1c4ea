//! The end law of every class but `mixture`: a softmax over the points of the target.

use std::sync::Arc;

use super::ends::{EndLaw, Walk};
use super::streams::Streams;
use crate::kernel::{Compute, Flow, Frame, Kernel, Sources};
use crate::operator::divided;
use crate::{Points, Problem};

/// The target of a bridge, prepared for sums at any time.
pub(super) struct Atoms {
    targets: Points,
    sources: Arc<Sources>,
    /// log(bⱼ/g(Yⱼ)).
    pub log_weights: Vec<f64>,
    epsilon: f64,
    start: Frame,
}

impl Atoms {
    pub fn new(problem: &Problem, log_g: &[f64], compute: Compute) -> Self {
        let target = problem.target();
        Self {
            targets: target.points().clone(),
            sources: Sources::new(target.points(), compute),
            log_weights: divided(&target.log_weights(), log_g),
            epsilon: problem.epsilon(),
            start: Frame::of(problem.source().points()),
        }
    }

    /// Where the bridge's own paths are, but for a rare few. It depends on no query.
    fn frame(&self, remaining: f64) -> Frame {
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

    /// For each start, 1/Σp² of its ends: how many targets it has, in effect.
    pub fn effective_ends(&self, starts: &Points) -> Vec<f64> {
        let (kernel, doubled) =
            (self.kernel(starts, 1.0), self.log_weights.iter().map(|log| 2.0 * log));
        let squares = kernel.log_sums(&doubled.collect::<Vec<_>>(), self.epsilon / 2.0);
        let sums = kernel.log_sums(&self.log_weights, self.epsilon);
        sums.iter().zip(squares).map(|(sum, square)| (2.0 * sum - square).exp()).collect()
    }
}

impl EndLaw for Atoms {
    fn draw(&self, points: &Points, remaining: f64, streams: &mut Streams) -> (Points, Vec<usize>) {
        let rows = self.kernel(points, remaining).draws(
            &self.log_weights,
            remaining * self.epsilon,
            &streams.levels(),
        );
        (self.targets.select(&rows), rows)
    }

    fn mean(&self, points: &Points, remaining: f64, origin: &[f64]) -> Points {
        self.means(points, remaining, &self.targets.relative_to(origin))
    }

    fn log_h(&self, points: &Points, remaining: f64) -> Vec<f64> {
        self.kernel(points, remaining).log_sums(&self.log_weights, remaining * self.epsilon)
    }

    /// On a GPU, these paths stay there between steps.
    fn walk(&self, starts: Points, remaining: f64) -> Box<dyn Walk + '_> {
        Box::new((
            self,
            Flow::new(
                starts,
                self.frame(remaining),
                remaining * self.epsilon,
                self.sources.clone(),
            ),
        ))
    }
}

impl Walk for (&Atoms, Flow) {
    fn step(&mut self, remaining: f64, kept: f64, noise: &[f64]) {
        let (atoms, flow) = self;
        flow.step(
            atoms.frame(remaining),
            &atoms.log_weights,
            remaining * atoms.epsilon,
            kept,
            noise,
        );
    }

    fn positions(&self) -> Points {
        self.1.positions()
    }
}
