//! Where in a chain of bridges each time lies, and where paths stop.

use std::borrow::Cow;

use super::spline::spline_weights;
use super::steps::Stop;
use super::{Bridge, GUARD_ACCURACY, Method, Sampling};
use crate::error::check_range;
use crate::{Error, Result};

/// A chain of bridges, with its intervals and snapshots counted in the direction of travel.
pub(super) struct Route<'a, 'b> {
    pub bridges: &'a [Bridge],
    pub snapshot_times: &'b [f64],
    pub sampling: &'b Sampling,
}

impl<'a> Route<'a, '_> {
    pub fn forward_index(&self, interval: usize) -> usize {
        if self.sampling.reverse { self.bridges.len() - 1 - interval } else { interval }
    }

    /// Times that grow along the way.
    fn clock(&self, time: f64) -> f64 {
        if self.sampling.reverse { -time } else { time }
    }

    /// The snapshots' times on that clock.
    fn clocks(&self) -> Vec<f64> {
        let mut clocks: Vec<f64> =
            self.snapshot_times.iter().map(|&time| self.clock(time)).collect();
        clocks.sort_by(f64::total_cmp);
        clocks
    }

    /// The interval that holds `time`. A snapshot's own time belongs to the interval that it ends.
    pub fn interval(&self, time: f64) -> usize {
        self.clocks().partition_point(|&clock| clock < self.clock(time)).max(1) - 1
    }

    /// The share of an interval's variance that lies ahead at the forward `fraction` of its length.
    fn remaining(&self, fraction: f64) -> f64 {
        let ahead = self.sampling.schedule.remaining(fraction);
        if self.sampling.reverse { 1.0 - ahead } else { ahead }
    }

    fn remaining_at(&self, interval: usize, time: f64) -> f64 {
        let (opening, closing) = (
            self.snapshot_times[self.forward_index(interval)],
            self.snapshot_times[self.forward_index(interval) + 1],
        );
        self.remaining((time - opening) / (closing - opening))
    }

    pub fn bridge(&self, interval: usize, against_travel: bool) -> Cow<'a, Bridge> {
        let bridge = &self.bridges[self.forward_index(interval)];
        if self.sampling.reverse == against_travel {
            Cow::Borrowed(bridge)
        } else {
            Cow::Owned(bridge.reversed_to(GUARD_ACCURACY))
        }
    }

    /// The interval in which paths start, and the variance that then remains of it.
    pub fn entry(&self, times: &[f64]) -> Result<(usize, f64)> {
        let Sampling { start_time, starts, smooth, .. } = self.sampling;
        let Some(start) = *start_time else {
            if starts.is_some() && self.bridges.len() > 1 {
                return Err(Error::setting(
                    "from-time",
                    "is needed with new starting points in a time course",
                ));
            }
            return Ok((times.iter().map(|&time| self.interval(time)).min().unwrap_or(0), 1.0));
        };
        check_range(
            "from-time",
            start,
            self.snapshot_times[0]..=self.snapshot_times[self.bridges.len()],
        )?;
        let interval = self.clocks().partition_point(|&clock| clock <= self.clock(start)) - 1;
        if interval == self.bridges.len()
            || times.iter().any(|&time| self.clock(time) < self.clock(start))
        {
            return Err(Error::setting(
                "from-time",
                format!("paths from {start} do not pass those times in this direction; reverse it"),
            ));
        }
        if !self.snapshot_times.contains(&start) && (starts.is_none() || *smooth) {
            return Err(Error::setting(
                "from-time",
                "must be a snapshot's time, unless there are new starting points and no smoothing",
            ));
        }
        Ok((interval, self.remaining_at(interval, start)))
    }

    /// Where paths stop within one interval, from `entry` on. `first` is the interval of the start.
    pub fn stops(
        &self,
        interval: usize,
        first: usize,
        entry: f64,
        times: &[f64],
        passes_through: bool,
    ) -> Vec<Stop> {
        let own = times
            .iter()
            .enumerate()
            .filter(|&(_, &time)| self.interval(time).max(first) == interval);
        let mut stops: Vec<Stop> =
            own.map(|(index, &time)| (self.remaining_at(interval, time), Some(index))).collect();
        stops.extend(passes_through.then_some((0.0, None)));
        if let Method::Euler { steps } = self.sampling.method {
            let last = stops.iter().fold(entry, |last, stop| last.min(stop.0));
            let grid = (1..steps).map(|k| self.remaining(k as f64 / steps as f64));
            stops.extend(grid.filter(|&stop| last < stop && stop < entry).map(|stop| (stop, None)));
        }
        stops.sort_by(|a, b| b.0.total_cmp(&a.0));
        stops
    }

    /// The spline through the snapshots at `time`, less the straight line that the bridge follows.
    pub fn bend(&self, time: f64) -> Vec<f64> {
        let (interval, mut weights) =
            (self.interval(time), spline_weights(&self.clocks(), self.clock(time)));
        let remaining = self.remaining_at(interval, time);
        weights[interval] -= remaining;
        weights[interval + 1] -= 1.0 - remaining;
        weights
    }
}
