//! AnnData's .h5ad files, in the layout of anndata 0.8 and later. No other code touches HDF5.

use std::path::Path;

use hdf5_pure::{DType, Dataset, File, Group};

use super::table::{Cells, Column, Reading, Role, Table, check_shape};
use super::{Selection, list};

pub(super) fn read(path: &Path, selection: &Selection) -> Reading<Table> {
    std::fs::metadata(path)?;
    let file = File::open_streaming(path)
        .map_err(|cause| format!("it is cut off or not an HDF5 file: {cause}"))?;
    let root = file.root();
    let obs =
        root.group("obs").map_err(|_| "it has no obs table; save it with anndata 0.8 or later")?;
    let embeddings = root.group("obsm").map_or(Ok(Vec::new()), |obsm| members(&obsm))?;
    let has = |key: &str| embeddings.iter().any(|name| name == key);
    let mut table = match selection.embedding.as_deref().or(selection.expected.embedding.as_deref())
    {
        Some(key) if has(key) => matrix(&root.group("obsm")?, key)?,
        None if has("X_pca") => matrix(&root.group("obsm")?, "X_pca")?,
        key if key == Some("X") || (key.is_none() && embeddings.is_empty()) => {
            with_gene_names(matrix(&root, "X")?, &root)?
        }
        key => {
            let choices = list(&[&embeddings[..], &["X".to_owned()]].concat());
            return Err(format!(
                "it has no embedding {}; pick one of {choices} with --embedding",
                key.unwrap_or("X_pca")
            )
            .into());
        }
    };
    let (index, rows) = (index_name(&obs)?, table.rows());
    let mut names = members(&obs)?;
    // The index comes first, so that it is the ID unless another column is.
    names.sort_by_key(|name| *name != index);
    for name in names {
        if name != index && !selection.mentions(&name) {
            table.unread.push(name);
            continue;
        }
        let cells = column(&obs, &name).map_err(|cause| format!("obs column {name}: {cause}"))?;
        if cells.len() != rows {
            return Err(format!(
                "obs column {name} has {} rows, but the embedding has {rows}",
                cells.len()
            )
            .into());
        }
        table.columns.push(Column { name, role: Role::Annotation, cells });
    }
    Ok(table)
}

fn members(group: &Group) -> Reading<Vec<String>> {
    let mut names = [group.datasets()?, group.groups()?].concat();
    names.sort();
    Ok(names)
}

fn index_name(frame: &Group) -> Reading<String> {
    Ok(frame.attrs()?.get("_index").and_then(|name| name.as_str()).unwrap_or("_index").to_owned())
}

fn with_gene_names(mut table: Table, root: &Group) -> Reading<Table> {
    let var = root.group("var")?;
    if let Cells::Text(names) = column(&var, &index_name(&var)?)?
        && names.len() == table.columns.len()
    {
        table.columns.iter_mut().zip(names).for_each(|(column, name)| column.name = name);
        table.named = true;
    }
    Ok(table)
}

/// A dense matrix, a sparse one or a data frame.
fn matrix(parent: &Group, name: &str) -> Reading<Table> {
    let mut table = if let Ok(dense) = parent.dataset(name) {
        let [rows, width] = dense.shape()?[..] else {
            return Err(format!("{name} is not a matrix").into());
        };
        let (_, width) = check_shape(rows, width)?;
        let values = dense.read_f64()?;
        Table::of_coordinates(
            (0..width).map(|k| values.iter().skip(k).step_by(width).copied().collect()).collect(),
        )
    } else {
        let group = parent.group(name).map_err(|_| format!("it has no {name}"))?;
        match group.attrs()?.get("encoding-type").and_then(|encoding| encoding.as_str()) {
            Some("csr_matrix") => sparse(&group, true)?,
            Some("csc_matrix") => sparse(&group, false)?,
            Some("dataframe") => frame(&group)?,
            other => {
                return Err(format!(
                    "{name} has the unknown encoding {}",
                    other.unwrap_or("(none)")
                )
                .into());
            }
        }
    };
    table.notes.push(format!("coordinates from {name}"));
    Ok(table)
}

fn sparse(group: &Group, by_rows: bool) -> Reading<Table> {
    const DAMAGED: &str = "its sparse matrix is damaged";
    let shape = group.attrs()?.get("shape").and_then(|shape| shape.to_u64s());
    let Some(&[rows, width]) = shape.as_deref() else { return Err(DAMAGED.into()) };
    let (rows, width) = check_shape(rows, width)?;
    let data = vector(group, "data")?.read_f64()?;
    let (indices, starts) =
        (vector(group, "indices")?.read_i64()?, vector(group, "indptr")?.read_i64()?);
    if starts.len() != 1 + if by_rows { rows } else { width } {
        return Err(DAMAGED.into());
    }
    let mut columns = vec![vec![0.0; rows]; width];
    for (line, ends) in starts.windows(2).enumerate() {
        let span = ends[0] as usize..ends[1] as usize;
        for (&index, value) in
            indices.get(span.clone()).ok_or(DAMAGED)?.iter().zip(data.get(span).ok_or(DAMAGED)?)
        {
            let (row, k) = if by_rows { (line, index as usize) } else { (index as usize, line) };
            *columns.get_mut(k).and_then(|column| column.get_mut(row)).ok_or(DAMAGED)? += value;
        }
    }
    Ok(Table::of_coordinates(columns))
}

fn frame(group: &Group) -> Reading<Table> {
    let attributes = group.attrs()?;
    let mut table = Table { named: true, ..Table::default() };
    for name in
        attributes.get("column-order").and_then(|names| names.as_strings()).unwrap_or_default()
    {
        table.columns.push(Column {
            name: name.clone(),
            role: Role::Coordinate,
            cells: column(group, name)?,
        });
        check_shape(table.rows() as u64, table.columns.len() as u64)?;
    }
    if table.columns.iter().any(|column| column.cells.len() != table.rows()) {
        return Err("the columns of its embedding differ in length".into());
    }
    Ok(table)
}

/// A one-dimensional dataset of a size within the limits.
fn vector(group: &Group, name: &str) -> Reading<Dataset> {
    let dataset = group.dataset(name)?;
    let [length] = dataset.shape()?[..] else {
        return Err(format!("{name} is not a vector").into());
    };
    check_shape(length, 1)?;
    Ok(dataset)
}

/// A data frame's column: plain, categorical, or with a mask of missing values.
fn column(frame: &Group, name: &str) -> Reading<Cells> {
    let Ok(group) = frame.group(name) else { return plain(&vector(frame, name)?) };
    if let Ok(codes) = vector(&group, "codes") {
        let codes = codes.read_i64()?;
        return Ok(pick(
            &column(&group, "categories")?,
            codes.iter().map(|&code| usize::try_from(code).ok()),
        ));
    }
    let mask = vector(&group, "mask")?.read_raw()?;
    Ok(pick(
        &plain(&vector(&group, "values")?)?,
        mask.iter().enumerate().map(|(row, &masked)| (masked == 0).then_some(row)),
    ))
}

fn plain(dataset: &Dataset) -> Reading<Cells> {
    Ok(match dataset.dtype()? {
        DType::String | DType::VariableLengthString => Cells::Text(dataset.read_string()?),
        // h5py stores booleans as an enumeration of one byte.
        DType::Enum(_) => Cells::numbers(dataset.read_raw()?.into_iter().map(f64::from).collect()),
        _ => Cells::numbers(dataset.read_f64()?),
    })
}

/// The cells at `rows`. A row that is absent is a missing value.
fn pick(cells: &Cells, rows: impl Iterator<Item = Option<usize>>) -> Cells {
    match cells {
        Cells::Text(cells) => Cells::Text(
            rows.map(|row| row.and_then(|row| cells.get(row)).cloned().unwrap_or_default())
                .collect(),
        ),
        Cells::Numbers { values, .. } => Cells::numbers(
            rows.map(|row| row.and_then(|row| values.get(row)).map_or(f64::NAN, |value| *value))
                .collect(),
        ),
    }
}
