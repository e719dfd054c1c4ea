//! How much a course owes to the accidents of its sample, and to its assumptions.

use std::ops::Range;
use std::sync::Arc;

use super::{Course, Growth, Intervals, TransitionTable};
use crate::numeric::{mix, zip_with};
use crate::{Diffusion, FitOptions, Points, Problem, Relaxation, Result};

/// Other assumptions, without inferred growth.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading {
    /// The factor of each ε.
    noise: f64,
    relaxation: Option<Relaxation>,
}

impl Reading {
    /// The course as it was stated.
    pub const NO_GROWTH: Self = Self { noise: 1.0, relaxation: None };

    /// No growth and much, each with little noise and with much.
    pub fn extremes() -> impl Iterator<Item = Self> {
        let relaxations = [Relaxation::BALANCED, Relaxation { source: 0.8, target: 1.0 }].map(Some);
        relaxations
            .into_iter()
            .flat_map(|relaxation| [0.25, 2.0].map(|noise| Self { noise, relaxation }))
    }
}

impl Course {
    /// Some of its `intervals`, fitted again to a [resample](crate::Cloud::resampled) of each snapshot. Growth is inferred
    /// again, from the first snapshot on; ε and the process stay as they are.
    pub(crate) fn resampled(
        &self,
        intervals: Range<usize>,
        seed: u64,
        options: &FitOptions,
    ) -> Result<Self> {
        let first = if self.has_inferred_growth() { 0 } else { intervals.start };
        let resampled = self.stated_intervals(first..intervals.end, |k, problem| {
            let [source, target] = [(k, problem.source()), (k + 1, problem.target())]
                .map(|(snapshot, cloud)| cloud.resampled(mix(seed, snapshot as u64)));
            Ok(problem.between(source, target))
        })?;
        let resampled = match self.growth[..intervals.end]
            .iter()
            .all(|it| matches!(it, Some(Growth::Inferred(_))))
        {
            true => resampled.with_inferred_growth(options)?,
            false => resampled,
        };
        self.refitted(intervals.start, resampled.starting_at(intervals.start - first), options)
    }

    /// Some of its `intervals`, fitted again under another `reading`.
    pub(crate) fn read_as(
        &self,
        intervals: Range<usize>,
        reading: Reading,
        options: &FitOptions,
    ) -> Result<Self> {
        let other = self.stated_intervals(intervals.clone(), |_, own| {
            let diffusion =
                Diffusion::new(reading.noise * own.epsilon(), own.diffusion().horizon())?;
            let brownian =
                Problem::with_diffusion(own.source().clone(), own.target().clone(), diffusion)?;
            let problem = own.process().into_iter().try_fold(brownian, Problem::under)?;
            problem.unbalanced(reading.relaxation.unwrap_or(own.relaxation()))
        })?;
        self.refitted(intervals.start, other, options)
    }

    /// Some intervals without inferred growth, each after a `change`.
    fn stated_intervals(
        &self,
        intervals: Range<usize>,
        change: impl Fn(usize, Problem) -> Result<Problem>,
    ) -> Result<Intervals> {
        let problem = |k: usize| {
            let own = self.bridges[k].problem();
            change(k, own.between(self.stated(k)?, own.target().clone()))
        };
        let given =
            |growth: &Option<Growth>| growth.clone().filter(|it| matches!(it, Growth::Rates(_)));
        Ok(Intervals {
            times: self.times[intervals.start..=intervals.end].to_vec(),
            growth: self.growth[intervals.clone()].iter().map(given).collect(),
            problems: intervals.map(problem).collect::<Result<_>>()?,
        })
    }

    /// Each fit sets out from the potential of its own interval, from the `first` on.
    fn refitted(&self, first: usize, intervals: Intervals, options: &FitOptions) -> Result<Self> {
        let refit = |((problem, &times), bridge): ((&Problem, &[f64; 2]), &crate::Bridge)| {
            let (start, device) = (Some(Arc::new(bridge.clone())), bridge.interval().device);
            Ok(Self::fit_interval(
                problem,
                times,
                &FitOptions { start, device, ..options.clone() },
                &|_| {},
            )?
            .0)
        };
        let each = intervals
            .problems
            .iter()
            .zip(intervals.times.array_windows())
            .zip(&self.bridges[first..]);
        let bridges = each.map(refit).collect::<Result<_>>()?;
        Ok(Self::through(intervals, bridges, self.dynamics.clone()))
    }
}

impl TransitionTable {
    /// Widens the range to hold the shares of another reading.
    pub(crate) fn widen(&mut self, shares: &Points) {
        let ends = self.range.get_or_insert_with(|| [self.shares.clone(), self.shares.clone()]);
        for (end, pick) in ends.iter_mut().zip([f64::min, f64::max]) {
            *end = Points::computed(shares.dim(), zip_with(end.values(), shares.values(), pick));
        }
    }

    /// The 2.5th and 97.5th percentiles of each share among some resamples.
    pub(crate) fn percentile_interval(&self, resamples: &[&[f64]]) -> [Points; 2] {
        [0.025, 0.975].map(|share| {
            self.of_entries(|k| percentile(resamples.iter().map(|it| it[k]).collect(), share))
        })
    }

    /// Intervals that hold all the differences of a comparison at once, with a chance of 95%: whoever looks for an
    /// effect looks at every entry. Each is a multiple of the entry's deviation, and the multiple is the 95th
    /// percentile of the largest. A resample cannot show a cell that was not seen, so the deviation includes one.
    pub(crate) fn joint_interval(&self, resamples: &[&[f64]]) -> [Points; 2] {
        const NORMAL: f64 = 1.96;
        let (shares, width) = (self.shares.values(), self.shares.dim());
        let deviations = self.of_entries(|k| {
            let squares = resamples.iter().map(|it| (it[k] - shares[k]).powi(2));
            (squares.sum::<f64>() / resamples.len() as f64).sqrt()
        });
        let deviations = deviations.values();
        let largest = |resample: &&[f64]| {
            let scores = (0..shares.len()).map(|k| (resample[k] - shares[k]).abs() / deviations[k]);
            scores.fold(NORMAL, f64::max)
        };
        let multiple = percentile(resamples.iter().map(largest).collect(), 0.95);
        [-multiple, multiple].map(|multiple| {
            self.of_entries(|k| {
                (shares[k] + multiple * deviations[k].hypot(self.cell_shares[k / width]))
                    .clamp(-1.0, 1.0)
            })
        })
    }

    fn of_entries(&self, value: impl Fn(usize) -> f64) -> Points {
        Points::computed(self.shares.dim(), (0..self.shares.values().len()).map(value).collect())
    }
}

/// The k-th smallest of n values has the share k/(n + 1) below it on average, so few do not narrow an interval.
fn percentile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    let place = (share * (values.len() + 1) as f64 - 1.0).clamp(0.0, (values.len() - 1) as f64);
    let (below, above) = (values[place.floor() as usize], values[place.ceil() as usize]);
    below + place.fract() * (above - below)
}
