//! All that the loss of one factor needs of its two clouds, however large they are.

use faer::Mat;
use nalgebra::DMatrix;

use super::basis::Basis;
use super::region::{Lattice, Region, deviations};
use crate::cloud::Affine;
use crate::numeric::{dot, softmax, zip_with};
use crate::{Cloud, Points};

/// Both clouds gain this many points' worth of a Gaussian that is twice as wide, which keeps the polynomials in
/// check where there are no data. A small cloud gains no more than its share of the second number.
const PSEUDO_POINTS: (f64, f64) = (5.0, 250.0);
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
        let coarse = reduced(&fine, COARSE[source.points().dim() - 1]);
        Self {
            coarse: Starts::of(&coarse, squares[0], pseudo_share),
            fine: Starts::of(&fine, squares[0], pseudo_share),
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

/// The weights of the pseudo-points, given |z|² at each. Where heavy tails make the `radius` large, they spread wider.
pub(super) fn pseudo_weights(squares: impl Iterator<Item = f64>, radius: f64) -> Vec<f64> {
    let width = (radius / 4.0).max(2.0);
    softmax(&squares.map(|square| -square / (2.0 * width * width)).collect::<Vec<_>>())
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
        Self { noises, ..Self::of(&sample, 0.0, pseudo_share) }
    }

    fn of(cloud: &Cloud, squares: f64, pseudo_share: f64) -> Self {
        /// They lie this many deviations apart, and so many steps from the centre at most.
        const STEPS: (f64, usize) = (1.4, 3);
        let deviations = deviations(cloud, 0.0);
        let standard = Lattice::around_zero(
            &vec![STEPS.0; deviations.len()],
            &vec![STEPS.1; deviations.len()],
        )
        .nodes();
        let square = |&k: &usize| dot(standard.row(k), standard.row(k));
        let reach = STEPS.0 * (STEPS.1 as f64 + 0.25);
        let near = Vec::from_iter((0..standard.len()).filter(|k| square(k).sqrt() < reach));
        let mut points = cloud.points().clone();
        points.extend(
            &Affine::linear(DMatrix::from_diagonal(&deviations.into()))
                .apply(&standard.select(&near)),
        );
        let pseudo =
            pseudo_weights(near.iter().map(square), reach).into_iter().map(|it| it * pseudo_share);
        let weights = cloud.weights().iter().map(|a| a * (1.0 - pseudo_share)).chain(pseudo);
        Self {
            points,
            weights: weights.collect(),
            real: cloud.weights().to_vec(),
            noises: cloud.weights().iter().map(|a| a * squares).collect(),
        }
    }
}
