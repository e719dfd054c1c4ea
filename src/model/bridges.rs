//! Bridges as tensors.

use std::sync::Arc;

use nalgebra::DMatrix;

use super::container::Tensors;
use super::description::Description;
use super::{laws, potentials};
use crate::bridge::{Interval, Moments};
use crate::course::Growth;
use crate::io::{MAX_VALUES, Reading};
use crate::{
    Bridge, Cloud, Course, Device, Diffusion, Learned, Plan, Problem, Process, Relaxation, Report,
};

#[derive(serde::Serialize, serde::Deserialize)]
struct StoredProcess {
    process: Process,
    reversed: bool,
}

fn store(tensors: &mut Tensors, k: usize, bridge: &Bridge) -> Reading<()> {
    let prefix = format!("{k}.potential");
    match bridge {
        Bridge::Plan(plan) => {
            tensors.put_vector(format!("{k}.log_g"), plan.target_log_potential());
            potentials::store(tensors, &prefix, plan.potential());
        }
        Bridge::Learned(learned) => {
            laws::store(tensors, &prefix, learned.law())?;
            // With the points, the way back can be learned again.
            if !bridge.has_points() {
                laws::store(tensors, &format!("{prefix}.reverse"), learned.way_back()?)?;
            }
            if let Some(Moments { means, blocks }) = learned.moments.as_deref() {
                let entries = blocks.iter().flatten().flatten().copied();
                let all: Vec<f64> = means.concat().into_iter().chain(entries).collect();
                tensors.put_vector(format!("{k}.moments"), &all);
            }
        }
    }
    store_problem(tensors, k, bridge.problem())
}

pub(super) fn store_problem(tensors: &mut Tensors, k: usize, problem: &Problem) -> Reading<()> {
    store_cloud(tensors, &format!("{k}.source"), problem.source());
    store_cloud(tensors, &format!("{k}.target"), problem.target());
    let Some(linear) = problem.reference().linear() else { return Ok(()) };
    let stored = StoredProcess { process: linear.process.clone(), reversed: linear.is_reversed };
    tensors.put_json(format!("{k}.process"), &stored)
}

pub(super) fn load_problem(
    tensors: &Tensors,
    k: usize,
    diffusion: Diffusion,
    relaxation: Relaxation,
) -> Reading<Problem> {
    let [source, target] =
        ["source", "target"].map(|side| load_cloud(tensors, &format!("{k}.{side}")));
    let problem = Problem::with_diffusion(source?, target?, diffusion)?.unbalanced(relaxation)?;
    Ok(match tensors.json_or_default(&format!("{k}.process"))? {
        None => problem,
        Some(StoredProcess { process, reversed: false }) => problem.under(&process)?,
        Some(StoredProcess { process, reversed: true }) => {
            problem.swapped().under(&process)?.swapped()
        }
    })
}

/// The intervals of a course, which the file counts from `first`.
pub(super) fn store_course(tensors: &mut Tensors, first: usize, course: &Course) -> Reading<()> {
    for (k, (bridge, growth)) in (first..).zip(course.bridges().iter().zip(course.prior_growth())) {
        store(tensors, k, bridge)?;
        match growth {
            Some(Growth::Rates(rates)) => tensors.put_vector(format!("{k}.growth_rates"), rates),
            Some(Growth::Inferred(weights)) => {
                tensors.put_vector(format!("{k}.given_weights"), weights)
            }
            None => {}
        }
    }
    Ok(())
}

pub(super) fn load_course(
    tensors: &Tensors,
    description: &Description,
    first: usize,
    times: &[f64],
) -> Reading<Course> {
    let Description { intervals, dynamics, without_points, .. } = description;
    let own = first..first + times.len().saturating_sub(1);
    let bridge = |k: usize| {
        load(tensors, k, intervals.get(k).ok_or("it lacks an interval")?, *without_points)
    };
    let growth = |k: usize| {
        let kinds =
            [("growth_rates", Growth::Rates as fn(_) -> _), ("given_weights", Growth::Inferred)];
        let stored = kinds
            .map(|(name, kind)| (format!("{k}.{name}"), kind))
            .into_iter()
            .find(|it| tensors.has(&it.0));
        stored.map(|(name, kind)| Ok(kind(tensors.array(&name)?.0))).transpose()
    };
    let bridges = own.clone().map(bridge).collect::<Reading<_>>()?;
    Ok(Course::from_parts(
        times.to_vec(),
        bridges,
        dynamics.clone(),
        own.map(growth).collect::<Reading<_>>()?,
    )?)
}

fn load(tensors: &Tensors, k: usize, report: &Report, without_points: bool) -> Reading<Bridge> {
    let diffusion = Diffusion::new(report.epsilon, report.horizon)?;
    let problem = load_problem(tensors, k, diffusion, report.unbalanced.unwrap_or_default())?;
    let (mut interval, prefix) = (Interval::new(problem, Device::Auto), format!("{k}.potential"));
    if !report.potential.is_learned() {
        interval.set_tolerance(report.findings.tolerance);
    }
    let (problem, dim) = (interval.brownian(), interval.problem.dim());
    if !report.potential.is_learned() && !without_points {
        let log_g = tensors.vector(&format!("{k}.log_g"), problem.target().points().len())?;
        let potential = potentials::load(tensors, &prefix, problem, report)?;
        return Ok(Bridge::Plan(Plan::new(interval, potential, log_g)));
    }
    if !problem.is_balanced() {
        return Err("a learned law cannot be relaxed".into());
    }
    let law = |prefix: &str| laws::load(tensors, prefix, report.potential, problem);
    let (forward, backward) =
        (law(&prefix)?, without_points.then(|| law(&format!("{prefix}.reverse"))).transpose()?);
    let (learned, name) = (Learned::new(interval, forward, backward), format!("{k}.moments"));
    let moments =
        tensors.has(&name).then(|| load_moments(tensors, &name, dim).map(Arc::new)).transpose()?;
    Ok(Bridge::Learned(if without_points { learned.keeping_only(moments)? } else { learned }))
}

fn load_moments(tensors: &Tensors, name: &str, dim: usize) -> Reading<Moments> {
    let mut values = tensors.vector(name, 2 * dim + 3 * Moments::entries(dim))?.into_iter();
    let means = [(); 2].map(|()| values.by_ref().take(dim).collect());
    let mut matrix =
        |width| DMatrix::from_iterator(width, width, values.by_ref().take(width * width));
    let blocks = Moments::columns(dim).into_iter().map(|block| [block.len(); 3].map(&mut matrix));
    Ok(Moments { means, blocks: blocks.collect() })
}

fn store_cloud(tensors: &mut Tensors, prefix: &str, cloud: &Cloud) {
    let points = cloud.points();
    tensors.put(format!("{prefix}.points"), &[points.len(), points.dim()], points.values());
    tensors.put_vector(format!("{prefix}.weights"), cloud.weights());
    tensors.put_vector(
        format!("{prefix}.rows"),
        &cloud.input_rows().iter().map(|&row| row as f64).collect::<Vec<_>>(),
    );
}

fn load_cloud(tensors: &Tensors, prefix: &str) -> Reading<Cloud> {
    let points = tensors.points(&format!("{prefix}.points"))?;
    let weights = tensors.vector(&format!("{prefix}.weights"), points.len())?;
    let rows = tensors.vector(&format!("{prefix}.rows"), points.len())?;
    if !rows.iter().all(|row| (0.0..MAX_VALUES as f64).contains(row)) {
        return Err(format!("the rows of {prefix} are out of range").into());
    }
    if !weights.iter().all(|&weight| weight > 0.0)
        || (weights.iter().sum::<f64>() - 1.0).abs() > 1e-6
    {
        return Err(format!("the weights of {prefix} are not normalised").into());
    }
    Ok(Cloud::from_parts(points, weights, rows.into_iter().map(|row| row as usize).collect()))
}
