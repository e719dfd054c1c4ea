//! The samplers, apart from the solver.

use hermite_bridge::{
    Class, Cloud, FitOptions, Method, Points, Problem, Sampling, Schedule, synthetic,
};
use statrs::distribution::{ChiSquared, ContinuousCDF};

use crate::support::*;

#[test]
fn pair_frequencies_pass_a_chi_squared_test_in_both_directions() {
    let (from, to) = ([0.0, 1.0, 2.0], [-0.5, 0.5, 1.5, 2.5]);
    let problem = Problem::with_epsilon(
        weighted(&from, &[2.0, 3.0, 5.0]),
        weighted(&to, &[4.0, 1.0, 2.0, 3.0]),
        1.0,
    )
    .unwrap();
    let bridge = fit_to(&problem, Class::Sinkhorn, 1e-9);
    for (method, reverse) in
        [(Method::Exact, false), (Method::Exact, true), (Method::Euler { steps: 400 }, false)]
    {
        let sampling =
            Sampling { count: Some(100_000), method, reverse, ..Sampling::at(&[0.0, 1.0]) };
        let positions = bridge.sample(&sampling).unwrap().positions;
        let mut counts = [0.0; 12];
        for (x, y) in positions[0].values().iter().zip(positions[1].values()) {
            counts[4 * from.iter().position(|p| p == x).unwrap()
                + to.iter().position(|p| p == y).unwrap()] += 1.0;
        }
        let statistic: f64 = counts
            .iter()
            .zip(coupling(&bridge))
            .map(|(n, p)| (n - 1e5 * p).powi(2) / (1e5 * p))
            .sum();
        // Resampling fixes the totals of the starting side.
        let freedom = if reverse { 8.0 } else { 9.0 };
        assert!(ChiSquared::new(freedom).unwrap().sf(statistic) > 1e-3, "{method:?}: {statistic}");
    }
}

#[test]
fn several_times_lie_on_one_brownian_bridge() {
    let bridge = fit(&Problem::with_epsilon(line(&[1.0]), line(&[3.0]), 0.5).unwrap(), Class::Auto);
    for method in [Method::Exact, Method::Euler { steps: 500 }] {
        let sampling = Sampling { count: Some(50_000), method, ..Sampling::at(&[0.7, 0.2013]) };
        let positions = bridge.sample(&sampling).unwrap().positions;
        let pairs =
            positions[0].values().iter().zip(positions[1].values()).flat_map(|(a, b)| [*a, *b]);
        let cloud = Cloud::from(Points::new(2, pairs.collect()).unwrap());
        assert_close(&cloud.mean(), &[2.4, 1.4026], 0.006);
        // Cov(X_s, X_t) = ε s (1 − t) for s ≤ t.
        let expected = [0.7 * 0.3, 0.2013 * 0.3, 0.2013 * 0.3, 0.2013 * 0.7987].map(|c| 0.5 * c);
        assert_close(cloud.covariance().as_slice(), &expected, 0.003);
    }
}

#[test]
fn starts_are_spread_by_systematic_resampling() {
    let bridge = fit(&swiss_roll_problem(777, 0.25), Class::Sinkhorn);
    for seed in 0..20 {
        let paths = bridge.sample(&Sampling { seed, ..Sampling::at(&[0.0]) }).unwrap();
        assert_eq!(paths.starts, (0..777).collect::<Vec<_>>());
        assert_eq!(&paths.positions[0], bridge.problem().source().points());
    }
    let problem =
        Problem::with_epsilon(weighted(&[0.0, 1.0, 2.0], &[1.0, 0.0, 3.0]), line(&[0.0]), 1.0)
            .unwrap();
    let paths = fit(&problem, Class::Auto)
        .sample(&Sampling { count: Some(8), ..Sampling::default() })
        .unwrap();
    assert_eq!(paths.starts, [0, 0, 2, 2, 2, 2, 2, 2]);
}

#[test]
fn new_starts_end_around_their_destination() {
    let bridge = fit(&swiss_roll_problem(500, 0.25), Class::Hermite);
    let start = Points::from_rows(&[[0.4, -0.7]]).unwrap();
    let sampling =
        Sampling { starts: Some(start.clone().into()), count: Some(40_000), ..Sampling::default() };
    let mean_end = bridge.sample(&sampling).unwrap().positions[0].centroid();
    assert_close(
        &mean_end,
        bridge.destination(&start, 0.0, Schedule::Constant).unwrap().values(),
        0.012,
    );
}

#[test]
fn batches_are_the_same_paths_as_one_draw() {
    let bridge = fit(&swiss_roll_problem(50, 0.25), Class::Sinkhorn);
    for method in [Method::Exact, Method::Euler { steps: 5 }] {
        let sampling = Sampling { count: Some(40_000), method, seed: 3, ..Sampling::at(&[0.5]) };
        let batches: Vec<_> =
            bridge.sampler(&sampling).unwrap().batches().map(Result::unwrap).collect();
        let values: Vec<f64> =
            batches.iter().flat_map(|paths| paths.positions[0].values().to_vec()).collect();
        assert!(
            batches.len() > 1 && values == bridge.sample(&sampling).unwrap().positions[0].values()
        );
        assert!(
            values
                != bridge.sample(&Sampling { seed: 4, ..sampling }).unwrap().positions[0].values()
        );
    }
}

#[test]
fn paths_end_on_fresh_reference_points_and_a_stray_one_does_not_draw_the_mass() {
    let problem = swiss_roll_problem(1000, 0.25);
    for stray in [[30.0, -40.0], [-40.0, 30.0], [0.0, 5.0], [1e5, 0.0]] {
        let reference =
            joined(&synthetic::s_curve(999, 9).unwrap(), &Points::from_rows(&[stray]).unwrap());
        for class in CLASSES {
            let bridge = fit(&problem, class);
            let sampling = Sampling {
                reference: Some(reference.clone().into()),
                count: Some(10_000),
                ..Sampling::default()
            };
            let ends = &bridge.sample(&sampling).unwrap().positions[0];
            assert!(ends.rows().take(200).all(|end| reference.rows().any(|point| point == end)));
            assert!(ends.rows().filter(|end| *end == stray).count() < 40);
        }
    }
}

#[test]
fn in_high_dimension_the_reference_is_solved_for() {
    let cloud = |seed| synthetic::normal(300, 40, seed).unwrap();
    let (bridge, _) =
        Problem::new(cloud(1), cloud(2)).unwrap().fit(&FitOptions::default()).unwrap();
    let sampling =
        Sampling { reference: Some(cloud(3).into()), count: Some(30_000), ..Sampling::default() };
    let ends = &bridge.sample(&sampling).unwrap().positions[0];
    for point in cloud(3).rows() {
        assert!((55..150).contains(&ends.rows().filter(|end| *end == point).count()));
    }
}

#[test]
fn the_ends_follow_the_references_proportions_whatever_they_are() {
    let cloud =
        |upper, seed| clusters(&[[0.0, 0.0], [0.0, 8.0]], &[500 - upper, upper], 0.5, seed).0;
    let bridge =
        fit(&Problem::with_epsilon(cloud(250, 1), cloud(250, 2), 0.5).unwrap(), Class::Auto);
    for upper in [250, 275, 295, 305, 400] {
        let sampling = Sampling {
            reference: Some(cloud(upper, 3).into()),
            count: Some(50_000),
            ..Sampling::default()
        };
        let ends = &bridge.sample(&sampling).unwrap().positions[0];
        assert_close(&[share(ends, |end| end[1] > 4.0)], &[upper as f64 / 500.0], 0.006);
    }
}

#[test]
fn the_starts_do_not_depend_on_the_order_of_the_rows() {
    let (sorted, _) = clusters(&[[0.0, 0.0], [0.0, 8.0]], &[1000, 1000], 0.5, 1);
    let alternating = sorted.select(&(0..2000).map(|k| k / 2 + k % 2 * 1000).collect::<Vec<_>>());
    let bridges = [sorted, alternating].map(|points| {
        fit(&Problem::with_epsilon(points.clone(), points, 0.5).unwrap(), Class::Sinkhorn)
    });
    for (count, seed) in [2, 14, 100, 1000, 3000].into_iter().zip(0..) {
        for (reverse, time) in [(false, 0.0), (true, 1.0)] {
            let [first, second] = bridges.each_ref().map(|bridge| {
                let sampling =
                    Sampling { count: Some(count), reverse, seed, ..Sampling::at(&[time]) };
                let starts = bridge.sample(&sampling).unwrap().positions.remove(0);
                assert_eq!(share(&starts, |start| start[1] > 4.0), 0.5);
                let mut values = starts.into_values();
                values.sort_by(f64::total_cmp);
                values
            });
            assert!(first == second);
        }
    }
}

#[test]
fn each_point_starts_paths_in_proportion_to_its_weight() {
    let (weights, mut counts) = ([0.05, 0.4, 0.15, 0.1, 0.3], [0.0; 5]);
    let source = weighted(&[3.0, 1.0, 1.0, 4.0, 0.0], &weights);
    let bridge = fit(&Problem::with_epsilon(source, line(&[0.0]), 1.0).unwrap(), Class::Sinkhorn);
    for seed in 0..4000 {
        let paths =
            bridge.sample(&Sampling { count: Some(3), seed, ..Sampling::default() }).unwrap();
        paths.starts.iter().for_each(|&start| counts[start] += 1.0 / 12_000.0);
    }
    assert_close(&counts, &weights, 0.01);
}

#[test]
fn different_fits_have_independent_noise_under_one_seed() {
    let noise = |end: f64, epsilon: f64, class| {
        let bridge =
            fit(&Problem::with_epsilon(line(&[0.0]), line(&[end]), epsilon).unwrap(), class);
        let sampling = Sampling { count: Some(10_000), ..Sampling::at(&[0.5]) };
        let middles = bridge.sample(&sampling).unwrap().positions.remove(0);
        map(&middles, |x| vec![(x[0] - end / 2.0) / (epsilon / 4.0).sqrt()]).into_values()
    };
    let [low, high] = [2, 3].map(|degree| {
        let options = FitOptions { degree: Some(degree), ..FitOptions::with(Class::LogHermite) };
        let (bridge, _) = swiss_roll_problem(50, 1.0).fit(&options).unwrap();
        let [x, middles, y] =
            &bridge.sample(&Sampling::at(&[0.0, 0.5, 1.0])).unwrap().positions[..]
        else {
            panic!()
        };
        middles.values()[0] - x.values()[0].midpoint(y.values()[0])
    });
    assert!((low - high).abs() > 1e-6);
    let first = noise(1.0, 1.0, Class::Sinkhorn);
    assert_eq!(first, noise(1.0, 1.0, Class::Sinkhorn));
    for other in [
        noise(1.5, 1.0, Class::Sinkhorn),
        noise(1.0, 2.0, Class::Sinkhorn),
        noise(1.0, 1.0, Class::Hermite),
    ] {
        let correlation = first.iter().zip(other).map(|(a, b)| a * b).sum::<f64>() / 1e4;
        assert!(correlation.abs() < 0.04, "{correlation}");
    }
}

#[test]
fn eulers_paths_have_the_brownian_variance_about_their_end() {
    let cloud = |seed| synthetic::normal(300, 10, seed).unwrap();
    let bridge = fit(&Problem::with_epsilon(cloud(1), cloud(2), 1.0).unwrap(), Class::Sinkhorn);
    for time in [0.98, 0.99, 0.995, 0.999] {
        let method = Method::Euler { steps: 100 };
        let sampling = Sampling { count: Some(3000), method, ..Sampling::at(&[0.0, time, 1.0]) };
        let [x, middles, y] = &bridge.sample(&sampling).unwrap().positions[..] else { panic!() };
        let noise =
            |k: usize| middles.values()[k] - (1.0 - time) * x.values()[k] - time * y.values()[k];
        let variance = (0..30_000).map(|k| noise(k).powi(2)).sum::<f64>() / 30_000.0;
        assert_relative(&[variance], &[time * (1.0 - time)], 0.04);
    }
}

#[test]
fn starts_are_no_noisier_than_independent_draws_when_the_count_divides_the_points() {
    let noise = synthetic::normal(1024, 100, 1).unwrap();
    let values = noise.values().iter().enumerate().map(|(k, z)| z + (k / 100 % 2) as f64);
    let source = Points::new(100, values.collect()).unwrap();
    let problem = Problem::with_epsilon(source.clone(), source.select(&[0]), 100.0).unwrap();
    let bridge = fit(&problem, Class::Sinkhorn);
    let excess = |seed| {
        let paths =
            bridge.sample(&Sampling { count: Some(64), seed, ..Sampling::default() }).unwrap();
        paths.starts.iter().filter(|&row| row % 2 == 1).count() as f64 - 32.0
    };
    // Independent draws have a variance of 16.
    assert!((0..200).map(|seed| excess(seed).powi(2)).sum::<f64>() / 200.0 < 16.0);
}

#[test]
fn wide_clouds_are_paired_alike_with_and_without_the_products_of_their_fit() {
    let [source, target] =
        [1, 2].map(|seed| hermite_bridge::synthetic::normal(100, 300, seed).unwrap());
    let problem = hermite_bridge::Problem::with_epsilon(source, target, 3.0).unwrap();
    let fitted = fit(&problem, Class::Sinkhorn);
    let rebuilt = hermite_bridge::Bridge::from_log_potential(
        problem,
        fitted.plan().unwrap().target_log_potential().to_vec(),
    );
    let [ours, theirs] =
        [fitted, rebuilt.unwrap()].map(|it| it.sample(&Sampling::default()).unwrap());
    assert_eq!(ours, theirs);
}
