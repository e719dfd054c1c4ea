//! The operators D and C, their derivatives, the risks and the fixed point.
//!
//! With weights aᵢ on the source points Xᵢ and bⱼ on the target points Yⱼ (2.5):
//!
//! ```text
//! D(x) = Σⱼ bⱼ q(x, Yⱼ)/g(Yⱼ)        C[g](y) = Σᵢ aᵢ q(Xᵢ, y)/clip(D(Xᵢ))
//! ```
//!
//! Everything is held as a log, and g enters only through its values on the target.

mod fixed_point;
mod marginal;
mod quasi_newton;
mod risk;

pub use fixed_point::{FixedPoint, FixedPointGoal};
pub use marginal::Marginal;
pub use risk::Loss;

use crate::kernel::Kernel;
use crate::numeric::{log_sum_exp, zip_with};
use crate::{Cloud, Points, Problem};

/// The empirical operator of one problem.
pub struct Operator<'a> {
    problem: &'a Problem,
    /// Sums over the target, at the source.
    forward: Kernel,
    /// Sums over the source, at the target.
    backward: Kernel,
    log_a: Vec<f64>,
    log_b: Vec<f64>,
}

/// The interval [D₋, D₊] of (2.5), as logs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogInterval {
    /// log D₋.
    pub low: f64,
    /// log D₊.
    pub high: f64,
}

impl LogInterval {
    /// No clipping.
    pub const ALL: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };
}

/// A potential's values on the target, and what the operator makes of them.
#[derive(Clone, Debug)]
pub struct Image {
    /// log g(Yⱼ).
    pub log_g: Vec<f64>,
    /// log D(Xᵢ).
    pub log_d: Vec<f64>,
    /// log clip(D(Xᵢ)).
    pub log_d_clipped: Vec<f64>,
    /// log C\[g\](Yⱼ).
    pub log_c: Vec<f64>,
}

impl Image {
    /// The source points at which D was clipped.
    pub fn clipped(&self) -> impl Iterator<Item = usize> {
        (0..self.log_d.len()).filter(|&i| self.log_d[i] != self.log_d_clipped[i])
    }
}

impl<'a> Operator<'a> {
    /// Prepares the operator. The logs that it returns may be off by about `accuracy`.
    pub fn new(problem: &'a Problem, accuracy: f64) -> Self {
        let (source, target) = (problem.source(), problem.target());
        Self {
            problem,
            forward: Kernel::new(source.points(), target.points(), accuracy),
            backward: Kernel::new(target.points(), source.points(), accuracy),
            log_a: source.log_weights(),
            log_b: target.log_weights(),
        }
    }

    /// The problem.
    pub fn problem(&self) -> &'a Problem {
        self.problem
    }

    /// D and C\[g\], with no clipping.
    pub fn apply(&self, log_g: Vec<f64>) -> Image {
        self.apply_clipped(log_g, LogInterval::ALL)
    }

    /// D and C\[g\], with D clipped to `interval` (2.5).
    pub fn apply_clipped(&self, log_g: Vec<f64>, interval: LogInterval) -> Image {
        self.apply_at(log_g, interval, self.problem.epsilon())
    }

    /// Annealing calls this with a wider kernel. Its constant stays, since it cancels in C.
    fn apply_at(&self, log_g: Vec<f64>, interval: LogInterval, variance: f64) -> Image {
        let log_d = self.with_peak(self.forward.log_sums(&divided(&self.log_b, &log_g), variance));
        let log_d_clipped: Vec<f64> =
            log_d.iter().map(|d| d.max(interval.low).min(interval.high)).collect();
        let log_c = self.backward.log_sums(&divided(&self.log_a, &log_d_clipped), variance);
        Image { log_g, log_d, log_d_clipped, log_c: self.with_peak(log_c) }
    }

    fn log_peak(&self) -> f64 {
        self.problem.diffusion().log_peak(self.problem.dim())
    }

    fn with_peak(&self, mut log_sums: Vec<f64>) -> Vec<f64> {
        let log_peak = self.log_peak();
        log_sums.iter_mut().for_each(|sum| *sum += log_peak);
        log_sums
    }

    /// The change in log C\[g\] for each column of `directions`, a change in log g.
    ///
    /// It is QP·directions, where P and Q are the softmaxes of the sums for D and for C.
    pub fn derivative(&self, image: &Image, directions: &Points) -> Points {
        let epsilon = self.problem.epsilon();
        let (_, mut at_source) =
            self.forward.means(&divided(&self.log_b, &image.log_g), epsilon, directions);
        for i in image.clipped() {
            at_source.values_mut()[i * directions.dim()..][..directions.dim()].fill(0.0);
        }
        self.backward.means(&divided(&self.log_a, &image.log_d_clipped), epsilon, &at_source).1
    }

    /// The gradient of Σⱼ bⱼ·`rates`ⱼ·log C\[g\](Yⱼ) in log g: the transpose of [`Self::derivative`].
    ///
    /// Each transposed softmax is a softmax again, times a total mass, so nothing overflows.
    pub fn adjoint(&self, image: &Image, rates: Vec<f64>) -> Vec<f64> {
        let (epsilon, log_peak) = (self.problem.epsilon(), self.log_peak());
        let over_c = divided(&self.log_b, &image.log_c);
        let (log_sums, mut rates) =
            self.forward.means(&over_c, epsilon, &Points::computed(1, rates));
        image.clipped().for_each(|i| rates.values_mut()[i] = 0.0);
        let log_mass = |i: usize| self.log_a[i] + (log_sums[i] + log_peak - image.log_d_clipped[i]);
        let over_d: Vec<f64> = (0..rates.len()).map(|i| log_mass(i) - image.log_d[i]).collect();
        let (log_sums, rates) = self.backward.means(&over_d, epsilon, &rates);
        let mass = |j: usize| (self.log_b[j] + (log_sums[j] + log_peak - image.log_g[j])).exp();
        rates.values().iter().enumerate().map(|(j, rate)| mass(j) * rate).collect()
    }
}

/// log(weight/function), pointwise.
pub(crate) fn divided(log_weights: &[f64], log_function: &[f64]) -> Vec<f64> {
    zip_with(log_weights, log_function, |weight, function| weight - function)
}

/// log Σⱼ bⱼ/g(Yⱼ). Adding it to log g imposes the normalisation (A.1), without which the squared
/// risk would fall by merely shrinking g.
pub fn log_normaliser(target: &Cloud, log_g: &[f64]) -> f64 {
    log_sum_exp(&divided(&target.log_weights(), log_g))
}
