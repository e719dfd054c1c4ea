//! Held-out scores, from tables or from a model.

use super::clouds::{Clouds, OfGroup};
use super::input::{Input, Notes};
use crate::course::{Distances, HeldOut, Validation};
use crate::io::Source;
use crate::model::{Model, Part};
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
    let clouds = Clouds::course(sources, input, notes)?;
    let validation = Validation {
        infers_growth: validation.infers_growth.or(input.infers_growth()),
        ..validation.clone()
    };
    let of_group = |(name, own): OfGroup| {
        Ok(Scores::of(validation.run(&own, progress)?, &own, &validation)
            .named(name.map(|it| &**it)))
    };
    let groups = with_inner_times(clouds.groups()?, |group| group.1.len());
    Ok(Scores {
        summaries: clouds.summaries.clone(),
        ..Scores::merged(groups.into_iter().map(of_group).collect::<Result<_>>()?)
    })
}

/// The groups that have a time to leave out. If none has, they all stay, to be refused.
fn with_inner_times<T>(mut groups: Vec<T>, times: impl Fn(&T) -> usize) -> Vec<T> {
    if groups.iter().any(|group| times(group) > 2) {
        groups.retain(|group| times(group) > 2);
    }
    groups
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
    validation.infers_growth = validation.infers_growth.or(own.infers_growth);
    let of_part = |Part { name, course, .. }| {
        Ok(Scores::of(validation.run_on(course, progress)?, &course.snapshots(), &validation)
            .named(name))
    };
    let parts = with_inner_times(model.parts(), |part| part.snapshots.len());
    Ok(Scores::merged(parts.into_iter().map(of_part).collect::<Result<_>>()?))
}

impl Scores {
    fn named(mut self, group: Option<&str>) -> Self {
        for (score, name) in self.scores.iter_mut().zip(group.into_iter().cycle()) {
            score.method = format!("{name}: {}", score.method);
        }
        self
    }

    /// Those of all the groups. One that lacks a time has NaN there.
    fn merged(groups: Vec<Self>) -> Self {
        let mut times: Vec<f64> = groups.iter().flat_map(|it| it.times.clone()).collect();
        times.sort_by(f64::total_cmp);
        times.dedup();
        let mut all = Self {
            times,
            thinned_to: groups.iter().find_map(|it| it.thinned_to),
            scores: Vec::new(),
            summaries: Vec::new(),
        };
        for Self { times, scores, .. } in groups {
            for score in scores {
                let at = |time: &f64| {
                    times
                        .iter()
                        .position(|own| own == time)
                        .map_or(Distances::NONE, |k| score.by_time[k])
                };
                all.scores.push(HeldOut { by_time: all.times.iter().map(at).collect(), ..score });
            }
        }
        all
    }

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
