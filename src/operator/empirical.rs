//! The operator on the samples of one problem.

use std::sync::{Arc, OnceLock};

use super::marginal::Marginal;
use super::transform::{LogInterval, Transform};
use crate::kernel::{Compute, Kernel, SampledPlan, Sources};
use crate::numeric::{difference, log_sum_exp, median, par_zip_with, squared_distance, zip_with};
use crate::{Cloud, Points, Problem, Result};

/// Below this many pairs, a sum is too quick for a sampled plan to be worth gathering.
const SAMPLED_FROM_PAIRS: usize = 1 << 20;

/// The empirical operator of one problem.
pub struct Operator<'a> {
    pub(super) problem: &'a Problem,
    /// The source and the target, prepared for sums.
    sides: [Arc<Sources>; 2],
    /// Sums over the target, at the source.
    pub(crate) forward: Arc<Kernel>,
    backward: OnceLock<Kernel>,
    pub(crate) compute: Compute,
    pub(crate) log_a: Vec<f64>,
    pub(crate) log_b: Vec<f64>,
}

impl<'a> Operator<'a> {
    /// Prepares the operator. The logs that it returns may be off by about the accuracy.
    ///
    /// # Panics
    /// If the problem has a linear process. Pass [`Problem::brownian`] then.
    pub fn new(problem: &'a Problem, compute: impl Into<Compute>) -> Self {
        assert!(problem.process().is_none(), "the operator needs the Brownian form of a problem");
        let compute = compute.into();
        let prepare = |cloud: &Cloud| (Sources::new(cloud.points(), compute), cloud.log_weights());
        let ((source, log_a), (target, log_b)) =
            rayon::join(|| prepare(problem.source()), || prepare(problem.target()));
        let forward = Arc::new(Kernel::between(&source, target.clone()));
        Self {
            problem,
            sides: [source, target],
            forward,
            backward: OnceLock::new(),
            compute,
            log_a,
            log_b,
        }
    }

    /// The problem.
    pub fn problem(&self) -> &'a Problem {
        self.problem
    }

    /// Sums over the source, at the target.
    pub(crate) fn backward(&self) -> &Kernel {
        crate::kernel::cached(&self.backward, || {
            Kernel::between(&self.sides[1], self.sides[0].clone())
        })
    }

    /// Sums over the target, at some points in place of the source.
    pub(crate) fn forward_at(&self, points: &Points) -> Kernel {
        Kernel::within(points, self.sides[0].frame().clone(), self.sides[1].clone())
    }

    /// Sums at the target, over some points in place of the source.
    pub(crate) fn backward_over(&self, points: &Points) -> Kernel {
        Kernel::between(&self.sides[1], Sources::new(points, self.compute))
    }

    /// The radii of the source and of the target.
    pub(crate) fn radii(&self) -> [f64; 2] {
        self.sides.each_ref().map(|side| side.frame().radius)
    }

    /// A bound on the distance from a source point to a target point.
    pub(crate) fn diameter(&self) -> f64 {
        let [source, target] = self.sides.each_ref().map(|side| side.frame());
        source.radius + target.radius + squared_distance(&source.centre, &target.centre).sqrt()
    }

    /// D and C\[g\], with no clipping.
    pub fn apply(&self, log_g: Vec<f64>) -> Result<Transform> {
        self.apply_clipped(log_g, LogInterval::ALL)
    }

    /// D and C\[g\], with D clipped to `interval` (2.5).
    pub fn apply_clipped(&self, log_g: Vec<f64>, interval: LogInterval) -> Result<Transform> {
        Ok(self.transform(log_g, interval, self.problem.epsilon(), false)?.0)
    }

    /// [`Operator::apply`] under a kernel of any variance, whose constant stays since it cancels in C.
    /// `with_plan` asks for a sample of the plan.
    pub(crate) fn apply_at(
        &self,
        log_g: Vec<f64>,
        variance: f64,
        with_plan: bool,
    ) -> Result<(Transform, Option<SampledPlan>)> {
        let is_large = self.log_a.len() * self.log_b.len() >= SAMPLED_FROM_PAIRS;
        self.transform(log_g, LogInterval::ALL, variance, with_plan && is_large)
    }

    fn transform(
        &self,
        log_g: Vec<f64>,
        interval: LogInterval,
        variance: f64,
        with_plan: bool,
    ) -> Result<(Transform, Option<SampledPlan>)> {
        let (log_weights, log_peak) = (difference(&self.log_b, &log_g), self.log_peak());
        let log_mass = |i: usize, log_sum: f64| {
            self.log_a[i] + ((log_sum + log_peak) - self.clip(log_sum + log_peak, interval))
        };
        let (log_sums, log_received, plan) =
            match self.forward.fused_step(&log_weights, variance, log_mass, with_plan) {
                Some(step) => (step.log_sums, step.log_received, step.plan),
                None => (
                    self.forward.log_sums(&log_weights, variance)?,
                    vec![f64::NAN; log_g.len()],
                    None,
                ),
            };
        let log_d: Vec<f64> = log_sums.iter().map(|sum| sum + log_peak).collect();
        let (log_d_clipped, log_total) = self.divisors(&log_d, interval);
        let mut log_c =
            zip_with(&log_received, &log_weights, |mass, weight| mass - log_total - weight);
        // What the fused step did not give is summed the other way round.
        let gaps: Vec<usize> = (0..log_c.len()).filter(|&j| log_c[j].is_nan()).collect();
        if !gaps.is_empty() {
            let over_d = difference(&self.log_a, &log_d_clipped);
            let sums = match gaps.len() == log_c.len() {
                true => self.backward().log_sums(&over_d, variance)?,
                false => {
                    let (points, frame) =
                        (self.problem.target().points().select(&gaps), self.sides[1].frame());
                    Kernel::within(&points, frame.clone(), self.sides[0].clone())
                        .log_sums(&over_d, variance)?
                }
            };
            gaps.iter().zip(sums).for_each(|(&j, sum)| log_c[j] = sum + log_peak);
        }
        self.add_log_growth(&mut log_c, -1.0, &log_g);
        Ok((Transform { log_g, log_d, log_d_clipped, log_c }, plan))
    }

    /// The operator as the sampled plan of `base` has it.
    pub(crate) fn apply_sampled(
        &self,
        plan: &SampledPlan,
        base: &Transform,
        log_g: Vec<f64>,
    ) -> Transform {
        let factors =
            par_zip_with(&base.log_g, &log_g, |old, new| (old - new).clamp(-300.0, 300.0).exp());
        let (sums, gains) = plan.step(&factors, 1.0 - self.problem.relaxation().source);
        let log_d = par_zip_with(&base.log_d, &sums, |log_d, sum| log_d + sum.ln());
        let (log_d_clipped, log_total) = self.divisors(&log_d, LogInterval::ALL);
        let log_rise =
            log_total - (base.log_d_clipped[0] - self.clip(base.log_d[0], LogInterval::ALL));
        let mut log_c =
            par_zip_with(&base.log_c, &gains, |log_c, gain| log_c + gain.ln() - log_rise);
        self.add_log_growth(&mut log_c, 1.0, &base.log_g);
        self.add_log_growth(&mut log_c, -1.0, &log_g);
        Transform { log_g, log_d, log_d_clipped, log_c }
    }

    /// D, clipped; or with a relaxed source, raised to its power τ.
    fn clip(&self, log_d: f64, interval: LogInterval) -> f64 {
        match self.problem.relaxation().source {
            1.0 => log_d.max(interval.low).min(interval.high),
            power => power * log_d,
        }
    }

    /// What C divides by, and the log of the constant in it that gives a relaxed plan a mass of one.
    fn divisors(&self, log_d: &[f64], interval: LogInterval) -> (Vec<f64>, f64) {
        let log_total = match 1.0 - self.problem.relaxation().source {
            0.0 => 0.0,
            power => log_sum_exp(&zip_with(&self.log_a, log_d, |a, d| a + power * d)),
        };
        (log_d.iter().map(|&d| self.clip(d, interval) + log_total).collect(), log_total)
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

    /// How far the transform of some g is from a fixed point.
    pub fn marginal(&self, transform: &Transform) -> Marginal {
        Marginal::of(transform, &self.wanted_weights(&transform.log_g))
    }

    /// The median, over the rows of the plan, of 1/Σp²: how many targets a source point has, in effect.
    pub(crate) fn effective_descendants(&self, log_g: &[f64]) -> Result<f64> {
        /// The rows of a large plan that are looked at: their median is within three percentiles of that of all.
        const ROWS: usize = 256;
        let some = (self.log_a.len() > 4 * ROWS)
            .then(|| self.forward_at(self.problem.source().thinned(ROWS, 0).points()));
        let (rows, log_weights) =
            (some.as_ref().unwrap_or(&self.forward), difference(&self.log_b, log_g));
        rows.effective_sources(&log_weights, self.problem.epsilon()).map(median)
    }

    /// Where the sums have run so far.
    pub fn device_name(&self) -> String {
        self.forward.device_name()
    }

    pub(crate) fn log_peak(&self) -> f64 {
        self.problem.diffusion().log_peak(self.problem.dim())
    }
}

/// log Σⱼ bⱼ/g(Yⱼ). Adding it to log g imposes the normalisation (A.1), without which the squared
/// risk would fall by merely shrinking g.
pub fn log_normaliser(target: &Cloud, log_g: &[f64]) -> f64 {
    log_sum_exp(&difference(&target.log_weights(), log_g))
}
