//! What every file format is read into, before its columns are given their roles.

use std::path::Path;

use super::{MAX_VALUES, Selection, anndata, bad_file, extension, npy, parquet, text};
use crate::{MAX_DIMENSION, Result};

/// The largest text file, and the most that any file may unpack to.
pub(super) const MAX_BYTES: u64 = 4 << 30;

/// A reader's complaint, to which the caller adds the file's name.
pub(super) type Reading<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[derive(Default)]
pub(super) struct Table {
    pub columns: Vec<Column>,
    /// Whether the columns have names of their own, and not just their positions from 1.
    pub named: bool,
    /// In a text file, the line of each row.
    pub lines: Vec<usize>,
    /// The lines between rows that held only empty cells.
    pub empty_rows: Vec<usize>,
    /// Columns that the file has too, and that nobody asked for.
    pub unread: Vec<String>,
    /// What the reader chose or passed over.
    pub notes: Vec<String>,
}

pub(super) struct Column {
    pub name: String,
    pub role: Role,
    pub cells: Cells,
}

/// What the format itself says of a column.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Unknown,
    Coordinate,
    Index,
    Annotation,
}

pub(super) enum Cells {
    /// NaN stands for a cell that holds no number, and `flaw` is the first of those, as it was spelled.
    Numbers {
        values: Vec<f64>,
        flaw: Option<(usize, String)>,
    },
    Text(Vec<String>),
}

impl Cells {
    pub fn numbers(values: Vec<f64>) -> Self {
        Self::Numbers { values, flaw: None }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Numbers { values, .. } => values.len(),
            Self::Text(cells) => cells.len(),
        }
    }
}

impl Table {
    /// Reads the format that the extension names. Any unknown extension means text.
    pub fn read(path: &Path, selection: &Selection) -> Result<Self> {
        let read = || match extension(path).as_str() {
            "npy" => npy::read(path),
            "npz" => npy::read_archive(path, selection.embedding.as_deref()),
            "parquet" | "pq" => parquet::read(path, selection),
            "h5ad" => anndata::read(path, selection),
            _ => text::read(path, selection),
        };
        // The decoders of the binary formats panic on some damaged files.
        let table = std::panic::catch_unwind(read)
            .unwrap_or_else(|_| Err("it is damaged, and cannot be decoded".into()));
        let table = table.map_err(|reason| bad_file(path, reason))?;
        if table.rows() == 0 {
            return Err(bad_file(path, "it holds no points"));
        }
        Ok(table)
    }

    /// A table of nothing but coordinates, named by their positions.
    pub fn of_coordinates(columns: Vec<Vec<f64>>) -> Self {
        let column = |(k, values): (usize, Vec<f64>)| Column {
            name: (k + 1).to_string(),
            role: Role::Coordinate,
            cells: Cells::numbers(values),
        };
        Self { columns: columns.into_iter().enumerate().map(column).collect(), ..Self::default() }
    }

    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |column| column.cells.len())
    }

    /// Names a cell as a spreadsheet or an editor would number it.
    pub fn locate(&self, row: usize, column: &Column) -> String {
        format!("row {}, column {}", self.lines.get(row).unwrap_or(&(row + 1)), column.name)
    }
}

/// Refuses a declared shape before any memory is set aside for it.
pub(super) fn check_shape(rows: u64, columns: u64) -> Reading<(usize, usize)> {
    if columns > MAX_DIMENSION as u64 || rows.saturating_mul(columns.max(1)) > MAX_VALUES as u64 {
        let limits = format!("{MAX_DIMENSION} columns and {MAX_VALUES} values");
        return Err(
            format!("{rows} rows of {columns} columns are past the limits of {limits}").into()
        );
    }
    Ok((rows as usize, columns as usize))
}

/// The most that `packed` bytes may unpack to. Real data stays far below it.
pub(super) fn unpacked_limit(packed: u64) -> u64 {
    packed.saturating_mul(300).clamp(64 << 20, MAX_BYTES)
}

impl Role {
    /// pandas and R leave an index unnamed, and name it so when they read it back.
    pub fn of_name(name: &str) -> Self {
        let is_index = ["", "...1", "index", "level_0"].contains(&name)
            || name.starts_with("Unnamed: ")
            || name.starts_with("__index_level_");
        if is_index { Self::Index } else { Self::Unknown }
    }
}
