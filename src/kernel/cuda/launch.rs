//! What the host and the kernels agree on, and what a driver must offer.

use std::fmt;

/// A driver's complaint.
pub(super) type Outcome<T> = Result<T, String>;

/// The kernels, as one translation unit.
pub(super) const SOURCE: &str = concat!(
    include_str!("../../../kernels/common.cu"),
    include_str!("../../../kernels/sweep_registers.cu"),
    include_str!("../../../kernels/sweep_tiled.cu"),
    include_str!("../../../kernels/finish.cu"),
    include_str!("../../../kernels/flow.cu"),
);
/// `THREADS` of the kernels.
pub(super) const THREADS: u32 = 128;
/// Up to this dimension, queries live in registers.
pub(super) const MAX_REGISTER_DIM: usize = 8;

/// The twin of `Arguments` in kernels/common.cu, which describes the fields.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Arguments {
    pub queries: u64,
    pub sources: u64,
    pub biases: u64,
    pub values: u64,
    pub partials: u64,
    pub results: u64,
    pub inputs: u64,
    pub positions: u64,
    pub scale: f64,
    pub kept: f64,
    pub query_count: u32,
    pub source_count: u32,
    pub dim: u32,
    pub columns: u32,
    pub width: u32,
    pub splits: u32,
    pub split_length: u32,
    pub padding: u32,
}

/// One compilation of [`SOURCE`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Variant {
    pub is_single: bool,
    /// Zero for the tiled product.
    pub dim: usize,
    pub columns: usize,
}

impl Variant {
    pub fn for_sums(is_single: bool, dim: usize, columns: usize) -> Self {
        let columns = match columns {
            0 => 0,
            1 | 2 => 2,
            _ => 4,
        };
        Self { is_single, dim: if dim <= MAX_REGISTER_DIM { dim } else { 0 }, columns }
    }

    pub fn definitions(self) -> [String; 3] {
        let real = if self.is_single { "float" } else { "double" };
        [
            format!("-DREAL={real}"),
            format!("-DDIM={}", self.dim),
            format!("-DCOLUMNS={}", self.columns),
        ]
    }

    /// The queries of one block of `sweep`.
    pub fn block_queries(self) -> usize {
        (if self.dim > 0 { 256 } else { 64 }) * (1 + usize::from(self.is_single))
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "f{}-d{}-c{}",
            if self.is_single { 32 } else { 64 },
            self.dim,
            self.columns
        )
    }
}

pub(super) struct Launch {
    pub variant: Variant,
    pub kernel: &'static str,
    pub blocks: [u32; 3],
    pub threads: u32,
    pub arguments: Arguments,
}

/// A GPU, or the emulator that stands in for one in tests. Work runs in the order of the calls.
pub(super) trait Driver: Send + Sync {
    fn name(&self) -> String;
    fn multiprocessors(&self) -> usize;
    /// Uninitialised memory.
    fn allocate(&self, bytes: usize) -> Outcome<Box<dyn Memory>>;
    /// # Safety
    /// Each address that the kernel uses must be that of live memory, of the size that it expects.
    unsafe fn launch(&self, launch: &Launch) -> Outcome<()>;
}

/// Memory on the device. It is freed on drop, after all earlier work.
pub(super) trait Memory: Send + Sync {
    fn address(&self) -> u64;
    fn write(&mut self, bytes: &[u8]) -> Outcome<()>;
    fn read(&self, bytes: &mut [u8]) -> Outcome<()>;
}
