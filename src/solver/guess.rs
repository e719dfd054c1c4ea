//! A first guess at the potential, from the clouds' means and covariances.

use faer::Mat;
use nalgebra::DMatrix;

use crate::numeric::{dot, matrix_function, zip_with};
use crate::{Points, Problem};

/// Beyond this dimension the covariances would cost more than they save.
const MAX_DIM: usize = 100;
/// Their eigenvalues take as long as a pass over this many times d³ pairs.
const PAIRS_EACH: usize = 8;
/// Up to this d³, they take only microseconds.
const FEW_ENTRIES: usize = 1000;

/// The potential of the bridge between the Gaussians that have the clouds' moments.
///
/// In any bridge ε∇log g(y) = E\[X | y\] − y. Between Gaussians that mean is m₀ + B(y − m₁), with
/// B = S₁^(−½)\[(S₁^½S₀S₁^½ + ε²/4)^½ − ε/2\]S₁^(−½). So with y′ = y − m₁,
/// ε·log g(y) = (m₀ − m₁)·y′ + ½y′ᵀ(B − I)y′.
#[derive(Clone, Debug, PartialEq)]
pub struct GaussianGuess {
    pub(crate) centre: Vec<f64>,
    /// m₀ − m₁.
    pub(crate) slope: Vec<f64>,
    /// B − I, row after row. It is empty, and taken as zero, in high dimension.
    pub(crate) curvature: Vec<f64>,
}

impl GaussianGuess {
    /// The guess for a kernel of the given variance.
    pub fn new(problem: &Problem, variance: f64) -> Self {
        Self::with(problem, variance, problem.dim() <= MAX_DIM)
    }

    /// Whether its eigenvalues take no longer than a pass.
    pub(super) fn is_curvature_affordable(problem: &Problem) -> bool {
        let (dim, pairs) =
            (problem.dim(), problem.source().points().len() * problem.target().points().len());
        dim <= MAX_DIM && dim.pow(3) <= (pairs / PAIRS_EACH).max(FEW_ENTRIES)
    }

    pub(super) fn with(problem: &Problem, variance: f64, is_curved: bool) -> Self {
        let (source, target, dim) = (problem.source(), problem.target(), problem.dim());
        let curvature = is_curved.then(|| {
            // In units of the variance nothing overflows, and a flat direction can be given a floor.
            let spread = target.covariance() / variance;
            let floor = 1e-9 * (1.0 + spread.trace());
            let [root, inverse_root] = [0.5, -0.5]
                .map(|power| matrix_function(&spread, |s| (s.max(0.0) + floor).powf(power)));
            let inner = &root * (source.covariance() / variance) * &root;
            let shrunk =
                matrix_function(&inner, |w| w.max(0.0) / ((w.max(0.0) + 0.25).sqrt() + 0.5));
            (&inverse_root * shrunk * &inverse_root - DMatrix::identity(dim, dim))
                .as_slice()
                .to_vec()
        });
        let centre = target.mean();
        Self {
            slope: zip_with(&source.mean(), &centre, |x, y| x - y),
            centre,
            curvature: curvature.unwrap_or_default(),
        }
    }

    /// The variance times log g at each point, up to a constant.
    pub fn values(&self, points: &Points) -> Vec<f64> {
        points.blocks_relative_to(&self.centre).flat_map(|offsets| self.at(&offsets)).collect()
    }

    fn at(&self, offsets: &Points) -> Vec<f64> {
        let mut values: Vec<f64> = offsets.rows().map(|y| dot(&self.slope, y)).collect();
        if !self.curvature.is_empty() {
            let dim = offsets.dim();
            let bent: Mat<f64> = faer::MatRef::from_row_major_slice(&self.curvature, dim, dim)
                * offsets.matrix().transpose();
            for (j, (value, y)) in values.iter_mut().zip(offsets.rows()).enumerate() {
                *value += dot(bent.col_as_slice(j), y) / 2.0;
            }
        }
        values
    }
}
