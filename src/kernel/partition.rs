//! Points in blocks of near neighbours.
//!
//! The points first go to the nearest of some scattered seeds, so that no cell mixes clusters. Each cell is
//! then cut across its principal axis, in the middle of its range, so that cuts fall into any gaps that are
//! left. Where there is no gap, the cut moves to where it leaves full blocks.

use std::ops::Range;

use rayon::prelude::*;

use crate::Points;
use crate::numeric::{add_scaled, dot, mix, squared_distance, sum};

/// The most points of a block: two panels of queries, or two tiles of sources.
pub(super) const BLOCK: usize = 128;
/// The points for each seed, the most seeds, and the points that are drawn for each to choose them from.
const SEEDED: usize = 3 * BLOCK;
const MOST_SEEDS: usize = 256;
const DRAWN_EACH: usize = 16;
/// Within a block, each run of so many points is kept together too: a panel, where vectors are narrower.
const RUN: usize = BLOCK / 4;
/// In a cell of up to so many points, all are searched for the farthest.
const SMALL_CELL: usize = 8 * BLOCK;
/// The points from which an axis is found, and the power iterations. A rough axis cuts almost as well.
const SAMPLE: usize = 32;
const POWER_ITERATIONS: usize = 2;
/// A cut takes at least this share of a cell, and a quarter of a block, so that heavy tails are not
/// peeled off point by point.
const LEAST_SHARE: usize = 16;

pub(super) struct Partition {
    /// The rows, block after block.
    pub order: Vec<usize>,
    /// The blocks, as places in that order.
    blocks: Vec<Range<usize>>,
}

/// A point's place along the axis that is being cut, and its row.
type Entry = (f64, usize);

impl Partition {
    /// Of some `rows` of the points.
    pub fn of(points: &Points, rows: &[usize]) -> Self {
        let order_cell = |mut entries: Vec<Entry>| (divide(points, &mut entries, 0), entries);
        let cells: Vec<_> = cells(points, rows).into_par_iter().map(order_cell).collect();
        let (mut order, mut blocks) = (Vec::with_capacity(rows.len()), Vec::new());
        for (own, entries) in cells {
            blocks.extend(own.iter().map(|it| order.len() + it.start..order.len() + it.end));
            order.extend(entries.iter().map(|entry| entry.1));
        }
        Self { order, blocks }
    }

    /// The block in which this share of the points is passed.
    pub fn block_at(&self, share: f64) -> &[usize] {
        let place = (share * self.order.len() as f64) as usize;
        &self.order[self.blocks[self.blocks.partition_point(|it| it.end <= place)].clone()]
    }

    pub fn blocks(&self) -> impl Iterator<Item = &[usize]> {
        self.blocks.iter().map(|block| &self.order[block.clone()])
    }
}

/// The seeds of k-means++: each is drawn by its squared distance from those before it.
fn seeds(points: &Points, rows: &[usize]) -> Points {
    let count = rows.len().div_ceil(SEEDED).min(MOST_SEEDS);
    let drawn = (0..DRAWN_EACH * count).map(|k| rows[mix(0, k as u64) as usize % rows.len()]);
    let drawn = points.select(&drawn.collect::<Vec<_>>());
    let (mut chosen, mut squares) = (vec![0], vec![f64::INFINITY; drawn.len()]);
    for k in 1..count {
        for (square, point) in squares.iter_mut().zip(drawn.rows()) {
            *square = square.min(squared_distance(point, drawn.row(chosen[k - 1])));
        }
        let mut left = sum(&squares) * (mix(1, k as u64) as f64 / u64::MAX as f64);
        let is_reached = |square: &f64| {
            left -= square;
            left < 0.0
        };
        chosen.push(squares.iter().position(is_reached).unwrap_or(0));
    }
    drawn.select(&chosen)
}

/// The rows that are nearest to each seed, if there are any.
fn cells(points: &Points, rows: &[usize]) -> Vec<Vec<Entry>> {
    let seeds = seeds(points, rows);
    let half_squares: Vec<f64> = seeds.rows().map(|seed| dot(seed, seed) / 2.0).collect();
    let nearest = |rows: &[usize]| {
        let products = seeds.matrix() * points.select(rows).matrix().transpose();
        let best = |column: usize| {
            let gaps = half_squares.iter().zip(products.col_as_slice(column)).map(|(h, p)| h - p);
            gaps.zip(0..).fold((f64::INFINITY, 0), |a, b| if b.0 < a.0 { b } else { a }).1
        };
        (0..rows.len()).map(best).collect::<Vec<usize>>()
    };
    let places: Vec<usize> = rows.par_chunks(BLOCK).flat_map_iter(nearest).collect();
    let mut cells = vec![Vec::new(); seeds.len()];
    rows.iter().zip(places).for_each(|(&row, place)| cells[place].push((0.0, row)));
    cells.retain(|cell| !cell.is_empty());
    cells
}

fn divide(points: &Points, entries: &mut [Entry], first: usize) -> Vec<Range<usize>> {
    let (count, (low, high)) = (entries.len(), project(points, entries));
    let below = |share: f64| entries.iter().filter(|it| it.0 < low + share * (high - low)).count();
    // Any cut between these lies in the middle third of the range.
    let (earliest, middle, latest) = (below(1.0 / 3.0), below(0.5), below(2.0 / 3.0));
    let cut = if count > BLOCK {
        let least = (count / LEAST_SHARE).max(BLOCK / 4);
        let full = [BLOCK, BLOCK / 2, RUN].map(|unit| (middle + unit / 2) / unit * unit);
        let cut = full.into_iter().find(|it| (earliest..=latest).contains(it)).unwrap_or(middle);
        if low < high {
            cut.clamp(least, count - least)
        } else {
            (count / 2).next_multiple_of(BLOCK)
        }
    } else if earliest == latest && middle > 0 && count >= BLOCK / 8 {
        middle
    } else {
        arrange(points, entries);
        return vec![Range { start: first, end: first + count }];
    };
    let (lower, upper) = cut_at(entries, cut);
    let halves =
        rayon::join(|| divide(points, lower, first), || divide(points, upper, first + cut));
    [halves.0, halves.1].concat()
}

fn cut_at(entries: &mut [Entry], cut: usize) -> (&mut [Entry], &mut [Entry]) {
    entries.select_nth_unstable_by(cut, |a, b| a.0.total_cmp(&b.0));
    entries.split_at_mut(cut)
}

/// Orders the entries of a block, which have been projected, into runs of neighbours.
fn arrange(points: &Points, entries: &mut [Entry]) {
    if entries.len() > RUN {
        let (lower, upper) = cut_at(entries, entries.len().next_power_of_two() / 2);
        for half in [lower, upper].into_iter().filter(|half| half.len() > RUN) {
            project(points, half);
            arrange(points, half);
        }
    }
}

/// Sets each entry's place along the principal axis, and returns their range. The farthest point of a
/// small cell joins the sample, so that a few points from another cluster are seen.
fn project(points: &Points, entries: &mut [Entry]) -> (f64, f64) {
    let rows: Vec<usize> =
        entries.iter().step_by(entries.len().div_ceil(SAMPLE)).map(|entry| entry.1).collect();
    let mut sample = points.select(&rows);
    let centre = sample.centroid();
    let searched = entries.iter().step_by(if entries.len() <= SMALL_CELL {
        1
    } else {
        entries.len() / SAMPLE
    });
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
