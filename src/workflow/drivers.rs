//! The genes that go with a fate.

use super::cells::fates;
use super::rows::{Rows, row_names};
use crate::io::{Index, Indexed, Labelled, Values, list};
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
/// from the highest correlation down. Rows whose fate is NaN are left out, as are those of another time than the one
/// that a setting gives in `at`.
pub fn drivers(
    model: &Model,
    values: &Values,
    fate: Fate,
    at: Option<(&'static str, &str)>,
) -> Result<Labelled> {
    let Values { matrix, columns, index } = values;
    let mut fate = match fate {
        Fate::Given(given) => given.clone(),
        Fate::Label(label, labels) => chances(model, label, labels)?,
    };
    if let Some((name, at)) = at {
        let rows = Rows::of(model);
        let (mut places, own) = (rows.places("fate", &fate.index)?, rows.snapshot(name, at)?);
        let mut kept = vec![f64::NAN; fate.values.len()];
        places.swap_remove(own).into_iter().for_each(|row| kept[row] = fate.values[row]);
        fate.values = kept;
    }
    let alignment = index.align(&fate.index).map_err(|reason| Error::setting("fate", reason))?;
    if !alignment.is_by_key
        && model.origin.is_unordered
        && !matches!(fate.index, Index::Positions(_))
    {
        return Err(Error::setting(
            "values",
            "needs an index, as this model's cells are not in the data's order",
        ));
    }
    let given: Vec<(usize, f64)> = alignment
        .pick(&fate.values)
        .into_iter()
        .enumerate()
        .filter(|it| it.1.is_finite())
        .collect();
    if given.len() < 4 || given.iter().all(|it| it.1 == given[0].1) {
        return Err(Error::setting(
            "fate",
            "needs at least four numbers that are not all the same",
        ));
    }
    let names =
        columns.clone().unwrap_or_else(|| (0..matrix.shape().1).map(|k| k.to_string()).collect());
    if let Some((row, k, value)) = matrix.find(|value| !value.is_finite()) {
        return Err(Error::setting(
            "values",
            format!("row {}, column {}: {value} is not a finite number", row + 1, names[k]),
        ));
    }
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
fn chances(model: &Model, label: &str, labels: Option<&Indexed<String>>) -> Result<Indexed<f64>> {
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
    let column = columns.iter().position(|own| own == label).ok_or_else(unknown)?;
    let index = row_names(model).unwrap_or(Index::Positions(values.len()));
    Ok(Indexed { values: values.rows().map(|row| row[column]).collect(), index })
}
