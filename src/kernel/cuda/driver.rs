//! What a driver must offer.

use super::program::Program;
use crate::{Error, Result};

/// `THREADS` of the kernels.
pub(super) const THREADS: usize = 128;

/// The error of anything that goes wrong on a GPU.
pub fn failure(cause: impl std::fmt::Display) -> Error {
    Error::setting("device", format!("{cause}. The device cpu needs no GPU"))
}

/// One call of a kernel.
pub struct Launch<'a> {
    /// Where the kernel is.
    pub program: Program,
    /// Its name.
    pub kernel: &'static str,
    /// The grid.
    pub blocks: [u32; 2],
    /// Of each block.
    pub threads: u32,
    /// The bytes of each.
    pub arguments: &'a [&'a [u8]],
}

/// A GPU, or what stands in for one in tests. Work runs in the order of the calls.
pub trait Driver: Send + Sync {
    /// The model.
    fn name(&self) -> String;
    /// The compute capability, such as 90.
    fn architecture(&self) -> i32;
    /// How many there are.
    fn multiprocessors(&self) -> usize;
    /// The pairs of one launch, in `f32` and few dimensions. That is about a tenth of a second, well below
    /// the limit of a GPU that drives a display, and it bounds the partial sums.
    fn launch_pairs(&self) -> usize {
        self.multiprocessors() << 30
    }
    /// Uninitialised memory.
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>>;
    /// # Safety
    /// The arguments must be the kernel's, and each address that it uses that of live memory, of the size
    /// that it expects.
    unsafe fn launch(&self, launch: &Launch) -> Result<()>;
}

/// Memory on the device. It is freed on drop, after all earlier work.
pub trait Memory: Send + Sync {
    /// Of its first byte.
    fn address(&self) -> u64;
    /// Sets its first bytes.
    fn write(&mut self, bytes: &[u8]) -> Result<()>;
    /// Waits for all earlier work, and fetches its first bytes.
    fn read(&self, bytes: &mut [u8]) -> Result<()>;
}
