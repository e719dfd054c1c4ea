//! NumPy arrays.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use npyz::{DType, Deserialize, NpyFile, Order, TimeUnits, TypeChar, WriterBuilder};
use zip::ZipArchive;

use super::complaint::{Reading, list};
use super::selection::{Selection, is_same};
use super::table::{
    Contents, DAMAGED_SPARSE, Table, check_shape, check_sparse_shape, unpacked_limit,
};
use crate::cloud::{Matrix, Sparse};
use crate::{Advice, Value};

/// An array's shape, and its cells in C's order.
type Array = (Vec<usize>, Contents);

pub(super) fn read(path: &Path) -> Reading<Table> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    table(read_array(BufReader::with_capacity(1 << 16, file), size)?)
}

fn table((shape, cells): Array) -> Reading<Table> {
    match cells {
        Contents::Numbers { values, .. } => Table::of_array(&shape, values),
        text if shape.len() == 1 => Table::of_frame(None, vec![("1".into(), text)]),
        _ => Err("it holds text or dates, not numbers".into()),
    }
}

/// Reads an .npz archive: SciPy's sparse matrix; or the array that is named or is the only one, with
/// the vectors beside it that `selection` names.
pub(super) fn read_archive(path: &Path, selection: &Selection) -> Reading<Table> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    let mut archive = ZipArchive::new(file)
        .map_err(|cause| format!("it is cut off or not an .npz archive: {cause}"))?;
    let mut keys = Vec::new();
    for name in archive.file_names() {
        keys.extend(name?.strip_suffix(".npy").map(str::to_owned));
    }
    let mut array = |key: &str| read_entry(&mut archive, key, size);
    if ["format", "shape", "data"].iter().all(|part| keys.iter().any(|key| key == part)) {
        return Table::of_matrix(Matrix::Sparse(sparse(&mut array)?), None);
    }
    let is_named = |key: &str| {
        selection
            .names()
            .chain(selection.expected.time_column.as_deref())
            .any(|name| is_same(name, key))
    };
    let (vectors, mut others): (Vec<&String>, Vec<&String>) =
        keys.iter().partition(|key| is_named(key));
    let expected = selection.expected.embedding.as_ref().filter(|key| keys.contains(key));
    if let Some(wanted) = selection.embedding.as_ref().or(expected) {
        let is_exact = keys.contains(wanted);
        others.retain(|key| if is_exact { *key == wanted } else { is_same(key, wanted) });
    }
    let [key] = others[..] else {
        return Err(Advice::new(format!("it holds the arrays {}", list(&keys)))
            .pass("embedding", Value::Open, "to pick one")
            .into());
    };
    let mut table = table(array(key)?)?;
    table.unread =
        keys.iter().filter(|other| *other != key && !vectors.contains(other)).cloned().collect();
    for name in vectors {
        let (_, mut cells) = array(name)?;
        // Beside an array of snapshots, a vector may give a value for each of them.
        if let Some(layers) = table.form.layers.filter(|&layers| cells.len() == Some(layers)) {
            let rows = table.rows();
            cells = cells.pick((0..rows).map(|row| Some(row * layers / rows)));
        }
        table.columns.retain(|column| column.name != *name);
        table.annotate(name, cells)?;
    }
    Ok(table)
}

fn sparse(array: &mut impl FnMut(&str) -> Reading<Array>) -> Reading<Sparse> {
    let Contents::Text(format) = array("format")?.1 else { return Err(DAMAGED_SPARSE.into()) };
    let mut numbers = |key: &str| match array(key)?.1 {
        Contents::Numbers { values, .. } => Reading::Ok(values),
        _ => Err(DAMAGED_SPARSE.into()),
    };
    // A negative index becomes one that is out of range.
    let whole = |values: Vec<f64>| {
        values.into_iter().map(|value| value as i64 as usize).collect::<Vec<_>>()
    };
    let (shape, values) = (check_sparse_shape(&whole(numbers("shape")?))?, numbers("data")?);
    let sparse = match format.concat().as_str() {
        format @ ("csr" | "csc") => {
            let indices =
                numbers("indices")?.into_iter().map(|index| index as i64 as u32).collect();
            Sparse::compressed(shape, format == "csr", (whole(numbers("indptr")?), indices, values))
        }
        "coo" => {
            let (rows, columns) = (whole(numbers("row")?), whole(numbers("col")?));
            Sparse::from_entries(
                shape,
                rows.iter().zip(&columns).zip(&values).map(|((&i, &k), &value)| (i, k, value)),
            )
        }
        other => {
            return Err(format!(
                "its sparse matrix is in the format {other}; save it after tocsr()"
            )
            .into());
        }
    };
    Ok(sparse.ok_or(DAMAGED_SPARSE)?)
}

fn read_entry(archive: &mut ZipArchive<File>, key: &str, archive_size: u64) -> Reading<Array> {
    let entry = archive.by_name(&format!("{key}.npy"))?;
    let (size, limit) = (entry.size(), unpacked_limit(entry.compressed_size().min(archive_size)));
    if size > limit {
        return Err(
            format!("it unpacks to more than the limit of {limit} bytes; save it as .npy").into()
        );
    }
    let mut stream = BufReader::with_capacity(1 << 16, entry.take(size + 1));
    let array = read_array(&mut stream, size)?;
    // The archive checks its checksum on reaching the entry's end.
    io::copy(&mut stream, &mut io::sink()).map_err(|cause| format!("it is damaged: {cause}"))?;
    Ok(array)
}

/// Reads an array from a stream of `size` bytes.
fn read_array(mut stream: impl BufRead, size: u64) -> Reading<Array> {
    // From version 2 on, a header may declare a length of gigabytes, which npyz would set aside.
    if let [0x93, _, _, _, _, _, 2..=255, _, a, b, c, d, ..] = *stream.fill_buf()?
        && u32::from_le_bytes([a, b, c, d]) > u16::MAX.into()
    {
        return Err("its header is too long for an array of numbers".into());
    }
    let array =
        NpyFile::new(stream).map_err(|cause| format!("it is not a whole NumPy array: {cause}"))?;
    let (leading, last) = array
        .shape()
        .split_at(array.shape().len().saturating_sub(1).max(1).min(array.shape().len()));
    let (rows, width) = check_shape(
        leading.iter().fold(1, |all, &size| size.saturating_mul(all)),
        last.iter().product(),
    )?;
    let unsupported = format!(
        "its type {} is not a float of up to 64 bits, an integer, a date or text",
        array.dtype().descr()
    );
    let DType::Plain(scalar) = array.dtype() else { return Err(unsupported.into()) };
    if ((rows * width) as u64).saturating_mul(scalar.size_field().max(1)) > size {
        return Err(format!(
            "it is cut off: {size} bytes cannot hold {rows} rows of {width} columns"
        )
        .into());
    }
    let shape = array.shape().iter().map(|&size| size as usize).collect();
    let integers = |values: Vec<i128>| Contents::integers(values.iter().copied().map(Some));
    let cells = match (scalar.type_char(), scalar.size_field()) {
        (TypeChar::Float, 8) => Contents::numbers(entries(array, |value: f64| value)?),
        (TypeChar::Float, 4) => Contents::numbers(entries::<f32, _>(array, f64::from)?),
        (TypeChar::Float, 2) => Contents::numbers(entries::<npyz::half::f16, _>(array, f64::from)?),
        (TypeChar::Int, 8) if last.is_empty() => integers(entries::<i64, _>(array, i128::from)?),
        (TypeChar::Uint, 8) if last.is_empty() => integers(entries::<u64, _>(array, i128::from)?),
        (TypeChar::Int, 8) => Contents::numbers(entries(array, |value: i64| value as f64)?),
        (TypeChar::Uint, 8) => Contents::numbers(entries(array, |value: u64| value as f64)?),
        (TypeChar::Int, 4) => Contents::numbers(entries::<i32, _>(array, f64::from)?),
        (TypeChar::Int, 2) => Contents::numbers(entries::<i16, _>(array, f64::from)?),
        (TypeChar::Int, 1) => Contents::numbers(entries::<i8, _>(array, f64::from)?),
        (TypeChar::Uint, 4) => Contents::numbers(entries::<u32, _>(array, f64::from)?),
        (TypeChar::Uint, 2) => Contents::numbers(entries::<u16, _>(array, f64::from)?),
        (TypeChar::Uint, 1) => Contents::numbers(entries::<u8, _>(array, f64::from)?),
        (TypeChar::Bool, _) => Contents::numbers(entries::<bool, _>(array, f64::from)?),
        (TypeChar::UnicodeStr | TypeChar::ByteStr, _) => {
            Contents::Text(entries(array, |text: String| text)?)
        }
        (kind @ (TypeChar::DateTime | TypeChar::TimeDelta), _) => {
            let unit = scalar.time_units().and_then(nanoseconds_in).ok_or(unsupported)?;
            Contents::Text(entries(array, |count: i64| {
                spell_time(count, unit, kind == TypeChar::DateTime)
            })?)
        }
        _ => return Err(unsupported.into()),
    };
    Ok((shape, cells))
}

fn nanoseconds_in(unit: TimeUnits) -> Option<i128> {
    Some(match unit {
        TimeUnits::Day => 86_400_000_000_000,
        TimeUnits::Hour => 3_600_000_000_000,
        TimeUnits::Minute => 60_000_000_000,
        TimeUnits::Second => 1_000_000_000,
        TimeUnits::Millisecond => 1_000_000,
        TimeUnits::Microsecond => 1000,
        TimeUnits::Nanosecond => 1,
        _ => return None,
    })
}

/// A date or a duration, as a label. The least count stands for a missing one.
fn spell_time(count: i64, unit: i128, is_date: bool) -> String {
    let nanoseconds = i128::from(count) * unit;
    match (count, is_date) {
        (i64::MIN, _) => String::new(),
        (_, true) => {
            jiff::Timestamp::from_nanosecond(nanoseconds).map_or(String::new(), |it| it.to_string())
        }
        (_, false) => format!("{} days", nanoseconds as f64 / 8.64e13),
    }
}

/// An array's entries in C's order, whichever it is stored in.
fn entries<T: Deserialize, U: Clone + Default>(
    array: NpyFile<impl Read>,
    widen: impl Fn(T) -> U,
) -> Reading<Vec<U>> {
    let (shape, order) =
        (array.shape().iter().map(|&size| size as usize).collect::<Vec<_>>(), array.order());
    let mut values = vec![U::default(); array.len() as usize];
    for (at, value) in array.data::<T>()?.enumerate() {
        let in_c = || {
            shape
                .iter()
                .fold((0, at), |(place, rest), size| (place * size + rest % size, rest / size))
                .0
        };
        let value = value
            .map_err(|cause| format!("it is cut off or damaged at entry {}: {cause}", at + 1))?;
        values[if order == Order::C { at } else { in_c() }] = widen(value);
    }
    Ok(values)
}

/// The header of an array of little-endian `f64` in C order.
pub(super) fn header(shape: &[u64]) -> io::Result<Vec<u8>> {
    let mut header = Vec::new();
    let dtype = DType::Plain("<f8".parse().map_err(io::Error::other)?);
    drop(
        npyz::WriteOptions::<f64>::new()
            .dtype(dtype)
            .shape(shape)
            .writer(&mut header)
            .begin_nd()?,
    );
    Ok(header)
}
