//! What guides the descent on the full kernel: the fixed point of a truncated plan while that helps, and
//! Newton's step between landmarks.

use super::descent::{Descent, Guide};
use super::semi_dual::{Iterate, SemiDual};
use crate::Result;
use crate::numeric::{add_scaled, difference};

/// Evaluations of one truncated plan. They cost about six of the full kernel.
const PLAN_BUDGET: usize = 60;
/// A plan is solved to this share of the error, since it holds only near where it was taken.
const PLAN_GAIN: f64 = 0.05;
/// No more plans are gathered after so many steps in which none has led to this share of the least error.
const CHANCES: usize = 10;
const PROGRESS: f64 = 0.9;

/// Newton's correction, for some excess of mass.
pub(super) type Correction<'a> = &'a dyn Fn(&[f64]) -> Result<Vec<f64>>;

pub(super) struct Guides<'a> {
    problem: SemiDual<'a>,
    tolerance: f64,
    correction: Option<Correction<'a>>,
    /// Hears of each evaluation of a plan.
    progress: &'a dyn Fn(f64) -> Result<()>,
    chances: usize,
    /// The factor by which the last step lowered the error.
    gain: f64,
    least_error: f64,
}

impl<'a> Guides<'a> {
    pub fn new(
        (problem, tolerance): (SemiDual<'a>, f64),
        correction: Option<Correction<'a>>,
        truncates: bool,
        progress: &'a dyn Fn(f64) -> Result<()>,
    ) -> Self {
        Self {
            problem,
            tolerance,
            correction,
            progress,
            chances: if truncates { CHANCES } else { 0 },
            gain: 1.0,
            least_error: f64::INFINITY,
        }
    }
}

impl Guide for Guides<'_> {
    /// A step that gains as much as the last one did will need no plan after it.
    fn wants_plan(&self, after: Option<&Iterate>) -> bool {
        let is_last =
            |at: &Iterate| at.plan.is_some() && at.marginal.error * self.gain <= self.tolerance;
        self.chances > 0 && !after.is_some_and(is_last)
    }

    /// The way to the plan's own fixed point. It descends, as both have the same gradient here.
    fn direction(&mut self, at: &Iterate) -> Result<Option<Vec<f64>>> {
        let Some(plan) = &at.plan else { return Ok(None) };
        let descent = Descent {
            problem: SemiDual { truncation: Some((plan, &at.transform)), ..self.problem },
            guide: &mut (),
            tolerance: (PLAN_GAIN * at.marginal.error).max(self.tolerance / 2.0),
            budget: PLAN_BUDGET,
            progress: self.progress,
        };
        let (solved, _) = descent.run(at.transform.log_g.clone())?;
        Ok(Some(difference(&solved.log_g, &at.transform.log_g)))
    }

    fn precondition(&self, excess: &[f64], step: &mut [f64]) -> Result<()> {
        if let Some(correction) = self.correction {
            add_scaled(step, 1.0, &correction(excess)?);
        }
        Ok(())
    }

    fn observe(&mut self, from: &Iterate, to: Option<&Iterate>) {
        match to.filter(|to| from.plan.is_some() && to.marginal.error < PROGRESS * self.least_error)
        {
            Some(to) => (self.chances, self.least_error) = (CHANCES, to.marginal.error),
            None => self.chances = self.chances.saturating_sub(1),
        }
        self.gain = to.map_or(self.gain, |to| to.marginal.error / from.marginal.error);
    }

    fn withdraw(&mut self) -> bool {
        self.correction.take().is_some()
    }
}
