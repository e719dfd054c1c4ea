//! Where in a chain of bridges each time lies, and where paths stop.

use std::borrow::Cow;

use rayon::prelude::*;

use super::interpolation::Manner;
use super::matching::{Link, Stretch};
use super::sampling::{Method, Sampling};
use super::spline;
use super::steps::Stops;
use crate::bridge::{Bridge, Moments, WEIGHT_ACCURACY};
use crate::error::check_range;
use crate::{Error, Result};

/// The most numbers in the maps of the matched interpolation: 1 GB of them.
const MAX_STRETCH_VALUES: usize = 1 << 27;

/// A chain of bridges, with its intervals and snapshots counted in the direction of travel.
pub(super) struct Route<'a, 'b> {
    pub bridges: &'a [Bridge],
    pub snapshot_times: &'b [f64],
    pub sampling: &'b Sampling,
    pub manner: Manner,
    /// The snapshots' times, on a clock that grows along the way.
    clocks: Vec<f64>,
}

impl<'a, 'b> Route<'a, 'b> {
    pub fn new(
        bridges: &'a [Bridge],
        snapshot_times: &'b [f64],
        sampling: &'b Sampling,
        manner: Manner,
    ) -> Self {
        let mut route = Self { bridges, snapshot_times, sampling, manner, clocks: Vec::new() };
        route.clocks = snapshot_times.iter().map(|&time| route.clock(time)).collect();
        route.clocks.sort_by(f64::total_cmp);
        route
    }

    /// The snapshot that opens `interval`, counted forward in time.
    pub fn opening_snapshot(&self, interval: usize) -> usize {
        self.forward_index(interval) + usize::from(self.sampling.reverse)
    }

    /// The time at which `interval` opens, or at which the last one closes.
    pub fn opening_time(&self, interval: usize) -> f64 {
        self.clock(self.clocks[interval])
    }

    pub fn forward_index(&self, interval: usize) -> usize {
        if self.sampling.reverse { self.bridges.len() - 1 - interval } else { interval }
    }

    /// Times that grow along the way.
    fn clock(&self, time: f64) -> f64 {
        if self.sampling.reverse { -time } else { time }
    }

    /// The interval that holds `time`. A snapshot's own time belongs to the interval that it ends.
    pub fn interval(&self, time: f64) -> usize {
        self.clocks.partition_point(|&clock| clock < self.clock(time)).max(1) - 1
    }

    /// The share of an interval's variance that lies ahead at `time`.
    fn remaining_at(&self, interval: usize, time: f64) -> f64 {
        let (opening, closing) = (
            self.snapshot_times[self.forward_index(interval)],
            self.snapshot_times[self.forward_index(interval) + 1],
        );
        let ahead = self.sampling.schedule.remaining((time - opening) / (closing - opening));
        if self.sampling.reverse { 1.0 - ahead } else { ahead }
    }

    pub fn bridge(&self, interval: usize, against_travel: bool) -> Result<Cow<'a, Bridge>> {
        let bridge = &self.bridges[self.forward_index(interval)];
        if self.sampling.reverse == against_travel {
            Ok(Cow::Borrowed(bridge))
        } else {
            bridge.reversed_to(WEIGHT_ACCURACY).map(Cow::Owned)
        }
    }

    /// The interval in which paths start, and the variance that then remains of it.
    pub fn entry(&self, times: &[f64]) -> Result<(usize, f64)> {
        let Sampling { start_time, starts, .. } = self.sampling;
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
        let interval = self.clocks.partition_point(|&clock| clock <= self.clock(start)) - 1;
        if interval == self.bridges.len()
            || times.iter().any(|&time| self.clock(time) < self.clock(start))
        {
            return Err(Error::setting(
                "from-time",
                format!("paths from {start} do not pass those times in this direction; reverse it"),
            ));
        }
        if !self.snapshot_times.contains(&start) && (starts.is_none() || self.manner.is_smooth) {
            return Err(Error::setting(
                "from-time",
                "must be a snapshot's time, unless there are new starting points and the interpolation is not smooth",
            ));
        }
        Ok((interval, self.remaining_at(interval, start)))
    }

    /// Where paths stop within one interval, from `entry` on. `first` is the interval of the start.
    pub fn stops(&self, interval: usize, first: usize, entry: f64, times: &[f64]) -> Stops {
        let own = (0..times.len()).filter(|&k| self.interval(times[k]).max(first) == interval);
        let mut recorded: Vec<(f64, usize)> =
            own.map(|k| (self.remaining_at(interval, times[k]), k)).collect();
        recorded.sort_by(|a, b| b.0.total_cmp(&a.0));
        let Sampling { method, schedule, reverse, .. } = *self.sampling;
        let steps = if let Method::Euler { steps } = method { steps } else { 1 };
        Stops { entry, recorded, steps, schedule, reverse }
    }

    /// The spline through the snapshots at `time` in `interval`, less the straight line that the
    /// bridge follows: what to add of a path's point at each snapshot that takes part.
    pub fn bend(&self, interval: usize, time: f64) -> Vec<(usize, f64)> {
        let (opening, closing) = (self.clocks[interval], self.clocks[interval + 1]);
        // Under a varying schedule the bridge does not cross its line at an even pace.
        let lag =
            self.remaining_at(interval, time) - (closing - self.clock(time)) / (closing - opening);
        let mut weights = spline::bend(&self.clocks, interval, self.clock(time));
        weights.extend([(interval, -lag), (interval + 1, lag)]);
        weights
    }

    /// The matched interpolation's map at each of `times`, but for those of snapshots, which need none.
    /// `ahead` has the bridges from the interval `first` on. `undo` gives the inverse maps.
    pub fn stretches(
        &self,
        (first, ahead): (usize, &[Cow<Bridge>]),
        times: &[f64],
        undo: bool,
    ) -> Result<Vec<Option<Stretch>>> {
        let is_open = |time: &f64| self.manner.is_matched && !self.snapshot_times.contains(time);
        let mut intervals: Vec<usize> =
            times.iter().filter(|time| is_open(time)).map(|&time| self.interval(time)).collect();
        let most = MAX_STRETCH_VALUES / Moments::entries(self.bridges[0].problem().dim());
        if intervals.len() > most {
            let reason =
                format!("takes at most {most} times for matched paths in so many coordinates");
            return Err(Error::setting("time", reason));
        }
        if self.manner.is_smooth && !intervals.is_empty() {
            intervals = (0..self.bridges.len()).collect();
        }
        intervals.sort_unstable();
        intervals.dedup();
        let link = |&interval: &usize| match interval.checked_sub(first) {
            Some(leg) => Link::of(&ahead[leg]),
            None => Link::of(&*self.bridge(interval, false)?),
        };
        let links: Vec<Link> = intervals.iter().map(link).collect::<Result<_>>()?;
        let stretch = |&time: &f64| {
            let interval = self.interval(time);
            let remaining = self.remaining_at(interval, time);
            match self.manner.is_smooth {
                true => {
                    Stretch::new(&links, (interval, remaining), &self.bend(interval, time), undo)
                }
                false => {
                    let own = intervals.partition_point(|&other| other < interval);
                    Stretch::new(&links[own..=own], (0, remaining), &[], undo)
                }
            }
        };
        Ok(times.par_iter().map(|time| is_open(time).then(|| stretch(time))).collect())
    }
}
