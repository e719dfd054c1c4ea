//! The risk's minimiser at a given degree.
//!
//! Near the fixed point a residual's risk is all but quadratic, and one descent finds its minimum. Far from it, a
//! clipped sum and the squared loss both have plateaus and local minima. There the minimiser of the degree below is
//! a second start. It is a member of this class too, so while the budget lasts, the risk cannot rise with the degree.

use super::candidate::Candidate;
use super::family::{Family, Start};
use super::objective::Minimum;
use super::quadratic::in_ball;
use crate::hermite::basis_size;
use crate::numeric::dot;
use crate::{Class, Error, Loss, Result};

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
                self.options.potential
            );
            return Err(Error::setting("potential", reason));
        };
        self.candidate(&start, minimum)
    }

    fn minimum(&self, degree: usize) -> Result<Option<(Start, Minimum)>> {
        let Some(mut start) = self.start(degree)? else { return Ok(None) };
        let direct = self.descend(&start, self.outset(&start)?, HEAT)?;
        let is_rugged =
            self.options.potential == Class::Hermite || self.options.loss == Loss::Squared;
        let best = if is_rugged
            && !is_near(&direct)
            && let Some(rung) = self.minimiser_below(degree)?
        {
            let best = self.climbed(&mut start, rung, direct)?;
            let stopped_early =
                best.stopped_early || self.steps.get() == self.options.goal().budget;
            Minimum { stopped_early, ..best }
        } else {
            self.finished(&start, direct)?
        };
        let coefficients = &best.member.coefficients;
        self.minimisers
            .borrow_mut()
            .insert(degree, in_ball(&*start.class, coefficients).then(|| coefficients.clone()));
        Ok(Some((start, best)))
    }

    /// The lower of a `direct` descent and that from the minimiser of the degree below, which is the `rung`.
    ///
    /// So far out, a lower risk can be a worse bridge. A climb counts only as far as the rung itself, if it
    /// ends with a larger marginal error than both the rung and the direct descent have.
    fn climbed(&self, start: &mut Start, mut rung: Vec<f64>, direct: Minimum) -> Result<Minimum> {
        rung.resize(start.coefficients.len(), 0.0);
        if self.options.coefficient_bound.is_none() {
            start.class.widen_ball(dot(&rung, &rung));
        }
        let is_ahead = |other: &Minimum| {
            !in_ball(&*start.class, &direct.member.coefficients)
                || other.member.risk < direct.member.risk
        };
        let mut best = self.descend(start, rung.clone(), HEAT)?;
        if is_ahead(&best) {
            best = self.finished(start, best)?;
            let rung = Minimum { stopped_early: false, ..self.descend(start, rung, 0)? };
            let error = |it: &Minimum| -> Result<f64> {
                Ok(self.operator.marginal(&self.unclipped(&it.member)?).error)
            };
            if error(&best)? > error(&rung)?.max(error(&direct)?) {
                best = rung;
            }
        }
        if is_ahead(&best) { Ok(best) } else { self.finished(start, direct) }
    }

    fn finished(&self, start: &Start, so_far: Minimum) -> Result<Minimum> {
        match so_far.stopped_early {
            true => self.descend(start, so_far.member.coefficients, usize::MAX),
            false => Ok(so_far),
        }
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
