//! Results for every point of the fitted data, in the data's own order.

use std::collections::HashSet;

use super::input::{Input, Notes};
use super::new_points::{at_their_times, time};
use super::resolution;
use super::results::{snapshots_between, spanning};
use super::rows::Rows;
use crate::course::{PerRow, all_labels, widened};
use crate::io::{
    Coupling, Index, Indexed, Labelled, Source, Sparse, Sparsity, list, pick, with_plain_spaces,
};
use crate::model::{Model, Part};
use crate::{Error, Points, Result, Snapshot};

/// Some points of one snapshot.
#[derive(Clone, Copy, Debug)]
pub enum Set<'a> {
    /// Those that have this label: among the labels that are given, or else in the model.
    Label(&'a str, Option<&'a Indexed<String>>),
    /// Those with these IDs; or without IDs, these rows of the snapshot, from 0.
    Ids(&'a [String]),
    /// Those under these keys of the data's index, or of its IDs. Keys of other times play no part.
    Keys(&'a Index),
    /// Those for which this is true.
    Mask(&'a Indexed<bool>),
}

/// For each row of the data, the probability of each label at the snapshot `at`: by default the last. The
/// labels are the model's, unless others are given. Later points, and those without weight, have NaN.
pub fn fates(
    model: &Model,
    labels: Option<&Indexed<String>>,
    at: Option<&str>,
) -> Result<Labelled> {
    let rows = Rows::of_plans(model)?;
    let snapshot = at.map_or(Ok(model.extent()[1]), |at| rows.snapshot("time", at))?;
    if snapshot == 0 {
        return Err(Error::setting("time", "must be later than the first snapshot"));
    }
    let labels = rows.labels(labels, &[snapshot])?.remove(0);
    let (parts, mut all) = (model.parts(), Vec::new());
    for (part, own) in
        parts.iter().filter_map(|part| Some((part, part.place(snapshot).filter(|&own| own > 0)?)))
    {
        let (names, fates) = resolution::for_points(part, 0..own)?.fates(&labels, own)?;
        all.push((names, Vec::from_iter(part.in_model(fates))));
    }
    let names = all_labels(all.iter().map(|it| &it.0));
    if names.is_empty() {
        return Err(Error::setting("time", "no group has cells both then and earlier"));
    }
    let in_all = |(own, fates): (Vec<String>, Vec<PerRow>)| {
        Vec::from_iter(
            fates.into_iter().map(|it| PerRow { values: widened(&it.values, &own, &names), ..it }),
        )
    };
    let fates = all.into_iter().flat_map(in_all).collect();
    Ok(rows.table(names, fates))
}

/// [`fates`] for each row of a table of new points; with `reverse`, their ancestors, by default at the first snapshot.
/// Points that have no times of their own are at the time `from`.
pub fn fates_of(
    model: &Model,
    (source, input, from): (&dyn Source, &Input, Option<&str>),
    (labels, at, reverse): (Option<&Indexed<String>>, Option<&str>, bool),
    notes: Notes,
) -> Result<Labelled> {
    let (rows, part) = (Rows::of_plans(model)?, model.only_part()?);
    let last = part.course.bridges().len();
    let own = |at| {
        part.place(rows.snapshot("time", at)?)
            .ok_or_else(|| Error::setting("time", "the group has no cells then"))
    };
    let snapshot = at.map_or(Ok(if reverse { 0 } else { last }), own)?;
    let (labels, data) = (
        rows.labels(labels, &[part.snapshots[snapshot]])?.remove(0),
        at_their_times(model, source, input, notes)?,
    );
    let (count, knots) = (data.points.len(), part.course.times());
    let times = match (data.times.filter(|_| model.is_course), from) {
        (Some(times), _) => times,
        (None, Some(label)) => vec![time(model, "from-time", label)?; count],
        (None, None) if last == 1 => vec![knots[usize::from(reverse)]; count],
        (None, None) => {
            return Err(Error::setting(
                "from-time",
                "is needed for new points without a column of times",
            ));
        }
    };
    let course = resolution::for_points(&part, if reverse { snapshot..last } else { 0..snapshot })?;
    let (columns, values) =
        course.fates_of((&data.points, &times), (&labels, snapshot), reverse, notes)?;
    Ok(Labelled {
        key_names: vec!["time", data.cells.key_name()],
        keys: vec![
            times.iter().map(f64::to_string).collect(),
            data.cells
                .ids
                .unwrap_or_else(|| data.cells.places.iter().map(usize::to_string).collect()),
        ],
        columns,
        values,
    })
}

/// For each row of the data, its [growth](crate::Course::growth_rates) per unit of time. Those of the last
/// time have NaN.
pub fn growth_rates(model: &Model) -> Result<Labelled> {
    let mut all = Vec::new();
    for Part { course, snapshots, .. } in model.parts() {
        for (k, bridge) in course.bridges().iter().enumerate() {
            all.push(PerRow::of(
                snapshots[k],
                bridge.problem().source(),
                Points::computed(1, course.growth_rates(k)?),
            ));
        }
    }
    Ok(Rows::of(model).table(vec!["growth_rate".into()], all))
}

/// For each row of the data, its share of the ancestors or the descendants of a set at the snapshot `at`,
/// which the setting `name` gives. The shares of each time sum to one.
pub fn trace(model: &Model, set: Set, (name, at): (&'static str, &str)) -> Result<Labelled> {
    let rows = Rows::of_plans(model)?;
    let (snapshot, unknown) = (rows.snapshot(name, at)?, |what| {
        Error::Input(format!("no point at time {at} has {what}"))
    });
    let is_in_set: Vec<bool> = match set {
        Set::Mask(mask) => rows.parts("cells", mask, &[snapshot])?.remove(0),
        Set::Label(label, given) => {
            let (labels, label) =
                (rows.labels(given, &[snapshot])?.remove(0), &with_plain_spaces(label.into()));
            if !labels.iter().any(|own| own == label) {
                let known: std::collections::BTreeSet<&String> = labels.iter().collect();
                return Err(unknown(format!(
                    "the label {label}; they have {}",
                    list(&Vec::from_iter(known))
                )));
            }
            labels.iter().map(|own| own == label).collect()
        }
        Set::Ids(ids) => {
            let cells = &model.cells[snapshot];
            let own: Vec<String> = (0..cells.len()).map(|row| cells.id_or_row(row)).collect();
            members(&own, ids).map_err(|id| unknown(format!("the {} {id}", cells.key_name())))?
        }
        Set::Keys(keys) => {
            let (wanted, own) = (keys.names(), rows.cells().keys(keys));
            if own.is_empty() {
                return trace(model, Set::Ids(&wanted), (name, at));
            }
            let (readings, absent): (Vec<_>, Vec<_>) =
                own.iter().map(|own| members(&own.names(), &wanted)).partition(|it| it.is_ok());
            match (&readings[..], &absent[..]) {
                ([Ok(found), others @ ..], _) if others.iter().flatten().all(|it| it == found) => {
                    pick(found, &rows.of_snapshot[snapshot])
                }
                ([], [Err(key), ..]) => {
                    return Err(Error::setting(
                        "cells",
                        format!("{key} is not in the index of the data"),
                    ));
                }
                _ => {
                    return Err(Error::setting(
                        "cells",
                        "they could be IDs or entries of the index; give a boolean for each cell",
                    ));
                }
            }
        }
    };
    let shares = |part: &Part, own: usize| -> Result<Vec<PerRow>> {
        let groups = |k: usize| (k == snapshot).then_some(&is_in_set[..]);
        let course = resolution::for_groups(part, 0..part.findings.len(), groups)?;
        Ok(part.in_model(course.trace(&is_in_set, own)?).collect())
    };
    let (parts, columns) = (model.parts(), vec!["share".into()]);
    if model.groups.is_none() {
        return Ok(rows.table(columns, shares(&parts[0], snapshot)?));
    }
    // Each group counts by its cells in the set, among those that have cells at a time.
    let members = |part: &Part| {
        let own = model.cells[snapshot].groups.iter().flatten().zip(&is_in_set);
        own.filter(|(group, is_member)| **is_member && Some(group.as_str()) == part.name).count()
            as f64
    };
    let counts: Vec<f64> = parts.iter().map(members).collect();
    let total = |k: usize| {
        parts.iter().zip(&counts).filter(|it| it.0.place(k).is_some()).map(|it| it.1).sum::<f64>()
    };
    let mut all = Vec::new();
    for (part, count) in parts.iter().zip(&counts) {
        let own = match part.place(snapshot).filter(|_| *count > 0.0) {
            Some(own) => shares(part, own)?,
            None => {
                let none = |(own, &k): (&Snapshot, &usize)| {
                    PerRow::of(
                        k,
                        &own.arriving,
                        Points::computed(1, vec![0.0; own.arriving.points().len()]),
                    )
                };
                part.course.snapshots().iter().zip(&part.snapshots).map(none).collect()
            }
        };
        for mut rows in own {
            let factor = count / total(rows.snapshot).max(1.0);
            rows.values.values_mut().iter_mut().for_each(|share| *share *= factor);
            all.push(rows);
        }
    }
    if counts.iter().all(|count| *count == 0.0) {
        Err(unknown("a place in the set".into()))
    } else {
        Ok(rows.table(columns, all))
    }
}

/// Whether each of `own` is `wanted`. The error is one that is wanted, and absent.
fn members<'a>(own: &[String], wanted: &'a [String]) -> std::result::Result<Vec<bool>, &'a String> {
    let [known, chosen] = [own, wanted].map(HashSet::<&String>::from_iter);
    let absent = wanted.iter().find(|key| !known.contains(key));
    absent.map_or_else(|| Ok(own.iter().map(|key| chosen.contains(key)).collect()), Err)
}

/// [`Course::coupling`](crate::Course::coupling) between two times, by default the first and the last. Each group has
/// the share of the mass that it has of the earlier cells.
pub fn coupling(model: &Model, between: &[String], sparsity: Sparsity) -> Result<Coupling> {
    let (rows, snapshots) = (Rows::of_plans(model)?, snapshots_between(model, between)?);
    let (shape, [from, to]) =
        (snapshots.map(|k| rows.of_snapshot[k].len()), snapshots.map(|k| model.times()[k]));
    let mut plans = Vec::new();
    for (part, [first, _]) in spanning(model, snapshots)? {
        let cells = part.course.bridges()[first].problem().source().points().len();
        plans.push((part.course.coupling(from, to, sparsity)?.padded(shape), cells as f64));
    }
    let ids = snapshots
        .map(|k| (0..rows.of_snapshot[k].len()).map(|row| model.cells[k].id_or_row(row)).collect());
    Ok(Coupling { masses: Sparse::mixed(plans), ids })
}
