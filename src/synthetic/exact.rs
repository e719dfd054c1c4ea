//! Problems that satisfy the paper's assumptions, and whose potential is known exactly.

use std::f64::consts::TAU;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use statrs::distribution::{ContinuousCDF, Normal};
use statrs::function::gamma::gamma_ur;

use crate::cloud::Strata;
use crate::hermite::Quadrature;
use crate::numeric::{add_scaled, dot, log_sum_exp, softmax, squared_distance, zip_with};
use crate::{Cloud, Points, Result};

/// The bridge whose Schrödinger potentials (1.2) are ν_T = Σ pₖ N(μₖ, τ²I) and ν₀ = κ·exp(−λ|x|²/2) on a box,
/// for unit noise on [0, T].
///
/// Then D = Σ pₖ N(μₖ, (T + τ²)I), ρ₀ = ν₀D, g* = ν₀ ∗ q and ρ_T = ν_T g*. The normalisation (A.1)
/// holds exactly, and the tail condition of Theorem 3.2 holds when τ² < T/16.
#[derive(Clone, Debug)]
pub struct ExactBridge {
    /// T, which is ε too.
    pub horizon: f64,
    /// τ².
    pub variance: f64,
    /// (pₖ, μₖ), with Σp = 1.
    pub components: Vec<(f64, Vec<f64>)>,
    /// The box's interval on each axis.
    pub sides: Vec<(f64, f64)>,
    /// λ. At zero, ν₀ is constant on the box.
    pub precision: f64,
}

impl ExactBridge {
    /// An off-centre, two-component example with T = 2, in `dim` dimensions. It meets the tail condition, and its
    /// coupling is nearly independent.
    ///
    /// # Panics
    /// If `dim` is above 3.
    pub fn example(dim: usize) -> Self {
        Self {
            horizon: 2.0,
            variance: 0.09,
            components: vec![
                (0.4, [-0.5, 0.2, 0.1][..dim].to_vec()),
                (0.6, [0.6, -0.3, 0.25][..dim].to_vec()),
            ],
            sides: [(-1.0, 1.5), (-0.8, 1.0), (-1.2, 0.9)][..dim].to_vec(),
            precision: 0.0,
        }
    }

    /// log(pₖ∫ν₀·N(μₖ, (T + τ²)I)/κ): the share of the paths that each component has, up to a constant.
    fn log_shares(&self) -> Vec<f64> {
        let log_share = |(p, mean): &(f64, Vec<f64>)| {
            p.ln() + self.log_blurred(mean, self.horizon + self.variance)
        };
        self.components.iter().map(log_share).collect()
    }

    /// κ, for which ρ₀ has mass one.
    pub fn source_potential(&self) -> f64 {
        (-log_sum_exp(&self.log_shares())).exp()
    }

    /// Whether every component that has paths to speak of lies near enough to the box to be drawn from.
    pub(super) fn can_be_sampled(&self) -> bool {
        let spread = self.horizon + self.variance;
        let is_near = |mean: &[f64]| {
            mean.iter()
                .zip(&self.sides)
                .all(|(&mean, &side)| self.cut_normal(mean, spread, side).mass() > 1e-250)
        };
        softmax(&self.log_shares())
            .iter()
            .zip(&self.components)
            .all(|(&share, (_, mean))| share < 1e-15 || is_near(mean))
    }

    /// log g*(y).
    pub fn log_potential(&self, point: &[f64]) -> f64 {
        self.log_blurred(point, self.horizon) - log_sum_exp(&self.log_shares())
    }

    /// g*(y).
    pub fn potential(&self, point: &[f64]) -> f64 {
        self.log_potential(point).exp()
    }

    /// h(x, t) = (ν_T ∗ q_{T−t})(x): D at time 0, and ν_T at time T.
    pub fn evolved_potential(&self, point: &[f64], time: f64) -> f64 {
        log_sum_exp(&self.log_terms(point, time)).exp()
    }

    /// ∇ log h(x, t).
    pub fn drift(&self, point: &[f64], time: f64) -> Vec<f64> {
        let (mut drift, spread) = (vec![0.0; point.len()], self.variance + self.horizon - time);
        for (share, (_, mean)) in softmax(&self.log_terms(point, time)).iter().zip(&self.components)
        {
            add_scaled(&mut drift, share / spread, &zip_with(mean, point, |mean, x| mean - x));
        }
        drift
    }

    /// The mean end of a path that is at `point` at `time`.
    pub fn destination(&self, point: &[f64], time: f64) -> Vec<f64> {
        zip_with(point, &self.drift(point, time), |x, drift| x + (self.horizon - time) * drift)
    }

    /// ρ₀(x), for x in the box.
    pub fn source_density(&self, point: &[f64]) -> f64 {
        self.source_potential()
            * (-self.precision * dot(point, point) / 2.0).exp()
            * self.evolved_potential(point, 0.0)
    }

    /// ρ_T(y).
    pub fn target_density(&self, point: &[f64]) -> f64 {
        self.evolved_potential(point, self.horizon) * self.potential(point)
    }

    /// ρ₀, as a quadrature with `nodes` along each axis.
    pub fn source_law(&self, nodes: usize) -> Result<Cloud> {
        Quadrature::on_box(&self.sides, nodes).cloud(|x| self.source_density(x))
    }

    /// ρ_T, as a quadrature with `nodes` along each axis of each component.
    pub fn target_law(&self, nodes: usize) -> Result<Cloud> {
        let (mut points, mut masses) = (Vec::new(), Vec::new());
        for (p, mean) in &self.components {
            let rule = Quadrature::on_space(mean, (2.0 * self.variance).sqrt(), nodes);
            let density =
                |y: &[f64]| p * log_normal(y, mean, self.variance).exp() * self.potential(y);
            masses.extend(
                rule.nodes.rows().zip(&rule.weights).map(|(y, weight)| weight * density(y)),
            );
            points.extend(rule.nodes.into_values());
        }
        Cloud::weighted(Points::new(self.sides.len(), points)?, &masses)
    }

    /// `count` pairs from the optimal coupling. Independent clouds need one side each of two seeds.
    pub fn sample_pairs(&self, count: usize, seed: u64) -> Result<(Points, Points)> {
        let (mut rng, dim) = (Xoshiro256PlusPlus::seed_from_u64(seed), self.sides.len());
        let (shares, spread) =
            (Strata::new(&softmax(&self.log_shares()), 1), self.horizon + self.variance);
        let (mut starts, mut ends, pull) = (Vec::new(), Vec::new(), self.variance / spread);
        for _ in 0..count {
            let (_, mean) = &self.components[shares.point(0, rng.random())];
            for (&mean, &side) in mean.iter().zip(&self.sides) {
                let start = self.cut_normal(mean, spread, side).quantile(rng.random());
                let noise: f64 = rng.sample(StandardNormal);
                starts.push(start);
                ends.push(mean + pull * (start - mean) + (pull * self.horizon).sqrt() * noise);
            }
        }
        Ok((Points::new(dim, starts)?, Points::new(dim, ends)?))
    }

    fn log_terms(&self, point: &[f64], time: f64) -> Vec<f64> {
        let variance = self.variance + self.horizon - time;
        self.components.iter().map(|(p, mean)| p.ln() + log_normal(point, mean, variance)).collect()
    }

    /// On one axis, the law ∝ ν₀·N(`mean`, `variance`).
    fn cut_normal(&self, mean: f64, variance: f64, (low, high): (f64, f64)) -> CutNormal {
        let shrinkage = 1.0 + self.precision * variance;
        let (mean, deviation) = (mean / shrinkage, (variance / shrinkage).sqrt());
        let step = if low - mean >= mean - high { deviation } else { -deviation };
        let (first, second) = ((low - mean) / step, (high - mean) / step);
        CutNormal { mean, step, near: first.min(second), far: first.max(second) }
    }

    /// log ∫ν₀·N(`mean`, `variance`·I)/κ.
    fn log_blurred(&self, mean: &[f64], variance: f64) -> f64 {
        let shrinkage = 1.0 + self.precision * variance;
        let on_axis = |(&mean, &side): (&f64, &(f64, f64))| {
            self.cut_normal(mean, variance, side).log_mass()
                - (shrinkage.ln() + self.precision * mean * mean / shrinkage) / 2.0
        };
        mean.iter().zip(&self.sides).map(on_axis).sum()
    }
}

/// mean + step·Z, for a standard normal Z between `near` and `far`. The step's sign puts that interval in the upper
/// tail, where differences do not cancel.
struct CutNormal {
    mean: f64,
    step: f64,
    near: f64,
    far: f64,
}

impl CutNormal {
    fn mass(&self) -> f64 {
        upper_tail(self.near) - upper_tail(self.far)
    }

    fn log_mass(&self) -> f64 {
        // From 30 on, the tail nears underflow, and its asymptotic series is right to 10⁻¹⁰.
        let log_tail = |z: f64| {
            let inverse = (z * z).recip();
            (-inverse * (1.0 - 3.0 * inverse * (1.0 - 5.0 * inverse))).ln_1p()
                - z * z / 2.0
                - (z * TAU.sqrt()).ln()
        };
        match self.near < 30.0 {
            true => self.mass().ln(),
            false => {
                log_tail(self.near) + (-(log_tail(self.far) - log_tail(self.near)).exp_m1()).ln()
            }
        }
    }

    fn quantile(&self, share: f64) -> f64 {
        let beyond = (upper_tail(self.far) + share * self.mass()).clamp(0.0, 1.0);
        self.mean + self.step * (-Normal::standard().inverse_cdf(beyond)).clamp(self.near, self.far)
    }
}

fn log_normal(point: &[f64], mean: &[f64], variance: f64) -> f64 {
    -squared_distance(point, mean) / (2.0 * variance)
        - point.len() as f64 / 2.0 * (TAU * variance).ln()
}

/// 1 − Φ(z), through the incomplete gamma function.
fn upper_tail(z: f64) -> f64 {
    let beyond = if z * z > 0.0 { gamma_ur(0.5, z * z / 2.0) / 2.0 } else { 0.5 };
    if z < 0.0 { 1.0 - beyond } else { beyond }
}
