//! Problems that satisfy the paper's assumptions, with every constant of its proofs made explicit.
//!
//! The noise is unit, so ε = T. Both laws are quadratures, which makes the product's empirical
//! operator the population one.

use std::f64::consts::{E, LN_2, PI, SQRT_2, TAU};

use hermite_bridge::hermite::{FunctionBasis, Quadrature};
use hermite_bridge::operator::{LogInterval, Operator, Transform};
use hermite_bridge::potential::{Envelope, HermiteLimits, HermitePotential, SinkhornPotential};
use hermite_bridge::synthetic::{self, ExactBridge};
use hermite_bridge::{Bridge, Class, Cloud, Diffusion, FitOptions, Loss, Points, Problem};
use statrs::distribution::{Discrete, Poisson};
use statrs::function::factorial::factorial;
use statrs::function::gamma::gamma;

/// A problem, and its constants in (R0) and (RT).
pub struct Setting {
    pub problem: Problem,
    /// g*, normalised by (A.1).
    pub solution: Bridge,
    /// The box that carries ρ₀.
    pub sides: Vec<(f64, f64)>,
    /// ρ₀,₋.
    pub source_floor: f64,
    /// (c_T⁺, b_T⁺).
    pub target_upper: (f64, f64),
    /// (c_T⁻, b_T⁻).
    pub target_lower: (f64, f64),
}

/// A class that satisfies (G): `floor`·exp(−`decay`·|y|²) ≤ g ≤ `ceiling`.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub floor: f64,
    pub decay: f64,
    pub ceiling: f64,
}

pub fn norm_squared(point: &[f64]) -> f64 {
    point.iter().map(|x| x * x).sum()
}

pub fn unit_noise(source: impl Into<Cloud>, target: impl Into<Cloud>, horizon: f64) -> Problem {
    Problem::with_diffusion(source, target, Diffusion::from_sigma(1.0, horizon).unwrap()).unwrap()
}

pub fn solve(problem: &Problem) -> Bridge {
    let options = FitOptions { tolerance: Some(1e-11), ..FitOptions::with(Class::Sinkhorn) };
    problem.fit(&options).unwrap().0
}

impl Setting {
    /// Problem P: ρ₀ uniform on [−1, 1], ρ_T = N(0, 0.1) and T = 1.
    pub fn p() -> Self {
        Self::uniform_to_normal(-1.0, 1.0)
    }

    /// Problem P with the source on another interval.
    pub fn uniform_to_normal(low: f64, high: f64) -> Self {
        let source = Quadrature::on_box(&[(low, high)], 40).cloud(|_| 1.0).unwrap();
        let target = Quadrature::on_space(&[0.0], 0.2f64.sqrt(), 60)
            .cloud(|y| (-5.0 * y[0] * y[0]).exp())
            .unwrap();
        let (problem, tail) = (unit_noise(source, target, 1.0), ((0.2 * PI).powf(-0.5), 5.0));
        let (sides, source_floor) = (vec![(low, high)], 1.0 / (high - low));
        Self {
            solution: solve(&problem),
            problem,
            sides,
            source_floor,
            target_upper: tail,
            target_lower: tail,
        }
    }

    /// The exact family in `dim` dimensions.
    pub fn exact(dim: usize) -> Self {
        let (exact, nodes) = (ExactBridge::example(dim), [30, 12, 7][dim - 1]);
        let problem = unit_noise(
            exact.source_law(nodes).unwrap(),
            exact.target_law(nodes).unwrap(),
            exact.horizon,
        );
        let (kappa, tau2, spread) =
            (exact.source_potential(), exact.variance, exact.horizon + exact.variance);
        let mixture = |term: &dyn Fn(&[f64]) -> f64| {
            exact.components.iter().map(|(p, mean)| p * term(mean)).sum::<f64>()
        };
        let at_far_corner = |mean: &[f64]| {
            let far: Vec<f64> = mean
                .iter()
                .zip(&exact.sides)
                .map(|(m, (low, high))| (m - low).max(high - m))
                .collect();
            (-norm_squared(&far) / (2.0 * spread)).exp() / (TAU * spread).powf(dim as f64 / 2.0)
        };
        let peak = (TAU * tau2).powf(-(dim as f64) / 2.0);
        let mut setting = Self {
            solution: solve(&problem),
            problem,
            sides: exact.sides.clone(),
            source_floor: kappa * mixture(&at_far_corner),
            target_upper: (
                kappa * peak * mixture(&|mean| (norm_squared(mean) / (2.0 * tau2)).exp()),
                0.25 / tau2,
            ),
            target_lower: (
                peak * mixture(&|mean| (-norm_squared(mean) / tau2).exp()),
                1.0 / tau2 + 1.0 / exact.horizon,
            ),
        };
        setting.target_lower.0 *= setting.c_minus_star();
        setting
    }

    /// Problem P, then the exact family in one, two and three dimensions.
    pub fn all() -> [Self; 4] {
        [Self::p(), Self::exact(1), Self::exact(2), Self::exact(3)]
    }

    pub fn dim(&self) -> f64 {
        self.sides.len() as f64
    }

    /// c₋ = c₊ in (Q).
    pub fn c(&self) -> f64 {
        (TAU * self.problem.epsilon()).powf(-self.dim() / 2.0)
    }

    /// a₋ = a₊ in (Q).
    pub fn a(&self) -> f64 {
        0.5 / self.problem.epsilon()
    }

    /// (|x₀|, r₀, R₀).
    pub fn radii(&self) -> (f64, f64, f64) {
        let (centre, halves): (Vec<f64>, Vec<f64>) =
            self.sides.iter().map(|(low, high)| ((low + high) / 2.0, (high - low) / 2.0)).unzip();
        (
            norm_squared(&centre).sqrt(),
            halves.iter().copied().fold(f64::MAX, f64::min),
            norm_squared(&halves).sqrt(),
        )
    }

    /// R* = |x₀| + R₀.
    pub fn reach(&self) -> f64 {
        self.radii().0 + self.radii().2
    }

    /// c₋* of Proposition A.1.
    pub fn c_minus_star(&self) -> f64 {
        let (offset, inner, _) = self.radii();
        let volume = (PI * inner * inner).powf(self.dim() / 2.0) / gamma(self.dim() / 2.0 + 1.0);
        self.source_floor * volume * (-2.0 * self.a() * (offset + inner).powi(2)).exp()
    }

    /// D₋*, by Jensen's inequality twice. ν = ρ_T/g* has mass one and lies below
    /// (c_T⁺/c₋*)exp(−κ|z|²), which bounds its second moment by S.
    pub fn d_minus_star(&self) -> f64 {
        let kappa = self.target_upper.1 - 2.0 * self.a();
        let moment = 2.0 / kappa
            * (self.target_upper.0 / self.c_minus_star() * (TAU / kappa).powf(self.dim() / 2.0))
                .ln();
        self.c() * (-self.a() * (self.reach() + moment.sqrt()).powi(2)).exp()
    }

    /// The class of Theorem 3.2: c₋* exp(−|y|²/T) ≤ g ≤ c₊*.
    pub fn theorem_bounds(&self) -> Bounds {
        let ceiling = self.c() * (self.a() * self.reach().powi(2)).exp() / self.d_minus_star();
        Bounds { floor: self.c_minus_star(), decay: 2.0 * self.a(), ceiling }
    }

    /// m₋, a lower bound on ∫ q(x, z) ρ_T(z) dz over the source.
    pub fn m_minus(&self) -> f64 {
        let (c_t, b_t) = self.target_lower;
        self.c()
            * c_t
            * (-2.0 * self.a() * self.reach().powi(2)).exp()
            * self.gaussian_mass(2.0 * self.a() + b_t)
    }

    /// ∫ exp(−γ|z|²) dz (A.6).
    pub fn gaussian_mass(&self, gamma: f64) -> f64 {
        (PI / gamma).powf(self.dim() / 2.0)
    }

    /// (D₋, D₊) of Lemma B.1, corrected. Both depend on the class.
    pub fn d_bounds(&self, class: Bounds) -> (f64, f64) {
        let (c_t, b_t) = self.target_upper;
        (
            self.m_minus() / class.ceiling,
            self.c() * c_t / class.floor * self.gaussian_mass(b_t - class.decay),
        )
    }

    pub fn d_interval(&self, class: Bounds) -> LogInterval {
        let (low, high) = self.d_bounds(class);
        LogInterval { low: low.ln(), high: high.ln() }
    }

    pub fn envelope(&self, class: Bounds) -> Envelope {
        let centre = vec![0.0; self.sides.len()];
        Envelope {
            centre,
            log_floor: class.floor.ln(),
            decay: class.decay,
            log_ceiling: class.ceiling.ln(),
        }
    }

    /// The limits of Gₙ(B) in Theorem 3.2, with B = M₀²(4πT)^(−d/2).
    pub fn theorem_limits(&self) -> HermiteLimits {
        let class = self.theorem_bounds();
        let ball = HermiteLimits::around(&self.problem, &self.image_of_solution().log_d);
        HermiteLimits { envelope: self.envelope(class), d_interval: self.d_interval(class), ..ball }
    }

    pub fn nodes(&self) -> &Points {
        self.problem.target().points()
    }

    /// The population operator.
    pub fn apply(&self, log_g: &[f64]) -> Transform {
        Operator::new(&self.problem, 0.0).apply(log_g.to_vec()).unwrap()
    }

    pub fn image_of_solution(&self) -> Transform {
        self.apply(self.solution.plan().unwrap().target_log_potential())
    }

    /// The population risk, under the squared loss.
    pub fn risk(&self, log_g: &[f64]) -> f64 {
        let operator = Operator::new(&self.problem, 0.0);
        Loss::Squared.risk(&operator, &operator.apply(log_g.to_vec()).unwrap())
    }

    /// The distance in L²(ρ_T) between two functions, from their logs on the nodes.
    pub fn distance(&self, log_g: &[f64], log_h: &[f64]) -> f64 {
        let terms = log_g.iter().zip(log_h).zip(self.problem.target().weights());
        terms.map(|((g, h), weight)| weight * (g.exp() - h.exp()).powi(2)).sum::<f64>().sqrt()
    }

    /// Πₙg*, clipped to the class, in the basis centred on the origin.
    pub fn projection(&self, degree: usize, class: Bounds) -> HermitePotential {
        let log_d = self.image_of_solution().log_d;
        let basis =
            FunctionBasis::new(vec![0.0; self.sides.len()], self.problem.epsilon().sqrt(), degree);
        HermitePotential {
            coefficients: basis.project_mixture(
                &SinkhornPotential::new(&self.problem, &log_d).mixture(&self.problem).1,
            ),
            basis,
            log_unit: HermiteLimits::around(&self.problem, &log_d).log_unit,
            envelope: self.envelope(class),
        }
    }

    /// A random clipped Hermite sum of degree 4: Π₄g* plus noise of a random size.
    pub fn member(&self, class: Bounds, seed: u64) -> HermitePotential {
        let mut member = self.projection(4, class);
        let noise =
            synthetic::normal(member.coefficients.len() + 1, 1, seed).unwrap().into_values();
        let size = 0.2 * (1.5 * noise[0]).exp();
        member.coefficients.iter_mut().zip(&noise[1..]).for_each(|(c, z)| *c += size * z);
        member
    }
}

/// The right side of (C.7) over C_d, for T = 1 and a w within `radius`.
pub fn coefficient_bound(dim: f64, radius: f64, degree: f64) -> f64 {
    degree.powf(0.25) * (radius * (E * dim / 2.0 / degree).sqrt()).powf(degree)
}

/// (R/√2)^m/√m!, which point masses attain as R tends to 0.
pub fn sharper_coefficient_bound(radius: f64, degree: f64) -> f64 {
    (radius / SQRT_2).powf(degree) / factorial(degree as u64).sqrt()
}

/// The right side of (C.14) over C_d.
pub fn projection_bound(dim: f64, k: f64, degree: f64) -> f64 {
    let next = degree + 1.0;
    series_constant(dim, LN_2).sqrt() * next.powf(dim / 2.0 - 0.25) * (k / next.sqrt()).powf(next)
}

/// √Pr(Poisson(R²/2) > n), which a point mass attains.
pub fn poisson_bound(radius: f64, degree: f64) -> f64 {
    let law = Poisson::new(radius * radius / 2.0).unwrap();
    (1..200).map(|k| law.pmf(degree as u64 + k)).sum::<f64>().sqrt()
}

/// 1 + 2^(d−½) Γ(d+½)/(−log q)^(d+½), which is C̃_d² at q = ½.
pub fn series_constant(dim: f64, minus_log_q: f64) -> f64 {
    1.0 + (dim - 0.5).exp2() * gamma(dim + 0.5) / minus_log_q.powf(dim + 0.5)
}
