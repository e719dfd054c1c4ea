//! Sums through the lattice: spread, convolve, gather.
//!
//! With gₛ the normal density of variance s, g₁ = gₛ ∗ g₁₋₂ₛ ∗ gₛ, and the trapezoid rule of spacing h
//! does both integrals. For a pair at any distance r ≤ L, on each side of each axis:
//!
//! - the rule's relative error is 2·exp(−2π²s(1 − s)/h²), whatever r is;
//! - the integrand peaks within sL of the point, so a window that reaches z√s further than that
//!   loses a share of about exp(−z²/2).
//!
//! [`lattices`] sets h and s so that these add up to less than the accuracy.

use std::f64::consts::{PI, TAU};

use fearless_simd::{Simd, dispatch};
use rayon::prelude::*;

use super::geometry::{Axis, Grid, SMALLEST_SUM, SourceTerms};
use super::lattice::{Lattice, Window, convolve_and_rotate};
use super::stencil::{BATCH, Stencils, exponentiate};
use crate::kernel::pass::{Pass, Request};
use crate::numeric::add_scaled;

/// The strays' sum above this, as a log, could overflow.
const LARGEST_LOG: f64 = 600.0;
/// The largest s.
const WIDEST: f64 = 0.125;
/// Points in one task, at the least.
const TASK: usize = 512;
/// Each task spreads onto a lattice of its own, so their number is fixed, whatever the threads.
const MAX_TASKS: usize = 16;

/// For each size of window, the coarsest lattice that keeps `accuracy`.
pub(super) fn lattices(halves: &[f64], accuracy: f64) -> impl Iterator<Item = (Lattice, Window)> {
    let log_budget = (10.0 * halves.len() as f64 / accuracy.clamp(1e-13, 0.02)).ln();
    let deviation = (log_budget / (2.0 * PI * PI * (1.0 - WIDEST))).sqrt();
    [8, 12, 16, 24, 32].into_iter().filter_map(move |nodes| {
        let slack = nodes as f64 / 2.0 - deviation * (2.0 * log_budget).sqrt();
        let spacing = |half: f64| {
            (slack / (deviation * deviation * 2.0 * half)).min(WIDEST.sqrt() / deviation)
        };
        (slack > 0.0)
            .then(|| (Lattice::covering(halves, spacing, nodes), Window { nodes, deviation }))
    })
}

impl Grid {
    pub(super) fn sums(
        &self,
        pass: &Pass,
        sources: &SourceTerms,
        window: Window,
        output: &mut [f64],
    ) {
        match window.nodes / 4 {
            2 => self.sums_with::<2>(pass, sources, window, output),
            3 => self.sums_with::<3>(pass, sources, window, output),
            4 => self.sums_with::<4>(pass, sources, window, output),
            6 => self.sums_with::<6>(pass, sources, window, output),
            _ => self.sums_with::<8>(pass, sources, window, output),
        }
    }

    fn sums_with<const VECTORS: usize>(
        &self,
        pass: &Pass,
        sources: &SourceTerms,
        window: Window,
        output: &mut [f64],
    ) {
        let (level, width, nodes) =
            (pass.level, pass.request.width(), self.lattice.nodes() as usize);
        let terms = &sources.inside;
        let tasks = (terms.len() * window.nodes.pow(self.axes.len() as u32) / (8 * nodes))
            .clamp(2, MAX_TASKS);
        let task = terms.len().div_ceil(tasks.min((1 << 25) / (nodes * width))).max(TASK);
        let spread = |(k, terms): (usize, &[f64])| dispatch!(level, simd => self.spread::<_, VECTORS>(simd, pass, window, k * task, terms));
        let mut parts: Vec<Vec<f64>> = terms.par_chunks(task).enumerate().map(spread).collect();
        let mut spread = parts.swap_remove(0);
        parts.into_iter().for_each(|part| add_scaled(&mut spread, 1.0, &part));

        let matrices: Vec<_> =
            (0..self.axes.len()).map(|axis| self.middle_kernel(axis, window)).collect();
        let convolve = |column: &[f64]| {
            matrices
                .iter()
                .fold(column.to_vec(), |values, matrix| convolve_and_rotate(&values, matrix))
        };
        let fields: Vec<Vec<f64>> = spread.par_chunks(nodes).map(convolve).collect();

        output.par_chunks_mut(TASK * width).enumerate().for_each(|(k, output)| {
            dispatch!(level, simd => self.gather::<_, VECTORS>(simd, pass, window, k * TASK, (&fields, sources), output));
        });
    }

    /// g₁₋₂ₛ between the nodes, with the constants of both windows and of the kernel folded in.
    fn middle_kernel(&self, axis: usize, window: Window) -> faer::Mat<f64> {
        let spacing = self.lattice.spacings[axis];
        let variance = 1.0 - 2.0 * (window.deviation * spacing).powi(2);
        let constant = 1.0 / (TAU * window.deviation.powi(2) * variance.sqrt());
        self.lattice
            .toeplitz(axis, |gap| constant * (-(gap * spacing).powi(2) / (2.0 * variance)).exp())
    }

    /// The sources from `first` on, with their terms, on a lattice for each column.
    #[inline(always)]
    fn spread<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        pass: &Pass,
        window: Window,
        first: usize,
        terms: &[f64],
    ) -> Vec<f64> {
        let nodes = self.lattice.nodes() as usize;
        let mut columns = vec![0.0; nodes * pass.request.width()];
        let (mut stencils, sources) =
            (Stencils::<S, VECTORS>::new(simd, self, window), &pass.sources.unit);
        for (first, terms) in (first..).step_by(BATCH).zip(terms.chunks(BATCH)) {
            let mut weights = [0.0; BATCH];
            weights[..terms.len()].copy_from_slice(terms);
            stencils.place(
                terms.len(),
                |point, k| self.axes[k].place_source(sources.row(first + point)[k]),
                &mut weights,
            );
            exponentiate(simd, &mut weights);
            for (k, column) in columns.chunks_exact_mut(nodes).enumerate() {
                for (point, weight) in weights[..terms.len()].iter().enumerate() {
                    let value = match pass.request {
                        Request::Means(values) if k > 0 => values.row(first + point)[k - 1],
                        _ => 1.0,
                    };
                    stencils.scatter(point, column, weight * value);
                }
            }
        }
        columns
    }

    /// The results of the queries from `first` on.
    #[inline(always)]
    fn gather<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        pass: &Pass,
        window: Window,
        first: usize,
        (fields, sources): (&[Vec<f64>], &SourceTerms),
        output: &mut [f64],
    ) {
        let (mut stencils, queries, width) =
            (Stencils::<S, VECTORS>::new(simd, self, window), &pass.queries.unit, fields.len());
        let scale = pass.scale();
        for (first, output) in (first..).step_by(BATCH).zip(output.chunks_mut(BATCH * width)) {
            let (mut logs, mut places) = ([0.0; BATCH], [Default::default(); BATCH]);
            for (point, place) in places[..output.len() / width].iter_mut().enumerate() {
                *place = self.place(queries.row(first + point), Axis::place_query);
            }
            stencils.place(output.len() / width, |point, k| places[point][k], &mut logs);
            for (k, field) in fields.iter().enumerate() {
                for (point, row) in output.chunks_exact_mut(width).enumerate() {
                    row[k] = stencils.gather(point, field);
                }
            }
            for (point, log) in logs[..output.len() / width].iter_mut().enumerate() {
                *log += sources.top + self.query_term(scale, queries.row(first + point));
            }
            if let Some(strays) = sources.strays.get(first * width..).filter(|it| !it.is_empty()) {
                let mut sums = [0.0; BATCH];
                for ((sum, row), log) in sums.iter_mut().zip(strays.chunks_exact(width)).zip(logs) {
                    *sum = (row[0] - log).min(LARGEST_LOG + 1.0);
                }
                exponentiate(simd, &mut sums);
                for ((row, strays), sum) in
                    output.chunks_exact_mut(width).zip(strays.chunks_exact(width)).zip(sums)
                {
                    row[0] += sum;
                    add_scaled(&mut row[1..], sum, &strays[1..]);
                }
            }
            for (point, row) in output.chunks_exact_mut(width).enumerate() {
                let (sum, log_sum) = (row[0], row[0].ln());
                row[1..].iter_mut().for_each(|moment| *moment /= sum);
                let is_exact =
                    sum > SMALLEST_SUM && log_sum < LARGEST_LOG && self.holds(&places[point]);
                row[0] = if is_exact { log_sum + logs[point] } else { f64::NAN };
            }
        }
    }
}
