//! A matrix with a row for each point of the fitted data, such as the expression of genes, taken along the paths.

use super::new_points::time;
use super::resolution;
use super::results::span;
use super::rows::{Column, Rows};
use crate::cloud::{Matrix, default_names};
use crate::io::{Labelled, Model, check_shape};
use crate::{Error, Paths, Points, Result, Sampling};

/// A matrix, and the row of it that each of the data's has.
pub type Values<'a> = (&'a Matrix, Column<'a, usize>);

/// For each snapshot, the matrix's row for each of its own.
fn places(rows: &Rows, (matrix, column): Values) -> Result<Vec<Vec<usize>>> {
    if column.0.iter().any(|&row| row >= matrix.shape().0) || matrix.shape().1 == 0 {
        return Err(Error::setting("values", "needs a row of numbers for each point"));
    }
    rows.parts("values", column)
}

fn check_size(setting: &'static str, rows: usize, width: usize) -> Result<()> {
    let refuse = |limit| Error::setting(setting, format!("the result would be too large: {limit}"));
    check_shape(rows as u64, width as u64).map(drop).map_err(refuse)
}

/// For each row of the data between two times, the mean over its paths of the values at the later of them; or if
/// they are carried `forward`, at the earlier. The other rows have NaN, and their values play no part.
pub fn carry_all(
    model: &Model,
    values: Values,
    between: &[String],
    forward: bool,
) -> Result<Labelled> {
    let (rows, (from, to), width) =
        (Rows::of_atoms(model)?, span(model, between)?, values.0.shape().1);
    let (earlier, later) = model.course.snapshots_between(from, to)?;
    let (from, to) = if forward { (later, earlier) } else { (earlier, later) };
    let places = places(&rows, values)?.swap_remove(to);
    check_size("values", rows.len(), width)?;
    let parts = resolution::for_points(model, earlier..later)?.carried(from, to, |own| {
        let matrix = values.0.select_rows(&own.iter().map(|&row| places[row]).collect::<Vec<_>>());
        let at = model.course.times()[to];
        Points::new(width, matrix.into_values())
            .map_err(|error| Error::setting("values", format!("at time {at}, {error}")))
    })?;
    Ok(rows.table(default_names(width), parts))
}

/// The values at any time: for each of `count` paths, those of its start and of its end, each weighted by its
/// nearness in time. The paths are the ones that [`Drawing`](super::Drawing) gives with the same seed.
pub fn interpolate(
    model: &Model,
    values: Values,
    at: &str,
    count: Option<usize>,
    seed: u64,
) -> Result<Matrix> {
    let (rows, at) = (Rows::of_atoms(model)?, time(model, "time", at)?);
    let places = places(&rows, values)?;
    let sampler = model.course.sampler(&Sampling { count, seed, ..Sampling::at(&[at]) })?;
    if matches!(values.0, Matrix::Dense { .. }) {
        check_size("count", sampler.count(), values.0.shape().1)?;
    }
    let (Paths { starts, ends, .. }, k) = (sampler.all()?, sampler.end_snapshot() - 1);
    let pairs: Vec<[usize; 2]> = starts
        .iter()
        .zip(ends)
        .map(|(&start, end)| [places[k][start], places[k + 1][end]])
        .collect();
    let times = model.course.times();
    values.0.between_rows(&pairs, (at - times[k]) / (times[k + 1] - times[k]))
}

/// For each snapshot, the mean of the values under some `weights`, such as a [trace](super::trace). A weight of NaN
/// counts as zero, and a snapshot without any has NaN.
pub fn trends(model: &Model, values: Values, weights: Column<f64>) -> Result<Points> {
    let (rows, width) = (Rows::of(model), values.0.shape().1);
    if weights.0.iter().any(|weight| *weight < 0.0 || weight.is_infinite()) {
        return Err(Error::setting("weights", "must be finite and not negative"));
    }
    let mean = |(places, weights): (Vec<usize>, Vec<f64>)| {
        let (mut sums, mut total) = (vec![0.0; width], 0.0);
        for (place, weight) in places.into_iter().zip(weights).filter(|it| it.1 > 0.0) {
            values.0.visit_row(place, |k, value| sums[k] += weight * value);
            total += weight;
        }
        sums.into_iter().map(move |sum| sum / total)
    };
    let snapshots = places(&rows, values)?.into_iter().zip(rows.parts("weights", weights)?);
    Ok(Points::computed(width, snapshots.flat_map(mean).collect()))
}
