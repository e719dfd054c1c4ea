//! The choice of class and degree, the constraints, and the optimiser.

use std::assert_matches;

use hermite_bridge::fit::{Objective, cold_start, minimise, warm_start};
use hermite_bridge::hermite::{MultiIndices, basis_size};
use hermite_bridge::operator::Operator;
use hermite_bridge::potential::{
    HermiteClass, HermiteLimits, LinearClass, LogHermiteClass, Potential,
};
use hermite_bridge::solver::FixedPointGoal;
use hermite_bridge::{Bridge, Class, Error, FitOptions, Loss, Points, Problem, synthetic};

use crate::support::*;

fn at_degree(class: Class, degree: usize) -> FitOptions {
    FitOptions { degree: Some(degree), ..FitOptions::with(class) }
}

#[test]
fn a_named_class_takes_the_lowest_degree_that_meets_its_tolerance() {
    let problem = swiss_roll_problem(2000, 0.25);
    let (_, report) = problem.fit(&FitOptions::with(Class::Hermite)).unwrap();
    let (_, lower) = problem.fit(&at_degree(Class::Hermite, report.degree.unwrap() - 1)).unwrap();
    assert!(report.marginal_error <= 0.01 && lower.marginal_error > 0.01);
}

#[test]
fn a_cold_start_reaches_the_same_bridge_as_the_warm_one() {
    let problem = swiss_roll_problem(600, 0.25);
    let (operator, weights) = (Operator::new(&problem, 0.0), problem.target().weights());
    let solved =
        operator.fixed_point(FixedPointGoal::default(), None, &|_, _| Ok(())).unwrap().transform;
    let functions = HermiteClass::new(&problem, 12, HermiteLimits::around(&problem, &solved.log_d));
    let classes: [&dyn LinearClass; 2] = [&functions, &LogHermiteClass::new(&problem, 8)];
    for class in classes {
        let objective = Objective { class, operator: &operator, loss: Loss::Log };
        let warm =
            warm_start(class, &vec![0.0; class.design().ncols()], &solved.log_g, weights).unwrap();
        let cold = cold_start(class, weights).unwrap();
        assert!(objective.member(cold.clone()).unwrap().risk > 0.1);
        let [warm, cold] = [warm, cold]
            .map(|start| minimise(objective, start, 1e-9, 100, &|_, _| Ok(())).unwrap());
        assert!(
            warm.iterations <= 6 && cold.iterations <= 40,
            "{} and {}",
            warm.iterations,
            cold.iterations
        );
        assert_relative(&[cold.member.risk], &[warm.member.risk], 1e-3);
        let [warm, cold] = [warm, cold].map(|minimum| {
            coupling(
                &Bridge::from_log_potential(problem.clone(), minimum.member.values.log_g).unwrap(),
            )
        });
        assert!(l1(&warm, &cold) < 1e-4);
    }
}

#[test]
fn each_loss_is_lowest_at_its_own_normalised_minimiser() {
    let problem = swiss_roll_problem(500, 0.5);
    let operator = Operator::new(&problem, 0.0);
    for class in [Class::Hermite, Class::LogHermite] {
        let [by_log, by_square] = [Loss::Log, Loss::Squared].map(|loss| {
            let (bridge, report) =
                problem.fit(&FitOptions { loss, ..at_degree(class, 4) }).unwrap();
            let log_g = bridge.plan().unwrap().log_potential(problem.target().points()).unwrap();
            assert_close(
                &[log_g.iter().map(|log| (-log).exp()).sum::<f64>() / 500.0],
                &[1.0],
                1e-12,
            );
            let transform = operator.apply(log_g).unwrap();
            assert_relative(&[report.risk], &[loss.risk(&operator, &transform)], 1e-3);
            transform
        });
        assert!(Loss::Log.risk(&operator, &by_log) < 0.9 * Loss::Log.risk(&operator, &by_square));
        assert!(
            Loss::Squared.risk(&operator, &by_square)
                < 0.9 * Loss::Squared.risk(&operator, &by_log)
        );
    }
}

#[test]
fn the_ball_binds_the_normalised_coefficients() {
    let problem = swiss_roll_problem(500, 0.25);
    let fit_within = |coefficient_bound| {
        let (bridge, report) =
            problem.fit(&FitOptions { coefficient_bound, ..at_degree(Class::Hermite, 8) })?;
        let Potential::Hermite(potential) = bridge.plan().unwrap().potential() else {
            panic!("asked for hermite")
        };
        let mean_inverse = bridge
            .plan()
            .unwrap()
            .target_log_potential()
            .iter()
            .map(|log| (-log).exp())
            .sum::<f64>()
            / 500.0;
        assert_close(&[mean_inverse], &[1.0], 1e-12);
        let norm: f64 =
            potential.coefficients.iter().map(|c| (c * potential.log_unit.exp()).powi(2)).sum();
        Ok::<_, Error>((norm, report.risk))
    };
    let (free_norm, mut risk) = fit_within(None).unwrap();
    for bound in [free_norm / 2.0, free_norm / 10.0] {
        let (norm, bound_risk) = fit_within(Some(bound)).unwrap();
        assert!((0.98 * bound..=bound * (1.0 + 1e-8)).contains(&norm), "{norm} against {bound}");
        assert!(bound_risk > risk);
        risk = bound_risk;
    }
    assert_matches!(fit_within(Some(1e-3)), Err(Error::Setting { name: "coefficient-bound", .. }));
}

#[test]
fn a_hermite_potential_stays_within_its_envelope_far_from_the_data() {
    let bridge = fit(&swiss_roll_problem(500, 0.25), Class::Hermite);
    let Potential::Hermite(potential) = bridge.plan().unwrap().potential() else {
        panic!("asked for hermite")
    };
    let probes = map(&synthetic::normal(2000, 2, 5).unwrap(), |y| vec![4.0 * y[0], 4.0 * y[1]]);
    let mut on_the_floor = 0;
    for (point, log) in probes.rows().zip(potential.log_values(&probes)) {
        assert!(
            (potential.envelope.log_lower(point)..=potential.envelope.log_ceiling).contains(&log)
        );
        on_the_floor += usize::from(log == potential.envelope.log_lower(point));
    }
    assert!(on_the_floor > 100);
}

#[test]
fn degree_1000_fits_in_one_dimension() {
    let cloud = |seed| synthetic::normal(300, 1, seed).unwrap();
    let problem = Problem::with_epsilon(cloud(1), cloud(2), 0.05).unwrap();
    let (bridge, _) = problem.fit(&at_degree(Class::Hermite, 1000)).unwrap();
    assert!(marginal_error(&bridge) < 1e-3);
}

#[test]
fn multi_indices_are_graded_complete_and_counted() {
    let expected = [[0, 0], [1, 0], [0, 1], [2, 0], [1, 1], [0, 2]].map(Vec::from);
    assert_eq!(MultiIndices::new(2, 2).as_slice(), expected);
    let indices = MultiIndices::new(5, 6);
    let distinct: std::collections::HashSet<_> = indices.as_slice().iter().collect();
    assert!(distinct.iter().all(|index| index.iter().sum::<usize>() <= 6));
    assert_eq!([indices.as_slice().len(), distinct.len(), basis_size(5, 6)], [462; 3]);
    assert_eq!(basis_size(1000, 1000), usize::MAX);
}

#[test]
fn the_default_epsilon_follows_its_formula() {
    // The nonzero squared distances are 1, 4, 9 and 4, 4; one column of two varies.
    let cloud = |values: [f64; 3]| Points::from_rows(&values.map(|x| [x, 7.0])).unwrap();
    let problem = Problem::new(cloud([0.0, 1.0, 3.0]), cloud([5.0, 5.0, 7.0])).unwrap();
    assert_close(&[problem.epsilon()], &[0.4], 1e-15);
    let heavy_ends = weighted(&[0.0, 1.0, 3.0], &[10.0, 1.0, 10.0]);
    assert_close(&[Problem::new(heavy_ends, line(&[2.0])).unwrap().epsilon()], &[0.9], 1e-15);
    // Between standard normal points in the plane the median is 4 log 2.
    let normal = |seed| synthetic::normal(20_000, 2, seed).unwrap();
    assert_relative(
        &[Problem::new(normal(1), normal(2)).unwrap().epsilon()],
        &[0.2 * 2f64.ln()],
        0.1,
    );
}

/// Counts show a slowdown without a clock.
#[test]
fn the_fixed_point_stays_within_its_known_iterations() {
    for (epsilon, most) in [(0.25, 3), (0.02, 6), (0.002, 25)] {
        let (_, report) =
            swiss_roll_problem(2000, epsilon).fit(&FitOptions::with(Class::Sinkhorn)).unwrap();
        assert!(report.iterations <= most, "{} at {epsilon}", report.iterations);
    }
}

/// Landmarks are poor in the tails, where a polynomial varies most.
#[test]
fn a_sketched_hessian_does_not_slow_a_fit_with_tails() {
    let cloud = |seed| synthetic::normal(6000, 2, seed).unwrap();
    for power in [0.25, 0.5] {
        let target = map(&cloud(2), |y| y.iter().map(|y| (power * y).exp() / power).collect());
        let problem = Problem::with_epsilon(cloud(1), target, 1.0).unwrap();
        let (operator, weights) = (Operator::new(&problem, 1e-4), problem.target().weights());
        let (class, exact) = (LogHermiteClass::new(&problem, 8), fit(&problem, Class::Sinkhorn));
        let start =
            warm_start(&class, &[0.0; 45], exact.plan().unwrap().target_log_potential(), weights)
                .unwrap();
        let objective = Objective { class: &class, operator: &operator, loss: Loss::Log };
        let minimum = minimise(objective, start, 1e-5, 100, &|_, _| Ok(())).unwrap();
        assert!(minimum.iterations <= 8, "{}", minimum.iterations);
    }
}

#[test]
fn a_fit_that_falls_short_is_an_error() {
    let problem = swiss_roll_problem(200, 0.01);
    let rushed = FitOptions { max_iterations: Some(3), ..FitOptions::default() };
    for options in [rushed, FitOptions::with(Class::Hermite)] {
        assert_matches!(problem.fit(&options), Err(Error::NotConverged(_)));
    }
}
