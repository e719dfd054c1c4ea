//! Tensor-product bases, placed on the data.

use rayon::prelude::*;

use super::MultiIndices;
use super::functions::{fill_bump, fill_functions, fill_polynomials};
use crate::Cloud;
use crate::numeric::{add_scaled, dot, zip_with};

/// The orthonormal basis s^(−d/2) ψ_α((y − m)/s) of Remark C.4, with centre m and width s.
#[derive(Clone, Debug, PartialEq)]
pub struct FunctionBasis {
    pub(crate) centre: Vec<f64>,
    pub(crate) width: f64,
    indices: MultiIndices,
}

impl FunctionBasis {
    /// The functions of total degree at most `degree`.
    pub fn new(centre: Vec<f64>, width: f64, degree: usize) -> Self {
        Self { indices: MultiIndices::new(centre.len(), degree), centre, width }
    }

    /// The multi-index of each function.
    pub fn indices(&self) -> &MultiIndices {
        &self.indices
    }

    /// The number of functions.
    pub fn size(&self) -> usize {
        self.indices.as_slice().len()
    }

    /// Fills `row` so that the functions' values at `point` are row·exp(result).
    pub fn fill(&self, point: &[f64], row: &mut [f64]) -> f64 {
        self.indices.fill_products(row, |axis, table| {
            fill_functions((point[axis] - self.centre[axis]) / self.width, table)
                - self.width.ln() / 2.0
        })
    }

    /// The coefficients of Σᵢ wᵢ N(xᵢ, s²I), in units of (4πs²)^(−d/4), which is one bump's norm.
    ///
    /// With u = (x − m)/s, a bump's are exp(−|u|²/4)(u/√2)^α/√α!, the Taylor coefficients of (C.18).
    pub fn project_mixture(&self, mixture: &Cloud) -> Vec<f64> {
        /// The points in one task. It is fixed, so the thread count never changes a sum.
        const TASK: usize = 512;
        let project = |(points, weights): (&[f64], &[f64])| {
            let (mut coefficients, mut bump) = (vec![0.0; self.size()], vec![0.0; self.size()]);
            for (point, &weight) in points.chunks(self.centre.len()).zip(weights) {
                self.indices.fill_products(&mut bump, |axis, table| {
                    fill_bump((point[axis] - self.centre[axis]) / self.width, table);
                    0.0
                });
                add_scaled(&mut coefficients, weight, &bump);
            }
            coefficients
        };
        let points = mixture.points().values().par_chunks(TASK * self.centre.len());
        let parts: Vec<_> = points.zip(mixture.weights().par_chunks(TASK)).map(project).collect();
        parts.iter().fold(vec![0.0; self.size()], |sum, part| zip_with(&sum, part, |a, b| a + b))
    }
}

/// The polynomials h_α(W(y − m)) that are orthonormal under the Gaussian with a cloud's moments.
#[derive(Clone, Debug, PartialEq)]
pub struct PolynomialBasis {
    pub(crate) centre: Vec<f64>,
    /// The rows of W: one for each direction in which the cloud has spread.
    pub(crate) whitening: Vec<Vec<f64>>,
    indices: MultiIndices,
}

impl PolynomialBasis {
    /// The polynomials of total degree at most `degree` in the whitened coordinates of `cloud`.
    pub fn whitened(cloud: &Cloud, degree: usize) -> Self {
        let eigen = cloud.covariance().symmetric_eigen();
        let rounding = 1e-14 * eigen.eigenvalues.max();
        let whitening = (eigen.eigenvectors.column_iter().zip(&eigen.eigenvalues))
            .filter(|&(_, &variance)| variance > rounding.max(0.0))
            .map(|(axis, variance)| axis.iter().map(|entry| entry / variance.sqrt()).collect());
        Self::new(cloud.mean(), whitening.collect(), degree)
    }

    pub(crate) fn new(centre: Vec<f64>, whitening: Vec<Vec<f64>>, degree: usize) -> Self {
        Self { indices: MultiIndices::new(whitening.len(), degree), centre, whitening }
    }

    /// The multi-index of each polynomial.
    pub fn indices(&self) -> &MultiIndices {
        &self.indices
    }

    /// The number of polynomials.
    pub fn size(&self) -> usize {
        self.indices.as_slice().len()
    }

    /// Fills `row` with the polynomials' values at `point`. Far from the cloud they may overflow.
    pub fn fill(&self, point: &[f64], row: &mut [f64]) {
        let offset = zip_with(point, &self.centre, |y, m| y - m);
        let fill_axis = |axis: usize, table: &mut [f64]| {
            fill_polynomials(dot(&self.whitening[axis], &offset), table)
        };
        let scale = self.indices.fill_products(row, fill_axis).exp();
        row.iter_mut().for_each(|entry| *entry *= scale);
    }
}
