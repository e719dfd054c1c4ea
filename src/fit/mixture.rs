//! Fitting the `mixture` class, and judging it on points that it has not seen.

use super::{EffectivePoints, Findings, FitOptions, HeldOutFit, Progress};
use crate::bridge::{Interval, Learned};
use crate::law::{Mixture, MixtureFit, learn};
use crate::metrics::{Metric, mean_distance};
use crate::numeric::dot;
use crate::{Bridge, Class, Cloud, Device, Loss, Problem, Result, Sampling};

/// The most points in the held-out distance, whose cost is their square.
const COMPARED: usize = 1000;

pub(super) fn fit(
    problem: &Problem,
    options: &FitOptions,
    progress: &dyn Fn(Progress) -> Result<()>,
) -> Result<(Bridge, Findings)> {
    let progress = |iteration| {
        progress(Progress {
            class: Some(Class::Mixture),
            degree: None,
            iteration,
            marginal_error: f64::NAN,
        })
    };
    let MixtureFit { mixture, shape, rounds, risk, blind, held_out, held_out_risk, outliers } =
        learn(problem, options.components, options.max_iterations, &progress)?;
    let interval = || Interval::new(problem.clone(), Device::Auto);
    let bridge = |mixture: Mixture| Bridge::Learned(Learned::new(interval(), mixture.into(), None));

    let [starts, real] = held_out.each_ref().map(|cloud| cloud.thinned(COMPARED, 0));
    let sampling = Sampling { starts: Some(starts.points().clone().into()), ..Sampling::default() };
    let generated = Cloud::from(bridge(blind).sample(&sampling)?.positions.remove(0))
        .reweighted(starts.weights().to_vec());
    // Between two samples of one law, the energy distance has the mean E|Y − Y′|·(Σv² + Σw²).
    let [own, other] = [&real, &generated].map(|cloud| dot(cloud.weights(), cloud.weights()));
    let fit = HeldOutFit {
        components: mixture.count(),
        shape,
        points: held_out.each_ref().map(|cloud| cloud.points().len()),
        risk: held_out_risk,
        distance: Metric::Energy.between(&generated, &real, 0)?,
        distance_of_halves: mean_distance(&real, &real) / (1.0 - own).max(f64::EPSILON)
            * (own + other),
        outliers,
    };
    let [source, target] =
        [problem.source(), problem.target()].map(|it| 1.0 / dot(it.weights(), it.weights()));
    let findings = Findings {
        loss: Loss::Log,
        risk,
        marginal_error: f64::NAN,
        worst_ratio: f64::NAN,
        tolerance: f64::NAN,
        effective_points: Some(EffectivePoints { source, target }),
        held_out: Some(fit),
        iterations: rounds,
        optimiser_iterations: rounds,
        device: "cpu".into(),
        ..Findings::of(problem)
    };
    Ok((bridge(mixture), findings))
}
