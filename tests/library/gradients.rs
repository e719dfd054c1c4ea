//! Every analytic derivative against central differences.

use argmin::core::{CostFunction, Gradient};
use hermite_bridge::fit::{Objective, cold_start};
use hermite_bridge::operator::{LogInterval, Operator};
use hermite_bridge::potential::{HermiteClass, HermiteLimits, LinearClass, LogHermiteClass};
use hermite_bridge::solver::FixedPointGoal;
use hermite_bridge::{Bridge, Cloud, Loss, Points, Problem, Relaxation, Schedule, synthetic};

use crate::support::*;

fn differences(f: impl Fn(Vec<f64>) -> f64, at: &[f64]) -> Vec<f64> {
    let moved = |k: usize, step: f64| {
        let mut point = at.to_vec();
        point[k] += step;
        f(point)
    };
    (0..at.len()).map(|k| (moved(k, 1e-6) - moved(k, -1e-6)) / 2e-6).collect()
}

fn noise(count: usize, seed: u64) -> Vec<f64> {
    synthetic::normal(count, 1, seed).unwrap().into_values()
}

fn weighted_problem() -> Problem {
    let cloud = |count, seed| {
        Cloud::weighted(synthetic::normal(count, 2, seed).unwrap(), &exp(&noise(count, seed + 10)))
            .unwrap()
    };
    Problem::with_epsilon(cloud(23, 1), cloud(31, 2), 2.0).unwrap()
}

/// An interval that cuts off the three highest and the three lowest values.
fn inner_interval(values: &[f64]) -> LogInterval {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let between = |k: usize| sorted[k].midpoint(sorted[k + 1]);
    LogInterval { low: between(2), high: between(sorted.len() - 4) }
}

#[test]
fn the_operator_and_the_risks_in_log_g() {
    for (source, target) in [(1.0, 1.0), (0.9, 1.0), (1.0, 0.7), (0.6, 0.8)] {
        assert_derivatives_in_log_g(
            &weighted_problem().unbalanced(Relaxation { source, target }).unwrap(),
        );
    }
}

fn assert_derivatives_in_log_g(problem: &Problem) {
    let (operator, log_g) = (Operator::new(problem, 0.0), noise(31, 3));
    for interval in
        [LogInterval::ALL, inner_interval(&operator.apply(log_g.clone()).unwrap().log_d)]
    {
        let transform = operator.apply_clipped(log_g.clone(), interval).unwrap();
        // No class that has the semi-dual clips D.
        let dual = (interval == LogInterval::ALL).then_some(Loss::Dual);
        for loss in [Loss::Log, Loss::Squared].into_iter().chain(dual) {
            let numeric = differences(
                |u| loss.risk(&operator, &operator.apply_clipped(u, interval).unwrap()),
                &log_g,
            );
            assert_close(&loss.gradient(&operator, &transform).unwrap(), &numeric, 1e-8);
        }
        let identity =
            Points::new(31, (0..31 * 31).map(|k| f64::from(k % 32 == 0)).collect()).unwrap();
        for (j, row) in operator.derivative(&transform, &identity).unwrap().rows().enumerate() {
            assert_close(
                row,
                &differences(|u| operator.apply_clipped(u, interval).unwrap().log_c[j], &log_g),
                1e-8,
            );
        }
    }
}

#[test]
fn the_risks_in_the_coefficients_of_each_class() {
    let problem = weighted_problem();
    let operator = Operator::new(&problem, 0.0);
    let solved = operator.fixed_point(FixedPointGoal::default(), None, &|_, _| Ok(())).unwrap();
    let loose = HermiteLimits::around(&problem, &solved.transform.log_d);
    let polynomials = LogHermiteClass::new(&problem, 3);
    let functions = HermiteClass::new(&problem, 3, loose.clone());
    let start = |class: &dyn LinearClass| cold_start(class, problem.target().weights()).unwrap();

    let member = Objective { class: &functions, operator: &operator, loss: Loss::Log }
        .member(start(&functions))
        .unwrap();
    let mut tight = HermiteLimits { d_interval: inner_interval(&member.transform.log_d), ..loose };
    let LogInterval { low, high } = inner_interval(&member.values.log_g);
    (tight.envelope.log_floor, tight.envelope.decay, tight.envelope.log_ceiling) = (low, 0.0, high);
    let clipping = HermiteClass::new(&problem, 3, tight);

    let cases: [(&dyn LinearClass, _, _); 3] = [
        (&polynomials, noise(10, 4).iter().map(|c| c / 5.0).collect(), false),
        (&functions, start(&functions), false),
        (&clipping, start(&functions), true),
    ];
    for (class, coefficients, clips) in cases {
        for loss in [Loss::Log, Loss::Squared] {
            let objective = Objective { class, operator: &operator, loss };
            let member = objective.member(coefficients.clone()).unwrap();
            assert!(
                !clips
                    || (member.values.clipped.contains(&true)
                        && member.transform.clipped().count() > 0)
            );
            let numeric = differences(|c| objective.cost(&c).unwrap(), &coefficients);
            let analytic = objective.gradient(&coefficients).unwrap();
            approx::assert_relative_eq!(
                &analytic[..],
                &numeric[..],
                epsilon = 1e-8,
                max_relative = 1e-6
            );
        }
    }
}

#[test]
fn the_drift_is_the_gradient_of_log_h_under_both_schedules() {
    let problem = weighted_problem();
    let (log_g, target) = (noise(31, 3), problem.target().clone());
    let bridge = Bridge::from_log_potential(problem, log_g.clone()).unwrap();
    let (time, point) = (0.4, [0.3, -0.8]);
    let cosine = |t: f64| 4.0 * (std::f64::consts::FRAC_PI_2 * t).cos().powi(2);
    let integral: f64 =
        (0..100_000).map(|k| cosine(time + 0.6 * (f64::from(k) + 0.5) / 1e5) * 0.6 / 1e5).sum();
    for (schedule, rate, ahead) in
        [(Schedule::Constant, 2.0, 1.2), (Schedule::Cosine, cosine(time), integral)]
    {
        let scaled_log_h = |x: Vec<f64>| {
            let terms =
                target.points().rows().zip(target.weights()).zip(&log_g).map(|((y, b), log_g)| {
                    b * (-log_g - ((x[0] - y[0]).powi(2) + (x[1] - y[1]).powi(2)) / (2.0 * ahead))
                        .exp()
                });
            rate * terms.sum::<f64>().ln()
        };
        let drift = bridge.drift(&Points::from_rows(&[point]).unwrap(), time, schedule).unwrap();
        assert_close(drift.values(), &differences(scaled_log_h, &point), 1e-8);
    }
}
