//! Files: tables of points in, tables of results out, and models both ways.

mod anndata;
mod atomic;
mod clock;
mod complaint;
mod coupling;
mod dataset;
mod h5ad;
mod join;
mod model;
mod npy;
mod parquet;
mod process;
mod read;
mod roles;
mod selection;
mod source;
mod spelling;
mod table;
mod text;
mod write;

pub use anndata::AnnData;
pub use atomic::{OutputFile, discard_unfinished_files};
pub use clock::Clock;
pub use complaint::Reading;
pub(crate) use complaint::{bad_file, in_file, list};
pub use coupling::{Coupling, CouplingWriter};
pub use dataset::{Annotations, Dataset};
pub(crate) use join::find_rows;
pub(crate) use model::Task;
pub use model::{FORMAT_VERSION, Model, Projection};
pub(crate) use read::{Timing, read_labels};
pub(crate) use roles::places_of;
pub use selection::{Origin, PerPoint, Selection};
pub use source::{Source, read_ids};
pub(crate) use table::check_shape;
pub use table::{Cells, MAX_VALUES, Table};
pub use write::{Labelled, TableWriter};

pub use crate::cloud::{Components, Matrix, Sparse, Sparsity};
