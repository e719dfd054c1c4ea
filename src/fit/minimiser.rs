//! The solver that each loss has.

use super::objective::{Member, Minimum, Objective};
use super::{gauss_newton, newton};
use crate::{Error, Loss, Result};

/// Minimises the risk over the normalised members of the class, from the normalised `start`.
///
/// It takes at most `budget` steps, and stops early once the residual is down to `resolution`.
/// `progress` hears of each step, and cancels by an error.
///
/// # Errors
/// Also for the semi-dual in a class with a ball, where it is not convex.
pub fn minimise(
    objective: Objective,
    start: Vec<f64>,
    resolution: f64,
    budget: usize,
    progress: &dyn Fn(usize, &Member) -> Result<()>,
) -> Result<Minimum> {
    match objective.loss {
        Loss::Dual if objective.class.bound().is_finite() => {
            Err(Error::setting("loss", "dual needs a class whose log g is linear"))
        }
        Loss::Dual => newton::minimise(objective, start, resolution, budget, progress),
        _ => gauss_newton::minimise(objective, start, resolution, budget, progress),
    }
}
