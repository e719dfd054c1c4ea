//! Points and times that are brought to a model.

use super::coordinates::{aligned, normalised, projected};
use super::input::{Input, Notes, Times, read};
use crate::cloud::Matrix;
use crate::io::{Clock, Dataset, Origin, Selection, Source, as_typed, bad_file, places_of};
use crate::model::{Model, Projection};
use crate::{Advice, Error, Result, Value};

/// One snapshot from each source, in the model's coordinates and on its clock.
pub(super) fn for_model(
    model: &Model,
    sources: &[&dyn Source],
    input: &Input,
    notes: Notes,
) -> Result<Vec<Dataset>> {
    let expected = expected(model, input)?;
    let select = |_, selection| Selection { expected: expected.clone(), ..selection };
    let snapshots = input.snapshots(sources, select, &model.clock, notes)?;
    snapshots.into_iter().map(|(data, clock)| converted(data, &clock, model, input)).collect()
}

/// Like [`for_model`], for one table that may hold several times.
pub(super) fn at_their_times(
    model: &Model,
    source: &dyn Source,
    input: &Input,
    notes: Notes,
) -> Result<Dataset> {
    if !input.at_time.is_empty() || !model.is_course {
        return Ok(for_model(model, &[source], input, notes)?.remove(0));
    }
    let (selection, mut clock) = (
        Selection { expected: expected(model, input)?, ..input.selection(0, 1)? },
        input.clock(&model.clock)?,
    );
    let data = read(source, &selection, &mut |labels| clock.read(labels), notes)?;
    converted(data, &clock, model, input)
}

fn expected(model: &Model, input: &Input) -> Result<Origin> {
    if matches!(input.times, Some(Times::List(_))) {
        return Err(Error::setting("times", "takes labels with their times here"));
    }
    let columns = model.projection.as_ref().map_or(&model.origin.columns, |it| &it.columns).clone();
    Ok(Origin { columns, ..model.origin.clone() })
}

fn converted(
    data: Dataset<Matrix>,
    clock: &Clock,
    model: &Model,
    input: &Input,
) -> Result<Dataset> {
    if let (Some(line), None) = (data.empty_rows.first(), &data.cells.ids) {
        let reason =
            "is empty, so without IDs the results would not line up with the rows; remove it";
        return Err(bad_file(&data.path, format!("row {line} {reason}")));
    }
    if model.is_course && clock.has_dates() && !model.clock.has_dates() {
        return Err(bad_file(&data.path, "its times are dates, but the model's are not"));
    }
    // An embedding that a file names is of the file's own making.
    let is_input = |projection: &&Projection| {
        !input.embeddings.is_empty() || !has_components(&data, projection, model)
    };
    match model.projection.as_ref().filter(is_input) {
        Some(Projection { columns, components }) => {
            let data =
                aligned(data, (columns.as_deref(), components.mean().len()), "the model's input")?;
            projected(normalised(data, model.origin.normalisation)?, components)
        }
        None => aligned(data, (model.origin.columns.as_deref(), model.course.dim()), "the model")?
            .dense(),
    }
}

/// Whether points are already in the model's principal components, as its own samples are.
fn has_components(data: &Dataset<Matrix>, projection: &Projection, model: &Model) -> bool {
    let width = data.points.shape().1;
    let Some(own) = &data.columns else {
        return width == model.course.dim();
    };
    let own: Vec<&str> = own.iter().map(String::as_str).collect();
    let has = |names: &Option<Vec<String>>| {
        names.as_ref().is_some_and(|names| places_of(names, &own).is_ok())
    };
    has(&model.origin.columns) && !has(&projection.columns)
}

/// The time at which paths are at some points: the one given in the setting `name`, or in a course
/// the points' own. A single bridge has a clock of its own, so there it only tells of a doubt.
pub(super) fn time_of(
    data: &Dataset,
    model: &Model,
    (name, given): (&'static str, Option<&str>),
    notes: Notes,
) -> Result<Option<f64>> {
    let (own, times) = (data.distinct_times().pop(), model.times());
    match (given, own) {
        (Some(label), _) => return time(model, name, label).map(Some),
        (None, Some(own)) if !model.is_course && times[0] < own && own < times[1] => {
            let text = format!(
                "{} is at time {own}, but is taken to be at the start",
                data.path.display()
            );
            notes(Advice::new(text).pass(name, Value::One(own.to_string()), "to change that"));
        }
        _ => {}
    }
    Ok(own.filter(|_| model.is_course))
}

/// A time that is given in the setting `name`: a number, or a label like those of the model's table.
pub(super) fn time(model: &Model, name: &'static str, label: &str) -> Result<f64> {
    let mut clock = model.clock.clone();
    match label.trim().parse() {
        Ok(number) if !(clock.has_dates() && label.len() == 8 && number >= 1e7) => {
            Ok(Some(as_typed(number)).filter(|it| model.times().contains(it)).unwrap_or(number))
        }
        _ => match clock.read(&[label]) {
            Ok(times) if model.is_course && clock.has_dates() == model.clock.has_dates() => {
                Ok(times[0])
            }
            Ok(_) => {
                Err(Error::setting(name, format!("needs a number for this model, not {label:?}")))
            }
            Err(advice) => Err(Error::setting(name, advice.text)),
        },
    }
}

pub(super) fn times(model: &Model, name: &'static str, labels: &[String]) -> Result<Vec<f64>> {
    labels.iter().map(|label| time(model, name, label)).collect()
}
