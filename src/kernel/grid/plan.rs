//! Choosing a box and a lattice for a pass.

use super::geometry::{Axis, Grid};
use super::{draws, sums};
use crate::Result;
use crate::kernel::frame::Bounds;
use crate::kernel::pass::{Backend, Pass, Request};

/// The most numbers in one table: 128 MB of them.
const MAX_NODES: f64 = (1 << 24) as f64;
/// From so many nodes in a window, it pays to take the points in an order that keeps it in the cache.
const LARGE_WINDOW: usize = 4096;
/// On an axis no longer than this, weights span few decades however the clouds are laid on each other.
const SHORT_AXIS: f64 = 10.0;
/// What any pass on a lattice costs to set up, in nanoseconds.
const FIXED_COST: f64 = 5e4;

impl Grid {
    /// The cheapest grid that keeps the accuracy, and its cost, if that is below `limit`. A smaller box
    /// needs fewer nodes, but leaves more points to dense sums.
    pub fn cheapest(pass: &Pass, limit: f64) -> Option<(Self, f64)> {
        let mut boxes: Vec<_> =
            pass.queries.frame.boxes.iter().zip(&pass.sources.frame.boxes).collect();
        boxes.dedup();
        let mut best: Option<(Self, f64)> = None;
        for (queries, sources) in boxes {
            let pairs =
                queries.strays * pass.sources.unit.len() + sources.strays * pass.queries.unit.len();
            let strays = FIXED_COST + pairs as f64 * pass.dense_pair_cost();
            let limit = best.as_ref().map_or(limit, |best| best.1) - strays;
            let within = (limit > 0.0).then(|| Self::within(pass, queries, sources)).flatten();
            best = within.filter(|it| it.1 < limit).map(|it| (it.0, it.1 + strays)).or(best);
        }
        best
    }

    fn within(pass: &Pass, queries: &Bounds, sources: &Bounds) -> Option<(Self, f64)> {
        let axis = |k: usize| {
            let in_units = |(low, high): (f64, f64), length: f64| (low / length, high / length);
            let sides = [(queries, pass.queries.length), (sources, pass.sources.length)];
            let sides = sides
                .map(|(it, length)| [it.core[k], it.extents[k]].map(|it| in_units(it, length)));
            let tightest = Axis::new(sides.map(|[_, extent]| [extent; 2]), pass.scale());
            if tightest.half <= SHORT_AXIS { tightest } else { Axis::new(sides, pass.scale()) }
        };
        let axes: Vec<Axis> = (0..pass.queries.unit.dim()).map(axis).collect();
        let (halves, width): (Vec<f64>, _) =
            (axes.iter().map(|it| it.half).collect(), pass.request.width());
        let queries = pass.queries.unit.len() as f64;
        let points = queries + pass.sources.unit.len() as f64;
        let options: Vec<_> = match pass.request {
            Request::Draws(_) => draws::lattices(&halves)
                .map(|(lattice, per_draw)| (20.0 * points + per_draw * queries, lattice, None))
                .collect(),
            _ => sums::lattices(&halves, pass.accuracy)
                .map(|(lattice, window)| {
                    (points * window.cost(axes.len(), width), lattice, Some(window))
                })
                .collect(),
        };
        let columns = if let Request::Means(_) = pass.request { width as f64 } else { 1.0 };
        let fitting = options
            .into_iter()
            .filter(|(_, lattice, _)| lattice.largest_table(columns) <= MAX_NODES);
        let priced = fitting
            .map(|(cost, lattice, window)| (cost + columns * lattice.cost(), lattice, window));
        let (cost, lattice, window) = priced.min_by(|a, b| a.0.total_cmp(&b.0))?;
        Some((Self { axes, lattice, window }, cost))
    }
}

impl Backend for Grid {
    /// It leaves the queries outside its box, and those that it cannot serve within its bound.
    fn fill(&self, pass: &Pass, output: &mut [f64]) -> Result<()> {
        if self.window.is_none_or(|it| it.nodes.pow(self.axes.len() as u32) < LARGE_WINDOW) {
            return self.fill_in_order(pass, output);
        }
        let (rows, sources) =
            rayon::join(|| &pass.queries.partition().order, || &pass.sources.partition().order);
        let (queries, mut sorted) = (&pass.queries.select(rows), pass.blank_output());
        pass.over(sources, |pass| self.fill_in_order(&Pass { queries, ..pass }, &mut sorted))?;
        let width = pass.request.width();
        for (row, results) in rows.iter().zip(sorted.chunks(width)) {
            output[row * width..][..width].copy_from_slice(results);
        }
        Ok(())
    }
}

impl Grid {
    fn fill_in_order(&self, pass: &Pass, output: &mut [f64]) -> Result<()> {
        let sources = self.source_terms(pass)?;
        match (pass.request, self.window) {
            (Request::Draws(uniforms), _) => self.draws(pass, &sources, uniforms, output),
            (_, Some(window)) => self.sums(pass, &sources, window, output),
            (_, None) => unreachable!("a plan for sums has a window"),
        }
        Ok(())
    }
}
