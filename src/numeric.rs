//! Small operations on numbers and slices.

use nalgebra::DMatrix;
use rayon::prelude::*;

/// Σ term(aᵢ, bᵢ). Separate running sums fill the vector unit, where one would wait on each addition.
#[inline(always)]
fn sum_of_pairs(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let rest: f64 = a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b)).sum();
    if a_blocks.is_empty() {
        return rest;
    }
    let mut sums = [0.0; 8];
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        (0..8).for_each(|k| sums[k] += term(a[k], b[k]));
    }
    sums.iter().sum::<f64>() + rest
}

#[inline]
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    sum_of_pairs(a, b, |a, b| a * b)
}

#[inline]
pub(crate) fn sum(values: &[f64]) -> f64 {
    sum_of(values, |value| value)
}

#[inline]
pub(crate) fn sum_of(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    sum_of_pairs(values, values, |value, _| term(value))
}

#[inline]
pub(crate) fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    let count = a.len().min(b.len());
    sum_of_pairs(&a[..count], &b[..count], |a, b| (a - b) * (a - b))
}

/// aᵢ − bᵢ.
pub(crate) fn difference(a: &[f64], b: &[f64]) -> Vec<f64> {
    zip_with(a, b, |a, b| a - b)
}

/// The elementwise combination of two slices.
pub(crate) fn zip_with(a: &[f64], b: &[f64], combine: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    a.iter().zip(b).map(|(&a, &b)| combine(a, b)).collect()
}

/// [`zip_with`] on all threads, for a `combine` that is dear.
pub(crate) fn par_zip_with(
    a: &[f64],
    b: &[f64],
    combine: impl Fn(f64, f64) -> f64 + Sync,
) -> Vec<f64> {
    a.par_iter().zip(b).with_min_len(8192).map(|(&a, &b)| combine(a, b)).collect()
}

/// y ← y + scale·x.
pub(crate) fn add_scaled(y: &mut [f64], scale: f64, x: &[f64]) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y += scale * x);
}

/// The place of the first value that `is_wanted`. A block is searched without a branch, so in vectors.
pub(crate) fn position(values: &[f64], is_wanted: impl Fn(f64) -> bool) -> Option<usize> {
    const BLOCK: usize = 256;
    let has_one = |block: &[f64]| block.iter().fold(false, |any, &value| any | is_wanted(value));
    let first = BLOCK * values.chunks(BLOCK).position(has_one)?;
    values[first..].iter().position(|&value| is_wanted(value)).map(|place| first + place)
}

pub(crate) fn max(values: &[f64]) -> f64 {
    // Separate maxima fill the vector unit.
    let ((blocks, rest), mut tops) = (values.as_chunks::<8>(), [f64::NEG_INFINITY; 8]);
    for block in blocks {
        (0..8).for_each(|k| tops[k] = if block[k] > tops[k] { block[k] } else { tops[k] });
    }
    tops.iter().chain(rest).copied().fold(f64::NEG_INFINITY, f64::max)
}

pub(crate) fn min(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::INFINITY, f64::min)
}

/// The value that the given share of the values is below.
pub(crate) fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    let place = (share * (values.len() - 1) as f64).round() as usize;
    *values.select_nth_unstable_by(place, f64::total_cmp).1
}

pub(crate) fn median(values: Vec<f64>) -> f64 {
    quantile(values, 0.5)
}

pub(crate) fn max_magnitude(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |top, value| top.max(value.abs()))
}

/// exp(vᵢ)/Σ exp(v).
pub(crate) fn softmax(values: &[f64]) -> Vec<f64> {
    let log_total = log_sum_exp(values);
    values.iter().map(|value| (value - log_total).exp()).collect()
}

/// log Σ exp(vᵢ), without overflow.
pub(crate) fn log_sum_exp(values: &[f64]) -> f64 {
    let top = max(values);
    top + values.iter().map(|v| (v - top).exp()).sum::<f64>().ln()
}

/// A number with three or four significant digits, for tables and messages.
pub fn brief(value: f64) -> String {
    if value == 0.0 || (1e-3..1e4).contains(&value.abs()) {
        let rounded: f64 = format!("{value:.3e}").parse().unwrap_or(value);
        rounded.to_string()
    } else {
        format!("{value:.2e}")
    }
}

/// A function of a symmetric matrix, through its eigenvalues.
pub(crate) fn matrix_function(
    matrix: &DMatrix<f64>,
    function: impl Fn(f64) -> f64,
) -> DMatrix<f64> {
    let mut eigen = matrix.clone().symmetric_eigen();
    eigen.eigenvalues.apply(|value| *value = function(*value));
    eigen.recompose()
}

/// A round of SplitMix64, after which each bit of either input has reached every bit.
pub(crate) fn mix(state: u64, word: u64) -> u64 {
    let z = (state ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}
