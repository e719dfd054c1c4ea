//! The potential, the drift and the destination, at any time of a course and in either direction.

use std::borrow::Cow;

use super::Course;
use crate::error::check_range;
use crate::{Error, Points, Result, Schedule};

/// What can be evaluated at a point.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::IntoStaticStr,
)]
#[strum(serialize_all = "kebab-case")]
#[derive(strum::VariantArray, strum::EnumMessage)]
pub enum Quantity {
    /// log g, scaled so that the mean of 1/g over the fitted target is 1
    LogPotential,
    /// The mean velocity of a path at the point
    Drift,
    /// The mean position at the next snapshot of a path at the point
    Destination,
}

impl Course {
    /// A quantity at each of `points`, for paths that are there at `time`: by default at their start.
    /// For the potential, the time picks the interval that it lies in or ends: by default the final one.
    pub fn evaluate(
        &self,
        what: Quantity,
        points: &Points,
        time: Option<f64>,
        reverse: bool,
        schedule: Schedule,
    ) -> Result<Points> {
        if reverse && schedule != Schedule::Constant {
            return Err(Error::setting("schedule", "must be constant to evaluate in reverse"));
        }
        let (first, last) = (self.times[0], self.times[self.bridges.len()]);
        let looks_forward = (what == Quantity::LogPotential) == reverse;
        let time = check_range(
            "time",
            time.unwrap_or(if looks_forward { first } else { last }),
            first..=last,
        )?;
        let passed = self
            .times
            .partition_point(|&snapshot| snapshot < time || (looks_forward && snapshot == time));
        let interval = passed.clamp(1, self.bridges.len()) - 1;
        let (bridge, elapsed) = match reverse {
            true => {
                (Cow::Owned(self.bridges[interval].reversed()?), self.times[interval + 1] - time)
            }
            false => (Cow::Borrowed(&self.bridges[interval]), time - self.times[interval]),
        };
        match what {
            Quantity::LogPotential => Ok(Points::computed(1, bridge.log_potential(points)?)),
            Quantity::Drift => bridge.drift(points, elapsed, schedule),
            Quantity::Destination => bridge.destination(points, elapsed, schedule),
        }
    }
}
