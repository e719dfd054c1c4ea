//! The kernels of kernels/semi_dual.cu, which describes them.
//!
//! Each launch is safe because every address is checked against the length that the kernel gets.

use super::gpu::{launch, striding};
use super::workspace::{DeviceVector, Terms, Workspace};
use crate::Result;

pub(crate) struct Assessment {
    pub gradient: DeviceVector,
    pub sinkhorn: DeviceVector,
    pub error: f64,
    /// The largest magnitude of a log-ratio: of all, and of the light points.
    pub worst: [f64; 2],
    pub slope: f64,
    pub has_weightless: bool,
}

impl Workspace {
    pub fn assess(
        &self,
        log_ratios: &[(f64, &DeviceVector)],
        log_wanted: &DeviceVector,
        direction: Option<&DeviceVector>,
        [damping, light, weightless]: [f64; 3],
    ) -> Result<Assessment> {
        let (log_ratios, length) = Terms::of(log_ratios);
        let (log_wanted, direction) =
            (log_wanted.address(length), direction.map_or(0, |it| it.address(length)));
        let (sinkhorn, tallies) = (self.computed(length, |_| Ok(()))?, self.tallies.address());
        // SAFETY: see above.
        let gradient = self.computed(length, |out| unsafe {
            launch!(
                self.gpu,
                "assess",
                striding(length),
                log_ratios,
                log_wanted,
                direction,
                damping,
                light,
                weightless,
                out,
                sinkhorn.address(length),
                length,
                tallies
            )
        })?;
        let totals = self.totals(3, length)?;
        let ([error, worst], [slope, worst_light]) = (totals[0], totals[1]);
        Ok(Assessment {
            gradient,
            sinkhorn,
            error,
            worst: [worst, worst_light],
            slope,
            has_weightless: totals[2][0] > 0.0,
        })
    }

    pub fn precondition(
        &self,
        (log_wanted, weightless): (&DeviceVector, f64),
        gradient_sinkhorn_excess: [&DeviceVector; 3],
        correction: Option<&DeviceVector>,
    ) -> Result<DeviceVector> {
        let length = log_wanted.len();
        let [gradient, sinkhorn, excess] = gradient_sinkhorn_excess.map(|it| it.address(length));
        let (log_wanted, correction) =
            (log_wanted.address(length), correction.map_or(0, |it| it.address(length)));
        // SAFETY: see above.
        self.computed(length, |out| unsafe {
            launch!(
                self.gpu,
                "precondition",
                striding(length),
                log_wanted,
                weightless,
                gradient,
                sinkhorn,
                excess,
                correction,
                out,
                length
            )
        })
    }

    /// It changes `direction` and any clone of it.
    pub fn move_weightless(
        &self,
        (log_wanted, weightless): (&DeviceVector, f64),
        sinkhorn: &DeviceVector,
        direction: &mut DeviceVector,
    ) -> Result<()> {
        let length = log_wanted.len();
        let [log_wanted, sinkhorn, direction] =
            [log_wanted, sinkhorn, direction].map(|it| it.address(length));
        // SAFETY: see above.
        unsafe {
            launch!(
                self.gpu,
                "move_weightless",
                striding(length),
                log_wanted,
                weightless,
                sinkhorn,
                direction,
                length
            )
        }
    }

    pub fn mean_change(
        &self,
        log_weights: &DeviceVector,
        [before, after]: [&DeviceVector; 2],
        softness: f64,
    ) -> Result<f64> {
        let (changes, length) = Terms::of(&[(1.0, after), (-1.0, before)]);
        let (log_weights, tallies) = (log_weights.address(length), self.tallies.address());
        // SAFETY: see above.
        unsafe {
            launch!(
                self.gpu,
                "mean_change",
                striding(length),
                log_weights,
                changes,
                softness,
                length,
                tallies
            )
        }?;
        Ok(self.totals(1, length)?[0][0])
    }

    pub fn per_weight(
        &self,
        excess: &DeviceVector,
        weights: &DeviceVector,
        limit: f64,
    ) -> Result<DeviceVector> {
        let length = excess.len();
        let [excess, weights] = [excess, weights].map(|it| it.address(length));
        // SAFETY: see above.
        self.computed(length, |out| unsafe {
            launch!(self.gpu, "per_weight", striding(length), excess, weights, limit, out, length)
        })
    }
}
