//! Leaving snapshots out.

use hermite_bridge::course::{HeldOut, Validation};
use hermite_bridge::metrics::Metric;
use hermite_bridge::{
    Cloud, Course, FitOptions, Interpolation, Noise, Points, Relaxation, Sampling, Snapshot,
    synthetic,
};

use crate::support::*;

fn named<'a>(scores: &'a [HeldOut], method: &str) -> &'a HeldOut {
    scores.iter().find(|score| score.method == method).unwrap()
}

#[test]
fn a_known_motion_has_known_scores() {
    // One cloud moves along a parabola, which a spline follows better than a line.
    let cloud = synthetic::normal(150, 2, 1).unwrap();
    let at = |time: f64| -> Points {
        map(&cloud, |p| vec![p[0] + 2.0 * time, p[1] + 0.5 * time * time])
    };
    let snapshots = [0.0, 1.0, 2.0, 3.0, 4.0].map(|time| Snapshot::new(time, at(time)));
    let run = |is_smooth: bool| {
        let interpolation = is_smooth.then_some(Interpolation::Smooth);
        let noises = vec![Noise::Epsilon(1e-3), Noise::Epsilon(16.0)];
        Validation { noises, interpolation, ..Validation::default() }
            .run(&snapshots, &|_, _| {})
            .unwrap()
    };
    let scores = run(false);
    let [sharp, blurred, random, noisy, previous, next, pooled, halves] = [
        "bridge, epsilon 0.001",
        "bridge, epsilon 16",
        "random pairing",
        "random pairing, epsilon 16",
        "previous snapshot",
        "next snapshot",
        "pooled neighbours",
        "two halves",
    ]
    .map(|method| named(&scores, method));
    assert_close(&[sharp.mean.w2, sharp.mean.w1], &[0.5; 2], 0.005);
    assert_close(
        &[previous.by_time[0].w2, previous.by_time[2].w1, next.by_time[0].w2],
        &[4.25f64.sqrt(), 10.25f64.sqrt(), 2.5],
        1e-9,
    );
    let energy = Metric::Energy.between(&joined(&at(0.0), &at(2.0)).into(), &at(1.0).into(), 0);
    assert_close(&[pooled.by_time[0].energy], &[energy.unwrap()], 1e-12);
    assert!(blurred.mean.w2 > 0.6 && random.mean.w2 > 0.6 && (0.3..0.8).contains(&halves.mean.w2));
    // The noise is the same, and only the bridge's pairing adds to the spread.
    assert!(noisy.mean.w2 < blurred.mean.w2);
    assert!(noisy.mean.w2 > 2.0 * random.mean.w2 && run(true)[0].mean.w2 < 0.2);
}

#[test]
fn a_prediction_is_that_of_a_course_that_never_saw_the_held_out_time() {
    let wide = map(&synthetic::normal(100, 2, 2).unwrap(), |p| vec![30.0 * p[0], 30.0 * p[1]]);
    let [first, last] =
        [0, 3].map(|time| Snapshot::new(time as f64, synthetic::normal(100, 2, time).unwrap()));
    let (blind, _) = Course::fit(
        &[first.clone(), last.clone()],
        Noise::FromData,
        Relaxation::BALANCED,
        &FitOptions::default(),
        &|_, _| {},
    )
    .unwrap();
    assert_eq!(blind.noise(), Noise::FromData);
    let predicted = Cloud::from(blind.sample(&Sampling::at(&[1.0])).unwrap().positions.remove(0));
    let expected = Metric::W2.between(&predicted, &wide.clone().into(), 0).unwrap();
    let scores = Validation { infers_growth: Some(false), ..Validation::default() }
        .run(&[first, Snapshot::new(1.0, wide), last], &|_, _| {})
        .unwrap();
    assert_eq!(named(&scores, "bridge, default epsilon").mean.w2, expected);
}

#[test]
fn one_point_has_no_two_halves() {
    let clouds: [&[f64]; 4] = [&[0.0, 1.0], &[0.5], &[0.0, 3.0], &[1.0, 2.0]];
    let snapshots = [0, 1, 2, 3].map(|k| Snapshot::new(k as f64, line(clouds[k])));
    let scores = Validation::default().run(&snapshots, &|_, _| {}).unwrap();
    let halves = named(&scores, "two halves");
    assert!(halves.by_time[0].w2.is_nan());
    assert_close(&[halves.by_time[1].w2, halves.mean.w2], &[3.0; 2], 1e-12);
}
