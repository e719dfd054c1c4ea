//! Section 3: the assumptions can be met, with these constants.

use hermite_bridge::operator::{Operator, Transform};
use hermite_bridge::potential::SinkhornPotential;
use hermite_bridge::synthetic::ExactBridge;
use hermite_bridge::{Loss, Points, Problem};

use crate::setting::{Setting, norm_squared, unit_noise};
use crate::support::*;

#[test]
fn assumption_q_the_kernel_is_gaussian_and_lipschitz() {
    let ratio = min(Setting::all().iter().map(|setting| {
        let (dim, horizon) = (setting.sides.len(), setting.problem.epsilon());
        let origin = Points::new(dim, vec![0.0; dim]).unwrap();
        let steps: Vec<f64> = (0..5000).map(|k| f64::from(k) * 1e-3).collect();
        let ray = Points::new(
            dim,
            steps.iter().flat_map(|r| vec![r / setting.dim().sqrt(); dim]).collect(),
        )
        .unwrap();
        let bump = SinkhornPotential { log_weights: vec![0.0] };
        let q: Vec<f64> =
            exp(&bump.log_values(&unit_noise(origin.clone(), origin, horizon), &ray)).collect();
        assert!(
            max(q
                .iter()
                .zip(&steps)
                .map(|(q, r)| (q / (setting.c() * (-setting.a() * r * r).exp()) - 1.0).abs()))
                < 1e-12
        );
        let ratio = max(q.windows(2).map(|pair| (pair[0] - pair[1]) / 1e-3))
            / (setting.c() / (std::f64::consts::E * horizon).sqrt());
        within(ratio, 0.99999, 1.0);
        ratio
    }));
    finding("3 (Q)", HOLDS, format!("The steepest slope is {ratio:.6} of L_q = c₊/√(eT)"));
}

#[test]
fn assumptions_r0_and_rt_hold_for_the_exact_family() {
    let ratios = [1, 2, 3].map(|dim| {
        let (setting, exact) = (Setting::exact(dim), ExactBridge::example(dim));
        let ((c_upper, b_upper), (c_lower, b_lower)) = (setting.target_upper, setting.target_lower);
        for (key, value) in [
            ("rho0_min", setting.source_floor),
            ("cT_plus", c_upper),
            ("cT_minus", c_lower),
            ("bT_minus", b_lower),
        ] {
            approx::assert_relative_eq!(
                value,
                reference(&format!("/exact_family/cases/{}/{key}", dim - 1))[0],
                max_relative = 1e-12
            );
        }
        assert!(b_upper > 4.0 / exact.horizon);
        assert!(
            setting
                .problem
                .source()
                .points()
                .rows()
                .all(|x| exact.source_density(x) >= setting.source_floor)
        );
        let points = grid(dim, 3.0);
        assert!(
            points
                .rows()
                .all(|y| exact.target_density(y) >= c_lower * (-b_lower * norm_squared(y)).exp())
        );
        max(points
            .rows()
            .map(|y| exact.target_density(y) / (c_upper * (-b_upper * norm_squared(y)).exp())))
    });
    ratios.iter().for_each(|&ratio| within(ratio, 0.02, 1.0));
    finding(
        "3 (R0, RT)",
        HOLDS,
        format!("ρ_T reaches {ratios:.2?} of its upper envelope in d = 1, 2, 3"),
    );
}

/// The risk when g and C[g] take the given values on equally weighted points.
fn risk_of(loss: Loss, g: &[f64], c: &[f64]) -> f64 {
    let problem = Problem::with_epsilon(line(&[0.0]), line(g), 1.0).unwrap();
    let logs = |values: &[f64]| values.iter().map(|value| value.ln()).collect();
    loss.risk(
        &Operator::new(&problem, 0.0),
        &Transform { log_g: logs(g), log_c: logs(c), log_d: vec![], log_d_clipped: vec![] },
    )
}

#[test]
fn assumption_l_holds_for_the_squared_loss_but_not_for_the_log_loss() {
    const K: f64 = 3.0;
    let quotient = worst(3000, |levels: (u16, u16, u16, u16)| {
        let [u, v, s, t] =
            <[u16; 4]>::from(levels).map(|level| K * (f64::from(level) + 0.5) / 65536.0);
        let (first, second) =
            (risk_of(Loss::Squared, &[u], &[v]), risk_of(Loss::Squared, &[s], &[t]));
        assert!(first <= K * K / 2.0);
        (first - second).abs() / ((u - s).abs() + (v - t).abs()).max(1e-9) / K
    });
    within(quotient, 0.85, 1.0);
    let near_zero = risk_of(Loss::Log, &[1e-100, 1.0], &[1.0, 1.0]);
    pin(near_zero, (50.0 * 10f64.ln()).powi(2));
    finding(
        "3 (L)",
        HOLDS,
        format!(
            "Squared loss: quotients reach {quotient:.2} of L_ℓ = K. The log loss is unbounded: {near_zero:.0} at g = 1e-100"
        ),
    );
}

#[test]
fn assumption_g_holds_once_the_sums_are_clipped() {
    let shares = Setting::all().map(|setting| {
        let (class, points) = (setting.theorem_bounds(), grid(setting.sides.len(), 5.0));
        worst(30, |seed: u64| {
            let mut member = setting.member(class, seed);
            member
                .coefficients
                .iter_mut()
                .for_each(|c| *c *= if seed.is_multiple_of(2) { 1.0 } else { 1e5 });
            let mut on_the_floor = 0.0;
            for (g, y) in exp(&member.log_values(&points)).zip(points.rows()) {
                let floor = class.floor * (-class.decay * norm_squared(y)).exp();
                within(g, floor * (1.0 - 1e-12), class.ceiling * (1.0 + 1e-12));
                on_the_floor += f64::from(g < floor * (1.0 + 1e-12));
            }
            on_the_floor / points.len() as f64
        })
    });
    assert!(min(shares) > 0.4);
    finding(
        "3 (G)",
        HOLDS,
        format!("With clipping only, which acts on up to {:.0}% of the grid", 100.0 * max(shares)),
    );
}
