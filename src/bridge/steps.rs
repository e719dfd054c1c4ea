//! Moving a batch of paths through their stops.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::ends::Ends;
use crate::kernel::Flow;
use crate::{Points, Schedule};

/// The error allowed in the log-probability of an endpoint. No feasible number of paths could show it.
pub(crate) const ACCURACY: f64 = 1e-3;

/// Where paths stop within one interval, by the variance that then remains.
pub(crate) struct Stops {
    /// Where they enter.
    pub entry: f64,
    /// Where they are recorded, in the order of travel, each with the index of its time.
    pub recorded: Vec<(f64, usize)>,
    /// Euler's steps over the whole interval. With one, the sampler is the exact one.
    pub steps: usize,
    pub schedule: Schedule,
    pub reverse: bool,
}

impl Stops {
    /// The ends of Euler's steps after the entry. The last tenth of the steps is left out: there the
    /// drift is stiff, and a step's noise is large beside the variance that should remain.
    fn grid(&self) -> impl Iterator<Item = f64> {
        let remaining = |step: usize| match (step as f64 / self.steps as f64, self.reverse) {
            (fraction, false) => self.schedule.remaining(fraction),
            (fraction, true) => 1.0 - self.schedule.remaining(1.0 - fraction),
        };
        let last = self.steps - self.steps.div_ceil(10);
        (1..=last).map(remaining).filter(|&stop| 0.0 < stop && stop < self.entry)
    }
}

/// A random stream for each path.
pub(crate) struct Streams(Vec<Xoshiro256PlusPlus>);

impl Streams {
    /// Path k has the seed `first` + k.
    pub fn new(first: u64, paths: std::ops::Range<usize>) -> Self {
        Self(
            paths
                .map(|path| rand::SeedableRng::seed_from_u64(first.wrapping_add(path as u64)))
                .collect(),
        )
    }

    /// A uniform number for each path.
    pub fn levels(&mut self) -> Vec<f64> {
        self.0.iter_mut().map(|stream| stream.random()).collect()
    }

    /// Independent normal numbers, `dim` for each path.
    pub fn noise(&mut self, dim: usize, variance: f64) -> Vec<f64> {
        let (mut noise, deviation) = (vec![0.0; dim * self.0.len()], variance.sqrt());
        noise.par_chunks_mut(dim).zip(&mut self.0).with_min_len(4096).for_each(
            |(noise, stream)| {
                noise.fill_with(|| deviation * stream.sample::<f64, _>(StandardNormal));
            },
        );
        noise
    }

    /// The exact Brownian bridge of variance `epsilon` from some positions, at some remaining
    /// variance, to `ends`, seen at the stops.
    pub fn bridge(
        &mut self,
        (mut positions, mut remaining): (Points, f64),
        ends: &Points,
        epsilon: f64,
        stops: &[(f64, usize)],
        record: &mut dyn FnMut(usize, Points),
    ) {
        for &(next, time) in stops {
            if next < remaining {
                let kept = next / remaining;
                let noise = self.noise(ends.dim(), kept * (remaining - next) * epsilon);
                for ((x, y), noise) in
                    positions.values_mut().iter_mut().zip(ends.values()).zip(noise)
                {
                    *x = y + kept * (*x - y) + noise;
                }
                remaining = next;
            }
            record(time, positions.clone());
        }
    }
}

impl Ends {
    /// The target point at which each path will end, given where it is.
    pub fn draw(&self, positions: &Points, remaining: f64, streams: &mut Streams) -> Vec<usize> {
        self.kernel(positions, remaining).draws(
            &self.log_weights,
            remaining * self.epsilon,
            &streams.levels(),
        )
    }

    /// Algorithm 2 over the grid of `stops`, with σₜ²Δt taken as the integral of σ² over the step.
    ///
    /// Returns the positions, the variance that then remains, and the stops that lie ahead. If
    /// paths need not `go_on`, it ends at the last stop.
    pub fn euler<'a>(
        &self,
        starts: Points,
        streams: &mut Streams,
        (stops, go_on): (&'a Stops, bool),
        record: &mut dyn FnMut(usize, Points),
    ) -> ((Points, f64), &'a [(f64, usize)]) {
        let (mut remaining, mut ahead, dim) = (stops.entry, &stops.recorded[..], starts.dim());
        let variance = remaining * self.epsilon;
        let mut flow = Flow::new(starts, self.frame(remaining), variance, self.sources.clone());
        let mut grid = stops.grid().peekable();
        while let Some(&node) = grid.peek().filter(|_| go_on || !ahead.is_empty()) {
            let stop = ahead.split_first().filter(|(stop, _)| stop.0 >= node);
            let next = stop.map_or(node, |(stop, _)| stop.0);
            if next < remaining {
                let noise = streams.noise(dim, (remaining - next) * self.epsilon);
                let variance = remaining * self.epsilon;
                flow.step(
                    self.frame(remaining),
                    &self.log_weights,
                    variance,
                    next / remaining,
                    &noise,
                );
                remaining = next;
            }
            match stop {
                Some((&(_, time), rest)) => {
                    record(time, flow.positions());
                    ahead = rest;
                }
                None => drop(grid.next()),
            }
        }
        ((flow.positions(), remaining), ahead)
    }
}
