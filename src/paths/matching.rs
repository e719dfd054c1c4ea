//! The matched interpolation: a linear map that gives the cloud between snapshots its spread back.
//!
//! A large ε pairs points loosely, and the midpoints of loose pairs crowd together: independent pairs
//! leave half of the variance. The map restores the covariance that the same paths would have if their
//! points were paired as tightly as Gaussians can be. For straight paths that is the Bures geodesic.
//!
//! What ε takes is at most the variance of the bridge's own noise. A loss far beyond that is due to the
//! clouds' shapes, as when a few far points rule a covariance, and is not restored.

use std::ops::Range;

use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::bridge::{Bridge, Moments, block_product, deviations};
use crate::diffusion::Reference;
use crate::numeric::{add_scaled, matrix_function};
use crate::{Cloud, Points, Result};

/// As a share of the total variance, what each direction is given, so that a flat cloud has an inverse.
const RIDGE: f64 = 1e-12;
/// The same, as a share of each column's own variance. With fewer points than columns, it keeps the
/// map near the identity in the directions that the points hardly span.
const COLUMN_RIDGE: f64 = 1e-3;
/// The most variance that is restored, over that of the bridge's noise. Paths between types crowd
/// together too, by somewhat more than ε explains.
const MOST_RESTORED: f64 = 8.0;
/// Paths that a process has contracted by more than this factor are mostly rounding.
const MOST_CONTRACTION: f64 = 1e-6;
/// The most that a map stretches or shrinks. Independent pairs need only √2.
const MOST_STRETCH: f64 = 2.0;

/// One interval, in the direction of travel.
pub(super) struct Link {
    reference: Reference,
    means: [Vec<f64>; 2],
    blocks: Vec<Pairing>,
}

/// In one block of columns, X = R₀z₀ and Y = R₁z₁ for standard z, and Cov(z₀, z₁) = K.
struct Pairing {
    roots: [DMatrix<f64>; 2],
    /// K under the plan, and under optimal transport between Gaussians.
    correlations: [DMatrix<f64>; 2],
}

impl Link {
    pub fn of(bridge: &Bridge) -> Result<Self> {
        let (moments, reference) = (bridge.moments()?, bridge.problem().reference().clone());
        let whitening = reference.linear().map(|linear| linear.whitening(1.0));
        let pairing = |[start, end, cross]: &[DMatrix<f64>; 3]| {
            let ridge = ridge(start, end);
            let roots = [start, end].map(|it| power(it, ridge, 0.5));
            let loose = power(start, ridge, -0.5) * cross * power(end, ridge, -0.5);
            let overlap = match &whitening {
                Some([u, v]) => (&u.matrix * &roots[0]).transpose() * &v.matrix * &roots[1],
                None => &roots[0] * &roots[1],
            };
            let correlations = [
                with_singular_values(loose, |value| value.min(1.0)),
                with_singular_values(overlap, |_| 1.0),
            ];
            Pairing { roots, correlations }
        };
        let blocks = moments.blocks.par_iter().map(pairing).collect();
        Ok(Self { reference, means: moments.means.clone(), blocks })
    }
}

/// x ↦ centre + M(x − centre), with M in blocks.
pub(super) struct Stretch {
    centre: Vec<f64>,
    /// Each block, column after column, one after the other.
    entries: Vec<f64>,
}

impl Stretch {
    /// The map for paths that have the share `remaining` of `links[own]` ahead, and to which `bend`
    /// adds multiples of their points at the snapshots. `undo` gives its inverse.
    pub fn new(
        links: &[Link],
        (own, remaining): (usize, f64),
        bend: &[(usize, f64)],
        undo: bool,
    ) -> Self {
        let (step, dim) =
            (links[own].reference.bridge_step(1.0, remaining), links[own].means[0].len());
        let mut weights = vec![0.0; links.len() + 1];
        bend.iter().for_each(|&(snapshot, weight)| weights[snapshot] += weight);
        // The interval that holds a snapshot, and the snapshot's side of it, as seen from `own`.
        let place =
            |snapshot: usize| if snapshot > own { (snapshot - 1, 1) } else { (snapshot, 0) };

        let [mut centre, end] = links[own].means.clone().map(|mean| Points::computed(dim, mean));
        step.take(&mut centre, &end, None);
        for (snapshot, &weight) in weights.iter().enumerate() {
            let (link, side) = place(snapshot);
            add_scaled(centre.values_mut(), weight, &links[link].means[side]);
        }
        // Noise in an interval moves the point by the weight of all the snapshots that come after it.
        let (mut after, mut noise) = (1.0, 0.0);
        for (k, link) in links.iter().enumerate() {
            let straight = [remaining, 1.0 - remaining].get(k.wrapping_sub(own)).copied();
            after -= weights[k] + straight.unwrap_or(0.0);
            noise += link.reference.diffusion().epsilon() * f64::abs(after * (1.0 - after));
        }
        let block = |(block, columns): (usize, Range<usize>)| {
            let (width, slopes) = (columns.len(), step.slopes(columns.len()));
            let term = |snapshot: usize| {
                let (link, side) = place(snapshot);
                let root = &links[link].blocks[block].roots[side];
                let bent = root * weights[snapshot];
                if link == own { bent + &slopes[side] * root } else { bent }
            };
            // The points at the snapshots are taken as a Markov chain. `carried` is the sum so far
            // in terms of the latest z, and `settled` the variance that this z does not explain.
            let covariance = |kind: usize| {
                let (mut carried, mut settled) = (term(0), DMatrix::zeros(width, width));
                for (k, link) in links.iter().enumerate() {
                    let explained = &carried * &link.blocks[block].correlations[kind];
                    settled += &carried * carried.transpose() - &explained * explained.transpose();
                    carried = explained + term(k + 1);
                }
                settled + &carried * carried.transpose()
            };
            let loose = covariance(0);
            let most = MOST_RESTORED * noise;
            let tight =
                &loose + matrix_function(&(covariance(1) - &loose), |it| it.clamp(-most, most));
            let map = match undo {
                false => expansion(&slopes, 1) * gaussian_transport(&loose, &tight),
                true => gaussian_transport(&tight, &loose) * expansion(&slopes, -1),
            };
            map.data.into()
        };
        let blocks: Vec<Vec<f64>> =
            Moments::columns(dim).into_par_iter().enumerate().map(block).collect();
        Self { centre: centre.into_values(), entries: blocks.concat() }
    }

    /// The map that keeps the mean of `from`, and gives it the covariance of `to`.
    pub fn between(from: &Cloud, to: &Cloud) -> Self {
        let [source, target] = [from, to].map(deviations);
        let block = |columns: Range<usize>| {
            let [from, to] = [&source, &target].map(|it| block_product(it, it, columns.clone()));
            gaussian_transport(&from, &to).data.into()
        };
        let blocks: Vec<Vec<f64>> =
            Moments::columns(source.dim()).into_par_iter().map(block).collect();
        Self { centre: from.mean(), entries: blocks.concat() }
    }

    pub fn apply(&self, points: &mut Points) {
        let (dim, blocks) = (points.dim(), Moments::columns(points.dim()));
        let stretch = |point: &mut [f64], offsets: &mut Vec<f64>| {
            offsets.clear();
            offsets.extend(point.iter().zip(&self.centre).map(|(x, centre)| x - centre));
            point.copy_from_slice(&self.centre);
            let mut entries = &self.entries[..];
            for block in &blocks {
                for &offset in &offsets[block.clone()] {
                    let column = entries.split_off(..block.len()).unwrap_or_default();
                    add_scaled(&mut point[block.clone()], offset, column);
                }
            }
        };
        let rows = points.values_mut().par_chunks_mut(dim).with_min_len(4096usize.div_ceil(dim));
        rows.for_each_init(Vec::new, |offsets, point| stretch(point, offsets));
    }
}

/// A drift that contracts draws the mean paths Px + Ry together, and only noise could part them again.
/// In its place, this scales each direction up until |P| + |R| is 1, as it is for straight paths.
fn expansion(slopes: &[DMatrix<f64>; 2], exponent: i32) -> DMatrix<f64> {
    let total: DMatrix<f64> = slopes.iter().map(|it| power(&(it * it.transpose()), 0.0, 0.5)).sum();
    matrix_function(&total, |it| it.clamp(MOST_CONTRACTION, 1.0).powi(-exponent))
}

fn ridge(first: &DMatrix<f64>, second: &DMatrix<f64>) -> f64 {
    (RIDGE * (first.trace() + second.trace())).max(1e-150)
}

fn power(covariance: &DMatrix<f64>, ridge: f64, exponent: f64) -> DMatrix<f64> {
    matrix_function(covariance, |value| (value.max(0.0) + ridge).powf(exponent))
}

fn with_singular_values(matrix: DMatrix<f64>, change: impl Fn(f64) -> f64) -> DMatrix<f64> {
    let mut svd = matrix.svd_unordered(true, true);
    svd.singular_values.apply(|value| *value = change(*value));
    svd.recompose().expect("both factors were asked for")
}

/// The optimal map from N(0, S) to N(0, T): T^½·U·S^(−½), where U is the rotation nearest to T^½S^½.
fn gaussian_transport(from: &DMatrix<f64>, to: &DMatrix<f64>) -> DMatrix<f64> {
    let own = DMatrix::from_diagonal(&((from + to).diagonal() * (COLUMN_RIDGE / 2.0)));
    let (ridge, from, to) = (ridge(from, to), from + &own, to + &own);
    let root = power(&to, ridge, 0.5);
    let rotation = with_singular_values(&root * power(&from, ridge, 0.5), |_| 1.0);
    let map = root * rotation * power(&from, ridge, -0.5);
    matrix_function(&map.symmetric_part(), |it| it.clamp(1.0 / MOST_STRETCH, MOST_STRETCH))
}
