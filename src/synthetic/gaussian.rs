//! The bridge between two Gaussians, in closed form.

use nalgebra::{DMatrix, DVector};

use crate::{Error, Points, Result};

/// A normal law with a positive definite covariance.
#[derive(Clone, Debug)]
pub struct Gaussian {
    mean: DVector<f64>,
    covariance: DMatrix<f64>,
}

impl Gaussian {
    /// N(`mean`, `covariance`), the matrix given row after row.
    ///
    /// # Errors
    /// Unless the covariance has the mean's dimension and is symmetric and positive definite.
    pub fn new(mean: &[f64], covariance: &[f64]) -> Result<Self> {
        let dim = mean.len();
        (covariance.len() == dim * dim)
            .then(|| DMatrix::from_row_slice(dim, dim, covariance))
            .filter(|matrix| *matrix == matrix.transpose() && matrix.clone().cholesky().is_some())
            .map(|covariance| Self { mean: DVector::from_row_slice(mean), covariance })
            .ok_or_else(|| {
                Error::Input(format!(
                    "a covariance must be {dim} × {dim}, symmetric and positive definite"
                ))
            })
    }

    /// The mean.
    pub fn mean(&self) -> &[f64] {
        self.mean.as_slice()
    }

    /// The covariance.
    pub fn covariance(&self) -> &DMatrix<f64> {
        &self.covariance
    }

    /// `count` independent draws.
    pub fn sample(&self, count: usize, seed: u64) -> Result<Points> {
        let dim = self.mean.len();
        let noise =
            DMatrix::from_column_slice(dim, count, super::normal(count, dim, seed)?.values());
        let mut points = power(&self.covariance, 0.5) * noise;
        points.column_iter_mut().for_each(|mut point| point += &self.mean);
        Points::new(dim, points.as_slice().to_vec())
    }

    /// The log of the density at `point`.
    pub fn log_density(&self, point: &[f64]) -> f64 {
        let offset = DVector::from_row_slice(point) - &self.mean;
        let log_volume = (&self.covariance * std::f64::consts::TAU).determinant().ln();
        -0.5 * (offset.dot(&(power(&self.covariance, -1.0) * &offset)) + log_volume)
    }
}

/// The Schrödinger bridge from N(m₀, S₀) to N(m₁, S₁), for unit noise on [0, T], so that ε = T.
#[derive(Clone, Debug)]
pub struct GaussianBridge {
    source: Gaussian,
    target: Gaussian,
    horizon: f64,
    cross_covariance: DMatrix<f64>,
    /// A = V⁻¹ − I/T, where V = S₁ − CᵀS₀⁻¹C.
    curvature: DMatrix<f64>,
    /// p = V⁻¹m₁ − m₀/T.
    tilt: DVector<f64>,
}

impl GaussianBridge {
    /// The bridge between two laws.
    ///
    /// # Panics
    /// If their dimensions differ.
    pub fn new(source: Gaussian, target: Gaussian, horizon: f64) -> Self {
        let identity = DMatrix::identity(source.mean.len(), source.mean.len());
        let (root, inverse_root) =
            (power(&source.covariance, 0.5), power(&source.covariance, -0.5));
        let inner = &root * &target.covariance * &root * 4.0 + &identity * horizon.powi(2);
        let cross = (&root * power(&inner, 0.5) * inverse_root - &identity * horizon) / 2.0;
        let explained = cross.transpose() * power(&source.covariance, -1.0) * &cross;
        let precision = power(&(&target.covariance - explained), -1.0);
        Self {
            tilt: &precision * &target.mean - &source.mean / horizon,
            curvature: precision - identity / horizon,
            cross_covariance: cross,
            source,
            target,
            horizon,
        }
    }

    /// C = Cov(X₀, X_T) = ½[S₀^½ (4S₀^½S₁S₀^½ + T²I)^½ S₀^(−½) − TI].
    pub fn cross_covariance(&self) -> &DMatrix<f64> {
        &self.cross_covariance
    }

    /// The mean and the covariance of the end of a path from `start`.
    pub fn end_moments(&self, start: &[f64]) -> (DVector<f64>, DMatrix<f64>) {
        let slope = self.cross_covariance.transpose() * power(&self.source.covariance, -1.0);
        let mean =
            &self.target.mean + &slope * (DVector::from_row_slice(start) - &self.source.mean);
        (mean, &self.target.covariance - slope * &self.cross_covariance)
    }

    /// log g*(y) = log ρ_T(y) + ½yᵀAy − pᵀy, up to a constant.
    pub fn log_potential(&self, point: &[f64]) -> f64 {
        let y = DVector::from_row_slice(point);
        self.target.log_density(point) + y.dot(&(&self.curvature * &y / 2.0 - &self.tilt))
    }

    /// (I + (T − t)A)⁻¹(p − Ax).
    pub fn drift(&self, point: &[f64], time: f64) -> Vec<f64> {
        let identity = DMatrix::identity(point.len(), point.len());
        let pull = &self.tilt - &self.curvature * DVector::from_row_slice(point);
        (power(&(identity + &self.curvature * (self.horizon - time)), -1.0) * pull)
            .as_slice()
            .to_vec()
    }

    /// The law at `time`. With s = t/T it has the mean (1 − s)m₀ + sm₁ and the covariance
    /// (1 − s)²S₀ + s²S₁ + s(1 − s)(C + Cᵀ + TI).
    pub fn marginal(&self, time: f64) -> Gaussian {
        let (s, cross) = (time / self.horizon, &self.cross_covariance);
        let noise = DMatrix::identity(cross.nrows(), cross.nrows()) * self.horizon;
        Gaussian {
            mean: &self.source.mean * (1.0 - s) + &self.target.mean * s,
            covariance: &self.source.covariance * (1.0 - s).powi(2)
                + &self.target.covariance * s.powi(2)
                + (cross + cross.transpose() + noise) * (s * (1.0 - s)),
        }
    }
}

/// A real power of a symmetric positive definite matrix.
fn power(matrix: &DMatrix<f64>, exponent: f64) -> DMatrix<f64> {
    crate::numeric::matrix_function(matrix, |value| value.powf(exponent))
}
