//! Fitting one factor: its degree, and a lattice that resolves it.

use std::f64::consts::SQRT_2;
use std::sync::Arc;

use super::factor::{Factor, MAX_DEGREE, Series};
use super::newton::{Minimum, minimise};
use super::objective::{Curvature, Member, Objective, Sums};
use super::region::{Region, deviations};
use super::summary::Summary;
use crate::hermite::basis_size;
use crate::kernel::Kernel;
use crate::numeric::{dot, zip_with};
use crate::{Cloud, Device, Error, Result};

const DEGREES: [usize; 10] = [2, 3, 4, 5, 6, 8, 10, 12, 14, 16];
/// The search ends this far above the best degree.
const PATIENCE: usize = 4;
/// The most coefficients that it tries, and the points that it needs for each.
const SEARCHED: (usize, f64) = (300, 4.0);
/// The most coefficients of a degree that is given.
const MAX_COEFFICIENTS: usize = 500;
/// The most entries in the table of nodes by coefficients: 64 MB of them.
const MAX_TABLE: usize = 1 << 23;
/// Newton's steps at each degree, unless a caller allows fewer.
const STEPS: usize = 100;
/// The mean difference of log D between a lattice and the centres of its cells that is put up with.
const QUADRATURE_ERROR: f64 = 0.003;
/// The times that a lattice may be refined.
const REFINEMENTS: usize = 7;

/// What holds for all the factors of a fit.
#[derive(Clone, Copy)]
pub(crate) struct Search<'a> {
    pub degree: Option<usize>,
    pub steps: Option<usize>,
    pub device: Device,
    /// Hears of each degree that is tried.
    pub progress: &'a dyn Fn(usize) -> Result<()>,
}

pub(super) struct FactorFit {
    pub factor: Arc<Factor>,
    pub risk: f64,
    pub steps: usize,
    pub stopped_early: bool,
    /// What the last degree gained, if it is the best one, and no higher could be tried.
    pub still_gaining: f64,
    pub device: String,
}

/// The fit at one degree.
struct Trial {
    series: Series,
    minimum: Minimum,
    criterion: f64,
}

impl Search<'_> {
    /// The factor of some `axes`, given the clouds along them. No deviation counts as less than `least`.
    pub(super) fn fit(&self, axes: &[usize], clouds: &[Cloud; 2], least: f64) -> Result<FactorFit> {
        let (region, degrees) = (Region::around(&clouds[1], least), self.degrees(&clouds[1])?);
        if !region.is_small() {
            return Err(too_fine());
        }
        let summary = Summary::of(clouds, &region, degrees[degrees.len() - 1]);
        let (mut trials, steps) = self.climb(axes, (&summary, region, &clouds[0]), &degrees)?;
        let best = match self.degree {
            Some(degree) => {
                trials.iter().position(|it| it.series.degree == degree).ok_or_else(|| {
                    let reached = trials.last().map_or(0, |it| it.series.degree);
                    Error::setting(
                        "degree",
                        format!("no lattice resolves these points above {reached}"),
                    )
                })?
            }
            None => best_of(&trials).ok_or_else(too_fine)?,
        };
        let still_gaining = match &trials[..] {
            [.., before, last] if self.degree.is_none() => before.criterion - last.criterion,
            _ => 0.0,
        };
        let still_gaining = if best + 1 == trials.len() { still_gaining } else { 0.0 };
        let Trial { series, minimum, .. } = trials.swap_remove(best);
        let sums = Sums::new(&summary, true, series.region.clone(), self.device);
        let objective = Objective::new(&sums, series.degree);
        let last = minimise(
            &objective,
            (&series.coefficients, Some(minimum.curvature)),
            self.budget(),
            &|_, _, _| false,
        )?;
        Ok(FactorFit {
            factor: Factor::new(Series { coefficients: coefficients(&last), ..series }).into(),
            risk: objective.risk(&last.member),
            steps: steps + last.steps,
            stopped_early: last.stopped_early,
            still_gaining,
            device: sums.forward.device_name(),
        })
    }

    /// The same factor, fitted to other clouds; and its risk on some that are `held_out`.
    pub(super) fn blind(
        &self,
        series: &Series,
        [training, held_out]: [&[Cloud; 2]; 2],
    ) -> Result<(Factor, f64)> {
        let summary = Summary::of(training, &series.region, series.degree);
        let sums = Sums::new(&summary, false, series.region.clone(), self.device);
        let minimum = minimise(
            &Objective::new(&sums, series.degree),
            (&series.coefficients, None),
            self.budget(),
            &|_, _, _| false,
        )?;
        let series = Series { coefficients: coefficients(&minimum), ..series.clone() };
        let summary = Summary::of(held_out, &series.region, series.degree);
        let sums = Sums::new(&summary, false, series.region.clone(), self.device);
        let objective = Objective::new(&sums, series.degree);
        let risk = objective.risk(&objective.member_from(&series.coefficients)?);
        Ok((Factor::new(series), risk))
    }

    fn budget(&self) -> usize {
        self.steps.unwrap_or(STEPS)
    }

    /// Those to try, in order. A given degree is reached by way of the lower ones, which make good starts.
    fn degrees(&self, target: &Cloud) -> Result<Vec<usize>> {
        let size = |degree: usize| basis_size(target.points().dim(), degree);
        let Some(given) = self.degree else {
            let points = dot(target.weights(), target.weights()).recip();
            let most = SEARCHED.0.min((points / SEARCHED.1) as usize).max(size(DEGREES[0]));
            return Ok(DEGREES.into_iter().filter(|&degree| size(degree) <= most).collect());
        };
        let highest = (1..=MAX_DEGREE).filter(|&degree| size(degree) <= MAX_COEFFICIENTS).count();
        if !(DEGREES[0]..=highest).contains(&given) {
            return Err(Error::setting(
                "degree",
                format!("must lie between 2 and {highest} here, but is {given}"),
            ));
        }
        Ok(DEGREES.into_iter().filter(|&degree| degree < given).chain([given]).collect())
    }

    /// A trial of each degree, for as long as a lattice resolves it and higher ones may gain; and the steps of all.
    fn climb(
        &self,
        axes: &[usize],
        (summary, region, source): (&Summary, Region, &Cloud),
        degrees: &[usize],
    ) -> Result<(Vec<Trial>, usize)> {
        let first = gaussian(&deviations(source, 0.0), &region.deviations);
        let mut sums = Sums::new(summary, false, region, self.device);
        let (mut trials, mut steps, mut refinements) = (Vec::<Trial>::new(), 0, 0);
        while let Some(&degree) = degrees.get(trials.len()) {
            if sums.node_count() * basis_size(axes.len(), degree) > MAX_TABLE {
                break;
            }
            (self.progress)(degree)?;
            let objective = Objective::new(&sums, degree);
            let start = trials.last().map_or(&first, |it| &it.series.coefficients);
            let best =
                best_of(&trials).filter(|_| self.degree.is_none()).map(|k| trials[k].criterion);
            let is_hopeless = |member: &Member, curvature: &Curvature, gain: f64| {
                best.is_some_and(|best| objective.criterion(member, curvature) - gain > best)
            };
            let minimum = minimise(&objective, (start, None), self.budget(), &is_hopeless)?;
            let (region, coefficients) = (sums.region.clone(), coefficients(&minimum));
            let series = Series { axes: axes.to_vec(), region, degree, coefficients };
            steps += minimum.steps;
            if !is_resolved(&sums, &series, &minimum)? {
                let finer = sums.region.refined();
                refinements += 1;
                if refinements > REFINEMENTS || !finer.is_small() {
                    break;
                }
                sums = Sums::new(summary, false, finer, self.device);
                continue;
            }
            let optimism: f64 =
                objective.optimism(&minimum.curvature).diagonal().column_vector().sum();
            trials.push(Trial {
                criterion: objective.risk(&minimum.member) + optimism,
                series,
                minimum,
            });
            if self.degree.is_none()
                && best_of(&trials).is_some_and(|k| degrees[k] + PATIENCE <= degree)
            {
                break;
            }
        }
        Ok((trials, steps))
    }
}

fn too_fine() -> Error {
    Error::setting(
        "potential",
        "no lattice of hermite-density resolves this epsilon on these points; take a larger one, or use mixture",
    )
}

fn coefficients(minimum: &Minimum) -> Vec<f64> {
    minimum.member.coefficients.iter().copied().collect()
}

fn best_of(trials: &[Trial]) -> Option<usize> {
    (0..trials.len()).min_by(|&a, &b| trials[a].criterion.total_cmp(&trials[b].criterion))
}

/// The coefficients of the bridge between normal laws with these deviations. An end has the variance s, where
/// s + s²·Var X = Var Y, so log ν = (1 − 1/s)u²/2.
fn gaussian(source: &[f64], target: &[f64]) -> Vec<f64> {
    let of_axis = |k: usize| {
        let precision = (1.0 + (1.0 + (2.0 * source[k] * target[k]).powi(2)).sqrt()) / 2.0;
        (target[k].powi(2) - precision) / SQRT_2
    };
    let indices = crate::hermite::MultiIndices::new(target.len(), 2);
    let square =
        |index: &Vec<usize>| index.iter().position(|&order| order == 2).map_or(0.0, of_axis);
    indices.as_slice()[1..].iter().map(square).collect()
}

/// Whether the centres of the lattice's cells give the same D as its nodes. A few starts may reach the region's edge.
fn is_resolved(sums: &Sums, series: &Series, minimum: &Minimum) -> Result<bool> {
    let table = Factor::new(series.clone()).tabulated(series.region.lattice(1.0).shifted());
    let other =
        Kernel::new(&sums.starts.points, &table.nodes, sums.compute).log_sums(&table.logs, 1.0)?;
    let gaps = zip_with(&other, &minimum.member.log_sums, |a, b| (a - b).abs());
    let error = dot(&sums.starts.real, &gaps[..sums.starts.real.len()]);
    Ok(error <= QUADRATURE_ERROR + sums.summary.pseudo_share)
}
