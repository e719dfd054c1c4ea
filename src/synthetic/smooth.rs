//! Bridges whose end law is any smooth function, known by plain sums on a fine grid.

use nalgebra::{DMatrix, DVector};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use crate::cloud::{Strata, normal};
use crate::numeric::{dot, mix, zip_with};
use crate::{Points, Problem, Result};

/// The grid has so many nodes along an axis, this far apart, about zero.
const NODES: usize = 201;
const SPACING: f64 = 0.08;

/// The log of one factor of ν.
#[derive(Clone, Copy, Debug)]
pub enum LogFactor {
    /// Of one coordinate.
    Line(fn(f64) -> f64),
    /// Of two.
    Plane(fn(f64, f64) -> f64),
}

/// From x ~ N(0, I), a path ends at y with a density ∝ exp(−|x − y|²/2ε)·ν(y). ν is a product of factors in a
/// frame that is turned at random. The grid suits a ν within ±8, and an ε(1 − t) of 0.01 or more.
#[derive(Clone, Debug)]
pub struct SmoothBridge {
    /// ε.
    pub epsilon: f64,
    /// Each factor on its grid: a row for each node of its first axis, and a column for each of any second.
    factors: Vec<DMatrix<f64>>,
    /// A column for each axis.
    frame: DMatrix<f64>,
}

fn node(k: usize) -> f64 {
    (k as f64 - (NODES / 2) as f64) * SPACING
}

impl SmoothBridge {
    /// End laws that are no mixtures of a few Gaussians: four in the plane, and one in six dimensions.
    pub const EXAMPLES: [(&str, &[LogFactor]); 5] = {
        use LogFactor::{Line, Plane};
        [
            (
                "A curved ridge",
                &[Plane(|u, v| -u * u / 3.5 - (v - 0.45 * u * u + 0.6).powi(2) / 0.45)],
            ),
            (
                "Skewed",
                &[Plane(|u, v| 1.3 * u - u.exp() - (v + 0.4 * u).powi(2) / 2.5 - 0.3 * v.tanh())],
            ),
            ("Flat, with steep sides", &[Plane(|u, v| -(u / 1.9).powi(4) - (v / 1.4).powi(6))]),
            (
                "Two lobes",
                &[Plane(|u, v| -(u * u - 1.8).powi(2) / 3.5 - (v - 0.3 * u * u).powi(2) / 1.5)],
            ),
            (
                "Six independent factors",
                &[
                    Line(|u| 1.8 * u - u.exp()),
                    Line(|u| -(u / 1.5).powi(6)),
                    Line(|u| -(u * u - 1.5).powi(2) / 2.0),
                    Line(|u| -1.2 * u - 0.7 * (-u).exp()),
                    Line(|u| 0.5 * u - u.powi(4) / 4.0),
                    Line(|u| -2.2 * (0.4 + u * u).sqrt()),
                ],
            ),
        ]
    };

    /// The `seed` turns the frame.
    pub fn new(factors: &[LogFactor], epsilon: f64, seed: u64) -> Result<Self> {
        let tabulated = |factor: &LogFactor| match factor {
            LogFactor::Line(log) => DMatrix::from_fn(NODES, 1, |i, _| log(node(i)).exp()),
            LogFactor::Plane(log) => {
                DMatrix::from_fn(NODES, NODES, |i, j| log(node(i), node(j)).exp())
            }
        };
        let factors: Vec<_> = factors.iter().map(tabulated).collect();
        let dim = factors.iter().map(|it| it.ncols().min(2)).sum();
        let noise = DMatrix::from_row_slice(dim, dim, normal(dim, dim, seed)?.values());
        let frame = if dim > 1 { noise.qr().q() } else { noise.map(|_| 1.0) };
        Ok(Self { epsilon, factors, frame })
    }

    /// What `pick` makes of the masses on the grid along each axis in turn, for a path that is at `point` at `time`.
    /// It may also name a node, on which the factor's second axis is then conditioned.
    fn along_axes(
        &self,
        point: &[f64],
        time: f64,
        mut pick: impl FnMut(&[f64]) -> (f64, Option<usize>),
    ) -> Vec<f64> {
        let (turned, variance) =
            (self.frame.tr_mul(&DVector::from_row_slice(point)), self.epsilon * (1.0 - time));
        let kernel = |x: &f64| {
            DVector::from_fn(NODES, |k, _| (-(x - node(k)).powi(2) / (2.0 * variance)).exp())
        };
        let (mut kernels, mut picked) = (turned.iter().map(kernel), Vec::new());
        for factor in &self.factors {
            let first = kernels.next().expect("each factor has an axis");
            let second = (factor.ncols() > 1).then(|| kernels.next()).flatten();
            let across =
                second.as_ref().map_or_else(|| factor.column(0).into_owned(), |it| factor * it);
            let (value, node) = pick(across.component_mul(&first).as_slice());
            let along =
                || node.map_or_else(|| factor.tr_mul(&first), |k| factor.row(k).transpose());
            picked.push(value);
            picked.extend(second.map(|it| pick(along().component_mul(&it).as_slice()).0));
        }
        (&self.frame * DVector::from(picked)).data.into()
    }

    /// The drift at each of some `points`, at a `time` from 0 to before 1.
    pub fn drift(&self, points: &Points, time: f64) -> Points {
        let nodes = Vec::from_iter((0..NODES).map(node));
        let drift = |point: &[f64]| {
            let mean = |masses: &[f64]| (dot(masses, &nodes) / masses.iter().sum::<f64>(), None);
            zip_with(&self.along_axes(point, time, mean), point, |end, x| (end - x) / (1.0 - time))
        };
        Points::computed(
            points.dim(),
            points.values().par_chunks(points.dim()).flat_map_iter(drift).collect(),
        )
    }

    /// Where `count` independent paths are at a `time` from 0 to 1.
    pub fn positions(&self, count: usize, time: f64, seed: u64) -> Result<Points> {
        let dim = self.frame.nrows();
        let (starts, noise) =
            (normal(count, dim, mix(1, seed))?, normal(count, dim, mix(2, seed))?);
        let deviation = (self.epsilon * time * (1.0 - time)).sqrt();
        let position = |path: usize| {
            let (start, mut rng) = (
                starts.row(path),
                Xoshiro256PlusPlus::seed_from_u64(mix(mix(3, seed), path as u64)),
            );
            let draw = |masses: &[f64]| {
                let k = Strata::new(masses, 1).point(0, rng.random());
                (node(k) + SPACING * (rng.random::<f64>() - 0.5), Some(k))
            };
            let end = if time > 0.0 { self.along_axes(start, 0.0, draw) } else { start.to_vec() };
            let chord = zip_with(start, &end, |x, y| x + time * (y - x));
            zip_with(&chord, noise.row(path), |mean, z| mean + deviation * z)
        };
        Points::new(dim, (0..count).into_par_iter().flat_map_iter(position).collect())
    }

    /// Independent samples of the source and of the target, of these sizes.
    pub fn problem(&self, [sources, targets]: [usize; 2], seed: u64) -> Result<Problem> {
        let (source, target) = (
            self.positions(sources, 0.0, mix(4, seed))?,
            self.positions(targets, 1.0, mix(5, seed))?,
        );
        Problem::with_epsilon(source, target, self.epsilon)
    }
}
