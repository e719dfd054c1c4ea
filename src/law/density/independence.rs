//! Whether the target depends across the factors in a way that their product cannot give.

use nalgebra::DMatrix;

use super::HermiteDensity;
use super::factor::Factor;
use super::rotation::{Axiswise, product};
use crate::{Cloud, Device, Points, Result};

/// Of sin z, cos z, sin 2z and cos 2z, which no heavy tail can spoil.
const WAVES: usize = 4;
/// What the square of a score must exceed, beside twice the log of their number. Chance does that once in 200 fits.
const EVIDENCE: f64 = 7.0;

/// A dependence between two axes of different factors that is beyond chance.
#[derive(Clone, Copy)]
pub(super) struct Dependence {
    pub axes: [usize; 2],
    /// The correlation of two waves along them in the target, less that of the fitted ends.
    pub correlation: f64,
}

/// The largest of each pair of axes, from the largest down. The `clouds` are in the density's units.
pub(super) fn dependences(
    density: &HermiteDensity,
    clouds: &[Cloud; 2],
    device: Device,
) -> Result<Vec<Dependence>> {
    let waves = |factor: &Factor, points: &Points| {
        let standard = points.values().iter().zip(factor.series.region.deviations.iter().cycle());
        let waves = standard
            .flat_map(|(u, s)| [(u / s).sin_cos(), (2.0 * u / s).sin_cos()].map(<[f64; 2]>::from));
        Points::computed(WAVES * points.dim(), waves.flatten().collect())
    };
    let Axiswise([mut fitted, mut real]) = Axiswise::of(density, clouds, &waves, device)?;
    let weights = clouds.each_ref().map(Cloud::weights);
    for (fitted, real) in fitted.iter_mut().zip(&mut real) {
        for (mut fitted, mut real) in fitted.column_iter_mut().zip(real.column_iter_mut()) {
            let mean_of = |values: &[f64]| crate::numeric::dot(values, weights[1]);
            let mean = mean_of(real.as_slice());
            let variance = mean_of(real.map(|it| (it - mean).powi(2)).as_slice());
            let standardise = |value: &mut f64| *value = (*value - mean) / (variance + 1e-6).sqrt();
            fitted.iter_mut().chain(real.iter_mut()).for_each(standardise);
        }
    }
    let dim = density.frame.nrows();
    let threshold = EVIDENCE + 2.0 * ((WAVES * dim).pow(2) as f64 / 2.0).ln();
    let squares = weights.map(|weights| Vec::from_iter(weights.iter().map(|it| it * it)));
    let mut largest = DMatrix::<f64>::zeros(dim, dim);
    for (a, b) in (0..WAVES).flat_map(|a| (a..WAVES).map(move |b| (a, b))) {
        let gaps =
            product(&real[a], &real[b], weights[1]) - product(&fitted[a], &fitted[b], weights[0]);
        let noise = |side: &[DMatrix<f64>], squares| {
            product(&side[a].map(|it| it * it), &side[b].map(|it| it * it), squares)
        };
        let noises = noise(&real, &squares[1]) + noise(&fitted, &squares[0]);
        let beyond_chance =
            gaps.zip_map(
                &noises,
                |gap, noise| if gap * gap > threshold * noise { gap.abs() } else { 0.0 },
            );
        largest = largest.sup(&beyond_chance).sup(&beyond_chance.transpose());
    }
    let pairs = density
        .pairs()
        .into_iter()
        .map(|axes @ [k, l]| Dependence { axes, correlation: largest[(k, l)] });
    let mut found = Vec::from_iter(pairs.filter(|it| it.correlation > 0.0));
    found.sort_by(|a, b| b.correlation.total_cmp(&a.correlation));
    Ok(found)
}
