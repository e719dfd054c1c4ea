//! Fitting one of the Hermite classes: at a given degree, or at the lowest that will do.

use super::gauss_newton::minimise;
use super::objective::Objective;
use super::quadratic::in_ball;
use super::report::{Clipping, EffectivePoints};
use super::start::warm_start;
use super::{Candidate, FitOptions, Progress};
use crate::hermite::basis_size;
use crate::numeric::difference;
use crate::numeric::{brief, dot, max, max_magnitude, min};
use crate::operator::log_normaliser;
use crate::operator::{Marginal, Operator, Transform};
use crate::potential::{
    Class, HermiteClass, HermiteLimits, LinearClass, LogHermiteClass, SinkhornPotential,
};
use crate::{Bridge, Error, Problem, Result};

/// Minimising the risk seldom improves a warm start's marginal error by more than this factor.
const REACH: f64 = 1.3;
/// A minimiser that meets the tolerance, this many times further from `sinkhorn` than its start, shows
/// `sinkhorn`'s own error, which no higher degree removes.
const DRIFT: f64 = 1.5;
/// `auto` does not try a linear sum on a g whose log has a wider range than this.
const LINEAR_RANGE: f64 = 25.0;
/// Below this many coefficients a degree is cheaper to try than to predict.
const CHEAP_SIZE: usize = 100;
/// Gauss–Newton steps in one minimisation.
const MAX_STEPS: usize = 200;

/// The points of a trial fit, for each coefficient and beside those.
const TRIAL_POINTS: (usize, usize) = (3, 64);

/// If each source point has 1/k of the target as its descendants, g has some k features of its own. On
/// normal, uniform and curved clouds, no class gave `sinkhorn`'s answers with far fewer than 3k² coefficients.
pub(super) fn fewest_coefficients(problem: &Problem, descendants: f64) -> usize {
    let weights = problem.target().weights();
    (3.0 / (dot(weights, weights) * descendants).powi(2)) as usize
}

/// `hermite` or `log-hermite`, at every degree, on one problem.
pub(super) struct Family<'a> {
    pub class: Class,
    pub operator: &'a Operator<'a>,
    pub fixed_point: &'a Transform,
    /// `sinkhorn`'s log g on the target: one step on from the fixed point, and smoother.
    pub exact_log_g: &'a [f64],
    pub options: &'a FitOptions,
    /// They are the same at every degree.
    pub limits: std::cell::OnceCell<HermiteLimits>,
    pub progress: &'a dyn Fn(Progress) -> Result<()>,
}

/// Why no degree served.
type Shortfall = String;
type Outcome<T> = std::result::Result<T, Shortfall>;

/// One degree's class, and the member of it that is nearest to the fixed point.
struct Start {
    degree: usize,
    class: Box<dyn LinearClass>,
    log_unit: f64,
    coefficients: Vec<f64>,
    distance: Distance,
}

/// How far a potential is from the fixed point.
#[derive(Clone, Copy)]
struct Distance {
    marginal: Marginal,
    /// The range of log g − log g(`sinkhorn`) over the target.
    range: f64,
}

impl Family<'_> {
    /// The risk's minimiser at `degree`.
    pub fn fit(&self, degree: usize) -> Result<Candidate> {
        let no_member = || {
            Error::setting(
                "potential",
                format!(
                    "no {} potential of degree {degree} can be normalised on these points; use sinkhorn",
                    self.class
                ),
            )
        };
        self.finish(self.start(degree)?.ok_or_else(no_member)?)
    }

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
            match self.is_promising(first).then(|| self.finish(start)).transpose() {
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

    fn distance(&self, marginal: Marginal, log_g: &[f64]) -> Distance {
        let gaps = difference(log_g, self.exact_log_g);
        Distance { marginal, range: max(&gaps) - min(&gaps) }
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

    fn weights(&self) -> &[f64] {
        self.operator.problem().target().weights()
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

    /// The class on the target of `problem`, the log of its coefficients' unit, and those nearest to `log_g`.
    fn nearest_member(
        &self,
        problem: &Problem,
        degree: usize,
        log_g: &[f64],
    ) -> Option<(Box<dyn LinearClass>, f64, Vec<f64>)> {
        let (log_d, weights) = (&self.fixed_point.log_d, problem.target().weights());
        if self.class != Class::Hermite {
            let class = LogHermiteClass::new(problem, degree);
            let coefficients = warm_start(&class, &self.prior(&class), log_g, weights)?;
            return Some((Box::new(class), 0.0, coefficients));
        }
        let mut limits = self.limits.get_or_init(|| HermiteLimits::around(problem, log_d)).clone();
        let log_unit = limits.log_unit;
        if let Some(bound) = self.options.coefficient_bound {
            limits.bound = (bound.ln() - 2.0 * log_unit).clamp(-600.0, 600.0).exp();
        }
        let mut class = HermiteClass::new(problem, degree, limits);
        // The projection only settles what the samples leave open, which a trial does not look at.
        let projection = match log_g.len() == self.exact_log_g.len() {
            true => HermiteClass::basis(problem, degree)
                .project_mixture(&SinkhornPotential::new(problem, log_d).mixture(problem).1),
            false => vec![0.0; class.design().ncols()],
        };
        let coefficients = warm_start(&class, &projection, log_g, weights)?;
        if self.options.coefficient_bound.is_none() {
            // At too low a degree the default ball can hold no normalised member.
            class.widen_ball(dot(&coefficients, &coefficients));
        }
        Some((Box::new(class), log_unit, coefficients))
    }

    fn start(&self, degree: usize) -> Result<Option<Start>> {
        let nearest = self.nearest_member(self.operator.problem(), degree, self.exact_log_g);
        let Some((class, log_unit, coefficients)) = nearest else { return Ok(None) };
        let transform = self.operator.apply(class.values(&coefficients).log_g)?;
        let distance = self.distance(Marginal::of(&transform, self.weights()), &transform.log_g);
        self.report(degree, 0, distance.marginal)?;
        Ok(Some(Start { degree, class, log_unit, coefficients, distance }))
    }

    /// Where the points leave a polynomial open, it stays at the fit of a degree that they settle well.
    fn prior(&self, class: &LogHermiteClass) -> Vec<f64> {
        let (problem, weights) = (self.operator.problem(), self.weights());
        let mut prior = Vec::new();
        if class.design().ncols() > weights.len() {
            let is_settled =
                |&degree: &usize| 3 * basis_size(problem.dim(), degree) <= 2 * weights.len();
            let lower = LogHermiteClass::new(problem, (1..).take_while(is_settled).count());
            let zeros = vec![0.0; lower.design().ncols()];
            prior.extend(warm_start(&lower, &zeros, self.exact_log_g, weights).unwrap_or(zeros));
        }
        prior.resize(class.design().ncols(), 0.0);
        prior
    }

    fn report(&self, degree: usize, iteration: usize, marginal: Marginal) -> Result<()> {
        let (class, marginal_error) = (Some(self.class), marginal.error);
        (self.progress)(Progress { class, degree: Some(degree), iteration, marginal_error })
    }

    fn finish(&self, start: Start) -> Result<Candidate> {
        let Start { degree, class, log_unit, coefficients, .. } = start;
        let (goal, class) = (self.options.goal(), class.as_ref());
        let objective = Objective { class, operator: self.operator, loss: self.options.loss };
        let minimum = minimise(
            objective,
            coefficients,
            goal.accuracy() / 10.0,
            goal.budget.min(MAX_STEPS),
            &|step, member| {
                self.report(degree, step, Marginal::of(&member.transform, self.weights()))
            },
        )?;
        let member = minimum.member;
        let norm = dot(&member.coefficients, &member.coefficients);
        if !in_ball(class, &member.coefficients) {
            let least = brief((norm.ln() + 2.0 * log_unit).exp());
            let reason =
                format!("the smallest normalised potential found at degree {degree} needs {least}");
            return Err(Error::setting("coefficient-bound", reason));
        }
        let clipping = Clipping {
            g_points: member.values.clipped.iter().filter(|&&clipped| clipped).count(),
            d_points: member.transform.clipped().count(),
            log_bound: class.bound().ln() + 2.0 * log_unit,
            ball_share: norm / class.bound(),
        };
        // Paths follow the true D, so that is what the marginal is judged with.
        let transform = if clipping.d_points > 0 {
            self.operator.apply(member.transform.log_g)?
        } else {
            member.transform
        };
        Ok(Candidate {
            class: self.class,
            degree: Some(degree),
            coefficients: Some(member.coefficients.len()),
            risk: member.risk,
            marginal: Marginal::of(&transform, self.weights()),
            effective_points: EffectivePoints::of(self.operator, &transform),
            clipping: (self.class == Class::Hermite).then_some(clipping),
            iterations: minimum.iterations,
            bridge: Bridge::new(
                self.operator.problem().clone(),
                class.potential(member.coefficients),
                transform.log_g,
            ),
        })
    }
}
