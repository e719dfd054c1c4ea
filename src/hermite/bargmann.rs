//! The Segal–Bargmann transform of appendix C.1.

use std::f64::consts::{PI, SQRT_2};

use nalgebra::{Complex, ComplexField};

use super::Quadrature;

/// (ℬf)(z) = π^(−d/4) ∫ exp(−|y|²/2 + √2 z·y − z·z/2) f(y) dy, from f's `values` on the rule's nodes.
pub fn bargmann_transform(rule: &Quadrature, values: &[f64], z: &[Complex<f64>]) -> Complex<f64> {
    let kernel = |y: &[f64]| {
        let exponents = y.iter().zip(z).map(|(y, z)| z * (SQRT_2 * y) - (z * z + y * y) / 2.0);
        ComplexField::exp(exponents.sum::<Complex<f64>>())
    };
    let terms =
        rule.nodes.rows().zip(&rule.weights).zip(values).map(|((y, w), f)| kernel(y) * (w * f));
    terms.sum::<Complex<f64>>() * PI.powf(-(z.len() as f64) / 4.0)
}
