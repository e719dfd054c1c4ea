//! What a model says of points and labels, under their IDs.

use super::input::{Input, Notes};
use super::new_points::{at_their_times, for_model, time, time_of, times};
use super::resolution;
use super::rows::{Column, Rows};
use crate::course::Quantity;
use crate::io::{Labelled, Model, Origin, Source, find_rows, list, places_of};
use crate::plot::Picture;
use crate::{Error, Interpolation, Points, Result, Schedule};

/// A quantity at each point of a table, for paths that are there at `time`: by default at their start,
/// or in a course at the points' own time.
pub fn evaluate(
    model: &Model,
    (what, schedule): (Quantity, Schedule),
    (source, input): (&dyn Source, &Input),
    time: Option<&str>,
    reverse: bool,
    notes: Notes,
) -> Result<Labelled> {
    let data = for_model(model, &[source], input, notes)?.remove(0);
    let is_potential = what == Quantity::LogPotential;
    let time = time_of(&data, model, ("time", time), if is_potential { &|_| {} } else { notes })?;
    Ok(Labelled {
        values: model.course.evaluate(what, &data.points, time, reverse, schedule)?,
        key_names: data.annotations.ids.iter().map(|_| "id").collect(),
        keys: data.annotations.ids.into_iter().collect(),
        columns: if is_potential { vec!["log_potential".into()] } else { model.column_names() },
    })
}

/// The drift at each point of a table, at its own one of `times`.
pub fn drift_by_row(
    model: &Model,
    (source, input): (&dyn Source, &Input),
    (times, reverse, schedule): (&[f64], bool, Schedule),
    notes: Notes,
) -> Result<Points> {
    model.course.drift_by_row(
        &at_their_times(model, source, input, notes)?.points,
        times,
        reverse,
        schedule,
    )
}

/// Two times: by default the first and the last.
pub(super) fn span(model: &Model, between: &[String]) -> Result<(f64, f64)> {
    match (&times(model, "between", between)?[..], model.course.times()) {
        (&[from, to], _) | ([], &[from, .., to]) => Ok((from, to)),
        _ => Err(Error::setting("between", "needs two times")),
    }
}

/// Each point's fitted over its given weight, at the snapshot `at`, or at all that start an interval.
pub fn growth(model: &Model, at: Option<&str>) -> Result<Labelled> {
    let (bridges, at) =
        (model.course.bridges(), at.map(|label| time(model, "time", label)).transpose()?);
    let (starts, mut times, mut ids, mut values) =
        (&model.course.times()[..bridges.len()], Vec::new(), Vec::new(), Vec::new());
    if at.is_some_and(|at| !starts.contains(&at)) {
        return Err(Error::setting("time", format!("must be one of {}", list(starts))));
    }
    for k in (0..bridges.len()).filter(|&k| at.is_none_or(|at| at == starts[k])) {
        let rows = bridges[k].problem().source().input_rows();
        times.extend(rows.iter().map(|_| starts[k].to_string()));
        ids.extend(rows.iter().map(|&row| model.annotations[k].id_or_row(row)));
        values.extend(model.course.growth(k)?);
    }
    let key_names = vec!["time", model.annotations[0].key_name()];
    Ok(Labelled {
        key_names,
        keys: vec![times, ids],
        columns: vec!["growth".into()],
        values: Points::computed(1, values),
    })
}

/// For each point at one of two times, the mean over its paths of `values` at the other: at the
/// earlier if they are carried `forward`. Values with an `index` are matched to the points by it.
pub fn carry(
    model: &Model,
    (values, index): (Points, Option<&[String]>),
    between: &[String],
    forward: bool,
) -> Result<Points> {
    model.bridge().check_atoms()?;
    let (from, to) = span(model, between)?;
    let (earlier, later) = model.course.snapshots_between(from, to)?;
    let (ids, cloud) = match forward {
        true => {
            (&model.annotations[earlier].ids, model.course.bridges()[earlier].problem().source())
        }
        false => {
            (&model.annotations[later].ids, model.course.bridges()[later - 1].problem().target())
        }
    };
    let ids: Option<Vec<String>> =
        ids.as_ref().map(|ids| cloud.input_rows().iter().map(|&row| ids[row].clone()).collect());
    let values = match index.filter(|index| index.len() == values.len()) {
        Some(index) => {
            let rows = rows_by_index(ids.as_deref(), index, &model.origin);
            values.select(&rows.map_err(|reason| Error::setting("values", reason))?)
        }
        None => values,
    };
    let course = resolution::for_points(model, earlier..later)?;
    if forward { course.push(&values, from, to) } else { course.pull(&values, from, to) }
}

/// An index of numbers that counts up is the order of the rows, unless the IDs came from an index too.
/// A table without IDs had its rows in the order of their index, and an array's never had names.
fn rows_by_index(
    ids: Option<&[String]>,
    index: &[String],
    origin: &Origin,
) -> std::result::Result<Vec<usize>, String> {
    const AS_ARRAY: &str = "pass an array in the order of its points";
    let numbers: Option<Vec<i64>> = index.iter().map(|key| key.parse().ok()).collect();
    let (mut rows, was_a_table): (Vec<usize>, _) =
        ((0..index.len()).collect(), origin.columns.is_some());
    match (ids, numbers) {
        (Some(ids), Some(numbers)) if origin.id_column.is_some() && numbers.is_sorted() => {
            if find_rows(ids, index).is_ok_and(|by_id| by_id != rows) {
                return Err(format!(
                    "their index could count the rows or hold the model's IDs; {AS_ARRAY}"
                ));
            }
        }
        (Some(ids), numbers) => {
            let counts_rows =
                numbers.is_some_and(|numbers| numbers.into_iter().eq(0..index.len() as i64));
            return find_rows(ids, index)
                .or_else(|reason| if counts_rows { Ok(rows) } else { Err(reason) });
        }
        (None, Some(numbers)) if was_a_table || numbers.is_sorted() => {
            rows.sort_by_key(|&row| numbers[row])
        }
        (None, None) if !was_a_table => {}
        _ => return Err(format!("the model has no IDs to match their index with; {AS_ARRAY}")),
    }
    Ok(rows)
}

/// A picture as SVG, at some times and on two columns, where they are given. A column goes by its
/// name, or if the model's have none, by its position from 1. Points are coloured by the given labels, or by the model's.
pub fn plot(
    model: &Model,
    time: &[String],
    (columns, labels): (&[String], Option<Column<String>>),
    (interpolation, smooth): (Option<Interpolation>, bool),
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
    let is_labelled = labels.is_some() || model.annotations.iter().all(|it| it.labels.is_some());
    let snapshots = Vec::from_iter(0..model.annotations.len());
    let labels = if is_labelled { Rows::of(model).labels(labels, &snapshots)? } else { Vec::new() };
    Picture {
        times,
        names: model.origin.columns.clone(),
        columns,
        labels,
        interpolation,
        smooth,
        seed,
    }
    .draw(&model.course)
}
