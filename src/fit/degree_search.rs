//! The lowest degree at which a Hermite class will do.

use super::candidate::Candidate;
use super::family::{Distance, Family, Start};
use super::options::search_limit;
use crate::hermite::basis_size;
use crate::numeric::brief;
use crate::operator::Marginal;
use crate::{Error, Result};

/// Minimising the risk seldom improves a warm start's marginal error by more than this factor.
const REACH: f64 = 1.3;
/// A minimiser that meets the tolerance, this many times further from `sinkhorn` than its start, shows
/// `sinkhorn`'s own error, which no higher degree removes.
const DRIFT: f64 = 1.5;

/// Why no degree served.
type Shortfall = String;
type Outcome<T> = std::result::Result<T, Shortfall>;

impl Family<'_> {
    /// The risk's minimiser at the lowest degree that meets the tolerance. Degrees whose warm start
    /// is out of reach of the tolerance are not minimised.
    pub fn search(&self) -> Result<Candidate> {
        self.lowest_serving()?.map_err(|shortfall| {
            Error::NotConverged(format!(
                "no {} potential serves at the tolerance {}: {shortfall}. Try the sinkhorn potential, a larger epsilon or a larger tolerance",
                self.options.potential,
                self.tolerance()
            ))
        })
    }

    fn lowest_serving(&self) -> Result<Outcome<Candidate>> {
        let limit = search_limit(self.operator.problem());
        let (mut degree, mut known) = match self.lowest_promising(limit)? {
            Ok(start) => (start.degree, Some(start)),
            Err(shortfall) => return Ok(Err(shortfall)),
        };
        let mut shortfall = Shortfall::from("no member can be normalised");
        for stride in [1, 1, 2, 3, 5, 8, 13, 21] {
            let Some(start) = known.take().map_or_else(|| self.start(degree), |it| Ok(Some(it)))?
            else {
                break;
            };
            let first = start.distance;
            shortfall = self.describe(degree, first);
            match self.is_promising(first).then(|| self.fit_from(start)).transpose() {
                Ok(Some(fit)) => {
                    let distance = self.distance(fit.marginal, fit.plan.target_log_potential());
                    let meets = fit.marginal.meets(self.tolerance());
                    if meets && self.excess(distance) <= 1.0 {
                        return Ok(Ok(fit));
                    }
                    shortfall = self.describe(degree, distance);
                    if meets && distance.range > DRIFT * first.range {
                        break;
                    }
                }
                Ok(None) => {}
                Err(error @ Error::Setting { name: "coefficient-bound", .. }) => {
                    shortfall = error.to_string()
                }
                Err(error) => return Err(error),
            }
            if degree == limit {
                break;
            }
            degree = limit.min(degree + stride);
        }
        Ok(Err(shortfall))
    }

    /// Climbs, doubling the coefficients, to a promising degree, and then bisects.
    fn lowest_promising(&self, limit: usize) -> Result<Outcome<Start>> {
        let size = |degree| basis_size(self.operator.problem().dim(), degree);
        let (mut lowest, mut degree) = (0, limit.min(2));
        let mut shortfall = Shortfall::from("no member can be normalised");
        let mut found = loop {
            match self.start(degree)? {
                Some(start) if self.is_promising(start.distance) => break start,
                Some(start) => shortfall = self.describe(degree, start.distance),
                None => {}
            }
            if degree == limit {
                return Ok(Err(shortfall));
            }
            lowest = degree + 1;
            degree = (degree..limit).find(|&next| size(next) >= 2 * size(degree)).unwrap_or(limit);
        };
        while lowest < found.degree {
            let middle = lowest.midpoint(found.degree);
            match self.start(middle)?.filter(|start| self.is_promising(start.distance)) {
                Some(start) => found = start,
                None => lowest = middle + 1,
            }
        }
        Ok(Ok(found))
    }

    fn tolerance(&self) -> f64 {
        self.options.class_tolerance()
    }

    /// The larger of the two errors, each over its limit.
    fn excess(&self, Distance { marginal, range }: Distance) -> f64 {
        (marginal.error / self.tolerance()).max(range / self.options.pointwise_limit())
    }

    fn is_promising(&self, distance: Distance) -> bool {
        self.excess(distance) <= REACH && distance.marginal.worst_ratio <= 2.0 * Marginal::MAX_RATIO
    }

    /// What one degree reached.
    fn describe(&self, degree: usize, Distance { marginal, range }: Distance) -> Shortfall {
        if marginal.meets(self.tolerance()) {
            let [error, limit] =
                [range, self.options.pointwise_limit()].map(|range| brief(range / 4.0));
            format!(
                "a probability could be {error} off sinkhorn's at degree {degree}, above the {limit} allowed for the labels' tables"
            )
        } else {
            format!("{marginal} at degree {degree}")
        }
    }
}
