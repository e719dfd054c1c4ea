//! Any finite input ends in an answer that a plain loop verifies, or in a refusal that is due.

use std::cell::Cell;

use hermite_bridge::{
    Bridge, Class, Cloud, Error, FitOptions, Loss, Method, Points, Problem, Relaxation, Sampling,
    Schedule, Training,
};
use quickcheck::{Arbitrary, Gen};

use crate::support::*;

/// Points and weights of wildly different sizes, with ties.
#[derive(Clone, Debug)]
struct Wild<const MANY: bool> {
    dim: usize,
    /// The source, the target and some probes. A row holds a weight, and then a point.
    clouds: [Vec<Vec<f64>>; 3],
    epsilon: Option<f64>,
    relaxation: Relaxation,
    options: FitOptions,
    reverse: bool,
}

fn pick<T: Copy>(generator: &mut Gen, choices: &[T]) -> T {
    *generator.choose(choices).unwrap()
}

fn uniform(generator: &mut Gen) -> f64 {
    (0..4).fold(0.5, |sum, _| (sum + f64::from(pick(generator, &[0, 1, 2, 3, 4, 5, 6, 7]))) / 8.0)
}

fn rows(generator: &mut Gen, counts: &[usize], dim: usize, scale: f64) -> Vec<Vec<f64>> {
    let (tails, offset) =
        (pick(generator, &[0.0, 0.0, 2.0, 12.0]), pick(generator, &[0.0, 0.0, 30.0, 1e6]));
    let (count, decades) = (pick(generator, counts), pick(generator, &[0.0, 0.0, 3.0, 300.0]));
    let mut cell = |column: usize| match (column, uniform(generator)) {
        (0, level) => 10f64.powf(-decades * level),
        (_, ..0.2) => scale * offset,
        _ => {
            scale
                * (offset
                    + (2.0 * uniform(generator) - 1.0) * 10f64.powf(tails * uniform(generator)))
        }
    };
    (0..count).map(|_| (0..=dim).map(&mut cell).collect()).collect()
}

impl<const MANY: bool> Arbitrary for Wild<MANY> {
    fn arbitrary(generator: &mut Gen) -> Self {
        let (dim, scale) =
            (pick(generator, &[1, 2, 3, 4]), pick(generator, &[1.0, 1.0, 1e-40, 1e30]));
        let few: &[usize] = &[1, 2, 3, 8, 40];
        let counts = if MANY { &[200, 300] } else { few };
        let clouds = [counts, counts, few].map(|counts| rows(generator, counts, dim, scale));
        let epsilon = scale * scale * 10f64.powf(16.0 * uniform(generator) - 8.0);
        let potential =
            pick(generator, &[&CLASSES[..], &[Class::Auto, Class::Sinkhorn, Class::Mlp]].concat());
        let has_degree = !matches!(potential, Class::Sinkhorn | Class::Mlp);
        let degree = pick(generator, &[None, None, Some(0), Some(3)]).filter(|_| has_degree);
        let may_relax = matches!(potential, Class::Auto | Class::Sinkhorn) && degree.is_none();
        let taus: &[f64] = if may_relax { &[1.0, 1.0, 0.99, 0.3] } else { &[1.0] };
        let losses: &[Loss] = if potential == Class::Mlp {
            &[Loss::Log]
        } else {
            &[Loss::Log, Loss::Log, Loss::Squared]
        };
        let training = (potential == Class::Mlp).then_some(Training {
            steps: 5,
            width: 5,
            ..Training::default()
        });
        Self {
            dim,
            clouds,
            epsilon: pick(generator, &[None, Some(epsilon)]),
            relaxation: Relaxation { source: pick(generator, taus), target: pick(generator, taus) },
            options: FitOptions {
                potential,
                training,
                degree,
                loss: pick(generator, losses),
                ..FitOptions::default()
            },
            reverse: bool::arbitrary(generator),
        }
    }

    /// Leaves out half of a cloud, or one point of a small one.
    fn shrink(&self) -> Box<dyn Iterator<Item = Self>> {
        let mut smaller = Vec::new();
        for (side, cloud) in self.clouds.iter().enumerate().filter(|(_, cloud)| cloud.len() > 1) {
            let size = if cloud.len() > 10 { cloud.len() / 2 } else { 1 };
            for first in (0..=cloud.len() - size).step_by(size) {
                let mut case = self.clone();
                case.clouds[side].drain(first..first + size);
                smaller.push(case);
            }
        }
        Box::new(smaller.into_iter())
    }
}

/// The L1 distance from the plan's target marginal to the weights that its fixed point asks for.
/// The plan is ∝ aᵢbⱼ q/(D^τₛ g), and those weights are ∝ bⱼ g^(1/τₜ − 1).
fn plain_marginal_error(bridge: &Bridge) -> f64 {
    let (problem, log_g) = (bridge.problem(), bridge.plan().unwrap().target_log_potential());
    let (source, target, tau) = (problem.source(), problem.target(), problem.relaxation());
    let softmax = |logs: Vec<f64>| {
        let top = logs.iter().copied().fold(f64::MIN, f64::max);
        let total: f64 = logs.iter().map(|log| (log - top).exp()).sum();
        (logs.iter().map(|log| (log - top).exp() / total).collect::<Vec<f64>>(), top + total.ln())
    };
    let row = |x: &[f64]| {
        let square = |y: &[f64]| x.iter().zip(y).map(|(x, y)| (x - y).powi(2)).sum::<f64>();
        let terms = target.points().rows().zip(target.weights()).zip(log_g);
        softmax(
            terms.map(|((y, b), g)| b.ln() - g - square(y) / (2.0 * problem.epsilon())).collect(),
        )
    };
    let rows: Vec<(Vec<f64>, f64)> = source.points().rows().map(row).collect();
    let (masses, _) = softmax(
        rows.iter()
            .zip(source.weights())
            .map(|(row, a)| a.ln() + (1.0 - tau.source) * row.1)
            .collect(),
    );
    let received: Vec<f64> = (0..log_g.len())
        .map(|j| rows.iter().zip(&masses).map(|(row, mass)| mass * row.0[j]).sum())
        .collect();
    let (wanted, _) = softmax(
        target
            .weights()
            .iter()
            .zip(log_g)
            .map(|(b, g)| b.ln() + (1.0 / tau.target - 1.0) * g)
            .collect(),
    );
    l1(&received, &wanted)
}

thread_local! {
    /// The cases so far: all, those verified, and the relaxed ones among these.
    static COUNTS: Cell<[u32; 3]> = const { Cell::new([0; 3]) };
}

fn count(kind: usize) {
    let mut counts = COUNTS.get();
    counts[kind] += 1;
    COUNTS.set(counts);
}

fn assert_verified_or_refused<const MANY: bool>(case: Wild<MANY>) {
    count(0);
    let [source, target, probes] = case.clouds.each_ref().map(|rows| {
        let points =
            Points::new(case.dim, rows.iter().flat_map(|row| &row[1..]).copied().collect());
        Cloud::weighted(points.unwrap(), &rows.iter().map(|row| row[0]).collect::<Vec<_>>())
            .unwrap()
    });
    let problem = match case.epsilon {
        Some(epsilon) => Problem::with_epsilon(source, target, epsilon),
        None => Problem::new(source, target),
    };
    let problem = match problem {
        Err(Error::Setting { name: "epsilon", .. }) if case.epsilon.is_none() => return,
        other => other.unwrap().unbalanced(case.relaxation).unwrap(),
    };
    let FitOptions { potential, degree, loss, .. } = case.options;
    let is_exact = matches!(potential, Class::Auto | Class::Sinkhorn) && degree.is_none();
    let values = [problem.source(), problem.target()].map(|cloud| cloud.points().values()).concat();
    let is_tame = values.iter().all(|x| (x - values[0]).powi(2) < 1e4 * problem.epsilon());
    let (bridge, report) = match problem.fit(&case.options) {
        Err(Error::NotConverged(_)) if !(is_exact && is_tame) => return,
        Err(Error::Setting { name: "loss", .. }) if loss == Loss::Squared => return,
        Err(Error::Setting { name: "potential" | "coefficient-bound", .. }) if degree.is_some() => {
            return;
        }
        other => other.unwrap(),
    };
    assert!(report.meets_tolerance() || degree.is_some() || potential == Class::Mlp);
    assert!(
        report.marginal_error <= 2.01 && report.risk.is_finite() && report.worst_ratio.is_finite()
    );
    if report.meets_tolerance() {
        // The quarter is what the fit allows for rounding.
        let error = plain_marginal_error(&bridge);
        assert!(error <= 1.25 * if is_exact { 0.001 } else { 0.01 }, "{error}");
        count(1);
        report.unbalanced.inspect(|_| count(2));
    }
    let mut outputs = match bridge.plan().unwrap().log_potential(probes.points()) {
        Err(Error::Input(_)) if report.potential == Class::LogHermite => Vec::new(),
        other => other.unwrap(),
    };
    outputs.extend(bridge.drift(probes.points(), 0.999, Schedule::Cosine).unwrap().values());
    for method in [Method::Exact, Method::Euler { steps: 7 }] {
        let starts = Some(probes.clone());
        let sampling = Sampling { method, reverse: case.reverse, starts, ..Sampling::at(&[0.5]) };
        outputs.extend(bridge.sample(&sampling).unwrap().positions[0].values());
    }
    assert!(outputs.iter().all(|value| value.is_finite()));
}

/// Many of these inputs are beyond an `f64`, but a fitter that refuses too much must not pass.
fn assert_enough_were_verified() {
    let [all, verified, relaxed] = COUNTS.get();
    assert!(3 * verified >= all && 8 * relaxed >= all, "{verified} of {all}, {relaxed} relaxed");
}

#[test]
fn with_few_points() {
    check(600, assert_verified_or_refused::<false>);
    assert_enough_were_verified();
}

#[test]
fn with_enough_points_for_landmarks() {
    check(100, assert_verified_or_refused::<true>);
    assert_enough_were_verified();
}
