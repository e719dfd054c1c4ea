//! How much a course owes to the accidents of its sample.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::{Course, TransitionTable};
use crate::numeric::mix;
use crate::{FitOptions, Points, Result};

impl Course {
    /// The course through some of the `snapshots`, fitted again to a [resample](crate::Cloud::resampled) of each,
    /// from its own potentials. ε and the process stay as they are.
    pub(crate) fn resampled(
        &self,
        snapshots: RangeInclusive<usize>,
        seed: u64,
        options: &FitOptions,
    ) -> Result<Self> {
        let intervals = *snapshots.start()..*snapshots.end();
        let refit = |k: usize| {
            let (bridge, problem) = (&self.bridges[k], self.bridges[k].problem());
            let [source, target] = [(k, problem.source()), (k + 1, problem.target())]
                .map(|(snapshot, cloud)| cloud.resampled(mix(seed, snapshot as u64)));
            let options = FitOptions {
                start: Some(Arc::new(bridge.clone())),
                device: bridge.interval().device,
                ..options.clone()
            };
            let times = [self.times[k], self.times[k + 1]];
            Ok(Self::fit_interval(&problem.between(source, target), times, &options, &|_| {})?.0)
        };
        Ok(Self {
            times: self.times[snapshots].to_vec(),
            bridges: intervals.clone().map(refit).collect::<Result<_>>()?,
            dynamics: self.dynamics.clone(),
            growth_rates: self.growth_rates[intervals].to_vec(),
        })
    }
}

impl TransitionTable {
    /// Sets the interval from the shares of some resamples: their 2.5th and 97.5th percentiles. The k-th smallest
    /// of n has the share k/(n + 1) below it on average, so few resamples do not narrow it.
    pub(crate) fn set_interval(&mut self, resamples: &[&[f64]]) {
        let percentile = |share: f64| {
            let place = (share * (resamples.len() + 1) as f64 - 1.0)
                .clamp(0.0, (resamples.len() - 1) as f64);
            let of_entry = |entry: usize| {
                let mut values: Vec<f64> = resamples.iter().map(|shares| shares[entry]).collect();
                values.sort_by(f64::total_cmp);
                let (below, above) =
                    (values[place.floor() as usize], values[place.ceil() as usize]);
                below + place.fract() * (above - below)
            };
            Points::computed(
                self.shares.dim(),
                (0..self.shares.values().len()).map(of_entry).collect(),
            )
        };
        self.interval = Some([0.025, 0.975].map(percentile));
    }
}
