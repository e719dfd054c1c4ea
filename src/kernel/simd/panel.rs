//! The inner loops: one panel of queries against some sources, a tile at a time.
//!
//! Each SIMD lane holds one query, so no sum crosses lanes. A query's result does not depend on the thread
//! that ran it, nor on its neighbours unless tiles are passed over. Everything here is inlined into the
//! function that `dispatch!` compiles for each SIMD level.

use std::array;

use fearless_simd::prelude::*;

use crate::Points;
use crate::kernel::real::{Real, exp2};
use crate::kernel::truncated::Entry;

/// Vectors of queries in a panel.
const VECTORS: usize = 4;
/// The queries of the widest panel: whole panels at every SIMD level.
pub(super) const WIDEST: usize = 64;
/// Sources, or value columns, that share a block of registers with a panel.
pub(super) const GROUP: usize = 2;
/// Sources whose terms stay in the first-level cache between their maximum and their sum.
pub(super) const TILE: usize = 64;
/// The tiles whose terms are kept for a fused step, for each coordinate and at most: 32 MB of them. Later
/// ones are computed again, which is quicker than fetching them from further away.
const KEPT_TILES: (usize, usize) = (96, 2048);

/// One number for each query of a panel.
pub(super) type Row<S, T> = [<T as Real>::Vector<S>; VECTORS];

/// The sources' side of Σⱼ 2^(biasⱼ + scale·query·sourceⱼ), padded to whole tiles.
pub(super) struct Terms<'a, T> {
    pub dim: usize,
    /// The sources of each tile.
    pub counts: &'a [usize],
    /// By group, then coordinate.
    pub sources: &'a [[T; GROUP]],
    /// By tile, then group of columns, then source. Empty unless means are wanted.
    pub values: &'a [[T; GROUP]],
    pub columns: usize,
    /// The tiles that take part, and their biases in that order.
    pub tiles: &'a [usize],
    pub biases: &'a [[T; GROUP]],
    /// Unless it is empty, query·source for each source and [`WIDEST`] queries, in place of `sources`.
    pub products: &'a [T],
    pub scale: f64,
    pub log2_negligible: f64,
}

/// What a panel remembers of each tile.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Keep {
    Nothing,
    /// For [`Panel::locate`].
    Totals,
    /// For [`Panel::shares`] too.
    Terms,
}

/// A panel of queries, and its running sums, which are all relative to 2^`shift`.
pub(super) struct Panel<S: Simd, T: Real> {
    simd: S,
    queries: Vec<Row<S, T>>,
    /// The place of its first query among the stored products.
    first: usize,
    keep: Keep,
    /// The terms of the tiles that are kept, and then of the current one.
    tiles: Vec<[Row<S, T>; TILE]>,
    kept: usize,
    shift: Row<S, T>,
    total: Row<S, T>,
    /// What rounding has dropped from `total`, as it would thousands of small tiles. Moments drop the same.
    lost: Row<S, T>,
    moments: Vec<[Row<S, T>; GROUP]>,
    /// The position of each tile that counted, and `shift` and `total` after it.
    history: Vec<(usize, [Row<S, T>; 2])>,
}

/// One tile's shares of its queries' sums: its terms times a factor for each query.
pub(super) struct Shares<'a, S: Simd, T: Real> {
    simd: S,
    terms: &'a [Row<S, T>; TILE],
    factors: Row<S, T>,
}

impl<S: Simd, T: Real> Panel<S, T> {
    /// The number of queries.
    pub const WIDTH: usize = VECTORS * T::Vector::<S>::LEN;

    #[inline(always)]
    pub fn new(simd: S, keep: Keep) -> Self {
        let zero = Self::filled(simd, T::default());
        let (queries, tiles, moments, history) = Default::default();
        Self {
            simd,
            queries,
            first: 0,
            keep,
            tiles,
            kept: 0,
            shift: zero,
            total: zero,
            lost: zero,
            moments,
            history,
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

    /// A number for each query, and zero in the lanes that have none.
    #[inline(always)]
    pub fn lanes(&self, numbers: impl Iterator<Item = f64>) -> Row<S, T> {
        let mut lanes = Self::filled(self.simd, T::default());
        numbers.enumerate().for_each(|(query, number)| Self::set_lane(&mut lanes, query, number));
        lanes
    }

    /// Takes on the `rows` of some points, less `origin`, and makes room for the terms.
    #[inline(always)]
    fn load(&mut self, terms: &Terms<T>, points: &Points, rows: &[usize], origin: &[f64]) {
        let zero = Self::filled(self.simd, T::default());
        self.first = rows[0] % WIDEST;
        self.queries.clear();
        self.queries.resize(if terms.products.is_empty() { terms.dim } else { 0 }, zero);
        for (query, &row) in rows.iter().enumerate() {
            for (k, (lanes, x)) in self.queries.iter_mut().zip(points.row(row)).enumerate() {
                Self::set_lane(lanes, query, (x - origin.get(k).unwrap_or(&0.0)) * terms.scale);
            }
        }
        let most =
            if self.keep == Keep::Terms { KEPT_TILES.1.min(KEPT_TILES.0 * terms.dim) } else { 0 };
        self.kept = terms.tiles.len().min(most);
        if self.tiles.len() <= self.kept {
            self.tiles.resize(self.kept + 1, [zero; TILE]);
        }
        (self.shift, self.total) = (Self::filled(self.simd, T::narrow(T::NEGLIGIBLE)), zero);
        self.lost = zero;
        self.moments.clear();
        self.moments.resize(terms.columns.div_ceil(GROUP), [zero; GROUP]);
        self.history.clear();
    }

    /// Sums all the terms, for the `rows` of some points less `origin`.
    #[inline(always)]
    pub fn sweep(&mut self, terms: &Terms<T>, points: &Points, rows: &[usize], origin: &[f64]) {
        self.load(terms, points, rows, origin);
        for (position, &tile) in terms.tiles.iter().enumerate() {
            let room = self.history.len().min(self.kept);
            let (tops, previous_shift) = (self.exponents(terms, position, room), self.shift);
            let mut counts = false;
            for (top, shift) in tops.into_iter().zip(&mut self.shift) {
                counts |= (top - *shift).simd_ge(T::narrow(terms.log2_negligible)).any_true();
                *shift = shift.max(top);
            }
            if !counts {
                continue;
            }
            let count = terms.counts[tile];
            let sum = self.exponentiate(room, count);
            let rescale = Self::shifted_exp2(self.simd, previous_shift, &self.shift);
            for v in 0..VECTORS {
                let before = self.total[v] * rescale[v];
                self.total[v] = before + sum[v];
                self.lost[v] = self.lost[v].mul_add(rescale[v], sum[v] - (self.total[v] - before));
            }
            self.add_moments(&terms.values[tile * TILE * self.moments.len()..], count, &rescale);
            if self.keep != Keep::Nothing {
                self.history.push((position, [self.shift, self.total]));
            }
        }
    }

    /// Writes the exponents of the tile at `position` into a `room`, and returns the largest.
    #[inline(always)]
    fn exponents(&mut self, terms: &Terms<T>, position: usize, room: usize) -> Row<S, T> {
        let tile = terms.tiles[position];
        let biases =
            &terms.biases[position * (TILE / GROUP)..][..terms.counts[tile].div_ceil(GROUP)];
        let sources = terms.sources.get(tile * (TILE / GROUP) * terms.dim..).unwrap_or_default();
        // A constant dimension lets the compiler unroll the short inner product.
        match self.queries.len() {
            0 => self.read_exponents(
                room,
                &terms.products[tile * TILE * WIDEST..],
                biases,
                terms.scale,
            ),
            1 => self.fill_exponents(1, room, sources, biases),
            2 => self.fill_exponents(2, room, sources, biases),
            3 => self.fill_exponents(3, room, sources, biases),
            dim => self.fill_exponents(dim, room, sources, biases),
        }
    }

    /// Turns the exponents in a `room` into terms, and returns their sum.
    #[inline(always)]
    fn exponentiate(&mut self, room: usize, count: usize) -> Row<S, T> {
        let (shift, mut sum) = (self.shift, Self::filled(self.simd, T::default()));
        for row in &mut self.tiles[room][..count] {
            *row = Self::shifted_exp2(self.simd, *row, &shift);
            for v in 0..VECTORS {
                sum[v] += row[v];
            }
        }
        sum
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

    #[inline(always)]
    fn fill_exponents(
        &mut self,
        dim: usize,
        room: usize,
        sources: &[[T; GROUP]],
        biases: &[[T; GROUP]],
    ) -> Row<S, T> {
        let (mut tops, queries) =
            (Self::filled(self.simd, T::narrow(T::NEGLIGIBLE)), &self.queries[..dim]);
        let groups = sources.chunks_exact(dim).zip(biases);
        for (exponents, (sources, biases)) in
            self.tiles[room].as_chunks_mut().0.iter_mut().zip(groups)
        {
            let mut block = array::from_fn(|g| Self::filled(self.simd, biases[g]));
            Self::multiply_add(&mut block, queries, sources);
            for row in &block {
                for v in 0..VECTORS {
                    tops[v] = tops[v].max(row[v]);
                }
            }
            *exponents = block;
        }
        tops
    }

    /// [`Panel::fill_exponents`] from stored products.
    #[inline(always)]
    fn read_exponents(
        &mut self,
        room: usize,
        products: &[T],
        biases: &[[T; GROUP]],
        scale: f64,
    ) -> Row<S, T> {
        let (mut tops, lanes) =
            (Self::filled(self.simd, T::narrow(T::NEGLIGIBLE)), T::Vector::<S>::LEN);
        let sources = products.as_chunks::<WIDEST>().0.iter().zip(biases.as_flattened());
        for (exponents, (products, &bias)) in self.tiles[room].iter_mut().zip(sources) {
            let products = &products[self.first..][..Self::WIDTH];
            for v in 0..VECTORS {
                let products =
                    T::Vector::<S>::from_slice(self.simd, &products[v * lanes..][..lanes]);
                exponents[v] = products.mul_add(T::narrow(scale), bias);
                tops[v] = tops[v].max(exponents[v]);
            }
        }
        tops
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

    /// After a sweep, the number of tiles that counted.
    pub fn counted(&self) -> usize {
        self.history.len()
    }

    /// The `k`th of those tiles, and its shares.
    #[inline(always)]
    pub fn shares(&mut self, terms: &Terms<T>, k: usize) -> (usize, Shares<'_, S, T>) {
        let (position, [mut shift, _]) = self.history[k];
        let (tile, room) = (terms.tiles[position], k.min(self.kept));
        if k >= self.kept {
            self.exponents(terms, position, room);
            self.exponentiate(room, terms.counts[tile]);
            shift = self.shift;
        }
        let mut factors = Self::shifted_exp2(self.simd, shift, &self.shift);
        for (v, factor) in factors.iter_mut().enumerate() {
            *factor /= self.total[v] + self.lost[v];
        }
        (tile, Shares { simd: self.simd, terms: &self.tiles[room], factors })
    }

    /// log₂ of a query's sum.
    #[inline(always)]
    pub fn log2_sum(&self, query: usize) -> f64 {
        Self::lane(&self.shift, query)
            + (Self::lane(&self.total, query) + Self::lane(&self.lost, query)).log2()
    }

    /// A query's weighted mean of one value column.
    #[inline(always)]
    pub fn mean(&self, query: usize, column: usize) -> f64 {
        let moment = &self.moments[column / GROUP][column % GROUP];
        Self::lane(moment, query) / Self::lane(&self.total, query)
    }

    /// The position of the tile in which a query's running sum passes the fraction `uniform` of its total, and the
    /// fraction of that tile's own sum at which it does.
    #[inline(always)]
    pub fn locate(&self, query: usize, uniform: f64) -> (usize, f64) {
        let (last_shift, last_total) =
            (Self::lane(&self.shift, query), Self::lane(&self.total, query));
        let share = |(_, [shift, total]): &(usize, [Row<S, T>; 2])| {
            (Self::lane(shift, query) - last_shift).exp2() * Self::lane(total, query) / last_total
        };
        let tile = self.history[..self.history.len() - 1].partition_point(|s| share(s) <= uniform);
        let before = tile.checked_sub(1).map_or(0.0, |previous| share(&self.history[previous]));
        (self.history[tile].0, (uniform - before) / (share(&self.history[tile]) - before))
    }
}

impl<S: Simd, T: Real> Shares<'_, S, T> {
    /// Adds to each source its share of each query's mass, lane by lane.
    #[inline(always)]
    pub fn hand_out(&self, masses: &Row<S, T>, received: &mut [T::Vector<S>]) {
        let mut factors = self.factors;
        for v in 0..VECTORS {
            factors[v] *= masses[v];
        }
        for (terms, received) in self.terms.iter().zip(received) {
            for v in 0..VECTORS {
                *received = terms[v].mul_add(factors[v], *received);
            }
        }
    }

    /// Adds to each query's `entries` its shares above `threshold`.
    #[inline(always)]
    pub fn collect_large(&self, threshold: f64, sources: &[u32], entries: &mut [Vec<Entry>]) {
        let mut limits = Panel::<S, T>::filled(self.simd, T::narrow(threshold));
        for (limit, factor) in limits.iter_mut().zip(self.factors) {
            *limit /= factor;
        }
        // Listing the hits first, without a branch, spares a misprediction for each source.
        let (mut hits, mut hit_count) = ([(0u64, 0usize); TILE], 0);
        for (offset, terms) in self.terms.iter().enumerate().take(sources.len()) {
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
            let [term, factor] =
                [&self.terms[offset], &self.factors].map(|row| Panel::<S, T>::lane(row, query));
            entries[query].push(Entry { source: sources[offset], share: (term * factor) as f32 });
            mask &= mask - 1;
            next += usize::from(mask == 0);
            mask = std::hint::select_unpredictable(mask == 0, hits[next.min(TILE - 1)].0, mask);
        }
    }
}
