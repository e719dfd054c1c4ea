//! The launches of one sum, and the memory that they work in.

use std::f64::consts::LOG2_E;

use super::driver::{Launch, THREADS, failure};
use super::gpu::{Buffer, Gpu};
use super::program::{Program, Variant};
use crate::Result;
use crate::kernel::pass::Request;
use crate::kernel::real::Real;

/// Blocks for each multiprocessor, so that the last wave of them leaves little of the GPU idle.
const BLOCKS_EACH: usize = 16;
/// A longer split would let the rounding of an `f32` total grow.
const LONGEST_SPLIT: usize = 1 << 16;
/// A draw sums one split again, so it wants them short.
const DRAW_SPLITS: usize = 32;
/// One thread joins all the splits of a query, so more of them than this would take longer than the sum.
const FILLING_SPLITS: usize = 256;
/// Tiles grow so that their bounds take at most 1 GB.
const MOST_BOUNDS: usize = 1 << 28;

/// The twin of `Arguments` in kernels/common.cu, which describes the fields.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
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
    pub bounds: u64,
    pub cutoffs: u64,
    pub levels: u64,
    pub scale: f64,
    pub kept: f64,
    pub query_count: u32,
    pub source_count: u32,
    pub dim: u32,
    pub columns: u32,
    pub width: u32,
    pub splits: u32,
    pub split_length: u32,
    pub tile_length: u32,
    pub tiles: u32,
    pub tile_stride: u32,
    pub slab: u32,
    pub first_query: u32,
    pub first_block: u32,
    pub padding: u32,
}

pub(super) struct Sweep {
    pub gpu: &'static Gpu,
    pub variant: Variant,
    /// Without the points and the values. Their scale is 1.
    pub arguments: Arguments,
    /// For each query the log-sum, then means or a draw.
    pub results: Buffer,
    biases: Buffer,
    _partials: Buffer,
}

impl Sweep {
    pub fn new(
        gpu: &'static Gpu,
        variant: Variant,
        [queries, sources, dim]: [usize; 3],
        request: Request,
    ) -> Result<Self> {
        if queries.max(sources) >= 1 << 31 {
            return Err(failure("there are too many points for the GPU"));
        }
        let (columns, width, blocks) =
            (request.columns(), request.width(), queries.div_ceil(variant.block_queries()));
        let tile_length = THREADS * (blocks * sources.div_ceil(THREADS)).div_ceil(MOST_BOUNDS);
        let weight = (1 + (dim + columns) / 16) * if variant.is_single { 1 } else { 32 };
        let multiprocessors = gpu.driver.multiprocessors();
        let slab_blocks = (gpu.driver.launch_pairs()
            / (weight * sources * variant.block_queries()))
        .clamp(1, blocks);
        let slab = queries.min(slab_blocks * variant.block_queries());
        // Where the queries alone cannot fill the GPU, the sources are split across blocks too.
        let to_fill = (BLOCKS_EACH * multiprocessors).div_ceil(slab_blocks).min(FILLING_SPLITS);
        let splits =
            to_fill.max(if matches!(request, Request::Draws(_)) { DRAW_SPLITS } else { 1 });
        let split_length =
            sources.div_ceil(splits).min(LONGEST_SPLIT).next_multiple_of(tile_length);
        let splits = sources.div_ceil(split_length);

        let partials = gpu.allocate(splits * (2 + columns) * slab * variant.real_size())?;
        let (results, biases) =
            (gpu.allocate(8 * width * queries)?, gpu.allocate(sources * variant.real_size())?);
        let arguments = Arguments {
            biases: biases.address(),
            partials: partials.address(),
            results: results.address(),
            scale: LOG2_E,
            query_count: queries as u32,
            source_count: sources as u32,
            dim: dim as u32,
            columns: columns as u32,
            width: width as u32,
            splits: splits as u32,
            split_length: split_length as u32,
            tile_length: tile_length as u32,
            tiles: sources.div_ceil(tile_length) as u32,
            tile_stride: 1,
            slab: slab as u32,
            ..Arguments::default()
        };
        Ok(Self { gpu, variant, arguments, results, biases, _partials: partials })
    }

    pub fn set_biases(&mut self, biases: &[f64]) -> Result<()> {
        fn narrowed<T: Real>(biases: &[f64]) -> Vec<T> {
            biases.iter().map(|bias| T::narrow((bias * LOG2_E).max(T::NEGLIGIBLE))).collect()
        }
        match self.variant.is_single {
            true => self.biases.write(bytemuck::cast_slice(&narrowed::<f32>(biases))),
            false => self.biases.write(bytemuck::cast_slice(&narrowed::<f64>(biases))),
        }
    }

    pub fn query_blocks(&self) -> usize {
        (self.arguments.query_count as usize).div_ceil(self.variant.block_queries())
    }

    /// Launches a kernel that has a thread for each query.
    ///
    /// # Safety
    /// Each address that the kernel uses must be that of live memory, of the size that it expects.
    pub unsafe fn launch_per_query(
        &self,
        kernel: &'static str,
        arguments: &Arguments,
    ) -> Result<()> {
        let blocks = [(arguments.query_count as usize).div_ceil(THREADS), 1];
        // SAFETY: the caller's promise.
        unsafe {
            self.gpu.launch(
                Program::Sums(self.variant),
                kernel,
                blocks,
                &[bytemuck::bytes_of(arguments)],
            )
        }
    }

    /// Fills the results. It draws if `arguments` has inputs.
    ///
    /// # Safety
    /// As for [`Sweep::launch_per_query`].
    pub unsafe fn run(&self, arguments: &Arguments) -> Result<()> {
        let (program, block_queries) =
            (Program::Sums(self.variant), self.variant.block_queries() as u32);
        for first_query in (0..arguments.query_count).step_by(arguments.slab as usize) {
            let arguments =
                Arguments { first_query, first_block: first_query / block_queries, ..*arguments };
            let count = arguments.slab.min(arguments.query_count - first_query);
            let bytes = &[bytemuck::bytes_of(&arguments)];
            // SAFETY: the caller's promise.
            let launch = |kernel, blocks, threads| unsafe {
                self.gpu.driver.launch(&Launch {
                    program,
                    kernel,
                    blocks,
                    threads,
                    arguments: bytes,
                })
            };
            launch("sweep", [count.div_ceil(block_queries), arguments.splits], THREADS as u32)?;
            launch("merge", [count.div_ceil(THREADS as u32), 1], THREADS as u32)?;
            if arguments.inputs != 0 {
                launch("draw", [count, 1], 32)?;
            }
        }
        Ok(())
    }
}
