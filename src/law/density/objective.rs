//! The loss of one factor, mean log D(X) − mean log ν(Y), with D as a sum over a lattice.

use faer::linalg::solvers::{Llt, Solve};
use faer::{Col, ColRef, Mat, Side};

use super::basis::Basis;
use super::region::Region;
use super::summary::{Starts, Summary, pseudo_weights};
use crate::kernel::{Compute, Kernel, Sources};
use crate::numeric::{dot, zip_with};
use crate::{Device, Error, Points, Result};

/// The sums between some starts and the nodes of a region. They serve every degree.
pub(super) struct Sums<'a> {
    pub summary: &'a Summary,
    pub starts: &'a Starts,
    pub region: Region,
    pub compute: Compute,
    nodes: Points,
    pseudo_weights: Vec<f64>,
    pub forward: Kernel,
    backward: Kernel,
}

impl<'a> Sums<'a> {
    pub fn new(summary: &'a Summary, is_fine: bool, region: Region, device: Device) -> Self {
        const PASSES: usize = 1000;
        let (starts, nodes) = (&summary.sources[usize::from(is_fine)], region.nodes().0);
        let device = device.for_job(starts.points.len() * nodes.len(), nodes.dim(), PASSES);
        // The polynomials are far from orthogonal on the data, so their moments need every digit.
        let compute = Compute { accuracy: 0.0, device };
        let sides = [&starts.points, &nodes].map(|points| Sources::new(points, compute));
        Self {
            forward: Kernel::between(&sides[0], sides[1].clone()),
            backward: Kernel::between(&sides[1], sides[0].clone()),
            pseudo_weights: pseudo_weights(nodes.rows().map(|node| region.square(node))),
            summary,
            starts,
            region,
            compute,
            nodes,
        }
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }
}

/// log D is a log-sum-exp of linear functions of the coefficients, so the loss is convex.
pub(super) struct Objective<'a> {
    pub sums: &'a Sums<'a>,
    design: Points,
    /// The moments of the target with its pseudo-points.
    wanted: Col<f64>,
}

/// Some coefficients, and the loss there.
pub(super) struct Member {
    pub coefficients: Col<f64>,
    pub loss: f64,
    /// log ν at the nodes, and the log of its sum at the starts.
    logs: Vec<f64>,
    pub log_sums: Vec<f64>,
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
    pub fn new(sums: &'a Sums<'a>, degree: usize) -> Self {
        let design = Basis::new(&sums.region.deviations, degree).design(&sums.nodes);
        let (Summary { moments, pseudo_share, .. }, size) = (sums.summary, design.dim());
        let pseudo = design.matrix().transpose() * ColRef::from_slice(&sums.pseudo_weights);
        let wanted =
            ColRef::from_slice(&moments[..size]) * (1.0 - pseudo_share) + pseudo * *pseudo_share;
        Self { sums, design, wanted }
    }

    /// The member with these `coefficients`, and zeros for any that they lack.
    pub fn member_from(&self, coefficients: &[f64]) -> Result<Member> {
        self.member(Col::from_fn(self.design.dim(), |k| {
            coefficients.get(k).copied().unwrap_or(0.0)
        }))
    }

    pub fn member(&self, coefficients: Col<f64>) -> Result<Member> {
        let logs: Vec<f64> = (self.design.matrix() * &coefficients).iter().copied().collect();
        let log_sums = self.sums.forward.log_sums(&logs, 1.0)?;
        let loss =
            dot(&self.sums.starts.weights, &log_sums) - self.wanted.transpose() * &coefficients;
        Ok(Member { coefficients, loss, logs, log_sums })
    }

    /// The loss of the data alone, with D as an integral.
    pub fn risk(&self, member: &Member) -> f64 {
        let Sums { summary, starts, region, .. } = self.sums;
        let moments = ColRef::from_slice(&summary.moments[..self.design.dim()]);
        dot(&starts.real, &member.log_sums[..starts.real.len()]) + region.lattice(1.0).log_volume()
            - moments.transpose() * &member.coefficients
    }

    /// The mass that reaches each node.
    pub fn masses(&self, member: &Member) -> Result<Vec<f64>> {
        let sent = zip_with(&self.sums.starts.weights, &member.log_sums, |a, log_d| a.ln() - log_d);
        let received = self.sums.backward.log_sums(&sent, 1.0)?;
        Ok(zip_with(&member.logs, &received, |own, received| (own + received).exp()))
    }

    /// The moments of those `masses`, less the target's.
    pub fn gradient(&self, masses: &[f64]) -> Col<f64> {
        self.design.matrix().transpose() * ColRef::from_slice(masses) - &self.wanted
    }

    pub fn curvature(&self, member: &Member, masses: &[f64]) -> Result<Curvature> {
        /// The share of its pseudo-points' mass that a node is taken to have at least, lest a step there be boundless.
        const FLOOR: f64 = 1e-3;
        let Sums { summary, starts, forward, pseudo_weights, .. } = self.sums;
        let means = forward.means(&member.logs, 1.0, &self.design)?.1;
        let masses =
            zip_with(masses, pseudo_weights, |own, it| own + FLOOR * summary.pseudo_share * it);
        let mut hessian = self.design.clone().gram(&masses) - means.clone().gram(&starts.weights);
        // Rounding can leave it slightly indefinite.
        for power in -14..0 {
            (0..hessian.nrows()).for_each(|k| hessian[(k, k)] *= 1.0 + 10f64.powi(power));
            if let Ok(hessian) = hessian.llt(Side::Lower) {
                return Ok(Curvature { hessian, means });
            }
        }
        Err(Error::NotConverged(
            "rounding spoiled the Hermite density. Try another epsilon, or the sinkhorn potential"
                .into(),
        ))
    }

    /// Takeuchi's, the risk plus tr(H⁻¹V): what the risk would be on fresh samples.
    pub fn criterion(&self, member: &Member, curvature: &Curvature) -> f64 {
        self.risk(member) + self.optimism(curvature).diagonal().column_vector().sum()
    }

    /// H⁻¹V, where V is the covariance of the gradient over both samples.
    pub fn optimism(&self, curvature: &Curvature) -> Mat<f64> {
        let (Sums { summary, starts, .. }, size) = (self.sums, self.design.dim());
        let means = curvature.means.select(&Vec::from_iter(0..starts.real.len()));
        let centred = means.relative_to(&means.weighted_mean(starts.real.iter().copied()));
        let noise = centred.gram(&starts.real) * summary.squares[0]
            + summary.target_noise.submatrix(0, 0, size, size);
        curvature.hessian.solve(noise)
    }
}
