//! Transition tables, their resamples and their pictures.

use hermite_bridge::workflow::{Sensitivity, Tabulation, stacked};
use hermite_bridge::{Result, plot};
use pyo3::prelude::*;

use crate::arrays::{Keyed, keyed};
use crate::model::Model;
use crate::runtime::{Run, Status};
use crate::tables::Given;

/// The times, any labels, whether to go in reverse, and any two groups to compare.
#[derive(FromPyObject)]
pub struct Request(Vec<String>, Option<Given<String>>, bool, Vec<String>);

impl Model {
    fn tabulate<T: Send + 'static>(
        &self,
        Request(between, labels, reverse, groups): Request,
        run: &Run,
        job: impl FnOnce(Tabulation, &Status) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let labels = labels.map(|it| it.0);
        self.job(run, move |model, status| {
            job(Tabulation::comparing(model, &groups, &between, labels.as_ref(), reverse)?, status)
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

fn sensitivity(is_wide: bool) -> Sensitivity {
    if is_wide { Sensitivity::Wide } else { Sensitivity::Growth }
}

#[pyfunction]
pub fn transitions<'py>(
    model: &Model,
    request: Request,
    resamples: Vec<Vec<f64>>,
    is_wide: bool,
    run: Run<'py>,
) -> PyResult<Keyed<'py>> {
    let table = model.tabulate(request, &run, move |tabulation, status| {
        Ok(stacked(
            &tabulation.tables(&resamples, sensitivity(is_wide), &status.cancellation)?,
            true,
            true,
        ))
    });
    keyed(run.py(), table?)
}

#[pyfunction]
pub fn transitions_per_point<'py>(
    model: &Model,
    request: Request,
    run: Run<'py>,
) -> PyResult<Keyed<'py>> {
    keyed(run.py(), model.tabulate(request, &run, move |tabulation, _| tabulation.per_point())?)
}

#[pyfunction]
pub fn plot_transitions(
    model: &Model,
    request: Request,
    resamples: Vec<Vec<f64>>,
    is_wide: bool,
    run: Run,
) -> PyResult<String> {
    model.tabulate(request, &run, move |tabulation, status| {
        plot::transitions(&tabulation.tables(
            &resamples,
            sensitivity(is_wide),
            &status.cancellation,
        )?)
    })
}
