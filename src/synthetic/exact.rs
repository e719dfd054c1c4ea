//! Problems that satisfy the paper's assumptions, and whose potential is known exactly.

use std::f64::consts::TAU;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use statrs::function::gamma::gamma_ur;

use crate::hermite::Quadrature;
use crate::numeric::{add_scaled, squared_distance, zip_with};
use crate::{Cloud, Points, Result};

/// The bridge whose Schrödinger potentials (1.2) are ν_T = Σ pₖ N(μₖ, τ²I) and ν₀ = κ on a box,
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
}

impl ExactBridge {
    /// An off-centre, two-component example with T = 2, in `dim` dimensions.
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
        }
    }

    /// κ = 1/∫_box D.
    pub fn source_potential(&self) -> f64 {
        let mass =
            |(p, mean): &(f64, Vec<f64>)| p * self.mass_in_box(mean, self.horizon + self.variance);
        1.0 / self.components.iter().map(mass).sum::<f64>()
    }

    /// g*(y).
    pub fn potential(&self, point: &[f64]) -> f64 {
        self.source_potential() * self.mass_in_box(point, self.horizon)
    }

    /// h(x, t) = (ν_T ∗ q_{T−t})(x): D at time 0, and ν_T at time T.
    pub fn evolved_potential(&self, point: &[f64], time: f64) -> f64 {
        self.terms(point, time).sum()
    }

    /// ∇ log h(x, t).
    pub fn drift(&self, point: &[f64], time: f64) -> Vec<f64> {
        let scale = self.evolved_potential(point, time) * (self.variance + self.horizon - time);
        let mut drift = vec![0.0; point.len()];
        for (term, (_, mean)) in self.terms(point, time).zip(&self.components) {
            add_scaled(&mut drift, term / scale, &zip_with(mean, point, |mean, x| mean - x));
        }
        drift
    }

    /// ρ₀(x), for x in the box.
    pub fn source_density(&self, point: &[f64]) -> f64 {
        self.source_potential() * self.evolved_potential(point, 0.0)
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
                |y: &[f64]| p * normal_density(y, mean, self.variance) * self.potential(y);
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
        let (mut starts, mut ends) = (Vec::new(), Vec::new());
        while starts.len() < count * dim {
            let mut level: f64 = rng.random();
            let passes = |(p, _): &&(f64, Vec<f64>)| {
                level -= p;
                level < 0.0
            };
            let Some((_, mean)) = self.components.iter().find(passes) else { continue };
            let mut blur = |point: &[f64], variance: f64| -> Vec<f64> {
                point
                    .iter()
                    .map(|x| x + variance.sqrt() * rng.sample::<f64, _>(StandardNormal))
                    .collect()
            };
            let end = blur(mean, self.variance);
            let start = blur(&end, self.horizon);
            if start.iter().zip(&self.sides).all(|(x, (low, high))| (low..=high).contains(&x)) {
                starts.extend(start);
                ends.extend(end);
            }
        }
        Ok((Points::new(dim, starts)?, Points::new(dim, ends)?))
    }

    fn terms(&self, point: &[f64], time: f64) -> impl Iterator<Item = f64> {
        let variance = self.variance + self.horizon - time;
        self.components.iter().map(move |(p, mean)| p * normal_density(point, mean, variance))
    }

    fn mass_in_box(&self, mean: &[f64], variance: f64) -> f64 {
        let mass = |(mean, (low, high)): (&f64, &(f64, f64))| {
            // Mirroring puts the interval in the upper tail, where the difference does not cancel.
            let (near, far) = ((low - mean).max(mean - high), (high - mean).max(mean - low));
            upper_tail(near / variance.sqrt()) - upper_tail(far / variance.sqrt())
        };
        mean.iter().zip(&self.sides).map(mass).product()
    }
}

fn normal_density(point: &[f64], mean: &[f64], variance: f64) -> f64 {
    (-squared_distance(point, mean) / (2.0 * variance)).exp()
        / (TAU * variance).powf(point.len() as f64 / 2.0)
}

/// 1 − Φ(z), through the incomplete gamma function.
fn upper_tail(z: f64) -> f64 {
    let beyond = if z * z > 0.0 { gamma_ur(0.5, z * z / 2.0) / 2.0 } else { 0.5 };
    if z < 0.0 { 1.0 - beyond } else { beyond }
}
