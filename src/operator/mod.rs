//! The operators D and C, their derivatives, the risks and the fixed point.
//!
//! With weights aᵢ on the source points Xᵢ and bⱼ on the target points Yⱼ (2.5):
//!
//! ```text
//! D(x) = Σⱼ bⱼ q(x, Yⱼ)/g(Yⱼ)        C[g](y) = Σᵢ aᵢ q(Xᵢ, y)/clip(D(Xᵢ))
//! ```
//!
//! Everything is held as a log, and g enters only through its values on the target.

mod annealing;
mod coarse;
mod derivative;
mod descent;
mod fixed_point;
mod guess;
mod marginal;
mod quasi_newton;
mod risk;

pub use fixed_point::{FixedPoint, FixedPointGoal};
pub use guess::GaussianGuess;
pub use marginal::Marginal;
pub use risk::Loss;

use crate::kernel::{Compute, Kernel, Sources, SparsePlan};
use crate::numeric::{log_sum_exp, median, par_zip_with, zip_with};
use crate::{Cloud, Problem};

/// Below this many pairs, a sum is too quick for a sparse plan to be worth keeping.
const SPARSE_FROM_PAIRS: usize = 1 << 20;

/// The empirical operator of one problem.
pub struct Operator<'a> {
    problem: &'a Problem,
    /// Sums over the target, at the source.
    forward: Kernel,
    /// Sums over the source, at the target.
    backward: Kernel,
    compute: Compute,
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
    /// The log of what C divides by: clip(D(Xᵢ)). A relaxed source takes a multiple of D(Xᵢ)^τ, unclipped.
    pub log_d_clipped: Vec<f64>,
    /// log C\[g\](Yⱼ). With a relaxed target it is scaled by given over wanted weight, so that
    /// C/g is always the ratio of fitted to wanted weight.
    pub log_c: Vec<f64>,
}

impl Image {
    /// The source points at which C does not divide by D itself: with an exact source, those at
    /// which D was clipped.
    pub fn clipped(&self) -> impl Iterator<Item = usize> {
        (0..self.log_d.len()).filter(|&i| self.log_d[i] != self.log_d_clipped[i])
    }
}

impl<'a> Operator<'a> {
    /// Prepares the operator. The logs that it returns may be off by about the accuracy.
    ///
    /// # Panics
    /// If the problem has a linear process. Pass [`Problem::brownian`] then.
    pub fn new(problem: &'a Problem, compute: impl Into<Compute>) -> Self {
        assert!(problem.process().is_none(), "the operator needs the Brownian form of a problem");
        let compute = compute.into();
        let (source, target) = (problem.source(), problem.target());
        let prepare = |cloud: &Cloud| (Sources::new(cloud.points(), compute), cloud.log_weights());
        let ((at_source, log_a), (at_target, log_b)) =
            rayon::join(|| prepare(source), || prepare(target));
        let (forward, backward) = rayon::join(
            || Kernel::within(source.points(), at_source.frame().clone(), at_target.clone()),
            || Kernel::within(target.points(), at_target.frame().clone(), at_source.clone()),
        );
        Self { problem, forward, backward, compute, log_a, log_b }
    }

    /// The operator of another problem, computed in the same way.
    pub(crate) fn like<'b>(&self, problem: &'b Problem) -> Operator<'b> {
        Operator::new(problem, self.compute)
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
        self.apply_at(log_g, interval, self.problem.epsilon(), false).0
    }

    /// Annealing calls this with a wider kernel. Its constant stays, since it cancels in C.
    fn apply_at(
        &self,
        log_g: Vec<f64>,
        interval: LogInterval,
        variance: f64,
        keep_plan: bool,
    ) -> (Image, Option<SparsePlan>) {
        let (log_weights, source) = (divided(&self.log_b, &log_g), self.problem.source());
        let keep_plan = keep_plan && self.log_a.len() * self.log_b.len() >= SPARSE_FROM_PAIRS;
        let is_plain = interval == LogInterval::ALL && self.problem.is_balanced();
        let spread = is_plain
            .then(|| self.forward.spread(&log_weights, variance, source.weights(), keep_plan))
            .flatten();
        let (log_sums, received, plan) = match spread {
            Some(spread) => (spread.log_sums, Some(spread.received), spread.plan),
            None => (self.forward.log_sums(&log_weights, variance), None, None),
        };
        let log_d = self.with_peak(log_sums);
        let log_d_clipped = self.divisor(&log_d, interval);
        let over_d = divided(&self.log_a, &log_d_clipped);
        let mut log_c = match received {
            Some(received) => {
                let log_c = par_zip_with(&received, &log_weights, |mass, log| mass.ln() - log);
                self.fill_gaps(log_c, &over_d, variance)
            }
            None => self.with_peak(self.backward.log_sums(&over_d, variance)),
        };
        self.add_log_growth(&mut log_c, -1.0, &log_g);
        (Image { log_g, log_d, log_d_clipped, log_c }, plan)
    }

    /// Sums C afresh wherever `log_c` is NaN.
    fn fill_gaps(&self, mut log_c: Vec<f64>, over_d: &[f64], variance: f64) -> Vec<f64> {
        let gaps: Vec<usize> = (0..log_c.len()).filter(|&j| log_c[j].is_nan()).collect();
        if !gaps.is_empty() {
            let kernel = self.backward.at(&self.problem.target().points().select(&gaps));
            let sums = self.with_peak(kernel.log_sums(over_d, variance));
            gaps.iter().zip(sums).for_each(|(&j, sum)| log_c[j] = sum);
        }
        log_c
    }

    /// The operator as a stand-in for the plan at `base` has it.
    fn apply_sparse(&self, plan: &SparsePlan, base: &Image, log_g: Vec<f64>) -> Image {
        let changes = zip_with(&base.log_g, &log_g, |old, new| (old - new).clamp(-300.0, 300.0));
        let (sums, received) =
            plan.spread(&changes.iter().map(|change| change.exp()).collect::<Vec<f64>>());
        let log_d = zip_with(&base.log_d, &sums, |log_d, sum| log_d + sum.ln());
        let log_c = zip_with(&received, &divided(&self.log_b, &log_g), |mass, log_weight| {
            mass.ln() - log_weight
        });
        Image { log_g, log_d_clipped: log_d.clone(), log_d, log_c }
    }

    /// D, clipped or raised to its power τ. The power's constant gives the plan a mass of one.
    fn divisor(&self, log_d: &[f64], interval: LogInterval) -> Vec<f64> {
        let power = self.problem.relaxation().source;
        if power == 1.0 {
            return log_d.iter().map(|d| d.max(interval.low).min(interval.high)).collect();
        }
        let log_mass = log_sum_exp(&zip_with(&self.log_a, log_d, |a, d| a + (1.0 - power) * d));
        log_d.iter().map(|d| power * d + log_mass).collect()
    }

    /// The weights that a fixed point with this g would give the target: ∝ bⱼ g(Yⱼ)^(1/τ − 1).
    pub fn wanted_weights(&self, log_g: &[f64]) -> Vec<f64> {
        self.problem.target().tilted_weights(log_g, 1.0 / self.problem.relaxation().target - 1.0)
    }

    /// Adds `sign`·log(wanted/given weight), which is zero unless the target is relaxed.
    pub(crate) fn add_log_growth(&self, logs: &mut [f64], sign: f64, log_g: &[f64]) {
        let power = 1.0 / self.problem.relaxation().target - 1.0;
        if power > 0.0 {
            let log_total = log_sum_exp(&zip_with(&self.log_b, log_g, |b, g| b + power * g));
            logs.iter_mut().zip(log_g).for_each(|(log, g)| *log += sign * (power * g - log_total));
        }
    }

    /// How far the image of some g is from a fixed point.
    pub fn marginal(&self, image: &Image) -> Marginal {
        Marginal::of(image, &self.wanted_weights(&image.log_g))
    }

    /// The median, over the rows of the plan, of 1/Σp²: how many targets a source point has, in effect.
    pub(crate) fn effective_descendants(&self, log_g: &[f64]) -> f64 {
        /// The rows that are looked at: their median is within two percentiles of that of all.
        const ROWS: usize = 512;
        let rows = self.forward.at(self.problem.source().thinned(ROWS, 0).points());
        median(rows.effective_sources(&divided(&self.log_b, log_g), self.problem.epsilon()))
    }

    /// Where the sums have run so far.
    pub fn device_name(&self) -> String {
        self.forward.device_name()
    }

    fn log_peak(&self) -> f64 {
        self.problem.diffusion().log_peak(self.problem.dim())
    }

    fn with_peak(&self, mut log_sums: Vec<f64>) -> Vec<f64> {
        let log_peak = self.log_peak();
        log_sums.iter_mut().for_each(|sum| *sum += log_peak);
        log_sums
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
