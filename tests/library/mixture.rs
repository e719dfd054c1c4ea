//! The mixture class, against closed forms and its own definitions.

use hermite_bridge::law::Shape;
use hermite_bridge::metrics::{Metric, bures_wasserstein};
use hermite_bridge::synthetic::{self, Gaussian, GaussianBridge, MixtureBridge};
use hermite_bridge::{
    Bridge, Class, Cloud, FitOptions, Method, Points, Problem, Sampling, Schedule,
};
use nalgebra::{DMatrix, DVector};

use crate::support::*;

fn moments(points: &Points) -> (DVector<f64>, DMatrix<f64>) {
    let matrix = DMatrix::from_column_slice(points.dim(), points.len(), points.values());
    let mean = matrix.column_mean();
    let covariance = &matrix * matrix.transpose() / points.len() as f64 - &mean * mean.transpose();
    (mean, covariance)
}

fn ends(bridge: &Bridge, sampling: Sampling) -> Points {
    bridge.sample(&sampling).unwrap().positions.remove(0)
}

#[test]
fn it_finds_the_five_components_and_the_conditional_law_in_many_dimensions() {
    let truth = MixtureBridge::new(64, 1.0, 0).unwrap();
    let (source, target) = (truth.source(5000, 1).unwrap(), truth.target(5000, 2).unwrap());
    let variance = moments(&target).1.trace();
    let problem = Problem::with_epsilon(source, target, 1.0).unwrap();
    let (bridge, report) = problem.fit(&FitOptions::with(Class::Mixture)).unwrap();
    let held_out = report.held_out.unwrap();
    assert_eq!((held_out.components, held_out.shape), (5, Some(Shape::Spherical)));
    assert!(report.warnings().is_empty() && report.marginal_error.is_nan());

    let starts = truth.source(20, 3).unwrap();
    let unexplained = |bridge: &Bridge| {
        let error = |x| bures_wasserstein(&bridge.end_moments(x).unwrap(), &truth.end_moments(x));
        starts.rows().map(error).sum::<f64>() / (20.0 * variance)
    };
    let (own, on_atoms) = (unexplained(&bridge), unexplained(&fit(&problem, Class::Sinkhorn)));
    assert!(own < 0.005 && own < on_atoms / 3.0, "{own} against {on_atoms}");
}

#[test]
fn between_correlated_gaussians_it_has_the_closed_form_drift_both_ways() {
    let source = Gaussian::new(&[1.0, -2.0], &[1.0, 0.7, 0.7, 1.0]).unwrap();
    let target = Gaussian::new(&[5.0, 3.0], &[2.0, -1.0, -1.0, 1.0]).unwrap();
    let clouds = [source.sample(100_000, 0).unwrap(), target.sample(100_000, 1).unwrap()];
    let problem = Problem::with_epsilon(clouds[0].clone(), clouds[1].clone(), 1.0).unwrap();
    let forward = fit(&problem, Class::Mixture);
    for (bridge, truth) in [
        (forward.reversed().unwrap(), GaussianBridge::new(target.clone(), source.clone(), 1.0)),
        (forward, GaussianBridge::new(source, target, 1.0)),
    ] {
        for time in [0.0, 0.4, 0.9] {
            let points = truth.marginal(time).sample(200, 2).unwrap();
            let drifts = bridge.drift(&points, time, Schedule::default()).unwrap();
            let errors = points.rows().zip(drifts.rows()).map(|(x, drift)| {
                (DVector::from(truth.drift(x, time)) - DVector::from_row_slice(drift)).norm()
            });
            let error = errors.sum::<f64>() / 200.0;
            assert!(error < 0.03, "{error} at {time}");
        }
    }
}

#[test]
fn the_drift_is_epsilon_times_the_gradient_of_log_h() {
    let shifted = map(&synthetic::s_curve(600, 2).unwrap(), |y| vec![y[0] + 3.0, y[1] - 1.0]);
    let problem =
        Problem::with_epsilon(synthetic::swiss_roll(600, 1).unwrap(), shifted, 0.3).unwrap();
    let points = synthetic::normal(10, 2, 3).unwrap();
    for bridge in [Class::Mixture, Class::Sinkhorn].map(|class| fit(&problem, class)) {
        for (time, axis) in [(0.0, 0), (0.3, 1), (0.8, 0)] {
            let log_h = |step: f64| {
                let moved =
                    map(&points, |x| (0..2).map(|j| x[j] + step * f64::from(j == axis)).collect());
                bridge.log_h(&moved, time, Schedule::default()).unwrap()
            };
            let drifts = bridge.drift(&points, time, Schedule::default()).unwrap();
            for ((up, down), drift) in log_h(1e-5).iter().zip(log_h(-1e-5)).zip(drifts.rows()) {
                assert!((0.3 * (up - down) / 2e-5 - drift[axis]).abs() < 1e-4, "{time}");
            }
        }
    }
}

#[test]
fn both_samplers_draw_the_conditional_law() {
    let (bridge, start) = (fit(&swiss_roll_problem(1000, 0.5), Class::Mixture), [0.3, -0.4]);
    let law = bridge.end_moments(&start).unwrap();
    for method in [Method::Exact, Method::Euler { steps: 200 }] {
        let starts = Some(Points::new(2, start.into()).unwrap().into());
        let drawn =
            ends(&bridge, Sampling { starts, count: Some(20_000), method, ..Sampling::default() });
        let error = bures_wasserstein(&moments(&drawn), &law);
        assert!(error < 1e-3 * law.1.trace(), "{method:?}: {error}");
    }
}

#[test]
fn fresh_starts_end_on_new_points_of_the_s_curve() {
    let problem = swiss_roll_problem(20_000, 0.25);
    let starts = Some(synthetic::swiss_roll(20_000, 5).unwrap().into());
    let drawn = ends(&fit(&problem, Class::Mixture), Sampling { starts, ..Sampling::default() });
    let known = problem.target().points();
    assert!(drawn.rows().take(100).all(|end| known.rows().all(|point| point != end)));
    let fresh = synthetic::s_curve(20_000, 6).unwrap().into();
    let distance = Metric::SlicedW1.between(&drawn.into(), &fresh, 0).unwrap();
    assert!(distance < 0.03, "{distance}");
}

#[test]
fn weights_set_the_mass_of_each_cluster() {
    let target =
        map(&synthetic::normal(2000, 2, 1).unwrap(), |z| vec![z[0] + 10f64.copysign(z[1])]);
    let weights: Vec<f64> =
        target.values().iter().map(|&y| if y > 0.0 { 9.0 } else { 1.0 }).collect();
    let target = Cloud::weighted(target, &weights).unwrap();
    let problem =
        Problem::with_epsilon(synthetic::normal(2000, 1, 0).unwrap(), target, 1.0).unwrap();
    let drawn = ends(
        &fit(&problem, Class::Mixture),
        Sampling { count: Some(20_000), ..Sampling::default() },
    );
    let share = drawn.values().iter().filter(|&&y| y > 0.0).count() as f64 / 20_000.0;
    assert!((share - 0.9).abs() < 0.015, "{share}");
}

#[test]
fn degenerate_clouds_give_ends_with_the_spread_of_the_target() {
    let [source, target] = [0, 1].map(|seed| synthetic::normal(400, 3, seed).unwrap());
    let constant = |points: &Points| map(points, |x| vec![x[0], 7.0, x[2]]);
    let wide = |seed| synthetic::normal(30, 200, seed).unwrap();
    let outlier = Points::new(3, vec![1e6, 0.0, 0.0]).unwrap();
    for (source, given, expected) in [
        (constant(&source), constant(&target), constant(&target)),
        (joined(&source, &source), joined(&target, &target), target.clone()),
        (wide(0), wide(1), wide(1)),
        (source.clone(), joined(&target, &outlier), target.clone()),
    ] {
        let bridge = fit(&Problem::with_epsilon(source, given, 0.2).unwrap(), Class::Mixture);
        let drawn = moments(&ends(&bridge, Sampling { count: Some(4000), ..Sampling::default() }));
        let (mean, covariance) = moments(&expected);
        assert!((drawn.0 - mean).norm_squared() < 0.01 * covariance.trace());
        assert!((drawn.1.trace() / covariance.trace() - 1.0).abs() < 0.1);
    }
    let few = Problem::with_epsilon(line(&[0.0, 1.0, 1.0]), line(&[2.0; 50]), 1.0).unwrap();
    let refusal = few.fit(&FitOptions::with(Class::Mixture)).unwrap_err().to_string();
    assert!(refusal.contains("10 distinct points"), "{refusal}");
}

#[test]
fn a_fit_that_is_far_from_the_target_says_so() {
    let options = FitOptions { components: Some(1), ..FitOptions::with(Class::Mixture) };
    let (_, report) = swiss_roll_problem(10_000, 0.25).fit(&options).unwrap();
    assert!(report.warnings()[0].contains("far from held-out targets"), "{report}");
}

#[test]
fn paths_that_carry_on_from_their_midpoints_keep_the_law() {
    let [source, target] = [0, 1].map(|seed| synthetic::normal(5000, 1, seed).unwrap());
    let problem = Problem::with_epsilon(source, target, 1.0).unwrap();
    for bridge in [Class::Mixture, Class::Sinkhorn].map(|class| fit(&problem, class)) {
        let starts =
            Some(ends(&bridge, Sampling { times: vec![0.5], ..Sampling::default() }).into());
        let drawn =
            ends(&bridge, Sampling { starts, start_time: Some(0.5), ..Sampling::default() });
        assert!((moments(&drawn).1[0] - 1.0).abs() < 0.08);
    }
}

#[test]
fn a_rare_far_population_and_a_column_of_small_scale_keep_their_own_spread() {
    let [source, bulk] = [0, 1].map(|seed| synthetic::normal(50_000, 2, seed).unwrap());
    let rare = map(&synthetic::normal(25, 2, 2).unwrap(), |z| vec![z[0], z[1] + 100.0]);
    let stretched = |points: &Points| map(points, |z| vec![1e5 * z[0], z[1]]);
    for (source, target, epsilon) in
        [(source.clone(), joined(&bulk, &rare), 1.0), (stretched(&source), stretched(&bulk), 1e9)]
    {
        let bridge = fit(&Problem::with_epsilon(source, target, epsilon).unwrap(), Class::Mixture);
        let drawn = ends(&bridge, Sampling::default());
        let near: Vec<f64> = drawn.rows().map(|y| y[1]).filter(|&y| y < 50.0).collect();
        assert!((moments(&line(&near)).1[0] - 1.0).abs() < 0.05, "{epsilon}");
    }
}

#[test]
fn a_point_that_is_half_of_the_target_is_no_cause_for_a_warning() {
    let target = joined(&synthetic::normal(1000, 1, 1).unwrap(), &line(&[0.0; 1000]));
    let problem =
        Problem::with_epsilon(synthetic::normal(2000, 1, 0).unwrap(), target, 0.5).unwrap();
    let (_, report) = problem.fit(&FitOptions::with(Class::Mixture)).unwrap();
    assert!(report.warnings().is_empty(), "{report}");
}
