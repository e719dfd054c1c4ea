//! The exact assignment, by shortest augmenting paths from the prices of a rough auction.
//!
//! Row i pays priceⱼ − xᵢ·yⱼ for column j. An assignment in which each row has its cheapest column is optimal.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use crate::numeric::{median, position};
use crate::{Cancellation, Result};

/// The auction's least raise falls by this factor, so many times. Its prices only save time.
const COOLING: f64 = 6.0;
const ROUNDS: usize = 4;
/// The most bids of a round for each row, since equal points would bid against each other for long.
const BIDS_EACH: usize = 16;

/// The column of each row, given their `products` row after row, and each column's squared length.
pub(super) fn solve(
    products: &[f64],
    squares: &[f64],
    cancellation: &Cancellation,
) -> Result<Vec<usize>> {
    let prices = squares.iter().map(|square| square / 2.0).collect();
    dispatch!(Level::new(), simd => {
        let mut market = Market { simd, products, prices };
        market.hold_auction();
        market.assign(cancellation)
    })
}

struct Market<'a, S> {
    simd: S,
    products: &'a [f64],
    prices: Vec<f64>,
}

impl<'a, S: Simd> Market<'a, S> {
    #[inline(always)]
    fn row(&self, row: usize) -> &'a [f64] {
        &self.products[row * self.prices.len()..][..self.prices.len()]
    }

    /// Lowers each of the `lengths` to `base` plus what a row pays at these `prices`, where that is less, and
    /// notes the row as its parent. Returns the least length.
    #[inline(always)]
    fn relax(
        &self,
        (row, base): (usize, f64),
        prices: &[f64],
        [lengths, parents]: [&mut [f64]; 2],
    ) -> f64 {
        let (simd, lanes, products) = (self.simd, S::f64s::LEN, self.row(row));
        let (mut least, parent) =
            ([S::f64s::splat(simd, f64::INFINITY); 2], S::f64s::splat(simd, row as f64));
        let given = products.chunks_exact(lanes).zip(prices.chunks_exact(lanes));
        for ((products, prices), (lengths, parents)) in
            given.zip(lengths.chunks_exact_mut(lanes).zip(parents.chunks_exact_mut(lanes)))
        {
            let new =
                S::f64s::from_slice(simd, prices) - S::f64s::from_slice(simd, products) + base;
            let old = S::f64s::from_slice(simd, lengths);
            new.simd_lt(old)
                .select(parent, S::f64s::from_slice(simd, parents))
                .store_slice(parents);
            new.min(old).store_slice(lengths);
            least = [least[1], least[0].min(new.min(old))];
        }
        let mut least = least[0].min(least[1]).reduce_min();
        for j in products.len() / lanes * lanes..products.len() {
            let new = prices[j] - products[j] + base;
            if new < lengths[j] {
                (lengths[j], parents[j]) = (new, row as f64);
            }
            least = least.min(lengths[j]);
        }
        least
    }

    /// A row's cheapest column, and how much dearer the next is.
    #[inline(always)]
    fn best_buy(&self, row: usize) -> (usize, f64) {
        let (simd, lanes, products) = (self.simd, S::f64s::LEN, self.row(row));
        let [mut first, mut second] = [[S::f64s::splat(simd, f64::INFINITY); 2]; 2];
        for (products, prices) in products.chunks_exact(lanes).zip(self.prices.chunks_exact(lanes))
        {
            let cost = S::f64s::from_slice(simd, prices) - S::f64s::from_slice(simd, products);
            second = [second[1], second[0].min(first[0].max(cost))];
            first = [first[1], first[0].min(cost)];
        }
        let second = second[0].min(second[1]).min(first[0].max(first[1])).reduce_min();
        let (first, whole) = (first[0].min(first[1]), products.len() / lanes * lanes);
        let rest = (whole..products.len()).map(|j| self.prices[j] - products[j]);
        let mut least = [f64::INFINITY, second];
        for cost in first.as_slice().iter().copied().chain(rest) {
            least = [least[0].min(cost), least[1].min(least[0].max(cost))];
        }
        let mut column = 0;
        while column < whole {
            let [prices, products] =
                [&self.prices[column..][..lanes], &products[column..][..lanes]];
            let cost = S::f64s::from_slice(simd, prices) - S::f64s::from_slice(simd, products);
            if cost.simd_eq(least[0]).any_true() {
                break;
            }
            column += lanes;
        }
        while self.prices[column] - products[column] > least[0] {
            column += 1;
        }
        (column, least[1] - least[0])
    }

    /// Bertsekas's auction, in rounds with ever smaller raises.
    #[inline(always)]
    fn hold_auction(&mut self) {
        let size = self.prices.len();
        // The usual gain from a swap of two partners, which no price or outlier moves.
        let swap = |k: usize| {
            let [next, row, other] = [(k + 1) % size, k, (k + size / 2) % size];
            let (own, theirs) = (self.row(row), self.row(other));
            (own[row] - own[next] - theirs[row] + theirs[next]).abs()
        };
        let mut raise = median((0..size).map(swap).collect());
        for _ in 0..if raise > 0.0 { ROUNDS } else { 0 } {
            raise /= COOLING;
            let (mut owners, mut bidders) = (vec![None; size], Vec::from_iter(0..size));
            for _ in 0..BIDS_EACH * size {
                let Some(row) = bidders.pop() else { break };
                let (column, margin) = self.best_buy(row);
                self.prices[column] += margin + raise;
                bidders.extend(owners[column].replace(row));
            }
        }
    }

    /// Each row in turn takes a column, along the path of swaps that costs least (Dijkstra's search).
    #[inline(always)]
    fn assign(mut self, cancellation: &Cancellation) -> Result<Vec<usize>> {
        let size = self.prices.len();
        let (mut owners, mut partners) = (vec![None; size], vec![0; size]);
        let (mut lengths, mut parents) = (vec![0.0; size], vec![0.0; size]);
        // The columns that the search has reached, with their lengths and prices. Meanwhile they cost infinity.
        let mut reached: Vec<(usize, f64, f64)> = Vec::new();
        for newcomer in 0..size {
            cancellation.check()?;
            lengths.fill(f64::INFINITY);
            let mut from = (newcomer, 0.0);
            let (mut column, length) = loop {
                let least = self.relax(from, &self.prices, [&mut lengths, &mut parents]);
                // Among equal points, a free one ends the search at once.
                let is_tied = reached.last().is_some_and(|last| last.1 >= least);
                let free = || (0..size).find(|&j| lengths[j] <= least && owners[j].is_none());
                let column =
                    is_tied.then(free).flatten().or_else(|| position(&lengths, |it| it <= least));
                let column = column.expect("a column is free");
                let Some(owner) = owners[column] else { break (column, least) };
                let price = std::mem::replace(&mut self.prices[column], f64::INFINITY);
                reached.push((column, least, price));
                lengths[column] = f64::INFINITY;
                from = (owner, least - (price - self.row(owner)[column]));
            };
            for (column, own, price) in reached.drain(..) {
                self.prices[column] = price + (length - own);
            }
            loop {
                let row = parents[column] as usize;
                owners[column] = Some(row);
                column = std::mem::replace(&mut partners[row], column);
                if row == newcomer {
                    break;
                }
            }
        }
        Ok(partners)
    }
}
