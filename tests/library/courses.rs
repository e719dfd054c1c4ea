//! Chains of bridges.

use hermite_bridge::course::Quantity;
use hermite_bridge::{
    Class, Cloud, Course, FitOptions, Interpolation, Method, Noise, Relaxation, Sampling, Schedule,
    Snapshot, synthetic,
};

use crate::support::*;

fn course(snapshots: &[Snapshot], noise: Noise, relaxation: Relaxation) -> Course {
    let options = FitOptions { tolerance: Some(1e-8), ..FitOptions::with(Class::Sinkhorn) };
    Course::fit(snapshots, noise, relaxation, &options, &|_, _| {}).unwrap().0
}

/// Three, four and two points, at uneven times.
fn small() -> Course {
    let clouds = [
        weighted(&[0.0, 1.0, 2.0], &[1.0, 2.0, 3.0]),
        line(&[0.1, 0.7, 1.3, 2.4]).into(),
        weighted(&[0.5, 1.5], &[2.0, 1.0]),
    ];
    course(
        &[-1.0, 0.5, 4.0]
            .into_iter()
            .zip(clouds)
            .map(|(time, cloud)| Snapshot::new(time, cloud))
            .collect::<Vec<_>>(),
        Noise::Epsilon(0.5),
        Relaxation::BALANCED,
    )
}

/// The joint law of the first and the last point, as a product of the two plans.
fn end_to_end(course: &Course) -> Vec<f64> {
    let [first, second] = [0, 1].map(|k| coupling(&course.bridges()[k]));
    (0..6)
        .map(|k| {
            (0..4)
                .map(|j| {
                    first[k / 2 * 4 + j] * second[2 * j + k % 2]
                        / (second[2 * j] + second[2 * j + 1])
                })
                .sum()
        })
        .collect()
}

#[test]
fn paths_pass_through_every_snapshot_with_the_law_of_the_chain() {
    let course = small();
    for (method, reverse) in [
        (Method::Exact, false),
        (Method::Exact, true),
        (Method::Euler { steps: 200 }, false),
        (Method::Euler { steps: 200 }, true),
    ] {
        let sampling =
            Sampling { count: Some(40_000), method, reverse, ..Sampling::at(&[4.0, -1.0, 0.5]) };
        let [last, first, middle] = &course.sample(&sampling).unwrap().positions[..] else {
            panic!()
        };
        assert!(middle.values().iter().all(|x| [0.1, 0.7, 1.3, 2.4].contains(x)));
        let mut shares = [0.0; 6];
        first
            .values()
            .iter()
            .zip(last.values())
            .for_each(|(&x, &y)| shares[2 * x as usize + y as usize] += 1.0 / 40_000.0);
        assert_close(&shares, &end_to_end(&course), 0.008);
    }
}

#[test]
fn paths_start_at_the_snapshot_that_opens_the_interval_of_their_first_time() {
    let course = small();
    let cases = [
        (-1.0, false, 0),
        (0.5, false, 0),
        (0.6, false, 1),
        (0.4, true, 1),
        (0.5, true, 2),
        (4.0, true, 2),
    ];
    for (time, reverse, snapshot) in cases {
        let sampler = course.sampler(&Sampling { reverse, ..Sampling::at(&[time]) }).unwrap();
        assert_eq!(
            (sampler.start_snapshot(), sampler.count()),
            (Some(snapshot), [3, 4, 2][snapshot])
        );
    }
}

#[test]
fn new_starts_between_snapshots_end_around_their_destination() {
    let (course, start) = (small(), line(&[0.9]));
    for (time, reverse, until, left) in [
        (0.0, false, 0.5, 0.5),
        (0.5, false, 4.0, 3.5),
        (2.0, true, 0.5, 1.5),
        (0.5, true, -1.0, 1.5),
    ] {
        let sampling = Sampling {
            starts: Some(start.clone().into()),
            start_time: Some(time),
            count: Some(50_000),
            reverse,
            ..Sampling::at(&[time, until])
        };
        let positions = course.sample(&sampling).unwrap().positions;
        let [end, drift] = [Quantity::Destination, Quantity::Drift].map(|what| {
            course.evaluate(what, &start, Some(time), reverse, Schedule::Constant).unwrap().values()
                [0]
        });
        assert_close(&[positions[0].centroid()[0], positions[1].centroid()[0]], &[0.9, end], 0.01);
        assert_close(&[drift], &[(end - 0.9) / left], 1e-12);
    }
}

#[test]
fn smooth_paths_follow_scipys_natural_spline_with_the_bridges_noise_on_top() {
    let (values, source, _) = peers();
    let (knots, times) = (flat(&values["spline"]["knots"]), flat(&values["spline"]["times"]));
    let snapshots: Vec<Snapshot> = knots
        .iter()
        .enumerate()
        .map(|(k, &time)| Snapshot::new(time, source.points().select(&[k])))
        .collect();
    let quiet = course(&snapshots, Noise::Epsilon(1e-6), Relaxation::BALANCED);
    for (k, &time) in times.iter().enumerate() {
        for reverse in [false, true] {
            let sampling = Sampling {
                interpolation: Some(Interpolation::Smooth),
                reverse,
                count: Some(4000),
                ..Sampling::at(&[time])
            };
            assert_close(
                &quiet.sample(&sampling).unwrap().positions[0].centroid(),
                &flat(&values["spline"]["values"][k]),
                4e-5,
            );
        }
    }
    // Halfway through an interval of length 2, σ = 0.5 gives ε = 0.5 and a variance of ε/4.
    let sampling = Sampling {
        interpolation: Some(Interpolation::Smooth),
        count: Some(50_000),
        ..Sampling::at(&[2.0])
    };
    let noisy = course(&snapshots, Noise::Sigma(0.5), Relaxation::BALANCED)
        .sample(&sampling)
        .unwrap()
        .positions
        .remove(0);
    assert_relative(&[Cloud::from(noisy).covariance().trace()], &[3.0 * 0.125], 0.015);
}

#[test]
fn smooth_paths_keep_the_spread_at_any_spacing() {
    for times in
        [&[0.0, 1.0 / 24.0, 1.0, 7.0, 28.0][..], &[0.0, 0.01, 10.0, 20.0], &[0.0, 5.0, 10.0, 20.0]]
    {
        for dim in [1, 2, 20] {
            let snapshot = |(seed, &time): (u64, &f64)| {
                Snapshot::new(time, synthetic::normal(1000, dim, seed).unwrap())
            };
            let snapshots: Vec<Snapshot> = (0..).zip(times).map(snapshot).collect();
            let options = FitOptions::default();
            let (course, _) = Course::fit(
                &snapshots,
                Noise::FromData,
                Relaxation::BALANCED,
                &options,
                &|_, _| {},
            )
            .unwrap();
            let middles: Vec<f64> =
                times.windows(2).map(|pair| pair[0].midpoint(pair[1])).collect();
            for points in course
                .sample(&Sampling {
                    interpolation: Some(Interpolation::Smooth),
                    ..Sampling::at(&middles)
                })
                .unwrap()
                .positions
            {
                let deviation = (Cloud::from(points).covariance().trace() / dim as f64).sqrt();
                assert!((0.8..1.2).contains(&deviation), "{deviation} in {dim} at {times:?}");
            }
        }
    }
}

#[test]
fn a_label_for_each_point_gives_the_plan() {
    let problem = swiss_roll_problem(150, 0.5);
    let course = Course::from(fit(&problem, Class::Sinkhorn));
    let labels: Vec<String> = (0..150).map(|k| k.to_string()).collect();
    let plan: Vec<f64> = coupling(&course.bridges()[0]).iter().map(|mass| 150.0 * mass).collect();
    assert_close(
        course.transitions(&labels, 0.0, 1.0, false).unwrap().probabilities.values(),
        &plan,
        1e-5,
    );
}
