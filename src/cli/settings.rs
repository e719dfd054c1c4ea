//! The options of a fit, which `fit` and `validate` share.

use clap::Args;
use serde::{Deserialize, Deserializer, de};

use super::options::{Reader, SideWeights, choice, word};
use crate::fit::Degree;
use crate::io::Normalisation;
use crate::workflow::{Fitting, Input};
use crate::{
    Class, Device, Dynamics, Error, FitOptions, Loss, Motion, Noise, Relaxation, Result, Training,
};

const MLP: &str = "The mlp class";

/// The options of a fit, as the command line or Python's keyword arguments give them.
#[derive(Args, Default, Deserialize)]
#[serde(default)]
#[command(next_help_heading = "Fitting")]
pub struct Settings {
    // `fit` and `validate` spell these in ways of their own. Several values are compared by `validate`, and in a fit several ε are one for each interval.
    #[arg(skip)]
    pub(super) epsilon: Vec<f64>,
    #[arg(skip)]
    pub(super) sigma: Vec<f64>,
    #[arg(skip)]
    pub(super) unbalanced: Vec<Relaxation>,
    #[arg(skip)]
    pub(super) horizon: Option<f64>,
    #[arg(skip)]
    pub(super) without_points: bool,
    #[arg(skip)]
    #[serde(deserialize_with = "word")]
    pub(super) device: Device,
    /// The reference process dX = (AX + b)dt + noise: a JSON file with drift, offset and noise; or learn, to learn A and b from a course [default: brownian]
    #[arg(long, value_name = "FILE|learn")]
    pub(super) process: Option<String>,
    /// In a course, choose the process, the interpolation and, without inferred growth, τ, by leaving snapshots out; what you give is kept
    #[arg(long)]
    pub(super) tune: bool,
    /// The class of potential
    #[arg(long, value_parser = choice::<Class>(), value_name = "CLASS", default_value_t)]
    #[serde(deserialize_with = "word")]
    potential: Class,
    /// The marginal error to reach [default: 0.001, or less as labels need; 0.01 for a Hermite class or mlp that you ask for]
    #[arg(long, value_name = "L1")]
    tolerance: Option<f64>,
    /// The budget of the fixed point, and that of the risk's minimisation [default: 10000]
    #[arg(long, value_name = "N")]
    max_iterations: Option<usize>,
    /// The degree of a Hermite class, or cv for that with the lowest held-out risk. Alone, it selects log-hermite [default: the lowest that meets the tolerance; for hermite-density, that with the lowest expected risk]
    #[arg(long, value_name = "N|cv")]
    #[serde(deserialize_with = "degree")]
    degree: Option<Degree>,
    /// Report the held-out risk over this many folds, beside sinkhorn's [default: 5 with --degree cv, and otherwise none]
    #[arg(long, value_name = "K")]
    folds: Option<usize>,
    /// The components that a mixture starts with, at most 64 [default: the number that does best on held-out points]
    #[arg(long, value_name = "K")]
    components: Option<usize>,
    /// The loss whose risk is minimised
    #[arg(long, value_parser = choice::<Loss>(), default_value_t)]
    #[serde(deserialize_with = "word")]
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
    #[serde(skip)]
    pca: Option<usize>,
    /// What to do before the PCA; raw counts need one of the two
    #[arg(long, value_parser = choice::<Normalisation>(), value_name = "HOW")]
    #[serde(skip)]
    normalise: Option<Normalisation>,
    #[command(flatten)]
    #[serde(skip)]
    weights: SideWeights,
    /// Conditions, donors or replicates: a column, or a file. In a course, cells move only within their group
    #[arg(long, value_name = "NAME|FILE")]
    #[serde(skip)]
    group_column: Option<String>,
    /// Growth per unit of time, as a column or a file: an interval expects the mass rate^Δt from a point [default: in a course auto, which infers it, unless you give ε, σ, τ or source weights]
    #[arg(long, value_name = "NAME|FILE|auto|none")]
    #[serde(skip)]
    growth_rates: Option<String>,
    /// The seed of the random draws
    #[arg(long, value_name = "S", default_value_t = 0)]
    pub(super) seed: u64,
    /// The units of each hidden layer [default: 64]
    #[arg(long, value_name = "N", help_heading = MLP)]
    width: Option<usize>,
    /// The hidden layers [default: 2]
    #[arg(long, value_name = "N", help_heading = MLP)]
    depth: Option<usize>,
    /// The points of each cloud in one step; small batches bias the potential [default: all]
    #[arg(long, value_name = "N", help_heading = MLP)]
    batch: Option<usize>,
    /// Adam's first rate, which falls to zero [default: 0.01]
    #[arg(long, value_name = "R", help_heading = MLP)]
    learning_rate: Option<f64>,
    /// The training steps [default: 1000]
    #[arg(long, value_name = "N", help_heading = MLP)]
    steps: Option<usize>,
}

fn numbers<const N: usize>(text: &str) -> std::result::Result<[f64; N], String> {
    let all: Option<Vec<f64>> = text.split(',').map(|part| part.trim().parse().ok()).collect();
    all.and_then(|all| all.try_into().ok())
        .ok_or(format!("needs {N} numbers, with commas between them"))
}

fn degree<'de, D: Deserializer<'de>>(input: D) -> std::result::Result<Option<Degree>, D::Error> {
    let parse = |text: String| {
        text.parse().map_err(|_| {
            de::Error::custom(format!("needs a whole number from 0, or cv, not {text:?}"))
        })
    };
    Option::deserialize(input)?.map(parse).transpose()
}

impl Settings {
    /// Those of one fit. It makes a course of two tables only if they have a list of times.
    pub fn fitting(&self) -> Result<Fitting> {
        let dynamics = Dynamics {
            noise: self.noises()?.pop().unwrap_or_default(),
            process: self.process()?,
            relaxation: self.unbalanced.last().copied(),
            ..Dynamics::default()
        };
        let Self { tune, horizon, without_points, .. } = *self;
        Ok(Fitting {
            dynamics,
            epsilons: if self.epsilon.len() > 1 { self.epsilon.clone() } else { Vec::new() },
            tune,
            horizon,
            options: self.options(),
            without_points,
            is_course: false,
        })
    }

    /// Those of the class and the solver.
    pub fn options(&self) -> FitOptions {
        let Self { potential, width, depth, batch, learning_rate, steps, seed, .. } = *self;
        let is_trained = potential == Class::Mlp
            || [width, depth, batch, steps] != [None; 4]
            || learning_rate.is_some();
        let usual = Training::default();
        FitOptions {
            potential,
            tolerance: self.tolerance,
            components: self.components,
            max_iterations: self.max_iterations,
            folds: self.folds,
            loss: self.loss,
            coefficient_bound: self.coefficient_bound,
            envelope: self.envelope,
            d_bounds: self.d_bounds,
            training: is_trained.then(|| Training {
                width: width.unwrap_or(usual.width),
                depth: depth.unwrap_or(usual.depth),
                batch,
                learning_rate: learning_rate.unwrap_or(usual.learning_rate),
                steps: steps.unwrap_or(usual.steps),
                seed,
            }),
            device: self.device,
            ..FitOptions::default()
        }
        .at_degree(self.degree)
    }

    pub(super) fn noises(&self) -> Result<Vec<Noise>> {
        if !self.epsilon.is_empty() && !self.sigma.is_empty() {
            return Err(Error::setting("sigma", "give it or epsilon, not both"));
        }
        let sigmas = self.sigma.iter().copied().map(Noise::Sigma);
        Ok(self.epsilon.iter().copied().map(Noise::Epsilon).chain(sigmas).collect())
    }

    pub(super) fn process(&self) -> Result<Option<Motion>> {
        self.process.as_deref().map(Motion::named).transpose()
    }

    pub(super) fn input(&self, reader: &Reader) -> Result<Input> {
        let mut input = Input {
            pca: self.pca,
            normalise: self.normalise,
            ..self.weights.added_to(reader.input()?)
        };
        input.selection.growth_rates = self.growth_rates.clone().map(Into::into);
        input.selection.group_column = self.group_column.clone().map(Into::into);
        Ok(input)
    }
}
