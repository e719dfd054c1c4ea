use hermite_bridge::{Bridge, Class, Cloud, FitOptions, Points, Problem, synthetic};
use quickcheck::{Arbitrary, Gen, QuickCheck};
use serde_json::Value;

pub const CLASSES: [Class; 4] = [Class::Auto, Class::Hermite, Class::LogHermite, Class::Sinkhorn];

/// What POT, ott-jax and SciPy computed (fixtures/peers.py), and the weighted clouds that they were given.
pub fn peers() -> (Value, Cloud, Cloud) {
    let values: Value = serde_json::from_str(include_str!("../fixtures/peers.json")).unwrap();
    let [source, target] = [("x", "a"), ("y", "b")]
        .map(|(x, w)| Cloud::weighted(points(&values[x]), &flat(&values[w])).unwrap());
    (values, source, target)
}

pub fn line(values: &[f64]) -> Points {
    Points::new(1, values.to_vec()).unwrap()
}

pub fn weighted(values: &[f64], weights: &[f64]) -> Cloud {
    Cloud::weighted(line(values), weights).unwrap()
}

pub fn map(points: &Points, f: impl Fn(&[f64]) -> Vec<f64>) -> Points {
    Points::new(f(points.row(0)).len(), points.rows().flat_map(f).collect()).unwrap()
}

pub fn joined(first: &Points, second: &Points) -> Points {
    Points::new(first.dim(), [first.values(), second.values()].concat()).unwrap()
}

pub fn swiss_roll_problem(count: usize, epsilon: f64) -> Problem {
    let source = synthetic::swiss_roll(count, 1).unwrap();
    Problem::with_epsilon(source, synthetic::s_curve(count, 2).unwrap(), epsilon).unwrap()
}

pub fn fit(problem: &Problem, class: Class) -> Bridge {
    problem.fit(&FitOptions::with(class)).unwrap().0
}

pub fn fit_to(problem: &Problem, class: Class, tolerance: f64) -> Bridge {
    let options = FitOptions { tolerance: Some(tolerance), ..FitOptions::with(class) };
    problem.fit(&options).unwrap_or_else(|error| panic!("{class}: {error}")).0
}

/// The coupling, row after row, by a plain loop over the public potential.
pub fn coupling(bridge: &Bridge) -> Vec<f64> {
    let (problem, target) = (bridge.problem(), bridge.problem().target());
    let log_g = bridge.plan().unwrap().log_potential(target.points()).unwrap();
    let mut plan = Vec::new();
    let masses = problem
        .source()
        .weights()
        .iter()
        .zip(hermite_bridge::Course::from(bridge.clone()).growth(0).unwrap())
        .map(|(a, growth)| a * growth);
    for (x, a) in problem.source().points().rows().zip(masses) {
        let exponents: Vec<f64> = (0..log_g.len())
            .map(|j| {
                let square: f64 =
                    x.iter().zip(target.points().row(j)).map(|(x, y)| (x - y).powi(2)).sum();
                target.weights()[j].ln() - log_g[j] - square / (2.0 * problem.epsilon())
            })
            .collect();
        let top = exponents.iter().copied().fold(f64::MIN, f64::max);
        let total: f64 = exponents.iter().map(|e| (e - top).exp()).sum();
        plan.extend(exponents.iter().map(|e| a * (e - top).exp() / total));
    }
    plan
}

pub fn fitted_weights(bridge: &Bridge) -> Vec<f64> {
    let (plan, count) = (coupling(bridge), bridge.problem().target().points().len());
    (0..count).map(|j| plan.iter().skip(j).step_by(count).sum()).collect()
}

pub fn marginal_error(bridge: &Bridge) -> f64 {
    l1(&fitted_weights(bridge), bridge.problem().target().weights())
}

pub fn l1(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum()
}

#[track_caller]
pub fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    approx::assert_abs_diff_eq!(actual, expected, epsilon = tolerance);
}

#[track_caller]
pub fn assert_relative(actual: &[f64], expected: &[f64], tolerance: f64) {
    approx::assert_relative_eq!(actual, expected, epsilon = 0.0, max_relative = tolerance);
}

pub fn exp(logs: &[f64]) -> Vec<f64> {
    logs.iter().map(|log| log.exp()).collect()
}

pub fn flat(value: &Value) -> Vec<f64> {
    value.as_array().map_or_else(
        || vec![value.as_f64().unwrap()],
        |items| items.iter().flat_map(flat).collect(),
    )
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

pub fn points(value: &Value) -> Points {
    Points::new(flat(&value[0]).len(), flat(value)).unwrap()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().filter(|items| !items.is_empty()).unwrap()
}

/// A normal cloud in the plane around each centre, of the given size, and a label for each point.
pub fn clusters(
    centres: &[[f64; 2]],
    sizes: &[usize],
    deviation: f64,
    seed: u64,
) -> (Points, Vec<String>) {
    let kinds: Vec<usize> =
        sizes.iter().enumerate().flat_map(|(kind, &size)| vec![kind; size]).collect();
    let noise = synthetic::normal(kinds.len(), 2, seed).unwrap();
    let values = kinds
        .iter()
        .zip(noise.rows())
        .flat_map(|(&kind, z)| [0, 1].map(|k| centres[kind][k] + deviation * z[k]));
    (Points::new(2, values.collect()).unwrap(), kinds.iter().map(usize::to_string).collect())
}

pub fn share(points: &Points, holds: impl Fn(&[f64]) -> bool) -> f64 {
    points.rows().filter(|point| holds(point)).count() as f64 / points.len() as f64
}

pub fn largest_gap(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
}

/// Runs a property on `count` inputs, or on as many as HBRIDGE_CASES says, and shrinks a failure.
pub fn check<T: Arbitrary + std::fmt::Debug>(count: u64, property: fn(T)) {
    let count = std::env::var("HBRIDGE_CASES").map_or(count, |cases| cases.parse().unwrap());
    QuickCheck::new()
        .rng(Gen::from_size_and_seed(30, 7))
        .tests(count)
        .max_tests(count)
        .quickcheck(property);
}
