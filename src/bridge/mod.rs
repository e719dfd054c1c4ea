//! One interval: its reference process, and the law of its ends.

mod doubts;
mod fields;
mod fingerprint;
mod interval;
mod learned;
mod moments;
mod plan;
mod refit;
mod sums;
mod uncertainty;

use std::sync::Arc;

pub(crate) use doubts::Doubt;
pub(crate) use fields::check_times_of;
pub(crate) use interval::{DRAW_ACCURACY, Interval, WEIGHT_ACCURACY};
pub use learned::{Law, Learned};
pub(crate) use moments::{Moments, block_product, deviations};
pub use plan::Plan;

use crate::law::EndLaw;
use crate::operator::Operator;
use crate::potential::{Potential, SinkhornPotential};
use crate::{Class, Device, Error, Problem, Result};

/// A Schrödinger bridge between two clouds. A path draws its end, and is a bridge of the reference
/// process on the way there.
#[derive(Clone, Debug, PartialEq)]
pub enum Bridge {
    /// Paths end on the target's own points.
    Plan(Plan),
    /// Paths end on new points.
    Learned(Learned),
}

impl Bridge {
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
        let interval = Interval::new(problem, Device::Auto);
        let transform = Operator::new(interval.brownian(), 0.0).apply(log_g)?;
        let potential = SinkhornPotential::new(interval.brownian(), &transform.log_d_clipped);
        Ok(Self::Plan(Plan::new(interval, Potential::Sinkhorn(potential), transform.log_g)))
    }

    /// Its plan, which has the potential g, and which couplings, tables, `pull` and `push` need.
    ///
    /// # Errors
    /// If its end law was learned.
    pub fn plan(&self) -> Result<&Plan> {
        match self {
            Self::Plan(plan) => Ok(plan),
            Self::Learned(_) => Err(Error::Input(format!(
                "the {} class ends paths on new points, so it has no g, and no plan to a reference or to given \
                 points with labels and values; for this, fit another class, such as sinkhorn",
                self.class()
            ))),
        }
    }

    /// The class that was fitted: never `auto`.
    pub fn class(&self) -> Class {
        match self {
            Self::Plan(plan) => plan.potential.class(),
            Self::Learned(learned) => learned.law().class(),
        }
    }

    /// The clouds and the process that were fitted.
    pub fn problem(&self) -> &Problem {
        &self.interval().problem
    }

    pub(crate) fn interval(&self) -> &Interval {
        let (Self::Plan(Plan { interval, .. }) | Self::Learned(Learned { interval, .. })) = self;
        interval
    }

    fn interval_mut(&mut self) -> &mut Interval {
        let (Self::Plan(Plan { interval, .. }) | Self::Learned(Learned { interval, .. })) = self;
        interval
    }

    /// The bridge of `problem`, given this one of its Brownian form.
    pub(crate) fn under(mut self, problem: &Problem) -> Self {
        self.interval_mut().set_process(problem);
        self
    }

    /// See [`Problem::lasting`].
    pub(crate) fn lasting(mut self, horizon: f64) -> Result<Self> {
        self.interval_mut().problem = self.problem().clone().lasting(horizon)?;
        if let Self::Plan(plan) = &mut self {
            plan.kept = Default::default();
        }
        Ok(self)
    }

    /// The same bridge, with its sums on `device`. A fit passes its own on; a model file does not.
    pub fn on(mut self, device: Device) -> Self {
        self.interval_mut().device = device;
        self
    }

    /// The same bridge from the target to the source. A learned law learns the way back when it is first asked for it.
    pub fn reversed(&self) -> Result<Self> {
        self.reversed_to(0.0)
    }

    pub(crate) fn reversed_to(&self, accuracy: f64) -> Result<Self> {
        match self {
            Self::Plan(plan) => plan.reversed_to(accuracy).map(Self::Plan),
            Self::Learned(learned) => learned.reversed().map(Self::Learned),
        }
    }

    /// A learned bridge in both directions, without the points that it was fitted on. Its paths
    /// need [starts](crate::Sampling::starts) of their own.
    pub fn without_points(&self) -> Result<Self> {
        match self {
            Self::Learned(learned) => learned.keeping_only(self.moments().ok()).map(Self::Learned),
            Self::Plan(_) => Err(Error::setting(
                "without-points",
                "needs the mixture or hermite-density potential; paths of the others end on the points",
            )),
        }
    }

    /// Whether it holds the points that it was fitted on. If not, each cloud of its problem is only a centre.
    pub fn has_points(&self) -> bool {
        !matches!(self, Self::Learned(Learned { has_points: false, .. }))
    }

    /// Refuses a `job` that needs the fitted points, if they are not there.
    pub(crate) fn check_points(&self, job: &str) -> Result<()> {
        match self.has_points() {
            true => Ok(()),
            false => Err(Error::Input(format!(
                "the model was saved without its points, which {job} needs"
            ))),
        }
    }

    /// For about `queries` points, `passes` times over.
    pub(crate) fn end_law(
        &self,
        accuracy: f64,
        queries: usize,
        passes: usize,
    ) -> Result<Arc<dyn EndLaw>> {
        match self {
            Self::Plan(plan) => Ok(Arc::new(plan.atoms(accuracy, queries, passes))),
            Self::Learned(learned) => learned.end_law(accuracy),
        }
    }

    /// The weights under which paths leave the source.
    pub(crate) fn start_weights(&self, accuracy: f64) -> Result<Vec<f64>> {
        match self {
            Self::Plan(plan) => plan.start_weights(accuracy),
            Self::Learned(_) => Ok(self.problem().source().weights().to_vec()),
        }
    }

    /// Those under which they reach the target.
    pub(crate) fn end_weights(&self) -> Vec<f64> {
        let (target, tau) = (self.problem().target(), self.problem().relaxation());
        match self {
            Self::Plan(plan) => target.tilted_weights(&plan.log_g, 1.0 / tau.target - 1.0),
            Self::Learned(_) => target.weights().to_vec(),
        }
    }

    pub(crate) fn moments(&self) -> Result<Arc<Moments>> {
        if let Self::Learned(Learned { moments: Some(kept), .. }) = self {
            return Ok(kept.clone());
        }
        self.check_points("the matched interpolation")?;
        let starts = self.problem().source().reweighted(self.start_weights(WEIGHT_ACCURACY)?);
        let ends = self.problem().target().reweighted(self.end_weights());
        Moments::of(&starts, &ends, |count| self.end_law(DRAW_ACCURACY, count, 3)).map(Arc::new)
    }
}
