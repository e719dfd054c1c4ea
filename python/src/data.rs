//! Points in and out.

use hermite_bridge::io::{ColumnValues, Dataset, Origin, Selection, Weights};
use hermite_bridge::{Error, Points};
use numpy::{
    PyArray1, PyArrayDyn, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use crate::options::choice;
use crate::runtime::{Run, raise};

/// Points, with all that came with them.
#[pyclass(frozen, module = "hermite_bridge._native")]
pub struct Data(pub Dataset);

#[derive(FromPyObject)]
enum Cells<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    Text(Vec<String>),
}

/// Which columns are what.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Roles {
    columns: Option<Vec<String>>,
    expected: (Option<Vec<String>>, Option<String>),
    ignored: Vec<String>,
    id_column: Option<String>,
    label_column: Option<String>,
    time_column: Option<String>,
    weight_column: Option<String>,
}

pub fn points(name: &str, array: &PyReadonlyArray2<f64>) -> PyResult<Points> {
    let named = |error| raise(Error::Input(format!("{name}: {error}")));
    Points::new(array.shape()[1], array.as_slice()?.to_vec()).map_err(named)
}

/// An array that takes over the values, without a copy.
pub fn array<'py>(
    py: Python<'py>,
    values: Vec<f64>,
    shape: &[usize],
) -> PyResult<Bound<'py, PyArrayDyn<f64>>> {
    PyArray1::from_vec(py, values).reshape(shape)
}

pub fn matrix(py: Python<'_>, points: Points) -> PyResult<Bound<'_, PyArrayDyn<f64>>> {
    let shape = [points.len(), points.dim()];
    array(py, points.into_values(), &shape)
}

#[pymethods]
impl Data {
    #[new]
    fn new(
        name: &str,
        coordinates: Option<PyReadonlyArray2<f64>>,
        columns: Vec<(String, Cells)>,
        roles: Roles,
    ) -> PyResult<Self> {
        let Roles {
            columns: chosen,
            expected,
            ignored,
            id_column,
            label_column,
            time_column,
            weight_column,
        } = roles;
        let is_plain = columns.is_empty()
            && [&id_column, &label_column, &time_column, &weight_column]
                .iter()
                .all(|role| role.is_none())
            && chosen.is_none();
        let coordinates = match coordinates.map(|array| points(name, &array)).transpose()? {
            Some(points) if is_plain => return Ok(Self(Dataset::from_points(name, points))),
            other => other,
        };
        let weights = weight_column.map(Weights::Column);
        let expected = Origin { columns: expected.0, embedding: None, time_column: expected.1 };
        let selection = Selection {
            columns: chosen,
            expected,
            ignored,
            id_column,
            label_column,
            time_column,
            weights,
            ..Selection::default()
        };
        let values = |(name, cells)| match cells {
            Cells::Numbers(numbers) => (name, ColumnValues::Numbers(numbers.as_array().to_vec())),
            Cells::Text(text) => (name, ColumnValues::Text(text)),
        };
        Dataset::from_columns(
            name,
            coordinates.as_ref(),
            columns.into_iter().map(values).collect(),
            &selection,
        )
        .map(Self)
        .map_err(raise)
    }
}

impl Data {
    /// The points of one time, with their coordinates in the order of `owner`'s.
    pub fn aligned(
        &self,
        columns: Option<&[String]>,
        dim: usize,
        owner: &str,
    ) -> hermite_bridge::Result<Dataset> {
        let mut dataset = self.single_time()?;
        dataset.align(columns, dim, owner).map(|()| dataset)
    }

    pub fn single_time(&self) -> hermite_bridge::Result<Dataset> {
        match self.0.distinct_times().len() {
            0 | 1 => Ok(self.0.clone()),
            count => Err(Error::Input(format!(
                "{}: it holds {count} times; select one, or use fit_course",
                self.0.path.display()
            ))),
        }
    }

    /// Two clouds, with the second's coordinates in the order of the first's.
    pub fn pair(first: &Self, second: &Self) -> hermite_bridge::Result<[Dataset; 2]> {
        let first = first.single_time()?;
        let second = second.aligned(
            first.columns.as_deref(),
            first.points.dim(),
            &first.path.display().to_string(),
        )?;
        Ok([first, second])
    }
}

#[pyfunction]
pub fn distance(
    py: Python,
    first: Py<Data>,
    second: Py<Data>,
    metric: &str,
    seed: u64,
    run: Run,
) -> PyResult<f64> {
    let metric: hermite_bridge::metrics::Metric = choice("metric", metric)?;
    run.job(py, move |_| {
        let [first, second] = Data::pair(first.get(), second.get())?;
        metric.between(&first.cloud()?, &second.cloud()?, seed)
    })
}
