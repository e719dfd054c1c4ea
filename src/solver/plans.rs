//! The fixed point of a sampled plan leads the descent on the full kernel, for as long as that helps.

use super::descent::{Descent, Guide};
use super::on_host::OnHost;
use super::semi_dual::Iterate;
use crate::Result;
use crate::kernel::SampledPlan;
use crate::numeric::difference;
use crate::operator::Marginal;

/// Evaluations of one sampled plan. They cost about six of the full kernel.
const PLAN_BUDGET: usize = 60;
/// A plan is solved to this share of the error, since it holds only near where it was taken.
const PLAN_GAIN: f64 = 0.03;
/// It is solved to no less than this share of the goal.
const AIM: f64 = 0.4;
/// After so many steps in which no plan has led to this share of the least error, they rest for some steps.
/// To give them up for good would leave a near assignment to crawl for thousands.
const CHANCES: usize = 10;
const PROGRESS: f64 = 0.9;
const REST: usize = 30;
/// After a plan's step, Sinkhorn's lowers the error by about this factor.
const SMOOTHING: f64 = 2.3;

pub(super) struct Plans<'a> {
    problem: OnHost<'a>,
    goal: Marginal,
    /// Hears of each evaluation of a plan.
    progress: &'a dyn Fn(f64) -> Result<()>,
    /// The steps since a plan last led to progress.
    misses: usize,
    /// The factor by which the last step lowered the error.
    gain: f64,
    least_error: f64,
    /// Whether the latest step is a plan's, and whether it is expected to be the last.
    is_leading: bool,
    is_ending: bool,
}

impl<'a> Plans<'a> {
    pub fn new(
        problem: OnHost<'a>,
        goal: Marginal,
        progress: &'a dyn Fn(f64) -> Result<()>,
    ) -> Self {
        Self {
            problem,
            goal,
            progress,
            misses: 0,
            is_leading: false,
            is_ending: false,
            gain: 1.0,
            least_error: f64::INFINITY,
        }
    }
}

impl<'a> Guide<OnHost<'a>> for Plans<'a> {
    /// A step that gains as much as the last one did will need no plan after it.
    fn wants_plan(&self, after: Option<&Iterate<OnHost<'a>>>) -> bool {
        let is_last = |at: &Iterate<OnHost<'a>>| {
            self.is_leading && at.marginal.error * self.gain <= self.goal.error
        };
        self.misses < CHANCES && !self.is_ending && !after.is_some_and(is_last)
    }

    /// What a plan's step leaves is mostly the noise of its sample, which differs from point to point.
    fn expects_the_end(&self, at: &Iterate<OnHost<'a>>) -> bool {
        self.is_leading
            && at.marginal.error <= SMOOTHING * self.goal.error
            && at.marginal.worst_ratio <= self.goal.worst_ratio.powi(2)
    }

    /// The way to the plan's own fixed point. It descends, as both have the same gradient here.
    fn direction(
        &mut self,
        at: &Iterate<OnHost<'a>>,
        plan: Option<SampledPlan>,
    ) -> Result<Option<Vec<f64>>> {
        (self.is_ending, self.is_leading) = (self.expects_the_end(at), plan.is_some());
        let Some(plan) = &plan else { return Ok(None) };
        let descent = Descent {
            problem: OnHost { sample: Some((plan, &at.state.transform)), ..self.problem },
            guide: &mut (),
            correction: None,
            goal: Marginal {
                error: (PLAN_GAIN * at.marginal.error).max(self.goal.error * AIM),
                ..self.goal
            },
            budget: PLAN_BUDGET,
            progress: self.progress,
        };
        let solved = descent.run(at.state.transform.log_g.clone())?.state;
        Ok(Some(difference(&solved.transform.log_g, &at.state.transform.log_g)))
    }

    fn observe(&mut self, from: &Iterate<OnHost<'a>>, to: Option<&Iterate<OnHost<'a>>>) {
        // Once the error is met, only plans can lead single points off their plateaus.
        let is_progress =
            |error: f64| error < PROGRESS * self.least_error || error <= self.goal.error;
        match to.filter(|to| self.is_leading && is_progress(to.marginal.error)) {
            Some(to) => {
                (self.misses, self.least_error) = (0, to.marginal.error.min(self.least_error))
            }
            None if self.misses + 1 == CHANCES + REST => {
                (self.misses, self.least_error) = (0, f64::INFINITY)
            }
            None => self.misses += 1,
        }
        self.gain = to.map_or(self.gain, |to| to.marginal.error / from.marginal.error);
    }
}
