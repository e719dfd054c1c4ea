//! The options of a fit, which `fit` and `validate` share.

use clap::Args;
use hermite_bridge::fit::Degree;
use hermite_bridge::workflow::Input;
use hermite_bridge::{Class, Device, FitOptions, Loss, Motion, Result, Training};

use crate::options::{Reader, SideWeights, choice};

#[derive(Args)]
#[command(next_help_heading = "Fitting")]
pub struct Settings {
    /// The reference process dX = (AX + b)dt + noise: a JSON file with drift, offset and noise; or learn, to learn A and b from a course [default: brownian]
    #[arg(long, value_name = "FILE|learn")]
    pub process: Option<String>,
    /// In a course, choose τ, the process and the interpolation by leaving snapshots out; what you give is kept
    #[arg(long)]
    pub tune: bool,
    /// The class of potential
    #[arg(long, value_parser = choice::<Class>(), value_name = "CLASS", default_value_t)]
    potential: Class,
    /// The marginal error to reach [default: 0.001, or less as labels need; 0.01 for a Hermite class or mlp that you ask for]
    #[arg(long, value_name = "L1")]
    tolerance: Option<f64>,
    /// The budget of the fixed point, and that of the risk's minimisation [default: 10000]
    #[arg(long, value_name = "N")]
    max_iterations: Option<usize>,
    /// The degree of a Hermite class, or cv for that with the lowest held-out risk. Alone, it selects log-hermite [default: the lowest that meets the tolerance]
    #[arg(long, value_name = "N|cv")]
    degree: Option<Degree>,
    /// Report the held-out risk over this many folds, beside sinkhorn's [default: 5 with --degree cv, and otherwise none]
    #[arg(long, value_name = "K")]
    folds: Option<usize>,
    /// The components that a mixture starts with, at most 64 [default: the number that does best on held-out points]
    #[arg(long, value_name = "K")]
    components: Option<usize>,
    /// The loss whose risk is minimised
    #[arg(long, value_parser = choice::<Loss>(), default_value_t)]
    loss: Loss,
    /// The B of the hermite class, a bound on Σc² [default: from the fixed point]
    #[arg(long, value_name = "B")]
    coefficient_bound: Option<f64>,
    /// Clip hermite's g between FLOOR·exp(−DECAY·|y|²) and CEILING [default: likewise]
    #[arg(long, value_name = "FLOOR,DECAY,CEILING", value_parser = numbers::<3>)]
    envelope: Option<[f64; 3]>,
    /// Clip its D between these [default: likewise]
    #[arg(long, value_name = "LOW,HIGH", value_parser = numbers::<2>)]
    d_bounds: Option<[f64; 2]>,
    /// Fit on this many leading principal components; an .h5ad file then gives X by default
    #[arg(long, value_name = "N")]
    pca: Option<usize>,
    #[command(flatten)]
    weights: SideWeights,
    /// Growth per unit of time, as a column or a file: an interval expects the mass rate^Δt from a point
    #[arg(long, value_name = "NAME|FILE")]
    growth_rates: Option<String>,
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

fn numbers<const N: usize>(text: &str) -> std::result::Result<[f64; N], String> {
    let all: Option<Vec<f64>> = text.split(',').map(|part| part.trim().parse().ok()).collect();
    all.and_then(|all| all.try_into().ok())
        .ok_or(format!("needs {N} numbers, with commas between them"))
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
            components: self.components,
            max_iterations,
            folds: self.folds,
            loss,
            coefficient_bound,
            envelope: self.envelope,
            d_bounds: self.d_bounds,
            training,
            device,
            ..FitOptions::default()
        }
        .at_degree(degree)
    }

    pub fn process(&self) -> Result<Option<Motion>> {
        self.process.as_deref().map(Motion::named).transpose()
    }

    pub fn input(&self, reader: &Reader) -> Result<Input> {
        let mut input = Input { pca: self.pca, ..self.weights.added_to(reader.input()?) };
        input.selection.growth_rates = self.growth_rates.clone().map(Into::into);
        Ok(input)
    }
}
