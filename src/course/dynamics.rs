//! What is assumed of the motion between snapshots.

use serde::{Deserialize, Serialize};

use super::growth::Growth;
use super::inference::infer_growth;
use super::learning::learn;
use super::noise::{Noise, coupling_epsilon};
use super::snapshot::{Snapshot, check};
use crate::{Cloud, Error, FitOptions, Interpolation, Problem, Process, Relaxation, Result};

/// The reference process of a fit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Motion {
    /// Brownian motion.
    Brownian,
    /// A linear process.
    Linear(Process),
    /// A linear process whose drift and offset are learned from the snapshots of a course.
    Learned,
}

/// The assumptions of a fit. What is left open takes its default, or is [tuned](Dynamics::tuned).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Dynamics {
    /// The noise.
    pub noise: Noise,
    /// The reference process: by default Brownian motion.
    pub process: Option<Motion>,
    /// How firmly the marginals bind: by default exactly.
    pub relaxation: Option<Relaxation>,
    /// How a course's paths run unless a caller says: by default matched if the fit chooses ε, and
    /// otherwise as the bridge.
    pub interpolation: Option<Interpolation>,
    /// Whether a course infers each cell's growth. By default it does unless the noise, a relaxation or growth rates
    /// state the problem, or the end law is learned, so that paths do not pass the cells.
    #[serde(default)]
    pub infers_growth: Option<bool>,
    /// With [`Noise::PerInterval`]: the time at which each interval starts, and its ε.
    #[serde(skip)]
    pub epsilons: Vec<(f64, f64)>,
}

/// The problems between the snapshots of a course.
pub(crate) struct Intervals {
    pub times: Vec<f64>,
    pub problems: Vec<Problem>,
    /// That which the source of each includes.
    pub growth: Vec<Option<Growth>>,
}

impl Dynamics {
    /// Those that some problems show by themselves. A process or a τ in which they differ is left open.
    pub(crate) fn of<'a>(problems: impl Iterator<Item = &'a Problem>) -> Self {
        let problems: Vec<&Problem> = problems.collect();
        let (process, relaxation) = (problems[0].process(), problems[0].relaxation());
        let process = process.filter(|_| problems.iter().all(|it| it.process() == process));
        Self {
            noise: Noise::shared_by(&problems),
            process: process.cloned().map(Motion::Linear),
            relaxation: problems
                .iter()
                .all(|it| it.relaxation() == relaxation)
                .then_some(relaxation),
            ..Self::default()
        }
    }

    /// What a model keeps of these, for the `problem` between two clouds. As in a course, an ε that the fit chose
    /// is no noise that anyone asked for; but whoever names a class wants that class's own law.
    pub(crate) fn of_pair(&self, problem: &Problem, options: &FitOptions) -> Self {
        let (own, is_chosen) = (Self::of([problem].into_iter()), self.chooses_epsilon());
        let unless_given = (is_chosen && options.chooses_class()).then_some(Interpolation::Matched);
        Self {
            noise: if is_chosen { own.noise } else { self.noise },
            interpolation: self.interpolation.or(unless_given),
            ..own
        }
    }

    fn linear(&self) -> Option<&Process> {
        if let Some(Motion::Linear(process)) = &self.process { Some(process) } else { None }
    }

    /// Whether the noise is left to the fit.
    pub(crate) fn chooses_epsilon(&self) -> bool {
        self.noise == Noise::FromData && self.linear().is_none_or(|process| process.noise.is_none())
    }

    /// Whether ε is there for the coupling's sake, and would be too much noise for splines.
    pub(super) fn is_for_coupling(&self) -> bool {
        self.chooses_epsilon() || self.interpolation == Some(Interpolation::Matched)
    }

    pub(super) fn has_splines(&self) -> bool {
        self.interpolation.is_some_and(Interpolation::has_splines)
    }

    pub(super) fn usual_interpolation(&self) -> Interpolation {
        let unless_given =
            if self.chooses_epsilon() { Interpolation::Matched } else { Interpolation::Bridge };
        self.interpolation.unwrap_or(unless_given)
    }

    /// The problem between two clouds that are no course.
    pub fn problem(&self, clouds: [Cloud; 2], horizon: f64) -> Result<Problem> {
        if self.process == Some(Motion::Learned) {
            return Err(Error::setting("process", "can be learned only from a time course"));
        }
        let problem =
            self.noise.problem_under(self.linear(), clouds, horizon, Problem::default_epsilon)?;
        problem.unbalanced(self.relaxation.unwrap_or_default())
    }

    /// The same, with a process that is to be learned replaced by the one that the snapshots give.
    pub(super) fn settled(&self, snapshots: &[Snapshot], options: &FitOptions) -> Result<Self> {
        Ok(match self.process {
            Some(Motion::Learned) => {
                let process =
                    learn(snapshots, self.relaxation.unwrap_or_default(), &options.rough())?;
                Self { process: Some(Motion::Linear(process)), ..self.clone() }
            }
            _ => self.clone(),
        })
    }

    /// The noise between two times. Across several intervals, their variances add up.
    pub(super) fn noise_between(&self, from: f64, to: f64) -> Noise {
        let own = self.epsilons.iter().filter(|(start, _)| (from..to).contains(start));
        if self.epsilons.is_empty() { self.noise } else { Noise::Epsilon(own.map(|it| it.1).sum()) }
    }

    /// The problem between two snapshots of a course of `count` intervals, for dynamics that are settled.
    fn interval(&self, [from, to]: &[Snapshot; 2], count: usize) -> Result<Problem> {
        let (noise, clouds) = (self.noise_between(from.time, to.time), self.clouds(from, to)?);
        let rule = |source: &Cloud, target: &Cloud| coupling_epsilon(source, target, count);
        noise
            .problem_under(self.linear(), clouds, to.time - from.time, rule)?
            .unbalanced(self.relaxation.unwrap_or_default())
    }

    /// Settled dynamics, with any ε that is left to them chosen for `snapshots` of a course of `count` intervals.
    pub(super) fn with_epsilons(self, snapshots: &[Snapshot], count: usize) -> Result<Self> {
        if !self.chooses_epsilon() || !self.epsilons.is_empty() {
            return Ok(self);
        }
        let epsilon =
            |pair: &[Snapshot; 2]| Ok((pair[0].time, self.interval(pair, count)?.epsilon()));
        Ok(Self {
            epsilons: snapshots.array_windows().map(epsilon).collect::<Result<_>>()?,
            ..self
        })
    }

    /// The same, with the process settled on `snapshots`, and each ε, for courses through some `groups` of their cells.
    /// An ε is the mean of the groups' own, by their cells, since an offset between batches is no noise.
    pub(crate) fn for_all(
        &self,
        snapshots: &[Snapshot],
        groups: &[&[Snapshot]],
        options: &FitOptions,
    ) -> Result<Self> {
        check(snapshots)?;
        let (settled, count) = (self.settled(snapshots, options)?, snapshots.len() - 1);
        if !settled.chooses_epsilon() || !settled.epsilons.is_empty() {
            return Ok(settled);
        }
        let epsilon = |all: &[Snapshot; 2]| {
            let is_then =
                |own: &&[Snapshot; 2]| own[0].time == all[0].time && own[1].time == all[1].time;
            let own =
                Vec::from_iter(groups.iter().filter_map(|it| it.array_windows().find(is_then)));
            let pairs = if own.is_empty() { vec![all] } else { own };
            let cells = |pair: &[Snapshot; 2]| pair[0].leaving.points().len() as f64;
            let total: f64 = pairs.iter().map(|pair| cells(pair)).sum();
            let share = |pair| Ok(cells(pair) / total * settled.interval(pair, count)?.epsilon());
            Ok((all[0].time, pairs.into_iter().map(share).sum::<Result<f64>>()?))
        };
        let epsilons = snapshots.array_windows().map(epsilon).collect::<Result<_>>()?;
        Ok(Self { epsilons, ..settled })
    }

    /// The [problem](Dynamics::problem) between two snapshots that are no course.
    pub(crate) fn single_interval(&self, pair: &[Snapshot]) -> Result<Intervals> {
        Ok(Intervals {
            times: pair.iter().map(|it| it.time).collect(),
            problems: vec![self.problem(self.clouds(&pair[0], &pair[1])?, pair[1].time)?],
            growth: vec![pair[0].growth_rates.clone().map(Growth::Rates)],
        })
    }

    pub(super) fn infers_growth(&self, snapshots: &[Snapshot], options: &FitOptions) -> bool {
        let is_open =
            self.chooses_epsilon() && self.relaxation.is_none() && !options.potential.is_learned();
        self.infers_growth.unwrap_or(is_open)
            && snapshots.iter().all(|it| it.growth_rates.is_none())
    }

    /// The problem of each interval of a course.
    pub(crate) fn intervals(
        &self,
        snapshots: &[Snapshot],
        options: &FitOptions,
    ) -> Result<Intervals> {
        check(snapshots)?;
        let (settled, count) = (self.settled(snapshots, options)?, snapshots.len() - 1);
        let problems = snapshots.array_windows().map(|pair| settled.interval(pair, count));
        let intervals = Intervals {
            times: snapshots.iter().map(|it| it.time).collect(),
            problems: problems.collect::<Result<_>>()?,
            growth: snapshots[..count]
                .iter()
                .map(|it| it.growth_rates.clone().map(Growth::Rates))
                .collect(),
        };
        if self.infers_growth(snapshots, options) {
            intervals.with_inferred_growth(options)
        } else {
            Ok(intervals)
        }
    }

    /// The source, with its growth, and the target of an interval.
    pub(super) fn clouds(&self, from: &Snapshot, to: &Snapshot) -> Result<[Cloud; 2]> {
        let tau = self.relaxation.unwrap_or_default().checked()?.source;
        Ok([from.grown(tau * (to.time - from.time))?, to.arriving.clone()])
    }
}

impl Intervals {
    /// The same, whose sources had no growth, with that which they suggest.
    pub(super) fn with_inferred_growth(self, options: &FitOptions) -> Result<Self> {
        let grown = |(problem, factors): (&Problem, Vec<f64>)| {
            let logs: Vec<f64> = factors.into_iter().map(f64::ln).collect();
            let weights = problem.source().tilted_weights(&logs, problem.relaxation().source);
            let weights = weights.into_iter().map(|weight| weight.max(f64::MIN_POSITIVE)).collect();
            problem.between(problem.source().reweighted(weights), problem.target().clone())
        };
        let given = |problem: &Problem| Some(Growth::Inferred(problem.source().weights().to_vec()));
        Ok(Self {
            problems: self
                .problems
                .iter()
                .zip(infer_growth(&self.problems, options)?)
                .map(grown)
                .collect(),
            growth: self.problems.iter().map(given).collect(),
            times: self.times,
        })
    }

    /// Those from the snapshot `first` on.
    pub(super) fn starting_at(mut self, first: usize) -> Self {
        Self {
            times: self.times.split_off(first),
            problems: self.problems.split_off(first),
            growth: self.growth.split_off(first),
        }
    }
}
