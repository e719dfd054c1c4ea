//! Carrying the fixed point on, for a question that is finer than the fit was.

use super::Bridge;
use super::atoms::Kept;
use crate::Result;
use crate::solver::FixedPointGoal;

/// Half of these go to the descent from a start. It takes under 30 for any share of mass that is in the wrong
/// cluster. Only a plan that is nearly an assignment needs more, and its last errors are spread over all its points.
const BUDGET: usize = 120;

impl Bridge {
    /// The fixed point from this potential on, towards a marginal error of `aim`. It is found once for each
    /// power of two, and always from here, so that earlier questions change no answer.
    pub(crate) fn converged_to(&self, aim: f64) -> Result<Self> {
        let kept = &self.kept.converged;
        let bits = (-aim.log2().floor() as usize).min(kept.len() - 1);
        let bridge = match kept[bits].get() {
            Some(bridge) => bridge,
            None => {
                let found = self.carried_on(0.5f64.powi(bits as i32))?;
                kept[bits].get_or_init(|| found.into())
            }
        };
        Ok(Self::clone(bridge).on(self.device))
    }

    fn carried_on(&self, aim: f64) -> Result<Self> {
        let goal = FixedPointGoal { tolerance: 1.0, aim, budget: BUDGET };
        let operator = goal.operator(self.brownian(), self.device);
        let solved = operator.fixed_point(goal, Some(self.log_g.clone()), &|_, _| Ok(()))?;
        if solved.work.full == 1 {
            return Ok(Self { kept: Kept::default(), ..self.clone() });
        }
        Ok(Self::after_step(&operator, &solved.transform).under(&self.problem))
    }
}
