//! The potential, the drift and the destination, at any time of a course and in either direction.

use std::borrow::Cow;

use super::Course;
use crate::bridge::check_times_of;
use crate::error::check_range;
use crate::{Bridge, Error, Points, Result, Schedule};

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
        let (interval, elapsed) = self.moment(what, time, reverse)?;
        let bridge = self.travelled(interval, reverse, schedule)?;
        match what {
            Quantity::LogPotential => {
                Ok(Points::computed(1, bridge.plan()?.log_potential(points)?))
            }
            Quantity::Drift => bridge.drift(points, elapsed, schedule),
            Quantity::Destination => bridge.destination(points, elapsed, schedule),
        }
    }

    /// The standard errors of what [`Course::evaluate`] gives, for a Hermite density.
    pub fn standard_errors(
        &self,
        what: Quantity,
        points: &Points,
        time: Option<f64>,
        reverse: bool,
        schedule: Schedule,
    ) -> Result<Points> {
        let (interval, elapsed) = self.moment(what, time, reverse)?;
        let bridge = self.travelled(interval, reverse, schedule)?;
        match what {
            Quantity::LogPotential => {
                Err(Error::setting("standard-error", "is for the drift and the destination"))
            }
            Quantity::Drift => bridge.drift_errors(points, elapsed, schedule),
            Quantity::Destination => bridge.destination_errors(points, elapsed, schedule),
        }
    }

    /// The interval in which a quantity is evaluated at a `time`, and how long paths have then been in it.
    pub(crate) fn moment(
        &self,
        what: Quantity,
        time: Option<f64>,
        reverse: bool,
    ) -> Result<(usize, f64)> {
        let (first, last) = (self.times[0], self.times[self.bridges.len()]);
        let looks_forward = (what == Quantity::LogPotential) == reverse;
        let time = time.unwrap_or(if looks_forward { first } else { last });
        let interval = self.interval_at(time, looks_forward)?;
        Ok((interval, self.elapsed(interval, time, reverse)))
    }

    /// The drift at each of `points`, at its own time.
    pub fn drift_by_row(
        &self,
        points: &Points,
        times: &[f64],
        reverse: bool,
        schedule: Schedule,
    ) -> Result<Points> {
        check_times_of(points, times)?;
        let (dim, mut of_interval) = (points.dim(), vec![Vec::new(); self.bridges.len()]);
        for (row, &time) in times.iter().enumerate() {
            of_interval[self.interval_at(time, !reverse)?].push(row);
        }
        let mut all = vec![0.0; points.values().len()];
        for (interval, rows) in of_interval.iter().enumerate().filter(|it| !it.1.is_empty()) {
            let elapsed: Vec<f64> =
                rows.iter().map(|&row| self.elapsed(interval, times[row], reverse)).collect();
            let drifts = self.travelled(interval, reverse, schedule)?.drift_by_row(
                &points.select(rows),
                &elapsed,
                schedule,
            )?;
            rows.iter()
                .zip(drifts.rows())
                .for_each(|(row, drift)| all[row * dim..][..dim].copy_from_slice(drift));
        }
        Ok(Points::computed(dim, all))
    }

    /// At a snapshot, that is the interval after it if one `looks_forward`, and otherwise the one before.
    fn interval_at(&self, time: f64, looks_forward: bool) -> Result<usize> {
        check_range("time", time, self.times[0]..=self.times[self.bridges.len()])?;
        let passed = self
            .times
            .partition_point(|&snapshot| snapshot < time || (looks_forward && snapshot == time));
        Ok(passed.clamp(1, self.bridges.len()) - 1)
    }

    /// The bridge of an interval, in the direction of travel.
    fn travelled(
        &self,
        interval: usize,
        reverse: bool,
        schedule: Schedule,
    ) -> Result<Cow<'_, Bridge>> {
        match (reverse, schedule) {
            (false, _) => Ok(Cow::Borrowed(&self.bridges[interval])),
            (true, Schedule::Constant) => self.bridges[interval].reversed().map(Cow::Owned),
            _ => Err(Error::setting("schedule", "must be constant to evaluate in reverse")),
        }
    }

    fn elapsed(&self, interval: usize, time: f64, reverse: bool) -> f64 {
        if reverse { self.times[interval + 1] - time } else { time - self.times[interval] }
    }
}
