//! Values that are kept apart from their points, and are matched to them by name.

use std::collections::{HashMap, HashSet};

use super::complaint::Reading;
use super::selection::{Selection, is_same, is_time_like};
use super::table::{Cells, Role, Table};

/// For each of the IDs `wanted`, its row among `own`.
pub(crate) fn find_rows(wanted: &[String], own: &[String]) -> Result<Vec<usize>, String> {
    if wanted == own {
        return Ok((0..own.len()).collect());
    }
    let mut rows: HashMap<&String, Vec<usize>> = HashMap::new();
    own.iter().enumerate().for_each(|(row, id)| rows.entry(id).or_default().push(row));
    let row = |id: &String| match rows.get_mut(id).map(std::mem::take).as_deref() {
        Some(&[row]) => Ok(row),
        Some(_) => Err(format!(
            "the ID {id} occurs twice, so the rows can be matched only if both sides have the same order"
        )),
        None => Err(format!("it has no value for the ID {id}")),
    };
    wanted.iter().map(row).collect()
}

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

    /// Whether a column is an index that only counts the rows, from 0 or from 1.
    fn counts_rows(&self, column: usize) -> bool {
        let values = self.values(column);
        self.columns[column].role == Role::Index
            && [0.0, 1.0].into_iter().any(|first| {
                values.iter().zip(0..).all(|(&value, row)| value == first + f64::from(row))
            })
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

    /// The values for `role` in `side`, in the order of this table's rows, whose IDs are in `ids`, if
    /// anywhere. Rows go by their position only where one of the two has no names for them. It tells whether
    /// they went by name.
    pub(super) fn matched(
        &self,
        (ids, taken): (Option<usize>, &[usize]),
        side: &Self,
        (role, name): (&str, Option<&str>),
    ) -> Reading<(Cells, bool)> {
        let column = match name {
            Some(name) => side.find(name)?,
            None => side.only_column(role, self.key_in(side, ids, None))?,
        };
        let cells = match side.columns[column].cells {
            Cells::InMatrix(_) => &Cells::numbers(side.values(column).into()),
            ref cells => cells,
        };
        if let Some(key) = self.key_in(side, ids, Some(column)).filter(|&key| key != column) {
            let (names, mut first_complaint) = (side.text(key), None);
            for own in self.twin(side, key).into_iter().chain(self.keys(ids, taken)) {
                match find_rows(&self.text(own), &names) {
                    Ok(rows) => return Ok((cells.pick(rows.into_iter().map(Some)), true)),
                    // Rows that are only counted have no names to disagree with text.
                    Err(complaint) if !self.counts_rows(own) || side.is_numeric(key) => {
                        first_complaint.get_or_insert(complaint);
                    }
                    Err(_) => {}
                }
            }
            if let Some(complaint) = first_complaint.filter(|_| !side.counts_rows(key)) {
                return Err(complaint.into());
            }
        }
        if side.rows() != self.rows() {
            return Err(format!("it has {} values for {} points", side.rows(), self.rows()).into());
        }
        Ok((cells.clone(), false))
    }
}
