//! Values that belong to a model's cells, such as their labels or the expression of their genes.

use super::cells::Cells;
use super::complaint::{Reading, in_file};
use super::index::Index;
use super::read::{Timing, read_times};
use super::selection::{PerPoint, Selection};
use super::source::Source;
use super::table::{Role, Table, check_shape};
use crate::Result;
use crate::cloud::Matrix;

/// Several numbers for each of some rows. Unlike coordinates, they may be missing.
#[derive(Clone, Debug)]
pub struct Values {
    /// The numbers.
    pub matrix: Matrix,
    /// The names of its columns, if they have any.
    pub columns: Option<Vec<String>>,
    /// What its rows go by.
    pub index: Index,
    /// The time of each row, if the table has a column of the snapshots' times.
    pub times: Option<Vec<f64>>,
}

impl Values {
    /// Reads AnnData's `X`, or a table's columns of numbers, unless `selection` names others. They are for some `cells`,
    /// and `timing` refuses any times that are not theirs.
    pub(crate) fn read(
        source: &dyn Source,
        mut selection: Selection,
        cells: &Cells,
        timing: Timing,
    ) -> Result<Self> {
        let named = selection.id_column.as_ref().and_then(PerPoint::name).map(str::to_owned);
        selection.expected.embedding = Some("X".into());
        selection.id_column =
            selection.id_column.or(selection.expected.id_column.clone().map(Into::into));
        let read = |table: Table| {
            let own = cells.as_table(selection.expected.id_column.as_deref())?;
            let numbers =
                Vec::from_iter((0..table.columns.len()).filter(|&k| table.is_value(k)).take(2));
            let lone = numbers.first().copied().filter(|_| numbers.len() == 1);
            let key = match named {
                Some(name) => Some(table.find(&name)?),
                None => own.key_in(&table, cells.ids.as_ref().map(|_| 0), lone)?,
            };
            let times = (0..table.columns.len())
                .filter(|&k| {
                    Some(k) != lone
                        && table.columns[k].role != Role::Coordinate
                        && selection.may_hold_times(table.name(k))
                })
                .find_map(|k| Some((k, read_times(&table, k, timing).ok()?)));
            Self::of(table, &selection, key, times)
        };
        source
            .table(&selection)
            .and_then(read)
            .map_err(|complaint| in_file(source.name(), complaint))
    }

    fn of(
        mut table: Table,
        selection: &Selection,
        key: Option<usize>,
        times: Option<(usize, Vec<f64>)>,
    ) -> Reading<Self> {
        let (time_column, times) = times.unzip();
        let is_value = |&k: &usize| table.is_value(k) && ![key, time_column].contains(&Some(k));
        let columns = match selection.columns {
            Some(_) => table.coordinates(selection, &[], false)?,
            None => (0..table.columns.len()).filter(is_value).collect(),
        };
        if columns.is_empty() {
            return Err("it has no columns of numbers".into());
        }
        let names = table.named.then(|| columns.iter().map(|&k| table.name(k).into()).collect());
        let index = table.keyed_by(key);
        let matrix = match table.take_matrix(&columns) {
            Some(matrix) => matrix,
            None => {
                check_shape(index.len() as u64, columns.len() as u64)?;
                Matrix::of_columns(&columns.iter().map(|&k| table.values(k)).collect::<Vec<_>>())
            }
        };
        Ok(Self { matrix, columns: names, index, times })
    }
}

impl Table {
    fn is_value(&self, column: usize) -> bool {
        matches!(self.columns[column].role, Role::Unknown | Role::Coordinate)
            && self.is_numeric(column)
    }
}
