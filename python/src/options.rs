//! Keyword arguments, as the library's options.

use std::sync::Arc;

use hermite_bridge::course::Validation;
use hermite_bridge::io::{PerPoint, Selection};
use hermite_bridge::workflow::{self, Input, Times};
use hermite_bridge::{
    Choice, FitOptions, Interpolation, Motion, Noise, Relaxation, Result, Training,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::runtime::Status;
use crate::tables::table;

/// How to read data, from a dictionary that has every key.
pub fn input(options: &Bound<PyDict>) -> PyResult<Input> {
    let get = |key: &str| options.as_any().get_item(key);
    let per_point = |key: &str| -> PyResult<Option<PerPoint>> {
        let value = get(key)?;
        if let Ok(name) = value.extract::<Option<String>>() {
            return Ok(name.map(PerPoint::Named));
        }
        let values =
            table(&value).map_err(|cause| PyValueError::new_err(format!("{key}: {cause}")))?;
        Ok(Some(PerPoint::Values(Arc::new(values))))
    };
    let selection = Selection {
        columns: get("columns")?.extract()?,
        id_column: per_point("id_column")?,
        label_column: per_point("label_column")?,
        time_column: per_point("time_column")?,
        weight_column: per_point("weight_column")?,
        source_weights: per_point("source_weights")?,
        target_weights: per_point("target_weights")?,
        growth_rates: per_point("growth_rates")?,
        header: get("header")?.extract()?,
        ..Selection::default()
    };
    let times = get("times")?;
    Ok(Input {
        selection,
        embeddings: get("embedding")?.extract()?,
        at_time: get("at_time")?.extract()?,
        times: match times.extract::<Option<Vec<String>>>() {
            Ok(list) => list.map(Times::List),
            Err(_) => Some(Times::Labels(times.extract()?)),
        },
        pca: get("pca")?.extract()?,
    })
}

/// The options of `hbridge fit`. Noise and relaxation are lists, so that `validate` can share them.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Settings {
    epsilon: Vec<f64>,
    sigma: Vec<f64>,
    unbalanced: Vec<(f64, f64)>,
    process: Option<String>,
    pub tune: bool,
    potential: String,
    tolerance: Option<f64>,
    max_iterations: Option<usize>,
    degree: Option<String>,
    folds: Option<usize>,
    envelope: Option<[f64; 3]>,
    d_bounds: Option<[f64; 2]>,
    components: Option<usize>,
    pub without_points: bool,
    loss: String,
    coefficient_bound: Option<f64>,
    width: Option<usize>,
    depth: Option<usize>,
    batch: Option<usize>,
    learning_rate: Option<f64>,
    steps: Option<usize>,
    seed: u64,
    device: String,
}

impl Settings {
    pub fn noises(&self) -> Result<Vec<Noise>> {
        workflow::noises(&self.epsilon, &self.sigma)
    }

    pub fn relaxations(&self) -> Vec<Relaxation> {
        self.unbalanced.iter().map(|&(source, target)| Relaxation { source, target }).collect()
    }

    pub fn process(&self) -> Result<Option<Motion>> {
        self.process.as_deref().map(Motion::named).transpose()
    }

    pub fn options(&self, status: &Status) -> Result<FitOptions> {
        let potential = Choice::choose("potential", &self.potential)?;
        let sizes = [self.width, self.depth, self.batch, self.steps];
        Ok(FitOptions {
            potential,
            tolerance: self.tolerance,
            max_iterations: self.max_iterations,
            folds: self.folds,
            envelope: self.envelope,
            d_bounds: self.d_bounds,
            components: self.components,
            loss: Choice::choose("loss", &self.loss)?,
            coefficient_bound: self.coefficient_bound,
            training: Training::if_wanted(potential, sizes, self.learning_rate, self.seed),
            device: Choice::choose("device", &self.device)?,
            cancellation: status.cancellation.clone(),
            ..FitOptions::default()
        }
        .at_degree(self.degree.as_deref().map(str::parse).transpose()?))
    }

    pub fn validation(
        &self,
        (paths, max_points, repeats): Scoring,
        status: &Status,
    ) -> Result<Validation> {
        let (interpolation, smooth) = interpolation(paths)?;
        Ok(Validation {
            noises: self.noises()?,
            relaxations: self.relaxations(),
            options: self.options(status)?,
            process: self.process()?,
            tune: self.tune,
            interpolation,
            smooth,
            max_points,
            repeats,
            seed: self.seed,
        })
    }
}

/// `interpolation` and `smooth`.
pub type Interpolating = (Option<String>, bool);
/// Those, `max_points` and `repeats`.
pub type Scoring = (Interpolating, usize, usize);

pub fn interpolation((name, smooth): Interpolating) -> Result<(Option<Interpolation>, bool)> {
    Ok((name.map(|name| Choice::choose("interpolation", &name)).transpose()?, smooth))
}
