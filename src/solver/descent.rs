//! The one descent: L-BFGS whose first step is Sinkhorn's, with a line search that crosses the plateaus
//! on which Sinkhorn's iteration sits for thousands of steps.

use super::quasi_newton::History;
use super::semi_dual::{Iterate, SemiDual, WEIGHTLESS};
use crate::Result;
use crate::numeric::{add_scaled, difference, dot, max_magnitude, zip_with};
use crate::operator::{Marginal, Transform};

/// Lengthening by four each time, these reach 10⁷ times the first trial.
const LINE_SEARCH_TRIALS: usize = 12;
/// The first trial goes at most this much further in log g than Sinkhorn's step. Further on, any term that
/// the direction was built from has become negligible.
const EXTRA_REACH: f64 = 30.0;

/// Cheap knowledge of where the fixed point is. By default there is none.
pub(super) trait Guide {
    /// Whether the iterate that follows `after` should come with a truncated plan.
    fn wants_plan(&self, _after: Option<&Iterate>) -> bool {
        false
    }

    /// A direction of its own.
    fn direction(&mut self, _at: &Iterate) -> Result<Option<Vec<f64>>> {
        Ok(None)
    }

    /// Adds to the `step` that Sinkhorn would take against some `excess` of mass.
    fn precondition(&self, _excess: &[f64], _step: &mut [f64]) -> Result<()> {
        Ok(())
    }

    /// Hears where a step led, if anywhere.
    fn observe(&mut self, _from: &Iterate, _to: Option<&Iterate>) {}

    /// Stops preconditioning, and tells whether it had been.
    fn withdraw(&mut self) -> bool {
        false
    }
}

impl Guide for () {}

pub(super) struct Descent<'a> {
    pub problem: SemiDual<'a>,
    pub guide: &'a mut dyn Guide,
    pub tolerance: f64,
    /// The evaluations that are left.
    pub budget: usize,
    /// Hears the marginal error of each evaluation. An error that it returns ends the descent.
    pub progress: &'a dyn Fn(f64) -> Result<()>,
}

impl Descent<'_> {
    /// The best iterate on the way from `log_g`.
    pub fn run(mut self, log_g: Vec<f64>) -> Result<(Transform, Marginal)> {
        let mut current = self.evaluate(log_g, None)?;
        let mut best = (current.transform.clone(), current.marginal);
        let (mut history, mut is_mending) = (History::default(), false);
        while !current.marginal.meets(self.tolerance) && self.budget > 0 {
            is_mending = !is_mending && current.plan.is_none() && current.has_lost_a_light_point();
            let is_plain =
                is_mending || (current.plan.is_none() && self.problem.is_unsteady(&current));
            let next = self.step(&current, (!is_plain).then_some(&history))?;
            self.guide.observe(&current, next.as_ref());
            let Some(next) = next else {
                // Sinkhorn's own direction always descends, unless rounding has the last word.
                if current.plan.take().is_none() && history.is_empty() && !self.guide.withdraw() {
                    break;
                }
                history.clear();
                continue;
            };
            let is_stuck = next.marginal.error <= self.tolerance
                && next.marginal.worst_ratio > 0.99 * current.marginal.worst_ratio;
            if is_plain || (is_stuck && !history.is_empty()) {
                history.clear();
            } else {
                let step = difference(&next.transform.log_g, &current.transform.log_g);
                history.record(step, difference(&next.gradient, &current.gradient));
            }
            current = next;
            if current.marginal.is_better_than(best.1) {
                best = (current.transform.clone(), current.marginal);
            }
        }
        Ok(best)
    }

    fn evaluate(&mut self, log_g: Vec<f64>, after: Option<&Iterate>) -> Result<Iterate> {
        let iterate = self.problem.evaluate(log_g, self.guide.wants_plan(after))?;
        self.budget = self.budget.saturating_sub(1);
        (self.progress)(iterate.marginal.error)?;
        Ok(iterate)
    }

    /// Sinkhorn's own step if there is no `history`, or if only single points are still off.
    fn step(&mut self, at: &Iterate, history: Option<&History>) -> Result<Option<Iterate>> {
        let sinkhorn = self.problem.sinkhorn_step(&at.transform);
        let Some(history) =
            history.filter(|it| at.marginal.error > self.tolerance || !it.is_empty())
        else {
            let log_g = zip_with(&at.transform.log_g, &sinkhorn, |g, step| g + step);
            return self.evaluate(log_g, None).map(Some);
        };
        let direction = match self.guide.direction(at)? {
            Some(direction) => direction,
            None => self.quasi_newton_direction(at, history, &sinkhorn)?,
        };
        self.line_search(at, &direction, max_magnitude(&sinkhorn) + EXTRA_REACH)
    }

    fn quasi_newton_direction(
        &self,
        at: &Iterate,
        history: &History,
        sinkhorn: &[f64],
    ) -> Result<Vec<f64>> {
        let is_weightless = |j: usize| at.wanted[j] < WEIGHTLESS;
        // The diagonal that turns −∇F into Sinkhorn's step.
        let gain = |j: usize| {
            if at.gradient[j] == 0.0 || is_weightless(j) {
                0.0
            } else {
                -sinkhorn[j] / at.gradient[j]
            }
        };
        let mut direction = history.direction(&at.gradient, |excess| {
            let mut step: Vec<f64> = (0..excess.len()).map(|j| gain(j) * excess[j]).collect();
            self.guide.precondition(excess, &mut step).map(|()| step)
        })?;
        (0..sinkhorn.len()).filter(|&j| is_weightless(j)).for_each(|j| direction[j] = sinkhorn[j]);
        Ok(direction)
    }

    /// A point along `direction` that meets Wolfe's conditions, or failing that, one that is lower.
    fn line_search(
        &mut self,
        start: &Iterate,
        direction: &[f64],
        first_reach: f64,
    ) -> Result<Option<Iterate>> {
        let start_slope = dot(&start.gradient, direction);
        if start_slope.is_nan() || start_slope >= 0.0 {
            return Ok(None);
        }
        let reach = max_magnitude(direction);
        let mut length = (first_reach / reach).min(1.0);
        let (mut short, mut long, mut lower) = (0.0, f64::INFINITY, None);
        for _ in 0..LINE_SEARCH_TRIALS.min(self.budget) {
            let mut log_g = start.transform.log_g.clone();
            add_scaled(&mut log_g, length, direction);
            let trial = self.evaluate(log_g, Some(start))?;
            let slope = dot(&trial.gradient, direction);
            // F is convex, so a slope that is still negative proves a descent. Over a short step
            // F is quadratic too, and the slopes say more than its values, which drown in rounding.
            let descends = slope <= 0.0
                || match length * reach < 0.5 {
                    true => slope < -0.9 * start_slope,
                    false => self.problem.rise(start, &trial) < 0.0,
                };
            if trial.marginal.meets(self.tolerance) || (descends && slope >= 0.95 * start_slope) {
                return Ok(Some(trial));
            }
            if descends {
                (short, lower) = (length, Some(Iterate { plan: None, ..trial }));
            } else {
                long = length;
            }
            // F cannot see light points, which could be carried off until rounding drowns log g.
            if long.is_infinite() && length * reach > self.problem.widest_range() {
                break;
            }
            length = match long.is_infinite() {
                true => 4.0 * length,
                false => {
                    short + (long - short) * (start_slope / (start_slope - slope)).clamp(0.1, 0.5)
                }
            };
        }
        Ok(lower)
    }
}
