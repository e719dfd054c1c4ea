//! What a model says of points and labels, under their IDs.

use super::new_points::{time, times};
use super::rows::Rows;
use crate::course::PerRow;
use crate::io::{Indexed, Labelled, list, places_of};
use crate::model::{Model, Part};
use crate::plot::{Picture, stacked};
use crate::{Error, Interpolation, Points, Result};

/// Two times: by default the first and the last.
fn span(model: &Model, between: &[String]) -> Result<(f64, f64)> {
    match (&times(model, "between", between)?[..], model.extent().map(|k| model.times()[k])) {
        (&[from, to], _) | ([], [from, to]) => Ok((from, to)),
        _ => Err(Error::setting("between", "needs two times")),
    }
}

/// The snapshots at those times.
pub(super) fn snapshots_between(model: &Model, between: &[String]) -> Result<[usize; 2]> {
    let (from, to) = span(model, between)?;
    Ok(crate::course::snapshots_between(model.times(), from, to)?.into())
}

/// The courses that have both of two `snapshots`, with their own indices of them.
pub(super) fn spanning(
    model: &Model,
    snapshots: [usize; 2],
) -> Result<Vec<(Part<'_>, [usize; 2])>> {
    let own = |part: &Part| Some([part.place(snapshots[0])?, part.place(snapshots[1])?]);
    let parts: Vec<_> =
        model.parts().into_iter().filter_map(|part| own(&part).map(|own| (part, own))).collect();
    if parts.is_empty() {
        Err(Error::setting("between", "no group has cells at both times"))
    } else {
        Ok(parts)
    }
}

/// Each point's fitted over its given weight, at the snapshot `at`, or at all that start an interval.
pub fn growth(model: &Model, at: Option<&str>) -> Result<Labelled> {
    let (starts, at) = (
        &model.times()[..model.cells.len() - 1],
        at.map(|label| time(model, "time", label)).transpose()?,
    );
    if at.is_some_and(|at| !starts.contains(&at)) {
        return Err(Error::setting("time", format!("must be one of {}", list(starts))));
    }
    let mut all = Vec::new();
    for part in model.parts() {
        for (k, bridge) in part.course.bridges().iter().enumerate() {
            if at.is_none_or(|at| at == part.course.times()[k]) {
                all.push(PerRow::of(
                    part.snapshots[k],
                    bridge.problem().source(),
                    Points::computed(1, part.course.growth(k)?),
                ));
            }
        }
    }
    Ok(Rows::of(model).listing(vec!["growth".into()], &all))
}

/// A picture as SVG, at some times and on two columns, where they are given. A column goes by its
/// name, or if the model's have none, by its position from 1. Points are coloured by the given labels, or by the model's.
pub fn plot(
    model: &Model,
    time: &[String],
    (columns, labels): (&[String], Option<&Indexed<String>>),
    interpolation: Option<Interpolation>,
    seed: u64,
) -> Result<String> {
    let names = model.column_names();
    let own: Vec<&str> = names.iter().map(String::as_str).collect();
    let place = |name: &String| {
        [name.clone(), format!("x{name}")]
            .into_iter()
            .find_map(|name| places_of(&[name], &own).ok())
    };
    let columns = match columns.iter().map(place).collect::<Vec<_>>().as_slice() {
        [] => None,
        [Some(x), Some(y)] => Some([x[0], y[0]]),
        _ => return Err(Error::setting("columns", format!("needs two of {}", list(&names)))),
    };
    let times = times(model, "time", time)?;
    let is_labelled = labels.is_some() || model.cells.iter().all(|it| it.labels.is_some());
    let snapshots = Vec::from_iter(0..model.cells.len());
    let labels = if is_labelled { Rows::of(model).labels(labels, &snapshots)? } else { Vec::new() };
    let own_times = |part: &Part| {
        let own = part.course.times();
        let span = own[0]..=own[own.len() - 1];
        Vec::from_iter(times.iter().copied().filter(|it| part.name.is_none() || span.contains(it)))
    };
    let mut parts = model.parts();
    parts.retain(|part| times.is_empty() || !own_times(part).is_empty());
    let is_shown = |time: &f64| parts.iter().any(|part| own_times(part).contains(time));
    if let Some(time) = times.iter().find(|time| model.groups.is_some() && !is_shown(time)) {
        return Err(Error::setting(
            "time",
            format!("{time} lies outside the course of every group"),
        ));
    }
    let courses = Vec::from_iter(parts.iter().map(|part| part.course));
    let draw = |part: &Part| {
        let labels = part.snapshots.iter().filter_map(|&k| labels.get(k).cloned()).collect();
        let picture = Picture {
            times: own_times(part),
            names: model.origin.columns.clone(),
            columns,
            labels,
            interpolation,
            seed,
        };
        Ok((part.name.map(String::from), picture.draw_among(part.course, &courses)?))
    };
    Ok(stacked(parts.iter().map(draw).collect::<Result<_>>()?))
}
