//! The convex fit of `log-hermite`, against plain loops over its coupling.

use std::assert_matches;

use hermite_bridge::hermite::MultiIndices;
use hermite_bridge::{
    Bridge, Class, Cloud, Error, FitOptions, Loss, Points, Problem, Relaxation, Training, synthetic,
};

use crate::support::*;

fn of_degree(degree: usize) -> FitOptions {
    FitOptions { degree: Some(degree), ..FitOptions::with(Class::LogHermite) }
}

/// As in the paper's Table 1, a fifth of the source lies beyond the target, where that has one straggler.
/// The residual is lowest if that one point takes all of their mass.
fn with_a_straggler(seed: u64) -> Problem {
    let rows = |seed, change: fn(usize, &[f64]) -> [f64; 3]| {
        let normal = synthetic::normal(1000, 3, seed).unwrap();
        let rows: Vec<_> = normal.rows().enumerate().map(|(k, z)| change(k, z)).collect();
        Points::from_rows(&rows).unwrap()
    };
    let source = rows(seed, |k, z| match k % 5 {
        0 => [4.0 + 0.3 * z[0], 0.3 * z[1], 0.3 * z[2]],
        _ => [z[0], z[1], z[2]],
    });
    let target = rows(seed + 1, |k, z| match k {
        0 => [6.0, 0.0, 0.0],
        _ => [z[0], z[1] + 0.3 * z[2] * z[2], z[2]],
    });
    Problem::with_epsilon(source, target, 0.1).unwrap()
}

fn divergence(from: &Bridge, to: &Bridge) -> f64 {
    let terms = coupling(from).into_iter().zip(coupling(to)).filter(|pair| pair.0 > 1e-200);
    terms.map(|(p, q)| p * (p / q).ln()).sum()
}

#[test]
fn far_from_the_fixed_point_no_straggler_takes_a_population() {
    for seed in [0, 2, 4] {
        let problem = with_a_straggler(seed);
        let (bridge, report) = problem.fit(&of_degree(5)).unwrap();
        assert!(report.marginal_error > 0.2, "the class is too near to the fixed point");
        let heaviest = fitted_weights(&bridge).into_iter().fold(0.0, f64::max);
        assert!(1000.0 * heaviest < 10.0, "one point has {heaviest} of the mass");
        assert!(report.optimiser_iterations <= 20, "{report}");
    }
}

/// The gradient is a difference of moments, so the minimiser's ends have the target's, up to its degree.
#[test]
fn the_ends_have_the_target_s_moments() {
    let uneven = swiss_roll_problem(500, 0.003);
    let weights = exp(synthetic::normal(500, 1, 7).unwrap().values());
    let target = Cloud::weighted(uneven.target().points().clone(), &weights).unwrap();
    let uneven = Problem::with_epsilon(uneven.source().clone(), target, 0.003).unwrap();
    for (problem, degree) in [(with_a_straggler(0), 3), (uneven, 6)] {
        let (bridge, report) = problem.fit(&of_degree(degree)).unwrap();
        assert!(report.loss == Loss::Dual && !report.stopped_early);
        let (fitted, target) = (fitted_weights(&bridge), problem.target());
        for powers in MultiIndices::new(problem.dim(), degree).as_slice() {
            let monomial = |y: &[f64]| -> f64 {
                y.iter().zip(powers).map(|(y, &power)| y.powi(power as i32)).product()
            };
            let mean = |weights: &[f64], power| -> f64 {
                target.points().rows().zip(weights).map(|(y, w)| w * monomial(y).powi(power)).sum()
            };
            let gap = mean(&fitted, 1) - mean(target.weights(), 1);
            assert!(gap.abs() <= 2e-3 * mean(target.weights(), 2).sqrt(), "{powers:?}: {gap}");
        }
    }
}

#[test]
fn the_risk_exceeds_the_fixed_point_s_by_the_divergence_between_their_couplings() {
    let (problem, tolerance) = (swiss_roll_problem(300, 0.1), Some(1e-8));
    let (exact, least) =
        problem.fit(&FitOptions { loss: Loss::Dual, tolerance, ..FitOptions::default() }).unwrap();
    let mut previous = f64::INFINITY;
    for degree in 0..6 {
        let (bridge, report) = problem.fit(&FitOptions { tolerance, ..of_degree(degree) }).unwrap();
        let own = divergence(&exact, &bridge);
        assert_close(&[report.risk - least.risk], &[own], 1e-7);
        let residual = problem.fit(&FitOptions { loss: Loss::Log, ..of_degree(degree) }).unwrap().0;
        assert!(own < previous && own <= divergence(&exact, &residual) + 1e-7);
        previous = own;
    }
}

#[test]
fn one_far_point_does_not_undo_the_higher_degrees() {
    for (count, far) in [(200, 30.0), (200, 1000.0), (2000, 30.0), (2000, 1000.0)] {
        let cloud = |seed| synthetic::normal(count, 2, seed).unwrap();
        let target = joined(
            &map(&cloud(2), |y| vec![y[0] + 1.0, y[1]]),
            &Points::from_rows(&[[far; 2]]).unwrap(),
        );
        let problem = Problem::new(cloud(1), target).unwrap();
        let errors =
            [5, 6, 8, 12, 16].map(|n| problem.fit(&of_degree(n)).unwrap().1.marginal_error);
        assert!(
            errors.iter().all(|&it| it <= 1.2 * errors[0] && it < 0.2),
            "{count}, {far}: {errors:?}"
        );
    }
}

#[test]
fn only_a_class_with_a_linear_log_takes_the_dual_loss() {
    let problem = swiss_roll_problem(100, 0.25);
    let dual = |class| FitOptions { loss: Loss::Dual, ..FitOptions::with(class) };
    for options in [
        dual(Class::Hermite),
        dual(Class::Mixture),
        FitOptions { training: Some(Training::default()), ..dual(Class::Mlp) },
        FitOptions { coefficient_bound: Some(10.0), ..dual(Class::Auto) },
    ] {
        assert_matches!(problem.fit(&options), Err(Error::Setting { name: "loss", .. }));
    }
    let relaxed = problem.unbalanced(Relaxation { source: 0.9, target: 0.8 }).unwrap();
    assert_eq!(relaxed.fit(&dual(Class::Auto)).unwrap().1.loss, Loss::Dual);
}
