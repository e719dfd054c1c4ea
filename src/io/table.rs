//! What every format is read into, before its columns are given their roles.

use std::borrow::Cow;

use super::complaint::{Reading, list};
use super::spelling::{are_numbers, is_missing, loosely, number, with_plain_spaces};
use crate::cloud::Matrix;
use crate::{MAX_COORDINATE, MAX_DIMENSION};

/// The most numbers read from one file: 2 GB of them. In a sparse matrix, zeros do not count.
pub const MAX_VALUES: usize = 1 << 28;
/// The largest text file, and the most that any file may unpack to.
pub(super) const MAX_BYTES: u64 = 4 << 30;

/// Columns of numbers and of text, some of which may lie in one matrix.
#[derive(Clone, Debug, Default)]
pub struct Table {
    pub(super) columns: Vec<Column>,
    /// It holds the first columns.
    pub(super) matrix: Option<Matrix>,
    /// Whether the columns have names of their own, and not just their positions from 1.
    pub(super) named: bool,
    /// In a text file, the line of each row.
    pub(super) lines: Vec<usize>,
    /// The lines between rows that held only empty cells.
    pub(super) empty_rows: Vec<usize>,
    /// Columns that the file has too, and that nobody asked for.
    pub(super) unread: Vec<String>,
    /// Whether other programs would read its rows in another order.
    pub(super) is_unordered: bool,
    pub(super) form: Form,
}

/// What a table's format tells of its points.
#[derive(Clone, Debug, Default)]
pub(crate) struct Form {
    /// The matrix's name, in a file that may have several.
    pub embedding: Option<String>,
    /// The size of the axes of its PCA, and a sum that tells them from others of that size.
    pub loadings: Option<(usize, f64)>,
    /// The number of its snapshots, if it is an array of them.
    pub layers: Option<usize>,
    /// Whether it is an array with an axis of coordinates.
    pub is_shaped: bool,
    /// The name of its column of times, once that is known.
    pub time_column: String,
    /// The files in its directory that are no part of it.
    pub passed_over: Vec<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Column {
    pub name: String,
    pub role: Role,
    pub cells: Contents,
}

/// What the format itself says of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Unknown,
    Coordinate,
    Index,
    Annotation,
}

/// The cells of one column.
#[derive(Clone, Debug)]
pub enum Contents {
    /// Numbers.
    Numbers {
        /// NaN stands for a cell that holds no number.
        values: Vec<f64>,
        /// The row of the first such cell, and how it was spelled.
        flaw: Option<(usize, String)>,
    },
    /// Text, which is empty where a value is missing.
    Text(Vec<String>),
    /// They are this column of the table's matrix.
    InMatrix(usize),
}

impl Contents {
    /// Numbers, with NaN for a missing one.
    pub fn numbers(values: Vec<f64>) -> Self {
        Self::Numbers { values, flaw: None }
    }

    /// Whole numbers. If an `f64` would round one, they are kept as text.
    pub fn integers(values: impl Iterator<Item = Option<i128>> + Clone) -> Self {
        // R's NA_integer_.
        let values = values.map(|value| value.filter(|&it| it != i32::MIN.into()));
        if values.clone().flatten().any(|value| value.unsigned_abs() > 1 << 53) {
            return Self::Text(
                values.map(|value| value.map_or(String::new(), |it| it.to_string())).collect(),
            );
        }
        Self::numbers(values.map(|value| value.map_or(f64::NAN, |it| it as f64)).collect())
    }

    /// Cells of no stated type: numbers if they would be in a text table.
    pub fn untyped(cells: Vec<String>) -> Self {
        if !are_numbers(cells.iter().map(String::as_str)) || cells.iter().all(String::is_empty) {
            return Self::Text(cells);
        }
        let values: Vec<f64> = cells.iter().map(|cell| number(cell).unwrap_or(f64::NAN)).collect();
        let flaw =
            values.iter().position(|value| value.is_nan()).map(|row| (row, cells[row].clone()));
        Self::Numbers { values, flaw }
    }

    pub(super) fn with_plain_spaces(self) -> Self {
        match self {
            Self::Text(cells) => Self::Text(cells.into_iter().map(with_plain_spaces).collect()),
            numbers => numbers,
        }
    }

    /// The cells at `rows`. A row that is absent is a missing value.
    pub(super) fn pick(&self, rows: impl Iterator<Item = Option<usize>>) -> Self {
        match self {
            Self::Text(cells) => Self::Text(
                rows.map(|row| row.and_then(|row| cells.get(row)).cloned().unwrap_or_default())
                    .collect(),
            ),
            Self::Numbers { values, .. } => Self::numbers(
                rows.map(|row| {
                    row.and_then(|row| values.get(row)).map_or(f64::NAN, |value| *value)
                })
                .collect(),
            ),
            Self::InMatrix(_) => self.clone(),
        }
    }

    pub(super) fn len(&self) -> Option<usize> {
        match self {
            Self::Numbers { values, .. } => Some(values.len()),
            Self::Text(cells) => Some(cells.len()),
            Self::InMatrix(_) => None,
        }
    }
}

impl Table {
    /// A table of nothing but coordinates, which go by their positions unless they have `names`.
    pub fn of_matrix(matrix: Matrix, names: Option<Vec<String>>) -> Reading<Self> {
        let width = matrix.shape().1;
        check_shape(0, width as u64)?;
        let names = names.filter(|names| names.len() == width);
        let named = names.is_some();
        let names = names.unwrap_or_else(|| (1..=width).map(|k| k.to_string()).collect());
        let column =
            |(k, name)| Column { name, role: Role::Coordinate, cells: Contents::InMatrix(k) };
        let columns = names.into_iter().enumerate().map(column).collect();
        Ok(Self { columns, matrix: Some(matrix), named, ..Self::default() })
    }

    /// An array of the shape (points), (points, d) or (times, points, d), in C's order.
    pub fn of_array(shape: &[usize], values: Vec<f64>) -> Reading<Self> {
        let (layers, rows, width) = match *shape {
            [rows] => (None, rows, 1),
            [rows, width] => (None, rows, width),
            [layers, rows, width] => (Some(layers), rows, width),
            _ => return Err(format!("points need the shape (count, dimension) or (times, count, dimension), not {shape:?}").into()),
        };
        let form = Form { layers, is_shaped: shape.len() > 1, ..Form::default() };
        let mut table = Self { form, ..Self::of_matrix(Matrix::Dense { width, values }, None)? };
        if layers.is_some() {
            let times = (0..table.rows()).map(|row| (row / rows) as f64).collect();
            table.annotate("time", Contents::numbers(times))?;
        }
        Ok(table)
    }

    /// A data frame, by the names and the cells of its index and of its columns.
    pub fn of_frame(
        index: Option<(String, Contents)>,
        columns: Vec<(String, Contents)>,
    ) -> Reading<Self> {
        let mut table = Self { named: true, ..Self::default() };
        index.into_iter().try_for_each(|(name, cells)| table.push(Role::Index, name, cells))?;
        columns
            .into_iter()
            .try_for_each(|(name, cells)| table.push(Role::of_name(&name), name, cells))?;
        Ok(table)
    }

    /// The same, with an index of this name.
    pub fn with_index(mut self, name: String, cells: Contents) -> Reading<Self> {
        self.push(Role::Index, name, cells).map(|()| self)
    }

    /// Adds a column that is never a coordinate unless it is asked for.
    pub(super) fn annotate(&mut self, name: &str, cells: Contents) -> Reading<()> {
        self.push(Role::Annotation, name.into(), cells)
    }

    pub(super) fn push(&mut self, role: Role, name: String, cells: Contents) -> Reading<()> {
        match cells.len() {
            Some(count) if self.columns.is_empty() || count == self.rows() => {
                self.columns.push(Column { name, role, cells: cells.with_plain_spaces() });
                Ok(())
            }
            count => {
                Err(format!("{name} has {} values for {} points", count.unwrap_or(0), self.rows())
                    .into())
            }
        }
    }

    pub(super) fn rows(&self) -> usize {
        let of_matrix = self.matrix.as_ref().map(|matrix| matrix.shape().0);
        of_matrix.or_else(|| self.columns.first()?.cells.len()).unwrap_or(0)
    }

    /// Names a cell as a spreadsheet or an editor would number it.
    pub(super) fn locate(&self, row: usize, column: &str) -> String {
        format!("row {}, column {column}", self.lines.get(row).unwrap_or(&(row + 1)))
    }

    /// The place of the column of this name, or else of the only one that has it in another case.
    pub(super) fn find(&self, name: &str) -> Reading<usize> {
        let places = |is_match: &dyn Fn(&str) -> bool| -> Vec<usize> {
            (0..self.columns.len()).filter(|&k| is_match(&self.columns[k].name)).collect()
        };
        let (mut found, lower) = (places(&|own| own == name), loosely(name));
        if found.is_empty() {
            found = places(&|own| loosely(own) == lower);
        }
        match found[..] {
            [place] => Ok(place),
            [] => Err(format!("it has no column {name}; it has {}", self.listing()).into()),
            _ => Err(format!("it has several columns named {name}").into()),
        }
    }

    /// The columns, for a message; but not a matrix's, which would hide the others.
    pub(super) fn listing(&self) -> String {
        let is_listed = |column: &&Column| {
            !column.name.is_empty() && (self.unread.is_empty() || column.role != Role::Coordinate)
        };
        let read = self.columns.iter().filter(is_listed).map(|column| &column.name);
        list(&read.chain(&self.unread).collect::<Vec<_>>())
    }

    /// A column's cells as numbers, with NaN for those that hold none.
    pub(super) fn values(&self, column: usize) -> Cow<'_, [f64]> {
        let parse = |cell: &String| match cell.trim() {
            "True" => 1.0,
            "False" => 0.0,
            cell => number(cell).unwrap_or(f64::NAN),
        };
        match (&self.columns[column].cells, &self.matrix) {
            (Contents::Numbers { values, .. }, _) => values.into(),
            (Contents::Text(cells), _) => cells.iter().map(parse).collect(),
            (Contents::InMatrix(k), matrix) => {
                matrix.as_ref().map_or(Vec::new(), |it| it.column(*k)).into()
            }
        }
    }

    /// A column's cells as text, which is empty where a number is missing.
    pub(super) fn text(&self, column: usize) -> Cow<'_, [String]> {
        let spell = |value: &f64| if value.is_nan() { String::new() } else { value.to_string() };
        match &self.columns[column].cells {
            Contents::Text(cells) => cells.into(),
            _ => self.values(column).iter().map(spell).collect(),
        }
    }

    /// A column's cells as finite numbers.
    pub(super) fn numbers(&self, column: usize) -> Reading<Cow<'_, [f64]>> {
        let (values, Column { name, cells, .. }) = (self.values(column), &self.columns[column]);
        let Some(row) = values.iter().position(|&value| is_unusable(value)) else {
            return Ok(values);
        };
        let spelling = match cells {
            Contents::Numbers { flaw: Some((at, spelling)), .. } if *at == row => Some(spelling),
            Contents::Text(cells) => Some(&cells[row]),
            _ => None,
        };
        let fault = match spelling {
            Some(cell) if is_missing(cell) => "the value is missing".to_owned(),
            Some(cell) => {
                format!("{:?} is not a number", cell.chars().take(40).collect::<String>())
            }
            None if values[row].is_nan() => "the value is missing, or NaN".to_owned(),
            None => out_of_range(values[row]),
        };
        Err(format!("{}: {fault}", self.locate(row, name)).into())
    }

    /// Whether a column is held as numbers.
    pub(super) fn is_numeric(&self, column: usize) -> bool {
        !matches!(self.columns[column].cells, Contents::Text(_))
    }

    /// Some distinct columns, if they all lie in its matrix.
    pub(super) fn take_matrix(&mut self, columns: &[usize]) -> Option<Matrix> {
        let place = |&column: &usize| match self.columns[column].cells {
            Contents::InMatrix(k) => Some(k),
            _ => None,
        };
        let places: Vec<usize> = columns.iter().map(place).collect::<Option<_>>()?;
        Some(self.matrix.take()?.select_columns(&places))
    }

    /// The given columns, which must be distinct and hold finite numbers.
    pub(super) fn into_matrix(mut self, columns: &[usize]) -> Reading<Matrix> {
        if let Some(matrix) = self.take_matrix(columns) {
            return match matrix.find(is_unusable) {
                Some((row, k, value)) => Err(format!(
                    "{}: {}",
                    self.locate(row, &self.columns[columns[k]].name),
                    out_of_range(value)
                )
                .into()),
                None => Ok(matrix),
            };
        }
        check_shape(self.rows() as u64, columns.len() as u64)?;
        let numbers =
            columns.iter().map(|&column| self.numbers(column)).collect::<Reading<Vec<_>>>()?;
        Ok(Matrix::of_columns(&numbers))
    }
}

fn is_unusable(value: f64) -> bool {
    value.is_nan() || value.abs() > MAX_COORDINATE
}

fn out_of_range(value: f64) -> String {
    format!("{value:?} is not a finite number within ±{MAX_COORDINATE:e}")
}

/// Refuses a declared shape before any memory is set aside for it.
pub(crate) fn check_shape(rows: u64, columns: u64) -> Reading<(usize, usize)> {
    if columns > MAX_DIMENSION as u64 || rows.saturating_mul(columns.max(1)) > MAX_VALUES as u64 {
        let limits = format!("{MAX_DIMENSION} columns and {MAX_VALUES} values");
        return Err(
            format!("{rows} rows of {columns} columns are past the limits of {limits}").into()
        );
    }
    Ok((rows as usize, columns as usize))
}

/// Refuses the declared shape of a sparse matrix.
pub(super) fn check_sparse_shape(shape: &[usize]) -> Reading<(usize, usize)> {
    let &[rows, width] = shape else { return Err(DAMAGED_SPARSE.into()) };
    Ok((check_shape(rows as u64, 1)?.0, check_shape(0, width as u64)?.1))
}

pub(super) const DAMAGED_SPARSE: &str = "its sparse matrix is damaged";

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
