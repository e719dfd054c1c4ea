//! The inner loops: one panel of queries against every source, a tile at a time.
//!
//! Each SIMD lane holds one query, so no reduction crosses lanes, and a query's result depends
//! neither on its neighbours nor on the thread that ran it. Everything here is inlined into the
//! function that `dispatch!` compiles for each SIMD level.

use std::array;
use std::f64::consts::LOG2_E;

use fearless_simd::prelude::*;

use crate::kernel::Pass;
use crate::kernel::real::{Real, exp2};
use crate::kernel::sparse::Entry;

/// Vectors of queries in a panel.
const VECTORS: usize = 4;
/// Sources, or value columns, that share a block of registers with a panel.
pub(super) const GROUP: usize = 2;
/// Sources whose terms stay in the first-level cache between their maximum and their sum.
pub(super) const TILE: usize = 96;

/// One number for each query of a panel.
type Row<S, T> = [<T as Real>::Vector<S>; VECTORS];

/// The sources' side of Σⱼ 2^(biasⱼ + query·sourceⱼ), padded to whole groups.
pub(super) struct Terms<'a, T> {
    pub dim: usize,
    /// By group, then coordinate.
    pub sources: &'a [[T; GROUP]],
    pub biases: Vec<[T; GROUP]>,
    /// By tile, then group of columns, then source. Empty unless means are wanted.
    pub values: Vec<[T; GROUP]>,
    pub columns: usize,
}

/// What a panel remembers of each tile.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Keep {
    Nothing,
    /// For [`Panel::locate`].
    Totals,
    /// For [`Panel::hand_out`] and [`Panel::collect_large`] too.
    Terms,
}

/// A panel of queries, and its running sums, which are all relative to 2^`shift`.
pub(super) struct Panel<S: Simd, T: Real> {
    simd: S,
    queries: Vec<Row<S, T>>,
    keep: Keep,
    /// The terms of the current tile, or of all tiles.
    tiles: Vec<[Row<S, T>; TILE]>,
    shift: Row<S, T>,
    total: Row<S, T>,
    moments: Vec<[Row<S, T>; GROUP]>,
    /// `shift` and `total` after each tile.
    history: Vec<[Row<S, T>; 2]>,
}

impl<S: Simd, T: Real> Panel<S, T> {
    /// The number of queries.
    pub const WIDTH: usize = VECTORS * T::Vector::<S>::LEN;

    #[inline(always)]
    pub fn new(simd: S, terms: &Terms<T>, keep: Keep) -> Self {
        let zero = Self::filled(simd, T::default());
        Self {
            simd,
            queries: vec![zero; terms.dim],
            keep,
            tiles: vec![
                [zero; TILE];
                if keep == Keep::Terms {
                    terms.biases.len().div_ceil(TILE / GROUP)
                } else {
                    1
                }
            ],
            shift: zero,
            total: zero,
            moments: vec![[zero; GROUP]; terms.columns.div_ceil(GROUP)],
            history: Vec::new(),
        }
    }

    #[inline(always)]
    fn filled(simd: S, value: T) -> Row<S, T> {
        [T::Vector::<S>::splat(simd, value); VECTORS]
    }

    #[inline(always)]
    fn lane(row: &Row<S, T>, query: usize) -> f64 {
        row[query / T::Vector::<S>::LEN][query % T::Vector::<S>::LEN].widen()
    }

    #[inline(always)]
    fn set_lane(row: &mut Row<S, T>, query: usize, value: f64) {
        row[query / T::Vector::<S>::LEN][query % T::Vector::<S>::LEN] = T::narrow(value);
    }

    /// Takes on the queries `rows` of a pass.
    #[inline(always)]
    pub fn load(&mut self, pass: &Pass, rows: &[usize]) {
        for (query, &row) in rows.iter().enumerate() {
            for (lanes, x) in self.queries.iter_mut().zip(pass.kernel.queries.row(row)) {
                Self::set_lane(lanes, query, x * pass.scale * LOG2_E);
            }
        }
    }

    /// Sums all the terms.
    #[inline(always)]
    pub fn sweep(&mut self, terms: &Terms<T>) {
        self.shift = Self::filled(self.simd, T::narrow(T::NEGLIGIBLE));
        self.total = Self::filled(self.simd, T::default());
        self.moments.fill([self.total; GROUP]);
        self.history.clear();
        let sources = terms.sources.chunks(TILE / GROUP * terms.dim);
        for (index, (sources, biases)) in sources.zip(terms.biases.chunks(TILE / GROUP)).enumerate()
        {
            let (count, tile) = (biases.len() * GROUP, index.min(self.tiles.len() - 1));
            let previous_shift = self.shift;
            // A constant dimension lets the compiler unroll the short inner product.
            match terms.dim {
                1 => self.fill_exponents(1, tile, sources, biases),
                2 => self.fill_exponents(2, tile, sources, biases),
                3 => self.fill_exponents(3, tile, sources, biases),
                dim => self.fill_exponents(dim, tile, sources, biases),
            }
            let rescale = Self::shifted_exp2(self.simd, previous_shift, &self.shift);
            self.exponentiate(tile, count, &rescale);
            self.add_moments(&terms.values[index * TILE * self.moments.len()..], count, &rescale);
            if self.keep != Keep::Nothing {
                self.history.push([self.shift, self.total]);
            }
        }
    }

    #[inline(always)]
    fn shifted_exp2(simd: S, mut exponents: Row<S, T>, shift: &Row<S, T>) -> Row<S, T> {
        for v in 0..VECTORS {
            exponents[v] -= shift[v];
        }
        exp2(simd, exponents)
    }

    /// block[g] += Σₖ left[k]·right[k][g]: the register block of both matrix products.
    #[inline(always)]
    fn multiply_add(block: &mut [Row<S, T>; GROUP], left: &[Row<S, T>], right: &[[T; GROUP]]) {
        for (left, right) in left.iter().zip(right) {
            for v in 0..VECTORS {
                for g in 0..GROUP {
                    block[g][v] = left[v].mul_add(right[g], block[g][v]);
                }
            }
        }
    }

    /// Writes the tile's exponents, and raises `shift` to their maximum.
    #[inline(always)]
    fn fill_exponents(
        &mut self,
        dim: usize,
        tile: usize,
        sources: &[[T; GROUP]],
        biases: &[[T; GROUP]],
    ) {
        let (mut shift, queries) = (self.shift, &self.queries[..dim]);
        let groups = sources.chunks_exact(dim).zip(biases);
        for (exponents, (sources, biases)) in
            self.tiles[tile].as_chunks_mut().0.iter_mut().zip(groups)
        {
            let mut block = array::from_fn(|g| Self::filled(self.simd, biases[g]));
            Self::multiply_add(&mut block, queries, sources);
            for row in &block {
                for v in 0..VECTORS {
                    shift[v] = shift[v].max(row[v]);
                }
            }
            *exponents = block;
        }
        self.shift = shift;
    }

    /// Turns the tile's exponents into terms, and adds them to the total.
    #[inline(always)]
    fn exponentiate(&mut self, tile: usize, count: usize, rescale: &Row<S, T>) {
        let (shift, mut sum) = (self.shift, Self::filled(self.simd, T::default()));
        for row in &mut self.tiles[tile][..count] {
            *row = Self::shifted_exp2(self.simd, *row, &shift);
            for v in 0..VECTORS {
                sum[v] += row[v];
            }
        }
        Self::accumulate(&mut self.total, rescale, &sum);
    }

    #[inline(always)]
    fn add_moments(&mut self, values: &[[T; GROUP]], count: usize, rescale: &Row<S, T>) {
        for (moments, values) in self.moments.iter_mut().zip(values.chunks(TILE)) {
            let mut block = [Self::filled(self.simd, T::default()); GROUP];
            Self::multiply_add(&mut block, &self.tiles[0][..count], values);
            for (moment, sum) in moments.iter_mut().zip(&block) {
                Self::accumulate(moment, rescale, sum);
            }
        }
    }

    #[inline(always)]
    fn accumulate(running: &mut Row<S, T>, rescale: &Row<S, T>, tile_sum: &Row<S, T>) {
        for v in 0..VECTORS {
            running[v] = running[v].mul_add(rescale[v], tile_sum[v]);
        }
    }

    /// What turns a kept tile's terms into shares of their queries' sums.
    #[inline(always)]
    fn normaliser(&self, tile: usize) -> Row<S, T> {
        let mut factors = Self::shifted_exp2(self.simd, self.history[tile][0], &self.shift);
        for (factor, total) in factors.iter_mut().zip(self.total) {
            *factor /= total;
        }
        factors
    }

    /// Adds to each source its share of each query's mass, lane by lane.
    #[inline(always)]
    pub fn hand_out(&self, masses: impl Iterator<Item = f64>, received: &mut [T::Vector<S>]) {
        let mut lanes = Self::filled(self.simd, T::default());
        masses.enumerate().for_each(|(query, mass)| Self::set_lane(&mut lanes, query, mass));
        for (index, (tile, received)) in
            self.tiles.iter().zip(received.chunks_mut(TILE)).enumerate()
        {
            let mut factors = self.normaliser(index);
            for v in 0..VECTORS {
                factors[v] *= lanes[v];
            }
            for (terms, received) in tile.iter().zip(received) {
                for v in 0..VECTORS {
                    *received = terms[v].mul_add(factors[v], *received);
                }
            }
        }
    }

    /// Adds to each query's `entries` its shares above `threshold` among the `count` sources.
    #[inline(always)]
    pub fn collect_large(&self, threshold: f64, count: usize, entries: &mut [Vec<Entry>]) {
        for (index, tile) in self.tiles.iter().enumerate() {
            let factors = self.normaliser(index);
            let mut limits = Self::filled(self.simd, T::narrow(threshold));
            for v in 0..VECTORS {
                limits[v] /= factors[v];
            }
            // Listing the hits first, without a branch, spares a misprediction for each source.
            let (mut hits, mut hit_count) = ([(0u64, 0usize); TILE], 0);
            for (offset, terms) in tile.iter().enumerate().take(count - index * TILE) {
                let mut mask = 0;
                for v in 0..VECTORS {
                    mask |= terms[v].simd_gt(limits[v]).to_bitmask() << (v * T::Vector::<S>::LEN);
                }
                hits[hit_count] = (mask, offset);
                hit_count += usize::from(mask != 0);
            }
            let (mut next, mut mask) = (0, hits[0].0);
            while next < hit_count {
                let (query, offset) = (mask.trailing_zeros() as usize, hits[next].1);
                let share = (Self::lane(&tile[offset], query) * Self::lane(&factors, query)) as f32;
                entries[query].push(Entry { source: (index * TILE + offset) as u32, share });
                mask &= mask - 1;
                next += usize::from(mask == 0);
                mask = std::hint::select_unpredictable(mask == 0, hits[next.min(TILE - 1)].0, mask);
            }
        }
    }

    /// log₂ of a query's sum.
    #[inline(always)]
    pub fn log2_sum(&self, query: usize) -> f64 {
        Self::lane(&self.shift, query) + Self::lane(&self.total, query).log2()
    }

    /// A query's weighted mean of one value column.
    #[inline(always)]
    pub fn mean(&self, query: usize, column: usize) -> f64 {
        let moment = &self.moments[column / GROUP][column % GROUP];
        Self::lane(moment, query) / Self::lane(&self.total, query)
    }

    /// The tile in which a query's running sum passes the fraction `level` of its total, and the
    /// fraction of that tile's own sum at which it does.
    #[inline(always)]
    pub fn locate(&self, query: usize, level: f64) -> (usize, f64) {
        let (last_shift, last_total) =
            (Self::lane(&self.shift, query), Self::lane(&self.total, query));
        let share = |[shift, total]: &[Row<S, T>; 2]| {
            (Self::lane(shift, query) - last_shift).exp2() * Self::lane(total, query) / last_total
        };
        let tile = self.history[..self.history.len() - 1].partition_point(|s| share(s) <= level);
        let before = tile.checked_sub(1).map_or(0.0, |previous| share(&self.history[previous]));
        (tile, (level - before) / (share(&self.history[tile]) - before))
    }
}
