//! Gaussian sums, and the only code that does them.
//!
//! For queries xᵢ, sources yⱼ, log-weights bⱼ and a variance v, the one operation is
//!
//! ```text
//! log Σⱼ exp(bⱼ − |xᵢ − yⱼ|²/2v)
//! ```
//!
//! optionally with the softmax-weighted mean of value columns, or with an index drawn from that
//! softmax. It streams, so memory is linear in the number of points.

mod panel;
#[doc(hidden)]
pub mod real;
mod simd;
#[cfg(test)]
mod tests;

use fearless_simd::Level;

use crate::Points;
use crate::numeric::{dot, max, zip_with};
use simd::{Pass, SimdSums};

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
pub struct Kernel {
    /// x′.
    queries: Points,
    query_norms: Vec<f64>,
    /// |x′ + δ|²/2.
    query_offsets: Vec<f64>,
    /// y′/`radius`, so that no scale of the data overflows an `f32`.
    sources: Points,
    radius: f64,
    /// (δ − y′/2)·y′.
    source_offsets: Vec<f64>,
    accuracy: f64,
    level: Level,
    single: SimdSums<f32>,
    double: SimdSums<f64>,
}

/// What a pass returns for each query beside the log of its sum.
#[derive(Clone, Copy)]
enum Request<'a> {
    Sums,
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

impl Kernel {
    /// Prepares sums whose logs may be off by about `accuracy`. Zero asks for `f64` throughout.
    pub fn new(queries: &Points, sources: &Points, accuracy: f64) -> Self {
        Self::anchored(queries, &queries.centroid(), sources, accuracy)
    }

    /// Like [`Kernel::new`], with the queries centred on `anchor`. Then not a bit of one query's
    /// result depends on the other queries.
    pub fn anchored(queries: &Points, anchor: &[f64], sources: &Points, accuracy: f64) -> Self {
        assert_eq!(queries.dim(), sources.dim(), "queries and sources differ in dimension");
        let centre = sources.centroid();
        let displacement = zip_with(anchor, &centre, |x, y| x - y);
        let half_square = |x: &[f64]| crate::numeric::squared_distance(x, &centre) / 2.0;
        let query_offsets = queries.rows().map(half_square).collect();
        let (queries, mut sources) = (queries.relative_to(anchor), sources.relative_to(&centre));
        let source_offsets =
            sources.rows().map(|y| dot(&displacement, y) - dot(y, y) / 2.0).collect();
        let radius = sources.rows().map(|y| dot(y, y)).fold(f64::MIN_POSITIVE, f64::max).sqrt();
        sources.values_mut().iter_mut().for_each(|y| *y /= radius);
        Self {
            query_norms: queries.rows().map(|x| dot(x, x).sqrt()).collect(),
            queries,
            query_offsets,
            sources,
            radius,
            source_offsets,
            accuracy,
            level: Level::new(),
            single: SimdSums::default(),
            double: SimdSums::default(),
        }
    }

    /// log Σⱼ exp(bⱼ − |xᵢ − yⱼ|²/2v) for each query. Some, but not all, bⱼ may be −∞.
    pub fn log_sums(&self, log_weights: &[f64], variance: f64) -> Vec<f64> {
        self.run(log_weights, variance, Request::Sums).0
    }

    /// The log-sums, and each query's softmax-weighted mean of `values`, which has a row per source.
    pub fn means(&self, log_weights: &[f64], variance: f64, values: &Points) -> (Vec<f64>, Points) {
        assert_eq!(values.len(), self.sources.len(), "values need one row per source");
        // Mapped onto [−1, 1], a column's error is relative to its range, wherever that lies.
        let range = |(low, high): (f64, f64)| {
            (low.midpoint(high), ((high - low) / 2.0).max(f64::MIN_POSITIVE))
        };
        let ranges: Vec<(f64, f64)> = values.extents().into_iter().map(range).collect();
        let mut scaled = values.clone();
        for (value, (middle, reach)) in scaled.values_mut().iter_mut().zip(ranges.iter().cycle()) {
            *value = (*value - middle) / reach;
        }
        let (log_sums, mut means) = self.run(log_weights, variance, Request::Means(&scaled));
        for (mean, (middle, reach)) in means.iter_mut().zip(ranges.iter().cycle()) {
            *mean = middle + reach * *mean;
        }
        (log_sums, Points::computed(values.dim(), means))
    }

    /// For each query, the source at which its cumulative softmax passes that query's level.
    /// Levels that are uniform on [0, 1) give draws from the softmax.
    pub fn draws(&self, log_weights: &[f64], variance: f64, levels: &[f64]) -> Vec<usize> {
        assert_eq!(levels.len(), self.queries.len(), "draws need one level per query");
        let (_, indices) = self.run(log_weights, variance, Request::Draws(levels));
        indices.into_iter().map(|index| index as usize).collect()
    }

    /// The log-sums, and the rest of each query's results, row after row.
    fn run(&self, log_weights: &[f64], variance: f64, request: Request) -> (Vec<f64>, Vec<f64>) {
        assert_eq!(log_weights.len(), self.sources.len(), "sums need one log-weight per source");
        let mut biases =
            zip_with(log_weights, &self.source_offsets, |b, offset| b + offset / variance);
        let top = max(&biases);
        biases.iter_mut().for_each(|bias| *bias -= top);
        let (queries, sources, scale) = (&self.queries, &self.sources, self.radius / variance);
        let pass = Pass { level: self.level, queries, sources, scale, biases: &biases, request };

        // A term that counts has a bias no larger than x′·y′/v, so that bounds the rounding.
        let suits_single = |&i: &usize| {
            (self.query_norms[i] * scale / 2.0 + 16.0) * f64::from(f32::EPSILON) <= self.accuracy
        };
        let (single, double): (Vec<usize>, Vec<usize>) = (0..queries.len()).partition(suits_single);
        let outputs = [self.single.run(&pass, &single), self.double.run(&pass, &double)];

        let extra = request.width() - 1;
        let (mut log_sums, mut extras) =
            (vec![0.0; queries.len()], vec![0.0; queries.len() * extra]);
        let outputs = outputs.iter().flat_map(|output| output.chunks_exact(request.width()));
        for (&i, output) in single.iter().chain(&double).zip(outputs) {
            log_sums[i] = output[0] + (top - self.query_offsets[i] / variance);
            extras[i * extra..][..extra].copy_from_slice(&output[1..]);
        }
        (log_sums, extras)
    }
}
