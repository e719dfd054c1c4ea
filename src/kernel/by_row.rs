//! What needs whole rows of the softmax: its largest terms, and means under a variance for each query.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use rayon::prelude::*;

use super::pass::{Pass, Request};
use super::real::exp_in_place;
use super::sums::Kernel;
use crate::cloud::{Sparse, Sparsity};
use crate::numeric::{max, sum};
use crate::{Points, Result};

/// The queries in one task.
const TASK: usize = 32;

/// The softmax of each of some queries, row after row. The pass has no weights, and each query's variance is
/// its `factor` times the pass's.
fn softmaxes(
    pass: &Pass,
    rows: Range<usize>,
    log_weights: &[f64],
    factor: impl Fn(usize) -> f64,
) -> Vec<f64> {
    let (queries, sources) = (pass.queries.unit.matrix(), pass.sources.unit.matrix());
    let mut all = pass.biases.repeat(rows.len());
    let table = MatMut::from_column_major_slice_mut(&mut all, sources.nrows(), rows.len());
    matmul(
        table,
        Accum::Add,
        sources,
        queries.subrows(rows.start, rows.len()).transpose(),
        pass.scale(),
        Par::Seq,
    );
    let weightless: Vec<usize> =
        (0..log_weights.len()).filter(|&j| log_weights[j].is_infinite()).collect();
    for (row, terms) in rows.zip(all.chunks_mut(sources.nrows())) {
        let scale = factor(row).recip();
        terms.iter_mut().zip(log_weights).for_each(|(term, weight)| *term = *term * scale + weight);
        let top = max(terms);
        terms.iter_mut().for_each(|exponent| *exponent -= top);
        exp_in_place(terms);
        // The exponential has a floor, above which a source without weight must not rise.
        weightless.iter().for_each(|&source| terms[source] = 0.0);
        let share = sum(terms).recip();
        terms.iter_mut().for_each(|term| *term *= share);
    }
    all
}

impl Kernel {
    fn pass_without_weights(&self, variance: f64) -> Pass<'_> {
        self.pass(&vec![0.0; self.source_offsets.len()], variance, Request::Sums).0
    }

    /// For each query, what is kept of its softmax.
    pub(crate) fn largest_shares(
        &self,
        log_weights: &[f64],
        variance: f64,
        sparsity: Sparsity,
    ) -> Result<Sparse> {
        let (pass, width) = (self.pass_without_weights(variance), log_weights.len());
        Sparse::built((self.query_offsets.len(), width), "mass", |rows| {
            let all = softmaxes(&pass, rows.clone(), log_weights, |_| 1.0);
            rows.zip(all.chunks(width)).map(|(row, shares)| sparsity.keep(row, shares)).collect()
        })
    }

    /// The means of [`Kernel::means`], where each query's variance is its own factor times `variance`.
    pub(crate) fn means_by_row(
        &self,
        log_weights: &[f64],
        (variance, factors): (f64, &[f64]),
        values: &Points,
    ) -> Points {
        let (pass, dim) = (self.pass_without_weights(variance), values.dim());
        let mut means = vec![0.0; factors.len() * dim];
        means.par_chunks_mut(TASK * dim).enumerate().for_each(|(task, means)| {
            let (first, count) = (task * TASK, means.len() / dim);
            let shares = softmaxes(&pass, first..first + count, log_weights, |row| factors[row]);
            let shares = MatRef::from_row_major_slice(&shares, count, values.len());
            matmul(
                MatMut::from_row_major_slice_mut(means, count, dim),
                Accum::Replace,
                shares,
                values.matrix(),
                1.0,
                Par::Seq,
            );
        });
        Points::computed(dim, means)
    }
}
