//! Exact draws through the lattice, by rejection.
//!
//! Between two cells the kernel is at most its value across the gap that separates them. That bound
//! is a product over the axes, so a source is proposed under it one axis at a time, and accepted
//! with the ratio of the kernel to the bound.

use faer::Mat;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::lattice::{Lattice, convolve_and_rotate};
use super::{Axis, Grid, MAX_DIM, SMALLEST_SUM};
use crate::kernel::Pass;
use crate::numeric::squared_distance;

/// A few lattices, each with the cost of a draw on it: finer cells mean longer scans, and fewer rejections.
pub(super) fn lattices(axes: &[Axis]) -> impl Iterator<Item = (Lattice, f64)> {
    [1.0, 2.0, 4.0].into_iter().map(move |coarseness: f64| {
        let lattice = Lattice::covering(axes, |axis| coarseness / axis.half.max(4.0), 0);
        // A draw typically reaches across a sixth of the box.
        let proposals = (coarseness * axes.len() as f64 / 3.0).exp();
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
    /// (the running mass within the cell, the source).
    members: Vec<(f64, usize)>,
}

impl Grid {
    /// (0, the source drawn) for each query, or NaN where a direct draw is needed.
    pub(super) fn draws(&self, pass: &Pass, levels: &[f64]) -> Vec<f64> {
        let tables = self.tables(pass);
        // By then a direct draw would have been as cheap. Giving up biases nothing.
        let patience = 30 + pass.biases.len() / 500;
        let mut output = vec![f64::NAN; 2 * levels.len()];
        output.par_chunks_mut(2).enumerate().with_min_len(256).for_each_init(
            Vec::new,
            |running, (i, output)| {
                let query = self.place(pass.kernel.queries.row(i), Axis::place_query);
                if self.axes.iter().zip(query).any(|(axis, place)| place.abs() > axis.half) {
                    return;
                }
                let mut rng = Xoshiro256PlusPlus::seed_from_u64(levels[i].to_bits());
                for _ in 0..patience {
                    let Some((source, bound)) =
                        self.propose(&tables, self.cell(&query), running, &mut rng)
                    else {
                        return;
                    };
                    let gap = squared_distance(
                        &query,
                        &self.place(pass.kernel.sources.unit.row(source), Axis::place_source),
                    );
                    if rng.random::<f64>() * bound < (-gap / 2.0).exp() {
                        return output.copy_from_slice(&[0.0, source as f64]);
                    }
                }
            },
        );
        output
    }

    fn place(&self, point: &[f64], on_axis: impl Fn(&Axis, f64) -> f64) -> [f64; MAX_DIM] {
        std::array::from_fn(|k| self.axes.get(k).map_or(0.0, |axis| on_axis(axis, point[k])))
    }

    fn cell(&self, place: &[f64; MAX_DIM]) -> [usize; MAX_DIM] {
        std::array::from_fn(|k| {
            self.axes
                .get(k)
                .map_or(0, |axis| ((place[k] + axis.half) / self.lattice.spacings[k]) as usize)
        })
    }

    /// The offset of a cell in a table whose axes start with `first` and wrap around.
    fn offset(&self, cell: &[usize; MAX_DIM], first: usize) -> usize {
        (first..self.axes.len())
            .chain(0..first)
            .fold(0, |offset, k| offset * self.lattice.counts[k] + cell[k])
    }

    fn tables(&self, pass: &Pass) -> Tables {
        let (terms, _) = self.source_terms(pass);
        let sources = pass.kernel.sources.unit.rows();
        let cells: Vec<usize> = sources
            .map(|source| self.offset(&self.cell(&self.place(source, Axis::place_source)), 0))
            .collect();
        let mut starts = vec![0; self.lattice.nodes() as usize + 1];
        cells.iter().for_each(|&cell| starts[cell + 1] += 1);
        (1..starts.len()).for_each(|cell| starts[cell] += starts[cell - 1]);
        let (mut masses, mut next) = (vec![0.0; starts.len() - 1], starts.clone());
        let mut members = vec![(0.0, 0); cells.len()];
        for (source, (&cell, term)) in cells.iter().zip(terms).enumerate() {
            masses[cell] += term.exp();
            members[next[cell]] = (masses[cell], source);
            next[cell] += 1;
        }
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

    /// A source, and the bound on its kernel from the query's cell. `None` if the sum underflows.
    fn propose(
        &self,
        tables: &Tables,
        mut cell: [usize; MAX_DIM],
        running: &mut Vec<f64>,
        rng: &mut Xoshiro256PlusPlus,
    ) -> Option<(usize, f64)> {
        let mut bound = 1.0;
        // From the last axis to the first, the query's cell turns into the source's.
        for k in (0..self.axes.len()).rev() {
            let (kernel, table) = (tables.bounds[k].col_as_slice(cell[k]), &tables.partial_sums[k]);
            cell[k] = 0;
            let masses = table[self.offset(&cell, k)..].iter().step_by(table.len() / kernel.len());
            let mut total = 0.0;
            running.clear();
            running.extend(masses.zip(kernel).map(|(mass, kernel)| {
                total += mass * kernel;
                total
            }));
            if total <= SMALLEST_SUM {
                return None;
            }
            let level = rng.random::<f64>() * total;
            cell[k] = running.partition_point(|&sum| sum <= level && sum < total);
            bound *= kernel[cell[k]];
        }
        let cell = self.offset(&cell, 0);
        let members = &tables.members[tables.starts[cell]..tables.starts[cell + 1]];
        let total = members.last()?.0;
        let level = rng.random::<f64>() * total;
        Some((
            members[members.partition_point(|member| member.0 <= level && member.0 < total)].1,
            bound,
        ))
    }
}
