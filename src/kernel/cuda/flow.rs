//! Points that move on the device.

use super::gpu::{Buffer, Gpu, Sweep};
use super::launch::{Arguments, Outcome, Variant};
use super::sources::{DeviceSources, failure};
use crate::kernel::side::Side;
use crate::{Points, Result};

pub(in crate::kernel) struct DeviceFlow {
    gpu: &'static Gpu,
    positions: Buffer,
    count: usize,
    dim: usize,
}

impl DeviceFlow {
    pub fn new(gpu: &'static Gpu, points: &Points) -> Outcome<Self> {
        let positions = gpu.upload(points.values().iter().copied(), false)?;
        Ok(Self { gpu, positions, count: points.len(), dim: points.dim() })
    }

    /// The step of [`Flow::step`](crate::kernel::Flow::step), for points around `centre`. It sends the
    /// biases and the noise, and fetches nothing.
    pub fn step(
        &mut self,
        (sources, on_device): (&Side, &DeviceSources),
        centre: &[f64],
        (biases, variance, is_single): (&[f64], f64, bool),
        kept: f64,
        noise: &[f64],
    ) -> Outcome<()> {
        let Self { gpu, count, dim, .. } = *self;
        let variant = Variant::for_sums(is_single, dim, dim);
        let (queries, centre) =
            (gpu.allocate(8 * count * dim)?, gpu.upload(centre.iter().copied(), false)?);
        let mut arguments = Arguments {
            queries: queries.address(),
            positions: self.positions.address(),
            inputs: centre.address(),
            scale: sources.length / variance,
            query_count: count as u32,
            dim: dim as u32,
            ..Arguments::default()
        };
        // SAFETY: `place` uses these three buffers, which have room for `count` points.
        unsafe { gpu.launch_per_query(variant, "place", arguments) }?;
        // On the device, the sources have the layout of value columns too.
        let unit = on_device.copies.get(gpu, &sources.unit, is_single)?;
        let means = gpu.sweep(&Sweep {
            is_single,
            dim,
            queries: (&queries, count),
            sources: (unit, biases.len()),
            biases,
            scale: 1.0,
            values: Some((unit, dim)),
            uniforms: None,
        })?;
        assert_eq!(noise.len(), count * dim, "each coordinate needs its noise");
        let inputs = gpu.upload(sources.frame.centre.iter().chain(noise).copied(), false)?;
        (arguments.results, arguments.inputs, arguments.width) =
            (means.address(), inputs.address(), 1 + dim as u32);
        (arguments.scale, arguments.kept) = (sources.length, kept);
        // SAFETY: `advance` uses the positions, the means and the inputs, all sized for `count` points.
        unsafe { gpu.launch_per_query(variant, "advance", arguments) }
    }

    pub fn positions(&self) -> Result<Points> {
        let mut values = vec![0.0; self.count * self.dim];
        self.positions.read(bytemuck::cast_slice_mut(&mut values)).map_err(failure)?;
        Ok(Points::computed(self.dim, values))
    }
}
