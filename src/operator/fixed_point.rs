//! The empirical fixed point g = C\[g\] (2.4).
//!
//! It minimises the convex semi-dual F(log g) = Σ aᵢ log D(Xᵢ) + Σ bⱼ log g(Yⱼ), whose gradient is
//! the error of the target marginal. The method is L-BFGS, preconditioned so that its first step
//! is Sinkhorn's. Its line search crosses the plateaus on which Sinkhorn's iteration sits for
//! thousands of steps, and annealing from a wider kernel keeps those plateaus short.

use super::quasi_newton::History;
use super::{Image, LogInterval, Marginal, Operator, log_normaliser};
use crate::numeric::{add_scaled, brief, dot, max, zip_with};
use crate::{Error, Result};

/// The ratio of successive variances in annealing.
const COOLING: f64 = 4.0;
/// Annealing starts where the product of the clouds' radii is at most this many variances.
const EASY_SPREAD: f64 = 32.0;
/// The marginal error at which annealing moves on.
const ANNEALING_TOLERANCE: f64 = 0.03;
const LINE_SEARCH_TRIALS: usize = 12;

/// When the fixed point has been found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FixedPointGoal {
    /// The marginal error above which it is a failure.
    pub tolerance: f64,
    /// The marginal error at which to stop.
    pub aim: f64,
    /// The most applications of the operator.
    pub budget: usize,
}

impl Default for FixedPointGoal {
    fn default() -> Self {
        Self { tolerance: 0.01, aim: 0.001, budget: 10_000 }
    }
}

impl FixedPointGoal {
    /// The accuracy that this needs of the [`Operator`].
    pub fn accuracy(&self) -> f64 {
        self.aim / 10.0
    }
}

/// A solution of g = C\[g\].
#[derive(Clone, Debug)]
pub struct FixedPoint {
    /// The potential, normalised so that Σ bⱼ/g(Yⱼ) = 1, and its image.
    pub image: Image,
    /// How close it came.
    pub marginal: Marginal,
    /// How often the operator was applied.
    pub iterations: usize,
}

impl Operator<'_> {
    /// Refuses a problem whose exponents are too large for an `f64` to resolve `tolerance`.
    pub(crate) fn check_resolution(&self, tolerance: f64) -> Result<()> {
        let (source, target) = (self.problem.source(), self.problem.target());
        let diameter =
            source.points().radius(&target.mean()) + target.points().radius(&target.mean());
        let finest = diameter * diameter / 2.0 * f64::EPSILON / (tolerance / 4.0);
        if self.problem.epsilon() < finest {
            return Err(Error::NotConverged(format!(
                "at distances of {}, rounding would hide a marginal error of {tolerance}. \
                 Try an epsilon above {}, or a larger tolerance",
                brief(diameter),
                brief(finest)
            )));
        }
        Ok(())
    }

    /// Solves g = C\[g\]. `progress` hears the count and the marginal error after each iteration.
    ///
    /// # Errors
    /// [`Error::NotConverged`] if the budget runs out, or an `f64` cannot resolve the tolerance.
    pub fn fixed_point(
        &self,
        goal: FixedPointGoal,
        progress: &dyn Fn(usize, f64),
    ) -> Result<FixedPoint> {
        let FixedPointGoal { tolerance, aim, budget } = goal;
        self.check_resolution(tolerance)?;
        // The margin keeps the result within its aim when it is checked with other rounding.
        let solved = anneal(self, 0.97 * aim, budget.max(1), progress);
        if solved.marginal.meets(tolerance) {
            return Ok(solved);
        }
        let more = if solved.iterations >= budget { "more iterations, " } else { "" };
        Err(Error::NotConverged(format!(
            "the fixed point did not reach the tolerance {tolerance}: {} after {} iterations. \
             Try {more}a larger epsilon or a larger tolerance",
            solved.marginal, solved.iterations
        )))
    }
}

/// The best potential found on the way to `tolerance`.
fn anneal(
    operator: &Operator,
    tolerance: f64,
    budget: usize,
    progress: &dyn Fn(usize, f64),
) -> FixedPoint {
    let problem = operator.problem();
    let (source, target) = (problem.source(), problem.target());
    let (source_mean, target_mean) = (source.mean(), target.mean());
    let spread = source.points().radius(&source_mean) * target.points().radius(&target_mean);
    let levels = (spread / (EASY_SPREAD * problem.epsilon())).log(COOLING).ceil().max(0.0) as i32;

    // Annealing follows variance × log g, which tends to a limit. It starts at the pure translation.
    let displacement = zip_with(&source_mean, &target_mean, |x, y| x - y);
    let translation = |y: &[f64]| dot(&displacement, &zip_with(y, &target_mean, |y, m| y - m));
    let mut guess: Vec<f64> = target.points().rows().map(translation).collect();
    let mut previous: Option<Vec<f64>> = None;
    let mut descent =
        Descent { operator, progress, variance: 0.0, budget: budget - 1, iterations: 0 };
    for level in (1..=levels).rev() {
        let variance = problem.epsilon() * COOLING.powi(level);
        if descent.iterations >= descent.budget {
            break;
        }
        let log_c = descent.solve(&guess, variance, ANNEALING_TOLERANCE).image.log_c;
        let solved: Vec<f64> = log_c.iter().map(|log| log * variance).collect();
        // The entropy's share of the potential is linear in the variance, so it extrapolates.
        guess = zip_with(&solved, previous.as_ref().unwrap_or(&solved), |now, then| {
            now + (now - then) / COOLING
        });
        previous = Some(solved);
    }
    descent.budget = budget;
    let Iterate { mut image, marginal, .. } = descent.solve(&guess, problem.epsilon(), tolerance);

    let shift = log_normaliser(target, &image.log_g);
    image.log_g.iter_mut().chain(&mut image.log_c).for_each(|log| *log += shift);
    image.log_d.iter_mut().chain(&mut image.log_d_clipped).for_each(|log| *log -= shift);
    FixedPoint { image, marginal, iterations: descent.iterations }
}

#[derive(Clone)]
struct Iterate {
    image: Image,
    marginal: Marginal,
    /// ∇F: the given minus the fitted weights.
    gradient: Vec<f64>,
}

struct Descent<'a> {
    operator: &'a Operator<'a>,
    progress: &'a dyn Fn(usize, f64),
    variance: f64,
    budget: usize,
    iterations: usize,
}

impl Descent<'_> {
    fn weights(&self) -> &[f64] {
        self.operator.problem().target().weights()
    }

    fn evaluate(&mut self, log_g: Vec<f64>) -> Iterate {
        let image = self.operator.apply_at(log_g, LogInterval::ALL, self.variance);
        let marginal = Marginal::of(&image, self.weights());
        let gradient = zip_with(&log_ratios(&image), self.weights(), |ratio, b| {
            -b * ratio.min(700.0).exp_m1()
        });
        self.iterations += 1;
        (self.progress)(self.iterations, marginal.error);
        Iterate { image, marginal, gradient }
    }

    /// The best iterate at one variance, starting from log g = `guess`/`variance`.
    fn solve(&mut self, guess: &[f64], variance: f64, tolerance: f64) -> Iterate {
        self.variance = variance;
        let mean = dot(guess, self.weights());
        let mut current =
            self.evaluate(guess.iter().map(|value| (value - mean) / variance).collect());
        let mut best = current.clone();
        let mut history = History::default();
        while !current.marginal.meets(tolerance) && self.iterations < self.budget {
            let direction = history.direction(&current.gradient, &self.preconditioner(&current));
            current = match self.line_search(&current, &direction, tolerance) {
                Some(next) => {
                    let step =
                        zip_with(&next.image.log_g, &current.image.log_g, |new, old| new - old);
                    history.record(
                        step,
                        zip_with(&next.gradient, &current.gradient, |new, old| new - old),
                    );
                    next
                }
                // Sinkhorn's own step always descends, unless rounding has the last word.
                None if history.is_empty() => break,
                None => {
                    history = History::default();
                    current
                }
            };
            let rank = |m: Marginal| (m.worst_ratio > Marginal::MAX_RATIO, m.error);
            if rank(current.marginal) < rank(best.marginal) {
                best = current.clone();
            }
        }
        best
    }

    /// The diagonal that turns −∇F into Sinkhorn's step, log C\[g\] − log g.
    fn preconditioner(&self, at: &Iterate) -> Vec<f64> {
        zip_with(&log_ratios(&at.image), self.weights(), |ratio, b| {
            let gain = if ratio == 0.0 { 1.0 } else { ratio / ratio.min(700.0).exp_m1() };
            gain / b.max(1e-290)
        })
    }

    /// A point along `direction` that meets Wolfe's conditions, or failing that, one that is lower.
    fn line_search(
        &mut self,
        start: &Iterate,
        direction: &[f64],
        tolerance: f64,
    ) -> Option<Iterate> {
        let start_slope = dot(&start.gradient, direction);
        if start_slope.is_nan() || start_slope >= 0.0 {
            return None;
        }
        let reach = direction.iter().fold(0.0, |reach: f64, entry| reach.max(entry.abs()));
        let sinkhorn_reach =
            max(&log_ratios(&start.image).iter().map(|r| r.abs()).collect::<Vec<_>>());
        let mut length = ((sinkhorn_reach + 30.0) / reach).min(1.0);
        let (mut short, mut long, mut lower) = (0.0, f64::INFINITY, None);
        for _ in 0..LINE_SEARCH_TRIALS.min(self.budget - self.iterations) {
            let mut log_g = start.image.log_g.clone();
            add_scaled(&mut log_g, length, direction);
            let trial = self.evaluate(log_g);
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
                (short, lower) = (length, Some(trial));
            } else {
                long = length;
            }
            length = if long.is_infinite() {
                4.0 * length
            } else {
                short + (long - short) * (start_slope / (start_slope - slope)).clamp(0.1, 0.5)
            };
        }
        lower
    }

    /// F(to) − F(from).
    fn rise(&self, from: &Iterate, to: &Iterate) -> f64 {
        let change = |new: &[f64], old: &[f64]| zip_with(new, old, |new, old| new - old);
        dot(self.operator.problem().source().weights(), &change(&to.image.log_d, &from.image.log_d))
            + dot(self.weights(), &change(&to.image.log_g, &from.image.log_g))
    }
}

fn log_ratios(image: &Image) -> Vec<f64> {
    zip_with(&image.log_c, &image.log_g, |c, g| c - g)
}
