//! The potential that the operator itself produces.

use crate::kernel::{Compute, Device, Frame, Kernel, Sources};
use crate::numeric::{difference, log_sum_exp};
use crate::{Cloud, Points, Problem};

/// g(y) = Σᵢ wᵢ q(Xᵢ, y), with wᵢ = aᵢ/D(Xᵢ): the form of every C\[g\], and so of the fixed point.
/// With a relaxed target, g is that sum to the power τ.
#[derive(Clone, Debug, PartialEq)]
pub struct SinkhornPotential {
    /// log wᵢ, for each source point.
    pub log_weights: Vec<f64>,
}

impl SinkhornPotential {
    /// C\[g\] for the g whose D on the source is given.
    pub fn new(problem: &Problem, log_d: &[f64]) -> Self {
        Self { log_weights: difference(&problem.source().log_weights(), log_d) }
    }

    /// log g at each point, in double precision.
    pub fn log_values(&self, problem: &Problem, points: &Points) -> Vec<f64> {
        self.log_values_on(Device::Cpu, problem, points).expect("only a GPU can fail")
    }

    pub(crate) fn log_values_on(
        &self,
        device: Device,
        problem: &Problem,
        points: &Points,
    ) -> crate::Result<Vec<f64>> {
        let (source, epsilon, power) =
            (problem.source().points(), problem.epsilon(), problem.relaxation().target);
        let device = device.for_job(points.len().saturating_mul(source.len()), problem.dim(), 3);
        let frame = Frame::of(problem.target().points());
        let frame = frame.towards(&frame, 0.0, epsilon.sqrt());
        let kernel =
            Kernel::within(points, frame, Sources::new(source, Compute { accuracy: 0.0, device }));
        let log_peak = problem.diffusion().log_peak(problem.dim());
        Ok(kernel
            .log_sums(&self.log_weights, epsilon)?
            .iter()
            .map(|sum| power * (sum + log_peak))
            .collect())
    }

    /// log M₀ = log Σwᵢ, and the source under the weights w/M₀.
    pub fn mixture(&self, problem: &Problem) -> (f64, Cloud) {
        let log_mass = log_sum_exp(&self.log_weights);
        let weights = self.log_weights.iter().map(|log| (log - log_mass).exp());
        (log_mass, problem.source().reweighted(weights.collect()))
    }
}
