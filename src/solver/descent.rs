//! The one descent: L-BFGS whose first step is Sinkhorn's, with a line search that crosses the plateaus
//! on which Sinkhorn's iteration sits for thousands of steps.

use super::quasi_newton::History;
use super::semi_dual::{Iterate, SemiDual};
use crate::Result;
use crate::kernel::SampledPlan;
use crate::operator::Marginal;

/// Lengthening by four each time, these reach 10⁷ times the first trial.
const LINE_SEARCH_TRIALS: usize = 12;
/// The first trial goes at most this much further in log g than Sinkhorn's step. Further on, any term that
/// the direction was built from has become negligible.
const EXTRA_REACH: f64 = 30.0;

/// Sampled plans, which lead the way while they help. By default there are none.
pub(super) trait Guide<P: SemiDual> {
    /// Whether the iterate that follows `after` should come with a plan.
    fn wants_plan(&self, _after: Option<&Iterate<P>>) -> bool {
        false
    }

    /// Whether Sinkhorn's own step is likely to be the last.
    fn expects_the_end(&self, _at: &Iterate<P>) -> bool {
        false
    }

    /// A direction of its own. It is asked before each step, with a plan only if a direction is wanted.
    fn direction(
        &mut self,
        _at: &Iterate<P>,
        _plan: Option<SampledPlan>,
    ) -> Result<Option<P::Vector>> {
        Ok(None)
    }

    /// Hears where a step led, if anywhere.
    fn observe(&mut self, _from: &Iterate<P>, _to: Option<&Iterate<P>>) {}
}

impl<P: SemiDual> Guide<P> for () {}

/// What Newton's step between landmarks adds to Sinkhorn's, against some excess of mass.
pub(super) type Correction<'a, V> = &'a dyn Fn(&V) -> Result<V>;

/// The best iterate of a descent.
pub(super) struct Solved<State> {
    pub state: State,
    pub marginal: Marginal,
    /// The iterate before it, if Sinkhorn's own step led from there.
    pub before: Option<State>,
}

pub(super) struct Descent<'a, P: SemiDual> {
    pub problem: P,
    pub guide: &'a mut dyn Guide<P>,
    pub correction: Option<Correction<'a, P::Vector>>,
    pub goal: Marginal,
    /// The evaluations that are left.
    pub budget: usize,
    /// Hears the marginal error of each evaluation. An error that it returns ends the descent.
    pub progress: &'a dyn Fn(f64) -> Result<()>,
}

impl<P: SemiDual> Descent<'_, P> {
    /// The best iterate on the way from `log_g`.
    pub fn run(mut self, log_g: P::Vector) -> Result<Solved<P::State>> {
        let mut current = self.evaluate(log_g, None)?;
        let mut best =
            Solved { state: current.state.clone(), marginal: current.marginal, before: None };
        let (mut history, mut is_mending) = (History::new(), false);
        while !self.is_over(&current) {
            is_mending = !is_mending && current.plan.is_none() && current.has_lost_a_light_point;
            let is_plain = is_mending
                || self.guide.expects_the_end(&current)
                || (current.plan.is_none() && self.problem.is_unsteady(&current));
            // Where only single points are still off, Sinkhorn's step mends them until it is stuck.
            let is_own =
                is_plain || (current.marginal.error <= self.goal.error && history.is_empty());
            let had_plan = current.plan.is_some();
            let next = self.step(&mut current, (!is_own).then_some(&history))?;
            self.guide.observe(&current, next.as_ref());
            let Some(next) = next else {
                // Sinkhorn's own direction always descends, unless rounding has the last word.
                if !had_plan && history.is_empty() && self.correction.take().is_none() {
                    break;
                }
                history.clear();
                continue;
            };
            let is_stuck = next.marginal.error <= self.goal.error
                && next.marginal.worst_ratio > 0.99 * current.marginal.worst_ratio;
            if is_plain || (is_stuck && !history.is_empty()) {
                history.clear();
            } else if !self.is_over(&next) {
                let change = |to, from| self.problem.combination(&[(1.0, to), (-1.0, from)]);
                let step = change(P::log_g(&next.state), P::log_g(&current.state))?;
                let secant = [step, change(&next.gradient, &current.gradient)?];
                history.record(&self.problem, secant, &next.gradient)?;
            }
            let before = std::mem::replace(&mut current, next).state;
            if current.marginal.is_better_than(best.marginal, self.goal) {
                let (state, marginal) = (current.state.clone(), current.marginal);
                best = Solved { state, marginal, before: is_own.then_some(before) };
            }
        }
        Ok(best)
    }

    fn is_over(&self, at: &Iterate<P>) -> bool {
        at.marginal.is_within(self.goal) || self.budget == 0
    }

    /// A line search gives the iterate that it began at, and its direction.
    fn evaluate(
        &mut self,
        log_g: P::Vector,
        search: Option<(&Iterate<P>, &P::Vector)>,
    ) -> Result<Iterate<P>> {
        let (after, direction) = search.unzip();
        let iterate = self.problem.evaluate(log_g, direction, self.guide.wants_plan(after))?;
        self.budget = self.budget.saturating_sub(1);
        (self.progress)(iterate.marginal.error)?;
        Ok(iterate)
    }

    /// Sinkhorn's own step if there is no `history`.
    fn step(
        &mut self,
        at: &mut Iterate<P>,
        history: Option<&History<P>>,
    ) -> Result<Option<Iterate<P>>> {
        // A plan is large, so it goes before the next one comes.
        let plan = at.plan.take();
        let guided = self.guide.direction(at, plan.filter(|_| history.is_some()))?;
        let Some(history) = history else {
            let log_g =
                self.problem.combination(&[(1.0, P::log_g(&at.state)), (1.0, &at.sinkhorn)])?;
            return self.evaluate(log_g, None).map(Some);
        };
        let direction = match guided {
            Some(direction) => direction,
            None => self.quasi_newton_direction(at, history)?,
        };
        self.line_search(at, &direction)
    }

    fn quasi_newton_direction(&self, at: &Iterate<P>, history: &History<P>) -> Result<P::Vector> {
        let mut direction = history.direction(&self.problem, &at.gradient, |excess| {
            let correction = self.correction.filter(|_| at.marginal.error > self.goal.error);
            let correction = correction.map(|correction| correction(excess)).transpose()?;
            self.problem.precondition(at, excess, correction)
        })?;
        self.problem.move_weightless(at, &mut direction).map(|()| direction)
    }

    /// A point along `direction` that meets Wolfe's conditions, or failing that, one that is lower.
    fn line_search(
        &mut self,
        start: &Iterate<P>,
        direction: &P::Vector,
    ) -> Result<Option<Iterate<P>>> {
        let [start_slope, reach] = self.problem.slope_and_reach(start, direction)?;
        if start_slope.is_nan() || start_slope >= 0.0 {
            return Ok(None);
        }
        let mut length = ((start.sinkhorn_reach + EXTRA_REACH) / reach).min(1.0);
        let (mut short, mut long, mut lower) = (0.0, f64::INFINITY, None);
        for _ in 0..LINE_SEARCH_TRIALS.min(self.budget) {
            let log_g =
                self.problem.combination(&[(1.0, P::log_g(&start.state)), (length, direction)])?;
            let trial = self.evaluate(log_g, Some((start, direction)))?;
            let slope = trial.slope;
            // F is convex, so a slope that is still negative proves a descent. Over a short step
            // F is quadratic too, and the slopes say more than its values, which drown in rounding.
            let descends = slope <= 0.0
                || match length * reach < 0.5 {
                    true => slope < -0.9 * start_slope,
                    false => self.problem.rise(&start.state, &trial.state)? < 0.0,
                };
            if trial.marginal.is_within(self.goal) || (descends && slope >= 0.95 * start_slope) {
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
