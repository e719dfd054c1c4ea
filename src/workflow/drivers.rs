//! The genes that go with a fate.

use super::cells::fates;
use super::rows::Rows;
use super::values::in_both;
use crate::io::{Alignment, Index, Indexed, Labelled, Values, list, with_plain_spaces};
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

/// The cells that have both values and a fate: the row of the one, and the other.
type Pairs = Vec<(usize, f64)>;

/// For each column of `values`, such as a gene: its correlation with a `fate`, and the ends of the 95% interval, from
/// the highest correlation down; and then its correlation at each time.
///
/// Over all cells, the markers of a mature type would come first. So the ranking is that within the time that a setting
/// gives in `at`: by default the earliest at which the fate varies, and with `all` over all the cells. Cells that lack
/// values or a fate, or whose fate is NaN, are left out.
pub fn drivers(
    model: &Model,
    values: &Values,
    fate: Fate,
    at: Option<(&'static str, &str)>,
) -> Result<Labelled> {
    let (Values { matrix, columns, .. }, rows) = (values, Rows::of(model));
    let is_pooled = at.is_some_and(|at| at.1 == "all");
    let chosen = at.filter(|_| !is_pooled).map(|(name, at)| rows.snapshot(name, at)).transpose()?;
    let mut times = match paired(model, values, fate, chosen) {
        Err(_)
            if chosen.is_none()
                && matrix.shape().0 < rows.len()
                && let Some(pairs) = fate.beside(values) =>
        {
            vec![(None, pairs)]
        }
        times => times?.into_iter().enumerate().map(|(k, pairs)| (Some(k), pairs)).collect(),
    };
    if is_pooled {
        times = vec![(None, times.into_iter().flat_map(|it| it.1).collect())];
    }
    for (_, pairs) in &mut times {
        pairs.retain(|it| it.1.is_finite());
        pairs.sort_unstable_by_key(|it| it.0);
    }
    times.retain(|(_, pairs)| {
        pairs.len() >= 4 && pairs.iter().any(|it| (it.1 - pairs[0].1).abs() > 1e-9 * it.1.abs())
    });
    let ranked = times.iter().position(|it| chosen.is_none() || it.0 == chosen);
    let ranked = ranked.ok_or_else(|| {
        Error::setting("fate", "needs at least four numbers at one time that are not all the same; the time all pools them")
    })?;
    values.check(times[ranked].1.iter().map(|it| it.0))?;
    let each: Vec<_> = times.iter().map(|it| correlations(matrix, &it.1)).collect();
    let rank = |k: usize| if each[ranked][k][0].is_nan() { 2.0 } else { -each[ranked][k][0] };
    let mut order = Vec::from_iter(0..matrix.shape().1);
    order.sort_by(|&a, &b| rank(a).total_cmp(&rank(b)));
    let dated =
        || times.iter().zip(&each).filter_map(|(own, found)| Some((model.times()[own.0?], found)));
    let names = ["correlation", "low", "high"]
        .map(String::from)
        .into_iter()
        .chain(dated().map(|it| format!("correlation_at_{}", it.0)));
    let (names, numbers): (Vec<String>, _) = (names.collect(), |&k: &usize| {
        each[ranked][k].into_iter().chain(dated().map(move |it| it.1[k][0]))
    });
    Ok(Labelled {
        key_names: vec!["column"],
        keys: vec![
            order
                .iter()
                .map(|&k| columns.as_ref().map_or(k.to_string(), |it| it[k].clone()))
                .collect(),
        ],
        values: Points::computed(names.len(), order.iter().flat_map(numbers).collect()),
        columns: names,
    })
}

fn has_keys(index: &Index) -> bool {
    !matches!(index, Index::Positions(_))
}

impl Fate<'_> {
    /// Rows that are paired already need not be the model's.
    fn beside(self, values: &Values) -> Option<Pairs> {
        let Self::Given(Indexed { values: fates, index }) = self else { return None };
        let is_paired = index.len() == values.index.len()
            && (*index == values.index || !has_keys(index) || !has_keys(&values.index));
        is_paired.then(|| fates.iter().copied().enumerate().collect())
    }
}

/// Those of each snapshot. They may be `only` those of one.
fn paired(model: &Model, values: &Values, fate: Fate, only: Option<usize>) -> Result<Vec<Pairs>> {
    let (rows, only) = (Rows::of(model), only.map(|k| (k, &[][..])));
    let found = rows.find("values", values.keys(), only)?;
    let fate = match fate {
        Fate::Given(fate) => fate,
        Fate::Label(label, labels) => {
            let chances = chances(model, label, labels)?;
            let pairs = |(found, cells): (&Alignment, &Vec<usize>)| {
                found
                    .rows
                    .iter()
                    .zip(cells)
                    .filter_map(|(&row, &cell)| Some((row?, chances[cell])))
                    .collect()
            };
            return Ok(found.iter().zip(&rows.of_snapshot).map(pairs).collect());
        }
    };
    let is_ambiguous =
        fate.index.len() == values.index.len() && has_keys(&values.index) != has_keys(&fate.index);
    let pair = |(row, own): (usize, usize)| match is_ambiguous && row != own {
        true => Err(Error::setting(
            "fate",
            "only one of it and the values has an index, which is not in the data's order; give both one",
        )),
        false => Ok((row, fate.values[own])),
    };
    let both = found.into_iter().zip(rows.find("fate", (&fate.index, None), only)?);
    both.map(|both| in_both(both).map(pair).collect()).collect()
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
