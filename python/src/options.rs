//! Keyword arguments, as the library's options.

use clap::ValueEnum;
use hermite_bridge::io::Origin;
use hermite_bridge::{FitOptions, Noise, Relaxation, Training};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// One of the words that the command line takes for the option `name`.
pub fn choice<T: ValueEnum>(name: &str, word: &str) -> PyResult<T> {
    T::from_str(&word.replace('_', "-"), false).map_err(|_| {
        let words: Vec<String> = T::value_variants()
            .iter()
            .filter_map(|value| Some(value.to_possible_value()?.get_name().into()))
            .collect();
        PyValueError::new_err(format!(
            "{name}: must be one of {}, but is {word:?}",
            words.join(", ")
        ))
    })
}

/// The options of `hbridge fit`. Noise and relaxation are lists, so that `validate` can share them.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Settings {
    epsilon: Vec<f64>,
    sigma: Vec<f64>,
    unbalanced: Vec<(f64, f64)>,
    potential: String,
    tolerance: Option<f64>,
    max_iterations: Option<usize>,
    degree: Option<usize>,
    loss: String,
    coefficient_bound: Option<f64>,
    width: Option<usize>,
    depth: Option<usize>,
    batch: Option<usize>,
    learning_rate: Option<f64>,
    steps: Option<usize>,
    pub seed: u64,
    device: String,
    embedding: Option<String>,
    time_column: Option<String>,
}

impl Settings {
    pub fn origin(&self, columns: Option<Vec<String>>) -> Origin {
        Origin { columns, embedding: self.embedding.clone(), time_column: self.time_column.clone() }
    }

    pub fn noises(&self) -> Vec<Noise> {
        self.epsilon
            .iter()
            .copied()
            .map(Noise::Epsilon)
            .chain(self.sigma.iter().copied().map(Noise::Sigma))
            .collect()
    }

    pub fn relaxations(&self) -> Vec<Relaxation> {
        self.unbalanced.iter().map(|&(source, target)| Relaxation { source, target }).collect()
    }

    /// The noise and the relaxation of a single fit.
    pub fn single(&self) -> (Noise, Relaxation) {
        (self.noises().pop().unwrap_or_default(), self.relaxations().pop().unwrap_or_default())
    }

    pub fn options(&self) -> PyResult<FitOptions> {
        let Self {
            tolerance,
            max_iterations,
            degree,
            coefficient_bound,
            width,
            depth,
            batch,
            learning_rate,
            steps,
            seed,
            ..
        } = *self;
        let (potential, loss, device) = (
            choice("potential", &self.potential)?,
            choice("loss", &self.loss)?,
            choice("device", &self.device)?,
        );
        let training =
            Training::if_wanted(potential, [width, depth, batch, steps], learning_rate, seed);
        Ok(FitOptions {
            potential,
            tolerance,
            rarest_share: None,
            max_iterations,
            degree,
            loss,
            coefficient_bound,
            training,
            device,
        })
    }
}
