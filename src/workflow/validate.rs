//! Held-out scores, from tables or from a model.

use super::clouds::Clouds;
use super::input::{Input, Notes};
use crate::course::{HeldOut, Validation};
use crate::io::{Model, Source};
use crate::{Result, Snapshot};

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
    Ok(Scores { summaries, ..scores(&snapshots, validation, progress)? })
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
    let is_thinned = sizes
        .array_windows()
        .any(|&[before, own, after]| own.max(before + after) > validation.max_points);
    Ok(Scores {
        scores: validation.run(snapshots, progress)?,
        times: snapshots[1..snapshots.len() - 1].iter().map(|snapshot| snapshot.time).collect(),
        thinned_to: is_thinned.then_some(validation.max_points),
        summaries: Vec::new(),
    })
}
