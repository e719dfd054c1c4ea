//! Symmetries of the bridge, on small problems that quickcheck draws and shrinks.

use hermite_bridge::{Class, Cloud, Points, Problem};
use quickcheck::{Arbitrary, Gen};

use crate::support::*;

/// A point of the plane and its weight, in bytes, so that a failure shrinks to round numbers.
type Point = (i8, i8, u8);

/// A small weighted problem.
#[derive(Clone, Debug)]
struct Case {
    clouds: [Vec<Point>; 2],
    /// An index into [`CLASSES`].
    class: usize,
    noise: u8,
}

impl Arbitrary for Case {
    fn arbitrary(generator: &mut Gen) -> Self {
        let clouds = [(); 2].map(|()| {
            let count = 1 + usize::arbitrary(generator) % 11;
            (0..count).map(|_| Point::arbitrary(generator)).collect()
        });
        Self {
            clouds,
            class: *generator.choose(&[0, 1, 2, 3]).unwrap(),
            noise: u8::arbitrary(generator),
        }
    }

    fn shrink(&self) -> Box<dyn Iterator<Item = Self>> {
        let ([source, target], class) = (self.clouds.clone(), self.class);
        let smaller = (source, target, self.noise).shrink();
        let cases = smaller.map(move |(source, target, noise)| Self {
            clouds: [source, target],
            class,
            noise,
        });
        Box::new(cases.filter(|case| !case.clouds.iter().any(Vec::is_empty)))
    }
}

impl Case {
    fn is_hermite(&self) -> bool {
        CLASSES[self.class] == Class::Hermite
    }

    /// The plan, once `place` has moved the points of each side, and ε has been multiplied by `factor`.
    fn moved_plan(&self, factor: f64, place: impl Fn(usize, f64, f64) -> [f64; 2]) -> Vec<f64> {
        let [source, target] = [0, 1].map(|side| {
            let cloud = &self.clouds[side];
            let rows: Vec<[f64; 2]> = cloud
                .iter()
                .map(|&(x, y, _)| place(side, f64::from(x) / 64.0, f64::from(y) / 64.0))
                .collect();
            let weights: Vec<f64> = cloud.iter().map(|point| 25.0 + f64::from(point.2)).collect();
            Cloud::weighted(Points::from_rows(&rows).unwrap(), &weights).unwrap()
        });
        let epsilon = f64::from(self.noise) / 128.0 + if self.is_hermite() { 2.0 } else { 0.2 };
        let problem = Problem::with_epsilon(source, target, factor * epsilon).unwrap();
        coupling(&fit_to(&problem, CLASSES[self.class], 1e-6))
    }

    fn plan(&self) -> Vec<f64> {
        self.moved_plan(1.0, |_, x, y| [x, y])
    }
}

#[test]
fn shifting_keeps_the_plan() {
    check(60, |(case, both, one): (Case, i16, i8)| {
        // A shift of one cloud alone only tilts g, which the other classes follow.
        let one = if case.is_hermite() { 0.0 } else { f64::from(one) };
        let shifted =
            case.moved_plan(1.0, |side, x, y| [x + 30.1 * f64::from(both), y + one * side as f64]);
        assert_close(&shifted, &case.plan(), 1e-5);
    });
}

#[test]
fn rotating_keeps_the_plan() {
    check(60, |(case, angle): (Case, u8)| {
        let (sin, cos) = f64::from(angle).sin_cos();
        let rotated = case.moved_plan(1.0, |_, x, y| [cos * x - sin * y, sin * x + cos * y]);
        assert_close(&rotated, &case.plan(), 1e-5);
    });
}

#[test]
fn scaling_with_epsilon_keeps_the_plan() {
    check(60, |(case, exponent): (Case, i8)| {
        let factor = 1.43f64.powi(exponent.into());
        let scaled = case.moved_plan(factor * factor, |_, x, y| [factor * x, factor * y]);
        assert_close(&scaled, &case.plan(), 1e-5);
    });
}

#[test]
fn permuting_and_duplicating_keep_the_plan() {
    check(60, |(case, keys, doubled): (Case, Vec<u8>, (bool, bool))| {
        let sizes = case.clouds.each_ref().map(Vec::len);
        let orders = [(sizes[0], doubled.0), (sizes[1], doubled.1)].map(|(size, is_doubled)| {
            let mut order: Vec<usize> = (0..size << usize::from(is_doubled)).collect();
            order.sort_by_key(|&k| keys.get(k));
            order.iter().map(|k| k % size).collect::<Vec<usize>>()
        });
        let clouds =
            [0, 1].map(|side| orders[side].iter().map(|&k| case.clouds[side][k]).collect());
        let mut merged = vec![0.0; sizes[0] * sizes[1]];
        for (k, mass) in (Case { clouds, ..case }).plan().iter().enumerate() {
            merged[orders[0][k / orders[1].len()] * sizes[1] + orders[1][k % orders[1].len()]] +=
                mass;
        }
        assert_close(&merged, &case.plan(), 1e-5);
    });
}

#[test]
fn swapping_transposes_the_plan() {
    check(60, |case: Case| {
        let [source, target] = case.clouds.clone();
        let (n, m) = (source.len(), target.len());
        let swapped = Case { clouds: [target, source], ..case }.plan();
        let transposed: Vec<f64> = (0..n * m).map(|k| swapped[k % m * n + k / m]).collect();
        assert_close(&transposed, &case.plan(), 1e-5);
    });
}
