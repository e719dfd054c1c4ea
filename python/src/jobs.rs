//! The calls that begin with data.

use hermite_bridge::workflow::{self, Fitting};
use hermite_bridge::{Choice, Dynamics, FitOptions};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::model::Model;
use crate::options::{Scoring, Settings, input};
use crate::runtime::Run;
use crate::tables::{Data, sources};

/// Without a horizon, it is a course.
#[pyfunction]
pub fn fit(
    data: Vec<Data>,
    reading: &Bound<PyDict>,
    horizon: Option<f64>,
    start: Option<&Bound<Model>>,
    settings: Settings,
    run: Run,
) -> PyResult<Model> {
    let input = input(reading)?;
    let start = start.map(|model| model.get().model.bridge().clone().into());
    run.job(reading.py(), move |status| {
        let fitting = Fitting {
            dynamics: Dynamics {
                noise: settings.noises()?.pop().unwrap_or_default(),
                process: settings.process()?,
                relaxation: settings.relaxations().pop(),
                interpolation: None,
            },
            tune: settings.tune,
            horizon,
            options: FitOptions { start, ..settings.options(status)? },
            without_points: settings.without_points,
            is_course: horizon.is_none(),
        };
        let progress = |stage| status.report(stage);
        fitting.fit(&sources(&data), &input, &|note| status.note(&note), &progress).map(Model::from)
    })
}

#[pyfunction]
pub fn validate(
    data: Vec<Data>,
    reading: &Bound<PyDict>,
    settings: Settings,
    scoring: Scoring,
    run: Run,
) -> PyResult<String> {
    let input = input(reading)?;
    run.job(reading.py(), move |status| {
        let (validation, notes) =
            (settings.validation(scoring, status)?, |note| status.note(&note));
        let result =
            workflow::validate(&sources(&data), &input, &validation, &notes, &|done, all| {
                status.count(done, all, "scores")
            })?;
        Ok(serde_json::json!(result.scores).to_string())
    })
}

#[pyfunction]
pub fn distance(
    data: (Data, Data),
    reading: &Bound<PyDict>,
    metric: String,
    seed: u64,
    run: Run,
) -> PyResult<f64> {
    let input = input(reading)?;
    run.job(reading.py(), move |status| {
        let metric = Choice::choose("metric", &metric)?;
        workflow::distance([&data.0, &data.1], &input, metric, seed, &|note| status.note(&note))
    })
}
