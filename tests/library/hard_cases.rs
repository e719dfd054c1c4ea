//! Small inputs that break solvers of this kind, each with its right answer.

use std::assert_matches;

use hermite_bridge::{
    Class, Cloud, Error, FitOptions, Method, Model, Points, Problem, Sampling, Schedule, synthetic,
};

use crate::support::*;

/// {0, 1} to {0, 1} at ε = 1: P₁₁ = 1/(2 + 2e^(−½)).
const P11: f64 = 0.3112296656;
const TWO_BY_TWO: [f64; 4] = [P11, 0.5 - P11, 0.5 - P11, P11];
/// A linear sum cannot follow a g that spans hundreds of decades.
const LOG_CLASSES: [Class; 3] = [Class::Auto, Class::LogHermite, Class::Sinkhorn];

#[track_caller]
fn assert_plan(problem: hermite_bridge::Result<Problem>, classes: &[Class], expected: &[f64]) {
    let problem = problem.unwrap();
    for &class in classes {
        assert_close(&coupling(&fit_to(&problem, class, 1e-8))[..expected.len()], expected, 2e-8);
    }
}

fn normal(count: usize, seed: u64) -> Points {
    synthetic::normal(count, 2, seed).unwrap()
}

#[test]
fn epsilon_is_the_variance_of_the_kernel_at_every_scale() {
    for scale in [1.0, 1e-30, 1e-3, 1e30] {
        let cloud = line(&[0.0, scale]);
        assert_plan(
            Problem::with_epsilon(cloud.clone(), cloud, scale * scale),
            &CLASSES,
            &TWO_BY_TWO,
        );
    }
}

#[test]
fn distant_clouds_do_not_underflow() {
    let problem =
        |epsilon| Problem::with_epsilon(line(&[0.0, 1.0]), line(&[100.0, 101.0]), epsilon);
    assert_plan(problem(1.0), &LOG_CLASSES, &TWO_BY_TWO);
    for epsilon in (-12..=4).map(|decade| 10f64.powi(decade)) {
        for class in CLASSES {
            match problem(epsilon).unwrap().fit(&FitOptions::with(class)) {
                Ok((bridge, _)) => assert!(marginal_error(&bridge) <= 0.01),
                Err(Error::NotConverged(_)) => assert!(class == Class::Hermite || epsilon < 1e-8),
                Err(error) => panic!("{class} at {epsilon}: {error}"),
            }
        }
    }
}

#[test]
fn far_from_the_origin_the_plan_and_the_drift_are_the_same() {
    let shift = 2f64.powi(30);
    let problem =
        |at: f64| Problem::with_epsilon(line(&[at, at + 1.0]), line(&[at, at + 1.0]), 1.0);
    assert_plan(problem(shift), &CLASSES, &TWO_BY_TWO);
    for class in CLASSES {
        let [near, far] = [0.0, shift].map(|at| {
            fit(&problem(at).unwrap(), class)
                .drift(&line(&[at + 0.25]), 0.5, Schedule::Constant)
                .unwrap()
        });
        assert_close(far.values(), near.values(), 1e-12);
    }
}

#[test]
fn a_plateau_is_not_convergence() {
    let problem =
        || Problem::with_epsilon(line(&[0.0, 10.0]), weighted(&[0.0, 10.0], &[0.4, 0.6]), 0.05);
    assert_plan(problem(), &LOG_CLASSES, &[0.4, 0.1, 0.0, 0.5]);
    assert_close(&coupling(&fit(&problem().unwrap(), Class::Auto)), &[0.4, 0.1, 0.0, 0.5], 1e-3);
}

#[test]
fn unequal_sizes_and_weights() {
    let (source, target) =
        (weighted(&[0.0, 1.0], &[3.0, 7.0]), weighted(&[0.0, 0.5, 2.0], &[2.0, 3.0, 5.0]));
    assert_plan(
        Problem::with_epsilon(source, target, 1.0),
        &CLASSES,
        &[0.10764035, 0.12424070, 0.06811896],
    );
}

#[test]
fn points_of_zero_weight_are_absent() {
    let padded = || {
        weighted(&[vec![1e9; 64], vec![0.0, 1.0]].concat(), &[vec![0.0; 64], vec![1.0; 2]].concat())
    };
    assert_plan(Problem::with_epsilon(padded(), padded(), 1.0), &CLASSES, &TWO_BY_TWO);
    let bridge = fit(&Problem::new(padded(), padded()).unwrap(), Class::Auto);
    let paths = bridge.sample(&Sampling { count: Some(1000), ..Sampling::default() }).unwrap();
    assert!(
        paths.starts.iter().all(|&row| row >= 64)
            && paths.positions[0].values().iter().all(|&y| y <= 1.0)
    );
    for (weights, cause) in
        [([1.0, -1.0], "row 2"), ([f64::NAN, 1.0], "row 1"), ([0.0, 0.0], "zero")]
    {
        assert!(
            Cloud::weighted(line(&[0.0, 1.0]), &weights).unwrap_err().to_string().contains(cause)
        );
    }
}

#[test]
fn a_point_listed_three_times_has_triple_weight() {
    let source = line(&[0.0, 0.7]);
    let once =
        Problem::with_epsilon(source.clone(), weighted(&[0.2, 1.0], &[3.0, 1.0]), 1.0).unwrap();
    let thrice = Problem::with_epsilon(source, line(&[0.2, 0.2, 0.2, 1.0]), 1.0).unwrap();
    for class in CLASSES {
        let plan = coupling(&fit_to(&thrice, class, 1e-8));
        let merged: Vec<f64> =
            plan.chunks(4).flat_map(|row| [row[0] + row[1] + row[2], row[3]]).collect();
        assert_close(&merged, &coupling(&fit_to(&once, class, 1e-8)), 2e-8);
    }
}

#[test]
fn clouds_without_spread_give_a_brownian_bridge_and_need_an_epsilon() {
    for (count, class) in [1, 50].into_iter().flat_map(|count| CLASSES.map(|class| (count, class)))
    {
        let (source, target) = (line(&vec![0.1; count]), line(&vec![2.1; count]));
        assert_matches!(
            Problem::new(source.clone(), target.clone()),
            Err(Error::Setting { name: "epsilon", .. })
        );
        let bridge = fit(&Problem::with_epsilon(source, target, 0.5).unwrap(), class);
        let paths =
            bridge.sample(&Sampling { count: Some(20_000), ..Sampling::at(&[0.25]) }).unwrap();
        let cloud = Cloud::from(paths.positions[0].clone());
        assert_close(&[cloud.mean()[0], cloud.covariance()[0]], &[0.6, 0.5 * 0.25 * 0.75], 0.007);
    }
}

#[test]
fn a_constant_column_changes_nothing() {
    let widen = |points: &Points| map(points, |p| vec![p[0], 0.1, p[1]]);
    let plain = Problem::new(normal(60, 1), normal(70, 2)).unwrap();
    assert_eq!(
        Problem::new(widen(&normal(60, 1)), widen(&normal(70, 2))).unwrap().epsilon(),
        plain.epsilon()
    );
    let plain = Problem::with_epsilon(normal(60, 1), normal(70, 2), 1.0).unwrap();
    let wide = Problem::with_epsilon(widen(&normal(60, 1)), widen(&normal(70, 2)), 1.0).unwrap();
    let expected = coupling(&fit_to(&plain, Class::Sinkhorn, 1e-8));
    for class in CLASSES {
        assert!(l1(&coupling(&fit_to(&wide, class, 1e-4)), &expected) < 5e-4);
    }
}

#[test]
fn fewer_points_than_coefficients() {
    let problem = Problem::with_epsilon(normal(4, 1), normal(5, 2), 1.0).unwrap();
    let expected = coupling(&fit_to(&problem, Class::Sinkhorn, 1e-9));
    for class in [Class::Hermite, Class::LogHermite] {
        let options =
            FitOptions { degree: Some(10), tolerance: Some(1e-7), ..FitOptions::with(class) };
        assert!(l1(&coupling(&problem.fit(&options).unwrap().0), &expected) < 1e-6);
    }
}

#[test]
fn an_outlier_barely_moves_epsilon_and_the_fit_converges() {
    let with_outlier =
        |seed| joined(&normal(200, seed), &Points::from_rows(&[[1e4, 0.0]]).unwrap());
    let clean = Problem::new(normal(200, 1), normal(200, 2)).unwrap().epsilon();
    for (source, target) in [
        (with_outlier(1), normal(200, 2)),
        (normal(200, 1), with_outlier(2)),
        (with_outlier(1), with_outlier(2)),
    ] {
        let problem = Problem::new(source, target).unwrap();
        assert_relative(&[problem.epsilon()], &[clean], 0.02);
        let bridge = fit(&problem, Class::Auto);
        assert!(marginal_error(&bridge) <= 0.01);
        for method in [Method::Exact, Method::Euler { steps: 20 }] {
            let paths = bridge.sample(&Sampling { method, ..Sampling::at(&[0.5]) }).unwrap();
            assert!(paths.positions[0].values().iter().all(|x| x.is_finite()));
        }
    }
}

#[test]
fn a_rare_population_receives_its_share() {
    let rare = map(&normal(3, 3), |p| vec![12.0 + 0.1 * p[0], 0.1 * p[1]]);
    let problem =
        Problem::with_epsilon(normal(1000, 1), joined(&normal(997, 2), &rare), 0.5).unwrap();
    for class in LOG_CLASSES {
        let share: f64 = fitted_weights(&fit(&problem, class))[997..].iter().sum();
        assert!((0.0015..=0.006).contains(&share), "{class}: {share}");
    }
}

#[test]
fn a_stray_start_is_finite_and_leaves_the_others_alone() {
    let starts = normal(40, 7);
    let with_stray = joined(&starts, &Points::from_rows(&[[1e3, -1e3]]).unwrap());
    for class in CLASSES {
        let bridge = fit(&swiss_roll_problem(300, 0.25), class);
        for method in [Method::Exact, Method::Euler { steps: 20 }] {
            let [without, with] = [&starts, &with_stray].map(|starts| {
                let sampling = Sampling {
                    starts: Some(starts.clone().into()),
                    method,
                    ..Sampling::at(&[0.5])
                };
                bridge.sample(&sampling).unwrap().positions.remove(0).into_values()
            });
            assert!(with[..80] == without && with[80..].iter().all(|x| x.is_finite()));
        }
        assert!(
            bridge
                .plan()
                .unwrap()
                .log_potential(&with_stray)
                .unwrap()
                .iter()
                .all(|log| log.is_finite())
        );
    }
}

#[test]
fn swapping_the_clouds_transposes_the_plan_and_reversing_agrees() {
    let problem = Problem::with_epsilon(normal(6, 1), normal(7, 2), 1.0).unwrap();
    for class in CLASSES {
        let (forward, swapped) =
            (fit_to(&problem, class, 1e-7), fit_to(&problem.swapped(), class, 1e-7));
        let plan = coupling(&forward);
        let transposed: Vec<f64> = (0..42).map(|k| plan[k % 6 * 7 + k / 6]).collect();
        assert_close(&coupling(&swapped), &transposed, 1e-6);
        assert_close(&coupling(&forward.reversed().unwrap()), &transposed, 1e-6);
    }
    // Another degree would have other noise.
    let [forward, swapped] =
        [problem.clone(), problem.swapped()].map(|it| fit_to(&it, Class::Sinkhorn, 1e-7));
    let reversed = forward.sample(&Sampling { reverse: true, ..Sampling::at(&[0.25]) }).unwrap();
    assert_eq!(reversed, swapped.sample(&Sampling::at(&[0.75])).unwrap());
}

#[test]
fn the_number_of_threads_changes_no_byte() {
    let directory = tempfile::tempdir().unwrap();
    for class in CLASSES {
        let [one, two, seven] = [1, 2, 7].map(|threads| {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
                let (bridge, report) =
                    swiss_roll_problem(2500, 0.25).fit(&FitOptions::with(class)).unwrap();
                let paths = [Method::Exact, Method::Euler { steps: 5 }].map(|method| {
                    bridge.sample(&Sampling { method, ..Sampling::at(&[0.5]) }).unwrap()
                });
                Model::new(bridge, report).save(directory.path().join("model")).unwrap();
                (std::fs::read(directory.path().join("model")).unwrap(), paths)
            })
        });
        assert!(one == two && one == seven);
    }
}

#[test]
fn mostly_equal_points_have_a_positive_default_epsilon() {
    for zeros in [400, 200_000] {
        let cloud =
            |seed| joined(&Points::new(2, vec![0.0; 2 * zeros]).unwrap(), &normal(100, seed));
        assert!(Problem::new(cloud(1), cloud(2)).unwrap().epsilon() > 0.01);
    }
}

/// Few iterations show that the landmarks lead the way, and a plain loop that it is the right one.
#[test]
fn landmarks_cross_plateaus_and_follow_heavy_tails() {
    let cloud = |seed, dim, place: &dyn Fn(usize, f64) -> f64| {
        let points = synthetic::normal(1500, dim, seed).unwrap();
        let placed = points.values().iter().enumerate().map(|(k, &x)| place(k / dim, x));
        Points::new(dim, placed.collect()).unwrap()
    };
    let clusters =
        |split: usize| move |row: usize, x: f64| x / 3.0 + if row < split { 0.0 } else { 10.0 };
    let tails = |_, x: f64| x * (x * x / 8.0).exp();
    for (source, target, most) in [
        (cloud(1, 2, &clusters(750)), cloud(2, 2, &clusters(600)), 6),
        (cloud(1, 6, &clusters(750)), cloud(2, 6, &clusters(5)), 10),
        (cloud(1, 2, &tails), cloud(2, 2, &tails), 20),
    ] {
        let problem = Problem::with_epsilon(source, target, 0.2).unwrap();
        let (bridge, report) = problem.fit(&FitOptions::with(Class::Sinkhorn)).unwrap();
        assert!(marginal_error(&bridge) <= 1e-3);
        assert!(report.iterations <= most, "{} iterations", report.iterations);
    }
}

#[test]
fn far_outliers_take_no_more_iterations_than_annealing_needs() {
    let with_outliers = |seed| {
        let points = synthetic::normal(2000, 5, seed).unwrap();
        joined(&points, &map(&points.select(&[0, 1]), |x| x.iter().map(|x| 1e3 * x).collect()))
    };
    let problem = Problem::new(with_outliers(1), with_outliers(2)).unwrap();
    let (bridge, report) = problem.fit(&FitOptions::with(Class::Sinkhorn)).unwrap();
    assert!(marginal_error(&bridge) <= 1e-3);
    assert!(report.iterations <= 120, "{} iterations", report.iterations);
}

#[test]
fn weights_that_fall_steeply_or_at_random_over_many_decades() {
    let steep = |seed, slope: f64| {
        let points = synthetic::normal(500, 1, seed).unwrap();
        Cloud::weighted(points.clone(), &exp(map(&points, |x| vec![slope * x[0]]).values()))
            .unwrap()
    };
    let random = |seed| {
        let logs = map(&synthetic::normal(400, 1, seed + 99).unwrap(), |x| {
            vec![-690.0 * (1e3 * x[0]).fract().abs()]
        });
        Cloud::weighted(synthetic::normal(400, 10, seed).unwrap(), &exp(logs.values())).unwrap()
    };
    for seed in 1..7 {
        for (source, target, epsilon, most) in [
            (steep(seed, -3.0), steep(seed + 10, 4.0), 0.01, 40),
            (steep(seed, 3.0), steep(seed + 10, 8.0), 0.003, 40),
            (random(seed), random(seed + 10), 0.02, 2000),
        ] {
            let problem = Problem::with_epsilon(source, target, epsilon).unwrap();
            let (bridge, report) = problem.fit(&FitOptions::with(Class::Sinkhorn)).unwrap();
            assert!(marginal_error(&bridge) <= 1e-3);
            assert!(report.iterations <= most, "{} iterations", report.iterations);
        }
    }
}
