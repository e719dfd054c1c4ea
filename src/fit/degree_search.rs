//! The lowest degree at which a Hermite class will do.

use super::Candidate;
use super::family::{Distance, Family, Start};
use crate::hermite::basis_size;
use crate::numeric::{brief, difference, dot, max, max_magnitude, min};
use crate::operator::{Marginal, log_normaliser};
use crate::potential::Class;
use crate::{Error, Problem, Result};

/// Minimising the risk seldom improves a warm start's marginal error by more than this factor.
const REACH: f64 = 1.3;
/// A minimiser that meets the tolerance, this many times further from `sinkhorn` than its start, shows
/// `sinkhorn`'s own error, which no higher degree removes.
const DRIFT: f64 = 1.5;
/// `auto` does not try a linear sum on a g whose log has a wider range than this.
const LINEAR_RANGE: f64 = 25.0;
/// Below this many coefficients a degree is cheaper to try than to predict.
const CHEAP_SIZE: usize = 100;
/// The points of a trial fit, for each coefficient and beside those.
const TRIAL_POINTS: (usize, usize) = (3, 64);

/// If each source point has 1/k of the target as its descendants, g has some k features of its own. On
/// normal, uniform and curved clouds, no class gave `sinkhorn`'s answers with far fewer than 3k² coefficients.
pub(super) fn fewest_coefficients(problem: &Problem, descendants: f64) -> usize {
    let weights = problem.target().weights();
    (3.0 / (dot(weights, weights) * descendants).powi(2)) as usize
}

/// Why no degree served.
type Shortfall = String;
type Outcome<T> = std::result::Result<T, Shortfall>;

impl Family<'_> {
    /// The risk's minimiser at the lowest degree that meets the tolerance. Degrees whose warm start
    /// is out of reach of the tolerance are not minimised.
    pub fn search(&self) -> Result<Outcome<Candidate>> {
        let limit = self.options.search_limit(self.operator.problem());
        let (mut degree, mut known) = match self.lowest_promising(limit)? {
            Ok(found) => found,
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
                    let distance = self.distance(fit.marginal, fit.bridge.target_log_potential());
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
    fn lowest_promising(&self, limit: usize) -> Result<Outcome<(usize, Option<Start>)>> {
        let is_auto = self.options.potential == Class::Auto;
        let range = max(self.exact_log_g) - min(self.exact_log_g);
        if is_auto && self.class == Class::Hermite && range > LINEAR_RANGE {
            return Ok(Err(format!(
                "g spans {:.0} decades, too many for a linear sum",
                range / std::f64::consts::LN_10
            )));
        }
        let size = |degree| basis_size(self.operator.problem().dim(), degree);
        let (mut lowest, mut degree) = (0, limit.min(2));
        let mut previous: Option<(usize, Distance)> = None;
        let mut found = loop {
            let mut hopeless = degree == limit;
            if let Some((distance, start)) = self.trial(degree)? {
                if self.is_promising(distance) {
                    break (degree, start);
                }
                if let Some((low, before)) =
                    previous.filter(|_| is_auto && size(degree) >= CHEAP_SIZE)
                {
                    // Even falling twice as fast as it has, the error would not get there.
                    let excess = self.excess(distance);
                    let gain = (excess / self.excess(before)).min(1.0);
                    let periods = 2.0 * (limit - degree) as f64 / (degree - low) as f64;
                    hopeless |= excess * gain.powf(periods) > REACH;
                }
                previous = Some((degree, distance));
            }
            if hopeless {
                return Ok(Err(previous
                    .map_or("no member can be normalised".into(), |(n, distance)| {
                        self.describe(n, distance)
                    })));
            }
            lowest = degree + 1;
            degree = (degree..limit).find(|&next| size(next) >= 2 * size(degree)).unwrap_or(limit);
        };
        while lowest < found.0 {
            let middle = lowest.midpoint(found.0);
            match self.trial(middle)?.filter(|trial| self.is_promising(trial.0)) {
                Some((_, start)) => found = (middle, start),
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
            let cause =
                if self.options.rarest_share.is_some() { " for the labels' tables" } else { "" };
            format!(
                "a probability could be {error} off sinkhorn's at degree {degree}, above the {limit} allowed{cause}"
            )
        } else {
            format!("{marginal} at degree {degree}")
        }
    }

    /// How far the start at `degree` is from the fixed point. For `auto` on many points that is only
    /// estimated, on a sample with the farthest ones, whose misfit predicts the marginal error.
    fn trial(&self, degree: usize) -> Result<Option<(Distance, Option<Start>)>> {
        let (whole, size) =
            (self.operator.problem(), basis_size(self.operator.problem().dim(), degree));
        let count = TRIAL_POINTS.0 * size + TRIAL_POINTS.1;
        if self.options.potential != Class::Auto || 2 * count > self.weights().len() {
            return Ok(self.start(degree)?.map(|start| (start.distance, Some(start))));
        }
        let (sample, rows) = whole.target().sample_with_tails(count);
        let mut log_g: Vec<f64> = rows.iter().map(|&row| self.exact_log_g[row]).collect();
        let shift = log_normaliser(&sample, &log_g);
        log_g.iter_mut().for_each(|log| *log += shift);
        let problem = whole.between(whole.source().clone(), sample);
        let Some((class, _, coefficients)) = self.nearest_member(&problem, degree, &log_g) else {
            return Ok(None);
        };
        let (gaps, weights) =
            (difference(&class.values(&coefficients).log_g, &log_g), problem.target().weights());
        let mean = dot(&gaps, weights);
        let misfit: f64 =
            gaps.iter().zip(weights).map(|(gap, weight)| weight * (gap - mean).abs()).sum();
        let marginal =
            Marginal { error: misfit, worst_ratio: max_magnitude(&gaps).min(700.0).exp() };
        self.report(degree, 0, marginal)?;
        Ok(Some((Distance { marginal, range: max(&gaps) - min(&gaps) }, None)))
    }
}
