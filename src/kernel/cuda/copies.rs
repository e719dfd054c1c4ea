//! A cloud's copies on the device.

use std::sync::OnceLock;

use super::gpu::{Buffer, Gpu};
use crate::{Points, Result};

/// Each is made when first needed.
#[derive(Default)]
pub(in crate::kernel) struct Copies {
    /// As they are and sorted; in `f64` and `f32`.
    points: [[OnceLock<Buffer>; 2]; 2],
    order: OnceLock<Buffer>,
}

fn made(copy: &OnceLock<Buffer>, make: impl FnOnce() -> Result<Buffer>) -> Result<&Buffer> {
    copy.get().map_or_else(|| make().map(|buffer| copy.get_or_init(|| buffer)), Ok)
}

impl Copies {
    /// The addresses of the points and of their `order`, which is null if there is none. A cloud has
    /// only one other order.
    pub(super) fn get(
        &self,
        gpu: &Gpu,
        points: &Points,
        order: Option<&[usize]>,
        is_single: bool,
    ) -> Result<[u64; 2]> {
        let upload =
            |rows: &[usize]| gpu.upload(&rows.iter().map(|&row| row as u32).collect::<Vec<_>>());
        let order = order.map(|rows| made(&self.order, || upload(rows))).transpose()?;
        let copy = &self.points[usize::from(order.is_some())][usize::from(is_single)];
        let points = made(copy, || gpu.upload_columns(points, order, is_single))?;
        Ok([points.address(), order.map_or(0, |order| order.address())])
    }
}
