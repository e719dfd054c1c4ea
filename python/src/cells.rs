//! Results for every cell of a model's data.

use hermite_bridge::io::{Index, Matrix};
use hermite_bridge::workflow::{self, Carried, Fate, Input, Set, read_values};
use numpy::{PyArray1, PyArrayMethods};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::arrays::{Keyed, compressed, keyed};
use crate::model::Model;
use crate::options::Reader;
use crate::runtime::Run;
use crate::tables::{Data, Given, Named, index};

/// `starts` has any new cells and their time.
#[pyfunction]
pub fn fates<'py>(
    model: &Model,
    labels: Option<Given<String>>,
    time: Option<String>,
    starts: Option<(Data, Option<String>)>,
    reader: Reader,
    run: Run<'py>,
) -> PyResult<Keyed<'py>> {
    let table = model.job(&run, move |model, status| {
        let (labels, time) = (labels.as_ref().map(|it| &it.0), time.as_deref());
        let Some((starts, from)) = starts else { return workflow::fates(model, labels, time) };
        let starts = (&starts as _, &reader.0, from.as_deref());
        workflow::fates_of(model, starts, (labels, time, false), &status.notes())
    });
    keyed(run.py(), table?)
}

#[derive(FromPyObject)]
pub enum Chosen {
    Label(String),
    Mask(Given<bool>),
    Keys(#[pyo3(from_py_with = keys)] Index),
}

fn keys(named: &Bound<PyAny>) -> PyResult<Index> {
    named.extract::<Named>().map(index)
}

#[pyfunction]
pub fn trace<'py>(model: &Model, set: Chosen, time: String, run: Run<'py>) -> PyResult<Keyed<'py>> {
    let table = model.job(&run, move |model, _| {
        let set = match &set {
            Chosen::Label(label) => Set::Label(label, None),
            Chosen::Mask(mask) => Set::Mask(&mask.0),
            Chosen::Keys(keys) => Set::Keys(keys),
        };
        workflow::trace(model, set, ("time", &time))
    });
    keyed(run.py(), table?)
}

#[pyfunction]
pub fn growth_rates<'py>(model: &Model, run: Run<'py>) -> PyResult<Keyed<'py>> {
    keyed(run.py(), model.job(&run, |model, _| workflow::growth_rates(model))?)
}

/// The result, and whether it has a row for every cell.
#[pyfunction]
pub fn carry<'py>(
    model: &Model,
    values: Data,
    between: Vec<String>,
    forward: bool,
    run: Run<'py>,
) -> PyResult<(Keyed<'py>, bool)> {
    let carried = model.job(&run, move |model, _| {
        workflow::carry(model, &read_values(model, &values, &Input::default())?, &between, forward)
    });
    Ok(match carried? {
        Carried::EveryCell(table) => (keyed(run.py(), table)?, true),
        Carried::OneTime(table) => (keyed(run.py(), table)?, false),
    })
}

/// An array, or the parts of a sparse one, and the names of its columns.
#[pyfunction]
pub fn interpolate<'py>(
    model: &Model,
    values: Data,
    time: String,
    n: Option<usize>,
    seed: u64,
    run: Run<'py>,
) -> PyResult<(Bound<'py, PyAny>, Vec<String>)> {
    let (blends, names) = model.job(&run, move |model, _| {
        let values = read_values(model, &values, &Input::default())?;
        Ok((workflow::interpolate(model, &values, &time, n, seed)?, values.column_names()))
    })?;
    let blends = match blends {
        Matrix::Sparse(sparse) => compressed(run.py(), sparse).into_bound_py_any(run.py())?,
        Matrix::Dense { width, values } => {
            let shape = [values.len() / width, width];
            PyArray1::from_vec(run.py(), values).reshape(shape)?.into_any()
        }
    };
    Ok((blends, names))
}

#[pyfunction]
pub fn trends<'py>(
    model: &Model,
    values: Data,
    weights: Given<f64>,
    run: Run<'py>,
) -> PyResult<Keyed<'py>> {
    let table = model.job(&run, move |model, _| {
        workflow::trends(model, &read_values(model, &values, &Input::default())?, &weights.0)
    });
    keyed(run.py(), table?)
}

/// The fate is a label, unless it has numbers.
#[pyfunction]
pub fn drivers<'py>(
    model: &Model,
    values: Data,
    reader: Reader,
    fate: (String, Option<Given<f64>>),
    time: Option<String>,
    run: Run<'py>,
) -> PyResult<Keyed<'py>> {
    let table = model.job(&run, move |model, _| {
        let fate = fate.1.as_ref().map_or(Fate::Label(&fate.0, None), |it| Fate::Given(&it.0));
        let time = time.as_deref().map(|time| ("time", time));
        workflow::drivers(model, &read_values(model, &values, &reader.0)?, fate, time)
    });
    keyed(run.py(), table?)
}
