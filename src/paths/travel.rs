//! One batch of a sampler's paths, from leg to leg.

use std::ops::Range;

use super::sampler::{Leg, Sampler};
use super::sampling::{Birth, Paths};
use crate::law::{ByStart, EndLaw, Streams};
use crate::numeric::add_scaled;
use crate::{Points, Result};

impl Leg<'_> {
    /// The endpoints of paths that enter at `from`.
    fn draw(&self, from: &Points, streams: &mut Streams) -> Result<Points> {
        Ok(self.ends.draw(from, self.stops.entry, streams)?.0)
    }
}

impl Sampler<'_> {
    pub(super) fn paths(&self, numbers: Range<usize>) -> Result<Paths> {
        let start = |path: usize| self.allotted.partition_point(|&end| end <= path);
        let starts: Vec<usize> = numbers.clone().map(start).collect();
        let streams = &mut Streams::new(self.first_stream, numbers.clone());
        let mut positions = vec![None; self.times.len()];
        let (mut from, mut ends) = (self.starts.points().select(&starts), Vec::new());
        // For a spline, the paths' points at each snapshot since the last turnover.
        let (mut knots, mut births) = (Vec::new(), Vec::new());
        let (mut chords, is_geodesic) = (Vec::new(), self.detours.iter().any(Option::is_some));
        let (mut end_rows, reached) = (Vec::new(), self.last_leg());
        let weight = |&start: &usize| self.starts.weights()[start] * self.count() as f64;
        let mut own: Vec<f64> = starts.iter().filter(|_| self.is_weighted).map(weight).collect();
        let mut weights = vec![Vec::new(); if self.is_weighted { self.times.len() } else { 0 }];
        for (k, leg) in self.legs.iter().enumerate() {
            if let Some(growth) = &leg.growth {
                own.iter_mut()
                    .zip(&ends)
                    .for_each(|(weight, &end): (_, &usize)| *weight *= growth[end]);
            }
            for (time, weights) in
                weights.iter_mut().enumerate().filter(|it| self.legs_of_times[it.0] == k)
            {
                weights.clone_from(&own);
                if let Some(factors) =
                    self.growing[k].as_ref().map(|it| it.factors(self.shares_ahead[time]))
                {
                    let entries: &[usize] = if k == 0 { &starts } else { &ends };
                    weights
                        .iter_mut()
                        .zip(entries)
                        .for_each(|(weight, &point)| *weight *= factors[point]);
                }
            }
            if let Some((turnover, snapshot)) = &leg.turnover {
                self.smooth(std::mem::take(&mut knots), &from, k, &mut positions, streams)?;
                let (source, dim) = (leg.bridge.problem().source(), from.dim());
                for (path, point) in turnover.draw(&ends, streams) {
                    from.values_mut()[path * dim..][..dim]
                        .copy_from_slice(source.points().row(point));
                    let (path, row) = (numbers.start + path, source.input_rows()[point]);
                    births.push(Birth { path, snapshot: *snapshot, row });
                }
            }
            knots.extend((!self.bends.is_empty()).then(|| from.clone()));
            let record = &mut |time: usize, points: Points| positions[time] = Some(points);
            // A spline needs the last leg's end too.
            let goes_on = k + 1 < self.legs.len() || !self.bends.is_empty();
            let reference = leg.bridge.problem().reference();
            let starts = std::mem::replace(
                &mut from,
                Points::computed(leg.bridge.problem().dim(), Vec::new()),
            );
            let by_start = leg.for_new_starts.as_ref().map(|(learned, fitted)| ByStart {
                fitted: &*leg.ends,
                learned: &**learned,
                new_rows: fitted.new_rows(&starts),
            });
            let law = by_start.as_ref().map_or(&*leg.ends, |it| it as &dyn EndLaw);
            let rest = match leg.stops.steps {
                1 => Some(((starts, leg.stops.entry), &leg.stops.recorded[..])),
                _ => streams.euler(starts, (law, reference), (&leg.stops, goes_on), record)?,
            };
            let Some(((here, remaining), ahead)) = rest else { break };
            (from, ends) = law.draw(&here, remaining, streams)?;
            if k == reached {
                let rows = leg.bridge.problem().target().input_rows();
                end_rows = ends.iter().map(|&end| rows[end]).collect();
            }
            chords.extend(is_geodesic.then(|| from.minus(&here)));
            streams.bridge((here, remaining), &from, (reference, self.is_noisy), ahead, record);
        }
        self.smooth(knots, &from, self.legs.len(), &mut positions, streams)?;
        for (time, points) in positions.iter_mut().flatten().enumerate() {
            self.stretches[time].iter().for_each(|stretch| stretch.apply(points));
            if let Some(detour) = &self.detours[time] {
                detour.apply(points, &chords[self.legs_of_times[time]])?;
            }
        }
        births.sort_by_key(|birth| birth.path);
        Ok(Paths {
            starts: starts.iter().map(|&start| self.starts.input_rows()[start]).collect(),
            ends: end_rows,
            positions: positions.into_iter().flatten().collect(),
            births,
            weights,
        })
    }

    /// Bends the positions on an unbroken stretch of legs, which ends before the leg `end`, along its
    /// own lineages. Paths entered those legs at `knots`, and left the last at `exit`.
    fn smooth(
        &self,
        mut knots: Vec<Points>,
        exit: &Points,
        end: usize,
        positions: &mut [Option<Points>],
        streams: &mut Streams,
    ) -> Result<()> {
        let begin = end - knots.len();
        let mut times = self.legs[begin..end].iter().flat_map(|leg| &leg.stops.recorded).peekable();
        if times.peek().is_none() {
            return Ok(());
        }
        knots.push(exit.clone());
        for leg in &self.legs[end..] {
            knots.push(leg.draw(&knots[knots.len() - 1], streams)?);
        }
        for leg in self.ways_back[..self.skipped + begin].iter().rev() {
            knots.insert(0, leg.draw(&knots[0], streams)?);
        }
        for &(_, time) in times {
            let points = positions[time].as_mut().expect("its leg has recorded it");
            for &(knot, weight) in &self.bends[time] {
                add_scaled(points.values_mut(), weight, knots[knot].values());
            }
        }
        Ok(())
    }
}
