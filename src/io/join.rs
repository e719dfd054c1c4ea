//! Which columns of a side table hold its values and its keys.

use std::collections::HashSet;

use super::complaint::Reading;
use super::index::Index;
use super::selection::{Selection, is_same, is_time_like};
use super::table::{Contents, Role, Table};

impl Table {
    /// The columns that could name the rows: the IDs, and then any index or other text.
    fn keys(&self, ids: Option<usize>, taken: &[usize]) -> Vec<usize> {
        let is_key = |k: &usize| {
            !taken.contains(k) && (self.columns[*k].role == Role::Index || !self.is_numeric(*k))
        };
        ids.into_iter()
            .chain((0..self.columns.len()).filter(|&k| Some(k) != ids).filter(is_key))
            .collect()
    }

    pub(super) fn index_column(&self) -> Option<usize> {
        self.columns.iter().position(|column| column.role == Role::Index)
    }

    pub(super) fn index_in(&self, column: usize) -> Index {
        match &self.columns[column].cells {
            Contents::InMatrix(_) => Index::Names(self.text(column).into()),
            contents => Index::of(self.name(column), contents),
        }
    }

    /// The column that holds a side table's values for `role`.
    fn only_column(&self, role: &str, key: Option<usize>) -> Reading<usize> {
        let all = 0..self.columns.len();
        let mut columns: Vec<usize> =
            all.filter(|&k| self.columns[k].role != Role::Index).collect();
        let preferences: [&dyn Fn(&usize) -> bool; 3] = [
            &|&k| Some(k) != key,
            &|&k| match role {
                "times" => is_time_like(self.name(k)) || is_same(self.name(k), "date"),
                "IDs" | "labels" => true,
                _ => self.is_numeric(k),
            },
            &|&k| role != "times" || self.varies(k),
        ];
        for is_preferred in preferences {
            if columns.iter().any(is_preferred) {
                columns.retain(is_preferred);
            }
        }
        match columns[..] {
            [column] => Ok(column),
            _ => Err(format!(
                "{role} need one column, but it has {}; name one as FILE:COLUMN",
                self.names(&columns)
            )
            .into()),
        }
    }

    /// The column of `side` that names its rows: the one that is called as this table's IDs are, its
    /// own IDs, the column of labels or whole numbers that both have, or else its index.
    fn key_in(&self, side: &Self, ids: Option<usize>, values: Option<usize>) -> Option<usize> {
        let mut others = (0..side.columns.len()).filter(|&k| Some(k) != values);
        let is_index = |k: usize| side.columns[k].role == Role::Index;
        let twins = others.clone().filter(|&k| !is_index(k) && self.twin(side, k).is_some());
        let is_discrete = |&k: &usize| !side.has_fractions(k);
        let distinct = |&k: &usize| side.text(k).iter().collect::<HashSet<_>>().len();
        (twins.clone().find(|&k| self.twin(side, k) == ids))
            .or_else(|| side.usual_ids(&Selection::default(), values.as_slice(), None))
            .or_else(|| twins.filter(is_discrete).max_by_key(distinct))
            .or_else(|| others.find(|&k| is_index(k)))
    }

    /// The column that has the name of a column of `side`.
    fn twin(&self, side: &Self, column: usize) -> Option<usize> {
        self.find(side.name(column)).ok().filter(|_| self.named && side.named)
    }

    /// The values for `role` in `side`, and its column of keys. This table's IDs are in `ids`, if anywhere.
    pub(super) fn side_column(
        &self,
        ids: Option<usize>,
        side: &Self,
        (role, name): (&str, Option<&str>),
    ) -> Reading<(Contents, Option<usize>)> {
        let column = match name {
            Some(name) => side.find(name)?,
            None => side.only_column(role, self.key_in(side, ids, None))?,
        };
        let cells = match &side.columns[column].cells {
            Contents::InMatrix(_) => Contents::numbers(side.values(column).into()),
            cells => cells.clone(),
        };
        Ok((cells, self.key_in(side, ids, Some(column)).filter(|&key| key != column)))
    }

    /// Those values, in the order of this table's rows.
    pub(super) fn matched(
        &self,
        (ids, taken): (Option<usize>, &[usize]),
        side: &Self,
        wanted: (&str, Option<&str>),
    ) -> Reading<Contents> {
        let (cells, key) = self.side_column(ids, side, wanted)?;
        let index = key.map_or(Index::Positions(side.rows()), |key| side.index_in(key));
        let own = key.and_then(|key| self.twin(side, key)).into_iter().chain(self.keys(ids, taken));
        let alignment = Index::align_any(own.map(|k| self.index_in(k)), self.rows(), &index)?;
        Ok(if alignment.is_by_key {
            cells.pick(alignment.rows.into_iter().map(Some))
        } else {
            cells
        })
    }
}
