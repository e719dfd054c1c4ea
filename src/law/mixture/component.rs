//! One Gaussian of the mixture, in the units in which ε is 1 and each cloud is centred.

use std::borrow::Cow;

use faer::{Col, ColRef, Mat, MatRef, Side};
use fearless_simd::{Level, dispatch};

use crate::kernel::real::exp_in_place;

/// The term eᵃ·N(y; r, S) of v(y) = ν(y)·exp(−|y|²/2).
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Component {
    /// a.
    pub log_weight: f64,
    /// r, along the axes.
    pub centre: Col<f64>,
    /// The eigenvalues of S.
    pub variances: Col<f64>,
    /// Its eigenvectors, one to a column, unless it is diagonal.
    pub axes: Option<Mat<f64>>,
}

/// z ↦ `constant` + Σⱼ (`square`ⱼ·zⱼ + `linear`ⱼ)·zⱼ, for z along a component's axes.
pub(super) struct Quadratic {
    constant: f64,
    linear: Vec<f64>,
    square: Vec<f64>,
}

impl Component {
    /// From r and S, which is a single column if it is diagonal. `None` unless S is positive definite.
    pub fn new(centre: ColRef<f64>, covariance: MatRef<f64>) -> Option<Self> {
        let (variances, axes) = match covariance.ncols() {
            1 => (covariance.col(0).to_owned(), None),
            _ => {
                let eigen = covariance.self_adjoint_eigen(Side::Lower).ok()?;
                (eigen.S().column_vector().to_owned(), Some(eigen.U().to_owned()))
            }
        };
        let centre =
            axes.as_ref().map_or_else(|| centre.to_owned(), |axes| axes.transpose() * centre);
        let is_sound = variances.iter().all(|&variance| variance > 0.0) && centre.is_all_finite();
        is_sound.then_some(Self { log_weight: 0.0, centre, variances, axes })
    }

    /// This term times exp(−yᵀKy/2). It has S′ = (S⁻¹ + K)⁻¹, r′ = r − S′Kr, and
    /// a′ = a − ½ log det(I + SK) − ½rᵀKr′.
    pub(super) fn tilted(&self, curvature: MatRef<f64>) -> Self {
        let dim = self.variances.nrows();
        let axes = self.axes.clone().unwrap_or_else(|| Mat::identity(dim, dim));
        let (root, centre) = (
            Mat::from_fn(dim, dim, |i, j| axes[(i, j)] * self.variances[j].sqrt()),
            &axes * &self.centre,
        );
        let eigen = |matrix: Mat<f64>| {
            let eigen = matrix.self_adjoint_eigen(Side::Lower).expect("the matrix is finite");
            (eigen.S().column_vector().to_owned(), eigen.U().to_owned())
        };
        let (gains, turn) = eigen(root.transpose() * curvature * &root);
        let (turned, gain) = (root * turn, |j: usize| 1.0 + gains[j].max(0.0));
        let root = Mat::from_fn(dim, dim, |i, j| turned[(i, j)] / gain(j).sqrt());
        let (covariance, pull) = (&root * root.transpose(), curvature * &centre);
        let centre = centre - &covariance * &pull;
        let cost = (0..dim).map(|j| gain(j).ln()).sum::<f64>() + pull.transpose() * &centre;
        let (variances, axes) = eigen(covariance);
        Self {
            log_weight: self.log_weight - cost / 2.0,
            centre: axes.transpose() * centre,
            variances: Col::from_fn(dim, |j| variances[j].max(f64::MIN_POSITIVE)),
            axes: Some(axes),
        }
    }

    /// Points, one to a row, along its axes.
    pub fn rotated<'a>(&self, points: &'a Mat<f64>) -> Cow<'a, Mat<f64>> {
        self.axes.as_ref().map_or(Cow::Borrowed(points), |axes| Cow::Owned(points * axes))
    }

    pub fn rotated_back(&self, points: Mat<f64>) -> Mat<f64> {
        self.axes.as_ref().map(|axes| &points * axes.transpose()).unwrap_or(points)
    }

    /// Along each axis: r, S, and t = ρ + (1 − ρ)S, where the share ρ of the variance remains.
    fn along_axes(&self, remaining: f64) -> impl Iterator<Item = (f64, f64, f64)> {
        let pairs = self.centre.iter().zip(self.variances.iter());
        pairs.map(move |(&r, &s)| (r, s, remaining + (1.0 - remaining) * s))
    }

    /// The log of its share of h at z: a + Σ [(S − 1)z² + 2rz − (1 − ρ)r²]/2t − ½ log t.
    pub(super) fn log_share(&self, remaining: f64) -> Quadratic {
        let constant = |(r, _, t): (f64, f64, f64)| (1.0 - remaining) * r * r / t + t.ln();
        Quadratic {
            constant: self.log_weight - self.along_axes(remaining).map(constant).sum::<f64>() / 2.0,
            linear: self.along_axes(remaining).map(|(r, _, t)| r / t).collect(),
            square: self.along_axes(remaining).map(|(_, s, t)| (s - 1.0) / (2.0 * t)).collect(),
        }
    }

    /// The end of a path at z is N((Sz + ρr)/t, ρS/t). Along each axis: that slope, offset and deviation.
    pub fn end_law(&self, remaining: f64) -> impl Iterator<Item = (f64, f64, f64)> {
        self.along_axes(remaining)
            .map(move |(r, s, t)| (s / t, remaining * r / t, (remaining * s / t).sqrt()))
    }
}

impl Quadratic {
    #[inline(always)]
    fn fill(&self, points: &Mat<f64>, values: &mut [f64]) {
        values.fill(self.constant);
        for (j, (square, linear)) in self.square.iter().zip(&self.linear).enumerate() {
            values
                .iter_mut()
                .zip(points.col_as_slice(j))
                .for_each(|(value, z)| *value += (square * z + linear) * z);
        }
    }
}

/// The log of each component's share of h, for paths with the share `remaining` of the variance
/// ahead. With none ahead, h is ν, but for the factor (2π)^(d/2).
pub(super) struct LogShares<'a>(Vec<(&'a Component, Quadratic)>);

impl<'a> LogShares<'a> {
    pub fn new(components: &'a [Component], remaining: f64) -> Self {
        Self(
            components
                .iter()
                .map(|component| (component, component.log_share(remaining)))
                .collect(),
        )
    }

    /// A row for each point, and a column for each component.
    pub fn at(&self, points: &Mat<f64>) -> Mat<f64> {
        let mut logs = Mat::zeros(points.nrows(), self.0.len());
        for (k, (component, quadratic)) in self.0.iter().enumerate() {
            let rotated = component.rotated(points);
            dispatch!(Level::new(), _ => quadratic.fill(&rotated, logs.col_as_slice_mut(k)));
        }
        logs
    }
}

/// The softmax of each row of `logs`, with `shifts` added to its columns; and the log of each row's sum.
pub(super) fn softmax_rows(logs: &Mat<f64>, shifts: &[f64]) -> (Mat<f64>, Vec<f64>) {
    let (mut shares, mut tops, mut totals) =
        (logs.clone(), vec![f64::MIN; logs.nrows()], vec![0.0; logs.nrows()]);
    for (k, shift) in shifts.iter().enumerate() {
        tops.iter_mut()
            .zip(logs.col_as_slice(k))
            .for_each(|(top, log)| *top = if log + shift > *top { log + shift } else { *top });
    }
    for (k, shift) in shifts.iter().enumerate() {
        let column = shares.col_as_slice_mut(k);
        // The floor keeps products of shares clear of subnormal numbers, which are slow.
        column.iter_mut().zip(&tops).for_each(|(log, top)| *log = (*log + shift - top).max(-100.0));
        exp_in_place(column);
        totals.iter_mut().zip(column).for_each(|(total, share)| *total += *share);
    }
    for (top, total) in tops.iter_mut().zip(&mut totals) {
        (*top, *total) = (*top + total.ln(), total.recip());
    }
    for k in 0..shifts.len() {
        shares
            .col_as_slice_mut(k)
            .iter_mut()
            .zip(&totals)
            .for_each(|(share, scale)| *share *= scale);
    }
    (shares, tops)
}
