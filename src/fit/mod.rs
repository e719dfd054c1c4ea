//! Fitting: the solvers, the choice of class and degree, and the report.
//!
//! Every fit but those of `mlp` and the learned laws begins with the fixed point on the samples. That is the `sinkhorn` potential, and it
//! gives the other classes their clipping limits and their start.

mod adam;
mod candidate;
mod cross_validation;
mod degree_search;
mod divergence;
mod family;
mod findings;
mod gauss_newton;
mod ladder;
mod learned;
mod minimiser;
mod newton;
mod objective;
mod options;
mod progress;
mod quadratic;
mod regimen;
mod report;
mod start;
mod training;

use std::time::Instant;

use candidate::Candidate;
use cross_validation::{Folds, USUAL_FOLDS};
pub use divergence::{Discrepancy, Entropic};
use family::Family;
pub use findings::{Blocks, Clipping, CrossValidation, EffectivePoints, Findings, HeldOutFit};
pub use minimiser::minimise;
pub use objective::{Member, Minimum, Objective};
pub(crate) use options::LABEL_TOLERANCE;
pub use options::{Degree, FitOptions, MAX_COEFFICIENTS, MAX_DEGREE};
pub use progress::Progress;
pub use regimen::Training;
pub use report::Report;
pub use start::{cold_start, warm_start};

use crate::numeric::max;
use crate::operator::{Loss, Operator};
use crate::potential::Class;
use crate::solver::FixedPoint;
use crate::{Bridge, Error, Plan, Problem, Result};

impl Problem {
    /// Learns the bridge.
    ///
    /// # Errors
    /// [`Error::NotConverged`] if the tolerance is out of reach, and [`Error::Setting`] for bad options.
    pub fn fit(&self, options: &FitOptions) -> Result<(Bridge, Report)> {
        self.fit_with_progress(options, &|_| {})
    }

    /// Like [`Problem::fit`], calling `progress` after each iteration.
    pub fn fit_with_progress(
        &self,
        options: &FitOptions,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<(Bridge, Report)> {
        let (chose_class, options) = (options.chooses_class(), &options.resolved());
        options.check(self)?;
        // From within the pool, each of the many short parallel loops starts without waking a thread.
        rayon::scope(|_| {
            let progress = |state| {
                progress(state);
                options.cancellation.check()
            };
            let start = options.start_on(self)?;
            let clock = Instant::now();
            let (bridge, findings) = self.brownian().fit_validated(options, start, &progress)?;
            let (bridge, seconds) = (bridge.under(self), Some(clock.elapsed().as_secs_f64()));
            let report = Report::of(&bridge, Findings { seconds, chose_class, ..findings });
            Ok((bridge, report))
        })
    }

    /// The fit, with any cross-validation that the options ask for.
    fn fit_validated(
        &self,
        options: &FitOptions,
        start: Option<Vec<f64>>,
        progress: &dyn Fn(Progress) -> Result<()>,
    ) -> Result<(Bridge, Findings)> {
        let Some(count) = options.folds.or(options.degree_by_cv.then_some(USUAL_FOLDS)) else {
            return self.fit_checked(options, start, progress);
        };
        let (folds, mut options, mut chosen) = (Folds::of(self, count)?, options.clone(), None);
        if options.degree_by_cv {
            options.degree = chosen.insert(folds.validate(&options, progress)?).best_degree();
        }
        let (bridge, findings) = self.fit_checked(&options, start, progress)?;
        let fitted = FitOptions { degree: bridge.plan()?.potential().degree(), ..options };
        let cross_validation = Some(chosen.map_or_else(|| folds.validate(&fitted, progress), Ok)?);
        Ok((bridge, Findings { cross_validation, ..findings }))
    }

    fn fit_checked(
        &self,
        options: &FitOptions,
        start: Option<Vec<f64>>,
        progress: &dyn Fn(Progress) -> Result<()>,
    ) -> Result<(Bridge, Findings)> {
        match options.potential {
            Class::Mixture => return learned::mixture(self, options, progress),
            Class::HermiteDensity => return learned::density(self, options, progress),
            _ => {}
        }
        let goal = options.goal();
        let operator = goal.operator(self, options.device);
        let (fit, fixed_point_iterations, descendants) = if options.potential == Class::Mlp {
            operator.check_resolution(goal.tolerance)?;
            let fit = training::train(&operator, options, progress)?;
            let descendants = operator.effective_descendants(fit.plan.target_log_potential())?;
            (fit, 0, descendants)
        } else {
            let solved = operator.fixed_point(goal, start, &|iteration, marginal_error| {
                progress(Progress { class: None, degree: None, iteration, marginal_error })
            })?;
            let descendants = operator.effective_descendants(&solved.transform.log_g)?;
            let fit = fit_in_class(&operator, &solved, options, progress)?;
            (fit, solved.work.full, descendants)
        };
        if options.potential == Class::Sinkhorn && !fit.marginal.meets(goal.tolerance) {
            return Err(Error::NotConverged(format!(
                "rounding left the fixed point with {}. Try a larger epsilon or a larger tolerance",
                fit.marginal
            )));
        }
        if !fit.risk.is_finite() {
            return Err(squared_loss_overflows());
        }
        let findings = Findings {
            loss: options.loss,
            risk: fit.risk,
            marginal_error: fit.marginal.error,
            worst_ratio: fit.marginal.worst_ratio,
            tolerance: match options.potential {
                Class::Sinkhorn => goal.tolerance,
                _ => options.class_tolerance(),
            },
            effective_points: Some(fit.effective_points),
            effective_descendants: Some(descendants),
            stopped_early: fit.stopped_early,
            clipping: fit.clipping,
            iterations: fixed_point_iterations + fit.iterations,
            optimiser_iterations: fit.iterations,
            device: operator.device_name(),
            ..Findings::of(self)
        };
        let mut plan = fit.plan.on(options.device);
        plan.interval.set_tolerance(findings.tolerance);
        Ok((Bridge::Plan(plan), findings))
    }
}

fn squared_loss_overflows() -> Error {
    Error::setting("loss", "g spans too many decades here to be squared; use the log loss")
}

/// The fit in the class that the options name, given the fixed point.
fn fit_in_class(
    operator: &Operator,
    solved: &FixedPoint,
    options: &FitOptions,
    progress: &dyn Fn(Progress) -> Result<()>,
) -> Result<Candidate> {
    let fixed_point = &solved.transform;
    if options.loss == Loss::Squared && max(&fixed_point.log_g) > 150.0 {
        return Err(squared_loss_overflows());
    }
    if options.potential == Class::Sinkhorn {
        return sinkhorn(operator, solved, options.loss);
    }
    let exact = Plan::after_step(operator, fixed_point);
    let family = Family::new(operator, (fixed_point, &exact), options, progress);
    options.degree.map_or_else(|| family.search(), |degree| family.fit(degree))
}

/// The class holds only a g that is Sinkhorn's step from another. If the last iterate is no such step, one
/// more is taken, and measured.
fn sinkhorn(operator: &Operator, solved: &FixedPoint, loss: Loss) -> Result<Candidate> {
    let plan = Plan::after_step(operator, solved.before.as_ref().unwrap_or(&solved.transform));
    let transform = match solved.before {
        Some(_) => solved.transform.clone(),
        None => operator.apply(plan.target_log_potential().to_vec())?,
    };
    Ok(Candidate {
        effective_points: EffectivePoints::of(operator, &transform),
        plan,
        risk: loss.risk(operator, &transform),
        marginal: operator.marginal(&transform),
        clipping: None,
        iterations: 0,
        stopped_early: false,
    })
}
