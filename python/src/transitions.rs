//! Transition tables, their resamples and their pictures.

use hermite_bridge::workflow::Tabulation;
use hermite_bridge::{Result, io, plot};
use pyo3::prelude::*;

use crate::arrays::{Array, Frame, matrix};
use crate::model::Model;
use crate::runtime::Run;
use crate::tables::{Indexed, column};

/// The times, any labels, and whether to go in reverse.
#[derive(FromPyObject)]
pub struct Request(Vec<String>, Option<Indexed<String>>, bool);

impl Request {
    fn of<'a>(&'a self, model: &'a io::Model) -> Result<Tabulation<'a>> {
        Tabulation::new(model, &self.0, self.1.as_ref().map(column), self.2)
    }
}

/// Those from `numbers.0` to before `numbers.1`, out of `count`.
#[pyfunction]
pub fn resamples(
    py: Python,
    model: &Model,
    request: Request,
    numbers: (usize, usize, usize),
    seed: u64,
    run: Run,
) -> PyResult<Vec<Vec<f64>>> {
    let (first, end, count) = numbers;
    model.job(py, run, move |model, status| {
        Tabulation::check_resamples(count)?;
        request.of(model)?.resamples((first..end, seed), &status.cancellation, &|done| {
            status.count(done, count, "resamples")
        })
    })
}

/// The first table, the cells of each of its rows, and the ends of any intervals.
#[pyfunction]
pub fn transitions<'py>(
    py: Python<'py>,
    model: &Model,
    request: Request,
    resamples: Vec<Vec<f64>>,
    run: Run,
) -> PyResult<(Frame<'py>, Vec<usize>, Vec<Array<'py>>)> {
    let table =
        model.job(py, run, move |model, _| request.of(model)?.tables(&resamples))?.remove(0);
    let ([rows, columns], [counts, _]) = (table.labels, table.counts);
    let ends = table.interval.into_iter().flatten().map(|end| matrix(py, end));
    Ok(((matrix(py, table.shares)?, rows, columns), counts, ends.collect::<PyResult<_>>()?))
}

#[pyfunction]
pub fn transitions_per_point<'py>(
    py: Python<'py>,
    model: &Model,
    request: Request,
    run: Run,
) -> PyResult<Frame<'py>> {
    let mut table = model.job(py, run, move |model, _| request.of(model)?.per_point())?;
    // The direction and the two times come first.
    Ok((matrix(py, table.values)?, table.keys.swap_remove(3), table.columns))
}

#[pyfunction]
pub fn plot_transitions(
    py: Python,
    model: &Model,
    request: Request,
    resamples: Vec<Vec<f64>>,
    run: Run,
) -> PyResult<String> {
    model.job(py, run, move |model, _| plot::transitions(&request.of(model)?.tables(&resamples)?))
}
