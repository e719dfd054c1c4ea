//! Hermite functions of one variable.

use std::f64::consts::{LN_2, PI, SQRT_2};

/// A real number as a sign and a log, for values beyond the range of an `f64`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogValue {
    /// 1 or −1.
    pub sign: f64,
    /// The log of the magnitude.
    pub log: f64,
}

impl LogValue {
    /// The number itself, which may underflow to zero.
    pub fn value(self) -> f64 {
        self.sign * self.log.exp()
    }
}

/// ψₙ(x) = (2ⁿ n! √π)^(−½) Hₙ(x) e^(−x²/2), with the physicists' Hₙ (C.4).
pub fn hermite_function(degree: usize, x: f64) -> LogValue {
    let mut table = vec![0.0; degree + 1];
    let log_scale = fill_functions(x, &mut table);
    LogValue { sign: table[degree].signum(), log: table[degree].abs().ln() + log_scale }
}

/// Fills `table` so that ψₙ(x) = table\[n\]·exp(result).
pub(super) fn fill_functions(x: f64, table: &mut [f64]) -> f64 {
    fill_polynomials(SQRT_2 * x, table) - x * x / 2.0 - PI.ln() / 4.0
}

/// Fills `table` so that hₙ(z) = table\[n\]·exp(result), for the polynomials that are orthonormal
/// under N(0, 1): √(n+1)·hₙ₊₁ = z·hₙ − √n·hₙ₋₁, which is (C.23) normalised.
///
/// The common scale is kept apart because ψ₀ underflows at |x| = 39, where ψ₁₀₀₀ is still 0.1.
pub(super) fn fill_polynomials(z: f64, table: &mut [f64]) -> f64 {
    // Low enough that a product over the axes cannot overflow at any degree within the limits.
    const RESCALE_ABOVE: f64 = 1e12;
    let (mut log_scale, mut root) = (0.0, 0.0);
    table[0] = 1.0;
    for n in 1..table.len() {
        let next_root = (n as f64).sqrt();
        table[n] = (z * table[n - 1] - root * table[n.saturating_sub(2)]) / next_root;
        root = next_root;
        if table[n].abs() > RESCALE_ABOVE {
            let doublings = table[n].abs().log2().floor();
            let factor = (-doublings).exp2();
            table[..=n].iter_mut().for_each(|entry| *entry *= factor);
            log_scale += doublings * LN_2;
        }
    }
    log_scale
}

/// Fills `table` with exp(−u²/4)(u/√2)ⁿ/√n!: the coefficients of a Gaussian bump of unit norm at u.
/// Their squares are Poisson probabilities, so they never overflow.
pub(super) fn fill_bump(u: f64, table: &mut [f64]) {
    table[0] = (-u * u / 4.0).exp();
    for n in 1..table.len() {
        table[n] = table[n - 1] * u / (2.0 * n as f64).sqrt();
    }
}
