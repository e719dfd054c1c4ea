//! Empirical risk minimisation (2.7) by damped Gauss–Newton steps.

use argmin::core::{
    Error, Executor, KV, Problem, Solver, State, TerminationReason, TerminationStatus,
};
use faer::Mat;

use super::objective::{Iterate, Member, Minimum, Objective, Watcher};
use super::quadratic::{Model, Whitening, in_ball};
use crate::numeric::{dot, zip_with};

/// The search ends when a step promises less than this share of the risk.
const RELATIVE_GAIN: f64 = 1e-4;
/// Relative to the Hessian's mean eigenvalue.
const FIRST_DAMPING: f64 = 1e-4;
const LAST_DAMPING: f64 = 1e6;

/// See [`minimise`](super::minimise).
pub(super) fn minimise(
    objective: Objective,
    start: Vec<f64>,
    resolution: f64,
    budget: usize,
    progress: Watcher,
) -> crate::Result<Minimum> {
    let solver = GaussNewton {
        current: objective.member(start)?,
        curvature: None,
        gradient: None,
        damping: FIRST_DAMPING,
        resolution,
        progress,
    };
    let result = Executor::new(objective, solver)
        .configure(|state: Iterate| state.max_iters(budget as u64))
        .run()
        .map_err(crate::Error::of_solver)?;
    Ok(Minimum::at(result.solver.current, &result.state))
}

/// Levenberg–Marquardt, damped in the metric of the change in log g, with the normalisation and the
/// ball as constraints. Gradients are exact. The Hessian costs as much as many of them, so it is
/// kept for as long as it predicts well. The first is only a sketch, and is trusted only if one step
/// with it leaves nothing to gain.
struct GaussNewton<'a> {
    current: Member,
    curvature: Option<Curvature>,
    gradient: Option<Vec<f64>>,
    damping: f64,
    resolution: f64,
    progress: Watcher<'a>,
}

struct Curvature {
    whitening: Whitening,
    hessian: Mat<f64>,
    /// Whether it was taken at the current member.
    fresh: bool,
    /// Whether it went through landmarks, which can be far off in the tails.
    is_sketch: bool,
}

impl Curvature {
    fn at(objective: &Objective, member: &Member, may_sketch: bool) -> crate::Result<Self> {
        let whitening = Whitening::new(objective.class, &member.values.slopes, objective.weights());
        let directions = whitening.directions(objective.class.design(), &member.slopes());
        let (operator, transform) = (objective.operator, &member.transform);
        let sketch = may_sketch
            .then(|| operator.sketched_derivative(transform, &directions))
            .transpose()?
            .flatten();
        let is_sketch = sketch.is_some();
        let derivative =
            sketch.map_or_else(|| operator.rough().derivative(transform, &directions), Ok)?;
        let jacobian = objective.loss.jacobian(operator, transform, &directions, derivative);
        Ok(Self { whitening, hessian: jacobian.gram(objective.weights()), fresh: true, is_sketch })
    }
}

impl GaussNewton<'_> {
    /// Tries one step, and says whether the search is over.
    fn step(&mut self, objective: &Objective, is_first: bool) -> crate::Result<bool> {
        let (class, current) = (objective.class, &self.current);
        let curvature = self
            .curvature
            .take()
            .map_or_else(|| Curvature::at(objective, current, is_first), Ok)?;
        let gradient = self.gradient.take().map_or_else(|| objective.risk_gradient(current), Ok)?;
        let (curvature, gradient) =
            (self.curvature.insert(curvature), self.gradient.insert(gradient));
        let masses =
            zip_with(objective.weights(), &current.values.log_g, |b, log_g| (b.ln() - log_g).exp());
        let model = Model {
            class,
            coefficients: &current.coefficients,
            whitening: &curvature.whitening,
            hessian: &curvature.hessian,
            gradient: curvature.whitening.pull_back(gradient),
            normal: curvature.whitening.pull_back(&objective.chain(current, &masses)),
            offset: 0.0,
        };
        // From outside the ball, the first task is to get in, as fast as the damping allows.
        let (inside, norm) = (
            in_ball(class, &current.coefficients),
            dot(&current.coefficients, &current.coefficients),
        );
        let bound = class.bound().max(norm * (1.0 - 0.5 / (1.0 + self.damping)));
        let scale =
            (model.hessian.diagonal().column_vector().sum() / gradient.len() as f64).max(1e-12);

        if let Some(proposal) = model.propose(self.damping * scale, bound) {
            let allowed = in_ball(class, &proposal.coefficients)
                || (!inside
                    && dot(&proposal.coefficients, &proposal.coefficients) < norm * (1.0 - 1e-4));
            let negligible = inside && proposal.gain <= RELATIVE_GAIN * current.risk;
            if allowed && negligible {
                return Ok(true);
            }
            if curvature.is_sketch && !is_first {
                self.curvature = None;
                return self.step(objective, false);
            }
            if let Some(next) =
                allowed.then(|| objective.member(proposal.coefficients)).transpose()?
                && (!inside || next.risk < current.risk)
            {
                let agreement = (current.risk - next.risk) / proposal.gain;
                let is_surprising = (agreement - 1.0).abs() > 0.3;
                if curvature.is_sketch && is_surprising {
                    self.curvature = None;
                    return self.step(objective, false);
                }
                self.damping *= if inside && agreement < 0.25 { 2.0 } else { 0.2 };
                curvature.fresh = false;
                if !inside || is_surprising {
                    self.curvature = None;
                }
                (self.current, self.gradient) = (next, None);
                return Ok(false);
            }
        }
        if curvature.fresh && !curvature.is_sketch {
            self.damping *= 10.0;
        } else {
            self.curvature = None;
        }
        Ok(self.damping > LAST_DAMPING)
    }
}

impl<'a> Solver<Objective<'a>, Iterate> for GaussNewton<'_> {
    fn name(&self) -> &str {
        "damped Gauss-Newton"
    }

    fn next_iter(
        &mut self,
        problem: &mut Problem<Objective<'a>>,
        state: Iterate,
    ) -> Result<(Iterate, Option<KV>), Error> {
        let is_first = state.get_iter() == 0;
        let finished =
            problem.problem("step_count", |objective| Ok(self.step(objective, is_first)?))?;
        Ok((self.current.recorded(state, finished, self.progress)?, None))
    }

    fn terminate(&mut self, state: &Iterate) -> TerminationStatus {
        let transform = &self.current.transform;
        let resolved = transform
            .log_g
            .iter()
            .zip(&transform.log_c)
            .all(|(g, c)| (g - c).abs() <= self.resolution);
        if resolved && state.get_iter() > 0 {
            return TerminationStatus::Terminated(TerminationReason::TargetCostReached);
        }
        TerminationStatus::NotTerminated
    }
}
