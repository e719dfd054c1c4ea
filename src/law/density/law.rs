//! Where paths end under a Hermite density: from any point and any time, and under any process.

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::HermiteDensity;
use super::conditional::Conditional;
use crate::cloud::Affine;
use crate::diffusion::Linear;
use crate::kernel::Compute;
use crate::law::{EndLaw, Streams};
use crate::numeric::{add_scaled, difference, dot, max_magnitude};
use crate::{Error, Points, Result};

/// Where a process ties the factors together: the most sweeps that settle their means, and those of a draw.
const SWEEPS: (usize, usize) = (100, 8);

pub(crate) struct DensityLaw {
    pub(super) density: Arc<HermiteDensity>,
    linear: Option<Arc<Linear>>,
    /// From u to the coordinates of the data.
    pub(super) back: Affine,
    pub(super) compute: Compute,
}

/// The law of u from each of some positions, which is ∝ Πν(u)·exp(b·u − uᵀAu/2).
///
/// Under Brownian motion, and at the start under any process, A is a multiple of the identity, and the factors are
/// independent. Otherwise each takes the others at their means, which is exact for normal factors, and a draw goes on
/// by Gibbs's sweeps.
pub(super) struct Seen<'a> {
    /// Each factor's axes, and its law.
    pub factors: Vec<(&'a [usize], Conditional<'a>)>,
    precision: DMatrix<f64>,
    /// The entries of A between factors, if any count.
    ties: Option<DMatrix<f64>>,
    /// Each b.
    pub pulls: Points,
    /// What the kernel's log has beside that.
    constants: Vec<f64>,
}

impl DensityLaw {
    /// The `density` is that of the Brownian form of any `linear` process.
    pub fn new(
        density: Arc<HermiteDensity>,
        linear: Option<Arc<Linear>>,
        compute: Compute,
    ) -> Result<Self> {
        let to_units = density.to_units(1);
        let to_units = linear.iter().fold(to_units, |then, it| it.whitening(1.0)[1].then(&then));
        let back = to_units.inverse().ok_or_else(|| {
            Error::setting("process", "forgets its start, so a learned law cannot lead back to it")
        })?;
        Ok(Self { density, linear, back, compute })
    }

    /// The kernel is exp(−|Gu − v|²/2), so A = GᵀG and b = Gᵀv + w.
    pub(super) fn seen_from(&self, points: &Points, remaining: f64) -> Seen<'_> {
        let (density, dim) = (&*self.density, points.dim());
        let brownian = || {
            let scale = Affine::linear(DMatrix::identity(dim, dim) / remaining.sqrt());
            [(); 2].map(|()| density.to_units(1).then(&scale))
        };
        let [mut of_position, of_end] =
            self.linear.as_ref().map_or_else(brownian, |it| it.whitening(remaining));
        let Affine { matrix: slope, offset } = self.back.then(&of_end);
        of_position.offset -= offset;
        let (gaps, precision) = (of_position.apply(points), slope.transpose() * &slope);
        let (mut ties, mut factors) = (precision.clone(), Vec::new());
        for factor in &density.factors {
            let axes = &factor.series.axes[..];
            axes.iter().for_each(|&i| axes.iter().for_each(|&j| ties[(i, j)] = 0.0));
            factors.push((axes, Conditional::new(factor, &block(&precision, axes), self.compute)));
        }
        Seen {
            factors,
            ties: Some(ties).filter(|ties| ties.amax() > 1e-9 * precision.amax()),
            precision,
            pulls: Affine { matrix: slope.transpose(), offset: density.way() }.apply(&gaps),
            constants: gaps.rows().map(|gap| -dot(gap, gap) / 2.0).collect(),
        }
    }

    /// The mean and the covariance of the end of a path from one point.
    pub fn end_moments(&self, start: &Points) -> Result<(DVector<f64>, DMatrix<f64>)> {
        let (seen, dim) = (self.seen_from(start, 1.0), start.dim());
        let (mean, mut covariance) = (seen.means()?.0, DMatrix::zeros(dim, dim));
        for (axes, law) in &seen.factors {
            let own = law.covariances(&seen.centres(axes, &mean), &Points::clone)?.1;
            for (k, value) in own.values().iter().enumerate() {
                covariance[(axes[k / axes.len()], axes[k % axes.len()])] = *value;
            }
        }
        let back = &self.back.matrix;
        Ok((self.back.apply(&mean).into_values().into(), back * covariance * back.transpose()))
    }
}

fn block(matrix: &DMatrix<f64>, axes: &[usize]) -> DMatrix<f64> {
    matrix.select_rows(axes).select_columns(axes)
}

impl Seen<'_> {
    /// Those of the kernel along some `axes`, where the other factors have the given `ends`.
    pub fn centres(&self, axes: &[usize], ends: &Points) -> Points {
        let mut pulls = self.pulls.columns(axes);
        if let Some(ties) = &self.ties {
            let theirs = Affine::linear(ties.clone()).apply(ends).columns(axes);
            add_scaled(pulls.values_mut(), -1.0, theirs.values());
        }
        let own = Affine::linear(block(&self.precision, axes));
        own.inverse().unwrap_or(own).apply(&pulls)
    }

    /// The mean of u, and the log of the integral.
    pub fn means(&self) -> Result<(Points, Vec<f64>)> {
        let whole = Affine::linear(self.precision.clone());
        let mut means = whole.inverse().unwrap_or(whole).apply(&self.pulls);
        let mut logs = Vec::new();
        for _ in 0..SWEEPS.0 {
            let before = means.clone();
            logs.clone_from(&self.constants);
            for (axes, law) in &self.factors {
                let centres = self.centres(axes, &means);
                let (own, found) = law.means(&centres, &Points::clone)?;
                add_scaled(&mut logs, 1.0, &own);
                add_half_squares(&mut logs, block(&self.precision, axes), &centres);
                means.set_columns(axes, &found);
            }
            let change = || max_magnitude(&difference(means.values(), before.values()));
            if self.ties.is_none() || change() * self.precision.amax().sqrt() < 1e-4 {
                break;
            }
        }
        self.ties.iter().for_each(|ties| add_half_squares(&mut logs, ties.clone(), &means));
        Ok((means, logs))
    }

    fn draws(&self, streams: &mut Streams) -> Result<Points> {
        let (mut ends, sweeps) = match self.ties {
            None => (self.pulls.clone(), 1),
            Some(_) => (self.means()?.0, SWEEPS.1),
        };
        for (axes, law) in (0..sweeps).flat_map(|_| &self.factors) {
            let drawn = law.draws(&self.centres(axes, &ends), streams)?;
            ends.set_columns(axes, &drawn);
        }
        Ok(ends)
    }
}

/// Adds xᵀMx/2 for each of some `points`.
fn add_half_squares(sums: &mut [f64], matrix: DMatrix<f64>, points: &Points) {
    let images = Affine::linear(matrix).apply(points);
    let squares = images.rows().zip(points.rows()).map(|(image, point)| dot(image, point));
    sums.iter_mut().zip(squares).for_each(|(sum, square)| *sum += square / 2.0);
}

impl EndLaw for DensityLaw {
    fn draw(
        &self,
        points: &Points,
        remaining: f64,
        streams: &mut Streams,
    ) -> Result<(Points, Vec<usize>)> {
        Ok((self.back.apply(&self.seen_from(points, remaining).draws(streams)?), Vec::new()))
    }

    fn mean(&self, points: &Points, remaining: f64, origin: &[f64]) -> Result<Points> {
        let offset = &self.back.offset - DVector::from_row_slice(origin);
        Ok(Affine { offset, ..self.back.clone() }
            .apply(&self.seen_from(points, remaining).means()?.0))
    }

    fn log_h(&self, points: &Points, remaining: f64) -> Result<Vec<f64>> {
        Ok(self.seen_from(points, remaining).means()?.1)
    }
}
