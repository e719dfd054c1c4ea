//! Sums over every pair.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, Par};
use rayon::prelude::*;

use super::layout::{Job, Layout, Task, Tiled};
use super::panel::WIDEST;
use super::terms::TILE;
use super::{step, sums};
use crate::Result;
use crate::kernel::pass::{Backend, FusedStep, Masses, Pass};

/// With fewer queries, a task of a fused step would spend much of its time on its own sums.
const LEAST_STEP_TASK: usize = 4 * WIDEST;
/// From this dimension on, reading a stored product is quicker than computing it in `f32`.
const LEAST_STORED_DIM: usize = 32;
/// The most stored products for each dimension, since dearer ones repay slower memory; and in all: 64 MB.
const STORED_EACH: f64 = 65_536.0;
const MOST_STORED: f64 = 8_388_608.0;

/// Each panel computes its own products.
#[derive(Clone, Copy)]
pub(in crate::kernel) struct Dense<'a>(pub &'a Layout);

/// For small wide clouds, one matrix product serves all passes.
pub(in crate::kernel) struct Stored<'a> {
    pub dense: Dense<'a>,
    pub products: &'a Products,
}

/// For each [`WIDEST`] queries, their products with each source.
pub(in crate::kernel) struct Products(Vec<Vec<f64>>);

impl Products {
    pub fn of(pass: &Pass) -> Self {
        let (queries, sources) = (pass.queries.unit.matrix(), pass.sources.unit.matrix());
        let panel = |first: usize| {
            let (count, all) = (WIDEST.min(queries.nrows() - first), sources.nrows());
            let mut products = vec![0.0; WIDEST * all.next_multiple_of(TILE)];
            let table =
                MatMut::from_column_major_slice_with_stride_mut(&mut products, count, all, WIDEST);
            matmul(
                table,
                Accum::Replace,
                queries.subrows(first, count),
                sources.transpose(),
                1.0,
                Par::Seq,
            );
            products
        };
        Self((0..queries.nrows()).into_par_iter().step_by(WIDEST).map(panel).collect())
    }
}

/// `rows` in tasks of `size`.
fn tasks<'a>(rows: &'a [usize], size: usize, products: Option<&'a Products>) -> Vec<Task<'a>> {
    let job = move |rows: &'a [usize]| {
        let products = products.map_or(&[][..], |all| &all.0[rows[0] / WIDEST]);
        Job { rows, view: None, products }
    };
    let each = if products.is_some() { WIDEST } else { size };
    rows.chunks(size).map(|rows| -> Task { Box::new(rows.chunks(each).map(job)) }).collect()
}

impl Dense<'_> {
    fn fill_with(self, pass: &Pass, products: Option<&Products>, output: &mut [f64]) {
        let (width, rows) = (pass.request.width(), pass.rows_to_do(output));
        if !rows.is_empty() {
            // A task should have some thousands of pairs for each of its queries' lanes.
            let size = WIDEST
                * 2048usize.div_ceil(pass.biases.len() * width.max(pass.sources.unit.dim() / 4));
            sums::fill(&Tiled::new(pass, self.0), tasks(&rows, size, products), output);
        }
    }

    fn step_with(self, pass: &Pass, products: Option<&Products>, masses: &Masses) -> FusedStep {
        let rows: Vec<usize> = (0..pass.queries.unit.len()).collect();
        let least = if products.is_some() { LEAST_STEP_TASK / 2 } else { LEAST_STEP_TASK };
        let size = rows.len().div_ceil(step::MAX_TASKS).next_multiple_of(WIDEST).max(least);
        step::run(&Tiled::new(pass, self.0), tasks(&rows, size, products), masses, 0.0)
    }
}

impl Backend for Dense<'_> {
    fn fill(&self, pass: &Pass, output: &mut [f64]) -> Result<()> {
        self.fill_with(pass, None, output);
        Ok(())
    }

    fn fused_step(&self, pass: &Pass, masses: &Masses) -> Option<FusedStep> {
        Some(self.step_with(pass, None, masses))
    }
}

impl Stored<'_> {
    /// Of a pass once the products are there, if they are worth storing.
    pub fn cost(pass: &Pass) -> Option<f64> {
        let dim = pass.queries.unit.dim();
        let padded =
            [pass.queries, pass.sources].map(|it| it.unit.len().next_multiple_of(WIDEST) as f64);
        let fits = padded[0] * padded[1] <= MOST_STORED.min(STORED_EACH * dim as f64);
        (dim >= LEAST_STORED_DIM && fits).then(|| pass.pairs())
    }
}

impl Backend for Stored<'_> {
    fn fill(&self, pass: &Pass, output: &mut [f64]) -> Result<()> {
        self.dense.fill_with(pass, Some(self.products), output);
        Ok(())
    }

    fn fused_step(&self, pass: &Pass, masses: &Masses) -> Option<FusedStep> {
        Some(self.dense.step_with(pass, Some(self.products), masses))
    }
}
