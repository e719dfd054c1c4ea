//! Sums that leave out the tiles of sources that provably do not matter to a panel of queries.
//!
//! Bands of blocks are screened first, so that the bounds take little time and memory.

use rayon::prelude::*;

use super::layout::{Job, Task, Tiled};
use super::mask::{Ball, Bounds, SourceTiles};
use super::terms::View;
use super::{step, sums};
use crate::Result;
use crate::kernel::partition::Partition;
use crate::kernel::pass::{Backend, FusedStep, Masses, Pass};

/// Below this NM/(N + M), sorting the points into blocks takes as long as a dense pass in `f32`.
const LEAST_SIZE: f64 = 3000.0;
/// The blocks of a band, whose centres make one panel: the fewest, and the most.
const BAND: (usize, usize) = (8, 32);
/// What the bounds cost, as a share of the sums that are kept, and of all sums.
const BOUND_COST: (f64, f64) = (0.15, 0.005);
/// The blocks in a trial, and what a tile that surely counts stands for: those that only may, and loose blocks.
const TRIALS: usize = 8;
const SURE_COST: f64 = 2.0;
/// A source that receives less than this share of the average mass is summed on its own, since omitted terms
/// are likely to count for it. The bounds hold only for the sum of all sources' errors.
const LEAST_RECEIVED: f64 = 0.01;

pub(in crate::kernel) struct Masked<'a>(pub &'a SourceTiles);

impl Masked<'_> {
    /// Whether the sums for `count` of the queries are large enough, and the kernel narrow enough to vary by a negligible factor.
    pub fn may_pay(pass: &Pass, count: usize) -> bool {
        let (queries, sources) = (count as f64, pass.sources.unit.len() as f64);
        let slowdown = pass.dense_pair_cost() / pass.pair_cost(true);
        queries * sources / (queries + sources) * slowdown >= LEAST_SIZE
            && pass.reach() > -2.0 * pass.negligible().ln()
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
        pass.pairs() * pass.pair_cost(true) * (kept * (1.0 + BOUND_COST.0) + BOUND_COST.1)
    }

    /// Whether a few blocks of queries are cheaper this way than dense. In many dimensions without clusters,
    /// blocks are as wide as the cloud.
    pub fn pays(&self, pass: &Pass) -> bool {
        let queries = pass.queries.partition();
        let blocks = (0..TRIALS).map(|k| queries.block_at((k as f64 + 0.5) / TRIALS as f64));
        let balls = blocks.map(|rows| Ball::of(&pass.queries.unit.select(rows))).collect();
        let (bounds, all) = (Bounds::new(pass, self.0, balls), self.0.all());
        let cost = |(view, ball): (&View, &Ball)| {
            let floor = view.top + pass.allowance().ln() - view.lift * ball.radius.powi(2);
            let sure = view.tiles.iter().filter(|tile| tile.1 > floor).count();
            let is_single = pass.suits_single(2.0 * ball.radius * pass.queries.length);
            SURE_COST * sure as f64 / all.len() as f64 * pass.pair_cost(is_single)
        };
        let views = bounds.views(&bounds.balls, &all);
        views.iter().zip(&bounds.balls).map(cost).sum::<f64>()
            < views.len() as f64 * pass.dense_pair_cost()
    }

    /// What `run` makes of at most `most` tasks, each of some bands.
    fn with_tasks<T>(
        &self,
        pass: &Pass,
        (queries, most): (&Partition, usize),
        run: impl FnOnce(&Tiled, Vec<Task>) -> T,
    ) -> T {
        let blocks: Vec<&[usize]> = queries.blocks().collect();
        let size = (blocks.len() / step::MAX_TASKS).clamp(BAND.0, BAND.1);
        let ball = |blocks: &[&[usize]]| Ball::of(&pass.queries.unit.select(&blocks.concat()));
        let [of_bands, of_blocks] = &[size, 1]
            .map(|size| Bounds::new(pass, self.0, blocks.par_chunks(size).map(ball).collect()));

        let all = self.0.all();
        let screen = |bands: &[Ball]| {
            let views = of_bands.views(bands, &all).into_iter();
            views.map(|view| view.tiles.iter().map(|it| it.0).collect::<Vec<usize>>())
        };
        let candidates: Vec<_> = of_bands.balls.par_chunks(BAND.1).flat_map_iter(screen).collect();

        let bands: Vec<_> =
            blocks.chunks(size).zip(of_blocks.balls.chunks(size)).zip(&candidates).collect();
        let tasks = bands.chunks(bands.len().div_ceil(most)).map(|bands| -> Task {
            Box::new(bands.iter().flat_map(|&((blocks, balls), candidates)| {
                let views = blocks.iter().zip(of_blocks.views(balls, candidates));
                views.map(|(rows, view)| Job { rows, view: Some(view), products: &[] })
            }))
        });
        run(&Tiled::new(pass, &self.0.layout), tasks.collect())
    }
}

impl Backend for Masked<'_> {
    fn fill(&self, pass: &Pass, output: &mut [f64]) -> Result<()> {
        let wanted = pass.rows_to_do(output);
        let is_all = wanted.len() == pass.queries.unit.len();
        let some = (!is_all).then(|| Partition::of(&pass.queries.unit, &wanted));
        let queries = some.as_ref().unwrap_or_else(|| pass.queries.partition());
        self.with_tasks(pass, (queries, usize::MAX), |tiled, tasks| {
            sums::fill(tiled, tasks, output)
        });
        Ok(())
    }

    fn fused_step(&self, pass: &Pass, masses: &Masses) -> Option<FusedStep> {
        let least_exact = LEAST_RECEIVED / pass.biases.len() as f64;
        Some(self.with_tasks(pass, (pass.queries.partition(), step::MAX_TASKS), |tiled, tasks| {
            step::run(tiled, tasks, masses, least_exact)
        }))
    }
}
