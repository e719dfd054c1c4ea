//! The calls that begin with data.

use hermite_bridge::fit::{Discrepancy, Entropic};
use hermite_bridge::workflow::{self, Fitting};
use hermite_bridge::{Choice, Dynamics, Result};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{Array, matrix};
use crate::model::Model;
use crate::options::{Scoring, Settings, input};
use crate::runtime::{Run, Status};
use crate::tables::{Data, sources};

fn fitting(settings: &Settings, horizon: Option<f64>, status: &Status) -> Result<Fitting> {
    Ok(Fitting {
        dynamics: Dynamics {
            noise: settings.noises()?.pop().unwrap_or_default(),
            process: settings.process()?,
            relaxation: settings.relaxations().pop(),
            interpolation: None,
        },
        tune: settings.tune,
        horizon,
        options: settings.options(status)?,
        without_points: settings.without_points,
        is_course: horizon.is_none(),
    })
}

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
        let mut fitting = fitting(&settings, horizon, status)?;
        fitting.options.start = start;
        let progress = |stage| status.report(stage);
        fitting.fit(&sources(&data), &input, &|note| status.note(&note), &progress).map(Model::from)
    })
}

/// A course whose intervals are fitted elsewhere.
#[pyclass(module = "hermite_bridge._native")]
pub struct Prepared(Option<workflow::Prepared>);

/// The course, and a task for each interval.
#[pyfunction]
pub fn prepare(
    data: Vec<Data>,
    reading: &Bound<PyDict>,
    settings: Settings,
    run: Run,
) -> PyResult<(Prepared, Vec<Vec<u8>>)> {
    let input = input(reading)?;
    run.job(reading.py(), move |status| {
        let (notes, progress) = (|note| status.note(&note), |stage| status.report(stage));
        let prepared = fitting(&settings, None, status)?.prepare(
            &sources(&data),
            &input,
            &notes,
            &progress,
        )?;
        prepared.tasks().map(|tasks| (Prepared(Some(prepared)), tasks))
    })
}

#[pyfunction]
pub fn fit_task(py: Python, task: Vec<u8>, settings: Settings, run: Run) -> PyResult<Vec<u8>> {
    run.job(py, move |status| workflow::Prepared::fit_task(&task, settings.options(status)?))
}

#[pymethods]
impl Prepared {
    fn finish(&mut self, py: Python, results: Vec<Vec<u8>>, run: Run) -> PyResult<Model> {
        let prepared =
            self.0.take().ok_or_else(|| PyValueError::new_err("the course is finished already"))?;
        run.job(py, move |_| prepared.finish(&results).map(Model::from))
    }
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

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Measuring {
    metric: String,
    epsilon: Option<f64>,
    tolerance: Option<f64>,
    gradients: bool,
    device: String,
    seed: u64,
}

/// The distance, and any gradients.
#[pyfunction]
pub fn distance<'py>(
    data: (Data, Data),
    reading: &Bound<'py, PyDict>,
    how: Measuring,
    run: Run,
) -> PyResult<(f64, Vec<Array<'py>>)> {
    let (input, py) = (input(reading)?, reading.py());
    let Discrepancy { value, gradients } = run.job(py, move |status| {
        let entropic = Entropic {
            epsilon: how.epsilon,
            tolerance: how.tolerance,
            with_gradients: how.gradients,
            device: Choice::choose("device", &how.device)?,
            cancellation: status.cancellation.clone(),
        };
        let how = (Choice::choose("metric", &how.metric)?, &entropic, how.seed);
        workflow::distance([&data.0, &data.1], &input, how, &|note| status.note(&note))
    })?;
    Ok((value, gradients.into_iter().flatten().map(|it| matrix(py, it)).collect::<PyResult<_>>()?))
}
