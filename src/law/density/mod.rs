//! The end law itself as the exponential of a Hermite series. Its loss is convex, and paths end on new points.

mod basis;
mod conditional;
mod factor;
mod frame;
mod independence;
mod law;
mod learning;
mod newton;
mod objective;
mod region;
mod rotation;
mod search;
mod summary;
mod uncertainty;

use std::sync::Arc;

pub(crate) use factor::Factor;
use factor::Series;
pub(crate) use law::DensityLaw;
pub(crate) use learning::{DensityFit, MAX_DENSITY_DIMENSION, learn_density};
use nalgebra::{DMatrix, DVector};
pub(crate) use search::Search;
pub(crate) use uncertainty::Uncertainty;

use crate::cloud::{Affine, Support};
use crate::numeric::difference;

/// ν(y) = Π exp(Σ c_α h_α(z)), with a factor for each of some blocks of coordinates in an orthogonal frame.
///
/// The factors take u = R(y − m)/√ε, in which the kernel has unit variance, and z is u over its deviations. They are
/// fitted with each cloud on its own centre, which leaves the coupling as it is and divides ν by exp(u·w), where w
/// is the way between the centres.
#[derive(Clone, Debug, PartialEq)]
pub struct HermiteDensity {
    pub(crate) epsilon: f64,
    /// Of the source and of the target.
    pub(crate) centres: [Vec<f64>; 2],
    /// R, whose rows are the axes.
    pub(crate) frame: DMatrix<f64>,
    pub(crate) factors: Vec<Arc<Factor>>,
    /// Where the source lay.
    pub(crate) support: Option<Support>,
}

impl HermiteDensity {
    /// The highest degree of any factor.
    pub fn degree(&self) -> usize {
        self.factors.iter().map(|it| it.series.degree).fold(0, usize::max)
    }

    /// The number of coefficients.
    pub fn size(&self) -> usize {
        self.factors.iter().map(|it| it.series.coefficients.len()).sum()
    }

    /// From the source's points (0) or the target's (1) to u.
    fn to_units(&self, side: usize) -> Affine {
        let matrix = &self.frame / self.epsilon.sqrt();
        Affine { offset: -&matrix * DVector::from_row_slice(&self.centres[side]), matrix }
    }

    /// w.
    fn way(&self) -> DVector<f64> {
        &self.frame * DVector::from(difference(&self.centres[1], &self.centres[0]))
            / self.epsilon.sqrt()
    }

    /// The rows of W, for which z = W(y − m).
    pub(crate) fn whitening(&self) -> Vec<Vec<f64>> {
        let mut rows = vec![Vec::new(); self.frame.nrows()];
        for Series { axes, region, .. } in self.factors.iter().map(|it| &it.series) {
            for (&axis, deviation) in axes.iter().zip(&region.deviations) {
                let unit = deviation * self.epsilon.sqrt();
                rows[axis] = self.frame.row(axis).iter().map(|entry| entry / unit).collect();
            }
        }
        rows
    }

    /// Each α, over all the axes, and its c_α in log ν itself. They go factor by factor.
    pub(crate) fn terms(&self) -> Vec<(Vec<usize>, f64)> {
        let (way, mut terms) = (self.way(), Vec::new());
        for factor in &self.factors {
            let Series { axes, region, coefficients, .. } = &factor.series;
            for (k, (own, coefficient)) in
                factor.basis.indices().iter().zip(coefficients).enumerate()
            {
                let mut index = vec![0; way.len()];
                axes.iter().zip(own).for_each(|(&axis, &order)| index[axis] = order);
                // The first polynomials are the coordinates themselves.
                let tilt = axes.get(k).map_or(0.0, |&axis| way[axis] * region.deviations[k]);
                terms.push((index, coefficient + tilt));
            }
        }
        terms
    }
}
