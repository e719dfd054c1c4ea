//! The fitted bridge: its potential, its drift and its paths.

mod atoms;
mod converged;
mod doubts;
mod ends;
mod fingerprint;
mod geodesic;
mod guard;
mod interpolation;
mod matching;
mod moments;
mod pilot;
mod plan;
mod reference;
mod route;
mod sampler;
mod sampling;
mod spline;
mod steps;
mod streams;
mod travel;
mod turnover;
mod whitened;

use std::sync::Arc;

pub use interpolation::Interpolation;
pub(crate) use interpolation::Manner;
pub(crate) use moments::Moments;
use nalgebra::{DMatrix, DVector};
pub use sampler::Sampler;
pub use sampling::{Birth, Method, Paths, Sampling};
pub(crate) use spline::REACH;

use crate::error::check_range;
use crate::kernel::Compute;
use crate::numeric::{softmax, squared_distance};
use crate::operator::{Operator, Transform, log_normaliser};
use crate::potential::{Potential, SinkhornPotential};
use crate::{Cloud, Device, Error, Points, Problem, Result, Schedule};
use atoms::{Atoms, Kept};
use ends::EndLaw;
use whitened::WhitenedMixture;

/// The accuracy of a D that only weights draws, or stands in off the data.
const WEIGHT_ACCURACY: f64 = 1e-5;

/// A Schrödinger bridge between two clouds.
///
/// A path that starts at x ends at the target point Yⱼ with probability ∝ bⱼ q(x, Yⱼ)/g(Yⱼ), and
/// is a bridge of the reference process on the way. Under a [`Mixture`](crate::potential::Mixture) it ends on a new point.
#[derive(Clone, Debug, PartialEq)]
pub struct Bridge {
    problem: Problem,
    /// Under a linear process, the Brownian form of the problem, to which the potential belongs.
    whitened: Option<Problem>,
    potential: Potential,
    log_g: Vec<f64>,
    device: Device,
    is_guarded: bool,
    /// If not, each cloud of the problem is only its centre.
    has_points: bool,
    /// What the matched interpolation needs of the points, if they are gone.
    kept_moments: Option<Arc<Moments>>,
    kept: Kept,
}

impl Bridge {
    /// The bridge of a Brownian problem. `log_g` holds the potential's values on the target.
    pub(crate) fn new(problem: Problem, potential: Potential, log_g: Vec<f64>) -> Self {
        Self {
            problem,
            potential,
            log_g,
            device: Device::Auto,
            is_guarded: false,
            has_points: true,
            whitened: None,
            kept_moments: None,
            kept: Kept::default(),
        }
    }

    /// The bridge of `problem`, given this one of its Brownian form.
    pub(crate) fn under(self, problem: &Problem) -> Self {
        match problem.process() {
            Some(_) => Self { whitened: Some(self.problem), problem: problem.clone(), ..self },
            None => self,
        }
    }

    /// See [`Problem::lasting`].
    pub(crate) fn lasting(self, horizon: f64) -> Result<Self> {
        Ok(Self { problem: self.problem.lasting(horizon)?, kept: Kept::default(), ..self })
    }

    pub(crate) fn brownian(&self) -> &Problem {
        self.whitened.as_ref().unwrap_or(&self.problem)
    }

    /// Points of the source's space (0) or the target's (1), in the Brownian form of the problem.
    fn whiten(&self, side: usize, points: &Points) -> Points {
        let linear = self.problem.reference().linear();
        linear.map_or_else(|| points.clone(), |linear| linear.whitening(1.0)[side].apply(points))
    }

    /// The same bridge, with its sums on `device`. A fit passes its own on; a model file does not.
    pub fn on(self, device: Device) -> Self {
        Self { device, ..self }
    }

    pub(crate) fn device(&self) -> Device {
        self.device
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
        let brownian = problem.brownian().into_owned();
        let transform = Operator::new(&brownian, 0.0).apply(log_g)?;
        let potential =
            Potential::Sinkhorn(SinkhornPotential::new(&brownian, &transform.log_d_clipped));
        Ok(Self::new(brownian, potential, transform.log_g).under(&problem))
    }

    /// One step of Sinkhorn's iteration from `transform`: a g that is defined everywhere, and no worse.
    pub(crate) fn after_step(operator: &Operator, transform: &Transform) -> Self {
        let mut log_sums = transform.log_c.clone();
        operator.add_log_growth(&mut log_sums, 1.0, &transform.log_g);
        let fitted = operator.forward.is_worth_keeping().then(|| operator.forward.clone());
        Self {
            kept: Kept { fitted, ..Kept::default() },
            ..Self::of_sums(operator.problem().clone(), &transform.log_d_clipped, &log_sums)
        }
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

    /// The potential, as a member of its class, on the [Brownian form](Problem::brownian) of the problem.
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
        let points = &self.whiten(1, points);
        let fitted = match &self.potential {
            Potential::Hermite(potential) => potential.log_values(points),
            Potential::LogHermite(potential) => potential.log_values(points),
            Potential::Mixture(_) => {
                return Err(needs_atoms("has no g, since it learns the end law itself"));
            }
            Potential::Mlp(potential) => potential.log_values(points),
            Potential::Sinkhorn(potential) => {
                potential.log_values_on(self.device, self.brownian(), points)?
            }
        };
        let log_g = if self.is_guarded { self.guard(points, fitted)? } else { fitted };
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
            return Ok(match self.problem.reference().linear() {
                None => potential.forward.end_moments(&start),
                Some(linear) => WhitenedMixture::new(potential.forward.clone(), linear.clone())?
                    .end_moments(&start),
            });
        }
        let (start, target, epsilon) =
            (self.whiten(0, &start), self.brownian().target(), self.brownian().epsilon());
        let terms = target.points().rows().zip(target.weights()).zip(&self.log_g);
        let logs = terms
            .map(|((y, b), g)| b.ln() - g - squared_distance(start.values(), y) / (2.0 * epsilon));
        let ends = Cloud::weighted(
            self.problem.target().points().clone(),
            &softmax(&logs.collect::<Vec<_>>()),
        )?;
        Ok((ends.mean().into(), ends.covariance()))
    }

    /// log h(x, t) = log ∫q(x, y)ν(dy) over the time that is left, up to a constant that depends on that time.
    pub fn log_h(&self, points: &Points, time: f64, schedule: Schedule) -> Result<Vec<f64>> {
        self.check_dimension(points)?;
        let remaining = schedule.remaining(self.fraction_before_the_end(time)?);
        self.end_law(0.0, points.len(), 3)?.log_h(points, remaining)
    }

    /// The drift Ax + b + Q∇log h(x, t), which under Brownian motion is the σₜ²∇log h of Algorithm 2.
    pub fn drift(&self, points: &Points, time: f64, schedule: Schedule) -> Result<Points> {
        let fraction = self.fraction_before_the_end(time)?;
        self.check_dimension(points)?;
        let (remaining, origin) = (schedule.remaining(fraction), self.centres()[1].clone());
        let ends = self.mean_ends(points, remaining, &origin)?;
        Ok(self.problem.reference().drift(
            points,
            (&ends, &origin),
            remaining,
            schedule.rate(fraction),
        ))
    }

    /// [`Bridge::drift`], with a time for each point.
    pub fn drift_by_row(
        &self,
        points: &Points,
        times: &[f64],
        schedule: Schedule,
    ) -> Result<Points> {
        check_times_of(points, times)?;
        self.check_dimension(points)?;
        let fractions: Vec<f64> =
            times.iter().map(|&time| self.fraction_before_the_end(time)).collect::<Result<_>>()?;
        let remaining: Vec<f64> = fractions.iter().map(|&it| schedule.remaining(it)).collect();
        let origin = &self.centres()[1];
        let ends = self.end_law(0.0, points.len(), 1)?.mean_by_row(points, &remaining, origin)?;
        let drift = |row: usize| {
            let (point, end, rate) =
                (points.select(&[row]), ends.select(&[row]), schedule.rate(fractions[row]));
            self.problem
                .reference()
                .drift(&point, (&end, origin), remaining[row], rate)
                .into_values()
        };
        Ok(Points::computed(points.dim(), (0..points.len()).flat_map(drift).collect()))
    }

    /// Of the source and of the target.
    fn centres(&self) -> [Vec<f64>; 2] {
        match (&self.potential, &self.whitened) {
            (Potential::Mixture(potential), None) => potential.forward.centres.clone(),
            _ => [self.problem.source().mean(), self.problem.target().mean()],
        }
    }

    /// The same coupling, as a bridge from the target to the source. Its potential is D. A mixture
    /// learns the way back when it is first asked for it.
    pub fn reversed(&self) -> Result<Self> {
        self.reversed_to(0.0)
    }

    pub(crate) fn reversed_to(&self, accuracy: f64) -> Result<Self> {
        let brownian = self.brownian().swapped();
        let reversed = match &self.potential {
            Potential::Mixture(it) => Self {
                has_points: self.has_points,
                kept_moments: self.kept_moments.as_ref().map(|it| Arc::new(it.reversed())),
                ..Self::new(brownian, Potential::Mixture(it.reversed(self.brownian())?), Vec::new())
            },
            _ => Self::of_sums(brownian, &self.log_g, &self.log_d(accuracy)?),
        };
        Ok(reversed.under(&self.problem.swapped()).on(self.device))
    }

    /// A mixture's bridge in both directions, without the points that it was fitted on. Its paths
    /// need [starts](Sampling::starts) of their own.
    pub fn without_points(&self) -> Result<Self> {
        self.keeping_only(self.moments().ok())
    }

    /// [`Bridge::without_points`], with these moments in their place.
    pub(crate) fn keeping_only(&self, kept_moments: Option<Arc<Moments>>) -> Result<Self> {
        let Potential::Mixture(potential) = &self.potential else {
            return Err(Error::setting(
                "without-points",
                "needs the mixture potential; paths of the others end on the points",
            ));
        };
        potential.reversed(self.brownian())?;
        let [source, target] = self.centres().map(|it| Points::computed(it.len(), it).into());
        let problem = self.problem.between(source, target);
        let bridge = Self::new(problem.brownian().into_owned(), self.potential.clone(), Vec::new());
        Ok(Self { has_points: false, kept_moments, ..bridge.under(&problem).on(self.device) })
    }

    pub(crate) fn kept_moments(&self) -> Option<&Moments> {
        self.kept_moments.as_deref()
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

    /// For about `queries` points, `passes` times over.
    fn end_law(&self, accuracy: f64, queries: usize, passes: usize) -> Result<Arc<dyn EndLaw>> {
        Ok(match (&self.potential, self.problem.reference().linear()) {
            (Potential::Mixture(potential), None) => potential.forward.clone(),
            (Potential::Mixture(potential), Some(linear)) => {
                Arc::new(WhitenedMixture::new(potential.forward.clone(), linear.clone())?)
            }
            _ => Arc::new(self.atoms(accuracy, queries, passes)),
        })
    }

    fn atoms(&self, accuracy: f64, queries: usize, passes: usize) -> Atoms {
        let pairs = queries.saturating_mul(self.log_g.len());
        let device = self.device.for_job(pairs, self.problem.dim(), passes);
        let fitted = self.kept.fitted.clone().filter(|_| device != Device::Cuda);
        Atoms::new(
            [&self.problem, self.brownian()],
            &self.log_g,
            fitted,
            Compute { accuracy, device },
        )
    }

    fn mean_ends(&self, points: &Points, remaining: f64, origin: &[f64]) -> Result<Points> {
        self.end_law(0.0, points.len(), 3)?.mean(points, remaining, origin)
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

pub(crate) fn check_times_of(points: &Points, times: &[f64]) -> Result<()> {
    match (times.len(), points.len()) {
        (given, needed) if given == needed => Ok(()),
        (given, needed) => Err(Error::setting(
            "time",
            format!("needs one time, or one for each of the {needed} points, not {given}"),
        )),
    }
}

fn needs_atoms(reason: &str) -> Error {
    Error::Input(format!(
        "the mixture class {reason}; for this, fit another class, such as sinkhorn"
    ))
}
