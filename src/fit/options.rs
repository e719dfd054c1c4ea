//! What a caller may ask of a fit.

use super::Training;
use crate::error::{check_count, check_range};
use crate::hermite::basis_size;
use crate::operator::{FixedPointGoal, Loss};
use crate::potential::Class;
use crate::{Device, Error, Problem, Result};

/// The highest degree of a Hermite class.
pub const MAX_DEGREE: usize = 1000;
/// The most coefficients of a Hermite class.
pub const MAX_COEFFICIENTS: usize = 5000;
/// The most entries in a class's table of target points by coefficients: 1 GB of them.
const MAX_TABLE: usize = 1 << 27;
/// The most coordinates for a Hermite class, whose whitening is cubic in them.
pub(super) const MAX_HERMITE_DIMENSION: usize = 1000;

/// The settings of a fit. The defaults suit real data.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FitOptions {
    /// The class of potential.
    pub potential: Class,
    /// The marginal error to reach. By default it is 0.01, and `sinkhorn` goes on towards 0.001.
    pub tolerance: Option<f64>,
    /// The budget of the fixed point, and of each minimisation. By default it is 10,000.
    pub max_iterations: Option<usize>,
    /// By default, the lowest that meets the tolerance. With a given degree the best fit in the class
    /// is a success, and [`Report::meets_tolerance`](super::Report::meets_tolerance) tells how good.
    pub degree: Option<usize>,
    /// The loss whose risk is minimised.
    pub loss: Loss,
    /// The B of Gₙ(B). By default, one that the fixed point is known to satisfy.
    pub coefficient_bound: Option<f64>,
    /// The network of `mlp` and its training. Its best fit is a success, as with a given degree.
    pub training: Option<Training>,
    /// Where the sums run.
    pub device: Device,
}

impl FitOptions {
    /// The defaults, with the class given.
    pub fn with(potential: Class) -> Self {
        Self { potential, ..Self::default() }
    }

    /// What the fixed point must reach, and what it aims at.
    pub(super) fn goal(&self) -> FixedPointGoal {
        let default = FixedPointGoal::default();
        let tolerance = self.tolerance.unwrap_or(default.tolerance);
        // A class that starts from the fixed point needs it to be well within the tolerance.
        let is_the_result = self.potential == Class::Sinkhorn && self.tolerance.is_some();
        FixedPointGoal {
            tolerance,
            aim: if is_the_result { tolerance } else { tolerance / 10.0 },
            budget: self.max_iterations.unwrap_or(default.budget),
        }
    }

    pub(super) fn check(&self, problem: &Problem) -> Result<()> {
        let goal = self.goal();
        check_range("tolerance", goal.tolerance, 1e-12..=1.0)?;
        check_count("max-iterations", goal.budget, 1_000_000_000)?;
        match (self.potential, self.training, self.loss) {
            (Class::Mlp, _, Loss::Squared) => {
                return Err(Error::setting("loss", "mlp is trained on the log loss"));
            }
            (Class::Mlp, training, _) => training.unwrap_or_default().check(problem)?,
            (_, Some(_), _) => {
                return Err(Error::setting(
                    "potential",
                    "only mlp has a width, depth, batch, learning rate and steps",
                ));
            }
            _ => {}
        }
        let is_sinkhorn = matches!(self.potential, Class::Auto | Class::Sinkhorn)
            && self.degree.is_none()
            && self.coefficient_bound.is_none();
        if !problem.is_balanced() && !is_sinkhorn {
            return Err(Error::setting(
                "unbalanced",
                "needs the sinkhorn potential, which has no degree or bound",
            ));
        }
        if let Some(bound) = self.coefficient_bound {
            check_range("coefficient-bound", bound, 1e-300..=1e300)?;
            if !matches!(self.potential, Class::Auto | Class::Hermite) {
                return Err(Error::setting(
                    "coefficient-bound",
                    format!("belongs to hermite, not to {}", self.potential),
                ));
            }
        }
        let is_hermite =
            matches!(self.potential, Class::Hermite | Class::LogHermite) || self.degree.is_some();
        if is_hermite && problem.dim() > MAX_HERMITE_DIMENSION {
            let reason = format!(
                "the Hermite classes take at most {MAX_HERMITE_DIMENSION} coordinates; use sinkhorn"
            );
            return Err(Error::setting("potential", reason));
        }
        let Some(degree) = self.degree else { return Ok(()) };
        if !matches!(self.potential, Class::Auto | Class::Hermite | Class::LogHermite) {
            return Err(Error::setting("degree", format!("{} has no degree", self.potential)));
        }
        let highest = highest_degree(problem, MAX_COEFFICIENTS, MAX_TABLE);
        if degree > highest {
            let (points, dim) = (problem.target().points().len(), problem.dim());
            let reason = format!(
                "is at most {highest} for {points} points in {dim} dimensions, but is {degree}"
            );
            return Err(Error::setting("degree", reason));
        }
        Ok(())
    }

    /// The highest degree that the search may try.
    pub(super) fn search_limit(&self, problem: &Problem) -> usize {
        match self.potential {
            // Beyond a fifth of the points a class is no summary of them, and sinkhorn is cheaper.
            Class::Auto => {
                highest_degree(problem, (problem.target().points().len() / 5).min(1000), 1 << 23)
            }
            _ => highest_degree(problem, 2000, MAX_TABLE),
        }
    }
}

fn highest_degree(problem: &Problem, coefficients: usize, table: usize) -> usize {
    let most = coefficients.min(table / problem.target().points().len());
    (1..=MAX_DEGREE).take_while(|&degree| basis_size(problem.dim(), degree) <= most).count()
}
