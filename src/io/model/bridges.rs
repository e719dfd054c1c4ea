//! One interval as tensors.

use std::sync::Arc;

use nalgebra::DMatrix;

use super::container::Tensors;
use super::potentials;
use crate::bridge::Moments;
use crate::io::complaint::Reading;
use crate::{Bridge, Class, Cloud, Diffusion, Problem, Process, Relaxation, Report};

#[derive(serde::Serialize, serde::Deserialize)]
struct StoredProcess {
    process: Process,
    reversed: bool,
}

pub(super) fn store(tensors: &mut Tensors, k: usize, bridge: &Bridge) -> Reading<()> {
    tensors.put_vector(format!("{k}.log_g"), bridge.target_log_potential());
    potentials::store(tensors, &format!("{k}.potential"), bridge);
    if let Some(Moments { means, blocks }) = bridge.kept_moments() {
        let entries = blocks.iter().flatten().flatten().copied();
        let all: Vec<f64> = means.concat().into_iter().chain(entries).collect();
        tensors.put_vector(format!("{k}.moments"), &all);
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

pub(super) fn load(
    tensors: &Tensors,
    k: usize,
    report: &Report,
    without_points: bool,
) -> Reading<Bridge> {
    let diffusion = Diffusion::new(report.epsilon, report.horizon)?;
    let problem = load_problem(tensors, k, diffusion, report.unbalanced.unwrap_or_default())?;
    let atoms =
        if report.potential == Class::Mixture { 0 } else { problem.target().points().len() };
    let (log_g, brownian) =
        (tensors.vector(&format!("{k}.log_g"), atoms)?, problem.brownian().into_owned());
    let potential = potentials::load(tensors, &format!("{k}.potential"), &brownian, report)?;
    let bridge = Bridge::new(brownian, potential, log_g).under(&problem);
    if !without_points {
        return Ok(bridge);
    }
    let name = format!("{k}.moments");
    let moments =
        tensors.has(&name).then(|| load_moments(tensors, &name, problem.dim())).transpose()?;
    Ok(bridge.keeping_only(moments.map(Arc::new))?)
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
    let rows = tensors
        .vector(&format!("{prefix}.rows"), points.len())?
        .iter()
        .map(|&row| row as usize)
        .collect();
    if !weights.iter().all(|&weight| weight > 0.0)
        || (weights.iter().sum::<f64>() - 1.0).abs() > 1e-6
    {
        return Err(format!("the weights of {prefix} are not normalised").into());
    }
    Ok(Cloud::from_parts(points, weights, rows))
}
