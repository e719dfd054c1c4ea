//! Telling titles, the header and the first row of data apart.

use std::collections::HashSet;

use super::records::{Record, Records, is_comment};
use crate::Advice;
use crate::Value::Flag;
use crate::io::complaint::Reading;
use crate::io::spelling::{is_missing, number, unescape_formula};

/// Rows read ahead to settle the layout. More are, while none has had a number.
const LOOKAHEAD: usize = 200;

/// The top of a table.
pub(super) struct Top {
    /// The header's cells, with an empty name put in for R's row names.
    pub names: Option<Vec<String>>,
    pub width: usize,
    /// The rows of data that were read ahead.
    pub rows: Vec<Record>,
}

/// `header` is the user's word on whether there is one. In a table that `is_all_words`, numbers do not mark the data.
pub(super) fn read_top(
    text: &str,
    separator: u8,
    records: &mut Records,
    header: Option<bool>,
    is_all_words: bool,
) -> Reading<Top> {
    let (mut rows, mut record) = (Vec::new(), Record::default());
    let mut seeks_numbers = header.is_none();
    while (rows.len() < LOOKAHEAD || seeks_numbers) && records.advance(&mut record)? {
        seeks_numbers &= numbers_in(&record) == 0;
        rows.push(record.clone());
    }
    let numeric = rows.iter().filter(|row| is_all_words || numbers_in(row) > 0);
    let mut widths: Vec<usize> = numeric.map(Record::width).collect();
    widths.sort_unstable();
    let width = *widths.get(widths.len() / 2).ok_or("it holds no numbers")?;

    let filled_in = |row: &Record| row.cells().filter(|cell| !cell.is_empty()).count();
    // A separator at the end of each line leaves every row one short.
    let fullest = rows.iter().map(filled_in).max().unwrap_or(0).min(width);
    let is_data = |row: &Record| {
        let starts_with_word = row.cells().next().is_some_and(|cell| number(cell).is_none());
        let filled = filled_in(row);
        // A short or lone row such as `Experiment 12` is a title, but only above a header.
        let stands_apart = || rows.iter().all(|next| next.line != row.line + 1);
        let is_title = || {
            starts_with_word
                && !is_all_words
                && (filled < width || stands_apart())
                && rows.iter().any(|r| r.line > row.line && numbers_in(r) == 0)
        };
        let is_filled = if is_all_words { filled == fullest } else { numbers_in(row) > 0 };
        (is_filled && !is_title()) || row.cells().all(is_missing)
    };
    let first = rows.iter().position(is_data).ok_or("it holds no rows of numbers")?;
    let mut rows_of_data = rows.split_off(first - valueless_rows(&rows[..first], &rows[first]));
    let mut names = header_above(&rows, width)?.filter(|_| header != Some(false));
    if names.is_none() && header.map_or_else(|| is_numeric_header(&rows_of_data), Ok)? {
        names = Some(names_in(&rows_of_data.remove(0)));
    } else if names.is_none() && header.is_none() {
        names = commented_header(text, separator, &rows_of_data[0]);
    }
    if let Some(names) = names.as_mut().filter(|names| names.len() + 1 == width) {
        let is_digits =
            |cell: &str| cell.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
        if separator == b','
            && width == 2
            && rows_of_data.iter().all(|row| row.cells().all(is_digits))
        {
            return Err(
                "its commas could be decimal commas or separators; save it with decimal points"
                    .into(),
            );
        }
        names.insert(0, String::new());
    }
    Ok(Top { width: names.as_ref().map_or(width, Vec::len), names, rows: rows_of_data })
}

fn numbers_in(row: &Record) -> usize {
    row.cells().filter(|cell| number(cell).is_some()).count()
}

/// How many of the rows `above` the `first` with numbers are data too: those below a header that lack just its numbers.
fn valueless_rows(above: &[Record], first: &Record) -> usize {
    let lacks = |row: &Record| {
        let mut cells = row.cells().zip(first.cells());
        row.width() == first.width()
            && cells.all(|(own, below)| is_missing(own) || number(below).is_none())
    };
    let header = above
        .iter()
        .rposition(|row| !lacks(row))
        .filter(|&k| numbers_in(first) > 0 && above[k].width() + 1 >= first.width());
    header.map_or(0, |k| above.len() - 1 - k)
}

fn names_in(row: &Record) -> Vec<String> {
    row.cells().map(|cell| unescape_formula(cell).to_owned()).collect()
}

/// The header among the rows of words above the data. The rest of them are titles.
fn header_above(rows: &[Record], width: usize) -> Reading<Option<Vec<String>>> {
    let filled = |row: &Record| row.cells().filter(|cell| !cell.is_empty()).count();
    let Some((last, above)) = rows.split_last() else { return Ok(None) };
    // Trackers and loggers put a row of units, and perhaps longer names, under the header.
    let is_unit = |cell: &str| {
        cell.is_empty() || (cell.starts_with(['(', '[']) && cell.ends_with([')', ']']))
    };
    let full = above.iter().rev().take_while(|row| row.width() == width && 2 * filled(row) > width);
    // Of two such rows, the first could be a title.
    if let Some(first) =
        full.clone().last().filter(|_| full.count() != 2 && last.cells().all(is_unit))
    {
        return Ok(Some(names_in(first)));
    }
    if let Some(previous) =
        above.last().filter(|row| filled(row) == width && row.line + 1 == last.line)
    {
        let (first, second) = (previous.line, last.line);
        return Err(format!(
            "rows {first} and {second} both hold words where a header or numbers belong; keep one row of names"
        )
        .into());
    }
    let is_title = filled(last) == 1
        && width > 1
        && last.cells().next().is_some_and(|cell| !cell.is_empty())
        && (width > 2
            || last.width() == width
            || last.cells().any(|cell| cell.contains([' ', '='])));
    Ok((!is_title && last.width() + 1 >= width).then(|| names_in(last)))
}

/// Whether the first row, which holds numbers, is a header all the same: pandas names columns 0, 1, 2.
fn is_numeric_header(rows: &[Record]) -> Reading<bool> {
    let [first, rest @ ..] = rows else { return Ok(false) };
    let Some(second) = rest.first() else { return Ok(false) };
    let above_numbers = || {
        first.cells().zip(second.cells()).filter(|pair| number(pair.1).is_some()).map(|pair| pair.0)
    };
    let numerals: Vec<&str> = above_numbers().filter(|cell| number(cell).is_some()).collect();
    let are_distinct_integers = numerals.iter().all(|cell| cell.parse::<u32>().is_ok())
        && numerals.iter().collect::<HashSet<_>>().len() == numerals.len();
    if numerals.is_empty() || !are_distinct_integers {
        return Ok(false);
    }
    let count_up = numerals.iter().enumerate().all(|(k, cell)| *cell == k.to_string());
    let is_index = |(k, row): (usize, &Record)| {
        row.cells()
            .next()
            .is_some_and(|cell| number(cell).is_none_or(|n| n == k as f64 || n == k as f64 + 1.0))
    };
    let has_index =
        first.cells().next() == Some("") && (count_up || rest.iter().enumerate().all(is_index));
    let has_words = above_numbers().any(|cell| number(cell).is_none() && !is_missing(cell));
    if has_index || (count_up && has_words && numerals.len() > 1) {
        return Ok(true);
    }
    // pandas writes every float with a point, so a bare integer further down means typed data.
    let is_typed = rest.iter().any(|row| row.cells().any(|cell| cell.parse::<i64>().is_ok()));
    let is_long = rest.len() * numerals.len() >= 40;
    if !count_up && (is_typed || !is_long) {
        return Ok(false);
    }
    match (numerals.len(), is_typed, is_long) {
        (_, true, false) | (1, true, _) | (1, _, false) => Ok(false),
        (2.., false, true) if count_up => Ok(true),
        _ => {
            let advice =
                Advice::new(format!("row {} could be column names or a point", first.line));
            Err(advice.pass("header", Flag(true), "").pass("header", Flag(false), "").into())
        }
    }
}

/// NumPy writes its header as a comment on the line above the data.
fn commented_header(text: &str, separator: u8, first: &Record) -> Option<Vec<String>> {
    let line = text
        .lines()
        .take(first.line - 1)
        .filter(|line| !line.trim().is_empty())
        .last()
        .filter(|line| is_comment(line))?;
    let mut record = Record::default();
    Records::new(line.trim_start_matches(['#', ' ']), separator).advance(&mut record).ok()?;
    (record.width() == first.width() && numbers_in(&record) == 0).then(|| names_in(&record))
}
