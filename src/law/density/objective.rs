//! The loss of one factor, mean log D(X) − mean log ν(Y), with D as a sum over a lattice.

use faer::linalg::solvers::{Llt, Solve};
use faer::{Col, ColRef, Mat, Side};

use super::region::{Lattice, Region};
use super::summary::{Starts, Summary, pseudo_weights};
use crate::hermite::MultiIndices;
use crate::kernel::{Separable, contracted};
use crate::numeric::{dot, zip_with};
use crate::{Error, Points, Result};

/// log D is a log-sum-exp of linear functions of the coefficients, so the loss is convex.
pub(super) struct Objective<'a> {
    pub summary: &'a Summary,
    pub starts: &'a Starts,
    lattice: Lattice,
    /// Those of the target, on each node. They are zero outside the region.
    pseudo_weights: Vec<f64>,
    /// For each axis, each polynomial of one variable at each of its nodes.
    tables: Vec<Mat<f64>>,
    /// Each α, and its place among all the products of those.
    indices: Vec<Vec<usize>>,
    places: Vec<usize>,
    /// The moments of the target with its pseudo-points.
    wanted: Col<f64>,
}

/// Some coefficients, and the loss there.
pub(super) struct Member {
    pub coefficients: Col<f64>,
    pub loss: f64,
    pub sums: Separable,
}

/// The second derivatives at a member.
#[derive(Clone)]
pub(super) struct Curvature {
    /// H = Σ aᵢ Cov(φ(Y) | Xᵢ).
    pub hessian: Llt<f64>,
    /// E[φ(Y) | Xᵢ].
    means: Points,
}

impl<'a> Objective<'a> {
    /// From some `starts` of the `summary`.
    pub fn new(summary: &'a Summary, starts: &'a Starts, region: &Region, degree: usize) -> Self {
        let (lattice, dim) = (region.lattice(1.0), region.deviations.len());
        let table = |(axis, deviation): (Vec<f64>, &f64)| {
            let standard = Mat::from_fn(axis.len(), 1, |k, _| axis[k] / deviation);
            MultiIndices::new(1, degree).polynomials(&standard).transpose().to_owned()
        };
        let indices = MultiIndices::new(dim, degree).as_slice()[1..].to_vec();
        let place =
            |index: &Vec<usize>| index.iter().fold(0, |place, order| place * (degree + 1) + order);
        let mut objective = Self {
            pseudo_weights: pseudo_weights(region),
            tables: lattice.axes().into_iter().zip(&region.deviations).map(table).collect(),
            places: indices.iter().map(place).collect(),
            wanted: ColRef::from_slice(&summary.moments[..indices.len()])
                * (1.0 - summary.pseudo_share),
            summary,
            starts,
            lattice,
            indices,
        };
        objective.wanted += objective.moments(&objective.pseudo_weights) * summary.pseudo_share;
        objective
    }

    /// Those of some `masses` on the nodes.
    fn moments(&self, masses: &[f64]) -> Col<f64> {
        let all = contracted(masses, &self.tables);
        self.places.iter().map(|&place| all[place]).collect()
    }

    /// The member with these `coefficients`, and zeros for any that they lack.
    pub fn member_from(&self, coefficients: &[f64]) -> Member {
        self.member(Col::from_fn(self.places.len(), |k| {
            coefficients.get(k).copied().unwrap_or(0.0)
        }))
    }

    pub fn member(&self, coefficients: Col<f64>) -> Member {
        let mut all = vec![0.0; self.tables.iter().map(Mat::nrows).product()];
        self.places.iter().zip(coefficients.iter()).for_each(|(&place, value)| all[place] = *value);
        let logs = contracted(
            &all,
            &Vec::from_iter(self.tables.iter().map(|it| it.transpose().to_owned())),
        );
        let logs =
            zip_with(
                &logs,
                &self.pseudo_weights,
                |log, it| if it > 0.0 { log } else { f64::NEG_INFINITY },
            );
        let sums = Separable::new(&self.starts.points, &self.lattice.axes(), logs);
        let loss =
            dot(&self.starts.weights, &sums.log_sums) - self.wanted.transpose() * &coefficients;
        Member { coefficients, loss, sums }
    }

    /// The loss of the data alone, with D as an integral.
    pub fn risk(&self, member: &Member) -> f64 {
        let (real, moments) = (&self.starts.real, &self.summary.moments[..self.places.len()]);
        dot(real, &member.sums.log_sums[..real.len()]) + self.lattice.log_volume()
            - ColRef::from_slice(moments).transpose() * &member.coefficients
    }

    /// The mass that reaches each node.
    pub fn masses(&self, member: &Member) -> Vec<f64> {
        member.sums.received(&self.starts.weights)
    }

    /// The moments of those `masses`, less the target's.
    pub fn gradient(&self, masses: &[f64]) -> Col<f64> {
        self.moments(masses) - &self.wanted
    }

    /// Σ massⱼ·φ(yⱼ)φ(yⱼ)ᵀ over the nodes, from the products of two polynomials along each axis.
    fn gram(&self, masses: &[f64]) -> Mat<f64> {
        let size = self.tables[0].nrows();
        let pairs = Vec::from_iter((0..size).flat_map(|a| (0..=a).map(move |b| (a, b))));
        let products = |it: &Mat<f64>| {
            Mat::from_fn(pairs.len(), it.ncols(), |p, k| it[(pairs[p].0, k)] * it[(pairs[p].1, k)])
        };
        let all = contracted(masses, &Vec::from_iter(self.tables.iter().map(products)));
        Mat::from_fn(self.places.len(), self.places.len(), |i, j| {
            let orders = self.indices[i].iter().zip(&self.indices[j]);
            let pairs_places = orders.map(|(a, b)| a.max(b) * (a.max(b) + 1) / 2 + a.min(b));
            all[pairs_places.fold(0, |place, own| place * pairs.len() + own)]
        })
    }

    pub fn curvature(&self, member: &Member, masses: &[f64]) -> Result<Curvature> {
        /// The share of its pseudo-points' mass that a node is taken to have at least, lest a step there be boundless.
        const FLOOR: f64 = 1e-3;
        let floor = FLOOR * self.summary.pseudo_share;
        let (gram, means) = rayon::join(
            || {
                self.gram(&zip_with(masses, &self.pseudo_weights, |own, pseudo| {
                    own + floor * pseudo
                }))
            },
            || member.sums.means(&self.tables, &self.places),
        );
        let mut hessian = &gram - means.clone().gram(&self.starts.weights);
        // Rounding can leave it slightly indefinite.
        for power in -14..=0 {
            (0..hessian.nrows()).for_each(|k| hessian[(k, k)] += 10f64.powi(power) * gram[(k, k)]);
            if let Ok(hessian) = hessian.llt(Side::Lower) {
                return Ok(Curvature { hessian, means });
            }
        }
        Err(Error::NotConverged(
            "rounding spoiled the Hermite density. Try another epsilon, or the sinkhorn potential"
                .into(),
        ))
    }

    /// How far the pseudo-points have moved the coefficients, to first order.
    pub fn bias(&self, curvature: &Curvature) -> Col<f64> {
        let (first, weights) = (self.starts.real.len(), &self.starts.weights);
        let reached = curvature.means.matrix().subrows(first, weights.len() - first).transpose()
            * ColRef::from_slice(&weights[first..]);
        curvature
            .hessian
            .solve(self.moments(&self.pseudo_weights) * self.summary.pseudo_share - reached)
    }

    /// Takeuchi's, the risk plus tr(H⁻¹V): what the risk would be on fresh samples.
    pub fn criterion(&self, member: &Member, curvature: &Curvature) -> f64 {
        self.risk(member) + self.optimism(curvature).diagonal().column_vector().sum()
    }

    /// H⁻¹V, where V is the covariance of the gradient over both samples.
    pub fn optimism(&self, curvature: &Curvature) -> Mat<f64> {
        let (real, size) = (&self.starts.real, self.places.len());
        let means = curvature.means.select(&Vec::from_iter(0..real.len()));
        let centred = means.relative_to(&means.weighted_mean(real.iter().copied()));
        let noise = centred.gram(&self.starts.noises)
            + self.summary.target_noise.submatrix(0, 0, size, size);
        curvature.hessian.solve(noise)
    }
}
