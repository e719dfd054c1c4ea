//! A fitted model, and all that can be asked of it.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use hermite_bridge as hb;
use hermite_bridge::cli::{Interpolating, PathOptions, Scoring, Settings};
use hermite_bridge::io::{self, Index};
use hermite_bridge::workflow::{self, Fitted};
use hermite_bridge::{Choice, Points, Result};
use numpy::{PyArray1, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::arrays::{Array, Compressed, Indices, compressed, indices, matrix};
use crate::jobs::validation;
use crate::options::{Options, Reader};
use crate::runtime::{Run, Status, raise};
use crate::tables::{Data, Given, Named, index};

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
        run: &Run,
        job: impl FnOnce(&hb::Model, &Status) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let model = self.model.clone();
        run.job(move |status| job(&model, status))
    }

    fn with_report<T: Send + 'static>(
        &self,
        run: &Run,
        job: impl FnOnce(&hb::Model) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let reported = self.reported.clone();
        self.job(run, move |model, _| match reported.get() {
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
    /// `keys` is the index of the data, which the file of a pickle may lack.
    #[staticmethod]
    fn from_bytes(
        bytes: PyBackedBytes,
        device: String,
        keys: Option<Named>,
        run: Run,
    ) -> PyResult<Self> {
        let keys = keys.map(index);
        let model = run.job(move |_| {
            let model = hb::Model::from_bytes(&bytes)?.on(Choice::choose("device", &device)?);
            Ok(keys.iter().fold(model, workflow::with_index))
        })?;
        Ok(Fitted { model, summaries: Vec::new() }.into())
    }

    #[staticmethod]
    fn joined(parts: Vec<Bound<Self>>, times: Option<Vec<f64>>, run: Run) -> PyResult<Self> {
        let parts: Vec<_> = parts.iter().map(|part| part.get().model.clone()).collect();
        let model = run.job(move |_| {
            hb::Model::joined(&Vec::from_iter(parts.iter().map(Arc::as_ref)), times.as_deref())
        })?;
        Ok(Fitted { model, summaries: Vec::new() }.into())
    }

    fn to_bytes(&self, run: Run) -> PyResult<Vec<u8>> {
        self.with_report(&run, hb::Model::to_bytes)
    }

    fn save(&self, path: PathBuf, run: Run) -> PyResult<()> {
        self.with_report(&run, move |model| model.save(path))
    }

    fn report(&self, run: Run) -> PyResult<String> {
        self.with_report(&run, |model| Ok(model.report_json().to_string()))
    }

    /// The report without what takes a pass.
    fn outline(&self) -> String {
        self.model.report_json().to_string()
    }

    fn summary(&self, run: Run) -> PyResult<String> {
        let summaries = self.summaries.clone();
        self.with_report(&run, move |model| Ok(model.report_text_under(&summaries)))
    }

    fn coefficients(&self, run: Run) -> PyResult<String> {
        self.job(&run, |model, _| {
            Ok(serde_json::json!(workflow::Coefficients::of(model)?).to_string())
        })
    }

    fn row_names(&self) -> Option<RowNames> {
        workflow::row_names(&self.model).map(|index| match index {
            Index::Positions(count) => RowNames::Positions(count),
            Index::Numbers(numbers) => RowNames::Numbers(numbers),
            Index::Names(names) => RowNames::Names(names),
        })
    }

    /// Each snapshot's time as the data had it, and its rows there.
    fn snapshots(&self) -> Vec<(f64, Vec<usize>)> {
        let hb::Model { cells, origin, .. } = &*self.model;
        let given =
            |&time: &f64| if origin.has_single_times { f64::from(time as f32) } else { time };
        let snapshot = |k: usize| (given(&self.model.times()[k]), cells[k].places.clone());
        self.model.own_snapshots().into_iter().map(snapshot).collect()
    }

    fn groups(&self) -> Vec<&str> {
        self.model.group_names()
    }

    fn of_group(&self, name: String) -> PyResult<Self> {
        let model = hb::Model::clone(&self.model).of_groups("group", &[name]).map_err(raise)?;
        Ok(Fitted { model, summaries: self.summaries.clone() }.into())
    }

    fn warnings(&self) -> Vec<String> {
        self.model.warnings()
    }

    fn times(&self) -> Vec<f64> {
        self.model.own_snapshots().into_iter().map(|k| self.model.times()[k]).collect()
    }

    /// The paths, with the shape (times, paths, d), any weights, and these where they are known: their starts and their ends,
    /// each birth as three numbers, and the rows of the starts and of the ends in the data.
    fn sample<'py>(
        &self,
        paths: Options<PathOptions>,
        with_ends: bool,
        tables: (Option<Data>, Option<Data>),
        reader: Reader,
        run: Run<'py>,
    ) -> PyResult<(Array<'py>, Option<Array<'py>>, [Option<Indices<'py>>; 5])> {
        let (drawn, [start_rows, end_rows]) = self.job(&run, move |model, status| {
            let [starts, reference] =
                [&tables.0, &tables.1].map(|data| data.as_ref().map(|it| it as _));
            let drawing = paths.0.drawing(starts, reference)?;
            let drawing = if with_ends { drawing.with_ends(model) } else { drawing };
            let samples = drawing.prepare(model, &reader.0, &status.notes())?;
            let (count, counter) = (samples.count(), status.counter("paths"));
            samples.all(&status.cancellation, &|done| counter(done, count))
        })?;
        let hermite_bridge::Paths { positions, starts, ends, births, weights } = drawn;
        let weights = (!weights.is_empty())
            .then(|| {
                PyArray1::from_vec(run.py(), weights.concat())
                    .reshape(&[weights.len(), starts.len()][..])
            })
            .transpose()?;
        let shape = [positions.len(), positions[0].len(), positions[0].dim()];
        let values = positions.into_iter().map(Points::into_values).reduce(|mut all, more| {
            all.extend(more);
            all
        });
        let births = births.into_iter().flat_map(|birth| [birth.path, birth.snapshot, birth.row]);
        let positions =
            PyArray1::from_vec(run.py(), values.unwrap_or_default()).reshape(&shape[..])?;
        let rows = [
            Some(starts),
            (!ends.is_empty()).then_some(ends),
            Some(births.collect()),
            start_rows,
            end_rows,
        ];
        Ok((positions, weights, rows.map(|rows| rows.map(|rows| indices(run.py(), rows)))))
    }

    /// `what` has the quantity, the schedule, the end law, and whether to give standard errors.
    fn evaluate<'py>(
        &self,
        what: (String, String, String, bool),
        data: Data,
        reader: Reader,
        time: Option<String>,
        reverse: bool,
        run: Run<'py>,
    ) -> PyResult<Array<'py>> {
        let table = self.job(&run, move |model, status| {
            let evaluation = workflow::Evaluation {
                what: Choice::choose("what", &what.0)?,
                schedule: Choice::choose("schedule", &what.1)?,
                end_law: Choice::choose("end-law", &what.2)?,
                standard_error: what.3,
            };
            let points = (&data as _, &reader.0);
            workflow::evaluate(model, evaluation, points, time.as_deref(), reverse, &status.notes())
        })?;
        matrix(run.py(), table.values)
    }

    /// `how` has whether to go in reverse, and the schedule.
    fn drift_by_row<'py>(
        &self,
        data: Data,
        reader: Reader,
        times: Given<f64>,
        how: (bool, String),
        run: Run<'py>,
    ) -> PyResult<Array<'py>> {
        let drift = self.job(&run, move |model, status| {
            let how = (&times.0, how.0, Choice::choose("schedule", &how.1)?);
            workflow::drift_by_row(model, (&data, &reader.0), how, &status.notes())
        })?;
        matrix(run.py(), drift)
    }

    fn growth<'py>(&self, time: String, run: Run<'py>) -> PyResult<Array<'py>> {
        matrix(
            run.py(),
            self.job(&run, move |model, _| workflow::growth(model, Some(&time)))?.values,
        )
    }

    fn coupling<'py>(
        &self,
        between: Vec<String>,
        mass: f64,
        most: Option<usize>,
        run: Run<'py>,
    ) -> PyResult<Compressed<'py>> {
        let sparsity = io::Sparsity { mass, most };
        let plan = self.job(&run, move |model, _| workflow::coupling(model, &between, sparsity))?;
        Ok(compressed(run.py(), plan.masses))
    }

    fn validate(
        &self,
        settings: Options<Settings>,
        scoring: Options<Scoring>,
        run: Run,
    ) -> PyResult<String> {
        self.job(&run, move |model, status| {
            let validation = validation(&settings.0, &scoring.0, status)?;
            let result = workflow::validate_model(model, &validation, &status.counter("scores"))?;
            Ok(serde_json::json!(result.scores).to_string())
        })
    }

    fn plot(
        &self,
        times: Vec<String>,
        shown: (Vec<String>, Option<Given<String>>),
        paths: Options<Interpolating>,
        seed: u64,
        run: Run,
    ) -> PyResult<String> {
        let (columns, labels) = (shown.0, shown.1.map(|it| it.0));
        self.job(&run, move |model, _| {
            workflow::plot(model, &times, (&columns, labels.as_ref()), paths.0.chosen()?, seed)
        })
    }
}
