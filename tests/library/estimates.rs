//! What a course estimates by default and when tuned, on processes whose answers are known.

use hermite_bridge::course::Tuning;
use hermite_bridge::metrics::Metric;
use hermite_bridge::synthetic::{self, Gaussian, Simulation};
use hermite_bridge::{
    Cloud, Course, Dynamics, Entries, FitOptions, Interpolation, Method, Motion, Noise, Points,
    Process, Relaxation, Sampling, Snapshot,
};

use crate::support::*;

fn course(snapshots: &[Snapshot], dynamics: &Dynamics) -> Course {
    Course::fit_with(snapshots, dynamics, &FitOptions::default(), &|_, _| {}).unwrap().0
}

fn timed(clouds: impl IntoIterator<Item = Points>) -> Vec<Snapshot> {
    clouds.into_iter().enumerate().map(|(k, cloud)| Snapshot::new(k as f64, cloud)).collect()
}

fn simulated(simulation: &Simulation, count: usize) -> Vec<Snapshot> {
    let clouds = simulation.snapshots(count, 1).unwrap();
    simulation.times.iter().zip(clouds).map(|(&time, cloud)| Snapshot::new(time, cloud)).collect()
}

fn predict(course: &Course, time: f64, interpolation: Option<Interpolation>) -> Cloud {
    let sampling = Sampling { interpolation, ..Sampling::at(&[time]) };
    course.sample(&sampling).unwrap().positions.remove(0).into()
}

fn energy(first: &Cloud, second: &Cloud) -> f64 {
    Metric::Energy.between(first, second, 0).unwrap()
}

fn tuned(snapshots: &[Snapshot], asked: &Dynamics) -> (Dynamics, Tuning) {
    asked.tuned(snapshots, &FitOptions::default(), &|_, _| {}).unwrap()
}

#[test]
fn fates_are_calibrated_by_default() {
    for (sigma, noise) in [(0.3, 0.0), (0.3, 0.3), (0.7, 0.0), (0.7, 0.3)] {
        let fork = synthetic::Fork::new(3000, sigma, (28, noise), 0).unwrap();
        let bridge =
            course(&timed([fork.before.clone(), fork.after.clone()]), &Dynamics::default());
        let error = fork.error(&bridge.pull(&fork.outcomes(), 0.0, 1.0).unwrap());
        assert!(error < 0.08, "σ = {sigma}, noise {noise}: {error}");
    }
}

#[test]
fn types_that_are_well_apart_stay_apart_however_wide_the_whole() {
    for gap in [4.0, 40.0] {
        let centres = [[0.0, 0.0], [gap, 0.0], [2.0 * gap, 0.0], [10.0 * gap, 0.0]];
        let clouds = [1, 2].map(|seed| clusters(&centres, &[200; 4], 0.3, seed).0);
        let is_second = map(&clouds[1], |y| vec![f64::from((y[0] - gap).abs() < gap / 2.0)]);
        let fates = course(&timed(clouds), &Dynamics::default()).pull(&is_second, 0.0, 1.0);
        assert!(fates.unwrap().values()[200..400].iter().all(|&fate| fate > 0.99));
    }
}

/// In N(0, 1), the neighbours of x have the mean x/(1 + h) and the variance h/(1 + h).
#[test]
fn the_default_epsilon_is_that_of_the_local_variance_of_a_normal_law() {
    let cloud =
        |scale: f64, seed| map(&synthetic::normal(500, 1, seed).unwrap(), |z| vec![scale * z[0]]);
    let clouds = [cloud(1.0, 1), cloud(1.0, 2), cloud(2.0, 3)];
    let local = (0..4).fold(0.5 / 2.25, |v: f64, _| {
        let h = 2.25 * v;
        (h / (1.0 + h) + (h / (1.0 + h)).powi(2)) / 2.0
    });
    let [a, b, c] = clouds.each_ref().map(|it| local * Cloud::from(it.clone()).covariance()[0]);
    let course = course(&timed(clouds), &Dynamics::default());
    let epsilons: Vec<f64> = course.bridges().iter().map(|it| it.problem().epsilon()).collect();
    assert_relative(&epsilons, &[1.5 * a.midpoint(b), 1.5 * b.midpoint(c)], 0.08);
}

fn without_growth() -> Dynamics {
    Dynamics { infers_growth: Some(false), ..Dynamics::default() }
}

#[test]
fn matched_paths_have_the_covariance_of_the_bures_geodesic() {
    // The laws commute, so the deviations along their axes change linearly.
    let laws = [([0.0, 0.0], [4.0, 0.0, 0.0, 0.01]), ([3.0, 1.0], [1.0, 0.0, 0.0, 0.09])];
    let clouds =
        (0..2).map(|k| Gaussian::new(&laws[k].0, &laws[k].1).unwrap().sample(20_000, k as u64));
    let course = course(&timed(clouds.map(Result::unwrap)), &without_growth());
    for reverse in [false, true] {
        for time in [0.25, 0.5] {
            let paths = course.sample(&Sampling { reverse, ..Sampling::at(&[time]) }).unwrap();
            let cloud = Cloud::from(paths.positions[0].clone());
            let deviations = cloud.covariance().diagonal().map(f64::sqrt);
            assert_relative(deviations.as_slice(), &[2.0 - time, 0.1 + 0.2 * time], 0.03);
            assert_close(&cloud.mean(), &[3.0 * time, time], 0.05);
        }
    }
    // The bridge itself has the noise ε/4 halfway, and Euler's steps always follow it.
    let noise = course.bridges()[0].problem().epsilon() / 4.0;
    let euler = Sampling { method: Method::Euler { steps: 50 }, ..Sampling::at(&[0.5]) };
    let euler = course.sample(&euler).unwrap().positions.remove(0).into();
    for cloud in [predict(&course, 0.5, Some(Interpolation::Bridge)), euler] {
        assert_relative(&[cloud.covariance()[(1, 1)]], &[noise + 0.025], 0.06);
    }
}

#[test]
fn far_outliers_do_not_widen_the_matched_cloud() {
    let clouds = [[1000.0, 0.0], [0.0, 1000.0]].map(|far| {
        joined(
            &synthetic::normal(500, 2, far[0] as u64).unwrap(),
            &Points::from_rows(&[far]).unwrap(),
        )
    });
    let middle = predict(&course(&timed(clouds), &Dynamics::default()), 0.5, None);
    assert_close(&[share(middle.points(), |x| x[0].abs() < 1.0)], &[0.68], 0.06);
}

#[test]
fn with_fewer_points_than_columns_new_starts_neither_jump_nor_fly_off() {
    let cloud = |seed| synthetic::normal(25, 30, seed).unwrap();
    let course = course(&timed([cloud(1), cloud(2)]), &Dynamics::default());
    for (start, time, most) in [(0.0, 1e-4, 0.01), (0.5, 0.75, 4.0)] {
        let starts = Some(cloud(3).into());
        let sampling = Sampling { starts, start_time: Some(start), ..Sampling::at(&[time]) };
        let moved = course.sample(&sampling).unwrap().positions.remove(0);
        assert!(largest_gap(moved.values(), cloud(3).values()) < most, "from {start}");
    }
}

#[test]
fn a_drift_that_contracts_does_not_collapse_the_matched_cloud() {
    let process = Process { drift: Entries::List(vec![-8.0, 0.0]), ..Process::default() };
    let dynamics = Dynamics { process: Some(Motion::Linear(process)), ..Dynamics::default() };
    let clouds = [1, 2]
        .map(|seed| map(&synthetic::normal(3000, 2, seed).unwrap(), |z| vec![2.0 * z[0], z[1]]));
    let course = course(&timed(clouds), &dynamics);
    for time in [0.2, 0.5] {
        let variances = predict(&course, time, None).covariance().diagonal();
        assert_relative(variances.map(f64::sqrt).as_slice(), &[2.0, 1.0], 0.1);
    }
}

#[test]
fn snapshots_without_a_spread_need_no_epsilon() {
    let clouds: [&[f64]; 5] = [&[0.0, 0.0], &[0.0], &[1.0], &[2.0], &[2.0, 4.0]];
    let snapshots = timed(clouds.map(line));
    for dynamics in [Dynamics::default(), learned(), tuned(&snapshots, &Dynamics::default()).0] {
        let course = course(&snapshots, &dynamics);
        assert_close(
            &[0.5, 2.5].map(|time| predict(&course, time, None).mean()[0]),
            &[0.0, 1.5],
            0.2,
        );
    }
}

#[test]
fn a_given_noise_keeps_the_exact_bridge() {
    let snapshots = simulated(&Simulation::BRANCHING, 100);
    for noise in [Noise::Epsilon(0.1), Noise::Sigma(0.3)] {
        let course = course(&snapshots, &Dynamics { noise, ..Dynamics::default() });
        assert_eq!(predict(&course, 1.5, None), predict(&course, 1.5, Some(Interpolation::Bridge)));
        assert_ne!(
            predict(&course, 1.5, None),
            predict(&course, 1.5, Some(Interpolation::Matched))
        );
    }
}

#[test]
fn every_interpolation_passes_through_the_same_points_without_a_jump() {
    let course = course(&simulated(&Simulation::VORTEX, 200), &Dynamics::default());
    for interpolation in [Interpolation::Matched, Interpolation::Smooth, Interpolation::Geodesic] {
        for reverse in [false, true] {
            let sampling = Sampling {
                interpolation: Some(interpolation),
                start_time: Some(if reverse { 6.0 } else { 0.0 }),
                reverse,
                ..Sampling::at(&[2.0 - 1e-6, 2.0, 2.0 + 1e-6])
            };
            let [before, at, after] = &course.sample(&sampling).unwrap().positions[..] else {
                panic!()
            };
            let snapshot = course.bridges()[2].problem().source().points();
            assert!(at.rows().all(|point| snapshot.rows().any(|own| own == point)));
            assert!(largest_gap(before.values(), at.values()) < 1e-4, "{interpolation}");
            assert!(largest_gap(after.values(), at.values()) < 1e-4, "{interpolation}");
        }
    }
}

#[test]
fn geodesics_bend_towards_where_the_points_lie() {
    // Two long arcs of the unit circle. The chords between them cut inside it.
    let arc = |middle: f64, seed| {
        let at = |z: &[f64]| {
            let (angle, radius) = (middle + 0.4 * z[0], 1.0 + 0.05 * z[1]);
            vec![radius * angle.cos(), radius * angle.sin()]
        };
        map(&synthetic::normal(1000, 2, seed).unwrap(), at)
    };
    let course = course(&timed([arc(-0.6, 1), arc(0.6, 2)]), &without_growth());
    let [straight, bent] = [Interpolation::Smooth, Interpolation::Geodesic]
        .map(|interpolation| predict(&course, 0.5, Some(interpolation)));
    let truth = arc(0.0, 3).into();
    assert!(energy(&bent, &truth) < 0.5 * energy(&straight, &truth));
    assert_close(bent.covariance().as_slice(), straight.covariance().as_slice(), 0.005);
}

fn learned() -> Dynamics {
    Dynamics { process: Some(Motion::Learned), ..Dynamics::default() }
}

#[test]
fn a_learned_process_recovers_a_rotation() {
    let rotation = Simulation {
        start: &[(3.0, 0.3), (0.0, 0.3)],
        velocity: |x, v| v.copy_from_slice(&[-1.2 * x[1], 1.2 * (x[0] - 1.0)]),
        growth: None,
        sigma: 0.1,
        times: &[0.0, 1.0, 2.0, 3.0, 4.0],
    };
    let snapshots = simulated(&rotation, 500);
    let (turning, straight) =
        (course(&snapshots, &learned()), course(&snapshots, &Dynamics::default()));
    let process = turning.bridges()[0].problem().process().unwrap();
    let (Entries::Rows(drift), Entries::List(offset)) = (&process.drift, &process.offset) else {
        panic!()
    };
    assert_close(&drift.concat(), &[0.0, -1.2, 1.2, 0.0], 0.1);
    assert_close(offset, &[0.0, -1.2], 0.1);
    // The circle has the radius 2, and a chord passes its centre at 2 cos 0.6.
    let radius = |course: &Course| {
        let mean = predict(course, 1.5, None).mean();
        (mean[0] - 1.0).hypot(mean[1])
    };
    assert_close(&[radius(&turning), radius(&straight)], &[2.0, 2.0 * 0.6f64.cos()], 0.07);
}

#[test]
fn a_learned_process_follows_a_repressilator_where_brownian_paths_cut_across() {
    let simulation = Simulation::REPRESSILATOR;
    let snapshots = simulated(&simulation, 400);
    // The mean cosine between the true velocity and that of the paths, as they leave each snapshot.
    let agreement = |dynamics: &Dynamics| {
        let (course, mut cosines) = (course(&snapshots, dynamics), Vec::new());
        for &time in &simulation.times[1..8] {
            let sampling =
                Sampling { start_time: Some(time), ..Sampling::at(&[time, time + 0.01]) };
            let positions = course.sample(&sampling).unwrap().positions;
            for (x, next) in positions[0].rows().zip(positions[1].rows()) {
                let mut truth = nalgebra::Vector3::zeros();
                (simulation.velocity)(x, truth.as_mut_slice());
                let step = nalgebra::Vector3::from_fn(|k, _| next[k] - x[k]);
                cosines.push(truth.angle(&step).cos());
            }
        }
        cosines.iter().sum::<f64>() / cosines.len() as f64
    };
    let (ours, brownian) = (agreement(&learned()), agreement(&Dynamics::default()));
    assert!(ours > brownian + 0.1, "{ours}, {brownian}");
    // Each gene is repressed by the one before it, far more than by the one after.
    let course = course(&snapshots, &learned());
    let Entries::Rows(drift) = &course.bridges()[0].problem().process().unwrap().drift else {
        panic!()
    };
    assert!(
        (0..3).all(|k| drift[k][(k + 2) % 3] < drift[k][(k + 1) % 3].min(0.0) - 0.5),
        "{drift:?}"
    );
}

#[test]
fn tuning_predicts_an_unseen_snapshot_of_a_curved_course_better() {
    for simulation in [Simulation::VORTEX, Simulation::PREDATOR_PREY, Simulation::REPRESSILATOR] {
        let mut snapshots = simulated(&simulation, 300);
        let unseen = snapshots.remove(3);
        let [ours, usual] =
            [tuned(&snapshots, &Dynamics::default()).0, Dynamics::default()].map(|it| {
                energy(&predict(&course(&snapshots, &it), unseen.time, None), &unseen.arriving)
            });
        assert!(ours < 0.7 * usual, "{ours}, {usual}");
    }
}

#[test]
fn tuning_keeps_the_default_without_evidence_and_keeps_what_was_given() {
    for seed in 0..5 {
        let moved = |k: u64| {
            map(&synthetic::normal(300, 3, 10 * seed + k).unwrap(), |z| {
                vec![z[0] + k as f64, z[1], z[2]]
            })
        };
        let (chosen, tuning) = tuned(&timed((0..5).map(moved)), &Dynamics::default());
        assert_eq!((chosen, tuning.times), (Dynamics::default(), vec![1.0, 2.0, 3.0]));
    }
    let vortex = simulated(&Simulation::VORTEX, 200);
    let (chosen, tuning) = tuned(&vortex[..3], &Dynamics::default());
    assert!(chosen == Dynamics::default() && tuning.to_string().contains("at least 4 times"));

    let given = Dynamics {
        process: Some(Motion::Brownian),
        relaxation: Some(Relaxation::BALANCED),
        ..Dynamics::default()
    };
    let chosen = tuned(&vortex, &given).0;
    assert_eq!(chosen, Dynamics { interpolation: Some(Interpolation::Smooth), ..given });
}
