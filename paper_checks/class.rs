//! Section 3.1 and Lemma C.7: the class Gₙ(B), its ball and its entropy.

use std::f64::consts::PI;

use hermite_bridge::fit::Objective;
use hermite_bridge::hermite::{FunctionBasis, Quadrature};
use hermite_bridge::operator::{LogInterval, Operator};
use hermite_bridge::potential::{HermiteClass, HermiteLimits, LinearClass, Potential};
use hermite_bridge::{Bridge, Class, Error, FitOptions, Loss, synthetic};
use nalgebra::DMatrix;

use crate::bargmann::{inner_product, tabulate};
use crate::setting::*;
use crate::study::{Study, Sweep};
use crate::support::*;

#[test]
fn lemma_c_7_fails_for_a_small_ball() {
    // For p = 1 the values at 0 fill an interval, of which a bracket covers at most ε.
    let basis = FunctionBasis::new(vec![0.0], 1.0, 0);
    let mut row = [0.0];
    let peak = basis.fill(&[0.0], &mut row).exp() * row[0];
    // The printed bound is (1 + BC/ε)ᵖ, so this is the least C with which it holds.
    let constants = [1e-4, 1e-10, 1e-16].map(|bound: f64| {
        let width = bound.sqrt() / 100.0;
        ((2.0 * bound.sqrt() * peak / width).ceil() - 1.0) * width / bound
    });
    constants
        .iter()
        .zip([1.5e2, 1.5e5, 1.5e8])
        .for_each(|(&constant, expected)| pin(constant, expected));
    let [a, b, c] = constants;
    finding(
        "C, Lemma C.7",
        FALSE,
        format!(
            "For p = 1 and ε = √B/100, 1 + BC/ε brackets need C ≥ {a:.1e}, {b:.1e} and {c:.1e} at B = 1e-4, 1e-10 and 1e-16"
        ),
    );
}

#[test]
fn lemma_c_7_holds_with_the_root_of_b() {
    let mut tightest = 0.0f64;
    for (dim, degree, bound) in [(1, 0, 1e-6), (1, 1, 1e-6), (1, 2, 4.0), (2, 1, 0.01), (3, 1, 4.0)]
    {
        let (basis, radius) = (FunctionBasis::new(vec![0.0; dim], 1.0, degree), f64::sqrt(bound));
        let (size, width) = (basis.size(), radius);
        let columns =
            tabulate(&basis, &Quadrature::on_box(&vec![(-3.0, 3.0); dim], [101, 21, 9][dim - 1]));
        let sup_norm = PI.powf(-(dim as f64) / 4.0) * (size as f64).sqrt();
        // Two coordinates dropped from a point on a sphere leave one that is uniform in the ball.
        let sphere = synthetic::normal(4000, size + 2, seed()).unwrap();
        let mut centres: Vec<Vec<f64>> = Vec::new();
        for member in sphere.rows().map(|z| {
            z[..size].iter().map(|x| x * radius / norm_squared(z).sqrt()).collect::<Vec<f64>>()
        }) {
            let gap = |centre: &[f64]| {
                member.iter().zip(centre).map(|(a, b)| a - b).collect::<Vec<f64>>()
            };
            match centres
                .iter()
                .map(|centre| gap(centre))
                .find(|gap| norm_squared(gap).sqrt() <= width / (2.0 * sup_norm))
            {
                Some(gap) => assert!((0..columns[0].len()).all(|at| {
                    columns.iter().zip(&gap).map(|(psi, c)| c * psi[at]).sum::<f64>().abs()
                        <= width / 2.0
                })),
                None => centres.push(member),
            }
        }
        tightest = tightest.max(
            (centres.len() as f64).ln() / (size as f64 * (4.0 * sup_norm * radius / width).ln_1p()),
        );
    }
    within(tightest, 0.65, 1.0);
    finding(
        "C, Lemma C.7",
        CORRECTED,
        format!("Greedy brackets reach {tightest:.2} of p·log(1 + 4π^(−d/4)√(Bp)/ε)"),
    );
}

/// A lower bound on the log of the number of brackets of width ε that cover the sums with Σc² ≤ 1.
///
/// In the mean square over a box, which the supremum exceeds, they fill an ellipsoid with some semi-axes σₖ. By its
/// volume, that takes Πσₖ/ε balls of radius ε.
fn least_entropy(dim: usize, degree: usize, width: f64) -> f64 {
    const REACH: f64 = 6.0;
    let rule = Quadrature::on_box(&vec![(-REACH, REACH); dim], 30);
    let columns = tabulate(&FunctionBasis::new(vec![0.0; dim], 1.0, degree), &rule);
    let mean = |j: usize, k: usize| {
        if j < k {
            0.0
        } else {
            inner_product(&rule, &columns[j], &columns[k]) / (2.0 * REACH).powi(dim as i32)
        }
    };
    let squares = DMatrix::from_fn(columns.len(), columns.len(), mean).symmetric_eigenvalues();
    squares.iter().map(|square| (square.max(0.0).sqrt() / width).ln().max(0.0)).sum()
}

#[test]
fn theorem_3_2_the_entropy_grows_like_log_to_the_d() {
    let exponents = [(1, 6), (2, 6), (3, 4)].map(|(dim, degree)| {
        let exponent =
            (least_entropy(dim, 2 * degree, 1e-6) / least_entropy(dim, degree, 1e-6)).log2();
        within(exponent, 0.7 * dim as f64, dim as f64);
        exponent
    });
    finding(
        "3.2, entropy",
        CORRECTED,
        format!(
            "By the volume of the sums, it grows like n to the {exponents:.2?} already at small n in d = 1, 2, 3: towards d, not d/2. Its root gives the stated rate"
        ),
    );
}

/// ‖Σc_αψ_α‖², by quadrature. It is Σc².
fn squared_norm(bridge: &Bridge) -> f64 {
    let Potential::Hermite(potential) = bridge.plan().unwrap().potential() else {
        panic!("another class")
    };
    let (rule, coefficients) =
        (Quadrature::on_box(&[(-16.0, 16.0)], 200), potential.true_coefficients().unwrap());
    let columns = tabulate(&potential.basis, &rule);
    let sum: Vec<f64> = (0..rule.weights.len())
        .map(|at| columns.iter().zip(&coefficients).map(|(psi, c)| c * psi[at]).sum())
        .collect();
    inner_product(&rule, &sum, &sum)
}

/// No normalised member of the ball has a lower squared risk, among a thousand that lie near the fit.
fn assert_is_a_minimum(bridge: &Bridge, bound: f64, risk: f64, [low, high]: [f64; 2]) {
    let Potential::Hermite(fit) = bridge.plan().unwrap().potential() else {
        panic!("asked for hermite")
    };
    let (problem, size) = (bridge.problem(), fit.coefficients.len());
    let limits = HermiteLimits {
        envelope: fit.envelope.clone(),
        d_interval: LogInterval { low, high },
        log_unit: fit.log_unit,
        bound: bound / (2.0 * fit.log_unit).exp(),
    };
    let class = HermiteClass::new(problem, fit.basis.indices().degree(), limits);
    let objective =
        Objective { class: &class, operator: &Operator::new(problem, 0.0), loss: Loss::Squared };
    let steps = synthetic::normal(1000, size, seed()).unwrap();
    let nearby = steps.rows().enumerate().filter_map(|(k, step)| {
        let length = 0.1f64.powi(2 + k as i32 % 4);
        let moved = fit.coefficients.iter().zip(step).map(|(c, z)| c + length * z);
        class.normalised(&moved.collect::<Vec<_>>())
    });
    let inside = nearby.filter(|it| it.iter().map(|c| c * c).sum::<f64>() <= class.bound());
    let least = min(inside.map(|it| objective.member(it).unwrap().risk));
    assert!(least >= (1.0 - 1e-3) * risk, "{least} against {risk}");
}

#[test]
fn theorem_3_2_the_estimator_stays_in_its_ball() {
    let study = Study::new(1);
    let (problem, options) = (
        study.sample(Sweep::Both, 200, seed()),
        FitOptions { tolerance: Some(1e-9), ..study.options(8) },
    );
    let fit =
        |bound: f64| problem.fit(&FitOptions { coefficient_bound: Some(bound), ..options.clone() });
    let free = squared_norm(&fit(1e30).unwrap().0);
    let risks = [0.98, 0.9, 0.8].map(|share| {
        let (bridge, report) = fit(share * free).unwrap();
        within(squared_norm(&bridge) / (share * free), 0.99, 1.0 + 1e-8);
        approx::assert_relative_eq!(
            report.clipping.unwrap().ball_share,
            squared_norm(&bridge) / (share * free),
            max_relative = 1e-8
        );
        assert_is_a_minimum(
            &bridge,
            share * free,
            report.risk,
            report.clipping.unwrap().log_d_bounds.unwrap(),
        );
        report.risk
    });
    assert!(risks[0] < risks[1] && risks[1] < risks[2], "{risks:?}");
    assert!(matches!(
        fit(1e-3 * free),
        Err(Error::Setting { name: "coefficient-bound" | "potential", .. })
    ));

    // By default B = M₀²(4πT)^(−d/2), where M₀ = ∫ν₀ is κ times the box's length.
    let default =
        FitOptions { degree: Some(8), tolerance: Some(1e-9), ..FitOptions::with(Class::Hermite) };
    let log_bound = study.setting.problem.fit(&default).unwrap().1.clipping.unwrap().log_bound;
    let mass = 2.5 * synthetic::ExactBridge::example(1).source_potential();
    approx::assert_relative_eq!(
        log_bound.exp(),
        mass * mass / (8.0 * PI).sqrt(),
        max_relative = 1e-6
    );
    let [a, b, c] = risks;
    finding(
        "3.2, ball",
        HOLDS,
        format!(
            "With B at 0.98, 0.9 and 0.8 of the free fit's Σc², the fit is a minimum on the sphere, and its risk rises: {a:.0e}, {b:.0e}, {c:.0e}"
        ),
    );
}

fn projection_norm(setting: &Setting) -> f64 {
    let projection = setting.projection(10, setting.theorem_bounds());
    norm_squared(&projection.coefficients) * (2.0 * projection.log_unit).exp()
}

#[test]
fn theorem_3_2_the_printed_ball_can_miss_the_projection() {
    let norm = projection_norm(&Setting::uniform_to_normal(2.0, 4.0));
    within(norm, 6.65e5, 6.75e5);
    finding(
        "3.2, radius",
        FALSE,
        format!("Source on [2, 4]: ‖Π₁₀g*‖² = {norm:.1e} against nd^d = 10"),
    );
}

#[test]
fn theorem_3_2_the_ball_of_the_mass_holds_the_projection() {
    let shares: Vec<f64> = Setting::all()
        .into_iter()
        .chain([Setting::uniform_to_normal(2.0, 4.0)])
        .map(|setting| {
            let HermiteLimits { log_unit, bound, .. } = setting.theorem_limits();
            projection_norm(&setting) / (bound * (2.0 * log_unit).exp())
        })
        .collect();
    assert!(max(shares.clone()) <= 1.0);
    pin(
        shares[0],
        reference("/problem_P/norm2_squared")[0] * (4.0 * PI).sqrt()
            / reference("/problem_P/M0")[0].powi(2),
    );
    finding(
        "3.2, radius",
        CORRECTED,
        format!("‖Π₁₀g*‖² is at most {:.2} of B = M₀²(4πT)^(−d/2)", max(shares)),
    );
}

#[test]
fn theorem_3_2_clipping_never_increases_the_error() {
    let gain = max(Setting::all().iter().map(|setting| {
        let points = grid(setting.sides.len(), 4.0);
        let truth: Vec<f64> =
            exp(&setting.solution.plan().unwrap().log_potential(&points).unwrap()).collect();
        let unclipped = Bounds { floor: 0.0, decay: 0.0, ceiling: f64::INFINITY };
        worst(30, |seed: u64| {
            // Cutting a sum off at zero can only have helped it, so the comparison is the stricter.
            let [clipped, raw] = [setting.theorem_bounds(), unclipped]
                .map(|class| setting.member(class, seed).log_values(&points));
            let gains = exp(&clipped)
                .zip(exp(&raw))
                .zip(&truth)
                .map(|((clipped, raw), g)| (raw - g).abs() - (clipped - g).abs());
            max(gains.inspect(|gain| assert!(*gain >= 0.0)))
        })
    }));
    assert!(gain > 0.1);
    finding(
        "3.2, clipping",
        HOLDS,
        format!("No point of any member gets worse; the best gains {gain:.1}"),
    );
}
