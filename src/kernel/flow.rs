//! Points that stay on the GPU while they move towards their softmax-weighted mean of the sources.

use std::sync::Arc;

use super::cuda::DeviceFlow;
use super::{Frame, Kernel, Request, Sources, grid::Grid, sources};
use crate::Points;

/// Moving points, which come back only when [`Flow::positions`] asks for them.
pub(crate) struct Flow {
    sources: Arc<Sources>,
    points: DeviceFlow,
}

impl Flow {
    /// `None` if sums at these positions are for the CPU. `kernel` and `variance` are the first step's.
    pub fn new(positions: &Points, kernel: &Kernel, variance: f64) -> Option<Self> {
        let sources = kernel.sources.clone();
        if Grid::plan(kernel, variance, Request::Means(&sources.unit)).is_some() {
            return None;
        }
        let points = sources.device()?.flow(positions, crate::numeric::max(&kernel.query_norms));
        Some(Self { sources, points })
    }

    /// Takes each point the share 1 − `kept` of the way to its mean, and adds `shifts`.
    pub fn step(
        &mut self,
        frame: Frame,
        log_weights: &[f64],
        variance: f64,
        kept: f64,
        shifts: &[f64],
    ) {
        let (biases, _) =
            sources::biases(log_weights, &self.sources.offsets(&frame.centre), variance);
        self.points.step(&self.sources, &frame, &biases, variance, kept, shifts);
    }

    pub fn positions(&self) -> Points {
        self.points.positions()
    }
}
