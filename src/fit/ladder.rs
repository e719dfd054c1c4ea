//! The risk's minimiser at a given degree.
//!
//! Near the fixed point the risk is all but quadratic, and one descent finds its minimum. Far from it, and where
//! clipping acts, there are plateaus and local minima. There the minimiser of the degree below is a second start. It
//! is a member of this class too, so while the budget lasts, the risk cannot rise with the degree.

use super::Candidate;
use super::family::{Family, Start};
use super::gauss_newton::Minimum;
use super::quadratic::in_ball;
use crate::hermite::basis_size;
use crate::numeric::dot;
use crate::{Error, Result};

/// A risk up to which the operator is close to linear: g and C\[g\] differ by about a tenth.
const NEAR: f64 = 0.01;
/// The steps that each start gets before the better one goes on alone.
const HEAT: usize = 200;
/// The highest degree, and the most coefficients, that serve as a start. Steps cost too much beyond.
const TOP_RUNG: (usize, usize) = (40, 500);

impl Family<'_> {
    pub fn fit(&self, degree: usize) -> Result<Candidate> {
        self.steps.set(0);
        let Some((start, minimum)) = self.minimum(degree)? else {
            let cause =
                if self.options.envelope.is_some() { "widen the envelope" } else { "use sinkhorn" };
            let reason = format!(
                "no {} potential of degree {degree} can be normalised on these points; {cause}",
                self.class
            );
            return Err(Error::setting("potential", reason));
        };
        self.candidate(&start, minimum)
    }

    fn minimum(&self, degree: usize) -> Result<Option<(Start, Minimum)>> {
        let Some(mut start) = self.start(degree)? else { return Ok(None) };
        let mut best = self.descend(&start, start.coefficients.clone(), HEAT)?;
        if !is_near(&best)
            && let Some(mut lower) = self.minimiser_below(degree)?
        {
            lower.resize(start.coefficients.len(), 0.0);
            if self.options.coefficient_bound.is_none() {
                start.class.widen_ball(dot(&lower, &lower));
            }
            let climbed = self.descend(&start, lower, HEAT)?;
            if !in_ball(&*start.class, &best.member.coefficients)
                || climbed.member.risk < best.member.risk
            {
                best = climbed;
            }
            best.stopped_early |= self.steps.get() == self.options.goal().budget;
        }
        if best.stopped_early {
            best = self.descend(&start, best.member.coefficients, usize::MAX)?;
        }
        let coefficients = &best.member.coefficients;
        self.minimisers
            .borrow_mut()
            .insert(degree, in_ball(&*start.class, coefficients).then(|| coefficients.clone()));
        Ok(Some((start, best)))
    }

    fn minimiser_below(&self, degree: usize) -> Result<Option<Vec<f64>>> {
        let is_affordable =
            |&lower: &usize| basis_size(self.operator.problem().dim(), lower) <= TOP_RUNG.1;
        let Some(lower) = (0..degree.min(TOP_RUNG.0 + 1)).rfind(is_affordable) else {
            return Ok(None);
        };
        if !self.minimisers.borrow().contains_key(&lower) {
            self.minimum(lower)?;
        }
        Ok(self.minimisers.borrow().get(&lower).cloned().flatten())
    }
}

fn is_near(Minimum { member, stopped_early, .. }: &Minimum) -> bool {
    let is_clipped =
        member.values.clipped.contains(&true) || member.transform.clipped().next().is_some();
    !stopped_early && !is_clipped && member.risk <= NEAR
}
