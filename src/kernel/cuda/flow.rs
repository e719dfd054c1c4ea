//! Points that move on the device.

use super::gpu::{Buffer, Gpu};
use super::self_check::checked_variant;
use super::sweep::{Arguments, Sweep};
use crate::kernel::pass::Request;
use crate::kernel::side::Side;
use crate::{Points, Result};

pub(in crate::kernel) struct DeviceFlow {
    gpu: &'static Gpu,
    positions: Buffer,
    count: usize,
    dim: usize,
}

impl DeviceFlow {
    pub fn new(gpu: &'static Gpu, points: &Points) -> Result<Self> {
        Ok(Self {
            gpu,
            positions: gpu.upload(points.values())?,
            count: points.len(),
            dim: points.dim(),
        })
    }

    /// The step of [`Flow::step`](crate::kernel::Flow::step), for points around `centre`. It sends the
    /// biases and the noise, and fetches nothing.
    pub fn step(
        &mut self,
        (sources, centre): (&Side, &[f64]),
        (biases, variance): (&[f64], f64),
        reach_and_accuracy: (f64, f64),
        kept: f64,
        noise: &[f64],
    ) -> Result<()> {
        let Self { gpu, count, dim, .. } = *self;
        assert_eq!(noise.len(), count * dim, "each coordinate needs its noise");
        let variant = checked_variant(gpu, reach_and_accuracy, dim, dim)?;
        let mut sweep =
            Sweep::new(gpu, variant, [count, biases.len(), dim], Request::Means(&sources.unit))?;
        sweep.set_biases(biases)?;
        let (queries, centre) = (gpu.allocate(8 * count * dim)?, gpu.upload(centre)?);
        let shifts = gpu.upload(&[&sources.frame.centre, noise].concat())?;
        // On the device, the sources have the layout of value columns too.
        let [unit, _] = sources.on_device.get(gpu, &sources.unit, None, variant.is_single)?;
        let (queries, positions) = (queries.address(), self.positions.address());
        let sums =
            Arguments { queries, sources: unit, values: unit, positions, kept, ..sweep.arguments };
        let with = |inputs: &Buffer, scale| Arguments { inputs: inputs.address(), scale, ..sums };
        // SAFETY: all the buffers are live, and sized for `count` points.
        unsafe {
            sweep.launch_per_query("place", &with(&centre, sources.length / variance))?;
            sweep.run(&sums)?;
            sweep.launch_per_query("advance", &with(&shifts, sources.length))
        }
    }

    pub fn positions(&self) -> Result<Points> {
        let mut values = vec![0.0; self.count * self.dim];
        self.positions.read(bytemuck::cast_slice_mut(&mut values))?;
        Ok(Points::computed(self.dim, values))
    }
}
