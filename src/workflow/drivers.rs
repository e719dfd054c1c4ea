//! The genes that go with a fate.

use super::cells::fates;
use super::rows::Rows;
use super::values::in_both;
use crate::io::{Index, Indexed, Labelled, Values, list, with_plain_spaces};
use crate::metrics::correlations;
use crate::{Error, Model, Points, Result};

/// A number for each cell.
#[derive(Clone, Copy, Debug)]
pub enum Fate<'a> {
    /// Its chance of this label at the last time, among the labels that are given, or else the model's.
    Label(&'a str, Option<&'a Indexed<String>>),
    /// Any such number.
    Given(&'a Indexed<f64>),
}

/// For each column of `values`, such as a gene: its correlation with a `fate`, and the ends of the 95% interval,
/// from the highest correlation down. Cells that lack either, or whose fate is NaN, are left out, as are those of another time than the one
/// that a setting gives in `at`.
pub fn drivers(
    model: &Model,
    values: &Values,
    fate: Fate,
    at: Option<(&'static str, &str)>,
) -> Result<Labelled> {
    let Values { matrix, columns, index, .. } = values;
    let rows = Rows::of(model);
    let only = at.map(|(name, at)| rows.snapshot(name, at)).transpose()?.map(|k| (k, &[][..]));
    let snapshots = only.map_or(0..model.cells.len(), |(k, _)| k..k + 1);
    let has_no_keys = |index: &Index| matches!(index, Index::Positions(_));
    let mut given: Vec<(usize, f64)> = Vec::new();
    match fate {
        Fate::Label(label, labels) => {
            let (chances, found) =
                (chances(model, label, labels)?, rows.find("values", values.keys(), only)?);
            for k in snapshots {
                let cells = found[k].rows.iter().zip(&rows.of_snapshot[k]);
                given.extend(cells.filter_map(|(&row, &cell)| Some((row?, chances[cell]))));
            }
        }
        // Rows that are paired already need not be the model's.
        Fate::Given(fate)
            if only.is_none()
                && fate.index.len() == index.len()
                && (fate.index == *index
                    || (index.len() < rows.len()
                        && (has_no_keys(index) || has_no_keys(&fate.index)))) =>
        {
            given.extend(fate.values.iter().copied().enumerate())
        }
        Fate::Given(fate) => {
            let found = rows.find("values", values.keys(), only)?.into_iter().zip(rows.find(
                "fate",
                (&fate.index, None),
                only,
            )?);
            let is_ambiguous =
                fate.index.len() == index.len() && has_no_keys(index) != has_no_keys(&fate.index);
            for (row, own) in found.take(snapshots.end).skip(snapshots.start).flat_map(in_both) {
                if is_ambiguous && row != own {
                    return Err(Error::setting(
                        "fate",
                        "only one of it and the values has an index, which is not in the data's order; give both one",
                    ));
                }
                given.push((row, fate.values[own]));
            }
        }
    }
    given.retain(|it| it.1.is_finite());
    given.sort_unstable_by_key(|it| it.0);
    if given.len() < 4 || given.iter().all(|it| it.1 == given[0].1) {
        return Err(Error::setting(
            "fate",
            "needs at least four numbers that are not all the same",
        ));
    }
    let names =
        columns.clone().unwrap_or_else(|| (0..matrix.shape().1).map(|k| k.to_string()).collect());
    values.check(given.iter().map(|it| it.0))?;
    let mut found: Vec<_> = names.into_iter().zip(correlations(matrix, &given)).collect();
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

/// One column of [`fates`].
fn chances(model: &Model, label: &str, labels: Option<&Indexed<String>>) -> Result<Vec<f64>> {
    let Labelled { columns, values, .. } = fates(model, labels, None)?;
    let unknown = || {
        Error::setting(
            "fate",
            format!(
                "no point of the last time has the label {label}; they have {}",
                list(&columns)
            ),
        )
    };
    let column = columns
        .iter()
        .position(|own| *own == with_plain_spaces(label.into()))
        .ok_or_else(unknown)?;
    Ok(values.rows().map(|row| row[column]).collect())
}
