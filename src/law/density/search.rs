//! Fitting one factor: its degree, and a lattice that resolves it.

use std::f64::consts::SQRT_2;
use std::sync::Arc;

use super::factor::{Factor, MAX_DEGREE, Series};
use super::newton::{Effort, Goal, Minimum, minimise};
use super::objective::{Curvature, Member, Objective};
use super::region::{Region, deviations};
use super::summary::Summary;
use crate::hermite::basis_size;
use crate::kernel::Separable;
use crate::numeric::{dot, zip_with};
use crate::{Cloud, Device, Error, Result};

const DEGREES: [usize; 10] = [2, 3, 4, 5, 6, 8, 10, 12, 14, 16];
/// The search ends this far above the best degree.
const PATIENCE: usize = 4;
/// The most coefficients that it tries, and the points that it needs for each.
const SEARCHED: (usize, f64) = (300, 4.0);
/// The most coefficients of a degree that is given.
const MAX_COEFFICIENTS: usize = 500;
/// Newton's steps at each degree, unless a caller allows fewer.
const STEPS: usize = 100;
/// The work of the search, and that of the final fit: some seconds each. Heavy tails could take minutes.
const WORK: f64 = 1.5e10;
/// The mean difference of log D between a lattice and the centres of its cells that is put up with.
const QUADRATURE_ERROR: f64 = 0.003;
/// The times that a lattice may be refined.
const REFINEMENTS: usize = 7;

/// What a degree may gain by chance, over the noise of a mean.
const CHANCE: f64 = 5.0;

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
    /// What the last degree gained beyond chance, if it is the best one, and no higher could be tried.
    pub still_gaining: f64,
}

/// The fit at one degree.
struct Trial {
    series: Series,
    curvature: Curvature,
    criterion: f64,
}

impl Search<'_> {
    /// The factor of some `axes`, given the clouds along them. No deviation counts as less than `least`, and an
    /// axis that has no more is normal.
    pub(super) fn fit(&self, axes: &[usize], clouds: &[Cloud; 2], least: f64) -> Result<FactorFit> {
        let region = Region::around(&clouds[1], least);
        if region.is_flat() {
            // Its loss has no minimum.
            let coefficients = gaussian(&vec![0.0; axes.len()], &region.deviations);
            let factor =
                Factor::new(Series { axes: axes.to_vec(), region, degree: 2, coefficients }).into();
            return Ok(FactorFit {
                factor,
                risk: 0.0,
                steps: 0,
                stopped_early: false,
                still_gaining: 0.0,
            });
        }
        let degrees = self.degrees(&clouds[1])?;
        let summary = Summary::of(clouds, &region, degrees[degrees.len() - 1]);
        let (mut trials, steps) = self.climb(axes, (&summary, region, &clouds[0]), &degrees)?;
        // A search that could not look beyond the lowest degrees would pass any law for a normal one.
        if trials.len() < degrees.len().min(3) {
            return Err(Error::setting(
                "potential",
                "no lattice of hermite-density resolves this epsilon on these points; take a larger one, or use mixture",
            ));
        }
        let last = trials.len() - 1;
        let best = match (self.degree, trials[last].series.degree) {
            (None, _) => best_of(&trials).unwrap_or(last),
            (Some(given), reached) if given == reached => last,
            (_, reached) => {
                return Err(Error::setting(
                    "degree",
                    format!("no lattice within the limits resolves these points above {reached}"),
                ));
            }
        };
        let still_gaining = match &trials[..] {
            [.., before, own] if self.degree.is_none() && best == last => {
                (before.criterion - own.criterion - CHANCE * summary.noise()).max(0.0)
            }
            _ => 0.0,
        };
        let Trial { series, curvature, .. } = trials.swap_remove(best);
        let objective = Objective::new(&summary, &summary.fine, &series.region, series.degree);
        let minimum = minimise(
            &objective,
            (&series.coefficients, Some(curvature)),
            self.budget(),
            Goal::FINAL,
        )?;
        Ok(FactorFit {
            factor: Factor::new(Series { coefficients: coefficients(&minimum), ..series }).into(),
            risk: objective.risk(&minimum.member),
            steps: steps + minimum.effort.steps,
            stopped_early: minimum.stopped_early,
            still_gaining,
        })
    }

    /// The same factor, fitted to the first clouds, and its risk on the second.
    pub(super) fn blind(&self, series: &Series, clouds: [&[Cloud; 2]; 2]) -> Result<(Factor, f64)> {
        if series.region.is_flat() {
            return Ok((Factor::new(series.clone()), 0.0));
        }
        let summaries = clouds.map(|clouds| Summary::of(clouds, &series.region, series.degree));
        let [training, held_out] = summaries
            .each_ref()
            .map(|it| Objective::new(it, &it.coarse, &series.region, series.degree));
        let coefficients = coefficients(&minimise(
            &training,
            (&series.coefficients, None),
            self.budget(),
            Goal::ROUGH,
        )?);
        let risk = held_out.risk(&held_out.member_from(&coefficients));
        Ok((Factor::new(Series { coefficients, ..series.clone() }), risk))
    }

    fn budget(&self) -> Effort {
        Effort { steps: self.steps.unwrap_or(STEPS), work: WORK }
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
        (summary, mut region, source): (&Summary, Region, &Cloud),
        degrees: &[usize],
    ) -> Result<(Vec<Trial>, usize)> {
        let first = gaussian(&deviations(source, 0.0), &region.deviations);
        let (mut trials, mut spent, mut refinements) = (Vec::<Trial>::new(), Effort::default(), 0);
        while let Some(&degree) = degrees
            .get(trials.len())
            .filter(|_| region.is_small() && refinements <= REFINEMENTS && spent.work < WORK)
        {
            (self.progress)(degree)?;
            let objective = Objective::new(summary, &summary.coarse, &region, degree);
            let start = trials.last().map_or(&first, |it| &it.series.coefficients);
            let best =
                best_of(&trials).filter(|_| self.degree.is_none()).map(|k| trials[k].criterion);
            let is_hopeless = |member: &Member, curvature: &Curvature, gain: f64| {
                best.is_some_and(|best| objective.criterion(member, curvature) - gain > best)
            };
            let budget = Effort { work: WORK - spent.work, ..self.budget() };
            let minimum =
                minimise(&objective, (start, None), budget, Goal::ROUGH.unless(&is_hopeless))?;
            let series = Series {
                axes: axes.to_vec(),
                region: region.clone(),
                degree,
                coefficients: coefficients(&minimum),
            };
            spent.steps += minimum.effort.steps;
            spent.work += minimum.effort.work;
            if !is_resolved(&objective, &series, &minimum.member) {
                (region, refinements) = (region.refined(), refinements + 1);
                continue;
            }
            let criterion = objective.criterion(&minimum.member, &minimum.curvature);
            trials.push(Trial { criterion, series, curvature: minimum.curvature });
            let is_past = best_of(&trials).is_some_and(|k| degrees[k] + PATIENCE <= degree);
            if self.degree.is_none() && is_past {
                break;
            }
        }
        Ok((trials, spent.steps))
    }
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

/// Whether the centres of the lattice's cells give the same D as its nodes. Beyond the data, where ν is cut off
/// and bent down, no lattice would.
fn is_resolved(objective: &Objective, series: &Series, member: &Member) -> bool {
    let (factor, centres) = (Factor::new(series.clone()), series.region.lattice(1.0).shifted());
    let other = Separable::new(
        &objective.starts.points,
        &centres.axes(),
        factor.log_values(&centres.nodes()),
    );
    let (gaps, real) = (
        zip_with(&other.log_sums, &member.sums.log_sums, |a, b| (a - b).abs()),
        &objective.starts.real,
    );
    dot(real, &gaps[..real.len()])
        <= QUADRATURE_ERROR + 2.0 * series.region.beyond_the_data(&objective.masses(member))
}
