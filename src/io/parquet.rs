//! One Parquet file.

use std::fs::File;
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use arrow_cast::cast;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::complaint::Reading;
use super::selection::{Selection, is_same};
use super::table::{Column, Contents, MAX_BYTES, Role, Table, check_shape};

pub(super) fn read_file(path: &Path, selection: &Selection) -> Reading<Table> {
    let builder = ParquetRecordBatchReaderBuilder::try_new(File::open(path)?)
        .map_err(|cause| format!("it is cut off or not a Parquet file: {cause}"))?;
    let (schema, groups) = (builder.schema().clone(), builder.metadata().row_groups());
    let wanted = wanted_fields(&schema, selection);
    let total = |size: fn(&parquet::file::metadata::RowGroupMetaData) -> i64| {
        groups.iter().fold(0u64, |sum, group| sum.saturating_add(size(group) as u64))
    };
    let (rows, _) = check_shape(total(|group| group.num_rows()), wanted.len() as u64)?;
    if total(|group| group.total_byte_size()) > MAX_BYTES {
        return Err(format!("it unpacks to more than the limit of {MAX_BYTES} bytes").into());
    }
    let mask = ProjectionMask::roots(builder.parquet_schema(), wanted.iter().copied());
    let batch =
        builder.with_projection(mask).with_batch_size(rows.max(1)).build()?.next().transpose();
    let batch =
        batch.map_err(|cause| format!("it is damaged: {cause}"))?.ok_or("it holds no points")?;

    let note: serde_json::Value =
        schema.metadata().get("pandas").and_then(|note| note.parse().ok()).unwrap_or_default();
    let is_index = |name: &str| {
        note["index_columns"].as_array().is_some_and(|all| all.iter().any(|it| it == name))
    };
    let unread = (0..schema.fields().len()).filter(|k| wanted.binary_search(k).is_err());
    let unread = unread.map(|k| schema.field(k).name().clone()).collect();
    let mut table = Table { named: true, unread, ..Table::default() };
    for (&k, array) in wanted.iter().zip(batch.columns()) {
        let name = schema.field(k).name();
        match is_vector(array.data_type()) {
            true => table.columns.extend(spread_out(name, array)?),
            false => {
                let role = if is_index(name) { Role::Index } else { Role::of_name(name) };
                let cells = period_of(schema.field(k))
                    .map_or_else(|| cells(array), |it| periods(array, &it));
                table.push(role, name.clone(), cells?)?;
            }
        }
    }
    // Beside an embedding, other numbers are annotations.
    if table.columns.iter().any(|column| column.role == Role::Coordinate) {
        table
            .columns
            .iter_mut()
            .filter(|it| it.role == Role::Unknown)
            .for_each(|it| it.role = Role::Annotation);
    }
    Ok(table)
}

/// The fields that may be coordinates or IDs, or are asked for. No other is decoded.
fn wanted_fields(schema: &Schema, selection: &Selection) -> Vec<usize> {
    let fields = schema.fields();
    let is_plain = |kind: &DataType| kind.is_floating() || kind.is_decimal();
    let vectors: Vec<&String> =
        fields.iter().filter(|it| is_vector(it.data_type())).map(|it| it.name()).collect();
    let expected = selection.expected.embedding.as_ref();
    let expected = expected.filter(|key| vectors.iter().any(|name| is_same(key, name)));
    let named = selection.embedding.as_ref().or(expected);
    let embedding = match (named, &vectors[..]) {
        (None, &[only]) if !fields.iter().any(|field| is_plain(field.data_type())) => Some(only),
        _ => named,
    };
    let takes_any_number =
        selection.columns.as_ref().is_none_or(|names| names.iter().any(|name| name.contains("..")));
    let is_wanted = |&k: &usize| match (fields[k].name(), decoded(fields[k].data_type())) {
        (name, kind) if is_vector(kind) => embedding.is_some_and(|key| is_same(key, name)),
        (_, kind) if kind.is_nested() => false,
        (name, _) if selection.mentions(name) => true,
        (_, kind) if is_plain(kind) => takes_any_number,
        (_, kind) => {
            kind.is_integer() || kind.is_string() || *kind == DataType::FixedSizeBinary(16)
        }
    };
    (0..fields.len()).filter(is_wanted).collect()
}

fn decoded(kind: &DataType) -> &DataType {
    if let DataType::Dictionary(_, values) = kind { values } else { kind }
}

fn is_vector(kind: &DataType) -> bool {
    matches!(kind, DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) if item.data_type().is_numeric())
}

/// A column of lists, as a column for each of their places.
fn spread_out(name: &str, array: &ArrayRef) -> Reading<Vec<Column>> {
    let lists = cast(array, &DataType::new_large_list(DataType::Float64, true))?;
    let lists = lists.as_list::<i64>();
    let width = lists.value_length(0) as usize;
    if let Some(row) = (0..lists.len())
        .find(|&row| lists.is_null(row) || lists.value_length(row) as usize != width)
    {
        return Err(format!(
            "row {}, column {name}: the list is missing, or not of {width} numbers as the first is",
            row + 1
        )
        .into());
    }
    check_shape(lists.len() as u64, width as u64)?;
    let values = lists.values().as_primitive::<Float64Type>();
    let column = |k: usize| {
        let places = lists.value_offsets()[..lists.len()].iter().map(|&start| start as usize + k);
        let numbers = places.map(|at| if values.is_null(at) { f64::NAN } else { values.value(at) });
        Column {
            name: (k + 1).to_string(),
            role: Role::Coordinate,
            cells: Contents::numbers(numbers.collect()),
        }
    };
    Ok((0..width).map(column).collect())
}

/// The frequency of a column of pandas' periods, which are stored as their count from 1970.
fn period_of(field: &Field) -> Option<String> {
    field.extension_type_name().filter(|name| *name == "pandas.period")?;
    let note: serde_json::Value = field.extension_type_metadata()?.parse().ok()?;
    Some(note["freq"].as_str()?.into())
}

/// The date on which each period starts. Quarters and years are taken to be the calendar's.
fn periods(array: &ArrayRef, frequency: &str) -> Reading<Contents> {
    let start = |count: i64| -> Reading<String> {
        let (span, unit) = (jiff::Span::new(), frequency.split('-').next().unwrap_or_default());
        let span = match unit.trim_start_matches(char::is_numeric) {
            "Y" | "A" => span.try_years(count),
            "Q" => span.try_months(count.saturating_mul(3)),
            "M" => span.try_months(count),
            "W" => span.try_days(count.saturating_mul(7).saturating_sub(10)),
            "D" => span.try_days(count),
            "h" | "H" => span.try_hours(count),
            "min" | "T" => span.try_minutes(count),
            "s" | "S" => span.try_seconds(count),
            _ => {
                return Err(format!(
                    "it has periods of {frequency}; convert them with to_timestamp"
                )
                .into());
            }
        };
        Ok(jiff::civil::date(1970, 1, 1).at(0, 0, 0, 0).checked_add(span?)?.to_string())
    };
    let counts = cast(array, &DataType::Int64)?;
    let dates =
        counts.as_primitive::<Int64Type>().iter().map(|it| it.map_or(Ok(String::new()), start));
    dates.collect::<Reading<_>>().map(Contents::Text)
}

fn cells(array: &ArrayRef) -> Reading<Contents> {
    let array = cast(array, decoded(array.data_type()))?;
    let text = |array: &dyn Array, spell: &dyn Fn(usize) -> String| {
        Contents::Text(
            (0..array.len())
                .map(|row| if array.is_null(row) { String::new() } else { spell(row) })
                .collect(),
        )
    };
    Ok(match array.data_type() {
        kind if kind.is_integer() => {
            let whole = cast(&array, &DataType::Decimal128(38, 0))?;
            Contents::integers(
                whole.as_primitive::<Decimal128Type>().iter().collect::<Vec<_>>().into_iter(),
            )
        }
        kind if kind.is_numeric() => {
            let numbers = cast(&array, &DataType::Float64)?;
            Contents::numbers(
                numbers
                    .as_primitive::<Float64Type>()
                    .iter()
                    .map(|it| it.unwrap_or(f64::NAN))
                    .collect(),
            )
        }
        DataType::Boolean => {
            text(&array, &|row| if array.as_boolean().value(row) { "True" } else { "False" }.into())
        }
        DataType::Duration(_) => {
            let micros =
                cast(&cast(&array, &DataType::Duration(TimeUnit::Microsecond))?, &DataType::Int64)?;
            text(&array, &|row| {
                format!("{} days", micros.as_primitive::<Int64Type>().value(row) as f64 / 8.64e10)
            })
        }
        DataType::FixedSizeBinary(16) => text(&array, &|row| {
            let hex: String = array
                .as_fixed_size_binary()
                .value(row)
                .iter()
                .map(|byte| format!("{byte:02x}"))
                .collect();
            [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &hex[group]).join("-")
        }),
        kind => {
            // The values count from 1970 in UTC, whatever zone they are shown in.
            let plain = if let DataType::Timestamp(unit, _) = kind {
                DataType::Timestamp(*unit, None)
            } else {
                kind.clone()
            };
            let array = cast(&array, &plain)?;
            let formatter = ArrayFormatter::try_new(&array, &FormatOptions::new())?;
            text(&array, &|row| formatter.value(row).to_string())
        }
    })
}
