//! Results for every cell of a model's data.

use std::collections::HashMap;

use hermite_bridge::io::{Labelled, Matrix};
use hermite_bridge::workflow::{self, Set};
use numpy::{PyArray1, PyArrayMethods};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{Array, Frame, compressed, matrix};
use crate::model::Model;
use crate::options::input;
use crate::runtime::Run;
use crate::tables::{Data, Indexed, column, numbers};

/// A row for each cell, their `time` and their `id` or `row`, and the name of each column.
type PerCell<'py> = (Array<'py>, HashMap<&'static str, Vec<String>>, Vec<String>);
/// A matrix, and the row of it that each cell has.
type Values<'py> = (Bound<'py, PyAny>, Indexed<usize>);

#[derive(FromPyObject)]
pub enum Cells {
    Label(String),
    Mask(Indexed<bool>),
    Ids(Vec<String>),
}

fn per_cell(py: Python<'_>, table: Labelled) -> PyResult<PerCell<'_>> {
    Ok((
        matrix(py, table.values)?,
        table.key_names.into_iter().zip(table.keys).collect(),
        table.columns,
    ))
}

#[pyfunction]
pub fn fates<'py>(
    py: Python<'py>,
    model: &Model,
    labels: Option<Indexed<String>>,
    time: Option<String>,
    run: Run,
) -> PyResult<PerCell<'py>> {
    per_cell(
        py,
        model.job(py, run, move |model, _| {
            workflow::fates(model, labels.as_ref().map(column), time.as_deref())
        })?,
    )
}

/// `starts` has the new cells and their time, and `fate` the labels and theirs.
#[pyfunction]
pub fn fates_of<'py>(
    model: &Model,
    starts: (Data, Option<String>),
    reading: &Bound<'py, PyDict>,
    fate: (Option<Indexed<String>>, Option<String>),
    run: Run,
) -> PyResult<PerCell<'py>> {
    let (input, py) = (input(reading)?, reading.py());
    let table = model.job(py, run, move |model, status| {
        let fate = (fate.0.as_ref().map(column), fate.1.as_deref(), false);
        workflow::fates_of(model, (&starts.0, &input, starts.1.as_deref()), fate, &|note| {
            status.note(&note)
        })
    })?;
    per_cell(py, table)
}

#[pyfunction]
pub fn trace<'py>(
    py: Python<'py>,
    model: &Model,
    cells: Cells,
    time: String,
    run: Run,
) -> PyResult<PerCell<'py>> {
    let table = model.job(py, run, move |model, _| {
        let set = match &cells {
            Cells::Label(label) => Set::Label(label),
            Cells::Mask(mask) => Set::Mask(column(mask)),
            Cells::Ids(ids) => Set::Ids(ids),
        };
        workflow::trace(model, set, ("time", &time))
    })?;
    per_cell(py, table)
}

#[pyfunction]
pub fn growth_rates<'py>(py: Python<'py>, model: &Model, run: Run) -> PyResult<PerCell<'py>> {
    per_cell(py, model.job(py, run, |model, _| workflow::growth_rates(model))?)
}

#[pyfunction]
pub fn carry_all<'py>(
    model: &Model,
    values: Values<'py>,
    between: Vec<String>,
    forward: bool,
    run: Run,
) -> PyResult<PerCell<'py>> {
    let (py, matrix, rows) = (values.0.py(), numbers(&values.0)?, values.1);
    per_cell(
        py,
        model.job(py, run, move |model, _| {
            workflow::carry_all(model, (&matrix, column(&rows)), &between, forward)
        })?,
    )
}

/// An array, or the parts of a sparse one.
#[pyfunction]
pub fn interpolate<'py>(
    model: &Model,
    values: Values<'py>,
    time: String,
    n: Option<usize>,
    seed: u64,
    run: Run,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, matrix, rows) = (values.0.py(), numbers(&values.0)?, values.1);
    match model.job(py, run, move |model, _| {
        workflow::interpolate(model, (&matrix, column(&rows)), &time, n, seed)
    })? {
        Matrix::Sparse(sparse) => compressed(py, sparse).into_bound_py_any(py),
        Matrix::Dense { width, values } => {
            let shape = [values.len() / width, width];
            PyArray1::from_vec(py, values).reshape(shape)?.into_bound_py_any(py)
        }
    }
}

#[pyfunction]
pub fn trends<'py>(
    model: &Model,
    values: Values<'py>,
    weights: Indexed<f64>,
    run: Run,
) -> PyResult<Array<'py>> {
    let (py, all, rows) = (values.0.py(), numbers(&values.0)?, values.1);
    matrix(
        py,
        model.job(py, run, move |model, _| {
            workflow::trends(model, (&all, column(&rows)), column(&weights))
        })?,
    )
}

#[pyfunction]
pub fn drivers<'py>(
    values: Data,
    reading: &Bound<'py, PyDict>,
    fate: Indexed<f64>,
    run: Run,
) -> PyResult<Frame<'py>> {
    let (input, py) = (input(reading)?, reading.py());
    let mut table = run.job(py, move |status| {
        workflow::drivers((&values, &input), column(&fate), &|note| status.note(&note))
    })?;
    Ok((matrix(py, table.values)?, table.keys.remove(0), table.columns))
}
