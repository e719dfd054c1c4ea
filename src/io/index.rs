//! The one rule by which values meet their rows.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::hash::Hash;

use super::spelling::with_plain_spaces;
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

/// A value for each of some rows, under their index.
#[derive(Clone, Debug, PartialEq)]
pub struct Indexed<T> {
    /// The values.
    pub values: Vec<T>,
    /// It has as many rows.
    pub index: Index,
}

/// For each of some rows, the row of some values that belongs to it, if there is one.
#[derive(Debug)]
pub(crate) struct Alignment {
    pub rows: Vec<Option<usize>>,
    /// What the rows went by.
    pub keys: Index,
}

impl Alignment {
    pub fn is_by_key(&self) -> bool {
        !matches!(self.keys, Index::Positions(_))
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        Self { rows: pick(&self.rows, rows), keys: self.keys.select(rows) }
    }

    /// The rows, if none is absent.
    pub fn complete(&self) -> Result<Vec<usize>, String> {
        let absent = |row| match self.keys.select(&[row]).names().pop() {
            Some(key) => format!("it has no value for the ID {key}"),
            None => "it has no values".into(),
        };
        self.rows.iter().enumerate().map(|(own, row)| row.ok_or_else(|| absent(own))).collect()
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
            Contents::Text(names) => {
                Self::Names(names.iter().cloned().map(with_plain_spaces).collect())
            }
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

    /// Whether it only counts the rows, from 0 or from 1, of one table or of several.
    pub(crate) fn counts_rows(&self) -> bool {
        let Self::Numbers(numbers) = self else { return false };
        let Some(&first @ 0..=1) = numbers.first() else { return false };
        numbers.array_windows().all(|&[before, own]| own == first || own == before + 1)
    }

    /// Its keys as whole numbers, if they all are, however those are spelled.
    pub(crate) fn numerals(&self) -> Option<Vec<i64>> {
        match self {
            Self::Positions(_) => None,
            Self::Numbers(numbers) => Some(numbers.clone()),
            Self::Names(names) => names.iter().map(|name| numeral(name)).collect(),
        }
    }

    /// Finds its rows among those of some `values`.
    ///
    /// 1. If either side has only positions, they go by position, and must be equally many.
    /// 2. Equal indices pair their rows in order, even where keys repeat.
    /// 3. Otherwise each row takes the one with its key, if there is one. A key that repeats is an error.
    /// 4. An index that only counts the rows may have been reset, so it gives way to positions against names or
    ///    another such count. Against other numbers it is taken at its word only if it holds them all.
    pub(crate) fn align(&self, values: &Self) -> Result<Alignment, String> {
        let (count, given) = (self.len(), values.len());
        let in_order = |keys| match given == count {
            true => Ok(Alignment { rows: (0..count).map(Some).collect(), keys }),
            false => Err(format!("it has {given} values for {count} points")),
        };
        let by_position = || in_order(Self::Positions(count));
        let rows = match (self, values) {
            (Self::Positions(_), _) | (_, Self::Positions(_)) => return by_position(),
            _ if self == values => return in_order(self.clone()),
            (Self::Numbers(own), Self::Numbers(other))
                if self.counts_rows()
                    && values.counts_rows()
                    && own[0] == other[0]
                    && [own, other].iter().any(|it| it.is_sorted_by(|a, b| a < b)) =>
            {
                return by_position();
            }
            (Self::Names(own), Self::Names(other)) if !shares_numerals(self, values) => {
                find_rows(own, other)
            }
            _ => match (self.numerals(), values.numerals()) {
                (Some(own), Some(other)) => find_rows(&own, &other),
                _ if self.counts_rows() || values.counts_rows() => return by_position(),
                _ => find_rows(&self.names(), &values.names()),
            },
        };
        let found = rows.as_ref().map_or(0, |rows| rows.iter().flatten().count());
        let is_doubtful =
            (values.counts_rows() && found < count) || (self.counts_rows() && found < given);
        if matches!(self, Self::Names(_)) && values.counts_rows() {
            match &rows {
                _ if is_doubtful => return by_position(),
                Ok(rows) if given == count && !rows.is_sorted() => {
                    return Err("its index could count the rows or hold their IDs; name it as the IDs are named, or drop it".into());
                }
                _ => {}
            }
        }
        let alignment = Alignment { rows: rows?, keys: self.clone() };
        if is_doubtful || found == 0 {
            alignment.complete()?;
            return Err(format!(
                "it has {given} values for {count} points, whose index only counts them"
            ));
        }
        Ok(alignment)
    }

    /// [`Index::align`] for `count` rows that have several `indices`, or none. The one that finds the most rows
    /// prevails, and positions serve only if each of them gives way.
    pub(crate) fn align_any(
        indices: impl IntoIterator<Item = Self>,
        count: usize,
        values: &Self,
    ) -> Result<Alignment, String> {
        let (mut best, mut most, mut complaint) = (None, 0, None);
        for index in indices {
            match index.align(values) {
                Ok(alignment) if alignment.is_by_key() => {
                    let found = alignment.rows.iter().flatten().count();
                    if found == count.min(values.len()) {
                        return Ok(alignment);
                    } else if found > most {
                        (best, most) = (Some(alignment), found);
                    }
                }
                outcome => complaint = complaint.or(outcome.err()),
            }
        }
        best.map(Ok).or(complaint.map(Err)).unwrap_or_else(|| Self::Positions(count).align(values))
    }
}

/// The whole number in `7`, `007` or `7.0`.
pub(super) fn numeral(text: &str) -> Option<i64> {
    text.strip_suffix(".0").unwrap_or(text).parse().ok()
}

/// Whether both hold whole numbers, which their spellings alone do not tell apart.
fn shares_numerals(first: &Index, second: &Index) -> bool {
    [first, second].into_iter().all(|index| {
        let spellings = || index.names().into_iter().collect::<HashSet<_>>().len();
        index.numerals().is_some_and(|it| HashSet::<i64>::from_iter(it).len() == spellings())
    })
}

/// For each of the keys `wanted`, its row among `own`.
fn find_rows<Key: Eq + Hash + Display>(
    wanted: &[Key],
    own: &[Key],
) -> Result<Vec<Option<usize>>, String> {
    if wanted == own {
        return Ok((0..own.len()).map(Some).collect());
    }
    // A key loses its row once it has been met twice, on either side.
    let mut rows: HashMap<&Key, Option<usize>> = HashMap::with_capacity(own.len());
    for (row, key) in own.iter().enumerate() {
        rows.entry(key).and_modify(|row| *row = None).or_insert(Some(row));
    }
    let row = |key: &Key| match rows.get_mut(key).map(Option::take) {
        Some(None) => Err(format!(
            "the ID {key} occurs twice, so the rows can be matched only if both sides have the same order"
        )),
        row => Ok(row.flatten()),
    };
    wanted.iter().map(row).collect()
}

#[cfg(test)]
mod tests;
