//! Learning the drift Ax + b of the reference process from the snapshots of a course.
//!
//! A round fits each interval under the process so far, and regresses the velocities of the paths
//! on their positions. Straight paths already turn from one interval to the next, and the rounds carry
//! that turn into each interval.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::noise::{Noise, small_epsilon};
use super::snapshot::Snapshot;
use crate::numeric::zip_with;
use crate::{
    Cloud, Entries, Error, FitOptions, MAX_PROCESS_DIMENSION, Points, Problem, Process, Relaxation,
    Result, Sampling,
};

/// The most rounds, and the relative change of the drift at which they stop.
const ROUNDS: usize = 12;
const SETTLED: f64 = 0.02;
/// The points of each snapshot: at least these, and these for each coordinate.
const POINTS: (usize, usize) = (500, 30);
/// The pieces of a path, each of which gives one velocity.
const PIECES: usize = 4;
/// As a share of the mean variance of the positions. It keeps A small where they hardly vary.
const RIDGE: f64 = 0.01;

pub(super) fn learn(
    snapshots: &[Snapshot],
    relaxation: Relaxation,
    options: &FitOptions,
) -> Result<Process> {
    let dim = snapshots[0].leaving.points().dim();
    if snapshots.len() < 3 {
        return Err(Error::setting(
            "process",
            "needs at least 3 times to be learned, and 4 to be validated",
        ));
    }
    let count = POINTS.0.max(POINTS.1 * dim.min(MAX_PROCESS_DIMENSION));
    let interval = |pair: &[Snapshot]| {
        let horizon = pair[1].time - pair[0].time;
        let clouds = [&pair[0].grown(relaxation.source * horizon)?, &pair[1].arriving];
        Ok((clouds.map(|it| it.summary(count).bulk()), horizon))
    };
    let intervals: Vec<([Cloud; 2], f64)> =
        snapshots.par_windows(2).map(interval).collect::<Result<_>>()?;
    let (mut process, mut previous) = (Process::default(), DMatrix::zeros(0, 0));
    for _ in 0..ROUNDS {
        let pieces = |(clouds, horizon): &([Cloud; 2], f64)| {
            let rule = small_epsilon;
            let problem =
                Noise::FromData.problem_under(Some(&process), clouds.clone(), *horizon, rule)?;
            pieces(&problem.unbalanced(relaxation)?, options)
        };
        let (drift, offset) =
            regress(&intervals.par_iter().map(pieces).collect::<Result<Vec<_>>>()?)?;
        process = Process {
            drift: (&drift).into(),
            offset: Entries::List(offset.data.into()),
            noise: None,
        };
        if !previous.is_empty() && (&drift - previous).norm() <= SETTLED * drift.norm() {
            break;
        }
        previous = drift;
    }
    Ok(process)
}

/// The length of an interval, and the moments of (position, velocity) along its mean paths.
struct Pieces {
    time: f64,
    mean: DVector<f64>,
    covariance: DMatrix<f64>,
}

fn pieces(problem: &Problem, options: &FitOptions) -> Result<Pieces> {
    let (time, dim) = (problem.diffusion().horizon(), problem.dim());
    let paths = problem.fit(options)?.0.sample(&Sampling::at(&[0.0, time]))?.positions;
    let (mut here, mut rows) = (paths[0].clone(), Vec::new());
    for left in (0..PIECES).rev() {
        let (before, share) = (here.clone(), |left: usize| left as f64 / PIECES as f64);
        problem
            .reference()
            .bridge_step(share(left + 1), share(left))
            .take(&mut here, &paths[1], None);
        for (from, to) in before.rows().zip(here.rows()) {
            rows.extend(zip_with(from, to, f64::midpoint));
            rows.extend(zip_with(from, to, |from, to| (to - from) * PIECES as f64 / time));
        }
    }
    let cloud = Cloud::from(Points::computed(2 * dim, rows));
    Ok(Pieces { time, mean: cloud.mean().into(), covariance: cloud.covariance() })
}

/// A = Cov(v, x)(Var x + ridge)⁻¹ and b = E v − A·E x, with each interval weighted by its length.
fn regress(intervals: &[Pieces]) -> Result<(DMatrix<f64>, DVector<f64>)> {
    let (total, dim): (f64, _) =
        (intervals.iter().map(|it| it.time).sum(), intervals[0].mean.len() / 2);
    let mean: DVector<f64> = intervals.iter().map(|it| &it.mean * (it.time / total)).sum();
    let scatter = |it: &Pieces| {
        (&it.covariance + (&it.mean - &mean) * (&it.mean - &mean).transpose()) * (it.time / total)
    };
    let covariance: DMatrix<f64> = intervals.iter().map(scatter).sum();
    let positions = covariance.view((0, 0), (dim, dim));
    let ridge = DMatrix::identity(dim, dim) * (RIDGE * positions.trace() / dim as f64);
    let system = (positions + ridge).cholesky();
    let system = system.ok_or_else(|| {
        Error::setting("process", "cannot be learned from points that never vary")
    })?;
    let drift = system.solve(&covariance.view((0, dim), (dim, dim))).transpose();
    let offset = mean.rows(dim, dim) - &drift * mean.rows(0, dim);
    Ok((drift, offset))
}
