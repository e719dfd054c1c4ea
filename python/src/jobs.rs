//! The calls that begin with data.

use hermite_bridge::cli::Settings;
use hermite_bridge::fit::{Discrepancy, Entropic};
use hermite_bridge::workflow::{self, Fitting};
use hermite_bridge::{Choice, Result};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{Array, matrix};
use crate::model::Model;
use crate::options::{input, options, validation};
use crate::runtime::{Run, Status};
use crate::tables::{Data, sources};

fn fitting(settings: &Settings, is_course: bool, status: &Status) -> Result<Fitting> {
    let mut fitting = Fitting { is_course, ..settings.fitting()? };
    fitting.options.cancellation = status.cancellation.clone();
    Ok(fitting)
}

#[pyfunction]
pub fn fit(
    data: Vec<Data>,
    reading: &Bound<PyDict>,
    is_course: bool,
    start: Option<&Bound<Model>>,
    settings: &Bound<PyDict>,
    run: Run,
) -> PyResult<Model> {
    let (input, settings) = (input(reading)?, options(settings)?);
    let start = start.map(|model| model.get().model.bridge().clone().into());
    run.job(reading.py(), move |status| {
        let mut fitting = fitting(&settings, is_course, status)?;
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
    settings: &Bound<PyDict>,
    run: Run,
) -> PyResult<(Prepared, Vec<Vec<u8>>)> {
    let (input, settings) = (input(reading)?, options(settings)?);
    run.job(reading.py(), move |status| {
        let (notes, progress) = (|note| status.note(&note), |stage| status.report(stage));
        let prepared = fitting(&settings, true, status)?.prepare(
            &sources(&data),
            &input,
            &notes,
            &progress,
        )?;
        prepared.tasks().map(|tasks| (Prepared(Some(prepared)), tasks))
    })
}

#[pyfunction]
pub fn fit_task(task: Vec<u8>, settings: &Bound<PyDict>, run: Run) -> PyResult<Vec<u8>> {
    let (py, settings) = (settings.py(), options(settings)?);
    run.job(py, move |status| {
        workflow::Prepared::fit_task(&task, fitting(&settings, true, status)?.options)
    })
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
    settings: &Bound<PyDict>,
    scoring: &Bound<PyDict>,
    run: Run,
) -> PyResult<String> {
    let (input, mut validation) = (input(reading)?, validation(settings, scoring)?);
    run.job(reading.py(), move |status| {
        validation.options.cancellation = status.cancellation.clone();
        let (notes, progress) =
            (|note| status.note(&note), |done, all| status.count(done, all, "scores"));
        let result = workflow::validate(&sources(&data), &input, &validation, &notes, &progress)?;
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
