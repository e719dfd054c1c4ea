//! Choosing points in proportion to their weights, with less noise than independent draws have.

use std::cmp::Ordering;
use std::ops::Range;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::Cloud;
use super::points::extents;
use crate::numeric::{max, squared_distance};

/// Equal shares of some masses, in their order.
pub(crate) struct Strata {
    cumulative: Vec<f64>,
    width: f64,
}

impl Strata {
    /// `count` strata. Some, but not all, of the masses may be zero.
    pub(crate) fn new(masses: &[f64], count: usize) -> Self {
        // Equal masses become exactly 1, so that rounding cannot skip or repeat a point.
        let (largest, mut total) = (max(masses), 0.0);
        let running_total = masses.iter().map(|mass| {
            total += mass / largest;
            total
        });
        Self { cumulative: running_total.collect(), width: total / count as f64 }
    }

    /// The point that lies the fraction `offset` of the way through `stratum`.
    pub(crate) fn point(&self, stratum: usize, offset: f64) -> usize {
        let mass = (stratum as f64 + offset) * self.width;
        self.cumulative.partition_point(|&end| end <= mass).min(self.cumulative.len() - 1)
    }
}

impl Cloud {
    /// Cuts the cloud's mass into `count` equal strata, in the order of the points.
    pub(crate) fn strata(&self, count: usize) -> Strata {
        Strata::new(&self.weights, count)
    }

    /// The cloud itself, or if it has more than `count` points, that many draws from it, spread evenly.
    pub(crate) fn summary(&self, count: usize) -> Self {
        if self.weights.len() <= count {
            return self.clone();
        }
        let (strata, mut rng) = (self.strata(count), Xoshiro256PlusPlus::seed_from_u64(0));
        let rows: Vec<usize> =
            (0..count).map(|k| strata.point(k, rng.random::<f32>().into())).collect();
        self.points.select(&rows).into()
    }

    /// About `count` points that stand for the cloud. The quarter of them that lie
    /// farthest out keep their own weights, and the others are drawn evenly.
    pub(crate) fn sample_with_tails(&self, count: usize) -> Self {
        let (mean, mut masses) = (self.mean(), self.weights.clone());
        let mut squares: Vec<(f64, usize)> =
            self.points.rows().map(|x| squared_distance(x, &mean)).zip(0..).collect();
        let tails = squares.select_nth_unstable_by(count / 4, |a, b| b.0.total_cmp(&a.0)).0;
        let mut rows: Vec<usize> = tails.iter().map(|tail| tail.1).collect();
        let mut weights: Vec<f64> =
            rows.iter().map(|&row| std::mem::take(&mut masses[row])).collect();
        let (drawn, rest) = (count - rows.len(), masses.iter().sum::<f64>());
        let (strata, mut rng) = (Strata::new(&masses, drawn), Xoshiro256PlusPlus::seed_from_u64(0));
        rows.extend((0..drawn).map(|k| strata.point(k, rng.random())));
        weights.resize(count, rest / drawn as f64);
        Self::from(self.points.select(&rows)).reweighted(weights)
    }

    /// How many of `count` paths start from each point or from one before it.
    ///
    /// This is systematic resampling along a random order in which near points are neighbours. So every region gets its share, and the order of the rows plays no part.
    pub(crate) fn allot(&self, count: usize, seed: u64) -> Vec<usize> {
        let (size, mut rng) = (self.weights.len(), Xoshiro256PlusPlus::seed_from_u64(seed));
        if count.is_multiple_of(size) && self.weights.iter().all(|&w| w == self.weights[0]) {
            return (1..=size).map(|points| points * (count / size)).collect();
        }
        let mut entries: Vec<Entry> =
            (0..size).map(|row| Entry { row, key: 0.0, paths: 0 }).collect();
        let offset: f64 = rng.random();
        let end = (offset + count as f64).min((count as f64 + 1.0).next_down());
        self.share_out(&mut entries, offset..end, count as f64, rng.random());
        let mut counts = vec![0; size];
        entries.iter().for_each(|entry| counts[entry.row] = entry.paths);
        (1..size).for_each(|i| counts[i] += counts[i - 1]);
        counts
    }

    /// Gives each whole number in `span` to one of some points, whose masses times `scale` fill it,
    /// by halving them along their widest axis.
    fn share_out(&self, entries: &mut [Entry], span: Range<f64>, scale: f64, seed: u64) {
        let paths = span.end as usize - span.start as usize;
        if paths == 0 || entries.len() == 1 {
            entries[0].paths = paths;
            return;
        }
        let point = |entry: &Entry| self.points.row(entry.row);
        let extents = extents(entries.iter().map(point), self.points.dim());
        let side = |k: usize| extents[k].1 - extents[k].0;
        let axis = (0..extents.len()).max_by(|&a, &b| side(a).total_cmp(&side(b))).unwrap_or(0);
        entries.iter_mut().for_each(|entry| entry.key = point(entry)[axis]);
        let middle = entries.len() / 2;
        entries.select_nth_unstable_by(middle, |a, b| {
            let whole = |entry: &Entry| (point(entry), self.weights[entry.row]);
            a.key
                .total_cmp(&b.key)
                .then_with(|| whole(a).partial_cmp(&whole(b)).unwrap_or(Ordering::Equal))
        });
        // In a fixed order, a count that divides the points would take the same branch of every subtree.
        let (mut rng, (mut below, mut above)) =
            (Xoshiro256PlusPlus::seed_from_u64(seed), entries.split_at_mut(middle));
        if rng.random() {
            (below, above) = (above, below);
        }
        let seeds: [u64; 2] = rng.random();
        let mass: f64 = below.iter().map(|entry| self.weights[entry.row]).sum();
        let cut = (span.start + scale * mass).min(span.end);
        rayon::join(
            || self.share_out(below, span.start..cut, scale, seeds[0]),
            || self.share_out(above, cut..span.end, scale, seeds[1]),
        );
    }
}

/// A point, its place along the axis that is being halved, and its paths.
struct Entry {
    row: usize,
    key: f64,
    paths: usize,
}
