//! The geodesic interpolation: paths that leave their spline for where the points of the course lie.
//!
//! Under a metric in which sparse regions are long to cross, a path with the chord v sags towards the
//! data by about s(1 − s)|v|²∇⊥log p at the share s of its way. Here p is a kernel estimate from the
//! snapshots nearby, so ∇log p is one kernel sum: the mean shift.

use std::sync::Arc;

use super::matching::Stretch;
use crate::kernel::{Compute, Kernel, Sources};
use crate::numeric::{add_scaled, dot, zip_with};
use crate::{Cloud, Device, Points, Result};

/// The kernel's variance, as a share of the total variance of the snapshots: wide enough to bridge the
/// gap between two of them.
const BANDWIDTH: f64 = 0.12;
/// The sag, over s(1 − s)|v|²∇log p. A metric of 1/p gives ½.
const SAG: f64 = 0.5;
/// The most points of a snapshot that take part. So wide a kernel needs no more.
const POINTS: usize = 1000;
/// Of the mean shift. It is far below the error of so few points.
const ACCURACY: f64 = 1e-4;

/// The density of some snapshots together.
pub(super) struct Density {
    points: Points,
    log_weights: Vec<f64>,
    sources: Arc<Sources>,
    variance: f64,
}

impl Density {
    pub fn of(snapshots: &[&Cloud]) -> Self {
        let (mut values, mut weights) = (Vec::new(), Vec::new());
        for cloud in snapshots.iter().map(|cloud| cloud.summary(POINTS).bulk()) {
            values.extend(cloud.points().values());
            weights.extend(cloud.weights().iter().map(|weight| weight / snapshots.len() as f64));
        }
        let points = Points::computed(snapshots[0].points().dim(), values);
        let offsets = points.relative_to(&points.weighted_mean(weights.iter().copied()));
        let total: f64 = offsets.rows().zip(&weights).map(|(x, weight)| weight * dot(x, x)).sum();
        Self {
            sources: Sources::new(&points, Compute { accuracy: ACCURACY, device: Device::Cpu }),
            log_weights: weights.iter().map(|weight| weight.ln()).collect(),
            variance: (BANDWIDTH * total).max(1e-100),
            points,
        }
    }

    /// Moves paths with these `chords`, at the `share` of their way. The step is implicit, so that none
    /// passes the mean that pulls it.
    pub fn attract(&self, positions: &mut Points, chords: &Points, share: f64) -> Result<()> {
        let kernel = Kernel::within(positions, self.sources.frame().clone(), self.sources.clone());
        let (_, means) = kernel.means(&self.log_weights, self.variance, &self.points)?;
        let rows = positions.values_mut().chunks_exact_mut(chords.dim());
        for ((position, mean), chord) in rows.zip(means.rows()).zip(chords.rows()) {
            let mut shift = zip_with(mean, position, |mean, x| mean - x);
            let square = dot(chord, chord).max(f64::MIN_POSITIVE);
            let (along, sag) = (dot(&shift, chord) / square, SAG * share * (1.0 - share) * square);
            add_scaled(&mut shift, -along, chord);
            add_scaled(position, sag / (sag + self.variance), &shift);
        }
        Ok(())
    }
}

/// What becomes of the paths at one time.
pub(super) struct Detour {
    density: Arc<Density>,
    share: f64,
    /// Attraction also draws the paths together. This gives the cloud its covariance back.
    stretch: Stretch,
}

impl Detour {
    /// `pilot` has some paths of the fitted cloud at this time, and `chords` their chords.
    pub fn new(density: Arc<Density>, share: f64, pilot: Points, chords: &Points) -> Result<Self> {
        let mut attracted = pilot.clone();
        density.attract(&mut attracted, chords, share)?;
        Ok(Self { stretch: Stretch::between(&attracted.into(), &pilot.into()), density, share })
    }

    pub fn apply(&self, positions: &mut Points, chords: &Points) -> Result<()> {
        self.density.attract(positions, chords, self.share)?;
        self.stretch.apply(positions);
        Ok(())
    }
}
