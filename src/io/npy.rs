//! NumPy arrays.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use npyz::{DType, Deserialize, NpyFile, Order, TypeChar, WriterBuilder};

use super::table::{Reading, Table, check_shape};

pub(super) fn read(path: &Path) -> Reading<Table> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    read_array(BufReader::with_capacity(1 << 16, file), size)
}

/// Reads an array from a stream of `size` bytes.
fn read_array(stream: impl Read, size: u64) -> Reading<Table> {
    let array =
        NpyFile::new(stream).map_err(|cause| format!("it is not a whole NumPy array: {cause}"))?;
    let (rows, columns) = match *array.shape() {
        [rows] => check_shape(rows, 1)?,
        [rows, columns] => check_shape(rows, columns)?,
        ref shape => {
            return Err(format!("points need the shape (count, dimension), not {shape:?}").into());
        }
    };
    let unsupported =
        || format!("its type {} is not float32, float64 or an integer", array.dtype().descr());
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
