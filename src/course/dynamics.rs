//! What is assumed of the motion between snapshots.

use serde::{Deserialize, Serialize};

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
            interpolation: None,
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

    /// The problem between two snapshots, for dynamics that are settled.
    pub(super) fn interval(&self, from: &Snapshot, to: &Snapshot) -> Result<Problem> {
        let (clouds, horizon) = (self.clouds(from, to)?, to.time - from.time);
        let problem = self.noise.problem_under(self.linear(), clouds, horizon, coupling_epsilon)?;
        problem.unbalanced(self.relaxation.unwrap_or_default())
    }

    /// The problem of each interval of a course.
    pub(crate) fn intervals(
        &self,
        snapshots: &[Snapshot],
        options: &FitOptions,
    ) -> Result<Vec<Problem>> {
        check(snapshots)?;
        let settled = self.settled(snapshots, options)?;
        snapshots.array_windows().map(|[from, to]| settled.interval(from, to)).collect()
    }

    /// The source, with its growth, and the target of an interval.
    pub(crate) fn clouds(&self, from: &Snapshot, to: &Snapshot) -> Result<[Cloud; 2]> {
        let tau = self.relaxation.unwrap_or_default().checked()?.source;
        Ok([from.grown(tau * (to.time - from.time))?, to.arriving.clone()])
    }
}
