//! Both halves of a step of Sinkhorn's iteration in one pass: a panel keeps its terms, and hands
//! out its queries' masses once it knows their sums.

use std::f64::consts::LN_2;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::panel::{Keep, Panel, Terms};
use super::{SimdSums, TASK};
use crate::kernel::real::Real;
use crate::kernel::sparse::{Block, Entry};
use crate::kernel::{Pass, SparsePlan, Spread};
use crate::numeric::add_scaled;

/// With more sources than this, a panel's terms would fall out of every cache.
pub(in crate::kernel) const MAX_SPREAD_SOURCES: usize = 1 << 17;
/// The most entries of a sparse plan: 64 MB of them.
const MAX_ENTRIES: usize = 1 << 23;
/// As a share of its limit, the length below which a row takes smaller entries, down to the least.
const SHORT_ROW: f64 = 0.1;
const LEAST_SHARE: f64 = 1e-9;
/// Each task has sums of its own, so their number is fixed, whatever the threads.
const MAX_TASKS: usize = 32;

/// What one task found.
struct Part {
    log_sums: Vec<f64>,
    received: Vec<f64>,
    block: Block,
}

pub(in crate::kernel) fn spread(pass: &Pass, masses: &[f64], keep_plan: bool) -> Spread {
    let (sources, count) = (&pass.kernel.sources, pass.biases.len());
    // With this share of the entries, an iteration on the plan costs about a tenth of a pass.
    let share = (0.02 + 0.0012 * sources.unit.dim() as f64).min(0.125);
    let row_limit = if keep_plan {
        ((share * count as f64) as usize).min(MAX_ENTRIES / masses.len())
    } else {
        0
    };
    let (single, double) = pass.by_precision(0..masses.len());
    let mut parts = sources.single.spread(pass, &single, masses, row_limit);
    parts.extend(sources.double.spread(pass, &double, masses, row_limit));

    let (mut log_sums, mut received) = (vec![0.0; masses.len()], vec![0.0; count]);
    for (&row, log_sum) in
        single.iter().chain(&double).zip(parts.iter().flat_map(|part| &part.log_sums))
    {
        log_sums[row] = *log_sum;
    }
    parts.iter().for_each(|part| add_scaled(&mut received, 1.0, &part.received));
    let blocks = parts.into_iter().map(|part| part.block).collect();
    let plan = (row_limit > 0).then(|| SparsePlan::new(blocks, &received)).flatten();
    // No term falls below the exponential's floor, so a mass near it is not exact.
    let floor = if single.is_empty() { f64::EXP2_FLOOR } else { f32::EXP2_FLOOR };
    let least = (floor + 40.0).exp2();
    received.iter_mut().filter(|mass| **mass <= least).for_each(|mass| *mass = f64::NAN);
    Spread { log_sums, received, plan }
}

impl<T: Real> SimdSums<T> {
    fn spread(&self, pass: &Pass, rows: &[usize], masses: &[f64], row_limit: usize) -> Vec<Part> {
        if rows.is_empty() {
            return Vec::new();
        }
        let terms = self.terms(pass);
        let tasks =
            rows.par_chunks(rows.len().div_ceil(MAX_TASKS).next_multiple_of(TASK).max(8 * TASK));
        let level = pass.kernel.sources.level;
        tasks.map(|rows| dispatch!(level, simd => spread_task(simd, pass, &terms, rows, masses, row_limit))).collect()
    }
}

#[inline(always)]
fn spread_task<S: Simd, T: Real>(
    simd: S,
    pass: &Pass,
    terms: &Terms<T>,
    rows: &[usize],
    masses: &[f64],
    row_limit: usize,
) -> Part {
    let mut panel = Panel::<S, T>::new(simd, terms, Keep::Terms);
    let mut received = vec![T::Vector::<S>::splat(simd, T::default()); pass.biases.len()];
    let mut entries: Vec<Vec<Entry>> = vec![Vec::new(); Panel::<S, T>::WIDTH];
    let (mut log_sums, mut block) = (Vec::new(), Block::default());
    // Rows of real plans hold about a twelfth of the entries that this threshold allows.
    let usual = 1.0 / (12.0 * row_limit as f64);
    let mut threshold = usual;
    for rows in rows.chunks(Panel::<S, T>::WIDTH) {
        panel.load(pass, rows);
        panel.sweep(terms);
        log_sums.extend((0..rows.len()).map(|query| panel.log2_sum(query) * LN_2));
        panel.hand_out(rows.iter().map(|&row| masses[row]), &mut received);
        if row_limit > 0 {
            entries.iter_mut().for_each(Vec::clear);
            if !block.is_hopeless() {
                panel.collect_large(threshold, pass.biases.len(), &mut entries);
            }
            // Where rows come out short, smaller entries cost little and keep the plan true further.
            let found = entries.iter().map(Vec::len).sum::<usize>() as f64;
            let fullness = found / (SHORT_ROW * (rows.len() * row_limit) as f64);
            threshold *= fullness.powi(2).clamp(0.01, 4.0);
            threshold = threshold.max(LEAST_SHARE).min(usual);
            for (&row, entries) in rows.iter().zip(&mut entries) {
                if entries.len() > row_limit {
                    entries.select_nth_unstable_by(row_limit, |a, b| b.share.total_cmp(&a.share));
                }
                block.push_row(row, masses[row], &entries[..entries.len().min(row_limit)]);
            }
        }
    }
    block.entries.shrink_to_fit();
    let mut totals = Vec::with_capacity(received.len());
    for lanes in received {
        totals.push(lanes.reduce_sum().widen());
    }
    Part { log_sums, received: totals, block }
}
