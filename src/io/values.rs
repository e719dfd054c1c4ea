//! Values that belong to a model's cells, such as their labels or the expression of their genes.

use super::complaint::{Reading, in_file};
use super::index::Index;
use super::selection::{PerPoint, Selection, is_time_like};
use super::source::Source;
use super::table::{Role, Table, check_shape};
use crate::Result;
use crate::cloud::Matrix;

/// A value for each of some rows, under their index.
#[derive(Clone, Debug, PartialEq)]
pub struct Indexed<T> {
    /// The values.
    pub values: Vec<T>,
    /// It has as many rows.
    pub index: Index,
}

/// Several numbers for each of some rows. Unlike coordinates, they may be missing.
#[derive(Clone, Debug)]
pub struct Values {
    /// The numbers.
    pub matrix: Matrix,
    /// The names of its columns, if they have any.
    pub columns: Option<Vec<String>>,
    /// What its rows go by.
    pub index: Index,
}

impl Values {
    /// Reads AnnData's `X`, or a table's columns of numbers, unless `selection` names others.
    pub(crate) fn read(source: &dyn Source, mut selection: Selection) -> Result<Self> {
        let is_named = selection.id_column.is_some();
        selection.expected.embedding = Some("X".into());
        selection.id_column =
            selection.id_column.or(selection.expected.id_column.clone().map(Into::into));
        let read = source.table(&selection).and_then(|table| Self::of(table, &selection, is_named));
        read.map_err(|complaint| in_file(source.name(), complaint))
    }

    /// Unless the column of IDs `is_named` by the user, it is the model's, which the table may lack.
    fn of(mut table: Table, selection: &Selection, is_named: bool) -> Reading<Self> {
        let named =
            selection.id_column.as_ref().and_then(PerPoint::name).map(|name| table.find(name));
        let index = table.index_column();
        let key = match named {
            Some(found) if is_named => Some(found?),
            _ if index.is_some_and(|k| !table.is_numeric(k)) => index,
            Some(Ok(k)) if table.columns[k].role != Role::Coordinate => Some(k),
            _ => table.usual_ids(selection, &[], None).or(index),
        };
        let times = selection.expected.time_column.as_deref();
        let is_value = |&k: &usize| match (table.columns[k].role, table.name(k)) {
            (Role::Unknown, name) => {
                table.is_numeric(k) && Some(k) != key && !is_time_like(name) && Some(name) != times
            }
            (role, _) => role == Role::Coordinate,
        };
        let columns = match selection.columns {
            Some(_) => table.coordinates(selection, &[], false)?,
            None => (0..table.columns.len()).filter(is_value).collect(),
        };
        if columns.is_empty() {
            return Err("it has no columns of numbers".into());
        }
        let names = table.named.then(|| columns.iter().map(|&k| table.name(k).into()).collect());
        let index = key.map_or(Index::Positions(table.rows()), |key| table.index_in(key));
        let matrix = match table.take_matrix(&columns) {
            Some(matrix) => matrix,
            None => {
                check_shape(index.len() as u64, columns.len() as u64)?;
                Matrix::of_columns(&columns.iter().map(|&k| table.values(k)).collect::<Vec<_>>())
            }
        };
        Ok(Self { matrix, columns: names, index })
    }
}
