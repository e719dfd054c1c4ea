//! A cheap stand-in for the plan near one potential: its large entries, and a rank-one rest.
//!
//! With the shares S that were kept, the row sums t of the others and their normalised column sums
//! s, the stand-in for the softmax is S + t sᵀ. It has the true marginals at the potential where it
//! was taken, whichever entries were kept, and it is positive, so it can always be balanced.

use rayon::prelude::*;

use crate::numeric::{add_scaled, dot};

/// A rest below this would be mere rounding.
const LEAST_REST: f64 = 1e-6;
/// With more of the mass in its rest, the stand-in is a poor guide.
const MOST_REST: f64 = 0.25;

/// A source, and its share of one query's softmax.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub source: u32,
    pub share: f32,
}

/// The kept entries of some queries.
#[derive(Default)]
pub(super) struct Block {
    pub rows: Vec<Row>,
    pub entries: Vec<Entry>,
}

pub(super) struct Row {
    pub query: usize,
    pub mass: f64,
    pub length: usize,
    /// tᵢ.
    pub rest: f64,
}

pub(crate) struct SparsePlan {
    blocks: Vec<Block>,
    /// s.
    rest: Vec<f64>,
}

impl Block {
    /// Whether its first rows show that more entries would not be worth their gathering.
    pub fn is_hopeless(&self) -> bool {
        self.rows.first_chunk::<32>().is_some_and(|rows| {
            rows.iter().map(|row| row.rest).sum::<f64>() > 32.0 * 2.0 * MOST_REST
        })
    }

    pub fn push_row(&mut self, query: usize, mass: f64, entries: &[Entry]) {
        let kept: f64 = entries.iter().map(|entry| f64::from(entry.share)).sum();
        self.rows.push(Row {
            query,
            mass,
            length: entries.len(),
            rest: (1.0 - kept).max(LEAST_REST),
        });
        self.entries.extend_from_slice(entries);
    }
}

impl SparsePlan {
    /// `received` is the mass that each source gets under the whole plan.
    pub(super) fn new(blocks: Vec<Block>, received: &[f64]) -> Option<Self> {
        let rest: f64 =
            blocks.iter().flat_map(|block| &block.rows).map(|row| row.mass * row.rest).sum();
        if rest > MOST_REST {
            return None;
        }
        let mut plan = Self { blocks, rest: vec![0.0; received.len()] };
        let (_, kept, _) = plan.scatter(&vec![1.0; received.len()], |_, _| 1.0);
        plan.rest = received
            .iter()
            .zip(kept)
            .map(|(all, kept)| (all - kept).max(all * LEAST_REST))
            .collect();
        let total: f64 = plan.rest.iter().sum();
        plan.rest.iter_mut().for_each(|share| *share /= total);
        // Rows and columns must agree on the rest's mass, even where that is mostly rounding.
        let rows = plan.blocks.iter_mut().flat_map(|block| &mut block.rows);
        rows.for_each(|row| row.rest *= total / rest);
        Some(plan)
    }

    /// When the weight of each source is multiplied by its factor: the factor on each query's sum,
    /// and the mass that each source receives.
    pub fn spread(&self, factors: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let rest_factor = dot(&self.rest, factors);
        let (sums, mut received, to_rest) =
            self.scatter(factors, |row, kept| kept + row.rest * rest_factor);
        add_scaled(&mut received, to_rest, &self.rest);
        received.iter_mut().zip(factors).for_each(|(mass, factor)| *mass *= factor);
        (sums, received)
    }

    /// Each query's sum, Σᵢ Sᵢⱼ massᵢ/sumᵢ, and Σᵢ tᵢ massᵢ/sumᵢ. `sum` is given a row and its Σⱼ Sᵢⱼ factorⱼ.
    fn scatter(
        &self,
        factors: &[f64],
        sum: impl Fn(&Row, f64) -> f64 + Sync,
    ) -> (Vec<f64>, Vec<f64>, f64) {
        let scatter_blocks = |blocks: &[Block]| {
            let (mut sums, mut received) = (Vec::new(), vec![0.0; factors.len()]);
            for block in blocks {
                let mut entries = &block.entries[..];
                for row in &block.rows {
                    let own = entries.split_off(..row.length).unwrap_or_default();
                    let sum = sum(row, weighted_sum(own, factors));
                    let sent = row.mass / sum;
                    for entry in own {
                        received[entry.source as usize] += sent * f64::from(entry.share);
                    }
                    sums.push(sum);
                }
            }
            (sums, received)
        };
        // Each task has sums of its own, so it should have several entries for each of them.
        let entries: usize = self.blocks.iter().map(|block| block.entries.len()).sum();
        let tasks = (entries / (16 * factors.len())).next_power_of_two().max(2);
        let groups = self.blocks.par_chunks(self.blocks.len().div_ceil(tasks));
        let (row_sums, parts): (Vec<_>, Vec<_>) = groups.map(scatter_blocks).unzip();

        let (mut received, mut to_rest) = (vec![0.0; factors.len()], 0.0);
        parts.iter().for_each(|part| add_scaled(&mut received, 1.0, part));
        let mut sums = vec![0.0; row_sums.iter().map(Vec::len).sum()];
        let rows = self.blocks.iter().flat_map(|block| &block.rows);
        for (row, sum) in rows.zip(row_sums.into_iter().flatten()) {
            sums[row.query] = sum;
            to_rest += row.rest * row.mass / sum;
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
