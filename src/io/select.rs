//! Which columns of a table are what.

use std::collections::HashSet;
use std::path::PathBuf;

use super::list;
use super::table::{Cells, Column, Reading, Role, Table};
use super::text::cells::{is_missing, number};
use crate::MAX_COORDINATE;

/// How to read a file of points. The default finds the coordinates by itself.
///
/// A column goes by its name or, in a file without names, by its position from 1.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// The coordinates. By default, all columns of numbers but an index, `path`, `time` and `id`.
    pub columns: Option<Vec<String>>,
    /// How a model's own points were read, which is followed where the other fields are silent.
    pub expected: Origin,
    /// Columns that are never coordinates unless `columns` says so.
    pub ignored: Vec<String>,
    /// The IDs. By default `id`, or else the first column of text whose cells all differ.
    pub id_column: Option<String>,
    /// Labels, such as cell types.
    pub label_column: Option<String>,
    /// Where the weights are.
    pub weights: Option<Weights>,
    /// The times. By default `time`, if there is such a column; `none` pools all rows.
    pub time_column: Option<String>,
    /// In an .h5ad file, an `obsm` entry or `X`: by default `X_pca`, or `X` if there is no `obsm`.
    /// In an .npz archive, the array.
    pub embedding: Option<String>,
    /// Whether a text table has a header. By default that is worked out.
    pub header: Option<bool>,
}

/// How the points of a model were read, so that more points for it can be read in the same way.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Origin {
    /// The names of the coordinates.
    pub columns: Option<Vec<String>>,
    /// The AnnData embedding, if one was named.
    pub embedding: Option<String>,
    /// The column of times, if one was named.
    pub time_column: Option<String>,
}

/// Where the weights of a file's points are.
#[derive(Clone, Debug)]
pub enum Weights {
    /// In a column of the same file.
    Column(String),
    /// In the column of this name, or else in the file of this name, one number per point.
    ColumnOrFile(PathBuf),
}

impl Weights {
    /// The name of the column that they are in, or may be in.
    pub(super) fn column(&self) -> Option<&str> {
        match self {
            Self::Column(column) => Some(column),
            Self::ColumnOrFile(column) => column.to_str(),
        }
    }
}

impl Selection {
    /// Whether a column could play any part.
    pub(super) fn mentions(&self, name: &str) -> bool {
        let weights = self.weights.as_ref().and_then(Weights::column);
        let is_coordinate = self.columns.iter().flatten().any(|column| column == name);
        is_coordinate
            || self.is_text_column(name)
            || is_time_like(name)
            || [weights, self.time_column.as_deref(), self.expected.time_column.as_deref()]
                .contains(&Some(name))
    }

    /// Whether a column must keep its spelling, as the ID `007` must.
    pub(super) fn is_text_column(&self, name: &str) -> bool {
        let is_coordinate = self.columns.iter().flatten().any(|column| column == name);
        let is_named = [&self.id_column, &self.label_column]
            .iter()
            .any(|column| column.as_deref() == Some(name));
        !is_coordinate && (is_named || name.eq_ignore_ascii_case("id"))
    }
}

/// Whether a column's name suggests that it holds times.
fn is_time_like(name: &str) -> bool {
    const NAMES: [&str; 10] = [
        "time",
        "times",
        "day",
        "days",
        "timepoint",
        "timepoints",
        "hour",
        "hours",
        "week",
        "weeks",
    ];
    NAMES.contains(&name.to_lowercase().replace(['_', '.', ' '], "").as_str())
}

impl Table {
    pub(super) fn find(&self, name: &str) -> Reading<&Column> {
        match self.columns.iter().filter(|column| column.name == name).collect::<Vec<_>>()[..] {
            [column] => Ok(column),
            [] => {
                let is_listed =
                    |column: &&Column| self.unread.is_empty() || column.role != Role::Coordinate;
                let read = self.columns.iter().filter(is_listed).map(|column| &column.name);
                Err(format!(
                    "it has no column {name}; it has {}",
                    list(&read.chain(&self.unread).collect::<Vec<_>>())
                )
                .into())
            }
            _ => Err(format!("it has several columns named {name}").into()),
        }
    }

    /// The column of the given name, or else the one called `usual`, in any case, if there is one.
    fn named_or_usual(
        &self,
        name: Option<&str>,
        usual: &str,
        selection: &Selection,
    ) -> Reading<Option<&Column>> {
        let is_free =
            |column: &&Column| !selection.columns.iter().flatten().any(|name| *name == column.name);
        let is_usual = |column: &&Column| {
            column.role != Role::Coordinate && column.name.eq_ignore_ascii_case(usual)
        };
        Ok(match name {
            Some(name) => Some(self.find(name)?),
            None => self.columns.iter().filter(is_free).find(is_usual),
        })
    }

    pub(super) fn time_column(&self, selection: &Selection) -> Reading<Option<&Column>> {
        if selection.time_column.as_deref() == Some("none") {
            return Ok(None);
        }
        let expected =
            selection.expected.time_column.as_deref().filter(|name| self.find(name).is_ok());
        let times =
            self.named_or_usual(selection.time_column.as_deref().or(expected), "time", selection)?;
        let is_coordinate = |column: &Column| {
            column.role == Role::Coordinate
                || [&selection.columns, &selection.expected.columns]
                    .into_iter()
                    .flatten()
                    .flatten()
                    .any(|name| *name == column.name)
        };
        let is_suspect = |column: &&Column| {
            is_time_like(&column.name)
                && !is_coordinate(column)
                && column.text().windows(2).any(|pair| pair[0] != pair[1])
        };
        match self.columns.iter().find(is_suspect) {
            Some(Column { name, .. }) if times.is_none() => Err(format!(
                "column {name} seems to hold several times; pass --time-column {name}, or --time-column none to pool them"
            ).into()),
            _ => Ok(times),
        }
    }

    pub(super) fn id_column(&self, selection: &Selection) -> Reading<Option<&Column>> {
        let is_unique_text = |column: &&Column| match &column.cells {
            Cells::Text(cells) => cells.iter().collect::<HashSet<_>>().len() == cells.len(),
            Cells::Numbers { .. } => false,
        };
        let named = self.named_or_usual(selection.id_column.as_deref(), "id", selection)?;
        Ok(named.or_else(|| self.columns.iter().find(is_unique_text)))
    }

    /// The coordinate columns, none of which is among `taken`.
    pub(super) fn coordinates(
        &self,
        selection: &Selection,
        taken: &[&Column],
    ) -> Reading<Vec<&Column>> {
        let find_all = |names: &[String]| {
            names.iter().map(|name| self.find(name)).collect::<Reading<Vec<_>>>()
        };
        if let Some(names) = &selection.columns {
            if names.iter().collect::<HashSet<_>>().len() < names.len() {
                return Err(format!("the columns {} name one column twice", list(names)).into());
            }
            return find_all(names);
        }
        if let Some(Ok(columns)) =
            selection.expected.columns.as_deref().filter(|_| self.named).map(find_all)
        {
            return Ok(columns);
        }
        let is_reserved =
            |name: &str| ["path", "id"].iter().any(|word| name.eq_ignore_ascii_case(word));
        let is_candidate = |column: &&Column| match (column.role, &column.cells) {
            _ if selection.ignored.contains(&column.name) => false,
            _ if taken.iter().any(|other| std::ptr::eq(*other, *column)) => false,
            (Role::Coordinate, _) => true,
            (Role::Unknown, Cells::Numbers { .. }) => {
                !is_reserved(&column.name) && !is_time_like(&column.name)
            }
            _ => false,
        };
        let columns: Vec<&Column> = self.columns.iter().filter(is_candidate).collect();
        if columns.is_empty() {
            return Err("it has no columns of numbers to take as coordinates".into());
        }
        self.refuse_doubtful(&columns)?;
        Ok(columns)
    }

    /// Refuses to guess about columns that may or may not be coordinates.
    fn refuse_doubtful(&self, columns: &[&Column]) -> Reading<()> {
        let has_fractions =
            |column: &Column| column.values().iter().any(|value| value.fract().abs() > 0.0);
        let advice = "list the coordinates with --columns";
        if self.columns.iter().any(|column| column.role == Role::Index && has_fractions(column)) {
            return Err(
                format!("a column of fractions is named as an index is, or not at all; rename it, or {advice}").into()
            );
        }
        let (any_fractions, mut seen) =
            (columns.iter().any(|column| has_fractions(column)), HashSet::new());
        for column in columns.iter().filter(|column| column.role == Role::Unknown) {
            let (name, values) = (&column.name, column.values());
            let is_whole = values.iter().all(|value| value.fract() == 0.0);
            if any_fractions && is_whole && values.iter().any(|value| *value != values[0]) {
                let doubt = "holds whole numbers beside columns of fractions, so it may be a batch or a cluster";
                return Err(format!("column {name} {doubt}; {advice}").into());
            }
            if ["weight", "weights"].contains(&name.to_lowercase().as_str()) {
                return Err(format!(
                    "column {name} may hold weights; name it with --weight-column, or {advice}"
                )
                .into());
            }
            if !seen.insert(name) {
                return Err(format!("it has several columns named {name}").into());
            }
        }
        Ok(())
    }

    /// A column of times. Text such as `day 3` or `E8.5` counts, if the cells differ only in the number.
    pub(super) fn times(&self, column: &Column) -> Reading<Vec<f64>> {
        // A float32 0.1 is to be typed as 0.1, and not with the digits that widening adds.
        let as_typed = |time: f64| {
            if time.fract() != 0.0 && f64::from(time as f32) == time {
                (time as f32).to_string().parse().unwrap_or(time)
            } else {
                time
            }
        };
        let Cells::Text(cells) = &column.cells else {
            return Ok(self.numbers(column)?.into_iter().map(as_typed).collect());
        };
        let first = cells.first().map_or("", String::as_str);
        let prefix = &first
            [..first.find(|c: char| !(c.is_alphabetic() || c == ' ' || c == '_')).unwrap_or(0)];
        let suffix =
            &first[first.trim_end_matches(|c: char| c.is_alphabetic() || c == ' ').len()..];
        let bare = |cell: &String| {
            number(
                cell.strip_prefix(prefix)?
                    .strip_suffix(suffix)
                    .filter(|bare| !bare.starts_with('-'))?,
            )
            .filter(|time| time.is_finite())
        };
        cells
            .iter()
            .map(bare)
            .collect::<Option<Vec<f64>>>()
            .map_or_else(|| self.numbers(column), Ok)
    }

    /// A column's cells as finite numbers.
    pub(super) fn numbers(&self, column: &Column) -> Reading<Vec<f64>> {
        let values = match &column.cells {
            Cells::Numbers { values, .. } => values.clone(),
            Cells::Text(cells) => {
                cells.iter().map(|cell| number(cell.trim()).unwrap_or(f64::NAN)).collect()
            }
        };
        let Some(row) =
            values.iter().position(|value| value.is_nan() || value.abs() > MAX_COORDINATE)
        else {
            return Ok(values);
        };
        let spelling = match &column.cells {
            Cells::Numbers { flaw, .. } => {
                flaw.as_ref().filter(|flaw| flaw.0 == row).map(|flaw| &flaw.1)
            }
            Cells::Text(cells) => Some(&cells[row]),
        };
        let fault = match spelling {
            Some(cell) if is_missing(cell) => "the value is missing".to_owned(),
            Some(cell) => {
                format!("{:?} is not a number", cell.chars().take(40).collect::<String>())
            }
            None => format!("{:?} is not a finite number within ±{MAX_COORDINATE:e}", values[row]),
        };
        Err(format!("{}: {fault}", self.locate(row, column)).into())
    }
}

impl Column {
    fn values(&self) -> &[f64] {
        match &self.cells {
            Cells::Numbers { values, .. } => values,
            Cells::Text(_) => &[],
        }
    }

    pub(super) fn text(&self) -> Vec<String> {
        match &self.cells {
            Cells::Numbers { values, .. } => values.iter().map(f64::to_string).collect(),
            Cells::Text(cells) => cells.clone(),
        }
    }
}

pub(super) fn names(columns: &[&Column]) -> String {
    list(
        &columns
            .iter()
            .map(|column| if column.name.is_empty() { "(unnamed)" } else { &column.name })
            .collect::<Vec<_>>(),
    )
}
