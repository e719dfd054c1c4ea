//! Appendix D: Algorithms 1 and 2.

use hermite_bridge::hermite::Quadrature;
use hermite_bridge::kernel::Kernel;
use hermite_bridge::operator::Operator;
use hermite_bridge::{Bridge, Cloud, Loss, Method, Points, Sampling, Schedule, synthetic};
use rayon::prelude::*;

use crate::setting::{solve, unit_noise};
use crate::support::*;

/// The mean loss and gradient over all pairs of batches, at the five-point problem's fixed point.
fn over_all_batches(source_batch: u32, target_batch: u32) -> (f64, [f64; 4]) {
    let whole = five_point_problem();
    let bridge = solve(&whole);
    let subsets = |of: usize, size: u32| -> Vec<Vec<usize>> {
        (0..1u32 << of)
            .filter(|mask| mask.count_ones() == size)
            .map(|mask| (0..of).filter(|k| mask >> k & 1 == 1).collect())
            .collect()
    };
    let (sources, targets) = (subsets(5, source_batch), subsets(4, target_batch));
    let (mut loss, mut gradient, pairs) = (0.0, [0.0; 4], (sources.len() * targets.len()) as f64);
    for (rows, columns) in
        sources.iter().flat_map(|rows| targets.iter().map(move |columns| (rows, columns)))
    {
        let batch = unit_noise(
            whole.source().points().select(rows),
            whole.target().points().select(columns),
            0.7,
        );
        let operator = Operator::new(&batch, 0.0);
        let transform = operator
            .apply(
                columns.iter().map(|&j| bridge.plan().unwrap().target_log_potential()[j]).collect(),
            )
            .unwrap();
        loss += Loss::Log.risk(&operator, &transform) / pairs;
        columns
            .iter()
            .zip(Loss::Log.gradient(&operator, &transform).unwrap())
            .for_each(|(&j, slope)| gradient[j] += slope / pairs);
    }
    (loss, gradient)
}

#[test]
fn algorithm_1_minibatches_are_biased() {
    for (k, batch) in [2, 3].into_iter().enumerate() {
        let (loss, gradient) = over_all_batches(batch, batch);
        let expected = |key| reference(&format!("/tiny_empirical/minibatch_at_sinkhorn/{k}/{key}"));
        approx::assert_abs_diff_eq!(
            &[&[loss], &gradient[..]].concat()[..],
            &[expected("loss"), expected("grad")].concat()[..],
            epsilon = 1e-10
        );
    }
    let slope = max(over_all_batches(2, 2).1.map(f64::abs));
    finding(
        "D, Algorithm 1",
        FALSE,
        format!("At the fixed point, the mean gradient over all batches of 2 is {slope:.3}, not 0"),
    );
}

/// The a in log g = −ay²/2 that minimises the mean loss of batches, from N(0, 1) to itself at ε = ¼.
fn minimiser(batch: usize) -> f64 {
    let draws = 100_000 / batch as u64;
    let slope = |a: f64| -> f64 {
        let one = |draw: u64| {
            let cloud =
                |side: u64| synthetic::normal(batch, 1, (seed() << 32) + 2 * draw + side).unwrap();
            let problem = unit_noise(cloud(0), cloud(1), 0.25);
            let (operator, ys) =
                (Operator::new(&problem, 1e-4), problem.target().points().values());
            let gradient = Loss::Log
                .gradient(
                    &operator,
                    &operator.apply(ys.iter().map(|y| -a * y * y / 2.0).collect()).unwrap(),
                )
                .unwrap();
            gradient.iter().zip(ys).map(|(slope, y)| -slope * y * y / 2.0).sum::<f64>()
        };
        (0..draws).into_par_iter().map(one).collect::<Vec<f64>>().iter().sum()
    };
    let (mut low, mut high) = (0.0f64, 3.0);
    for _ in 0..9 {
        let middle = low.midpoint(high);
        *(if slope(middle) < 0.0 { &mut low } else { &mut high }) = middle;
    }
    low.midpoint(high)
}

#[test]
fn algorithm_1_is_right_for_whole_clouds_and_its_bias_falls_with_the_batch() {
    let (loss, gradient) = over_all_batches(5, 4);
    assert!(loss < 1e-20 && max(gradient.map(f64::abs)) < 1e-10);
    let normal = || synthetic::Gaussian::new(&[0.0], &[1.0]).unwrap();
    let exact = synthetic::GaussianBridge::new(normal(), normal(), 0.25);
    let truth = 2.0 * (exact.log_potential(&[0.0]) - exact.log_potential(&[1.0]));
    pin(truth, 0.469);
    let found = [16, 64, 256, 1024].map(minimiser);
    assert!(
        found.is_sorted_by(|a, b| a > b)
            && found[0] > 2.5 * truth
            && (found[3] - truth).abs() < 0.1,
        "{found:?}"
    );
    finding(
        "D, Algorithm 1",
        CORRECTED,
        format!(
            "Batches of 16, 64, 256, 1024 find a = {found:.2?} in log g = −ay²/2; the truth is {truth:.3}"
        ),
    );
}

const PATHS: usize = 20_000;
const STEPS: usize = 300;

/// N(0, 1) to N(2, ¼), with T = 1.
fn gaussian_bridge() -> Bridge {
    let law = |mean: f64, variance: f64| {
        let reach = 7.0 * variance.sqrt();
        Quadrature::on_box(&[(mean - reach, mean + reach)], 200)
            .cloud(|x| (-(x[0] - mean).powi(2) / (2.0 * variance)).exp())
            .unwrap()
    };
    solve(&unit_noise(law(0.0, 1.0), law(2.0, 0.25), 1.0))
}

fn moments(points: Points) -> (f64, f64) {
    let cloud = Cloud::from(points);
    (cloud.mean()[0], cloud.covariance()[0])
}

#[test]
fn algorithm_2_misses_the_target_under_a_varying_schedule() {
    let bridge = gaussian_bridge();
    let target = bridge.problem().target();
    let log_weights: Vec<f64> = target
        .weights()
        .iter()
        .zip(bridge.plan().unwrap().target_log_potential())
        .map(|(b, g)| b.ln() - g)
        .collect();
    let noise = |step: usize| synthetic::normal(PATHS, 1, (seed() << 32) + step as u64).unwrap();
    let (mut positions, dt) = (noise(STEPS), 1.0 / STEPS as f64);
    for step in 0..STEPS {
        let time = step as f64 * dt;
        let (rate, printed) =
            (Schedule::Cosine.rate(time), Schedule::Cosine.rate(time) * (1.0 - time));
        let (_, ends) = Kernel::new(&positions, target.points(), 1e-3)
            .means(&log_weights, printed, target.points())
            .unwrap();
        let moves = positions.values().iter().zip(ends.values()).zip(noise(step).into_values());
        positions = line(
            &moves
                .map(|((x, y), z)| x + rate * (y - x) / printed * dt + (rate * dt).sqrt() * z)
                .collect::<Vec<_>>(),
        );
    }
    let (mean, variance) = moments(positions);
    within(mean, 1.51, 1.56);
    within(variance, 0.455, 0.505);
    finding(
        "D, Algorithm 2",
        FALSE,
        format!(
            "Cosine schedule, νₜ = σₜ²(T − t): mean {mean:.2} and variance {variance:.2}, for 2 and 0.25"
        ),
    );
}

#[test]
fn algorithm_2_reaches_the_target_with_the_remaining_variance() {
    let bridge = gaussian_bridge();
    let [_, (mean, variance)] = [Schedule::Constant, Schedule::Cosine].map(|schedule| {
        let sampling = Sampling {
            count: Some(PATHS),
            method: Method::Euler { steps: STEPS },
            schedule,
            seed: seed(),
            ..Sampling::default()
        };
        let (mean, variance) = moments(bridge.sample(&sampling).unwrap().positions.remove(0));
        within(mean, 1.985, 2.015);
        within(variance, 0.24, 0.26);
        (mean, variance)
    });
    finding(
        "D, Algorithm 2",
        CORRECTED,
        format!("With νₜ = ∫ₜᵀ σₛ² ds: mean {mean:.2} and variance {variance:.2}"),
    );
}
