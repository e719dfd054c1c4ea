//! Drawing paths along a chain of bridges. A single bridge is a chain of one.

use std::borrow::Cow;
use std::sync::Arc;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::geodesic::Detour;
use super::growing::Growing;
use super::matching::Stretch;
use super::route::Route;
use super::sampling::{Birth, Method, Paths, Sampling};
use super::steps::Stops;
use super::turnover::Turnover;
use crate::bridge::{Bridge, DRAW_ACCURACY, Doubt, WEIGHT_ACCURACY};
use crate::error::{check_count, check_range};
use crate::law::{EndLaw, FittedPoints};
use crate::{Advice, Cancellation, Cloud, Error, Result, Value};

const MAX_STEPS: usize = 1_000_000;
const MAX_TIMES: usize = 100_000;
const MAX_PATHS: usize = 1_000_000_000;
/// The most coordinates that [`Sampler::all`] holds at once: 8 GB of them.
const MAX_VALUES: usize = 1 << 30;
/// The coordinates in one batch, unless the starts have more.
const BATCH_VALUES: usize = 1 << 21;

/// A checked [`Sampling`], ready to draw its paths a batch at a time.
pub struct Sampler<'a> {
    /// The intervals that paths cross, in the order of travel.
    pub(super) legs: Vec<Leg<'a>>,
    /// The number of intervals before the first leg.
    pub(super) skipped: usize,
    /// For smooth paths, the way back from the snapshot that closes each interval.
    pub(super) ways_back: Vec<Leg<'a>>,
    /// For smooth paths: for each time, what to add of the path's point at some snapshots.
    pub(super) bends: Vec<Vec<(usize, f64)>>,
    /// For matched paths, which have no noise: the map at each time.
    pub(super) stretches: Vec<Option<Stretch>>,
    /// For geodesic paths: the detour at each time.
    pub(super) detours: Vec<Option<Detour>>,
    pub(super) is_noisy: bool,
    /// Whether each fitted start has one unbroken path.
    pub(super) is_weighted: bool,
    /// For each leg of such paths, and for each time the share of its leg that lies ahead.
    pub(super) growing: Vec<Option<Growing>>,
    pub(super) shares_ahead: Vec<f64>,
    pub(super) starts: Cloud,
    start_snapshot: Option<usize>,
    end_snapshot: usize,
    /// How many paths start from each point or from one before it.
    pub(super) allotted: Vec<usize>,
    count: usize,
    pub(super) times: Vec<f64>,
    pub(super) legs_of_times: Vec<usize>,
    cancellation: Cancellation,
    pub(super) first_stream: u64,
}

/// One interval, as a bridge in the direction of travel.
pub(super) struct Leg<'a> {
    pub(super) bridge: Cow<'a, Bridge>,
    pub(super) ends: Arc<dyn EndLaw>,
    /// Any other law for paths that do not enter at the fitted points.
    pub(super) for_new_starts: Option<(Arc<dyn EndLaw>, FittedPoints)>,
    pub(super) stops: Stops,
    /// What happens to paths as they enter it, and the index of that snapshot.
    pub(super) turnover: Option<(Turnover, usize)>,
    /// In place of that: by what a path's weight is multiplied, for each point at which it may arrive.
    pub(super) growth: Option<Vec<f64>>,
}

impl<'a> Sampler<'a> {
    /// The same sampler, which draws no more batches once `cancellation` is set.
    pub fn cancelled_by(self, cancellation: Cancellation) -> Self {
        Self { cancellation, ..self }
    }

    /// All but the detours, which take trial paths.
    pub(super) fn along(route: &Route<'a, '_>, before_growth: &[Cloud]) -> Result<Self> {
        let Route { bridges, snapshot_times, sampling, manner, .. } = *route;
        if manner.is_smooth && bridges[0].problem().process().is_some() {
            let reason = "this model has a process, given or tuned, which bends the paths itself; for splines, fit with the process brownian";
            return Err(Error::setting("interpolation", reason));
        }
        let has_growth = !before_growth.is_empty() && sampling.starts.is_none();
        let is_weighted = has_growth && sampling.count.is_none();
        let times = checked_times(snapshot_times, sampling)?;
        sampling
            .starts
            .iter()
            .try_for_each(|cloud| bridges[0].interval().check_dimension(cloud.points()))?;
        if sampling.starts.is_none() && !bridges[0].has_points() {
            let advice =
                Advice::new("the model was saved without its points, so paths need starts");
            return Err(Error::Unclear(advice.pass("from", Value::Open, "")));
        }
        let (first, entry) = route.entry(&times)?;
        let interval = |time: f64| route.interval(time).max(first);
        let reached = times.iter().map(|&time| interval(time)).fold(first, usize::max);
        let last = if manner.is_smooth { bridges.len() - 1 } else { reached };

        let mut ahead: Vec<Cow<Bridge>> =
            (first..=last).map(|interval| route.bridge(interval, false)).collect::<Result<_>>()?;
        if let Some(reference) = &sampling.reference {
            if last + 1 < bridges.len() {
                return Err(Error::setting(
                    "reference",
                    "replaces the far end, whose interval none of the times is in",
                ));
            }
            ahead[last - first] = Cow::Owned(Bridge::Plan(
                ahead[last - first].plan()?.with_reference(reference.clone())?,
            ));
        }
        let fitted = || {
            ahead[0]
                .start_weights(WEIGHT_ACCURACY)
                .map(|it| ahead[0].problem().source().reweighted(it))
        };
        let mut starts = sampling.starts.clone().map_or_else(fitted, Ok)?;
        let growing = |k: usize| {
            let (source, arriving) = (
                ahead[k - first].problem().source(),
                bridges[k.saturating_sub(1)].problem().target(),
            );
            let is_known = has_growth
                && !sampling.reverse
                && (k == first || source.input_rows() == arriving.input_rows());
            let weights =
                is_known.then(|| ahead[k - first].start_weights(WEIGHT_ACCURACY)).transpose()?;
            Ok(weights.map(|weights| Growing::new(weights, before_growth[k].weights())))
        };
        let growing: Vec<Option<Growing>> = (first..=last).map(growing).collect::<Result<_>>()?;
        let share_ahead = |&time: &f64| {
            let [from, to] = [0, 1].map(|k| snapshot_times[interval(time) + k]);
            (to - time) / (to - from)
        };
        let shares_ahead: Vec<f64> = times.iter().map(share_ahead).collect();
        // Paths without weights can follow the law of one time only.
        if let (false, [Some(growing), ..], &[share]) =
            (is_weighted || reached > first, &growing[..], &shares_ahead[..])
        {
            starts = starts.reweighted(crate::numeric::zip_with(
                starts.weights(),
                &growing.factors(share),
                |a, b| a * b,
            ));
        }
        let stretches = route.stretches((first, &ahead), &times, false)?;
        // Paths that start between snapshots have been stretched already.
        for stretch in
            route.stretches((first, &ahead), sampling.start_time.as_slice(), true)?.iter().flatten()
        {
            let mut points = starts.points().clone();
            stretch.apply(&mut points);
            starts = starts.moved_to(points);
        }
        let count =
            check_count("count", sampling.count.unwrap_or(starts.points().len()), MAX_PATHS)?;

        let leg = |bridge: Cow<'a, Bridge>, stops: Stops| {
            let ends = bridge.end_law(DRAW_ACCURACY, count, stops.steps)?;
            Ok(Leg { ends, for_new_starts: None, bridge, stops, turnover: None, growth: None })
        };
        let onward = |(interval, bridge)| {
            let entry = if interval == first { entry } else { 1.0 };
            let own = leg(bridge, route.stops(interval, first, entry, &times))?;
            let learned =
                sampling.for_new_starts.get(route.forward_index(interval)).cloned().flatten();
            learned.iter().try_for_each(|it| it.interval.check_dimension(starts.points()))?;
            let law = learned.map(|it| it.end_law(DRAW_ACCURACY)).transpose()?;
            let fitted = || FittedPoints::of(own.bridge.problem().source().points());
            Ok(Leg { for_new_starts: law.map(|law| (law, fitted())), ..own })
        };
        let mut legs: Vec<Leg> = (first..).zip(ahead).map(onward).collect::<Result<_>>()?;
        for k in (1..=reached - first).filter(|_| is_weighted || sampling.start_time.is_none()) {
            let turnover = Turnover::between(&legs[k - 1].bridge, &legs[k].bridge)?;
            if turnover.is_some() && bridges[0].plan().is_err() {
                let advice = Advice::new(
                    "growth weights are known only at the fitted points, which a learned law's paths do not pass",
                );
                return Err(Error::Unclear(advice.pass(
                    "from-time",
                    Value::Open,
                    "to cross a snapshot without them",
                )));
            }
            match is_weighted {
                true => legs[k].growth = turnover.map(|it| it.growth),
                false => {
                    legs[k].turnover = turnover.map(|it| (it, route.opening_snapshot(first + k)))
                }
            }
        }
        let latest_start = first + legs.iter().rposition(|leg| leg.turnover.is_some()).unwrap_or(0);
        let way_back = |k| leg(route.bridge(k, true)?, route.stops(k, first, 1.0, &[]));
        let bend = |&time: &f64| route.bend(interval(time), time);
        let mix = |seed, bridge: &Bridge| bridge.mixed_into(seed, sampling.reverse);
        // Paths that carry on from earlier samples must not meet the same noise again.
        let seed =
            [first as u64, entry.to_bits()].into_iter().fold(sampling.seed, crate::numeric::mix);
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(bridges.iter().fold(seed, mix));
        Ok(Self {
            legs,
            skipped: first,
            ways_back: (0..latest_start)
                .filter(|_| manner.is_smooth)
                .map(way_back)
                .collect::<Result<_>>()?,
            bends: times.iter().filter(|_| manner.is_smooth).map(bend).collect(),
            start_snapshot: sampling.starts.is_none().then(|| route.opening_snapshot(first)),
            end_snapshot: route.forward_index(reached) + usize::from(!sampling.reverse),
            allotted: if is_weighted {
                (1..=count).collect()
            } else {
                starts.allot(count, rng.random())
            },
            is_weighted,
            growing,
            shares_ahead,
            stretches,
            detours: times.iter().map(|_| None).collect(),
            is_noisy: !manner.is_matched,
            starts,
            count,
            legs_of_times: times.iter().map(|&time| interval(time) - first).collect(),
            times,
            cancellation: Cancellation::default(),
            first_stream: rng.random(),
        })
    }

    /// The number of paths.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Whether they have [weights](Paths::weights).
    pub fn is_weighted(&self) -> bool {
        self.is_weighted
    }

    /// The times at which they are recorded.
    pub fn times(&self) -> &[f64] {
        &self.times
    }

    /// The index of the snapshot that paths start from, unless they have starting points of their own.
    pub fn start_snapshot(&self) -> Option<usize> {
        self.start_snapshot
    }

    /// The index of the snapshot at which paths have their [ends](Paths::ends).
    pub fn end_snapshot(&self) -> usize {
        self.end_snapshot
    }

    /// The leg of the last time.
    pub(super) fn last_leg(&self) -> usize {
        self.legs_of_times.iter().copied().fold(0, usize::max)
    }

    /// What to tell a user, if some paths give way to a [`Birth`].
    pub fn note(&self) -> Option<Advice> {
        let turnovers = self.legs.iter().filter_map(|leg| leg.turnover.as_ref());
        let percent = 100.0 * turnovers.map(|(turnover, _)| turnover.share).reduce(f64::max)?;
        let text = format!(
            "so that each time has its own plan's law, up to {percent:.1}% of the paths die at a snapshot \
             and give way to new ones"
        );
        Some(Advice::new(text).pass("from-time", Value::Open, "for unbroken lineages"))
    }

    /// What to tell a user about starting points of their own, if they are at a snapshot.
    pub fn doubts(&self) -> Result<Vec<Advice>> {
        let leg = &self.legs[0];
        if self.start_snapshot.is_some() || leg.stops.entry != 1.0 {
            return Ok(Vec::new());
        }
        Ok(match leg.bridge.doubt(&self.starts)? {
            Some(Doubt::Strange(advice)) => vec![advice],
            Some(Doubt::FewEnds(advice)) if leg.for_new_starts.is_none() => {
                vec![advice.pass("end-law", "learned", "for a law of new end points")]
            }
            _ => Vec::new(),
        })
    }

    /// The birth of what stands in the place of `path`, one of `paths`, at the time of index `time`.
    pub fn birth_at(&self, paths: &Paths, path: usize, time: usize) -> Option<Birth> {
        let start = self.start_snapshot?;
        let from = paths.births.partition_point(|birth| birth.path < path);
        let is_past = |birth: &&Birth| {
            birth.path == path && birth.snapshot.abs_diff(start) <= self.legs_of_times[time]
        };
        paths.births[from..].iter().take_while(is_past).last().copied()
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

    /// All the paths, in order, in batches of some megabytes or of the size of the starts.
    pub fn batches(&self) -> impl Iterator<Item = Result<Paths>> {
        // Each batch goes over the whole target, so it should be no smaller.
        let knots = if self.bends.is_empty() { 0 } else { self.skipped + self.legs.len() };
        let room = BATCH_VALUES.max(self.starts.points().values().len());
        let size = (room / (self.values_per_path() + knots * self.starts.points().dim())).clamp(
            1,
            self.legs[0].bridge.plan().map_or(0, |it| it.target_log_potential().len()).max(16_384),
        );
        let batch = move |first: usize| {
            rayon::scope(|_| {
                self.cancellation.check()?;
                self.paths(first..self.count.min(first + size))
            })
        };
        (0..self.count).step_by(size).map(batch)
    }

    fn values_per_path(&self) -> usize {
        self.times.len() * self.starts.points().dim()
    }
}

/// The times to record, once the settings that need no bridge have been checked.
fn checked_times(snapshot_times: &[f64], sampling: &Sampling) -> Result<Vec<f64>> {
    let (first, last) = (snapshot_times[0], snapshot_times[snapshot_times.len() - 1]);
    if let Method::Euler { steps } = sampling.method {
        check_count("steps", steps, MAX_STEPS)?;
    }
    match sampling.times.len() {
        0 => Ok(vec![if sampling.reverse { first } else { last }]),
        1..=MAX_TIMES => {
            sampling.times.iter().map(|&time| check_range("time", time, first..=last)).collect()
        }
        _ => Err(Error::setting("time", format!("takes at most {MAX_TIMES} times"))),
    }
}
