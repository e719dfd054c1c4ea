//! Points that move, step after step, towards their softmax-weighted mean of the sources.

use std::sync::Arc;

use super::cuda::DeviceFlow;
use super::{Device, Frame, Kernel, Request, Sources, grid::Grid, sources};
use crate::Points;

/// Moving points. On a GPU they stay there until [`Flow::positions`] asks for them.
pub(crate) struct Flow {
    sources: Arc<Sources>,
    state: State,
}

enum State {
    Host(Points),
    Device(DeviceFlow),
}

impl Flow {
    /// `frame` and `variance` are those of the first step.
    pub fn new(positions: Points, frame: Frame, variance: f64, sources: Arc<Sources>) -> Self {
        let kernel = Kernel::within(&positions, frame, sources.clone());
        let is_for_cpu = sources.compute.device == Device::Cpu
            || Grid::plan(&kernel, variance, Request::Means(&sources.unit)).is_some();
        let state = match (!is_for_cpu).then(|| sources.device()).flatten() {
            Some(device) => {
                State::Device(device.flow(&positions, crate::numeric::max(&kernel.query_norms)))
            }
            None => State::Host(positions),
        };
        Self { sources, state }
    }

    /// x ← m + `kept`·(x − m) + `noise`, where m is the mean of the sources under x's softmax.
    pub fn step(
        &mut self,
        frame: Frame,
        log_weights: &[f64],
        variance: f64,
        kept: f64,
        noise: &[f64],
    ) {
        let Sources { unit, radius, frame: Frame { centre, .. }, .. } = &*self.sources;
        match &mut self.state {
            State::Device(flow) => {
                let (biases, _) =
                    sources::biases(log_weights, &self.sources.offsets(&frame.centre), variance);
                flow.step(&self.sources, &frame, &biases, variance, kept, noise);
            }
            State::Host(positions) => {
                let kernel = Kernel::within(positions, frame, self.sources.clone());
                let (_, means) = kernel.pass(log_weights, variance, Request::Means(unit)).run();
                let moves = means.iter().zip(centre.iter().cycle()).zip(noise);
                for (x, ((mean, centre), noise)) in positions.values_mut().iter_mut().zip(moves) {
                    let end = centre + radius * mean;
                    *x = end + kept * (*x - end) + noise;
                }
            }
        }
    }

    pub fn positions(&self) -> Points {
        match &self.state {
            State::Host(positions) => positions.clone(),
            State::Device(flow) => flow.positions(),
        }
    }
}
