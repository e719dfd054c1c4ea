//! The jobs that begin with tables: fitting, validating, and distances.

use std::path::Path;

use super::clouds::Clouds;
use super::input::{Input, Notes, Times};
use crate::course::{HeldOut, Validation};
use crate::io::{Model, OutputFile, Selection, Source};
use crate::metrics::Metric;
use crate::{
    Advice, Class, Course, Dynamics, Error, FitOptions, Noise, Progress, Result, Snapshot,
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

/// The noises that some values of ε or of σ stand for.
pub fn noises(epsilons: &[f64], sigmas: &[f64]) -> Result<Vec<Noise>> {
    if !epsilons.is_empty() && !sigmas.is_empty() {
        return Err(Error::setting("sigma", "give it or epsilon, not both"));
    }
    Ok(epsilons
        .iter()
        .copied()
        .map(Noise::Epsilon)
        .chain(sigmas.iter().copied().map(Noise::Sigma))
        .collect())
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
        let Clouds { snapshots, annotations, row_snapshots, origin, clock, projection, summaries } =
            match (is_course, self.horizon) {
                (true, Some(_)) => {
                    return Err(Error::setting(
                        "horizon",
                        "does not apply to a time course, which has its own times",
                    ));
                }
                (true, None) => Clouds::course(sources, input, notes)?,
                (false, horizon) => Clouds::pair(sources, input, horizon.unwrap_or(1.0), notes)?,
            };
        let labelled = snapshots.iter().zip(&annotations).flat_map(|(snapshot, own)| {
            [&snapshot.arriving, &snapshot.leaving].map(|cloud| (cloud, own.labels.as_deref()))
        });
        let options = self.options.for_labels(labelled);
        let has_growth_rates = input.selection.growth_rates.is_some();
        let model = if is_course {
            let count = |done, all| progress(Stage::Tuning(done, all));
            let tuned = self
                .tune
                .then(|| self.dynamics.tuned(&snapshots, &options, has_growth_rates, &count));
            let (dynamics, tuning) = tuned.transpose()?.unzip();
            let dynamics = dynamics.as_ref().unwrap_or(&self.dynamics);
            let progress = |k: usize, state| {
                progress(Stage::Fitting(Some([snapshots[k].time, snapshots[k + 1].time]), state))
            };
            let (course, reports) = Course::fit_with(&snapshots, dynamics, &options, &progress)?;
            Model { tuning, ..Model::of_course(course, reports) }
        } else {
            let clouds = [snapshots[0].leaving.clone(), snapshots[1].arriving.clone()];
            let problem = self.dynamics.problem(clouds, snapshots[1].time)?;
            let (bridge, report) = problem
                .fit_with_progress(&options, &|state| progress(Stage::Fitting(None, state)))?;
            Model::new(bridge, report)
        };
        let model = Model {
            origin,
            annotations,
            row_snapshots,
            clock,
            projection,
            has_growth_rates,
            ..model
        };
        Ok(Fitted {
            model: if self.without_points { model.without_points()? } else { model },
            summaries,
        })
    }
}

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

/// The result of [`validate`].
#[derive(Clone, Debug, serde::Serialize)]
pub struct Scores {
    /// The times that were left out.
    pub times: Vec<f64>,
    /// The points that a cloud was thinned to, if one had more.
    pub thinned_to: Option<usize>,
    /// Each setting, and each baseline.
    pub scores: Vec<HeldOut>,
    /// For each table, a title and which of its columns were used.
    #[serde(skip)]
    pub summaries: Vec<(String, String)>,
}

/// Leaves each inner time of a course out in turn.
pub fn validate(
    sources: &[&dyn Source],
    input: &Input,
    validation: &Validation,
    notes: Notes,
    progress: &dyn Fn(usize, usize),
) -> Result<Scores> {
    let Clouds { snapshots, summaries, .. } = Clouds::course(sources, input, notes)?;
    let validation = Validation {
        has_growth_rates: input.selection.growth_rates.is_some(),
        ..validation.clone()
    };
    Ok(Scores { summaries, ..scores(&snapshots, &validation, progress)? })
}

/// [`validate`] on a model's own snapshots, by default with its own dynamics. A tuned model is tuned
/// again without each snapshot.
pub fn validate_model(
    model: &Model,
    validation: &Validation,
    progress: &dyn Fn(usize, usize),
) -> Result<Scores> {
    model.bridge().check_points("validation")?;
    if model.has_growth_rates {
        return Err(Error::Input(
            "a model does not keep its growth rates; validate its data instead".into(),
        ));
    }
    let own = model.tuning.as_ref().map_or(model.course.dynamics(), |tuning| &tuning.asked);
    let mut validation = validation.clone();
    if validation.noises.is_empty() {
        validation.noises.push(own.noise);
    }
    if validation.relaxations.is_empty() {
        validation.relaxations.extend(own.relaxation);
    }
    validation.process = validation.process.or(own.process.clone());
    validation.interpolation =
        validation.interpolation.or(own.interpolation.filter(|_| !validation.smooth));
    validation.tune |= model.tuning.is_some();
    scores(&model.course.snapshots(), &validation, progress)
}

fn scores(
    snapshots: &[Snapshot],
    validation: &Validation,
    progress: &dyn Fn(usize, usize),
) -> Result<Scores> {
    let sizes: Vec<usize> =
        snapshots.iter().map(|snapshot| snapshot.arriving.points().len()).collect();
    let is_thinned =
        sizes.windows(3).any(|three| three[1].max(three[0] + three[2]) > validation.max_points);
    Ok(Scores {
        scores: validation.run(snapshots, progress)?,
        times: snapshots[1..snapshots.len() - 1].iter().map(|snapshot| snapshot.time).collect(),
        thinned_to: is_thinned.then_some(validation.max_points),
        summaries: Vec::new(),
    })
}

/// The distance between the points of two tables.
pub fn distance(
    sources: [&dyn Source; 2],
    input: &Input,
    metric: Metric,
    seed: u64,
    notes: Notes,
) -> Result<f64> {
    let snapshots = Clouds::pair(&sources, input, 1.0, notes)?.snapshots;
    metric.between(&snapshots[0].leaving, &snapshots[1].arriving, seed)
}
