//! Whether to trust a course: leave each inner time out, and predict it.

use std::collections::HashMap;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rayon::prelude::*;
use serde::Serialize;

use super::{Course, Noise, Snapshot, check_times};
use crate::error::check_count;
use crate::metrics::{MAX_EXACT_PAIRS, Metric};
use crate::problem::check_dimensions;
use crate::{Bridge, Cloud, Error, FitOptions, Points, Relaxation, Result, Sampling};

type Setting = (Noise, Relaxation);
/// Bridges by the indices of their two snapshots, and by the bits of their ε.
type Fitted = HashMap<(usize, usize, u64), Bridge>;
/// A prediction of the snapshot at an index, under a seed, and what it is compared with.
type Predictor<'a> = Box<dyn FnMut(usize, u64) -> Result<Option<[Cloud; 2]>> + 'a>;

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
    /// Whether a snapshot's weights as a start are its others times a growth rate to the power of the
    /// interval's length. That growth then goes on across a gap.
    pub has_growth_rates: bool,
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
            has_growth_rates: false,
            max_points: 5000,
            repeats: 1,
            seed: 0,
        }
    }
}

/// Exact distances to the held-out snapshot. They are NaN for the halves of a single point.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Distances {
    /// W2.
    pub w2: f64,
    /// W1.
    pub w1: f64,
    /// The energy distance. Unlike the others, it does not reward shrinking towards the mean.
    pub energy: f64,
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
    const NONE: Self = Self { w2: f64::NAN, w1: f64::NAN, energy: f64::NAN };

    fn mean(all: &[Self]) -> Self {
        let known = || all.iter().filter(|distances| !distances.w2.is_nan());
        let mean = |pick: fn(&Self) -> f64| known().map(pick).sum::<f64>() / known().count() as f64;
        Self { w2: mean(|it| it.w2), w1: mean(|it| it.w1), energy: mean(|it| it.energy) }
    }
}

impl Validation {
    /// Scores each setting, and then the baselines: random pairs joined under each noise and by
    /// straight lines, the snapshot before, the one after, their pool, and one half of the held-out
    /// snapshot against the other. Nothing of that snapshot enters a prediction, its ε included.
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
        snapshots
            .windows(2)
            .try_for_each(|pair| check_dimensions(&pair[0].leaving, &pair[1].arriving))?;
        let noises = if self.noises.is_empty() { &[Noise::FromData] } else { &self.noises[..] };
        let relaxations = if self.relaxations.is_empty() {
            &[Relaxation::BALANCED]
        } else {
            &self.relaxations[..]
        };
        let around = |k: usize| &snapshots[k - 1..=k + 1];
        let scored = |k: usize, cloud: Cloud| Ok(Some([cloud, snapshots[k].arriving.clone()]));
        let mut methods: Vec<(String, Predictor)> = Vec::new();
        for &noise in noises {
            for &relaxation in relaxations {
                let mut fitted = Fitted::new();
                let predict = move |k: usize, seed| {
                    let course =
                        self.course_without(snapshots, k, (noise, relaxation), &mut fitted)?;
                    let sampling = Sampling {
                        smooth: self.smooth,
                        seed,
                        ..Sampling::at(&[snapshots[k].time])
                    };
                    scored(k, course.sample(&sampling)?.positions.remove(0).into())
                };
                methods.push((
                    format!("bridge, {}", describe((noise, relaxation))),
                    Box::new(predict),
                ));
            }
        }
        for &noise in noises {
            let predict = move |k: usize, seed| {
                let gap = without(noise, snapshots, k)?.between(
                    &snapshots[k - 1],
                    &snapshots[k + 1],
                    Relaxation::BALANCED,
                )?;
                scored(k, random_pairing(around(k), gap.epsilon(), seed))
            };
            methods.push((
                format!("random pairing, {}", describe((noise, Relaxation::BALANCED))),
                Box::new(predict),
            ));
        }
        let baselines: [(&str, Predictor); 5] = [
            ("random pairing", Box::new(|k, seed| scored(k, random_pairing(around(k), 0.0, seed)))),
            ("previous snapshot", Box::new(|k, _| scored(k, snapshots[k - 1].arriving.clone()))),
            ("next snapshot", Box::new(|k, _| scored(k, snapshots[k + 1].arriving.clone()))),
            ("pooled neighbours", Box::new(|k, _| scored(k, pooled(around(k))?))),
            (
                "two halves",
                Box::new(|k, seed| Ok(halves(&snapshots[k].arriving, 2 * self.max_points, seed))),
            ),
        ];
        methods.extend(baselines.map(|(name, predict)| (name.into(), predict)));

        let (mut done, all) = (0, methods.len() * (snapshots.len() - 2));
        let score = |(method, mut predict): (String, Predictor)| {
            let at_time = |held_out: usize| {
                let draw = |k: usize| {
                    let seed = self.seed.wrapping_add(k as u64);
                    predict(held_out, seed)?
                        .map_or(Ok(Distances::NONE), |clouds| self.distances(clouds, seed))
                };
                let draws: Vec<Distances> = (0..self.repeats).map(draw).collect::<Result<_>>()?;
                done += 1;
                progress(done, all);
                Ok(Distances::mean(&draws))
            };
            let by_time: Vec<Distances> =
                (1..snapshots.len() - 1).map(at_time).collect::<Result<_>>()?;
            Ok(HeldOut { method, mean: Distances::mean(&by_time), by_time })
        };
        methods.into_iter().map(score).collect()
    }

    /// The course through the other snapshots; or only across the gap, if nothing more is needed.
    fn course_without(
        &self,
        snapshots: &[Snapshot],
        held_out: usize,
        (noise, relaxation): Setting,
        fitted: &mut Fitted,
    ) -> Result<Course> {
        let kept: Vec<usize> = (0..snapshots.len())
            .filter(|&k| k != held_out && (self.smooth || k.abs_diff(held_out) == 1))
            .collect();
        let (noise, options) = (without(noise, snapshots, held_out)?, self.options.for_course());
        let mut earlier = std::mem::take(fitted);
        let bridge = |pair: &[usize]| {
            let problem = noise.between(
                &self.start(snapshots, pair[0], pair[1]),
                &snapshots[pair[1]],
                relaxation,
            )?;
            let key = (pair[0], pair[1], problem.epsilon().to_bits());
            let bridge =
                earlier.remove(&key).map_or_else(|| problem.fit(&options).map(|fit| fit.0), Ok)?;
            fitted.insert(key, bridge.clone());
            Ok(bridge)
        };
        let bridges = kept.windows(2).map(bridge).collect::<Result<_>>()?;
        Ok(Course { times: kept.iter().map(|&k| snapshots[k].time).collect(), bridges })
    }

    /// The snapshot `from`, as the start of an interval that ends at the snapshot `to`.
    fn start(&self, snapshots: &[Snapshot], from: usize, to: usize) -> Snapshot {
        let Snapshot { time, arriving, leaving } = snapshots[from].clone();
        let power = (snapshots[to].time - time) / (snapshots[from + 1].time - time) - 1.0;
        let log_growth = |(row, weight): (&usize, &f64)| {
            arriving
                .input_rows()
                .binary_search(row)
                .map_or(0.0, |place| (weight / arriving.weights()[place]).ln())
        };
        let log_growth: Vec<f64> =
            leaving.input_rows().iter().zip(leaving.weights()).map(log_growth).collect();
        let grown =
            leaving.tilted_weights(&log_growth, if self.has_growth_rates { power } else { 0.0 });
        Snapshot { time, leaving: leaving.reweighted(grown), arriving }
    }

    fn distances(&self, [first, second]: [Cloud; 2], seed: u64) -> Result<Distances> {
        let (first, second) =
            (first.thinned(self.max_points, seed), second.thinned(self.max_points, !seed));
        let all: Vec<f64> = [Metric::W2, Metric::W1, Metric::Energy]
            .par_iter()
            .map(|metric| metric.between(&first, &second, 0))
            .collect::<Result<_>>()?;
        Ok(Distances { w2: all[0], w1: all[1], energy: all[2] })
    }
}

fn describe((noise, relaxation): Setting) -> String {
    let noise = match noise {
        Noise::Sigma(sigma) => format!("sigma {sigma}"),
        Noise::Epsilon(epsilon) => format!("epsilon {}", crate::numeric::brief(epsilon)),
        Noise::FromData => "default epsilon".into(),
    };
    match relaxation {
        Relaxation::BALANCED => noise,
        Relaxation { source, target } if source == target => format!("{noise}, tau {source}"),
        Relaxation { source, target } => format!("{noise}, tau {source}:{target}"),
    }
}

/// The noise that a course would have without one of its snapshots.
fn without(noise: Noise, snapshots: &[Snapshot], held_out: usize) -> Result<Noise> {
    noise.for_course(snapshots[..held_out].iter().chain(&snapshots[held_out + 1..]))
}

/// How far the middle one of three snapshots lies on the way from the first to the last.
fn share_of_the_way(three: &[Snapshot]) -> f64 {
    (three[1].time - three[0].time) / (three[2].time - three[0].time)
}

/// Brownian bridges of variance `epsilon` from the first of three snapshots to random points of the
/// last, at the middle one's time.
fn random_pairing(three: &[Snapshot], epsilon: f64, seed: u64) -> Cloud {
    let (from, to, mut rng) =
        (&three[0].leaving, &three[2].arriving, Xoshiro256PlusPlus::seed_from_u64(seed));
    let (share, count) = (share_of_the_way(three), from.points().len());
    let strata = to.strata(count);
    let mut partners: Vec<usize> = (0..count).map(|k| strata.point(k, rng.random())).collect();
    partners.shuffle(&mut rng);
    let (deviation, ends) =
        ((share * (1.0 - share) * epsilon).sqrt(), to.points().select(&partners));
    let values = from
        .points()
        .values()
        .iter()
        .zip(ends.values())
        .map(|(x, y)| x + share * (y - x) + deviation * rng.sample::<f64, _>(StandardNormal));
    Cloud::from(Points::computed(ends.dim(), values.collect())).reweighted(from.weights().to_vec())
}

/// The first and the last of three snapshots together, each weighted by its nearness in time.
fn pooled(three: &[Snapshot]) -> Result<Cloud> {
    let (before, after, share) = (&three[0].arriving, &three[2].arriving, share_of_the_way(three));
    let mut points = before.points().clone();
    points.extend(after.points());
    let weights = before.weights().iter().map(|weight| (1.0 - share) * weight);
    let weights = weights.chain(after.weights().iter().map(|weight| share * weight));
    Cloud::weighted(points, &weights.collect::<Vec<f64>>())
}

/// Two random halves of at most `most` of the points, if there are two.
fn halves(cloud: &Cloud, most: usize, seed: u64) -> Option<[Cloud; 2]> {
    let (cloud, order) =
        (cloud.shuffled(seed), (0..cloud.points().len().min(most)).collect::<Vec<usize>>());
    let (first, second) = order.split_at(order.len() / 2);
    (order.len() > 1).then(|| [cloud.subset(first), cloud.subset(second)])
}
