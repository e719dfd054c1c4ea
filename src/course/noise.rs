//! The ε of each interval.

use super::local_variance::local_variance;
use crate::cloud::{check_dimensions, default_epsilon};
use crate::numeric::squared_distance;
use crate::{Cloud, Diffusion, Problem, Process, Result};

/// How much noise each interval has.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Noise {
    /// An ε from the spread of the points. In a course each interval has its own, chosen for the coupling.
    #[default]
    FromData,
    /// This ε in every interval.
    Epsilon(f64),
    /// This deviation per unit of time, so that ε = σ² × the interval's length.
    Sigma(f64),
    /// Each interval has its own: one of [`Dynamics::epsilons`](crate::Dynamics::epsilons), or that of a bridge that
    /// was [joined](crate::Course::joined).
    PerInterval,
}

impl Noise {
    /// The one that some problems, at least one, have in common.
    pub(super) fn shared_by(problems: &[&Problem]) -> Self {
        let rate = |problem: &Problem| problem.epsilon() / problem.diffusion().horizon();
        let first = problems[0];
        if problems.iter().filter_map(|it| it.process()).any(|process| process.noise.is_some()) {
            // The noise is the process's, if there is only one.
            let is_shared = problems.iter().all(|it| it.process() == first.process());
            if is_shared { Self::FromData } else { Self::PerInterval }
        } else if problems.iter().all(|problem| problem.epsilon() == first.epsilon()) {
            Self::Epsilon(first.epsilon())
        } else if problems.iter().all(|problem| (rate(problem) / rate(first) - 1.0).abs() < 1e-9) {
            Self::Sigma(rate(first).sqrt())
        } else {
            Self::PerInterval
        }
    }

    /// Replaces [`Noise::FromData`] by the ε of [`Problem::default_epsilon`] for these clouds.
    pub fn resolved(self, clouds: &[&Cloud]) -> Result<Self> {
        clouds.array_windows().try_for_each(|[from, to]| check_dimensions(from, to))?;
        Ok(if self == Self::FromData { Self::Epsilon(default_epsilon(clouds)?) } else { self })
    }

    /// The problem between two clouds that are `horizon` apart.
    pub fn problem(self, source: Cloud, target: Cloud, horizon: f64) -> Result<Problem> {
        self.problem_under(None, [source, target], horizon, Problem::default_epsilon)
    }

    /// Like [`Noise::problem`], with any process, and with the ε of `rule` where none is given.
    pub(crate) fn problem_under(
        self,
        process: Option<&Process>,
        [source, target]: [Cloud; 2],
        horizon: f64,
        rule: impl Fn(&Cloud, &Cloud) -> Result<f64>,
    ) -> Result<Problem> {
        let with = |diffusion: Result<Diffusion>| {
            let problem = Problem::with_diffusion(source.clone(), target.clone(), diffusion?)?;
            match process {
                Some(process) => problem.under(process),
                None => Ok(problem),
            }
        };
        match (self, process.is_some_and(|process| process.noise.is_some())) {
            (Self::FromData, true) => with(Diffusion::new(1.0, horizon)),
            (_, true) => {
                Err(crate::Error::setting("process", "has a noise, so give no epsilon or sigma"))
            }
            (Self::PerInterval, _) => {
                Err(crate::Error::setting("epsilon", "is needed for a new fit"))
            }
            (Self::Epsilon(epsilon), _) => with(Diffusion::new(epsilon, horizon)),
            (Self::Sigma(sigma), _) => with(Diffusion::from_sigma(sigma, horizon)),
            (Self::FromData, _) => {
                let unit = with(Diffusion::new(1.0, horizon))?;
                let unit = unit.brownian();
                with(Diffusion::new(rule(unit.source(), unit.target())?, horizon))
            }
        }
    }
}

/// The default ε of one of the K `intervals` of a course: (1 + 1/K) × the mean local variance of its two snapshots.
/// Less makes each fate follow the accidents of the sample, and more blurs it. Blur adds up along a course,
/// so a long one has less in each interval.
pub(super) fn coupling_epsilon(source: &Cloud, target: &Cloud, intervals: usize) -> Result<f64> {
    let (first, second) = rayon::join(|| local_variance(source), || local_variance(target));
    match (1.0 + 1.0 / intervals as f64) * first?.midpoint(second?) {
        0.0 => small_epsilon(source, target),
        epsilon => Ok(epsilon),
    }
}

/// [`Problem::default_epsilon`]; or between two single points, where any ε gives the same coupling, their
/// squared distance.
pub(super) fn small_epsilon(source: &Cloud, target: &Cloud) -> Result<f64> {
    let gap = || squared_distance(&source.mean(), &target.mean()).max(1e-100);
    Ok(default_epsilon(&[source, target]).unwrap_or_else(|_| gap()))
}
