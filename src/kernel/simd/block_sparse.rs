//! Sums that leave out the blocks of sources that provably do not matter to a block of queries.
//!
//! For queries c + u, let eⱼ be the exponents at c, and ȳ the mean source under their softmax. The
//! log-sum is convex, so it is at least log Σexp(eⱼ) + scale·u·ȳ. In a block of sources with the centre m
//! and the radius r, a term's log share is therefore at most
//!
//! ```text
//! max eⱼ − log Σexp(eⱼ) + scale·(u·(m − ȳ) + |u|r)
//! ```
//!
//! The block is left out if that is negligible for every u. The eⱼ then serve as biases, so that only
//! the small u enters the products, and `f32` serves at far smaller variances. Of the blocks that are
//! kept, many turn out to be negligible once their exponents are known, and go no further.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;

use super::layout::{Job, Layout, Selection, Task};
use super::panel::{TILE, WIDEST};
use super::{step, sums};
use crate::kernel::partition::BLOCK;
use crate::kernel::pass::{Backend, FusedStep, Masses, OMITTED, Pass};
use crate::kernel::real::exp_in_place;
use crate::kernel::side::Side;
use crate::numeric::{dot, max, squared_distance, zip_with};
use crate::{Points, Result};

/// Below this NM/(N + M), sorting the points into blocks takes as long as a dense pass.
const LEAST_SIZE: f64 = 4000.0;
/// Blocks further than this below the top would hardly raise the lower bound.
const NEAR: f64 = 4.0;
/// The blocks of queries in a trial.
const TRIALS: usize = 8;
/// What the bounds cost, as a share of the sums that they are about.
const BOUND_COST: f64 = 0.15;

/// One number for each point of a block.
type Column = [f64; BLOCK];

/// The sources, a block at a time.
pub(in crate::kernel) struct SourceBlocks {
    layout: Layout,
    /// The tiles of each block.
    tiles: Vec<Range<usize>>,
    /// By block, then coordinate.
    columns: Vec<Column>,
    balls: Vec<Ball>,
}

struct Ball {
    centre: Vec<f64>,
    radius: f64,
}

impl Ball {
    fn of(points: &Points) -> Self {
        let centre = points.centroid();
        Self { radius: points.radius(&centre), centre }
    }
}

fn columns(points: &Points) -> impl Iterator<Item = Column> {
    (0..points.dim()).map(|k| std::array::from_fn(|j| points.row(j.min(points.len() - 1))[k]))
}

impl SourceBlocks {
    pub fn of(side: &Side) -> Self {
        let (partition, mut tiles) = (side.partition(), Vec::<Range<usize>>::new());
        let mut all = Vec::with_capacity(partition.blocks().count() * side.unit.dim());
        let mut balls = Vec::new();
        for rows in partition.blocks() {
            let (points, first) = (side.unit.select(rows), tiles.last().map_or(0, |last| last.end));
            all.extend(columns(&points));
            balls.push(Ball::of(&points));
            tiles.push(first..first + rows.len().div_ceil(TILE));
        }
        let layout = Layout::of(partition.blocks().flat_map(|rows| rows.chunks(TILE)));
        Self { layout, tiles, columns: all, balls }
    }
}

pub(in crate::kernel) struct BlockSparse<'a>(pub &'a SourceBlocks);

/// The bounds of one pass.
struct Bounds<'a> {
    pass: &'a Pass<'a>,
    sources: &'a SourceBlocks,
    biases: Vec<Column>,
}

/// Some queries, and each candidate block's exponents at their centre, with the largest of those.
struct View {
    queries: Points,
    ball: Ball,
    exponents: Vec<(Column, f64)>,
}

/// `start` + Σₖ `factors`ₖ·`columns`ₖ, and its largest entry.
#[inline(always)]
fn combine<S: Simd>(
    simd: S,
    mut start: Column,
    factors: &[f64],
    columns: &[Column],
) -> (Column, f64) {
    /// The vectors that stay in registers.
    const HELD: usize = 8;
    let (lanes, mut tops) = (S::f64s::LEN, S::f64s::splat(simd, f64::NEG_INFINITY));
    for first in (0..BLOCK).step_by(HELD * lanes) {
        let load = |column: &Column, v: usize| {
            S::f64s::from_slice(simd, &column[first + v * lanes..][..lanes])
        };
        let mut sums: [S::f64s; HELD] = std::array::from_fn(|v| load(&start, v));
        for (&factor, column) in factors.iter().zip(columns) {
            for (v, sum) in sums.iter_mut().enumerate() {
                *sum = load(column, v).mul_add(factor, *sum);
            }
        }
        for (v, sum) in sums.into_iter().enumerate() {
            tops = tops.max(sum);
            start[first + v * lanes..][..lanes].copy_from_slice(sum.as_slice());
        }
    }
    (start, max(tops.as_slice()))
}

impl<'a> Bounds<'a> {
    fn new(pass: &'a Pass, sources: &'a SourceBlocks) -> Self {
        let biases = |rows: &[usize]| {
            std::array::from_fn(|j| rows.get(j).map_or(f64::NEG_INFINITY, |&row| pass.biases[row]))
        };
        Self { pass, sources, biases: pass.sources.partition().blocks().map(biases).collect() }
    }

    fn all(&self) -> Vec<usize> {
        (0..self.biases.len()).collect()
    }

    /// One for each set of rows. A block of sources serves them all while it is in the cache.
    fn views(&self, sets: &[&[usize]], candidates: &[usize]) -> Vec<View> {
        let view = |rows: &&[usize]| {
            let queries = self.pass.queries.unit.select(rows);
            View {
                ball: Ball::of(&queries),
                queries,
                exponents: Vec::with_capacity(candidates.len()),
            }
        };
        let mut views: Vec<View> = sets.iter().map(view).collect();
        let scaled = |view: &View| view.ball.centre.iter().map(|c| self.pass.scale() * c).collect();
        let factors: Vec<Vec<f64>> = views.iter().map(scaled).collect();
        dispatch!(self.pass.level, simd => for &block in candidates {
            for (view, factors) in views.iter_mut().zip(&factors) {
                view.exponents.push(combine(simd, self.biases[block], factors, self.coordinates(block)));
            }
        });
        views
    }

    #[inline(always)]
    fn coordinates(&self, block: usize) -> &[Column] {
        let dim = self.pass.sources.unit.dim();
        &self.sources.columns[block * dim..][..dim]
    }

    /// The places among the `candidates` of the blocks that matter to the queries of `view`.
    fn survivors(&self, view: &View, candidates: &[usize]) -> Vec<usize> {
        dispatch!(self.pass.level, simd => self.survivors_inline(simd, view, candidates))
    }

    #[inline(always)]
    fn survivors_inline<S: Simd>(&self, simd: S, view: &View, candidates: &[usize]) -> Vec<usize> {
        let View { queries, ball: Ball { centre, radius }, exponents } = view;
        let top = exponents.iter().map(|it| it.1).fold(f64::NEG_INFINITY, f64::max);
        let (mut total, mut mean) = (0.0, vec![0.0; queries.dim()]);
        for (&block, own) in candidates.iter().zip(exponents).filter(|it| it.1.1 >= top - NEAR) {
            let mut terms = own.0.map(|e| e - top);
            exp_in_place(&mut terms);
            total += terms.iter().sum::<f64>();
            for (mean, column) in mean.iter_mut().zip(self.coordinates(block)) {
                *mean += dot(&terms, column);
            }
        }
        mean.iter_mut().for_each(|mean| *mean /= total);

        let floor = top + (total * self.pass.negligible()).ln();
        // For one block of queries, the bound is taken at each u. For more, |u| stands for them.
        let offsets = (queries.len() <= BLOCK).then(|| {
            let offsets = queries.relative_to(centre);
            let norms = offsets.rows().map(|u| dot(u, u).sqrt()).collect();
            columns(&offsets).chain(columns(&Points::computed(1, norms))).collect::<Vec<_>>()
        });
        let mut places = Vec::new();
        for (place, (&block, own)) in candidates.iter().zip(exponents).enumerate() {
            let (ball, gap) = (&self.sources.balls[block], (floor - own.1) / self.pass.scale());
            let mut matters =
                gap <= radius * (squared_distance(&ball.centre, &mean).sqrt() + ball.radius);
            if let Some(offsets) = offsets.as_ref().filter(|_| matters && gap > 0.0) {
                let mut factors = zip_with(&ball.centre, &mean, |m, y| m - y);
                factors.push(ball.radius);
                matters = gap <= combine(simd, [0.0; BLOCK], &factors, offsets).1;
            }
            if matters {
                places.push(place);
            }
        }
        places
    }

    /// The largest blocks come first, so that a panel can tell the negligible tiles as it meets them.
    fn selection(&self, view: View, candidates: &[usize]) -> Selection {
        let mut places = self.survivors(&view, candidates);
        places.sort_by(|&a, &b| view.exponents[b].1.total_cmp(&view.exponents[a].1));
        let top = view.exponents[places[0]].1;
        let (mut tiles, mut biases) = (Vec::new(), Vec::with_capacity(places.len() * BLOCK));
        for place in places {
            let own = self.sources.tiles[candidates[place]].clone();
            biases.extend(view.exponents[place].0[..own.len() * TILE].iter().map(|e| e - top));
            tiles.extend(own);
        }
        let (origin, negligible) = (view.ball.centre, self.pass.negligible());
        Selection { tiles, biases, top, origin, negligible, ..Selection::default() }
    }

    fn jobs<'b>(
        &'b self,
        sets: Vec<&'b [usize]>,
        candidates: Vec<usize>,
    ) -> impl Iterator<Item = Job<'b>> {
        self.views(&sets, &candidates).into_iter().zip(sets).map(move |(view, rows)| Job {
            rows,
            selection: Arc::new(self.selection(view, &candidates)),
            products: &[],
        })
    }

    /// At most `most` tasks, each of some groups of blocks.
    fn tasks<'b>(&'b self, groups: &'b [Vec<Vec<usize>>], most: usize) -> Vec<Task<'b>> {
        let jobs = move |group: &'b Vec<Vec<usize>>| {
            let whole = self.views(&[&group.concat()], &self.all()).remove(0);
            self.jobs(
                group.iter().map(Vec::as_slice).collect(),
                self.survivors(&whole, &self.all()),
            )
        };
        let tasks = groups.chunks(groups.len().div_ceil(most).max(1));
        tasks.map(|groups| Box::new(groups.iter().flat_map(jobs)) as Task).collect()
    }
}

/// The wanted queries, by group and block.
fn groups(pass: &Pass, is_wanted: impl Fn(usize) -> bool) -> Vec<Vec<Vec<usize>>> {
    let partition = pass.queries.partition();
    let rows = |block: &Range<usize>| -> Vec<usize> {
        partition.order[block.clone()].iter().copied().filter(|&row| is_wanted(row)).collect()
    };
    let blocks =
        |group: &Vec<_>| group.iter().map(rows).filter(|rows| !rows.is_empty()).collect::<Vec<_>>();
    partition.groups.iter().map(blocks).filter(|group| !group.is_empty()).collect()
}

impl BlockSparse<'_> {
    /// Whether the sums for `count` of the queries are large enough, and the kernel narrow enough to vary by a negligible factor.
    pub fn may_pay(pass: &Pass, count: usize) -> bool {
        let (queries, sources) = (pass.queries.unit.len() as f64, pass.sources.unit.len() as f64);
        let size = count as f64 * sources / (queries + sources);
        size >= LEAST_SIZE && pass.reach() > -2.0 * pass.negligible().ln()
    }

    /// Where the frames have boxes, a guess from their sides; otherwise the dense cost.
    pub fn cost(pass: &Pass) -> f64 {
        let boxes = pass.queries.frame.boxes.last().zip(pass.sources.frame.boxes.last());
        let Some((queries, sources)) =
            boxes.filter(|_| Self::may_pay(pass, pass.queries.unit.len()))
        else {
            return pass.pairs() * pass.dense_pair_cost();
        };
        // The kernel's reach to both sides; and half as much again for the blocks' own width.
        let reach = 3.0 * (-2.0 * pass.variance * pass.negligible().ln()).sqrt();
        let share = |k: usize| {
            let [own, theirs] = [queries, sources].map(|it| it.extents[k].1 - it.extents[k].0);
            (reach / (own * theirs).sqrt()).min(1.0)
        };
        let kept: f64 = (0..pass.queries.unit.dim()).map(share).product();
        pass.pairs() * pass.pair_cost(true) * (kept + 0.005) * (1.0 + BOUND_COST)
    }

    /// Whether a few blocks of queries are cheaper this way than dense.
    pub fn pays(&self, pass: &Pass) -> bool {
        let (bounds, partition) = (Bounds::new(pass, self.0), pass.queries.partition());
        let blocks: Vec<&[usize]> = partition.blocks().collect();
        let (mut sparse, mut dense) = (0.0, 0.0);
        let trials = blocks.iter().copied().step_by(blocks.len().div_ceil(TRIALS)).collect();
        for job in bounds.jobs(trials, bounds.all()) {
            let (single, double) = job.by_precision(pass);
            let cost = |rows: usize, is_single| {
                rows.next_multiple_of(WIDEST) as f64 * pass.pair_cost(is_single)
            };
            let kept: usize =
                job.selection.tiles.iter().map(|&tile| self.0.layout.counts[tile]).sum();
            sparse += kept as f64 * (cost(single.len(), true) + cost(double.len(), false));
            let each = job
                .rows
                .iter()
                .map(|&row| pass.pair_cost(pass.suits_single(pass.queries.norms[row])));
            dense += pass.biases.len() as f64 * each.sum::<f64>();
        }

        sparse * (1.0 + BOUND_COST) < dense
    }
}

impl Backend for BlockSparse<'_> {
    fn fill(&self, pass: &Pass, output: &mut [f64]) -> Result<()> {
        let groups = groups(pass, |row| output[row * pass.request.width()].is_nan());
        sums::fill(
            pass,
            &self.0.layout,
            Bounds::new(pass, self.0).tasks(&groups, usize::MAX),
            output,
        );
        Ok(())
    }

    fn fused_step(&self, pass: &Pass, masses: &Masses) -> Option<FusedStep> {
        let (bounds, least_exact) = (Bounds::new(pass, self.0), OMITTED / pass.biases.len() as f64);
        Some(step::run(
            pass,
            &self.0.layout,
            bounds.tasks(&groups(pass, |_| true), step::MAX_TASKS),
            masses,
            least_exact,
        ))
    }
}
