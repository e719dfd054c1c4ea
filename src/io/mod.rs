//! Files: tables of points in, tables of results out, and models both ways.

mod anndata;
mod atomic;
mod dataset;
mod memory;
mod model;
mod npy;
mod parquet;
mod select;
mod table;
mod text;
mod write;

use std::fmt::Display;
use std::path::Path;

pub use atomic::{OutputFile, discard_unfinished_files};
pub use dataset::{Annotations, Dataset};
pub use memory::ColumnValues;
pub use model::{FORMAT_VERSION, Model, TransitionTable};
pub use select::{Origin, Selection, Weights};
pub use write::{Format, TableWriter};

use crate::Error;

/// The most numbers read from one file: 2 GB of them.
pub const MAX_VALUES: usize = 1 << 28;

/// An input error that names its file.
fn bad_file(path: &Path, reason: impl Display) -> Error {
    Error::Input(format!("{}: {reason}", path.display()))
}

/// The last extension of a file's name, in lower case.
fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Whether a file is data, by its extension or because it reads as points.
pub fn holds_points(path: &Path) -> bool {
    let extensions = [
        "csv", "tsv", "txt", "gz", "npy", "npz", "parquet", "pq", "h5ad", "h5", "xls", "xlsx",
        "ods", "rds", "loom",
    ];
    extensions.contains(&extension(path).as_str())
        || (path.is_file()
            && !model::is_model(path)
            && table::Table::read(path, &Selection::default()).is_ok())
}

/// Names for a message: the first dozen, and a count of the rest.
pub fn list<T: Display>(items: &[T]) -> String {
    const SHOWN: usize = 12;
    let shown: Vec<String> = items.iter().take(SHOWN).map(T::to_string).collect();
    let rest = items.len() - shown.len();
    shown.join(", ") + &if rest > 0 { format!(" and {rest} more") } else { String::new() }
}

/// x1, x2 and so on: the names of coordinates that came without any.
pub fn default_names(dim: usize) -> Vec<String> {
    (1..=dim).map(|k| format!("x{k}")).collect()
}
