//! The network of the `mlp` class, and how it is trained.

use crate::error::{check_count, check_range};
use crate::potential::Network;
use crate::{Error, Problem, Result};

const MAX_PARAMETERS: usize = 1 << 26;
/// The most activations of one batch: 2 GB with their slopes.
const MAX_ACTIVATIONS: usize = 1 << 28;

/// The network of the `mlp` class, and how it is trained.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Training {
    /// The units of each hidden layer: 64.
    pub width: usize,
    /// The hidden layers: 2.
    pub depth: usize,
    /// The points of each cloud in one step. By default all of them, because smaller batches bias the potential.
    pub batch: Option<usize>,
    /// Adam's first rate, which falls to zero: 0.01.
    pub learning_rate: f64,
    /// The steps: 1,000.
    pub steps: usize,
    /// The seed of the first parameters and of the batches.
    pub seed: u64,
}

impl Default for Training {
    fn default() -> Self {
        Self { width: 64, depth: 2, batch: None, learning_rate: 0.01, steps: 1000, seed: 0 }
    }
}

impl Training {
    pub(super) fn check(&self, problem: &Problem) -> Result<()> {
        let network = Network {
            dim: problem.dim(),
            width: check_count("width", self.width, 8192)?,
            depth: check_count("depth", self.depth, 64)?,
        };
        let points = check_count("batch", self.batch.unwrap_or(usize::MAX), usize::MAX)?
            .min(problem.target().points().len());
        if network.size() > MAX_PARAMETERS || points * self.width * self.depth > MAX_ACTIVATIONS {
            let limits =
                format!("{MAX_PARAMETERS} parameters and {MAX_ACTIVATIONS} activations in a batch");
            return Err(Error::setting(
                "width",
                format!("at this depth and batch it is past the limits of {limits}"),
            ));
        }
        check_range("learning-rate", self.learning_rate, 1e-12..=10.0)?;
        check_count("steps", self.steps, 10_000_000).map(drop)
    }
}
