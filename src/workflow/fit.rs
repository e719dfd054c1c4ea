//! From tables to a model.

use std::path::Path;

use super::clouds::Clouds;
use super::input::{Input, Notes, Times};
use crate::course::Tuning;
use crate::io::{OutputFile, Selection, Source};
use crate::model::{Model, Task};
use crate::{
    Advice, Bridge, Class, Course, Dynamics, Error, FitOptions, Problem, Progress, Report, Result,
};

/// The settings of a fit, apart from how its tables are read.
#[derive(Clone, Debug, Default)]
pub struct Fitting {
    /// The noise, the process, and how firmly the marginals bind.
    pub dynamics: Dynamics,
    /// In a course: whether to choose what those leave open, by leaving snapshots out.
    pub tune: bool,
    /// The time of a single bridge's target: by default 1.
    pub horizon: Option<f64>,
    /// The class and the solver.
    pub options: FitOptions,
    /// With `mixture`: whether to keep no point, ID or label.
    pub without_points: bool,
    /// Whether even two tables are a course. One or three are, and so are two with a list of times.
    pub is_course: bool,
}

/// Where a fit stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// So many of so many held-out predictions are done.
    Tuning(usize, usize),
    /// In a course, this has the times of the interval.
    Fitting(Option<[f64; 2]>, Progress),
}

impl std::fmt::Display for Stage {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Tuning(done, all) => write!(formatter, "tuning, {done} of {all} predictions"),
            Self::Fitting(Some([from, to]), state) => {
                write!(formatter, "time {from} to {to}: {state}")
            }
            Self::Fitting(None, state) => state.fmt(formatter),
        }
    }
}

/// A model that has just been fitted.
#[derive(Clone, Debug)]
pub struct Fitted {
    /// The model.
    pub model: Model,
    /// For each table, a title and which of its columns were used.
    pub summaries: Vec<(String, String)>,
}

impl Fitting {
    /// Fits a bridge or a course.
    pub fn fit(
        &self,
        sources: &[&dyn Source],
        input: &Input,
        notes: Notes,
        progress: &(dyn Fn(Stage) + Sync),
    ) -> Result<Fitted> {
        self.prepare(sources, input, notes, progress)?.fit(progress)
    }

    /// All that comes before the intervals are fitted: reading, tuning, and learning a process.
    pub fn prepare(
        &self,
        sources: &[&dyn Source],
        input: &Input,
        notes: Notes,
        progress: &(dyn Fn(Stage) + Sync),
    ) -> Result<Prepared> {
        if self.without_points && self.options.potential != Class::Mixture {
            return Err(Error::Unclear(
                Advice::new("only a mixture can do without its points").pass(
                    "potential",
                    "mixture",
                    "",
                ),
            ));
        }
        let is_course =
            self.is_course || sources.len() != 2 || matches!(input.times, Some(Times::List(_)));
        if self.tune && !is_course {
            return Err(Error::setting(
                "tune",
                "needs a time course, whose snapshots it can leave out",
            ));
        }
        let clouds = match (is_course, self.horizon) {
            (true, Some(_)) => {
                return Err(Error::setting(
                    "horizon",
                    "does not apply to a time course, which has its own times",
                ));
            }
            (true, None) => Clouds::course(sources, input, notes)?,
            (false, horizon) => Clouds::pair(sources, input, horizon.unwrap_or(1.0), notes)?,
        };
        let snapshots = &clouds.snapshots;
        clouds.check_memory()?;
        let count = |done, all| progress(Stage::Tuning(done, all));
        let tuned = self.tune.then(|| self.dynamics.tuned(snapshots, &self.options, &count));
        let (dynamics, tuning) = tuned.transpose()?.unzip();
        let dynamics = dynamics.unwrap_or_else(|| self.dynamics.clone());
        let problems = match is_course {
            true => dynamics.intervals(snapshots, &self.options)?,
            false => vec![
                dynamics
                    .problem(dynamics.clouds(&snapshots[0], &snapshots[1])?, snapshots[1].time)?,
            ],
        };
        let labelled = problems.iter().zip(clouds.cells.array_windows()).flat_map(
            |(problem, [start, end])| {
                [
                    (problem.source(), start.labels.as_deref()),
                    (problem.target(), end.labels.as_deref()),
                ]
            },
        );
        let fitting = Self {
            options: self.options.for_labels(labelled),
            dynamics,
            is_course,
            ..self.clone()
        };
        Ok(Prepared { fitting, clouds, tuning, problems })
    }
}

/// The intervals of a fit, which can be solved here or elsewhere.
pub struct Prepared {
    fitting: Fitting,
    clouds: Clouds,
    tuning: Option<Tuning>,
    problems: Vec<Problem>,
}

impl Prepared {
    fn times(&self, interval: usize) -> [f64; 2] {
        [interval, interval + 1].map(|k| self.clouds.snapshots[k].time)
    }

    fn fit(self, progress: &(dyn Fn(Stage) + Sync)) -> Result<Fitted> {
        let Fitting { options, is_course, .. } = &self.fitting;
        let fit = |(k, problem): (usize, &Problem)| {
            let progress =
                |state| progress(Stage::Fitting(is_course.then(|| self.times(k)), state));
            match is_course {
                true => Course::fit_interval(problem, self.times(k), options, &progress),
                false => problem.fit_with_progress(options, &progress),
            }
        };
        let fits = self.problems.iter().enumerate().map(fit).collect::<Result<_>>()?;
        self.with_fits(fits)
    }

    /// Each interval of a course, for [`Prepared::fit_task`] in any process.
    pub fn tasks(&self) -> Result<Vec<Vec<u8>>> {
        let rarest_share = self.fitting.options.rarest_share;
        let task = |(k, problem): (usize, &Problem)| Task {
            problem: problem.clone(),
            times: self.times(k),
            rarest_share,
        };
        self.problems.iter().enumerate().map(|it| task(it).to_bytes()).collect()
    }

    /// The result of a task, under the options of its [`Fitting`].
    pub fn fit_task(task: &[u8], options: FitOptions) -> Result<Vec<u8>> {
        let Task { problem, times, rarest_share } = Task::from_bytes(task)?;
        let (bridge, report) = Course::fit_interval(
            &problem,
            times,
            &FitOptions { rarest_share, ..options },
            &|_| {},
        )?;
        Model::new(bridge, report).to_bytes()
    }

    /// The model, from the result of each task. Its bytes are those of [`Fitting::fit`] on the same kind of hardware.
    pub fn finish(self, results: &[Vec<u8>]) -> Result<Fitted> {
        let fit = |bytes: &Vec<u8>| {
            let model = Model::from_bytes(bytes)?.on(self.fitting.options.device);
            Ok((model.bridge().clone(), model.reports().remove(0)))
        };
        let fits: Fits = results.iter().map(fit).collect::<Result<_>>()?;
        let sources = fits.0.iter().map(|bridge| bridge.problem().source());
        if !sources.eq(self.problems.iter().map(Problem::source)) {
            return Err(Error::Input(
                "the results are not those of the tasks, in their order".into(),
            ));
        }
        self.with_fits(fits)
    }

    fn with_fits(self, (bridges, reports): Fits) -> Result<Fitted> {
        let Fitting { dynamics, is_course, without_points, options, .. } = self.fitting;
        let Clouds { snapshots, cells, origin, clock, projection, summaries, .. } = self.clouds;
        let dynamics =
            if is_course { dynamics } else { dynamics.of_pair(&self.problems[0], &options) };
        let course = Course::through(&snapshots, bridges, dynamics);
        let findings = reports.into_iter().map(|report| report.findings).collect();
        let model = Model {
            course,
            findings,
            is_course,
            origin,
            cells,
            clock,
            projection,
            tuning: self.tuning,
        };
        Ok(Fitted {
            model: if without_points { model.without_points()? } else { model },
            summaries,
        })
    }
}

type Fits = (Vec<Bridge>, Vec<Report>);

/// Begins the file of a model. A slip such as `day4.csv` must not replace data with one.
pub fn model_output(path: &Path, inputs: &[&Path]) -> Result<OutputFile> {
    const DATA: [&str; 16] = [
        "csv", "tsv", "txt", "gz", "bgz", "npy", "npz", "parquet", "pq", "h5ad", "h5", "xls",
        "xlsx", "ods", "rds", "loom",
    ];
    let is_named_so =
        path.extension().is_some_and(|own| DATA.iter().any(|data| own.eq_ignore_ascii_case(data)));
    if is_named_so
        || (path.is_file()
            && !Model::is_in(path)
            && path.to_owned().table(&Selection::default()).is_ok())
    {
        let reason =
            "is a file of data, or is named like one; name the model like bridge.safetensors";
        return Err(Error::setting("output", reason));
    }
    OutputFile::create(path, inputs)
}
