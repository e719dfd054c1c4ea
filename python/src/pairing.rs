//! Partners for batches, from arrays that are read in place.

use hermite_bridge::Pairing;
use numpy::{Element, PyReadonlyArray3, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::arrays::{Indices, indices};
use crate::runtime::Run;

/// Both clouds, by batch, row and column.
#[derive(FromPyObject)]
pub enum Clouds<'py> {
    Single(PyReadonlyArray3<'py, f32>, PyReadonlyArray3<'py, f32>),
    Double(PyReadonlyArray3<'py, f64>, PyReadonlyArray3<'py, f64>),
}

#[pyfunction]
pub fn pair<'py>(clouds: Clouds, epsilon: f64, seed: u64, run: Run<'py>) -> PyResult<Indices<'py>> {
    let pairing = Pairing { seed, ..Pairing::new(epsilon) };
    let partners = match clouds {
        Clouds::Single(x, y) => partners(&x, &y, pairing, &run),
        Clouds::Double(x, y) => partners(&x, &y, pairing, &run),
    };
    Ok(indices(run.py(), partners?))
}

fn partners<T: Element + Copy + Into<f64>>(
    x: &PyReadonlyArray3<T>,
    y: &PyReadonlyArray3<T>,
    pairing: Pairing,
    run: &Run,
) -> PyResult<Vec<usize>> {
    let (batches, dim, x, y) = (x.shape()[0], x.shape()[2], x.as_slice()?, y.as_slice()?);
    run.borrowing(move |status| {
        let pairing = Pairing { cancellation: status.cancellation.clone(), ..pairing };
        pairing.partners_in_batches(x, y, dim, batches)
    })
}
