//! A bridge whose paths end on the target's own points.

use std::sync::{Arc, OnceLock};

use nalgebra::{DMatrix, DVector};

use super::interval::Interval;
use super::learned::Learned;
use crate::kernel::{Compute, Kernel};
use crate::law::Atoms;
use crate::numeric::{softmax, squared_distance};
use crate::operator::{Operator, Transform, log_normaliser};
use crate::potential::{Potential, SinkhornPotential};
use crate::{Cloud, Device, Error, Points, Problem, Result};

/// The pairs from which sums in full precision would take a good part of a second.
const LARGE_JOB: usize = 250_000_000;

/// A coupling of the fitted points: from x, a path ends at Yⱼ with probability ∝ bⱼ q(x, Yⱼ)/g(Yⱼ).
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub(crate) interval: Interval,
    pub(super) potential: Potential,
    pub(super) log_g: Vec<f64>,
    pub(super) kept: Kept,
}

/// Work that a plan need not do twice. It is no part of the plan's value.
#[derive(Clone, Default)]
pub(super) struct Kept {
    /// The fit's own sums from the source to the target, if they are worth keeping. They serve only draws,
    /// since their last digits differ from those of a saved model's.
    fitted: Option<Arc<Kernel>>,
    pub log_h_at_source: Arc<OnceLock<Vec<f64>>>,
    /// The same plan at the marginal errors 1, ½, ¼ and so on.
    pub converged: Arc<[OnceLock<Box<Plan>>; 32]>,
    for_new_starts: Arc<[ForNewStarts; 2]>,
}

/// In one direction: whether a mixture serves new starts better than the plan does, and that mixture.
#[derive(Default)]
pub(crate) struct ForNewStarts {
    pub is_better: OnceLock<bool>,
    pub mixture: OnceLock<Learned>,
}

impl PartialEq for Kept {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl std::fmt::Debug for Kept {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("Kept")
    }
}

impl Plan {
    /// `log_g` holds the potential's values on the target.
    pub(crate) fn new(interval: Interval, potential: Potential, log_g: Vec<f64>) -> Self {
        Self { interval, potential, log_g, kept: Kept::default() }
    }

    /// That of a potential that was fitted with `operator`.
    pub(crate) fn fitted(operator: &Operator, potential: Potential, log_g: Vec<f64>) -> Self {
        Self::new(Interval::new(operator.problem().clone(), Device::Auto), potential, log_g)
    }

    /// One step of Sinkhorn's iteration from `transform`: a g that is defined everywhere, and no worse.
    pub(crate) fn after_step(operator: &Operator, transform: &Transform) -> Self {
        let mut log_sums = transform.log_c.clone();
        operator.add_log_growth(&mut log_sums, 1.0, &transform.log_g);
        let fitted = operator.forward.is_worth_keeping().then(|| operator.forward.clone());
        let interval = Interval::new(operator.problem().clone(), Device::Auto);
        Self {
            kept: Kept { fitted, ..Kept::default() },
            ..Self::of_sums(interval, &transform.log_d_clipped, &log_sums)
        }
    }

    /// The plan whose g is a multiple of (Σᵢ aᵢ q(Xᵢ, ·)/divisorᵢ)^τ, given that sum on the target.
    pub(super) fn of_sums(interval: Interval, log_divisors: &[f64], log_sums: &[f64]) -> Self {
        let (problem, power) = (interval.brownian(), interval.problem.relaxation().target);
        let log_g: Vec<f64> = log_sums.iter().map(|log| power * log).collect();
        let shift = log_normaliser(problem.target(), &log_g);
        let log_divisors: Vec<f64> = log_divisors.iter().map(|log| log - shift / power).collect();
        let potential = Potential::Sinkhorn(SinkhornPotential::new(problem, &log_divisors));
        Self::new(interval, potential, log_g.iter().map(|log| log + shift).collect())
    }

    /// The same plan, with its sums on `device`.
    pub(crate) fn on(mut self, device: Device) -> Self {
        self.interval.device = device;
        self
    }

    pub(crate) fn for_new_starts(&self, reverse: bool) -> &ForNewStarts {
        &self.kept.for_new_starts[usize::from(reverse)]
    }

    /// The clouds and the process that were fitted.
    pub fn problem(&self) -> &Problem {
        &self.interval.problem
    }

    /// The potential, as a member of its class, on the [Brownian form](Problem::brownian) of the problem.
    pub fn potential(&self) -> &Potential {
        &self.potential
    }

    /// log g at each point of the fitted target.
    pub fn target_log_potential(&self) -> &[f64] {
        &self.log_g
    }

    /// log g at any points, scaled so that the mean of 1/g over the fitted target is 1.
    ///
    /// This is the fitted function itself. Off the data, a polynomial or a network can take any value.
    ///
    /// # Errors
    /// If the dimensions differ, or the value at a point is beyond an `f64`.
    pub fn log_potential(&self, points: &Points) -> Result<Vec<f64>> {
        self.interval.check_dimension(points)?;
        let points = &self.interval.whiten(1, points);
        let log_g =
            self.potential.log_values(self.interval.device, self.interval.brownian(), points)?;
        match log_g.iter().position(|log| !log.is_finite()) {
            Some(row) => Err(Error::Input(format!(
                "row {}: the {} potential overflows this far from the fitted points",
                row + 1,
                self.potential.class()
            ))),
            None => Ok(log_g),
        }
    }

    /// The mean and the covariance of the end of a path from one point.
    pub(super) fn end_moments(&self, start: &Points) -> Result<(DVector<f64>, DMatrix<f64>)> {
        let (start, target, epsilon) = (
            self.interval.whiten(0, start),
            self.interval.brownian().target(),
            self.interval.brownian().epsilon(),
        );
        let terms = target.points().rows().zip(target.weights()).zip(&self.log_g);
        let logs = terms
            .map(|((y, b), g)| b.ln() - g - squared_distance(start.values(), y) / (2.0 * epsilon));
        let ends = Cloud::weighted(
            self.problem().target().points().clone(),
            &softmax(&logs.collect::<Vec<_>>()),
        )?;
        Ok((ends.mean().into(), ends.covariance()))
    }

    /// Its end law, for about `queries` points, `passes` times over. A large job is no more accurate than the fit.
    pub(super) fn atoms(&self, accuracy: f64, queries: usize, passes: usize) -> Atoms {
        let pairs = queries.saturating_mul(self.log_g.len());
        let accuracy =
            if pairs < LARGE_JOB { accuracy } else { accuracy.max(self.interval.accuracy) };
        let device = self.interval.device.for_job(pairs, self.problem().dim(), passes);
        let fitted = self.kept.fitted.clone().filter(|_| device != Device::Cuda);
        let problems = [self.problem(), self.interval.brownian()];
        Atoms::new(problems, &self.log_g, fitted, Compute { accuracy, device })
    }
}
