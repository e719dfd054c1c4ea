//! Chains of bridges.

use hermite_bridge::course::{Quantity, Validation};
use hermite_bridge::{
    Class, Cloud, Course, FitOptions, Method, Noise, Points, Relaxation, Sampling, Schedule,
    Snapshot, synthetic,
};

use crate::support::*;

fn course(snapshots: &[Snapshot], noise: Noise, relaxation: Relaxation) -> Course {
    let options = FitOptions { tolerance: Some(1e-8), ..FitOptions::with(Class::Sinkhorn) };
    Course::fit(snapshots, noise, relaxation, &options, &|_, _| {}).unwrap().0
}

/// Three, four and two points, at uneven times.
fn small(relaxation: Relaxation) -> Course {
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
        relaxation,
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
    let course = small(Relaxation::BALANCED);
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
    let course = small(Relaxation::BALANCED);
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
    let (course, start) = (small(Relaxation::BALANCED), line(&[0.9]));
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
            let sampling =
                Sampling { smooth: true, reverse, count: Some(4000), ..Sampling::at(&[time]) };
            assert_close(
                &quiet.sample(&sampling).unwrap().positions[0].centroid(),
                &flat(&values["spline"]["values"][k]),
                4e-5,
            );
        }
    }
    // Halfway through an interval of length 2, σ = 0.5 gives ε = 0.5 and a variance of ε/4.
    let sampling = Sampling { smooth: true, count: Some(50_000), ..Sampling::at(&[2.0]) };
    let noisy = course(&snapshots, Noise::Sigma(0.5), Relaxation::BALANCED)
        .sample(&sampling)
        .unwrap()
        .positions
        .remove(0);
    assert_relative(&[Cloud::from(noisy).covariance().trace()], &[3.0 * 0.125], 0.015);
}

#[test]
fn transitions_are_sums_over_the_product_of_the_plans() {
    let labels = |text: &str| text.chars().map(String::from).collect::<Vec<String>>();
    for relaxation in [Relaxation::BALANCED, Relaxation { source: 0.7, target: 0.8 }] {
        let course = small(relaxation);
        let joint = end_to_end(&course);
        let fates = course.transitions(&labels("zy"), -1.0, 4.0, false).unwrap();
        let expected: Vec<f64> = joint
            .chunks(2)
            .flat_map(|row| [row[1], row[0]].map(|mass| mass / (row[0] + row[1])))
            .collect();
        assert_eq!(fates.labels, labels("yz"));
        assert_close(fates.probabilities.values(), &expected, 1e-9);
        let (own, table) = fates.by_label(&labels("aba")).unwrap();
        assert_eq!(own, labels("ab"));
        assert_close(
            &table.row(0)[..1],
            &[(joint[1] + joint[5]) / (joint[0] + joint[1] + joint[4] + joint[5])],
            1e-9,
        );
    }
    let (course, values) = (small(Relaxation::BALANCED), line(&[1.0, 0.0, 0.0]));
    let joint = end_to_end(&course);
    assert_close(
        course.push(&values, -1.0, 4.0).unwrap().values(),
        &[joint[0] * 1.5, joint[1] * 3.0],
        1e-7,
    );
    assert_close(
        &course.transitions(&labels("abb"), -1.0, 4.0, true).unwrap().probabilities.row(1)[..1],
        &[joint[1] * 3.0],
        1e-7,
    );
    assert_close(
        &course.pull(&line(&[1.0, 0.0]), -1.0, 4.0).unwrap().values()[..1],
        &[joint[0] * 6.0],
        1e-9,
    );
}

#[test]
fn validation_scores_a_known_motion() {
    // One cloud moves along a parabola, which a spline follows better than a line.
    let cloud = synthetic::normal(150, 2, 1).unwrap();
    let at = |time: f64| -> Points {
        map(&cloud, |p| vec![p[0] + 2.0 * time, p[1] + 0.5 * time * time])
    };
    let snapshots: Vec<Snapshot> =
        [0.0, 1.0, 2.0, 3.0, 4.0].map(|time| Snapshot::new(time, at(time))).into();
    let run = |smooth| {
        let validation = Validation {
            noises: vec![Noise::Epsilon(1e-3), Noise::Epsilon(4.0)],
            smooth,
            ..Validation::default()
        };
        validation.run(&snapshots, &|_, _| {}).unwrap()
    };
    let [sharp, blurred, random, nearest, halves] = &run(false)[..] else { panic!() };
    assert_close(&[sharp.mean.w2, sharp.mean.w1], &[0.5; 2], 0.005);
    assert_close(
        &[nearest.by_time[0].w2, nearest.by_time[2].w1],
        &[4.25f64.sqrt(), 10.25f64.sqrt()],
        1e-9,
    );
    assert!(blurred.mean.w2 > 0.6 && random.mean.w2 > 0.6 && (0.3..0.8).contains(&halves.mean.w2));
    assert!(run(true)[0].mean.w2 < 0.2);
}
