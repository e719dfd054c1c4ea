//! The empirical fixed point g = C\[g\] (2.4).

use super::descent::Solved;
use super::stage::{Solver, Work};
use crate::kernel::Compute;
use crate::numeric::brief;
use crate::operator::{Marginal, Operator, Transform, log_normaliser};
use crate::{Device, Error, Problem, Result};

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
        Self { tolerance: 0.001, aim: 0.001, budget: 10_000 }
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
    /// The potential, normalised so that Σ bⱼ/g(Yⱼ) = 1, and its transform.
    pub transform: Transform,
    /// The iterate before it, if it is Sinkhorn's step from that.
    pub(crate) before: Option<Transform>,
    /// How close it came.
    pub marginal: Marginal,
    /// What it took.
    pub work: Work,
}

impl Operator<'_> {
    /// Refuses a problem whose exponents are too large for an `f64` to resolve `tolerance`.
    pub(crate) fn check_resolution(&self, tolerance: f64) -> Result<()> {
        let diameter = self.diameter();
        let finest = diameter * diameter / 2.0 * f64::EPSILON / (tolerance / 4.0);
        if self.problem().epsilon() < finest {
            return Err(Error::NotConverged(format!(
                "at distances of {}, rounding would hide a marginal error of {tolerance}. \
                 Try an epsilon above {}, or a larger tolerance, or remove any far outliers",
                brief(diameter),
                brief(finest)
            )));
        }
        Ok(())
    }

    /// Solves g = C\[g\], from the log g of `start` on the target if that is of use. `progress` hears the
    /// count and the marginal error after each application of the full kernel, and cancels by an error.
    ///
    /// # Errors
    /// [`Error::NotConverged`] if the budget runs out, or an `f64` cannot resolve the tolerance.
    pub fn fixed_point(
        &self,
        goal: FixedPointGoal,
        start: Option<Vec<f64>>,
        progress: &dyn Fn(usize, f64) -> Result<()>,
    ) -> Result<FixedPoint> {
        let FixedPointGoal { tolerance, aim, budget } = goal;
        self.check_resolution(tolerance)?;
        if start
            .as_ref()
            .is_some_and(|it| it.len() != self.log_b.len() || !it.iter().all(|log| log.is_finite()))
        {
            return Err(Error::setting("start", "needs one finite value for each target point"));
        }
        let solver =
            Solver { operator: self, budget: budget.max(1), progress, work: Default::default() };
        // A mask can hide this much of an error. The margin is also for a check with other rounding.
        let hidden = (2.0 * self.forward.omitted(self.problem().epsilon())).min(aim / 2.0);
        let within = |error: f64| (0.95 * error).min(error - hidden);
        let Solved { state: mut transform, marginal, before } = solver.solve(
            self.problem().epsilon(),
            Marginal { error: within(aim), worst_ratio: Marginal::MAX_RATIO },
            start.map(|it| (it, within(tolerance))),
        )?;
        let (shift, work) =
            (log_normaliser(self.problem().target(), &transform.log_g), solver.work.get());
        transform.log_g.iter_mut().chain(&mut transform.log_c).for_each(|log| *log += shift);
        transform
            .log_d
            .iter_mut()
            .chain(&mut transform.log_d_clipped)
            .for_each(|log| *log -= shift);
        if marginal.meets(tolerance - hidden) {
            return Ok(FixedPoint { transform, before, marginal, work });
        }
        let more = if work.full >= budget { "more iterations, " } else { "" };
        Err(Error::NotConverged(format!(
            "the fixed point did not reach the tolerance {tolerance}: {} after {} iterations. \
             Try {more}a larger epsilon or a larger tolerance",
            marginal, work.full
        )))
    }
}
