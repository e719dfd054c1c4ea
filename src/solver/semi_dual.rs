//! The semi-dual at one variance. Relaxing a marginal turns its mean into a soft maximum.

use crate::Result;
use crate::kernel::TruncatedPlan;
use crate::numeric::{difference, dot, zip_with};
use crate::operator::{Marginal, Operator, Transform};

/// A weight below this leaves no trace in F, so its point just takes Sinkhorn's step.
pub(super) const WEIGHTLESS: f64 = 1e-200;
/// A point with this share of the average weight is light, and lost if its weight is off by that factor.
const LIGHT: f64 = 1e-3;
const LOST: f64 = 1e6;
/// If a step changes the log of a relaxed weight by more than this, secants go stale at once.
const STEADY_WEIGHTS: f64 = 0.1;

/// A potential, with all that a step from it needs.
pub(super) struct Iterate {
    pub transform: Transform,
    pub marginal: Marginal,
    /// The weights that the target should have.
    pub wanted: Vec<f64>,
    /// ∇F: the wanted minus the fitted weights.
    pub gradient: Vec<f64>,
    pub plan: Option<TruncatedPlan>,
}

impl Iterate {
    /// F cannot see such a point, but Sinkhorn's step mends it.
    pub fn has_lost_a_light_point(&self) -> bool {
        let (Transform { log_g, log_c, .. }, light) =
            (&self.transform, LIGHT / self.wanted.len() as f64);
        let is_lost = |j: usize| self.wanted[j] < light && (log_c[j] - log_g[j]).abs() > LOST.ln();
        self.marginal.worst_ratio > LOST && (0..log_g.len()).any(is_lost)
    }
}

#[derive(Clone, Copy)]
pub(super) struct SemiDual<'a> {
    pub operator: &'a Operator<'a>,
    pub variance: f64,
    /// What to use in place of the full kernel, and the potential at which it was taken.
    pub truncation: Option<(&'a TruncatedPlan, &'a Transform)>,
}

impl SemiDual<'_> {
    /// `truncate` asks for a plan too, which only the full kernel gives.
    pub fn evaluate(&self, log_g: Vec<f64>, truncate: bool) -> Result<Iterate> {
        let (transform, plan) = match self.truncation {
            Some((plan, base)) => (self.operator.apply_truncated(plan, base, log_g), None),
            None => self.operator.apply_at(log_g, self.variance, truncate)?,
        };
        let wanted = self.operator.wanted_weights(&transform.log_g);
        let (marginal, gradient) = Marginal::with_shortfalls(&transform, &wanted);
        Ok(Iterate { transform, marginal, wanted, gradient, plan })
    }

    pub fn sinkhorn_step(&self, at: &Transform) -> Vec<f64> {
        let damping = self.operator.problem().relaxation().target;
        zip_with(&at.log_c, &at.log_g, |c, g| damping * (c - g))
    }

    /// Whether relaxed weights move too fast for secants. Sinkhorn's step then contracts by τ.
    pub fn is_unsteady(&self, at: &Iterate) -> bool {
        let tau = self.operator.problem().relaxation();
        (1.0 / tau.source.min(tau.target) - 1.0) * at.marginal.worst_ratio.ln() > STEADY_WEIGHTS
    }

    /// About the most by which log g can differ between two points at the fixed point.
    pub fn widest_range(&self) -> f64 {
        self.operator.diameter().powi(2) / self.variance - WEIGHTLESS.ln()
    }

    /// F(to) − F(from).
    pub fn rise(&self, from: &Iterate, to: &Iterate) -> f64 {
        let soft_mean = |weights: &[f64], changes: Vec<f64>, softness: f64| match softness > 0.0 {
            true => {
                let terms =
                    zip_with(weights, &changes, |weight, it| weight * (softness * it).exp_m1());
                terms.iter().sum::<f64>().ln_1p() / softness
            }
            false => dot(weights, &changes),
        };
        let (problem, before, after) = (self.operator.problem(), &from.transform, &to.transform);
        let (tau, masses) = (problem.relaxation(), problem.fitted_source_weights(&before.log_d));
        soft_mean(&masses, difference(&after.log_d, &before.log_d), 1.0 - tau.source)
            + soft_mean(
                &from.wanted,
                difference(&after.log_g, &before.log_g),
                1.0 / tau.target - 1.0,
            )
    }
}
