//! Both halves of a step of Sinkhorn's iteration in one pass: a panel keeps its terms, and hands
//! out its queries' masses once it knows their sums.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::layout::{Job, Precision, Share, Task, Tiled};
use super::panel::{Keep, Panel};
use super::terms::TILE;
use crate::kernel::pass::{FusedStep, Masses};
use crate::kernel::sampled::{Gatherer, Rows, SampledPlan, phase, row_length};
use crate::numeric::{add_scaled, max};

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
pub(super) fn run(tiled: &Tiled, tasks: Vec<Task>, masses: &Masses, least_exact: f64) -> FusedStep {
    let Tiled { pass, layout, .. } = tiled;
    let (queries, sources) = (&pass.queries.unit, &pass.sources.unit);
    let length =
        if masses.with_plan { row_length(queries.len(), sources.len(), sources.dim()) } else { 0 };
    let run = |task| dispatch!(pass.level, simd => run_task(simd, tiled, task, (masses, length)));
    let mut parts: Vec<Part> = tasks.into_par_iter().flat_map_iter(run).collect();
    parts.retain(|part| !part.log_sums.is_empty());

    let log_unit = parts.iter().map(|part| part.log_unit).fold(f64::NEG_INFINITY, f64::max);
    let (mut log_sums, mut received) = (vec![0.0; queries.len()], vec![0.0; layout.rows.len()]);
    for part in &parts {
        part.log_sums.iter().for_each(|&(row, log_sum)| log_sums[row] = log_sum);
        let unit = (part.log_unit - log_unit).exp();
        for (tile, masses) in &part.received {
            add_scaled(&mut received[tile * TILE..], unit, masses);
        }
    }
    // No term falls below the exponential's floor, so a mass within 2⁴⁰ of it is not exact.
    let floor = parts.iter().map(|part| part.floor * 2f64.powi(40)).fold(least_exact, f64::max);
    let least = floor * received.iter().sum::<f64>();
    let log = |&place: &u32| match received[place as usize] {
        mass if mass > least => mass.ln() + log_unit,
        _ => f64::NAN,
    };
    let (rows, places) = (parts.into_iter().map(|part| part.rows).collect(), layout.places());
    FusedStep {
        log_received: places.par_iter().with_min_len(8192).map(log).collect(),
        plan: (length > 0).then(|| SampledPlan::new(rows, places, &received, log_unit)),
        log_sums,
    }
}

#[inline(always)]
fn run_task<S: Simd>(
    simd: S,
    tiled: &Tiled,
    task: Task,
    (masses, length): (&Masses, usize),
) -> [Part; 2] {
    let mut single = Worker::<S, f32>::new(simd, tiled, length);
    let mut double = Worker::<S, f64>::new(simd, tiled, length);
    for job in task {
        let [in_single, in_double] = job.by_precision(tiled.pass);
        single.run((&job, in_single), masses);
        double.run((&job, in_double), masses);
    }
    [single.finish(), double.finish()]
}

struct Worker<'a, S: Simd, T: Precision> {
    simd: S,
    tiled: &'a Tiled<'a>,
    panel: Panel<S, T>,
    /// For each tile that has been met, its place in `received`, which has a sum for each lane.
    places: Vec<Option<u32>>,
    received: Vec<[T::Vector<S>; TILE]>,
    log_unit: f64,
    log_sums: Vec<(usize, f64)>,
    gatherer: Option<Gatherer>,
}

impl<'a, S: Simd, T: Precision> Worker<'a, S, T> {
    #[inline(always)]
    fn new(simd: S, tiled: &'a Tiled, length: usize) -> Self {
        Self {
            simd,
            tiled,
            panel: Panel::new(simd, Keep::Terms),
            places: vec![None; tiled.layout.counts.len()],
            received: Vec::new(),
            log_unit: f64::NEG_INFINITY,
            log_sums: Vec::new(),
            gatherer: (length > 0).then(|| Gatherer::new(length, Panel::<S, T>::WIDTH)),
        }
    }

    #[inline(always)]
    fn run(&mut self, (job, (rows, is_recentred)): (&Job, Share), masses: &Masses) {
        for rows in rows.chunks(Panel::<S, T>::WIDTH) {
            let terms = self.tiled.terms::<T>(job.view.as_ref(), job.products, is_recentred);
            self.panel.sweep(&terms, &self.tiled.pass.queries.unit, rows);
            let mut log_masses = Vec::with_capacity(rows.len());
            for (query, &row) in rows.iter().enumerate() {
                let log_sum = self.panel.log_sum(&terms, query);
                self.log_sums.push((row, log_sum));
                log_masses.push((masses.log_mass)(row, log_sum));
            }
            self.make_room_for(max(&log_masses));
            let lanes = self.panel.lanes(log_masses.iter().map(|log| (log - self.log_unit).exp()));
            let thresholds = self.gatherer.as_mut().map_or(&[][..], |it| {
                it.open_rows(
                    rows.iter()
                        .zip(0..)
                        .map(|(&row, query)| (row, self.panel.largest_share(query))),
                )
            });
            let thresholds = self.panel.lanes(thresholds.iter().copied());
            let mut phases = self.panel.lanes(rows.iter().map(|&row| phase(row)));
            for k in 0..self.panel.counted() {
                let (tile, shares) = self.panel.shares(&terms, k);
                if self.places[tile].is_none() {
                    self.places[tile] = Some(self.received.len() as u32);
                    self.received.push([T::Vector::<S>::splat(self.simd, T::default()); TILE]);
                }
                let count = self.tiled.layout.counts[tile];
                let received = &mut self.received[self.places[tile].unwrap_or(0) as usize];
                shares.hand_out(&lanes, &mut received[..count]);
                if let Some(Gatherer { entries, .. }) = &mut self.gatherer {
                    shares.sample(
                        (&thresholds, &mut phases),
                        tile * TILE..tile * TILE + count,
                        entries,
                    );
                }
            }
            if let Some(gatherer) = &mut self.gatherer {
                gatherer.close_rows(rows, &log_masses);
            }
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
        let (floor, rows) =
            (T::EXP2_FLOOR.exp2(), self.gatherer.map(Gatherer::finish).unwrap_or_default());
        Part { log_sums: self.log_sums, received, log_unit: self.log_unit, floor, rows }
    }
}
