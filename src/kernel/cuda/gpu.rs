//! The one GPU of this process: its memory, and the shapes of its launches.

use std::sync::OnceLock;

use super::launch::{Arguments, Driver, Launch, Memory, Outcome, THREADS, Variant};
use crate::Points;
use crate::kernel::device::fail;
use crate::kernel::real::Real;

/// Blocks for each multiprocessor, so that the last wave of them leaves little of the GPU idle.
const BLOCKS_EACH: usize = 16;
/// A longer split would let the rounding of an `f32` total grow.
const LONGEST_SPLIT: usize = 1 << 16;
/// A draw sums one split again, so it wants them short.
const DRAW_SPLITS: usize = 32;

pub(in crate::kernel) struct Gpu {
    driver: Box<dyn Driver>,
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
    pub levels: Option<&'a [f64]>,
}

impl Gpu {
    /// The GPU, once it has passed its self-check, or why there is none.
    pub fn shared() -> Result<&'static Self, &'static str> {
        static GPU: OnceLock<Outcome<&'static Gpu>> = OnceLock::new();
        // Threads that wait for the result cannot help, so the self-check has a pool of its own.
        let open = || {
            let gpu: &'static Self = Box::leak(Box::new(Self { driver: Self::driver()? }));
            let pool = rayon::ThreadPoolBuilder::new()
                .num_threads(1)
                .build()
                .map_err(|cause| cause.to_string())?;
            std::thread::scope(|scope| {
                scope.spawn(|| pool.install(|| super::self_check(gpu))).join()
            })
            .unwrap_or_else(|_| Err("the NVIDIA driver lacks a function that is needed".into()))
            .map(|()| gpu)
        };
        GPU.get_or_init(open).as_ref().copied().map_err(String::as_str)
    }

    fn driver() -> Outcome<Box<dyn Driver>> {
        #[cfg(all(test, target_os = "linux"))]
        if std::env::var_os("HBRIDGE_TEST_GPU").is_none() {
            return Ok(Box::new(super::emulator::Emulator::default()));
        }
        let nvidia = std::panic::catch_unwind(super::nvidia::Nvidia::open);
        Ok(Box::new(nvidia.unwrap_or_else(|_| Err("the NVIDIA driver is too old".into()))?))
    }

    pub(super) fn name(&self) -> String {
        format!("cuda ({})", self.driver.name())
    }

    pub(super) fn allocate(&self, bytes: usize) -> Buffer {
        self.driver
            .allocate(bytes)
            .unwrap_or_else(|cause| fail(format!("{cause}, when asked for {} MB", bytes >> 20)))
    }

    /// Copies values to the device, as `f32` or `f64`.
    pub(super) fn upload(&self, values: impl Iterator<Item = f64>, is_single: bool) -> Buffer {
        let copy = |bytes: &[u8]| {
            let mut buffer = self.allocate(bytes.len());
            buffer.write(bytes).unwrap_or_else(|cause| fail(cause));
            buffer
        };
        match is_single {
            true => {
                copy(bytemuck::cast_slice(&values.map(|value| value as f32).collect::<Vec<f32>>()))
            }
            false => copy(bytemuck::cast_slice(&values.collect::<Vec<f64>>())),
        }
    }

    /// Copies points to the device a coordinate at a time, so that neighbouring threads read neighbours.
    pub(super) fn upload_columns(&self, points: &Points, scale: f64, is_single: bool) -> Buffer {
        self.upload(
            (0..points.dim()).flat_map(|k| points.rows().map(move |row| scale * row[k])),
            is_single,
        )
    }

    pub(super) fn download(&self, buffer: &Buffer, count: usize) -> Vec<f64> {
        let mut values = vec![0.0; count];
        buffer.read(bytemuck::cast_slice_mut(&mut values)).unwrap_or_else(|cause| fail(cause));
        values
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
    ) {
        let blocks = [arguments.query_count.div_ceil(THREADS), 1, 1];
        // SAFETY: the caller's promise.
        unsafe { self.launch(&Launch { variant, kernel, blocks, threads: THREADS, arguments }) }
    }

    unsafe fn launch(&self, launch: &Launch) {
        // SAFETY: the caller's promise.
        unsafe { self.driver.launch(launch) }.unwrap_or_else(|cause| fail(cause));
    }

    /// The results of a sum, still on the device: for each query the log-sum, then means or a draw.
    pub(super) fn sweep(&self, sweep: &Sweep) -> Buffer {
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
        let splits = to_fill.max(if sweep.levels.is_some() { DRAW_SPLITS } else { 1 });
        let split_length =
            source_count.div_ceil(splits).next_multiple_of(THREADS as usize).min(LONGEST_SPLIT);
        let (splits, width) = (
            source_count.div_ceil(split_length),
            1 + columns + usize::from(sweep.levels.is_some()),
        );

        let floor = if sweep.is_single { f32::NEGLIGIBLE } else { f64::NEGLIGIBLE };
        let biases = self.upload(
            sweep.biases.iter().map(|bias| (bias * std::f64::consts::LOG2_E).max(floor)),
            sweep.is_single,
        );
        let levels = sweep.levels.map(|levels| self.upload(levels.iter().copied(), false));
        let partials = self
            .allocate(splits * (2 + columns) * query_count * if sweep.is_single { 4 } else { 8 });
        let results = self.allocate(8 * width * query_count);
        let narrow = |count: usize| {
            u32::try_from(count)
                .ok()
                .filter(|&count| count < 1 << 31)
                .unwrap_or_else(|| fail("there are too many points for the GPU"))
        };
        let arguments = Arguments {
            queries: queries.address(),
            sources: sources.address(),
            biases: biases.address(),
            values: sweep.values.map_or(0, |values| values.0.address()),
            partials: partials.address(),
            results: results.address(),
            inputs: levels.as_ref().map_or(0, |levels| levels.address()),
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
            self.launch(&Launch { variant, kernel: "sweep", blocks, threads: THREADS, arguments });
            self.launch_per_query(variant, "merge", arguments);
            if levels.is_some() {
                self.launch(&Launch {
                    variant,
                    kernel: "draw",
                    blocks: [arguments.query_count, 1, 1],
                    threads: 32,
                    arguments,
                });
            }
        }
        results
    }
}
