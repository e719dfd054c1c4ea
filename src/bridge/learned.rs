//! A bridge whose end law was learned, so that its paths end on new points.

use std::sync::{Arc, OnceLock};

use nalgebra::{DMatrix, DVector};

use super::interval::Interval;
use super::moments::Moments;
use crate::law::{EndLaw, Mixture, WhitenedMixture, learn};
use crate::{Points, Result};

/// ν = ρ_T/g itself, as a [`Mixture`].
#[derive(Clone, Debug, PartialEq)]
pub struct Learned {
    pub(crate) interval: Interval,
    forward: Arc<Mixture>,
    /// The way back has no closed form, so it is learned when it is first needed.
    backward: Arc<OnceLock<Arc<Mixture>>>,
    /// If not, each cloud of the problem is only its centre.
    pub(super) has_points: bool,
    /// What the matched interpolation needs of the points, if they are gone.
    pub(crate) moments: Option<Arc<Moments>>,
}

impl Learned {
    pub(crate) fn new(
        interval: Interval,
        forward: Arc<Mixture>,
        backward: Option<Arc<Mixture>>,
    ) -> Self {
        let backward = Arc::new(backward.map_or_else(OnceLock::new, OnceLock::from));
        Self { interval, forward, backward, has_points: true, moments: None }
    }

    /// The law of the ends, on the [Brownian form](crate::Problem::brownian) of the problem.
    pub fn mixture(&self) -> &Mixture {
        &self.forward
    }

    /// That from the target to the source.
    pub(crate) fn way_back(&self) -> Result<&Arc<Mixture>> {
        if let Some(known) = self.backward.get() {
            return Ok(known);
        }
        let fit = learn(&self.interval.brownian().swapped(), None, None, &|_| Ok(()))?;
        Ok(self.backward.get_or_init(|| fit.mixture.into()))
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
            None => self.forward.centres.clone(),
            Some(_) => [problem.source().mean(), problem.target().mean()],
        }
    }

    fn whitened(&self) -> Result<Option<WhitenedMixture>> {
        let linear = self.interval.problem.reference().linear();
        linear.map(|it| WhitenedMixture::new(self.forward.clone(), it.clone())).transpose()
    }

    pub(super) fn end_law(&self) -> Result<Arc<dyn EndLaw>> {
        Ok(self
            .whitened()?
            .map_or_else(|| self.forward.clone() as Arc<dyn EndLaw>, |it| Arc::new(it)))
    }

    pub(super) fn end_moments(&self, start: &Points) -> Result<(DVector<f64>, DMatrix<f64>)> {
        Ok(self
            .whitened()?
            .map_or_else(|| self.forward.end_moments(start), |it| it.end_moments(start)))
    }
}
