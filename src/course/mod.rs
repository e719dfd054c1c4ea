//! Time courses: a chain of bridges through several snapshots.

mod chain;
mod evaluate;
mod transitions;
mod validation;

pub use evaluate::Quantity;
pub use transitions::Transitions;
pub use validation::{Distances, HeldOut, Validation};

use chain::Chain;

use crate::cloud::default_epsilon;
use crate::problem::check_dimensions;
use crate::{
    Bridge, Cloud, Device, Diffusion, Error, FitOptions, Paths, Points, Problem, Progress,
    Relaxation, Report, Result, Sampler, Sampling,
};

/// The most snapshots in one course.
pub const MAX_SNAPSHOTS: usize = 500;

/// The points at one time.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// When they were taken.
    pub time: f64,
    /// The points, weighted as the end of the interval before.
    pub arriving: Cloud,
    /// The points, weighted as the start of the interval after: by their expected growth, say.
    pub leaving: Cloud,
}

impl Snapshot {
    /// A snapshot with the same weights in both roles.
    pub fn new(time: f64, cloud: impl Into<Cloud>) -> Self {
        let cloud = cloud.into();
        Self { time, arriving: cloud.clone(), leaving: cloud }
    }
}

/// How much noise each interval has.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Noise {
    /// One ε for all, from the spread of the snapshots.
    #[default]
    FromData,
    /// This ε in every interval.
    Epsilon(f64),
    /// This deviation per unit of time, so that ε = σ² × the interval's length.
    Sigma(f64),
}

impl Noise {
    /// Replaces [`Noise::FromData`] by its ε for these clouds.
    pub fn resolved(self, clouds: &[&Cloud]) -> Result<Self> {
        clouds.windows(2).try_for_each(|pair| check_dimensions(pair[0], pair[1]))?;
        Ok(if self == Self::FromData { Self::Epsilon(default_epsilon(clouds)?) } else { self })
    }

    /// The problem of one interval of length `horizon`.
    pub fn problem(self, source: Cloud, target: Cloud, horizon: f64) -> Result<Problem> {
        let diffusion = match self {
            Self::FromData => {
                return self.resolved(&[&source, &target])?.problem(source, target, horizon);
            }
            Self::Epsilon(epsilon) => Diffusion::new(epsilon, horizon),
            Self::Sigma(sigma) => Diffusion::from_sigma(sigma, horizon),
        };
        Problem::with_diffusion(source, target, diffusion?)
    }

    fn for_course<'a>(self, snapshots: impl IntoIterator<Item = &'a Snapshot>) -> Result<Self> {
        let cloud = |(k, snapshot): (usize, &'a Snapshot)| {
            if k == 0 { &snapshot.leaving } else { &snapshot.arriving }
        };
        self.resolved(&snapshots.into_iter().enumerate().map(cloud).collect::<Vec<_>>())
    }

    fn between(self, from: &Snapshot, to: &Snapshot, relaxation: Relaxation) -> Result<Problem> {
        self.problem(from.leaving.clone(), to.arriving.clone(), to.time - from.time)?
            .unbalanced(relaxation)
    }
}

/// A bridge from each snapshot to the next.
#[derive(Clone, Debug, PartialEq)]
pub struct Course {
    times: Vec<f64>,
    bridges: Vec<Bridge>,
}

impl From<Bridge> for Course {
    fn from(bridge: Bridge) -> Self {
        Self { times: vec![0.0, bridge.problem().diffusion().horizon()], bridges: vec![bridge] }
    }
}

fn check_times(times: &[f64]) -> Result<()> {
    if !(2..=MAX_SNAPSHOTS).contains(&times.len()) {
        return Err(Error::Input(format!(
            "a time course needs between 2 and {MAX_SNAPSHOTS} distinct times, not {}",
            times.len()
        )));
    }
    if !times.is_sorted_by(|a, b| a < b && (b - a).is_finite()) {
        return Err(Error::Input("the times of a course must be finite and rise".into()));
    }
    Ok(())
}

impl Course {
    /// Fits each interval between `snapshots`, whose times must rise. Here `auto` means `sinkhorn`.
    /// `progress` is also given the index of the interval.
    pub fn fit(
        snapshots: &[Snapshot],
        noise: Noise,
        relaxation: Relaxation,
        options: &FitOptions,
        progress: &(dyn Fn(usize, Progress) + Sync),
    ) -> Result<(Self, Vec<Report>)> {
        let times: Vec<f64> = snapshots.iter().map(|snapshot| snapshot.time).collect();
        check_times(&times)?;
        let (noise, options) = (noise.for_course(snapshots)?, &options.for_course());
        let fit = |(k, pair): (usize, &[Snapshot])| {
            let fitted = noise
                .between(&pair[0], &pair[1], relaxation)?
                .fit_with_progress(options, &|state| progress(k, state));
            let fitted = fitted
                .map(|(bridge, report)| (bridge, Report { passed_over: Vec::new(), ..report }));
            fitted.map_err(|error| match error {
                Error::NotConverged(reason) => Error::NotConverged(format!(
                    "from time {} to {}, {reason}",
                    times[k],
                    times[k + 1]
                )),
                other => other,
            })
        };
        let (bridges, reports) =
            snapshots.windows(2).enumerate().map(fit).collect::<Result<_>>()?;
        Ok((Self { times, bridges }, reports))
    }

    /// A course from its parts, as a model file holds them.
    pub(crate) fn from_parts(times: Vec<f64>, bridges: Vec<Bridge>) -> Result<Self> {
        check_times(&times)?;
        let spans = |(bridge, pair): (&Bridge, &[f64])| {
            bridge.problem().diffusion().horizon() == pair[1] - pair[0]
                && bridge.problem().dim() == bridges[0].problem().dim()
        };
        if bridges.len() + 1 != times.len() || !bridges.iter().zip(times.windows(2)).all(spans) {
            return Err(Error::Input("the bridges do not span the times".into()));
        }
        Ok(Self { times, bridges })
    }

    /// The same course, with its sums on `device`.
    pub fn on(self, device: Device) -> Self {
        Self { bridges: self.bridges.into_iter().map(|bridge| bridge.on(device)).collect(), ..self }
    }

    /// The same course, with each bridge [without its points](Bridge::without_points).
    pub fn without_points(&self) -> Result<Self> {
        let bridges = self.bridges.iter().map(Bridge::without_points).collect::<Result<_>>()?;
        Ok(Self { times: self.times.clone(), bridges })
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
            let leaving = self.bridges.get(k).map(|bridge| bridge.problem().source());
            Some(Snapshot {
                time,
                arriving: arriving.or(leaving)?.clone(),
                leaving: leaving.or(arriving)?.clone(),
            })
        };
        self.times.iter().enumerate().filter_map(snapshot).collect()
    }

    /// The noise that was asked for, as far as the bridges tell.
    pub fn noise(&self) -> Noise {
        let diffusion = self.bridges[0].problem().diffusion();
        let (epsilon, horizon) = (diffusion.epsilon(), diffusion.horizon());
        if self.bridges.iter().any(|bridge| bridge.problem().epsilon() != epsilon) {
            return Noise::Sigma((epsilon / horizon).sqrt());
        }
        match Noise::FromData.for_course(&self.snapshots()) {
            Ok(Noise::Epsilon(chosen)) if (chosen / epsilon - 1.0).abs() < 1e-12 => Noise::FromData,
            _ => Noise::Epsilon(epsilon),
        }
    }

    /// Draws paths. Each time has the law of its own interval's plan, whatever other times are asked for.
    pub fn sample(&self, sampling: &Sampling) -> Result<Paths> {
        self.sampler(sampling)?.all()
    }

    /// Checks `sampling` and prepares it, for drawing in batches.
    pub fn sampler(&self, sampling: &Sampling) -> Result<Sampler<'_>> {
        Sampler::new(&self.bridges, &self.times, sampling)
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
