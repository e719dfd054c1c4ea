//! Solving for a plan again: more finely, or to other points.

use super::interval::Interval;
use super::plan::{Kept, Plan};
use crate::solver::FixedPointGoal;
use crate::{Cloud, Result};

/// Half of these go to the descent from a start. It takes under 30 for any share of mass that is in the wrong
/// cluster. Only a plan that is nearly an assignment needs more, and its last errors are spread over all its points.
const BUDGET: usize = 120;

impl Plan {
    /// The fixed point from this potential on, towards a marginal error of `aim`. It is found once for each
    /// power of two, and always from here, so that earlier questions change no answer.
    pub(crate) fn converged_to(&self, aim: f64) -> Result<Self> {
        let kept = &self.kept.converged;
        let bits = (-aim.log2().floor() as usize).min(kept.len() - 1);
        let plan = match kept[bits].get() {
            Some(plan) => plan,
            None => {
                let found = self.carried_on(0.5f64.powi(bits as i32))?;
                kept[bits].get_or_init(|| found.into())
            }
        };
        Ok(Self::clone(plan).on(self.interval.device))
    }

    fn carried_on(&self, aim: f64) -> Result<Self> {
        let goal = FixedPointGoal { tolerance: 1.0, aim, budget: BUDGET };
        let operator = goal.operator(self.interval.brownian(), self.interval.device);
        let solved = operator.fixed_point(goal, Some(self.log_g.clone()), &|_, _| Ok(()))?;
        let mut interval = self.interval.clone();
        interval.set_tolerance(aim);
        Ok(match solved.work.full {
            1 => Self { interval, kept: Kept::default(), ..self.clone() },
            _ => Self { interval, ..Self::after_step(&operator, &solved.transform) },
        })
    }

    /// The plan from the fitted source to `reference`, the 𝒴_ref of Algorithm 2, under the same process and relaxation.
    ///
    /// Algorithm 2 weights the new points by the learned potential. In high dimension that leaves
    /// nearly all the mass on a few of them, so the fixed point is solved for them instead.
    pub(crate) fn with_reference(&self, reference: Cloud) -> Result<Self> {
        self.interval.check_dimension(reference.points())?;
        let problem = self.problem().between(self.problem().source().clone(), reference);
        let (interval, goal) =
            (Interval::new(problem, self.interval.device), FixedPointGoal::default());
        let operator = goal.operator(interval.brownian(), interval.device);
        let solved = operator.fixed_point(goal, None, &|_, _| Ok(()))?;
        let plan = Self::after_step(&operator, &solved.transform);
        Ok(Self { interval, ..plan })
    }
}
