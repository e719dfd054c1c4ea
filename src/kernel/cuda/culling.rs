//! Sweeps that leave out the tiles which the sweep before proves negligible: see kernels/culling.cu.

use std::cell::Cell;

use super::gpu::{Buffer, launch};
use super::sweep::{Arguments, Sweep};
use crate::Result;

/// A first sweep gets its levels from one tile in so many.
const PROBE_STRIDE: u32 = 16;

pub(super) struct Culling {
    bounds: Buffer,
    cutoffs: Buffer,
    levels: Buffer,
    known_biases: Buffer,
    changes: Buffer,
    /// The largest share of a sum that an omitted term may have.
    negligible: f64,
    /// The scale of the sweep before. The bounds hold for no other.
    scale: Cell<Option<f64>>,
}

impl Culling {
    pub fn new(sweep: &Sweep, negligible: f64) -> Result<Self> {
        let (Arguments { query_count, source_count, tiles, .. }, gpu) =
            (sweep.arguments, sweep.gpu);
        Ok(Self {
            bounds: gpu.allocate(4 * sweep.query_blocks() * tiles as usize)?,
            cutoffs: gpu.allocate(8 * sweep.query_blocks())?,
            levels: gpu.allocate(8 * query_count as usize)?,
            known_biases: gpu.allocate(8 * source_count as usize)?,
            changes: gpu.allocate(16 * tiles as usize)?,
            negligible,
            scale: Cell::new(None),
        })
    }

    /// [`Sweep::run`], given the addresses that its biases were made from by `to_biases`.
    ///
    /// # Safety
    /// As for that, and the sweep must be the one that this was made for.
    pub unsafe fn run(
        &self,
        sweep: &Sweep,
        arguments: &Arguments,
        [logs, order, top]: [u64; 3],
    ) -> Result<()> {
        let [queries, sources, tiles, tile_length] =
            [arguments.query_count, arguments.source_count, arguments.tiles, arguments.tile_length]
                .map(|it| it as usize);
        let [bounds, cutoffs, levels, known, changes] =
            [&self.bounds, &self.cutoffs, &self.levels, &self.known_biases, &self.changes]
                .map(|it| it.address());
        let is_first =
            usize::from(self.scale.replace(Some(arguments.scale)) != Some(arguments.scale));
        let (important, negligible) = ((0.5 / sources as f64).log2(), self.negligible.log2());
        // SAFETY: the buffers were sized for this sweep.
        unsafe {
            if is_first == 1 {
                sweep.run(&Arguments { tile_stride: PROBE_STRIDE, ..*arguments })?;
            }
            launch!(
                sweep.gpu,
                "drift",
                [tiles, 1],
                logs,
                order,
                top,
                known,
                changes,
                tile_length,
                sources,
                is_first
            )?;
            launch!(
                sweep.gpu,
                "cull",
                [sweep.query_blocks(), 1],
                arguments.results,
                levels,
                sweep.variant.block_queries(),
                queries,
                bounds,
                changes,
                tiles,
                cutoffs,
                important,
                negligible,
                is_first
            )?;
            sweep.run(&Arguments { bounds, cutoffs, levels, ..*arguments })
        }
    }

    /// The share of the tiles whose bounds now lie above their cutoffs.
    #[cfg(test)]
    pub fn kept_share(&self, sweep: &Sweep) -> f64 {
        let (blocks, tiles) = (sweep.query_blocks(), sweep.arguments.tiles as usize);
        let (mut bounds, mut cutoffs) = (vec![0f32; blocks * tiles], vec![0f64; blocks]);
        self.bounds.read(bytemuck::cast_slice_mut(&mut bounds)).unwrap();
        self.cutoffs.read(bytemuck::cast_slice_mut(&mut cutoffs)).unwrap();
        let kept =
            bounds.iter().enumerate().filter(|&(k, &bound)| f64::from(bound) >= cutoffs[k / tiles]);
        kept.count() as f64 / bounds.len() as f64
    }
}
