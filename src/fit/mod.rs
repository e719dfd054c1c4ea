//! Fitting: the solvers, the choice of class and degree, and the report.
//!
//! Every fit but those of `mlp` and `mixture` begins with the fixed point on the samples. That is the `sinkhorn` potential, and it
//! gives the other classes their clipping limits and their start.

mod adam;
mod cross_validation;
mod degree_search;
mod divergence;
mod family;
mod gauss_newton;
mod ladder;
mod minimiser;
mod mixture;
mod newton;
mod objective;
mod options;
mod quadratic;
mod report;
mod start;
mod training;

use std::time::Instant;

pub use cross_validation::CrossValidation;
pub use divergence::{Discrepancy, Entropic};
pub use minimiser::minimise;
pub use objective::{Member, Minimum, Objective};
pub(crate) use options::LABEL_TOLERANCE;
pub use options::{Degree, FitOptions, MAX_COEFFICIENTS, MAX_DEGREE};
pub use report::{Clipping, EffectivePoints, HeldOutFit, Report};
pub use start::{cold_start, warm_start};
pub use training::Training;

use crate::numeric::max;
use crate::operator::{Loss, Marginal, Operator, Transform};
use crate::potential::Class;
use crate::{Bridge, Error, Problem, Result};
use cross_validation::{Folds, USUAL_FOLDS};
use family::Family;

/// Where a fit stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Progress {
    /// The class being fitted, or `None` during the fixed point.
    pub class: Option<Class>,
    /// The degree being tried.
    pub degree: Option<usize>,
    /// The iteration within this stage.
    pub iteration: usize,
    /// The marginal error there. For a mixture it is NaN, and the iterations are the candidates tried.
    pub marginal_error: f64,
}

impl std::fmt::Display for Progress {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        if self.class == Some(Class::Mixture) {
            return write!(formatter, "mixture, candidate {}", self.iteration + 1);
        }
        let stage = self.class.map_or("fixed point".into(), |class| class.to_string());
        let degree = self.degree.map_or(String::new(), |degree| format!(" of degree {degree}"));
        write!(
            formatter,
            "{stage}{degree}, iteration {}, marginal error {:.1e}",
            self.iteration, self.marginal_error
        )
    }
}

/// The fit in one class.
struct Candidate {
    bridge: Bridge,
    class: Class,
    degree: Option<usize>,
    coefficients: Option<usize>,
    risk: f64,
    marginal: Marginal,
    effective_points: EffectivePoints,
    clipping: Option<Clipping>,
    iterations: usize,
    stopped_early: bool,
}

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
        let options = &options.resolved();
        options.check(self)?;
        // From within the pool, each of the many short parallel loops starts without waking a thread.
        rayon::scope(|_| {
            let progress = |state| {
                progress(state);
                options.cancellation.check()
            };
            let start = options.start_on(self)?;
            let (bridge, report) = self.brownian().fit_validated(options, start, &progress)?;
            Ok((bridge.under(self), Report { epsilon: self.epsilon(), ..report }))
        })
    }

    /// The fit, with any cross-validation that the options ask for.
    fn fit_validated(
        &self,
        options: &FitOptions,
        start: Option<Vec<f64>>,
        progress: &dyn Fn(Progress) -> Result<()>,
    ) -> Result<(Bridge, Report)> {
        let Some(count) = options.folds.or(options.degree_by_cv.then_some(USUAL_FOLDS)) else {
            return self.fit_checked(options, start, progress);
        };
        let (clock, folds, mut options) =
            (Instant::now(), Folds::of(self, count)?, options.clone());
        let mut chosen = None;
        if options.degree_by_cv {
            options.degree = chosen.insert(folds.validate(&options, progress)?).best_degree();
        }
        let (bridge, report) = self.fit_checked(&options, start, progress)?;
        let fitted = FitOptions { potential: report.potential, degree: report.degree, ..options };
        let cross_validation = Some(chosen.map_or_else(|| folds.validate(&fitted, progress), Ok)?);
        Ok((
            bridge,
            Report { cross_validation, seconds: Some(clock.elapsed().as_secs_f64()), ..report },
        ))
    }

    fn fit_checked(
        &self,
        options: &FitOptions,
        start: Option<Vec<f64>>,
        progress: &dyn Fn(Progress) -> Result<()>,
    ) -> Result<(Bridge, Report)> {
        let clock = Instant::now();
        if options.potential == Class::Mixture {
            let (bridge, report) = mixture::fit(self, options, progress)?;
            return Ok((bridge, Report { seconds: Some(clock.elapsed().as_secs_f64()), ..report }));
        }
        let goal = options.goal();
        let operator = goal.operator(self, options.device);
        let (fit, fixed_point_iterations, descendants) = if options.potential == Class::Mlp {
            operator.check_resolution(goal.tolerance)?;
            let fit = training::train(&operator, options, progress)?;
            let descendants = operator.effective_descendants(fit.bridge.target_log_potential())?;
            (fit, 0, descendants)
        } else {
            let solved = operator.fixed_point(goal, start, &|iteration, marginal_error| {
                progress(Progress { class: None, degree: None, iteration, marginal_error })
            })?;
            let descendants = operator.effective_descendants(&solved.transform.log_g)?;
            let fit = fit_in_class(&operator, &solved.transform, options, progress)?;
            (fit, solved.work.full, descendants)
        };
        if fit.class == Class::Sinkhorn && !fit.marginal.meets(goal.tolerance) {
            return Err(Error::NotConverged(format!(
                "rounding left the fixed point with {}. Try a larger epsilon or a larger tolerance",
                fit.marginal
            )));
        }
        if !fit.risk.is_finite() {
            return Err(squared_loss_overflows());
        }
        let report = Report {
            potential: fit.class,
            degree: fit.degree,
            coefficients: fit.coefficients,
            passed_over: Vec::new(),
            source_points: self.source().points().len(),
            target_points: self.target().points().len(),
            dimension: self.dim(),
            epsilon: self.epsilon(),
            horizon: self.diffusion().horizon(),
            unbalanced: (!self.is_balanced()).then_some(self.relaxation()),
            loss: options.loss,
            risk: fit.risk,
            marginal_error: fit.marginal.error,
            worst_ratio: fit.marginal.worst_ratio,
            tolerance: match fit.class {
                Class::Sinkhorn => goal.tolerance,
                _ => options.class_tolerance(),
            },
            effective_points: Some(fit.effective_points),
            effective_descendants: Some(descendants),
            transport_cost: None,
            cross_validation: None,
            stopped_early: fit.stopped_early,
            held_out: None,
            clipping: fit.clipping,
            iterations: fixed_point_iterations + fit.iterations,
            optimiser_iterations: fit.iterations,
            device: operator.device_name(),
            seconds: Some(clock.elapsed().as_secs_f64()),
        };
        Ok((fit.bridge.on(options.device), report))
    }
}

fn squared_loss_overflows() -> Error {
    Error::setting("loss", "g spans too many decades here to be squared; use the log loss")
}

/// The fit in the class that the options name, given the fixed point.
fn fit_in_class(
    operator: &Operator,
    fixed_point: &Transform,
    options: &FitOptions,
    progress: &dyn Fn(Progress) -> Result<()>,
) -> Result<Candidate> {
    if options.loss == Loss::Squared && max(&fixed_point.log_g) > 150.0 {
        return Err(squared_loss_overflows());
    }
    let exact = Bridge::after_step(operator, fixed_point);
    if options.potential == Class::Sinkhorn {
        return sinkhorn(operator, exact, options.loss);
    }
    let family = Family::new(operator, (fixed_point, &exact), options, progress);
    options.degree.map_or_else(|| family.search(), |degree| family.fit(degree))
}

fn sinkhorn(operator: &Operator, bridge: Bridge, loss: Loss) -> Result<Candidate> {
    let transform = operator.apply(bridge.target_log_potential().to_vec())?;
    Ok(Candidate {
        effective_points: EffectivePoints::of(operator, &transform),
        bridge,
        class: Class::Sinkhorn,
        degree: None,
        coefficients: None,
        risk: loss.risk(operator, &transform),
        marginal: operator.marginal(&transform),
        clipping: None,
        iterations: 0,
        stopped_early: false,
    })
}
