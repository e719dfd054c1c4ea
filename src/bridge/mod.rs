//! The fitted bridge: its potential, its drift and its paths.

mod reference;
mod sampler;
mod steps;

use std::collections::HashSet;

pub use reference::ReferenceFit;
pub use sampler::{Method, Paths, Sampler, Sampling};

use crate::error::check_range;
use crate::kernel::Kernel;
use crate::numeric::zip_with;
use crate::operator::{Operator, divided, log_normaliser};
use crate::potential::{Potential, SinkhornPotential};
use crate::{Error, Points, Problem, Result, Schedule};

/// A Schrödinger bridge between two clouds.
///
/// A path that starts at x ends at the target point Yⱼ with probability ∝ bⱼ q(x, Yⱼ)/g(Yⱼ), and
/// is a Brownian bridge on the way.
#[derive(Clone, Debug, PartialEq)]
pub struct Bridge {
    problem: Problem,
    potential: Potential,
    log_g: Vec<f64>,
}

impl Bridge {
    /// `log_g` holds the potential's values on the target.
    pub(crate) fn new(problem: Problem, potential: Potential, log_g: Vec<f64>) -> Self {
        Self { problem, potential, log_g }
    }

    /// The bridge of any potential, given by log g at each target point and extended by C\[g\].
    ///
    /// # Errors
    /// Unless there is one finite value for each target point.
    pub fn from_log_potential(problem: Problem, log_g: Vec<f64>) -> Result<Self> {
        if log_g.len() != problem.target().points().len()
            || !log_g.iter().all(|log| log.is_finite())
        {
            return Err(Error::Input("log g needs one finite value for each target point".into()));
        }
        let image = Operator::new(&problem, 0.0).apply(log_g);
        let potential = Potential::Sinkhorn(SinkhornPotential::new(&problem, &image.log_d));
        Ok(Self::new(problem, potential, image.log_g))
    }

    /// The bridge whose potential is C\[g\], for the g with the given logs of D and of C\[g\].
    pub(crate) fn of_image(problem: Problem, log_d: &[f64], log_c: &[f64]) -> Self {
        let shift = log_normaliser(problem.target(), log_c);
        let log_d: Vec<f64> = log_d.iter().map(|log| log - shift).collect();
        let potential = Potential::Sinkhorn(SinkhornPotential::new(&problem, &log_d));
        Self::new(problem, potential, log_c.iter().map(|log| log + shift).collect())
    }

    /// The clouds and the process that were fitted.
    pub fn problem(&self) -> &Problem {
        &self.problem
    }

    /// The potential, as a member of its class.
    pub fn potential(&self) -> &Potential {
        &self.potential
    }

    /// log g at each point of the fitted target.
    pub fn target_log_potential(&self) -> &[f64] {
        &self.log_g
    }

    /// log g at any points, scaled so that the mean of 1/g over the fitted target is 1.
    ///
    /// Off the data a polynomial can take any value. So at a new point where log g and log C\[g\]
    /// differ by more than 1, this gives log C\[g\].
    pub fn log_potential(&self, points: &Points) -> Result<Vec<f64>> {
        self.check_dimension(points)?;
        let mut log_g = match &self.potential {
            Potential::Sinkhorn(potential) => {
                return Ok(potential.log_values(&self.problem, points));
            }
            Potential::Hermite(potential) => potential.log_values(points),
            Potential::LogHermite(potential) => potential.log_values(points),
        };
        let log_c =
            SinkhornPotential::new(&self.problem, &self.log_d()).log_values(&self.problem, points);
        let bits = |point: &[f64]| point.iter().map(|x| x.to_bits()).collect::<Vec<u64>>();
        let fitted = std::cell::LazyCell::new(|| {
            self.problem.target().points().rows().map(bits).collect::<HashSet<_>>()
        });
        for ((log_g, log_c), point) in log_g.iter_mut().zip(log_c).zip(points.rows()) {
            let trusted = (*log_g - log_c).abs() <= 1.0 || fitted.contains(&bits(point));
            if !trusted {
                *log_g = log_c;
            }
        }
        Ok(log_g)
    }

    /// The mean endpoint of a path that is at each of `points` at `time`.
    pub fn destination(&self, points: &Points, time: f64, schedule: Schedule) -> Result<Points> {
        self.check_dimension(points)?;
        let remaining = schedule.remaining(self.fraction(time)?);
        let ends = self.problem.target().points();
        Ok(if remaining > 0.0 { self.means(points, remaining, 0.0, ends) } else { points.clone() })
    }

    /// The drift σₜ² ∇ log h(x, t) of Algorithm 2, which is σₜ²(destination − x)/νₜ.
    pub fn drift(&self, points: &Points, time: f64, schedule: Schedule) -> Result<Points> {
        let (fraction, horizon) = (self.fraction(time)?, self.problem.diffusion().horizon());
        if fraction == 1.0 {
            return Err(Error::setting(
                "time",
                format!("the drift exists only before the end, at {horizon}"),
            ));
        }
        self.check_dimension(points)?;
        let (remaining, target) = (schedule.remaining(fraction), self.problem.target());
        let pull = schedule.rate(fraction) / (horizon * remaining);
        // Far from the origin, the destination itself would be rounded too coarsely to subtract.
        let centre = target.mean();
        let ends = self.means(points, remaining, 0.0, &target.points().relative_to(&centre));
        let drift =
            zip_with(ends.values(), points.relative_to(&centre).values(), |y, x| pull * (y - x));
        Ok(Points::computed(points.dim(), drift))
    }

    /// The same coupling, as a bridge from the target to the source. Its potential is D.
    pub fn reversed(&self) -> Self {
        Self::of_image(self.problem.swapped(), &self.log_g, &self.log_d())
    }

    /// log D at each point of the fitted source.
    fn log_d(&self) -> Vec<f64> {
        let log_peak = self.problem.diffusion().log_peak(self.problem.dim());
        let kernel = self.kernel(self.problem.source().points(), 1.0, 0.0);
        kernel
            .log_sums(&self.end_weights(), self.problem.epsilon())
            .iter()
            .map(|sum| sum + log_peak)
            .collect()
    }

    /// log(bⱼ/g(Yⱼ)).
    fn end_weights(&self) -> Vec<f64> {
        divided(&self.problem.target().log_weights(), &self.log_g)
    }

    /// Sums over the target, at points that have the share `remaining` of the variance ahead.
    fn kernel(&self, points: &Points, remaining: f64, accuracy: f64) -> Kernel {
        let (source, target) = (self.problem.source(), self.problem.target());
        let anchor = zip_with(&source.mean(), &target.mean(), |x, y| y + remaining * (x - y));
        Kernel::anchored(points, &anchor, target.points(), accuracy)
    }

    /// The mean of `values`, a row for each target point, over where paths from `points` will end.
    fn means(&self, points: &Points, remaining: f64, accuracy: f64, values: &Points) -> Points {
        let variance = remaining * self.problem.epsilon();
        self.kernel(points, remaining, accuracy).means(&self.end_weights(), variance, values).1
    }

    /// t/T.
    fn fraction(&self, time: f64) -> Result<f64> {
        let horizon = self.problem.diffusion().horizon();
        Ok(check_range("time", time, 0.0..=horizon)? / horizon)
    }

    fn check_dimension(&self, points: &Points) -> Result<()> {
        match (points.dim(), self.problem.dim()) {
            (given, fitted) if given == fitted => Ok(()),
            (given, fitted) => Err(Error::Input(format!(
                "the points have {given} coordinates, but the bridge was fitted on {fitted}"
            ))),
        }
    }
}
