//! A fitted model, and all that can be asked of it.

use std::path::PathBuf;
use std::sync::Arc;

use hermite_bridge::io::{self, Source};
use hermite_bridge::workflow::{self, Drawing, Fitted, Set};
use hermite_bridge::{Choice, Error, Points};
use numpy::{PyArray1, PyArrayDyn, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::options::{Interpolating, Scoring, Settings, input, interpolation};
use crate::runtime::{Run, raise};
use crate::tables::Data;

type Array<'py> = Bound<'py, PyArrayDyn<f64>>;
type Indices<'py> = Bound<'py, PyArray1<usize>>;
type Compressed<'py> =
    (Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<i32>>, Bound<'py, PyArray1<i32>>);
/// A value for each cell, and their index.
type Indexed<T> = (Vec<T>, Option<Vec<String>>);
/// A row for each cell, their IDs if they have any, and the name of each column.
type PerCell<'py> = (Array<'py>, Option<Vec<String>>, Vec<String>);

#[derive(FromPyObject)]
enum Cells {
    Label(String),
    Mask(Indexed<bool>),
    Ids(Vec<String>),
}

fn column<T>((values, index): &Indexed<T>) -> workflow::Column<'_, T> {
    (values, index.as_deref())
}

fn per_cell(py: Python<'_>, mut table: io::Labelled) -> PyResult<PerCell<'_>> {
    let ids = table.keys.pop().filter(|_| table.key_names[1] == "id");
    Ok((matrix(py, table.values)?, ids, table.columns))
}

#[pyclass(frozen, module = "hermite_bridge._native")]
pub struct Model {
    pub model: Arc<io::Model>,
    /// Which columns were used, if it has just been fitted.
    summaries: Vec<(String, String)>,
}

impl From<Fitted> for Model {
    fn from(Fitted { model, summaries }: Fitted) -> Self {
        Self { model: Arc::new(model), summaries }
    }
}

/// The options of `hbridge sample`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Paths {
    time: Vec<String>,
    starts: Option<Data>,
    from_time: Option<String>,
    n: Option<usize>,
    reverse: bool,
    reference: Option<Data>,
    method: String,
    steps: Option<usize>,
    schedule: String,
    interpolation: Interpolating,
    seed: u64,
}

/// An array that takes over the values, without a copy.
fn matrix(py: Python<'_>, points: Points) -> PyResult<Array<'_>> {
    let shape = [points.len(), points.dim()];
    PyArray1::from_vec(py, points.into_values()).reshape(&shape[..])
}

#[pymethods]
impl Model {
    #[staticmethod]
    fn from_bytes(py: Python, bytes: &[u8], device: &str) -> PyResult<Self> {
        let model =
            py.detach(|| Ok(io::Model::from_bytes(bytes)?.on(Choice::choose("device", device)?)));
        Ok(Fitted { model: model.map_err(raise)?, summaries: Vec::new() }.into())
    }

    fn to_bytes(&self, py: Python) -> PyResult<Vec<u8>> {
        py.detach(|| self.model.to_bytes()).map_err(raise)
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.model.save(path)).map_err(raise)
    }

    fn report(&self) -> String {
        self.model.report_json().to_string()
    }

    fn summary(&self) -> String {
        self.model.report_text_under(&self.summaries)
    }

    fn warnings(&self) -> Vec<String> {
        self.model.warnings()
    }

    fn times(&self) -> Vec<f64> {
        self.model.course.times().to_vec()
    }

    /// The paths, with the shape (times, paths, d), the rows of their starts, and each birth as three numbers.
    fn sample<'py>(
        &self,
        paths: Paths,
        reading: &Bound<'py, PyDict>,
        run: Run,
    ) -> PyResult<(Array<'py>, Indices<'py>, Indices<'py>)> {
        let (model, input, py) = (self.model.clone(), input(reading)?, reading.py());
        let hermite_bridge::Paths { positions, starts, births } = run.job(py, move |status| {
            let (interpolation, smooth) = interpolation(paths.interpolation)?;
            let drawing = Drawing {
                times: paths.time,
                starts: paths.starts.as_ref().map(|data| data as &dyn Source),
                start_time: paths.from_time,
                reference: paths.reference.as_ref().map(|data| data as &dyn Source),
                count: paths.n,
                reverse: paths.reverse,
                method: Choice::choose("method", &paths.method)?,
                steps: paths.steps,
                schedule: Choice::choose("schedule", &paths.schedule)?,
                interpolation,
                smooth,
                seed: paths.seed,
            };
            let sampler = drawing.prepare(&model, &input, &|note| status.note(&note))?.sampler;
            let sampler = sampler.cancelled_by(status.cancellation.clone());
            sampler.all_with_progress(&|done| status.count(done, sampler.count(), "paths"))
        })?;
        let shape = [positions.len(), positions[0].len(), positions[0].dim()];
        let values = positions.into_iter().map(Points::into_values).reduce(|mut all, more| {
            all.extend(more);
            all
        });
        let births = births.into_iter().flat_map(|birth| [birth.path, birth.snapshot, birth.row]);
        let positions = PyArray1::from_vec(py, values.unwrap_or_default()).reshape(&shape[..])?;
        Ok((positions, PyArray1::from_vec(py, starts), PyArray1::from_iter(py, births)))
    }

    /// `what` has the quantity and the schedule.
    fn evaluate<'py>(
        &self,
        what: (String, String),
        data: Data,
        reading: &Bound<'py, PyDict>,
        time: Option<String>,
        reverse: bool,
        run: Run,
    ) -> PyResult<Array<'py>> {
        let (model, input) = (self.model.clone(), input(reading)?);
        let table = run.job(reading.py(), move |status| {
            let what = (Choice::choose("what", &what.0)?, Choice::choose("schedule", &what.1)?);
            workflow::evaluate(&model, what, (&data, &input), time.as_deref(), reverse, &|note| {
                status.note(&note)
            })
        })?;
        matrix(reading.py(), table.values)
    }

    /// Pushes or pulls values between two snapshots.
    fn carry<'py>(
        &self,
        values: PyReadonlyArray2<'py, f64>,
        index: Option<Vec<String>>,
        between: Vec<String>,
        forward: bool,
        run: Run,
    ) -> PyResult<Array<'py>> {
        let named = |error| raise(Error::Input(format!("values: {error}")));
        let (model, py) = (self.model.clone(), values.py());
        let values = Points::new(values.shape()[1], values.as_slice()?.to_vec()).map_err(named)?;
        matrix(
            py,
            run.job(py, move |_| {
                workflow::carry(&model, (values, index.as_deref()), &between, forward)
            })?,
        )
    }

    fn growth<'py>(&self, py: Python<'py>, time: String, run: Run) -> PyResult<Array<'py>> {
        let model = self.model.clone();
        matrix(py, run.job(py, move |_| workflow::growth(&model, Some(&time)))?.values)
    }

    /// The table, the key of each row, and the label of each column.
    fn transitions<'py>(
        &self,
        py: Python<'py>,
        between: Vec<String>,
        reverse: bool,
        per_point: bool,
        run: Run,
    ) -> PyResult<(Array<'py>, Vec<String>, Vec<String>)> {
        let model = self.model.clone();
        let mut table =
            run.job(py, move |_| workflow::transitions(&model, &between, reverse, per_point))?;
        // The direction and the two times come first.
        Ok((matrix(py, table.values)?, table.keys.swap_remove(3), table.columns))
    }

    /// The shape, and SciPy's `data`, `indices` and `indptr`.
    fn coupling<'py>(
        &self,
        py: Python<'py>,
        between: Vec<String>,
        mass: f64,
        run: Run,
    ) -> PyResult<((usize, usize), Compressed<'py>)> {
        let model = self.model.clone();
        let masses = run.job(py, move |_| workflow::coupling(&model, &between, mass))?.masses;
        let (shape, (starts, columns, values)) = (masses.shape(), masses.into_parts());
        let columns = PyArray1::from_vec(py, columns.into_iter().map(|it| it as i32).collect());
        let starts = PyArray1::from_iter(py, starts.into_iter().map(|it| it as i32));
        Ok((shape, (PyArray1::from_vec(py, values), columns, starts)))
    }

    fn fates<'py>(
        &self,
        py: Python<'py>,
        labels: Option<Indexed<String>>,
        time: Option<String>,
        run: Run,
    ) -> PyResult<PerCell<'py>> {
        let model = self.model.clone();
        let job =
            move |_: &_| workflow::fates(&model, labels.as_ref().map(column), time.as_deref());
        per_cell(py, run.job(py, job)?)
    }

    fn trace<'py>(
        &self,
        py: Python<'py>,
        cells: Cells,
        time: String,
        run: Run,
    ) -> PyResult<PerCell<'py>> {
        let model = self.model.clone();
        let job = move |_: &_| {
            let set = match &cells {
                Cells::Label(label) => Set::Label(label),
                Cells::Mask(mask) => Set::Mask(column(mask)),
                Cells::Ids(ids) => Set::Ids(ids),
            };
            workflow::trace(&model, set, ("time", &time))
        };
        per_cell(py, run.job(py, job)?)
    }

    /// The table, the name of each row, and that of each column.
    fn drivers<'py>(
        &self,
        values: Data,
        reading: &Bound<'py, PyDict>,
        fate: Indexed<f64>,
        run: Run,
    ) -> PyResult<(Array<'py>, Vec<String>, Vec<String>)> {
        let (input, py) = (input(reading)?, reading.py());
        let mut table = run.job(py, move |status| {
            workflow::drivers((&values, &input), column(&fate), &|note| status.note(&note))
        })?;
        Ok((matrix(py, table.values)?, table.keys.remove(0), table.columns))
    }

    fn validate(
        &self,
        py: Python,
        settings: Settings,
        scoring: Scoring,
        run: Run,
    ) -> PyResult<String> {
        let model = self.model.clone();
        run.job(py, move |status| {
            let progress = |done, all| status.count(done, all, "scores");
            let result = workflow::validate_model(
                &model,
                &settings.validation(scoring, status)?,
                &progress,
            )?;
            Ok(serde_json::json!(result.scores).to_string())
        })
    }

    fn plot(
        &self,
        py: Python,
        times: Vec<String>,
        columns: Vec<String>,
        paths: Interpolating,
        seed: u64,
        run: Run,
    ) -> PyResult<String> {
        let model = self.model.clone();
        run.job(py, move |_| workflow::plot(&model, &times, &columns, interpolation(paths)?, seed))
    }
}
