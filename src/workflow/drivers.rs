//! The genes that go with a fate.

use super::input::{Input, Notes, read};
use super::rows::Column;
use crate::io::{Labelled, Source, find_rows};
use crate::metrics::correlations;
use crate::{Error, Points, Result};

/// For each column of a table, such as the genes of AnnData's `X`: its correlation with a `fate`, and the ends of
/// the 95% interval, from the highest correlation down. Rows whose fate is NaN are left out.
pub fn drivers(
    (source, input): (&dyn Source, &Input),
    (fate, index): Column<f64>,
    notes: Notes,
) -> Result<Labelled> {
    let mut selection = input.selection(0, 1)?;
    selection.expected.embedding = Some("X".into());
    selection.time_column.get_or_insert("none".to_owned().into());
    let data = read(source, &selection, &mut |labels| Ok(vec![0.0; labels.len()]), notes)?;
    let (count, width) = data.points.shape();
    let places = match data.annotations.ids.as_deref().zip(index) {
        Some((ids, index)) => find_rows(ids, index),
        None if fate.len() == count => Ok((0..count).collect()),
        None => Err(format!("needs a value for each of the {count} rows, not {}", fate.len())),
    };
    let fates = places
        .map_err(|reason| Error::setting("fate", reason))?
        .into_iter()
        .map(|place| fate[place]);
    let given: Vec<(usize, f64)> = fates.enumerate().filter(|it| it.1.is_finite()).collect();
    if given.len() < 4 || given.iter().all(|it| it.1 == given[0].1) {
        return Err(Error::setting(
            "fate",
            "needs at least four numbers that are not all the same",
        ));
    }
    let names = data.columns.unwrap_or_else(|| (0..width).map(|k| k.to_string()).collect());
    let mut found: Vec<_> = names.into_iter().zip(correlations(&data.points, &given)).collect();
    let rank = |ends: &[f64; 3]| if ends[0].is_nan() { 2.0 } else { -ends[0] };
    found.sort_by(|a, b| rank(&a.1).total_cmp(&rank(&b.1)));
    let (names, values): (Vec<String>, Vec<[f64; 3]>) = found.into_iter().unzip();
    Ok(Labelled {
        key_names: vec!["column"],
        keys: vec![names],
        columns: ["correlation", "low", "high"].map(String::from).into(),
        values: Points::computed(3, values.into_flattened()),
    })
}
