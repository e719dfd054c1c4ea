//! Splitting text into rows of cells.

use csv::{Reader, ReaderBuilder, StringRecord};

use crate::io::complaint::Reading;
use crate::io::spelling::{is_meant_as_number, number};

/// In order of preference.
pub(super) const SEPARATORS: [u8; 5] = *b"\t;,| ";
/// Lines looked at to find the separator.
const SAMPLE: usize = 40;

/// A row that is neither blank nor a comment.
#[derive(Clone, Default)]
pub(super) struct Record {
    pub line: usize,
    raw: StringRecord,
    spaced: bool,
}

impl Record {
    pub fn cells(&self) -> impl Iterator<Item = &str> {
        // Columns aligned by spaces have runs of them in between.
        self.raw.iter().filter(|cell| !(self.spaced && cell.is_empty())).map(str::trim)
    }

    pub fn width(&self) -> usize {
        self.cells().count()
    }
}

pub(super) struct Records<'a> {
    text: &'a str,
    reader: Reader<&'a [u8]>,
    separator: u8,
    /// The lines that hold separators alone: a spreadsheet's blank rows, or pandas' rows of NaN.
    pub empty_rows: Vec<usize>,
}

impl<'a> Records<'a> {
    /// `text` has line feeds for line endings.
    pub fn new(text: &'a str, separator: u8) -> Self {
        let reader = ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(separator)
            .from_reader(text.as_bytes());
        Self { text, reader, separator, empty_rows: Vec::new() }
    }

    /// Reads the next row into `record`, and says whether there was one.
    pub fn advance(&mut self, record: &mut Record) -> Reading<bool> {
        loop {
            let start = self.reader.position().clone();
            if !self.reader.read_record(&mut record.raw)? {
                return Ok(false);
            }
            let source = &self.text[start.byte() as usize..self.reader.position().byte() as usize];
            let row = source.trim_start_matches('\n');
            (record.line, record.spaced) =
                (start.line() as usize + source.len() - row.len(), self.separator == b' ');
            // An unclosed quote would swallow the rows after it.
            if row.trim_end().contains('\n') && row.matches('"').count() % 2 == 1 {
                return Err(format!("row {}: a quote is never closed", record.line).into());
            }
            if record.cells().all(str::is_empty) {
                self.empty_rows.extend((!row.trim().is_empty()).then_some(record.line));
                continue;
            }
            // With numbers after it, a `#` is an ID, or Excel's `####` for a narrow column.
            let has_numbers =
                !record.spaced && record.cells().skip(1).any(|cell| number(cell).is_some());
            if has_numbers || !is_comment(row) {
                return Ok(true);
            }
        }
    }
}

/// `#` and a space. Without the space it could be an ID, or Excel's `#N/A`.
pub(super) fn is_comment(line: &str) -> bool {
    line.trim_start()
        .strip_prefix('#')
        .is_some_and(|rest| rest.chars().next().is_none_or(|c| c.is_whitespace() || c == '#'))
}

/// The separator under which the last lines hold the largest share of numbers; or if they hold few, one that they all have.
pub(super) fn find_separator(text: &str) -> u8 {
    let lines = text.lines().rev().filter(|line| !line.trim().is_empty() && !is_comment(line));
    let sample = lines.take(SAMPLE).collect::<Vec<_>>().join("\n");
    let share_of_numbers = |separator: u8| {
        let (mut records, mut record) = (Records::new(&sample, separator), Record::default());
        let (mut rows, mut split_rows, mut cells, mut numbers) = (0, 0, 0, 0);
        while records.advance(&mut record).unwrap_or(false) {
            let filled = || record.cells().filter(|cell| !cell.is_empty());
            // Tabs and semicolons are no accident, even between numbers that are spelled wrongly.
            let is_number = |cell: &&str| {
                number(cell).is_some() || (b"\t;".contains(&separator) && is_meant_as_number(cell))
            };
            let count = filled().filter(is_number).count();
            if count > 0 {
                (rows, split_rows) = (rows + 1, split_rows + usize::from(record.width() > 1));
                (cells, numbers) = (cells + filled().count(), numbers + count);
            }
        }
        // A separator that leaves most rows without a number is no separator.
        let holds = 2 * split_rows > rows && 4 * rows >= sample.lines().count();
        if holds { numbers as f64 / cells as f64 } else { 0.0 }
    };
    let shares = SEPARATORS.map(share_of_numbers);
    let best = crate::numeric::max(&shares);
    let is_in_all =
        |&it: &u8| it != b' ' && sample.lines().all(|line| line.contains(char::from(it)));
    let chosen = (0..SEPARATORS.len())
        .find(|&k| shares[k] == best && (best > 0.0 || is_in_all(&SEPARATORS[k])));
    SEPARATORS[chosen.unwrap_or(0)]
}
