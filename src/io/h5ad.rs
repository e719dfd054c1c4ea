//! AnnData's .h5ad files, in the layouts of anndata 0.7 and later. No other code touches HDF5.

use std::path::Path;

use rust_hdf5::{DatatypeMessage as Type, H5Dataset, H5File, H5Group};

use super::anndata::AnnData;
use super::complaint::Reading;
use super::selection::Selection;
use super::table::{Contents, DAMAGED_SPARSE, Role, Table, check_shape, check_sparse_shape};
use crate::cloud::{Matrix, Sparse};

/// The numbers that are read at once, so that widening them takes no second copy.
const BLOCK: usize = 1 << 22;

pub(super) fn read(path: &Path, selection: &Selection) -> Reading<Table> {
    std::fs::metadata(path)?;
    // A lock would fail on a network drive, or while a notebook has the file open.
    let file = H5File::options().no_locking().open(path);
    let file = H5ad(file.map_err(|cause| format!("it is cut off or not an HDF5 file: {cause}"))?);
    file.group("obs")
        .map_err(|_| "it has no obs table; read it with anndata 0.7 or later, and save it again")?;
    Table::of_anndata(&file, selection)
}

struct H5ad(H5File);

/// The names of a group's members, each with its path.
type Members = Vec<(String, String)>;

impl AnnData for H5ad {
    fn matrices(&self) -> Reading<Vec<String>> {
        let within = |group: &str| -> Reading<Vec<String>> {
            Ok(self
                .dictionary(group)?
                .into_iter()
                .map(|(name, _)| format!("{group}/{name}"))
                .collect())
        };
        let single =
            |path: &str| self.is_matrix(path).then(|| path.to_owned()).into_iter().collect();
        Ok([within("obsm")?, single("X"), within("layers")?, single("raw/X")].concat())
    }

    fn matrix(&self, name: &str) -> Reading<Table> {
        let (group, key) = name.split_once('/').unwrap_or(("", name));
        let members =
            if ["obsm", "layers"].contains(&group) { self.dictionary(group)? } else { Vec::new() };
        let path = members.iter().find(|member| member.0 == key).map_or(name, |member| &member.1);
        let matrix = match (self.0.dataset(path), self.encoding(path).as_deref()) {
            (Ok(dense), _) => {
                let [rows, width] = dense.shape()?[..] else {
                    return Err(format!("{name} is not a matrix").into());
                };
                Matrix::Dense { width: check_shape(rows, width)?.1, values: numbers(&dense)? }
            }
            (_, Some("csr_matrix")) => self.sparse(path, true)?,
            (_, Some("csc_matrix")) => self.sparse(path, false)?,
            (_, Some("dataframe")) => return self.embedded_frame(path),
            (_, other) => {
                return Err(format!(
                    "{name} has the unknown encoding {}",
                    other.unwrap_or("(none)")
                )
                .into());
            }
        };
        let genes = match group {
            "obsm" => None,
            _ => self
                .frame(if group == "raw" { "raw/var" } else { "var" })
                .ok()
                .map(|(index, _)| self.column(&index.1))
                .transpose()?,
        };
        Table::of_matrix(
            matrix,
            if let Some(Contents::Text(names)) = genes { Some(names) } else { None },
        )
    }

    fn loadings(&self) -> Option<Table> {
        let axes = self.dictionary("varm").ok()?.into_iter().find(|member| member.0 == "PCs")?;
        self.matrix(&axes.1).ok()
    }

    fn index(&self) -> Reading<(String, Contents)> {
        let ((name, path), _) = self.frame("obs")?;
        Ok((name, self.column(&path)?))
    }

    fn annotations(&self) -> Reading<Vec<String>> {
        Ok(self.frame("obs")?.1.into_iter().map(|(name, _)| name).collect())
    }

    fn annotation(&self, name: &str) -> Reading<Contents> {
        let (_, columns) = self.frame("obs")?;
        self.column(&columns.iter().find(|column| column.0 == name).ok_or("it is absent")?.1)
    }
}

impl H5ad {
    fn group(&self, path: &str) -> Reading<H5Group> {
        Ok(self.0.root_group().group(path)?)
    }

    fn encoding(&self, path: &str) -> Option<String> {
        self.group(path).ok()?.attr_string("encoding-type").ok()
    }

    fn is_matrix(&self, path: &str) -> bool {
        self.encoding(path).is_some()
            || self.0.dataset(path).is_ok_and(|it| it.ndims().is_ok_and(|count| count == 2))
    }

    /// The later layouts list their members' names in an array, and number the members.
    fn numbered(&self, group: &str, names: &str, stem: &str) -> Reading<Members> {
        let names = self.vector(&format!("{group}/{names}"))?.read_strings()?;
        Ok(names
            .into_iter()
            .enumerate()
            .map(|(k, name)| (name, format!("{group}/{stem}_{k}")))
            .collect())
    }

    fn dictionary(&self, path: &str) -> Reading<Members> {
        let Ok(group) = self.group(path) else { return Ok(Vec::new()) };
        if group.attr_string("encoding-version").is_ok_and(|version| version == "0.2.0") {
            return self.numbered(path, "keys", "item");
        }
        let mut names = group.link_names()?;
        names.sort();
        Ok(names.into_iter().map(|name| (name.clone(), format!("{path}/{name}"))).collect())
    }

    /// A data frame's index, and its columns.
    fn frame(&self, path: &str) -> Reading<((String, String), Members)> {
        let group = self.group(path)?;
        if let Ok(index) = group.attr("df:index") {
            let mut columns = self.numbered(path, "columns", "column")?;
            let places = index.read_numeric_as::<i64>()?;
            let place =
                places.first().map(|&place| place as usize).filter(|&place| place < columns.len());
            let (name, index) = columns.remove(place.ok_or("its index is absent")?);
            return Ok(((if name.is_empty() { "_index".into() } else { name }, index), columns));
        }
        let member = |name: String| (name.clone(), format!("{path}/{name}"));
        let index = group.attr_string("_index").unwrap_or("_index".into());
        // An empty order is stored as numbers.
        let order =
            group.attr("column-order").and_then(|names| names.read_strings()).unwrap_or_default();
        Ok((
            member(index.clone()),
            order.into_iter().filter(|name| *name != index).map(member).collect(),
        ))
    }

    fn embedded_frame(&self, path: &str) -> Reading<Table> {
        let mut table = Table { named: true, ..Table::default() };
        for (name, path) in self.frame(path)?.1 {
            table.push(Role::Coordinate, name, self.column(&path)?)?;
            check_shape(table.rows() as u64, table.columns.len() as u64)?;
        }
        Ok(table)
    }

    fn sparse(&self, path: &str, by_rows: bool) -> Reading<Matrix> {
        let shape = self.group(path)?.attr("shape")?.read_numeric_as::<u64>()?;
        let shape =
            check_sparse_shape(&shape.iter().map(|&size| size as usize).collect::<Vec<_>>())?;
        let part = |name: &str| self.vector(&format!("{path}/{name}"));
        let starts = part("indptr")?
            .read_numeric_as::<u64>()?
            .into_iter()
            .map(|start| start as usize)
            .collect();
        let parts = (starts, part("indices")?.read_numeric_as::<u32>()?, numbers(&part("data")?)?);
        Ok(Matrix::Sparse(Sparse::compressed(shape, by_rows, parts).ok_or(DAMAGED_SPARSE)?))
    }

    /// A one-dimensional dataset of a size within the limits.
    fn vector(&self, path: &str) -> Reading<H5Dataset> {
        let dataset = self.0.dataset(path)?;
        let [length] = dataset.shape()?[..] else {
            return Err(format!("{path} is not a vector").into());
        };
        check_shape(length, 1)?;
        Ok(dataset)
    }

    /// A data frame's column: plain, categorical, or with a mask of missing values.
    fn column(&self, path: &str) -> Reading<Contents> {
        let part = |name: &str| self.vector(&format!("{path}/{name}"));
        let decode = |codes: H5Dataset, categories: Contents| {
            Ok(categories.pick(
                codes.read_numeric_as::<i64>()?.into_iter().map(|code| usize::try_from(code).ok()),
            ))
        };
        if self.group(path).is_err() {
            let cells = self.vector(path)?;
            // Before anndata 0.8, the codes stood in the column's own place.
            // SeuratDisk leaves out the reference to their levels.
            let levels = match cells.attr("categories") {
                Ok(reference) => {
                    reference.read_references()?.first().and_then(|it| it.path().map(str::to_owned))
                }
                Err(_) => {
                    let beside = path
                        .rsplit_once('/')
                        .map(|(frame, name)| format!("{frame}/__categories/{name}"));
                    let Some(beside) = beside.filter(|it| self.0.dataset(it).is_ok()) else {
                        return plain(&cells);
                    };
                    Some(beside)
                }
            };
            return decode(
                cells,
                plain(&self.vector(&levels.ok_or("its categories are absent")?)?)?,
            );
        }
        if let Ok(codes) = part("codes") {
            return decode(codes, self.column(&format!("{path}/categories"))?);
        }
        let mask = part("mask")?.read_raw_bytes()?;
        Ok(plain(&part("values")?)?
            .pick(mask.iter().enumerate().map(|(row, &masked)| (masked == 0).then_some(row))))
    }
}

fn plain(dataset: &H5Dataset) -> Reading<Contents> {
    Ok(match dataset.datatype()? {
        Type::FixedString { .. } | Type::VarLenString { .. } => {
            Contents::Text(dataset.read_strings_lossy()?)
        }
        // h5py stores booleans as an enumeration of one byte.
        Type::Enum { .. } => Contents::Text(
            dataset
                .read_raw_bytes()?
                .iter()
                .map(|&byte| if byte == 0 { "False" } else { "True" }.into())
                .collect(),
        ),
        Type::FixedPoint { signed: false, .. } => {
            Contents::integers(dataset.read_numeric_as::<u64>()?.iter().map(|&it| Some(it.into())))
        }
        Type::FixedPoint { .. } => {
            Contents::integers(dataset.read_numeric_as::<i64>()?.iter().map(|&it| Some(it.into())))
        }
        _ => Contents::numbers(numbers(dataset)?),
    })
}

/// A vector or a matrix of any real type, row after row.
fn numbers(dataset: &H5Dataset) -> Reading<Vec<f64>> {
    let (shape, kind) = (dataset.shape()?, dataset.datatype()?);
    if matches!(kind, Type::Enum { .. }) {
        return Ok(dataset.read_raw_bytes()?.into_iter().map(f64::from).collect());
    }
    let (rows, width) = (shape[0], shape.get(1).map_or(1, |&width| width as usize));
    // A whole number of chunks, so that none is unpacked twice.
    let chunk = dataset.chunk_dims().map_or(1, |dims| dims[0].max(1) as usize);
    let step = (BLOCK / width.max(1)).max(1).next_multiple_of(chunk);
    let mut values = Vec::with_capacity(rows as usize * width);
    for first in (0..rows).step_by(step) {
        let (starts, counts) = ([first, 0], [(rows - first).min(step as u64), width as u64]);
        let (starts, counts) = (&starts[..shape.len()], &counts[..shape.len()]);
        match kind {
            Type::FixedPoint { .. } => {
                values.extend(
                    dataset
                        .read_numeric_slice_as::<i64>(starts, counts)?
                        .into_iter()
                        .map(|it| it as f64),
                );
            }
            _ => values.extend(dataset.read_numeric_slice_as::<f64>(starts, counts)?),
        }
    }
    Ok(values)
}
