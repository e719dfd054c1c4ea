//! [Descent](super::descent) at a falling sequence of variances, which keeps the plateaus of each short.
//!
//! The levels that [landmarks](super::coarse) resolve are left to them.

use super::coarse::Coarse;
use super::descent::Descent;
use super::{FixedPoint, GaussianGuess, Operator, log_normaliser};
use crate::Problem;
use crate::numeric::{dot, zip_with};

/// The ratio of successive variances.
const COOLING: f64 = 4.0;
/// Annealing starts where the product of the clouds' radii is at most this many variances
/// for each dimension, up to 16: the more there are, the less of that product a pair attains.
const EASY_SPREAD: f64 = 64.0;
/// At this τₛτₜ or below, annealing costs more than it saves.
const FAST_CONTRACTION: f64 = 0.99;
/// The marginal error at which annealing moves on.
const ANNEALING_TOLERANCE: f64 = 0.03;

/// How many levels lie above the variance `last`.
fn level_count(problem: &Problem, last: f64) -> i32 {
    // A relaxed iteration contracts by τₛτₜ whatever the variance, so it has no long plateaus.
    if problem.relaxation().source * problem.relaxation().target <= FAST_CONTRACTION {
        return 0;
    }
    let spread = problem.source().radius() * problem.target().radius();
    let easy = EASY_SPREAD * problem.dim().min(16) as f64 * last;
    (spread / easy).log(COOLING).ceil().max(0.0) as i32
}

/// The best potential found on the way to `tolerance`, for a kernel of the variance `last`.
pub(super) fn anneal(
    operator: &Operator,
    last: f64,
    tolerance: f64,
    budget: usize,
    progress: &dyn Fn(usize, f64),
) -> FixedPoint {
    let (problem, target) = (operator.problem(), operator.problem().target());
    let (coarse, variance_at) = (Coarse::new(operator), |level| last * COOLING.powi(level));
    let is_resolved = |level| coarse.as_ref().is_some_and(|it| it.resolves(variance_at(level)));
    let levels = if is_resolved(0) { 0 } else { level_count(problem, last) };
    let levels = (0..levels).find(|&level| is_resolved(level)).unwrap_or(levels);

    // Annealing follows variance × log g, which tends to a limit.
    let mut guess = match &coarse {
        Some(coarse) => coarse.guess(variance_at(levels)),
        None => GaussianGuess::new(problem, variance_at(levels)).values(target.points()),
    };
    let mut previous: Option<Vec<f64>> = None;
    let mut descent = Descent {
        operator,
        progress,
        variance: 0.0,
        budget: budget - 1,
        iterations: 0,
        stand_in: None,
        coarse: coarse.as_ref(),
    };
    let solve = |descent: &mut Descent, guess: &[f64], variance: f64, tolerance: f64| {
        descent.variance = variance;
        let mean = dot(guess, target.weights());
        descent.solve(guess.iter().map(|value| (value - mean) / variance).collect(), tolerance)
    };
    for variance in (1..=levels).rev().map(variance_at) {
        if descent.iterations >= descent.budget {
            break;
        }
        let (image, _) = solve(&mut descent, &guess, variance, ANNEALING_TOLERANCE);
        let solved = zip_with(&image.log_g, &image.log_c, |g, c| {
            variance * (g + problem.relaxation().target * (c - g))
        });
        // The entropy's share of the potential is linear in the variance, so it extrapolates.
        guess = zip_with(&solved, previous.as_ref().unwrap_or(&solved), |now, then| {
            now + (now - then) / COOLING
        });
        previous = Some(solved);
    }
    descent.budget = budget;
    let (mut image, marginal) = solve(&mut descent, &guess, last, tolerance);

    let shift = log_normaliser(target, &image.log_g);
    image.log_g.iter_mut().chain(&mut image.log_c).for_each(|log| *log += shift);
    image.log_d.iter_mut().chain(&mut image.log_d_clipped).for_each(|log| *log -= shift);
    FixedPoint { image, marginal, iterations: descent.iterations }
}
