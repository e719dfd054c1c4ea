//! Reporting, seeding and small sums.

use hermite_bridge::hermite::Quadrature;
use hermite_bridge::{Points, Problem};
use quickcheck::{Arbitrary, Gen};
use serde_json::Value;

use crate::setting::unit_noise;

pub const HOLDS: &str = "holds";
pub const FALSE: &str = "false as printed";
pub const CORRECTED: &str = "holds, corrected";

/// Prints the calling test's row of the table.
pub fn finding(statement: &str, verdict: &str, measured: String) {
    let test = std::thread::current()
        .name()
        .unwrap_or_default()
        .rsplit("::")
        .next()
        .unwrap_or_default()
        .to_owned();
    println!("| {statement} | {verdict} | `{test}` | {measured} |");
}

pub fn seed() -> u64 {
    std::env::var("PAPER_SEED")
        .map_or(0, |seed| seed.parse().expect("PAPER_SEED is a whole number"))
}

/// The largest value of `measure` over `cases` inputs from a seeded quickcheck generator.
pub fn worst<Input: Arbitrary>(cases: usize, mut measure: impl FnMut(Input) -> f64) -> f64 {
    let mut generator = Gen::from_size_and_seed(100, seed());
    max((0..cases).map(|_| measure(Input::arbitrary(&mut generator))))
}

/// Unlike `f64::max`, this lets no NaN slip by.
pub fn max(values: impl IntoIterator<Item = f64>) -> f64 {
    values
        .into_iter()
        .inspect(|value| assert!(!value.is_nan()))
        .reduce(f64::max)
        .expect("some values")
}

pub fn min(values: impl IntoIterator<Item = f64>) -> f64 {
    -max(values.into_iter().map(|value| -value))
}

pub fn exp(logs: &[f64]) -> impl Iterator<Item = f64> + '_ {
    logs.iter().map(|log| log.exp())
}

/// The largest gap between two functions, from their logs.
pub fn sup_distance(log_g: &[f64], log_h: &[f64]) -> f64 {
    max(exp(log_g).zip(exp(log_h)).map(|(g, h)| (g - h).abs()))
}

pub fn scaled(log_g: &[f64], factor: f64) -> Vec<f64> {
    log_g.iter().map(|log| log + factor.ln()).collect()
}

pub fn line(values: &[f64]) -> Points {
    Points::new(1, values.to_vec()).unwrap()
}

/// About 2,000 points that fill [−reach, reach]ᵈ, the origin among them.
pub fn grid(dim: usize, reach: f64) -> Points {
    Quadrature::on_box(&vec![(-reach, reach); dim], [2001, 45, 13][dim - 1]).nodes
}

/// Asserts that `measured` is `expected`, to the three digits that the docs quote.
#[track_caller]
pub fn pin(measured: f64, expected: f64) {
    approx::assert_relative_eq!(measured, expected, epsilon = 0.0, max_relative = 6e-3);
}

/// Asserts a value that varies with the seed, from both sides.
#[track_caller]
pub fn within(measured: f64, low: f64, high: f64) {
    assert!((low..=high).contains(&measured), "{measured} is not between {low} and {high}");
}

/// The values that were computed with 50 digits, at a JSON pointer.
pub fn reference(pointer: &str) -> Vec<f64> {
    fn flat(value: &Value) -> Vec<f64> {
        value.as_array().map_or_else(
            || vec![value.as_f64().unwrap()],
            |items| items.iter().flat_map(flat).collect(),
        )
    }
    let values: Value =
        serde_json::from_str(include_str!("../tests/fixtures/reference_values.json")).unwrap();
    flat(values.pointer(pointer).unwrap())
}

/// Five points to four in the plane, with T = 0.7.
pub fn five_point_problem() -> Problem {
    let cloud = |pointer| Points::new(2, reference(pointer)).unwrap();
    unit_noise(cloud("/tiny_empirical/X"), cloud("/tiny_empirical/Y"), 0.7)
}
