//! Whether to trust a course: leave each inner time out, and predict it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use serde::Serialize;

use super::{Course, Noise, Snapshot, check_times};
use crate::error::check_count;
use crate::metrics::{MAX_EXACT_PAIRS, Metric};
use crate::numeric::zip_with;
use crate::{Bridge, Cloud, Error, FitOptions, Points, Relaxation, Result, Sampling};

type Setting = (Noise, Relaxation);

/// What to compare, and how.
#[derive(Clone, Debug)]
pub struct Validation {
    /// The noises to compare. None means the default.
    pub noises: Vec<Noise>,
    /// The relaxations to try with each. None means balanced.
    pub relaxations: Vec<Relaxation>,
    /// How they are fitted.
    pub options: FitOptions,
    /// Whether paths follow splines through all the remaining snapshots.
    pub smooth: bool,
    /// Larger clouds are thinned to this many points for the distances.
    pub max_points: usize,
    /// The draws that each distance is the mean of.
    pub repeats: usize,
    /// The seed of the first draw. Later ones count up from it.
    pub seed: u64,
}

impl Default for Validation {
    fn default() -> Self {
        Self {
            noises: Vec::new(),
            relaxations: Vec::new(),
            options: FitOptions::default(),
            smooth: false,
            max_points: 5000,
            repeats: 1,
            seed: 0,
        }
    }
}

/// Exact distances to the held-out snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Distances {
    /// W2.
    pub w2: f64,
    /// W1.
    pub w1: f64,
}

/// How well one way of predicting does.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct HeldOut {
    /// A bridge with its setting, or a baseline.
    pub method: String,
    /// At each inner time.
    pub by_time: Vec<Distances>,
    /// Over those times.
    pub mean: Distances,
}

impl Distances {
    fn mean(all: &[Self]) -> Self {
        let mean = |pick: fn(&Self) -> f64| all.iter().map(pick).sum::<f64>() / all.len() as f64;
        Self { w2: mean(|distances| distances.w2), w1: mean(|distances| distances.w1) }
    }
}

impl Validation {
    /// Scores each setting, and then three baselines: straight lines between random pairs, the
    /// snapshot nearest in time, and the distance between two halves of the held-out snapshot.
    /// `progress` hears how many scores are done, and how many there will be.
    pub fn run(
        &self,
        snapshots: &[Snapshot],
        progress: &dyn Fn(usize, usize),
    ) -> Result<Vec<HeldOut>> {
        check_times(&snapshots.iter().map(|snapshot| snapshot.time).collect::<Vec<f64>>())?;
        check_count("max-points", self.max_points, MAX_EXACT_PAIRS.isqrt())?;
        check_count("repeats", self.repeats, 1000)?;
        if snapshots.len() < 3 {
            return Err(Error::Input("leaving a time out needs at least 3 distinct times".into()));
        }
        let noises = if self.noises.is_empty() { &[Noise::FromData] } else { &self.noises[..] };
        let relaxations = if self.relaxations.is_empty() {
            &[Relaxation::BALANCED]
        } else {
            &self.relaxations[..]
        };
        let (mut done, all) = (0, (noises.len() * relaxations.len() + 3) * (snapshots.len() - 2));
        let mut score =
            |method: String, predict: &mut dyn FnMut(usize, u64) -> Result<[Cloud; 2]>| {
                let mut at_time = |held_out: usize| {
                    let seeds = (0..self.repeats as u64).map(|k| self.seed.wrapping_add(k));
                    let draws: Vec<Distances> = seeds
                        .map(|seed| self.distances(predict(held_out, seed)?, seed))
                        .collect::<Result<_>>()?;
                    done += 1;
                    progress(done, all);
                    Ok(Distances::mean(&draws))
                };
                let by_time: Vec<Distances> =
                    (1..snapshots.len() - 1).map(&mut at_time).collect::<Result<_>>()?;
                Ok(HeldOut { method, mean: Distances::mean(&by_time), by_time })
            };
        let truth = |held_out: usize| snapshots[held_out].arriving.clone();
        let mut scores = Vec::new();
        for (noise, &relaxation) in noises
            .iter()
            .flat_map(|noise| relaxations.iter().map(move |relaxation| (noise, relaxation)))
        {
            let (setting, mut fitted) =
                ((noise.for_course(snapshots)?, relaxation), HashMap::new());
            scores.push(score(describe(setting), &mut |held_out, seed| {
                let sampling = Sampling {
                    smooth: self.smooth,
                    seed,
                    ..Sampling::at(&[snapshots[held_out].time])
                };
                let predicted = self
                    .course_without(snapshots, held_out, setting, &mut fitted)?
                    .sample(&sampling)?
                    .positions
                    .remove(0);
                Ok([predicted.into(), truth(held_out)])
            })?);
        }
        scores.push(score("random pairing".into(), &mut |k, seed| {
            Ok([random_pairing(&snapshots[k - 1..=k + 1], seed), truth(k)])
        })?);
        scores.push(score("nearest snapshot".into(), &mut |k, _| {
            let next_is_nearer = snapshots[k + 1].time - snapshots[k].time
                < snapshots[k].time - snapshots[k - 1].time;
            Ok([truth(if next_is_nearer { k + 1 } else { k - 1 }), truth(k)])
        })?);
        scores.push(score("two halves".into(), &mut |k, seed| {
            Ok(halves(&snapshots[k].arriving, 2 * self.max_points, seed))
        })?);
        Ok(scores)
    }

    /// The course through the other snapshots; or only across the gap, if nothing more is needed.
    fn course_without(
        &self,
        snapshots: &[Snapshot],
        held_out: usize,
        (noise, relaxation): Setting,
        fitted: &mut HashMap<(usize, usize), Bridge>,
    ) -> Result<Course> {
        let kept: Vec<usize> = (0..snapshots.len())
            .filter(|&k| k != held_out && (self.smooth || k.abs_diff(held_out) == 1))
            .collect();
        let bridge = |pair: &[usize]| {
            Ok(match fitted.entry((pair[0], pair[1])) {
                Entry::Occupied(known) => known.get().clone(),
                Entry::Vacant(slot) => {
                    let problem =
                        noise.between(&snapshots[pair[0]], &snapshots[pair[1]], relaxation)?;
                    slot.insert(problem.fit(&self.options)?.0).clone()
                }
            })
        };
        let bridges = kept.windows(2).map(bridge).collect::<Result<_>>()?;
        Ok(Course { times: kept.iter().map(|&k| snapshots[k].time).collect(), bridges })
    }

    fn distances(&self, [first, second]: [Cloud; 2], seed: u64) -> Result<Distances> {
        let (first, second) =
            (first.thinned(self.max_points, seed), second.thinned(self.max_points, !seed));
        let both: Vec<f64> = [Metric::W2, Metric::W1]
            .par_iter()
            .map(|metric| metric.between(&first, &second, 0))
            .collect::<Result<_>>()?;
        Ok(Distances { w2: both[0], w1: both[1] })
    }
}

fn describe((noise, relaxation): Setting) -> String {
    let noise = match noise {
        Noise::Sigma(sigma) => format!("sigma {sigma}"),
        Noise::Epsilon(epsilon) => format!("epsilon {}", crate::numeric::brief(epsilon)),
        Noise::FromData => "default epsilon".into(),
    };
    match relaxation {
        Relaxation::BALANCED => format!("bridge, {noise}"),
        Relaxation { source, target } if source == target => {
            format!("bridge, {noise}, tau {source}")
        }
        Relaxation { source, target } => format!("bridge, {noise}, tau {source}:{target}"),
    }
}

/// Straight lines from the first of three snapshots to random points of the last, at the middle one's time.
fn random_pairing(three: &[Snapshot], seed: u64) -> Cloud {
    let (from, to, mut rng) =
        (&three[0].leaving, &three[2].arriving, Xoshiro256PlusPlus::seed_from_u64(seed));
    let (share, count) =
        ((three[1].time - three[0].time) / (three[2].time - three[0].time), from.points().len());
    let strata = to.strata(count);
    let mut partners: Vec<usize> = (0..count).map(|k| strata.point(k, rng.random())).collect();
    partners.shuffle(&mut rng);
    let values =
        zip_with(from.points().values(), to.points().select(&partners).values(), |x, y| {
            x + share * (y - x)
        });
    Cloud::from(Points::computed(from.points().dim(), values)).reweighted(from.weights().to_vec())
}

/// Two random halves of at most `most` of the points.
fn halves(cloud: &Cloud, most: usize, seed: u64) -> [Cloud; 2] {
    let (cloud, order) =
        (cloud.shuffled(seed), (0..cloud.points().len().min(most)).collect::<Vec<usize>>());
    [cloud.subset(&order[..order.len().div_ceil(2)]), cloud.subset(&order[order.len() / 2..])]
}
