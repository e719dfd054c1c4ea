//! Held-out scores, from tables or from a model.

use super::clouds::Clouds;
use super::input::{Input, Notes};
use crate::course::{HeldOut, Validation};
use crate::io::Source;
use crate::model::Model;
use crate::{Error, Result, Snapshot};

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
    let scores = validation.run(&snapshots, progress)?;
    Ok(Scores { summaries, ..Scores::of(scores, &snapshots, validation) })
}

/// [`validate`] on a model's own snapshots, by default with its own dynamics. A tuned model is tuned
/// again without each snapshot.
pub fn validate_model(
    model: &Model,
    validation: &Validation,
    progress: &dyn Fn(usize, usize),
) -> Result<Scores> {
    model.bridge().check_points("validation")?;
    let own = model.tuning.as_ref().map_or(model.course.dynamics(), |tuning| &tuning.asked);
    let first = model.bridge().problem();
    let problems = || model.course.bridges().iter().map(|bridge| bridge.problem());
    if validation.relaxations.is_empty()
        && problems().any(|it| it.relaxation() != first.relaxation())
    {
        return Err(Error::setting(
            "unbalanced",
            "is needed, since the joined bridges differ in it",
        ));
    }
    if validation.process.is_none() && !model.course.has_one_process() {
        return Err(Error::setting("process", "is needed, since the joined bridges differ in it"));
    }
    let mut validation = validation.clone();
    if validation.noises.is_empty() {
        validation.noises.push(own.noise);
    }
    if validation.relaxations.is_empty() {
        validation.relaxations.extend(own.relaxation);
    }
    validation.process = validation.process.or(own.process.clone());
    validation.interpolation = validation.interpolation.or(own.interpolation);
    validation.tune |= model.tuning.is_some();
    let scores = validation.run_on(&model.course, progress)?;
    Ok(Scores::of(scores, &model.course.snapshots(), &validation))
}

impl Scores {
    fn of(scores: Vec<HeldOut>, snapshots: &[Snapshot], validation: &Validation) -> Self {
        let size = |snapshot: &Snapshot| snapshot.arriving.points().len();
        let is_thinned = snapshots.array_windows().any(|[before, own, after]| {
            size(own).max(size(before) + size(after)) > validation.max_points
        });
        Self {
            scores,
            times: snapshots[1..snapshots.len() - 1].iter().map(|snapshot| snapshot.time).collect(),
            thinned_to: is_thinned.then_some(validation.max_points),
            summaries: Vec::new(),
        }
    }
}
