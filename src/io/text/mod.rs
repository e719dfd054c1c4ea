//! Text tables, as Excel, R, pandas and NumPy save them.

mod header;
mod records;

use std::collections::HashSet;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use records::{Record, Records, SEPARATORS, find_separator};

use super::complaint::Reading;
use super::selection::{Selection, is_id_like};
use super::spelling::{
    are_numbers, could_be_thousands, number, unescape_formula, with_plain_spaces,
};
use super::table::{Column, Contents, Role, Table, check_shape};

/// The text in some bytes, with line feeds for line endings.
pub(super) fn decode(bytes: &[u8]) -> Reading<String> {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    let text = detector.guess(None, Utf8Detection::Allow).decode(bytes).0;
    if text.contains('\0') {
        return Err("it is not a text table, .npy, .npz, .parquet or .h5ad; save it as CSV".into());
    }
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    Ok(with_plain_spaces(if text.contains('\r') { text.replace('\r', "\n") } else { text }))
}

/// Values for `count` points. If they are all words, there is a header unless it would leave too few.
pub(super) fn parse_values(text: &str, selection: &Selection, count: usize) -> Reading<Table> {
    let last = text.trim().lines().last().unwrap_or_default();
    // A space may lie within `stem cell` or `day 3`. It parts cells between quotes, or beside a key.
    let lines = || text.trim().lines().skip(1).map(str::trim);
    let distinct = |word: fn(&str) -> Option<&str>| {
        lines().map(word).collect::<Option<HashSet<_>>>().map_or(0, |words| words.len())
    };
    let is_spaced = || {
        let [firsts, lasts] = [
            distinct(|line| Some(line.split_once(' ')?.0)),
            distinct(|line| Some(line.rsplit_once(' ')?.1)),
        ];
        lines().any(|line| line.contains("\" ") || line.contains(" \""))
            || (selection.time_column.is_some()
                && firsts > 0
                && text.trim().lines().all(|line| line.contains(' ')))
            || (firsts > 1
                && text
                    .split_whitespace()
                    .next()
                    .is_some_and(|it| !it.eq_ignore_ascii_case("cell") && is_id_like(it)))
            || (firsts > 1 && [firsts, lasts].contains(&lines().count()))
    };
    let parts = |&it: &u8| last.contains(char::from(it)) && (it != b' ' || is_spaced());
    let separator = SEPARATORS.into_iter().find(parts).unwrap_or(b',');
    let read = |header| split(text, separator, &Selection { header, ..selection.clone() }, true);
    let as_words = || {
        read(Some(true))
            .and_then(|it| if it.rows() + 1 == count { read(Some(false)) } else { Ok(it) })
    };
    match last.split(char::from(separator)).any(|cell| number(cell.trim()).is_some()) {
        // Some labels may be numbers, and others not.
        true => parse(text, selection).or_else(|complaint| as_words().or(Err(complaint))),
        false => as_words(),
    }
}

pub(super) fn parse(text: &str, selection: &Selection) -> Reading<Table> {
    split(text, find_separator(text), selection, false)
}

fn split(text: &str, separator: u8, selection: &Selection, are_words: bool) -> Reading<Table> {
    let mut records = Records::new(text, separator);
    let top = header::read_top(text, separator, &mut records, selection.header, are_words)?;
    check_shape(1, top.width as u64)?;
    let named = top.names.is_some();
    let names = top.names.unwrap_or_else(|| (1..=top.width).map(|k| k.to_string()).collect());
    let rows: Vec<Vec<&str>> = top.rows.iter().map(|row| row.cells().collect()).collect();
    let column = |(k, name): (usize, String)| {
        let sample = rows.iter().filter_map(|row| row.get(k).copied());
        new_column(name, sample, selection)
    };
    let columns = names.into_iter().enumerate().map(column).collect();
    let mut builder =
        Builder { table: Table { columns, named, ..Table::default() }, marks: Marks::default() };
    top.rows.iter().try_for_each(|row| builder.push(row))?;
    let mut record = Record::default();
    while records.advance(&mut record)? {
        builder.push(&record)?;
    }
    builder.marks.check(separator)?;

    let mut table = builder.table;
    // A separator at the end of each line leaves a column of nothing.
    table.columns.retain(|column| {
        let is_blank =
            matches!(&column.cells, Contents::Text(cells) if cells.iter().all(String::is_empty));
        !(is_blank && (column.name.is_empty() || !named))
    });
    refuse_totals(&table)?;
    let is_between_rows =
        |line: &usize| table.lines.first() < Some(line) && Some(line) < table.lines.last();
    table.empty_rows = records.empty_rows.into_iter().filter(is_between_rows).collect();
    Ok(table)
}

/// A spreadsheet's closing rows of totals would pass for points.
fn refuse_totals(table: &Table) -> Reading<()> {
    const WORDS: [&str; 6] = ["total", "totals", "grand total", "sum", "mean", "average"];
    for column in &table.columns {
        let Contents::Text(cells) = &column.cells else { continue };
        let is_summary = |&row: &usize| {
            WORDS.contains(&cells[row].to_lowercase().as_str())
                && cells.iter().filter(|cell| **cell == cells[row]).count() == 1
        };
        if let Some(row) = (cells.len().saturating_sub(8)..cells.len()).find(is_summary) {
            return Err(format!(
                "{}: {:?} marks a summary, not a point; remove such rows",
                table.locate(row, &column.name),
                cells[row]
            )
            .into());
        }
    }
    Ok(())
}

/// An empty column, of numbers if most of the sampled cells were meant as numbers.
fn new_column<'a>(
    name: String,
    sample: impl Iterator<Item = &'a str> + Clone,
    selection: &Selection,
) -> Column {
    let is_blank =
        sample.clone().all(str::is_empty) && (name.is_empty() || name.parse::<usize>().is_ok());
    let has_labels =
        selection.may_hold_times(&name) && sample.clone().any(|cell| number(cell).is_none());
    let is_text = selection.is_text_column(&name) || has_labels || !are_numbers(sample) || is_blank;
    Column {
        role: Role::of_name(&name),
        name,
        cells: if is_text { Contents::Text(Vec::new()) } else { Contents::numbers(Vec::new()) },
    }
}

struct Builder {
    table: Table,
    marks: Marks,
}

impl Builder {
    fn push(&mut self, record: &Record) -> Reading<()> {
        let (row, width) = (self.table.lines.len(), self.table.columns.len());
        check_shape(row as u64 + 1, width as u64)?;
        self.table.lines.push(record.line);
        let mut cells = record.cells();
        for (k, column) in self.table.columns.iter_mut().enumerate() {
            let cell = match (cells.next(), column.name.is_empty() && k > 0) {
                (Some(cell), _) => cell,
                (None, true) => "",
                (None, false) => {
                    let place = format!("row {}, column {}", record.line, column.name);
                    return Err(format!("{place}: the row ends after {k} of {width} cells").into());
                }
            };
            match &mut column.cells {
                Contents::InMatrix(_) => {}
                Contents::Text(cells) => cells.push(unescape_formula(cell).to_owned()),
                Contents::Numbers { values, flaw } => {
                    let value = number(cell);
                    match value {
                        Some(_) => self.marks.note(cell, record.line, &column.name),
                        None => drop(flaw.get_or_insert_with(|| (row, cell.to_owned()))),
                    }
                    values.push(value.unwrap_or(f64::NAN));
                }
            }
        }
        if cells.any(|cell| !cell.is_empty()) {
            let (place, count) =
                (format!("row {}, column {}", record.line, width + 1), record.width());
            return Err(format!("{place}: the row has {count} cells, not {width}").into());
        }
        Ok(())
    }
}

/// The first number with a point and the first with a comma, to catch separators of thousands.
#[derive(Default)]
struct Marks {
    point: Option<String>,
    comma: Option<String>,
    comma_is_decimal: bool,
}

impl Marks {
    fn note(&mut self, cell: &str, line: usize, column: &str) {
        let place = || format!("row {line}, column {column} has {cell}");
        match cell.bytes().find(|byte| matches!(byte, b'.' | b',')) {
            Some(b'.') => drop(self.point.get_or_insert_with(place)),
            Some(_) => {
                self.comma.get_or_insert_with(place);
                self.comma_is_decimal = self.comma_is_decimal || !could_be_thousands(cell);
            }
            None => {}
        }
    }

    fn check(&self, separator: u8) -> Reading<()> {
        let advice = "save it with one decimal mark and no thousands separators";
        match (&self.point, &self.comma) {
            (Some(point), Some(comma)) => Err(format!("{comma}, but {point}; {advice}").into()),
            (_, Some(comma)) if !self.comma_is_decimal && separator != b';' => {
                Err(format!("{comma}, where the comma could mark decimals or thousands; {advice}")
                    .into())
            }
            _ => Ok(()),
        }
    }
}
