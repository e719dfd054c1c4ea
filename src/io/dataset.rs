//! The points of one table, with all that came with them.

use std::path::PathBuf;

use super::cells::Cells;
use super::complaint::{bad_file, in_file};
use super::index::pick;
use super::selection::Origin;
use super::table::{Form, check_shape};
use crate::cloud::Matrix;
use crate::{Advice, Cloud, Error, Points, Result, Value};

/// Points read from a table. Until they are needed as points, they may be a sparse matrix.
#[derive(Clone, Debug)]
pub struct Dataset<Coordinates = Points> {
    /// The file, or what messages call the data.
    pub path: PathBuf,
    /// The coordinates.
    pub points: Coordinates,
    /// Their names, if the table gave any.
    pub columns: Option<Vec<String>>,
    /// Who they are.
    pub cells: Cells,
    /// The time of each point.
    pub times: Option<Vec<f64>>,
    /// The lines between rows that held only empty cells, and were skipped.
    pub empty_rows: Vec<usize>,
    /// Which columns were used, and what was passed over.
    pub summary: String,
    /// Where its times and its IDs came from.
    pub(crate) origin: Origin,
    /// The columns that are not coordinates, for a message.
    pub(crate) other_columns: String,
    pub(crate) form: Form,
    /// The weights in every role, as a source and as a target, and the growth rates.
    pub(super) weights: [Option<Weights>; 4],
}

/// A column that is checked only where it is used: the last snapshot needs no growth rates.
#[derive(Clone, Debug)]
pub(super) struct Weights {
    pub name: String,
    /// Each with its line.
    pub values: Vec<(f64, usize)>,
}

impl Dataset {
    /// The points under the weights of [`Selection::weight_column`](super::Selection::weight_column).
    pub fn cloud(&self) -> Result<Cloud> {
        self.weighted(self.checked(0)?)
    }

    /// The points as the end of an interval.
    pub(crate) fn arriving(&self) -> Result<Cloud> {
        self.weighted(self.checked(2)?.or(self.checked(0)?))
    }

    /// The points as the start of one, and their growth rates.
    pub(crate) fn leaving(&self) -> Result<(Cloud, Option<Vec<f64>>)> {
        Ok((self.weighted(self.checked(1)?.or(self.checked(0)?))?, self.checked(3)?))
    }

    fn checked(&self, role: usize) -> Result<Option<Vec<f64>>> {
        let Some(Weights { name, values }) = &self.weights[role] else { return Ok(None) };
        let check = |&(weight, line): &(f64, usize)| {
            let fault = match weight {
                0.0..f64::INFINITY => return Ok(weight),
                ..0.0 => format!(
                    "the {} {weight} is negative",
                    if role == 3 { "factor of growth" } else { "weight" }
                ),
                _ => "the value is missing, or not a finite number".into(),
            };
            Err(bad_file(&self.path, format!("row {line}, column {name}: {fault}")))
        };
        values.iter().map(check).collect::<Result<_>>().map(Some)
    }

    fn weighted(&self, weights: Option<Vec<f64>>) -> Result<Cloud> {
        match weights {
            Some(weights) => Cloud::weighted(self.points.clone(), &weights)
                .map_err(|error| bad_file(&self.path, error)),
            None => Ok(self.points.clone().into()),
        }
    }
}

impl Dataset<Matrix> {
    /// With all its entries.
    pub(crate) fn dense(self) -> Result<Dataset> {
        let (path, (rows, width)) = (self.path.clone(), self.points.shape());
        check_shape(rows as u64, width as u64).map_err(|limit| {
            in_file(
                &path,
                Advice::new(limit.to_string()).pass("pca", Value::Open, "to reduce them").into(),
            )
        })?;
        // Snapshots, and the clouds made of them, copy the points.
        Error::check_memory(16 * rows * width)?;
        self.with_points(|matrix| {
            Points::new(width, matrix.into_values()).map_err(|error| bad_file(&path, error))
        })
    }

    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        self.with_rows(self.points.select_rows(rows), rows)
    }
}

impl<C> Dataset<C> {
    /// The distinct times, in order. There are none without a time column.
    pub fn distinct_times(&self) -> Vec<f64> {
        let mut times = self.times.clone().unwrap_or_default();
        times.dedup();
        times.sort_by(f64::total_cmp);
        times.dedup();
        times
    }

    pub(crate) fn rows_at(&self, time: f64) -> Vec<usize> {
        self.times
            .iter()
            .flatten()
            .enumerate()
            .filter(|(_, at)| **at == time)
            .map(|(row, _)| row)
            .collect()
    }

    /// What a model should remember of how this was read.
    pub(crate) fn origin(&self, embedding: Option<String>) -> Origin {
        Origin { columns: self.columns.clone(), embedding, ..self.origin.clone() }
    }

    pub(crate) fn with_points<D>(self, convert: impl FnOnce(C) -> Result<D>) -> Result<Dataset<D>> {
        let Self { path, columns, cells, times, empty_rows, summary, weights, .. } = self;
        let Self { origin, other_columns, form, .. } = self;
        let points = convert(self.points)?;
        Ok(Dataset {
            path,
            points,
            columns,
            cells,
            times,
            empty_rows,
            summary,
            origin,
            other_columns,
            form,
            weights,
        })
    }

    /// Some rows, whose coordinates are `points`.
    pub(crate) fn with_rows(&self, points: C, rows: &[usize]) -> Self {
        let weights =
            |all: &Weights| Weights { name: all.name.clone(), values: pick(&all.values, rows) };
        Self {
            path: self.path.clone(),
            points,
            columns: self.columns.clone(),
            cells: self.cells.select(rows),
            times: self.times.as_ref().map(|times| pick(times, rows)),
            empty_rows: self.empty_rows.clone(),
            summary: self.summary.clone(),
            origin: self.origin.clone(),
            other_columns: self.other_columns.clone(),
            form: Form { layers: None, ..self.form.clone() },
            weights: self.weights.each_ref().map(|all| all.as_ref().map(weights)),
        }
    }
}
