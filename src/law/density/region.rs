//! Where a factor lives, and the lattices on which it is summed.

use serde::{Deserialize, Serialize};

use crate::numeric::{max, zip_with};
use crate::{Cloud, Points};

/// The deviations by which a region reaches beyond the data.
const MARGIN: f64 = 1.5;
/// The spacing, over the deviation of a path's end. A lattice's sum of a Gaussian is off by 2·exp(−2π²/1.4²) = 10⁻⁴.
const SPACING: f64 = 1.4;
/// The curvature that is allowed for at first, in one, two and three coordinates.
const FIRST_CURVATURE: [f64; 3] = [100.0, 20.0, 6.0];
/// The most nodes in the box of a fit's lattice.
pub(super) const MAX_NODES: f64 = (1 << 18) as f64;
/// The most along one axis, for each of which every start has a number.
const MAX_SIDE: usize = 2048;

/// The part of a box that lies within an ellipsoid.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Region {
    /// Those of the target, by which u becomes z.
    pub deviations: Vec<f64>,
    /// The least and the most of each coordinate of z.
    pub bounds: Vec<[f64; 2]>,
    /// The most of |z|.
    pub radius: f64,
    /// The most of −∂²log ν/∂z² that its lattices resolve.
    pub curvature: f64,
}

/// Nodes in rows, with the last coordinate running fastest.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Lattice {
    origin: Vec<f64>,
    pub spacings: Vec<f64>,
    counts: Vec<usize>,
}

impl Region {
    /// That of a centred target. No deviation counts as less than `least`.
    pub(super) fn around(target: &Cloud, least: f64) -> Self {
        let deviations = deviations(target, least);
        let standard =
            |point: &[f64]| point.iter().zip(&deviations).map(|(u, s)| (u / s).powi(2)).sum();
        let bounds = target.points().extents().into_iter().zip(&deviations);
        Self {
            bounds: bounds.map(|((low, high), s)| [low / s - MARGIN, high / s + MARGIN]).collect(),
            radius: max(&Vec::from_iter(target.points().rows().map(standard))).sqrt() + MARGIN,
            curvature: FIRST_CURVATURE[deviations.len() - 1],
            deviations,
        }
    }

    /// Whether the target has no width to speak of. Any other reaches a deviation at least.
    pub(super) fn is_flat(&self) -> bool {
        self.radius - MARGIN < 0.99
    }

    /// The same, with finer lattices.
    pub(super) fn refined(&self) -> Self {
        Self { curvature: 2.5 * self.curvature, ..self.clone() }
    }

    /// The lattice that resolves ν under a kernel of some `precision`, which is 1 over a whole interval.
    pub(super) fn lattice(&self, precision: f64) -> Lattice {
        let spacing = |s: &f64| SPACING / (precision + self.curvature / (s * s)).sqrt();
        let spacings: Vec<f64> = self.deviations.iter().map(spacing).collect();
        let sides = self.bounds.iter().zip(&self.deviations).zip(&spacings);
        let counts =
            sides.map(|(([low, high], s), h)| ((high - low) * s / h + 1.0).ceil() as usize);
        Lattice {
            origin: self.bounds.iter().zip(&self.deviations).map(|(side, s)| side[0] * s).collect(),
            counts: counts.collect(),
            spacings,
        }
    }

    /// Whether the lattice of a fit is within the limit.
    pub(super) fn is_small(&self) -> bool {
        let lattice = self.lattice(1.0);
        lattice.size() <= MAX_NODES
            && lattice.counts.iter().all(|count| (2..=MAX_SIDE).contains(count))
    }

    /// Whether a point of its box lies within the ellipsoid.
    pub(super) fn holds(&self, point: &[f64]) -> bool {
        let squares = point.iter().zip(&self.deviations).map(|(u, s)| (u / s).powi(2));
        squares.sum::<f64>() <= self.radius.powi(2)
    }

    /// Lowers some `logs` on a fit's lattice until they bend upwards nowhere beyond the data, along any axis.
    pub(super) fn bend_down(&self, logs: &mut [f64]) {
        let mut stride = logs.len();
        for (k, axis) in self.lattice(1.0).axes().iter().enumerate() {
            stride /= axis.len();
            let is_beyond = |j: usize, side: f64| axis[j] * side > self.reach(k, side);
            let upwards =
                (2..axis.len()).filter(|&j| is_beyond(j - 1, 1.0)).map(|j| [j, j - 1, j - 2]);
            let downwards = (2..axis.len())
                .rev()
                .filter(|&j| is_beyond(j - 1, -1.0))
                .map(|j| [j - 2, j - 1, j]);
            for steps in upwards.chain(downwards) {
                for first in (0..logs.len())
                    .step_by(stride * axis.len())
                    .flat_map(|block| block..block + stride)
                {
                    let [own, inner, next] = steps.map(|j| first + j * stride);
                    logs[own] = logs[own].min(2.0 * logs[inner] - logs[next]);
                }
            }
        }
    }

    /// The part of some `masses` on a fit's lattice that lies beyond the data.
    pub(super) fn beyond_the_data(&self, masses: &[f64]) -> f64 {
        let core = Self { radius: self.radius - MARGIN, ..self.clone() };
        let is_beyond = |node: &[f64]| {
            !core.holds(node) || node.iter().enumerate().any(|(k, &u)| u.abs() > self.reach(k, u))
        };
        self.lattice(1.0)
            .nodes()
            .rows()
            .zip(masses)
            .filter(|it| is_beyond(it.0))
            .map(|it| it.1)
            .sum()
    }

    /// How far the data reach along an `axis`, on the `side` that has this sign: a deviation at least.
    pub(super) fn reach(&self, axis: usize, side: f64) -> f64 {
        (self.bounds[axis][usize::from(side > 0.0)].abs() - MARGIN).max(1.0) * self.deviations[axis]
    }
}

/// The root mean square of each coordinate, but at least `least`.
pub(super) fn deviations(cloud: &Cloud, least: f64) -> Vec<f64> {
    let mut squares = vec![0.0; cloud.points().dim()];
    for (point, weight) in cloud.points().rows().zip(cloud.weights()) {
        squares.iter_mut().zip(point).for_each(|(sum, u)| *sum += weight * u * u);
    }
    squares.into_iter().map(|square| square.sqrt().max(least)).collect()
}

impl Lattice {
    /// With so many `steps` to either side along each axis.
    pub fn around_zero(spacings: &[f64], steps: &[usize]) -> Self {
        Self {
            origin: spacings
                .iter()
                .zip(steps)
                .map(|(spacing, &steps)| -spacing * steps as f64)
                .collect(),
            spacings: spacings.to_vec(),
            counts: steps.iter().map(|steps| 2 * steps + 1).collect(),
        }
    }

    /// The number of nodes, which may be beyond any integer.
    pub fn size(&self) -> f64 {
        self.counts.iter().map(|&count| count as f64).product()
    }

    /// The log of a cell's volume.
    pub fn log_volume(&self) -> f64 {
        self.spacings.iter().map(|spacing| spacing.ln()).sum()
    }

    /// That of the centres of its cells.
    pub fn shifted(&self) -> Self {
        Self { origin: zip_with(&self.origin, &self.spacings, |u, h| u + h / 2.0), ..self.clone() }
    }

    /// The nodes' coordinates along each axis.
    pub fn axes(&self) -> Vec<Vec<f64>> {
        let axis = |k: usize| {
            (0..self.counts[k]).map(|j| self.origin[k] + j as f64 * self.spacings[k]).collect()
        };
        (0..self.counts.len()).map(axis).collect()
    }

    pub fn nodes(&self) -> Points {
        let (dim, mut values) = (self.counts.len(), self.origin.repeat(self.size() as usize));
        for (mut place, node) in values.chunks_exact_mut(dim).enumerate() {
            for k in (0..dim).rev() {
                node[k] += (place % self.counts[k]) as f64 * self.spacings[k];
                place /= self.counts[k];
            }
        }
        Points::computed(dim, values)
    }

    /// The place of the lowest corner of the cell that holds a point, if any does.
    pub fn cell(&self, point: &[f64]) -> Option<usize> {
        (0..point.len()).try_fold(0, |place, k| {
            let steps = (point[k] - self.origin[k]) / self.spacings[k];
            let is_inside = steps >= 0.0 && steps < (self.counts[k] - 1) as f64;
            is_inside.then(|| place * self.counts[k] + steps as usize)
        })
    }

    /// The places of a cell's corners, from that of its lowest.
    pub fn corners(&self) -> Vec<usize> {
        self.counts.iter().fold(vec![0], |corners, count| {
            corners.iter().flat_map(|corner| [corner * count, corner * count + 1]).collect()
        })
    }
}
