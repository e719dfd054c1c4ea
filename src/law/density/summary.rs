//! All that the loss of one factor needs of its two clouds, however large they are.

use faer::Mat;

use super::basis::Basis;
use super::region::{Lattice, Region, deviations};
use crate::numeric::{dot, softmax, zip_with};
use crate::{Cloud, Points};

/// Both clouds gain this many points' worth of a wide Gaussian, which keeps the polynomials in check where there are
/// no data. A small cloud gains no more than its share of the second number.
const PSEUDO_POINTS: (f64, f64) = (5.0, 250.0);
/// That Gaussian's deviation on each side of each axis, over the cloud's reach there: twice a normal cloud's own. Were it
/// to lie further beyond the target than beyond the source, the outermost real starts would have to go there.
const PSEUDO_WIDTH: f64 = 0.6;
/// The cells that stand for the source while the degree is chosen, in one, two and three coordinates.
const COARSE: [usize; 3] = [96, 256, 384];
/// Those of the final fit, and the points of the target whose covariance is taken.
const FINE: usize = 4096;

pub(super) struct Summary {
    /// For the search, and for the final fit.
    pub coarse: Starts,
    pub fine: Starts,
    /// The means of the polynomials over the target.
    pub moments: Vec<f64>,
    /// The covariance of those means.
    pub target_noise: Mat<f64>,
    /// Σa² and Σb².
    pub squares: [f64; 2],
    /// The share of the pseudo-points.
    pub pseudo_share: f64,
}

/// Cells of the source, and then its pseudo-points.
pub(super) struct Starts {
    pub points: Points,
    pub weights: Vec<f64>,
    /// The weights of the cells alone.
    pub real: Vec<f64>,
    /// The sum of the squared weights in each cell, as if those did not depend on the place.
    pub noises: Vec<f64>,
}

impl Summary {
    /// For polynomials up to a `degree`.
    pub fn of([source, target]: &[Cloud; 2], region: &Region, degree: usize) -> Self {
        let squares = [source, target].map(|cloud| dot(cloud.weights(), cloud.weights()));
        let pseudo_share = PSEUDO_POINTS.0 / (squares[1].recip() + PSEUDO_POINTS.1);
        let (basis, (sample, noises)) = (Basis::new(&region.deviations, degree), sampled(target));
        let (fine, moments) = rayon::join(|| reduced(source, FINE), || basis.moments(target));
        let pseudo = pseudo_starts(source);
        let coarse = reduced(&fine, COARSE[source.points().dim() - 1]);
        Self {
            coarse: Starts::of(&coarse, (&pseudo, pseudo_share), squares[0]),
            fine: Starts::of(&fine, (&pseudo, pseudo_share), squares[0]),
            target_noise: basis.design(sample.points()).relative_to(&moments).gram(&noises),
            moments,
            squares,
            pseudo_share,
        }
    }

    /// About the error of a mean of unit variance, squared.
    pub fn noise(&self) -> f64 {
        self.squares[0] + self.squares[1]
    }
}

/// The weight of the target's pseudo-point at each node of a fit's lattice. Outside the region it is zero.
pub(super) fn pseudo_weights(region: &Region) -> Vec<f64> {
    let log = |node: &[f64]| {
        let squares = node
            .iter()
            .enumerate()
            .map(|(k, &u)| (u / (PSEUDO_WIDTH * region.reach(k, u))).powi(2));
        if region.holds(node) { -squares.sum::<f64>() / 2.0 } else { f64::NEG_INFINITY }
    };
    softmax(&Vec::from_iter(region.lattice(1.0).nodes().rows().map(log)))
}

/// Some points of a cloud, and the squared weights that they stand for.
fn sampled(cloud: &Cloud) -> (Cloud, Vec<f64>) {
    let sample = cloud.thinned(FINE, 0);
    let factor = dot(cloud.weights(), cloud.weights()) / dot(sample.weights(), sample.weights());
    let noises = sample.weights().iter().map(|weight| factor * weight * weight).collect();
    (sample, noises)
}

/// At most `count` cells, spread out so as to keep the cloud's variances.
fn reduced(cloud: &Cloud, count: usize) -> Cloud {
    if cloud.points().len() <= count {
        return cloud.clone();
    }
    let (cells, mean) = (cloud.landmarks(count, 0.0).cloud, cloud.mean());
    let spread = |it: &Cloud| {
        zip_with(&deviations(it, 0.0), &mean, |root, mean| (root * root - mean * mean).max(1e-300))
    };
    let factors =
        zip_with(&spread(cloud), &spread(&cells), |all, kept| (all / kept).sqrt().min(2.0));
    let mut points = cells.points().clone();
    for (value, k) in points.values_mut().iter_mut().zip((0..mean.len()).cycle()) {
        *value = mean[k] + factors[k] * (*value - mean[k]);
    }
    cells.moved_to(points)
}

impl Starts {
    /// Points of the `source` in place of cells, so that each has its own noise.
    pub fn sampled(source: &Cloud, pseudo_share: f64) -> Self {
        let (sample, noises) = sampled(source);
        Self { noises, ..Self::of(&sample, (&pseudo_starts(source), pseudo_share), 0.0) }
    }

    fn of(cloud: &Cloud, (pseudo, share): (&Cloud, f64), squares: f64) -> Self {
        let (mut points, real) = (cloud.points().clone(), cloud.weights());
        points.extend(pseudo.points());
        let weights = real
            .iter()
            .map(|a| a * (1.0 - share))
            .chain(pseudo.weights().iter().map(|it| it * share));
        Self {
            points,
            weights: weights.collect(),
            real: real.to_vec(),
            noises: real.iter().map(|a| a * squares).collect(),
        }
    }
}

/// The pseudo-points of a centred `source`.
fn pseudo_starts(source: &Cloud) -> Cloud {
    /// They lie this far apart, in their deviations, and so many steps from the centre at most.
    const STEPS: (f64, usize) = (0.7, 3);
    let (dim, extents) = (source.points().dim(), source.points().extents());
    let standard = Lattice::around_zero(&vec![STEPS.0; dim], &vec![STEPS.1; dim]).nodes();
    let near = Vec::from_iter(
        standard.rows().filter(|z| dot(z, z).sqrt() < STEPS.0 * (STEPS.1 as f64 + 0.25)),
    );
    let place = |(z, (low, high)): (&f64, &(f64, f64))| {
        PSEUDO_WIDTH * z.abs() * if *z < 0.0 { low } else { high }
    };
    let points = Points::computed(
        dim,
        near.iter().flat_map(|z| z.iter().zip(&extents).map(place)).collect(),
    );
    Cloud::from(points).reweighted(softmax(&Vec::from_iter(near.iter().map(|z| -dot(z, z) / 2.0))))
}
