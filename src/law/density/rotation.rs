//! The loss as a function of the frame: Newton's step in each angle, and that angle's variance.

use nalgebra::DMatrix;

use super::HermiteDensity;
use super::conditional::Conditional;
use super::factor::Factor;
use crate::kernel::Compute;
use crate::numeric::difference;
use crate::{Cloud, Device, Points, Result};

/// The variance of an angle of which the data say nothing. Between normal factors of one width, none matters.
const UNKNOWN: f64 = 0.1;

/// For each of some functions of a coordinate, a column for each axis: its mean over the ends of each point of
/// the source, and its value at each point of the target.
pub(super) struct Axiswise(pub [Vec<DMatrix<f64>>; 2]);

impl Axiswise {
    /// `functions` gives all those of a factor's first axis, and then those of its next.
    pub fn of(
        density: &HermiteDensity,
        clouds: &[Cloud; 2],
        functions: &(dyn Fn(&Factor, &Points) -> Points + Sync),
        device: Device,
    ) -> Result<Self> {
        let (mut sides, dim) = ([Vec::new(), Vec::new()], density.frame.nrows());
        for factor in &density.factors {
            let (axes, functions) =
                (&factor.series.axes, |points: &Points| functions(factor, points));
            let compute = Compute { accuracy: 0.0, device: device.for_job(0, 0, 0) };
            let law = Conditional::new(factor, &DMatrix::identity(axes.len(), axes.len()), compute);
            let [starts, ends] = clouds.each_ref().map(|it| it.points().columns(axes));
            for (side, values) in
                sides.iter_mut().zip([law.means(&starts, &functions)?.1, functions(&ends)])
            {
                let count = values.dim() / axes.len();
                side.resize(count, DMatrix::zeros(values.len(), dim));
                for (i, row) in values.rows().enumerate() {
                    row.iter()
                        .enumerate()
                        .for_each(|(k, value)| side[k % count][(i, axes[k / count])] = *value);
                }
            }
        }
        Ok(Self(sides))
    }
}

/// leftᵀ·diag(weights)·right.
pub(super) fn product(left: &DMatrix<f64>, right: &DMatrix<f64>, weights: &[f64]) -> DMatrix<f64> {
    left.map_with_location(|i, _, value| value * weights[i]).transpose() * right
}

/// For each pair of axes of different factors. Turning k towards l adds θ·f to log ν, where f = ψₖuₗ − ψₗuₖ and ψ = ∇log ν.
pub(super) struct Angles {
    /// Θ, for which exp(Θ)·R is the better frame.
    pub steps: DMatrix<f64>,
    pub variances: DMatrix<f64>,
}

impl Angles {
    /// The `clouds` are in the density's units. Each angle is taken alone, as their Hessian is nearly diagonal.
    pub fn of(density: &HermiteDensity, clouds: &[Cloud; 2], device: Device) -> Result<Self> {
        let Axiswise([fitted, real]) = Axiswise::of(density, clouds, &scores, device)?;
        let [a, b] = clouds.each_ref().map(Cloud::weights);
        let squares = |weights: &[f64]| Vec::from_iter(weights.iter().map(|it| it * it));
        let mean = |side: &[DMatrix<f64>], weights| {
            let half = product(&side[0], &side[1], weights);
            &half - half.transpose()
        };
        // The mean of f², from ψ², u² and ψu.
        let square = |side: &[DMatrix<f64>], weights: &[f64]| {
            let half = product(&side[0], &side[1], weights) - product(&side[2], &side[2], weights);
            &half + half.transpose()
        };
        let of_means = [(0, 0), (1, 1), (0, 1)].map(|(i, j)| fitted[i].component_mul(&fitted[j]));
        let gradient = mean(&fitted, a) - mean(&real, b);
        let hessian = square(&fitted[2..], a) - square(&of_means, a);
        let noise = square(&real[2..], &squares(b)) + square(&of_means, &squares(a));
        let (mut steps, mut variances) = (gradient.map(|_| 0.0), gradient.map(|_| 0.0));
        for [k, l] in density.pairs() {
            let (hessian, noise) = (hessian[(k, l)], noise[(k, l)]);
            let damped = hessian * hessian + noise / UNKNOWN + f64::MIN_POSITIVE;
            let step =
                (-gradient[(k, l)] * hessian / damped).clamp(-UNKNOWN.sqrt(), UNKNOWN.sqrt());
            (steps[(k, l)], steps[(l, k)], variances[(k, l)]) = (step, -step, noise / damped);
        }
        Ok(Self { steps, variances })
    }
}

/// ψ, u, ψ², u² and ψu along each axis.
fn scores(factor: &Factor, points: &Points) -> Points {
    let (series, dim) = (&factor.series, points.dim());
    let slopes = |k: usize| {
        let step = 1e-4 * series.region.deviations[k];
        let [below, above] = [step, -step].map(|step| {
            let moved =
                points.relative_to(&Vec::from_iter((0..dim).map(|j| step * f64::from(j == k))));
            factor.basis.series(&moved, &series.coefficients)
        });
        Vec::from_iter(difference(&above, &below).into_iter().map(|rise| rise / (2.0 * step)))
    };
    let slopes: Vec<Vec<f64>> = (0..dim).map(slopes).collect();
    let all = points.values().iter().enumerate().flat_map(|(k, &u)| {
        let slope = slopes[k % dim][k / dim];
        [slope, u, slope * slope, u * u, slope * u]
    });
    Points::computed(5 * dim, all.collect())
}

impl HermiteDensity {
    /// The pairs of axes that belong to different factors.
    pub(super) fn pairs(&self) -> Vec<[usize; 2]> {
        let is_apart = |pair: &[usize; 2]| {
            !self.factors.iter().any(|it| pair.iter().all(|k| it.series.axes.contains(k)))
        };
        (0..self.frame.nrows()).flat_map(|l| (0..l).map(move |k| [k, l])).filter(is_apart).collect()
    }

    /// The source and the target in its units.
    pub(super) fn in_units(&self, clouds: &[Cloud; 2]) -> [Cloud; 2] {
        [0, 1].map(|side| clouds[side].moved_to(self.to_units(side).apply(clouds[side].points())))
    }
}
