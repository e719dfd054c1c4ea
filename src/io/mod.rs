//! Files: tables of points in, and tables of results out.

mod anndata;
mod atomic;
mod cells;
mod clock;
mod complaint;
mod dataset;
mod foreign;
mod h5ad;
mod index;
mod join;
mod npy;
mod parquet;
mod parts;
mod process;
mod read;
mod roles;
mod selection;
mod source;
mod sparse;
mod spelling;
mod table;
mod text;
mod values;
mod write;

pub use anndata::AnnData;
pub use atomic::{OutputFile, discard_unfinished_files};
pub use cells::Cells;
pub use clock::Clock;
pub use complaint::Reading;
pub(crate) use complaint::{bad_file, in_file, list};
pub use dataset::Dataset;
pub(crate) use index::{Alignment, pick};
pub use index::{Index, Indexed};
pub(crate) use read::{Timing, read_labels};
pub(crate) use roles::places_of;
pub use selection::{Normalisation, Origin, PerPoint, Selection};
pub use source::{Source, read_ids};
pub use sparse::{Coupling, SparseWriter};
pub(crate) use spelling::{as_typed, with_plain_spaces};
pub(crate) use table::check_shape;
pub use table::{Contents, MAX_VALUES, Table};
pub use values::Values;
pub use write::{Labelled, TableWriter};

pub use crate::cloud::{Components, Matrix, Sparse, Sparsity};
