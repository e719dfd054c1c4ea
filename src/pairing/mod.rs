//! Partners for small batches, as flow matching needs at each step of training.

mod assignment;
mod products;

use products::{Batch, Products};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use crate::kernel::Table;
use crate::metrics::MAX_EXACT_PAIRS;
use crate::numeric::{difference, mix};
use crate::solver::FixedPointGoal;
use crate::{Cancellation, Device, Error, Points, Problem, Result};

/// The most pairs whose kernel is stored: 128 MB with their products.
const MAX_STORED_PAIRS: usize = 1 << 24;
/// Up to this dimension, products in `f64` cost little beside the assignment.
const NARROW: usize = 64;
/// Where all squares are below this, it becomes the unit of length, so that none underflows.
const TINY: f64 = 1e-200;

/// Draws a partner for each point of one cloud from another. It reads the points in place, and builds no model.
///
/// ```
/// use hermite_bridge::Pairing;
///
/// let (x, y) = ([0.0f32, 0.0, 5.0, 5.0], [6.0f32, 5.0, 1.0, 0.0]);
/// assert_eq!(Pairing::new(0.0).partners(&x, &y, 2)?, [1, 0]);
/// # Ok::<(), hermite_bridge::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Pairing {
    /// The variance of the kernel exp(−|x − y|²/2ε). Zero asks for the assignment of least squared distance.
    pub epsilon: f64,
    /// It is mixed with the points, so that each batch has noise of its own.
    pub seed: u64,
    /// Ends a long job.
    pub cancellation: Cancellation,
}

impl Pairing {
    /// With the seed 0.
    pub fn new(epsilon: f64) -> Self {
        Self { epsilon, seed: 0, cancellation: Cancellation::default() }
    }

    /// For each row of `x`, the row of its partner in `y`. Both hold rows of `dim` values, in `f32` or `f64`.
    ///
    /// Partners are drawn independently, from a plan with a marginal error of at most 0.001.
    ///
    /// # Errors
    /// If a value is not finite, or an exact assignment has clouds of two sizes or over 10,000 points.
    pub fn partners<T>(&self, x: &[T], y: &[T], dim: usize) -> Result<Vec<usize>>
    where
        T: Copy + Into<f64> + Sync,
    {
        self.partners_in_batches(x, y, dim, 1)
    }

    /// [`Pairing::partners`] side by side, for clouds that are cut into so many equal `batches`. Each partner is
    /// counted from the start of its batch.
    pub fn partners_in_batches<T>(
        &self,
        x: &[T],
        y: &[T],
        dim: usize,
        batches: usize,
    ) -> Result<Vec<usize>>
    where
        T: Copy + Into<f64> + Sync,
    {
        if !(self.epsilon == 0.0 || (1e-100..=1e100).contains(&self.epsilon)) {
            let reason =
                format!("must be 0 or lie between 1e-100 and 1e100, not {:?}", self.epsilon);
            return Err(Error::setting("epsilon", reason));
        }
        for (name, count) in [("x", x.len()), ("y", y.len())] {
            if count == 0 {
                return Err(Error::Input(format!("{name} has no values")));
            }
            if !count.is_multiple_of(dim.saturating_mul(batches)) {
                return Err(Error::Input(format!(
                    "the {count} values of {name} do not fill {batches} batches with rows of {dim}"
                )));
            }
        }
        let of_batch = |(k, (x, y))| {
            self.of_batch(&Batch { sides: [x, y], dim }, k).map_err(|error| match error {
                Error::Input(cause) if batches > 1 => {
                    Error::Input(format!("batch {}: {cause}", k + 1))
                }
                Error::NotConverged(_) => Error::NotConverged(
                    "epsilon is too small for these points; use a larger one, or 0".into(),
                ),
                other => other,
            })
        };
        let each = x.par_chunks(x.len() / batches).zip(y.par_chunks(y.len() / batches));
        // Gathering them all first reports the earliest fault, whatever the threads.
        let all: Vec<_> = each.enumerate().map(of_batch).collect();
        Ok(all.into_iter().collect::<Result<Vec<_>>>()?.concat())
    }

    fn of_batch<T: Copy + Into<f64> + Sync>(
        &self,
        batch: &Batch<T>,
        k: usize,
    ) -> Result<Vec<usize>> {
        self.cancellation.check()?;
        if self.epsilon == 0.0 {
            return self.exact(batch);
        }
        let ([rows, columns], goal) = (batch.sizes(), FixedPointGoal::default());
        let some = |side: &[T], k: u64| side[mix(0, k) as usize % side.len()].into().to_bits();
        let words = (0..256).flat_map(|k| batch.sides.map(|side| some(side, k)));
        let seed = words.fold(mix(self.seed, k as u64), mix);
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let uniforms: Vec<f64> = (0..rows).map(|_| rng.random()).collect();
        let table = (rows.saturating_mul(columns) <= MAX_STORED_PAIRS).then(|| {
            let Products { values, squares } = Products::<f32>::of(batch, self.epsilon.sqrt());
            Table::balanced(&values, &squares, goal.tolerance)
        });
        if let Some(table) = table.flatten() {
            return Ok(table.draws(&uniforms));
        }
        // A kernel that is too narrow or too large for a table needs the whole solver.
        let [x, y] = points(batch)?;
        let problem = Problem::with_epsilon(x, y, self.epsilon)?;
        let operator = goal.operator(&problem, Device::Cpu);
        let solved = operator.fixed_point(goal, None, &|_, _| self.cancellation.check())?;
        let log_weights = difference(&operator.log_b, &solved.transform.log_g);
        operator.forward.draws(&log_weights, self.epsilon, &uniforms)
    }

    fn exact<T: Copy + Into<f64> + Sync>(&self, batch: &Batch<T>) -> Result<Vec<usize>> {
        let [rows, columns] = batch.sizes();
        if rows != columns || rows.saturating_mul(columns) > MAX_EXACT_PAIRS {
            let most = MAX_EXACT_PAIRS.isqrt();
            return Err(Error::setting(
                "epsilon",
                format!(
                    "0 needs two clouds of one size, up to {most}, not {rows} and {columns}; use one above 0"
                ),
            ));
        }
        let single = (size_of::<T>() <= size_of::<f32>() && batch.dim > NARROW)
            .then(|| Products::<f32>::of(batch, 1.0))
            .filter(Products::resolves_neighbours);
        let mut products =
            single.map_or_else(|| Products::<f64>::of(batch, 1.0), Products::widened);
        let is_below = |most: f64| products.squares.iter().flatten().all(|&square| square <= most);
        if is_below(TINY) {
            products = Products::of(batch, TINY);
        } else if !is_below(crate::MAX_COORDINATE) {
            points(batch)?;
        }
        assignment::solve(&products.values, &products.squares[1], &self.cancellation)
    }
}

/// A copy of both sides, or what is wrong with one.
fn points<T: Copy + Into<f64>>(batch: &Batch<T>) -> Result<[Points; 2]> {
    let [x, y] = [("x", 0), ("y", 1)].map(|(name, side)| {
        Points::new(batch.dim, batch.sides[side].iter().map(|&it| it.into()).collect())
            .map_err(|cause| Error::Input(format!("{name}: {cause}")))
    });
    Ok([x?, y?])
}
