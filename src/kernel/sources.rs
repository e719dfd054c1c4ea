//! The points that are summed over, with each back end's copy of them.

use std::sync::{Arc, OnceLock};

use fearless_simd::Level;

use super::cuda::DeviceSources;
use super::device::Compute;
use super::frame::Frame;
use super::side::Side;
use super::simd::{Layout, SourceTiles};
use crate::Points;

/// The points that are summed over, prepared once for any number of queries.
pub struct Sources {
    pub(super) side: Arc<Side>,
    pub(super) compute: Compute,
    pub(super) level: Level,
    pub(super) in_order: OnceLock<Layout>,
    pub(super) in_tiles: OnceLock<SourceTiles>,
    pub(super) on_device: DeviceSources,
}

impl Sources {
    /// Centres and scales the points. Each back end packs or copies them when it first needs them.
    pub fn new(points: &Points, compute: impl Into<Compute>) -> Arc<Self> {
        let compute = compute.into();
        Arc::new(Self {
            side: Arc::new(Side::of(points)),
            compute,
            level: Level::new(),
            in_order: OnceLock::new(),
            in_tiles: OnceLock::new(),
            on_device: DeviceSources::new(compute.device),
        })
    }

    /// Where the points lie.
    pub fn frame(&self) -> &Frame {
        &self.side.frame
    }
}
