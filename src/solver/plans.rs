//! The fixed point of a truncated plan leads the descent on the full kernel, for as long as that helps.

use super::descent::{Descent, Guide};
use super::on_host::OnHost;
use super::semi_dual::Iterate;
use crate::Result;
use crate::numeric::difference;

/// Evaluations of one truncated plan. They cost about six of the full kernel.
const PLAN_BUDGET: usize = 60;
/// A plan is solved to this share of the error, since it holds only near where it was taken.
const PLAN_GAIN: f64 = 0.05;
/// No more plans are gathered after so many steps in which none has led to this share of the least error.
const CHANCES: usize = 10;
const PROGRESS: f64 = 0.9;

pub(super) struct Plans<'a> {
    problem: OnHost<'a>,
    tolerance: f64,
    /// Hears of each evaluation of a plan.
    progress: &'a dyn Fn(f64) -> Result<()>,
    chances: usize,
    /// The factor by which the last step lowered the error.
    gain: f64,
    least_error: f64,
}

impl<'a> Plans<'a> {
    pub fn new(
        problem: OnHost<'a>,
        tolerance: f64,
        progress: &'a dyn Fn(f64) -> Result<()>,
    ) -> Self {
        Self {
            problem,
            tolerance,
            progress,
            chances: CHANCES,
            gain: 1.0,
            least_error: f64::INFINITY,
        }
    }
}

impl<'a> Guide<OnHost<'a>> for Plans<'a> {
    /// A step that gains as much as the last one did will need no plan after it.
    fn wants_plan(&self, after: Option<&Iterate<OnHost>>) -> bool {
        let is_last = |at: &Iterate<OnHost>| {
            at.plan.is_some() && at.marginal.error * self.gain <= self.tolerance
        };
        self.chances > 0 && !after.is_some_and(is_last)
    }

    /// The way to the plan's own fixed point. It descends, as both have the same gradient here.
    fn direction(&mut self, at: &Iterate<OnHost>) -> Result<Option<Vec<f64>>> {
        let Some(plan) = &at.plan else { return Ok(None) };
        let descent = Descent {
            problem: OnHost { truncation: Some((plan, &at.state.transform)), ..self.problem },
            guide: &mut (),
            correction: None,
            tolerance: (PLAN_GAIN * at.marginal.error).max(self.tolerance / 2.0),
            budget: PLAN_BUDGET,
            progress: self.progress,
        };
        let (solved, _) = descent.run(at.state.transform.log_g.clone())?;
        Ok(Some(difference(&solved.transform.log_g, &at.state.transform.log_g)))
    }

    fn observe(&mut self, from: &Iterate<OnHost>, to: Option<&Iterate<OnHost>>) {
        match to.filter(|to| from.plan.is_some() && to.marginal.error < PROGRESS * self.least_error)
        {
            Some(to) => (self.chances, self.least_error) = (CHANCES, to.marginal.error),
            None => self.chances = self.chances.saturating_sub(1),
        }
        self.gain = to.map_or(self.gain, |to| to.marginal.error / from.marginal.error);
    }
}
