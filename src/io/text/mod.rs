//! Text tables, as Excel, R, pandas and NumPy save them.

pub(super) mod cells;
mod header;
mod records;

use std::io::{self, Read};
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use flate2::read::MultiGzDecoder;

use super::table::{Cells, Column, MAX_BYTES, Reading, Role, Table, check_shape, unpacked_limit};
use super::{Selection, extension};
use cells::{could_be_thousands, is_meant_as_number, is_missing, number, unescape_formula};
use records::{Record, Records, find_separator};

pub(super) fn read(path: &Path, selection: &Selection) -> Reading<Table> {
    let file = std::fs::File::open(path)?;
    if file.metadata()?.len() > MAX_BYTES {
        return Err(
            format!("it is past the limit of {MAX_BYTES} bytes for text; save it as .npy").into()
        );
    }
    let mut bytes = Vec::new();
    file.take(MAX_BYTES).read_to_end(&mut bytes)?;
    if extension(path) == "gz" {
        bytes = unpack(&bytes)?;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes, true);
    let mut text = detector.guess(None, Utf8Detection::Allow).decode(&bytes).0;
    if text.contains('\0') {
        return Err(
            "it is not a text table, .npy, .npz, .parquet or .h5ad; save it as one, such as CSV"
                .into(),
        );
    }
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n").into();
    }
    parse(text.trim_start_matches('\u{feff}'), selection)
}

/// Measures before it keeps anything, so that an oversized file costs no memory.
fn unpack(packed: &[u8]) -> Reading<Vec<u8>> {
    let limit = unpacked_limit(packed.len() as u64);
    let size = io::copy(&mut MultiGzDecoder::new(packed).take(limit + 1), &mut io::sink())
        .map_err(|cause| format!("it is cut off or not gzip data: {cause}"))?;
    if size > limit {
        return Err(
            format!("it unpacks to more than the limit of {limit} bytes; unpack it first").into()
        );
    }
    let mut bytes = Vec::with_capacity(size as usize);
    MultiGzDecoder::new(packed).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(super) fn parse(text: &str, selection: &Selection) -> Reading<Table> {
    let separator = find_separator(text);
    let mut records = Records::new(text, separator);
    let top = header::read_top(text, separator, &mut records, selection.header)?;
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
            matches!(&column.cells, Cells::Text(cells) if cells.iter().all(String::is_empty));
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
        let Cells::Text(cells) = &column.cells else { continue };
        let is_summary = |&row: &usize| {
            WORDS.contains(&cells[row].to_lowercase().as_str())
                && cells.iter().filter(|cell| **cell == cells[row]).count() == 1
        };
        if let Some(row) = (cells.len().saturating_sub(8)..cells.len()).find(is_summary) {
            return Err(format!(
                "{}: {:?} marks a summary, not a point; remove such rows",
                table.locate(row, column),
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
    let present = sample.clone().filter(|cell| !is_missing(cell));
    let numbers = present.clone().filter(|cell| is_meant_as_number(cell)).count();
    let is_blank =
        sample.clone().all(str::is_empty) && (name.is_empty() || name.parse::<usize>().is_ok());
    let is_text = selection.is_text_column(&name) || 2 * numbers < present.count() || is_blank;
    Column {
        role: Role::of_name(&name),
        name,
        cells: if is_text { Cells::Text(Vec::new()) } else { Cells::numbers(Vec::new()) },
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
                    let (line, name) = (record.line, &column.name);
                    return Err(format!(
                        "row {line}, column {name}: the row ends after {k} of {width} cells"
                    )
                    .into());
                }
            };
            match &mut column.cells {
                Cells::Text(cells) => cells.push(unescape_formula(cell).to_owned()),
                Cells::Numbers { values, flaw } => {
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
            let (line, count) = (record.line, record.width());
            return Err(format!(
                "row {line}, column {}: the row has {count} cells, not {width}",
                width + 1
            )
            .into());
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
