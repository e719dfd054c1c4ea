//! Choosing τ, the process and the interpolation, by leaving snapshots out.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Course;
use super::dynamics::{Dynamics, Motion};
use super::snapshot::{self, Snapshot};
use crate::metrics::mean_distance;
use crate::numeric::{dot, mix, zip_with};
use crate::paths::REACH;
use crate::{
    Class, Cloud, Error, FitOptions, Interpolation, MAX_PROCESS_DIMENSION, Relaxation, Result,
    Sampling,
};

/// One held-out time could not tell a pattern from an accident.
pub(super) const LEAST_SNAPSHOTS: usize = 4;
/// The most snapshots that are held out.
const MOST_FOLDS: usize = 8;
/// About the most points of a snapshot that take part, and the paths that predict one.
const POINTS: usize = 2000;
/// With fewer points for each coordinate, a learned drift would be mostly noise.
const POINTS_TO_LEARN: usize = 10;
/// The τ that is tried.
const RELAXED: Relaxation = Relaxation { source: 0.95, target: 0.95 };
/// What a change of the fates must take off the log of the distance, times √folds. Any other departure
/// from the default needs half of that.
const EVIDENCE: [f64; 2] = [0.1, 0.05];

/// What [`Dynamics::tuned`] compared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tuning {
    /// What was given, and what was left open.
    pub asked: Dynamics,
    /// The times that were left out: none, if there were too few.
    pub times: Vec<f64>,
    /// The default, and then each alternative that could be fitted.
    pub trials: Vec<Trial>,
}

/// How one setting did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// How it departs from the default: by `tau 0.95`, `learned process`, `smooth` or `geodesic`.
    pub departures: Vec<String>,
    /// The energy distance to each held-out snapshot.
    pub energy: Vec<f64>,
    /// Whether it was chosen.
    pub chosen: bool,
}

type Candidate = (Dynamics, Vec<String>);

impl Dynamics {
    /// These dynamics, with what they leave open chosen by the energy distance to held-out snapshots.
    /// `progress` hears how many predictions are done, and how many there will be.
    pub fn tuned(
        &self,
        snapshots: &[Snapshot],
        options: &FitOptions,
        progress: &(dyn Fn(usize, usize) + Sync),
    ) -> Result<(Self, Tuning)> {
        snapshot::check(snapshots)?;
        let mut tuning = Tuning { asked: self.clone(), times: Vec::new(), trials: Vec::new() };
        if snapshots.len() < LEAST_SNAPSHOTS {
            return Ok((self.clone(), tuning));
        }
        let snapshots: Vec<Snapshot> = snapshots.iter().map(thinned).collect();
        let (inner, count) = (snapshots.len() - 2, MOST_FOLDS.min(snapshots.len() - 2));
        let folds: Vec<Fold> = (0..count)
            .map(|k| Fold::new(&snapshots, 1 + (2 * k + 1) * inner / (2 * count)))
            .collect();
        let candidates = self.candidates(options, &snapshots);
        let (done, all) = (AtomicUsize::new(0), candidates.len() * folds.len());
        let energies = |(dynamics, _): &Candidate| -> Result<Vec<f64>> {
            let energy = |fold: &Fold| {
                let energy = fold.energy(dynamics, options);
                progress(done.fetch_add(1, Ordering::Relaxed) + 1, all);
                energy
            };
            folds.par_iter().map(energy).collect()
        };
        let mut best = (f64::INFINITY, 0, self);
        for candidate in &candidates {
            let energy = match energies(candidate) {
                Err(Error::NotConverged(_) | Error::Setting { name: "process", .. })
                    if !tuning.trials.is_empty() =>
                {
                    continue;
                }
                energy => energy?,
            };
            let usual = tuning.trials.first().map_or(&energy, |trial| &trial.energy);
            let keeps_fates =
                (&candidate.0.process, candidate.0.relaxation) == (&self.process, self.relaxation);
            let evidence = &EVIDENCE[usize::from(keeps_fates)..][..candidate.1.len()];
            let price = evidence.iter().sum::<f64>() / (folds.len() as f64).sqrt();
            let score = log_ratio(&energy, usual, &folds) + price;
            // A choice that changes fates must do better on every held-out day.
            let is_clear = keeps_fates || energy.iter().zip(usual).all(|(own, usual)| own < usual);
            if score < best.0 && is_clear {
                best = (score, tuning.trials.len(), &candidate.0);
            }
            tuning.trials.push(Trial { departures: candidate.1.clone(), energy, chosen: false });
        }
        tuning.trials[best.1].chosen = true;
        tuning.times = folds.iter().map(|fold| fold.held_out.time).collect();
        Ok((best.2.clone(), tuning))
    }

    /// These dynamics first. A spline and a process both bend the paths, so no candidate has both.
    fn candidates(&self, options: &FitOptions, snapshots: &[Snapshot]) -> Vec<Candidate> {
        let points: usize = snapshots.iter().map(|it| it.leaving.points().len()).sum();
        let can_learn = snapshots[0].leaving.points().dim()
            <= MAX_PROCESS_DIMENSION.min(points / POINTS_TO_LEARN);
        let mut all = vec![(self.clone(), Vec::new())];
        if self.interpolation.is_none() && matches!(self.process, None | Some(Motion::Brownian)) {
            // A learned law may be saved without the points that geodesics need.
            let geodesic = (!options.potential.is_learned()).then_some(Interpolation::Geodesic);
            for it in [Interpolation::Smooth].into_iter().chain(geodesic) {
                all.push((Self { interpolation: Some(it), ..self.clone() }, vec![it.to_string()]));
            }
        }
        if self.process.is_none() && !self.has_splines() && can_learn {
            let process = Some(Motion::Learned);
            all.push((Self { process, ..self.clone() }, vec!["learned process".into()]));
        }
        // Inferred growth does the work of a τ, and held-out days hardly tell the two apart.
        let is_sinkhorn = options.resolved().potential == Class::Sinkhorn;
        if self.relaxation.is_none() && is_sinkhorn && !self.infers_growth(snapshots, options) {
            let relaxed = |(dynamics, mut departures): Candidate| {
                departures.push(format!("tau {}", RELAXED.source));
                (Self { relaxation: Some(RELAXED), ..dynamics }, departures)
            };
            all.extend(all.clone().into_iter().map(relaxed));
        }
        all
    }
}

/// The log of the distances over the default's: of their sum, or the mean over the folds, whichever is
/// worse. Each has its sampling noise added, so that a gain within that noise counts for little.
fn log_ratio(energy: &[f64], usual: &[f64], folds: &[Fold]) -> f64 {
    let noises: Vec<f64> = folds.iter().map(|fold| fold.noise + f64::MIN_POSITIVE).collect();
    let [own, usual] = [energy, usual].map(|it| zip_with(it, &noises, |it, noise| it + noise));
    let by_fold: f64 = zip_with(&own, &usual, |own, usual| (own / usual).ln()).iter().sum();
    (own.iter().sum::<f64>() / usual.iter().sum::<f64>()).ln().max(by_fold / folds.len() as f64)
}

/// Points are kept by their row, so that both roles of the snapshot keep the same ones.
fn thinned(snapshot: &Snapshot) -> Snapshot {
    let fewest = snapshot.arriving.points().len().min(snapshot.leaving.points().len());
    let thin = |cloud: &Cloud| {
        let is_kept =
            |&i: &usize| mix(0, cloud.input_rows()[i] as u64) % (fewest as u64) < POINTS as u64;
        cloud.subset(&(0..cloud.points().len()).filter(is_kept).collect::<Vec<_>>())
    };
    Snapshot {
        time: snapshot.time,
        arriving: thin(&snapshot.arriving),
        leaving: thin(&snapshot.leaving),
        growth_rates: snapshot.growth_rates.clone(),
    }
}

/// A course with one snapshot left out.
struct Fold<'a> {
    held_out: &'a Snapshot,
    others: Vec<Snapshot>,
    /// The index among them of the snapshot after the gap.
    after: usize,
    /// E|Y − Y′| within the held-out snapshot.
    spread: f64,
    /// The mean energy distance between two samples of its size.
    noise: f64,
}

impl<'a> Fold<'a> {
    fn new(snapshots: &'a [Snapshot], after: usize) -> Self {
        let cloud = &snapshots[after].arriving;
        let spread = mean_distance(cloud, cloud);
        Self {
            held_out: &snapshots[after],
            others: snapshot::without(snapshots, after),
            after,
            spread,
            noise: 2.0 * spread * dot(cloud.weights(), cloud.weights()),
        }
    }

    /// Every class is after the same coupling, so the quickest stands for them all.
    fn energy(&self, dynamics: &Dynamics, options: &FitOptions) -> Result<f64> {
        let reach = if dynamics.has_splines() { REACH } else { 1 };
        let near = &self.others
            [self.after.saturating_sub(reach)..self.others.len().min(self.after + reach)];
        // Inferred growth depends on the intervals before, of which candidates see different numbers.
        let infers_growth = Some(false);
        let options = options.rough();
        let dynamics =
            dynamics.settled(&self.others, &options)?.with_epsilons(near, self.others.len() - 1)?;
        let (course, _) =
            Course::fit_with(near, &Dynamics { infers_growth, ..dynamics }, &options, &|_, _| {})?;
        let sampling = Sampling { count: Some(POINTS), ..Sampling::at(&[self.held_out.time]) };
        let predicted = Cloud::from(course.sample(&sampling)?.positions.remove(0));
        let across = mean_distance(&predicted, &self.held_out.arriving);
        Ok((2.0 * across - mean_distance(&predicted, &predicted) - self.spread).max(0.0))
    }
}

impl fmt::Display for Tuning {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Some(usual) = self.trials.first() else {
            return writeln!(
                formatter,
                "{:<16}kept the default: it needs at least {LEAST_SNAPSHOTS} times",
                "tuning"
            );
        };
        let total = |trial: &Trial| trial.energy.iter().sum::<f64>() + f64::MIN_POSITIVE;
        let folds = self.times.len();
        writeln!(
            formatter,
            "{:<16}energy distance to {folds} held-out snapshots, over the default's",
            "tuning"
        )?;
        self.trials.iter().try_for_each(|trial| {
            let name = if trial.departures.is_empty() {
                "default".into()
            } else {
                trial.departures.join(", ")
            };
            let mark = if trial.chosen { " (chosen)" } else { "" };
            writeln!(formatter, "{:<16}{:.2}  {name}{mark}", "", total(trial) / total(usual))
        })
    }
}
