//! Distances, against POT, closed forms and brute force.

use hermite_bridge::metrics::Metric;
use hermite_bridge::{Cloud, Points, synthetic};

use crate::support::*;

#[test]
fn exact_distances_are_pots() {
    let (values, first, second) = peers();
    for (metric, key) in [(Metric::W1, "w1"), (Metric::W2, "w2"), (Metric::Energy, "energy")] {
        let both_ways = [
            metric.between(&first, &second, 0).unwrap(),
            metric.between(&second, &first, 0).unwrap(),
        ];
        assert_close(&both_ways, &[number(&values[key]); 2], 1e-12);
    }
}

/// On a line in the plane the best plan is the sorted one, which the simplex method does not know.
#[test]
fn large_weighted_and_tied_clouds_on_a_line_agree_with_sorting() {
    for (n, m, rounding) in [(1500, 1100, 1e9), (900, 900, 2.0), (1, 700, 1e9), (350, 2, 1e9)] {
        let cloud = |count, seed: u64, width: usize| {
            let points = map(&synthetic::normal(count, 1, seed).unwrap(), |x| {
                let x = (x[0] * rounding).round() / rounding + 0.3 * seed as f64;
                if width == 1 { vec![x] } else { vec![0.6 * x, -0.8 * x] }
            });
            Cloud::weighted(
                points,
                &(0..count).map(|k| 1.0 + (k % (n % 7 + 1)) as f64).collect::<Vec<f64>>(),
            )
            .unwrap()
        };
        let sorted = Metric::SlicedW1.between(&cloud(n, 1, 1), &cloud(m, 2, 1), 0).unwrap();
        assert_close(
            &[Metric::W1.between(&cloud(n, 1, 2), &cloud(m, 2, 2), 0).unwrap()],
            &[sorted],
            1e-11,
        );
    }
}

#[test]
fn a_shift_has_its_known_distances() {
    let points = synthetic::normal(800, 2, 1).unwrap();
    let (cloud, shifted) =
        (Cloud::from(points.clone()), Cloud::from(map(&points, |p| vec![p[0] + 3.0, p[1] - 4.0])));
    assert_eq!(Metric::SlicedW1.between(&cloud, &cloud, 0).unwrap(), 0.0);
    for metric in [Metric::W1, Metric::W2] {
        assert_close(
            &[
                metric.between(&cloud, &shifted, 0).unwrap(),
                metric.between(&cloud, &cloud, 0).unwrap(),
            ],
            &[5.0, 0.0],
            1e-10,
        );
    }
    // The mean of |cos θ| is 2/π.
    let sliced: f64 =
        (0..100).map(|seed| Metric::SlicedW1.between(&cloud, &shifted, seed).unwrap()).sum();
    assert_relative(&[sliced / 100.0], &[10.0 / std::f64::consts::PI], 0.015);
}

#[test]
fn small_assignments_agree_with_brute_force() {
    fn least(first: &Points, second: &Points, left: &mut Vec<usize>) -> f64 {
        let Some(row) = left.len().checked_sub(1) else { return 0.0 };
        let through = |k: usize| {
            let partner = left.remove(k);
            let square: f64 =
                first.row(row).iter().zip(second.row(partner)).map(|(x, y)| (x - y).powi(2)).sum();
            let total = square + least(first, second, left);
            left.insert(k, partner);
            total
        };
        (0..=row).map(through).fold(f64::MAX, f64::min)
    }
    for seed in 0..200 {
        let [first, second] = [0, 1].map(|side| {
            map(&synthetic::normal(6, 2, 2 * seed + side).unwrap(), |p| vec![p[0].round(), p[1]])
        });
        let expected = (least(&first, &second, &mut (0..6).collect()) / 6.0).sqrt();
        assert_close(
            &[Metric::W2.between(&first.into(), &second.into(), 0).unwrap()],
            &[expected],
            1e-12,
        );
    }
}

#[test]
fn a_far_point_that_both_clouds_share_costs_no_accuracy() {
    for far in [1e3, 1e6, 1e9] {
        let [first, second] = [1, 2].map(|seed| {
            let mut values = synthetic::normal(299, 1, seed).unwrap().into_values();
            values.push(far);
            values.sort_by(f64::total_cmp);
            values
        });
        let sorted =
            (first.iter().zip(&second).map(|(x, y)| (x - y).powi(2)).sum::<f64>() / 300.0).sqrt();
        assert_close(
            &[Metric::W2.between(&line(&first).into(), &line(&second).into(), 0).unwrap()],
            &[sorted],
            1e-10,
        );
    }
}

#[test]
fn a_far_weightless_point_leaves_the_sliced_distance_alone() {
    // With unequal sizes the two sides' masses do not cancel exactly.
    let [first, second] =
        [(4000, 1), (3001, 2)].map(|(count, seed)| synthetic::normal(count, 1, seed).unwrap());
    let weights = [vec![1.0; 4000], vec![1e-40]].concat();
    let far = Cloud::weighted(joined(&first, &line(&[-1e12])), &weights).unwrap();
    let distance =
        |cloud: Cloud| Metric::SlicedW1.between(&cloud, &second.clone().into(), 0).unwrap();
    assert_relative(&[distance(far)], &[distance(first.into())], 1e-9);
}
