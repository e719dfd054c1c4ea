//! A matrix with a row for each point of the fitted data, such as the expression of genes, taken along the paths.

use super::input::Input;
use super::new_points::time;
use super::resolution;
use super::results::span;
use super::rows::Rows;
use crate::cloud::{Matrix, default_names};
use crate::course::PerRow;
use crate::io::{Alignment, Index, Indexed, Labelled, Selection, Source, Values, check_shape};
use crate::{Advice, Error, Model, Paths, Points, Result, Sampling};

/// Reads values for a model's cells: by default AnnData's `X`, or a table's columns of numbers.
pub fn read_values(model: &Model, source: &dyn Source, input: &Input) -> Result<Values> {
    if !input.at_time.is_empty() {
        return Err(Error::setting("at-time", "picks no rows of values; pass time"));
    }
    let selection = Selection { expected: model.origin.clone(), ..input.selection(0, 1)? };
    let knots = model.course.times();
    let mut timing = |labels: &[&str]| {
        let are_knots = |times: &Vec<f64>| {
            model.is_course
                && (times.iter().all(|it| knots.contains(it))
                    || knots.iter().all(|it| times.contains(it)))
        };
        model
            .clock
            .clone()
            .read(labels)
            .ok()
            .filter(are_knots)
            .ok_or(Advice::new("they are other times"))
    };
    Values::read(source, selection, &Rows::of(model).cells(), &mut timing)
}

impl Values {
    /// The names of the columns: x1, x2 and so on if they have none.
    pub fn column_names(&self) -> Vec<String> {
        self.columns.clone().unwrap_or_else(|| default_names(self.matrix.shape().1))
    }

    pub(super) fn keys(&self) -> (&Index, Option<&[f64]>) {
        (&self.index, self.times.as_deref())
    }

    /// Refuses any of some rows that has no finite number in a column.
    pub(super) fn check(&self, rows: impl IntoIterator<Item = usize>) -> Result<()> {
        for row in rows {
            let mut flaw = None;
            self.matrix.visit_row(row, |k, value| {
                flaw = flaw.or((!value.is_finite()).then_some((k, value)))
            });
            if let Some((k, value)) = flaw {
                let place = format!("row {}, column {}", row + 1, self.column_names()[k]);
                return Err(Error::setting(
                    "values",
                    format!("{place}: {value} is not a finite number"),
                ));
            }
        }
        Ok(())
    }
}

/// The result of [`carry`].
#[derive(Clone, Debug, PartialEq)]
pub enum Carried {
    /// Given a row for every cell: one for each too. Cells outside the two times have NaN.
    EveryCell(Labelled),
    /// Given fewer, which cover one of the two times: one for each point of positive weight at the other.
    OneTime(Labelled),
}

fn check_size(setting: &'static str, rows: usize, width: usize) -> Result<()> {
    let refuse = |limit| Error::setting(setting, format!("the result would be too large: {limit}"));
    check_shape(rows as u64, width as u64).map(drop).map_err(refuse)
}

/// For the points between two times, the mean over their paths of the values at the later; or if they are
/// carried `forward`, at the earlier. The values of other times play no part.
pub fn carry(model: &Model, values: &Values, between: &[String], forward: bool) -> Result<Carried> {
    let (rows, (from, to), (count, width)) =
        (Rows::of_plans(model)?, span(model, between)?, values.matrix.shape());
    let (earlier, later) = model.course.snapshots_between(from, to)?;
    let (from, to) = if forward { (later, earlier) } else { (earlier, later) };
    let problem = model.course.bridges()[if forward { earlier } else { later - 1 }].problem();
    let given = if forward { problem.source() } else { problem.target() }.input_rows();
    let found = rows.find("values", values.keys(), Some((to, given)))?;
    let own = rows.complete("values", &found[to].select(given), to)?;
    check_size("values", rows.len().min(count), width)?;
    values.check(own.iter().copied())?;
    let own = Points::new(width, values.matrix.select_rows(&own).into_values())?;
    let mut parts = resolution::for_points(model, earlier..later)?.carried(from, to, own)?;
    if count >= rows.len() {
        return Ok(Carried::EveryCell(rows.table(values.column_names(), parts)));
    }
    let PerRow { rows, values: means, .. } = parts.swap_remove(later - earlier - 1);
    let cells = &model.cells[from];
    let times = vec![model.course.times()[from].to_string(); rows.len()];
    Ok(Carried::OneTime(Labelled {
        key_names: vec!["time", cells.key_name()],
        keys: vec![times, rows.iter().map(|&row| cells.id_or_row(row)).collect()],
        columns: values.column_names(),
        values: means,
    }))
}

/// The values at any time: for each of `count` paths, those of its start and of its end, each weighted by its
/// nearness in time. The paths are the ones that [`Drawing`](super::Drawing) gives with the same seed.
pub fn interpolate(
    model: &Model,
    values: &Values,
    at: &str,
    count: Option<usize>,
    seed: u64,
) -> Result<Matrix> {
    let (rows, at) = (Rows::of_plans(model)?, time(model, "time", at)?);
    let found = rows.find("values", values.keys(), None)?;
    let sampler = model.course.sampler(&Sampling { count, seed, ..Sampling::at(&[at]) })?;
    if matches!(values.matrix, Matrix::Dense { .. }) {
        check_size("count", sampler.count(), values.matrix.shape().1)?;
    }
    let (Paths { starts, ends, .. }, k) = (sampler.all()?, sampler.end_snapshot() - 1);
    let [starts, ends] = [(k, starts), (k + 1, ends)]
        .map(|(k, own)| rows.complete("values", &found[k].select(&own), k));
    let pairs: Vec<[usize; 2]> = starts?.into_iter().zip(ends?).map(Into::into).collect();
    let times = model.course.times();
    values.matrix.between_rows(&pairs, (at - times[k]) / (times[k + 1] - times[k]))
}

/// For each snapshot, the mean of the values under some `weights`, such as a [trace](super::trace). A cell that lacks
/// either, or whose weight is NaN, is left out, and a snapshot without any has NaN.
pub fn trends(model: &Model, values: &Values, weights: &Indexed<f64>) -> Result<Labelled> {
    let (rows, width) = (Rows::of(model), values.matrix.shape().1);
    if weights.values.iter().any(|weight| *weight < 0.0 || weight.is_infinite()) {
        return Err(Error::setting("weights", "must be finite and not negative"));
    }
    let mean = |found: (Alignment, Alignment)| {
        let (mut sums, mut total) = (vec![0.0; width], 0.0);
        let pairs = in_both(found).map(|(place, row)| (place, weights.values[row]));
        for (place, weight) in pairs.filter(|it| it.1 > 0.0) {
            values.matrix.visit_row(place, |k, value| sums[k] += weight * value);
            total += weight;
        }
        sums.into_iter().map(move |sum| sum / total)
    };
    let snapshots = rows.find("values", values.keys(), None)?.into_iter().zip(rows.find(
        "weights",
        (&weights.index, None),
        None,
    )?);
    Ok(Labelled {
        key_names: vec!["time"],
        keys: vec![model.course.times().iter().map(f64::to_string).collect()],
        columns: values.column_names(),
        values: Points::computed(width, snapshots.flat_map(mean).collect()),
    })
}

/// The two rows of each cell that has both.
pub(super) fn in_both(
    (first, second): (Alignment, Alignment),
) -> impl Iterator<Item = (usize, usize)> {
    first.rows.into_iter().zip(second.rows).filter_map(|(first, second)| first.zip(second))
}
