//! What the text of one cell means.

use std::borrow::Cow;

/// A number, with a decimal point or a decimal comma. NaN and infinity count as numbers here.
pub(super) fn number(cell: &str) -> Option<f64> {
    // Word processors turn the hyphen into a true minus sign.
    let respelled = || cell.replacen(',', ".", 1).replace('−', "-").parse().ok();
    cell.parse().ok().or_else(|| respelled().filter(|_| !cell.ends_with(',')))
}

/// Whether this is how Excel, R, pandas or a person leaves a value out.
pub(super) fn is_missing(cell: &str) -> bool {
    const SPELLINGS: [&str; 12] =
        ["", "na", "n/a", "#n/a", "<na>", "null", "none", "-", "?", "#div/0!", "#value!", "#num!"];
    SPELLINGS.iter().any(|spelling| cell.eq_ignore_ascii_case(spelling))
}

/// Whether the cell is a number, or was surely meant as one, like `1,234.5`, `12%` or `3 mm`.
pub(super) fn is_meant_as_number(cell: &str) -> bool {
    let before_unit =
        cell.split_once(' ').filter(|(_, unit)| unit.len() <= 3).map_or(cell, |parts| parts.0);
    let is_dotted_date =
        matches!(cell.split('.').collect::<Vec<_>>()[..], [_, month, _] if month.len() < 3);
    let is_date_or_time =
        cell.matches(['-', '/']).count() > 1 || cell.contains(':') || is_dotted_date;
    let has_only_digits = before_unit.contains(|c: char| c.is_ascii_digit())
        && !before_unit.contains(|c: char| c.is_alphabetic() || c == '_' || c == '#');
    let is_code = cell.trim_start_matches('-').contains('-');
    number(cell).is_some() || (has_only_digits && !is_date_or_time && !is_code)
}

/// Whether the comma in a number could as well separate thousands, as in `1,234`.
pub(super) fn could_be_thousands(cell: &str) -> bool {
    cell.trim_start_matches(['-', '+']).split_once(',').is_some_and(|(whole, rest)| {
        (1..=3).contains(&whole.len()) && !whole.starts_with('0') && rest.len() == 3
    })
}

fn is_formula(text: &str) -> bool {
    let rest = text.trim_start_matches('\'');
    (rest.starts_with(['\t', '\r']) || rest.trim_start().starts_with(['=', '+', '-', '@']))
        && text.trim_start_matches(' ').parse::<f64>().is_err()
}

/// Marks text that a spreadsheet would run as a formula with a leading apostrophe.
pub(super) fn escape_formula(text: &str) -> Cow<'_, str> {
    if is_formula(text) { format!("'{text}").into() } else { text.into() }
}

/// Undoes [`escape_formula`].
pub(super) fn unescape_formula(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| is_formula(text)).unwrap_or(cell)
}

/// Whether the cell is a whole number that an `f64` would round, as a long ID is.
fn is_long_integer(cell: &str) -> bool {
    cell.len() > 15 && cell.parse::<i128>().is_ok_and(|number| number.unsigned_abs() > 1 << 53)
}

/// Whether most of the cells that are present were meant as numbers, and none is a long ID.
pub(super) fn are_numbers<'a>(cells: impl Iterator<Item = &'a str> + Clone) -> bool {
    let mut present = cells.filter(|cell| !is_missing(cell));
    let numbers = present.clone().filter(|cell| is_meant_as_number(cell)).count();
    2 * numbers >= present.clone().count() && !present.any(is_long_integer)
}

/// With a plain space for each no-break, thin or wide one, as text from the web or a spreadsheet has them.
pub(crate) fn with_plain_spaces(text: String) -> String {
    if text.is_ascii() {
        text
    } else {
        text.replace(|c: char| c.is_whitespace() && !c.is_ascii(), " ")
    }
}

/// A float32 0.1 as 0.1, without the digits that widening adds.
pub(crate) fn as_typed(time: f64) -> f64 {
    match time.fract() != 0.0 && f64::from(time as f32) == time {
        true => (time as f32).to_string().parse().unwrap_or(time),
        false => time + 0.0,
    }
}

/// A name, whatever its case and its kind of spaces.
pub(super) fn loosely(name: &str) -> String {
    with_plain_spaces(name.to_lowercase())
}
