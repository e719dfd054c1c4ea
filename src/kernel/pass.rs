//! One sum over all pairs, and what a back end must offer for it.

use fearless_simd::Level;

use super::real::suits_single;
use super::sampled::SampledPlan;
use super::side::Side;
use crate::numeric::{max, zip_with};
use crate::{Points, Result};

/// The share of the accuracy that terms which are omitted one by one may have together.
const NEGLIGIBLE: f64 = 0.01;

/// What a pass returns for each query beside the log of its sum.
#[derive(Clone, Copy)]
pub(super) enum Request<'a> {
    Sums,
    /// Of values within [−1, 1].
    Means(&'a Points),
    /// Given a uniform number for each query.
    Draws(&'a [f64]),
}

impl Request<'_> {
    /// Of values.
    pub fn columns(self) -> usize {
        if let Self::Means(values) = self { values.dim() } else { 0 }
    }

    /// Numbers returned per query.
    pub fn width(self) -> usize {
        match self {
            Self::Sums => 1,
            Self::Means(values) => 1 + values.dim(),
            Self::Draws(_) => 2,
        }
    }
}

/// Σⱼ exp(biasⱼ + scale·queryᵢ·sourceⱼ), with both sides in the unit ball.
pub(super) struct Pass<'a> {
    pub queries: &'a Side,
    pub sources: &'a Side,
    pub variance: f64,
    /// At most zero.
    pub biases: Vec<f64>,
    pub request: Request<'a>,
    pub accuracy: f64,
    pub level: Level,
}

impl Pass<'_> {
    pub fn scale(&self) -> f64 {
        self.queries.length * self.sources.length / self.variance
    }

    pub fn pairs(&self) -> f64 {
        self.queries.unit.len() as f64 * self.sources.unit.len() as f64
    }

    /// The most that x′·y′/v can be.
    pub fn reach(&self) -> f64 {
        self.queries.radius * self.sources.radius / self.variance
    }

    /// The share of a query's sum that a mask may omit. The rest of the accuracy is for rounding.
    pub fn allowance(&self) -> f64 {
        (self.accuracy / 2.0).max(f64::EPSILON)
    }

    /// A share so small that every term may be omitted for it.
    pub fn negligible(&self) -> f64 {
        (NEGLIGIBLE * self.accuracy).max(f64::EPSILON) / self.sources.unit.len() as f64
    }

    pub fn suits_single(&self, norm: f64) -> bool {
        suits_single(norm * self.sources.radius / self.variance, self.accuracy)
    }

    /// Of one pair in a dense sum, in nanoseconds of one AVX2 core. Only ratios of costs matter.
    pub fn pair_cost(&self, is_single: bool) -> f64 {
        (0.27 + 0.025 * (self.queries.unit.dim() + self.request.width()) as f64)
            * if is_single { 1.0 } else { 3.2 }
    }

    /// [`Pass::pair_cost`] for a typical query.
    pub fn dense_pair_cost(&self) -> f64 {
        self.pair_cost(self.suits_single(self.queries.frame.radius / 2.0))
    }

    /// What `run` makes of the pass over some `rows` of its sources.
    pub fn over<T>(&self, rows: &[usize], run: impl FnOnce(Pass) -> T) -> T {
        let values = if let Request::Means(values) = self.request {
            Some(values.select(rows))
        } else {
            None
        };
        run(Pass {
            sources: &self.sources.select(rows),
            biases: rows.iter().map(|&row| self.biases[row]).collect(),
            request: values.as_ref().map_or(self.request, Request::Means),
            ..*self
        })
    }

    /// The queries whose row of `output` starts with NaN.
    pub fn rows_to_do(&self, output: &[f64]) -> Vec<usize> {
        let width = self.request.width();
        (0..output.len() / width).filter(|row| output[row * width].is_nan()).collect()
    }

    /// A row for each query, all marked as still to be done.
    pub fn blank_output(&self) -> Vec<f64> {
        vec![f64::NAN; self.queries.unit.len() * self.request.width()]
    }
}

/// Each source's share of the exponent less the largest such share, and that largest.
pub(super) fn biases(log_weights: &[f64], offsets: &[f64], variance: f64) -> (Vec<f64>, f64) {
    assert_eq!(log_weights.len(), offsets.len(), "sums need one log-weight per source");
    let mut biases = zip_with(log_weights, offsets, |b, offset| b + offset / variance);
    let top = max(&biases);
    biases.iter_mut().for_each(|bias| *bias -= top);
    (biases, top)
}

/// What each query hands out in a [`FusedStep`].
pub(super) struct Masses<'a> {
    /// The log of a query's mass, given its row and its log-sum.
    pub log_mass: &'a (dyn Fn(usize, f64) -> f64 + Sync),
    /// Whether to sample the plan.
    pub with_plan: bool,
}

/// Both halves of a step of Sinkhorn's iteration, from one exponential per pair.
pub(crate) struct FusedStep {
    pub log_sums: Vec<f64>,
    /// The log of the mass that reaches each source, or NaN where that is too small to be exact.
    pub log_received: Vec<f64>,
    /// If it was asked for.
    pub plan: Option<SampledPlan>,
}

pub(super) trait Backend {
    /// Computes the rows of `output` that start with NaN: the log of the sum, then what was asked for.
    /// It may leave some of them to the next back end.
    fn fill(&self, pass: &Pass, output: &mut [f64]) -> Result<()>;

    /// `None` if a second sum, the other way round, is its cheaper way to the same.
    fn fused_step(&self, _pass: &Pass, _masses: &Masses) -> Option<FusedStep> {
        None
    }
}
