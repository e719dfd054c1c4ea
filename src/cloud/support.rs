//! Where a cloud lies, in a few numbers that are no point's own.

use super::{Cloud, Points};
use crate::numeric::squared_distance;

/// The points that are looked at, of the cloud and of those that are compared with it.
const LOOKED_AT: (usize, usize) = (2000, 200);
const MOST_CENTRES: usize = 48;
/// A centre is the mean of at least this many points.
const LEAST_POINTS: f64 = 5.0;
/// The reach is this many times the distance within which all but 2% of the cloud's own points lie.
const MARGIN: f64 = 1.1;

/// Balls of one radius that cover nearly all of a cloud.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Support {
    pub centres: Points,
    pub radius: f64,
}

impl Support {
    /// `None` for a cloud of too few points to tell. The radius is measured on other points than the
    /// centres, which in many dimensions lie nearer to their own.
    pub fn of(cloud: &Cloud) -> Option<Self> {
        let points = cloud.thinned(LOOKED_AT.0, 0).shuffled(0).points;
        let rows: Vec<usize> = (0..points.len()).collect();
        let (first, second) = rows.split_at(Some(rows.len() / 2).filter(|&half| half >= 20)?);
        let cells = Cloud::from(points.select(first))
            .landmarks((first.len() / 20).min(MOST_CENTRES), 0.0)
            .cloud;
        let is_full = |&k: &usize| cells.weights[k] * first.len() as f64 > LEAST_POINTS - 0.5;
        let centres =
            cells.points.select(&(0..cells.weights.len()).filter(is_full).collect::<Vec<_>>());
        let support = Self { centres, radius: 0.0 };
        let mut distances: Vec<f64> =
            second.iter().map(|&row| support.distance(points.row(row))).collect();
        distances.sort_by(f64::total_cmp);
        Some(Self {
            radius: MARGIN * distances[distances.len() - 1 - distances.len() / 50],
            ..support
        })
    }

    fn distance(&self, point: &[f64]) -> f64 {
        self.centres
            .rows()
            .map(|centre| squared_distance(centre, point))
            .fold(f64::INFINITY, f64::min)
            .sqrt()
    }

    /// The share of another cloud that lies outside.
    pub fn share_outside(&self, other: &Cloud) -> f64 {
        let other = other.thinned(LOOKED_AT.1, 0);
        let points = other.points.rows().zip(&other.weights);
        points
            .filter(|(point, _)| self.distance(point) > self.radius)
            .map(|(_, weight)| weight)
            .sum()
    }
}
