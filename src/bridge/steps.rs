//! Moving a batch of paths through their stops.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::ends::Ends;
use crate::Points;
use crate::kernel::Flow;

/// The error allowed in the log-probability of an endpoint. No feasible number of paths could show it.
pub(crate) const ACCURACY: f64 = 1e-3;

/// The remaining variance at a stop, and the index of the time that is recorded there, if any.
pub(crate) type Stop = (f64, Option<usize>);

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
        stops: &[Stop],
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
            time.into_iter().for_each(|time| record(time, positions.clone()));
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

    /// Algorithm 2, with σₜ²Δt taken as the integral of σ² over the step. The last step draws the
    /// endpoint among `targets`, where the paper's would leave its noise on top of it.
    /// Returns those endpoints, if the stops get that far.
    pub fn euler(
        &self,
        (starts, mut remaining): (Points, f64),
        targets: &Points,
        streams: &mut Streams,
        stops: &[Stop],
        record: &mut dyn FnMut(usize, Points),
    ) -> Option<Points> {
        let mut flow = Flow::new(
            starts,
            self.frame(remaining),
            remaining * self.epsilon,
            self.sources.clone(),
        );
        let mut ends = None;
        for &(next, time) in stops {
            if next <= 0.0 {
                ends.get_or_insert_with(|| {
                    targets.select(&self.draw(&flow.positions(), remaining, streams))
                });
            } else if next < remaining {
                let noise = streams.noise(targets.dim(), (remaining - next) * self.epsilon);
                flow.step(
                    self.frame(remaining),
                    &self.log_weights,
                    remaining * self.epsilon,
                    next / remaining,
                    &noise,
                );
                remaining = next;
            }
            time.into_iter()
                .for_each(|time| record(time, ends.clone().unwrap_or_else(|| flow.positions())));
        }
        ends
    }
}
