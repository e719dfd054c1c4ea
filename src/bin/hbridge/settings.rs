//! The options of a fit, which `fit` and `validate` share.

use std::path::{Path, PathBuf};

use clap::Args;
use hermite_bridge::io::{Annotations, Dataset, Weights};
use hermite_bridge::{Class, Device, FitOptions, Loss, Result, Snapshot, Training};

use crate::options::{Reader, setting};

#[derive(Args)]
#[command(next_help_heading = "Fitting")]
pub struct Settings {
    /// The class of potential
    #[arg(long, value_enum, value_name = "CLASS", default_value_t)]
    potential: Class,
    /// The marginal error to reach [default: 0.001, or less as labels need; 0.01 for a Hermite class or mlp that you ask for]
    #[arg(long, value_name = "L1")]
    tolerance: Option<f64>,
    /// The budget after which the fixed point gives up; minimising the risk takes at most 200 steps [default: 10000]
    #[arg(long, value_name = "N")]
    max_iterations: Option<usize>,
    /// The degree of a Hermite class [default: the lowest that meets the tolerance]
    #[arg(long, value_name = "N")]
    degree: Option<usize>,
    /// The loss whose risk is minimised
    #[arg(long, value_enum, default_value_t)]
    loss: Loss,
    /// The B of the hermite class, a bound on Σc² [default: from the fixed point]
    #[arg(long, value_name = "B")]
    coefficient_bound: Option<f64>,
    /// The source's weights: a column's name, or a file of one number per point. In a course they
    /// weight each snapshot as it starts an interval, as growth rates do
    #[arg(long, value_name = "W", conflicts_with = "weight_column")]
    source_weights: Option<PathBuf>,
    /// The target's weights, likewise
    #[arg(long, value_name = "W", conflicts_with = "weight_column")]
    target_weights: Option<PathBuf>,
    /// The seed of the random draws
    #[arg(long, value_name = "S", default_value_t = 0)]
    pub seed: u64,
    #[command(flatten)]
    network: NetworkOptions,
}

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "The mlp class")]
struct NetworkOptions {
    /// The units of each hidden layer [default: 64]
    #[arg(long, value_name = "N")]
    width: Option<usize>,
    /// The hidden layers [default: 2]
    #[arg(long, value_name = "N")]
    depth: Option<usize>,
    /// The points of each cloud in one step; small batches bias the potential [default: all]
    #[arg(long, value_name = "N")]
    batch: Option<usize>,
    /// Adam's first rate, which falls to zero [default: 0.01]
    #[arg(long, value_name = "R")]
    learning_rate: Option<f64>,
    /// The training steps [default: 1000]
    #[arg(long, value_name = "N")]
    steps: Option<usize>,
}

impl Settings {
    pub fn options(&self, device: Device) -> FitOptions {
        let Self {
            potential,
            tolerance,
            max_iterations,
            degree,
            loss,
            coefficient_bound,
            seed,
            network,
            ..
        } = *self;
        let NetworkOptions { width, depth, batch, learning_rate, steps } = network;
        let training =
            Training::if_wanted(potential, [width, depth, batch, steps], learning_rate, seed);
        FitOptions {
            potential,
            tolerance,
            rarest_share: None,
            max_iterations,
            degree,
            loss,
            coefficient_bound,
            training,
            device,
        }
    }

    pub fn weights(&self) -> [Option<&Path>; 2] {
        [self.source_weights.as_deref(), self.target_weights.as_deref()]
    }

    /// A table of several times, as a snapshot and annotations for each, and as it was read.
    pub fn read_course(
        &self,
        reader: &Reader,
        path: &Path,
    ) -> Result<(Vec<Snapshot>, Vec<Annotations>, Dataset)> {
        if reader.picks_a_time() {
            return Err(setting("at-time", "picks one time, but a course takes them all"));
        }
        let read = |weights: Option<&Path>| {
            let mut selection = reader.selection(&self.weights());
            selection.weights =
                weights.map(|name| Weights::ColumnOrFile(name.into())).or(selection.weights);
            crate::options::read(path, &selection)
        };
        let [for_leaving, for_arriving] = self.weights();
        let leaving = read(for_leaving)?;
        let arriving =
            if for_arriving == for_leaving { leaving.clone() } else { read(for_arriving)? };
        let (snapshots, annotations) = leaving.snapshots(&arriving)?;
        Ok((snapshots, annotations, leaving))
    }
}
