//! A bridge whose end law was learned, so that its paths end on new points.

use std::sync::{Arc, OnceLock};

use nalgebra::{DMatrix, DVector};

use super::interval::Interval;
use super::moments::Moments;
use crate::cloud::Support;
use crate::kernel::Compute;
use crate::law::{
    DensityLaw, EndLaw, HermiteDensity, Mixture, Search, WhitenedMixture, learn, learn_density,
};
use crate::{Class, Points, Result};

/// That of a Hermite density's sums need be no finer, beside the error of its lattice.
const DENSITY_ACCURACY: f64 = 1e-6;

/// ν = ρ_T/g, on the [Brownian form](crate::Problem::brownian) of a problem.
#[derive(Clone, Debug, PartialEq)]
pub enum Law {
    /// A mixture of Gaussians.
    Mixture(Arc<Mixture>),
    /// The exponential of a Hermite series.
    Density(Arc<HermiteDensity>),
}

impl Law {
    pub(super) fn class(&self) -> Class {
        match self {
            Self::Mixture(_) => Class::Mixture,
            Self::Density(_) => Class::HermiteDensity,
        }
    }

    /// The centres of both clouds, and where the source lay.
    pub(crate) fn place(&self) -> (&[Vec<f64>; 2], Option<&Support>) {
        match self {
            Self::Mixture(it) => (&it.centres, it.support.as_ref()),
            Self::Density(it) => (&it.centres, it.support.as_ref()),
        }
    }
}

/// A bridge that has the end law itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Learned {
    pub(crate) interval: Interval,
    forward: Law,
    /// The way back has no closed form, so it is learned when it is first needed.
    backward: Arc<OnceLock<Law>>,
    /// If not, each cloud of the problem is only its centre.
    pub(super) has_points: bool,
    /// What the matched interpolation needs of the points, if they are gone.
    pub(crate) moments: Option<Arc<Moments>>,
}

impl Learned {
    pub(crate) fn new(interval: Interval, forward: Law, backward: Option<Law>) -> Self {
        let backward = Arc::new(backward.map_or_else(OnceLock::new, OnceLock::from));
        Self { interval, forward, backward, has_points: true, moments: None }
    }

    /// The law of the ends.
    pub fn law(&self) -> &Law {
        &self.forward
    }

    /// That from the target to the source.
    pub(crate) fn way_back(&self) -> Result<&Law> {
        if let Some(known) = self.backward.get() {
            return Ok(known);
        }
        let (problem, progress) = (&self.interval.brownian().swapped(), &|_| Ok(()));
        let search = Search { degree: None, steps: None, device: self.interval.device, progress };
        let law = match self.forward {
            Law::Mixture(_) => Law::Mixture(learn(problem, None, None, progress)?.mixture.into()),
            Law::Density(_) => Law::Density(learn_density(problem, search)?.density.into()),
        };
        Ok(self.backward.get_or_init(|| law))
    }

    pub(super) fn reversed(&self) -> Result<Self> {
        let laws = Self::new(
            self.interval.reversed(),
            self.way_back()?.clone(),
            Some(self.forward.clone()),
        );
        let moments = self.moments.as_ref().map(|it| it.reversed().into());
        Ok(Self { has_points: self.has_points, moments, ..laws })
    }

    /// The same in both directions, with these `moments` in place of its points.
    pub(crate) fn keeping_only(&self, moments: Option<Arc<Moments>>) -> Result<Self> {
        let [source, target] = self.centres().map(|it| Points::computed(it.len(), it).into());
        let interval =
            Interval::new(self.interval.problem.between(source, target), self.interval.device);
        let laws = Self::new(interval, self.forward.clone(), Some(self.way_back()?.clone()));
        Ok(Self { has_points: false, moments, ..laws })
    }

    /// Of the source and of the target.
    pub(super) fn centres(&self) -> [Vec<f64>; 2] {
        let problem = &self.interval.problem;
        match problem.process() {
            None => self.forward.place().0.clone(),
            Some(_) => [problem.source().mean(), problem.target().mean()],
        }
    }

    fn whitened(&self, mixture: &Arc<Mixture>) -> Result<Option<WhitenedMixture>> {
        let linear = self.interval.problem.reference().linear();
        linear.map(|it| WhitenedMixture::new(mixture.clone(), it.clone())).transpose()
    }

    pub(super) fn density_law(
        &self,
        density: &Arc<HermiteDensity>,
        accuracy: f64,
    ) -> Result<DensityLaw> {
        // A lattice has few nodes, so only a GPU that was asked for is worth starting.
        let compute = Compute { accuracy, device: self.interval.device.for_job(0, 0, 0) };
        DensityLaw::new(
            density.clone(),
            self.interval.problem.reference().linear().cloned(),
            compute,
        )
    }

    pub(crate) fn end_law(&self, accuracy: f64) -> Result<Arc<dyn EndLaw>> {
        Ok(match &self.forward {
            Law::Density(it) => Arc::new(self.density_law(it, accuracy.max(DENSITY_ACCURACY))?),
            Law::Mixture(it) => match self.whitened(it)? {
                Some(whitened) => Arc::new(whitened),
                None => it.clone(),
            },
        })
    }

    pub(super) fn end_moments(&self, start: &Points) -> Result<(DVector<f64>, DMatrix<f64>)> {
        match &self.forward {
            Law::Density(it) => self.density_law(it, 0.0)?.end_moments(start),
            Law::Mixture(it) => Ok(self
                .whitened(it)?
                .map_or_else(|| it.end_moments(start), |it| it.end_moments(start))),
        }
    }
}
