//! The end law of a plan: a softmax over the points of the target.

use std::sync::{Arc, OnceLock};

use super::ends::{EndLaw, Walk, one_by_one};
use super::streams::Streams;
use crate::diffusion::Step;
use crate::kernel::{Compute, Flow, Frame, Kernel, Sources, cached};
use crate::numeric::difference;
use crate::{Points, Problem, Result};

/// The target of a bridge, prepared for sums at any time.
pub(crate) struct Atoms {
    problem: Problem,
    brownian: Problem,
    /// log(bⱼ/g(Yⱼ)).
    pub log_weights: Vec<f64>,
    /// The target, and the frame of the source, in the Brownian form of the problem.
    prepared: OnceLock<(Arc<Sources>, Frame)>,
    fitted: Option<Arc<Kernel>>,
    compute: Compute,
}

impl Atoms {
    pub fn new(
        [problem, brownian]: [&Problem; 2],
        log_g: &[f64],
        fitted: Option<Arc<Kernel>>,
        compute: Compute,
    ) -> Self {
        Self {
            problem: problem.clone(),
            brownian: brownian.clone(),
            log_weights: difference(&problem.target().log_weights(), log_g),
            prepared: OnceLock::new(),
            fitted,
            compute,
        }
    }

    fn targets(&self) -> &Points {
        self.problem.target().points()
    }

    fn prepared(&self) -> &(Arc<Sources>, Frame) {
        let (source, target) = (self.brownian.source().points(), self.brownian.target().points());
        cached(&self.prepared, || {
            rayon::join(|| Sources::new(target, self.compute), || Frame::of(source))
        })
    }

    /// Where the bridge's own paths are, but for a rare few. It depends on no query.
    fn frame(&self, remaining: f64) -> Frame {
        let (sources, start) = self.prepared();
        let margin = 0.5 * remaining + 2.0 * (remaining * (1.0 - remaining)).sqrt();
        sources.frame().towards(start, remaining, self.brownian.epsilon().sqrt() * margin)
    }

    /// The reference kernel from `points` to the targets, and its variance.
    pub fn kernel(&self, points: &Points, remaining: f64) -> (Kernel, f64) {
        let within =
            |points| Kernel::within(points, self.frame(remaining), self.prepared().0.clone());
        match self.problem.reference().linear().map(|it| it.whitening(remaining)) {
            None => (within(points), remaining * self.brownian.epsilon()),
            Some([of_start, _]) if remaining == 1.0 => (within(&of_start.apply(points)), 1.0),
            Some([of_position, of_end]) => {
                let (points, ends) = (of_position.apply(points), of_end.apply(self.targets()));
                (Kernel::new(&points, &ends, self.compute), 1.0)
            }
        }
    }

    /// The mean of `values`, a row for each target point, over where paths from `points` will end.
    pub fn means(&self, points: &Points, remaining: f64, values: &Points) -> Result<Points> {
        let (kernel, variance) = self.kernel(points, remaining);
        Ok(kernel.means(&self.log_weights, variance, values)?.1)
    }
}

impl EndLaw for Atoms {
    fn draw(
        &self,
        points: &Points,
        remaining: f64,
        streams: &mut Streams,
    ) -> Result<(Points, Vec<usize>)> {
        let mut draws = |kernel: &Kernel, variance| {
            kernel.draws(&self.log_weights, variance, &streams.uniforms())
        };
        let rows = match &self.fitted {
            Some(fitted) if remaining == 1.0 && points == self.problem.source().points() => {
                draws(fitted, self.brownian.epsilon())?
            }
            _ => {
                let (kernel, variance) = self.kernel(points, remaining);
                draws(&kernel, variance)?
            }
        };
        Ok((self.targets().select(&rows), rows))
    }

    fn mean(&self, points: &Points, remaining: f64, origin: &[f64]) -> Result<Points> {
        self.means(points, remaining, &self.targets().relative_to(origin))
    }

    fn mean_by_row(&self, points: &Points, remaining: &[f64], origin: &[f64]) -> Result<Points> {
        if self.problem.process().is_some() {
            return one_by_one(self, points, remaining, origin);
        }
        let (kernel, variance) = self.kernel(points, 1.0);
        Ok(kernel.means_by_row(
            &self.log_weights,
            (variance, remaining),
            &self.targets().relative_to(origin),
        ))
    }

    fn log_h(&self, points: &Points, remaining: f64) -> Result<Vec<f64>> {
        let (kernel, variance) = self.kernel(points, remaining);
        kernel.log_sums(&self.log_weights, variance)
    }

    /// On a GPU, Brownian paths stay there between steps.
    fn walk(&self, starts: Points, remaining: f64) -> Result<Box<dyn Walk + '_>> {
        let flow = self.problem.process().is_none().then(|| {
            let (kernel, variance) = self.kernel(&starts, remaining);
            Flow::new(&starts, &kernel, variance)
        });
        Ok(Box::new(Walkers { flow: flow.transpose()?.flatten(), on_host: (self, starts) }))
    }
}

/// Paths on the GPU for as long as that serves, and otherwise on the host.
struct Walkers<'a> {
    flow: Option<Flow>,
    on_host: (&'a Atoms, Points),
}

impl Walk for Walkers<'_> {
    fn step(&mut self, remaining: f64, step: &Step, noise: Points) -> Result<()> {
        if let (Some(flow), &Step::Even { kept, deviation }) = (&mut self.flow, step) {
            let (atoms, shifts) = (self.on_host.0, noise.values().iter().map(|z| deviation * z));
            let sums = (&atoms.log_weights[..], remaining * atoms.brownian.epsilon());
            if flow.step(atoms.frame(remaining), sums, kept, &shifts.collect::<Vec<_>>())? {
                return Ok(());
            }
            (self.on_host.1, self.flow) = (flow.positions()?, None);
        }
        self.on_host.step(remaining, step, noise)
    }

    fn positions(&self) -> Result<Points> {
        self.flow.as_ref().map_or_else(|| self.on_host.positions(), Flow::positions)
    }
}
