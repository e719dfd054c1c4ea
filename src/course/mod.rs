//! Time courses: a chain of bridges through several snapshots.

mod chain;
mod coupling;
mod dynamics;
mod evaluate;
mod growth;
mod inference;
mod joining;
mod learning;
mod lineage;
mod local_variance;
mod noise;
mod refits;
mod snapshot;
mod transitions;
mod tuning;
mod validation;

use chain::Chain;
pub(crate) use dynamics::Intervals;
pub use dynamics::{Dynamics, Motion};
pub use evaluate::Quantity;
pub(crate) use growth::Growth;
pub(crate) use lineage::PerRow;
pub use noise::Noise;
pub(crate) use refits::Reading;
use snapshot::check_times;
pub use snapshot::{MAX_SNAPSHOTS, Snapshot};
pub use transitions::{TransitionTable, Transitions};
pub(crate) use transitions::{all_labels, label_order, widened};
pub use tuning::{Trial, Tuning};
pub use validation::{Distances, HeldOut, Validation};

use crate::{
    Bridge, Device, Error, FitOptions, Interpolation, Paths, Points, Problem, Progress, Relaxation,
    Report, Result, Sampler, Sampling,
};

/// A bridge from each snapshot to the next.
#[derive(Clone, Debug, PartialEq)]
pub struct Course {
    times: Vec<f64>,
    bridges: Vec<Bridge>,
    dynamics: Dynamics,
    /// That of the snapshot that starts each interval.
    growth: Vec<Option<Growth>>,
}

impl From<Bridge> for Course {
    fn from(bridge: Bridge) -> Self {
        Self {
            times: vec![0.0, bridge.problem().diffusion().horizon()],
            dynamics: Dynamics::of([bridge.problem()].into_iter()),
            bridges: vec![bridge],
            growth: vec![None],
        }
    }
}

impl Course {
    /// Fits each interval between `snapshots`, whose times must rise.
    /// `progress` is also given the index of the interval.
    pub fn fit(
        snapshots: &[Snapshot],
        noise: Noise,
        relaxation: Relaxation,
        options: &FitOptions,
        progress: &(dyn Fn(usize, Progress) + Sync),
    ) -> Result<(Self, Vec<Report>)> {
        let dynamics = Dynamics { noise, relaxation: Some(relaxation), ..Dynamics::default() };
        Self::fit_with(snapshots, &dynamics, options, progress)
    }

    /// [`Course::fit`] with any reference process, and an interpolation for the course to keep.
    pub fn fit_with(
        snapshots: &[Snapshot],
        dynamics: &Dynamics,
        options: &FitOptions,
        progress: &(dyn Fn(usize, Progress) + Sync),
    ) -> Result<(Self, Vec<Report>)> {
        let intervals = dynamics.intervals(snapshots, options)?;
        let fit = |(k, (problem, &times)): (usize, (&Problem, &[f64; 2]))| {
            Self::fit_interval(problem, times, options, &|state| progress(k, state))
        };
        let each = intervals.problems.iter().zip(intervals.times.array_windows());
        let (bridges, reports) = each.enumerate().map(fit).collect::<Result<_>>()?;
        Ok((Self::through(intervals, bridges, dynamics.clone()), reports))
    }

    pub(crate) fn fit_interval(
        problem: &Problem,
        [from, to]: [f64; 2],
        options: &FitOptions,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<(Bridge, Report)> {
        problem.fit_with_progress(options, progress).map_err(|error| match error {
            Error::NotConverged(reason) => {
                Error::NotConverged(format!("from time {from} to {to}, {reason}"))
            }
            other => other,
        })
    }

    /// The course of the bridges that were fitted to some intervals.
    pub(crate) fn through(intervals: Intervals, bridges: Vec<Bridge>, dynamics: Dynamics) -> Self {
        let dynamics = Dynamics { epsilons: Vec::new(), ..dynamics };
        Self { times: intervals.times, bridges, dynamics, growth: intervals.growth }
    }

    /// A course from its parts, as a model file holds them.
    pub(crate) fn from_parts(
        times: Vec<f64>,
        bridges: Vec<Bridge>,
        dynamics: Dynamics,
        growth: Vec<Option<Growth>>,
    ) -> Result<Self> {
        check_times(&times)?;
        let spans = |(bridge, [from, to]): (&Bridge, &[f64; 2])| {
            bridge.problem().diffusion().horizon() == to - from
                && bridge.problem().dim() == bridges[0].problem().dim()
        };
        if bridges.len() + 1 != times.len() || !bridges.iter().zip(times.array_windows()).all(spans)
        {
            return Err(Error::Input("the bridges do not span the times".into()));
        }
        let course = Self { times, bridges, dynamics, growth };
        (0..course.bridges.len()).try_for_each(|k| course.leaving(k).map(drop)).map(|()| course)
    }

    /// The same course, with its sums on `device`.
    pub fn on(self, device: Device) -> Self {
        Self { bridges: self.bridges.into_iter().map(|bridge| bridge.on(device)).collect(), ..self }
    }

    /// The same course, with the bridges of some intervals [carried on](crate::Plan::converged_to) to `aim`.
    pub(crate) fn converged_to(
        &self,
        aim: f64,
        intervals: impl Iterator<Item = usize>,
    ) -> Result<Self> {
        let mut course = self.clone();
        for k in intervals {
            course.bridges[k] = Bridge::Plan(self.bridges[k].plan()?.converged_to(aim)?);
        }
        Ok(course)
    }

    /// The same course, with each bridge [without its points](Bridge::without_points).
    pub fn without_points(&self) -> Result<Self> {
        let bridges = self.bridges.iter().map(Bridge::without_points).collect::<Result<_>>()?;
        let growth = vec![None; self.bridges.len()];
        Ok(Self { times: self.times.clone(), bridges, dynamics: self.dynamics.clone(), growth })
    }

    /// The times of the snapshots.
    pub fn times(&self) -> &[f64] {
        &self.times
    }

    /// The bridge of each interval. Each counts time from its own start.
    pub fn bridges(&self) -> &[Bridge] {
        &self.bridges
    }

    /// The number of coordinates.
    pub fn dim(&self) -> usize {
        self.bridges[0].problem().dim()
    }

    /// The snapshots that were fitted.
    pub fn snapshots(&self) -> Vec<Snapshot> {
        let snapshot = |(k, &time): (usize, &f64)| {
            let arriving = k.checked_sub(1).map(|before| self.bridges[before].problem().target());
            let leaving = (k < self.bridges.len()).then(|| self.leaving(k).ok()).flatten();
            Some(Snapshot {
                time,
                arriving: arriving.or(leaving.as_ref())?.clone(),
                leaving: leaving.or_else(|| arriving.cloned())?,
                growth_rates: if let Some(Some(Growth::Rates(rates))) = self.growth.get(k) {
                    Some(rates.clone())
                } else {
                    None
                },
            })
        };
        self.times.iter().enumerate().filter_map(snapshot).collect()
    }

    /// What it was fitted with.
    pub fn dynamics(&self) -> &Dynamics {
        &self.dynamics
    }

    /// The noise that was asked for.
    pub fn noise(&self) -> Noise {
        self.dynamics.noise
    }

    /// Whether its bridges share their reference process, as all do but some that were joined.
    pub(crate) fn has_one_process(&self) -> bool {
        self.bridges.array_windows().all(|[a, b]| a.problem().process() == b.problem().process())
    }

    /// For [`Dynamics::epsilons`].
    pub(crate) fn epsilons(&self) -> Vec<(f64, f64)> {
        self.times
            .iter()
            .zip(&self.bridges)
            .map(|(&start, bridge)| (start, bridge.problem().epsilon()))
            .collect()
    }

    /// How its paths run between snapshots, unless a [`Sampling`] says otherwise.
    pub fn interpolation(&self) -> Interpolation {
        self.dynamics.usual_interpolation()
    }

    /// Draws paths. Each time has the law of its own interval's plan, whatever other times are asked for.
    pub fn sample(&self, sampling: &Sampling) -> Result<Paths> {
        self.sampler(sampling)?.all()
    }

    /// Checks `sampling` and prepares it, for drawing in batches.
    pub fn sampler(&self, sampling: &Sampling) -> Result<Sampler<'_>> {
        let usual = (self.interpolation(), self.dynamics.is_for_coupling());
        let is_weighted = self.has_inferred_growth() && self.bridges[0].plan().is_ok();
        let before_growth = (0..self.bridges.len()).filter(|_| is_weighted).map(|k| self.stated(k));
        Sampler::new(
            &self.bridges,
            &self.times,
            sampling,
            usual,
            &before_growth.collect::<Result<Vec<_>>>()?,
        )
    }

    /// The indices of the snapshots at two times, of which `from` is the earlier.
    pub fn snapshots_between(&self, from: f64, to: f64) -> Result<(usize, usize)> {
        snapshots_between(&self.times, from, to)
    }

    /// For each point at the time `from`, the mean of `values` over where its paths are at the later
    /// time `to`, under the product of the plans. The values have a row for each point of positive
    /// weight there.
    pub fn pull(&self, values: &Points, from: f64, to: f64) -> Result<Points> {
        let (from, to) = self.snapshots_between(from, to)?;
        Ok(Chain::new(&self.bridges[from..to], false)?.pull(values)?.0)
    }

    /// For each point at the time `to`, the mean of `values` over where its paths were at the earlier time `from`.
    pub fn push(&self, values: &Points, from: f64, to: f64) -> Result<Points> {
        let (from, to) = self.snapshots_between(from, to)?;
        Ok(Chain::new(&self.bridges[from..to], true)?.pull(values)?.0)
    }
}

/// [`Course::snapshots_between`] among any `times`.
pub(crate) fn snapshots_between(times: &[f64], from: f64, to: f64) -> Result<(usize, usize)> {
    match [from, to].map(|time| times.iter().position(|&snapshot| snapshot == time)) {
        [Some(from), Some(to)] if from < to => Ok((from, to)),
        _ => Err(Error::setting(
            "between",
            format!("needs two of the snapshots' times, the earlier first: {times:?}"),
        )),
    }
}
