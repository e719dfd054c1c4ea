//! Courses whose plans disagree about the weights of a snapshot.

use hermite_bridge::{
    Cloud, Course, FitOptions, Interpolation, Method, Noise, Relaxation, Sampling, Snapshot,
};

use crate::support::*;

/// Two lineages, of which the upper one grows; with τ = 1, by weights that say so.
fn growing(tau: f64) -> Course {
    let snapshot = |(day, upper): (u64, usize)| {
        let (points, _) = clusters(&[[0.0, 0.0], [0.0, 8.0]], &[100 - upper, upper], 0.5, day);
        let growth = |point: &[f64]| if point[1] > 4.0 && tau == 1.0 { 4.0 } else { 1.0 };
        let leaving =
            Cloud::weighted(points.clone(), &points.rows().map(growth).collect::<Vec<_>>());
        Snapshot {
            time: 2.0 + day as f64,
            arriving: points.into(),
            leaving: leaving.unwrap(),
            growth_rates: None,
        }
    };
    let snapshots = [(0, 20), (1, 50), (2, 80)].map(snapshot);
    let relaxation = Relaxation { source: tau, target: tau };
    Course::fit(&snapshots, Noise::Epsilon(0.2), relaxation, &FitOptions::default(), &|_, _| {})
        .unwrap()
        .0
}

#[test]
fn a_time_has_its_own_plans_law_whatever_other_times_are_asked_for() {
    for course in [growing(0.95), growing(1.0)] {
        let upper_shares = [0, 1].map(|k| {
            let bridge = &course.bridges()[k];
            let ends = bridge.problem().target().points().rows().zip(fitted_weights(bridge));
            ends.filter(|(point, _)| point[1] > 4.0).map(|(_, mass)| mass).sum::<f64>()
        });
        assert!(upper_shares[1] - upper_shares[0] > 0.25);
        let exact = Method::Exact;
        for (method, smooth, reverse) in [
            (exact, false, false),
            (exact, true, false),
            (exact, true, true),
            (Method::Euler { steps: 20 }, false, true),
        ] {
            for times in [&[4.0][..], &[2.0, 4.0], &[3.5, 2.5], &[2.0, 2.5, 3.5, 4.0]] {
                let sampling = Sampling {
                    count: Some(20_000),
                    method,
                    interpolation: smooth.then_some(Interpolation::Smooth),
                    reverse,
                    ..Sampling::at(times)
                };
                for (points, &time) in course.sample(&sampling).unwrap().positions.iter().zip(times)
                {
                    let expected = upper_shares[usize::from(time > 3.0)];
                    assert_close(&[share(points, |point| point[1] > 4.0)], &[expected], 0.012);
                    assert!(share(points, |point| (3.0..5.0).contains(&point[1])) < 0.001);
                }
            }
        }
    }
}

#[test]
fn only_a_birth_breaks_a_lineage_and_a_given_start_has_none() {
    let course = growing(0.95);
    for start_time in [None, Some(2.0)] {
        let sampling = Sampling { count: Some(40_000), start_time, ..Sampling::at(&[2.5, 3.5]) };
        let sampler = course.sampler(&sampling).unwrap();
        let paths = sampler.all().unwrap();
        assert_eq!([paths.births.is_empty(), sampler.note().is_none()], [start_time.is_some(); 2]);
        for (path, (early, late)) in
            paths.positions[0].rows().zip(paths.positions[1].rows()).enumerate()
        {
            assert_eq!(sampler.birth_at(&paths, path, 0), None);
            let is_upper =
                sampler.birth_at(&paths, path, 1).map_or(early[1] > 4.0, |birth| birth.row >= 50);
            assert_eq!(late[1] > 4.0, is_upper);
        }
    }
}

#[test]
fn tables_are_sums_over_the_product_of_the_plans_in_both_directions() {
    let clouds = [
        weighted(&[0.0, 1.0, 2.0], &[1.0, 2.0, 3.0]),
        weighted(&[0.1, 0.7, 1.3, 2.4], &[1.0, 2.0, 1.0, 4.0]),
        weighted(&[0.5, 1.5], &[2.0, 1.0]),
    ];
    let labels = |text: &str| text.chars().map(String::from).collect::<Vec<String>>();
    let options = FitOptions { tolerance: Some(1e-10), ..FitOptions::default() };
    for (source, target, growth) in [
        (1.0, 1.0, [1.0, 2.0, 1.0, 4.0]),
        (0.7, 0.8, [1.0, 2.0, 1.0, 4.0]),
        (1.0, 1.0, [5.0, 0.0, 1.0, 2.0]),
    ] {
        let mut snapshots = [0, 1, 2].map(|k| Snapshot::new(k as f64, clouds[k].clone()));
        snapshots[1].leaving = weighted(clouds[1].points().values(), &growth);
        let relaxation = Relaxation { source, target };
        let (course, _) =
            Course::fit(&snapshots, Noise::Epsilon(0.5), relaxation, &options, &|_, _| {}).unwrap();
        let [first, second] = [0, 1].map(|k| coupling(&course.bridges()[k]));
        let joint = |i: usize, k: usize| -> f64 {
            let middles = snapshots[1].leaving.input_rows().iter().enumerate();
            middles
                .map(|(place, &j)| {
                    first[4 * i + j] * second[2 * place + k] / clouds[1].weights()[j]
                })
                .sum()
        };
        let fates = course.transitions(&labels("yz"), 0.0, 2.0, false).unwrap();
        let expected = [0, 1, 2].map(|i| [0, 1].map(|k| joint(i, k) / (joint(i, 0) + joint(i, 1))));
        assert_close(fates.probabilities.values(), expected.as_flattened(), 1e-8);
        let pulled = course.pull(&line(&[1.0, 0.0]), 0.0, 2.0).unwrap();
        assert_close(pulled.values(), &expected.map(|row| row[0]), 1e-8);
        let [to_y, to_z] = [0, 1].map(|k| joint(0, k) + joint(2, k));
        assert_close(
            &fates.by_label(&labels("aba")).unwrap().1.row(0)[..1],
            &[to_y / (to_y + to_z)],
            1e-8,
        );

        let ancestors = course.transitions(&labels("abc"), 0.0, 2.0, true).unwrap();
        let expected = [0, 1]
            .map(|k| [0, 1, 2].map(|i| joint(i, k) / (0..3).map(|i| joint(i, k)).sum::<f64>()));
        assert_close(ancestors.probabilities.values(), expected.as_flattened(), 1e-8);
    }
}
