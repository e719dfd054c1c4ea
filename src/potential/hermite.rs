//! The paper's class Gₙ(B), from the proof of Theorem 3.2.

use std::f64::consts::{LN_2, LN_10, PI};

use argmin::core::{CostFunction, Executor};
use argmin::solver::brent::BrentRoot;
use faer::MatRef;

use super::linear::{combine, map_with_row, tabulate};
use super::{LinearClass, Potential, SinkhornPotential, Values};
use crate::hermite::FunctionBasis;
use crate::numeric::{difference, dot, log_sum_exp, max, min, squared_distance, zip_with};
use crate::operator::LogInterval;
use crate::{Points, Problem};

/// The bounds (3.1) on g: exp(`log_floor` − `decay`·|y − `centre`|²) ≤ g(y) ≤ exp(`log_ceiling`).
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Envelope {
    /// Where the lower bound peaks.
    pub centre: Vec<f64>,
    /// log c_G.
    pub log_floor: f64,
    /// a_G.
    pub decay: f64,
    /// log c_G⁺.
    pub log_ceiling: f64,
}

impl Envelope {
    /// The log of the lower bound at `point`.
    pub fn log_lower(&self, point: &[f64]) -> f64 {
        self.log_floor - self.decay * squared_distance(point, &self.centre)
    }

    fn clip(&self, log_g: f64, log_lower: f64) -> f64 {
        log_g.max(log_lower).min(self.log_ceiling)
    }
}

/// All that delimits Gₙ(B) besides its degree.
#[derive(Clone, Debug, PartialEq)]
pub struct HermiteLimits {
    /// The clipping of g.
    pub envelope: Envelope,
    /// The clipping of D.
    pub d_interval: LogInterval,
    /// Coefficients are held in units of exp(`log_unit`), since they can lie beyond any `f64`.
    pub log_unit: f64,
    /// B, in those units.
    pub bound: f64,
}

impl HermiteLimits {
    /// Limits that the fixed point g = Σ wᵢ q(Xᵢ, ·) never touches, where wᵢ = aᵢ/D(Xᵢ).
    ///
    /// With M₀ = Σw, and m and S the mean and covariance of X under w, Jensen's inequality gives
    /// exp(−(|y − m|² + tr S)/2ε) ≤ g(y)/(M₀ q(0)) ≤ 1, and ‖g‖² ≤ B = M₀²(4πε)^(−d/2).
    /// The envelope is widened by 2, and the range of D by 10.
    pub fn around(problem: &Problem, log_d: &[f64]) -> Self {
        let (log_mass, mixture) = SinkhornPotential::new(problem, log_d).mixture(problem);
        let (epsilon, centre) = (problem.epsilon(), mixture.mean());
        let squares: Vec<f64> =
            mixture.points().rows().map(|x| squared_distance(x, &centre)).collect();
        let log_peak = log_mass + problem.diffusion().log_peak(problem.dim());
        Self {
            envelope: Envelope {
                centre,
                log_floor: log_peak - dot(mixture.weights(), &squares) / (2.0 * epsilon) - LN_2,
                decay: 0.5 / epsilon,
                log_ceiling: log_peak + LN_2,
            },
            d_interval: LogInterval { low: min(log_d) - LN_10, high: max(log_d) + LN_10 },
            log_unit: log_mass - problem.dim() as f64 / 4.0 * (4.0 * PI * epsilon).ln(),
            bound: 1.0,
        }
    }
}

/// g = clip(Σ c_α ψ_α).
#[derive(Clone, Debug, PartialEq)]
pub struct HermitePotential {
    /// The ψ_α.
    pub basis: FunctionBasis,
    /// The c_α, in units of exp(`log_unit`).
    pub coefficients: Vec<f64>,
    /// The log of the coefficients' unit.
    pub log_unit: f64,
    /// What g is clipped to.
    pub envelope: Envelope,
}

impl HermitePotential {
    /// The c_α themselves, unless they lie beyond an `f64`.
    pub fn true_coefficients(&self) -> Option<Vec<f64>> {
        let all: Vec<f64> = self.coefficients.iter().map(|c| c * self.log_unit.exp()).collect();
        crate::numeric::max_magnitude(&all).is_normal().then_some(all)
    }

    /// log g at each point.
    pub fn log_values(&self, points: &Points) -> Vec<f64> {
        map_with_row(points, self.basis.size(), |point, row| {
            let log_scale = self.basis.fill(point, row) + self.log_unit;
            let log_sum = log_positive_part(dot(row, &self.coefficients)) + log_scale;
            self.envelope.clip(log_sum, self.envelope.log_lower(point))
        })
    }
}

fn log_positive_part(value: f64) -> f64 {
    value.max(0.0).ln()
}

/// Gₙ(B) = {clip(Σ c_α ψ_α) : |α| ≤ n, Σc² ≤ B}, with a basis of width √ε centred on the source.
pub struct HermiteClass {
    basis: FunctionBasis,
    limits: HermiteLimits,
    /// The basis at Yⱼ is row j of `design`, times exp(`log_scales`ⱼ).
    design: Points,
    log_scales: Vec<f64>,
    log_lowers: Vec<f64>,
    log_weights: Vec<f64>,
}

impl HermiteClass {
    /// The class of the given degree.
    pub fn new(problem: &Problem, degree: usize, limits: HermiteLimits) -> Self {
        let (basis, target) = (Self::basis(problem, degree), problem.target());
        let (design, log_scales) = tabulate(target.points(), basis.size(), |point, row| {
            basis.fill(point, row) + limits.log_unit
        });
        let log_lowers = target.points().rows().map(|y| limits.envelope.log_lower(y)).collect();
        Self { basis, limits, design, log_scales, log_lowers, log_weights: target.log_weights() }
    }

    /// The class's basis.
    pub fn basis(problem: &Problem, degree: usize) -> FunctionBasis {
        FunctionBasis::new(problem.source().mean(), problem.epsilon().sqrt(), degree)
    }

    /// log Σ c_α ψ_α(Yⱼ), or −∞ where the sum is not positive.
    fn log_sums(&self, coefficients: &[f64]) -> Vec<f64> {
        zip_with(&combine(&self.design, coefficients), &self.log_scales, |sum, scale| {
            log_positive_part(sum) + scale
        })
    }

    fn clip(&self, log_sums: &[f64], shift: f64) -> Vec<f64> {
        zip_with(log_sums, &self.log_lowers, |log, lower| {
            self.limits.envelope.clip(log + shift, lower)
        })
    }

    fn slopes(&self, log_g: &[f64]) -> Vec<f64> {
        // The cap keeps squares finite where the class is hopelessly far from g.
        zip_with(&self.log_scales, log_g, |scale, log| (scale - log).min(200.0).exp())
    }
}

/// log Σ bⱼ/g(Yⱼ), as a function of the log of the coefficients' scale.
struct Excess<'a> {
    class: &'a HermiteClass,
    log_sums: Vec<f64>,
}

impl Excess<'_> {
    fn at(&self, shift: f64) -> f64 {
        log_sum_exp(&difference(&self.class.log_weights, &self.class.clip(&self.log_sums, shift)))
    }
}

impl CostFunction for Excess<'_> {
    type Param = f64;
    type Output = f64;

    fn cost(&self, shift: &f64) -> Result<f64, argmin::core::Error> {
        Ok(self.at(*shift))
    }
}

impl LinearClass for HermiteClass {
    fn design(&self) -> MatRef<'_, f64> {
        self.design.matrix()
    }

    fn values(&self, coefficients: &[f64]) -> Values {
        let log_sums = self.log_sums(coefficients);
        let log_g = self.clip(&log_sums, 0.0);
        let clipped = log_g.iter().zip(&log_sums).map(|(g, sum)| g != sum).collect();
        Values { slopes: self.slopes(&log_g), log_g, clipped }
    }

    /// Clipping breaks homogeneity, so the scale is the root of a falling function.
    fn normalised(&self, coefficients: &[f64]) -> Option<Vec<f64>> {
        const LOG_SCALE_LIMIT: f64 = 300.0;
        let excess = Excess { class: self, log_sums: self.log_sums(coefficients) };
        // A long sum's own rounding would hide a finer root.
        let resolution = (1e-16 * excess.log_sums.len() as f64).max(1e-13);
        // Where nothing is clipped the slope is −1, and this is the root. Otherwise the root lies beyond it.
        let mut shift = excess.at(0.0).clamp(-LOG_SCALE_LIMIT, LOG_SCALE_LIMIT);
        let left = excess.at(shift);
        if left.abs() > resolution {
            // Clipping can keep the excess from zero at every scale, and then Brent's method refuses.
            let solver = BrentRoot::new(shift, LOG_SCALE_LIMIT.copysign(left), resolution);
            shift = Executor::new(excess, solver)
                .configure(|state| state.max_iters(200))
                .run()
                .ok()?
                .state
                .param?;
        }
        shift.is_finite().then(|| coefficients.iter().map(|c| c * shift.exp()).collect())
    }

    fn linearised(&self, log_g: &[f64]) -> (Vec<f64>, Vec<f64>) {
        (self.slopes(log_g), vec![1.0; log_g.len()])
    }

    fn potential(&self, coefficients: Vec<f64>) -> Potential {
        let (basis, envelope) = (self.basis.clone(), self.limits.envelope.clone());
        Potential::Hermite(HermitePotential {
            basis,
            coefficients,
            log_unit: self.limits.log_unit,
            envelope,
        })
    }

    fn bound(&self) -> f64 {
        self.limits.bound
    }

    fn widen_ball(&mut self, bound: f64) {
        self.limits.bound = self.limits.bound.max(bound);
    }

    fn d_interval(&self) -> LogInterval {
        self.limits.d_interval
    }
}
