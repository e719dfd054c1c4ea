//! Exact draws through the lattice, by rejection.
//!
//! Between two cells the kernel is at most its value across the gap that separates them. That bound
//! is a product over the axes, so a source is proposed under it one axis at a time, and accepted
//! with the ratio of the kernel to the bound.

use faer::Mat;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::geometry::{Axis, Grid, SMALLEST_SUM, SourceTerms};
use super::lattice::{Lattice, convolve_and_rotate};
use crate::kernel::frame::MAX_GRID_DIM;
use crate::kernel::pass::Pass;
use crate::numeric::squared_distance;

/// A few lattices, each with the cost of a draw on it: finer cells mean longer scans, and fewer rejections.
pub(super) fn lattices(halves: &[f64]) -> impl Iterator<Item = (Lattice, f64)> {
    [1.0, 2.0, 4.0].into_iter().map(move |coarseness: f64| {
        let lattice = Lattice::covering(halves, |half| coarseness / half.max(4.0), 0);
        // A draw typically reaches across a sixth of the box.
        let proposals = (coarseness * halves.len() as f64 / 3.0).exp();
        let cost = proposals
            * (150.0 + 2.0 * lattice.counts.iter().map(|&count| count as f64).sum::<f64>());
        (lattice, cost)
    })
}

/// What proposals are drawn from.
struct Tables {
    /// The bound along each axis.
    bounds: Vec<Mat<f64>>,
    /// The mass in each cell, convolved along the first k axes, and rotated as often.
    partial_sums: Vec<Vec<f64>>,
    /// Where each cell's sources start in `members`.
    starts: Vec<usize>,
    members: Vec<Member>,
}

/// The k-th of a cell's n sources.
#[derive(Clone, Copy, Default)]
struct Member {
    running_mass: f64,
    source: u32,
    /// The first member whose running mass reaches k/n of the cell's. A search that starts there
    /// misses the cache once, where a bisection would at every step.
    guide: u32,
}

fn set_guides(members: &mut [Member]) {
    let Some(total) = members.last().map(|last| last.running_mass) else { return };
    let (count, mut first) = (members.len() as f64, 0);
    for k in 0..members.len() {
        while members[first].running_mass < k as f64 / count * total {
            first += 1;
        }
        members[k].guide = first as u32;
    }
}

/// A source of a cell, drawn in proportion to its mass. The cell's must be positive.
fn pick_member(members: &[Member], rng: &mut Xoshiro256PlusPlus) -> usize {
    let (share, total) = (rng.random::<f64>(), members[members.len() - 1].running_mass);
    let mut k = members[(share * members.len() as f64) as usize].guide as usize;
    while members[k].running_mass <= share * total && members[k].running_mass < total {
        k += 1;
    }
    members[k].source as usize
}

impl Grid {
    /// Writes (0, the source drawn) for each query that it can serve.
    pub(super) fn draws(
        &self,
        pass: &Pass,
        sources: &SourceTerms,
        uniforms: &[f64],
        output: &mut [f64],
    ) {
        let (tables, scale) = (self.tables(pass, &sources.inside), pass.scale());
        let draw = |running: &mut Vec<f64>, (i, output): (usize, &mut [f64])| {
            let point = pass.queries.unit.row(i);
            let strays = sources.strays.get(2 * i..2 * i + 2).map_or((0.0, 0), |it| {
                ((it[0] - sources.top - self.query_term(scale, point)).exp(), it[1] as usize)
            });
            let query = self.place(point, Axis::place_query);
            let rng = &mut Xoshiro256PlusPlus::seed_from_u64(uniforms[i].to_bits());
            let is_served = self.holds(&query) && strays.0.is_finite();
            if let Some(source) = is_served
                .then(|| self.draw(pass, (&tables, strays), &query, running, rng))
                .flatten()
            {
                output.copy_from_slice(&[0.0, source as f64]);
            }
        };
        output.par_chunks_mut(2).enumerate().with_min_len(256).for_each_init(Vec::new, draw);
    }

    /// The strays are given by their mass, and by one that was drawn from them.
    fn draw(
        &self,
        pass: &Pass,
        (tables, (stray_mass, stray)): (&Tables, (f64, usize)),
        query: &[f64; MAX_GRID_DIM],
        running: &mut Vec<f64>,
        rng: &mut Xoshiro256PlusPlus,
    ) -> Option<usize> {
        // After so many rejections a direct draw would have been as cheap. Giving up biases nothing.
        for _ in 0..30 + pass.biases.len() / 500 {
            let (source, bound, mass) = self.propose(tables, self.cell(query), running, rng)?;
            // The strays are proposed with their true masses, so they are always accepted.
            if rng.random::<f64>() * (mass + stray_mass) < stray_mass {
                return Some(stray);
            }
            let place = self.place(pass.sources.unit.row(source), Axis::place_source);
            if rng.random::<f64>() * bound < (-squared_distance(query, &place) / 2.0).exp() {
                return Some(source);
            }
        }
        None
    }

    fn cell(&self, place: &[f64; MAX_GRID_DIM]) -> [usize; MAX_GRID_DIM] {
        std::array::from_fn(|k| {
            self.axes.get(k).map_or(0, |axis| {
                ((place[k].clamp(-axis.half, axis.half) + axis.half) / self.lattice.spacings[k])
                    as usize
            })
        })
    }

    /// The offset of a cell in a table whose axes start with `first` and wrap around.
    fn offset(&self, cell: &[usize; MAX_GRID_DIM], first: usize) -> usize {
        (first..self.axes.len())
            .chain(0..first)
            .fold(0, |offset, k| offset * self.lattice.counts[k] + cell[k])
    }

    fn tables(&self, pass: &Pass, terms: &[f64]) -> Tables {
        let sources = pass.sources.unit.rows();
        let cells: Vec<usize> = sources
            .map(|source| self.offset(&self.cell(&self.place(source, Axis::place_source)), 0))
            .collect();
        let mut starts = vec![0; self.lattice.nodes() as usize + 1];
        cells.iter().for_each(|&cell| starts[cell + 1] += 1);
        (1..starts.len()).for_each(|cell| starts[cell] += starts[cell - 1]);
        let (mut masses, mut next) = (vec![0.0; starts.len() - 1], starts.clone());
        let mut members = vec![Member::default(); cells.len()];
        for (source, (&cell, term)) in cells.iter().zip(terms).enumerate() {
            masses[cell] += term.exp();
            members[next[cell]] =
                Member { running_mass: masses[cell], source: source as u32, guide: 0 };
            next[cell] += 1;
        }
        starts.array_windows().for_each(|&[from, to]| set_guides(&mut members[from..to]));
        let bound = |k: usize| {
            self.lattice.toeplitz(k, |gap| {
                (-((gap - 1.0).max(0.0) * self.lattice.spacings[k]).powi(2) / 2.0).exp()
            })
        };
        let bounds: Vec<Mat<f64>> = (0..self.axes.len()).map(bound).collect();
        let mut partial_sums = vec![masses];
        for (k, bound) in bounds[..bounds.len() - 1].iter().enumerate() {
            partial_sums.push(convolve_and_rotate(&partial_sums[k], bound));
        }
        Tables { bounds, partial_sums, starts, members }
    }

    /// A source, the bound on its kernel from the query's cell, and the sum of all masses under the
    /// bound. `None` if that underflows.
    fn propose(
        &self,
        tables: &Tables,
        mut cell: [usize; MAX_GRID_DIM],
        running: &mut Vec<f64>,
        rng: &mut Xoshiro256PlusPlus,
    ) -> Option<(usize, f64, f64)> {
        let (mut bound, mut whole_mass) = (1.0, None);
        // From the last axis to the first, the query's cell turns into the source's.
        for k in (0..self.axes.len()).rev() {
            let (kernel, table) = (tables.bounds[k].col_as_slice(cell[k]), &tables.partial_sums[k]);
            cell[k] = 0;
            let masses = table[self.offset(&cell, k)..].iter().step_by(table.len() / kernel.len());
            running.clear();
            running.extend(running_sums(masses.zip(kernel).map(|(mass, kernel)| mass * kernel)));
            // Giving up after the first axis would depend on the proposal, and bias the draw.
            let least = if whole_mass.is_none() { SMALLEST_SUM } else { 0.0 };
            whole_mass = whole_mass.or(Some(*running.last().filter(|&&mass| mass > least)?));
            cell[k] = pick(running, rng);
            bound *= kernel[cell[k]];
        }
        let cell = self.offset(&cell, 0);
        let members = &tables.members[tables.starts[cell]..tables.starts[cell + 1]];
        Some((pick_member(members, rng), bound, whole_mass?))
    }
}

fn running_sums(masses: impl Iterator<Item = f64>) -> impl Iterator<Item = f64> {
    let mut total = 0.0;
    masses.map(move |mass| {
        total += mass;
        total
    })
}

/// An index drawn in proportion to the steps of a running sum, whose total must be positive.
fn pick(running_sums: &[f64], rng: &mut Xoshiro256PlusPlus) -> usize {
    let total = running_sums[running_sums.len() - 1];
    let level = rng.random::<f64>() * total;
    running_sums.partition_point(|&sum| sum <= level && sum < total)
}
