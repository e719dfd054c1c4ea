//! Whether to trust a course: leave each inner time out, and predict it.

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rayon::prelude::*;
use serde::Serialize;

use super::tuning::LEAST_SNAPSHOTS;
use super::{Course, Dynamics, Motion, Noise, Snapshot, snapshot};
use crate::error::check_count;
use crate::metrics::{MAX_EXACT_PAIRS, Metric};
use crate::{
    Bridge, Cloud, Error, FitOptions, Interpolation, Points, Problem, Relaxation, Result, Sampling,
};

/// A prediction of the snapshot at an index, under a seed, and what it is compared with.
type Predictor<'a> = Box<dyn FnMut(usize, u64) -> Result<Option<[Cloud; 2]>> + 'a>;

/// The most intervals before a gap that tell how far its cells have come.
const LOOKBACK: usize = 8;

/// What to compare, and how.
#[derive(Clone, Debug)]
pub struct Validation {
    /// The noises to compare. None means the default.
    pub noises: Vec<Noise>,
    /// The relaxations to try with each. None means balanced, or tuned.
    pub relaxations: Vec<Relaxation>,
    /// How they are fitted.
    pub options: FitOptions,
    /// The reference process. One that is learned, is learned again without each snapshot.
    pub process: Option<Motion>,
    /// How paths run between the remaining snapshots: by default as in a course that was fitted so.
    pub interpolation: Option<Interpolation>,
    /// Whether growth is inferred: by default as in a fit.
    pub infers_growth: Option<bool>,
    /// Whether to score each setting [tuned](Dynamics::tuned) too, anew without each snapshot.
    pub tune: bool,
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
            process: None,
            interpolation: None,
            infers_growth: None,
            tune: false,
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
    pub(crate) const NONE: Self = Self { w2: f64::NAN, w1: f64::NAN, energy: f64::NAN };

    fn mean(all: &[Self]) -> Self {
        let known = || all.iter().filter(|distances| !distances.w2.is_nan());
        let mean = |pick: fn(&Self) -> f64| known().map(pick).sum::<f64>() / known().count() as f64;
        Self { w2: mean(|it| it.w2), w1: mean(|it| it.w1), energy: mean(|it| it.energy) }
    }
}

impl Validation {
    /// Scores each setting, and then the baselines: random pairs joined under each given noise and by
    /// straight lines, the snapshot before, the one after, their pool, and one half of the held-out
    /// snapshot against the other. Nothing of that snapshot enters a prediction, its ε included.
    /// `progress` hears how many scores are done, and how many there will be.
    pub fn run(
        &self,
        snapshots: &[Snapshot],
        progress: &dyn Fn(usize, usize),
    ) -> Result<Vec<HeldOut>> {
        self.run_under(snapshots, &[], progress)
    }

    /// [`Validation::run`] on a course's own snapshots. [`Noise::PerInterval`] stands for its bridges' noises,
    /// whose variances add up across a gap.
    pub(crate) fn run_on(
        &self,
        course: &Course,
        progress: &dyn Fn(usize, usize),
    ) -> Result<Vec<HeldOut>> {
        self.run_under(&course.snapshots(), &course.epsilons(), progress)
    }

    fn run_under(
        &self,
        snapshots: &[Snapshot],
        epsilons: &[(f64, f64)],
        progress: &dyn Fn(usize, usize),
    ) -> Result<Vec<HeldOut>> {
        snapshot::check(snapshots)?;
        check_count("max-points", self.max_points, MAX_EXACT_PAIRS.isqrt())?;
        check_count("repeats", self.repeats, 1000)?;
        if snapshots.len() < 3 {
            return Err(Error::Input("leaving a time out needs at least 3 distinct times".into()));
        }
        let noises = if self.noises.is_empty() { &[Noise::FromData] } else { &self.noises[..] };
        let mut relaxations: Vec<_> = self.relaxations.iter().copied().map(Some).collect();
        relaxations.resize(relaxations.len().max(1), None);
        let Self { interpolation, infers_growth, .. } = *self;
        let with_noise = |noise| Dynamics {
            noise,
            epsilons: if noise == Noise::PerInterval { epsilons.to_vec() } else { Vec::new() },
            ..Dynamics::default()
        };
        let around = |k: usize| &snapshots[k - 1..=k + 1];
        let scored = |k: usize, cloud: Cloud| Ok(Some([cloud, snapshots[k].arriving.clone()]));
        let tuned =
            if snapshots.len() > LEAST_SNAPSHOTS { ", tuned" } else { ", too few times to tune" };
        let mut methods: Vec<(String, Predictor)> = Vec::new();
        for &noise in noises {
            for &relaxation in &relaxations {
                for tune in [false, true].into_iter().take(1 + usize::from(self.tune)) {
                    let process = self.process.clone();
                    let dynamics = Dynamics {
                        process,
                        relaxation,
                        interpolation,
                        infers_growth,
                        ..with_noise(noise)
                    };
                    let name =
                        format!("bridge, {}{}", describe(&dynamics), if tune { tuned } else { "" });
                    let mut latest: Option<(usize, Course)> = None;
                    let predict = move |k: usize, seed| {
                        let course = match latest.take() {
                            Some((held_out, course)) if held_out == k => course,
                            other => {
                                let known = other.map(|it| it.1.bridges).unwrap_or_default();
                                self.course_without(snapshots, k, (&dynamics, tune), &known)?
                            }
                        };
                        // With a count, paths follow the weighted law.
                        let count = course
                            .has_inferred_growth()
                            .then(|| snapshots[k - 1].leaving.points().len());
                        let sampling =
                            Sampling { seed, count, ..Sampling::at(&[snapshots[k].time]) };
                        scored(
                            k,
                            latest
                                .insert((k, course))
                                .1
                                .sample(&sampling)?
                                .positions
                                .remove(0)
                                .into(),
                        )
                    };
                    methods.push((name, Box::new(predict)));
                }
            }
        }
        for &noise in noises.iter().filter(|&&noise| noise != Noise::FromData) {
            let predict = move |k: usize, seed| {
                let [from, _, to] = around(k) else { unreachable!("there are three") };
                let gap = with_noise(noise).noise_between(from.time, to.time).problem(
                    from.leaving.clone(),
                    to.arriving.clone(),
                    to.time - from.time,
                )?;
                scored(k, random_pairing(around(k), gap.epsilon(), seed)?)
            };
            let name = describe(&Dynamics { noise, ..Dynamics::default() });
            methods.push((format!("random pairing, {name}"), Box::new(predict)));
        }
        let baselines: [(&str, Predictor); 5] = [
            (
                "random pairing",
                Box::new(|k, seed| scored(k, random_pairing(around(k), 0.0, seed)?)),
            ),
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
                self.options.cancellation.check()?;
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
    /// Any of the `known` bridges that it needs are not fitted again.
    fn course_without(
        &self,
        snapshots: &[Snapshot],
        held_out: usize,
        (dynamics, tune): (&Dynamics, bool),
        known: &[Bridge],
    ) -> Result<Course> {
        let others = snapshot::without(snapshots, held_out);
        let dynamics = if tune {
            dynamics.tuned(&others, &self.options, &|_, _| {})?.0
        } else {
            dynamics.clone()
        };
        let (first, last) =
            if dynamics.has_splines() { (0, others.len() - 1) } else { (held_out - 1, held_out) };
        let lookback =
            if dynamics.infers_growth(&others, &self.options) { LOOKBACK.min(first) } else { 0 };
        let near = &others[first - lookback..=last];
        let dynamics =
            dynamics.settled(&others, &self.options)?.with_epsilons(near, others.len() - 1)?;
        let intervals = dynamics.intervals(near, &self.options)?.starting_at(lookback);
        let bridge = |problem: &Problem| {
            let bridge = known.iter().find(|bridge| bridge.problem() == problem);
            bridge.cloned().map_or_else(|| problem.fit(&self.options).map(|fit| fit.0), Ok)
        };
        let bridges = intervals.problems.iter().map(bridge).collect::<Result<_>>()?;
        Ok(Course::through(intervals, bridges, dynamics))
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

fn describe(dynamics: &Dynamics) -> String {
    let noise = match dynamics.noise {
        Noise::Sigma(sigma) => format!("sigma {sigma}"),
        Noise::Epsilon(epsilon) => format!("epsilon {}", crate::numeric::brief(epsilon)),
        Noise::PerInterval => "each interval's own noise".into(),
        Noise::FromData if dynamics.chooses_epsilon() => "default epsilon".into(),
        Noise::FromData => "the process's noise".into(),
    };
    match dynamics.relaxation.unwrap_or_default() {
        Relaxation::BALANCED => noise,
        Relaxation { source, target } if source == target => format!("{noise}, tau {source}"),
        Relaxation { source, target } => format!("{noise}, tau {source}:{target}"),
    }
}

/// How far the middle one of three snapshots lies on the way from the first to the last.
fn share_of_the_way(three: &[Snapshot]) -> f64 {
    (three[1].time - three[0].time) / (three[2].time - three[0].time)
}

/// Brownian bridges of variance `epsilon` from the first of three snapshots to random points of the
/// last, at the middle one's time.
fn random_pairing(three: &[Snapshot], epsilon: f64, seed: u64) -> Result<Cloud> {
    let (from, to, mut rng) = (
        three[0].grown(three[2].time - three[0].time)?,
        &three[2].arriving,
        Xoshiro256PlusPlus::seed_from_u64(seed),
    );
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
    Ok(from.moved_to(Points::computed(ends.dim(), values.collect())))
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
