//! The sliced Wasserstein distance of appendix D.2.

use rayon::prelude::*;

use crate::numeric::dot;
use crate::{Cloud, Result, synthetic};

const DIRECTIONS: usize = 100;

pub(super) fn wasserstein(first: &Cloud, second: &Cloud, seed: u64) -> Result<f64> {
    let (dim, origin) = (first.points().dim(), first.mean());
    let centred = [first, second].map(|cloud| cloud.points().relative_to(&origin));
    let along = |direction: &[f64]| {
        let signed = centred.iter().zip([(first, 1.0), (second, -1.0)]).flat_map(
            |(points, (cloud, sign))| {
                points
                    .rows()
                    .zip(cloud.weights())
                    .map(move |(point, weight)| (sort_key(dot(point, direction)), sign * weight))
            },
        );
        let mut masses: Vec<(i64, f64)> = signed.collect();
        masses.sort_unstable_by_key(|mass| mass.0);
        // W1 on the line is the integral of the gap between the distribution functions.
        let (mut gap, mut integral) = (0.0, 0.0);
        for pair in masses.windows(2) {
            gap += pair[0].1;
            integral += gap.abs() * (from_sort_key(pair[1].0) - from_sort_key(pair[0].0));
        }
        integral / dot(direction, direction).sqrt()
    };
    let distances: Vec<f64> =
        synthetic::normal(DIRECTIONS, dim, seed)?.values().par_chunks(dim).map(along).collect();
    Ok(distances.iter().sum::<f64>() / DIRECTIONS as f64)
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
