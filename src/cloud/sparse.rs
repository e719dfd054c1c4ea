//! Matrices that hold only the entries that are not zero.

use std::ops::Range;

use rayon::prelude::*;

use crate::{Error, Result};

/// The most entries of a matrix that is computed: 3 GB of them.
const MAX_ENTRIES: usize = 1 << 28;
/// The rows in one task, and the tasks whose rows are held twice.
const TASK: usize = 32;
const TASKS_AT_ONCE: usize = 32;
/// The rows from which the entries are estimated, before any is kept.
const SAMPLE: usize = 251;

/// The column and the value of each entry.
pub(crate) type Row = Vec<(u32, f64)>;

/// Compressed sparse rows. Entries at the same place add up.
#[derive(Clone, Debug, PartialEq)]
pub struct Sparse {
    pub(super) width: usize,
    starts: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<f64>,
}

impl Sparse {
    /// From SciPy's `indptr`, `indices` and `data`, by rows or by columns. `None` if they do not suit the shape.
    pub fn compressed(
        (rows, width): (usize, usize),
        by_rows: bool,
        (starts, indices, values): (Vec<usize>, Vec<u32>, Vec<f64>),
    ) -> Option<Self> {
        let (lines, length) = if by_rows { (rows, width) } else { (width, rows) };
        let is_sound = starts.len() == lines + 1
            && starts.is_sorted()
            && starts[0] == 0
            && starts[lines] <= indices.len().min(values.len())
            && indices.iter().all(|&index| (index as usize) < length);
        let stored =
            is_sound.then_some(Self { width: length, starts, columns: indices, values })?;
        if by_rows {
            return Some(stored);
        }
        let entries =
            (0..lines).flat_map(|k| stored.row(k).map(move |(row, value)| (row, k, value)));
        Self::from_entries((rows, width), entries)
    }

    /// From (row, column, value) in any order. `None` if one lies outside the shape.
    pub(crate) fn from_entries(
        (rows, width): (usize, usize),
        entries: impl Iterator<Item = (usize, usize, f64)> + Clone,
    ) -> Option<Self> {
        let mut starts = vec![0; rows + 1];
        for (row, column, _) in entries.clone() {
            *starts.get_mut(row.checked_add(1)?).filter(|_| column < width)? += 1;
        }
        (0..rows).for_each(|row| starts[row + 1] += starts[row]);
        let (mut columns, mut values) = (vec![0; starts[rows]], vec![0.0; starts[rows]]);
        let mut next = starts.clone();
        for (row, column, value) in entries {
            (columns[next[row]], values[next[row]]) = (column as u32, value);
            next[row] += 1;
        }
        Some(Self { width, starts, columns, values })
    }

    /// From a function that gives some consecutive rows at a time. It is refused as soon as it is plain that
    /// it will have too many entries, as the fault of the `setting`.
    pub(crate) fn built(
        (count, width): (usize, usize),
        setting: &'static str,
        rows: impl Fn(Range<usize>) -> Vec<Row> + Sync,
    ) -> Result<Self> {
        let check = |entries: usize| match entries > MAX_ENTRIES {
            true => Err(Error::setting(
                setting,
                format!(
                    "would keep about {entries} entries, more than the limit of {MAX_ENTRIES}; ask for less, or for a coupling thin its rows with the option most"
                ),
            )),
            false => Ok(()),
        };
        if count.saturating_mul(width) > MAX_ENTRIES {
            let sample = (0..SAMPLE).into_par_iter().map(|k| k * count / SAMPLE);
            check(sample.map(|row| rows(row..row + 1)[0].len()).sum::<usize>() * count / SAMPLE)?;
        }
        let mut all = Self { width, starts: vec![0], columns: Vec::new(), values: Vec::new() };
        for first in (0..count).step_by(TASK * TASKS_AT_ONCE) {
            let end = count.min(first + TASK * TASKS_AT_ONCE);
            let tasks = (first..end).into_par_iter().step_by(TASK);
            for row in tasks.flat_map_iter(|row| rows(row..end.min(row + TASK))).collect::<Vec<_>>()
            {
                all.columns.extend(row.iter().map(|entry| entry.0));
                all.values.extend(row.iter().map(|entry| entry.1));
                all.starts.push(all.values.len());
            }
            check(all.values.len())?;
        }
        Ok(all)
    }

    /// The weighted mean of one or more matrices of one shape.
    pub(crate) fn mixed(mut parts: Vec<(Self, f64)>) -> Self {
        if parts.len() == 1 {
            return parts.remove(0).0;
        }
        let ((count, width), total) =
            (parts[0].0.shape(), parts.iter().map(|it| it.1).sum::<f64>());
        let mut all = Self { width, starts: vec![0], columns: Vec::new(), values: Vec::new() };
        for row in 0..count {
            for (part, weight) in &parts {
                all.columns.extend(part.row(row).map(|entry| entry.0 as u32));
                all.values.extend(part.row(row).map(|entry| entry.1 * weight / total));
            }
            all.starts.push(all.values.len());
        }
        all
    }

    /// The stored values of each row. Entries at one place are first added up in the earliest.
    pub(super) fn rows_mut(&mut self) -> Vec<&mut [f64]> {
        let (mut rest, mut firsts) = (&mut self.values[..], vec![usize::MAX; self.width]);
        let row = |&[from, to]: &[usize; 2]| {
            let row = rest.split_off_mut(..to - from).unwrap_or_default();
            for (own, &k) in self.columns[from..to].iter().enumerate() {
                match firsts[k as usize] {
                    first if (from..to).contains(&first) => {
                        row[first - from] += std::mem::take(&mut row[own])
                    }
                    _ => firsts[k as usize] = from + own,
                }
            }
            row
        };
        self.starts.array_windows().map(row).collect()
    }

    /// With each row times its factor, and its rows and columns moved to rising `places` in a larger shape.
    pub(crate) fn spread(
        mut self,
        [count, width]: [usize; 2],
        places: [&[usize]; 2],
        factors: &[f64],
    ) -> Self {
        let mut starts = vec![0; count + 1];
        for ((&[from, to], &place), factor) in
            self.starts.array_windows().zip(places[0]).zip(factors)
        {
            self.values[from..to].iter_mut().for_each(|value| *value *= factor);
            starts[place + 1] = to - from;
        }
        (0..count).for_each(|row| starts[row + 1] += starts[row]);
        self.columns.iter_mut().for_each(|column| *column = places[1][*column as usize] as u32);
        Self { width, starts, ..self }
    }

    /// With empty rows and columns after its own, up to a shape.
    pub(crate) fn padded(mut self, [count, width]: [usize; 2]) -> Self {
        self.starts.resize(self.starts.len().max(count + 1), self.values.len());
        Self { width: self.width.max(width), ..self }
    }

    /// The numbers of rows and of columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.starts.len() - 1, self.width)
    }

    /// SciPy's `indptr`, `indices` and `data`.
    pub fn into_parts(self) -> (Vec<usize>, Vec<u32>, Vec<f64>) {
        (self.starts, self.columns, self.values)
    }

    /// The column and the value of each entry of a row.
    pub fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        let span = self.starts[row]..self.starts[row + 1];
        self.columns[span.clone()]
            .iter()
            .map(|&k| k as usize)
            .zip(self.values[span].iter().copied())
    }

    /// The given rows, with each column moved to its `place`, or left out.
    pub(super) fn rearranged(
        &self,
        rows: impl Iterator<Item = usize>,
        width: usize,
        place: impl Fn(usize) -> Option<u32>,
    ) -> Self {
        let mut result = Self { width, starts: vec![0], columns: Vec::new(), values: Vec::new() };
        for row in rows {
            for (column, value) in self.row(row).filter_map(|(k, value)| Some((place(k)?, value))) {
                result.columns.push(column);
                result.values.push(value);
            }
            result.starts.push(result.values.len());
        }
        result
    }
}
