//! Appendix A, and the bounds of appendix B on D and C.

use hermite_bridge::hermite::Quadrature;
use hermite_bridge::operator::{LogInterval, Operator};
use hermite_bridge::potential::SinkhornPotential;
use hermite_bridge::{Points, synthetic};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::setting::{Bounds, Setting, norm_squared, solve, unit_noise};
use crate::support::*;

#[test]
fn prop_a_1_the_potential_lies_between_two_gaussians() {
    let pointers =
        ["/problem_P", "/exact_family/cases/0", "/exact_family/cases/1", "/exact_family/cases/2"];
    let mut closest = Vec::new();
    for (setting, pointer) in Setting::all().iter().zip(pointers) {
        let Bounds { floor, ceiling, .. } = setting.theorem_bounds();
        for (key, value) in [("c_minus_star", floor), ("c_plus_star", ceiling)] {
            approx::assert_relative_eq!(
                value,
                reference(&format!("{pointer}/A1/{key}"))[0],
                max_relative = 1e-12
            );
        }
        let points = grid(setting.sides.len(), 8.0);
        let log_g = setting.solution.plan().unwrap().log_potential(&points).unwrap();
        let over = |decay: f64| {
            log_g
                .iter()
                .zip(points.rows())
                .map(move |(log, y)| (log + decay * norm_squared(y)).exp())
        };
        closest
            .push((floor / min(over(2.0 * setting.a())), max(over(setting.a() / 2.0)) / ceiling));
    }
    assert!(closest.iter().all(|&(lower, upper)| lower <= 1.0 && upper <= 1.0));
    pin(closest[0].0, 0.355);
    pin(closest[0].1, 0.113);
    finding(
        "A.1",
        HOLDS,
        format!(
            "On problem P the lower envelope reaches {:.3} of g*, and g* {:.3} of the upper",
            closest[0].0, closest[0].1
        ),
    );
}

#[test]
fn prop_a_1_a_wide_target_cannot_be_normalised() {
    // g*(0)·∫ρ_T/g* is free of the scale; here the target N(0, 2) is cut off further and further out.
    let integrals = [4.0, 8.0, 12.0].map(|reach| {
        let target = Quadrature::on_box(&[(-reach, reach)], 200)
            .cloud(|y| (-y[0] * y[0] / 4.0).exp())
            .unwrap();
        let bridge = solve(&unit_noise(Setting::p().problem.source().clone(), target, 1.0));
        bridge.plan().unwrap().log_potential(&line(&[0.0])).unwrap()[0].exp()
    });
    assert!(integrals[1] > 100.0 * integrals[0] && integrals[2] > 1e4 * integrals[1]);
    let [a, b, c] = integrals;
    finding(
        "A.1",
        "needs a narrow target",
        format!("For ρ_T = N(0, 2), ∫ρ_T/g* is {a:.1e}, {b:.1e} and {c:.1e} up to 4, 8 and 12"),
    );
}

#[test]
fn prop_a_1_the_constant_k_minus_is_zero() {
    // With one source point x and g = 1, C[g](z) is q(x, z)/m(x): the density of ν_x against ρ_T.
    let target = Setting::p().problem.target().clone();
    let problem = unit_noise(line(&[-1.0]), target.clone(), 1.0);
    let log_d = Operator::new(&problem, 0.0).apply(vec![0.0; target.points().len()]).unwrap().log_d;
    let density: Vec<f64> =
        exp(&SinkhornPotential::new(&problem, &log_d).log_values(&problem, &line(&[5.0, 10.0])))
            .collect();
    pin(density[0], 2.52e-8);
    pin(density[1], 8.78e-27);
    finding(
        "A.1, k₋",
        FALSE,
        format!(
            "At x = −1, dν_x/dρ_T is {:.1e} at z = 5 and {:.1e} at z = 10",
            density[0], density[1]
        ),
    );
}

#[test]
fn prop_a_1_d_is_bounded_below_by_jensen() {
    let ranges = Setting::all().map(|setting| {
        let log_d = setting.image_of_solution().log_d;
        assert!(setting.d_minus_star() <= min(exp(&log_d)) && max(exp(&log_d)) <= setting.c());
        (setting.d_minus_star(), min(exp(&log_d)))
    });
    pin(ranges[0].0, 0.0716);
    pin(ranges[0].1, 0.2417);
    finding(
        "A.1, k₋",
        CORRECTED,
        format!("D₋* = {:.4} against min D = {:.3}", ranges[0].0, ranges[0].1),
    );
}

#[test]
fn lemma_b_1_no_bound_on_d_is_free_of_the_class() {
    let setting = Setting::p();
    let log_g = setting.solution.plan().unwrap().target_log_potential();
    let factor = max(exp(&setting.apply(&scaled(log_g, 1e-3)).log_d))
        / max(exp(&setting.apply(log_g).log_d));
    pin(factor, 1e3);
    finding("B.1", FALSE, format!("Dividing g by 1000 multiplies D by {factor:.0}"));
}

#[test]
fn lemma_b_1_d_is_bounded_over_the_class() {
    let ratios = Setting::all().map(|setting| {
        let class = setting.theorem_bounds();
        let (low, high) = setting.d_bounds(class);
        let range = |seed: u64, factor: f64| {
            let mut member = setting.member(class, seed);
            member.coefficients.iter_mut().for_each(|c| *c *= factor);
            let log_d = setting.apply(&member.log_values(setting.nodes())).log_d;
            (low / min(exp(&log_d)), max(exp(&log_d)) / high)
        };
        // Scaled up or down, members press against the ceiling and the floor.
        let tightest = |side: fn((f64, f64)) -> f64| {
            worst(40, |seed: u64| max([0.0, 1.0, 1e5].map(|factor| side(range(seed, factor)))))
        };
        let ratios = (tightest(|range| range.0), tightest(|range| range.1));
        assert!(ratios.0 <= 1.0 && ratios.1 <= 1.0);
        ratios
    });
    pin(ratios[0].0, 0.555);
    pin(ratios[0].1, 0.943);
    finding(
        "B.1",
        CORRECTED,
        format!("On problem P, D₋ reaches {:.2} of D, and D {:.2} of D₊", ratios[0].0, ratios[0].1),
    );
}

/// sup C[g], for g given on the nodes.
fn sup_of_c(setting: &Setting, log_g: &[f64]) -> f64 {
    let potential = SinkhornPotential::new(&setting.problem, &setting.apply(log_g).log_d);
    max(exp(&potential.log_values(&setting.problem, &grid(setting.sides.len(), 2.0))))
}

#[test]
fn eq_b_4_fails_for_a_small_g() {
    let (setting, g) = (Setting::p(), 0.01f64);
    let measured = sup_of_c(&setting, &vec![g.ln(); setting.nodes().len()]);
    let printed = setting.c() / setting.d_bounds(Bounds { floor: g, decay: 1.0, ceiling: g }).0 * g;
    pin(measured, 0.01033);
    pin(printed, 0.000298);
    // Theorem 3.1 builds its K on (B.4).
    assert!(g + printed < measured);
    finding(
        "B.4",
        FALSE,
        format!(
            "For g = 0.01, sup C[g] = {measured:.5} against {printed:.6}; it exceeds Theorem 3.1's K = {:.6} too",
            g + printed
        ),
    );
}

#[test]
fn eq_b_4_holds_with_m_minus() {
    let ratios = Setting::all().map(|setting| {
        worst(30, |(seed, decades): (u64, i8)| {
            let member = setting.member(setting.theorem_bounds(), seed).log_values(setting.nodes());
            let log_g = scaled(&member, 10f64.powf(f64::from(decades) / 40.0));
            sup_of_c(&setting, &log_g) / (setting.c() / setting.m_minus() * max(exp(&log_g)))
        })
    });
    assert!(max(ratios) <= 1.0);
    within(ratios[0], 0.3, 0.36);
    finding(
        "B.4",
        CORRECTED,
        format!("sup C[g] reaches {:.2} of (c₊/m₋) sup g on problem P", ratios[0]),
    );
}

/// The mean of sup |Ĉ[g*] − C[g*]| over |y| ≥ `radius`, and 2c₊/D₋, for a source on [4, 6] and N = M = 10.
fn tail_error(radius: f64) -> (f64, f64) {
    let setting = Setting::uniform_to_normal(4.0, 6.0);
    let log_d = setting.image_of_solution().log_d;
    let interval = LogInterval { low: min(log_d.clone()), high: max(log_d) };
    let outside = line(
        &(0..400)
            .flat_map(|k| [-1.0, 1.0].map(|sign| sign * (radius + 0.01 * f64::from(k))))
            .collect::<Vec<_>>(),
    );
    let population = setting.solution.plan().unwrap().log_potential(&outside).unwrap();
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed());
    let mut error = || {
        let source = line(&[(); 10].map(|()| rng.random_range(4.0..6.0)));
        let target = Points::new(
            1,
            synthetic::normal(10, 1, rng.random())
                .unwrap()
                .values()
                .iter()
                .map(|z| z * 0.1f64.sqrt())
                .collect(),
        )
        .unwrap();
        let (log_g, problem) = (
            setting.solution.plan().unwrap().log_potential(&target).unwrap(),
            unit_noise(source, target, 1.0),
        );
        let transform = Operator::new(&problem, 0.0).apply_clipped(log_g, interval).unwrap();
        sup_distance(
            &SinkhornPotential::new(&problem, &transform.log_d_clipped)
                .log_values(&problem, &outside),
            &population,
        )
    };
    ((0..1000).map(|_| error()).sum::<f64>() / 1000.0, 2.0 * setting.c() / interval.low.exp())
}

#[test]
fn eq_b_15_fails_for_an_off_centre_source() {
    let (measured, scale) = tail_error(5.0);
    let printed = scale * (-0.5 * (5.0f64 - 1.0).powi(2)).exp();
    within(measured / printed, 50.0, 90.0);
    finding(
        "B.15",
        FALSE,
        format!("Source on [4, 6], R = 5: {measured:.1e} against {printed:.1e}"),
    );
}

#[test]
fn eq_b_15_holds_with_the_reach_of_the_source() {
    let ratios = [6.0, 7.0, 9.0].map(|radius: f64| {
        let (measured, scale) = tail_error(radius);
        measured / (scale * (-0.5 * (radius - 6.0).powi(2)).exp())
    });
    ratios.iter().for_each(|&ratio| within(ratio, 0.01, 0.04));
    finding(
        "B.15",
        CORRECTED,
        format!("With |x₀| + R₀ for R₀: {ratios:.3?} of the bound at R = 6, 7, 9")
            .replace('|', "‖"),
    );
}
