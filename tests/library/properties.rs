//! Symmetries of the bridge, and its behaviour on any finite input.

use hermite_bridge::{
    Class, Cloud, FitOptions, Loss, Method, Points, Problem, Relaxation, Sampling, Schedule,
    Training, synthetic,
};
use quickcheck::{Gen, QuickCheck};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use crate::support::*;

fn for_seeds(count: u64, property: fn(u64)) {
    let count = std::env::var("HBRIDGE_CASES").map_or(count, |cases| cases.parse().unwrap());
    QuickCheck::new()
        .rng(Gen::from_size_and_seed(100, 7))
        .tests(count)
        .max_tests(count)
        .quickcheck(property);
}

/// A small weighted problem in the plane, and its plan.
struct Case {
    rng: Xoshiro256PlusPlus,
    class: Class,
    points: [Points; 2],
    weights: [Vec<f64>; 2],
    epsilon: f64,
}

impl Case {
    fn new(seed: u64) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let points =
            [0, 1].map(|_| synthetic::normal(rng.random_range(1..12), 2, rng.random()).unwrap());
        let weights = [0, 1]
            .map(|side| (0..points[side].len()).map(|_| rng.random_range(0.1..1.0)).collect());
        let class = *CLASSES.choose(&mut rng).unwrap();
        let epsilon = if class == Class::Hermite {
            rng.random_range(2.0..5.0)
        } else {
            rng.random_range(0.1..2.0)
        };
        Self { rng, class, points, weights, epsilon }
    }

    fn plan(&self) -> Vec<f64> {
        let [source, target] =
            [0, 1].map(|k| Cloud::weighted(self.points[k].clone(), &self.weights[k]).unwrap());
        coupling(&fit_to(
            &Problem::with_epsilon(source, target, self.epsilon).unwrap(),
            self.class,
            1e-6,
        ))
    }

    /// Asserts that `change` keeps the plan, once `restore` has put its entries back in order.
    fn assert_keeps_plan(
        mut self,
        change: impl FnOnce(&mut Self),
        restore: impl FnOnce(Vec<f64>) -> Vec<f64>,
    ) {
        let before = self.plan();
        change(&mut self);
        assert_close(&restore(self.plan()), &before, 1e-5);
    }
}

#[test]
fn shifting_keeps_the_plan() {
    for_seeds(60, |seed| {
        let shift = |case: &mut Case| {
            let both = case.rng.random_range(-1e6..1e6);
            // A shift of one cloud alone only tilts g, which the other classes follow.
            let one = if case.class == Class::Hermite {
                0.0
            } else {
                case.rng.random_range(-100.0..100.0)
            };
            case.points =
                [0, 1].map(|k| map(&case.points[k], |p| vec![p[0] + both, p[1] + one * k as f64]));
        };
        Case::new(seed).assert_keeps_plan(shift, |plan| plan);
    });
}

#[test]
fn rotating_keeps_the_plan() {
    for_seeds(60, |seed| {
        let rotate = |case: &mut Case| {
            let (sin, cos) = case.rng.random_range(0.0..6.3f64).sin_cos();
            case.points = [0, 1].map(|k| {
                map(&case.points[k], |p| vec![cos * p[0] - sin * p[1], sin * p[0] + cos * p[1]])
            });
        };
        Case::new(seed).assert_keeps_plan(rotate, |plan| plan);
    });
}

#[test]
fn scaling_with_epsilon_keeps_the_plan() {
    for_seeds(60, |seed| {
        let scale = |case: &mut Case| {
            let factor = 10f64.powf(case.rng.random_range(-20.0..20.0));
            case.points =
                [0, 1].map(|k| map(&case.points[k], |p| vec![factor * p[0], factor * p[1]]));
            case.epsilon *= factor * factor;
        };
        Case::new(seed).assert_keeps_plan(scale, |plan| plan);
    });
}

#[test]
fn permuting_and_duplicating_keep_the_plan() {
    for_seeds(60, |seed| {
        let mut case = Case::new(seed);
        let sizes = [0, 1].map(|k| case.points[k].len());
        let orders = sizes.map(|size| {
            let copies = case.rng.random_range(1..3);
            let mut order: Vec<usize> = (0..size * copies).map(|k| k % size).collect();
            order.shuffle(&mut case.rng);
            order
        });
        let shuffle = |case: &mut Case| {
            case.points = [0, 1].map(|k| case.points[k].select(&orders[k]));
            case.weights = [0, 1].map(|k| orders[k].iter().map(|&i| case.weights[k][i]).collect());
        };
        case.assert_keeps_plan(shuffle, |plan| {
            let mut merged = vec![0.0; sizes[0] * sizes[1]];
            for (k, mass) in plan.iter().enumerate() {
                merged
                    [orders[0][k / orders[1].len()] * sizes[1] + orders[1][k % orders[1].len()]] +=
                    mass;
            }
            merged
        });
    });
}

#[test]
fn swapping_transposes_the_plan() {
    for_seeds(60, |seed| {
        let case = Case::new(seed);
        let [n, m] = [0, 1].map(|k| case.points[k].len());
        let swap = |case: &mut Case| {
            case.points.reverse();
            case.weights.reverse();
        };
        case.assert_keeps_plan(swap, |plan| (0..n * m).map(|k| plan[k % m * n + k / m]).collect());
    });
}

/// Points and weights of wildly different sizes, with ties.
fn wild_cloud(rng: &mut Xoshiro256PlusPlus, counts: &[usize], dim: usize, scale: f64) -> Cloud {
    let count = *counts.choose(rng).unwrap();
    let (tails, offset) =
        (*[0.0, 0.0, 2.0, 12.0].choose(rng).unwrap(), *[0.0, 0.0, 30.0, 1e6].choose(rng).unwrap());
    let mut value = |_| match rng.random_range(0..5) {
        0 => 0.0,
        _ => rng.random_range(-1.0..1.0) * 10f64.powf(tails * rng.random::<f64>()),
    };
    let points =
        Points::new(dim, (0..count * dim).map(|k| scale * (offset + value(k))).collect()).unwrap();
    let decades = *[0.0, 0.0, 3.0, 300.0].choose(rng).unwrap();
    Cloud::weighted(
        points,
        &(0..count).map(|_| 10f64.powf(-decades * rng.random::<f64>())).collect::<Vec<_>>(),
    )
    .unwrap()
}

const FEW: &[usize] = &[1, 2, 3, 8, 40];

#[test]
fn any_finite_input_ends_in_a_verified_answer_or_a_typed_error() {
    for_seeds(600, |seed| assert_verified_or_refused(seed, FEW));
}

#[test]
fn so_it_does_with_enough_points_for_landmarks() {
    for_seeds(60, |seed| assert_verified_or_refused(seed, &[200, 300]));
}

fn assert_verified_or_refused(seed: u64, counts: &[usize]) {
    let rng = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
    let (dim, scale) = (rng.random_range(1..5), 10f64.powi(*[0, 0, -40, 30].choose(rng).unwrap()));
    let (source, target) =
        (wild_cloud(rng, counts, dim, scale), wild_cloud(rng, counts, dim, scale));
    let problem = match rng.random() {
        true => Problem::new(source, target),
        false => Problem::with_epsilon(
            source,
            target,
            scale * scale * 10f64.powi(rng.random_range(-8..8)),
        ),
    };
    let tau = |rng: &mut Xoshiro256PlusPlus| *[1.0, 1.0, 1.0, 1.0, 0.99, 0.3].choose(rng).unwrap();
    let problem = problem
        .and_then(|problem| problem.unbalanced(Relaxation { source: tau(rng), target: tau(rng) }));
    let potential = *[&CLASSES[..], &[Class::Mlp]].concat().choose(rng).unwrap();
    let options = FitOptions {
        potential,
        training: (potential == Class::Mlp).then_some(Training {
            steps: 5,
            width: 5,
            ..Training::default()
        }),
        degree: *[None, None, Some(0), Some(3)].choose(rng).unwrap(),
        loss: *[Loss::Log, Loss::Log, Loss::Squared].choose(rng).unwrap(),
        ..FitOptions::default()
    };
    let Ok((bridge, report)) = problem.and_then(|problem| problem.fit(&options)) else {
        return;
    };
    assert!(report.meets_tolerance() || options.degree.is_some() || potential == Class::Mlp);
    assert!(
        report.marginal_error <= 2.01 && report.risk.is_finite() && report.worst_ratio.is_finite()
    );
    assert!(
        !report.meets_tolerance()
            || report.unbalanced.is_some()
            || marginal_error(&bridge) <= 0.0125
    );
    let probes = wild_cloud(rng, FEW, dim, scale);
    let mut outputs = bridge.log_potential(probes.points()).unwrap();
    outputs.extend(bridge.drift(probes.points(), 0.999, Schedule::Cosine).unwrap().values());
    for method in [Method::Exact, Method::Euler { steps: 7 }] {
        let sampling = Sampling {
            method,
            reverse: rng.random(),
            starts: Some(probes.clone()),
            ..Sampling::at(&[0.5])
        };
        outputs.extend(bridge.sample(&sampling).unwrap().positions[0].values());
    }
    assert!(outputs.iter().all(|value| value.is_finite()));
}
