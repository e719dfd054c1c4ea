//! The risk on points that a fit has not seen, and the degree at which it is lowest.

use super::family::Family;
use super::{CrossValidation, FitOptions, Progress};
use crate::hermite::basis_size;
use crate::operator::{Operator, log_normaliser};
use crate::{Class, Cloud, Error, Loss, Plan, Problem, Result};

pub(super) const USUAL_FOLDS: usize = 5;
/// The search ends this many degrees after the best: odd or even ones alone may add nothing.
const PATIENCE: usize = 3;
/// But not while the best residual is over this many times `sinkhorn`'s, since low degrees can lie on a plateau.
const PLATEAU: f64 = 2.0;
/// The highest degree, and the most coefficients, that are tried.
const LARGEST: (usize, usize) = (40, 500);

/// For each fold, the problem on the other points and that on its own.
pub(super) struct Folds(Vec<[Problem; 2]>);

impl Folds {
    pub fn of(problem: &Problem, count: usize) -> Result<Self> {
        let clouds = [problem.source().shuffled(0), problem.target().shuffled(1)];
        let most = clouds[0].points().len().min(clouds[1].points().len()) / 2;
        if most < 2 {
            return Err(Error::Input(
                "cross-validation needs at least four points in each cloud".into(),
            ));
        }
        if !(2..=most).contains(&count) {
            let reason =
                format!("must lie between 2 and half of the smaller cloud, {most}, but is {count}");
            return Err(Error::setting("folds", reason));
        }
        let part = |fold: usize, is_own: bool| {
            let rows = |cloud: &Cloud| {
                (0..cloud.points().len())
                    .filter(|i| (i % count == fold) == is_own)
                    .collect::<Vec<_>>()
            };
            let [source, target] = clouds.each_ref().map(|cloud| cloud.subset(&rows(cloud)));
            problem.between(source, target)
        };
        Ok(Self((0..count).map(|fold| [part(fold, false), part(fold, true)]).collect()))
    }

    /// For the bridges that `fit` gives. It is infinite if a fold has none, or its potential overflows.
    fn risk(&self, options: &FitOptions, fit: impl Fn(usize) -> Result<Plan>) -> Result<f64> {
        let risk = |(fold, [_, own]): (usize, &[Problem; 2])| {
            let mut log_g =
                match fit(fold).and_then(|plan| plan.log_potential(own.target().points())) {
                    Err(
                        Error::Input(_)
                        | Error::Setting { name: "potential" | "coefficient-bound", .. },
                    ) => return Ok(f64::INFINITY),
                    log_g => log_g?,
                };
            let shift = log_normaliser(own.target(), &log_g);
            log_g.iter_mut().for_each(|log| *log += shift);
            let operator = options.goal().operator(own, options.device);
            Ok(options.loss.risk(&operator, &operator.apply(log_g)?))
        };
        let risks: Vec<f64> = self.0.iter().enumerate().map(risk).collect::<Result<_>>()?;
        // A NaN is an overflow too.
        Ok((risks.iter().sum::<f64>() / risks.len() as f64).min(f64::INFINITY))
    }

    /// For the class and the degree of the options; or without a degree for a Hermite class, for the best.
    pub fn validate(
        &self,
        options: &FitOptions,
        progress: &dyn Fn(Progress) -> Result<()>,
    ) -> Result<CrossValidation> {
        let (goal, problems) = (options.goal(), self.0.iter().map(|fold| &fold[0]));
        let operators: Vec<Operator> =
            problems.map(|problem| goal.operator(problem, options.device)).collect();
        let solve = |operator: &Operator| {
            let solved =
                operator.fixed_point(goal, None, &|_, _| options.cancellation.check())?.transform;
            Ok((Plan::after_step(operator, &solved), solved))
        };
        let solved: Vec<_> = operators.iter().map(solve).collect::<Result<_>>()?;
        let family =
            |(operator, (exact, solved))| Family::new(operator, (solved, exact), options, progress);
        let families: Vec<Family> =
            operators.iter().zip(solved.iter().map(|it| (&it.0, &it.1))).map(family).collect();
        let at_degree = |degree| self.risk(options, |fold| Ok(families[fold].fit(degree)?.plan));
        let of_sinkhorn = |loss| {
            self.risk(&FitOptions { loss, ..options.clone() }, |fold| Ok(solved[fold].0.clone()))
        };
        let (sinkhorn_risk, mut degrees) = (of_sinkhorn(options.loss)?, Vec::new());
        let sinkhorn_residual =
            (options.loss == Loss::Dual).then(|| of_sinkhorn(Loss::Log)).transpose()?;
        let held_out_risk = match (options.potential, options.degree) {
            (Class::Sinkhorn, _) => sinkhorn_risk,
            (Class::Mlp, _) => self.risk(options, |fold| {
                Ok(super::training::train(&operators[fold], options, progress)?.plan)
            })?,
            (_, Some(degree)) => at_degree(degree)?,
            (_, None) => {
                let (problem, mut best) = (&self.0[0][0], (0, f64::INFINITY));
                let most = LARGEST.1.min(problem.target().points().len() / 2);
                for degree in
                    (0..=LARGEST.0).take_while(|&degree| basis_size(problem.dim(), degree) <= most)
                {
                    let risk = at_degree(degree)?;
                    degrees.extend(risk.is_finite().then_some((degree, risk)));
                    best = if risk < best.1 { (degree, risk) } else { best };
                    let is_on_a_plateau = options.loss != Loss::Dual
                        && best.1 > PLATEAU * sinkhorn_risk
                        && risk <= PLATEAU * best.1;
                    if degree >= best.0 + PATIENCE && !is_on_a_plateau {
                        break;
                    }
                }
                best.1
            }
        };
        match (held_out_risk + sinkhorn_risk).is_finite() {
            true => {
                Ok(CrossValidation { folds: self.0.len(), held_out_risk, sinkhorn_risk, sinkhorn_residual, degrees })
            }
            false => Err(Error::NotConverged(
                "some fold has no finite held-out risk: its potential overflows, or none meets the given limits. Try a lower degree, wider limits or a larger epsilon"
                    .into(),
            )),
        }
    }
}

impl CrossValidation {
    /// Where even `sinkhorn`'s g is off by a factor of e on a fold, the fold's own noise chooses the degree.
    pub(super) fn doubt(&self) -> Option<String> {
        (!self.degrees.is_empty() && self.sinkhorn_residual.unwrap_or(self.sinkhorn_risk) > 1.0).then(|| {
            "the folds are too small for this kernel, so the chosen degree means little; try a larger epsilon, fewer folds or a given degree".into()
        })
    }

    pub(super) fn best_degree(&self) -> Option<usize> {
        self.degrees.iter().find(|trial| trial.1 == self.held_out_risk).map(|trial| trial.0)
    }
}
