//! Bringing tables to the same coordinates.

use crate::cloud::{Components, Matrix};
use crate::error::check_count;
use crate::io::{Dataset, bad_file, list, places_of};
use crate::model::Projection;
use crate::{Error, Result};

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
        (Some(wanted), Some(own)) => {
            places_of(wanted, &own.iter().map(String::as_str).collect::<Vec<_>>())
                .map_err(|name| refuse(format!("; {name} is absent, or not unique")))?
        }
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
    all: Vec<Dataset<Matrix>>,
    pca: Option<usize>,
) -> Result<(Vec<Dataset>, Option<Projection>)> {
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
    let components =
        Components::of(&all.iter().map(|data| &data.points).collect::<Vec<_>>(), count)?;
    let all = all.into_iter().map(|data| projected(data, &components)).collect::<Result<_>>()?;
    Ok((all, Some(Projection { columns, components })))
}

pub(super) fn projected(data: Dataset<Matrix>, components: &Components) -> Result<Dataset> {
    let mut data = data.with_points(|matrix| components.apply(&matrix))?;
    data.columns = Some((1..=data.points.dim()).map(|k| format!("PC{k}")).collect());
    data.summary += &format!("; reduced to {} principal components", data.points.dim());
    Ok(data)
}
