//! The one matrix product of a pairing.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::traits::ComplexField;
use faer::{Accum, MatMut, MatRef, Par};
use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use crate::kernel::real::Real;
use crate::numeric::{add_scaled, max};

/// The rows of x in one task; the coordinates that a slab is worth; and those that are multiplied at once.
const TASK: usize = 512;
const SLAB: usize = 512;
const DEPTH: usize = 400;
/// As a share of the distances between neighbours, the rounding that an exact assignment may have in `f32`.
const ROUNDING: f64 = 1e-5;

/// Two borrowed clouds.
pub(super) struct Batch<'a, T> {
    pub sides: [&'a [T]; 2],
    pub dim: usize,
}

impl<T> Batch<'_, T> {
    pub fn sizes(&self) -> [usize; 2] {
        self.sides.map(|side| side.len() / self.dim)
    }
}

/// xᵢ·yⱼ row after row, and each |xᵢ|² and |yⱼ|². Each cloud is centred on itself, which changes no plan.
pub(super) struct Products<P> {
    pub values: Vec<P>,
    pub squares: [Vec<f64>; 2],
}

impl<P: Real + ComplexField + Copy> Products<P> {
    /// With lengths in this `unit`. Each slab of columns has a task, and a table, of its own.
    pub fn of<T: Copy + Into<f64> + Sync>(batch: &Batch<T>, unit: f64) -> Self {
        let [rows, columns] = batch.sizes();
        let of_slab = |slab: Range<usize>| {
            let (values, squares) =
                (vec![P::default(); rows * columns], batch.sizes().map(|it| vec![0.0; it]));
            let mut sum = Self { values, squares };
            pieces(slab.clone(), slab.len().div_ceil(DEPTH))
                .for_each(|it| sum.add(batch, it, unit));
            sum
        };
        // An even number of them keeps two cores busy.
        let count = match batch.dim.div_ceil(SLAB.max(rows.min(columns))) {
            _ if batch.dim <= SLAB => 1,
            count => count.next_multiple_of(2),
        };
        let slabs: Vec<_> = pieces(0..batch.dim, count).collect();
        let sums: Vec<Self> = slabs.into_par_iter().map(of_slab).collect();
        sums.into_iter().reduce(Self::plus).expect("there is a column")
    }

    /// Adds the terms of a few `coordinates`, which are centred within the cache.
    fn add<T: Copy + Into<f64> + Sync>(
        &mut self,
        batch: &Batch<T>,
        coordinates: Range<usize>,
        unit: f64,
    ) {
        let (width, columns) = (coordinates.len(), batch.sizes()[1]);
        let [x, y] = [0, 1].map(|side| {
            let rows = batch.sides[side].chunks(batch.dim).map(|row| &row[coordinates.clone()]);
            let (values, squares) =
                dispatch!(Level::new(), _ => centred::<T, P>(&rows.collect::<Vec<_>>(), unit));
            add_scaled(&mut self.squares[side], 1.0, &squares);
            values
        });
        let y = MatRef::from_column_major_slice(&y, width, columns);
        self.values.par_chunks_mut(TASK * columns).zip(x.par_chunks(TASK * width)).for_each(
            |(own, x)| {
                let x = MatRef::from_row_major_slice(x, x.len() / width, width);
                let own = MatMut::from_row_major_slice_mut(own, x.nrows(), columns);
                matmul(own, Accum::Add, x, y, P::narrow(1.0), Par::Seq);
            },
        );
    }

    fn plus(mut self, other: Self) -> Self {
        let pairs = self.values.iter_mut().zip(other.values);
        pairs.for_each(|(sum, term)| *sum = P::narrow(sum.widen() + term.widen()));
        self.squares
            .iter_mut()
            .zip(&other.squares)
            .for_each(|(sum, own)| add_scaled(sum, 1.0, own));
        self
    }
}

impl Products<f32> {
    /// Whether rounding is slight beside every squared distance.
    pub fn resolves_neighbours(&self) -> bool {
        let [of_x, of_y] = &self.squares;
        let reach = (max(of_x) * max(of_y)).sqrt();
        let mut rows = self.values.chunks(of_y.len()).zip(of_x);
        let is_resolved = |(row, own): (&[f32], &f64)| {
            let mut distances =
                row.iter().zip(of_y).map(|(&xy, yy)| own + yy - 2.0 * f64::from(xy));
            distances.all(|distance| reach * f64::from(f32::EPSILON) <= ROUNDING * distance)
        };
        (1e-25..1e35).contains(&reach) && rows.all(is_resolved)
    }

    pub fn widened(self) -> Products<f64> {
        Products { values: self.values.into_iter().map(f64::from).collect(), squares: self.squares }
    }
}

/// A range in `count` even pieces.
fn pieces(whole: Range<usize>, count: usize) -> impl Iterator<Item = Range<usize>> {
    let edge = move |k: usize| whole.start + whole.len() * k / count;
    (0..count).map(move |k| edge(k)..edge(k + 1))
}

/// The rows less a centre, in this `unit`, and their squared lengths. The centre is the median of three rows,
/// which takes no pass of its own, and which one outlier does not move.
#[inline(always)]
fn centred<T: Copy + Into<f64>, P: Real>(rows: &[&[T]], unit: f64) -> (Vec<P>, Vec<f64>) {
    let (width, scale) = (rows[0].len(), unit.recip());
    let median = |k: usize| {
        let [a, b, c]: [f64; 3] =
            [0, rows.len() / 2, rows.len() - 1].map(|row| rows[row][k].into());
        a.min(b).max(a.max(b).min(c))
    };
    let centre: Vec<f64> = (0..width).map(median).collect();
    let (mut values, mut squares) = (Vec::with_capacity(rows.len() * width), Vec::new());
    let mut offsets = vec![0.0; width];
    for row in rows {
        for ((offset, &value), centre) in offsets.iter_mut().zip(*row).zip(&centre) {
            *offset = (value.into() - centre) * scale;
        }
        values.extend(offsets.iter().map(|&offset| P::narrow(offset)));
        squares.push(crate::numeric::dot(&offsets, &offsets));
    }
    (values, squares)
}
