//! Which entries of a coupling's row are kept.

use super::sparse::Row;
use crate::Result;
use crate::error::{check_count, check_range};
use crate::numeric::{mix, sum};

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
    pub(crate) fn keep(self, row: usize, values: &[f64]) -> Row {
        let (least, mut kept, mut count) =
            (self.least(values), vec![(0, 0.0); values.len() + 1], 0);
        // Without a branch, which would be mispredicted half of the time.
        for (column, &value) in (0..).zip(values) {
            kept[count] = (column, value);
            count += usize::from(value >= least);
        }
        match self.most {
            Some(most) if count > most => thinned(&kept[..count], most, mix(0, row as u64)),
            _ => kept[..count].to_vec(),
        }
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
            _ => f64::MIN_POSITIVE,
        }
    }
}

/// Fearnhead and Clifford's resampling (2003). Entries above a threshold stay. Each of the others takes the threshold's
/// value with a chance in proportion to its own, by systematic sampling.
fn thinned(entries: &[(u32, f64)], most: usize, seed: u64) -> Row {
    let values: Vec<f64> = entries.iter().map(|entry| entry.1).collect();
    let (mut threshold, mut above, mut below) = (sum(&values) / most as f64, 0, values.clone());
    loop {
        below
            .iter_mut()
            .zip(&values)
            .for_each(|(slot, &value)| *slot = if value < threshold { value } else { 0.0 });
        match below.iter().filter(|&&value| value == 0.0).count() {
            count if count == above || count >= most => break,
            count => (threshold, above) = (sum(&below) / (most - count) as f64, count),
        }
    }
    let mut gathered = threshold * (seed >> 11) as f64 / (1u64 << 53) as f64;
    let keep = |&(column, value): &(u32, f64)| {
        gathered += if value < threshold { value } else { threshold };
        (gathered >= threshold).then(|| {
            gathered -= threshold;
            (column, value.max(threshold))
        })
    };
    entries.iter().filter_map(keep).collect()
}
