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
//! the small u enters the products, and `f32` serves at far smaller variances.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::dispatch;

use super::layout::{Job, Layout, Selection, Task};
use super::panel::{TILE, WIDEST};
use super::{step, sums};
use crate::kernel::partition::BLOCK;
use crate::kernel::pass::{Backend, FusedStep, Masses, Pass};
use crate::kernel::real::exp_in_place;
use crate::kernel::side::Side;
use crate::numeric::{dot, max, squared_distance, zip_with};
use crate::{Points, Result};

/// Below this NM/(N + M), sorting the points into blocks takes as long as a dense pass.
const LEAST_SIZE: f64 = 4000.0;
/// The share of the accuracy that all omitted terms together may have. A source's received mass is then
/// as accurate, down to this share of the average one.
const OMITTED: f64 = 0.01;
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

/// The blocks that matter to some queries, and the largest exponent at the queries' centre.
struct Survivors {
    blocks: Vec<usize>,
    /// For one block of queries, the exponents of those blocks at their centre.
    exponents: Vec<Column>,
    centre: Vec<f64>,
    top: f64,
}

/// The largest share of a query's sum that an omitted term may have.
fn negligible(pass: &Pass) -> f64 {
    (OMITTED * pass.accuracy).max(f64::EPSILON) / pass.sources.unit.len() as f64
}

/// `start` + Σₖ `factors`ₖ·`columns`ₖ, and its largest entry.
#[inline(always)]
fn combine(mut start: Column, factors: &[f64], columns: &[Column]) -> (Column, f64) {
    // A quarter of a block stays in registers at every SIMD level.
    for (quarter, sums) in start.as_chunks_mut::<{ BLOCK / 4 }>().0.iter_mut().enumerate() {
        let mut own = *sums;
        for (factor, column) in factors.iter().zip(columns) {
            let column: &[f64; BLOCK / 4] = &column.as_chunks().0[quarter];
            for j in 0..BLOCK / 4 {
                own[j] += factor * column[j];
            }
        }
        *sums = own;
    }
    let mut tops = [f64::NEG_INFINITY; 8];
    for some in start.as_chunks::<8>().0 {
        for j in 0..8 {
            tops[j] = if some[j] > tops[j] { some[j] } else { tops[j] };
        }
    }
    (start, max(&tops))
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

    fn survivors(&self, rows: &[usize], candidates: &[usize]) -> Survivors {
        dispatch!(self.pass.level, _simd => self.survivors_inline(rows, candidates))
    }

    #[inline(always)]
    fn survivors_inline(&self, rows: &[usize], candidates: &[usize]) -> Survivors {
        let (queries, scale) = (self.pass.queries.unit.select(rows), self.pass.scale());
        let (Ball { centre, radius }, dim) = (Ball::of(&queries), queries.dim());
        let coordinates = |block: usize| &self.sources.columns[block * dim..][..dim];
        let factors: Vec<f64> = centre.iter().map(|c| scale * c).collect();
        let mut tops = Vec::with_capacity(candidates.len());
        for &block in candidates {
            tops.push(combine(self.biases[block], &factors, coordinates(block)).1);
        }
        let (top, mut total, mut mean) = (max(&tops), 0.0, vec![0.0; dim]);
        for (&block, _) in candidates.iter().zip(&tops).filter(|(_, own)| **own >= top - NEAR) {
            let mut terms =
                combine(self.biases[block], &factors, coordinates(block)).0.map(|e| e - top);
            exp_in_place(&mut terms);
            total += terms.iter().sum::<f64>();
            for (mean, column) in mean.iter_mut().zip(coordinates(block)) {
                *mean += dot(&terms, column);
            }
        }
        mean.iter_mut().for_each(|mean| *mean /= total);

        let floor = top + (total * negligible(self.pass)).ln();
        // For one block of queries, the bound is taken at each u. For more, |u| stands for them.
        let offsets = (rows.len() <= BLOCK).then(|| {
            let offsets = queries.relative_to(&centre);
            let norms = offsets.rows().map(|u| dot(u, u).sqrt()).collect();
            columns(&offsets).chain(columns(&Points::computed(1, norms))).collect::<Vec<_>>()
        });
        let mut blocks = Vec::new();
        for (&block, own) in candidates.iter().zip(tops) {
            let (ball, gap) = (&self.sources.balls[block], (floor - own) / scale);
            let mut matters =
                gap <= radius * (squared_distance(&ball.centre, &mean).sqrt() + ball.radius);
            if let Some(offsets) = offsets.as_ref().filter(|_| matters && gap > 0.0) {
                let mut factors = zip_with(&ball.centre, &mean, |m, y| m - y);
                factors.push(ball.radius);
                matters = gap <= combine([0.0; BLOCK], &factors, offsets).1;
            }
            if matters {
                blocks.push(block);
            }
        }
        let mut exponents = Vec::with_capacity(blocks.len());
        for &block in blocks.iter().filter(|_| offsets.is_some()) {
            exponents.push(combine(self.biases[block], &factors, coordinates(block)).0);
        }
        Survivors { blocks, exponents, centre, top }
    }

    fn selection(&self, rows: &[usize], candidates: &[usize]) -> Selection {
        let Survivors { blocks, exponents, centre, top } = self.survivors(rows, candidates);
        let (mut tiles, mut biases) = (Vec::new(), Vec::with_capacity(blocks.len() * BLOCK));
        for (block, exponents) in blocks.iter().zip(&exponents) {
            let own = self.sources.tiles[*block].clone();
            biases.extend(exponents[..own.len() * TILE].iter().map(|exponent| exponent - top));
            tiles.extend(own);
        }
        Selection { tiles, biases, top, origin: centre, ..Selection::default() }
    }

    /// At most `most` tasks, each of some groups of blocks.
    fn tasks<'b>(&'b self, groups: &'b [Vec<Vec<usize>>], most: usize) -> Vec<Task<'b>> {
        let jobs = move |group: &'b Vec<Vec<usize>>| {
            let candidates = self.survivors(&group.concat(), &self.all()).blocks;
            group.iter().map(move |rows| Job {
                rows,
                selection: Arc::new(self.selection(rows, &candidates)),
                products: &[],
            })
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
        let range = pass.queries.radius * pass.sources.radius / pass.variance;
        size >= LEAST_SIZE && range > -2.0 * negligible(pass).ln()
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
        let reach = 3.0 * (-2.0 * pass.variance * negligible(pass).ln()).sqrt();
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
        for rows in blocks.iter().step_by(blocks.len().div_ceil(TRIALS)) {
            let job = Job {
                rows,
                selection: Arc::new(bounds.selection(rows, &bounds.all())),
                products: &[],
            };
            let (single, double) = job.by_precision(pass);
            let cost = |rows: usize, is_single| {
                rows.next_multiple_of(WIDEST) as f64 * pass.pair_cost(is_single)
            };
            let kept: usize =
                job.selection.tiles.iter().map(|&tile| self.0.layout.counts[tile]).sum();
            sparse += kept as f64 * (cost(single.len(), true) + cost(double.len(), false));
            let each =
                rows.iter().map(|&row| pass.pair_cost(pass.suits_single(pass.queries.norms[row])));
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
