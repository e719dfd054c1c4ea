//! Potentials whose log is a neural network, as in the paper's experiments.

mod network;
#[cfg(test)]
mod tests;

pub use network::Network;
pub(crate) use network::Tape;

use crate::numeric::zip_with;
use crate::solver::GaussianGuess;
use crate::{Points, Problem};

/// Points evaluated at a time, so that the activations of a large cloud need little memory.
const BATCH: usize = 4096;

/// log g(y) = (the Gaussian guess)(y)/ε + `gain`·network((y − m)/`spread`) + `shift`.
///
/// The fixed quadratic carries the hundreds of units that log g spans on real data, which would
/// take a network thousands of steps to learn.
#[derive(Clone, Debug, PartialEq)]
pub struct MlpPotential {
    /// The network's shape.
    pub network: Network,
    /// Its parameters.
    pub parameters: Vec<f64>,
    /// The fixed part, which also holds m.
    pub base: GaussianGuess,
    /// ε.
    pub epsilon: f64,
    /// The target's root mean square coordinate.
    pub spread: f64,
    /// The scale of the network's output.
    pub gain: f64,
    /// The constant that normalises g.
    pub shift: f64,
}

impl MlpPotential {
    /// The untrained potential, which is its fixed part alone.
    pub fn new(problem: &Problem, width: usize, depth: usize, seed: u64) -> Self {
        let (target, epsilon, dim) = (problem.target(), problem.epsilon(), problem.dim());
        let (network, mean) = (Network { dim, width, depth }, target.mean());
        let squares = target
            .points()
            .rows()
            .zip(target.weights())
            .map(|(y, b)| b * crate::numeric::squared_distance(y, &mean));
        let spread = (squares.sum::<f64>() / dim as f64).max(epsilon).sqrt();
        let (parameters, base) = (network.initial(seed), GaussianGuess::new(problem, epsilon));
        Self {
            network,
            parameters,
            base,
            epsilon,
            spread,
            gain: spread / epsilon.sqrt(),
            shift: 0.0,
        }
    }

    /// What the network is given for each point, row after row.
    pub(crate) fn inputs(&self, points: &Points) -> Vec<f64> {
        points
            .relative_to(&self.base.centre)
            .values()
            .iter()
            .map(|offset| offset / self.spread)
            .collect()
    }

    /// log g at each point, but for the network.
    pub(crate) fn fixed_part(&self, points: &Points) -> Vec<f64> {
        self.base.values(points).iter().map(|value| value / self.epsilon + self.shift).collect()
    }

    /// log g at each point. Off the data it can take any value.
    pub fn log_values(&self, points: &Points) -> Vec<f64> {
        let (mut tape, mut outputs) = (Tape::default(), Vec::new());
        for batch in self.inputs(points).chunks(BATCH * points.dim()) {
            outputs.extend_from_slice(self.network.forward(&self.parameters, batch, &mut tape));
        }
        zip_with(&self.fixed_part(points), &outputs, |fixed, output| fixed + self.gain * output)
    }
}
