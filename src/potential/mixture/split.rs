//! Which points of a cloud choose the components, and which judge that choice.

use rayon::prelude::*;

use crate::numeric::{dot, mix, squared_distance};
use crate::{Cloud, Error, Result, synthetic};

/// The fewest distinct points that can be split.
const FEWEST: usize = 10;
/// The most points that candidates are fitted on. The one that is chosen then sees them all.
const MOST_TRAINING: usize = 8192;
/// The share of the points that is held out, and the most of them.
const HELD_OUT: (f64, usize) = (0.2, 8192);
/// An outlier lies this many times further from the middle than all but a few of the points.
const FAR: f64 = 10.0;
/// That few. More points that far out are a population, which can have a component.
const FEW: usize = 5;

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
    /// Points are ordered by a hash of their place, so that copies of one stay on one side, and the
    /// order of the rows plays no part.
    pub fn of(cloud: &Cloud, side: &str) -> Result<Self> {
        let points = cloud.points();
        let direction = synthetic::normal(1, points.dim(), 0)?;
        let key =
            |row: usize| (mix(0, (dot(points.row(row), direction.values()) + 0.0).to_bits()), row);
        let mut order: Vec<(u64, usize)> = (0..points.len()).into_par_iter().map(key).collect();
        order.par_sort_unstable();

        let median = |j: usize| {
            let mut values: Vec<f64> =
                order.iter().take(101).map(|&(_, row)| points.row(row)[j]).collect();
            values.sort_by(f64::total_cmp);
            values[values.len() / 2]
        };
        let middle: Vec<f64> = (0..points.dim()).map(median).collect();
        let squares: Vec<f64> = points
            .values()
            .par_chunks(points.dim())
            .map(|point| squared_distance(point, &middle))
            .collect();
        let rank = points.len() - 1 - FEW.min(points.len() / 10);
        let limit = FAR * FAR * *squares.clone().select_nth_unstable_by(rank, f64::total_cmp).1;
        order.retain(|&(_, row)| squares[row] <= limit);

        let groups: Vec<&[(u64, usize)]> = order.chunk_by(|a, b| a.0 == b.0).collect();
        if groups.len() < FEWEST {
            let reason = format!(
                "mixture needs at least {FEWEST} distinct points a side, but the {side} has {}; use sinkhorn",
                groups.len()
            );
            return Err(Error::setting("potential", reason));
        }
        let (held_out, rest) =
            groups.split_at(((HELD_OUT.0 * groups.len() as f64) as usize).min(HELD_OUT.1));
        let rows = |groups: &[&[(u64, usize)]]| {
            groups.iter().copied().flatten().map(|&(_, row)| row).collect::<Vec<_>>()
        };
        let training = rows(&rest[..rest.len().min(MOST_TRAINING)]);
        Ok(Self {
            kept: (0..points.len()).filter(|&row| squares[row] <= limit).collect(),
            centre: cloud.subset(&training).mean(),
            held_out: rows(held_out),
            training,
        })
    }
}
