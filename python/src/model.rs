//! A fitted model, and all that can be asked of it.

use std::path::PathBuf;
use std::sync::Arc;

use hermite_bridge::course::Validation;
use hermite_bridge::io::{self, Dataset};
use hermite_bridge::plot::Picture;
use hermite_bridge::{Course, Error, Method, Sampling};
use numpy::{PyArray1, PyArrayDyn, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::data::{Data, array, matrix, points};
use crate::options::{Settings, choice};
use crate::runtime::{Run, keywords, raise};

type Array<'py> = Bound<'py, PyArrayDyn<f64>>;
/// (the table, the key of each row, the label of each column).
type Labelled<'py> = (Array<'py>, Vec<String>, Vec<String>);

#[pyclass(frozen, module = "hermite_bridge._native")]
pub struct Model(Arc<io::Model>);

/// The options of `hbridge sample`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Paths {
    time: Vec<f64>,
    starts: Option<Py<Data>>,
    from_time: Option<f64>,
    n: Option<usize>,
    reverse: bool,
    reference: Option<Py<Data>>,
    method: String,
    steps: Option<usize>,
    schedule: String,
    smooth: bool,
    seed: u64,
}

fn for_model(model: &io::Model, data: &Py<Data>) -> hermite_bridge::Result<Dataset> {
    data.get().aligned(model.origin.columns.as_deref(), model.course.dim(), "the model")
}

#[pymethods]
impl Model {
    #[staticmethod]
    fn fit(
        py: Python,
        source: Py<Data>,
        target: Py<Data>,
        horizon: f64,
        settings: Settings,
        run: Run,
    ) -> PyResult<Self> {
        let ((noise, relaxation), options) = (settings.single(), settings.options()?);
        run.job(py, move |status| {
            let [source, target] = Data::pair(source.get(), target.get())?;
            let problem =
                noise.problem(source.cloud()?, target.cloud()?, horizon)?.unbalanced(relaxation)?;
            let options = options.for_labels([
                (problem.source(), source.annotations.labels.as_deref()),
                (problem.target(), target.annotations.labels.as_deref()),
            ]);
            let (bridge, report) =
                problem.fit_with_progress(&options, &|progress| status.report(progress))?;
            let origin = settings.origin(source.columns.or(target.columns));
            let annotations = vec![source.annotations, target.annotations];
            Ok(Self(Arc::new(io::Model { origin, annotations, ..io::Model::new(bridge, report) })))
        })
    }

    #[staticmethod]
    fn fit_course(
        py: Python,
        leaving: Py<Data>,
        arriving: Py<Data>,
        settings: Settings,
        run: Run,
    ) -> PyResult<Self> {
        let ((noise, relaxation), options) = (settings.single(), settings.options()?);
        run.job(py, move |status| {
            let (snapshots, annotations) = leaving.get().0.snapshots(&arriving.get().0)?;
            let options = options.for_labels(snapshots.iter().zip(&annotations).flat_map(
                |(snapshot, own)| {
                    [&snapshot.arriving, &snapshot.leaving]
                        .map(|cloud| (cloud, own.labels.as_deref()))
                },
            ));
            let progress = |k: usize, progress| {
                status.report(format_args!("from time {}: {progress}", snapshots[k].time))
            };
            let (course, reports) =
                Course::fit(&snapshots, noise, relaxation, &options, &progress)?;
            let origin = settings.origin(leaving.get().0.columns.clone());
            Ok(Self(Arc::new(io::Model {
                origin,
                annotations,
                ..io::Model::of_course(course, reports)
            })))
        })
    }

    #[staticmethod]
    fn from_bytes(py: Python, bytes: &[u8], device: &str) -> PyResult<Self> {
        let device = choice("device", device)?;
        Ok(Self(Arc::new(py.detach(|| io::Model::from_bytes(bytes)).map_err(raise)?.on(device))))
    }

    fn to_bytes(&self, py: Python) -> PyResult<Vec<u8>> {
        py.detach(|| self.0.to_bytes()).map_err(raise)
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.0.save(path)).map_err(raise)
    }

    fn report(&self) -> String {
        self.0.report_json().to_string()
    }

    fn summary(&self) -> String {
        self.0.report_text()
    }

    fn warnings(&self) -> Vec<String> {
        self.0.warnings()
    }

    /// The columns, the embedding and the time column that the points were read by.
    fn origin(&self) -> (Option<Vec<String>>, Option<String>, Option<String>) {
        let io::Origin { columns, embedding, time_column } = self.0.origin.clone();
        (columns, embedding, time_column)
    }

    fn times(&self) -> Vec<f64> {
        self.0.course.times().to_vec()
    }

    /// The paths, with the shape (times, paths, d), the rows of their starts, and any note.
    fn sample<'py>(
        &self,
        py: Python<'py>,
        paths: Paths,
        run: Run,
    ) -> PyResult<(Array<'py>, Bound<'py, PyArray1<usize>>, Option<String>)> {
        let method = match (paths.method.as_str(), paths.steps) {
            ("exact", None) => Method::Exact,
            ("euler", steps) => Method::Euler { steps: steps.unwrap_or(Method::DEFAULT_STEPS) },
            _ => {
                return Err(PyValueError::new_err(
                    "method: must be exact, which takes no steps, or euler",
                ));
            }
        };
        let (model, schedule) = (self.0.clone(), choice("schedule", &paths.schedule)?);
        let (hermite_bridge::Paths { positions, starts, .. }, note) =
            run.job(py, move |status| {
                let cloud = |data: &Option<Py<Data>>| {
                    data.as_ref().map(|data| for_model(&model, data)?.cloud()).transpose()
                };
                let (starts, reference) = (cloud(&paths.starts)?, cloud(&paths.reference)?);
                let Paths {
                    time: times,
                    from_time: start_time,
                    n: count,
                    reverse,
                    smooth,
                    seed,
                    ..
                } = paths;
                let sampler = model.course.sampler(&Sampling {
                    times,
                    starts,
                    start_time,
                    count,
                    reverse,
                    reference,
                    method,
                    schedule,
                    smooth,
                    seed,
                })?;
                let drawn = sampler.all_with_progress(&|done| {
                    status.report(format_args!("{done} of {} paths", sampler.count()))
                })?;
                Ok((drawn, sampler.note().map(|note| keywords(&note))))
            })?;
        let shape = [positions.len(), positions[0].len(), positions[0].dim()];
        let values =
            positions.into_iter().map(|points| points.into_values()).reduce(|mut all, more| {
                all.extend(more);
                all
            });
        Ok((array(py, values.unwrap_or_default(), &shape)?, PyArray1::from_vec(py, starts), note))
    }

    fn evaluate<'py>(
        &self,
        py: Python<'py>,
        what: (String, String),
        data: Py<Data>,
        time: Option<f64>,
        reverse: bool,
        run: Run,
    ) -> PyResult<Array<'py>> {
        let (model, quantity, schedule) =
            (self.0.clone(), choice("what", &what.0)?, choice("schedule", &what.1)?);
        matrix(
            py,
            run.job(py, move |_| {
                model.course.evaluate(
                    quantity,
                    &for_model(&model, &data)?.points,
                    time,
                    reverse,
                    schedule,
                )
            })?,
        )
    }

    /// Pushes or pulls values between two snapshots.
    fn carry<'py>(
        &self,
        py: Python<'py>,
        values: PyReadonlyArray2<f64>,
        between: (f64, f64),
        forward: bool,
        run: Run,
    ) -> PyResult<Array<'py>> {
        let (model, values, carry) = (
            self.0.clone(),
            points("values", &values)?,
            if forward { Course::push } else { Course::pull },
        );
        matrix(py, run.job(py, move |_| carry(&model.course, &values, between.0, between.1))?)
    }

    fn growth<'py>(&self, py: Python<'py>, interval: usize, run: Run) -> PyResult<Array<'py>> {
        let model = self.0.clone();
        let growth = run.job(py, move |_| {
            model
                .course
                .bridges()
                .get(interval)
                .ok_or(Error::Input("there is no such interval".into()))?
                .growth()
        })?;
        let count = growth.len();
        array(py, growth, &[count])
    }

    fn transitions<'py>(
        &self,
        py: Python<'py>,
        between: (f64, f64),
        reverse: bool,
        per_point: bool,
        run: Run,
    ) -> PyResult<Labelled<'py>> {
        let model = self.0.clone();
        let table =
            run.job(py, move |_| model.transition_table(between.0, between.1, reverse, per_point))?;
        Ok((
            matrix(py, table.probabilities)?,
            table.keys.into_iter().map(|mut key| key.swap_remove(0)).collect(),
            table.labels,
        ))
    }

    fn validate(
        &self,
        py: Python,
        settings: Settings,
        scoring: (bool, usize, usize),
        run: Run,
    ) -> PyResult<String> {
        let (model, (smooth, max_points, repeats)) = (self.0.clone(), scoring);
        let (mut noises, relaxations) = (settings.noises(), settings.relaxations());
        if noises.is_empty() {
            noises.push(model.course.noise());
        }
        let validation = Validation {
            noises,
            relaxations,
            options: settings.options()?,
            smooth,
            max_points,
            repeats,
            seed: settings.seed,
        };
        run.job(py, move |status| {
            let scores = validation.run(&model.course.snapshots(), &|done, all| {
                status.report(format_args!("{done} of {all} scores"))
            })?;
            Ok(serde_json::json!(scores).to_string())
        })
    }

    fn plot(
        &self,
        py: Python,
        times: Vec<f64>,
        columns: Option<[usize; 2]>,
        smooth: bool,
        seed: u64,
        run: Run,
    ) -> PyResult<String> {
        let model = self.0.clone();
        run.job(py, move |_| {
            Picture { times, names: model.origin.columns.clone(), columns, smooth, seed }
                .draw(&model.course)
        })
    }
}
