//! Results for every cell of a model's data.

use hermite_bridge::io::{Index, Indexed, Matrix, Values};
use hermite_bridge::workflow::{self, Carried, Fate, Input, Set};
use numpy::{PyArray1, PyArrayMethods};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{Keyed, compressed, keyed};
use crate::model::Model;
use crate::options::input;
use crate::runtime::Run;
use crate::tables::{Data, Given, Named, index};

/// `starts` has any new cells and their time.
#[pyfunction]
pub fn fates<'py>(
    model: &Model,
    labels: Option<Given<String>>,
    time: Option<String>,
    starts: Option<(Data, Option<String>)>,
    reading: &Bound<'py, PyDict>,
    run: Run,
) -> PyResult<Keyed<'py>> {
    let (py, input, labels) = (reading.py(), input(reading)?, labels.map(Indexed::from));
    let table = model.job(py, run, move |model, status| {
        let (labels, time) = (labels.as_ref(), time.as_deref());
        let Some((starts, from)) = starts else { return workflow::fates(model, labels, time) };
        workflow::fates_of(
            model,
            (&starts, &input, from.as_deref()),
            (labels, time, false),
            &|note| status.note(&note),
        )
    });
    keyed(py, table?)
}

#[derive(FromPyObject)]
pub enum Chosen<'py> {
    Label(String),
    Mask(Given<'py, bool>),
    Keys(Named<'py>),
}

#[pyfunction]
pub fn trace<'py>(
    py: Python<'py>,
    model: &Model,
    cells: Chosen,
    time: String,
    run: Run,
) -> PyResult<Keyed<'py>> {
    let (mut label, mut mask, mut keys) = (None, None, Index::Positions(0));
    match cells {
        Chosen::Label(given) => label = Some(given),
        Chosen::Mask(given) => mask = Some(Indexed::from(given)),
        Chosen::Keys(given) => keys = index(given),
    }
    let table = model.job(py, run, move |model, _| {
        let set =
            label.as_deref().map(|label| Set::Label(label, None)).or(mask.as_ref().map(Set::Mask));
        workflow::trace(model, set.unwrap_or(Set::Keys(&keys)), ("time", &time))
    });
    keyed(py, table?)
}

#[pyfunction]
pub fn growth_rates<'py>(py: Python<'py>, model: &Model, run: Run) -> PyResult<Keyed<'py>> {
    keyed(py, model.job(py, run, |model, _| workflow::growth_rates(model))?)
}

impl Model {
    fn with_values<T: Send + 'static>(
        &self,
        py: Python,
        (values, input): (Data, Input),
        run: Run,
        job: impl FnOnce(&hermite_bridge::Model, &Values) -> hermite_bridge::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        self.job(py, run, move |model, _| {
            job(model, &workflow::read_values(model, &values, &input)?)
        })
    }
}

/// The result, and whether it has a row for every cell.
#[pyfunction]
pub fn carry<'py>(
    py: Python<'py>,
    model: &Model,
    values: Data,
    between: Vec<String>,
    forward: bool,
    run: Run,
) -> PyResult<(Keyed<'py>, bool)> {
    let carry = move |model: &_, values: &_| workflow::carry(model, values, &between, forward);
    Ok(match model.with_values(py, (values, Input::default()), run, carry)? {
        Carried::EveryCell(table) => (keyed(py, table)?, true),
        Carried::OneTime(table) => (keyed(py, table)?, false),
    })
}

/// An array, or the parts of a sparse one.
#[pyfunction]
pub fn interpolate<'py>(
    py: Python<'py>,
    model: &Model,
    values: Data,
    time: String,
    n: Option<usize>,
    seed: u64,
    run: Run,
) -> PyResult<Bound<'py, PyAny>> {
    let blend = move |model: &_, values: &_| workflow::interpolate(model, values, &time, n, seed);
    match model.with_values(py, (values, Input::default()), run, blend)? {
        Matrix::Sparse(sparse) => compressed(py, sparse).into_bound_py_any(py),
        Matrix::Dense { width, values } => {
            let shape = [values.len() / width, width];
            PyArray1::from_vec(py, values).reshape(shape)?.into_bound_py_any(py)
        }
    }
}

#[pyfunction]
pub fn trends<'py>(
    py: Python<'py>,
    model: &Model,
    values: Data,
    weights: Given<f64>,
    run: Run,
) -> PyResult<Keyed<'py>> {
    let weights = weights.into();
    let means = move |model: &_, values: &_| workflow::trends(model, values, &weights);
    keyed(py, model.with_values(py, (values, Input::default()), run, means)?)
}

/// The fate is a label, or else the numbers that are `given`.
#[pyfunction]
pub fn drivers<'py>(
    model: &Model,
    values: Data,
    reading: &Bound<'py, PyDict>,
    fate: (String, Option<Given<f64>>),
    time: Option<String>,
    run: Run,
) -> PyResult<Keyed<'py>> {
    let (py, label, given) = (reading.py(), fate.0, fate.1.map(Indexed::from));
    let table = model.with_values(py, (values, input(reading)?), run, move |model, values| {
        let fate = given.as_ref().map_or(Fate::Label(&label, None), Fate::Given);
        workflow::drivers(model, values, fate, time.as_deref().map(|time| ("time", time)))
    });
    keyed(py, table?)
}
