//! Appendix C.2 and section 3.1: how fast Hermite sums approach the potential, and how many there are.

use std::f64::consts::{E, PI};

use hermite_bridge::hermite::{FunctionBasis, MultiIndices, Quadrature, basis_size};
use hermite_bridge::potential::{HermiteClass, HermiteLimits};
use hermite_bridge::{Cloud, Points, synthetic};

use crate::bargmann::{blurred, inner_product, tabulate};
use crate::setting::*;
use crate::support::*;

/// The Hermite expansion of w ∗ q for T = 1, where w has mass one within the ball of `radius`.
struct Expansion {
    dim: f64,
    radius: f64,
    /// (|α|, c_α/C_d).
    terms: Vec<(f64, f64)>,
}

impl Expansion {
    fn of(mixture: &Cloud, radius: f64, degree: usize) -> Self {
        let basis = FunctionBasis::new(vec![0.0; mixture.points().dim()], 1.0, degree);
        let degrees =
            basis.indices().as_slice().iter().map(|alpha| alpha.iter().sum::<usize>() as f64);
        Self {
            dim: mixture.points().dim() as f64,
            radius,
            terms: degrees.zip(basis.project_mixture(mixture)).collect(),
        }
    }

    fn uniform(radius: f64, degree: usize) -> Self {
        Self::of(
            &Quadrature::on_box(&[(-radius, radius)], 100).cloud(|_| 1.0).unwrap(),
            radius,
            degree,
        )
    }

    /// Point masses, which are extremal, and uniform laws, in d = 1, 2, 3.
    fn examples() -> Vec<Self> {
        let mut examples = vec![Self::uniform(1.0, 150), Self::uniform(3.0, 220)];
        for (dim, degree) in [(1, 220), (2, 60), (3, 45)] {
            for (k, radius) in [0.1, 0.5, 1.0, 2.0].into_iter().enumerate() {
                let direction =
                    synthetic::normal(1, dim, 10 * seed() + k as u64).unwrap().into_values();
                let point = direction
                    .iter()
                    .map(|x| x * radius / norm_squared(&direction).sqrt())
                    .collect();
                examples.push(Self::of(&Points::new(dim, point).unwrap().into(), radius, degree));
            }
        }
        examples
    }

    fn beta(&self) -> f64 {
        self.radius * (self.dim / 2.0).sqrt()
    }

    /// The largest |c_α|/bound(|α|) from the degree `first` on, while the bound is representable.
    fn worst_ratio(&self, first: f64, bound: impl Fn(f64) -> f64) -> f64 {
        let terms = self.terms.iter().filter(|(m, _)| *m >= first && bound(*m) > 1e-290);
        max(terms.map(|(m, c)| c.abs() / bound(*m)).chain([0.0]))
    }

    /// ‖g* − Πₙg*‖/C_d.
    fn tail(&self, degree: f64) -> f64 {
        self.terms.iter().filter(|(m, _)| *m > degree).map(|(_, c)| c * c).sum::<f64>().sqrt()
    }
}

fn late_decay(m: f64) -> f64 {
    m.powf(0.25 - m / 4.0)
}

#[test]
fn prop_c_3_the_coefficients_decay_super_geometrically() {
    // The closed form that the other checks rely on is the integral that defines c_α.
    let mixture = Quadrature::on_box(&[(-1.0, 0.5), (0.0, 1.0)], 6).cloud(|x| 2.0 + x[0]).unwrap();
    let (basis, rule) =
        (FunctionBasis::new(vec![0.0; 2], 1.0, 8), Quadrature::on_space(&[0.0; 2], 1.0, 30));
    let values = blurred(&mixture, 1.0, &rule);
    for (psi, c) in tabulate(&basis, &rule).iter().zip(basis.project_mixture(&mixture)) {
        assert!((inner_product(&rule, psi, &values) - c / (4.0 * PI).sqrt()).abs() < 1e-13);
    }
    let examples = Expansion::examples();
    let printed =
        max(examples.iter().map(|e| e.worst_ratio(1.0, |m| coefficient_bound(e.dim, e.radius, m))));
    let sharper = max(examples
        .iter()
        .map(|e| e.worst_ratio(1.0, |m| sharper_coefficient_bound(e.radius, m))));
    pin(printed, 0.605);
    within(sharper, 0.997, 1.0);
    finding(
        "C.7, C.8",
        HOLDS,
        format!(
            "Coefficients reach {printed:.2} of the bound, and {sharper:.3} of the sharper C_d(R/√2)^m/√m!"
        ),
    );
}

#[test]
fn eq_c_9_fails_just_above_its_threshold() {
    let (expansion, c_d) = (Expansion::uniform(3.0, 14), (4.0 * PI).powf(-0.25));
    assert!(14.0 >= E * expansion.beta().powi(2));
    let (measured, printed) = (c_d * expansion.terms[14].1, c_d * late_decay(14.0));
    pin(measured, 6.35e-4);
    pin(printed, 1.00e-4);
    finding(
        "C.9",
        FALSE,
        format!("w uniform on [−3, 3], m = 14 > eβ²: {measured:.2e} against {printed:.2e}"),
    );
}

#[test]
fn eq_c_9_holds_from_the_squared_threshold() {
    let ratio = max(Expansion::examples()
        .iter()
        .map(|e| e.worst_ratio((E * E * e.beta().powi(4)).max(1.0), late_decay)));
    within(ratio, 0.33, 0.4);
    finding(
        "C.9",
        CORRECTED,
        format!("From m ≥ e²β⁴ on, coefficients reach {ratio:.2} of the bound"),
    );
}

#[test]
fn remark_c_4_the_basis_needs_the_width_of_the_kernel() {
    let mixture = Quadrature::on_box(&[(-1.0, 1.0)], 30).cloud(|_| 1.0).unwrap();
    let error = |horizon: f64, basis: FunctionBasis| {
        let rule =
            Quadrature::on_box(&[(-1.0 - 14.0 * horizon.sqrt(), 1.0 + 14.0 * horizon.sqrt())], 900);
        let mut rest = blurred(&mixture, horizon, &rule);
        for psi in tabulate(&basis, &rule) {
            let coefficient = inner_product(&rule, &psi, &rest);
            rest.iter_mut().zip(&psi).for_each(|(rest, psi)| *rest -= coefficient * psi);
        }
        inner_product(&rule, &rest, &rest).sqrt()
    };
    let own_basis =
        |horizon| HermiteClass::basis(&unit_noise(mixture.clone(), mixture.clone(), horizon), 20);
    let (right, inverted) =
        (error(4.0, own_basis(4.0)), error(4.0, FunctionBasis::new(vec![0.0], 0.5, 20)));
    assert!(right < 1e-14 && error(0.5, own_basis(0.5)) < 1e-10);
    within(inverted, 0.0585, 0.0595);
    finding(
        "C, Remark C.4",
        CORRECTED,
        format!("T = 4, n = 20: error {right:.0e} at width √T, and {inverted:.3} at width 1/√T"),
    );
}

#[test]
fn prop_c_5_fails_if_its_undefined_k_is_beta() {
    let (expansion, c_d) = (Expansion::uniform(1.0, 60), (4.0 * PI).powf(-0.25));
    let (measured, bound) =
        (c_d * expansion.tail(15.0), c_d * projection_bound(1.0, expansion.beta(), 15.0));
    within(measured, 2.05e-11, 2.15e-11);
    within(bound, 1.65e-12, 1.75e-12);
    finding(
        "C.14",
        "K is undefined",
        format!(
            "With K = β, for w uniform on [−1, 1] and n = 15: {measured:.1e} against {bound:.1e}"
        ),
    );
}

#[test]
fn prop_c_5_the_projection_error_and_its_poisson_form() {
    let (mut printed, mut poisson) = (0.0f64, 0.0f64);
    for expansion in Expansion::examples() {
        let k = E.sqrt() * expansion.beta();
        for degree in (0..35u32).map(f64::from) {
            poisson = poisson.max(expansion.tail(degree) / poisson_bound(expansion.radius, degree));
            if degree + 1.0 > 2.0 * k * k {
                printed = printed
                    .max(expansion.tail(degree) / projection_bound(expansion.dim, k, degree));
            }
        }
    }
    pin(printed, 0.339);
    within(poisson, 1.0 - 1e-9, 1.0 + 1e-9);
    let setting = Setting::p();
    let projection = setting.projection(60, setting.theorem_bounds());
    for (k, expected) in reference("/problem_P/proj_error_even").into_iter().enumerate() {
        pin(
            norm_squared(&projection.coefficients[2 * k + 1..]).sqrt() * projection.log_unit.exp(),
            expected,
        );
    }
    finding(
        "C.14",
        CORRECTED,
        format!(
            "With K = √e·β, errors reach {printed:.2} of the bound; point masses attain C_d√Pr(Poisson(R²/2) > n)"
        ),
    );
}

#[test]
fn prop_c_5_the_count_of_one_degree_and_the_series() {
    let constants = [1, 2, 3, 6].map(|dim| {
        let indices = MultiIndices::new(dim, 12);
        let count = |m: usize| {
            indices.as_slice().iter().filter(|alpha| alpha.iter().sum::<usize>() == m).count()
        };
        let constant = max((1..=12).map(|m| count(m) as f64 / (m as f64).powi(dim as i32 - 1)));
        assert_eq!(constant, dim as f64);
        constant
    });
    let q = 0.0018f64;
    let excess = (0..60).map(|k| f64::from(1 + k).powf(5.5) * q.powi(k)).sum::<f64>()
        / series_constant(6.0, -q.ln())
        - 1.0;
    within(excess, 0.0013, 0.0015);
    let gap = format!(
        "The proof's series step is {:.2}% short at d = 6, which the Poisson form avoids",
        100.0 * excess
    );
    finding(
        "C.16, C.17",
        HOLDS,
        format!("N_d(m)/m^(d−1) reaches {constants:?} in d = 1, 2, 3, 6. {gap}"),
    );
}

#[test]
fn lemma_c_7_fails_for_a_small_ball() {
    // For p = 1 the values at 0 fill an interval, of which a bracket covers at most ε.
    let basis = FunctionBasis::new(vec![0.0], 1.0, 0);
    let mut row = [0.0];
    let peak = basis.fill(&[0.0], &mut row).exp() * row[0];
    let needed = |bound: f64, width: f64| (2.0 * bound.sqrt() * peak / width).ceil();
    assert_eq!([needed(1e-6, 1e-5), needed(1e-20, 1e-12)], [151.0; 2]);
    finding(
        "C, Lemma C.7",
        FALSE,
        "For p = 1 and ε = √B/100, 151 brackets are needed; 1 + BC/ε tends to 1 with B".into(),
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

#[test]
fn theorem_3_2_the_entropy_grows_like_log_to_the_d() {
    assert_eq!([10, 20].map(|degree| MultiIndices::new(2, degree).as_slice().len()), [66, 231]);
    let exponents =
        [1, 2, 3].map(|dim| (basis_size(dim, 1000) as f64 / basis_size(dim, 500) as f64).log2());
    exponents.iter().zip([1.0, 2.0, 3.0]).for_each(|(&exponent, dim)| pin(exponent, dim));
    finding(
        "3.2, entropy",
        CORRECTED,
        format!(
            "p grows like n to the {exponents:.2?} in d = 1, 2, 3, not d/2; its root gives the stated rate"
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
        let truth: Vec<f64> = exp(&setting.solution.log_potential(&points).unwrap()).collect();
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
