//! The largest terms of each sum, as a sparse matrix.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, Par};

use super::pass::Request;
use super::real::exp_in_place;
use super::sums::Kernel;
use crate::Result;
use crate::cloud::{Row, Sparse, most_of};
use crate::numeric::max;

impl Kernel {
    /// For each query, the largest shares of its softmax, which add up to at least `mass`.
    pub(crate) fn largest_shares(
        &self,
        log_weights: &[f64],
        variance: f64,
        mass: f64,
    ) -> Result<Sparse> {
        let (pass, _) = self.pass(log_weights, variance, Request::Sums);
        let (queries, sources) = (pass.queries.unit.matrix(), pass.sources.unit.matrix());
        Sparse::built((queries.nrows(), sources.nrows()), |rows| {
            let mut exponents = pass.biases.repeat(rows.len());
            let table =
                MatMut::from_column_major_slice_mut(&mut exponents, sources.nrows(), rows.len());
            let own = queries.subrows(rows.start, rows.len());
            matmul(table, Accum::Add, sources, own.transpose(), pass.scale(), Par::Seq);
            let shares = |terms: &mut [f64]| -> Row {
                let top = max(terms);
                terms.iter_mut().for_each(|exponent| *exponent -= top);
                exp_in_place(terms);
                // The exponential has a floor, above which a source without weight must not rise.
                let weightless = terms.iter_mut().zip(log_weights).filter(|it| it.1.is_infinite());
                weightless.for_each(|(term, _)| *term = 0.0);
                let total: f64 = terms.iter().sum();
                terms.iter_mut().for_each(|term| *term /= total);
                most_of(terms, mass)
            };
            exponents.chunks_mut(sources.nrows()).map(shares).collect()
        })
    }
}
