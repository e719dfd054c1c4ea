//! Fates, ancestors and descendants, for the points of all the snapshots at once.

use super::Course;
use super::chain::{Chain, Link};
use super::transitions::{categories, indicators};
use crate::bridge::Doubt;
use crate::numeric::{softmax, zip_with};
use crate::{Advice, Cloud, Error, Points, Result};

/// For some input rows of a snapshot, a row of numbers each.
pub(crate) struct PerRow {
    pub snapshot: usize,
    pub rows: Vec<usize>,
    pub values: Points,
}

impl PerRow {
    pub fn of(snapshot: usize, cloud: &Cloud, values: Points) -> Self {
        Self { snapshot, rows: cloud.input_rows().to_vec(), values }
    }
}

/// Rounding must not take a mean past its values, and so a probability below zero.
fn within(mut means: Points, values: &Points) -> Points {
    let extents = values.extents();
    let entries = means.values_mut().iter_mut().zip(extents.iter().cycle());
    entries.for_each(|(mean, &(low, high))| *mean = mean.clamp(low, high));
    means
}

impl Course {
    /// The chain from the snapshot `from` to the snapshot `to`, in either direction.
    fn chain(&self, from: usize, to: usize) -> Result<Chain<'_>> {
        Chain::new(&self.bridges[from.min(to)..from.max(to)], from > to)
    }

    /// For the points of each snapshot from `from` to `to`, the mean of some values over where their paths are at
    /// `to`. The values have a row for each point of positive weight there.
    pub(crate) fn carried(&self, from: usize, to: usize, values: Points) -> Result<Vec<PerRow>> {
        let chain = self.chain(from, to)?;
        let of_link = |(steps, link): (usize, Link)| {
            let snapshot = if from < to { to - steps } else { to + steps };
            PerRow::of(snapshot, link.plan.problem().source(), within(link.means, &values))
        };
        let mut all: Vec<PerRow> = (1..).zip(chain.links(&values)?).map(of_link).collect();
        all.push(PerRow::of(to, chain.last(), values));
        Ok(all)
    }

    /// The distinct labels at a snapshot but the first, given by input row; and for the points of that and
    /// each earlier one, the probability of each.
    pub(crate) fn fates(
        &self,
        labels: &[String],
        snapshot: usize,
    ) -> Result<(Vec<String>, Vec<PerRow>)> {
        let (names, places) =
            categories(labels, self.bridges[snapshot - 1].problem().target().input_rows())?;
        let all = self.carried(0, snapshot, indicators(&places, 0..names.len()))?;
        Ok((names, all))
    }

    /// Like [`Course::fates`], for new `points`, each at its time; with `reverse`, their ancestors. Those whose
    /// paths do not reach the snapshot have NaN. `doubt` hears of points that are unlike the fitted ones.
    pub(crate) fn fates_of(
        &self,
        (points, times): (&Points, &[f64]),
        (labels, snapshot): (&[String], usize),
        reverse: bool,
        doubt: &dyn Fn(Advice),
    ) -> Result<(Vec<String>, Points)> {
        // For each interval, counted back from the snapshot, the times at which paths enter and leave it.
        let spans: Vec<(f64, f64)> = match reverse {
            true => self.times[snapshot..].array_windows().map(|&[from, to]| (to, from)).collect(),
            false => self.times[..=snapshot]
                .array_windows()
                .rev()
                .map(|&[from, to]| (from, to))
                .collect(),
        };
        let place = |time: f64| {
            let remaining = spans.iter().map(|(entry, exit)| (exit - time) / (exit - entry));
            remaining.enumerate().find(|&(_, remaining)| 0.0 < remaining && remaining <= 1.0)
        };
        let mut rows: Vec<usize> = (0..times.len()).collect();
        rows.sort_by(|&a, &b| times[a].total_cmp(&times[b]));
        let groups = rows.chunk_by(|&a, &b| times[a] == times[b]);
        let groups: Vec<_> =
            groups.filter_map(|rows| Some((place(times[rows[0]])?, rows))).collect();
        let Some(steps) = groups.iter().map(|((link, _), _)| link + 1).max() else {
            let (side, time) = (if reverse { "after" } else { "before" }, self.times[snapshot]);
            return Err(Error::Input(format!(
                "none of the new points lies within the course {side} time {time}"
            )));
        };
        let chain =
            self.chain(if reverse { snapshot + steps } else { snapshot - steps }, snapshot)?;
        let (names, places) = categories(labels, chain.last().input_rows())?;
        let (indicators, width) = (indicators(&places, 0..names.len()), names.len());
        let (links, mut table) = (chain.links(&indicators)?, vec![f64::NAN; times.len() * width]);
        for ((link, remaining), rows) in groups {
            let (link, own) = (&links[link], points.select(rows));
            if remaining == 1.0 {
                crate::Bridge::Plan(link.plan.clone())
                    .doubt(&own.clone().into())?
                    .into_iter()
                    .map(|(Doubt::Strange(it) | Doubt::FewEnds(it))| it)
                    .for_each(doubt);
            }
            let chances = within(link.means_at(&own, remaining)?, &indicators);
            for (row, chances) in rows.iter().zip(chances.rows()) {
                table[row * width..][..width].copy_from_slice(chances);
            }
        }
        Ok((names, Points::computed(width, table)))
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
                softmax(&zip_with(log_masses, chances, |log, chance| log + chance.max(0.0).ln())),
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
                    link.plan.problem().source(),
                    shares(&link.log_masses, link.means.values()),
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
