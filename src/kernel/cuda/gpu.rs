//! A GPU: its memory, and its launches.

use std::collections::HashSet;
use std::sync::Mutex;

use super::driver::{Driver, Launch, Memory, THREADS};
use super::program::{Program, Variant};
use crate::{Points, Result};

/// `MAX_BLOCKS` of kernels/vectors.cu.
pub(super) const MAX_BLOCKS: usize = 512;

pub(in crate::kernel) struct Gpu {
    pub(super) driver: Box<dyn Driver>,
    /// The variants that have passed their self-check.
    pub(super) checked: Mutex<HashSet<Variant>>,
}

pub(super) type Buffer = Box<dyn Memory>;

/// Launches a kernel of [`Program::Vectors`] on a grid of blocks. A count is a `usize`, an address a `u64`,
/// and the caller vouches for them as for [`Driver::launch`].
macro_rules! launch {
    ($gpu:expr, $kernel:literal, $blocks:expr, $($argument:expr),*) => {
        $gpu.launch(super::program::Program::Vectors, $kernel, $blocks, &[$(bytemuck::bytes_of(&$argument)),*])
    };
}
pub(super) use launch;

/// The grid of a kernel that strides over `count` entries.
pub(super) fn striding(count: usize) -> [usize; 2] {
    [count.div_ceil(2 * THREADS).min(MAX_BLOCKS), 1]
}

impl Gpu {
    pub(super) fn name(&self) -> String {
        format!("cuda ({})", self.driver.name())
    }

    pub(super) fn allocate(&self, bytes: usize) -> Result<Buffer> {
        self.driver.allocate(bytes)
    }

    pub(super) fn upload<T: bytemuck::Pod>(&self, values: &[T]) -> Result<Buffer> {
        let mut buffer = self.allocate(size_of_val(values))?;
        buffer.write(bytemuck::cast_slice(values)).map(|()| buffer)
    }

    /// Copies points to the device, where they lie a coordinate at a time. An `order` lists their rows.
    pub(super) fn upload_columns(
        &self,
        points: &Points,
        order: Option<&Buffer>,
        is_single: bool,
    ) -> Result<Buffer> {
        let (rows, count, dim) = (self.upload(points.values())?, points.len(), points.dim());
        let columns = self.allocate(count * dim * if is_single { 4 } else { 8 })?;
        let (order, is_single) = (order.map_or(0, |order| order.address()), usize::from(is_single));
        // SAFETY: all three have room for these points.
        unsafe {
            launch!(
                self,
                "transpose",
                striding(count),
                rows.address(),
                dim,
                order,
                columns.address(),
                dim,
                count,
                is_single
            )
        }?;
        Ok(columns)
    }

    /// # Safety
    /// As for [`Driver::launch`].
    pub(super) unsafe fn launch(
        &self,
        program: Program,
        kernel: &'static str,
        blocks: [usize; 2],
        arguments: &[&[u8]],
    ) -> Result<()> {
        let (blocks, threads) = (blocks.map(|count| count as u32), THREADS as u32);
        // SAFETY: the caller's promise.
        unsafe { self.driver.launch(&Launch { program, kernel, blocks, threads, arguments }) }
    }
}
