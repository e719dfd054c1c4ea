//! Points that stay on the GPU while they move towards their softmax-weighted mean of the sources.

use std::sync::Arc;

use super::choice::Choice;
use super::cuda::DeviceFlow;
use super::cuda::spot_check::{check_rows, tolerance};
use super::frame::Frame;
use super::pass::{self, Request};
use super::real::suits_single;
use super::sources::Sources;
use super::sums::Kernel;
use crate::numeric::{difference, dot, softmax};
use crate::{Points, Result};

/// Moving points, which come back only when [`Flow::positions`] asks for them.
pub(crate) struct Flow {
    sources: Arc<Sources>,
    points: DeviceFlow,
    /// How far from their frame's centre the points began.
    radius: f64,
    /// Where they stood, until the CPU has borne out their first step in a precision.
    starts: Option<Points>,
    /// Whether their last step was in `f32`.
    was_single: Option<bool>,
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
        Ok(points.map(|points| Self {
            sources,
            points,
            radius: kernel.pair.queries.radius,
            starts: Some(positions.clone()),
            was_single: None,
        }))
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
        let is_single = suits_single(reach, compute.accuracy);
        let step = |_| {
            if self.was_single.replace(is_single) == Some(!is_single) {
                self.starts = Some(self.points.positions()?);
            }
            self.points.step((side, &frame.centre), sums, bounds, kept, shifts)?;
            let Some(starts) = &self.starts else { return Ok(()) };
            let (moved, slack) = (
                self.points.positions()?,
                tolerance(compute.accuracy, reach) * side.length * (1.0 - kept),
            );
            check_rows(starts.len(), |row| {
                let (start, from_centre) =
                    (starts.row(row), difference(starts.row(row), &frame.centre));
                let terms = side.unit.rows().zip(&biases);
                let exponents: Vec<f64> = terms
                    .map(|(y, bias)| bias + side.length / variance * dot(&from_centre, y))
                    .collect();
                let mean = side.unit.weighted_mean(softmax(&exponents).into_iter());
                (0..start.len()).all(|k| {
                    let goal = side.frame.centre[k] + side.length * mean[k];
                    let ours =
                        kept * start[k] + (1.0 - kept) * goal + shifts[row * start.len() + k];
                    (ours - moved.row(row)[k]).abs()
                        <= slack + 1e-12 * (start[k].abs() + goal.abs())
                })
            })?;
            self.starts = None;
            Ok(())
        };
        Ok(on_device.attempt(step)?.is_some())
    }

    pub fn positions(&self) -> Result<Points> {
        self.starts.clone().map_or_else(|| self.points.positions(), Ok)
    }
}
