//! The SIMD back end: packs the sources, and spreads panels of queries over the threads.

mod panel;
mod spread;

use std::f64::consts::{LN_2, LOG2_E};
use std::sync::OnceLock;

use fearless_simd::{Simd, dispatch};
use rayon::prelude::*;
pub(super) use spread::{MAX_SPREAD_SOURCES, spread};

use super::real::Real;
use super::{Pass, Request};
use crate::Points;
use crate::numeric::{dot, max};
use panel::{GROUP, Keep, Panel, TILE, Terms};

/// Queries in one task: whole panels at every SIMD level.
const TASK: usize = 64;

/// Direct sums in the type `T`.
#[derive(Default)]
pub(super) struct SimdSums<T> {
    packed_sources: OnceLock<Vec<[T; GROUP]>>,
}

/// Computes each row of `output` that starts with NaN: the log of its sum, then what was asked for.
pub(super) fn fill_gaps(pass: &Pass, output: &mut [f64]) {
    let (sources, width) = (&pass.kernel.sources, pass.request.width());
    let (single, double) =
        pass.by_precision((0..output.len() / width).filter(|row| output[row * width].is_nan()));
    let results = [sources.single.run(pass, &single), sources.double.run(pass, &double)];
    for (row, result) in single
        .iter()
        .chain(&double)
        .zip(results.iter().flat_map(|results| results.chunks_exact(width)))
    {
        output[row * width..][..width].copy_from_slice(result);
    }
}

impl<T: Real> SimdSums<T> {
    fn terms(&self, pass: &Pass) -> Terms<'_, T> {
        let sources = &pass.kernel.sources.unit;
        let bias = |j: usize| {
            pass.biases.get(j).map_or(T::NEGLIGIBLE, |b| (b * LOG2_E).max(T::NEGLIGIBLE))
        };
        let (values, columns) = match pass.request {
            Request::Means(values) => (pack_values(values), values.dim()),
            _ => (Vec::new(), 0),
        };
        Terms {
            dim: sources.dim(),
            sources: self.packed_sources.get_or_init(|| pack_sources(sources)),
            biases: (0..pass.biases.len()).step_by(GROUP).map(|j| group(|g| bias(j + g))).collect(),
            values,
            columns,
        }
    }

    fn run(&self, pass: &Pass, rows: &[usize]) -> Vec<f64> {
        if rows.is_empty() {
            return Vec::new();
        }
        let (terms, width) = (self.terms(pass), pass.request.width());
        let mut output = vec![0.0; rows.len() * width];
        output.par_chunks_mut(TASK * width).zip(rows.par_chunks(TASK)).for_each(|(output, rows)| {
            dispatch!(pass.kernel.sources.level, simd => run_task(simd, pass, &terms, rows, output));
        });
        output
    }
}

#[inline(always)]
fn run_task<S: Simd, T: Real>(
    simd: S,
    pass: &Pass,
    terms: &Terms<T>,
    rows: &[usize],
    output: &mut [f64],
) {
    let keep = if matches!(pass.request, Request::Draws(_)) { Keep::Totals } else { Keep::Nothing };
    let mut panel = Panel::<S, T>::new(simd, terms, keep);
    let mut outputs = output.chunks_exact_mut(pass.request.width());
    for rows in rows.chunks(Panel::<S, T>::WIDTH) {
        panel.load(pass, rows);
        panel.sweep(terms);
        for ((query, &row), output) in rows.iter().enumerate().zip(&mut outputs) {
            output[0] = panel.log2_sum(query) * LN_2;
            for column in 0..terms.columns {
                output[1 + column] = panel.mean(query, column);
            }
            if let Request::Draws(levels) = pass.request {
                let (tile, level) = panel.locate(query, levels[row]);
                output[1] = draw_in_tile(pass, row, tile, level) as f64;
            }
        }
    }
}

/// The source of a tile at which the running sum passes the fraction `level` of the tile's sum.
fn draw_in_tile(pass: &Pass, row: usize, tile: usize, level: f64) -> usize {
    let (first, query) = (tile * TILE, pass.kernel.queries.row(row));
    let mut buffer = [0.0; TILE];
    let terms = &mut buffer[..TILE.min(pass.biases.len() - first)];
    for (j, term) in (first..).zip(terms.iter_mut()) {
        *term = pass.biases[j] + pass.scale * dot(query, pass.kernel.sources.unit.row(j));
    }
    let (top, mut total) = (max(terms), 0.0);
    for term in terms.iter_mut() {
        total += (*term - top).exp();
        *term = total;
    }
    // The second test stops at the last source that has any mass, should rounding push `level` to 1.
    first + terms.partition_point(|&running| running <= level * total && running < total)
}

fn group<T: Real>(entry: impl Fn(usize) -> f64) -> [T; GROUP] {
    std::array::from_fn(|g| T::narrow(entry(g)))
}

/// An entry of a matrix that is padded with zeros.
fn padded(matrix: &Points, row: usize, column: usize) -> f64 {
    let inside = column < matrix.dim();
    matrix.values().get(row * matrix.dim() + column).filter(|_| inside).map_or(0.0, |&entry| entry)
}

fn pack_sources<T: Real>(sources: &Points) -> Vec<[T; GROUP]> {
    let pack =
        |first: usize| (0..sources.dim()).map(move |k| group(|g| padded(sources, first + g, k)));
    (0..sources.len()).step_by(GROUP).flat_map(pack).collect()
}

fn pack_values<T: Real>(values: &Points) -> Vec<[T; GROUP]> {
    let mut packed = Vec::new();
    for first in (0..values.len()).step_by(TILE) {
        for column in (0..values.dim()).step_by(GROUP) {
            packed.extend(
                (first..first + TILE).map(|j| group::<T>(|g| padded(values, j, column + g))),
            );
        }
    }
    packed
}
