//! The end law of a mixture under a linear process. It was learned on the Brownian form of the problem.

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::ends::EndLaw;
use super::mixture::Mixture;
use super::streams::Streams;
use crate::cloud::Affine;
use crate::diffusion::Linear;
use crate::numeric::{dot, zip_with};
use crate::{Error, Points, Result};

pub(crate) struct WhitenedMixture {
    mixture: Arc<Mixture>,
    linear: Arc<Linear>,
    /// From the mixture's coordinates, centred on its target, to those of the data.
    back: Affine,
}

impl WhitenedMixture {
    pub fn new(mixture: Arc<Mixture>, linear: Arc<Linear>) -> Result<Self> {
        let [_, mut of_end] = linear.whitening(1.0);
        of_end.offset -= DVector::from_row_slice(&mixture.centres[1]);
        let back = of_end.inverse().ok_or_else(|| {
            Error::setting("process", "forgets its start, so a mixture cannot lead back to it")
        })?;
        Ok(Self { mixture, linear, back })
    }

    /// For an end y of the mixture, the kernel is exp(−|Gy − v|²/2): the Brownian one from Gᵀv, times
    /// exp(−yᵀ(GᵀG − I)y/2). So this gives that tilted mixture, the starts for it, and each v.
    fn seen_from(&self, points: &Points, remaining: f64) -> (Mixture, Points, Points) {
        let [mut of_position, of_end] = self.linear.whitening(remaining);
        let Affine { matrix: slope, offset } = self.back.then(&of_end);
        of_position.offset -= offset;
        let [start, end] = &self.mixture.centres;
        let to_start =
            Affine { matrix: slope.transpose(), offset: zip_with(end, start, |y, x| y - x).into() };
        let curvature = slope.transpose() * &slope - DMatrix::identity(end.len(), end.len());
        let gaps = of_position.apply(points);
        (self.mixture.tilted(&curvature), to_start.apply(&gaps), gaps)
    }

    /// The mean and the covariance of the end of a path from one point.
    pub fn end_moments(&self, start: &Points) -> (DVector<f64>, DMatrix<f64>) {
        let (mixture, start, _) = self.seen_from(start, 1.0);
        let ((mean, covariance), Affine { matrix, offset }) =
            (mixture.end_moments(&start), &self.back);
        (matrix * mean + offset, matrix * covariance * matrix.transpose())
    }
}

impl EndLaw for WhitenedMixture {
    fn draw(
        &self,
        points: &Points,
        remaining: f64,
        streams: &mut Streams,
    ) -> Result<(Points, Vec<usize>)> {
        let (mixture, starts, _) = self.seen_from(points, remaining);
        Ok((self.back.apply(&mixture.draw(&starts, 1.0, streams)?.0), Vec::new()))
    }

    fn mean(&self, points: &Points, remaining: f64, origin: &[f64]) -> Result<Points> {
        let (mixture, starts, _) = self.seen_from(points, remaining);
        Ok(self
            .back
            .apply(&mixture.means(&starts, 1.0, &vec![0.0; origin.len()]))
            .relative_to(origin))
    }

    fn log_h(&self, points: &Points, remaining: f64) -> Result<Vec<f64>> {
        let (mixture, starts, gaps) = self.seen_from(points, remaining);
        let squares = starts.rows().zip(gaps.rows()).map(|(x, v)| (dot(x, x) - dot(v, v)) / 2.0);
        Ok(mixture
            .log_h(&starts, 1.0)
            .into_iter()
            .zip(squares)
            .map(|(log, rest)| log + rest)
            .collect())
    }
}
