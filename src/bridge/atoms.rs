//! The end law of every class but `mixture`: a softmax over the points of the target.

use std::sync::Arc;

use super::ends::{EndLaw, Walk};
use super::streams::Streams;
use crate::diffusion::{Reference, Step};
use crate::kernel::{Compute, Flow, Frame, Kernel, Sources};
use crate::operator::divided;
use crate::{Points, Problem};

/// The target of a bridge, prepared for sums at any time.
pub(super) struct Atoms {
    targets: Points,
    reference: Reference,
    /// log(bⱼ/g(Yⱼ)).
    pub log_weights: Vec<f64>,
    /// The target, ε and the frame of the source, in the Brownian form of the problem.
    sources: Arc<Sources>,
    epsilon: f64,
    start: Frame,
    compute: Compute,
}

impl Atoms {
    pub fn new(problem: &Problem, brownian: &Problem, log_g: &[f64], compute: Compute) -> Self {
        Self {
            targets: problem.target().points().clone(),
            reference: problem.reference().clone(),
            log_weights: divided(&problem.target().log_weights(), log_g),
            sources: Sources::new(brownian.target().points(), compute),
            epsilon: brownian.epsilon(),
            start: Frame::of(brownian.source().points()),
            compute,
        }
    }

    /// Where the bridge's own paths are, but for a rare few. It depends on no query.
    fn frame(&self, remaining: f64) -> Frame {
        let margin =
            self.epsilon.sqrt() * (0.5 * remaining + 2.0 * (remaining * (1.0 - remaining)).sqrt());
        self.sources.frame().towards(&self.start, remaining, margin)
    }

    /// The reference kernel from `points` to the targets, and its variance.
    pub fn kernel(&self, points: &Points, remaining: f64) -> (Kernel, f64) {
        let within = |points| Kernel::within(points, self.frame(remaining), self.sources.clone());
        match self.reference.linear().map(|linear| linear.whitening(remaining)) {
            None => (within(points), remaining * self.epsilon),
            Some([of_start, _]) if remaining == 1.0 => (within(&of_start.apply(points)), 1.0),
            Some([of_position, of_end]) => {
                let (points, ends) = (of_position.apply(points), of_end.apply(&self.targets));
                (Kernel::new(&points, &ends, self.compute), 1.0)
            }
        }
    }

    /// The mean of `values`, a row for each target point, over where paths from `points` will end.
    pub fn means(&self, points: &Points, remaining: f64, values: &Points) -> Points {
        let (kernel, variance) = self.kernel(points, remaining);
        kernel.means(&self.log_weights, variance, values).1
    }
}

impl EndLaw for Atoms {
    fn draw(&self, points: &Points, remaining: f64, streams: &mut Streams) -> (Points, Vec<usize>) {
        let (kernel, variance) = self.kernel(points, remaining);
        let rows = kernel.draws(&self.log_weights, variance, &streams.levels());
        (self.targets.select(&rows), rows)
    }

    fn mean(&self, points: &Points, remaining: f64, origin: &[f64]) -> Points {
        self.means(points, remaining, &self.targets.relative_to(origin))
    }

    fn log_h(&self, points: &Points, remaining: f64) -> Vec<f64> {
        let (kernel, variance) = self.kernel(points, remaining);
        kernel.log_sums(&self.log_weights, variance)
    }

    /// On a GPU, Brownian paths stay there between steps.
    fn walk(&self, starts: Points, remaining: f64) -> Box<dyn Walk + '_> {
        let flow = self.reference.linear().is_none().then(|| {
            let (kernel, variance) = self.kernel(&starts, remaining);
            Flow::new(&starts, &kernel, variance)
        });
        match flow.flatten() {
            Some(flow) => Box::new((self, flow)),
            None => Box::new((self, starts)),
        }
    }
}

impl Walk for (&Atoms, Flow) {
    fn step(&mut self, remaining: f64, step: &Step, noise: Points) {
        let ((atoms, flow), &Step::Even { kept, deviation }) = (self, step) else {
            unreachable!("only Brownian paths flow")
        };
        let shifts: Vec<f64> = noise.into_values().into_iter().map(|z| deviation * z).collect();
        let variance = remaining * atoms.epsilon;
        flow.step(atoms.frame(remaining), &atoms.log_weights, variance, kept, &shifts);
    }

    fn positions(&self) -> Points {
        self.1.positions()
    }
}
