//! The translation units that the files of kernels/ make up.

use crate::kernel::real::suits_single;

/// Up to this dimension, queries live in registers.
pub(super) const MAX_REGISTER_DIM: usize = 8;
/// Up to this many value columns, their moments do.
const MAX_REGISTER_COLUMNS: usize = 4;
/// Below this dimension the exponentials take longer than a plain product.
const LEAST_TENSOR_DIM: usize = 16;
/// The first architecture with TF32.
const FIRST_TENSOR_ARCHITECTURE: i32 = 80;
/// A product of split TF32 rounds at most this many times as much as one of `f32`.
pub(super) const TENSOR_ROUNDING: f64 = 2.0;

/// One compilation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Program {
    /// All that is done entry by entry.
    Vectors,
    /// One way to do sums.
    Sums(Variant),
}

/// One way to do sums.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub(super) is_single: bool,
    pub(super) method: Method,
    /// Those in registers.
    pub(super) columns: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Method {
    Registers { dim: usize },
    Tiled,
    Tensor,
    Columns,
}

impl Variant {
    /// The fastest that keeps `accuracy` where x′·y′/v is at most `reach`.
    pub(super) fn choose(
        architecture: i32,
        (reach, accuracy): (f64, f64),
        dim: usize,
        columns: usize,
    ) -> Self {
        let has_tensors = architecture >= FIRST_TENSOR_ARCHITECTURE && dim >= LEAST_TENSOR_DIM;
        let (method, columns) = match (dim, columns.next_multiple_of(2)) {
            (_, columns) if columns > MAX_REGISTER_COLUMNS => (Method::Columns, 0),
            (..=MAX_REGISTER_DIM, columns) => (Method::Registers { dim }, columns),
            (_, 0) if has_tensors && suits_single(TENSOR_ROUNDING * reach, accuracy) => {
                (Method::Tensor, 0)
            }
            (_, columns) => (Method::Tiled, columns),
        };
        Self { is_single: suits_single(reach, accuracy), method, columns }
    }

    /// The bytes of a number.
    pub(super) fn real_size(self) -> usize {
        if self.is_single { 4 } else { 8 }
    }

    /// The queries of one block of `sweep`.
    pub(super) fn block_queries(self) -> usize {
        match self.method {
            Method::Registers { .. } => 2048 / self.real_size(),
            Method::Tiled | Method::Tensor => 512 / self.real_size(),
            Method::Columns => 128,
        }
    }
}

macro_rules! files {
    ($($name:literal),*) => { concat!($(include_str!(concat!("../../../kernels/", $name, ".cu"))),*) };
}

impl Program {
    /// Its CUDA C++.
    pub fn source(self) -> String {
        let Self::Sums(variant) = self else {
            return files!("block", "vectors", "culling", "semi_dual").into();
        };
        let (sweep, dim) = match variant.method {
            Method::Registers { dim } => (files!("sweep_registers"), dim),
            Method::Tiled => (files!("product_plain", "sweep_tiled"), 0),
            Method::Tensor => (files!("product_tensor", "sweep_tiled"), 0),
            Method::Columns => (files!("sweep_columns"), 0),
        };
        let (real, columns) = (if variant.is_single { "float" } else { "double" }, variant.columns);
        let definitions =
            format!("#define REAL {real}\n#define DIM {dim}\n#define COLUMNS {columns}\n");
        [&definitions, files!("block", "common"), sweep, files!("finish", "flow")].concat()
    }
}
