//! Both halves of a step of Sinkhorn's iteration in one pass: a panel keeps its terms, and hands
//! out its queries' masses once it knows their sums.

use std::f64::consts::LN_2;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::layout::{Job, Layout, Packed, Precision, Task};
use super::panel::{Keep, Panel, TILE};
use crate::kernel::pass::{FusedStep, Masses, Pass};
use crate::kernel::truncated::{Gatherer, Rows, TruncatedPlan, longest_row};
use crate::numeric::{max, par_zip_with};

/// Each task has sums of its own, so their number is fixed, whatever the threads.
pub(super) const MAX_TASKS: usize = 32;
/// When a heavier query comes, the unit of mass rises this much further, so that it seldom does.
const HEADROOM: f64 = 3.0;

/// What one task found in one precision.
struct Part {
    /// Each query's row and log-sum.
    log_sums: Vec<(usize, f64)>,
    /// Each tile that was met, and what its sources received, in units of exp(`log_unit`).
    received: Vec<(usize, [f64; TILE])>,
    log_unit: f64,
    /// The exponential's floor, as a share.
    floor: f64,
    rows: Rows,
}

/// `least_exact` is the share of all mass below which a source's is not known well enough.
pub(super) fn run(
    pass: &Pass,
    layout: &Layout,
    tasks: Vec<Task>,
    masses: &Masses,
    least_exact: f64,
) -> FusedStep {
    let (queries, sources) = (&pass.queries.unit, &pass.sources.unit);
    let longest =
        if masses.truncate { longest_row(queries.len(), sources.len(), sources.dim()) } else { 0 };
    let run =
        |task| dispatch!(pass.level, simd => run_task(simd, pass, layout, task, (masses, longest)));
    let mut parts: Vec<Part> = tasks.into_par_iter().flat_map_iter(run).collect();
    parts.retain(|part| !part.log_sums.is_empty());

    let log_unit = parts.iter().map(|part| part.log_unit).fold(f64::NEG_INFINITY, f64::max);
    let (mut log_sums, mut received) = (vec![0.0; queries.len()], vec![0.0; sources.len()]);
    for part in &parts {
        part.log_sums.iter().for_each(|&(row, log_sum)| log_sums[row] = log_sum);
        let unit = (part.log_unit - log_unit).exp();
        for (tile, masses) in &part.received {
            for (&source, mass) in layout.tile(*tile).iter().zip(masses) {
                received[source as usize] += unit * mass;
            }
        }
    }
    // No term falls below the exponential's floor, so a mass within 2⁴⁰ of it is not exact.
    let floor = parts.iter().map(|part| part.floor * 2f64.powi(40)).fold(least_exact, f64::max);
    let least = floor * received.iter().sum::<f64>();
    let log = |mass: f64, _| if mass > least { mass.ln() + log_unit } else { f64::NAN };
    let rows = parts.into_iter().map(|part| part.rows).collect();
    FusedStep {
        log_received: par_zip_with(&received, &received, log),
        plan: (longest > 0).then(|| TruncatedPlan::new(rows, &received, log_unit)).flatten(),
        log_sums,
    }
}

#[inline(always)]
fn run_task<S: Simd>(
    simd: S,
    pass: &Pass,
    layout: &Layout,
    task: Task,
    (masses, longest): (&Masses, usize),
) -> [Part; 2] {
    let mut single = Worker::<S, f32>::new(simd, layout, longest);
    let mut double = Worker::<S, f64>::new(simd, layout, longest);
    for job in task {
        let rows = job.by_precision(pass);
        single.run(pass, (&job, &rows.0), masses);
        double.run(pass, (&job, &rows.1), masses);
    }
    [single.finish(), double.finish()]
}

struct Worker<'a, S: Simd, T: Precision> {
    simd: S,
    layout: &'a Layout,
    panel: Panel<S, T>,
    /// For each tile that has been met, its place in `received`, which has a sum for each lane.
    places: Vec<Option<u32>>,
    received: Vec<[T::Vector<S>; TILE]>,
    log_unit: f64,
    log_sums: Vec<(usize, f64)>,
    gatherer: Gatherer,
}

impl<'a, S: Simd, T: Precision> Worker<'a, S, T> {
    #[inline(always)]
    fn new(simd: S, layout: &'a Layout, longest: usize) -> Self {
        Self {
            simd,
            layout,
            panel: Panel::new(simd, Keep::Terms),
            places: vec![None; layout.counts.len()],
            received: Vec::new(),
            log_unit: f64::NEG_INFINITY,
            log_sums: Vec::new(),
            gatherer: Gatherer::new(longest, Panel::<S, T>::WIDTH),
        }
    }

    #[inline(always)]
    fn run(&mut self, pass: &Pass, (job, rows): (&Job, &[usize]), masses: &Masses) {
        let no_values = Packed::default();
        for rows in rows.chunks(Panel::<S, T>::WIDTH) {
            let terms = self.layout.terms::<T>(pass, job, &no_values);
            self.panel.sweep(&terms, &pass.queries.unit, rows, &job.selection.origin);
            let mut log_masses = Vec::with_capacity(rows.len());
            for (query, &row) in rows.iter().enumerate() {
                let log_sum = job.selection.top + self.panel.log2_sum(query) * LN_2;
                self.log_sums.push((row, log_sum));
                log_masses.push((masses.log_mass)(row, log_sum));
            }
            self.make_room_for(max(&log_masses));
            let lanes = self.panel.lanes(log_masses.iter().map(|log| (log - self.log_unit).exp()));
            let threshold = self.gatherer.threshold();
            for k in 0..self.panel.counted() {
                let (tile, shares) = self.panel.shares(&terms, k);
                if self.places[tile].is_none() {
                    self.places[tile] = Some(self.received.len() as u32);
                    self.received.push([T::Vector::<S>::splat(self.simd, T::default()); TILE]);
                }
                let sources = self.layout.tile(tile);
                let received = &mut self.received[self.places[tile].unwrap_or(0) as usize];
                shares.hand_out(&lanes, &mut received[..sources.len()]);
                if let Some(threshold) = threshold {
                    shares.collect_large(threshold, sources, &mut self.gatherer.entries);
                }
            }
            self.gatherer.close_rows(rows, &log_masses);
        }
    }

    #[inline(always)]
    fn make_room_for(&mut self, log_mass: f64) {
        if log_mass > self.log_unit {
            let factor = T::narrow((self.log_unit - (log_mass + HEADROOM)).exp());
            for lanes in self.received.as_flattened_mut() {
                *lanes *= factor;
            }
            self.log_unit = log_mass + HEADROOM;
        }
    }

    #[inline(always)]
    fn finish(self) -> Part {
        let mut received = Vec::with_capacity(self.received.len());
        for (tile, place) in self.places.iter().enumerate() {
            let Some(place) = place else { continue };
            let mut totals = [0.0; TILE];
            for (total, lanes) in totals.iter_mut().zip(&self.received[*place as usize]) {
                *total = lanes.reduce_sum().widen();
            }
            received.push((tile, totals));
        }
        let (floor, rows) = (T::EXP2_FLOOR.exp2(), self.gatherer.finish());
        Part { log_sums: self.log_sums, received, log_unit: self.log_unit, floor, rows }
    }
}
