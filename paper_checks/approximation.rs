//! Appendix C.2: how fast Hermite sums approach the potential.

use std::f64::consts::{E, PI};

use hermite_bridge::hermite::{FunctionBasis, MultiIndices, Quadrature};
use hermite_bridge::potential::HermiteClass;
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
