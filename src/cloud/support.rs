//! Where a cloud lies, in a few numbers that are no point's own.

use std::collections::HashSet;

use super::{Cloud, Points};
use crate::numeric::{dot, squared_distance};

/// The points that are looked at, of the cloud and of those that are compared with it.
const LOOKED_AT: (usize, usize) = (2000, 400);
const MOST_CENTRES: usize = 48;
/// A centre is the mean of at least this many points.
const LEAST_POINTS: f64 = 5.0;
/// The reach is this many times the distance within which all but 2% of the cloud's own points lie.
const MARGIN: f64 = 1.1;

/// The share of another cloud that may lie outside. Of its own points, under 2% do.
const MOST_OUTSIDE: f64 = 0.2;

/// How another cloud fails to lie where this one does.
pub(crate) enum Mismatch {
    /// This share of it lies outside.
    Outside(f64),
    /// It would lie nearer with the sign of this coordinate changed.
    Flipped(usize),
    /// It lies this many times nearer to the origin.
    Shrunk(f64),
}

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
        // The mean of a point's copies would be that point.
        let mut seen = HashSet::new();
        let is_new = |&row: &usize| {
            seen.insert(points.row(row).iter().map(|x| x.to_bits()).collect::<Vec<_>>())
        };
        let rows: Vec<usize> = (0..points.len()).filter(is_new).collect();
        let (first, second) = rows.split_at(Some(rows.len() / 2).filter(|&half| half >= 20)?);
        let cells = Cloud::from(points.select(first))
            .landmarks((first.len() / 8).min(MOST_CENTRES), 0.0)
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

    /// Each test asks for more evidence from fewer points.
    pub fn mismatch(&self, other: &Cloud) -> Option<Mismatch> {
        let other = other.thinned(LOOKED_AT.1, 0);
        let (mut outside, mut nearer, mut square) = (0.0, vec![0.0; other.points.dim()], 0.0);
        for (point, weight) in other.points.rows().zip(&other.weights) {
            let (mut least, mut if_flipped) = (f64::INFINITY, vec![f64::INFINITY; point.len()]);
            for centre in self.centres.rows() {
                let own = squared_distance(centre, point);
                least = least.min(own);
                for ((flipped, x), c) in if_flipped.iter_mut().zip(point).zip(centre) {
                    *flipped = flipped.min(own + 4.0 * x * c);
                }
            }
            outside += weight * f64::from(least.sqrt() > self.radius);
            nearer
                .iter_mut()
                .zip(if_flipped)
                .for_each(|(share, flipped)| *share += weight * f64::from(flipped < least));
            square += weight * dot(point, point);
        }
        let (each, centres) = (dot(&other.weights, &other.weights), self.centres.values());
        let factor = (dot(centres, centres) / self.centres.len() as f64 / square).sqrt();
        let likeliest = (0..nearer.len()).max_by(|&a, &b| nearer[a].total_cmp(&nearer[b]))?;
        if outside > MOST_OUTSIDE + each / 2.0 {
            Some(Mismatch::Outside(outside))
        } else if factor.is_finite() && factor > 10.0 && each < 0.05 {
            Some(Mismatch::Shrunk(factor))
        } else {
            // A flip brings at most half of the cloud's own points nearer.
            (nearer[likeliest] > 0.55 + 2.0 * each.sqrt()).then_some(Mismatch::Flipped(likeliest))
        }
    }
}
