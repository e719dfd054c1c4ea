//! Time courses: a chain of bridges through several snapshots.

mod bootstrap;
mod chain;
mod coupling;
mod dynamics;
mod evaluate;
mod growth;
mod joining;
mod learning;
mod lineage;
mod noise;
mod snapshot;
mod transitions;
mod tuning;
mod validation;
mod width;

use chain::Chain;
pub use dynamics::{Dynamics, Motion};
pub use evaluate::Quantity;
pub(crate) use lineage::PerRow;
pub use noise::Noise;
use snapshot::check_times;
pub use snapshot::{MAX_SNAPSHOTS, Snapshot};
pub(crate) use transitions::label_order;
pub use transitions::{TransitionTable, Transitions};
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
    /// Those of the snapshot that starts each interval.
    growth_rates: Vec<Option<Vec<f64>>>,
}

impl From<Bridge> for Course {
    fn from(bridge: Bridge) -> Self {
        Self {
            times: vec![0.0, bridge.problem().diffusion().horizon()],
            dynamics: Dynamics::of([bridge.problem()].into_iter()),
            bridges: vec![bridge],
            growth_rates: vec![None],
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
        let fit = |(k, problem): (usize, Problem)| {
            let times = [snapshots[k].time, snapshots[k + 1].time];
            Self::fit_interval(&problem, times, options, &|state| progress(k, state))
        };
        let problems = dynamics.intervals(snapshots, options)?;
        let (bridges, reports) =
            problems.into_iter().enumerate().map(fit).collect::<Result<_>>()?;
        Ok((Self::through(snapshots, bridges, dynamics.clone()), reports))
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

    /// The course of the bridges that were fitted to some snapshots.
    pub(crate) fn through(
        snapshots: &[Snapshot],
        bridges: Vec<Bridge>,
        dynamics: Dynamics,
    ) -> Self {
        let growth_rates =
            snapshots[..bridges.len()].iter().map(|it| it.growth_rates.clone()).collect();
        Self {
            times: snapshots.iter().map(|it| it.time).collect(),
            bridges,
            dynamics,
            growth_rates,
        }
    }

    /// A course from its parts, as a model file holds them.
    pub(crate) fn from_parts(
        times: Vec<f64>,
        bridges: Vec<Bridge>,
        dynamics: Dynamics,
        growth_rates: Vec<Option<Vec<f64>>>,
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
        let course = Self { times, bridges, dynamics, growth_rates };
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
        let growth_rates = vec![None; self.bridges.len()];
        Ok(Self {
            times: self.times.clone(),
            bridges,
            dynamics: self.dynamics.clone(),
            growth_rates,
        })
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
                growth_rates: self.growth_rates.get(k).cloned().flatten(),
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

    /// The σ that gathers as much variance as its own bridges do between the times of two snapshots.
    pub(crate) fn noise_between(&self, from: f64, to: f64) -> Result<Noise> {
        let (first, last) = self.snapshots_between(from, to)?;
        let variance: f64 = self.bridges[first..last].iter().map(|it| it.problem().epsilon()).sum();
        Ok(Noise::Sigma((variance / (to - from)).sqrt()))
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
        Sampler::new(&self.bridges, &self.times, sampling, usual)
    }

    /// The indices of the snapshots at two times, of which `from` is the earlier.
    pub fn snapshots_between(&self, from: f64, to: f64) -> Result<(usize, usize)> {
        match [from, to].map(|time| self.times.iter().position(|&snapshot| snapshot == time)) {
            [Some(from), Some(to)] if from < to => Ok((from, to)),
            _ => Err(Error::setting(
                "between",
                format!("needs two of the snapshots' times, the earlier first: {:?}", self.times),
            )),
        }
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
