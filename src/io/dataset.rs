//! The points of one file, with all that came with them.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::select::names;
use super::table::{Cells, Column, Reading, Role, Table};
use super::{Selection, Weights, bad_file, list};
use crate::course::MAX_SNAPSHOTS;
use crate::{Cloud, Error, Points, Result, Snapshot};

/// Text that belongs to points, by input row.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Annotations {
    /// Their IDs.
    pub ids: Option<Vec<String>>,
    /// Their labels.
    pub labels: Option<Vec<String>>,
}

impl Annotations {
    /// What [`Annotations::id_or_row`] gives: `id` or `row`.
    pub fn key_name(&self) -> &'static str {
        if self.ids.is_some() { "id" } else { "row" }
    }

    /// A point's ID, or without IDs, its row within its snapshot, from 0.
    pub fn id_or_row(&self, row: usize) -> String {
        self.ids.as_ref().map_or_else(|| row.to_string(), |ids| ids[row].clone())
    }
}

/// Points read from a file.
#[derive(Clone, Debug)]
pub struct Dataset {
    /// The file.
    pub path: PathBuf,
    /// The coordinates.
    pub points: Points,
    /// Their names, if the file gave any.
    pub columns: Option<Vec<String>>,
    /// IDs and labels.
    pub annotations: Annotations,
    /// The weights, as given.
    pub weights: Option<Vec<f64>>,
    /// The time of each point.
    pub times: Option<Vec<f64>>,
    /// The lines between rows that held only empty cells, and were skipped.
    pub empty_rows: Vec<usize>,
    /// Which columns were used, and what was passed over.
    pub summary: String,
}

impl Dataset {
    /// Reads a file in the format that its extension names.
    pub fn read(path: impl AsRef<Path>, selection: &Selection) -> Result<Self> {
        let path = path.as_ref();
        let table = Table::read(path, selection)?;
        let (weight_column, weight_file) = match &selection.weights {
            Some(Weights::Column(name)) => (Some(name.as_str()), None),
            Some(Weights::ColumnOrFile(name)) => match name.to_str() {
                Some(column) if table.find(column).is_ok() => (Some(column), None),
                _ if !name.exists() => {
                    return Err(bad_file(
                        path,
                        format!("it has no column {}, and there is no such file", name.display()),
                    ));
                }
                _ => (None, Some(name)),
            },
            None => (None, None),
        };
        let mut dataset = Self::from_table(path, &table, selection, weight_column)
            .map_err(|reason| bad_file(path, reason))?;
        if let Some(file) = weight_file {
            let table = Table::read(file, &Selection::default())?;
            dataset.weights =
                Some(weights_in_file(&table, &dataset).map_err(|reason| bad_file(file, reason))?);
        }
        Ok(dataset)
    }

    pub(super) fn from_table(
        path: &Path,
        table: &Table,
        selection: &Selection,
        weights: Option<&str>,
    ) -> Reading<Self> {
        let find = |name: Option<&str>| name.map(|name| table.find(name)).transpose();
        let (ids, labels) = (table.id_column(selection)?, find(selection.label_column.as_deref())?);
        let (times, weights) = (table.time_column(selection)?, find(weights)?);
        let roles = [("IDs", ids), ("labels", labels), ("times", times), ("weights", weights)];
        let mut used: Vec<&Column> = roles.iter().filter_map(|role| role.1).collect();
        let coordinates = table.coordinates(selection, &used)?;

        let dim = coordinates.len();
        let mut values = vec![0.0; table.rows() * dim];
        for (k, column) in coordinates.iter().enumerate() {
            values
                .iter_mut()
                .skip(k)
                .step_by(dim)
                .zip(table.numbers(column)?)
                .for_each(|(slot, value)| *slot = value);
        }
        // Numerals are positions, whoever wrote them.
        let has_names =
            table.named && coordinates.iter().any(|column| column.name.parse::<usize>().is_err());

        let mut summary =
            vec![if has_names { names(&coordinates) } else { format!("{dim} unnamed") }];
        summary.extend(
            roles
                .iter()
                .filter_map(|(role, column)| Some(format!("{role} from {}", names(&[(*column)?])))),
        );
        used.extend(&coordinates);
        let used: HashSet<*const Column> = used.into_iter().map(std::ptr::from_ref).collect();
        let unused: Vec<&Column> = table
            .columns
            .iter()
            .filter(|column| !used.contains(&std::ptr::from_ref(*column)))
            .collect();
        summary.extend((!unused.is_empty()).then(|| format!("not used: {}", names(&unused))));
        summary.extend(table.notes.iter().cloned());
        Ok(Self {
            path: path.to_owned(),
            points: Points::new(dim, values)?,
            columns: has_names
                .then(|| coordinates.iter().map(|column| column.name.clone()).collect()),
            annotations: Annotations {
                ids: ids.map(Column::text),
                labels: labels.map(Column::text),
            },
            weights: weights.map(|column| checked_weights(table, column)).transpose()?,
            times: times.map(|column| table.times(column)).transpose()?,
            empty_rows: table.empty_rows.clone(),
            summary: summary.join("; "),
        })
    }

    /// The distinct times, in order. There are none without a time column.
    pub fn distinct_times(&self) -> Vec<f64> {
        let mut times = self.times.clone().unwrap_or_default();
        times.sort_by(f64::total_cmp);
        times.dedup();
        times
    }

    /// The points at one time. Where the file holds several, `time` must say which: they are never pooled.
    pub fn snapshot(self, time: Option<f64>) -> Result<Self> {
        let distinct = self.distinct_times();
        match time {
            _ if distinct.len() <= 1 => Ok(self),
            Some(time) if distinct.contains(&time) => Ok(self.at_time(time)),
            Some(time) => Err(bad_file(
                &self.path,
                format!("it has no points at time {time}; its times are {}", list(&distinct)),
            )),
            None => Err(bad_file(
                &self.path,
                format!("it holds the times {}; pick one with --at-time", list(&distinct)),
            )),
        }
    }

    /// The snapshot at each time, and its annotations. The snapshots leave under this dataset's
    /// weights, and arrive under those of `arriving`, which holds the same rows.
    pub fn snapshots(&self, arriving: &Self) -> Result<(Vec<Snapshot>, Vec<Annotations>)> {
        let times = self.distinct_times();
        if !(2..=MAX_SNAPSHOTS).contains(&times.len()) {
            let (file, count) = (self.path.display(), times.len());
            let reason = format!(
                "a course needs a column of 2 to {MAX_SNAPSHOTS} distinct times, but {file} has {count}; a single bridge needs a target too"
            );
            return Err(Error::setting("time-column", reason));
        }
        let snapshot = |&time: &f64| {
            let own = self.at_time(time);
            Ok((
                Snapshot { time, leaving: own.cloud()?, arriving: arriving.at_time(time).cloud()? },
                own.annotations,
            ))
        };
        times.iter().map(snapshot).collect()
    }

    fn at_time(&self, time: f64) -> Self {
        fn pick<T: Clone>(values: &Option<Vec<T>>, rows: &[usize]) -> Option<Vec<T>> {
            values.as_ref().map(|values| rows.iter().map(|&row| values[row].clone()).collect())
        }
        let times = self.times.iter().flatten().enumerate();
        let rows: Vec<usize> = times.filter(|(_, at)| **at == time).map(|(row, _)| row).collect();
        Self {
            path: self.path.clone(),
            points: self.points.select(&rows),
            columns: self.columns.clone(),
            annotations: Annotations {
                ids: pick(&self.annotations.ids, &rows),
                labels: pick(&self.annotations.labels, &rows),
            },
            weights: pick(&self.weights, &rows),
            times: pick(&self.times, &rows),
            empty_rows: self.empty_rows.clone(),
            summary: self.summary.clone(),
        }
    }

    /// Puts the coordinates in the order of `columns`, which are those of `owner`, matching them by
    /// name where both sides have names.
    pub fn align(&mut self, columns: Option<&[String]>, dim: usize, owner: &str) -> Result<()> {
        let describe = |names: Option<&[String]>, dim: usize| match names {
            Some(names) => format!("the columns {}", list(names)),
            None => format!("{dim} unnamed columns"),
        };
        let order: Option<Vec<usize>> = match (columns, &self.columns) {
            _ if self.points.dim() != dim => None,
            (Some(wanted), Some(own)) if wanted != own => {
                wanted.iter().map(|name| own.iter().position(|own| own == name)).collect()
            }
            _ => return Ok(()),
        };
        let Some(order) = order else {
            let (own, theirs) =
                (describe(self.columns.as_deref(), self.points.dim()), describe(columns, dim));
            return Err(bad_file(&self.path, format!("it has {own}, but {owner} has {theirs}")));
        };
        let values = self.points.rows().flat_map(|row| order.iter().map(|&k| row[k])).collect();
        (self.points, self.columns) =
            (Points::computed(dim, values), columns.map(<[String]>::to_vec));
        Ok(())
    }

    /// The points under their weights.
    pub fn cloud(&self) -> Result<Cloud> {
        match &self.weights {
            Some(weights) => Cloud::weighted(self.points.clone(), weights)
                .map_err(|error| bad_file(&self.path, error)),
            None => Ok(self.points.clone().into()),
        }
    }
}

fn checked_weights(table: &Table, column: &Column) -> Reading<Vec<f64>> {
    let weights = table.numbers(column)?;
    match weights.iter().position(|&weight| weight < 0.0) {
        Some(row) => {
            Err(format!("{}: the weight {} is negative", table.locate(row, column), weights[row])
                .into())
        }
        None => Ok(weights),
    }
}

fn weights_in_file(table: &Table, dataset: &Dataset) -> Reading<Vec<f64>> {
    let (weights, ids) = (
        only_column(table, dataset.points.len())?,
        table.id_column(&Selection::default())?.map(Column::text),
    );
    let (Some(own), Some(wanted)) =
        (ids.as_ref().filter(|_| ids != dataset.annotations.ids), &dataset.annotations.ids)
    else {
        return Ok(weights);
    };
    let by_id: HashMap<&String, f64> = own.iter().zip(weights).collect();
    wanted
        .iter()
        .map(|id| Ok(*by_id.get(id).ok_or_else(|| format!("it has no weight for the ID {id}"))?))
        .collect()
}

fn only_column(table: &Table, count: usize) -> Reading<Vec<f64>> {
    let is_weight = |column: &&Column| {
        column.role != Role::Index && matches!(column.cells, Cells::Numbers { .. })
    };
    match table.columns.iter().filter(is_weight).collect::<Vec<_>>()[..] {
        [column] if table.rows() == count => checked_weights(table, column),
        [_] => Err(format!("it has {} weights for {count} points", table.rows()).into()),
        ref columns => {
            Err(format!("weights need one column of numbers, but it has {}", columns.len()).into())
        }
    }
}
