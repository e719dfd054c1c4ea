//! Files that are no table of points, though they could pass for one. Each is refused by its name, with the remedy.

use std::path::Path;

use super::complaint::Reading;
use super::selection::{Selection, plain};
use super::source::extensions;
use super::table::{Role, Table};
use crate::{Advice, Value};

const VERTICES: &str = "save its vertices as CSV or .npy";
const AS_H5AD: &str = "read it with anndata or scanpy, and save it with write_h5ad";
const MATRIX_MARKET: [&str; 2] = [
    "a Matrix Market file, which may have cells or genes as its rows",
    "save it as .h5ad or as SciPy's .npz, with a cell to a row",
];
const ZARR: [&str; 2] = ["a Zarr store", AS_H5AD];

/// What a format is called, and what to do with it.
fn of_extension(extension: &str) -> Option<[&'static str; 2]> {
    Some(match extension {
        "mtx" | "mm" => MATRIX_MARKET,
        "obj" => ["a Wavefront OBJ mesh", VERTICES],
        "ply" => ["a PLY mesh or point cloud", VERTICES],
        "json" | "jsonl" | "ndjson" => ["JSON", "save it as CSV or Parquet"],
        "stl" => ["an STL mesh", VERTICES],
        "vtk" | "vtp" => ["a VTK mesh", VERTICES],
        "pcd" => ["a PCD point cloud", VERTICES],
        "loom" => ["a loom file", AS_H5AD],
        "h5" | "hdf5" | "h5mu" | "h5seurat" => ["an HDF5 file, but not AnnData's", AS_H5AD],
        "zarr" => ZARR,
        "feather" | "arrow" | "ipc" => ["an Arrow or Feather file", "save it with to_parquet"],
        "rds" | "rda" | "rdata" => ["R's own format", "save it with write.csv"],
        "xls" | "xlsx" | "ods" => ["a spreadsheet", "save it as CSV"],
        "fcs" => ["a cytometer's FCS file", "export it as CSV"],
        "bz2" => ["packed with bzip2 (.bz2)", "unpack it"],
        "xz" => ["packed with xz", "unpack it"],
        "zst" => ["packed with zstd", "unpack it"],
        "zip" | "tar" | "tgz" | "7z" => ["a zip or tar archive", "unpack it"],
        _ => return None,
    })
}

fn refuse(format: Option<[&str; 2]>) -> Reading<()> {
    format.map_or(Ok(()), |[name, remedy]| Err(format!("it is {name}; {remedy}").into()))
}

fn own_extension(path: &Path) -> String {
    let [inner, last] = extensions(path);
    if last == "gz" { inner } else { last }
}

pub(super) fn check_name(path: &Path) -> Reading<()> {
    path.metadata()?;
    let is_zarr = [".zgroup", "zarr.json"].iter().any(|name| path.join(name).exists());
    refuse(is_zarr.then_some(ZARR).or(of_extension(&own_extension(path))))
}

pub(super) fn check_text(text: &str) -> Reading<()> {
    refuse(match text.split_whitespace().next() {
        Some("%%MatrixMarket") => Some(MATRIX_MARKET),
        Some("OFF" | "COFF" | "NOFF")
            if text.lines().next().is_some_and(|it| it.trim().len() <= 4) =>
        {
            Some(["an OFF mesh", VERTICES])
        }
        Some("ply") if text.contains("end_header") => of_extension("ply"),
        _ => None,
    })
}

/// Refuses a table whose columns of numbers are not all coordinates, unless the user has said what is what.
pub(super) fn check_table(path: &Path, table: &Table, selection: &Selection) -> Reading<()> {
    if selection.columns.is_some() || selection.expected.columns.is_some() {
        return Ok(());
    }
    let (width, columns) = (table.columns.len(), |name: &str| Value::List(vec![name.into()]));
    let is_flag = |k: usize| table.values(k).iter().all(|it| [0.0, 1.0].contains(it));
    let advice = if !table.named
        && width > 3
        && ["xyz", "pts", "xyzn", "xyzrgb"].contains(&&*own_extension(path))
    {
        Advice::new("it is an .xyz point cloud, whose later columns may be colours or normals")
            .pass("columns", columns("1..3"), "")
    } else if !table.named
        && width == 6
        && !table.is_numeric(0)
        && is_flag(1)
        && !(2..6).any(|k| table.has_fractions(k))
    {
        Advice::new("it seems to be Space Ranger's list of positions").pass(
            "columns",
            columns("5..6"),
            "for the pixels",
        )
    } else if let Some(k) = genes(table).filter(|_| selection.id_column.is_none()) {
        let (name, value) = match table.name(k) {
            name if Role::of_name(name) == Role::Index => ("columns", Value::Open),
            name => ("id-column", name.into()),
        };
        Advice::new("its rows seem to be genes, so transpose the table, to give each cell a row")
            .pass(name, value, "only if the genes are the points")
    } else {
        return Ok(());
    };
    Err(advice.into())
}

/// The index or the first column, if it names a gene for each row.
fn genes(table: &Table) -> Option<usize> {
    const HEADINGS: [&str; 9] = [
        "gene",
        "genes",
        "geneid",
        "genename",
        "genesymbol",
        "symbol",
        "feature",
        "featureid",
        "ensemblid",
    ];
    const MARKERS: [&str; 10] =
        ["actb", "gapdh", "malat1", "sox2", "pax6", "nanog", "cd3e", "epcam", "vim", "mki67"];
    let key = table.index_column().filter(|&k| !table.is_numeric(k)).unwrap_or(0);
    let first = table
        .columns
        .get(key)
        .filter(|it| it.role != Role::Coordinate && !table.is_numeric(key))?;
    let is_gene = |name: &String| {
        MARKERS.contains(&&*name.to_lowercase())
            || name.starts_with("ENSG0")
            || name.starts_with("ENSMUSG0")
    };
    let is_cell = |k: usize| {
        let name = table.name(k);
        plain(name).trim_end_matches(char::is_numeric) == "cell"
            || name.split(|c| !"ACGT".contains(c)).any(|bases| bases.len() >= 10)
    };
    let (names, width) = (table.text(key), table.columns.len());
    let is_named_so = HEADINGS.contains(&&*plain(&first.name)) || names.iter().any(is_gene);
    let are_distinct =
        || names.iter().collect::<std::collections::HashSet<_>>().len() * 10 > names.len() * 9;
    ((is_named_so || (width > 2 && (0..width).all(|k| k == key || is_cell(k)))) && are_distinct())
        .then_some(key)
}
