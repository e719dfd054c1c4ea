//! Newton's step between landmarks, as a preconditioner.
//!
//! Newton's step is (I − QP)⁻¹s = s + Q(I − PQ)⁻¹Ps, where s is Sinkhorn's step, and P and Q are the
//! softmaxes of the sums for D and for C. Only smooth functions survive P and Q, so the second term
//! needs no more than landmarks in place of the source, and a small matrix in place of PQ.

use faer::linalg::solvers::{PartialPivLu, Solve};
use faer::{ColRef, Mat};

use super::coarse::Coarse;
use crate::kernel::{DeviceMatrix, DeviceVector, Kernel, ResidentMeans, Workspace};
use crate::numeric::{difference, zip_with};
use crate::operator::Transform;
use crate::{Points, Result};

/// The least eigenvalue of I − PQ, which bounds the step between clusters that exchange no mass.
const RIDGE: f64 = 0.005;
/// A point whose weight is off by more than this factor is left to Sinkhorn's step.
const LARGEST_EXCESS: f64 = 30.0;

/// Q(I − PQ)⁻¹P.
pub(super) struct Newton<'a> {
    coarse: &'a Coarse<'a>,
    /// The log-weights of Q and of P.
    log_w: Vec<f64>,
    log_v: Vec<f64>,
    /// Sums over the whole target, at the source's landmarks.
    restriction: Kernel,
    /// A factor for each landmark, so that P is the exact transpose of Q; times the powers τ.
    gains: Vec<f64>,
    wanted: Vec<f64>,
    system: PartialPivLu<f64>,
}

/// The same on a GPU.
pub(super) struct ResidentNewton<'a> {
    wanted: DeviceVector,
    restriction: ResidentMeans<'a>,
    /// The system's inverse, times the gains.
    inverse: DeviceMatrix,
    interpolation: ResidentMeans<'a>,
    smooth: f64,
}

impl<'a> Newton<'a> {
    /// From the fixed point at [`Coarse::smooth`].
    pub fn new(coarse: &'a Coarse<'a>, transform: &Transform) -> Result<Self> {
        let (small, relaxation, variance) =
            (coarse.operator(), coarse.problem.relaxation(), coarse.smooth());
        let (log_w, log_c) = coarse.extend(transform, variance)?;
        let count = log_w.len();
        let identity = (0..count * count).map(|k| f64::from(k % (count + 1) == 0)).collect();
        let (_, q) =
            small.backward().means(&log_w, variance, &Points::computed(count, identity))?;
        let (_, pq) =
            small.forward.means(&difference(&small.log_b, &transform.log_g), variance, &q)?;

        let wanted =
            coarse.whole.problem().target().tilted_weights(&log_c, 1.0 - relaxation.target);
        let log_v = zip_with(&wanted, &log_c, |weight, c| weight.ln() - c);
        let masses = coarse.problem.fitted_source_weights(&transform.log_d);
        let log_d = zip_with(&masses, &log_w, |mass, w| mass.ln() - w);
        let restriction = coarse.whole.forward_at(coarse.problem.source().points());
        let misfits = difference(&restriction.log_sums(&log_v, variance)?, &log_d);

        // A landmark whose D the whole target does not bear out is damped by as much.
        let contraction = (relaxation.source * relaxation.target).min(1.0 - RIDGE);
        let system = Mat::from_fn(count, count, |a, b| {
            f64::from(a == b) * (1.0 + misfits[a].abs()) - contraction * pq.row(a)[b]
        });
        let gain = relaxation.target * contraction;
        Ok(Self {
            coarse,
            log_w,
            log_v,
            restriction,
            gains: misfits
                .iter()
                .map(|misfit| gain * misfit.min(LARGEST_EXCESS.ln()).exp())
                .collect(),
            wanted,
            system: system.partial_piv_lu(),
        })
    }

    /// Q(I − PQ)⁻¹P·(`excess`/weights). On smooth functions I − PQ is proportional to the variance.
    pub fn correction(&self, excess: &[f64], variance: f64) -> Result<Vec<f64>> {
        let relative = zip_with(excess, &self.wanted, |excess, weight| {
            (excess / weight.max(f64::MIN_POSITIVE)).clamp(-LARGEST_EXCESS, LARGEST_EXCESS)
        });
        let (relative, smooth) = (Points::computed(1, relative), self.coarse.smooth());
        let (_, means) = self.restriction.means(&self.log_v, smooth, &relative)?;
        let restricted =
            zip_with(means.values(), &self.gains, |mean, gain| smooth / variance * gain * mean);
        let solved = self.system.solve(ColRef::from_slice(&restricted));
        let solved = Points::computed(1, solved.iter().copied().collect());
        Ok(self.coarse.interpolation.means(&self.log_w, smooth, &solved)?.1.into_values())
    }

    pub fn upload(&self, space: &Workspace) -> Result<ResidentNewton<'_>> {
        let (count, smooth) = (self.gains.len(), self.coarse.smooth());
        let gains = Mat::from_fn(count, count, |a, b| f64::from(a == b) * self.gains[a]);
        Ok(ResidentNewton {
            wanted: space.upload(&self.wanted)?,
            restriction: self.restriction.resident_means(space, &self.log_v, smooth)?,
            inverse: space.upload_matrix(self.system.solve(gains).as_ref())?,
            interpolation: self.coarse.interpolation.resident_means(space, &self.log_w, smooth)?,
            smooth,
        })
    }
}

impl ResidentNewton<'_> {
    /// As [`Newton::correction`].
    pub fn correction(
        &self,
        space: &Workspace,
        excess: &DeviceVector,
        variance: f64,
    ) -> Result<DeviceVector> {
        let means = self
            .restriction
            .run(space, &space.per_weight(excess, &self.wanted, LARGEST_EXCESS)?)?;
        self.interpolation
            .run(space, &space.multiply(self.smooth / variance, &self.inverse, &means)?)
    }
}
