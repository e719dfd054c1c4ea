//! A fitted model, and all that can be asked of it.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use hermite_bridge as hb;
use hermite_bridge::cli::{Interpolating, PathOptions};
use hermite_bridge::io::{self, Index, Indexed, Source};
use hermite_bridge::workflow::{self, Fitted};
use hermite_bridge::{Choice, Points, Result};
use numpy::{PyArray1, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{Array, Compressed, Indices, compressed, indices, matrix};
use crate::options::{input, options, validation};
use crate::runtime::{Run, Status, raise};
use crate::tables::{Data, Given};

#[pyclass(frozen, module = "hermite_bridge._native")]
pub struct Model {
    pub model: Arc<hb::Model>,
    /// The same with its transport costs, once a report or a file has needed them.
    reported: Arc<OnceLock<hb::Model>>,
    /// Which columns were used, if it has just been fitted.
    summaries: Vec<(String, String)>,
}

impl From<Fitted> for Model {
    fn from(Fitted { model, summaries }: Fitted) -> Self {
        Self { model: Arc::new(model), reported: Arc::default(), summaries }
    }
}

/// An [`Index`]. Positions are only their count.
#[derive(IntoPyObject)]
enum RowNames {
    Positions(usize),
    Numbers(Vec<i64>),
    Names(Vec<String>),
}

impl Model {
    pub fn job<T: Send + 'static>(
        &self,
        py: Python,
        run: Run,
        job: impl FnOnce(&hb::Model, &Status) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let model = self.model.clone();
        run.job(py, move |status| job(&model, status))
    }

    fn with_report<T: Send + 'static>(
        &self,
        py: Python,
        run: Run,
        job: impl FnOnce(&hb::Model) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let reported = self.reported.clone();
        self.job(py, run, move |model, _| match reported.get() {
            Some(reported) => job(reported),
            None => model
                .clone()
                .with_transport_costs()
                .and_then(|model| job(reported.get_or_init(|| model))),
        })
    }
}

#[pymethods]
impl Model {
    #[staticmethod]
    fn from_bytes(py: Python, bytes: &[u8], device: &str) -> PyResult<Self> {
        let model =
            py.detach(|| Ok(hb::Model::from_bytes(bytes)?.on(Choice::choose("device", device)?)));
        Ok(Fitted { model: model.map_err(raise)?, summaries: Vec::new() }.into())
    }

    #[staticmethod]
    fn joined(parts: Vec<Bound<Self>>, times: Option<Vec<f64>>) -> PyResult<Self> {
        let parts: Vec<&hb::Model> = parts.iter().map(|part| &*part.get().model).collect();
        Ok(Fitted {
            model: hb::Model::joined(&parts, times.as_deref()).map_err(raise)?,
            summaries: Vec::new(),
        }
        .into())
    }

    fn to_bytes(&self, py: Python, run: Run) -> PyResult<Vec<u8>> {
        self.with_report(py, run, hb::Model::to_bytes)
    }

    fn save(&self, py: Python, path: PathBuf, run: Run) -> PyResult<()> {
        self.with_report(py, run, move |model| model.save(path))
    }

    fn report(&self, py: Python, run: Run) -> PyResult<String> {
        self.with_report(py, run, |model| Ok(model.report_json().to_string()))
    }

    /// The report without what takes a pass.
    fn outline(&self) -> String {
        self.model.report_json().to_string()
    }

    fn summary(&self, py: Python, run: Run) -> PyResult<String> {
        let summaries = self.summaries.clone();
        self.with_report(py, run, move |model| Ok(model.report_text_under(&summaries)))
    }

    fn coefficients(&self) -> PyResult<String> {
        Ok(serde_json::json!(workflow::Coefficients::of(&self.model).map_err(raise)?).to_string())
    }

    fn row_names(&self) -> Option<RowNames> {
        workflow::row_names(&self.model).map(|index| match index {
            Index::Positions(count) => RowNames::Positions(count),
            Index::Numbers(numbers) => RowNames::Numbers(numbers),
            Index::Names(names) => RowNames::Names(names),
        })
    }

    fn warnings(&self) -> Vec<String> {
        self.model.warnings()
    }

    fn times(&self) -> Vec<f64> {
        self.model.course.times().to_vec()
    }

    /// The paths, with the shape (times, paths, d), and these where they are known: their starts and their ends,
    /// each birth as three numbers, and the rows of the starts and of the ends in the data.
    fn sample<'py>(
        &self,
        paths: &Bound<PyDict>,
        tables: (Option<Data>, Option<Data>),
        reading: &Bound<'py, PyDict>,
        run: Run,
    ) -> PyResult<(Array<'py>, [Option<Indices<'py>>; 5])> {
        let (input, py, paths) = (input(reading)?, reading.py(), options::<PathOptions>(paths)?);
        let ([start_rows, end_rows], drawn) = self.job(py, run, move |model, status| {
            let [starts, reference] =
                [&tables.0, &tables.1].map(|data| data.as_ref().map(|it| it as &dyn Source));
            let drawing = paths.drawing(starts, reference)?;
            let mut samples = drawing.prepare(model, &input, &|note| status.note(&note))?;
            samples.sampler = samples.sampler.cancelled_by(status.cancellation.clone());
            let paths = samples
                .sampler
                .all_with_progress(&|done| status.count(done, samples.sampler.count(), "paths"))?;
            Ok((samples.rows_in_data(&paths), paths))
        })?;
        let hermite_bridge::Paths { positions, starts, ends, births } = drawn;
        let shape = [positions.len(), positions[0].len(), positions[0].dim()];
        let values = positions.into_iter().map(Points::into_values).reduce(|mut all, more| {
            all.extend(more);
            all
        });
        let births = births.into_iter().flat_map(|birth| [birth.path, birth.snapshot, birth.row]);
        let positions = PyArray1::from_vec(py, values.unwrap_or_default()).reshape(&shape[..])?;
        let rows = [
            Some(starts),
            (!ends.is_empty()).then_some(ends),
            Some(births.collect()),
            start_rows,
            end_rows,
        ];
        Ok((positions, rows.map(|rows| rows.map(|rows| indices(py, rows)))))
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
        let input = input(reading)?;
        let table = self.job(reading.py(), run, move |model, status| {
            let what = (Choice::choose("what", &what.0)?, Choice::choose("schedule", &what.1)?);
            workflow::evaluate(model, what, (&data, &input), time.as_deref(), reverse, &|note| {
                status.note(&note)
            })
        })?;
        matrix(reading.py(), table.values)
    }

    /// `how` has whether to go in reverse, and the schedule.
    fn drift_by_row<'py>(
        &self,
        data: Data,
        reading: &Bound<'py, PyDict>,
        times: Given<f64>,
        how: (bool, String),
        run: Run,
    ) -> PyResult<Array<'py>> {
        let (input, py, times) = (input(reading)?, reading.py(), Indexed::from(times));
        let drift = self.job(py, run, move |model, status| {
            let how = (&times, how.0, Choice::choose("schedule", &how.1)?);
            workflow::drift_by_row(model, (&data, &input), how, &|note| status.note(&note))
        })?;
        matrix(py, drift)
    }

    fn growth<'py>(&self, py: Python<'py>, time: String, run: Run) -> PyResult<Array<'py>> {
        matrix(py, self.job(py, run, move |model, _| workflow::growth(model, Some(&time)))?.values)
    }

    fn coupling<'py>(
        &self,
        py: Python<'py>,
        between: Vec<String>,
        mass: f64,
        most: Option<usize>,
        run: Run,
    ) -> PyResult<Compressed<'py>> {
        Ok(compressed(
            py,
            self.job(py, run, move |model, _| {
                workflow::coupling(model, &between, io::Sparsity { mass, most })
            })?
            .masses,
        ))
    }

    fn validate(
        &self,
        settings: &Bound<PyDict>,
        scoring: &Bound<PyDict>,
        run: Run,
    ) -> PyResult<String> {
        let mut validation = validation(settings, scoring)?;
        self.job(settings.py(), run, move |model, status| {
            validation.options.cancellation = status.cancellation.clone();
            let progress = |done, all| status.count(done, all, "scores");
            Ok(serde_json::json!(workflow::validate_model(model, &validation, &progress)?.scores)
                .to_string())
        })
    }

    fn plot(
        &self,
        times: Vec<String>,
        shown: (Vec<String>, Option<Given<String>>),
        paths: &Bound<PyDict>,
        seed: u64,
        run: Run,
    ) -> PyResult<String> {
        let (py, paths) = (paths.py(), options::<Interpolating>(paths)?);
        let (columns, labels) = (shown.0, shown.1.map(Indexed::from));
        self.job(py, run, move |model, _| {
            workflow::plot(model, &times, (&columns, labels.as_ref()), paths.chosen()?, seed)
        })
    }
}
