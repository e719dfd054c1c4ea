//! The empirical risks and their derivatives.

use super::empirical::{Operator, log_normaliser};
use super::marginal::Marginal;
use super::transform::Transform;
use crate::numeric::{add_scaled, dot, log_sum_exp, zip_with};
use crate::{Cloud, Points, Result};

/// What a fit minimises: a residual between g and C\[g\] on the target, or the semi-dual.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
#[derive(strum::Display, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
#[derive(strum::VariantArray, strum::EnumMessage)]
pub enum Loss {
    /// dual for log-hermite, and otherwise log
    #[default]
    Auto,
    /// The semi-dual, mean log D(X) + mean log g(Y), which is convex in log g
    Dual,
    /// The variance of log g − log C(g), as in Algorithm 1
    Log,
    /// The mean of (g − C(g))²/2, as in the theorems (2.6)
    Squared,
}

/// A residual's risk is ½ Σⱼ bⱼ rⱼ², where rⱼ = f(log gⱼ) − f(log Cⱼ), centred under the log loss. These
/// methods know no class, and so take `Auto` for `Log`.
impl Loss {
    /// f and f′.
    fn link(self, log: f64) -> (f64, f64) {
        match self {
            Self::Squared => (log.exp(), log.exp()),
            _ => (std::f64::consts::SQRT_2 * log, std::f64::consts::SQRT_2),
        }
    }

    fn residuals(self, transform: &Transform, weights: &[f64]) -> Vec<f64> {
        let mut residuals =
            zip_with(&transform.log_g, &transform.log_c, |g, c| self.link(g).0 - self.link(c).0);
        if self != Self::Squared {
            let mean = dot(weights, &residuals);
            residuals.iter_mut().for_each(|residual| *residual -= mean);
        }
        residuals
    }

    /// The empirical risk.
    pub fn risk(self, operator: &Operator, transform: &Transform) -> f64 {
        if self == Self::Dual {
            return semi_dual(operator, transform);
        }
        let weights = operator.problem().target().weights();
        self.residuals(transform, weights).iter().zip(weights).map(|(r, b)| b * r * r / 2.0).sum()
    }

    /// The risk's gradient in log g(Yⱼ), through C\[g\] as well.
    pub fn gradient(self, operator: &Operator, transform: &Transform) -> Result<Vec<f64>> {
        if self == Self::Dual {
            let wanted = operator.wanted_weights(&transform.log_g);
            return Ok(Marginal::with_shortfalls(transform, &wanted).1);
        }
        let weights = operator.problem().target().weights();
        let residuals = self.residuals(transform, weights);
        let rates = |logs: &[f64]| zip_with(&residuals, logs, |r, log| r * self.link(log).1);
        let mut gradient = zip_with(weights, &rates(&transform.log_g), |b, rate| b * rate);
        add_scaled(&mut gradient, -1.0, &operator.adjoint(transform, rates(&transform.log_c))?);
        Ok(gradient)
    }

    /// The transform of the multiple of g that has Σ bⱼ/g(Yⱼ) = 1, and the gradient of its risk in `log_g`.
    pub fn normalised_gradient(
        self,
        operator: &Operator,
        log_g: Vec<f64>,
    ) -> Result<(Transform, Vec<f64>)> {
        let shift = log_normaliser(operator.problem().target(), &log_g);
        let transform = operator.apply(log_g.iter().map(|log| log + shift).collect())?;
        let mut gradient = self.gradient(operator, &transform)?;
        let masses = zip_with(&operator.log_b, &transform.log_g, |b, g| (b - g).exp());
        let along_the_ray: f64 = gradient.iter().sum();
        add_scaled(&mut gradient, -along_the_ray, &masses);
        Ok((transform, gradient))
    }

    /// The change in each residual rⱼ for each column of `directions`, a change in log g, given the
    /// change in log C\[g\].
    pub(crate) fn jacobian(
        self,
        operator: &Operator,
        transform: &Transform,
        directions: &Points,
        derivative: Points,
    ) -> Points {
        let (columns, weights) = (directions.dim(), operator.problem().target().weights());
        let mut jacobian = derivative;
        for (j, row) in jacobian.values_mut().chunks_exact_mut(columns).enumerate() {
            let (along_g, along_c) =
                (self.link(transform.log_g[j]).1, self.link(transform.log_c[j]).1);
            for (entry, direction) in row.iter_mut().zip(directions.row(j)) {
                *entry = along_g * direction - along_c * *entry;
            }
        }
        if self != Self::Squared {
            let mean = jacobian.weighted_mean(weights.iter().copied());
            jacobian
                .values_mut()
                .chunks_exact_mut(columns)
                .for_each(|row| add_scaled(row, -1.0, &mean));
        }
        jacobian
    }
}

/// Σ aᵢ log D(Xᵢ) + Σ bⱼ log g(Yⱼ). It exceeds its least value by the Kullback–Leibler divergence from the fixed
/// point's coupling to that of g. Relaxing a marginal turns its mean into a soft maximum.
fn semi_dual(operator: &Operator, transform: &Transform) -> f64 {
    let mean = |cloud: &Cloud, logs: &[f64], softness: f64| match softness {
        0.0 => dot(cloud.weights(), logs),
        _ => {
            log_sum_exp(&zip_with(&cloud.log_weights(), logs, |w, log| w + softness * log))
                / softness
        }
    };
    let (problem, tau) = (operator.problem(), operator.problem().relaxation());
    mean(problem.source(), &transform.log_d, 1.0 - tau.source)
        + mean(problem.target(), &transform.log_g, 1.0 / tau.target - 1.0)
}
