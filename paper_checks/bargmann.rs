//! Appendix C.1: the Hermite functions and the Bargmann transform.

use std::f64::consts::{PI, SQRT_2};

use hermite_bridge::Cloud;
use hermite_bridge::hermite::{FunctionBasis, Quadrature, bargmann_transform, hermite_function};
use hermite_bridge::potential::SinkhornPotential;
use nalgebra::{Complex, ComplexField};
use statrs::function::factorial::factorial;

use crate::setting::{norm_squared, unit_noise};
use crate::support::*;

/// Each basis function's values on the nodes.
pub fn tabulate(basis: &FunctionBasis, rule: &Quadrature) -> Vec<Vec<f64>> {
    let (mut columns, mut row) = (vec![Vec::new(); basis.size()], vec![0.0; basis.size()]);
    for node in rule.nodes.rows() {
        let scale = basis.fill(node, &mut row).exp();
        columns.iter_mut().zip(&row).for_each(|(column, value)| column.push(value * scale));
    }
    columns
}

pub fn inner_product(rule: &Quadrature, f: &[f64], g: &[f64]) -> f64 {
    rule.weights.iter().zip(f).zip(g).map(|((w, f), g)| w * f * g).sum()
}

/// (w ∗ q_T) on the nodes, for a w of mass one.
pub fn blurred(mixture: &Cloud, horizon: f64, rule: &Quadrature) -> Vec<f64> {
    let potential =
        SinkhornPotential { log_weights: mixture.weights().iter().map(|w| w.ln()).collect() };
    exp(&potential.log_values(&unit_noise(mixture.clone(), mixture.clone(), horizon), &rule.nodes))
        .collect()
}

/// A point of the polydisk of the given radius, on its edge.
fn on_polydisk(dim: usize, radius: f64, angles: (u16, u16, u16)) -> Vec<Complex<f64>> {
    let angles = <[u16; 3]>::from(angles).map(|angle| 2.0 * PI * f64::from(angle) / 65536.0);
    angles[..dim]
        .iter()
        .map(|angle| Complex::new(radius * angle.cos(), radius * angle.sin()))
        .collect()
}

/// a*f = (x − d/dx)f/√2, by a difference of fourth order.
fn create(f: impl Fn(f64) -> f64, x: f64) -> f64 {
    let step = 2e-4;
    let slope = (8.0 * (f(x + step) - f(x - step)) - (f(x + 2.0 * step) - f(x - 2.0 * step)))
        / (12.0 * step);
    (x * f(x) - slope) / SQRT_2
}

#[test]
fn eq_c_4_the_hermite_functions_are_orthonormal() {
    let error = max([(1, 150), (2, 12), (3, 6)].map(|(dim, degree)| {
        let centre = vec![0.3; dim];
        let rule = Quadrature::on_space(&centre, 1.7, degree + 1);
        let columns = tabulate(&FunctionBasis::new(centre, 1.7, degree), &rule);
        let pairs = (0..columns.len()).flat_map(|a| (0..=a).map(move |b| (a, b)));
        max(pairs.map(|(a, b)| {
            (inner_product(&rule, &columns[a], &columns[b]) - f64::from(a == b)).abs()
        }))
    }));
    assert!(error < 1e-12);
    // The paper's He is the physicists' H: H₃ = 8x³ − 12x.
    let by_definition = (8.0 * 0.343 - 12.0 * 0.7) * (-0.245f64).exp() / (48.0 * PI.sqrt()).sqrt();
    approx::assert_relative_eq!(
        hermite_function(3, 0.7).value(),
        by_definition,
        max_relative = 1e-14
    );
    finding(
        "C.4",
        HOLDS,
        format!("Gram matrices are within {error:.0e} of the identity, up to degree 150"),
    );
}

#[test]
fn eq_c_5_the_transform_turns_creation_into_multiplication() {
    let (rule, f) = (Quadrature::on_box(&[(-12.0, 12.0)], 300), |y: f64| {
        (1.0 + y.sin()) * (-0.4 * (y - 0.5).powi(2)).exp()
    });
    let nodes = rule.nodes.values();
    let (plain, created): (Vec<f64>, Vec<f64>) =
        nodes.iter().map(|&y| (f(y), create(f, y))).unzip();
    let error = worst(50, |angles| {
        let z = on_polydisk(1, 1.5, angles);
        (bargmann_transform(&rule, &created, &z) - z[0] * bargmann_transform(&rule, &plain, &z))
            .modulus()
    });
    assert!(error < 1e-10);
    finding("C.5", HOLDS, format!("ℬa*f and zℬf agree to {error:.0e}"));
}

#[test]
fn eq_c_6_the_transform_sends_hermite_functions_to_monomials() {
    let error = max([(1, 20), (2, 6), (3, 3)].map(|(dim, degree)| {
        let (basis, rule) = (
            FunctionBasis::new(vec![0.0; dim], 1.0, degree),
            Quadrature::on_space(&vec![0.0; dim], 1.0, 16 + degree),
        );
        let columns = tabulate(&basis, &rule);
        worst(8, |angles| {
            let z = on_polydisk(dim, 1.2, angles);
            max(basis.indices().as_slice().iter().zip(&columns).map(|(alpha, values)| {
                let monomial = alpha
                    .iter()
                    .zip(&z)
                    .map(|(&n, z)| z.powu(n as u32) / factorial(n as u64).sqrt());
                (bargmann_transform(&rule, values, &z) - monomial.product::<Complex<f64>>())
                    .modulus()
            }))
        })
    }));
    assert!(error < 1e-11);
    finding("C.6", HOLDS, format!("ℬψ_α is within {error:.0e} of z^α/√α! in d = 1, 2, 3"));
}

#[test]
fn prop_c_6_the_transform_of_the_potential_and_its_growth() {
    let ratios = [1, 2, 3].map(|dim| {
        let (reach, rule) =
            (0.8 * (dim as f64).sqrt(), Quadrature::on_space(&vec![0.0; dim], 1.0, 24));
        let mixture = Quadrature::on_box(&vec![(0.2, 0.8); dim], 4).cloud(|x| x[0]).unwrap();
        let (values, constant) =
            (blurred(&mixture, 1.0, &rule), (4.0 * PI).powf(-(dim as f64) / 4.0));
        let growth = |radius: f64, angles| {
            let z = on_polydisk(dim, radius, angles);
            let term = |x: &[f64]| {
                ComplexField::exp(
                    x.iter().zip(&z).map(|(x, z)| z * (x / SQRT_2)).sum::<Complex<f64>>()
                        - norm_squared(x) / 4.0,
                )
            };
            let formula: Complex<f64> = mixture
                .points()
                .rows()
                .zip(mixture.weights())
                .map(|(x, w)| term(x) * (w * constant))
                .sum();
            let transform = bargmann_transform(&rule, &values, &z);
            assert!((transform - formula).modulus() < 1e-11);
            transform.modulus() / (constant * (reach * (dim as f64 / 2.0).sqrt() * radius).exp())
        };
        // The growth is fastest along the positive reals.
        worst(20, |angles| growth(1.5, angles).max(growth(0.1, angles))).max(growth(0.1, (0, 0, 0)))
    });
    assert!(max(ratios) <= 1.0);
    pin(ratios[0], 0.906);
    finding(
        "C.18, C.19",
        HOLDS,
        format!("The formula holds to 1e-11; ℬg* reaches {ratios:.2?} of its bound in d = 1, 2, 3"),
    );
}

#[test]
fn prop_c_8_creation_raises_the_degree() {
    let error = worst(500, |(degree, place): (u8, i16)| {
        let (n, x) = (usize::from(degree % 60) + 1, f64::from(place) / 4000.0);
        (create(|x| hermite_function(n - 1, x).value(), x)
            - (n as f64).sqrt() * hermite_function(n, x).value())
        .abs()
    });
    assert!(error < 1e-9);
    finding("C.21", HOLDS, format!("a*ψₙ₋₁ is within {error:.0e} of √n ψₙ, up to n = 60"));
}
