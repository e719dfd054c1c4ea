//! The semi-dual's minimiser in a class whose log g is linear in the coefficients, where it is convex.

use argmin::core::{Error, Executor, KV, Problem, Solver};
use faer::linalg::solvers::{Llt, Solve};
use faer::{Col, Mat, Side};

use super::objective::{Iterate, Member, Minimum, Objective, Watcher};
use super::quadratic::Whitening;
use crate::Result;
use crate::numeric::{difference, zip_with};
use crate::operator::Marginal;

/// The search ends when the part of the marginal's misfit that the class could mend is this share of it.
const MENDABLE: f64 = 1e-3;
/// The damping, over the gradient's norm. Where F is flat, a step moves log g by the reciprocal.
const DAMPING: f64 = 0.03;
/// A Hessian costs as much as one gradient for this many coefficients, and this many more.
const HESSIAN_COST: (usize, usize) = (12, 2);
/// Each trial of a line search is shorter by a tenth at the least, and mostly by far more.
const TRIALS: usize = 20;

/// See [`minimise`](super::minimise).
pub(super) fn minimise(
    objective: Objective,
    start: Vec<f64>,
    resolution: f64,
    budget: usize,
    progress: Watcher,
) -> Result<Minimum> {
    let current = objective.member(start)?;
    let whitening = Whitening::new(objective.class, &current.values.slopes, objective.weights());
    let solver = DampedNewton {
        gradient: whitening.pull_back(&objective.risk_gradient(&current)?),
        current,
        whitening,
        hessian: None,
        secants: Vec::new(),
        age: 0,
        resolution,
        progress,
    };
    let result = Executor::new(objective, solver)
        .configure(|state: Iterate| state.max_iters(budget as u64))
        .run()
        .map_err(crate::Error::of_solver)?;
    Ok(Minimum::at(result.solver.current, &result.state))
}

/// Newton's method on F(c) = Σ aᵢ log D(Xᵢ) + Σ bⱼ log g(Yⱼ), in whitened coordinates.
///
/// There ∇²F lies between 0 and about the identity, whose step is Sinkhorn's within the class. That is the
/// first model. BFGS corrects it, and the true Hessian replaces it whenever the steps have cost as much as one.
struct DampedNewton<'a> {
    current: Member,
    whitening: Whitening,
    gradient: Col<f64>,
    hessian: Option<Llt<f64>>,
    /// Each step since then, and the change of the gradient along it.
    secants: Vec<[Col<f64>; 2]>,
    /// The steps since then.
    age: usize,
    resolution: f64,
    progress: Watcher<'a>,
}

impl DampedNewton<'_> {
    /// Takes ∇²F = Σ aᵢ Cov(φ(Y) | Xᵢ) for the basis φ, with its damping.
    fn renew_hessian(&mut self, objective: &Objective) -> Result<()> {
        let (operator, transform) = (objective.operator, &self.current.transform);
        let basis = self.whitening.directions(objective.class.design(), &self.current.slopes());
        let log_weights = difference(&operator.log_b, &transform.log_g);
        let means = operator.forward.means(&log_weights, operator.problem().epsilon(), &basis)?.1;
        let fitted = zip_with(&log_weights, &transform.log_c, |weight, c| (weight + c).exp());
        let hessian = basis.gram(&fitted) - means.gram(operator.problem().source().weights());
        // The sums' errors can leave it slightly indefinite.
        let dampings = (0..12).map(|k| DAMPING * self.gradient.norm_l2() * 10f64.powi(k));
        let identity = Mat::<f64>::identity(hessian.nrows(), hessian.ncols());
        self.hessian =
            dampings.map(|it| &hessian + &identity * it).find_map(|it| it.llt(Side::Lower).ok());
        (self.secants, self.age) = (Vec::new(), 0);
        Ok(())
    }

    /// The model's minimiser, by the two loops of BFGS.
    fn direction(&self) -> Col<f64> {
        let (mut direction, mut shares) = (-&self.gradient, Vec::new());
        for [step, change] in self.secants.iter().rev() {
            let share = (step.transpose() * &direction) / (step.transpose() * change);
            direction -= change * share;
            shares.push(share);
        }
        if let Some(hessian) = &self.hessian {
            hessian.solve_in_place(&mut direction);
        }
        for ([step, change], share) in self.secants.iter().zip(shares.into_iter().rev()) {
            direction +=
                step * (share - (change.transpose() * &direction) / (step.transpose() * change));
        }
        direction
    }

    /// Moves to a lower member along the model's direction, and says whether it found one.
    fn advance(&mut self, objective: &Objective) -> Result<bool> {
        let mut step = self.direction();
        for _ in 0..TRIALS {
            let moved = self.whitening.moved(&self.current.coefficients, &step);
            let Some(coefficients) = objective.class.normalised(&moved) else { break };
            let next = objective.member(coefficients)?;
            let gradient = self.whitening.pull_back(&objective.risk_gradient(&next)?);
            let [before, after] = [&self.gradient, &gradient].map(|it| it.transpose() * &step);
            // F is convex, so a slope that is still negative proves a descent that its values may be too coarse to show.
            if after <= 0.0 || next.risk < self.current.risk {
                let change = &gradient - &self.gradient;
                self.secants.extend((after > before).then_some([step, change]));
                (self.current, self.gradient) = (next, gradient);
                return Ok(true);
            }
            step *= (before / (before - after)).clamp(0.1, 0.9);
        }
        Ok(false)
    }

    /// Tries one step, and says whether the search is over.
    fn step(&mut self, objective: &Objective) -> Result<bool> {
        if self.is_stationary(objective) {
            return Ok(true);
        }
        let cost = self.gradient.nrows() / HESSIAN_COST.0 + HESSIAN_COST.1;
        if self.age >= cost {
            self.renew_hessian(objective)?;
        }
        let (is_fresh, has_moved) = (self.age == 0, self.advance(objective)?);
        self.age = if has_moved { self.age + 1 } else { cost };
        Ok(if has_moved { self.is_stationary(objective) } else { is_fresh })
    }

    fn is_stationary(&self, objective: &Objective) -> bool {
        let misfit = Marginal::of(&self.current.transform, objective.weights()).error;
        self.gradient.norm_l2() <= self.resolution.max(MENDABLE * misfit)
    }
}

impl<'a> Solver<Objective<'a>, Iterate> for DampedNewton<'_> {
    fn name(&self) -> &str {
        "damped Newton"
    }

    fn next_iter(
        &mut self,
        problem: &mut Problem<Objective<'a>>,
        state: Iterate,
    ) -> std::result::Result<(Iterate, Option<KV>), Error> {
        let finished = problem.problem("step_count", |objective| Ok(self.step(objective)?))?;
        Ok((self.current.recorded(state, finished, self.progress)?, None))
    }
}
