//! Assumption (Q) and what follows from it, under the reference dX = −θX dt + Q^½dW on the line.
//!
//! Its kernel is N(Fx, v). Q is chosen so that v is the exact family's T, and that family's source is stretched by 1/F.
//! So g* is known, while the product is only ever told the process.

use std::f64::consts::{E, TAU};

use hermite_bridge::metrics::Slope;
use hermite_bridge::synthetic::ExactBridge;
use hermite_bridge::{
    Bridge, Class, Cloud, Entries, FitOptions, Loss, Points, Problem, Process, Schedule,
};
use rayon::prelude::*;

use crate::setting::{Setting, solve, unit_noise};
use crate::study::{Study, Sweep, theorem_degree};
use crate::support::*;

const THETA: f64 = 0.25;
const HORIZON: f64 = 2.0;
const VARIANCE: f64 = 2.0;

/// F.
fn contraction() -> f64 {
    (-THETA * HORIZON).exp()
}

fn between(source: impl Into<Cloud>, target: impl Into<Cloud>) -> Problem {
    let noise = 2.0 * THETA * VARIANCE / (1.0 - contraction().powi(2));
    let process = Process {
        drift: Entries::Number(-THETA),
        noise: Some(Entries::Number(noise)),
        ..Process::default()
    };
    unit_noise(source, target, HORIZON).under(&process).unwrap()
}

/// The problem whose coupling is that of a Brownian one.
fn stretched(problem: &Problem) -> Problem {
    let starts: Vec<f64> =
        problem.source().points().values().iter().map(|x| x / contraction()).collect();
    between(
        Cloud::weighted(line(&starts), problem.source().weights()).unwrap(),
        problem.target().clone(),
    )
}

/// D of any g, at some starts.
fn d_of(problem: &Problem, log_g: &[f64], starts: &Points) -> Vec<f64> {
    let bridge = Bridge::from_log_potential(problem.clone(), log_g.to_vec()).unwrap();
    exp(&bridge.log_h(starts, 0.0, Schedule::Constant).unwrap())
        .map(|h| h / (TAU * VARIANCE).sqrt())
        .collect()
}

/// q(x, y) for each x.
fn kernel(starts: &Points, y: f64) -> Vec<f64> {
    d_of(&between(line(&[0.0]), line(&[y])), &[0.0], starts)
}

/// The constants of (Q) for |x| ≤ R, from ½|x − y|² − δ² ≤ |Fx − y|² ≤ 2|x − y|² + 2δ², where δ = (1 − F)R.
struct Constants {
    reach: f64,
    /// (c₋, a₋).
    lower: (f64, f64),
    /// (c₊, a₊).
    upper: (f64, f64),
}

fn constants() -> Constants {
    let (reach, peak) =
        (Setting::exact(1).reach() / contraction(), (TAU * VARIANCE).sqrt().recip());
    let shift = ((1.0 - contraction()) * reach).powi(2) / VARIANCE;
    Constants {
        reach,
        lower: (peak * (-shift).exp(), 1.0 / VARIANCE),
        upper: (peak * (shift / 2.0).exp(), 0.25 / VARIANCE),
    }
}

#[test]
fn assumption_q_on_the_whole_space_leaves_out_ornstein_uhlenbeck() {
    // (Q) would keep q(x, x) above c₋ everywhere.
    let [near, far] = [0.0, 30.0].map(|x| kernel(&line(&[x]), x)[0]);
    pin(near, 0.2821);
    pin(far, 0.2821 * (-(30.0 * (1.0 - contraction())).powi(2) / 4.0).exp());
    finding(
        "3 (Q), OU",
        "not met on ℝᵈ",
        format!("q(x, x) is {near:.2} at 0 and {far:.1e} at 30, so no c₋ serves"),
    );
}

#[test]
fn assumption_q_holds_for_ornstein_uhlenbeck_on_the_source() {
    let Constants { reach, lower, upper } = constants();
    let starts = line(&(-200..=200).map(|k| reach * f64::from(k) / 200.0).collect::<Vec<_>>());
    let (mut ratios, mut steepest) = ([0.0f64; 2], 0.0f64);
    for y in (-100..=100).map(|k| f64::from(k) / 10.0) {
        let q = kernel(&starts, y);
        for (x, q) in starts.values().iter().zip(&q) {
            let bound = |(c, a): (f64, f64)| c * (-a * (x - y).powi(2)).exp();
            ratios = [ratios[0].max(bound(lower) / q), ratios[1].max(q / bound(upper))];
        }
        steepest =
            steepest.max(max(q.windows(2).map(|pair| (pair[1] - pair[0]).abs() * 200.0 / reach)));
    }
    ratios.iter().for_each(|&ratio| within(ratio, 0.99, 1.0));
    let slope = steepest / (contraction() / (TAU * E).sqrt() / VARIANCE);
    within(slope, 0.999, 1.0);
    finding(
        "3 (Q), OU",
        CORRECTED,
        format!(
            "For x in the source's ball, with a₋ = 1/v and a₊ = 1/4v, both bounds are reached to {:.3}, and the slope in x to {slope:.3}",
            min(ratios)
        ),
    );
}

#[test]
fn prop_a_1_the_envelopes_hold_under_ornstein_uhlenbeck() {
    let (Constants { reach, lower, upper }, exact, points) =
        (constants(), ExactBridge::example(1), grid(1, 8.0));
    let log_g = solve(&stretched(&Setting::exact(1).problem))
        .plan()
        .unwrap()
        .log_potential(&points)
        .unwrap();
    let error =
        max(log_g.iter().zip(points.rows()).map(|(log, y)| (log - exact.log_potential(y)).abs()));
    assert!(error < 1e-8, "{error}");
    // D lies between c₋exp(−a₋(R + √S)²), by Jensen's inequality with the second moment S of ν_T, and c₊.
    let moment: f64 =
        exact.components.iter().map(|(p, mean)| p * (mean[0] * mean[0] + exact.variance)).sum();
    let least_d = lower.0 * (-lower.1 * (reach + moment.sqrt()).powi(2)).exp();
    let floor = |y: f64| lower.0 / upper.0 * (-2.0 * lower.1 * (reach * reach + y * y)).exp();
    let ceiling = |y: f64| upper.0 / least_d * (upper.1 * (reach * reach - y * y / 2.0)).exp();
    let pairs = || exp(&log_g).zip(points.values());
    let (below, above) =
        (max(pairs().map(|(g, &y)| floor(y) / g)), max(pairs().map(|(g, &y)| g / ceiling(y))));
    within(below, 1e-4, 1.0);
    within(above, 1e-4, 1.0);
    finding(
        "A.1, OU",
        HOLDS,
        format!(
            "g* is recovered to {error:.0e}; the lower envelope reaches {below:.1e} of it, and it {above:.1e} of the upper"
        ),
    );
}

#[test]
fn lemma_b_1_d_and_c_are_lipschitz_under_ornstein_uhlenbeck() {
    let (setting, c_upper) = (Setting::exact(1), constants().upper.0);
    let (problem, class) = (stretched(&setting.problem), setting.theorem_bounds());
    let (starts, target) = (problem.source().points(), problem.target());
    // (B.5), with q ≤ c₊; and D is least for the largest g.
    let masses = target.points().values().iter().zip(target.weights());
    let l_d = c_upper * masses.map(|(z, b)| b * (2.0 * class.decay * z * z).exp()).sum::<f64>()
        / class.floor.powi(2);
    let l_c = c_upper * l_d
        / min(d_of(&problem, &vec![class.ceiling.ln(); target.points().len()], starts)).powi(2);
    let quotient = |of: &dyn Fn(&[f64]) -> Vec<f64>| {
        worst(200, |seeds: (u64, u64)| {
            let [g, h] = [seeds.0, seeds.1]
                .map(|seed| setting.member(class, seed).log_values(setting.nodes()));
            sup_distance(&of(&g), &of(&h)) / sup_distance(&g, &h).max(1e-6)
        })
    };
    let of_d =
        quotient(&|log_g| d_of(&problem, log_g, starts).iter().map(|d| d.ln()).collect()) / l_d;
    let of_c = quotient(&|log_g| {
        Bridge::from_log_potential(problem.clone(), log_g.to_vec())
            .unwrap()
            .plan()
            .unwrap()
            .log_potential(setting.nodes())
            .unwrap()
    });
    within(of_d, 0.05, 1.0);
    within(of_c, 0.8, l_c.min(1.5));
    finding(
        "B.2, B.3, OU",
        HOLDS,
        format!(
            "Quotients of D reach {of_d:.2} of L_{{D,∞}}; those of C reach {of_c:.2}, against {l_c:.1e}"
        ),
    );
}

#[test]
fn theorem_3_2_the_rate_holds_under_ornstein_uhlenbeck() {
    let (study, sizes) = (Study::new(1), [32, 128, 512, 2048]);
    let (setting, truth) =
        (&study.setting, study.setting.solution.plan().unwrap().target_log_potential());
    let errors = |size: usize, draw: u64, is_told: bool| {
        let problem = stretched(&study.sample(
            Sweep::Both,
            size,
            (seed() << 40) + ((size as u64) << 16) + draw,
        ));
        let problem = if is_told {
            problem
        } else {
            unit_noise(problem.source().clone(), problem.target().clone(), HORIZON)
        };
        let options = FitOptions {
            degree: Some(theorem_degree(size)),
            loss: Loss::Squared,
            tolerance: Some(1e-3),
            ..FitOptions::with(Class::Hermite)
        };
        let log_g = problem
            .fit(&options)
            .unwrap()
            .0
            .plan()
            .unwrap()
            .log_potential(setting.nodes())
            .unwrap();
        [setting.risk(&log_g), setting.distance(&log_g, truth)]
    };
    let slopes = |is_told: bool| {
        let all = sizes.map(|size| {
            (0..150).into_par_iter().map(|draw| errors(size, draw, is_told)).collect::<Vec<_>>()
        });
        [0, 1].map(|k| {
            let draws = sizes
                .iter()
                .zip(&all)
                .map(|(&size, draws)| (size as f64, draws.iter().map(|it| it[k]).collect()));
            Slope::of_means(&draws.collect::<Vec<_>>())
        })
    };
    let ([risk, potential], [_, brownian]) = (slopes(true), slopes(false));
    assert!(
        risk.interval(0.95).1 <= -0.7 && potential.interval(0.95).1 <= -0.35,
        "{risk} and {potential}"
    );
    assert!(brownian.interval(0.95).0 > -0.35, "{brownian}");
    finding(
        "3.2, rate, OU",
        HOLDS,
        format!(
            "Slopes in N = M. Risk: {risk}. ‖ĝ − g*‖: {potential}, and {brownian} for a fit that takes the reference to be Brownian"
        ),
    );
}
