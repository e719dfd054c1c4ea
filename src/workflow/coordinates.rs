//! Bringing tables to the same coordinates.

use std::collections::HashSet;

use super::doubts::check_not_counts;
use super::input::{Input, Notes};
use crate::cloud::{Components, Matrix};
use crate::error::check_count;
use crate::io::{Dataset, Normalisation, bad_file, list, places_of};
use crate::model::Projection;
use crate::{Advice, Error, Result, Value};

/// The most principal components.
const MAX_COMPONENTS: usize = 1000;

/// Puts the coordinates in the order of `columns`, which are the `width` of `owner`. They are matched
/// by name, unless one side has no names.
pub(super) fn aligned(
    data: Dataset<Matrix>,
    (columns, width): (Option<&[String]>, usize),
    owner: &str,
) -> Result<Dataset<Matrix>> {
    let describe = |names: Option<&[String]>, width: usize| match names {
        Some(names) => format!("the columns {}", list(names)),
        None => format!("{width} unnamed columns"),
    };
    let (own, theirs) =
        (describe(data.columns.as_deref(), data.points.shape().1), describe(columns, width));
    let refuse = |detail: String| {
        bad_file(&data.path, format!("it has {own}, but {owner} has {theirs}{detail}"))
    };
    let order = match (columns, &data.columns) {
        (Some(wanted), Some(own)) => places_of(
            wanted,
            &own.iter().map(String::as_str).collect::<Vec<_>>(),
        )
        .map_err(|name| {
            let shared =
                HashSet::<&String>::from_iter(own).intersection(&wanted.iter().collect()).count();
            refuse(format!("; {name} is absent, or not unique, and they share {shared} of {width}; give both the same columns, each once"))
        })?,
        _ => (0..width).collect(),
    };
    if data.points.shape().1 != width {
        return Err(refuse(String::new()));
    }
    let mut data = data.with_points(|matrix| Ok(matrix.select_columns(&order)))?;
    data.columns = columns.map(<[String]>::to_vec).or(data.columns);
    Ok(data)
}

/// The tables in the coordinates of the first that has names, or in the leading components of them all.
pub(super) fn in_common(
    mut all: Vec<Dataset<Matrix>>,
    input: &Input,
    notes: Notes,
) -> Result<(Vec<Dataset>, Option<Projection>)> {
    let Input { pca, normalise, .. } = *input;
    if pca.is_some() {
        all = with_shared_columns(all, notes)?;
    } else if normalise.is_some() {
        return Err(Error::Unclear(Advice::new("only the input of a PCA is normalised").pass(
            "pca",
            Value::Open,
            "",
        )));
    }
    let first = all.iter().find(|data| data.columns.is_some()).unwrap_or(&all[0]);
    let (columns, width, owner) =
        (first.columns.clone(), first.points.shape().1, first.path.display().to_string());
    let all = all.into_iter().map(|data| aligned(data, (columns.as_deref(), width), &owner));
    let all: Vec<Dataset<Matrix>> = all.collect::<Result<_>>()?;
    let Some(count) = pca else {
        return Ok((all.into_iter().map(Dataset::dense).collect::<Result<_>>()?, None));
    };
    if count >= width {
        return Err(Error::setting("pca", format!("must be fewer than the {width} columns")));
    }
    let rows: usize = all.iter().map(|data| data.points.shape().0).sum();
    check_count("pca", count, MAX_COMPONENTS.min(rows.max(2) - 1))?;
    if normalise.is_none() {
        check_not_counts(&all.iter().map(|data| &data.points).collect::<Vec<_>>())?;
    }
    let all = all.into_iter().map(|data| normalised(data, normalise.unwrap_or_default()));
    let all: Vec<Dataset<Matrix>> = all.collect::<Result<_>>()?;
    let components =
        Components::of(&all.iter().map(|data| &data.points).collect::<Vec<_>>(), count)?;
    let all = all.into_iter().map(|data| projected(data, &components)).collect::<Result<_>>()?;
    Ok((all, Some(Projection { columns, components })))
}

/// Each day's genes may have been filtered apart. Tables that share under half of the fewest are left to be refused.
fn with_shared_columns(all: Vec<Dataset<Matrix>>, notes: Notes) -> Result<Vec<Dataset<Matrix>>> {
    let Some(names) = all.iter().map(|data| data.columns.as_ref()).collect::<Option<Vec<_>>>()
    else {
        return Ok(all);
    };
    let sets: Vec<HashSet<String>> =
        names.iter().map(|own| own.iter().map(|it| it.to_lowercase()).collect()).collect();
    let is_shared = |name: &String| sets.iter().all(|own| own.contains(&name.to_lowercase()));
    let shared = sets[0].iter().filter(|it| is_shared(it)).count();
    let left_out = sets.iter().flatten().collect::<HashSet<_>>().len() - shared;
    if left_out == 0 || sets.iter().all(|own| 2 * shared < own.len()) {
        return Ok(all);
    }
    notes(Advice::new(format!(
        "kept the {shared} columns that all the tables have, and left out {left_out}"
    )));
    let narrowed = |mut data: Dataset<Matrix>| {
        let (kept, names): (Vec<usize>, _) = data
            .columns
            .take()
            .into_iter()
            .flatten()
            .enumerate()
            .filter(|it| is_shared(&it.1))
            .unzip();
        data.columns = Some(names);
        data.with_points(|matrix| Ok(matrix.select_columns(&kept)))
    };
    all.into_iter().map(narrowed).collect()
}

pub(super) fn normalised(mut data: Dataset<Matrix>, how: Normalisation) -> Result<Dataset<Matrix>> {
    /// The log of a million, which no normalised value exceeds.
    const LARGEST_LOG: f64 = 13.9;
    data.origin.normalisation = how;
    if how == Normalisation::None {
        return Ok(data);
    }
    let has = |is_so: fn(f64) -> bool| data.points.find(is_so).is_some();
    if has(|it| it < 0.0) || (has(|it| it.fract() != 0.0) && !has(|it| it > LARGEST_LOG)) {
        return Err(bad_file(
            &data.path,
            "counts are to be normalised, but its values are negative or seem normalised already",
        ));
    }
    data.summary += "; counts normalised";
    data.with_points(|matrix| Ok(matrix.log_normalised()))
}

pub(super) fn projected(data: Dataset<Matrix>, components: &Components) -> Result<Dataset> {
    let mut data = data.with_points(|matrix| components.apply(&matrix))?;
    data.columns = Some((1..=data.points.dim()).map(|k| format!("PC{k}")).collect());
    data.summary += &format!("; reduced to {} principal components", data.points.dim());
    Ok(data)
}
