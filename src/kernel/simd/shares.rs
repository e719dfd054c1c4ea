//! The second half of a fused step: what a panel does with a tile once it knows its sums.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::panel::{Panel, Row, VECTORS};
use super::terms::TILE;
use crate::kernel::real::Real;
use crate::kernel::sampled::Entry;

/// One tile's shares of its queries' sums: its terms times a factor for each query.
pub(super) struct Shares<'a, S: Simd, T: Real> {
    pub simd: S,
    pub terms: &'a [Row<S, T>; TILE],
    pub sum: Row<S, T>,
    pub factors: Row<S, T>,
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

    /// Samples each query's shares into its `entries`: one whenever their running sum, in units of `threshold`
    /// and with none above one, passes a whole number. `phases` holds the fractions of those sums.
    #[inline(always)]
    pub fn sample(
        &self,
        (thresholds, phases): (&Row<S, T>, &mut Row<S, T>),
        places: Range<usize>,
        entries: &mut [Vec<Entry>],
    ) {
        let (mut factors, mut sums, one) = (self.factors, *phases, T::narrow(1.0));
        let (mut after, mut has_a_hit) = (sums, false);
        for v in 0..VECTORS {
            factors[v] /= thresholds[v];
            after[v] = self.sum[v].mul_add(factors[v], sums[v]);
            has_a_hit |= after[v].simd_ge(one).any_true();
        }
        if !has_a_hit {
            *phases = after;
            return;
        }
        let mut wholes = Panel::<S, T>::filled(self.simd, T::default());
        // Listing the hits first, without a branch, spares a misprediction for each source.
        let (mut hits, mut hit_count) = ([(0u64, 0usize); TILE], 0);
        for (offset, terms) in self.terms.iter().enumerate().take(places.len()) {
            let mut mask = 0;
            for v in 0..VECTORS {
                sums[v] += (terms[v] * factors[v]).min(one);
                let whole = sums[v].floor();
                mask |= whole.simd_gt(wholes[v]).to_bitmask() << (v * T::Vector::<S>::LEN);
                wholes[v] = whole;
            }
            hits[hit_count] = (mask, offset);
            hit_count += usize::from(mask != 0);
        }
        for v in 0..VECTORS {
            phases[v] = sums[v] - wholes[v];
        }
        let (mut next, mut mask) = (0, hits[0].0);
        while next < hit_count {
            let (query, offset) = (mask.trailing_zeros() as usize, hits[next].1);
            let [term, factor, threshold] = [&self.terms[offset], &self.factors, thresholds]
                .map(|row| Panel::<S, T>::lane(row, query));
            let share = (term * factor).max(threshold) as f32;
            entries[query].push(Entry { place: (places.start + offset) as u32, share });
            mask &= mask - 1;
            next += usize::from(mask == 0);
            mask = std::hint::select_unpredictable(mask == 0, hits[next.min(TILE - 1)].0, mask);
        }
    }
}
