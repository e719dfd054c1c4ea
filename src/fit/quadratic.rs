//! Quadratic models of a risk, and their minimisers within the class's constraints.

use faer::linalg::matmul::matmul;
use faer::linalg::solvers::Solve;
use faer::linalg::triangular_inverse::invert_upper_triangular;
use faer::{Accum, Col, ColRef, Mat, MatMut, MatRef, Par, Side};
use rayon::prelude::*;

use crate::Points;
use crate::numeric::{dot, zip_with};
use crate::potential::LinearClass;

/// Rows of a tall matrix in one task. It is fixed, so the thread count never changes a sum.
const CHUNK: usize = 1024;
/// Whitening treats a move across the whole ball as changing log g by at least this much.
const RIDGE: f64 = 1e-7;
/// Without a ball, the change per unit of coefficient below which rounding would take over. A basis function that is
/// huge at some far point has a unit that is as much smaller, since that is where its terms must cancel.
const UNBOUNDED_RIDGE: f64 = 1e-10;
/// A singular value below this comes from the ridge alone.
const OPEN: f64 = 1.01 * UNBOUNDED_RIDGE;
/// Rounding may leave normalised coefficients this far outside the ball.
const BALL_SLACK: f64 = 1e-9;

/// Whether the coefficients satisfy Σc² ≤ B.
pub(super) fn in_ball(class: &dyn LinearClass, coefficients: &[f64]) -> bool {
    dot(coefficients, coefficients) <= class.bound() * (1.0 + BALL_SLACK)
}

/// Coordinates z, with δc = Tz, in which |z|² is the mean square change of log g.
///
/// On the samples the basis has a condition number of 10¹⁰ at degree 20, which this removes.
pub(super) struct Whitening {
    transform: Mat<f64>,
    /// TᵀT, if the class has a ball.
    ball_metric: Option<Mat<f64>>,
}

impl Whitening {
    /// T = R⁻¹, from the QR decomposition of diag(√b·slopes)·Φ with a ridge below it.
    pub fn new(class: &dyn LinearClass, slopes: &[f64], weights: &[f64]) -> Self {
        let (design, size, bound) = (class.design(), class.design().ncols(), class.bound());
        let scales = zip_with(slopes, weights, |slope, weight| slope * weight.sqrt());
        let chunk = CHUNK.max(4 * size);
        let ridge = if bound.is_finite() { RIDGE / bound.sqrt() } else { UNBOUNDED_RIDGE };
        let mut units = vec![1.0f64; size];
        for (row, scale) in design.row_iter().zip(&scales).filter(|_| bound.is_infinite()) {
            for (unit, value) in units.iter_mut().zip(row.iter()) {
                *unit = unit.min((scale * value).abs().recip());
            }
        }
        let factor = |(k, scales): (usize, &[f64])| {
            let entry = |j: usize, c: usize| match scales.get(j) {
                Some(scale) => scale * design[(k * chunk + j, c)] * units[c],
                None => f64::from(j - scales.len() == c) * ridge,
            };
            let ridge_rows = if k == 0 { size } else { 0 };
            Mat::from_fn(scales.len() + ridge_rows, size, entry).qr().thin_R().to_owned()
        };
        let mut factors: Vec<Mat<f64>> = scales.par_chunks(chunk).enumerate().map(factor).collect();
        if factors.len() > 1 {
            let rows: Vec<_> = factors.iter().flat_map(|factor| factor.row_iter()).collect();
            let stacked = Mat::from_fn(rows.len(), size, |row, column| rows[row][column]);
            factors = vec![stacked.qr().thin_R().to_owned()];
        }
        let mut transform = Mat::zeros(size, size);
        invert_upper_triangular(transform.as_mut(), factors[0].as_ref(), Par::Seq);
        if bound.is_infinite() && transform.norm_l2() * OPEN > 1.0 {
            transform = inverse_where_settled(factors[0].as_ref()).unwrap_or(transform);
        }
        let transform = ColRef::from_slice(&units).as_diagonal() * transform;
        Self {
            ball_metric: bound.is_finite().then(|| transform.transpose() * &transform),
            transform,
        }
    }

    /// diag(slopes)·ΦT: the change of log g along each whitened coordinate.
    pub fn directions(&self, design: MatRef<f64>, slopes: &[f64]) -> Points {
        let size = design.ncols();
        let mut directions = vec![0.0; slopes.len() * size];
        let chunks = directions.par_chunks_mut(CHUNK * size).zip(slopes.par_chunks(CHUNK));
        chunks.enumerate().for_each(|(k, (rows, slopes))| {
            let product = MatMut::from_row_major_slice_mut(rows, slopes.len(), size);
            let design = design.subrows(k * CHUNK, slopes.len());
            matmul(product, Accum::Replace, design, &self.transform, 1.0, Par::Seq);
            for (row, slope) in rows.chunks_exact_mut(size).zip(slopes) {
                row.iter_mut().for_each(|entry| *entry *= slope);
            }
        });
        Points::computed(size, directions)
    }

    /// c + Tz.
    pub fn moved(&self, coefficients: &[f64], step: &Col<f64>) -> Vec<f64> {
        (ColRef::from_slice(coefficients) + &self.transform * step).iter().copied().collect()
    }

    /// A gradient in c, as a gradient in z.
    pub fn pull_back(&self, gradient: &[f64]) -> Col<f64> {
        self.transform.transpose() * ColRef::from_slice(gradient)
    }
}

/// VΣ⁻¹ for R = UΣVᵀ, without the directions that the samples leave open, so that a fit is the one of
/// least norm. Rounding would move the coefficients along them by 10⁻¹⁶/ridge², unseen on the samples.
fn inverse_where_settled(factor: MatRef<f64>) -> Option<Mat<f64>> {
    let (svd, size) = (factor.svd().ok()?, factor.ncols());
    let inverse = |k: usize| if svd.S()[k] > OPEN { 1.0 / svd.S()[k] } else { 0.0 };
    Some(Mat::from_fn(size, size, |row, k| svd.V()[(row, k)] * inverse(k)))
}

/// Φᵀv.
pub(super) fn transposed_product(design: MatRef<f64>, vector: &[f64]) -> Vec<f64> {
    (design.transpose() * ColRef::from_slice(vector)).iter().copied().collect()
}

/// The model gradient·z + ½ zᵀHz of a risk near `coefficients`, on the plane normal·z = `offset`,
/// which is the normalisation to first order.
pub(super) struct Model<'a> {
    pub class: &'a dyn LinearClass,
    pub coefficients: &'a [f64],
    pub whitening: &'a Whitening,
    pub hessian: &'a Mat<f64>,
    pub gradient: Col<f64>,
    pub normal: Col<f64>,
    pub offset: f64,
}

/// Where a [`Model`] leads.
pub(super) struct Proposal {
    /// Normalised.
    pub coefficients: Vec<f64>,
    /// The fall in the risk that the model predicts.
    pub gain: f64,
}

impl Model<'_> {
    /// The minimiser of the model + ½ damping·|z|², aiming at Σc² ≤ `bound` after normalisation.
    pub fn propose(&self, damping: f64, bound: f64) -> Option<Proposal> {
        let (mut aim, mut proposal) = (bound, None);
        // Normalising pushes the coefficients outwards at second order, so aim inside by as much.
        for _ in 0..4 {
            let Some((step, moved)) = self.step(damping, aim) else { break };
            let Some(coefficients) = self.class.normalised(&moved) else { break };
            let norm = dot(&coefficients, &coefficients);
            let gain = -(self.gradient.transpose() * &step)
                - 0.5 * (step.transpose() * (self.hessian * &step));
            proposal = Some(Proposal { coefficients, gain });
            if norm <= bound * (1.0 + BALL_SLACK) {
                break;
            }
            aim = aim.min(dot(&moved, &moved)) * (bound / norm).powf(1.2);
        }
        proposal
    }

    /// The damped minimiser z subject to |c + Tz|² ≤ `bound`, and c + Tz. The ball's multiplier μ
    /// comes from Newton's method on 1/|c + Tz|, which is concave in μ, as for trust regions.
    fn step(&self, damping: f64, bound: f64) -> Option<(Col<f64>, Vec<f64>)> {
        let size = self.gradient.nrows();
        let damped = self.hessian + Mat::<f64>::identity(size, size) * damping;
        let outward = self.whitening.pull_back(self.coefficients);
        let mut multiplier = 0.0;
        for _ in 0..60 {
            let system =
                self.whitening.ball_metric.as_ref().map(|metric| &damped + metric * multiplier);
            let factor = system.as_ref().unwrap_or(&damped).llt(Side::Lower).ok()?;
            let across = factor.solve(&self.normal);
            let solve_on_plane = |right: Col<f64>, offset: f64| {
                let free = factor.solve(right);
                let shortfall = offset - self.normal.transpose() * &free;
                free + &across * (shortfall / (self.normal.transpose() * &across))
            };
            let step = solve_on_plane(-(&self.gradient + &outward * multiplier), self.offset);
            let moved = self.whitening.moved(self.coefficients, &step);
            let norm = dot(&moved, &moved);
            if norm <= bound {
                return Some((step, moved));
            }
            let outward = self.whitening.pull_back(&moved);
            let stiffness = outward.transpose() * solve_on_plane(outward.clone(), 0.0);
            multiplier += ((norm / bound).sqrt() * (1.0 + 1e-7) - 1.0) * norm / stiffness;
            if !multiplier.is_finite() || multiplier < 0.0 {
                break;
            }
        }
        None
    }
}
