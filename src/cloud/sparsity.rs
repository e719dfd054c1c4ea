//! Which entries of a coupling's row are kept.

use std::ops::Range;

use super::sparse::Row;
use crate::Result;
use crate::error::{check_count, check_range};
use crate::numeric::{mix, sum, sum_of};

/// How a coupling is made sparse.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sparsity {
    /// The smallest entries of each row are left out, as long as it keeps this share of its mass.
    pub mass: f64,
    /// A row that still has more entries is thinned to this many without bias: its mass stays, and so does each
    /// entry's on average.
    pub most: Option<usize>,
}

impl From<f64> for Sparsity {
    fn from(mass: f64) -> Self {
        Self { mass, most: None }
    }
}

impl Sparsity {
    pub(crate) fn check(self) -> Result<()> {
        self.most.map(|most| check_count("most", most, u32::MAX as usize)).transpose()?;
        check_range("mass", self.mass, 0.01..=1.0).map(drop)
    }

    /// What is kept of the `values` of a row, which lie between 0 and 1 and sum to about one.
    ///
    /// Thinning is Fearnhead and Clifford's resampling (2003). Entries above a threshold stay. Each of the others takes
    /// the threshold's value with a chance in proportion to its own, by systematic sampling.
    pub(crate) fn keep(self, row: usize, values: &[f64]) -> Row {
        const WHOLE: u64 = 1 << 32;
        let least = self.least(values);
        let (count, total) = tally(values, least..f64::INFINITY);
        let (most, mut threshold) = (self.most.map_or(count, |most| most.min(count)), least);
        let mut below = (count, total);
        while most < count && count - below.0 < most {
            threshold = below.1 / (most - (count - below.0)) as f64;
            match tally(values, least..threshold) {
                next if next.0 < below.0 => below = next,
                _ => break,
            }
        }
        // Chances add up in fixed point, and each whole one keeps an entry. A branch would be mispredicted.
        let (mut kept, mut chances, scale) =
            (vec![(0, 0.0); most + 2], mix(0, row as u64) % WHOLE, WHOLE as f64 / threshold);
        for (column, &value) in (0..).zip(values) {
            kept[(chances / WHOLE) as usize] =
                (column, if value < threshold { threshold } else { value });
            let chance = if value < threshold { value * scale } else { WHOLE as f64 };
            chances += if value < least { 0 } else { chance as i64 as u64 };
        }
        kept.truncate((chances / WHOLE) as usize);
        kept
    }

    /// The least value to keep. Values are told apart by their exponent and two more bits, which spares sorting them
    /// and keeps ties together.
    fn least(self, values: &[f64]) -> f64 {
        const RANKS: usize = 256;
        const LOWEST: u64 = (1.0f64.to_bits() >> 50) + 2 - RANKS as u64;
        // Neighbours go to separate totals, so that none waits for the one before.
        let mut totals = [[0.0; 4]; RANKS];
        for (k, &value) in values.iter().enumerate() {
            totals[((value.to_bits() >> 50).saturating_sub(LOWEST) as usize).min(RANKS - 1)]
                [k % 4] += value;
        }
        let mut spare = (1.0 - self.mass) * sum(totals.as_flattened());
        let is_past = |parts: &[f64; 4]| {
            spare -= sum(parts);
            spare < 0.0
        };
        match totals.iter().position(is_past) {
            Some(rank @ 1..) => f64::from_bits((rank as u64 + LOWEST) << 50),
            _ => 1e-290,
        }
    }
}

/// The number and the sum of the values in a range.
fn tally(values: &[f64], range: Range<f64>) -> (usize, f64) {
    let is_in = |value: f64| (range.start <= value) & (value < range.end);
    let total = sum_of(values, |value| if is_in(value) { value } else { 0.0 });
    (sum_of(values, |value| if is_in(value) { 1.0 } else { 0.0 }) as usize, total)
}
