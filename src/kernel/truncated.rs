//! The plan near one potential, truncated: its large entries, and a rank-one rest.
//!
//! With the shares S that were kept, the row sums t of the others and their normalised column sums
//! s, the softmax is taken to be S + t sᵀ. That has the true marginals at the potential where it
//! was taken, whichever entries were kept, and it is positive, so it can always be balanced.

use rayon::prelude::*;

use crate::numeric::{add_scaled, dot, zip_with};

/// A rest below this would be mere rounding.
const LEAST_REST: f64 = 1e-6;
/// With more of the mass in its rest, the truncated plan is a poor guide.
const MOST_REST: f64 = 0.25;
/// The most entries: 64 MB of them.
const MAX_ENTRIES: usize = 1 << 23;
/// As a share of the longest, the length below which rows take smaller entries, down to the least.
const SHORT_ROW: f64 = 0.1;
const LEAST_SHARE: f64 = 1e-9;

/// A source, and its share of one query's softmax.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub source: u32,
    pub share: f32,
}

/// The kept entries of some queries.
#[derive(Default)]
pub(super) struct Rows {
    rows: Vec<Row>,
    entries: Vec<Entry>,
}

struct Row {
    query: usize,
    /// Its log, until the plan is put together.
    mass: f64,
    length: usize,
    /// tᵢ.
    rest: f64,
}

pub(crate) struct TruncatedPlan {
    parts: Vec<Rows>,
    /// s.
    rest: Vec<f64>,
    /// Each source's share of all the mass.
    received: Vec<f64>,
}

/// With so many entries in a row, an iteration on the plan costs about a tenth of a pass.
pub(super) fn longest_row(queries: usize, sources: usize, dim: usize) -> usize {
    let share = (0.02 + 0.0012 * dim as f64).min(0.125);
    ((share * sources as f64) as usize).min(MAX_ENTRIES / queries)
}

/// Gathers the large entries of one panel of queries after another.
pub(super) struct Gatherer {
    /// Of each query of the current panel.
    pub entries: Vec<Vec<Entry>>,
    longest: usize,
    threshold: f64,
    rows: Rows,
}

impl Gatherer {
    pub fn new(longest: usize, panel: usize) -> Self {
        let threshold = Self::usual_threshold(longest);
        Self { entries: vec![Vec::new(); panel], longest, threshold, rows: Rows::default() }
    }

    /// Rows of real plans hold about a twelfth of the entries that a threshold allows.
    fn usual_threshold(longest: usize) -> f64 {
        1.0 / (12.0 * longest as f64)
    }

    /// The least share to gather, unless the first rows show that gathering is not worth its time.
    pub fn threshold(&self) -> Option<f64> {
        let rest = |rows: &[Row; 32]| rows.iter().map(|row| row.rest).sum::<f64>() / 32.0;
        let is_hopeless = self.rows.rows.first_chunk().is_some_and(|it| rest(it) > 2.0 * MOST_REST);
        (self.longest > 0 && !is_hopeless).then_some(self.threshold)
    }

    pub fn close_rows(&mut self, queries: &[usize], log_masses: &[f64]) {
        if self.longest == 0 {
            return;
        }
        // Where rows come out short, smaller entries cost little and keep the plan true further.
        let found = self.entries[..queries.len()].iter().map(Vec::len).sum::<usize>() as f64;
        let fullness = found / (SHORT_ROW * (queries.len() * self.longest) as f64);
        self.threshold *= fullness.powi(2).clamp(0.01, 4.0);
        self.threshold = self.threshold.max(LEAST_SHARE).min(Self::usual_threshold(self.longest));
        for ((&query, &mass), entries) in queries.iter().zip(log_masses).zip(&mut self.entries) {
            if entries.len() > self.longest {
                entries.select_nth_unstable_by(self.longest, |a, b| b.share.total_cmp(&a.share));
                entries.truncate(self.longest);
            }
            let kept: f64 = entries.iter().map(|entry| f64::from(entry.share)).sum();
            let rest = (1.0 - kept).max(LEAST_REST);
            self.rows.rows.push(Row { query, mass, length: entries.len(), rest });
            self.rows.entries.extend_from_slice(entries);
        }
        self.entries.iter_mut().for_each(Vec::clear);
    }

    pub fn finish(mut self) -> Rows {
        self.rows.entries.shrink_to_fit();
        self.rows
    }
}

impl TruncatedPlan {
    /// `received` is the mass that each source gets under the whole plan, in units of exp(`log_unit`).
    pub(super) fn new(mut parts: Vec<Rows>, received: &[f64], log_unit: f64) -> Option<Self> {
        let (all, mut rest) = (received.iter().sum::<f64>(), 0.0);
        for row in parts.iter_mut().flat_map(|part| &mut part.rows) {
            row.mass = (row.mass - log_unit).exp() / all;
            rest += row.mass * row.rest;
        }
        if rest > MOST_REST {
            return None;
        }
        let mut plan = Self { parts, rest: Vec::new(), received: Vec::new() };
        let (_, kept, _) = plan.scatter(&vec![1.0; received.len()], |row, _| (1.0, row.mass));
        let rest_of =
            |mass: f64, kept: f64| (mass / all - kept).max(mass / all * LEAST_REST).max(1e-300);
        plan.rest = zip_with(received, &kept, rest_of);
        let total: f64 = plan.rest.iter().sum();
        plan.rest.iter_mut().for_each(|share| *share /= total);
        plan.received = zip_with(&kept, &plan.rest, |kept, share| kept + share * rest);
        Some(plan)
    }

    /// When the weight of each source is multiplied by its factor, and each query's mass by its sum's
    /// factor to the `power`: those factors on the sums, and for each source the factor on what it
    /// receives per weight.
    pub fn step(&self, factors: &[f64], power: f64) -> (Vec<f64>, Vec<f64>) {
        let rest_factor = dot(&self.rest, factors);
        let (sums, mut received, to_rest) = self.scatter(factors, |row, kept| {
            let sum = kept + row.rest * rest_factor;
            (sum, row.mass * if power == 0.0 { 1.0 / sum } else { sum.powf(power - 1.0) })
        });
        add_scaled(&mut received, to_rest, &self.rest);
        received.iter_mut().zip(&self.received).for_each(|(now, before)| *now /= before);
        (sums, received)
    }

    /// Each query's sum, Σᵢ Sᵢⱼ sentᵢ, and Σᵢ tᵢ sentᵢ. `send` is given a row and its Σⱼ Sᵢⱼ factorⱼ, and
    /// returns its sum and what it sends.
    fn scatter(
        &self,
        factors: &[f64],
        send: impl Fn(&Row, f64) -> (f64, f64) + Sync,
    ) -> (Vec<f64>, Vec<f64>, f64) {
        let scatter_parts = |parts: &[Rows]| {
            let (mut sums, mut received, mut to_rest) = (Vec::new(), vec![0.0; factors.len()], 0.0);
            for part in parts {
                let mut entries = &part.entries[..];
                for row in &part.rows {
                    let own = entries.split_off(..row.length).unwrap_or_default();
                    let (sum, sent) = send(row, weighted_sum(own, factors));
                    for entry in own {
                        received[entry.source as usize] += sent * f64::from(entry.share);
                    }
                    to_rest += row.rest * sent;
                    sums.push((row.query, sum));
                }
            }
            (sums, received, to_rest)
        };
        // Each task has sums of its own, so it should have several entries for each of them.
        let entries: usize = self.parts.iter().map(|part| part.entries.len()).sum();
        let tasks = (entries / (16 * factors.len())).next_power_of_two().max(2);
        let parts: Vec<_> =
            self.parts.par_chunks(self.parts.len().div_ceil(tasks)).map(scatter_parts).collect();

        let mut sums = vec![0.0; parts.iter().map(|part| part.0.len()).sum()];
        let (mut received, mut to_rest) = (vec![0.0; factors.len()], 0.0);
        for part in parts {
            part.0.into_iter().for_each(|(query, sum)| sums[query] = sum);
            add_scaled(&mut received, 1.0, &part.1);
            to_rest += part.2;
        }
        (sums, received, to_rest)
    }
}

/// Σ share·factor, in four running sums, so that no addition waits for the one before.
fn weighted_sum(entries: &[Entry], factors: &[f64]) -> f64 {
    let (mut sums, (fours, others)) = ([0.0; 4], entries.as_chunks::<4>());
    let term = |entry: &Entry| f64::from(entry.share) * factors[entry.source as usize];
    for four in fours {
        sums.iter_mut().zip(four).for_each(|(sum, entry)| *sum += term(entry));
    }
    sums.iter().sum::<f64>() + others.iter().map(term).sum::<f64>()
}
