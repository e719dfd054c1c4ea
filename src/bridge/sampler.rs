//! Drawing paths.

use std::borrow::Cow;
use std::ops::Range;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::steps::Walkers;
use super::{Bridge, ReferenceFit};
use crate::cloud::Strata;
use crate::error::check_count;
use crate::{Cloud, Error, Points, Result, Schedule};

const MAX_STEPS: usize = 1_000_000;
const MAX_TIMES: usize = 100_000;
const MAX_PATHS: usize = 1_000_000_000;
/// The most coordinates that [`Bridge::sample`] holds at once: 8 GB of them.
const MAX_VALUES: usize = 1 << 30;
/// The coordinates in one batch.
const BATCH_VALUES: usize = 1 << 19;

/// How paths are drawn. Either way a path ends on a point of the target, or of the reference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// Draws the endpoint, then fills in a Brownian bridge: no time step, and no bias.
    #[default]
    Exact,
    /// Algorithm 2: Euler–Maruyama along the drift.
    Euler {
        /// The number of equal steps over the horizon.
        steps: usize,
    },
}

/// Which paths to draw. The default is one exact path per source point, seen at the end.
#[derive(Clone, Debug, Default)]
pub struct Sampling {
    /// The times at which to record each path, in any order. None means the far end.
    pub times: Vec<f64>,
    /// Starting points, in place of the fitted cloud.
    pub starts: Option<Cloud>,
    /// The number of paths, spread over the starting points by systematic resampling.
    /// By default it is the number of starting points.
    pub count: Option<usize>,
    /// Whether to run from the target to the source. Times keep their forward meaning.
    pub reverse: bool,
    /// Fresh points to end on, weighted by the learned potential.
    pub reference: Option<Cloud>,
    /// The sampler.
    pub method: Method,
    /// How the noise is spread over time.
    pub schedule: Schedule,
    /// The seed. A path's randomness depends only on this and on the path's number.
    pub seed: u64,
}

impl Sampling {
    /// The default paths, seen at `times`.
    pub fn at(times: &[f64]) -> Self {
        Self { times: times.to_vec(), ..Self::default() }
    }
}

/// Paths, seen at some times.
#[derive(Clone, Debug, PartialEq)]
pub struct Paths {
    /// For each path, the input row of its starting point.
    pub starts: Vec<usize>,
    /// For each time asked for, a point per path.
    pub positions: Vec<Points>,
}

/// A checked [`Sampling`], ready to draw its paths a batch at a time.
pub struct Sampler<'a> {
    bridge: Cow<'a, Bridge>,
    reference_fit: Option<ReferenceFit>,
    starts: Cloud,
    strata: Strata,
    count: usize,
    times: Vec<f64>,
    /// The remaining variance at each stop of a path, falling, with the time recorded there, if any.
    stops: Vec<(f64, Option<usize>)>,
    method: Method,
    offset: f32,
    first_stream: u64,
}

impl Bridge {
    /// Draws paths. For more than fit in memory, use [`Bridge::sampler`].
    pub fn sample(&self, sampling: &Sampling) -> Result<Paths> {
        let sampler = self.sampler(sampling)?;
        if sampler.count.saturating_mul(sampler.values_per_path()) > MAX_VALUES {
            return Err(Error::setting("count", "so many paths must be drawn in batches"));
        }
        Ok(sampler.paths(0..sampler.count))
    }

    /// Checks `sampling` and prepares it.
    pub fn sampler(&self, sampling: &Sampling) -> Result<Sampler<'_>> {
        let far_end = if sampling.reverse { 0.0 } else { self.problem.diffusion().horizon() };
        let times = if sampling.times.is_empty() { vec![far_end] } else { sampling.times.clone() };
        let stops = self.stops(&times, sampling)?;
        let starts = match &sampling.starts {
            Some(cloud) => self.check_dimension(cloud.points()).map(|()| cloud.clone())?,
            None if sampling.reverse => self.problem.target().clone(),
            None => self.problem.source().clone(),
        };
        let count =
            check_count("count", sampling.count.unwrap_or(starts.points().len()), MAX_PATHS)?;
        let mut bridge =
            if sampling.reverse { Cow::Owned(self.reversed()) } else { Cow::Borrowed(self) };
        let mut reference_fit = None;
        if let Some(reference) = &sampling.reference {
            let (ending_there, fit) = bridge.with_reference(reference.clone())?;
            (bridge, reference_fit) = (Cow::Owned(ending_there), Some(fit));
        }
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(sampling.seed);
        let (strata, offset, first_stream) = (starts.strata(count), rng.random(), rng.random());
        let method = sampling.method;
        Ok(Sampler {
            bridge,
            reference_fit,
            starts,
            strata,
            count,
            times,
            stops,
            method,
            offset,
            first_stream,
        })
    }

    fn stops(&self, times: &[f64], sampling: &Sampling) -> Result<Vec<(f64, Option<usize>)>> {
        let remaining = |fraction: f64| {
            let ahead = sampling.schedule.remaining(fraction);
            if sampling.reverse { 1.0 - ahead } else { ahead }
        };
        if times.len() > MAX_TIMES {
            return Err(Error::setting("time", format!("takes at most {MAX_TIMES} times")));
        }
        let mut stops = Vec::new();
        for (index, &time) in times.iter().enumerate() {
            stops.push((remaining(self.fraction(time)?), Some(index)));
        }
        if let Method::Euler { steps } = sampling.method {
            let last = stops.iter().fold(1.0, |last: f64, stop| last.min(stop.0));
            let grid = (1..check_count("steps", steps, MAX_STEPS)?)
                .map(|k| remaining(k as f64 / steps as f64));
            stops.extend(grid.filter(|&stop| stop > last).map(|stop| (stop, None)));
        }
        stops.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(stops)
    }
}

impl Sampler<'_> {
    /// The number of paths.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The times at which they are recorded.
    pub fn times(&self) -> &[f64] {
        &self.times
    }

    /// How the potential carried over to the reference points, if any were given.
    pub fn reference_fit(&self) -> Option<ReferenceFit> {
        self.reference_fit
    }

    /// All the paths, in order, a few megabytes at a time.
    pub fn batches(&self) -> impl Iterator<Item = Paths> {
        let size = (BATCH_VALUES / self.values_per_path()).clamp(1, 16_384);
        (0..self.count)
            .step_by(size)
            .map(move |first| self.paths(first..self.count.min(first + size)))
    }

    fn values_per_path(&self) -> usize {
        self.times.len() * self.bridge.problem.dim()
    }

    fn paths(&self, numbers: Range<usize>) -> Paths {
        let starts: Vec<usize> =
            numbers.clone().map(|path| self.strata.point(path, self.offset)).collect();
        let stream = |path: usize| {
            Xoshiro256PlusPlus::seed_from_u64(self.first_stream.wrapping_add(path as u64))
        };
        let mut walkers = Walkers {
            bridge: &self.bridge,
            positions: self.starts.points().select(&starts),
            streams: numbers.map(stream).collect(),
            remaining: 1.0,
        };
        let ends = (self.method == Method::Exact).then(|| walkers.draw_ends());
        let mut positions = vec![None; self.times.len()];
        for &(next, time) in &self.stops {
            if next < walkers.remaining {
                match &ends {
                    Some(ends) => walkers.bridge_step(ends, next),
                    None => walkers.euler_step(next),
                }
            }
            if let Some(time) = time {
                positions[time] = Some(walkers.positions.clone());
            }
        }
        Paths {
            starts: starts.iter().map(|&start| self.starts.input_rows()[start]).collect(),
            positions: positions.into_iter().flatten().collect(),
        }
    }
}
