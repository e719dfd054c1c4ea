//! Points in blocks of near neighbours.
//!
//! A cell is cut across its principal axis, in the middle of its range, so that cuts fall into the
//! gaps between clusters. Where there is no gap, the cut moves to where it leaves full blocks.

use std::ops::Range;

use crate::Points;
use crate::numeric::{add_scaled, dot, squared_distance};

/// The most points of a block: two panels of queries, or two tiles of sources.
pub(super) const BLOCK: usize = 128;
/// The most points of a group of blocks, for all of which distant sources are ruled out at once.
const GROUP: usize = 8 * BLOCK;
/// The points from which an axis is found, and the power iterations. A rough axis cuts almost as well.
const SAMPLE: usize = 32;
const POWER_ITERATIONS: usize = 2;
/// A cut takes at least this share of a cell, and a quarter of a block, so that heavy tails are not
/// peeled off point by point.
const LEAST_SHARE: usize = 16;

pub(super) struct Partition {
    /// The rows, block after block.
    pub order: Vec<usize>,
    /// Each group's blocks, as places in that order.
    pub groups: Vec<Vec<Range<usize>>>,
}

/// A point's place along the axis that is being cut, and its row.
type Entry = (f64, usize);

impl Partition {
    pub fn of(points: &Points) -> Self {
        let mut entries: Vec<Entry> = (0..points.len()).map(|row| (0.0, row)).collect();
        let groups = divide(points, &mut entries, 0);
        Self { order: entries.into_iter().map(|entry| entry.1).collect(), groups }
    }

    pub fn blocks(&self) -> impl Iterator<Item = &[usize]> {
        self.groups.iter().flatten().map(|block| &self.order[block.clone()])
    }
}

fn divide(points: &Points, entries: &mut [Entry], first: usize) -> Vec<Vec<Range<usize>>> {
    let (count, (low, high)) = (entries.len(), project(points, entries));
    let below = |share: f64| entries.iter().filter(|it| it.0 < low + share * (high - low)).count();
    // Any cut between these lies in the middle third of the range.
    let (earliest, middle, latest) = (below(1.0 / 3.0), below(0.5), below(2.0 / 3.0));
    let cut = if count > BLOCK {
        let least = (count / LEAST_SHARE).max(BLOCK / 4);
        let full = (middle + BLOCK / 2) / BLOCK * BLOCK;
        let cut = if (earliest..=latest).contains(&full) { full } else { middle };
        if low < high {
            cut.clamp(least, count - least)
        } else {
            (count / 2).next_multiple_of(BLOCK)
        }
    } else if earliest == latest && middle > 0 && count >= BLOCK / 8 {
        middle
    } else {
        return vec![vec![Range { start: first, end: first + count }]];
    };
    entries.select_nth_unstable_by(cut, |a, b| a.0.total_cmp(&b.0));
    if count <= BLOCK {
        return vec![vec![first..first + cut, first + cut..first + count]];
    }
    let (lower, upper) = entries.split_at_mut(cut);
    let halves =
        rayon::join(|| divide(points, lower, first), || divide(points, upper, first + cut));
    let groups = [halves.0, halves.1].concat();
    if count <= GROUP { vec![groups.concat()] } else { groups }
}

/// Sets each entry's place along the principal axis, and returns their range. The farthest point of a
/// small cell joins the sample, so that a few points from another cluster are seen.
fn project(points: &Points, entries: &mut [Entry]) -> (f64, f64) {
    let rows: Vec<usize> =
        entries.iter().step_by(entries.len().div_ceil(SAMPLE)).map(|entry| entry.1).collect();
    let mut sample = points.select(&rows);
    let centre = sample.centroid();
    let searched =
        entries.iter().step_by(if entries.len() <= GROUP { 1 } else { entries.len() / SAMPLE });
    let squares = searched.map(|entry| (squared_distance(points.row(entry.1), &centre), entry.1));
    let farthest = squares.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(rows[0], |entry| entry.1);
    sample.extend(&points.select(&[farthest]));
    let sample = sample.relative_to(&centre);
    let mut axis = sample.row(rows.len()).to_vec();
    for _ in 0..POWER_ITERATIONS {
        let (mut next, square) = (vec![0.0; axis.len()], dot(&axis, &axis).max(f64::MIN_POSITIVE));
        sample.rows().for_each(|row| add_scaled(&mut next, dot(row, &axis) / square, row));
        axis = next;
    }
    entries.iter_mut().fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), entry| {
        entry.0 = dot(points.row(entry.1), &axis);
        (low.min(entry.0), high.max(entry.0))
    })
}
