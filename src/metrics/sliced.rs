//! The sliced Wasserstein distance of appendix D.2.

use rayon::prelude::*;

use crate::numeric::{dot, max, min};
use crate::{Cloud, Result, cloud};

const DIRECTIONS: usize = 100;

/// Points in a bucket, on average.
const BUCKET: usize = 64;

pub(super) fn wasserstein(first: &Cloud, second: &Cloud, seed: u64) -> Result<f64> {
    let (dim, origin) = (first.points().dim(), first.mean());
    let centred = [first, second].map(|cloud| cloud.points().relative_to(&origin));
    let negated = second.weights().iter().map(|weight| -weight);
    let masses: Vec<f64> = first.weights().iter().copied().chain(negated).collect();
    let along = |places: &mut Vec<f64>, direction: &[f64]| {
        places.clear();
        for points in &centred {
            places.extend(points.rows().map(|point| dot(point, direction)));
        }
        on_the_line(places, &masses) / dot(direction, direction).sqrt()
    };
    let directions = cloud::normal(DIRECTIONS, dim, seed)?;
    let distances: Vec<f64> =
        directions.values().par_chunks(dim).map_init(Vec::new, along).collect();
    Ok(distances.iter().sum::<f64>() / DIRECTIONS as f64)
}

/// Signed masses on a short stretch of the line.
#[derive(Clone, Copy, Default)]
struct Bucket {
    /// The positive and the negative masses, apart, so that equal clouds cancel exactly.
    sides: [f64; 2],
    /// Σ mass × (the bucket's end − place).
    moment: f64,
}

/// W1 on the line: the integral of |gap|, the gap being the sum of the masses so far.
///
/// Where a bucket's masses cannot change the gap's sign, their order does not matter. So only the
/// few others are sorted.
fn on_the_line(places: &[f64], masses: &[f64]) -> f64 {
    let (low, count) = (min(places), places.len().div_ceil(BUCKET));
    let width = (max(places) - low) / count as f64;
    if width < f64::MIN_POSITIVE {
        return 0.0;
    }
    let density = 1.0 / width;
    let index = |place: f64| (((place - low) * density) as u32 as usize).min(count - 1);
    let edge = |k: usize| low + k as f64 * width;
    let mut buckets = vec![Bucket::default(); count];
    for (&place, mass) in places.iter().zip(masses) {
        let k = index(place);
        buckets[k].sides[usize::from(*mass < 0.0)] += mass;
        buckets[k].moment += mass * (edge(k + 1) - place);
    }

    let gaps = gaps_at_edges(&buckets);
    let is_sure =
        |(bucket, gap): (&Bucket, &f64)| gap + bucket.sides[1] > 0.0 || gap + bucket.sides[0] < 0.0;
    let sure: Vec<bool> = buckets.iter().zip(&gaps).map(is_sure).collect();
    let area = |k: usize| (gaps[k] * width + buckets[k].moment).abs();
    let mut integral: f64 = (0..count).filter(|&k| sure[k]).map(area).sum();

    let unsorted = places.iter().zip(masses).filter(|(place, _)| !sure[index(**place)]);
    let mut sorted: Vec<(i64, f64)> =
        unsorted.map(|(&place, &mass)| (sort_key(place), mass)).collect();
    sorted.sort_unstable_by_key(|entry| entry.0);
    for run in sorted.chunk_by(|a, b| index(from_sort_key(a.0)) == index(from_sort_key(b.0))) {
        let k = index(from_sort_key(run[0].0));
        let (mut gap, mut reached) = (gaps[k], edge(k));
        for &(key, mass) in run {
            integral += gap.abs() * (from_sort_key(key) - reached).abs();
            (gap, reached) = (gap + mass, from_sort_key(key));
        }
        integral += gaps[k + 1].abs() * (edge(k + 1) - reached).abs();
    }
    integral
}

/// Each gap is summed from the end with less mass, so that the rounding of the bulk is not carried
/// across the long way to a light outlier.
fn gaps_at_edges(buckets: &[Bucket]) -> Vec<f64> {
    let (mut gaps, mut passed, mut middle) = (vec![0.0; buckets.len() + 1], 0.0, 0);
    let net = |k: usize| buckets[k].sides[0] + buckets[k].sides[1];
    for (k, bucket) in buckets.iter().enumerate() {
        passed += bucket.sides[0] - bucket.sides[1];
        if passed <= 1.0 {
            (gaps[k + 1], middle) = (gaps[k] + net(k), k + 1);
        }
    }
    (middle + 1..buckets.len()).rev().for_each(|k| gaps[k] = gaps[k + 1] - net(k));
    gaps
}

/// An integer that orders like the number, and compares much faster.
fn sort_key(value: f64) -> i64 {
    flip(value.to_bits() as i64)
}

fn from_sort_key(key: i64) -> f64 {
    f64::from_bits(flip(key) as u64)
}

fn flip(bits: i64) -> i64 {
    bits ^ (((bits >> 63) as u64) >> 1) as i64
}
