//! Fitting a learned law, and judging it on points that it has not seen.

use super::{Blocks, EffectivePoints, Findings, FitOptions, HeldOutFit, Progress};
use crate::bridge::{Interval, Law, Learned};
use crate::law::{DensityFit, MixtureFit, Search, learn, learn_density};
use crate::metrics::{Metric, mean_distance};
use crate::numeric::dot;
use crate::{Bridge, Cloud, Device, Loss, Problem, Result, Sampling};

/// The most points in the held-out distance, whose cost is their square.
const COMPARED: usize = 1000;

type Watcher<'a> = &'a dyn Fn(Progress) -> Result<()>;

pub(super) fn mixture(
    problem: &Problem,
    options: &FitOptions,
    progress: Watcher,
) -> Result<(Bridge, Findings)> {
    let progress = |iteration| progress(Progress::of_learning(options.potential, None, iteration));
    let MixtureFit { mixture, shape, rounds, risk, blind, held_out, held_out_risk, outliers } =
        learn(problem, options.components, options.max_iterations, &progress)?;
    let judged = judge(problem, Law::Mixture(blind.into()), &held_out, (held_out_risk, outliers))?;
    let held_out = HeldOutFit { components: mixture.count(), shape: Some(shape), ..judged };
    let findings = findings(problem, (risk, rounds), held_out);
    Ok((bridge(problem, Law::Mixture(mixture.into())), findings))
}

pub(super) fn density(
    problem: &Problem,
    options: &FitOptions,
    progress: Watcher,
) -> Result<(Bridge, Findings)> {
    let progress = &|degree| progress(Progress::of_learning(options.potential, Some(degree), 0));
    let FitOptions { degree, max_iterations: steps, device, .. } = *options;
    let DensityFit {
        density,
        risk,
        steps,
        stopped_early,
        dependence,
        still_gaining,
        blind,
        held_out,
        held_out_risk,
        outliers,
    } = learn_density(problem, Search { degree, steps, device, progress })?;
    let judged = judge(problem, Law::Density(blind.into()), &held_out, (held_out_risk, outliers))?;
    let held_out = HeldOutFit { components: density.factors.len(), ..judged };
    let (sizes, degrees) =
        density.factors.iter().map(|it| (it.series.axes.len(), it.series.degree)).unzip();
    let findings = Findings {
        blocks: Some(Blocks {
            sizes,
            degrees,
            dependence,
            still_gaining,
            ties: ties(problem.target()),
        }),
        stopped_early,
        ..findings(problem, (risk, steps), held_out)
    };
    Ok((bridge(problem, Law::Density(density.into())).on(device), findings))
}

fn bridge(problem: &Problem, law: Law) -> Bridge {
    Bridge::Learned(Learned::new(Interval::new(problem.clone(), Device::Auto), law, None))
}

/// How near the ends of a `blind` law come to the points that it has not seen.
fn judge(
    problem: &Problem,
    blind: Law,
    held_out: &[Cloud; 2],
    (risk, outliers): (f64, [usize; 2]),
) -> Result<HeldOutFit> {
    let [starts, real] = held_out.each_ref().map(|cloud| cloud.thinned(COMPARED, 0));
    let sampling = Sampling { starts: Some(starts.points().clone().into()), ..Sampling::default() };
    let generated = Cloud::from(bridge(problem, blind).sample(&sampling)?.positions.remove(0))
        .reweighted(starts.weights().to_vec());
    // Between two samples of one law, the energy distance has the mean E|Y − Y′|·(Σv² + Σw²).
    let [own, other] = [&real, &generated].map(|cloud| dot(cloud.weights(), cloud.weights()));
    Ok(HeldOutFit {
        components: 1,
        shape: None,
        points: held_out.each_ref().map(|cloud| cloud.points().len()),
        risk,
        distance: Metric::Energy.between(&generated, &real, 0)?,
        distance_of_halves: mean_distance(&real, &real) / (1.0 - own).max(f64::EPSILON)
            * (own + other),
        outliers,
    })
}

fn findings(problem: &Problem, (risk, iterations): (f64, usize), held_out: HeldOutFit) -> Findings {
    let [source, target] =
        [problem.source(), problem.target()].map(|it| 1.0 / dot(it.weights(), it.weights()));
    Findings {
        loss: Loss::Log,
        risk,
        marginal_error: f64::NAN,
        worst_ratio: f64::NAN,
        tolerance: f64::NAN,
        effective_points: Some(EffectivePoints { source, target }),
        held_out: Some(held_out),
        iterations,
        optimiser_iterations: iterations,
        device: "cpu".into(),
        ..Findings::of(problem)
    }
}

/// The largest chance that two points agree in a coordinate that is not constant.
fn ties(cloud: &Cloud) -> f64 {
    let some = cloud.thinned(COMPARED, 0);
    let (points, count) = (some.points(), some.points().len());
    let of_axis = |axis: usize| {
        let mut values = points.columns(&[axis]).into_values();
        values.sort_by(f64::total_cmp);
        let pairs: usize = values.chunk_by(|a, b| a == b).map(|it| it.len() * (it.len() - 1)).sum();
        pairs as f64 / (count * (count - 1)) as f64
    };
    (0..points.dim()).map(of_axis).filter(|&chance| chance < 1.0).fold(0.0, f64::max)
}
