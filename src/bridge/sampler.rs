//! Drawing paths along a chain of bridges. A single bridge is a chain of one.

use std::borrow::Cow;
use std::ops::Range;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::ends::Ends;
use super::route::Route;
use super::steps::{ACCURACY, Stop, Streams};
use super::{Bridge, GUARD_ACCURACY, Method, Paths, ReferenceFit, Sampling};
use crate::cloud::Strata;
use crate::error::{check_count, check_range};
use crate::numeric::add_scaled;
use crate::{Cloud, Device, Error, Points, Result};

const MAX_STEPS: usize = 1_000_000;
const MAX_TIMES: usize = 100_000;
const MAX_PATHS: usize = 1_000_000_000;
/// The most coordinates that [`Sampler::all`] holds at once: 8 GB of them.
const MAX_VALUES: usize = 1 << 30;
/// The coordinates in one batch.
const BATCH_VALUES: usize = 1 << 21;

/// A checked [`Sampling`], ready to draw its paths a batch at a time.
pub struct Sampler<'a> {
    /// The intervals that paths cross, in the order of travel.
    legs: Vec<Leg<'a>>,
    /// For smooth paths, the intervals before the start, going back from it.
    earlier_legs: Vec<Leg<'a>>,
    /// For smooth paths: for each time, what to add of the path's point at each snapshot.
    bends: Vec<Vec<f64>>,
    reference_fit: Option<ReferenceFit>,
    starts: Cloud,
    start_snapshot: Option<usize>,
    strata: Strata,
    count: usize,
    times: Vec<f64>,
    method: Method,
    device: Device,
    offset: f32,
    first_stream: u64,
}

/// One interval, as a bridge in the direction of travel.
struct Leg<'a> {
    bridge: Cow<'a, Bridge>,
    ends: Ends,
    /// The remaining variance at which paths enter.
    entry: f64,
    stops: Vec<Stop>,
}

impl<'a> Sampler<'a> {
    /// `bridges` join the snapshots at `snapshot_times`.
    pub(crate) fn new(
        bridges: &'a [Bridge],
        snapshot_times: &[f64],
        sampling: &Sampling,
    ) -> Result<Self> {
        bridges[0].device.run(|| Self::prepare(&Route { bridges, snapshot_times, sampling }))
    }

    fn prepare(route: &Route<'a, '_>) -> Result<Self> {
        let Route { bridges, snapshot_times, sampling } = *route;
        let times = checked_times(snapshot_times, sampling)?;
        sampling.starts.iter().try_for_each(|cloud| bridges[0].check_dimension(cloud.points()))?;
        let (first, entry) = route.entry(&times)?;
        let reached = times.iter().map(|&time| route.interval(time)).fold(first, usize::max);
        let last = if sampling.smooth { bridges.len() - 1 } else { reached };

        let mut ahead: Vec<Cow<Bridge>> =
            (first..=last).map(|interval| route.bridge(interval, false)).collect();
        let fitted =
            || ahead[0].problem.source().reweighted(ahead[0].start_weights(GUARD_ACCURACY));
        let starts = sampling.starts.clone().unwrap_or_else(fitted);
        let count =
            check_count("count", sampling.count.unwrap_or(starts.points().len()), MAX_PATHS)?;
        let mut reference_fit = None;
        if let Some(reference) = &sampling.reference {
            if last + 1 < bridges.len() {
                return Err(Error::setting(
                    "reference",
                    "replaces the far end, whose interval none of the times is in",
                ));
            }
            let (ending_there, fit) = ahead[last - first].with_reference(reference.clone())?;
            (ahead[last - first], reference_fit) = (Cow::Owned(ending_there), Some(fit));
        }
        let leg = |bridge: Cow<'a, Bridge>, entry: f64, stops: Vec<Stop>| {
            let passes = if sampling.method == Method::Exact { 1 } else { stops.len() };
            Leg { ends: Ends::new(&bridge, ACCURACY, count, passes), bridge, entry, stops }
        };
        let onward = |(interval, bridge)| {
            let entry = if interval == first { entry } else { 1.0 };
            leg(bridge, entry, route.stops(interval, first, entry, &times, interval < last))
        };
        let earlier = (0..first).rev().filter(|_| sampling.smooth);
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(sampling.seed);
        Ok(Self {
            legs: (first..).zip(ahead).map(onward).collect(),
            earlier_legs: earlier
                .map(|interval| leg(route.bridge(interval, true), 1.0, Vec::new()))
                .collect(),
            bends: times.iter().filter(|_| sampling.smooth).map(|&time| route.bend(time)).collect(),
            reference_fit,
            start_snapshot: sampling
                .starts
                .is_none()
                .then(|| route.forward_index(first) + usize::from(sampling.reverse)),
            strata: starts.strata(count),
            starts,
            count,
            times,
            method: sampling.method,
            device: bridges[0].device,
            offset: rng.random(),
            first_stream: rng.random(),
        })
    }

    /// The number of paths.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The times at which they are recorded.
    pub fn times(&self) -> &[f64] {
        &self.times
    }

    /// The index of the snapshot that paths start from, unless they have starting points of their own.
    pub fn start_snapshot(&self) -> Option<usize> {
        self.start_snapshot
    }

    /// How the potential carried over to the reference points, if any were given.
    pub fn reference_fit(&self) -> Option<ReferenceFit> {
        self.reference_fit
    }

    /// All the paths at once.
    pub fn all(&self) -> Result<Paths> {
        self.all_with_progress(&|_| {})
    }

    /// Like [`Sampler::all`], telling `progress` after each batch how many paths are done.
    pub fn all_with_progress(&self, progress: &dyn Fn(usize)) -> Result<Paths> {
        if self.count.saturating_mul(self.values_per_path()) > MAX_VALUES {
            return Err(Error::setting("count", "so many paths must be drawn in batches"));
        }
        let mut done = 0;
        Paths::joined(self.batches().inspect(|batch| {
            done += batch.as_ref().map_or(0, |paths| paths.starts.len());
            progress(done);
        }))
    }

    /// All the paths, in order, some megabytes at a time.
    pub fn batches(&self) -> impl Iterator<Item = Result<Paths>> {
        // Each batch goes over the whole target, so it should be no smaller.
        let size = (BATCH_VALUES / self.values_per_path())
            .clamp(1, self.legs[0].ends.log_weights.len().max(16_384));
        let batch = move |first: usize| {
            rayon::scope(|_| {
                self.device.run(|| Ok(self.paths(first..self.count.min(first + size))))
            })
        };
        (0..self.count).step_by(size).map(batch)
    }

    fn values_per_path(&self) -> usize {
        self.times.len() * self.starts.points().dim()
    }

    fn paths(&self, numbers: Range<usize>) -> Paths {
        let starts: Vec<usize> =
            numbers.clone().map(|path| self.strata.point(path, self.offset)).collect();
        let (mut streams, mut positions) =
            (Streams::new(self.first_stream, numbers), vec![None; self.times.len()]);
        let record = &mut |time: usize, points: Points| positions[time] = Some(points);
        let draw = |leg: &Leg, from: &Points, streams: &mut Streams| {
            leg.bridge.problem.target().points().select(&leg.ends.draw(from, leg.entry, streams))
        };
        let origins = self.starts.points().select(&starts);
        // Each path's points at the snapshots: only the latest, unless a spline needs them all.
        let mut knots = vec![origins];
        for leg in &self.legs {
            let from = knots.last().expect("there is a start").clone();
            let to = if self.method == Method::Exact {
                let to = draw(leg, &from, &mut streams);
                streams.bridge((from, leg.entry), &to, leg.ends.epsilon, &leg.stops, record);
                Some(to)
            } else {
                leg.ends.euler(
                    (from, leg.entry),
                    leg.bridge.problem.target().points(),
                    &mut streams,
                    &leg.stops,
                    record,
                )
            };
            knots.truncate(if self.bends.is_empty() { 0 } else { usize::MAX });
            knots.extend(to);
        }
        for leg in &self.earlier_legs {
            knots.insert(0, draw(leg, &knots[0], &mut streams));
        }
        let mut positions: Vec<Points> = positions.into_iter().flatten().collect();
        for (points, bend) in positions.iter_mut().zip(&self.bends) {
            knots
                .iter()
                .zip(bend)
                .for_each(|(knot, &weight)| add_scaled(points.values_mut(), weight, knot.values()));
        }
        Paths {
            starts: starts.iter().map(|&start| self.starts.input_rows()[start]).collect(),
            positions,
        }
    }
}

/// The times to record, once the settings that need no bridge have been checked.
fn checked_times(snapshot_times: &[f64], sampling: &Sampling) -> Result<Vec<f64>> {
    let (first, last) = (snapshot_times[0], snapshot_times[snapshot_times.len() - 1]);
    if let Method::Euler { steps } = sampling.method {
        check_count("steps", steps, MAX_STEPS)?;
        if sampling.smooth {
            return Err(Error::setting("smooth", "needs the exact sampler"));
        }
    }
    match sampling.times.len() {
        0 => Ok(vec![if sampling.reverse { first } else { last }]),
        1..=MAX_TIMES => {
            sampling.times.iter().map(|&time| check_range("time", time, first..=last)).collect()
        }
        _ => Err(Error::setting("time", format!("takes at most {MAX_TIMES} times"))),
    }
}
