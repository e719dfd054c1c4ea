//! The potential of a model that release 0.1.0 saved, which is log C\[g\] where log g strays from that.

use std::collections::HashSet;

use super::{Bridge, WEIGHT_ACCURACY};
use crate::potential::SinkhornPotential;
use crate::{Class, Points, Result};

impl Bridge {
    pub(crate) fn guarded(self, is_guarded: bool) -> Self {
        Self {
            is_guarded: is_guarded
                && !matches!(self.potential.class(), Class::Sinkhorn | Class::Mixture),
            ..self
        }
    }

    pub(crate) fn is_guarded(&self) -> bool {
        self.is_guarded
    }

    /// `log_g`, but log C\[g\] at each new point where the two differ by more than 1.
    pub(super) fn guard(&self, points: &Points, log_g: Vec<f64>) -> Result<Vec<f64>> {
        let transform = SinkhornPotential::new(&self.problem, &self.log_d(WEIGHT_ACCURACY)?);
        let log_c = transform.log_values_on(self.device, &self.problem, points)?;
        let bits = |point: &[f64]| point.iter().map(|x| x.to_bits()).collect::<Vec<u64>>();
        let fitted: HashSet<_> = self.problem.target().points().rows().map(bits).collect();
        let pick = |((log_g, log_c), point): ((f64, f64), &[f64])| {
            if (log_g - log_c).abs() <= 1.0 || fitted.contains(&bits(point)) {
                log_g
            } else {
                log_c
            }
        };
        Ok(log_g.into_iter().zip(log_c).zip(points.rows()).map(pick).collect())
    }
}
