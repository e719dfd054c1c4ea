//! The CUDA back end. The kernels are in kernels/, and are compiled when first needed.

mod compile;
#[cfg(all(test, target_os = "linux"))]
mod emulator;
mod gpu;
mod launch;
mod nvidia;
#[cfg(all(test, target_os = "linux"))]
mod tests;

use std::sync::{Arc, OnceLock};

pub(super) use gpu::Gpu;

use super::{Device, Frame, Kernel, Pass, Request, Sources};
use crate::Points;
use crate::numeric::max;
use gpu::{Buffer, Sweep};
use launch::{Arguments, Outcome, Variant};

/// A cloud's copies on the device, in `f64` and `f32`, each made when first needed.
#[derive(Default)]
pub(super) struct Copies([OnceLock<Buffer>; 2]);

impl Copies {
    fn get(&self, gpu: &Gpu, points: &Points, scale: f64, is_single: bool) -> &Buffer {
        self.0[usize::from(is_single)].get_or_init(|| gpu.upload_columns(points, scale, is_single))
    }
}

/// The sources of a sum, on the device.
pub(super) struct DeviceSources {
    gpu: &'static Gpu,
    copies: Arc<Copies>,
}

impl DeviceSources {
    pub fn new(gpu: &'static Gpu) -> Self {
        Self { gpu, copies: Arc::default() }
    }

    pub fn name(&self) -> String {
        self.gpu.name()
    }

    /// Each query's log-sum and what the request asks for. One precision serves all the queries.
    pub fn run(&self, pass: &Pass) -> Vec<f64> {
        let Kernel { sources, queries, query_norms, on_device, .. } = pass.kernel;
        let reach = max(query_norms).max(f64::MIN_POSITIVE);
        let is_single = sources.suits_single(reach, pass.variance);
        let (values, levels) = match pass.request {
            Request::Sums => (None, None),
            Request::Means(values) => {
                (Some((self.gpu.upload_columns(values, 1.0, is_single), values.dim())), None)
            }
            Request::Draws(levels) => (None, Some(levels)),
        };
        let results = self.gpu.sweep(&Sweep {
            is_single,
            dim: queries.dim(),
            queries: (on_device.get(self.gpu, queries, 1.0 / reach, is_single), queries.len()),
            sources: (self.copies.get(self.gpu, &sources.unit, 1.0, is_single), sources.unit.len()),
            biases: &pass.biases,
            scale: pass.scale * reach,
            values: values.as_ref().map(|(buffer, columns)| (buffer, *columns)),
            levels,
        });
        self.gpu.download(&results, queries.len() * pass.request.width())
    }

    /// Moves `positions`, which lie within `reach` of their frame's centre, to the device.
    pub fn flow(&self, positions: &Points, reach: f64) -> DeviceFlow {
        let buffer = self.gpu.upload(positions.values().iter().copied(), false);
        DeviceFlow {
            gpu: self.gpu,
            copies: self.copies.clone(),
            positions: buffer,
            count: positions.len(),
            dim: positions.dim(),
            reach,
        }
    }
}

/// Points that move on the device.
pub(super) struct DeviceFlow {
    gpu: &'static Gpu,
    copies: Arc<Copies>,
    positions: Buffer,
    count: usize,
    dim: usize,
    reach: f64,
}

impl DeviceFlow {
    /// The step of [`super::Flow::step`]. It sends the biases and the noise, and fetches nothing.
    pub fn step(
        &mut self,
        sources: &Sources,
        frame: &Frame,
        biases: &[f64],
        variance: f64,
        kept: f64,
        noise: &[f64],
    ) {
        let Self { gpu, count, dim, .. } = *self;
        let is_single = sources.suits_single(self.reach.max(frame.reach()), variance);
        let variant = Variant::for_sums(is_single, dim, dim);
        let (queries, centre) =
            (gpu.allocate(8 * count * dim), gpu.upload(frame.centre.iter().copied(), false));
        let mut arguments = Arguments {
            queries: queries.address(),
            positions: self.positions.address(),
            inputs: centre.address(),
            scale: sources.radius / variance,
            query_count: count as u32,
            dim: dim as u32,
            ..Arguments::default()
        };
        // SAFETY: `place` uses these three buffers, which have room for `count` points.
        unsafe { gpu.launch_per_query(variant, "place", arguments) };
        // On the device, the sources have the layout of value columns too.
        let unit = self.copies.get(gpu, &sources.unit, 1.0, is_single);
        let (queries, values) = ((&queries, count), Some((unit, dim)));
        let means = gpu.sweep(&Sweep {
            is_single,
            dim,
            queries,
            sources: (unit, biases.len()),
            biases,
            scale: 1.0,
            values,
            levels: None,
        });
        assert_eq!(noise.len(), count * dim, "each coordinate needs its noise");
        let inputs = gpu.upload(sources.frame.centre.iter().chain(noise).copied(), false);
        (arguments.results, arguments.inputs, arguments.width) =
            (means.address(), inputs.address(), 1 + dim as u32);
        (arguments.scale, arguments.kept) = (sources.radius, kept);
        // SAFETY: `advance` uses the positions, the means and the inputs, all sized for `count` points.
        unsafe { gpu.launch_per_query(variant, "advance", arguments) };
    }

    pub fn positions(&self) -> Points {
        Points::computed(self.dim, self.gpu.download(&self.positions, self.count * self.dim))
    }
}

/// Compares small sums on both kinds of kernel, in both precisions, with the CPU's.
fn self_check(gpu: &'static Gpu) -> Outcome<()> {
    let check = |(dim, accuracy, tolerance): (usize, f64, f64)| {
        let cloud = |count: usize, phase: f64| {
            Points::computed(dim, (0..count * dim).map(|k| (phase * k as f64).sin()).collect())
        };
        let (queries, sources, log_weights) = (cloud(70, 0.9), cloud(300, 1.7), vec![0.0; 300]);
        let on_gpu = Sources::new(&sources, accuracy);
        on_gpu.on_device.get_or_init(|| Some(DeviceSources::new(gpu)));
        let [ours, theirs] = [Sources::new(&sources, 0.0), on_gpu].map(|prepared| {
            let kernel = Kernel::within(&queries, Frame::of(&queries), prepared);
            let pass = kernel.pass(&log_weights, 0.5, Request::Means(&sources));
            let mut output = vec![f64::NAN; 70 * (1 + dim)];
            match kernel.sources.device() {
                Some(device) => output = device.run(&pass),
                None => super::simd::fill_gaps(&pass, &mut output),
            }
            output
        });
        ours.iter().zip(&theirs).all(|(ours, theirs)| (ours - theirs).abs() < tolerance)
    };
    match Device::Cpu.run(|| Ok([(2, 1e-3, 1e-4), (11, 0.0, 1e-11)].into_iter().all(check))) {
        Ok(true) => Ok(()),
        Ok(false) => Err("the GPU's sums disagree with the CPU's in a self-check".into()),
        Err(crate::Error::Setting { reason, .. }) => {
            Err(reason.trim_end_matches(super::device::ADVICE).into())
        }
        Err(error) => Err(error.to_string()),
    }
}
