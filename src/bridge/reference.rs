//! Ending on fresh target points: the 𝒴_ref of Algorithm 2.

use super::Bridge;
use crate::solver::FixedPointGoal;
use crate::{Cloud, Result};

impl Bridge {
    /// The bridge from the fitted source to `reference`, under the same process and relaxation.
    ///
    /// Algorithm 2 weights the new points by the learned potential. In high dimension that leaves
    /// nearly all the mass on a few of them, so the fixed point is solved for them instead.
    pub(super) fn with_reference(&self, reference: Cloud) -> Result<Self> {
        self.check_atoms()?;
        self.check_dimension(reference.points())?;
        let problem = self.problem.between(self.problem.source().clone(), reference);
        let goal = FixedPointGoal::default();
        let brownian = problem.brownian();
        let operator = goal.operator(&brownian, self.device);
        let solved = operator.fixed_point(goal, None, &|_, _| Ok(()))?;
        Ok(Self::after_step(&operator, &solved.transform).under(&problem).on(self.device))
    }
}
