//! The library's results as NumPy's arrays.

use std::collections::HashMap;

use hermite_bridge::Points;
use hermite_bridge::io::{Labelled, Sparse};
use numpy::{PyArray1, PyArrayDyn, PyArrayMethods};
use pyo3::prelude::*;

pub type Array<'py> = Bound<'py, PyArrayDyn<f64>>;
pub type Indices<'py> = Bound<'py, PyArray1<isize>>;
type Vector<'py, T> = Bound<'py, PyArray1<T>>;
/// SciPy's `data`, `indices` and `indptr`, and the shape.
pub type Compressed<'py> = ((Vector<'py, f64>, Vector<'py, i32>, Vector<'py, i32>), (usize, usize));

/// Numbers, their columns of keys such as `time` and `id`, and the name of each column of numbers.
pub type Keyed<'py> = (Array<'py>, HashMap<&'static str, Vec<String>>, Vec<String>);

pub fn keyed(py: Python<'_>, table: Labelled) -> PyResult<Keyed<'_>> {
    let keys = table.key_names.into_iter().zip(table.keys).collect();
    Ok((matrix(py, table.values)?, keys, table.columns))
}

/// An array that takes over the values, without a copy.
pub fn matrix(py: Python<'_>, points: Points) -> PyResult<Array<'_>> {
    let shape = [points.len(), points.dim()];
    PyArray1::from_vec(py, points.into_values()).reshape(&shape[..])
}

pub fn indices(py: Python<'_>, rows: Vec<usize>) -> Indices<'_> {
    PyArray1::from_vec(py, rows.into_iter().map(|row| row as isize).collect())
}

pub fn compressed(py: Python<'_>, sparse: Sparse) -> Compressed<'_> {
    let (shape, (starts, columns, values)) = (sparse.shape(), sparse.into_parts());
    let columns = PyArray1::from_vec(py, columns.into_iter().map(|it| it as i32).collect());
    let starts = PyArray1::from_iter(py, starts.into_iter().map(|it| it as i32));
    ((PyArray1::from_vec(py, values), columns, starts), shape)
}
