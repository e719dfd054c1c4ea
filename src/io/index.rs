//! The one rule by which values meet their rows.

use std::collections::HashMap;
use std::fmt::Display;
use std::hash::Hash;

use super::table::{Contents, Role};

/// What the rows of a table go by.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Index {
    /// Only their order, as in an array of so many rows.
    Positions(usize),
    /// Whole numbers that have no name of their own, as in pandas and R. They may only count the rows.
    Numbers(Vec<i64>),
    /// IDs, as text.
    Names(Vec<String>),
}

/// For each row, the row of some values that belongs to it.
#[derive(Debug, PartialEq)]
pub(crate) struct Alignment {
    pub rows: Vec<usize>,
    /// If not, they went by position.
    pub is_by_key: bool,
}

impl Alignment {
    pub fn pick<T: Clone>(&self, values: &[T]) -> Vec<T> {
        pick(values, &self.rows)
    }
}

pub(crate) fn pick<T: Clone>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| values[row].clone()).collect()
}

impl Index {
    /// That in a column of this name.
    pub fn of(name: &str, contents: &Contents) -> Self {
        let are_whole = |values: &[f64]| values.iter().all(|it| *it == (*it as i64) as f64);
        match contents {
            Contents::Numbers { values, .. }
                if Role::of_name(name) == Role::Index && are_whole(values) =>
            {
                Self::Numbers(values.iter().map(|&it| it as i64).collect())
            }
            Contents::Numbers { values, .. } => {
                Self::Names(values.iter().map(f64::to_string).collect())
            }
            Contents::Text(names) => Self::Names(names.clone()),
            Contents::InMatrix(_) => Self::Positions(0),
        }
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Positions(count) => *count,
            Self::Numbers(numbers) => numbers.len(),
            Self::Names(names) => names.len(),
        }
    }

    /// Its keys as text. Positions have none.
    pub(crate) fn names(&self) -> Vec<String> {
        match self {
            Self::Positions(_) => Vec::new(),
            Self::Numbers(numbers) => numbers.iter().map(i64::to_string).collect(),
            Self::Names(names) => names.clone(),
        }
    }

    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        match self {
            Self::Positions(_) => Self::Positions(rows.len()),
            Self::Numbers(numbers) => Self::Numbers(pick(numbers, rows)),
            Self::Names(names) => Self::Names(pick(names, rows)),
        }
    }

    /// One after the other, unless only one of them has keys.
    pub(crate) fn followed_by(self, other: &Self) -> Option<Self> {
        match (self, other) {
            (Self::Positions(own), Self::Positions(more)) => Some(Self::Positions(own + more)),
            (Self::Positions(_), _) | (_, Self::Positions(_)) => None,
            (Self::Numbers(own), Self::Numbers(more)) => {
                Some(Self::Numbers([&own[..], more].concat()))
            }
            (own, more) => Some(Self::Names([own.names(), more.names()].concat())),
        }
    }

    /// Whether it only counts the rows, from 0 or from 1, of one table or of several.
    pub(crate) fn counts_rows(&self) -> bool {
        let Self::Numbers(numbers) = self else { return false };
        let Some(&first @ 0..=1) = numbers.first() else { return false };
        numbers.array_windows().all(|&[before, own]| own == first || own == before + 1)
    }

    /// Finds each of its rows among those of some `values`.
    ///
    /// 1. If either side has only positions, they go by position, and must be equally many.
    /// 2. Equal indices pair their rows in order, even where keys repeat.
    /// 3. Otherwise each row takes the one with its key. A key that is missing or repeated is an error.
    /// 4. An index that only counts the rows gives way to positions, against names or another such index.
    pub(crate) fn align(&self, values: &Self) -> Result<Alignment, String> {
        let (count, given) = (self.len(), values.len());
        let by_position = || match given == count {
            true => Ok(Alignment { rows: (0..count).collect(), is_by_key: false }),
            false => Err(format!("it has {given} values for {count} points")),
        };
        let by_key = match (self, values) {
            (Self::Positions(_), _) | (_, Self::Positions(_)) => return by_position(),
            (Self::Numbers(wanted), Self::Numbers(own)) => find_rows(wanted, own),
            (Self::Names(wanted), Self::Names(own)) => find_rows(wanted, own),
            _ => find_rows(&self.names(), &values.names()),
        };
        let (gives_way, is_mixed) = match (self, values) {
            (Self::Names(_), _) => (values.counts_rows(), true),
            (_, Self::Names(names)) => (self.counts_rows() && !are_numerals(names), true),
            _ => (self.counts_rows() && values.counts_rows(), false),
        };
        match by_key {
            Ok(rows) if gives_way && is_mixed && given == count && !rows.is_sorted() => {
                Err("its index could count the rows or hold their IDs; name it as the IDs are named, or drop it".into())
            }
            Err(_) if gives_way => by_position(),
            by_key => by_key.map(|rows| Alignment { rows, is_by_key: true }),
        }
    }

    /// [`Index::align`] for `count` rows that have several `indices`, or none. The first that matches by key
    /// prevails, and positions serve only if each of them gives way.
    pub(crate) fn align_any(
        indices: impl IntoIterator<Item = Self>,
        count: usize,
        values: &Self,
    ) -> Result<Alignment, String> {
        let mut complaint = None;
        for index in indices {
            match index.align(values) {
                Ok(alignment) if alignment.is_by_key => return Ok(alignment),
                outcome => complaint = complaint.or(outcome.err()),
            }
        }
        complaint.map_or_else(|| Self::Positions(count).align(values), Err)
    }
}

pub(crate) fn are_numerals(names: &[String]) -> bool {
    names.iter().all(|name| name.parse::<i64>().is_ok())
}

/// For each of the keys `wanted`, its row among `own`.
fn find_rows<Key: Eq + Hash + Display>(wanted: &[Key], own: &[Key]) -> Result<Vec<usize>, String> {
    if wanted == own {
        return Ok((0..own.len()).collect());
    }
    // A key loses its row once it has been met twice, on either side.
    let mut rows: HashMap<&Key, Option<usize>> = HashMap::with_capacity(own.len());
    for (row, key) in own.iter().enumerate() {
        rows.entry(key).and_modify(|row| *row = None).or_insert(Some(row));
    }
    let row = |key: &Key| match rows.get_mut(key).map(Option::take) {
        Some(Some(row)) => Ok(row),
        Some(None) => Err(format!(
            "the ID {key} occurs twice, so the rows can be matched only if both sides have the same order"
        )),
        None => Err(format!("it has no value for the ID {key}")),
    };
    wanted.iter().map(row).collect()
}

#[cfg(test)]
mod tests;
