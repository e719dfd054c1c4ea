//! One pass on the GPU.

use std::sync::OnceLock;

use super::gpu::{Buffer, Gpu, Sweep};
use super::launch::Outcome;
use crate::Points;
use crate::kernel::pass::{Pass, Request};

/// A cloud's copies on the device, in `f64` and `f32`, each made when first needed.
#[derive(Default)]
pub(in crate::kernel) struct Copies([OnceLock<Buffer>; 2]);

impl Copies {
    pub(super) fn get(&self, gpu: &Gpu, points: &Points, is_single: bool) -> Outcome<&Buffer> {
        let copy = &self.0[usize::from(is_single)];
        match copy.get() {
            Some(buffer) => Ok(buffer),
            None => gpu.upload_columns(points, is_single).map(|buffer| copy.get_or_init(|| buffer)),
        }
    }
}

/// Writes each query's log-sum and what the request asks for. One precision serves all the queries.
pub(super) fn run(gpu: &Gpu, pass: &Pass, copies: [&Copies; 2], output: &mut [f64]) -> Outcome<()> {
    let (queries, sources) = (&pass.queries.unit, &pass.sources.unit);
    let is_single = pass.suits_single(pass.queries.radius);
    let (values, uniforms) = match pass.request {
        Request::Sums => (None, None),
        Request::Means(values) => {
            (Some((gpu.upload_columns(values, is_single)?, values.dim())), None)
        }
        Request::Draws(uniforms) => (None, Some(uniforms)),
    };
    let results = gpu.sweep(&Sweep {
        is_single,
        dim: queries.dim(),
        queries: (copies[0].get(gpu, queries, is_single)?, queries.len()),
        sources: (copies[1].get(gpu, sources, is_single)?, sources.len()),
        biases: &pass.biases,
        // Only where all queries are at their centre can it be larger, and then any finite one serves.
        scale: pass.scale().min(if is_single { 1e30 } else { f64::MAX }),
        values: values.as_ref().map(|(buffer, columns)| (buffer, *columns)),
        uniforms,
    })?;
    results.read(bytemuck::cast_slice_mut(output)).inspect_err(|_| output.fill(f64::NAN))
}
