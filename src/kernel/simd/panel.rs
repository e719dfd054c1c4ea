//! The inner loops: one panel of queries against some sources, a tile at a time.
//!
//! Each SIMD lane holds one query, so no sum crosses lanes. A query's result does not depend on the thread
//! that ran it, nor on its neighbours unless tiles are passed over. Everything here is inlined into the
//! function that `dispatch!` compiles for each SIMD level.

use std::array;
use std::f64::consts::{LN_2, LOG2_E};
use std::ops::Range;

use fearless_simd::prelude::*;

use super::shares::Shares;
use super::terms::{GROUP, TILE, Terms, View};
use crate::Points;
use crate::kernel::real::{Real, exp2, log2_above};
use crate::numeric::squared_distance;

/// Vectors of queries in a panel.
pub(super) const VECTORS: usize = 4;
/// The queries of the widest panel: whole panels at every SIMD level.
pub(super) const WIDEST: usize = 64;
/// The tiles whose terms are kept for a fused step, for each coordinate and at most: 64 MB of them. Later
/// ones are computed again, which is quicker than fetching them from further away.
const KEPT_TILES: (usize, usize) = (128, 4096);

/// The share of what a query may still omit that one tile may take.
const SPENT: f64 = 0.125;

/// One number for each query of a panel.
pub(super) type Row<S, T> = [<T as Real>::Vector<S>; VECTORS];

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
    /// In a view: s·u, lift·|u|², and a bound on the tiles that were passed over.
    offsets: Vec<Row<S, T>>,
    lifts: Row<S, T>,
    omitted: Row<S, T>,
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
    /// Each tile that counted, `shift` and `total` after it, and its own sum.
    history: Vec<(usize, [Row<S, T>; 3])>,
}

impl<S: Simd, T: Real> Panel<S, T> {
    /// The number of queries.
    pub const WIDTH: usize = VECTORS * T::Vector::<S>::LEN;

    #[inline(always)]
    pub fn new(simd: S, keep: Keep) -> Self {
        let zero = Self::filled(simd, T::default());
        let (queries, offsets, tiles, moments, history) = Default::default();
        Self {
            simd,
            queries,
            offsets,
            lifts: zero,
            omitted: zero,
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
    pub fn filled(simd: S, value: T) -> Row<S, T> {
        [T::Vector::<S>::splat(simd, value); VECTORS]
    }

    #[inline(always)]
    pub fn lane(row: &Row<S, T>, query: usize) -> f64 {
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

    /// Takes on the `rows` of some points, and makes room for the terms. Spare lanes repeat the last row.
    #[inline(always)]
    fn load(&mut self, terms: &Terms<T>, points: &Points, rows: &[usize]) {
        let zero = Self::filled(self.simd, T::default());
        self.first = rows[0] % WIDEST;
        self.queries.resize(if terms.products.is_empty() { terms.dim } else { 0 }, zero);
        self.offsets.resize(if terms.view.is_some() { terms.dim } else { 0 }, zero);
        for query in 0..Self::WIDTH {
            let point = points.row(rows[query.min(rows.len() - 1)]);
            for (lanes, x) in self.queries.iter_mut().zip(point) {
                Self::set_lane(lanes, query, x * terms.scale);
            }
            let Some(View { centre, lift, .. }) = terms.view else { continue };
            for ((lanes, x), c) in self.offsets.iter_mut().zip(point).zip(centre) {
                Self::set_lane(lanes, query, (x - c) * terms.scale);
            }
            Self::set_lane(&mut self.lifts, query, lift * LOG2_E * squared_distance(point, centre));
        }
        if terms.recentring.is_some() {
            self.queries.copy_from_slice(&self.offsets);
        }
        let most =
            if self.keep == Keep::Terms { KEPT_TILES.1.min(KEPT_TILES.0 * terms.dim) } else { 0 };
        self.kept = terms.view.map_or(terms.counts.len(), |view| view.tiles.len()).min(most);
        if self.tiles.len() <= self.kept {
            self.tiles.resize(self.kept + 1, [zero; TILE]);
        }
        (self.shift, self.total) = (Self::filled(self.simd, T::narrow(T::NEGLIGIBLE)), zero);
        (self.lost, self.omitted) = (zero, zero);
        self.moments.clear();
        self.moments.resize(terms.columns.div_ceil(GROUP), [zero; GROUP]);
        self.history.clear();
    }

    /// Sums all the terms that count, for the `rows` of some points.
    #[inline(always)]
    pub fn sweep(&mut self, terms: &Terms<T>, points: &Points, rows: &[usize]) {
        self.load(terms, points, rows);
        for position in 0..terms.view.map_or(terms.counts.len(), |view| view.tiles.len()) {
            let (tile, ceiling) = terms.view.map_or((position, 0.0), |view| view.tiles[position]);
            if let Some(view) = terms.view
                && self.omits(
                    view,
                    self.bounds(view.centres.row(tile)),
                    ceiling * LOG2_E - terms.top(),
                )
            {
                continue;
            }
            let room = self.history.len().min(self.kept);
            let tops = self.exponents(terms, tile, room);
            if let Some(view) = terms.view
                && self.omits(view, tops, TILE.ilog2().into())
            {
                continue;
            }
            self.add_tile(terms, (tile, room), tops);
        }
    }

    /// For each of some `tiles`, log₂ of its sum at each of the points, or at most 0.09 more.
    #[inline(always)]
    pub fn ceilings(
        &mut self,
        terms: &Terms<T>,
        points: &Points,
        tiles: &[usize],
    ) -> Vec<Row<S, T>> {
        self.load(terms, points, &(0..points.len()).collect::<Vec<_>>());
        let mut ceilings = Vec::with_capacity(tiles.len());
        for &tile in tiles {
            self.shift = self.exponents(terms, tile, 0);
            let mut logs = self.exponentiate(0, terms.counts[tile]);
            for (log, shift) in logs.iter_mut().zip(self.shift) {
                *log = log2_above::<S, T, _>(self.simd, *log) + shift;
            }
            ceilings.push(logs);
        }
        ceilings
    }

    /// s·u·m + lift·|u|², for a tile with this centre.
    #[inline(always)]
    fn bounds(&self, centre: &[f64]) -> Row<S, T> {
        let mut bounds = self.lifts;
        for (offsets, &m) in self.offsets.iter().zip(centre) {
            for v in 0..VECTORS {
                bounds[v] = offsets[v].mul_add(T::narrow(m), bounds[v]);
            }
        }
        bounds
    }

    /// Passes over a tile whose sum is at most 2^(`logs` + `constant`), if every query can afford that.
    #[inline(always)]
    fn omits(&mut self, view: &View, mut logs: Row<S, T>, constant: f64) -> bool {
        for (log, shift) in logs.iter_mut().zip(self.shift) {
            *log = (*log + T::narrow(constant) - shift).min(T::narrow(64.0));
        }
        let (sums, mut is_affordable) = (exp2(self.simd, logs), true);
        let [all, each] = [view.allowance.0, view.allowance.1].map(T::narrow);
        for v in 0..VECTORS {
            let left = (self.total[v] * all - self.omitted[v]) * T::narrow(SPENT);
            is_affordable &= sums[v].simd_le(left.min(self.total[v] * each)).all_true();
        }
        for v in (0..VECTORS).filter(|_| is_affordable) {
            self.omitted[v] += sums[v];
        }
        is_affordable
    }

    /// Adds the tile whose exponents are in a room, given the largest.
    #[inline(always)]
    fn add_tile(&mut self, terms: &Terms<T>, (tile, room): (usize, usize), tops: Row<S, T>) {
        let (previous_shift, count) = (self.shift, terms.counts[tile]);
        for (shift, top) in self.shift.iter_mut().zip(tops) {
            *shift = shift.max(top);
        }
        let sum = self.exponentiate(room, count);
        let rescale = Self::shifted_exp2(self.simd, previous_shift, &self.shift);
        for v in 0..VECTORS {
            let before = self.total[v] * rescale[v];
            self.omitted[v] *= rescale[v];
            self.total[v] = before + sum[v];
            self.lost[v] = self.lost[v].mul_add(rescale[v], sum[v] - (self.total[v] - before));
        }
        self.add_moments(&terms.values[tile * TILE * self.moments.len()..], count, &rescale);
        if self.keep != Keep::Nothing {
            self.history.push((tile, [self.shift, self.total, sum]));
        }
    }

    /// Writes the exponents of a tile into a `room`, and returns the largest.
    #[inline(always)]
    fn exponents(&mut self, terms: &Terms<T>, tile: usize, room: usize) -> Row<S, T> {
        let first = tile * (TILE / GROUP);
        let groups = first..first + terms.counts[tile].div_ceil(GROUP);
        // A constant dimension lets the compiler unroll the short inner product.
        match self.queries.len() {
            0 => self.read_exponents(
                room,
                &terms.products[tile * TILE * WIDEST..],
                &terms.biases[groups],
                terms.scale,
            ),
            1 => self.fill_exponents(1, room, terms, groups),
            2 => self.fill_exponents(2, room, terms, groups),
            3 => self.fill_exponents(3, room, terms, groups),
            dim => self.fill_exponents(dim, room, terms, groups),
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
        terms: &Terms<T>,
        groups: Range<usize>,
    ) -> Row<S, T> {
        let (sources, mut biases) =
            (&terms.sources[groups.start * dim..], &terms.biases[groups.clone()]);
        let mut at_centre;
        if let Some(exact) = &terms.recentring {
            at_centre = [[T::default(); GROUP]; TILE / GROUP];
            let own =
                exact.sources[groups.start * dim..].chunks_exact(dim).zip(&exact.biases[groups]);
            for (at_centre, (sources, &(mut sums))) in at_centre.iter_mut().zip(own) {
                for (factor, sources) in exact.factors[..dim].iter().zip(sources) {
                    sums = array::from_fn(|g| sums[g] + factor * sources[g]);
                }
                *at_centre = sums.map(|sum| T::narrow((sum - exact.top).max(T::NEGLIGIBLE)));
            }
            biases = &at_centre[..biases.len()];
        }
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
        let ((tile, [mut shift, _, mut sum]), room) = (self.history[k], k.min(self.kept));
        if k >= self.kept {
            self.exponents(terms, tile, room);
            sum = self.exponentiate(room, terms.counts[tile]);
            shift = self.shift;
        }
        let mut factors = Self::shifted_exp2(self.simd, shift, &self.shift);
        for (v, factor) in factors.iter_mut().enumerate() {
            *factor /= self.total[v] + self.lost[v];
        }
        (tile, Shares { simd: self.simd, terms: &self.tiles[room], sum, factors })
    }

    #[inline(always)]
    pub fn log_sum(&self, terms: &Terms<T>, query: usize) -> f64 {
        (terms.top() + self.log2_sum(query)) * LN_2
    }

    #[inline(always)]
    fn log2_sum(&self, query: usize) -> f64 {
        Self::lane(&self.shift, query)
            + (Self::lane(&self.total, query) + Self::lane(&self.lost, query)).log2()
    }

    /// The share of a query's sum that its largest term has.
    #[inline(always)]
    pub fn largest_share(&self, query: usize) -> f64 {
        Self::lane(&self.total, query).recip()
    }

    /// A query's weighted mean of one value column.
    #[inline(always)]
    pub fn mean(&self, query: usize, column: usize) -> f64 {
        let moment = &self.moments[column / GROUP][column % GROUP];
        Self::lane(moment, query) / Self::lane(&self.total, query)
    }

    /// The tile in which a query's running sum passes the fraction `uniform` of its total, and the
    /// fraction of that tile's own sum at which it does.
    #[inline(always)]
    pub fn locate(&self, query: usize, uniform: f64) -> (usize, f64) {
        let (last_shift, last_total) =
            (Self::lane(&self.shift, query), Self::lane(&self.total, query));
        let share = |(_, [shift, total, _]): &(usize, [Row<S, T>; 3])| {
            (Self::lane(shift, query) - last_shift).exp2() * Self::lane(total, query) / last_total
        };
        let tile = self.history[..self.history.len() - 1].partition_point(|s| share(s) <= uniform);
        let before = tile.checked_sub(1).map_or(0.0, |previous| share(&self.history[previous]));
        (self.history[tile].0, (uniform - before) / (share(&self.history[tile]) - before))
    }
}
