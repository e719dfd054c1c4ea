//! The calls that begin with data.

use hermite_bridge::Result;
use hermite_bridge::cli::{Measuring, Scoring, Settings};
use hermite_bridge::course::Validation;
use hermite_bridge::fit::{Discrepancy, Entropic};
use hermite_bridge::workflow::{self, Fitting};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Array, matrix};
use crate::model::Model;
use crate::options::{Options, Reader};
use crate::runtime::{Run, Status};
use crate::tables::{Data, sources};

fn fitting(settings: &Settings, is_course: bool, status: &Status) -> Result<Fitting> {
    let mut fitting = Fitting { is_course, ..settings.fitting()? };
    fitting.options.cancellation = status.cancellation.clone();
    Ok(fitting)
}

pub fn validation(settings: &Settings, scoring: &Scoring, status: &Status) -> Result<Validation> {
    let mut validation = scoring.validation(settings)?;
    validation.options.cancellation = status.cancellation.clone();
    Ok(validation)
}

#[pyfunction]
pub fn fit(
    data: Vec<Data>,
    reader: Reader,
    is_course: bool,
    start: Option<&Bound<Model>>,
    settings: Options<Settings>,
    run: Run,
) -> PyResult<Model> {
    let start = start.map(|model| model.get().model.bridge().clone().into());
    run.job(move |status| {
        let mut fitting = fitting(&settings.0, is_course, status)?;
        fitting.options.start = start;
        let progress = |stage| status.report(stage);
        fitting.fit(&sources(&data), &reader.0, &status.notes(), &progress).map(Model::from)
    })
}

/// A course whose intervals are fitted elsewhere.
#[pyclass(module = "hermite_bridge._native")]
pub struct Prepared(Option<workflow::Prepared>);

/// The course, and a task for each interval.
#[pyfunction]
pub fn prepare(
    data: Vec<Data>,
    reader: Reader,
    settings: Options<Settings>,
    run: Run,
) -> PyResult<(Prepared, Vec<Vec<u8>>)> {
    run.job(move |status| {
        let (fitting, progress) = (fitting(&settings.0, true, status)?, |it| status.report(it));
        let prepared = fitting.prepare(&sources(&data), &reader.0, &status.notes(), &progress)?;
        prepared.tasks().map(|tasks| (Prepared(Some(prepared)), tasks))
    })
}

#[pyfunction]
pub fn fit_task(task: Vec<u8>, settings: Options<Settings>, run: Run) -> PyResult<Vec<u8>> {
    run.job(move |status| {
        workflow::Prepared::fit_task(&task, fitting(&settings.0, true, status)?.options)
    })
}

#[pymethods]
impl Prepared {
    fn finish(&mut self, results: Vec<Vec<u8>>, run: Run) -> PyResult<Model> {
        let prepared =
            self.0.take().ok_or_else(|| PyValueError::new_err("the course is finished already"))?;
        run.job(move |_| prepared.finish(&results).map(Model::from))
    }
}

#[pyfunction]
pub fn validate(
    data: Vec<Data>,
    reader: Reader,
    settings: Options<Settings>,
    scoring: Options<Scoring>,
    run: Run,
) -> PyResult<String> {
    run.job(move |status| {
        let validation = validation(&settings.0, &scoring.0, status)?;
        let (notes, progress) = (status.notes(), status.counter("scores"));
        let result =
            workflow::validate(&sources(&data), &reader.0, &validation, &notes, &progress)?;
        Ok(serde_json::json!(result.scores).to_string())
    })
}

/// The distance, and any gradients.
#[pyfunction]
pub fn distance<'py>(
    data: (Data, Data),
    reader: Reader,
    how: Options<Measuring>,
    with_gradients: bool,
    run: Run<'py>,
) -> PyResult<(f64, Vec<Array<'py>>)> {
    let Discrepancy { value, gradients } = run.job(move |status| {
        let cancellation = status.cancellation.clone();
        let entropic = Entropic { with_gradients, cancellation, ..Entropic::default() };
        how.0.distance([&data.0, &data.1], &reader.0, entropic, &status.notes())
    })?;
    let gradients = gradients.into_iter().flatten().map(|it| matrix(run.py(), it));
    Ok((value, gradients.collect::<PyResult<_>>()?))
}
