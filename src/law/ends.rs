//! Where paths end: the one interface behind the drift, both samplers and the plot.

use rayon::prelude::*;

use super::mixture::Mixture;
use super::streams::Streams;
use crate::diffusion::Step;
use crate::{Points, Result};

/// The law of the end of a path, given where the path is and the share of the interval that remains.
pub(crate) trait EndLaw: Send + Sync {
    /// An end for each point, and the rows of those ends in the target if they are points of it.
    fn draw(
        &self,
        points: &Points,
        remaining: f64,
        streams: &mut Streams,
    ) -> Result<(Points, Vec<usize>)>;

    /// The mean end for each point, less `origin`: far from zero, the end itself would be rounded.
    fn mean(&self, points: &Points, remaining: f64, origin: &[f64]) -> Result<Points>;

    /// [`EndLaw::mean`], where each point has its own remaining share.
    fn mean_by_row(&self, points: &Points, remaining: &[f64], origin: &[f64]) -> Result<Points> {
        one_by_one(self, points, remaining, origin)
    }

    /// log h = log ∫q(x, y)ν(dy) over the remaining variance, up to a constant that depends on that.
    fn log_h(&self, points: &Points, remaining: f64) -> Result<Vec<f64>>;

    /// Paths that take Euler's steps from `starts`.
    fn walk(&self, starts: Points, _remaining: f64) -> Result<Box<dyn Walk + '_>> {
        Ok(Box::new((self, starts)))
    }
}

pub(super) fn one_by_one(
    law: &(impl EndLaw + ?Sized),
    points: &Points,
    remaining: &[f64],
    origin: &[f64],
) -> Result<Points> {
    let mean =
        |row: usize| Ok(law.mean(&points.select(&[row]), remaining[row], origin)?.into_values());
    let means: Vec<Vec<f64>> =
        (0..points.len()).into_par_iter().map(mean).collect::<Result<_>>()?;
    Ok(Points::computed(points.dim(), means.concat()))
}

/// Paths on their way.
pub(crate) trait Walk {
    /// Takes `step` towards the mean ends.
    fn step(&mut self, remaining: f64, step: &Step, noise: Points) -> Result<()>;

    fn positions(&self) -> Result<Points>;
}

impl<Law: EndLaw + ?Sized> Walk for (&Law, Points) {
    fn step(&mut self, remaining: f64, step: &Step, noise: Points) -> Result<()> {
        let ends = self.0.mean(&self.1, remaining, &vec![0.0; self.1.dim()])?;
        step.take(&mut self.1, &ends, Some(noise));
        Ok(())
    }

    fn positions(&self) -> Result<Points> {
        Ok(self.1.clone())
    }
}

impl EndLaw for Mixture {
    fn draw(
        &self,
        points: &Points,
        remaining: f64,
        streams: &mut Streams,
    ) -> Result<(Points, Vec<usize>)> {
        let (uniforms, noise) = (streams.uniforms(), streams.noise(points.dim()));
        Ok((self.draws(points, remaining, &uniforms, noise.values()), Vec::new()))
    }

    fn mean(&self, points: &Points, remaining: f64, origin: &[f64]) -> Result<Points> {
        Ok(self.means(points, remaining, origin))
    }

    fn log_h(&self, points: &Points, remaining: f64) -> Result<Vec<f64>> {
        Ok(Mixture::log_h(self, points, remaining))
    }
}
