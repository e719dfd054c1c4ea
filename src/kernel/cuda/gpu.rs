//! A GPU: its memory, and the shapes of its launches.

use super::launch::{Arguments, Driver, Launch, Memory, Outcome, THREADS, Variant};
use crate::Points;
use crate::kernel::real::Real;

/// Blocks for each multiprocessor, so that the last wave of them leaves little of the GPU idle.
const BLOCKS_EACH: usize = 16;
/// A longer split would let the rounding of an `f32` total grow.
const LONGEST_SPLIT: usize = 1 << 16;
/// A draw sums one split again, so it wants them short.
const DRAW_SPLITS: usize = 32;

pub(in crate::kernel) struct Gpu {
    pub(super) driver: Box<dyn Driver>,
}

pub(super) type Buffer = Box<dyn Memory>;

/// A sum whose inputs are on the device.
pub(super) struct Sweep<'a> {
    pub is_single: bool,
    pub dim: usize,
    pub queries: (&'a Buffer, usize),
    pub sources: (&'a Buffer, usize),
    pub biases: &'a [f64],
    pub scale: f64,
    /// With their number of columns.
    pub values: Option<(&'a Buffer, usize)>,
    pub uniforms: Option<&'a [f64]>,
}

impl Gpu {
    pub(super) fn name(&self) -> String {
        format!("cuda ({})", self.driver.name())
    }

    pub(super) fn allocate(&self, bytes: usize) -> Outcome<Buffer> {
        self.driver
            .allocate(bytes)
            .map_err(|cause| format!("{cause}, when asked for {} MB", bytes >> 20))
    }

    /// Copies values to the device, as `f32` or `f64`.
    pub(super) fn upload(
        &self,
        values: impl Iterator<Item = f64>,
        is_single: bool,
    ) -> Outcome<Buffer> {
        let copy = |bytes: &[u8]| {
            let mut buffer = self.allocate(bytes.len())?;
            buffer.write(bytes).map(|()| buffer)
        };
        match is_single {
            true => {
                copy(bytemuck::cast_slice(&values.map(|value| value as f32).collect::<Vec<f32>>()))
            }
            false => copy(bytemuck::cast_slice(&values.collect::<Vec<f64>>())),
        }
    }

    /// Copies points to the device a coordinate at a time, so that neighbouring threads read neighbours.
    pub(super) fn upload_columns(&self, points: &Points, is_single: bool) -> Outcome<Buffer> {
        self.upload((0..points.dim()).flat_map(|k| points.rows().map(move |row| row[k])), is_single)
    }

    /// Launches a kernel that has a thread for each query.
    ///
    /// # Safety
    /// As for [`Driver::launch`].
    pub(super) unsafe fn launch_per_query(
        &self,
        variant: Variant,
        kernel: &'static str,
        arguments: Arguments,
    ) -> Outcome<()> {
        let blocks = [arguments.query_count.div_ceil(THREADS), 1, 1];
        // SAFETY: the caller's promise.
        unsafe {
            self.driver.launch(&Launch { variant, kernel, blocks, threads: THREADS, arguments })
        }
    }

    /// The results of a sum, still on the device: for each query the log-sum, then means or a draw.
    pub(super) fn sweep(&self, sweep: &Sweep) -> Outcome<Buffer> {
        let ((queries, query_count), (sources, source_count)) = (sweep.queries, sweep.sources);
        let columns = sweep.values.map_or(0, |values| values.1);
        let variant = Variant::for_sums(sweep.is_single, sweep.dim, columns);
        let (query_blocks, column_blocks) = (
            query_count.div_ceil(variant.block_queries()),
            columns.max(1).div_ceil(variant.columns.max(1)),
        );
        // Where the queries alone cannot fill the GPU, the sources are split across blocks too.
        let to_fill =
            (BLOCKS_EACH * self.driver.multiprocessors()).div_ceil(query_blocks * column_blocks);
        let splits = to_fill.max(if sweep.uniforms.is_some() { DRAW_SPLITS } else { 1 });
        let split_length =
            source_count.div_ceil(splits).next_multiple_of(THREADS as usize).min(LONGEST_SPLIT);
        let (splits, width) = (
            source_count.div_ceil(split_length),
            1 + columns + usize::from(sweep.uniforms.is_some()),
        );

        let floor = if sweep.is_single { f32::NEGLIGIBLE } else { f64::NEGLIGIBLE };
        let biases = self.upload(
            sweep.biases.iter().map(|bias| (bias * std::f64::consts::LOG2_E).max(floor)),
            sweep.is_single,
        )?;
        let uniforms = sweep
            .uniforms
            .map(|uniforms| self.upload(uniforms.iter().copied(), false))
            .transpose()?;
        let partials = self
            .allocate(splits * (2 + columns) * query_count * if sweep.is_single { 4 } else { 8 })?;
        let results = self.allocate(8 * width * query_count)?;
        if query_count.max(source_count) >= 1 << 31 {
            return Err("there are too many points for the GPU".into());
        }
        let narrow = |count: usize| count as u32;
        let arguments = Arguments {
            queries: queries.address(),
            sources: sources.address(),
            biases: biases.address(),
            values: sweep.values.map_or(0, |values| values.0.address()),
            partials: partials.address(),
            results: results.address(),
            inputs: uniforms.as_ref().map_or(0, |uniforms| uniforms.address()),
            scale: sweep.scale * std::f64::consts::LOG2_E,
            query_count: narrow(query_count),
            source_count: narrow(source_count),
            dim: narrow(sweep.dim),
            columns: narrow(columns),
            width: narrow(width),
            splits: narrow(splits),
            split_length: narrow(split_length),
            ..Arguments::default()
        };
        let blocks = [query_blocks, splits, column_blocks].map(narrow);
        // SAFETY: each buffer was sized for these counts, and is freed only after the launches.
        unsafe {
            self.driver.launch(&Launch {
                variant,
                kernel: "sweep",
                blocks,
                threads: THREADS,
                arguments,
            })?;
            self.launch_per_query(variant, "merge", arguments)?;
            if uniforms.is_some() {
                self.driver.launch(&Launch {
                    variant,
                    kernel: "draw",
                    blocks: [arguments.query_count, 1, 1],
                    threads: 32,
                    arguments,
                })?;
            }
        }
        Ok(results)
    }
}
