//! Parquet tables.

use std::fs::File;
use std::path::Path;

use parquet::basic::{ConvertedType, Type as Physical};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::Type;

use super::Selection;
use super::table::{Cells, Column, MAX_BYTES, Reading, Role, Table, check_shape};

pub(super) fn read(path: &Path, selection: &Selection) -> Reading<Table> {
    let reader = SerializedFileReader::new(File::open(path)?)
        .map_err(|cause| format!("it is cut off or not a Parquet file: {cause}"))?;
    let metadata = reader.metadata();
    let fields = metadata.file_metadata().schema().get_fields();
    let total = |size: fn(&parquet::file::metadata::RowGroupMetaData) -> i64| {
        metadata.row_groups().iter().fold(0u64, |sum, group| sum.saturating_add(size(group) as u64))
    };
    check_shape(total(|group| group.num_rows()), fields.len() as u64)?;
    if total(|group| group.total_byte_size()) > MAX_BYTES {
        return Err(format!("it unpacks to more than the limit of {MAX_BYTES} bytes").into());
    }
    let indexes =
        pandas_indexes(metadata.file_metadata().key_value_metadata().map_or(&[], Vec::as_slice));
    let mut columns = Vec::new();
    for field in fields {
        let name = field.name().to_owned();
        let is_text = !holds_numbers(field)? || selection.is_text_column(&name);
        let cells = if is_text { Cells::Text(Vec::new()) } else { Cells::numbers(Vec::new()) };
        columns.push(Column {
            role: if indexes.contains(&name) { Role::Index } else { Role::of_name(&name) },
            name,
            cells,
        });
    }
    for (row, record) in reader.get_row_iter(None)?.enumerate() {
        let record =
            record.map_err(|cause| format!("it is damaged at row {}: {cause}", row + 1))?;
        for (column, (_, field)) in columns.iter_mut().zip(record.get_column_iter()) {
            match (&mut column.cells, field) {
                (Cells::Text(cells), Field::Str(text)) => cells.push(text.clone()),
                (Cells::Text(cells), Field::Null) => cells.push(String::new()),
                (Cells::Text(cells), other) => cells.push(other.to_string()),
                (Cells::Numbers { values, .. }, Field::Double(value)) => values.push(*value),
                (Cells::Numbers { values, .. }, Field::Float(value)) => {
                    values.push((*value).into())
                }
                (Cells::Numbers { values, .. }, Field::Float16(value)) => {
                    values.push((*value).into())
                }
                (Cells::Numbers { values, .. }, other) => {
                    values.push(other.to_string().parse().unwrap_or(f64::NAN))
                }
            }
        }
    }
    Ok(Table { columns, named: true, ..Table::default() })
}

fn holds_numbers(field: &Type) -> Reading<bool> {
    if !field.is_primitive() {
        return Err(format!(
            "column {} holds lists or records; give each coordinate a column",
            field.name()
        )
        .into());
    }
    let logical = format!("{:?}", field.get_basic_info().logical_type_ref());
    let is_stored_as_number = matches!(
        field.get_physical_type(),
        Physical::INT32 | Physical::INT64 | Physical::FLOAT | Physical::DOUBLE
    );
    let is_date_or_time = logical.contains("Date") || logical.contains("Time");
    let is_decimal = field.get_basic_info().converted_type() == ConvertedType::DECIMAL;
    Ok((is_stored_as_number && !is_date_or_time) || is_decimal || logical.contains("Float16"))
}

/// The columns that pandas says are its index.
fn pandas_indexes(metadata: &[parquet::file::metadata::KeyValue]) -> Vec<String> {
    let note = metadata
        .iter()
        .find(|entry| entry.key == "pandas")
        .and_then(|entry| entry.value.as_deref());
    let note: serde_json::Value =
        note.and_then(|note| serde_json::from_str(note).ok()).unwrap_or_default();
    note["index_columns"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|name| Some(name.as_str()?.to_owned()))
        .collect()
}
