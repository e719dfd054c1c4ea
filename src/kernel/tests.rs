//! The conformance suite: every back end against a plain `f64` loop.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use quickcheck::{Gen, QuickCheck};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::Kernel;
use super::real::{Real, exp2};
use crate::Points;
use crate::numeric::{log_sum_exp, squared_distance};

/// Every SIMD level that this processor has.
fn levels() -> Vec<Level> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let lower = [
        best.as_avx2().map(Level::Avx2),
        best.as_sse4_2().map(Level::Sse4_2),
        best.as_sse2().map(Level::Sse2),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let lower: [Option<Level>; 0] = [];
    lower.into_iter().flatten().chain([best]).collect()
}

struct Case {
    queries: Points,
    sources: Points,
    log_weights: Vec<f64>,
    variance: f64,
    values: Points,
    levels: Vec<f64>,
}

impl Case {
    /// Ragged sizes, displaced clouds, and weights over hundreds of decades, some of them zero.
    fn random(seed: u64) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let dim = [1, 2, 3, 5, 17, 50][rng.random_range(0..6)];
        let (n, m) = (rng.random_range(1..150), rng.random_range(1..400));
        let columns = rng.random_range(1..8);
        let decades = [1.0, 300.0][rng.random_range(0..2)];
        let zeros = [0, m / 2][rng.random_range(0..2)];
        let variance = 10f64.powf(rng.random_range(-1.5..1.0));
        let mut uniform = |count: usize, low: f64, high: f64| -> Vec<f64> {
            (0..count).map(|_| rng.random_range(low..high)).collect()
        };
        let mut log_weights = uniform(m, -2.3 * decades, 0.0);
        log_weights[..zeros].fill(f64::NEG_INFINITY);
        Self {
            queries: Points::computed(dim, uniform(n * dim, 100.0, 102.0)),
            sources: Points::computed(dim, uniform(m * dim, 100.5, 102.5)),
            log_weights,
            variance,
            values: Points::computed(columns, uniform(m * columns, 6.0, 8.0)),
            levels: uniform(n, 0.0, 1.0),
        }
    }

    fn assert_matches_plain_loop(&self, kernel: &Kernel, tolerance: f64) {
        let log_sums = kernel.log_sums(&self.log_weights, self.variance);
        let (log_sums_again, means) = kernel.means(&self.log_weights, self.variance, &self.values);
        let draws = kernel.draws(&self.log_weights, self.variance, &self.levels);
        for (i, x) in self.queries.rows().enumerate() {
            let exponents: Vec<f64> = (self.sources.rows().zip(&self.log_weights))
                .map(|(y, b)| b - squared_distance(x, y) / (2.0 * self.variance))
                .collect();
            let log_sum = log_sum_exp(&exponents);
            let softmax: Vec<f64> = exponents.iter().map(|e| (e - log_sum).exp()).collect();
            approx::assert_abs_diff_eq!(log_sums[i], log_sum, epsilon = tolerance);
            approx::assert_abs_diff_eq!(log_sums_again[i], log_sum, epsilon = tolerance);
            for (column, &mean) in means.row(i).iter().enumerate() {
                let plain: f64 = self.values.rows().zip(&softmax).map(|(v, p)| p * v[column]).sum();
                approx::assert_abs_diff_eq!(mean, plain, epsilon = tolerance);
            }
            let before: f64 = softmax[..draws[i]].iter().sum();
            assert!(softmax[draws[i]] > 0.0, "drew a source of zero weight");
            assert!(before - tolerance <= self.levels[i]);
            assert!(self.levels[i] <= before + softmax[draws[i]] + tolerance);
        }
    }
}

#[test]
fn every_simd_level_matches_a_plain_loop_in_both_precisions() {
    fn property(seed: u64) {
        let case = Case::random(seed);
        for level in levels() {
            for (accuracy, tolerance) in [(0.0, 1e-11), (1e-5, 1e-5), (1e-3, 1e-3)] {
                let kernel =
                    Kernel { level, ..Kernel::new(&case.queries, &case.sources, accuracy) };
                case.assert_matches_plain_loop(&kernel, tolerance);
            }
        }
    }
    QuickCheck::new()
        .rng(Gen::from_size_and_seed(100, 1))
        .tests(150)
        .quickcheck(property as fn(u64));
}

#[test]
fn accuracy_decides_the_precision() {
    let case = Case::random(3);
    let sums = |accuracy| {
        Kernel::new(&case.queries, &case.sources, accuracy)
            .log_sums(&case.log_weights, case.variance)
    };
    assert_eq!(sums(1e-7), sums(0.0));
    assert_ne!(sums(1e-3), sums(0.0));
}

#[test]
fn an_anchored_query_ignores_a_stray_neighbour() {
    let case = Case::random(4);
    let (dim, anchor) = (case.queries.dim(), case.queries.centroid());
    let with_stray = Points::computed(dim, [&vec![1e9; dim], case.queries.values()].concat());
    let sums = |queries| {
        Kernel::anchored(queries, &anchor, &case.sources, 1e-3).log_sums(&case.log_weights, 1.0)
    };
    assert_eq!(sums(&with_stray)[1..], sums(&case.queries));
    assert!(sums(&with_stray)[0].is_finite());
}

#[test]
fn the_vector_exponential_keeps_its_stated_error() {
    #[inline(always)]
    fn worst_error<S: Simd, T: Real>(simd: S) -> f64 {
        let error = |step: i32| {
            let x = T::narrow(f64::from(-step) * 7.9e-4);
            let power = exp2::<S, T, 1>(simd, [T::Vector::<S>::splat(simd, x)])[0][0];
            (power.widen() / x.widen().exp2() - 1.0).abs()
        };
        assert_eq!(error(0), 0.0);
        (0..100_000).map(error).fold(0.0, f64::max)
    }
    for level in levels() {
        assert!(dispatch!(level, simd => worst_error::<_, f32>(simd)) < 3e-7);
        assert!(dispatch!(level, simd => worst_error::<_, f64>(simd)) < 3e-16);
    }
}
