//! The empirical fixed point g = C\[g\] (2.4).
//!
//! It is found by [descent](super::descent) at a falling sequence of variances. Annealing keeps
//! the plateaus of each level short.

use super::descent::Descent;
use super::{GaussianGuess, Image, Marginal, Operator, log_normaliser};
use crate::kernel::Compute;
use crate::numeric::{brief, dot, zip_with};
use crate::{Device, Error, Problem, Result};

/// The ratio of successive variances in annealing.
const COOLING: f64 = 4.0;
/// Annealing starts where the product of the clouds' radii is at most this many variances
/// for each dimension, up to 16: the more there are, the less of that product a pair attains.
const EASY_SPREAD: f64 = 64.0;
/// At this τₛτₜ or below, annealing costs more than it saves.
const FAST_CONTRACTION: f64 = 0.99;
/// The marginal error at which annealing moves on.
const ANNEALING_TOLERANCE: f64 = 0.03;

/// When the fixed point has been found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FixedPointGoal {
    /// The marginal error above which it is a failure.
    pub tolerance: f64,
    /// The marginal error at which to stop.
    pub aim: f64,
    /// The most applications of the operator.
    pub budget: usize,
}

impl Default for FixedPointGoal {
    fn default() -> Self {
        Self { tolerance: 0.01, aim: 0.001, budget: 10_000 }
    }
}

impl FixedPointGoal {
    /// The accuracy that this needs of the [`Operator`].
    pub fn accuracy(&self) -> f64 {
        self.aim / 10.0
    }

    /// An operator that is accurate enough, on `device` if the problem is large enough for it.
    pub fn operator<'a>(&self, problem: &'a Problem, device: Device) -> Operator<'a> {
        const TYPICAL_PASSES: usize = 60;
        let pairs = problem.source().points().len().saturating_mul(problem.target().points().len());
        Operator::new(
            problem,
            Compute {
                accuracy: self.accuracy(),
                device: device.for_job(pairs, problem.dim(), TYPICAL_PASSES),
            },
        )
    }
}

/// A solution of g = C\[g\].
#[derive(Clone, Debug)]
pub struct FixedPoint {
    /// The potential, normalised so that Σ bⱼ/g(Yⱼ) = 1, and its image.
    pub image: Image,
    /// How close it came.
    pub marginal: Marginal,
    /// How often the operator was applied.
    pub iterations: usize,
}

impl Operator<'_> {
    /// Refuses a problem whose exponents are too large for an `f64` to resolve `tolerance`.
    pub(crate) fn check_resolution(&self, tolerance: f64) -> Result<()> {
        let (source, target) = (self.problem.source(), self.problem.target());
        let diameter =
            source.points().radius(&target.mean()) + target.points().radius(&target.mean());
        let finest = diameter * diameter / 2.0 * f64::EPSILON / (tolerance / 4.0);
        if self.problem.epsilon() < finest {
            return Err(Error::NotConverged(format!(
                "at distances of {}, rounding would hide a marginal error of {tolerance}. \
                 Try an epsilon above {}, or a larger tolerance",
                brief(diameter),
                brief(finest)
            )));
        }
        Ok(())
    }

    /// Solves g = C\[g\]. `progress` hears the count and the marginal error after each iteration.
    ///
    /// # Errors
    /// [`Error::NotConverged`] if the budget runs out, or an `f64` cannot resolve the tolerance.
    pub fn fixed_point(
        &self,
        goal: FixedPointGoal,
        progress: &dyn Fn(usize, f64),
    ) -> Result<FixedPoint> {
        let FixedPointGoal { tolerance, aim, budget } = goal;
        self.check_resolution(tolerance)?;
        // The margin keeps the result within its aim when it is checked with other rounding.
        let solved = anneal(self, 0.95 * aim, budget.max(1), progress);
        if solved.marginal.meets(tolerance) {
            return Ok(solved);
        }
        let more = if solved.iterations >= budget { "more iterations, " } else { "" };
        Err(Error::NotConverged(format!(
            "the fixed point did not reach the tolerance {tolerance}: {} after {} iterations. \
             Try {more}a larger epsilon or a larger tolerance",
            solved.marginal, solved.iterations
        )))
    }
}

/// The best potential found on the way to `tolerance`.
fn anneal(
    operator: &Operator,
    tolerance: f64,
    budget: usize,
    progress: &dyn Fn(usize, f64),
) -> FixedPoint {
    let problem = operator.problem();
    let (source, target) = (problem.source(), problem.target());
    let (source_mean, target_mean) = (source.mean(), target.mean());
    let spread = source.points().radius(&source_mean) * target.points().radius(&target_mean);
    let levels = (spread / (EASY_SPREAD * problem.dim().min(16) as f64 * problem.epsilon()))
        .log(COOLING)
        .ceil()
        .max(0.0) as i32;

    // A relaxed iteration contracts by τₛτₜ whatever the variance, so it has no long plateaus.
    let contraction = problem.relaxation().source * problem.relaxation().target;
    let levels = if contraction <= FAST_CONTRACTION { 0 } else { levels };

    // Annealing follows variance × log g, which tends to a limit.
    let mut guess = GaussianGuess::new(problem, problem.epsilon() * COOLING.powi(levels))
        .values(target.points());
    let mut previous: Option<Vec<f64>> = None;
    let mut descent = Descent {
        operator,
        progress,
        variance: 0.0,
        budget: budget - 1,
        iterations: 0,
        stand_in: None,
    };
    let solve = |descent: &mut Descent, guess: &[f64], variance: f64, tolerance: f64| {
        descent.variance = variance;
        let mean = dot(guess, target.weights());
        descent.solve(guess.iter().map(|value| (value - mean) / variance).collect(), tolerance)
    };
    for level in (1..=levels).rev() {
        let variance = problem.epsilon() * COOLING.powi(level);
        if descent.iterations >= descent.budget {
            break;
        }
        let (image, _) = solve(&mut descent, &guess, variance, ANNEALING_TOLERANCE);
        let solved = zip_with(&image.log_g, &image.log_c, |g, c| {
            variance * (g + problem.relaxation().target * (c - g))
        });
        // The entropy's share of the potential is linear in the variance, so it extrapolates.
        guess = zip_with(&solved, previous.as_ref().unwrap_or(&solved), |now, then| {
            now + (now - then) / COOLING
        });
        previous = Some(solved);
    }
    descent.budget = budget;
    let (mut image, marginal) = solve(&mut descent, &guess, problem.epsilon(), tolerance);

    let shift = log_normaliser(target, &image.log_g);
    image.log_g.iter_mut().chain(&mut image.log_c).for_each(|log| *log += shift);
    image.log_d.iter_mut().chain(&mut image.log_d_clipped).for_each(|log| *log -= shift);
    FixedPoint { image, marginal, iterations: descent.iterations }
}
