//! Which points of a cloud a law is learned from, and which judge it.

use rayon::prelude::*;

use crate::numeric::{dot, mix, squared_distance};
use crate::{Cloud, Error, Points, Result, synthetic};

/// The fewest distinct points that can be split.
const FEWEST: usize = 10;
/// The most points that candidates are fitted on. The one that is chosen then sees them all.
const MOST_TRAINING: usize = 8192;
/// The share of the points that is held out, and the most of them.
const HELD_OUT: (f64, usize) = (0.2, 8192);
/// An outlier lies this many times further from the middle than all but a few of the points.
const FAR: f64 = 3.0;
/// That few. More points that far out are a population, and more copies of a point are an atom of the
/// law: either can have a component.
const FEW: usize = 5;
/// So that it can, up to this many points are always trained on, of those that lie over this many
/// times further out than nine in ten.
const REMOTE: (usize, f64) = (20, 5.0);

/// Rows of a cloud.
pub(super) struct Split {
    /// All but the outliers, on whose scale a Gaussian would blur all the rest.
    pub kept: Vec<usize>,
    pub training: Vec<usize>,
    pub held_out: Vec<usize>,
    /// The mean of the training points.
    pub centre: Vec<f64>,
}

impl Split {
    pub fn of(cloud: &Cloud, side: &str) -> Result<Self> {
        let (points, count) = (cloud.points(), cloud.points().len());
        let mut order = hashed(points)?;
        let squares = squared_offsets(points, &order);
        let ranked = |rank: usize| {
            *squares.clone().select_nth_unstable_by(count - 1 - rank, f64::total_cmp).1
        };
        let (far, remote) =
            (FAR.powi(2) * ranked(FEW.min(count / 10)), REMOTE.1.powi(2) * ranked(count / 10));
        // A point with the weight of several stands for several.
        let is_kept = |row: usize| squares[row] <= far || cloud.weights()[row] * count as f64 > 2.0;
        order.retain(|&(_, row)| is_kept(row));

        let distinct = order.chunk_by(|a, b| a.0 == b.0).count();
        if distinct < FEWEST {
            let reason = format!(
                "a learned law needs at least {FEWEST} distinct points a side, but the {side} has {distinct}; use sinkhorn"
            );
            return Err(Error::setting("potential", reason));
        }
        for atom in order.chunk_by_mut(|a, b| a.0 == b.0).filter(|copies| copies.len() > FEW) {
            atom.iter_mut().zip(0..).for_each(|(copy, k)| copy.0 = mix(copy.0, k));
        }
        order.par_sort_unstable();
        let mut groups: Vec<&[(u64, usize)]> = order.chunk_by(|a, b| a.0 == b.0).collect();
        let remote: Vec<_> =
            groups.extract_if(.., |copies| 0.0 < remote && remote < squares[copies[0].1]).collect();
        let (always, others) = remote.split_at(remote.len().min(REMOTE.0).min(groups.len() / 2));
        groups.extend(others);
        groups.sort_by_key(|copies| copies[0].0);

        let (held_out, rest) =
            groups.split_at(((HELD_OUT.0 * groups.len() as f64) as usize).min(HELD_OUT.1));
        let rows = |groups: &[&[(u64, usize)]]| {
            groups.iter().copied().flatten().map(|&(_, row)| row).collect::<Vec<_>>()
        };
        let training = [rows(always), rows(&rest[..rest.len().min(MOST_TRAINING)])].concat();
        Ok(Self {
            kept: (0..count).filter(|&row| is_kept(row)).collect(),
            centre: cloud.subset(&training).mean(),
            held_out: rows(held_out),
            training,
        })
    }
}

/// The rows by a hash of their place, so that copies stay together, and their order plays no part.
fn hashed(points: &Points) -> Result<Vec<(u64, usize)>> {
    let direction = synthetic::normal(1, points.dim(), 0)?;
    let key =
        |row: usize| (mix(0, (dot(points.row(row), direction.values()) + 0.0).to_bits()), row);
    let mut order: Vec<(u64, usize)> = (0..points.len()).into_par_iter().map(key).collect();
    order.par_sort_unstable();
    Ok(order)
}

/// Each point's squared distance from the median of a hundred, taken evenly from `order`.
fn squared_offsets(points: &Points, order: &[(u64, usize)]) -> Vec<f64> {
    let some = order.iter().step_by(order.len().div_ceil(101));
    let median = |j: usize| {
        let mut values: Vec<f64> = some.clone().map(|&(_, row)| points.row(row)[j]).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    };
    let middle: Vec<f64> = (0..points.dim()).map(median).collect();
    points.values().par_chunks(points.dim()).map(|point| squared_distance(point, &middle)).collect()
}
