//! NumPy arrays.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use npyz::{DType, Deserialize, NpyFile, Order, TypeChar, WriterBuilder};

use super::list;
use super::table::{Reading, Table, check_shape, unpacked_limit};

pub(super) fn read(path: &Path) -> Reading<Table> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    read_array(BufReader::with_capacity(1 << 16, file), size)
}

/// Reads the array `key` of an .npz archive, or its only one.
pub(super) fn read_archive(path: &Path, key: Option<&str>) -> Reading<Table> {
    let mut archive = zip::ZipArchive::new(File::open(path)?)
        .map_err(|cause| format!("it is cut off or not an .npz archive: {cause}"))?;
    let mut keys = Vec::new();
    for name in archive.file_names() {
        keys.extend(name?.strip_suffix(".npy").map(str::to_owned));
    }
    let key = match (key, &keys[..]) {
        (Some(key), _) if keys.iter().any(|name| name == key) => key,
        (None, [only]) => only,
        _ => {
            return Err(
                format!("it holds the arrays {}; pick one with --embedding", list(&keys)).into()
            );
        }
    };
    let entry = archive.by_name(&format!("{key}.npy"))?;
    let (size, limit) =
        (entry.size(), unpacked_limit(entry.compressed_size().min(path.metadata()?.len())));
    if size > limit {
        return Err(
            format!("it unpacks to more than the limit of {limit} bytes; save it as .npy").into()
        );
    }
    let mut stream = BufReader::with_capacity(1 << 16, entry.take(size + 1));
    let table = read_array(&mut stream, size)?;
    // The archive checks its checksum on reaching the entry's end.
    io::copy(&mut stream, &mut io::sink()).map_err(|cause| format!("it is damaged: {cause}"))?;
    Ok(table)
}

/// Reads an array from a stream of `size` bytes.
fn read_array(mut stream: impl BufRead, size: u64) -> Reading<Table> {
    // From version 2 on, a header may declare a length of gigabytes, which npyz would set aside.
    if let [0x93, _, _, _, _, _, 2..=255, _, a, b, c, d, ..] = *stream.fill_buf()?
        && u32::from_le_bytes([a, b, c, d]) > u16::MAX.into()
    {
        return Err("its header is too long for an array of numbers".into());
    }
    let array =
        NpyFile::new(stream).map_err(|cause| format!("it is not a whole NumPy array: {cause}"))?;
    let (rows, columns) = match *array.shape() {
        [rows] => check_shape(rows, 1)?,
        [rows, columns] => check_shape(rows, columns)?,
        ref shape => {
            return Err(format!("points need the shape (count, dimension), not {shape:?}").into());
        }
    };
    let unsupported = || {
        format!("its type {} is not a float of up to 64 bits or an integer", array.dtype().descr())
    };
    let DType::Plain(scalar) = array.dtype() else { return Err(unsupported().into()) };
    if (rows * columns) as u64 * scalar.size_field().min(8) > size {
        return Err(format!(
            "it is cut off: {size} bytes cannot hold {rows} rows of {columns} columns"
        )
        .into());
    }
    let shape = (rows, columns);
    match (scalar.type_char(), scalar.size_field()) {
        (TypeChar::Float, 8) => read_columns(array, shape, |value: f64| value),
        (TypeChar::Float, 4) => read_columns::<f32>(array, shape, f64::from),
        (TypeChar::Float, 2) => read_columns::<npyz::half::f16>(array, shape, f64::from),
        (TypeChar::Int, 8) => read_columns(array, shape, |value: i64| value as f64),
        (TypeChar::Int, 4) => read_columns::<i32>(array, shape, f64::from),
        (TypeChar::Int, 2) => read_columns::<i16>(array, shape, f64::from),
        (TypeChar::Int, 1) => read_columns::<i8>(array, shape, f64::from),
        (TypeChar::Uint, 8) => read_columns(array, shape, |value: u64| value as f64),
        (TypeChar::Uint, 4) => read_columns::<u32>(array, shape, f64::from),
        (TypeChar::Uint, 2) => read_columns::<u16>(array, shape, f64::from),
        (TypeChar::Uint, 1) => read_columns::<u8>(array, shape, f64::from),
        _ => Err(unsupported().into()),
    }
}

fn read_columns<T: Deserialize>(
    array: NpyFile<impl Read>,
    (rows, width): (usize, usize),
    widen: impl Fn(T) -> f64,
) -> Reading<Table> {
    let order = array.order();
    let mut columns: Vec<Vec<f64>> = (0..width).map(|_| Vec::with_capacity(rows)).collect();
    for (at, value) in array.data::<T>()?.enumerate() {
        let column = if order == Order::C { at % width } else { at / rows };
        let row = columns[column].len() + 1;
        let cut_off = |cause| {
            format!("it is cut off or damaged at row {row}, column {}: {cause}", column + 1)
        };
        columns[column].push(widen(value.map_err(cut_off)?));
    }
    Ok(Table::of_coordinates(columns))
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
