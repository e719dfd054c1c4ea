//! Drawing paths.

use std::borrow::Cow;
use std::ops::Range;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::ends::Ends;
use super::steps::{ACCURACY, Stop, Streams};
use super::{Bridge, GUARD_ACCURACY, ReferenceFit};
use crate::cloud::Strata;
use crate::error::check_count;
use crate::{Cloud, Error, Points, Result, Schedule};

const MAX_STEPS: usize = 1_000_000;
const MAX_TIMES: usize = 100_000;
const MAX_PATHS: usize = 1_000_000_000;
/// The most coordinates that [`Bridge::sample`] holds at once: 8 GB of them.
const MAX_VALUES: usize = 1 << 30;
/// The coordinates in one batch.
const BATCH_VALUES: usize = 1 << 21;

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

impl Paths {
    /// All the batches as one.
    pub(crate) fn joined(mut batches: impl Iterator<Item = Result<Self>>) -> Result<Self> {
        let first = batches.next().expect("there is at least one path")?;
        batches.try_fold(first, |mut all, batch| {
            let batch = batch?;
            all.starts.extend(batch.starts);
            all.positions.iter_mut().zip(&batch.positions).for_each(|(all, more)| all.extend(more));
            Ok(all)
        })
    }
}

/// A checked [`Sampling`], ready to draw its paths a batch at a time.
pub struct Sampler<'a> {
    bridge: Cow<'a, Bridge>,
    ends: Ends,
    reference_fit: Option<ReferenceFit>,
    starts: Cloud,
    strata: Strata,
    count: usize,
    times: Vec<f64>,
    stops: Vec<Stop>,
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
        Paths::joined(sampler.batches())
    }

    /// Checks `sampling` and prepares it.
    pub fn sampler(&self, sampling: &Sampling) -> Result<Sampler<'_>> {
        self.device.run(|| self.prepare(sampling))
    }

    fn prepare(&self, sampling: &Sampling) -> Result<Sampler<'_>> {
        let far_end = if sampling.reverse { 0.0 } else { self.problem.diffusion().horizon() };
        let times = if sampling.times.is_empty() { vec![far_end] } else { sampling.times.clone() };
        let stops = self.stops(&times, sampling)?;
        sampling.starts.iter().try_for_each(|cloud| self.check_dimension(cloud.points()))?;
        let mut bridge = if sampling.reverse {
            Cow::Owned(self.reversed_to(GUARD_ACCURACY))
        } else {
            Cow::Borrowed(self)
        };
        let fitted = || bridge.problem.source().reweighted(bridge.start_weights(GUARD_ACCURACY));
        let starts = sampling.starts.clone().unwrap_or_else(fitted);
        let count =
            check_count("count", sampling.count.unwrap_or(starts.points().len()), MAX_PATHS)?;
        let mut reference_fit = None;
        if let Some(reference) = &sampling.reference {
            let (ending_there, fit) = bridge.with_reference(reference.clone())?;
            (bridge, reference_fit) = (Cow::Owned(ending_there), Some(fit));
        }
        let ends = Ends::new(
            &bridge,
            ACCURACY,
            count,
            if sampling.method == Method::Exact { 1 } else { stops.len() },
        );
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(sampling.seed);
        let (strata, offset, first_stream) = (starts.strata(count), rng.random(), rng.random());
        let method = sampling.method;
        Ok(Sampler {
            bridge,
            ends,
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

    fn stops(&self, times: &[f64], sampling: &Sampling) -> Result<Vec<Stop>> {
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
    pub fn batches(&self) -> impl Iterator<Item = Result<Paths>> {
        // Each batch goes over the whole target, so it should be no smaller.
        let size = (BATCH_VALUES / self.values_per_path())
            .clamp(1, self.ends.log_weights.len().max(16_384));
        let batch = move |first: usize| {
            self.bridge.device.run(|| Ok(self.paths(first..self.count.min(first + size))))
        };
        (0..self.count).step_by(size).map(batch)
    }

    fn values_per_path(&self) -> usize {
        self.times.len() * self.bridge.problem.dim()
    }

    fn paths(&self, numbers: Range<usize>) -> Paths {
        let starts: Vec<usize> =
            numbers.clone().map(|path| self.strata.point(path, self.offset)).collect();
        let (mut streams, from) =
            (Streams::new(self.first_stream, numbers), self.starts.points().select(&starts));
        let (ends, targets) = (&self.ends, self.bridge.problem.target().points());
        let mut positions = vec![None; self.times.len()];
        let record = &mut |time: usize, points: Points| positions[time] = Some(points);
        if self.method == Method::Exact {
            let to = targets.select(&ends.draw(&from, 1.0, &mut streams));
            streams.bridge(from, &to, ends.epsilon, &self.stops, record);
        } else {
            ends.euler(from, targets, &mut streams, &self.stops, record);
        }
        Paths {
            starts: starts.iter().map(|&start| self.starts.input_rows()[start]).collect(),
            positions: positions.into_iter().flatten().collect(),
        }
    }
}
