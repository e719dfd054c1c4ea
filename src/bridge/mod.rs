//! The fitted bridge: its potential, its drift and its paths.

mod atoms;
mod doubts;
mod ends;
mod fingerprint;
mod guard;
mod reference;
mod route;
mod sampler;
mod sampling;
mod spline;
mod steps;
mod streams;
mod turnover;

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};
pub use sampler::Sampler;
pub use sampling::{Birth, Method, Paths, Sampling};

use crate::error::check_range;
use crate::kernel::Compute;
use crate::numeric::{add_scaled, softmax, squared_distance, zip_with};
use crate::operator::{Image, Operator, log_normaliser};
use crate::potential::{Potential, SinkhornPotential};
use crate::{Cloud, Device, Error, Points, Problem, Result, Schedule};
use atoms::Atoms;
use ends::EndLaw;

/// The accuracy of a D that only weights draws, or stands in off the data.
const WEIGHT_ACCURACY: f64 = 1e-5;

/// A Schrödinger bridge between two clouds.
///
/// A path that starts at x ends at the target point Yⱼ with probability ∝ bⱼ q(x, Yⱼ)/g(Yⱼ), and
/// is a Brownian bridge on the way. Under a [`Mixture`](crate::potential::Mixture) it ends on a new point.
#[derive(Clone, Debug, PartialEq)]
pub struct Bridge {
    problem: Problem,
    potential: Potential,
    log_g: Vec<f64>,
    device: Device,
    is_guarded: bool,
    /// If not, each cloud of the problem is only its centre.
    has_points: bool,
}

impl Bridge {
    /// `log_g` holds the potential's values on the target.
    pub(crate) fn new(problem: Problem, potential: Potential, log_g: Vec<f64>) -> Self {
        Self {
            problem,
            potential,
            log_g,
            device: Device::Auto,
            is_guarded: false,
            has_points: true,
        }
    }

    /// The same bridge, with its sums on `device`. A fit passes its own on; a model file does not.
    pub fn on(self, device: Device) -> Self {
        Self { device, ..self }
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
        let potential = Potential::Sinkhorn(SinkhornPotential::new(&problem, &image.log_d_clipped));
        Ok(Self::new(problem, potential, image.log_g))
    }

    /// One step of Sinkhorn's iteration from `image`: a g that is defined everywhere, and no worse.
    pub(crate) fn after_step(operator: &Operator, image: &Image) -> Self {
        let mut log_sums = image.log_c.clone();
        operator.add_log_growth(&mut log_sums, 1.0, &image.log_g);
        Self::of_sums(operator.problem().clone(), &image.log_d_clipped, &log_sums)
    }

    /// The bridge whose g is a multiple of (Σᵢ aᵢ q(Xᵢ, ·)/divisorᵢ)^τ, given that sum on the target.
    fn of_sums(problem: Problem, log_divisors: &[f64], log_sums: &[f64]) -> Self {
        let power = problem.relaxation().target;
        let log_g: Vec<f64> = log_sums.iter().map(|log| power * log).collect();
        let shift = log_normaliser(problem.target(), &log_g);
        let log_divisors: Vec<f64> = log_divisors.iter().map(|log| log - shift / power).collect();
        let potential = Potential::Sinkhorn(SinkhornPotential::new(&problem, &log_divisors));
        Self::new(problem, potential, log_g.iter().map(|log| log + shift).collect())
    }

    /// The clouds and the process that were fitted.
    pub fn problem(&self) -> &Problem {
        &self.problem
    }

    /// The potential, as a member of its class.
    pub fn potential(&self) -> &Potential {
        &self.potential
    }

    /// log g at each point of the fitted target. A mixture has none.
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
        self.check_dimension(points)?;
        let log_g = self.device.run(|| {
            let fitted = match &self.potential {
                Potential::Hermite(potential) => potential.log_values(points),
                Potential::LogHermite(potential) => potential.log_values(points),
                Potential::Mixture(_) => {
                    return Err(needs_atoms("has no g, since it learns the end law itself"));
                }
                Potential::Mlp(potential) => potential.log_values(points),
                Potential::Sinkhorn(potential) => {
                    potential.log_values_on(self.device, &self.problem, points)
                }
            };
            Ok(if self.is_guarded { self.guard(points, fitted) } else { fitted })
        })?;
        match log_g.iter().position(|log| !log.is_finite()) {
            Some(row) => Err(Error::Input(format!(
                "row {}: the {} potential overflows this far from the fitted points",
                row + 1,
                self.potential.class()
            ))),
            None => Ok(log_g),
        }
    }

    /// The mean endpoint of a path that is at each of `points` at `time`.
    pub fn destination(&self, points: &Points, time: f64, schedule: Schedule) -> Result<Points> {
        self.check_dimension(points)?;
        let remaining = schedule.remaining(self.fraction(time)?);
        if remaining <= 0.0 {
            return Ok(points.clone());
        }
        self.mean_ends(points, remaining, &vec![0.0; points.dim()])
    }

    /// The mean and the covariance of the end of a path from `start`.
    pub fn end_moments(&self, start: &[f64]) -> Result<(DVector<f64>, DMatrix<f64>)> {
        let start = Points::new(start.len(), start.to_vec())?;
        self.check_dimension(&start)?;
        if let Potential::Mixture(potential) = &self.potential {
            return Ok(potential.forward.end_moments(&start));
        }
        let (target, epsilon) = (self.problem.target(), self.problem.epsilon());
        let terms = target.points().rows().zip(target.weights()).zip(&self.log_g);
        let logs = terms
            .map(|((y, b), g)| b.ln() - g - squared_distance(start.values(), y) / (2.0 * epsilon));
        let ends = Cloud::weighted(target.points().clone(), &softmax(&logs.collect::<Vec<_>>()))?;
        Ok((ends.mean().into(), ends.covariance()))
    }

    /// log h(x, t) = log ∫q(x, y)ν(dy) over the time that is left, up to a constant that depends on that time.
    pub fn log_h(&self, points: &Points, time: f64, schedule: Schedule) -> Result<Vec<f64>> {
        self.check_dimension(points)?;
        let remaining = schedule.remaining(self.fraction_before_the_end(time)?);
        self.device.run(|| Ok(self.end_law(0.0, points.len(), 3).log_h(points, remaining)))
    }

    /// The drift σₜ² ∇ log h(x, t) of Algorithm 2, which is σₜ²(destination − x)/νₜ.
    pub fn drift(&self, points: &Points, time: f64, schedule: Schedule) -> Result<Points> {
        let (fraction, horizon) =
            (self.fraction_before_the_end(time)?, self.problem.diffusion().horizon());
        self.check_dimension(points)?;
        let remaining = schedule.remaining(fraction);
        let pull = schedule.rate(fraction) / (horizon * remaining);
        let centre = match &self.potential {
            Potential::Mixture(potential) => potential.forward.centres[1].clone(),
            _ => self.problem.target().mean(),
        };
        let ends = self.mean_ends(points, remaining, &centre)?;
        let drift =
            zip_with(ends.values(), points.relative_to(&centre).values(), |y, x| pull * (y - x));
        Ok(Points::computed(points.dim(), drift))
    }

    /// The same coupling, as a bridge from the target to the source. Its potential is D. A mixture
    /// learns the way back when it is first asked for it.
    pub fn reversed(&self) -> Result<Self> {
        self.device.run(|| self.reversed_to(0.0))
    }

    pub(crate) fn reversed_to(&self, accuracy: f64) -> Result<Self> {
        let problem = self.problem.swapped();
        Ok(match &self.potential {
            Potential::Mixture(it) => Self {
                problem,
                potential: Potential::Mixture(it.reversed(&self.problem)?),
                ..self.clone()
            },
            _ => Self::of_sums(problem, &self.log_g, &self.log_d(accuracy)).on(self.device),
        })
    }

    /// A mixture's bridge in both directions, without the points that it was fitted on. Its paths
    /// need [starts](Sampling::starts) of their own.
    pub fn without_points(&self) -> Result<Self> {
        let Potential::Mixture(potential) = &self.potential else {
            return Err(Error::setting(
                "without-points",
                "needs the mixture potential; paths of the others end on the points",
            ));
        };
        potential.reversed(&self.problem)?;
        let [source, target] = potential
            .forward
            .centres
            .clone()
            .map(|centre| Points::computed(centre.len(), centre).into());
        Ok(Self {
            problem: self.problem.between(source, target),
            has_points: false,
            ..self.clone()
        })
    }

    /// Whether it holds the points that it was fitted on. If not, each cloud of its problem is only a centre.
    pub fn has_points(&self) -> bool {
        self.has_points
    }

    /// Refuses a `job` that needs the fitted points, if they are not there.
    pub(crate) fn check_points(&self, job: &str) -> Result<()> {
        match self.has_points {
            true => Ok(()),
            false => Err(Error::Input(format!(
                "the model was saved without its points, which {job} needs"
            ))),
        }
    }

    /// Refuses what needs paths to end on the target's own points.
    pub(crate) fn check_atoms(&self) -> Result<()> {
        match self.potential {
            Potential::Mixture(_) => Err(needs_atoms(
                "ends paths on new points, not on a reference or on given points with labels and values",
            )),
            _ => Ok(()),
        }
    }

    /// Each source point's implied growth: its fitted over its given weight. In a balanced fit it is 1.
    pub fn growth(&self) -> Result<Vec<f64>> {
        self.check_points("growth")?;
        self.device.run(|| {
            Ok(zip_with(
                &self.start_weights(0.0),
                self.problem.source().weights(),
                |fitted, given| fitted / given,
            ))
        })
    }

    /// For each source point, the mean of `values`, which has a row for each target point, over
    /// where its paths end. With indicator columns these are its fates.
    pub fn pull(&self, values: &Points) -> Result<Points> {
        self.check_rows(values)?;
        let starts = self.problem.source().points();
        self.device.run(|| Ok(self.atoms(0.0, starts.len(), 3).means(starts, 1.0, values)))
    }

    /// Refuses values that do not have a row for each target point.
    pub(crate) fn check_rows(&self, values: &Points) -> Result<()> {
        self.check_atoms()?;
        match (values.len(), self.problem.target().points().len()) {
            (given, needed) if given == needed => Ok(()),
            (given, needed) => {
                Err(Error::Input(format!("there are {given} rows of values for {needed} points")))
            }
        }
    }

    /// [`Bridge::pull`] under the plan with each column scaled by exp(`log_scales`), and the log of
    /// each row's mass in that plan, up to a constant.
    pub(crate) fn pull_scaled(
        &self,
        values: &Points,
        log_scales: &[f64],
    ) -> Result<(Points, Vec<f64>)> {
        self.device.run(|| {
            let source = self.problem.source();
            let (ends, epsilon) =
                (self.atoms(0.0, source.points().len(), 3), self.problem.epsilon());
            let kernel = ends.kernel(source.points(), 1.0);
            let scaled = zip_with(&ends.log_weights, log_scales, |weight, scale| weight + scale);
            let (log_sums, means) = kernel.means(&scaled, epsilon, values);
            let mut log_masses = zip_with(&source.log_weights(), &log_sums, |a, sum| a + sum);
            let is_scaled = scaled != ends.log_weights;
            let log_d =
                if is_scaled { kernel.log_sums(&ends.log_weights, epsilon) } else { log_sums };
            add_scaled(&mut log_masses, -self.problem.relaxation().source, &log_d);
            Ok((means, log_masses))
        })
    }

    /// For each target point, the mean of `values`, which has a row for each source point, over
    /// where its paths began.
    pub fn push(&self, values: &Points) -> Result<Points> {
        self.check_atoms()?;
        self.reversed()?.pull(values)
    }

    /// The source marginal of the plan.
    pub(crate) fn start_weights(&self, accuracy: f64) -> Vec<f64> {
        match self.problem.relaxation().source {
            1.0 => self.problem.source().weights().to_vec(),
            _ => self.problem.fitted_source_weights(&self.log_d(accuracy)),
        }
    }

    /// log D at each point of the fitted source.
    fn log_d(&self, accuracy: f64) -> Vec<f64> {
        let (source, log_peak) =
            (self.problem.source().points(), self.problem.diffusion().log_peak(self.problem.dim()));
        let log_h = self.atoms(accuracy, source.len(), 3).log_h(source, 1.0);
        log_h.iter().map(|sum| sum + log_peak).collect()
    }

    /// For about `queries` points, `passes` times over.
    fn end_law(&self, accuracy: f64, queries: usize, passes: usize) -> Arc<dyn EndLaw> {
        match &self.potential {
            Potential::Mixture(potential) => potential.forward.clone(),
            _ => Arc::new(self.atoms(accuracy, queries, passes)),
        }
    }

    fn atoms(&self, accuracy: f64, queries: usize, passes: usize) -> Atoms {
        let pairs = queries.saturating_mul(self.log_g.len());
        let device = self.device.for_job(pairs, self.problem.dim(), passes);
        Atoms::new(&self.problem, &self.log_g, Compute { accuracy, device })
    }

    fn mean_ends(&self, points: &Points, remaining: f64, origin: &[f64]) -> Result<Points> {
        self.device.run(|| Ok(self.end_law(0.0, points.len(), 3).mean(points, remaining, origin)))
    }

    fn fraction_before_the_end(&self, time: f64) -> Result<f64> {
        match self.fraction(time)? {
            1.0 => Err(Error::setting(
                "time",
                format!("the drift exists only before the end, at {time}"),
            )),
            fraction => Ok(fraction),
        }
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

fn needs_atoms(reason: &str) -> Error {
    Error::Input(format!(
        "the mixture class {reason}; for this, fit another class, such as sinkhorn"
    ))
}
