//! Descent on the semi-dual, at one variance.
//!
//! The fixed point minimises the convex F(log g) = Σ aᵢ log D(Xᵢ) + Σ bⱼ log g(Yⱼ), whose gradient is
//! the error of the target marginal. Relaxing a marginal turns its mean into a soft maximum.
//!
//! Directions come from L-BFGS, whose first step is Sinkhorn's plus [Newton's between
//! landmarks](super::coarse); or, where the kernel is too narrow for those, from balancing a sparse
//! stand-in for the plan. A line search crosses the plateaus on which Sinkhorn's iteration sits for
//! thousands of steps.

use super::coarse::Coarse;
use super::quasi_newton::History;
use super::{Image, LogInterval, Marginal, Operator};
use crate::kernel::SparsePlan;
use crate::numeric::{add_scaled, dot, max_magnitude, zip_with};

const LINE_SEARCH_TRIALS: usize = 12;
/// The first trial goes at most this much further in log g than Sinkhorn's step.
const EXTRA_REACH: f64 = 30.0;
/// A weight below this leaves no trace in F, so its point just takes Sinkhorn's step.
const WEIGHTLESS: f64 = 1e-200;
/// A point with this share of the average weight is light, and lost if its weight is off by that factor.
const LIGHT: f64 = 1e-3;
const LOST: f64 = 1e6;
/// The change of a log wanted weight in one step below which a relaxed target counts as steady.
const STEADY_WEIGHTS: f64 = 0.1;
/// Iterations on one stand-in.
const SPARSE_BUDGET: usize = 60;
/// How often a stand-in may be missing, or fail to halve the error, before L-BFGS takes over.
const SPARSE_CHANCES: usize = 4;

pub(super) struct Iterate {
    pub image: Image,
    pub marginal: Marginal,
    /// The weights that the target should have.
    wanted: Vec<f64>,
    /// ∇F: the wanted minus the fitted weights.
    gradient: Vec<f64>,
    plan: Option<SparsePlan>,
}

impl Iterate {
    fn has_lost_a_light_point(&self) -> bool {
        let (Image { log_g, log_c, .. }, light) = (&self.image, LIGHT / self.wanted.len() as f64);
        let is_lost = |j: usize| self.wanted[j] < light && (log_c[j] - log_g[j]).abs() > LOST.ln();
        self.marginal.worst_ratio > LOST && (0..log_g.len()).any(is_lost)
    }
}

pub(super) struct Descent<'a> {
    pub operator: &'a Operator<'a>,
    pub progress: &'a dyn Fn(usize, f64),
    pub variance: f64,
    pub budget: usize,
    pub iterations: usize,
    /// What to use in place of the operator, and the image at which it was taken.
    pub stand_in: Option<(&'a SparsePlan, &'a Image)>,
    pub coarse: Option<&'a Coarse<'a>>,
}

impl Descent<'_> {
    /// The best iterate on the way from `log_g` to `tolerance`.
    pub fn solve(&mut self, log_g: Vec<f64>, tolerance: f64) -> (Image, Marginal) {
        let is_guided = self.coarse.is_some_and(|coarse| coarse.is_best_guide(self.variance));
        let mut chances = if self.stand_in.is_some() || is_guided { 0 } else { SPARSE_CHANCES };
        let mut current = self.evaluate(log_g, chances > 0);
        let mut best = (current.image.clone(), current.marginal);
        let (mut history, mut gain, mut is_lost) = (History::default(), 1.0, false);
        while !current.marginal.meets(tolerance) && self.iterations < self.budget {
            // F cannot see light points that are wrong, but Sinkhorn's step mends them. And while
            // relaxed weights move fast, secants go stale at once, but that step contracts by τ.
            is_lost = !is_lost && current.plan.is_none() && current.has_lost_a_light_point();
            let relaxation = self.operator.problem().relaxation();
            let softness = 1.0 / relaxation.source.min(relaxation.target) - 1.0;
            let is_unsteady =
                is_lost || softness * current.marginal.worst_ratio.ln() > STEADY_WEIGHTS;
            let next = if is_unsteady || (current.marginal.error <= tolerance && history.is_empty())
            {
                Some(self.evaluate(
                    zip_with(&current.image.log_g, &self.sinkhorn_step(&current), |g, step| {
                        g + step
                    }),
                    chances > 0,
                ))
            } else {
                let direction = match &current.plan {
                    Some(plan) => self.sparse_direction(plan, &current, tolerance),
                    None => self.quasi_newton_direction(&history, &current),
                };
                // A step that gains as much as the last one did will need no plan after it.
                let is_last = current.plan.is_some() && current.marginal.error * gain <= tolerance;
                self.line_search(&current, &direction, tolerance, chances > 0 && !is_last)
            };
            let had_plan = current.plan.is_some();
            if !had_plan
                || next
                    .as_ref()
                    .is_none_or(|next| next.marginal.error > current.marginal.error / 2.0)
            {
                chances = chances.saturating_sub(1);
            }
            let Some(next) = next else {
                // Sinkhorn's own step always descends, unless rounding has the last word.
                if history.is_empty() && !had_plan && self.coarse.take().is_none() {
                    break;
                }
                history = History::default();
                current.plan = None;
                continue;
            };
            let is_stuck = next.marginal.error <= tolerance
                && next.marginal.worst_ratio > 0.99 * current.marginal.worst_ratio;
            if is_unsteady || (is_stuck && !history.is_empty()) {
                history = History::default();
            } else {
                history.record(
                    difference(&next.image.log_g, &current.image.log_g),
                    difference(&next.gradient, &current.gradient),
                );
            }
            gain = next.marginal.error / current.marginal.error;
            current = next;
            let rank =
                |marginal: Marginal| (marginal.worst_ratio > Marginal::MAX_RATIO, marginal.error);
            if rank(current.marginal) < rank(best.1) {
                best = (current.image.clone(), current.marginal);
            }
        }
        best
    }

    fn evaluate(&mut self, log_g: Vec<f64>, keep_plan: bool) -> Iterate {
        let (image, plan) = match self.stand_in {
            Some((plan, base)) => (self.operator.apply_sparse(plan, base, log_g), None),
            None => self.operator.apply_at(log_g, LogInterval::ALL, self.variance, keep_plan),
        };
        let wanted = self.operator.wanted_weights(&image.log_g);
        let (marginal, gradient) = Marginal::with_shortfalls(&image, &wanted);
        self.iterations += 1;
        (self.progress)(self.iterations, marginal.error);
        Iterate { image, marginal, wanted, gradient, plan }
    }

    fn sinkhorn_step(&self, at: &Iterate) -> Vec<f64> {
        let damping = self.operator.problem().relaxation().target;
        zip_with(&at.image.log_c, &at.image.log_g, |c, g| damping * (c - g))
    }

    fn quasi_newton_direction(&self, history: &History, at: &Iterate) -> Vec<f64> {
        let steps = self.sinkhorn_step(at);
        // The diagonal that turns −∇F into Sinkhorn's step.
        let gain = |j: usize| {
            if at.gradient[j] == 0.0 || at.wanted[j] < WEIGHTLESS {
                0.0
            } else {
                -steps[j] / at.gradient[j]
            }
        };
        let mut direction = history.direction(&at.gradient, |excess| {
            let mut step: Vec<f64> = (0..steps.len()).map(|j| gain(j) * excess[j]).collect();
            if let Some(coarse) = self.coarse {
                add_scaled(&mut step, 1.0, &coarse.correction(excess, self.variance));
            }
            step
        });
        (0..steps.len())
            .filter(|&j| at.wanted[j] < WEIGHTLESS)
            .for_each(|j| direction[j] = steps[j]);
        direction
    }

    /// The way to the stand-in's own fixed point. It descends, as both have the same gradient here.
    fn sparse_direction(&self, plan: &SparsePlan, at: &Iterate, tolerance: f64) -> Vec<f64> {
        let stand_in = Some((plan, &at.image));
        let mut inner = Descent {
            progress: &|_, _| {},
            budget: SPARSE_BUDGET,
            iterations: 0,
            stand_in,
            coarse: None,
            ..*self
        };
        let (solved, _) =
            inner.solve(at.image.log_g.clone(), (at.marginal.error / 20.0).max(tolerance / 2.0));
        difference(&solved.log_g, &at.image.log_g)
    }

    /// A point along `direction` that meets Wolfe's conditions, or failing that, one that is lower.
    fn line_search(
        &mut self,
        start: &Iterate,
        direction: &[f64],
        tolerance: f64,
        keep_plan: bool,
    ) -> Option<Iterate> {
        let start_slope = dot(&start.gradient, direction);
        if start_slope.is_nan() || start_slope >= 0.0 {
            return None;
        }
        let reach = max_magnitude(direction);
        let mut length =
            ((max_magnitude(&self.sinkhorn_step(start)) + EXTRA_REACH) / reach).min(1.0);
        let (mut short, mut long, mut lower) = (0.0, f64::INFINITY, None);
        for _ in 0..LINE_SEARCH_TRIALS.min(self.budget - self.iterations) {
            let mut log_g = start.image.log_g.clone();
            add_scaled(&mut log_g, length, direction);
            let trial = self.evaluate(log_g, keep_plan);
            let slope = dot(&trial.gradient, direction);
            // F is convex, so a slope that is still negative proves a descent. Over a short step
            // F is quadratic too, and the slopes say more than its values, which drown in rounding.
            let descends = slope <= 0.0
                || if length * reach < 0.5 {
                    slope < -0.9 * start_slope
                } else {
                    self.rise(start, &trial) < 0.0
                };
            if trial.marginal.meets(tolerance) || (descends && slope >= 0.95 * start_slope) {
                return Some(trial);
            }
            if descends {
                (short, lower) = (length, Some(Iterate { plan: None, ..trial }));
            } else {
                long = length;
            }
            // F cannot see light points, which could be carried off until rounding drowns log g.
            if long.is_infinite() && length * reach > self.widest_range() {
                break;
            }
            length = if long.is_infinite() {
                4.0 * length
            } else {
                short + (long - short) * (start_slope / (start_slope - slope)).clamp(0.1, 0.5)
            };
        }
        lower
    }

    /// About the most by which log g can differ between two points at the fixed point.
    fn widest_range(&self) -> f64 {
        self.operator.diameter().powi(2) / self.variance - WEIGHTLESS.ln()
    }

    /// F(to) − F(from).
    fn rise(&self, from: &Iterate, to: &Iterate) -> f64 {
        let soft_mean = |weights: &[f64], changes: Vec<f64>, softness: f64| match softness > 0.0 {
            true => {
                dot(
                    weights,
                    &changes
                        .iter()
                        .map(|change| (softness * change).exp_m1())
                        .collect::<Vec<f64>>(),
                )
                .ln_1p()
                    / softness
            }
            false => dot(weights, &changes),
        };
        let (problem, relaxation) = (self.operator.problem(), self.operator.problem().relaxation());
        soft_mean(
            &problem.fitted_source_weights(&from.image.log_d),
            difference(&to.image.log_d, &from.image.log_d),
            1.0 - relaxation.source,
        ) + soft_mean(
            &from.wanted,
            difference(&to.image.log_g, &from.image.log_g),
            1.0 / relaxation.target - 1.0,
        )
    }
}

fn difference(new: &[f64], old: &[f64]) -> Vec<f64> {
    zip_with(new, old, |new, old| new - old)
}
