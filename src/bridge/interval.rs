//! What any bridge spans.

use crate::solver::FixedPointGoal;
use crate::{Device, Error, Points, Problem, Result};

/// The error allowed in the log-probability of an endpoint. No feasible number of paths could show it.
pub(crate) const DRAW_ACCURACY: f64 = 1e-3;
/// The accuracy of a D that only weights draws, or stands in off the data.
pub(crate) const WEIGHT_ACCURACY: f64 = 1e-5;

/// Two clouds, the reference process between them, and where their sums run. It alone holds ε and τ.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Interval {
    pub problem: Problem,
    /// Under a linear process, the Brownian form of the problem, to which the end law belongs.
    whitened: Option<Problem>,
    pub device: Device,
    /// That of the fit, which is all that a large job needs.
    pub accuracy: f64,
}

impl Interval {
    pub fn new(problem: Problem, device: Device) -> Self {
        let whitened = problem.process().map(|_| problem.brownian().into_owned());
        Self { problem, whitened, device, accuracy: FixedPointGoal::default().accuracy() }
    }

    /// Takes note of the marginal error that the fit was to reach.
    pub fn set_tolerance(&mut self, tolerance: f64) {
        let usual = FixedPointGoal::default();
        self.accuracy = FixedPointGoal { aim: tolerance.min(usual.aim), ..usual }.accuracy();
    }

    pub fn brownian(&self) -> &Problem {
        self.whitened.as_ref().unwrap_or(&self.problem)
    }

    /// That of `problem`, of which this one's is the Brownian form.
    pub(super) fn set_process(&mut self, problem: &Problem) {
        if problem.process().is_some() {
            self.whitened = Some(std::mem::replace(&mut self.problem, problem.clone()));
        }
    }

    pub(super) fn reversed(&self) -> Self {
        let whitened = self.whitened.as_ref().map(Problem::swapped);
        Self { problem: self.problem.swapped(), whitened, ..*self }
    }

    /// Points of the source's space (0) or the target's (1), in the Brownian form of the problem.
    pub(super) fn whiten(&self, side: usize, points: &Points) -> Points {
        let linear = self.problem.reference().linear();
        linear.map_or_else(|| points.clone(), |linear| linear.whitening(1.0)[side].apply(points))
    }

    pub fn check_dimension(&self, points: &Points) -> Result<()> {
        match (points.dim(), self.problem.dim()) {
            (given, fitted) if given == fitted => Ok(()),
            (given, fitted) => Err(Error::Input(format!(
                "the points have {given} coordinates, but the bridge was fitted on {fitted}"
            ))),
        }
    }
}
