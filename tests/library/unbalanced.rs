//! The conventions of ε and τ against POT and ott-jax, and relaxed marginals.

use hermite_bridge::{Class, Cloud, FitOptions, Problem, Relaxation, Sampling};

use crate::support::*;

fn relaxed(source: &Cloud, target: &Cloud, tau: &[f64]) -> Problem {
    let relaxation = Relaxation { source: tau[0], target: tau[1] };
    Problem::with_epsilon(source.clone(), target.clone(), 0.4)
        .unwrap()
        .unbalanced(relaxation)
        .unwrap()
}

#[test]
fn pot_and_ott_take_twice_epsilon_on_the_squared_distance() {
    let (values, source, target) = peers();
    let plan = coupling(&fit_to(&relaxed(&source, &target, &[1.0, 1.0]), Class::Sinkhorn, 1e-11));
    assert_close(&plan, &flat(&values["pot_plan"]), 1e-10);
    assert_close(&plan, &flat(&values["ott_plan"]), 1e-10);
}

#[test]
fn relaxed_plans_are_otts_in_both_directions() {
    let (values, source, target) = peers();
    let [even_source, even_target] =
        [&source, &target].map(|cloud| Cloud::from(cloud.points().clone()));
    for case in items(&values["ott_unbalanced"]) {
        for (key, source, target) in
            [("equal_weights", &even_source, &even_target), ("weighted", &source, &target)]
        {
            let (bridge, expected) = (
                fit_to(&relaxed(source, target, &flat(&case["tau"])), Class::Auto, 1e-10),
                flat(&case[key]),
            );
            assert_close(&coupling(&bridge), &expected, 1e-9);
            let transposed: Vec<f64> = (0..63).map(|k| expected[k % 7 * 9 + k / 7]).collect();
            assert_close(&coupling(&bridge.reversed().unwrap()), &transposed, 1e-9);

            let growth: Vec<f64> = expected
                .chunks(9)
                .zip(source.weights())
                .map(|(row, a)| row.iter().sum::<f64>() / a)
                .collect();
            assert_close(
                &hermite_bridge::Course::from(bridge.clone()).growth(0).unwrap(),
                &growth,
                1e-7,
            );
            let starts = bridge
                .sample(&Sampling { count: Some(10_000), ..Sampling::default() })
                .unwrap()
                .starts;
            let shares: Vec<f64> = (0..7)
                .map(|i| starts.iter().filter(|&&start| start == i).count() as f64 / 1e4)
                .collect();
            assert_close(
                &shares,
                &expected.chunks(9).map(|row| row.iter().sum()).collect::<Vec<f64>>(),
                1.1e-4,
            );
        }
    }
}

#[test]
fn as_tau_tends_to_one_the_plan_tends_to_the_balanced_one() {
    let (values, source, target) = peers();
    let gaps = [1e-2, 1e-4, 1e-6].map(|slack| {
        l1(
            &coupling(&fit_to(&relaxed(&source, &target, &[1.0 - slack; 2]), Class::Auto, 1e-9)),
            &flat(&values["pot_plan"]),
        ) / slack
    });
    // The gap is proportional to 1 − τ.
    assert_relative(&gaps, &[gaps[2]; 3], 0.2);
}

#[test]
fn a_relaxed_fit_drops_a_far_outlier_and_converges() {
    let problem = swiss_roll_problem(300, 0.1);
    let with_outlier = |cloud: &Cloud, x: f64| {
        Cloud::from(joined(
            cloud.points(),
            &hermite_bridge::Points::from_rows(&[[x, 0.0]]).unwrap(),
        ))
    };
    let problem = relaxed(
        &with_outlier(problem.source(), -1e3),
        &with_outlier(problem.target(), 1e3),
        &[0.9, 0.9],
    );
    let (bridge, report) = problem.fit(&FitOptions::default()).unwrap();
    assert!(
        report.potential == Class::Sinkhorn && report.meets_tolerance() && report.iterations < 300
    );
    assert!(
        hermite_bridge::Course::from(bridge.clone()).growth(0).unwrap()[300] < 1e-100
            && fitted_weights(&bridge)[300] < 1e-100
    );
}

/// The plain iteration contracts by τₛτₜ, which bounds the steps that it needs.
#[test]
fn displaced_clouds_at_small_epsilon_need_no_more_than_the_plain_iteration() {
    let source = hermite_bridge::synthetic::normal(200, 2, 1).unwrap();
    let target =
        map(&hermite_bridge::synthetic::normal(150, 2, 2).unwrap(), |y| vec![y[0] + 3.0, y[1]]);
    for (source_tau, target_tau, epsilon) in [
        (1.0, 0.5, 0.1),
        (0.9, 0.9, 0.01),
        (1.0, 0.95, 0.003),
        (1.0, 0.98, 0.003),
        (0.5, 1.0, 0.01),
        (0.999, 0.999, 0.01),
    ] {
        let problem = Problem::with_epsilon(source.clone(), target.clone(), epsilon).unwrap();
        let (_, report) = problem
            .unbalanced(Relaxation { source: source_tau, target: target_tau })
            .unwrap()
            .fit(&FitOptions::default())
            .unwrap();
        let plain = (1e-3f64 * epsilon / 50.0).ln() / f64::ln(source_tau * target_tau);
        assert!(
            (report.iterations as f64) < plain.min(1500.0),
            "{} at {target_tau}",
            report.iterations
        );
    }
}
