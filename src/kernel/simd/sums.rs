//! Sums, means and draws, a panel of queries at a time.

use fearless_simd::{Simd, dispatch};
use rayon::prelude::*;

use super::layout::{Job, Precision, Share, Task, Tiled};
use super::panel::{Keep, Panel, WIDEST};
use super::terms::TILE;
use crate::kernel::pass::Request;
use crate::numeric::{dot, max};

/// Some queries, and their results one after the other.
type Results = (Vec<usize>, Vec<f64>);

pub(super) fn fill(tiled: &Tiled, tasks: Vec<Task>, output: &mut [f64]) {
    let width = tiled.pass.request.width();
    let output = std::sync::Mutex::new(output);
    tasks.into_par_iter().for_each(|task| {
        let (rows, results) = dispatch!(tiled.pass.level, simd => run_task(simd, tiled, task));
        let mut output = output.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        for (row, result) in rows.iter().zip(results.chunks_exact(width)) {
            output[row * width..][..width].copy_from_slice(result);
        }
    });
}

#[inline(always)]
fn run_task<S: Simd>(simd: S, tiled: &Tiled, task: Task) -> Results {
    let pass = tiled.pass;
    let keep = if matches!(pass.request, Request::Draws(_)) { Keep::Totals } else { Keep::Nothing };
    let (mut single, mut double) =
        (Panel::<S, f32>::new(simd, keep), Panel::<S, f64>::new(simd, keep));
    let mut results = Results::default();
    for job in task {
        let [in_single, in_double] = job.by_precision(pass);
        run_job(&mut single, tiled, (&job, in_single), &mut results);
        run_job(&mut double, tiled, (&job, in_double), &mut results);
    }
    results
}

#[inline(always)]
fn run_job<S: Simd, T: Precision>(
    panel: &mut Panel<S, T>,
    tiled: &Tiled,
    (job, (rows, is_recentred)): (&Job, Share),
    (done, results): &mut Results,
) {
    done.extend(&rows);
    for rows in rows.chunks(Panel::<S, T>::WIDTH) {
        let terms = tiled.terms::<T>(job.view.as_ref(), job.products, is_recentred);
        panel.sweep(&terms, &tiled.pass.queries.unit, rows);
        for (query, &row) in rows.iter().enumerate() {
            results.push(panel.log_sum(&terms, query));
            for column in 0..terms.columns {
                results.push(panel.mean(query, column));
            }
            if let Request::Draws(uniforms) = tiled.pass.request {
                let (tile, share) = panel.locate(query, uniforms[row]);
                results.push(draw_in_tile(tiled, (job, row), tile, share).into());
            }
        }
    }
}

/// The source of a tile at which the running sum passes the `share` of the tile's sum.
fn draw_in_tile(tiled: &Tiled, (job, row): (&Job, usize), tile: usize, share: f64) -> u32 {
    let (pass, sources, mut buffer) = (tiled.pass, tiled.layout.tile(tile), [0.0; TILE]);
    let (terms, scale) = (&mut buffer[..sources.len()], pass.scale());
    for (term, source) in terms.iter_mut().zip(sources.iter().map(|&source| source as usize)) {
        let product = || dot(pass.queries.unit.row(row), pass.sources.unit.row(source));
        let stored = job.products.get(source * WIDEST + row % WIDEST).copied();
        *term = pass.biases[source] + scale * stored.unwrap_or_else(product);
    }
    let (top, mut total) = (max(terms), 0.0);
    for term in terms.iter_mut() {
        total += (*term - top).exp();
        *term = total;
    }
    // The second test stops at the last source that has any mass, should rounding push `share` to 1.
    sources[terms.partition_point(|&running| running <= share * total && running < total)]
}
