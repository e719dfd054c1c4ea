//! A Parquet table in one file, or in the parts that a directory holds.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::complaint::Reading;
use super::parquet::read_file;
use super::selection::Selection;
use super::table::{Contents, Table, check_shape};

/// Deeper than this, a directory is taken to hold a link to itself.
const MAX_DEPTH: usize = 16;

pub(super) fn read(path: &Path, selection: &Selection) -> Reading<Table> {
    if !path.is_dir() {
        return read_file(path, selection);
    }
    let (mut parts, others): (Vec<_>, Vec<_>) =
        files(path, MAX_DEPTH)?.into_iter().partition(|it| is_part(it));
    // Dask puts part 10 after part 9. pandas and Polars do not.
    parts.sort_by_cached_key(|file| with_padded_numbers(file));
    let mut whole: Option<Table> = None;
    for file in &parts {
        let place = file.strip_prefix(path)?;
        let mut part =
            read_file(file, selection).map_err(|cause| format!("{}: {cause}", place.display()))?;
        // A partitioned table keeps a column's value in the name of a directory, and Polars in the files too.
        for (name, value) in
            place.parent().into_iter().flatten().filter_map(|it| it.to_str()?.split_once('='))
        {
            let value = percent_encoding::percent_decode_str(value).decode_utf8()?;
            let value = if value == "__HIVE_DEFAULT_PARTITION__" { "" } else { &value };
            if part.columns.iter().all(|column| column.name != name) {
                part.annotate(name, Contents::Text(vec![value.into(); part.rows()]))?;
            }
        }
        whole = Some(match whole {
            Some(whole) => stacked(whole, part)?,
            None => part,
        });
    }
    let mut whole = whole.ok_or("it is a directory without Parquet files")?;
    whole.is_unordered = !parts.is_sorted();
    whole.form.passed_over = others.iter().map(|file| file.display().to_string()).collect();
    Ok(whole)
}

/// All that lie below a directory, but those that writers keep for themselves.
fn files(path: &Path, depth: usize) -> Reading<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let depth = depth.checked_sub(1).ok_or(format!("its directories are over {MAX_DEPTH} deep"))?;
    let mut all = Vec::new();
    for entry in std::fs::read_dir(path)? {
        let entry = entry?;
        if !entry.file_name().to_string_lossy().starts_with(['.', '_']) {
            all.extend(files(&entry.path(), depth)?);
        }
    }
    Ok(all)
}

/// Hive gives its parts no extension, and a part that is damaged must not be passed over.
fn is_part(file: &Path) -> bool {
    let mut magic = [0; 4];
    let mut read = || std::fs::File::open(file)?.read_exact(&mut magic);
    file.extension()
        .is_some_and(|it| it.eq_ignore_ascii_case("parquet") || it.eq_ignore_ascii_case("pq"))
        || (file.is_file() && read().is_ok() && magic == *b"PAR1")
}

fn with_padded_numbers(file: &Path) -> PathBuf {
    let letters: Vec<char> = file.to_string_lossy().chars().collect();
    let padded = |run: &[char]| match String::from_iter(run) {
        digits if run[0].is_ascii_digit() => format!("{digits:0>20}"),
        word => word,
    };
    letters
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
        .map(padded)
        .collect::<String>()
        .into()
}

fn stacked(mut whole: Table, part: Table) -> Reading<Table> {
    const DIFFER: &str = "its parts differ in their columns, or its lists in their lengths";
    if !whole
        .columns
        .iter()
        .map(|column| &column.name)
        .eq(part.columns.iter().map(|column| &column.name))
    {
        return Err(DIFFER.into());
    }
    check_shape((whole.rows() + part.rows()) as u64, whole.columns.len() as u64)?;
    for k in 0..whole.columns.len() {
        // Long integers are text, which one part alone may show.
        if whole.is_numeric(k) && !part.is_numeric(k) {
            whole.columns[k].cells = Contents::Text(whole.text(k).into());
        }
        match &mut whole.columns[k].cells {
            Contents::Numbers { values, .. } => values.extend_from_slice(&part.values(k)),
            Contents::Text(cells) => cells.extend_from_slice(&part.text(k)),
            Contents::InMatrix(_) => return Err(DIFFER.into()),
        }
    }
    Ok(whole)
}
