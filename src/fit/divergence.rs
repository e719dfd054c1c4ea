//! Entropic transport as a loss between two clouds, with its gradients in their points.

use crate::numeric::{difference, dot, max, zip_with};
use crate::operator::{Marginal, Operator, Transform};
use crate::solver::FixedPointGoal;
use crate::{Cancellation, Cloud, Device, Error, Plan, Points, Problem, Result};

/// The default marginal errors: of a loss, and of plans that are subtracted from each other.
const TOLERANCE: f64 = 1e-4;
const SUBTRACTED_TOLERANCE: f64 = 1e-6;
/// The marginal error times the clouds' radius, over the norm of the divergence's gradient. It bounds the
/// gradient's relative error if all misplaced mass falls on one point. In trials that error stayed below 0.004.
const GRADIENT_SHARE: f64 = 0.05;
/// The least marginal error that an `f64` serves.
const FINEST: f64 = 1e-12;

/// How a loss is found.
#[derive(Clone, Debug, Default)]
pub struct Entropic {
    /// By default, [`Problem::default_epsilon`]. Gradients take it to be constant.
    pub epsilon: Option<f64>,
    /// The marginal error of each plan: by default 10⁻⁴; or 10⁻⁶ for the transport cost's gradient, and for
    /// the divergence's as little as makes it right to 1%.
    pub tolerance: Option<f64>,
    /// Whether to find the gradients too.
    pub with_gradients: bool,
    /// Where the sums run.
    pub device: Device,
    /// Lets another thread stop it.
    pub cancellation: Cancellation,
}

/// A loss between two clouds.
#[derive(Clone, Debug, PartialEq)]
pub struct Discrepancy {
    /// Its value.
    pub value: f64,
    /// If they were asked for, its gradients in the points of the first cloud and of the second.
    pub gradients: Option<[Points; 2]>,
}

impl Entropic {
    /// S(a, b) = OT(a, b) − OT(a, a)/2 − OT(b, b)/2, where OT = min Σπᵢⱼ|Xᵢ − Yⱼ|² + 2ε·KL(π | a ⊗ b)
    /// (Feydy et al., AISTATS 2019). It is zero between equal clouds, and tends to W2² with ε.
    pub fn divergence(&self, first: &Cloud, second: &Cloud) -> Result<Discrepancy> {
        let (problem, mut goal) = (self.problem(first, second)?, self.goal(TOLERANCE)?);
        let mut starts = [None, None, None];
        loop {
            let (found, radius) = self.divergence_to(&problem, goal, &mut starts)?;
            let Some(gradients) = found.gradients.as_ref().filter(|_| self.tolerance.is_none())
            else {
                return Ok(found);
            };
            // As the clouds come to agree, the gradient shrinks and the plans' errors do not.
            let [of_first, of_second] =
                gradients.each_ref().map(|it| dot(it.values(), it.values()));
            let needed =
                GRADIENT_SHARE * of_first.min(of_second).sqrt() / radius.max(f64::MIN_POSITIVE);
            if goal.aim <= needed.max(FINEST) {
                return Ok(found);
            }
            goal.aim = (needed / 2.0).max(FINEST);
        }
    }

    /// The divergence under one goal, and the larger cloud's radius. `starts` holds the latest log g of the plan
    /// within each cloud, and of that across.
    fn divergence_to(
        &self,
        problem: &Problem,
        goal: FixedPointGoal,
        [of_first, of_second, of_both]: &mut [Option<Vec<f64>>; 3],
    ) -> Result<(Discrepancy, f64)> {
        let mut own_parts = Vec::new();
        for (cloud, start) in
            [(problem.source(), &mut *of_first), (problem.target(), &mut *of_second)]
        {
            let problem = problem.between(cloud.clone(), cloud.clone());
            let operator = goal.operator(&problem, self.device);
            let within = self.solve_symmetric(&operator, goal, start.take())?;
            let gradient = self.with_gradients.then(|| gradient_of_cost(&operator, &within, 0));
            own_parts.push((regularised_cost(&operator, &within), gradient.transpose()?));
            *start = Some(within.log_g);
        }
        let operator = goal.operator(problem, self.device);
        // Between clouds that nearly agree, the second's own potential is nearly the answer.
        let across = self.solve(&operator, goal, of_both.take().or(of_second.clone()))?;
        let mut value = regularised_cost(&operator, &across);
        let mut gradients =
            self.with_gradients.then(|| gradients_of_cost(&operator, &across)).transpose()?;
        *of_both = Some(across.log_g);
        for (side, (cost, gradient)) in own_parts.into_iter().enumerate() {
            value -= cost / 2.0;
            if let Some((gradients, own)) = gradients.as_mut().zip(gradient) {
                gradients[side] = gradients[side].minus(&own);
            }
        }
        Ok((Discrepancy { value: value.max(0.0), gradients }, max(&operator.radii())))
    }

    /// [`Plan::transport_cost`], whose gradient includes the change in the plan.
    ///
    /// The cost is OT − ε·∂OT/∂ε, and so is its gradient that of OT less ε times the derivative in ε. A central
    /// difference gives that in any dimension, where the implicit function would need d² sums.
    pub fn transport_cost(&self, first: &Cloud, second: &Cloud) -> Result<Discrepancy> {
        let problem = self.problem(first, second)?;
        let goal = self.goal(if self.with_gradients { SUBTRACTED_TOLERANCE } else { TOLERANCE })?;
        let operator = goal.operator(&problem, self.device);
        let plan = self.solve(&operator, goal, None)?;
        let value =
            Plan::after_step(&operator, &plan).on(self.device).transport_cost(goal.accuracy())?;
        if !self.with_gradients {
            return Ok(Discrepancy { value, gradients: None });
        }
        // The step balances the difference's own error against that of the plans.
        let step = goal.tolerance.cbrt().min(0.5);
        let at = |factor: f64| {
            let problem =
                Problem::with_epsilon(first.clone(), second.clone(), factor * problem.epsilon())?;
            let (operator, start) =
                (goal.operator(&problem, self.device), plan.log_g.iter().map(|log| log / factor));
            gradients_of_cost(&operator, &self.solve(&operator, goal, Some(start.collect()))?)
        };
        let (own, above, below) =
            (gradients_of_cost(&operator, &plan)?, at(1.0 + step)?, at(1.0 - step)?);
        let gradient = |side: usize| {
            let rise = above[side].minus(&below[side]);
            Points::computed(
                rise.dim(),
                zip_with(own[side].values(), rise.values(), |own, rise| own - rise / (2.0 * step)),
            )
        };
        Ok(Discrepancy { value, gradients: Some([0, 1].map(gradient)) })
    }

    fn problem(&self, first: &Cloud, second: &Cloud) -> Result<Problem> {
        self.device.check()?;
        let epsilon = self.epsilon.map_or_else(|| Problem::default_epsilon(first, second), Ok)?;
        Problem::with_epsilon(first.clone(), second.clone(), epsilon)
    }

    fn goal(&self, usual: f64) -> Result<FixedPointGoal> {
        let tolerance =
            crate::error::check_range("tolerance", self.tolerance.unwrap_or(usual), FINEST..=1.0)?;
        Ok(FixedPointGoal { tolerance, aim: tolerance, ..FixedPointGoal::default() })
    }

    fn solve(
        &self,
        operator: &Operator,
        goal: FixedPointGoal,
        start: Option<Vec<f64>>,
    ) -> Result<Transform> {
        Ok(operator.fixed_point(goal, start, &|_, _| self.cancellation.check())?.transform)
    }

    /// From a cloud to itself g = D, and their geometric mean at least halves the error at any ε.
    fn solve_symmetric(
        &self,
        operator: &Operator,
        goal: FixedPointGoal,
        start: Option<Vec<f64>>,
    ) -> Result<Transform> {
        const MOST_STEPS: usize = 200;
        let (mut log_g, problem) =
            (start.unwrap_or_else(|| vec![0.0; operator.log_b.len()]), operator.problem());
        for step in 1..=MOST_STEPS {
            self.cancellation.check()?;
            let log_sums = operator
                .forward
                .log_sums(&difference(&operator.log_b, &log_g), problem.epsilon())?;
            let log_d: Vec<f64> = log_sums.iter().map(|sum| sum + operator.log_peak()).collect();
            let next = zip_with(&log_g, &log_sums, f64::midpoint);
            let transform =
                Transform { log_g, log_d_clipped: log_d.clone(), log_d, log_c: log_sums };
            let enough = if step < MOST_STEPS { goal.aim } else { goal.tolerance };
            if Marginal::of(&transform, problem.target().weights()).meets(enough) {
                return Ok(transform);
            }
            log_g = next;
        }
        let reason = format!(
            "a cloud's plan to itself did not reach the tolerance {}. Try a larger one",
            goal.tolerance
        );
        Err(Error::NotConverged(reason))
    }
}

/// OT = −2ε(Σaᵢ log(D(Xᵢ)/q(x, x)) + Σbⱼ log g(Yⱼ)), which is wrong only by the square of the error in g.
fn regularised_cost(operator: &Operator, plan: &Transform) -> f64 {
    let problem = operator.problem();
    let log_d = dot(problem.source().weights(), &plan.log_d) - operator.log_peak();
    -2.0 * problem.epsilon() * (log_d + dot(problem.target().weights(), &plan.log_g))
}

fn gradients_of_cost(operator: &Operator, plan: &Transform) -> Result<[Points; 2]> {
    Ok([gradient_of_cost(operator, plan, 0)?, gradient_of_cost(operator, plan, 1)?])
}

/// ∂OT/∂Xᵢ = 2aᵢ(Xᵢ − E(Y | Xᵢ)), for the source (0) or the target (1).
fn gradient_of_cost(operator: &Operator, plan: &Transform, side: usize) -> Result<Points> {
    let problem = operator.problem();
    let (kernel, log_weights, own, other) = match side {
        0 => (
            &*operator.forward,
            difference(&operator.log_b, &plan.log_g),
            problem.source(),
            problem.target(),
        ),
        _ => (
            operator.backward(),
            difference(&operator.log_a, &plan.log_d),
            problem.target(),
            problem.source(),
        ),
    };
    let mut gradient =
        own.points().minus(&kernel.means(&log_weights, problem.epsilon(), other.points())?.1);
    for (row, weight) in gradient.values_mut().chunks_exact_mut(problem.dim()).zip(own.weights()) {
        row.iter_mut().for_each(|entry| *entry *= 2.0 * weight);
    }
    Ok(gradient)
}
