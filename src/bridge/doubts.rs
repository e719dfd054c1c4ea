//! When a bridge is asked about starting points that it can say little of.

use super::{Bridge, Plan, WEIGHT_ACCURACY};
use crate::cloud::{Mismatch, Support};
use crate::{Advice, Cloud, Result};

/// The starts whose ends are counted.
const LOOKED_AT: usize = 32;

pub(crate) enum Doubt {
    /// The starts do not lie where the fitted cloud does.
    Strange(Advice),
    /// A plan has few ends for each.
    FewEnds(Advice),
}

impl Bridge {
    /// The one doubt about `starts` that matters most, if there is any.
    pub(crate) fn doubt(&self, starts: &Cloud) -> Result<Option<Doubt>> {
        let mismatch = match self {
            Self::Plan(plan) => {
                Support::of(plan.problem().source()).and_then(|it| it.mismatch(starts))
            }
            Self::Learned(learned) => learned.law().place().1.and_then(|support| {
                support.mismatch(&starts.moved_to(learned.interval.whiten(0, starts.points())))
            }),
        };
        if let Some(mismatch) = mismatch {
            let finding = match mismatch {
                Mismatch::Outside(share) => format!(
                    "{:.0}% of the starting points lie where the fitted cloud never was",
                    100.0 * share
                ),
                Mismatch::Flipped(k) => format!(
                    "the starting points would lie nearer to the fitted cloud with coordinate {} negated",
                    k + 1
                ),
                Mismatch::Shrunk(factor) => format!(
                    "the starting points lie {factor:.0} times nearer to zero than the fitted cloud"
                ),
            };
            let text = format!(
                "{finding}; check their scale, the signs of their components, and their time"
            );
            return Ok(Some(Doubt::Strange(Advice::new(text))));
        }
        let text = "paths from each of these new starts end on one or two fitted points, which says little of where they would go";
        let is_doubtful = self.plan().map_or(Ok(false), |plan| plan.rests_on_few_ends(starts))?;
        Ok(is_doubtful.then(|| Doubt::FewEnds(Advice::new(text))))
    }
}

impl Plan {
    /// Whether most of the starts are new, and have at most two ends in effect.
    fn rests_on_few_ends(&self, starts: &Cloud) -> Result<bool> {
        // A target of a handful of points has no more ends to give.
        if self.log_g.len() < 20 {
            return Ok(false);
        }
        let (some, fitted) = (starts.thinned(LOOKED_AT, 0), self.problem().source().points());
        let atoms = self.atoms(WEIGHT_ACCURACY, LOOKED_AT, 2);
        let (kernel, variance) = atoms.kernel(some.points(), 1.0);
        let ends = kernel.effective_sources(&atoms.log_weights, variance)?;
        let is_doubtful = |(start, ends): &(&[f64], f64)| {
            *ends <= 2.0 && !fitted.rows().any(|point| point == *start)
        };
        Ok(2 * some.points().rows().zip(ends).filter(is_doubtful).count() > some.points().len())
    }
}
