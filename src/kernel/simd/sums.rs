//! Sums, means and draws, a panel of queries at a time.

use std::f64::consts::LN_2;

use fearless_simd::{Simd, dispatch};
use rayon::prelude::*;

use super::layout::{Job, Layout, Packed, Precision, Task};
use super::panel::{Keep, Panel, TILE, WIDEST};
use crate::kernel::pass::{Pass, Request};
use crate::numeric::{add_scaled, dot, max};

/// Some queries, and their results one after the other.
type Results = (Vec<usize>, Vec<f64>);

pub(super) fn fill(pass: &Pass, layout: &Layout, tasks: Vec<Task>, output: &mut [f64]) {
    let (values, width) = (Packed::default(), pass.request.width());
    let output = std::sync::Mutex::new(output);
    tasks.into_par_iter().for_each(|task| {
        let (rows, results) =
            dispatch!(pass.level, simd => run_task(simd, pass, (layout, &values), task));
        let mut output = output.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        for (row, result) in rows.iter().zip(results.chunks_exact(width)) {
            output[row * width..][..width].copy_from_slice(result);
        }
    });
}

#[inline(always)]
fn run_task<S: Simd>(simd: S, pass: &Pass, sources: (&Layout, &Packed), task: Task) -> Results {
    let keep = if matches!(pass.request, Request::Draws(_)) { Keep::Totals } else { Keep::Nothing };
    let (mut single, mut double) =
        (Panel::<S, f32>::new(simd, keep), Panel::<S, f64>::new(simd, keep));
    let mut results = Results::default();
    for job in task {
        let rows = job.by_precision(pass);
        run_job(&mut single, pass, sources, (&job, &rows.0), &mut results);
        run_job(&mut double, pass, sources, (&job, &rows.1), &mut results);
    }
    results
}

#[inline(always)]
fn run_job<S: Simd, T: Precision>(
    panel: &mut Panel<S, T>,
    pass: &Pass,
    (layout, values): (&Layout, &Packed),
    (job, rows): (&Job, &[usize]),
    (done, results): &mut Results,
) {
    done.extend(rows);
    for rows in rows.chunks(Panel::<S, T>::WIDTH) {
        let terms = layout.terms::<T>(pass, job, values);
        panel.sweep(&terms, &pass.queries.unit, rows, &job.selection.origin);
        for (query, &row) in rows.iter().enumerate() {
            results.push(job.selection.top + panel.log2_sum(query) * LN_2);
            for column in 0..terms.columns {
                results.push(panel.mean(query, column));
            }
            if let Request::Draws(uniforms) = pass.request {
                let (position, share) = panel.locate(query, uniforms[row]);
                results.push(draw_in_tile(pass, layout, (job, row), position, share).into());
            }
        }
    }
}

/// The source of a job's tile at which the running sum passes the `share` of the tile's sum.
fn draw_in_tile(
    pass: &Pass,
    layout: &Layout,
    (job, row): (&Job, usize),
    position: usize,
    share: f64,
) -> u32 {
    let (sources, mut query) =
        (layout.tile(job.selection.tiles[position]), pass.queries.unit.row(row).to_vec());
    add_scaled(&mut query, -1.0, &job.selection.origin);
    let (mut buffer, scale) = ([0.0; TILE], pass.scale());
    let (terms, biases) = (&mut buffer[..sources.len()], &job.selection.biases[position * TILE..]);
    for ((term, bias), &source) in terms.iter_mut().zip(biases).zip(sources) {
        let stored = job.products.get(source as usize * WIDEST + row % WIDEST).copied();
        *term = bias
            + scale * stored.unwrap_or_else(|| dot(&query, pass.sources.unit.row(source as usize)));
    }
    let (top, mut total) = (max(terms), 0.0);
    for term in terms.iter_mut() {
        total += (*term - top).exp();
        *term = total;
    }
    // The second test stops at the last source that has any mass, should rounding push `share` to 1.
    sources[terms.partition_point(|&running| running <= share * total && running < total)]
}
