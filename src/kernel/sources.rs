//! The two sides of a sum, as the back ends need them.

use std::sync::{Arc, OnceLock};

use fearless_simd::Level;

use super::Compute;
use super::cuda::DeviceSources;
use super::grid::MAX_DIM;
use super::simd::SimdSums;
use crate::Points;
use crate::numeric::{dot, max, zip_with};

/// The most points left out at one end of one axis.
const MOST_STRAYS: usize = 24;

/// Where some points are expected to lie. Queries outside it are served too, if more slowly.
#[derive(Clone, Debug)]
pub struct Frame {
    pub(super) centre: Vec<f64>,
    /// The lowest and highest offset from the centre, on each axis.
    pub(super) extents: Vec<(f64, f64)>,
    /// At most this many of the points lie outside.
    pub(super) strays: usize,
}

impl Frame {
    /// The box around some points, but for a few that would make it much larger.
    pub fn of(points: &Points) -> Self {
        let (centre, mut extents, mut strays) = (points.centroid(), points.extents(), 0);
        let most = if points.dim() <= MAX_DIM { (points.len() / 400).min(MOST_STRAYS) } else { 0 };
        for (k, extent) in extents.iter_mut().enumerate().filter(|_| most > 0) {
            let (low, high) = inner_extent(points.rows().map(|row| row[k]), most);
            // An end stays where it is unless moving it in gains much.
            let slack = (high - low) / 5.0;
            for (end, inner) in [(&mut extent.0, low), (&mut extent.1, high)] {
                if (*end - inner).abs() > slack {
                    (*end, strays) = (inner, strays + most);
                }
            }
        }
        let extents =
            extents.iter().zip(&centre).map(|((low, high), c)| (low - c, high - c)).collect();
        Self { centre, extents, strays }
    }

    /// The frame that lies `share` of the way to `other`, widened by `margin`.
    pub fn towards(&self, other: &Self, share: f64, margin: f64) -> Self {
        let between = |own: f64, theirs: f64| own + share * (theirs - own);
        let extents = self.extents.iter().zip(&other.extents);
        Self {
            strays: self.strays.max(other.strays),
            centre: zip_with(&self.centre, &other.centre, between),
            extents: extents
                .map(|(a, b)| (between(a.0, b.0) - margin, between(a.1, b.1) + margin))
                .collect(),
        }
    }

    /// The distance from the centre to the farthest corner.
    pub(super) fn reach(&self) -> f64 {
        self.extents.iter().map(|(low, high)| high.max(-low).powi(2)).sum::<f64>().sqrt()
    }
}

/// The lowest and the highest value, once `skipped` have been left out at each end.
fn inner_extent(values: impl Iterator<Item = f64>, skipped: usize) -> (f64, f64) {
    // The lowest values, and the lowest of their negatives, each in rising order.
    let mut ends = [vec![f64::INFINITY; skipped + 1], vec![f64::INFINITY; skipped + 1]];
    let mut inner = (f64::INFINITY, f64::NEG_INFINITY);
    for value in values {
        if (inner.0..=inner.1).contains(&value) {
            continue;
        }
        for (lowest, value) in ends.iter_mut().zip([value, -value]) {
            lowest.insert(lowest.partition_point(|&low| low < value), value);
            lowest.pop();
        }
        inner = (ends[0][skipped], -ends[1][skipped]);
    }
    inner
}

/// The points that are summed over, prepared once for any number of queries.
pub struct Sources {
    pub(super) frame: Frame,
    /// y′/`radius`, so that no scale of the data overflows an `f32`.
    pub(super) unit: Points,
    pub(super) radius: f64,
    pub(super) compute: Compute,
    pub(super) level: Level,
    pub(super) single: SimdSums<f32>,
    pub(super) double: SimdSums<f64>,
    pub(super) on_device: OnceLock<Option<DeviceSources>>,
}

impl Sources {
    /// Centres and scales the points. Each back end packs or copies them when it first needs them.
    pub fn new(points: &Points, compute: impl Into<Compute>) -> Arc<Self> {
        let frame = Frame::of(points);
        let mut unit = points.relative_to(&frame.centre);
        let radius = unit.rows().map(|y| dot(y, y)).fold(f64::MIN_POSITIVE, f64::max).sqrt();
        unit.values_mut().iter_mut().for_each(|y| *y /= radius);
        let (single, double, on_device) = Default::default();
        Arc::new(Self {
            frame,
            unit,
            radius,
            compute: compute.into(),
            level: Level::new(),
            single,
            double,
            on_device,
        })
    }

    /// The box around the points.
    pub fn frame(&self) -> &Frame {
        &self.frame
    }

    /// (δ − y′/2)·y′ for each source, for queries that are centred on `anchor`.
    pub(super) fn offsets(&self, anchor: &[f64]) -> Vec<f64> {
        let displacement = zip_with(anchor, &self.frame.centre, |x, y| x - y);
        self.unit
            .rows()
            .map(|y| self.radius * (dot(&displacement, y) - self.radius * dot(y, y) / 2.0))
            .collect()
    }

    /// Whether `f32` serves a query at the distance `norm` from its centre. A term that counts has a
    /// bias no larger than x′·y′/v, so that bounds the rounding.
    pub(super) fn suits_single(&self, norm: f64, variance: f64) -> bool {
        (norm * self.radius / variance / 2.0 + 16.0) * f64::from(f32::EPSILON)
            <= self.compute.accuracy
    }

    /// The copy on the GPU, if sums are to run there.
    pub(super) fn device(&self) -> Option<&DeviceSources> {
        if self.compute.device.has_given_up() {
            return None;
        }
        self.on_device.get_or_init(|| self.compute.device.gpu().map(DeviceSources::new)).as_ref()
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
