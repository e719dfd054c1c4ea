//! A sample of the plan near one potential: a sparse model of how the marginal answers a change of weights.
//!
//! An entry p of a row is kept with chance q = min(1, p/t), as p/q, so large entries are exact and the others
//! are right on average. Each column is then scaled to its true sum, less a slack that goes into a rank-one
//! rest. So the model has the true gradient where it was taken, and it is positive and can always be balanced.

use rayon::prelude::*;

use crate::numeric::{add_scaled, mix, zip_with};

/// The share of each source's mass that is left to the rest.
const SLACK: f64 = 1e-6;
/// The most entries to aim at in a row, and in all: 256 MB of them.
const LONGEST_ROW: usize = 96;
const MAX_ENTRIES: usize = 1 << 25;
/// Where rows come out short, smaller entries are kept, down to this.
const LEAST_THRESHOLD: f64 = 1e-9;
/// Less than this beside the largest entry would be mere rounding.
const LEAST_REST: f64 = 1e-5;

/// A source's place, and its share of one query's softmax.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub place: u32,
    pub share: f32,
}

/// The kept entries of some queries.
#[derive(Default)]
pub(super) struct Rows {
    rows: Vec<Row>,
    entries: Vec<Entry>,
}

struct Row {
    query: u32,
    length: u32,
    /// Its log, until the plan is put together.
    mass: f64,
    /// The sum of its scaled entries and its rest, which is one but for the sample's noise.
    total: f64,
}

pub(crate) struct SampledPlan {
    parts: Vec<Rows>,
    /// The place of each source. Neighbours have near places, so that a row's sources share the cache.
    places: Vec<u32>,
    /// For each place, the factor on its entries, and its share of every row beside those.
    scales: Vec<f64>,
    rest: Vec<f64>,
    /// Each place's share of all the mass.
    received: Vec<f64>,
}

/// The entries to aim at in a row. An iteration on the plan then costs a small part of a pass.
pub(super) fn row_length(queries: usize, sources: usize, dim: usize) -> usize {
    let share = (0.02 + 0.0012 * dim as f64).min(0.125) / 2.0;
    ((share * sources as f64) as usize).min(LONGEST_ROW).min(MAX_ENTRIES / queries)
}

/// Where the systematic sample of a row begins: within [0, 1).
pub(super) fn phase(row: usize) -> f64 {
    (mix(0, row as u64) >> 40) as f64 / (1 << 24) as f64
}

/// Gathers the entries of one panel of queries after another.
pub(super) struct Gatherer {
    /// Of each query of the current panel.
    pub entries: Vec<Vec<Entry>>,
    length: usize,
    /// t, as a share of what a row has beside its largest entry; and for each row of the current panel.
    threshold: f64,
    thresholds: Vec<f64>,
    rows: Rows,
}

impl Gatherer {
    pub fn new(length: usize, panel: usize) -> Self {
        let (entries, rows) = (vec![Vec::new(); panel], Rows::default());
        Self { entries, length, threshold: 0.5 / length as f64, thresholds: Vec::new(), rows }
    }

    /// A threshold for each query of a panel, given its row and its largest share. Spare lanes take nothing.
    ///
    /// Equal thresholds would sample a flat kernel at one stride, and so cut it into combs that never meet.
    pub fn open_rows(&mut self, queries: impl Iterator<Item = (usize, f64)>) -> &[f64] {
        let own = |(row, largest): (usize, f64)| {
            let threshold = self.threshold * (1.0 - largest).max(LEAST_REST);
            threshold.max(LEAST_THRESHOLD) * (0.7 + 0.6 * phase(!row))
        };
        self.thresholds = queries.map(own).collect();
        self.thresholds.resize(self.entries.len(), f64::INFINITY);
        &self.thresholds
    }

    pub fn close_rows(&mut self, queries: &[usize], log_masses: &[f64]) {
        let found = self.entries[..queries.len()].iter().map(Vec::len).sum::<usize>() as f64;
        let sampled = self.entries.iter_mut().zip(&self.thresholds);
        for ((&query, &mass), (entries, &threshold)) in queries.iter().zip(log_masses).zip(sampled)
        {
            let mut threshold = threshold as f32;
            while entries.len() > 4 * self.length {
                threshold *= 2.0;
                thin(entries, threshold, phase(query + entries.len()) as f32);
            }
            let (query, length) = (query as u32, entries.len() as u32);
            self.rows.rows.push(Row { query, length, mass, total: 1.0 });
            self.rows.entries.extend_from_slice(entries);
        }
        self.entries.iter_mut().for_each(Vec::clear);
        // Smaller entries keep the plan true further from here.
        let fullness = found / (queries.len() * self.length) as f64;
        let factor = fullness.powi(if fullness < 0.5 { 3 } else { 1 }).max(0.01);
        self.threshold = (self.threshold * factor).clamp(LEAST_THRESHOLD, 1.0 / self.length as f64);
    }

    pub fn finish(mut self) -> Rows {
        self.rows.entries.shrink_to_fit();
        self.rows
    }
}

/// Samples a row's entries again, at a higher threshold.
fn thin(entries: &mut Vec<Entry>, threshold: f32, mut phase: f32) {
    entries.retain_mut(|entry| {
        phase = phase.fract() + (entry.share / threshold).min(1.0);
        entry.share = entry.share.max(threshold);
        phase >= 1.0
    });
}

impl SampledPlan {
    /// `received` is the mass that each place gets under the whole plan, in units of exp(`log_unit`).
    pub(super) fn new(
        mut parts: Vec<Rows>,
        places: Vec<u32>,
        received: &[f64],
        log_unit: f64,
    ) -> Self {
        let (all, ones) = (received.iter().sum::<f64>(), vec![1.0; received.len()]);
        for row in parts.iter_mut().flat_map(|part| &mut part.rows) {
            row.mass = (row.mass - log_unit).exp() / all;
        }
        let received: Vec<f64> = received.iter().map(|mass| (mass / all).max(1e-300)).collect();
        let mut plan = Self { parts, places, scales: Vec::new(), rest: Vec::new(), received };
        let kept = plan.scatter(&ones, |row, _| (1.0, row.mass)).1;
        let scale =
            |mass: f64, kept: f64| if kept > 1e-300 { (1.0 - SLACK) * mass / kept } else { 0.0 };
        plan.scales = zip_with(&plan.received, &kept, scale);
        plan.rest =
            zip_with(
                &plan.received,
                &plan.scales,
                |mass, scale| if scale > 0.0 { SLACK * mass } else { mass },
            );
        let rest: f64 = plan.rest.iter().sum();
        let totals = plan.scatter(&plan.scales, |_, kept| (kept + rest, 0.0)).0;
        for row in plan.parts.iter_mut().flat_map(|part| &mut part.rows) {
            row.total = totals[row.query as usize];
        }
        plan
    }

    /// When the weight of each source is multiplied by its factor, and each query's mass by its sum's
    /// factor to the `power`: those factors on the sums, and for each source the factor on what it
    /// receives per weight.
    pub fn step(&self, factors: &[f64], power: f64) -> (Vec<f64>, Vec<f64>) {
        let (mut scaled, mut rest) = (self.scales.clone(), 0.0);
        for (&place, factor) in self.places.iter().zip(factors) {
            scaled[place as usize] *= factor;
            rest += self.rest[place as usize] * factor;
        }
        let (sums, mut received, sent) = self.scatter(&scaled, |row, kept| {
            let sum = (kept + rest) / row.total;
            (sum, row.mass * if power == 0.0 { 1.0 / sum } else { sum.powf(power - 1.0) })
        });
        for (j, received) in received.iter_mut().enumerate() {
            *received = (*received * self.scales[j] + sent * self.rest[j]) / self.received[j];
        }
        (sums, self.places.iter().map(|&place| received[place as usize]).collect())
    }

    /// Each query's sum, Σᵢ Sᵢⱼ sentᵢ, and Σᵢ sentᵢ. `send` is given a row and its Σⱼ Sᵢⱼ factorⱼ, and
    /// returns its sum and what it sends.
    fn scatter(
        &self,
        factors: &[f64],
        send: impl Fn(&Row, f64) -> (f64, f64) + Sync,
    ) -> (Vec<f64>, Vec<f64>, f64) {
        let scatter_parts = |parts: &[Rows]| {
            let (mut sums, mut received, mut all) = (Vec::new(), vec![0.0; factors.len()], 0.0);
            for part in parts {
                let mut entries = &part.entries[..];
                for row in &part.rows {
                    let own = entries.split_off(..row.length as usize).unwrap_or_default();
                    let (sum, sent) = send(row, weighted_sum(own, factors));
                    for entry in own {
                        received[entry.place as usize] += sent * f64::from(entry.share);
                    }
                    all += sent;
                    sums.push((row.query, sum));
                }
            }
            (sums, received, all)
        };
        // Each task has sums of its own, so it should have several entries for each of them.
        let entries: usize = self.parts.iter().map(|part| part.entries.len()).sum();
        let tasks = (entries / (16 * factors.len())).next_power_of_two().max(2);
        let parts: Vec<_> =
            self.parts.par_chunks(self.parts.len().div_ceil(tasks)).map(scatter_parts).collect();

        let mut sums = vec![0.0; parts.iter().map(|part| part.0.len()).sum()];
        let (mut received, mut all) = (vec![0.0; factors.len()], 0.0);
        for part in parts {
            part.0.into_iter().for_each(|(query, sum)| sums[query as usize] = sum);
            add_scaled(&mut received, 1.0, &part.1);
            all += part.2;
        }
        (sums, received, all)
    }
}

/// Σ share·factor, in four running sums, so that no addition waits for the one before.
fn weighted_sum(entries: &[Entry], factors: &[f64]) -> f64 {
    let (mut sums, (fours, others)) = ([0.0; 4], entries.as_chunks::<4>());
    let term = |entry: &Entry| f64::from(entry.share) * factors[entry.place as usize];
    for four in fours {
        sums.iter_mut().zip(four).for_each(|(sum, entry)| *sum += term(entry));
    }
    sums.iter().sum::<f64>() + others.iter().map(term).sum::<f64>()
}
