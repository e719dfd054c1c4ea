//! Ending on fresh target points: the 𝒴_ref of Algorithm 2.

use super::Bridge;
use crate::operator::FixedPointGoal;
use crate::{Cloud, Problem, Result};

/// How well a potential carried over to fresh reference points.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ReferenceFit {
    /// The marginal error on the new points under the learned potential, from the fitted source.
    pub marginal_error: f64,
    /// If that was above [`ReferenceFit::LIMIT`], the error after solving for the new points.
    pub refitted_error: Option<f64>,
}

impl ReferenceFit {
    /// The error above which the potential is solved for again. In high dimension none carries over.
    pub const LIMIT: f64 = 0.2;

    /// What to tell the user, if the potential was solved for again.
    pub fn note(&self) -> Option<String> {
        let (error, limit, refitted) = (self.marginal_error, Self::LIMIT, self.refitted_error?);
        Some(format!(
            "the learned potential has a marginal error of {error:.2} on the reference points, above \
             {limit}; the fixed point was solved on them, to {refitted:.4}"
        ))
    }
}

impl Bridge {
    /// The bridge from the fitted source that ends on `reference`, weighted by the learned potential.
    pub(super) fn with_reference(&self, reference: Cloud) -> Result<(Self, ReferenceFit)> {
        let log_g = self.log_potential(reference.points())?;
        let problem = Problem::with_diffusion(
            self.problem.source().clone(),
            reference,
            self.problem.diffusion(),
        )?
        .unbalanced(self.problem.relaxation())?;
        let goal = FixedPointGoal::default();
        let operator = goal.operator(&problem, self.device);
        operator.check_resolution(goal.tolerance)?;
        let marginal_error = operator.marginal(&operator.apply(log_g.clone())).error;
        if marginal_error <= ReferenceFit::LIMIT {
            let fit = ReferenceFit { marginal_error, refitted_error: None };
            return Ok((Self::new(problem, self.potential.clone(), log_g).on(self.device), fit));
        }
        let solved = operator.fixed_point(goal, &|_, _| {})?;
        let fit = ReferenceFit { marginal_error, refitted_error: Some(solved.marginal.error) };
        Ok((Self::after_step(&operator, &solved.image).on(self.device), fit))
    }
}
