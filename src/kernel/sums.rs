//! The sums, as their callers see them.

use std::sync::Arc;

use super::choice::Pair;
use super::device::Compute;
use super::frame::Frame;
use super::pass::{self, Backend, FusedStep, Masses, Pass, Request};
use super::side::Side;
use super::simd::Masked;
use super::sources::Sources;
use crate::numeric::zip_with;
use crate::{Points, Result};

/// A pair of clouds, prepared once to serve many sums.
///
/// Each cloud is centred on itself. With x = cₓ + x′, y = cᵧ + y′ and δ = cₓ − cᵧ, the exponent is
///
/// ```text
/// [bⱼ + (δ − y′/2)·y′/v] + x′·y′/v − |x′ + δ|²/2v
/// ```
///
/// Only the middle term is computed per pair, and its size alone decides between `f32` and `f64`.
/// The methods panic if a slice does not hold one entry per source (per query, for `uniforms`). They
/// fail only on [`Device::Cuda`](super::Device::Cuda).
pub struct Kernel {
    pub(super) pair: Pair,
    /// |x′ + δ|²/2.
    pub(super) query_offsets: Vec<f64>,
    pub(super) source_offsets: Vec<f64>,
}

impl Kernel {
    /// Prepares sums over `sources`, at `queries`.
    pub fn new(queries: &Points, sources: &Points, compute: impl Into<Compute>) -> Self {
        Self::within(queries, Frame::of(queries), Sources::new(sources, compute))
    }

    /// Like [`Kernel::new`], for queries that are expected within `frame`. On the CPU, and unless both
    /// clouds have thousands of points, a query's result does not depend on where the other queries are.
    pub fn within(queries: &Points, frame: Frame, sources: Arc<Sources>) -> Self {
        assert_eq!(
            queries.dim(),
            sources.side.unit.dim(),
            "queries and sources differ in dimension"
        );
        Self::of(Arc::new(Side::within(queries, frame)), sources)
    }

    /// Sums over `sources`, at points that are the sources of other sums.
    pub(crate) fn between(queries: &Sources, sources: Arc<Sources>) -> Self {
        Self::of(queries.side.clone(), sources)
    }

    fn of(queries: Arc<Side>, sources: Arc<Sources>) -> Self {
        Self {
            query_offsets: queries.half_squares(&sources.frame().centre),
            source_offsets: sources.side.offsets(&queries.frame.centre),
            pair: Pair::new(queries, sources),
        }
    }

    /// About how long [`Kernel::log_sums`] takes, in nanoseconds of one core: a rule on sizes.
    pub(crate) fn cost(&self, variance: f64) -> f64 {
        self.pair.choose(&self.unweighted(variance, Request::Sums)).1
    }

    /// The most that a mask omits of any sum at this variance, as a share of that sum.
    pub(crate) fn omitted(&self, variance: f64) -> f64 {
        let pass = self.unweighted(variance, Request::Sums);
        if Masked::may_pay(&pass, self.query_offsets.len()) { pass.allowance() } else { 0.0 }
    }

    /// log Σⱼ exp(bⱼ − |xᵢ − yⱼ|²/2v) for each query. Some, but not all, bⱼ may be −∞.
    pub fn log_sums(&self, log_weights: &[f64], variance: f64) -> Result<Vec<f64>> {
        Ok(self.run(log_weights, variance, Request::Sums, None)?.0)
    }

    /// [`Kernel::log_sums`] pair by pair on the CPU, even where another back end is faster: for the benchmark.
    #[doc(hidden)]
    pub fn dense_log_sums(&self, log_weights: &[f64], variance: f64) -> Result<Vec<f64>> {
        Ok(self.run(log_weights, variance, Request::Sums, Some(Box::new(self.pair.dense())))?.0)
    }

    /// The log-sums, and each query's softmax-weighted mean of `values`, which has a row per source.
    pub fn means(
        &self,
        log_weights: &[f64],
        variance: f64,
        values: &Points,
    ) -> Result<(Vec<f64>, Points)> {
        assert_eq!(values.len(), log_weights.len(), "values need one row per source");
        // Mapped onto [−1, 1], a column's error is relative to its range, wherever that lies.
        let range = |(low, high): (f64, f64)| {
            (low.midpoint(high), ((high - low) / 2.0).max(f64::MIN_POSITIVE))
        };
        let ranges: Vec<(f64, f64)> = values.extents().into_iter().map(range).collect();
        let mut scaled = values.clone();
        for row in scaled.values_mut().chunks_exact_mut(ranges.len()) {
            row.iter_mut()
                .zip(&ranges)
                .for_each(|(value, (middle, reach))| *value = (*value - middle) / reach);
        }
        let (log_sums, mut means) =
            self.run(log_weights, variance, Request::Means(&scaled), None)?;
        for row in means.chunks_exact_mut(ranges.len()) {
            row.iter_mut()
                .zip(&ranges)
                .for_each(|(mean, (middle, reach))| *mean = middle + reach * *mean);
        }
        Ok((log_sums, Points::computed(values.dim(), means)))
    }

    /// For each query, 1/Σp² of its softmax: how many sources it has, in effect.
    pub(crate) fn effective_sources(&self, log_weights: &[f64], variance: f64) -> Result<Vec<f64>> {
        let doubled: Vec<f64> = log_weights.iter().map(|log| 2.0 * log).collect();
        let (sums, squares) =
            (self.log_sums(log_weights, variance)?, self.log_sums(&doubled, variance / 2.0)?);
        Ok(zip_with(&sums, &squares, |sum, square| (2.0 * sum - square).exp().max(1.0)))
    }

    /// For each query a source drawn from its softmax, given a number that is uniform on [0, 1).
    pub fn draws(
        &self,
        log_weights: &[f64],
        variance: f64,
        uniforms: &[f64],
    ) -> Result<Vec<usize>> {
        assert_eq!(uniforms.len(), self.query_offsets.len(), "draws need one number per query");
        let (_, indices) = self.run(log_weights, variance, Request::Draws(uniforms), None)?;
        Ok(indices.into_iter().map(|index| index as usize).collect())
    }

    /// The log-sums, and what the sources receive when each query hands out a mass by its softmax.
    /// `log_mass` is given the query's row and its log-sum. `with_plan` asks for a sample of the plan.
    /// `None` where a second sum, the other way round, is the cheaper way to that.
    pub(crate) fn fused_step(
        &self,
        log_weights: &[f64],
        variance: f64,
        log_mass: impl Fn(usize, f64) -> f64 + Sync,
        with_plan: bool,
    ) -> Option<FusedStep> {
        let (pass, top) = self.pass(log_weights, variance, Request::Sums);
        let log_mass = &|row: usize, log_sum: f64| {
            log_mass(row, log_sum + (top - self.query_offsets[row] / variance))
        };
        let mut step =
            self.pair.for_step(&pass, with_plan).fused_step(&pass, &Masses { log_mass, with_plan });
        step.iter_mut().for_each(|step| self.restore(&mut step.log_sums, top, variance));
        step
    }

    /// Whether it holds products that took a long time, and need no more memory than its points do.
    pub(crate) fn is_worth_keeping(&self) -> bool {
        let (queries, sources) = (&self.pair.queries.unit, &self.pair.sources.side.unit);
        self.pair.has_products()
            && queries.len() * sources.len() <= queries.values().len() + sources.values().len()
    }

    /// The name of the device that has done the sums so far.
    pub fn device_name(&self) -> String {
        self.pair.sources.on_device.name()
    }

    pub(super) fn unweighted<'a>(&'a self, variance: f64, request: Request<'a>) -> Pass<'a> {
        let Pair { queries, sources, .. } = &self.pair;
        let (accuracy, level) = (sources.compute.accuracy, sources.level);
        Pass {
            queries,
            sources: &sources.side,
            variance,
            biases: Vec::new(),
            request,
            accuracy,
            level,
        }
    }

    /// The pass, and the largest bias, which it leaves out.
    pub(super) fn pass<'a>(
        &'a self,
        log_weights: &[f64],
        variance: f64,
        request: Request<'a>,
    ) -> (Pass<'a>, f64) {
        let (biases, top) = pass::biases(log_weights, &self.source_offsets, variance);
        (Pass { biases, ..self.unweighted(variance, request) }, top)
    }

    /// The log-sums, and the rest of each query's results, row after row.
    fn run(
        &self,
        log_weights: &[f64],
        variance: f64,
        request: Request,
        only: Option<Box<dyn Backend + '_>>,
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        let ((pass, top), width) = (self.pass(log_weights, variance, request), request.width());
        let mut output = pass.blank_output();
        only.unwrap_or_else(|| self.pair.backend(&pass)).fill(&pass, &mut output)?;
        let left = pass.rows_to_do(&output).len();
        if left > 0 {
            self.pair.direct(&pass, left).fill(&pass, &mut output)?;
        }
        let mut log_sums: Vec<f64> = output.iter().copied().step_by(width).collect();
        self.restore(&mut log_sums, top, variance);
        let mut extras = Vec::with_capacity(output.len() - log_sums.len());
        output.chunks_exact(width).for_each(|row| extras.extend_from_slice(&row[1..]));
        Ok((log_sums, extras))
    }

    /// Adds what the back ends leave out of each log-sum.
    fn restore(&self, log_sums: &mut [f64], top: f64, variance: f64) {
        for (log_sum, offset) in log_sums.iter_mut().zip(&self.query_offsets) {
            *log_sum += top - offset / variance;
        }
    }
}
