//! The empirical risk as a function of the coefficients.

use argmin::core::{CostFunction, Error, Gradient, IterState, State, TerminationReason};

use super::quadratic::transposed_product;
use crate::numeric::zip_with;
use crate::operator::{Loss, Operator, Transform};
use crate::potential::{LinearClass, Values};

/// The risk (2.6), or the semi-dual, over one class, as a problem for argmin.
#[derive(Clone, Copy)]
pub struct Objective<'a> {
    /// The class.
    pub class: &'a dyn LinearClass,
    /// The operator on the samples.
    pub operator: &'a Operator<'a>,
    /// The loss.
    pub loss: Loss,
}

/// A member of the class, with all that the risk and its derivatives need of it.
#[derive(Clone, Debug)]
pub struct Member {
    /// Its coefficients.
    pub coefficients: Vec<f64>,
    /// Its values on the target.
    pub values: Values,
    /// Its transform, with D clipped as the class asks.
    pub transform: Transform,
    /// Its empirical risk.
    pub risk: f64,
}

/// The result of [`minimise`](super::minimise).
#[derive(Clone, Debug)]
pub struct Minimum {
    /// The minimiser. It is normalised, and lies in the ball unless the search found no such member.
    pub member: Member,
    /// The steps tried.
    pub iterations: usize,
    /// Whether the budget ran out while steps still lowered the risk.
    pub stopped_early: bool,
}

pub(super) type Iterate = IterState<Vec<f64>, (), (), (), (), f64>;
/// Hears the number of each step and where it led, and cancels by an error.
pub(super) type Watcher<'a> = &'a dyn Fn(usize, &Member) -> crate::Result<()>;

impl Minimum {
    pub(super) fn at(member: Member, state: &Iterate) -> Self {
        let stopped_early =
            state.get_termination_reason() == Some(&TerminationReason::MaxItersReached);
        Self { member, iterations: state.get_iter() as usize, stopped_early }
    }
}

impl Member {
    /// A solver's `state` after a step that led here.
    pub(super) fn recorded(
        &self,
        state: Iterate,
        is_last: bool,
        progress: Watcher,
    ) -> crate::Result<Iterate> {
        progress(state.get_iter() as usize + 1, self)?;
        let state = state.param(self.coefficients.clone()).cost(self.risk);
        Ok(if is_last { state.terminate_with(TerminationReason::SolverConverged) } else { state })
    }

    /// ∂ log g(Yⱼ)/∂(Φc)ⱼ.
    pub(super) fn slopes(&self) -> Vec<f64> {
        let slopes = self.values.slopes.iter().zip(&self.values.clipped);
        slopes.map(|(&slope, &clipped)| if clipped { 0.0 } else { slope }).collect()
    }
}

impl Objective<'_> {
    /// The member with these coefficients.
    pub fn member(&self, coefficients: Vec<f64>) -> crate::Result<Member> {
        let values = self.class.values(&coefficients);
        let transform =
            self.operator.apply_clipped(values.log_g.clone(), self.class.d_interval())?;
        Ok(Member {
            risk: self.loss.risk(self.operator, &transform),
            coefficients,
            values,
            transform,
        })
    }

    pub(super) fn weights(&self) -> &[f64] {
        self.operator.problem().target().weights()
    }

    /// A gradient in log g(Yⱼ), as a gradient in the coefficients.
    pub(super) fn chain(&self, member: &Member, gradient: &[f64]) -> Vec<f64> {
        transposed_product(self.class.design(), &zip_with(gradient, &member.slopes(), |g, s| g * s))
    }

    pub(super) fn risk_gradient(&self, member: &Member) -> crate::Result<Vec<f64>> {
        Ok(self.chain(member, &self.loss.gradient(self.operator, &member.transform)?))
    }
}

impl CostFunction for Objective<'_> {
    type Param = Vec<f64>;
    type Output = f64;

    fn cost(&self, coefficients: &Vec<f64>) -> Result<f64, Error> {
        Ok(self.member(coefficients.clone())?.risk)
    }
}

impl Gradient for Objective<'_> {
    type Param = Vec<f64>;
    type Gradient = Vec<f64>;

    fn gradient(&self, coefficients: &Vec<f64>) -> Result<Vec<f64>, Error> {
        Ok(self.risk_gradient(&self.member(coefficients.clone())?)?)
    }
}
