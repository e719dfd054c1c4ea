//! The potential that the operator itself produces.

use crate::kernel::Kernel;
use crate::numeric::log_sum_exp;
use crate::operator::divided;
use crate::{Cloud, Points, Problem};

/// g(y) = Σᵢ wᵢ q(Xᵢ, y), with wᵢ = aᵢ/D(Xᵢ): the form of every C\[g\], and so of the fixed point.
#[derive(Clone, Debug, PartialEq)]
pub struct SinkhornPotential {
    /// log wᵢ, for each source point.
    pub log_weights: Vec<f64>,
}

impl SinkhornPotential {
    /// C\[g\] for the g whose D on the source is given.
    pub fn new(problem: &Problem, log_d: &[f64]) -> Self {
        Self { log_weights: divided(&problem.source().log_weights(), log_d) }
    }

    /// log g at each point, in double precision.
    pub fn log_values(&self, problem: &Problem, points: &Points) -> Vec<f64> {
        let kernel =
            Kernel::anchored(points, &problem.target().mean(), problem.source().points(), 0.0);
        let log_peak = problem.diffusion().log_peak(problem.dim());
        kernel
            .log_sums(&self.log_weights, problem.epsilon())
            .iter()
            .map(|sum| sum + log_peak)
            .collect()
    }

    /// log M₀ = log Σwᵢ, and the source under the weights w/M₀.
    pub fn mixture(&self, problem: &Problem) -> (f64, Cloud) {
        let log_mass = log_sum_exp(&self.log_weights);
        let weights = self.log_weights.iter().map(|log| (log - log_mass).exp());
        (log_mass, problem.source().reweighted(weights.collect()))
    }
}
