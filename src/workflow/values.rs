//! A matrix with a row for each point of the fitted data, such as the expression of genes, taken along the paths.

use super::input::Input;
use super::new_points::time;
use super::resolution;
use super::results::{snapshots_between, spanning};
use super::rows::Rows;
use super::samples::samplers;
use crate::cloud::{Matrix, default_names};
use crate::io::{Alignment, Index, Indexed, Labelled, Selection, Source, Values, check_shape};
use crate::model::Part;
use crate::{Advice, Error, Model, Paths, Points, Result, Sampling};

/// Reads values for a model's cells: by default AnnData's `X`, or a table's columns of numbers.
pub fn read_values(model: &Model, source: &dyn Source, input: &Input) -> Result<Values> {
    if !input.at_time.is_empty() {
        return Err(Error::setting("at-time", "picks no rows of values; pass time"));
    }
    let selection = Selection { expected: model.origin.clone(), ..input.selection(0, 1)? };
    let knots = model.times();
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
    let (rows, snapshots, (count, width)) =
        (Rows::of_plans(model)?, snapshots_between(model, between)?, values.matrix.shape());
    let (parts, ahead) = (spanning(model, snapshots)?, usize::from(!forward));
    let given = |(part, [earlier, later]): &(Part, [usize; 2])| match forward {
        true => part.course.bridges()[*earlier].problem().source().input_rows().to_vec(),
        false => part.course.bridges()[later - 1].problem().target().input_rows().to_vec(),
    };
    let (to, mut weighty) = (snapshots[ahead], Vec::from_iter(parts.iter().flat_map(given)));
    weighty.sort_unstable();
    let found = rows.find("values", values.keys(), Some((to, &weighty)))?;
    check_size("values", rows.len().min(count), width)?;
    let mut all = Vec::new();
    for both @ (part, own) in &parts {
        let places = rows.complete("values", &found[to].select(&given(both)), to)?;
        values.check(places.iter().copied())?;
        let known = Points::new(width, values.matrix.select_rows(&places).into_values())?;
        all.extend(part.in_model(resolution::for_points(part, own[0]..own[1])?.carried(
            own[1 - ahead],
            own[ahead],
            known,
        )?));
    }
    if count >= rows.len() {
        return Ok(Carried::EveryCell(rows.table(values.column_names(), all)));
    }
    all.retain(|it| it.snapshot == snapshots[1 - ahead]);
    Ok(Carried::OneTime(rows.listing(values.column_names(), &all)))
}

/// The values at any time: for each of `count` paths, those of its start and of its end, each weighted by its
/// nearness in time. The paths are the ones that [`Drawing`](super::Drawing) gives with the same seed and count.
pub fn interpolate(
    model: &Model,
    values: &Values,
    at: &str,
    count: Option<usize>,
    seed: u64,
) -> Result<Matrix> {
    let (rows, at) = (Rows::of_plans(model)?, time(model, "time", at)?);
    let found = rows.find("values", values.keys(), None)?;
    // The result has no weights, so its rows must follow the weighted law.
    let before = model
        .times()
        .partition_point(|&time| time < at)
        .saturating_sub(1)
        .min(model.cells.len() - 1);
    let count = count.or(model.course.has_inferred_growth().then(|| model.cells[before].len()));
    let samplers = samplers(model, &Sampling { count, seed, ..Sampling::at(&[at]) })?;
    if matches!(values.matrix, Matrix::Dense { .. }) {
        check_size("count", samplers.iter().map(|it| it.1.count()).sum(), values.matrix.shape().1)?;
    }
    let mut pairs = Vec::new();
    for (part, sampler) in samplers {
        let (Paths { starts, ends, .. }, k) = (sampler.all()?, sampler.end_snapshot() - 1);
        let [starts, ends] = [(part.snapshots[k], starts), (part.snapshots[k + 1], ends)]
            .map(|(k, own)| rows.complete("values", &found[k].select(&own), k));
        let times = part.course.times();
        let share = (at - times[k]) / (times[k + 1] - times[k]);
        pairs.extend(
            starts?.into_iter().zip(ends?).map(|(start, end)| [(start, 1.0 - share), (end, share)]),
        );
    }
    values.matrix.between_rows(&pairs)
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
        keys: vec![model.times().iter().map(f64::to_string).collect()],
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
