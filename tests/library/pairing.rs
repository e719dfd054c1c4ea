//! Partners for small batches.

use std::assert_matches;

use hermite_bridge::metrics::Metric;
use hermite_bridge::{Class, Error, Pairing, Points, Problem, synthetic};

use crate::support::*;

fn cost(x: &Points, y: &Points, partners: &[usize]) -> f64 {
    let square = |(x, &j): (&[f64], &usize)| {
        x.iter().zip(y.row(j)).map(|(x, y)| (x - y).powi(2)).sum::<f64>()
    };
    x.rows().zip(partners).map(square).sum::<f64>() / x.len() as f64
}

#[test]
fn the_assignment_costs_what_the_network_simplex_finds() {
    let shapes: [fn(f64) -> f64; 5] = [
        |z| z,
        f64::round,
        |_| 7.0,
        |z| (3.0 * z).exp(),
        |z| 1e6 + z + if z > 2.5 { 1e4 } else { 0.0 },
    ];
    for (count, dim) in [(1, 1), (2, 3), (7, 1), (61, 2), (300, 2), (130, 70), (40, 1100)] {
        for (k, shape) in shapes.iter().enumerate() {
            let single = [1, 2].map(|seed| {
                let values = synthetic::normal(count, dim, seed).unwrap().into_values();
                values.into_iter().map(|z| shape(z) as f32).collect::<Vec<f32>>()
            });
            let [x, y] = single
                .each_ref()
                .map(|it| Points::new(dim, it.iter().map(|&it| it.into()).collect()).unwrap());
            let least =
                Metric::W2.between(&x.clone().into(), &y.clone().into(), 0).unwrap().powi(2);
            let exact = Pairing::new(0.0);
            for mut partners in [
                exact.partners(x.values(), y.values(), dim).unwrap(),
                exact.partners(&single[0], &single[1], dim).unwrap(),
            ] {
                let own = cost(&x, &y, &partners);
                assert!(
                    (own - least).abs() <= 1e-9 * least,
                    "{count} by {dim}, shape {k}: {own} for {least}"
                );
                partners.sort_unstable();
                assert!(partners.into_iter().eq(0..count));
            }
        }
    }
}

/// The last kernel is too narrow for a table in `f32`.
#[test]
fn partners_are_drawn_from_the_fitted_plan() {
    const BATCHES: usize = 2000;
    for (dim, epsilon, outlier) in
        [(2, 0.3, 1.0), (2, 0.02, 1.0), (600, 20.0, 1.0), (2, 0.3, 300.0)]
    {
        let [x, y] = [(6, 1), (70, 2)].map(|(count, seed)| {
            let mut values = synthetic::normal(count, dim, seed).unwrap().into_values();
            values[0] *= outlier;
            Points::new(dim, values.iter().map(|z| z + 1000.0 * seed as f64).collect()).unwrap()
        });
        let bridge =
            fit(&Problem::with_epsilon(x.clone(), y.clone(), epsilon).unwrap(), Class::Sinkhorn);
        let identity =
            Points::new(70, (0..70 * 70).map(|k| f64::from(k % 71 == 0)).collect()).unwrap();
        let chances = bridge.plan().unwrap().pull(&identity).unwrap();
        let [x, y] = [x, y].map(|it| it.values().repeat(BATCHES));
        let partners = Pairing::new(epsilon).partners_in_batches(&x, &y, dim, BATCHES).unwrap();
        let mut counts = vec![0.0; 6 * 70];
        partners.iter().enumerate().for_each(|(k, j)| counts[k % 6 * 70 + j] += 1.0);
        for (count, chance) in counts.iter().zip(chances.values()) {
            let mean = chance * BATCHES as f64;
            assert!(
                (count - mean).abs() <= 4.5 * mean.sqrt() + 2.0,
                "{count} for {mean} at {epsilon}"
            );
        }
    }
}

#[test]
fn a_seed_gives_the_same_partners_on_any_threads() {
    let [x, y] = [1, 2].map(|seed| synthetic::normal(300, 1300, seed).unwrap().into_values());
    let partners = |seed, threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| Pairing { seed, ..Pairing::new(60.0) }.partners(&x, &y, 1300).unwrap())
    };
    assert_eq!(partners(1, 1), partners(1, 3));
    assert_ne!(partners(1, 1), partners(2, 1));
}

#[test]
fn bad_batches_are_refused_with_their_cause() {
    let good = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0];
    for (epsilon, bad) in
        [0.0, 1.0].into_iter().flat_map(|it| [f64::NAN, f64::INFINITY, 1e200].map(|bad| (it, bad)))
    {
        let mut y = good;
        y[7] = bad;
        let error = Pairing::new(epsilon).partners_in_batches(&good, &y, 2, 2).unwrap_err();
        assert!(error.to_string().starts_with("batch 2: y: row 2, column 2"), "{error}");
    }
    for (y, dim) in [(&good[..0], 2), (&good[..7], 2), (&good[..], 0)] {
        assert_matches!(Pairing::new(1.0).partners(&good, y, dim), Err(Error::Input(_)));
    }
    for (epsilon, y) in [(-1.0, &good[..]), (f64::NAN, &good[..]), (0.0, &good[..6])] {
        assert_matches!(
            Pairing::new(epsilon).partners(&good, y, 2),
            Err(Error::Setting { name: "epsilon", .. })
        );
    }
    let cancelled = Pairing::new(0.0);
    cancelled.cancellation.cancel();
    assert_matches!(cancelled.partners(&good, &good, 2), Err(Error::Cancelled));
}
