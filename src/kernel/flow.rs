//! Points that stay on the GPU while they move towards their softmax-weighted mean of the sources.

use std::sync::Arc;

use super::choice::Choice;
use super::cuda::DeviceFlow;
use super::frame::Frame;
use super::pass::{self, Request};
use super::sources::Sources;
use super::sums::Kernel;
use crate::{Points, Result};

/// Moving points, which come back only when [`Flow::positions`] asks for them.
pub(crate) struct Flow {
    sources: Arc<Sources>,
    points: DeviceFlow,
    /// How far from their frame's centre the points began.
    radius: f64,
}

impl Flow {
    /// `None` if sums at these positions are for the CPU. `kernel` and `variance` are the first step's.
    pub fn new(positions: &Points, kernel: &Kernel, variance: f64) -> Result<Option<Self>> {
        let sources = kernel.pair.sources.clone();
        let pass = kernel.unweighted(variance, Request::Means(&sources.side.unit));
        if !matches!(kernel.pair.choose(&pass).0, Choice::Gpu) {
            return Ok(None);
        }
        let points = sources.on_device.attempt(|gpu| DeviceFlow::new(gpu, positions))?;
        Ok(points.map(|points| Self { sources, points, radius: kernel.pair.queries.radius }))
    }

    /// Takes each point the share 1 − `kept` of the way to its mean, and adds `shifts`. It returns
    /// `false`, and moves nothing, if the GPU has failed and the CPU may take over.
    pub fn step(
        &mut self,
        frame: Frame,
        (log_weights, variance): (&[f64], f64),
        kept: f64,
        shifts: &[f64],
    ) -> Result<bool> {
        let Sources { side, on_device, compute, .. } = &*self.sources;
        let (biases, _) = pass::biases(log_weights, &side.offsets(&frame.centre), variance);
        let reach = self.radius.max(frame.radius) * side.radius / variance;
        let (sums, bounds) = ((&biases[..], variance), (reach, compute.accuracy));
        let step = |_| self.points.step((side, &frame.centre), sums, bounds, kept, shifts);
        Ok(on_device.attempt(step)?.is_some())
    }

    pub fn positions(&self) -> Result<Points> {
        self.points.positions()
    }
}
