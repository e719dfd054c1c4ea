//! Exact optimal transport, by the network simplex method on a growing set of candidate arcs.
//!
//! A thinned problem is solved first, and its potentials pick the first candidates and the first plan.

use rayon::prelude::*;

use super::costs::Costs;
use super::tree::{Arc, NOISE, Tree};
use crate::Cloud;

/// Masses are integers, in units of 2⁻⁸⁰.
const MASS_BITS: i32 = 80;
/// Below those units, each source gets 1 more, and the last sink all of that (Orden's perturbation).
/// Then no flow on a tree is ever zero, so each pivot gains, and none can cycle.
const PERTURBATION_BITS: i32 = 32;
/// Pricing takes the best arc of each source within each of this many ranges of sinks, and vice versa.
const RANGES: usize = 8;
/// Each coarser problem keeps one point in this many, of a cloud that has more than `COARSEST`.
const THINNING: usize = 3;
const COARSEST: usize = 100;

/// The least mean cost of moving `first` onto `second`.
pub(super) fn transport_cost(first: &Cloud, second: &Cloud, is_squared: bool) -> f64 {
    // In random order, every range of points is a fair sample, and so is every prefix.
    let tree = solve(&first.shuffled(0), &second.shuffled(0), is_squared);
    let unperturbed =
        |flow: i128| ((flow + (1 << (PERTURBATION_BITS - 1))) >> PERTURBATION_BITS) as f64;
    tree.costs.iter().zip(&tree.flows).map(|(cost, &flow)| cost * unperturbed(flow)).sum::<f64>()
        / 2f64.powi(MASS_BITS)
}

fn solve(first: &Cloud, second: &Cloud, is_squared: bool) -> Tree {
    let (sources, sinks) = (first.points().len(), second.points().len());
    let [few_sources, few_sinks] =
        [sources, sinks].map(|count| if count > COARSEST { count / THINNING } else { count });
    let prefix = |cloud: &Cloud, count: usize| cloud.subset(&(0..count).collect::<Vec<usize>>());
    let coarse = match few_sources + few_sinks < sources + sinks {
        true => solve(&prefix(first, few_sources), &prefix(second, few_sinks), is_squared)
            .potentials
            .split_off(few_sources),
        false => vec![0.0; sinks],
    };
    let (costs, mut values) = (Costs::new(second.points(), is_squared), vec![0.0; sources * sinks]);
    values
        .par_chunks_mut(sinks)
        .enumerate()
        .for_each(|(i, row)| costs.fill(first.points().row(i), row));
    let matrix = Matrix { values, sources, sinks };

    let guess = matrix.extend(&coarse);
    let mut candidates = matrix.price(&guess, f64::INFINITY);
    let mut tree = matrix.greedy_tree(first, second, &candidates, &guess);
    loop {
        optimise(&mut tree, &candidates);
        // Moving each potential by its noise hides the gains that could be mere rounding.
        let blur = |(node, potential): (usize, &f64)| {
            potential + if node < sources { -4.0 } else { 4.0 } * NOISE * potential.abs()
        };
        let fresh = matrix.price(
            &tree.potentials.iter().enumerate().map(blur).collect::<Vec<f64>>(),
            -4.0 * NOISE * tree.scale,
        );
        if fresh.is_empty() {
            return tree;
        }
        // Old arcs that are far from entering only slow the search.
        let (mut slacks, keep): (Vec<f64>, _) = (
            candidates.iter().map(|arc| tree.reduced_cost(arc)).collect(),
            RANGES * (sources + sinks),
        );
        if slacks.len() > keep {
            let cutoff = *slacks.select_nth_unstable_by(keep, f64::total_cmp).1;
            candidates.retain(|arc| tree.reduced_cost(arc) < cutoff);
        }
        candidates.extend(fresh);
    }
}

/// Pivots on the best arc of one block after another, until no candidate gains.
fn optimise(tree: &mut Tree, candidates: &[Arc]) {
    // Neighbouring candidates share an end, so each block takes from all over the list.
    let count = candidates.len().isqrt().max(1);
    let blocks: Vec<Vec<Arc>> =
        (0..count).map(|k| candidates.iter().skip(k).step_by(count).copied().collect()).collect();
    let mut idle = 0;
    for (round, block) in blocks.iter().cycle().enumerate() {
        let (mut lowest, mut best) = (0.0, None);
        for arc in block {
            let slack = tree.reduced_cost(arc);
            if slack < lowest {
                std::hint::cold_path();
                if slack < -tree.noise(arc) {
                    (lowest, best) = (slack, Some(arc));
                }
            }
        }
        idle = if best.is_some() { 0 } else { idle + 1 };
        best.into_iter().for_each(|arc| tree.pivot(arc));
        if round % 1024 == 0 || idle > count || lowest < -30.0 * tree.scale {
            tree.recompute_potentials();
        }
        if idle > count {
            return;
        }
    }
}

/// The cost of every pair, a source at a time.
struct Matrix {
    values: Vec<f64>,
    sources: usize,
    sinks: usize,
}

impl Matrix {
    fn arc(&self, source: usize, sink: usize) -> Arc {
        Arc {
            source: source as u32,
            sink: (self.sources + sink) as u32,
            cost: self.values[source * self.sinks + sink],
        }
    }

    /// Feasible potentials for all the nodes, from those of the first sinks.
    fn extend(&self, of_some_sinks: &[f64]) -> Vec<f64> {
        let rows = self.values.par_chunks(self.sinks);
        let of_sources: Vec<f64> = rows
            .map(|row| {
                row.iter().zip(of_some_sinks).fold(f64::INFINITY, |low, (c, p)| low.min(c + p))
            })
            .collect();
        let mut of_sinks = vec![f64::NEG_INFINITY; self.sinks];
        for (row, source) in self.values.chunks(self.sinks).zip(&of_sources) {
            of_sinks.iter_mut().zip(row).for_each(|(sink, cost)| {
                *sink = if source - cost > *sink { source - cost } else { *sink }
            });
        }
        [of_sources, of_sinks].concat()
    }

    /// Arcs whose reduced cost is below `limit`: the best of each source and of each sink in each range.
    fn price(&self, potentials: &[f64], limit: f64) -> Vec<Arc> {
        let (of_sources, of_sinks) = potentials.split_at(self.sources);
        let (rows, columns) = (self.sources.div_ceil(RANGES), self.sinks.div_ceil(RANGES));
        let price_rows = |first: usize| {
            let (mut arcs, mut by_sink) = (Vec::new(), vec![(limit, None); self.sinks]);
            for (i, of_source) in of_sources.iter().enumerate().skip(first).take(rows) {
                let row = self.values[i * self.sinks..][..self.sinks]
                    .chunks(columns)
                    .zip(of_sinks.chunks(columns));
                for (k, ((costs, of_sinks), by_sink)) in
                    row.zip(by_sink.chunks_mut(columns)).enumerate()
                {
                    let mut by_source = (limit, None);
                    for (j, ((cost, of_sink), by_sink)) in
                        costs.iter().zip(of_sinks).zip(by_sink).enumerate()
                    {
                        let slack = cost - of_source + of_sink;
                        if (slack < by_source.0) | (slack < by_sink.0) {
                            std::hint::cold_path();
                            by_source = if slack < by_source.0 {
                                (slack, Some(k * columns + j))
                            } else {
                                by_source
                            };
                            *by_sink = if slack < by_sink.0 { (slack, Some(i)) } else { *by_sink };
                        }
                    }
                    arcs.extend(by_source.1.map(|j| self.arc(i, j)));
                }
            }
            arcs.extend(
                by_sink.iter().enumerate().filter_map(|(j, best)| Some(self.arc(best.1?, j))),
            );
            arcs
        };
        (0..self.sources).into_par_iter().step_by(rows).flat_map_iter(price_rows).collect()
    }

    /// Fills the candidates in the order of their reduced costs, and then whatever is left.
    fn greedy_tree(
        &self,
        first: &Cloud,
        second: &Cloud,
        candidates: &[Arc],
        potentials: &[f64],
    ) -> Tree {
        let mut left = [masses(first), masses(second)].concat();
        left[..self.sources].iter_mut().for_each(|supply| *supply += 1);
        left[self.sources + self.sinks - 1] += self.sources as i128;
        let slack =
            |arc: &Arc| arc.cost - potentials[arc.source as usize] + potentials[arc.sink as usize];
        let (mut order, mut filled) = (candidates.to_vec(), Vec::new());
        order.sort_by(|a, b| slack(a).total_cmp(&slack(b)));
        let mut fill = |arc: Arc, left: &mut [i128]| {
            let flow = left[arc.source as usize].min(left[arc.sink as usize]);
            left[arc.source as usize] -= flow;
            left[arc.sink as usize] -= flow;
            filled.extend((flow > 0).then_some((arc, flow)));
        };
        order.into_iter().for_each(|arc| fill(arc, &mut left));
        let mut open: Vec<usize> = (0..self.sinks).collect();
        for source in 0..self.sources {
            while left[source] > 0 {
                open.retain(|sink| left[self.sources + sink] > 0);
                let best = open
                    .iter()
                    .map(|&sink| self.arc(source, sink))
                    .min_by(|a, b| slack(a).total_cmp(&slack(b)));
                fill(best.expect("supply and demand are equal"), &mut left);
            }
        }
        Tree::new(self.sources, &filled)
    }
}

/// Integer masses that sum to exactly one.
fn masses(cloud: &Cloud) -> Vec<i128> {
    let mut masses: Vec<i128> = cloud
        .weights()
        .iter()
        .map(|weight| ((weight * 2f64.powi(MASS_BITS)) as i128).max(1))
        .collect();
    let excess = masses.iter().sum::<i128>() - (1 << MASS_BITS);
    *masses.iter_mut().max().expect("a cloud has a point") -= excess;
    masses.iter().map(|mass| mass << PERTURBATION_BITS).collect()
}
