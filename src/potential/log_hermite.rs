//! Potentials whose log is a polynomial. Unlike a linear sum, they can span many decades.

use faer::MatRef;

use super::linear::{combine, map_with_row, tabulate};
use super::{LinearClass, Potential, Values};
use crate::hermite::PolynomialBasis;
use crate::numeric::{difference, dot, log_sum_exp};
use crate::{Points, Problem};

/// log g = Σ c_α h_α(W(y − m)).
#[derive(Clone, Debug, PartialEq)]
pub struct LogHermitePotential {
    /// The h_α.
    pub basis: PolynomialBasis,
    /// The c_α.
    pub coefficients: Vec<f64>,
}

impl LogHermitePotential {
    /// The polynomial at each point. Off the data it can take any value.
    pub fn log_values(&self, points: &Points) -> Vec<f64> {
        map_with_row(points, self.basis.size(), |point, row| {
            self.basis.fill(point, row);
            dot(row, &self.coefficients)
        })
    }
}

/// The polynomials of one degree in the whitened target coordinates.
pub struct LogHermiteClass {
    basis: PolynomialBasis,
    design: Points,
    log_weights: Vec<f64>,
}

impl LogHermiteClass {
    /// The class of the given degree.
    pub fn new(problem: &Problem, degree: usize) -> Self {
        let (basis, target) =
            (PolynomialBasis::whitened(problem.target(), degree), problem.target());
        let (design, _) =
            tabulate(target.points(), basis.size(), |point, row| basis.fill(point, row));
        Self { basis, design, log_weights: target.log_weights() }
    }
}

impl LinearClass for LogHermiteClass {
    fn design(&self) -> MatRef<'_, f64> {
        self.design.matrix()
    }

    fn values(&self, coefficients: &[f64]) -> Values {
        let count = self.design.len();
        Values {
            log_g: combine(&self.design, coefficients),
            slopes: vec![1.0; count],
            clipped: vec![false; count],
        }
    }

    fn normalised(&self, coefficients: &[f64]) -> Option<Vec<f64>> {
        let mut normalised = coefficients.to_vec();
        // The first polynomial is the constant 1.
        normalised[0] +=
            log_sum_exp(&difference(&self.log_weights, &combine(&self.design, coefficients)));
        normalised[0].is_finite().then_some(normalised)
    }

    fn linearised(&self, log_g: &[f64]) -> (Vec<f64>, Vec<f64>) {
        (vec![1.0; log_g.len()], log_g.to_vec())
    }

    fn potential(&self, coefficients: Vec<f64>) -> Potential {
        Potential::LogHermite(LogHermitePotential { basis: self.basis.clone(), coefficients })
    }
}
