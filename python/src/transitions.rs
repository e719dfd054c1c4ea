//! Transition tables, their resamples and their pictures.

use hermite_bridge::workflow::Tabulation;
use hermite_bridge::{Result, plot};
use pyo3::prelude::*;

use crate::arrays::{Array, Frame, matrix};
use crate::model::Model;
use crate::runtime::{Run, Status};
use crate::tables::Given;

/// The times, any labels, and whether to go in reverse.
#[derive(FromPyObject)]
pub struct Request(Vec<String>, Option<Given<String>>, bool);

impl Model {
    fn tabulate<T: Send + 'static>(
        &self,
        Request(between, labels, reverse): Request,
        run: &Run,
        job: impl FnOnce(Tabulation, &Status) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let labels = labels.map(|it| it.0);
        self.job(run, move |model, status| {
            job(Tabulation::new(model, &between, labels.as_ref(), reverse)?, status)
        })
    }
}

/// Those from `numbers.0` to before `numbers.1`, out of `count`.
#[pyfunction]
pub fn resamples(
    model: &Model,
    request: Request,
    numbers: (usize, usize, usize),
    seed: u64,
    run: Run,
) -> PyResult<Vec<Vec<f64>>> {
    let (first, end, count) = numbers;
    model.tabulate(request, &run, move |tabulation, status| {
        Tabulation::check_resamples(count)?;
        tabulation.resamples((first..end, seed), &status.cancellation, &|done| {
            status.counter("resamples")(done, count)
        })
    })
}

/// The first table, the cells of each of its rows, and the ends of any intervals.
#[pyfunction]
pub fn transitions<'py>(
    model: &Model,
    request: Request,
    resamples: Vec<Vec<f64>>,
    run: Run<'py>,
) -> PyResult<(Frame<'py>, Vec<usize>, Vec<Array<'py>>)> {
    let table = model
        .tabulate(request, &run, move |tabulation, _| tabulation.tables(&resamples))?
        .remove(0);
    let ([rows, columns], [counts, _]) = (table.labels, table.counts);
    let ends = table.interval.into_iter().flatten().map(|end| matrix(run.py(), end));
    Ok(((matrix(run.py(), table.shares)?, rows, columns), counts, ends.collect::<PyResult<_>>()?))
}

#[pyfunction]
pub fn transitions_per_point<'py>(
    model: &Model,
    request: Request,
    run: Run<'py>,
) -> PyResult<Frame<'py>> {
    let mut table = model.tabulate(request, &run, move |tabulation, _| tabulation.per_point())?;
    // The direction and the two times come first.
    Ok((matrix(run.py(), table.values)?, table.keys.swap_remove(3), table.columns))
}

#[pyfunction]
pub fn plot_transitions(
    model: &Model,
    request: Request,
    resamples: Vec<Vec<f64>>,
    run: Run,
) -> PyResult<String> {
    model.tabulate(request, &run, move |tabulation, _| {
        plot::transitions(&tabulation.tables(&resamples)?)
    })
}
