//! Linear reference processes, against the closed form between Gaussians.

use hermite_bridge::hermite::Quadrature;
use hermite_bridge::synthetic::{self, Gaussian};
use hermite_bridge::{
    Bridge, Class, Cloud, Diffusion, Entries, FitOptions, Method, Points, Problem, Process,
    Sampling, Schedule,
};
use nalgebra::{Matrix2, Vector2};

use crate::support::*;

const HORIZON: f64 = 1.5;
const PATHS: usize = 30_000;

/// A shear, so not normal: AAᵀ ≠ AᵀA.
const DRIFT: Matrix2<f64> = Matrix2::new(-0.2, 0.9, -0.1, -0.5);
const OFFSET: Vector2<f64> = Vector2::new(0.4, -0.3);
const NOISE: Matrix2<f64> = Matrix2::new(0.9, 0.3, 0.3, 0.7);

fn process() -> Process {
    let rows = |it: Matrix2<f64>| Entries::Rows(vec![vec![it.m11, it.m12], vec![it.m21, it.m22]]);
    Process {
        drift: rows(DRIFT),
        offset: Entries::List(OFFSET.as_slice().to_vec()),
        noise: Some(rows(NOISE)),
    }
}

/// F, c and C of the transition law, from 2²⁴ of Euler's steps.
fn transition(time: f64) -> (Matrix2<f64>, Vector2<f64>, Matrix2<f64>) {
    let step = time / 2f64.powi(24);
    let short = (Matrix2::identity() + DRIFT * step, OFFSET * step, NOISE * step);
    (0..24).fold(short, |(f, c, v), _| (f * f, f * c + c, f * v * f.transpose() + v))
}

#[derive(Clone, Copy)]
struct Law(Vector2<f64>, Matrix2<f64>);

const SOURCE: Law = Law(Vector2::new(0.3, -0.2), Matrix2::new(1.0, 0.3, 0.3, 0.6));
const TARGET: Law = Law(Vector2::new(1.0, 0.5), Matrix2::new(0.5, -0.1, -0.1, 0.35));

impl Law {
    fn gaussian(self) -> Gaussian {
        Gaussian::new(self.0.as_slice(), self.1.symmetric_part().as_slice()).unwrap()
    }

    /// By quadrature, so that no sampling error hides a fault.
    fn cloud(self) -> Cloud {
        let side = |k: usize| [-5.5, 5.5].map(|z| self.0[k] + z * self.1[(k, k)].sqrt()).into();
        let law = self.gaussian();
        Quadrature::on_box(&[side(0), side(1)], 30).cloud(|x| law.log_density(x).exp()).unwrap()
    }

    fn after(self, time: f64) -> Self {
        let (f, c, v) = transition(time);
        Self(f * self.0 + c, f * self.1 * f.transpose() + v)
    }

    /// To five standard errors.
    #[track_caller]
    fn assert_is_of(self, points: &Points) {
        let (cloud, error) = (Cloud::from(points.clone()), 5.0 / (PATHS as f64).sqrt());
        let variance = self.1.diagonal().max();
        assert_close(&cloud.mean(), self.0.as_slice(), error * variance.sqrt());
        let covariance = cloud.covariance();
        assert_close(covariance.as_slice(), self.1.as_slice(), error * 2f64.sqrt() * variance);
    }
}

fn inverse(matrix: Matrix2<f64>) -> Matrix2<f64> {
    matrix.try_inverse().unwrap()
}

/// Cov(X, Y) of the bridge. Its precision is [[P, −B], [−Bᵀ, R]] with B = FᵀC⁻¹, and Sinkhorn's
/// iteration sets P and R.
fn cross_covariance() -> Matrix2<f64> {
    let (f, _, v) = transition(HORIZON);
    let (b, mut p) = (f.transpose() * inverse(v), inverse(SOURCE.1));
    for _ in 0..200 {
        let r = inverse(TARGET.1) + b.transpose() * inverse(p) * b;
        p = inverse(SOURCE.1) + b * inverse(r) * b.transpose();
    }
    inverse(p) * b * TARGET.1
}

/// The free process, corrected by regression on what its end differs from the bridge's.
fn marginal(time: f64) -> Law {
    let ((f, c, v), (early, offset, spread)) = (transition(HORIZON), transition(time));
    let late = transition(HORIZON - time).0;
    let gain = spread * late.transpose() * inverse(v);
    let own = early - gain * f;
    let mixed = own * cross_covariance() * gain.transpose();
    Law(
        own * SOURCE.0 + offset + gain * (TARGET.0 - c),
        own * SOURCE.1 * own.transpose()
            + gain * TARGET.1 * gain.transpose()
            + (mixed + mixed.transpose())
            + (spread - gain * late * spread),
    )
}

fn problem(source: impl Into<Cloud>, target: impl Into<Cloud>, process: &Process) -> Problem {
    let diffusion = Diffusion::new(HORIZON, HORIZON).unwrap();
    Problem::with_diffusion(source, target, diffusion).unwrap().under(process).unwrap()
}

fn bridges() -> Vec<Bridge> {
    let exact = problem(SOURCE.cloud(), TARGET.cloud(), &process());
    [Class::Hermite, Class::LogHermite, Class::Mlp, Class::Sinkhorn]
        .map(|class| fit_to(&exact, class, 1e-4))
        .into()
}

/// A mixture learns from samples, so these are many.
fn mixture() -> Bridge {
    let [source, target] =
        [(SOURCE, 1), (TARGET, 2)].map(|(law, seed)| law.gaussian().sample(400_000, seed).unwrap());
    fit(&problem(source, target, &process()), Class::Mixture)
}

fn probes() -> Points {
    Points::from_rows(&[[1.0, 0.5], [0.0, 0.0], [1.6, -0.3], [-0.4, -0.8]]).unwrap()
}

#[test]
fn every_class_has_the_mean_ends_and_the_drift_of_the_closed_form() {
    let (f, c, v) = transition(HORIZON);
    let slope = cross_covariance().transpose() * inverse(SOURCE.1);
    let end = |x: &[f64]| TARGET.0 + slope * (Vector2::from_row_slice(x) - SOURCE.0);
    let drift = |point: &[f64]| {
        let x = Vector2::from_row_slice(point);
        DRIFT * x + OFFSET + NOISE * f.transpose() * inverse(v) * (end(point) - f * x - c)
    };
    let [ends, drifts] = [&end as &dyn Fn(&[f64]) -> Vector2<f64>, &drift]
        .map(|of| map(&probes(), |x| of(x).as_slice().to_vec()));
    for (bridge, tolerance) in bridges().into_iter().map(|it| (it, 1e-3)).chain([(mixture(), 0.01)])
    {
        let ours = bridge.destination(&probes(), 0.0, Schedule::Constant).unwrap();
        assert_close(ours.values(), ends.values(), tolerance);
        let ours = bridge.drift(&probes(), 0.0, Schedule::Constant).unwrap();
        assert_close(ours.values(), drifts.values(), tolerance);
    }
}

#[test]
fn every_class_sampler_and_direction_has_the_marginals_and_the_coupling_of_the_closed_form() {
    for (k, bridge) in bridges().into_iter().chain([mixture()]).enumerate() {
        // The way back is the same for all the classes that end on the target's points.
        for reverse in [false, true].into_iter().take(if k < 3 { 1 } else { 2 }) {
            for method in [Method::Exact, Method::Euler { steps: 100 }] {
                let times = [0.0, 0.6, 1.2, HORIZON];
                let sampling =
                    Sampling { count: Some(PATHS), method, reverse, ..Sampling::at(&times) };
                let positions = bridge.sample(&sampling).unwrap().positions;
                times.iter().zip(&positions).for_each(|(&t, at)| marginal(t).assert_is_of(at));
                let pairs = positions[0].rows().zip(positions[3].rows());
                let pairs = Points::new(4, pairs.flat_map(|(x, y)| [x, y].concat()).collect());
                let covariance = Cloud::from(pairs.unwrap()).covariance();
                let cross = covariance.view((0, 2), (2, 2)).clone_owned();
                assert_close(cross.as_slice(), cross_covariance().as_slice(), 0.02);
            }
        }
    }
}

#[test]
fn a_process_bridged_between_its_own_marginals_is_itself() {
    let own = problem(SOURCE.cloud(), SOURCE.after(HORIZON).cloud(), &process());
    let bridge = fit_to(&own, Class::Sinkhorn, 1e-5);
    let free = map(&probes(), |x| (DRIFT * Vector2::from_row_slice(x) + OFFSET).as_slice().into());
    for time in [0.0, 0.4, 0.7] {
        let drift = bridge.drift(&probes(), time, Schedule::Constant).unwrap();
        assert_close(drift.values(), free.values(), 2e-3);
    }
    let sampling = Sampling { count: Some(PATHS), ..Sampling::at(&[0.6]) };
    SOURCE.after(0.6).assert_is_of(&bridge.sample(&sampling).unwrap().positions[0]);
}

#[test]
fn a_process_without_drift_is_brownian_motion() {
    let brownian = swiss_roll_problem(200, 0.3);
    let noise = Process { noise: Some(Entries::Number(0.3)), ..Process::default() };
    let expected = fit_to(&brownian, Class::Sinkhorn, 1e-9);
    for process in [Process::default(), noise] {
        let bridge = fit_to(&brownian.clone().under(&process).unwrap(), Class::Sinkhorn, 1e-9);
        for schedule in [Schedule::Constant, Schedule::Cosine] {
            let [ours, theirs] =
                [&bridge, &expected].map(|it| it.drift(&probes(), 0.4, schedule).unwrap());
            assert_close(ours.values(), theirs.values(), 1e-6);
        }
    }
}

#[test]
fn a_strong_pull_forgets_the_start() {
    let process = Process { drift: Entries::Number(-1e4), ..Process::default() };
    let [source, target] = [1, 2].map(|seed| synthetic::normal(100, 2, seed).unwrap());
    let mean = Cloud::from(target.clone()).mean();
    let bridge = problem(source, target, &process).fit(&FitOptions::default()).unwrap().0;
    let ends = bridge.destination(&probes(), 0.0, Schedule::Constant).unwrap();
    assert_close(ends.values(), &mean.repeat(4), 0.01);
    for reverse in [false, true] {
        let middle = bridge.sample(&Sampling { reverse, ..Sampling::at(&[0.7]) }).unwrap();
        // The stationary deviation is √(1/20,000).
        assert!(middle.positions[0].values().iter().all(|x| x.abs() < 0.04));
    }
}

#[test]
fn a_process_that_does_not_suit_is_refused_with_its_cause() {
    for (json, cause) in [
        (r#"{"noise": [[1, 1], [1, 1]]}"#, "singular"),
        (r#"{"noise": [1, 0]}"#, "singular"),
        (r#"{"noise": -1}"#, "negative"),
        (r#"{"noise": [[1, 0], [0.5, 1]]}"#, "symmetric"),
        (r#"{"drift": [[1, 0, 0], [0, 1, 0]]}"#, "drift is 2 × 3, but must be 2 × 2"),
        (r#"{"drift": [[1, 0], [0]]}"#, "unequal length"),
        (r#"{"offset": [1, 2, 3]}"#, "offset is a list of 3"),
        (r#"{"drift": 5000}"#, "too far"),
    ] {
        let error = swiss_roll_problem(10, 1.0).under(&serde_json::from_str(json).unwrap());
        let message = error.unwrap_err().to_string();
        assert!(message.contains(cause), "{json}: {message}");
    }
}
