//! The scales and the variances that a solution passes through.
//!
//! The problem between landmarks is solved first, in the same way, and gives the start. Where they
//! cannot resolve the kernel, the variance falls in stages, which keeps the plateaus of each short.

use std::cell::{Cell, OnceCell};

use super::coarse::Coarse;
use super::descent::Solved;
use super::guess::GaussianGuess;
use super::newton::Newton;
use super::on_host::sinkhorn_step;
use super::stage::{Landmarks, Solver, Stage, once};
use crate::numeric::{add_scaled, dot, median, squared_distance, zip_with};
use crate::operator::{Marginal, Transform};
use crate::{Cloud, Problem, Result};

/// The ratio of successive variances. The errors that a stage leaves grow by as much in the next.
const COOLING: f64 = 4.0;
/// A descent needs no annealing where the product of the clouds' radii is at most this many variances
/// for each dimension, up to 16: the more there are, the less of that product a pair attains.
const EASY_SPREAD: f64 = 64.0;
/// At this τₛτₜ or below, annealing costs more than it saves: Sinkhorn's step contracts by that much
/// whatever the variance, so there are no long plateaus. Above it, stages keep sampled plans of use.
const FAST_CONTRACTION: f64 = 0.8;
/// The marginal error at which a stage ends. The change of variance brings as much again.
const STAGE_TOLERANCE: f64 = 0.03;
/// The share of the final tolerance to which a stage is solved if only far outliers need it.
const OUTLIER_TOLERANCE: f64 = 0.3;
/// A cloud without outliers has a radius of at most this many typical distances between its points.
const BULK_RADIUS: f64 = 3.0;
/// The most evaluations for a descent from a start, before a fresh one takes over.
const START_BUDGET: usize = 300;
/// A start that is further off than this marginal error is no better than the landmarks'.
const USEFUL_START: f64 = 0.7;

/// The median distance between some pairs of points, which outliers do not move.
fn typical_distance(cloud: &Cloud) -> f64 {
    let points = cloud.summary(32);
    let rows: Vec<&[f64]> = points.points().rows().collect();
    median(
        rows.iter()
            .zip(rows.iter().cycle().skip(rows.len() / 2))
            .map(|(x, y)| squared_distance(x, y))
            .collect(),
    )
    .sqrt()
}

impl Solver<'_> {
    /// The stages before the `last`, from the widest kernel down.
    fn stages(&self, last: &Stage, coarse: Option<&Coarse>) -> Vec<Stage> {
        let (problem, tau) = (self.operator.problem(), self.operator.problem().relaxation());
        let (easy, mut stages) = (EASY_SPREAD * problem.dim().min(16) as f64, Vec::new());
        let is_open = |variance: f64| {
            tau.source * tau.target > FAST_CONTRACTION
                && self.operator.radii().iter().product::<f64>() > easy * variance
                && !coarse.is_some_and(|coarse| coarse.resolves(variance))
        };
        let bulk =
            || [problem.source(), problem.target()].map(|it| BULK_RADIUS * typical_distance(it));
        let mut variance = last.variance;
        while is_open(variance) {
            // A stage that only far outliers need must settle them fully, for each is too light to
            // show in a rough tolerance, and would sit on a plateau of its own ever after.
            let is_for_outliers = bulk().iter().product::<f64>() < easy * variance;
            variance *= COOLING;
            let tolerance = if is_for_outliers {
                last.goal.error * OUTLIER_TOLERANCE
            } else {
                STAGE_TOLERANCE.max(last.goal.error)
            };
            stages.insert(0, Stage { variance, goal: Marginal { error: tolerance, ..last.goal } });
        }
        stages
    }

    /// The best potential found on the way to a `goal`, for a kernel of this `variance`. A descent from
    /// `start` that falls short gives way to a fresh one, unless it is within the error that goes with that start.
    pub fn solve(
        &self,
        variance: f64,
        goal: Marginal,
        start: Option<(Vec<f64>, f64)>,
    ) -> Result<Solved<Transform>> {
        let (problem, last) = (self.operator.problem(), Stage { variance, goal });
        let centred = |log_g: Vec<f64>| log_potential(problem, &log_g, 1.0);
        let on_device = OnceCell::new();
        let (start, acceptable) = start.unzip();
        let mut start = start
            .map(|log_g| self.descend(&last, centred(log_g), (&on_device, None), 1))
            .transpose()?;
        if let Some(solved) = start.take_if(|it| it.marginal.is_within(goal) || self.left() == 0) {
            return Ok(solved);
        }
        // Above three dimensions, a thinned problem and sampled plans do all that few landmarks could.
        let suits_thinning = Coarse::suits_thinning(self.operator);
        let is_needless = suits_thinning && problem.dim() > 3;
        let coarse = (!is_needless).then(|| Coarse::new(self.operator)).flatten();
        let newton = OnceCell::new();
        let prepare = coarse.as_ref().map(|coarse| {
            (coarse, || {
                once(&newton, || {
                    Newton::new(coarse, &self.solve_coarse(coarse, coarse.smooth(), goal)?)
                })
            })
        });
        let uploaded = OnceCell::new();
        let landmarks = prepare.as_ref().map(|(coarse, newton)| Landmarks {
            coarse,
            newton,
            on_device: &uploaded,
        });
        let guide = (&on_device, landmarks);
        if let Some(Solved { state: transform, .. }) =
            start.filter(|it| it.marginal.error < USEFUL_START)
        {
            let log_g = self.after_step(&transform, 1.0);
            let solved =
                self.descend(&last, log_g, guide, self.left().div_ceil(2).min(START_BUDGET))?;
            if solved.marginal.meets(acceptable.unwrap_or(goal.error)) || self.left() == 0 {
                return Ok(solved);
            }
        }
        let thinned = suits_thinning.then(|| Coarse::thinned(self.operator));
        let coarse = thinned.as_ref().or(coarse.as_ref());
        let stages = self.stages(&last, coarse);
        let first = stages.first().unwrap_or(&last).variance;
        // Annealing follows variance × log g, which tends to a limit.
        let mut guess = match coarse {
            Some(coarse) => {
                let resolved = coarse.resolved(first);
                coarse.guess(&self.solve_coarse(coarse, resolved, goal)?, resolved, first)?
            }
            None => {
                GaussianGuess::with(problem, first, GaussianGuess::is_curvature_affordable(problem))
                    .values(problem.target().points())
            }
        };
        let mut previous: Option<Vec<f64>> = None;
        for stage in stages.iter().take_while(|_| self.left() > 1) {
            let Solved { state: transform, .. } = self.descend(
                stage,
                log_potential(problem, &guess, stage.variance),
                guide,
                self.left() - 1,
            )?;
            let solved = self.after_step(&transform, stage.variance);
            // The entropy's share of the potential is linear in the variance, so it extrapolates.
            let before = previous.as_ref().unwrap_or(&solved);
            guess = zip_with(&solved, before, |now, then| now + (now - then) / COOLING);
            previous = Some(solved);
        }
        self.descend(&last, log_potential(problem, &guess, last.variance), guide, self.left())
    }

    /// `factor` times log g after Sinkhorn's step.
    fn after_step(&self, transform: &Transform, factor: f64) -> Vec<f64> {
        let mut log_g = sinkhorn_step(self.operator, transform);
        add_scaled(&mut log_g, 1.0, &transform.log_g);
        log_g.iter().map(|log| factor * log).collect()
    }

    fn solve_coarse(&self, coarse: &Coarse, variance: f64, whole: Marginal) -> Result<Transform> {
        let (goal, budget) = coarse.goal(variance, whole);
        let solver = Solver {
            operator: &coarse.operator(),
            budget,
            // A thinned problem can take so long that it must hear of a cancellation.
            progress: &|_, error| match coarse.is_thinned {
                true => (self.progress)(self.work.get().full, error),
                false => Ok(()),
            },
            work: Cell::default(),
        };
        let (solved, own) = (solver.solve(variance, goal, None)?, solver.work.get());
        self.count(|work| work.coarse += own.full + own.sampled + own.coarse);
        Ok(solved.state)
    }
}

/// log g, from the variance times that. It is centred, which keeps its digits.
fn log_potential(problem: &Problem, scaled: &[f64], variance: f64) -> Vec<f64> {
    let mean = dot(scaled, problem.target().weights());
    scaled.iter().map(|value| (value - mean) / variance).collect()
}
