//! From tables to a model.

use std::path::Path;

use super::clouds::{Clouds, OfGroup};
use super::input::{Input, Notes, Times};
use crate::course::{Intervals, Tuning};
use crate::io::{OutputFile, Selection, Source};
use crate::model::{Group, Groups, Model, Task};
use crate::{
    Advice, Bridge, Course, Dynamics, Error, FitOptions, Noise, Problem, Progress, Report, Result,
    Snapshot,
};

/// The settings of a fit, apart from how its tables are read.
#[derive(Clone, Debug, Default)]
pub struct Fitting {
    /// The noise, the process, and how firmly the marginals bind.
    pub dynamics: Dynamics,
    /// In a course: the ε of each interval, in place of one noise for all.
    pub epsilons: Vec<f64>,
    /// In a course: whether to choose what those leave open, by leaving snapshots out.
    pub tune: bool,
    /// The time of a single bridge's target: by default 1.
    pub horizon: Option<f64>,
    /// The class and the solver.
    pub options: FitOptions,
    /// With a learned law: whether to keep no point, ID or label.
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
        if self.without_points && !self.options.potential.is_learned() {
            return Err(Error::Unclear(
                Advice::new("only a mixture or a Hermite density can do without its points").pass(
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
        let (count, dynamics) =
            (|done, all| progress(Stage::Tuning(done, all)), self.dynamics_for(snapshots, input)?);
        let tuned = self.tune.then(|| dynamics.tuned(snapshots, &self.options, &count));
        let (tuned, tuning) = tuned.transpose()?.unzip();
        let dynamics = tuned.unwrap_or(dynamics);
        let courses = match is_course {
            true => {
                // Groups share their process and their ε, so that those explain no difference between them.
                let groups = clouds.groups()?;
                let each = Vec::from_iter(groups.iter().map(|group| &group.1[..]));
                let shared = dynamics.for_all(snapshots, &each, &self.options)?;
                let of_group = |(name, own): OfGroup| {
                    Ok((name.cloned(), shared.intervals(&own, &self.options)?))
                };
                groups.into_iter().map(of_group).collect::<Result<_>>()?
            }
            false => vec![(None, dynamics.single_interval(snapshots)?)],
        };
        let labels = |time: f64| {
            clouds.cells[snapshots.partition_point(|it| it.time < time)].labels.as_deref()
        };
        let labelled = intervals(&courses).flat_map(|(problem, [from, to])| {
            [(problem.source(), labels(from)), (problem.target(), labels(to))]
        });
        let fitting = Self {
            options: self.options.for_labels(labelled),
            dynamics,
            is_course,
            ..self.clone()
        };
        Ok(Prepared { fitting, clouds, tuning, courses })
    }

    /// Its dynamics, with what its ε and the input say of them.
    fn dynamics_for(&self, snapshots: &[Snapshot], input: &Input) -> Result<Dynamics> {
        let dynamics = Dynamics {
            infers_growth: self.dynamics.infers_growth.or(input.infers_growth()),
            ..self.dynamics.clone()
        };
        let epsilons =
            snapshots.iter().map(|it| it.time).zip(self.epsilons.iter().copied()).collect();
        match (self.epsilons.len(), snapshots.len() - 1) {
            (0, _) => Ok(dynamics),
            (given, count) if given == count => {
                Ok(Dynamics { noise: Noise::PerInterval, epsilons, ..dynamics })
            }
            (given, count) => Err(Error::setting(
                "epsilon",
                format!("needs one value, or one for each of the {count} intervals, not {given}"),
            )),
        }
    }
}

/// The name of a group, if there are any, and its intervals.
type Unfitted = (Option<String>, Intervals);

/// Each problem with its times, group after group.
fn intervals(courses: &[Unfitted]) -> impl Iterator<Item = (&Problem, [f64; 2])> {
    courses.iter().flat_map(|(_, own)| own.problems.iter().zip(own.times.array_windows().copied()))
}

/// The intervals of a fit, which can be solved here or elsewhere.
pub struct Prepared {
    fitting: Fitting,
    clouds: Clouds,
    tuning: Option<Tuning>,
    courses: Vec<Unfitted>,
}

impl Prepared {
    fn fit(self, progress: &(dyn Fn(Stage) + Sync)) -> Result<Fitted> {
        let Fitting { options, is_course, .. } = &self.fitting;
        let fit = |(problem, times): (&Problem, [f64; 2])| {
            let progress = |state| progress(Stage::Fitting(is_course.then_some(times), state));
            match is_course {
                true => Course::fit_interval(problem, times, options, &progress),
                false => problem.fit_with_progress(options, &progress),
            }
        };
        let fits = intervals(&self.courses).map(fit).collect::<Result<_>>()?;
        self.with_fits(fits)
    }

    /// Each interval of a course, for [`Prepared::fit_task`] in any process.
    pub fn tasks(&self) -> Result<Vec<Vec<u8>>> {
        let rarest_share = self.fitting.options.rarest_share;
        let task = |(problem, times): (&Problem, _)| Task {
            problem: problem.clone(),
            times,
            rarest_share,
        };
        intervals(&self.courses).map(|it| task(it).to_bytes()).collect()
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
        if !sources.eq(intervals(&self.courses).map(|it| it.0.source())) {
            return Err(Error::Input(
                "the results are not those of the tasks, in their order".into(),
            ));
        }
        self.with_fits(fits)
    }

    fn with_fits(self, (bridges, reports): Fits) -> Result<Fitted> {
        let Fitting { dynamics, is_course, without_points, options, .. } = self.fitting;
        let Clouds { snapshots, cells, origin, clock, projection, summaries, .. } = self.clouds;
        let dynamics = if is_course {
            dynamics
        } else {
            dynamics.of_pair(&self.courses[0].1.problems[0], &options)
        };
        let (mut fits, has_groups) =
            (bridges.into_iter().zip(reports), self.courses[0].0.is_some());
        let group = |(name, own): Unfitted| {
            let (bridges, findings) = fits
                .by_ref()
                .take(own.problems.len())
                .map(|(bridge, report)| (bridge, report.findings))
                .unzip();
            Group {
                name: name.unwrap_or_default(),
                course: Course::through(own, bridges, dynamics.clone()),
                findings,
            }
        };
        let mut all: Vec<Group> = self.courses.into_iter().map(group).collect();
        let Group { course, findings, .. } =
            if has_groups { all[0].clone() } else { all.remove(0) };
        let groups =
            has_groups.then(|| Groups { times: snapshots.iter().map(|it| it.time).collect(), all });
        let model = Model {
            course,
            findings,
            is_course,
            origin,
            cells,
            clock,
            projection,
            tuning: self.tuning,
            groups,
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
