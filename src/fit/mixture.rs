//! Fitting the `mixture` class, and judging it on points that it has not seen.

use std::sync::Arc;

use super::report::{HeldOutFit, Report};
use super::{FitOptions, Progress};
use crate::metrics::{Metric, mean_distance};
use crate::numeric::dot;
use crate::potential::{Learned, MixturePotential, Potential, learn};
use crate::{Bridge, Class, Cloud, Problem, Result, Sampling};

/// The most points in the held-out distance, whose cost is their square.
const COMPARED: usize = 1000;

pub(super) fn fit(
    problem: &Problem,
    options: &FitOptions,
    progress: &dyn Fn(Progress) -> Result<()>,
) -> Result<(Bridge, Report)> {
    let progress = |iteration| {
        progress(Progress {
            class: Some(Class::Mixture),
            degree: None,
            iteration,
            marginal_error: f64::NAN,
        })
    };
    let Learned { mixture, shape, rounds, risk, blind, held_out, held_out_risk, outliers } =
        learn(problem, options.components, options.max_iterations, &progress)?;
    let bridge = |mixture| {
        Bridge::new(
            problem.clone(),
            Potential::Mixture(MixturePotential::new(Arc::new(mixture), None)),
            Vec::new(),
        )
    };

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
    let bridge = bridge(mixture);
    let report = Report::of_mixture(&bridge, fit, risk, rounds);
    Ok((bridge, report))
}
