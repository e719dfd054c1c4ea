//! The semi-dual on the CPU, over the full kernel or a sampled plan.

use std::rc::Rc;

use super::semi_dual::{Iterate, LIGHT, LOST, SemiDual, WEIGHTLESS};
use crate::Result;
use crate::kernel::SampledPlan;
use crate::numeric::{add_scaled, difference, dot, max_magnitude, zip_with};
use crate::operator::{Marginal, Operator, Transform};

#[derive(Clone, Copy)]
pub(super) struct OnHost<'a> {
    pub operator: &'a Operator<'a>,
    pub variance: f64,
    /// What to use in place of the full kernel, and the potential at which it was taken.
    pub sample: Option<(&'a SampledPlan, &'a Transform)>,
}

#[derive(Clone)]
pub(super) struct State {
    pub transform: Transform,
    /// The weights that the target should have.
    wanted: Vec<f64>,
}

/// τₜ·log(C/g).
pub(super) fn sinkhorn_step(operator: &Operator, at: &Transform) -> Vec<f64> {
    let damping = operator.problem().relaxation().target;
    zip_with(&at.log_c, &at.log_g, |c, g| damping * (c - g))
}

impl SemiDual for OnHost<'_> {
    type Vector = Vec<f64>;
    type State = Rc<State>;

    fn operator(&self) -> &Operator<'_> {
        self.operator
    }

    fn variance(&self) -> f64 {
        self.variance
    }

    fn log_g(state: &Rc<State>) -> &Vec<f64> {
        &state.transform.log_g
    }

    fn combination(&self, terms: &[(f64, &Vec<f64>)]) -> Result<Vec<f64>> {
        let mut sum: Vec<f64> = terms[0].1.iter().map(|entry| terms[0].0 * entry).collect();
        terms[1..].iter().for_each(|(factor, vector)| add_scaled(&mut sum, *factor, vector));
        Ok(sum)
    }

    fn products(&self, pairs: &[[&Vec<f64>; 2]]) -> Result<Vec<f64>> {
        Ok(pairs.iter().map(|[left, right]| dot(left, right)).collect())
    }

    fn slope_and_reach(&self, at: &Iterate<Self>, direction: &Vec<f64>) -> Result<[f64; 2]> {
        Ok([dot(&at.gradient, direction), max_magnitude(direction)])
    }

    fn evaluate(
        &self,
        log_g: Vec<f64>,
        direction: Option<&Vec<f64>>,
        with_plan: bool,
    ) -> Result<Iterate<Self>> {
        let (transform, plan) = match self.sample {
            Some((plan, base)) => (self.operator.apply_sampled(plan, base, log_g), None),
            None => self.operator.apply_at(log_g, self.variance, with_plan)?,
        };
        let wanted = self.operator.wanted_weights(&transform.log_g);
        let (marginal, gradient) = Marginal::with_shortfalls(&transform, &wanted);
        let (Transform { log_g, log_c, .. }, light) = (&transform, LIGHT / wanted.len() as f64);
        let is_lost = |j: usize| wanted[j] < light && (log_c[j] - log_g[j]).abs() > LOST.ln();
        let sinkhorn = sinkhorn_step(self.operator, &transform);
        Ok(Iterate {
            has_lost_a_light_point: marginal.worst_ratio > LOST && (0..log_g.len()).any(is_lost),
            slope: direction.map_or(0.0, |direction| dot(&gradient, direction)),
            sinkhorn_reach: max_magnitude(&sinkhorn),
            state: Rc::new(State { transform, wanted }),
            marginal,
            gradient,
            sinkhorn,
            plan,
        })
    }

    fn precondition(
        &self,
        at: &Iterate<Self>,
        excess: &Vec<f64>,
        correction: Option<Vec<f64>>,
    ) -> Result<Vec<f64>> {
        let mut step = correction.unwrap_or_else(|| vec![0.0; excess.len()]);
        for (j, step) in step.iter_mut().enumerate() {
            if at.gradient[j] != 0.0 && at.state.wanted[j] >= WEIGHTLESS {
                *step -= at.sinkhorn[j] / at.gradient[j] * excess[j];
            }
        }
        Ok(step)
    }

    fn move_weightless(&self, at: &Iterate<Self>, direction: &mut Vec<f64>) -> Result<()> {
        let weightless = (0..direction.len()).filter(|&j| at.state.wanted[j] < WEIGHTLESS);
        weightless.for_each(|j| direction[j] = at.sinkhorn[j]);
        Ok(())
    }

    fn mean_changes(
        &self,
        from: &Rc<State>,
        to: &Rc<State>,
        softness: [f64; 2],
    ) -> Result<[f64; 2]> {
        let mean = |weights: &[f64], changes: Vec<f64>, softness: f64| match softness > 0.0 {
            true => zip_with(weights, &changes, |weight, it| weight * (softness * it).exp_m1())
                .iter()
                .sum(),
            false => dot(weights, &changes),
        };
        let (before, after) = (&from.transform, &to.transform);
        let masses = self.operator.problem().fitted_source_weights(&before.log_d);
        Ok([
            mean(&masses, difference(&after.log_d, &before.log_d), softness[0]),
            mean(&from.wanted, difference(&after.log_g, &before.log_g), softness[1]),
        ])
    }
}
