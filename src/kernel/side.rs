//! The queries or the sources of a sum.

use std::sync::OnceLock;

use rayon::prelude::*;

use super::cuda::copies::Copies;
use super::frame::Frame;
use super::partition::Partition;
use crate::Points;
use crate::numeric::{dot, max, squared_distance, zip_with};

/// The radius of a single point. It keeps every product of lengths over a variance within an `f64`.
const LEAST_RADIUS: f64 = 1e-75;
/// The coordinates in one task.
const TASK: usize = 1 << 15;

pub(super) struct Side {
    pub frame: Frame,
    /// Offsets from the frame's centre over `length`, so that no scale of the data overflows an `f32`.
    pub unit: Points,
    pub length: f64,
    /// The distance of each point from the centre, and the largest of those.
    pub norms: Vec<f64>,
    pub radius: f64,
    partition: OnceLock<Partition>,
    pub on_device: Copies,
}

impl Side {
    /// In their own frame.
    pub fn of(points: &Points) -> Self {
        Self::new(points, Frame::of(points), |radius| radius)
    }

    /// Their length is a power of two, so that no point's rounding depends on the others.
    pub fn within(points: &Points, frame: Frame) -> Self {
        Self::new(points, frame, |radius| radius.log2().ceil().exp2())
    }

    fn new(points: &Points, frame: Frame, length: fn(f64) -> f64) -> Self {
        let norms = map_rows(points, |x| squared_distance(x, &frame.centre).sqrt());
        let radius = max(&norms).max(LEAST_RADIUS);
        let length = length(radius.max(frame.radius));
        let (mut unit, dim, scale) = (vec![0.0; points.values().len()], points.dim(), 1.0 / length);
        let rows = unit.par_chunks_mut(dim).zip(points.values().par_chunks(dim));
        rows.with_min_len(TASK.div_ceil(dim)).for_each(|(unit, point)| {
            for ((unit, x), centre) in unit.iter_mut().zip(point).zip(&frame.centre) {
                *unit = (x - centre) * scale;
            }
        });
        let unit = Points::computed(dim, unit);
        Self {
            frame,
            unit,
            length,
            norms,
            radius,
            partition: OnceLock::new(),
            on_device: Copies::default(),
        }
    }

    /// Some of the points, in the same units.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            frame: self.frame.clone(),
            unit: self.unit.select(rows),
            norms: rows.iter().map(|&row| self.norms[row]).collect(),
            partition: OnceLock::new(),
            on_device: Copies::default(),
            ..*self
        }
    }

    pub fn partition(&self) -> &Partition {
        cached(&self.partition, || {
            Partition::of(&self.unit, &(0..self.unit.len()).collect::<Vec<_>>())
        })
    }

    /// |x − `anchor`|²/2 for each point.
    pub fn half_squares(&self, anchor: &[f64]) -> Vec<f64> {
        let anchor = zip_with(anchor, &self.frame.centre, |a, centre| (a - centre) / self.length);
        map_rows(&self.unit, |x| squared_distance(x, &anchor) * self.length * self.length / 2.0)
    }

    /// (δ − y′/2)·y′ for each point, where y′ and δ are it and `anchor` as seen from the centre.
    pub fn offsets(&self, anchor: &[f64]) -> Vec<f64> {
        let anchor = zip_with(anchor, &self.frame.centre, |a, centre| a - centre);
        map_rows(&self.unit, |y| self.length * (dot(&anchor, y) - self.length * dot(y, y) / 2.0))
    }
}

fn map_rows(points: &Points, of: impl Fn(&[f64]) -> f64 + Sync + Send) -> Vec<f64> {
    let dim = points.dim();
    points.values().par_chunks(dim).with_min_len(TASK.div_ceil(dim)).map(of).collect()
}

/// Builds outside the lock: a thread that waits for its parallel work may take up a job that needs it.
pub(crate) fn cached<T>(lock: &OnceLock<T>, build: impl FnOnce() -> T) -> &T {
    lock.get().unwrap_or_else(|| {
        let built = build();
        lock.get_or_init(|| built)
    })
}
