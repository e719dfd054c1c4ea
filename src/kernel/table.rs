//! The whole kernel between two small clouds of equal weights, stored in `f32` and balanced by Sinkhorn's iteration.
//!
//! An iteration then needs no exponential. The table is made again whenever a column's scale has moved so far
//! that the exponential's floor could count.

use std::f32::consts::LOG2_E;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::real::{exp2, suits_single};
use crate::numeric::max;

/// Beyond so many iterations, the quasi-Newton solver is the quicker.
const BUDGET: usize = 600;
/// The most that a column's scale may move either way within one table.
const LARGEST_SCALE: f32 = 1e6;
/// Rows are padded to whole runs: four vectors at the widest SIMD level.
const RUN: usize = 64;

pub(crate) struct Table {
    /// Row after row, each over its largest.
    terms: Vec<f32>,
    /// For each column, and zero in the padding.
    scales: Vec<f32>,
}

impl Table {
    /// From the `products` xᵢ·yⱼ/ε and the `squares` |xᵢ|²/ε and |yⱼ|²/ε, to a marginal error of `tolerance` and
    /// a factor of two on each column. `None` if `f32` or the budget does not reach that.
    pub fn balanced(products: &[f32], squares: &[Vec<f64>; 2], tolerance: f64) -> Option<Self> {
        let is_finite = squares.iter().flatten().all(|&square| square < f32::MAX.into());
        let [x, y] = squares.each_ref().map(|squares| max(squares).sqrt());
        if !(is_finite && suits_single(x * y, tolerance)) {
            return None;
        }
        // The plan between round Gaussians of these sizes: see `GaussianGuess`.
        let [x, y] = squares.each_ref().map(|it| it.iter().sum::<f64>() / it.len() as f64);
        let stretch = if y > 0.0 { x.sqrt() / y.sqrt() } else { 0.0 };
        let biases = squares[1].iter().map(|square| (-stretch * square / 2.0) as f32).collect();
        dispatch!(Level::new(), simd => Self::balance(simd, products, biases, 0.95 * tolerance as f32))
    }

    #[inline(always)]
    fn balance<S: Simd>(
        simd: S,
        products: &[f32],
        mut biases: Vec<f32>,
        tolerance: f32,
    ) -> Option<Self> {
        let (columns, width) = (biases.len(), biases.len().next_multiple_of(RUN));
        let rows = products.len() / columns;
        let mut table = Self { terms: vec![0.0; rows * width], scales: vec![0.0; width] };
        let (mut sums, mut is_stale) = (vec![0.0; width], true);
        for _ in 0..BUDGET {
            if is_stale {
                table.fill(simd, products, &biases);
            }
            table.hand_out(simd, columns as f32 / rows as f32, &mut sums);
            let ratios = table.scales[..columns].iter().zip(&sums).map(|(scale, sum)| scale * sum);
            let error: f32 = ratios.clone().map(|ratio| (ratio - 1.0).abs()).sum();
            if error <= tolerance * columns as f32
                && ratios.into_iter().all(|it| (0.5..=2.0).contains(&it))
            {
                return Some(table);
            }
            let scales = &mut table.scales[..columns];
            scales.iter_mut().zip(&sums).for_each(|(scale, sum)| *scale = sum.recip());
            is_stale = scales.iter().any(|it| !(LARGEST_SCALE.recip()..LARGEST_SCALE).contains(it));
            if is_stale {
                biases
                    .iter_mut()
                    .zip(scales)
                    .for_each(|(bias, scale)| *bias += scale.min(1e30).ln());
            }
        }
        None
    }

    #[inline(always)]
    fn fill<S: Simd>(&mut self, simd: S, products: &[f32], biases: &[f32]) {
        let (columns, lanes) = (biases.len(), S::f32s::LEN);
        self.scales[..columns].fill(1.0);
        for (terms, products) in
            self.terms.chunks_mut(self.scales.len()).zip(products.chunks(columns))
        {
            terms[columns..].fill(f32::MIN / 2.0);
            for ((term, product), bias) in terms.iter_mut().zip(products).zip(biases) {
                *term = product + bias;
            }
            let mut tops = S::f32s::splat(simd, f32::MIN);
            for terms in terms.chunks_exact(lanes) {
                tops = tops.max(S::f32s::from_slice(simd, terms));
            }
            let top = tops.reduce_max();
            for run in terms.chunks_exact_mut(4 * lanes) {
                let mut logs = [tops; 4];
                for (log, terms) in logs.iter_mut().zip(run.chunks_exact(lanes)) {
                    *log = (S::f32s::from_slice(simd, terms) - top) * LOG2_E;
                }
                for (power, terms) in
                    exp2::<S, f32, _, 4>(simd, logs).into_iter().zip(run.chunks_exact_mut(lanes))
                {
                    power.store_slice(terms);
                }
            }
        }
    }

    /// What each column receives per scale, when each row hands out this `mass`.
    #[inline(always)]
    fn hand_out<S: Simd>(&self, simd: S, mass: f32, sums: &mut [f32]) {
        let lanes = S::f32s::LEN;
        sums.fill(0.0);
        for terms in self.terms.chunks_exact(self.scales.len()) {
            let mut totals = [S::f32s::splat(simd, 0.0); 4];
            for (terms, scales) in
                terms.chunks_exact(4 * lanes).zip(self.scales.chunks_exact(4 * lanes))
            {
                for (v, total) in totals.iter_mut().enumerate() {
                    let [terms, scales] =
                        [&terms[v * lanes..][..lanes], &scales[v * lanes..][..lanes]];
                    *total = S::f32s::from_slice(simd, terms)
                        .mul_add(S::f32s::from_slice(simd, scales), *total);
                }
            }
            let share = mass / ((totals[0] + totals[1]) + (totals[2] + totals[3])).reduce_sum();
            for (sums, terms) in sums.chunks_exact_mut(lanes).zip(terms.chunks_exact(lanes)) {
                S::f32s::from_slice(simd, terms)
                    .mul_add(share, S::f32s::from_slice(simd, sums))
                    .store_slice(sums);
            }
        }
    }

    /// A column for each row, given a number that is uniform on [0, 1).
    pub fn draws(&self, uniforms: &[f64]) -> Vec<usize> {
        let (scales, _) = self.scales.as_chunks::<RUN>();
        let draw = |(terms, &uniform): (&[f32], &f64)| {
            let runs = terms.as_chunks::<RUN>().0;
            let total = |(terms, scales): (&[f32; RUN], &[f32; RUN])| {
                let mut sums = [0.0; 8];
                (0..RUN).for_each(|j| sums[j % 8] += terms[j] * scales[j]);
                sums.iter().sum::<f32>()
            };
            let (run, share) =
                locate(&runs.iter().zip(scales).map(total).collect::<Vec<_>>(), uniform);
            let masses: [f32; RUN] = std::array::from_fn(|j| runs[run][j] * scales[run][j]);
            run * RUN + locate(&masses, share).0
        };
        self.terms.chunks_exact(self.scales.len()).zip(uniforms).map(draw).collect()
    }
}

/// The place at which the running sum of some masses passes a `share` of them all, and the share of its own
/// mass at which it does. Should rounding leave some over, it is the last place that has any mass.
fn locate(masses: &[f32], share: f64) -> (usize, f64) {
    let (mut left, mut found) =
        (share * masses.iter().copied().map(f64::from).sum::<f64>(), (0, 0.0));
    for (place, mass) in masses.iter().copied().map(f64::from).enumerate().filter(|it| it.1 > 0.0) {
        found = (place, left);
        left -= mass;
        if left < 0.0 {
            break;
        }
    }
    (found.0, found.1 / f64::from(masses[found.0]))
}
