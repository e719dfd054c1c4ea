//! Gaussian sums, and the only code that does them.
//!
//! For queries xᵢ, sources yⱼ, log-weights bⱼ and a variance v, the one operation is
//!
//! ```text
//! log Σⱼ exp(bⱼ − |xᵢ − yⱼ|²/2v)
//! ```
//!
//! optionally with the softmax-weighted mean of value columns, or with an index drawn from that
//! softmax. Memory is linear in the number of points. There are three back ends, chosen by a rule on
//! sizes and never by timing: direct sums on SIMD, a grid that takes linear time in up to three
//! dimensions, and CUDA.

mod cuda;
mod device;
mod flow;
mod grid;
#[doc(hidden)]
pub mod real;
mod simd;
mod sources;
mod sparse;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use device::{Compute, Device};
pub(crate) use flow::Flow;
pub use sources::{Frame, Sources};
pub(crate) use sparse::SparsePlan;

use crate::Points;
use crate::numeric::{dot, squared_distance, zip_with};
use cuda::Copies;
use grid::Grid;

/// How many times faster than the CPU's direct sums a GPU is taken to be.
const GPU_SPEEDUP: f64 = 100.0;

/// A pair of clouds, prepared once to serve many sums.
///
/// Each cloud is centred on itself. With x = cₓ + x′, y = cᵧ + y′ and δ = cₓ − cᵧ, the exponent is
///
/// ```text
/// [bⱼ + (δ − y′/2)·y′/v] + x′·y′/v − |x′ + δ|²/2v
/// ```
///
/// Only the middle term is computed per pair, and its size alone decides between `f32` and `f64`.
/// The methods panic if a slice does not hold one entry per source (per query, for `levels`).
/// On a GPU, call them within [`Device::run`].
pub struct Kernel {
    sources: Arc<Sources>,
    frame: Frame,
    /// x′.
    queries: Points,
    query_norms: Vec<f64>,
    /// |x′ + δ|²/2.
    query_offsets: Vec<f64>,
    source_offsets: Vec<f64>,
    on_device: Copies,
}

/// What a pass returns for each query beside the log of its sum.
#[derive(Clone, Copy)]
enum Request<'a> {
    Sums,
    /// Of values within [−1, 1].
    Means(&'a Points),
    Draws(&'a [f64]),
}

impl Request<'_> {
    /// Numbers returned per query.
    fn width(self) -> usize {
        match self {
            Self::Sums => 1,
            Self::Means(values) => 1 + values.dim(),
            Self::Draws(_) => 2,
        }
    }
}

/// What a back end is given: Σⱼ exp(biasⱼ + scale·queryᵢ·sourceⱼ), with sources in the unit ball.
struct Pass<'a> {
    kernel: &'a Kernel,
    variance: f64,
    scale: f64,
    /// At most zero.
    biases: Vec<f64>,
    top_bias: f64,
    request: Request<'a>,
}

/// Both halves of a step of Sinkhorn's iteration, from one exponential per pair.
pub(crate) struct Spread {
    pub log_sums: Vec<f64>,
    /// The mass that reaches each source, or NaN where that is too small to be exact.
    pub received: Vec<f64>,
    /// The large entries of the plan, if they were asked for and hold most of its mass.
    pub plan: Option<SparsePlan>,
}

impl Kernel {
    /// Prepares sums over `sources`, at `queries`.
    pub fn new(queries: &Points, sources: &Points, compute: impl Into<Compute>) -> Self {
        Self::within(queries, Frame::of(queries), Sources::new(sources, compute))
    }

    /// Like [`Kernel::new`], for queries that are expected within `frame`. On the CPU, a query's
    /// result then does not depend on where the other queries are.
    pub fn within(queries: &Points, frame: Frame, sources: Arc<Sources>) -> Self {
        assert_eq!(queries.dim(), sources.unit.dim(), "queries and sources differ in dimension");
        Self::centred(queries.relative_to(&frame.centre), frame, sources)
    }

    /// Sums at the same queries, over other sources.
    pub(crate) fn over(&self, sources: &Points) -> Self {
        let sources = Sources::new(sources, self.sources.compute);
        Self::centred(self.queries.clone(), self.frame.clone(), sources)
    }

    /// Sums over the same sources, at other queries within the same frame.
    pub(crate) fn at(&self, queries: &Points) -> Self {
        Self::within(queries, self.frame.clone(), self.sources.clone())
    }

    fn centred(queries: Points, frame: Frame, sources: Arc<Sources>) -> Self {
        let far_centre = zip_with(&sources.frame.centre, &frame.centre, |y, x| y - x);
        Self {
            query_norms: queries.rows().map(|x| dot(x, x).sqrt()).collect(),
            query_offsets: queries.rows().map(|x| squared_distance(x, &far_centre) / 2.0).collect(),
            source_offsets: sources.offsets(&frame.centre),
            queries,
            frame,
            sources,
            on_device: Copies::default(),
        }
    }

    /// About how long [`Kernel::log_sums`] takes, in nanoseconds of one core: a rule on sizes.
    pub(crate) fn cost(&self, variance: f64) -> f64 {
        let direct = self.direct_cost(variance, Request::Sums);
        match Grid::plan(self, variance, Request::Sums) {
            Some(grid) => grid.cost,
            None if self.sources.device().is_some() => direct / GPU_SPEEDUP,
            None => direct,
        }
    }

    /// Of the sums pair by pair, in nanoseconds of one AVX2 core. Only ratios of costs matter.
    fn direct_cost(&self, variance: f64, request: Request) -> f64 {
        let pairs = self.queries.len() as f64 * self.sources.unit.len() as f64;
        let is_single = self.sources.suits_single(self.frame.reach() / 2.0, variance);
        pairs
            * (0.27 + 0.025 * (self.queries.dim() + request.width()) as f64)
            * if is_single { 1.0 } else { 3.2 }
    }

    /// log Σⱼ exp(bⱼ − |xᵢ − yⱼ|²/2v) for each query. Some, but not all, bⱼ may be −∞.
    pub fn log_sums(&self, log_weights: &[f64], variance: f64) -> Vec<f64> {
        self.pass(log_weights, variance, Request::Sums).run().0
    }

    /// [`Kernel::log_sums`] pair by pair on the CPU, even where another back end is faster: for the benchmark.
    #[doc(hidden)]
    pub fn direct_log_sums(&self, log_weights: &[f64], variance: f64) -> Vec<f64> {
        let pass = self.pass(log_weights, variance, Request::Sums);
        let mut log_sums = vec![f64::NAN; self.queries.len()];
        simd::fill_gaps(&pass, &mut log_sums);
        pass.restore(&mut log_sums);
        log_sums
    }

    /// The log-sums, and each query's softmax-weighted mean of `values`, which has a row per source.
    pub fn means(&self, log_weights: &[f64], variance: f64, values: &Points) -> (Vec<f64>, Points) {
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
        let (log_sums, mut means) = self.pass(log_weights, variance, Request::Means(&scaled)).run();
        for row in means.chunks_exact_mut(ranges.len()) {
            row.iter_mut()
                .zip(&ranges)
                .for_each(|(mean, (middle, reach))| *mean = middle + reach * *mean);
        }
        (log_sums, Points::computed(values.dim(), means))
    }

    /// For each query, 1/Σp² of its softmax: how many sources it has, in effect.
    pub(crate) fn effective_sources(&self, log_weights: &[f64], variance: f64) -> Vec<f64> {
        let doubled: Vec<f64> = log_weights.iter().map(|log| 2.0 * log).collect();
        let (sums, squares) =
            (self.log_sums(log_weights, variance), self.log_sums(&doubled, variance / 2.0));
        zip_with(&sums, &squares, |sum, square| (2.0 * sum - square).exp().max(1.0))
    }

    /// For each query a source drawn from its softmax, given a level that is uniform on [0, 1).
    pub fn draws(&self, log_weights: &[f64], variance: f64, levels: &[f64]) -> Vec<usize> {
        assert_eq!(levels.len(), self.queries.len(), "draws need one level per query");
        let (_, indices) = self.pass(log_weights, variance, Request::Draws(levels)).run();
        indices.into_iter().map(|index| index as usize).collect()
    }

    /// The log-sums, and what the sources receive when each query spreads its mass by its softmax.
    /// `None` where a second sum, the other way round, is the cheaper way to that.
    pub(crate) fn spread(
        &self,
        log_weights: &[f64],
        variance: f64,
        masses: &[f64],
        keep_plan: bool,
    ) -> Option<Spread> {
        let is_direct =
            Grid::plan(self, variance, Request::Sums).is_none() && self.sources.device().is_none();
        (is_direct && log_weights.len() <= simd::MAX_SPREAD_SOURCES).then(|| {
            let pass = self.pass(log_weights, variance, Request::Sums);
            let mut spread = simd::spread(&pass, masses, keep_plan);
            pass.restore(&mut spread.log_sums);
            spread
        })
    }

    /// The name of the device that has done the sums so far.
    pub fn device_name(&self) -> String {
        self.sources
            .on_device
            .get()
            .and_then(Option::as_ref)
            .map_or("cpu".into(), |device| device.name())
    }

    fn pass<'a>(&'a self, log_weights: &[f64], variance: f64, request: Request<'a>) -> Pass<'a> {
        let (biases, top_bias) = sources::biases(log_weights, &self.source_offsets, variance);
        Pass {
            kernel: self,
            variance,
            scale: self.sources.radius / variance,
            biases,
            top_bias,
            request,
        }
    }
}

impl Pass<'_> {
    /// The log-sums, and the rest of each query's results, row after row.
    fn run(&self) -> (Vec<f64>, Vec<f64>) {
        let (sources, width) = (&self.kernel.sources, self.request.width());
        let grid = Grid::plan(self.kernel, self.variance, self.request);
        let output = match grid.is_none().then(|| sources.device()).flatten() {
            Some(device) => device.run(self),
            None => {
                // NaN marks the queries that the grid cannot serve within its bound.
                let mut output = grid.map_or_else(
                    || vec![f64::NAN; self.kernel.queries.len() * width],
                    |grid| grid.run(self),
                );
                simd::fill_gaps(self, &mut output);
                output
            }
        };
        let mut log_sums: Vec<f64> = output.iter().copied().step_by(width).collect();
        self.restore(&mut log_sums);
        let mut extras = Vec::with_capacity(output.len() - log_sums.len());
        output.chunks_exact(width).for_each(|row| extras.extend_from_slice(&row[1..]));
        (log_sums, extras)
    }

    /// Adds what the back ends leave out of each log-sum.
    fn restore(&self, log_sums: &mut [f64]) {
        for (log_sum, offset) in log_sums.iter_mut().zip(&self.kernel.query_offsets) {
            *log_sum += self.top_bias - offset / self.variance;
        }
    }

    /// The given queries, as those that `f32` serves and the others.
    fn by_precision(&self, rows: impl Iterator<Item = usize>) -> (Vec<usize>, Vec<usize>) {
        rows.partition(|&i| {
            self.kernel.sources.suits_single(self.kernel.query_norms[i], self.variance)
        })
    }
}
