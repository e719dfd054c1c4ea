//! Fates, ancestors and descendants, for the points of all the snapshots at once.

use super::Course;
use super::chain::{Chain, Link};
use super::transitions::categories;
use crate::numeric::{softmax, zip_with};
use crate::{Cloud, Error, Points, Result};

/// For some input rows of a snapshot, a row of numbers each.
pub(crate) struct PerRow {
    pub snapshot: usize,
    pub rows: Vec<usize>,
    pub values: Points,
}

impl PerRow {
    fn of(snapshot: usize, cloud: &Cloud, values: Points) -> Self {
        Self { snapshot, rows: cloud.input_rows().to_vec(), values }
    }
}

fn probabilities(link: &Link) -> Vec<f64> {
    link.means.values().iter().map(|share| share.clamp(0.0, 1.0)).collect()
}

impl Course {
    /// The distinct labels at a snapshot but the first, given by input row; and for the points of that and
    /// each earlier one, the probability of each.
    pub(crate) fn fates(
        &self,
        labels: &[String],
        snapshot: usize,
    ) -> Result<(Vec<String>, Vec<PerRow>)> {
        let chain = Chain::new(&self.bridges[..snapshot], false)?;
        let (names, places) = categories(labels, chain.last().input_rows())?;
        let indicators =
            places.iter().flat_map(|&place| (0..names.len()).map(move |k| f64::from(k == place)));
        let indicators = Points::computed(names.len(), indicators.collect());
        let of_link = |(k, link): (usize, &Link)| {
            PerRow::of(
                k,
                link.bridge.problem().source(),
                Points::computed(names.len(), probabilities(link)),
            )
        };
        let mut all: Vec<PerRow> =
            (0..snapshot).rev().zip(&chain.links(&indicators)?).map(of_link).collect();
        all.push(PerRow::of(snapshot, chain.last(), indicators));
        Ok((names, all))
    }

    /// For the points of each snapshot, the share that each holds of the paths through a set, which is
    /// given by the input rows of one `snapshot`.
    pub(crate) fn trace(&self, is_in_set: &[bool], snapshot: usize) -> Result<Vec<PerRow>> {
        let indicator = |cloud: &Cloud| {
            cloud.input_rows().iter().map(|&row| f64::from(is_in_set[row])).collect::<Vec<_>>()
        };
        let shares = |log_masses: &[f64], chances: &[f64]| {
            Points::computed(
                1,
                softmax(&zip_with(log_masses, chances, |log, chance| log + chance.ln())),
            )
        };
        let (mut all, mut own) = (Vec::new(), None);
        for (bridges, reverse) in
            [(&self.bridges[snapshot..], true), (&self.bridges[..snapshot], false)]
        {
            let Some(chain) =
                (!bridges.is_empty()).then(|| Chain::new(bridges, reverse)).transpose()?
            else {
                continue;
            };
            let members = indicator(chain.last());
            // A set that has weight in one role only has ancestors or descendants, but not both.
            if !members.contains(&1.0) {
                continue;
            }
            for (steps, link) in (1..).zip(chain.links(&Points::computed(1, members.clone()))?) {
                let other = if reverse { snapshot + steps } else { snapshot - steps };
                all.push(PerRow::of(
                    other,
                    link.bridge.problem().source(),
                    shares(&link.log_masses, &probabilities(&link)),
                ));
            }
            // The weights with which it arrives come last, and so prevail.
            own = Some(PerRow::of(
                snapshot,
                chain.last(),
                shares(&chain.last().log_weights(), &members),
            ));
        }
        all.extend(own);
        if all.is_empty() {
            return Err(Error::Input(format!(
                "the set has no point of positive weight at time {}",
                self.times[snapshot]
            )));
        }
        Ok(all)
    }
}
