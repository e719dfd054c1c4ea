//! Each class and each sampler recovers the bridge between two Gaussians.

use hermite_bridge::hermite::Quadrature;
use hermite_bridge::synthetic::{Gaussian, GaussianBridge};
use hermite_bridge::{
    Bridge, Class, Cloud, Diffusion, Method, Points, Problem, Sampling, Schedule,
};

use crate::support::*;

const HORIZON: f64 = 1.5;
const PATHS: usize = 30_000;

/// The laws are given by quadrature, so that no sampling error hides a fault.
fn setting() -> (Problem, GaussianBridge) {
    let source = Gaussian::new(&[0.3, -0.2], &[1.0, 0.3, 0.3, 0.6]).unwrap();
    let target = Gaussian::new(&[1.0, 0.5], &[0.5, -0.1, -0.1, 0.35]).unwrap();
    let cloud = |law: &Gaussian, reach: f64| {
        let sides: Vec<_> = law.mean().iter().map(|m| (m - reach, m + reach)).collect();
        Quadrature::on_box(&sides, 30).cloud(|x| law.log_density(x).exp()).unwrap()
    };
    let diffusion = Diffusion::from_sigma(1.0, HORIZON).unwrap();
    let problem =
        Problem::with_diffusion(cloud(&source, 5.5), cloud(&target, 3.8), diffusion).unwrap();
    (problem, GaussianBridge::new(source, target, HORIZON))
}

fn bridges(problem: &Problem) -> [Bridge; 4] {
    [Class::Hermite, Class::LogHermite, Class::Mlp, Class::Sinkhorn]
        .map(|class| fit_to(problem, class, 1e-4))
}

/// Five standard errors of a mean or a covariance of variables with variance near 1.
#[track_caller]
fn assert_law(points: &Points, law: &Gaussian) {
    let (cloud, error) = (Cloud::from(points.clone()), 5.0 / (PATHS as f64).sqrt());
    assert_close(&cloud.mean(), law.mean(), error);
    assert_close(cloud.covariance().as_slice(), law.covariance().as_slice(), error * 2f64.sqrt());
}

#[test]
fn every_class_recovers_the_potential_and_the_drift() {
    let (problem, exact) = setting();
    let probes = Points::from_rows(&[[1.0, 0.5], [0.0, 0.0], [1.6, -0.3], [0.4, 1.2]]).unwrap();
    for bridge in bridges(&problem) {
        let log_g = bridge.plan().unwrap().log_potential(&probes).unwrap();
        let gaps: Vec<f64> =
            probes.rows().zip(log_g).map(|(y, log)| log - exact.log_potential(y)).collect();
        assert_close(&gaps, &[gaps[0]; 4], 1e-3);
        for time in [0.0, 0.6, 1.1] {
            let expected: Vec<f64> = probes.rows().flat_map(|x| exact.drift(x, time)).collect();
            assert_close(
                bridge.drift(&probes, time, Schedule::Constant).unwrap().values(),
                &expected,
                1e-3,
            );
        }
    }
}

#[test]
fn every_class_and_sampler_recovers_the_marginals_and_the_coupling() {
    let (problem, exact) = setting();
    for (seed, bridge) in bridges(&problem).iter().enumerate() {
        for method in [Method::Exact, Method::Euler { steps: 100 }] {
            let sampling = Sampling {
                count: Some(PATHS),
                method,
                seed: seed as u64,
                ..Sampling::at(&[0.0, 0.6, HORIZON])
            };
            let [starts, middles, ends] = &bridge.sample(&sampling).unwrap().positions[..] else {
                panic!()
            };
            assert_law(middles, &exact.marginal(0.6));
            assert_law(ends, &exact.marginal(HORIZON));
            let pairs = starts.rows().zip(ends.rows()).flat_map(|(x, y)| [x, y].concat());
            let covariance = Cloud::from(Points::new(4, pairs.collect()).unwrap()).covariance();
            let cross = covariance.view((0, 2), (2, 2)).clone_owned();
            assert_close(cross.as_slice(), exact.cross_covariance().as_slice(), 0.02);
        }
    }
}

#[test]
fn both_schedules_and_directions_follow_the_variance_spent() {
    let (problem, exact) = setting();
    let bridge = fit_to(&problem, Class::Sinkhorn, 1e-4);
    let spent = 0.6 + HORIZON * (0.4 * std::f64::consts::PI).sin() / std::f64::consts::PI;
    for (schedule, equivalent_time) in [(Schedule::Constant, 0.6), (Schedule::Cosine, spent)] {
        for method in [Method::Exact, Method::Euler { steps: 100 }] {
            for reverse in [false, true] {
                let sampling = Sampling {
                    count: Some(PATHS),
                    method,
                    schedule,
                    reverse,
                    ..Sampling::at(&[HORIZON, 0.6, 0.0])
                };
                let positions = bridge.sample(&sampling).unwrap().positions;
                for (points, time) in positions.iter().zip([HORIZON, equivalent_time, 0.0]) {
                    assert_law(points, &exact.marginal(time));
                }
            }
        }
    }
}
