//! One of the Hermite classes on one problem: its start at each degree, and the descent from there.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;

use super::candidate::Candidate;
use super::findings::{Clipping, EffectivePoints};
use super::minimiser::minimise;
use super::objective::{Member, Minimum, Objective};
use super::quadratic::in_ball;
use super::start::warm_start;
use super::{FitOptions, Progress};
use crate::hermite::basis_size;
use crate::numeric::{brief, difference, dot, max, min};
use crate::operator::{LogInterval, Marginal, Operator, Transform};
use crate::potential::{
    Class, Envelope, HermiteClass, HermiteLimits, LinearClass, LogHermiteClass, SinkhornPotential,
};
use crate::{Error, Loss, Plan, Result};

/// `hermite` or `log-hermite`, at every degree, on one problem.
pub(super) struct Family<'a> {
    pub operator: &'a Operator<'a>,
    pub fixed_point: &'a Transform,
    /// `sinkhorn`'s log g on the target: one step on from the fixed point, and smoother.
    pub exact_log_g: &'a [f64],
    pub options: &'a FitOptions,
    /// They are the same at every degree.
    limits: OnceCell<HermiteLimits>,
    progress: &'a dyn Fn(Progress) -> Result<()>,
    /// The coefficients of the minimiser at each degree that has been fitted, if it has one.
    pub minimisers: RefCell<HashMap<usize, Option<Vec<f64>>>>,
    /// The steps that the current fit has taken, at all its degrees.
    pub steps: Cell<usize>,
}

/// One degree's class, and the member of it that is nearest to the fixed point.
pub(super) struct Start {
    pub degree: usize,
    pub class: Box<dyn LinearClass>,
    log_unit: f64,
    pub coefficients: Vec<f64>,
    pub distance: Distance,
}

/// How far a potential is from the fixed point.
#[derive(Clone, Copy)]
pub(super) struct Distance {
    pub marginal: Marginal,
    /// The range of log g − log g(`sinkhorn`) over the target.
    pub range: f64,
}

impl<'a> Family<'a> {
    pub fn new(
        operator: &'a Operator<'a>,
        (fixed_point, exact): (&'a Transform, &'a Plan),
        options: &'a FitOptions,
        progress: &'a dyn Fn(Progress) -> Result<()>,
    ) -> Self {
        let (exact_log_g, (limits, minimisers, steps)) =
            (exact.target_log_potential(), Default::default());
        Self { operator, fixed_point, exact_log_g, options, limits, progress, minimisers, steps }
    }

    /// Those that the options give, and otherwise ones that the fixed point never touches.
    fn limits(&self) -> &HermiteLimits {
        self.limits.get_or_init(|| {
            let mut limits =
                HermiteLimits::around(self.operator.problem(), &self.fixed_point.log_d);
            if let Some(bound) = self.options.coefficient_bound {
                limits.bound = (bound.ln() - 2.0 * limits.log_unit).clamp(-600.0, 600.0).exp();
            }
            if let Some([floor, decay, ceiling]) = self.options.envelope {
                let centre = vec![0.0; self.operator.problem().dim()];
                limits.envelope =
                    Envelope { centre, log_floor: floor.ln(), decay, log_ceiling: ceiling.ln() };
            }
            if let Some([low, high]) = self.options.d_bounds {
                limits.d_interval = LogInterval { low: low.ln(), high: high.ln() };
            }
            limits
        })
    }

    pub fn distance(&self, marginal: Marginal, log_g: &[f64]) -> Distance {
        let gaps = difference(log_g, self.exact_log_g);
        Distance { marginal, range: max(&gaps) - min(&gaps) }
    }

    pub fn weights(&self) -> &[f64] {
        self.operator.problem().target().weights()
    }

    /// The class, the log of its coefficients' unit, and those nearest to the fixed point.
    fn nearest_member(&self, degree: usize) -> Option<(Box<dyn LinearClass>, f64, Vec<f64>)> {
        let (problem, log_g, weights) = (self.operator.problem(), self.exact_log_g, self.weights());
        if self.options.potential != Class::Hermite {
            let class = LogHermiteClass::new(problem, degree);
            let coefficients = warm_start(&class, &self.prior(&class), log_g, weights)?;
            return Some((Box::new(class), 0.0, coefficients));
        }
        let mut class = HermiteClass::new(problem, degree, self.limits().clone());
        // The projection only settles what the samples leave open.
        let (_, mixture) =
            SinkhornPotential::new(problem, &self.fixed_point.log_d).mixture(problem);
        let projection = HermiteClass::basis(problem, degree).project_mixture(&mixture);
        let coefficients = warm_start(&class, &projection, log_g, weights)?;
        if self.options.coefficient_bound.is_none() {
            // At too low a degree the default ball can hold no normalised member.
            class.widen_ball(dot(&coefficients, &coefficients));
        }
        Some((Box::new(class), self.limits().log_unit, coefficients))
    }

    pub fn start(&self, degree: usize) -> Result<Option<Start>> {
        let Some((class, log_unit, coefficients)) = self.nearest_member(degree) else {
            return Ok(None);
        };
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

    pub fn report(&self, degree: usize, iteration: usize, marginal: Marginal) -> Result<()> {
        let (class, marginal_error) = (Some(self.options.potential), marginal.error);
        (self.progress)(Progress { class, degree: Some(degree), iteration, marginal_error })
    }

    /// At most `most` steps from some coefficients, and no more than the budget has left.
    pub fn descend(&self, start: &Start, coefficients: Vec<f64>, most: usize) -> Result<Minimum> {
        self.descend_under(self.options.loss, start, coefficients, most)
    }

    /// Where the descent of the risk begins. A residual has local minima, so in `log-hermite` it begins at the
    /// semi-dual's one minimum.
    pub fn outset(&self, start: &Start) -> Result<Vec<f64>> {
        let nearest = start.coefficients.clone();
        if self.options.potential == Class::Hermite || self.options.loss == Loss::Dual {
            return Ok(nearest);
        }
        Ok(self.descend_under(Loss::Dual, start, nearest, usize::MAX)?.member.coefficients)
    }

    fn descend_under(
        &self,
        loss: Loss,
        start: &Start,
        coefficients: Vec<f64>,
        most: usize,
    ) -> Result<Minimum> {
        let (goal, taken) = (self.options.goal(), self.steps.get());
        let objective = Objective { class: start.class.as_ref(), operator: self.operator, loss };
        let minimum = minimise(
            objective,
            coefficients,
            goal.accuracy() / 10.0,
            most.min(goal.budget - taken),
            &|step, member| {
                self.report(
                    start.degree,
                    taken + step,
                    Marginal::of(&member.transform, self.weights()),
                )
            },
        )?;
        self.steps.set(taken + minimum.iterations);
        Ok(minimum)
    }

    /// The minimiser that lies below a start which is near the fixed point.
    pub fn fit_from(&self, start: Start) -> Result<Candidate> {
        self.steps.set(0);
        self.candidate(&start, self.descend(&start, self.outset(&start)?, usize::MAX)?)
    }

    /// Paths follow the true D, so that is what a marginal is judged with.
    pub fn unclipped(&self, Member { transform, .. }: &Member) -> Result<Transform> {
        match transform.clipped().next() {
            Some(_) => self.operator.apply(transform.log_g.clone()),
            None => Ok(transform.clone()),
        }
    }

    pub fn candidate(&self, start: &Start, minimum: Minimum) -> Result<Candidate> {
        let (&Start { degree, log_unit, .. }, class) = (start, start.class.as_ref());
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
            log_d_bounds: Some([class.d_interval().low, class.d_interval().high]),
        };
        let transform = self.unclipped(&member)?;
        Ok(Candidate {
            risk: member.risk,
            marginal: Marginal::of(&transform, self.weights()),
            effective_points: EffectivePoints::of(self.operator, &transform),
            clipping: (self.options.potential == Class::Hermite).then_some(clipping),
            iterations: self.steps.get(),
            stopped_early: minimum.stopped_early,
            plan: Plan::fitted(
                self.operator,
                class.potential(member.coefficients),
                transform.log_g,
            ),
        })
    }
}
