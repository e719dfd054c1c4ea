//! The conformance suite: every back end against a plain `f64` loop.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use quickcheck::{Gen, QuickCheck};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use statrs::distribution::{ChiSquared, ContinuousCDF};

use super::choice::Choice;
use super::pass::{Backend, Request};
use super::real::{Real, exp2};
use super::simd::{Masked, SourceTiles};
use super::{Frame, Kernel, Sources};
use crate::Points;
use crate::numeric::{log_sum_exp, softmax, squared_distance};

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

fn is_on_the_grid(kernel: &Kernel, variance: f64, request: Request) -> bool {
    matches!(kernel.pair.choose(&kernel.unweighted(variance, request)).0, Choice::Grid(_))
}

pub(super) fn for_seeds(count: u64, property: fn(u64)) {
    QuickCheck::new().rng(Gen::from_size_and_seed(100, 1)).tests(count).quickcheck(property);
}

pub(super) struct Case {
    pub queries: Points,
    pub sources: Points,
    pub log_weights: Vec<f64>,
    pub variance: f64,
    values: Points,
    uniforms: Vec<f64>,
}

impl Case {
    /// Displaced clouds, with weights over hundreds of decades, some of them zero.
    pub fn new(seed: u64, dim: usize, (n, m): (usize, usize)) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let columns = rng.random_range(1..8);
        let decades = [1.0, 300.0][rng.random_range(0..2)];
        let tilt = [0.0, 150.0][rng.random_range(0..2)];
        let zeros = [0, m / 2][rng.random_range(0..2)];
        let variance = 10f64.powf(rng.random_range(-1.5..1.0));
        let mut uniform = |count: usize, low: f64, high: f64| -> Vec<f64> {
            (0..count).map(|_| rng.random_range(low..high)).collect()
        };
        let sources = Points::computed(dim, uniform(m * dim, 100.5, 102.5));
        let mut log_weights = uniform(m, -2.3 * decades, 0.0);
        log_weights.iter_mut().zip(sources.rows()).for_each(|(b, y)| *b += tilt * (y[0] - 101.0));
        log_weights[..zeros].fill(f64::NEG_INFINITY);
        Self {
            queries: Points::computed(dim, uniform(n * dim, 100.0, 102.0)),
            sources,
            log_weights,
            variance,
            values: Points::computed(columns, uniform(m * columns, 6.0, 8.0)),
            uniforms: uniform(n, 0.0, 1.0),
        }
    }

    /// A small case of ragged sizes, in one of `dims`.
    pub fn ragged(seed: u64, dims: &[usize]) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(!seed);
        Self::new(
            seed,
            dims[rng.random_range(0..dims.len())],
            (rng.random_range(1..150), rng.random_range(1..400)),
        )
    }

    /// Moves two sources and a query far out. The sources get about the weights that a fit would give them.
    fn add_strays(&mut self) {
        let (dim, last, middle) =
            (self.sources.dim(), self.sources.len() - 1, self.queries.row(1).to_vec());
        self.queries.values_mut()[0] = 110.0;
        for (j, place) in [(last, 106.0), (last - 1, 96.0)] {
            self.log_weights[j] = f64::NEG_INFINITY;
            self.sources.values_mut()[j * dim] = place;
            let log_sum = log_sum_exp(&self.exponents(&middle));
            self.log_weights[j] = log_sum - 2.0
                + squared_distance(&middle, self.sources.row(j)) / (2.0 * self.variance);
        }
    }

    fn exponents(&self, query: &[f64]) -> Vec<f64> {
        let terms = self.sources.rows().zip(&self.log_weights);
        terms.map(|(y, b)| b - squared_distance(query, y) / (2.0 * self.variance)).collect()
    }

    /// Checks up to 150 of the queries.
    pub fn assert_matches_plain_loop(&self, kernel: &Kernel, tolerance: f64) {
        let log_sums = kernel.log_sums(&self.log_weights, self.variance).unwrap();
        let (log_sums_again, means) =
            kernel.means(&self.log_weights, self.variance, &self.values).unwrap();
        let draws = kernel.draws(&self.log_weights, self.variance, &self.uniforms).unwrap();
        // The grid draws by rejection, and blocks have an order of their own.
        let is_in_any_order = kernel.pair.sources.in_tiles.get().is_some()
            || is_on_the_grid(kernel, self.variance, Request::Draws(&self.uniforms));
        for (i, x) in self.queries.rows().enumerate().step_by(self.queries.len().div_ceil(150)) {
            let exponents = self.exponents(x);
            let (log_sum, softmax) = (log_sum_exp(&exponents), softmax(&exponents));
            approx::assert_abs_diff_eq!(log_sums[i], log_sum, epsilon = tolerance);
            approx::assert_abs_diff_eq!(log_sums_again[i], log_sum, epsilon = tolerance);
            for (column, &mean) in means.row(i).iter().enumerate() {
                let plain: f64 = self.values.rows().zip(&softmax).map(|(v, p)| p * v[column]).sum();
                approx::assert_abs_diff_eq!(mean, plain, epsilon = tolerance);
            }
            let before: f64 = softmax[..draws[i]].iter().sum();
            assert!(softmax[draws[i]] > 1e-15, "drew a source that has no mass");
            assert!(
                is_in_any_order
                    || (before - tolerance..=before + softmax[draws[i]] + tolerance)
                        .contains(&self.uniforms[i])
            );
        }
    }

    fn kernel_at(&self, level: Level, accuracy: f64) -> Kernel {
        let mut sources = Sources::new(&self.sources, accuracy);
        std::sync::Arc::get_mut(&mut sources).unwrap().level = level;
        Kernel::within(&self.queries, Frame::of(&self.queries), sources)
    }
}

/// Each accuracy that is asked for, and the error that it then may have.
pub(super) const ACCURACIES: [(f64, f64); 3] = [(0.0, 1e-11), (1e-5, 1e-5), (1e-3, 1e-3)];

#[test]
fn every_simd_level_matches_a_plain_loop_in_both_precisions() {
    for_seeds(150, |seed| {
        let case = Case::ragged(seed, &[1, 2, 3, 5, 17, 30, 50]);
        for level in levels() {
            for (accuracy, tolerance) in ACCURACIES {
                case.assert_matches_plain_loop(&case.kernel_at(level, accuracy), tolerance);
            }
        }
    });
}

#[test]
fn the_grid_keeps_its_relative_error_on_every_output() {
    for (dim, size, seeds) in [(1, 1501, 24), (2, 3001, 24), (3, 40_001, 5)] {
        let mut on_the_grid = 0;
        for seed in 0..seeds {
            let (mut case, levels) = (Case::new(seed, dim, (size, size + 500)), levels());
            if seed % 2 == 1 {
                case.add_strays();
            }
            for (accuracy, tolerance) in ACCURACIES {
                let kernel = case.kernel_at(levels[seed as usize % levels.len()], accuracy);
                if is_on_the_grid(&kernel, case.variance, Request::Means(&case.values)) {
                    case.assert_matches_plain_loop(&kernel, tolerance);
                    on_the_grid += 1;
                }
            }
        }
        assert!(on_the_grid >= seeds, "only {on_the_grid} cases in dimension {dim}");
    }
}

/// One source and one query at opposite corners: the pair for which the windows are tightest.
#[test]
fn the_grid_serves_a_lone_far_source_or_hands_it_on() {
    for (variance, is_served) in [(0.05, true), (0.004, false)] {
        let mut case = Case::new(1, 2, (6000, 6000));
        case.sources.values_mut()[..2].fill(102.5);
        case.queries.values_mut()[..2].fill(100.0);
        case.log_weights =
            (0..6000).map(|j| if j == 0 { 0.0 } else { f64::NEG_INFINITY }).collect();
        case.variance = variance;
        let kernel = Kernel::new(&case.queries, &case.sources, 1e-5);
        assert!(is_on_the_grid(&kernel, variance, Request::Sums));
        let pass = kernel.pass(&case.log_weights, variance, Request::Sums).0;
        let mut output = pass.blank_output();
        kernel.pair.backend(&pass).fill(&pass, &mut output).unwrap();
        assert_eq!(output[0].is_finite(), is_served);
        case.assert_matches_plain_loop(&kernel, 1e-5);
    }
}

#[test]
fn draws_through_the_grid_pass_a_chi_squared_test() {
    for dim in 1..=3 {
        let mut case = Case::new(2, dim, (200_000, 3000));
        case.log_weights =
            case.sources.rows().map(|y| 2.0 * y[0] + (9.0 * y[dim - 1]).sin()).collect();
        case.variance = 0.2;
        case.add_strays();
        let (frame, query) = (Frame::of(&case.queries), case.queries.select(&[1]));
        let kernel = Kernel::within(
            &query.select(&vec![0; 200_000]),
            frame,
            Sources::new(&case.sources, 1e-3),
        );
        assert!(is_on_the_grid(&kernel, case.variance, Request::Draws(&case.uniforms)));
        let mut counts = vec![0.0; 3000];
        kernel
            .draws(&case.log_weights, case.variance, &case.uniforms)
            .unwrap()
            .iter()
            .for_each(|&j| counts[j] += 1.0);
        let cells = counts
            .iter()
            .zip(softmax(&case.exponents(query.row(0))))
            .map(|(count, p)| (count, 2e5 * p));
        let terms: Vec<f64> = cells
            .filter(|cell| cell.1 > 10.0)
            .map(|(count, mean)| (count - mean).powi(2) / mean)
            .collect();
        assert!(
            terms.len() > 300
                && ChiSquared::new(terms.len() as f64).unwrap().sf(terms.iter().sum()) > 1e-3
        );
    }
}

/// Checks a fused step in which a query's mass depends on its sum, and tells whether it gave a plan.
fn assert_step_matches_plain_loop(case: &Case, kernel: &Kernel, tolerance: f64) -> bool {
    let log_mass = |row: usize, log_sum: f64| 40.0 * case.uniforms[row / 100] + 0.01 * log_sum;
    let step = kernel.fused_step(&case.log_weights, case.variance, log_mass, true).unwrap();
    let (mut received, mut masses) = (vec![0.0; case.sources.len()], Vec::new());
    for (row, x) in case.queries.rows().enumerate() {
        let exponents = case.exponents(x);
        approx::assert_abs_diff_eq!(
            step.log_sums[row],
            log_sum_exp(&exponents),
            epsilon = tolerance
        );
        masses.push(log_mass(row, step.log_sums[row]).exp());
        crate::numeric::add_scaled(&mut received, masses[row], &softmax(&exponents));
    }
    let average = masses.iter().sum::<f64>() / received.len() as f64;
    let is_starved = step.log_received.iter().any(|log| log.is_nan());
    // A starved source's share is one lone term, with that term's error and its sum's too.
    let tolerance = if is_starved { 2.0 * tolerance } else { tolerance };
    let least = if kernel.pair.sources.in_tiles.get().is_some() { 0.011 } else { 1e-8 };
    for (log, plain) in step.log_received.iter().zip(received) {
        assert!(
            (log - plain.ln()).abs() <= tolerance || (log.is_nan() && plain < least * average),
            "{log} for {plain}"
        );
    }
    let Some(plan) = step.plan else { return false };
    let (sums, gains) = plan.step(&vec![4.0; case.sources.len()], 0.5);
    assert!(
        sums.iter().all(|sum| (sum - 4.0).abs() < 2e-5)
            && gains.iter().all(|gain| (gain - 0.5).abs() < 1e-4)
    );
    true
}

#[test]
fn the_fused_step_and_its_sampled_plan_match_a_plain_loop() {
    let mut plans = 0;
    for seed in 0..12 {
        // In four dimensions, the later terms of so many sources are computed twice.
        let (dim, sizes) =
            [(5, (700, 1001)), (17, (700, 1001)), (50, (700, 1001)), (4, (70, 26_001))]
                [seed as usize % 4];
        let mut case = Case::new(seed, dim, sizes);
        // Weights near a fixed point, under which every source receives some mass.
        case.log_weights = case
            .sources
            .rows()
            .map(|y| y.iter().map(|y| 0.5 * (y - 101.5) / case.variance).sum())
            .collect();
        for (level, (accuracy, tolerance)) in
            levels().into_iter().zip(ACCURACIES.into_iter().cycle())
        {
            plans += usize::from(assert_step_matches_plain_loop(
                &case,
                &case.kernel_at(level, accuracy),
                tolerance,
            ));
        }
    }
    assert!(plans >= 4);
}

/// Twelve clusters, some of which touch, with weights that differ by cluster.
fn clustered(seed: u64, dim: usize, sizes: (usize, usize)) -> Case {
    let (mut case, centres) =
        (Case::new(seed, dim, sizes), crate::synthetic::normal(12, dim, seed).unwrap());
    for points in [&mut case.queries, &mut case.sources] {
        for (row, point) in points.values_mut().chunks_exact_mut(dim).enumerate() {
            crate::numeric::add_scaled(point, 8.0 / (dim as f64).sqrt(), centres.row(row % 12));
        }
    }
    case.log_weights = (0..sizes.1).map(|row| (row % 12) as f64 + (row as f64).sin()).collect();
    Case { variance: 0.1, ..case }
}

#[test]
fn masked_sums_match_a_plain_loop_on_ragged_sizes() {
    for_seeds(60, |seed| {
        let Case { queries, sources, .. } = Case::ragged(seed, &[1, 2, 3, 5, 17]);
        let sizes = (9 * queries.len(), 5 * sources.len());
        let case = [Case::new, clustered][seed as usize % 2](seed, queries.dim(), sizes);
        for (level, (accuracy, tolerance)) in
            levels().into_iter().zip(ACCURACIES.into_iter().cycle())
        {
            let kernel = case.kernel_at(level, accuracy);
            let pass = kernel.pass(&case.log_weights, case.variance, Request::Sums).0;
            let (mut sparse, mut dense) = (pass.blank_output(), pass.blank_output());
            Masked(&SourceTiles::of(pass.sources)).fill(&pass, &mut sparse).unwrap();
            kernel
                .pair
                .dense()
                .fill(&super::pass::Pass { accuracy: 0.0, ..pass }, &mut dense)
                .unwrap();
            approx::assert_abs_diff_eq!(sparse[..], dense[..], epsilon = tolerance);
        }
    });
}

#[test]
fn clusters_are_summed_under_a_mask_with_every_result_right() {
    let case = clustered(3, 6, (8100, 8200));
    for (accuracy, tolerance) in ACCURACIES {
        let kernel = case.kernel_at(Level::new(), accuracy);
        case.assert_matches_plain_loop(&kernel, tolerance);
        let pass = kernel.pass(&case.log_weights, case.variance, Request::Sums).0;
        assert!(Masked(kernel.pair.sources.in_tiles.get().unwrap()).pays(&pass));
    }
    let kernel = case.kernel_at(Level::new(), 1e-3);
    assert_step_matches_plain_loop(&case, &kernel, 1e-3);
    // The log-probability of a draw has the mean and the variance that its softmax gives it.
    let draws = kernel.draws(&case.log_weights, case.variance, &case.uniforms).unwrap();
    let (mut excess, mut variance) = (0.0, 0.0);
    for (x, &draw) in case.queries.rows().zip(&draws).take(1500) {
        let (logs, shares) = (case.exponents(x), softmax(&case.exponents(x)));
        let mean = crate::numeric::dot(&logs, &shares);
        excess += logs[draw] - mean;
        variance +=
            logs.iter().zip(shares).map(|(log, share)| share * (log - mean).powi(2)).sum::<f64>();
    }
    assert!(excess.abs() < 4.0 * variance.sqrt(), "{excess} against {variance}");
}

/// Many far sources that each hold next to nothing, and together three times the accuracy.
#[test]
fn a_mask_counts_small_tiles_that_add_up() {
    let (near, far, accuracy) = (64, 20_000, 1e-3);
    let places = (0..near + far).map(|j| if j < near { 0.0 } else { 3.0 + j as f64 * 1e-4 });
    let sources = Points::computed(1, places.collect());
    let share = |j: usize| if j < near { 1.0 / near as f64 } else { 3.0 * accuracy / far as f64 };
    let log_weight = |(j, y): (usize, &f64)| share(j).ln() + y * y / 2.0;
    let log_weights: Vec<f64> = sources.values().iter().enumerate().map(log_weight).collect();
    let kernel = Kernel::new(&Points::computed(1, vec![0.0; 40]), &sources, accuracy);
    let pass = kernel.pass(&log_weights, 1.0, Request::Sums).0;
    let (mut masked, mut dense) = (pass.blank_output(), pass.blank_output());
    Masked(&SourceTiles::of(pass.sources)).fill(&pass, &mut masked).unwrap();
    kernel.pair.dense().fill(&pass, &mut dense).unwrap();
    assert!((0.01 * accuracy..accuracy).contains(&(dense[0] - masked[0])));
}

/// A flat kernel mixes every source with every other, and so must its sample.
#[test]
fn a_sampled_plan_answers_a_change_of_weights_as_the_whole_does() {
    for variance in [0.1, 1e4] {
        let case = Case { log_weights: vec![0.0; 3000], variance, ..Case::new(1, 5, (3000, 3000)) };
        let kernel = case.kernel_at(Level::new(), 1e-4);
        let step = |log_weights: &[f64]| {
            kernel.fused_step(log_weights, variance, |_, _| 0.0, true).unwrap()
        };
        let before = step(&case.log_weights);
        // One change is smooth, and the others have periods near the sample's stride.
        let smooth: Vec<f64> = case.sources.rows().map(|y| 0.2 * (y[0] - 101.5)).collect();
        let wave = |period: i32| {
            (0..3000)
                .map(|j| 0.2 * (f64::from(j) * std::f64::consts::TAU / f64::from(period)).sin())
                .collect()
        };
        for change in (70..85).map(wave).chain([smooth]) {
            let factors: Vec<f64> = change.iter().map(|it| it.exp()).collect();
            let (gains, after) =
                (before.plan.as_ref().unwrap().step(&factors, 0.0).1, step(&change));
            let miss = |j: usize| {
                let true_gain = after.log_received[j] - before.log_received[j] - change[j];
                before.log_received[j].exp() * (gains[j].ln() - true_gain).abs()
            };
            let miss = (0..3000).map(miss).sum::<f64>() / 3000.0;
            assert!(miss < 0.02, "{miss} at the variance {variance}");
        }
    }
}

#[test]
fn accuracy_decides_the_precision() {
    let case = Case::ragged(3, &[5]);
    let sums = |accuracy: f64| {
        Kernel::new(&case.queries, &case.sources, accuracy)
            .log_sums(&case.log_weights, case.variance)
            .unwrap()
    };
    assert_eq!(sums(1e-7), sums(0.0));
    assert_ne!(sums(1e-3), sums(0.0));
}

#[test]
fn within_a_frame_a_query_ignores_a_stray_neighbour() {
    for size in [100, 5000] {
        let case = Case::new(4, 2, (size, size));
        let mut with_stray = case.queries.clone();
        with_stray.values_mut()[0] = 1e9;
        let [plain, with_stray] = [&case.queries, &with_stray].map(|queries| {
            Kernel::within(queries, Frame::of(&case.queries), Sources::new(&case.sources, 1e-3))
                .log_sums(&case.log_weights, 1.0)
                .unwrap()
        });
        assert!(with_stray[0].is_finite() && with_stray[1..] == plain[1..]);
    }
}

#[test]
fn the_vector_exponential_keeps_its_stated_error() {
    #[inline(always)]
    fn worst_error<S: Simd, T: Real>(simd: S) -> f64 {
        let error = |step: i32| {
            let x = T::narrow(f64::from(-step) * 7.9e-4);
            let power = exp2(simd, [T::Vector::<S>::splat(simd, x)])[0][0];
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

#[test]
fn a_million_small_terms_count_beside_one_large_one() {
    let count = 1 << 20;
    let kernel = Kernel::new(
        &Points::new(4, vec![0.0; 4]).unwrap(),
        &Points::new(4, vec![0.0; 4 * count]).unwrap(),
        1e-4,
    );
    let mut log_weights = vec![5e-10f64.ln(); count];
    log_weights[0] = 0.0;
    let exact = (5e-10 * count as f64).ln_1p();
    approx::assert_abs_diff_eq!(
        kernel.log_sums(&log_weights, 1.0).unwrap()[0],
        exact,
        epsilon = 1e-6
    );
}
