//! Beyond the paper: the Hermite density, and the standard errors of both convex classes.

use hermite_bridge::hermite::{Quadrature, hermite_function};
use hermite_bridge::metrics::Slope;
use hermite_bridge::synthetic::{LogFactor, SmoothBridge, normal};
use hermite_bridge::workflow::Coefficients;
use hermite_bridge::{Class, FitOptions, Model, Problem, Schedule};
use rayon::prelude::*;

use crate::support::*;

fn quartic(y: f64) -> f64 {
    0.5 * y - y.powi(4) / 4.0
}

fn on_the_line(log: fn(f64) -> f64) -> SmoothBridge {
    SmoothBridge::new(&[LogFactor::Line(log)], 1.0, 0).unwrap()
}

fn fit(problem: &Problem, class: Class, degree: Option<usize>) -> Model {
    let (bridge, report) = problem.fit(&FitOptions { degree, ..FitOptions::with(class) }).unwrap();
    Model::new(bridge, report)
}

/// hₙ(z), as the ratio of two Hermite functions.
fn polynomial(order: usize, z: f64) -> f64 {
    let [own, first] = [order, 0].map(|n| hermite_function(n, z / 2f64.sqrt()).value());
    own / first
}

fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    statrs::statistics::Statistics::mean(values)
}

#[test]
fn the_loss_of_a_hermite_density_is_convex_and_the_fit_is_its_minimum() {
    let problem = on_the_line(quartic).problem([1000; 2], seed()).unwrap();
    let model = fit(&problem, Class::HermiteDensity, Some(6));
    let Coefficients { values, centre, whitening, .. } =
        Coefficients::of(&model).unwrap().remove(0);
    let [starts, ends] = [problem.source(), problem.target()].map(|it| it.points().values());
    let margin = 1.5 / whitening[0][0].abs();
    let rule =
        Quadrature::on_box(&[(min(ends.to_vec()) - margin, max(ends.to_vec()) + margin)], 120);
    let loss = |coefficients: &[f64]| {
        let log = |y: f64| -> f64 {
            (1..)
                .zip(coefficients)
                .map(|(n, c)| c * polynomial(n, whitening[0][0] * (y - centre[0])))
                .sum()
        };
        let nodes = Vec::from_iter(
            rule.nodes.values().iter().zip(&rule.weights).map(|(&y, w)| (y, w.ln() + log(y))),
        );
        let d =
            |x: f64| nodes.iter().map(|(y, log)| (log - (x - y).powi(2) / 2.0).exp()).sum::<f64>();
        mean(starts.iter().map(|&x| (d(x) / std::f64::consts::TAU.sqrt()).ln()))
            - mean(ends.iter().map(|&y| log(y)))
    };
    let least = loss(&values);
    approx::assert_abs_diff_eq!(least, model.reports()[0].risk, epsilon = 1e-3);
    let (mut bend, mut gain) = (f64::INFINITY, 0.0_f64);
    for direction in normal(20, 6, seed()).unwrap().rows() {
        let at = |step: f64| {
            loss(&Vec::from_iter(values.iter().zip(direction).map(|(c, d)| c + step * d)))
        };
        let along = [-0.09, -0.06, -0.03, 0.0, 0.03, 0.06, 0.09].map(at);
        bend = bend.min(min(along.array_windows().map(|[a, b, c]| a + c - 2.0 * b)));
        gain = gain.max(least - min(along));
    }
    // The pseudo-points hold the fit off the minimum, by less than sampling does: 6 coefficients over 1,000 points.
    assert!(bend > 0.0 && gain < 6e-3, "{bend} and {gain}");
    let text = format!(
        "On 20 lines through the fit, second differences are at least {bend:.1e}, and no point is lower by over {gain:.1e}"
    );
    finding("Hermite density, convexity", HOLDS, text);
}

#[test]
fn the_drift_of_a_hermite_density_has_the_parametric_rate() {
    let known = on_the_line(quartic);
    let places = known.positions(200, 0.9, seed()).unwrap();
    let (truth, whole) = (known.drift(&places, 0.9), known.problem([40_000; 2], seed()).unwrap());
    let slopes = [0, 1].map(|side| {
        let error = |size: usize, draw: u64| {
            let own =
                known.problem([size; 2], (seed() << 32) + ((size as u64) << 16) + draw).unwrap();
            let [source, target] = if side == 0 {
                [own.source(), whole.target()]
            } else {
                [whole.source(), own.target()]
            };
            let problem = Problem::with_epsilon(source.clone(), target.clone(), 1.0).unwrap();
            let drift = fit(&problem, Class::HermiteDensity, Some(4))
                .bridge()
                .drift(&places, 0.9, Schedule::Constant)
                .unwrap();
            mean(drift.values().iter().zip(truth.values()).map(|(a, b)| (a - b).powi(2))).sqrt()
        };
        let sizes = [[25, 50, 100, 200], [200, 400, 800, 1600]][side];
        Slope::of_means(&sizes.map(|size| {
            (size as f64, (0..32).into_par_iter().map(|draw| error(size, draw)).collect())
        }))
    });
    for slope in &slopes {
        assert!(slope.interval(0.95).1 <= -0.25 && slope.interval(0.95).0 >= -0.85, "{slope}");
    }
    finding(
        "Hermite density, rate",
        HOLDS,
        format!(
            "The slope of the drift's error at t = 0.9 is {} in N, and {} in M",
            slopes[0], slopes[1]
        ),
    );
}

/// For each coefficient, the share of some fits whose 95% interval holds that of the `truth` in their basis.
fn coverage(
    known: &SmoothBridge,
    (class, degree): (Class, usize),
    truth: fn(f64) -> f64,
) -> Vec<f64> {
    let rule = Quadrature::on_space(&[0.0], 2f64.sqrt(), 8);
    let holds = |draw: u64| {
        let model =
            fit(&known.problem([2000; 2], (seed() << 32) + draw).unwrap(), class, Some(degree));
        let own = Coefficients::of(&model).unwrap().remove(0);
        let holds = |(k, error): (usize, &f64)| {
            let term = |z: &[f64]| {
                let density = (-z[0] * z[0] / 2.0).exp() / std::f64::consts::TAU.sqrt();
                density
                    * polynomial(own.indices[k][0], z[0])
                    * truth(own.centre[0] + z[0] / own.whitening[0][0])
            };
            f64::from((own.values[k] - rule.integrate(term)).abs() < 1.96 * error)
        };
        own.standard_errors.iter().flatten().enumerate().map(holds).collect()
    };
    let all: Vec<Vec<f64>> = (0..300).into_par_iter().map(holds).collect();
    (0..all[0].len()).map(|k| mean(all.iter().map(|it| it[k]))).collect()
}

#[test]
fn the_intervals_of_the_coefficients_cover() {
    let density = coverage(&on_the_line(quartic), (Class::HermiteDensity, 4), quartic);
    // Under ν = exp(−2y²) the target is N(0, 0.24), and 1/g has the mean one.
    let log_g = |y: f64| 2.0 * y * y - y * y / 0.48 - 0.96f64.ln() / 2.0;
    let log_hermite = coverage(&on_the_line(|y| -2.0 * y * y), (Class::LogHermite, 2), log_g);
    assert_eq!([density.len(), log_hermite.len()], [4, 3]);
    density.iter().chain(&log_hermite).for_each(|&share| within(share, 0.9, 0.99));
    let text = format!(
        "Over 300 samples, 95% intervals hold {density:.2?} of each; for `log-hermite`, {log_hermite:.2?}"
    );
    finding("Hermite density, coefficients", HOLDS, text);
}

#[test]
fn the_intervals_of_the_drift_cover_after_the_degree_is_chosen() {
    let known = on_the_line(|y| 1.3 * y - y.exp());
    let covered = |draw: u64| {
        let draw = (seed() << 32) + draw;
        let model = fit(&known.problem([2000; 2], draw).unwrap(), Class::HermiteDensity, None);
        [0.0, 0.9].map(|time| {
            let (places, bridge) = (known.positions(50, time, draw).unwrap(), model.bridge());
            let (own, truth) = (
                bridge.drift(&places, time, Schedule::Constant).unwrap(),
                known.drift(&places, time),
            );
            let errors = bridge.drift_errors(&places, time, Schedule::Constant).unwrap();
            mean((0..50).map(|i| {
                f64::from((own.row(i)[0] - truth.row(i)[0]).abs() < 1.96 * errors.row(i)[0])
            }))
        })
    };
    let all: Vec<[f64; 2]> = (0..200).into_par_iter().map(covered).collect();
    let [early, late] = [0, 1].map(|k| mean(all.iter().map(|it| it[k])));
    [early, late].into_iter().for_each(|share| within(share, 0.9, 0.98));
    let text = format!(
        "For a skewed law outside the class, 95% intervals hold {early:.2} at t = 0 and {late:.2} at t = 0.9"
    );
    finding("Hermite density, drift", HOLDS, text);
}
