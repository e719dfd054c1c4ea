//! The minimiser far from the fixed point, its budget, its limits, and the risk on held-out points.

use approx::assert_relative_eq;
use hermite_bridge::fit::{Objective, minimise, warm_start};
use hermite_bridge::hermite::PolynomialBasis;
use hermite_bridge::operator::{Operator, log_normaliser};
use hermite_bridge::potential::{HermiteClass, HermiteLimits, LinearClass, LogHermiteClass};
use hermite_bridge::synthetic::{self, Recipe};
use hermite_bridge::{Class, FitOptions, Loss, Points, Problem, Report};

fn normals(count: usize, (scale, shift): (f64, f64), seed: u64) -> Problem {
    let target = synthetic::normal(count, 2, seed + 1).unwrap();
    let target =
        Points::new(2, target.values().iter().map(|y| scale * y + shift).collect()).unwrap();
    Problem::with_epsilon(synthetic::normal(count, 2, seed).unwrap(), target, 0.25).unwrap()
}

fn hermite(degree: usize, loss: Loss) -> FitOptions {
    FitOptions { degree: Some(degree), loss, ..FitOptions::with(Class::Hermite) }
}

fn report(problem: &Problem, options: FitOptions) -> Report {
    problem.fit(&options).unwrap().1
}

#[test]
fn the_risk_of_a_free_sum_falls_through_the_high_degrees() {
    for seed in [0, 2, 4] {
        let problem = normals(400, (1.2, 0.0), seed);
        let fit = |degree| {
            report(
                &problem,
                FitOptions { coefficient_bound: Some(1e30), ..hermite(degree, Loss::Squared) },
            )
        };
        let reports = [12, 13, 14].map(fit);
        assert!(reports.iter().all(|it| !it.stopped_early));
        assert!(reports.is_sorted_by(|low, high| high.risk <= 1.001 * low.risk), "{reports:?}");
    }
}

/// Under the squared loss, a lower risk is often a worse bridge.
#[test]
fn a_climb_from_the_degree_below_never_ends_on_a_worse_bridge_than_it_had() {
    for seed in (0..12).step_by(2) {
        let problem = normals(100, (0.8, 1.0), seed);
        let (operator, weights) = (Operator::new(&problem, 1e-4), problem.target().weights());
        let exact = problem.fit(&FitOptions::default()).unwrap().0;
        let mut below = f64::INFINITY;
        for degree in 0..8 {
            let class = LogHermiteClass::new(&problem, degree);
            let descend = |loss, start| {
                let objective = Objective { class: &class, operator: &operator, loss };
                minimise(objective, start, 1e-5, 200, &|_, _| Ok(())).unwrap().member
            };
            let zeros = vec![0.0; class.design().ncols()];
            let start =
                warm_start(&class, &zeros, exact.plan().unwrap().target_log_potential(), weights)
                    .unwrap();
            let direct = descend(Loss::Squared, descend(Loss::Dual, start).coefficients);
            let most = operator.marginal(&direct.transform).error.max(below);
            let options =
                FitOptions { potential: Class::LogHermite, ..hermite(degree, Loss::Squared) };
            below = report(&problem, options).marginal_error;
            assert!(below <= 1.01 * most, "seed {seed}, degree {degree}: {below} against {most}");
        }
    }
}

#[test]
fn a_fit_that_runs_out_of_steps_says_so() {
    let (problem, options) = (normals(300, (0.8, 1.0), 0), hermite(8, Loss::Log));
    let [short, whole] = [Some(40), None]
        .map(|max_iterations| report(&problem, FitOptions { max_iterations, ..options.clone() }));
    assert!(
        short.stopped_early
            && short.optimiser_iterations == 40
            && short.warnings()[0].contains("not its minimum")
    );
    assert!(!whole.stopped_early && whole.optimiser_iterations > 200 && whole.risk < short.risk);
}

#[test]
fn given_limits_clip_g_and_d() {
    let (problem, (floor, decay, ceiling)) = (normals(200, (0.5, 0.0), 0), (0.9, 0.1, 1.05));
    let options = FitOptions {
        degree: Some(4),
        envelope: Some([floor, decay, ceiling]),
        ..FitOptions::default()
    };
    let (bridge, free) = problem.fit(&options).unwrap();
    let points = synthetic::normal(500, 2, 9).unwrap();
    let mut touches = [0, 0];
    for (log, y) in bridge.plan().unwrap().log_potential(&points).unwrap().iter().zip(points.rows())
    {
        let gaps = [log - (floor.ln() - decay * (y[0] * y[0] + y[1] * y[1])), ceiling.ln() - log];
        assert!(gaps[0] > -1e-12 && gaps[1] > -1e-12);
        (0..2).for_each(|k| touches[k] += usize::from(gaps[k] < 1e-12));
    }
    assert!(touches[0] > 0 && touches[1] > 0 && free.clipping.unwrap().g_points > 0);
    let log_g = bridge.plan().unwrap().target_log_potential();
    assert!(log_normaliser(problem.target(), log_g).abs() < 1e-11);

    let (bridge, clipped) =
        problem.fit(&FitOptions { d_bounds: Some([0.05, 0.2]), ..options }).unwrap();
    let log_d = Operator::new(&problem, 0.0)
        .apply(bridge.plan().unwrap().target_log_potential().to_vec())
        .unwrap()
        .log_d;
    let outside = log_d.iter().filter(|log| !(0.05..=0.2).contains(&log.exp())).count();
    assert!(outside > 20 && clipped.clipping.unwrap().d_points == outside);
}

#[test]
fn cross_validation_finds_the_degree_of_a_quadratic_log_g() {
    [Loss::Dual, Loss::Log].into_iter().for_each(assert_degree_two_is_found);
}

fn assert_degree_two_is_found(loss: Loss) {
    let exact =
        Recipe { source_variance: Some(1.0), end_means: vec![vec![0.5]], ..Recipe::default() }
            .bridge()
            .unwrap();
    let degrees = (0..10).map(|seed| {
        let pairs = |stream: u64| exact.sample_pairs(500, 2 * seed + stream).unwrap();
        let problem = Problem::with_epsilon(pairs(0).0, pairs(1).1, 0.25).unwrap();
        let chosen =
            report(&problem, FitOptions { degree_by_cv: true, loss, ..FitOptions::default() });
        let (degree, found) = (chosen.degree.unwrap(), chosen.cross_validation.clone().unwrap());
        assert!(found.degrees.iter().all(|trial| trial.1 >= found.held_out_risk));
        // The semi-dual's constant changes with the points.
        assert!(loss == Loss::Dual || found.held_out_risk > chosen.risk);
        let given = FitOptions {
            degree: Some(degree),
            folds: Some(5),
            loss,
            ..FitOptions::with(Class::LogHermite)
        };
        assert_relative_eq!(
            report(&problem, given).findings.cross_validation.unwrap().held_out_risk,
            found.held_out_risk
        );
        degree
    });
    let degrees: Vec<usize> = degrees.collect();
    assert!(
        degrees.iter().all(|&it| it >= 2) && degrees.iter().filter(|&&it| it == 2).count() >= 5,
        "{degrees:?}"
    );
}

#[test]
fn the_gradient_of_the_normalised_risk_is_its_finite_difference() {
    let problem = normals(30, (0.5, 0.0), 0);
    let (operator, log_g) =
        (Operator::new(&problem, 0.0), synthetic::normal(30, 1, 5).unwrap().into_values());
    for loss in [Loss::Log, Loss::Squared] {
        let (transform, gradient) = loss.normalised_gradient(&operator, log_g.clone()).unwrap();
        assert!(log_normaliser(problem.target(), &transform.log_g).abs() < 1e-12);
        for (k, slope) in gradient.iter().enumerate() {
            let risk = |step: f64| {
                let moved = log_g.iter().enumerate().map(|(j, log)| log + step * f64::from(j == k));
                loss.risk(
                    &operator,
                    &loss.normalised_gradient(&operator, moved.collect()).unwrap().0,
                )
            };
            assert_relative_eq!(
                (risk(1e-5) - risk(-1e-5)) / 2e-5,
                slope,
                epsilon = 1e-8,
                max_relative = 1e-6
            );
        }
    }
}

#[test]
fn a_network_learns_under_the_squared_loss() {
    let problem = normals(200, (0.5, 0.0), 0);
    let (bridge, report) =
        problem.fit(&FitOptions { loss: Loss::Squared, ..FitOptions::with(Class::Mlp) }).unwrap();
    let operator = Operator::new(&problem, 0.0);
    let risk = Loss::Squared.risk(
        &operator,
        &operator.apply(bridge.plan().unwrap().target_log_potential().to_vec()).unwrap(),
    );
    assert_relative_eq!(report.risk, risk, max_relative = 0.01);
    // The local minimum at which one point takes a tenth of the mass has a risk of 0.007.
    assert!(risk < 1e-3 && report.marginal_error < 0.01, "{report}");
}

#[test]
fn the_default_floor_is_half_of_jensen_s_bound_and_the_ball_can_widen() {
    // Two starts at ±1 with D = 1: M₀ = 1, m = 0 and S = 1.
    let line = |values: &[f64]| Points::new(1, values.to_vec()).unwrap();
    let problem = Problem::with_epsilon(line(&[-1.0, 1.0]), line(&[0.0]), 0.3).unwrap();
    let limits = HermiteLimits::around(&problem, &[0.0, 0.0]);
    let jensen = |y: f64| (-(y * y + 1.0) / 0.6).exp() / (0.6 * std::f64::consts::PI).sqrt();
    for y in [0.0, 2.0] {
        assert_relative_eq!(
            limits.envelope.log_lower(&[y]).exp(),
            jensen(y) / 2.0,
            max_relative = 1e-12
        );
    }
    let mut class = HermiteClass::new(&problem, 2, limits);
    [3.0, 2.0].into_iter().for_each(|bound| class.widen_ball(bound));
    assert_eq!(class.bound(), 3.0);
}

#[test]
fn a_polynomial_keeps_its_size_where_its_recurrence_is_rescaled() {
    let basis = PolynomialBasis::whitened(&Points::new(1, vec![-1.0, 1.0]).unwrap().into(), 6);
    let mut row = [0.0; 7];
    basis.fill(&[1e45], &mut row);
    assert_relative_eq!(row[6], 1e270 / 720f64.sqrt(), max_relative = 1e-10);
}
