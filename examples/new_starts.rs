//! How well each class knows where paths go from points that it has not seen.

mod common;

use clap::Parser;
use common::experiment::{header, timed};
use common::terminal::print_table;
use hermite_bridge::metrics::{Metric, bures_wasserstein};
use hermite_bridge::plot::brief;
use hermite_bridge::synthetic::{self, Gaussian, GaussianBridge, MixtureBridge};
use hermite_bridge::{
    Bridge, Class, Cloud, FitOptions, Points, Problem, Result, Sampling, Training,
};
use nalgebra::{DMatrix, DVector};
use statrs::statistics::Statistics;

/// The benchmark of Gushchin et al. (NeurIPS 2023), and three problems that are no diagonal mixtures
#[derive(Parser)]
struct Options {
    /// The points of each cloud in the benchmark
    #[arg(long, default_value_t = 10_000)]
    points: usize,
    /// The classes to compare
    #[arg(long, value_delimiter = ',', default_value = "mixture,sinkhorn,hermite,log-hermite,mlp")]
    classes: Vec<Class>,
    /// Selects the problems and their points
    #[arg(long, default_value_t = 0)]
    seed: u32,
}

/// The fresh starts at which a conditional law is compared with the true one.
const STARTS: usize = 500;

type Moments = (DVector<f64>, DMatrix<f64>);
type Toy = fn(usize, u64) -> Result<Points>;

/// Each class's score with the seconds of its fit, or a dash if it refuses the problem.
fn row(
    name: String,
    problem: &Problem,
    classes: &[Class],
    score: impl Fn(&Bridge) -> Result<f64>,
) -> Result<Vec<String>> {
    eprintln!("{name}");
    // On whole clouds of this size, each network would take minutes.
    let training = Training { batch: Some(1000), ..Training::default() };
    let options = |class| FitOptions {
        training: (class == Class::Mlp).then_some(training),
        ..FitOptions::with(class)
    };
    let cell = |&class: &Class| match timed(|| problem.fit(&options(class))) {
        Ok(((bridge, _), seconds)) => Ok(format!("{} ({seconds:.2} s)", brief(score(&bridge)?))),
        Err(_) => Ok("–".into()),
    };
    [Ok(name)].into_iter().chain(classes.iter().map(cell)).collect()
}

/// The mean `error` of the conditional laws at `starts`, in per cent of the target's variance.
fn unexplained(
    bridge: &Bridge,
    starts: &Points,
    error: impl Fn(&[f64], Moments) -> f64,
) -> Result<f64> {
    let errors = starts.rows().map(|start| Ok(error(start, bridge.end_moments(start)?)));
    let target = bridge.problem().target().points();
    let variance: f64 = (0..target.dim()).map(|j| target.rows().map(|y| y[j]).variance()).sum();
    Ok(100.0 * errors.collect::<Result<Vec<f64>>>()?.mean() / variance)
}

fn benchmark(dim: usize, epsilon: f64, options: &Options, seed: u64) -> Result<Vec<String>> {
    let truth = MixtureBridge::new(dim, epsilon, seed)?;
    let (source, target) =
        (truth.source(options.points, seed + 1)?, truth.target(options.points, seed + 2)?);
    let (problem, starts) =
        (Problem::with_epsilon(source, target, epsilon)?, truth.source(STARTS, seed + 3)?);
    row(format!("d = {dim}, ε = {epsilon}"), &problem, &options.classes, |bridge| {
        unexplained(bridge, &starts, |start, fitted| {
            bures_wasserstein(&fitted, &truth.end_moments(start))
        })
    })
}

fn correlated(classes: &[Class], seed: u64) -> Result<Vec<String>> {
    const DIM: usize = 20;
    let gaussian = |seed| {
        let root =
            DMatrix::from_row_slice(2 * DIM, DIM, synthetic::normal(2 * DIM, DIM, seed)?.values());
        Gaussian::new(&[0.0; DIM], (root.tr_mul(&root) / (2 * DIM) as f64).as_slice())
    };
    let (source, target) = (gaussian(seed)?, gaussian(seed + 1)?);
    let problem = Problem::with_epsilon(
        source.sample(20_000, seed + 2)?,
        target.sample(20_000, seed + 3)?,
        0.3,
    )?;
    let starts = source.sample(STARTS, seed + 4)?;
    let truth = GaussianBridge::new(source, target, 0.3);
    row("Correlated Gaussians, d = 20, ε = 0.3".into(), &problem, classes, |bridge| {
        unexplained(bridge, &starts, |start, fitted| {
            (fitted.0 - truth.end_moments(start).0).norm_squared()
        })
    })
}

/// The mean distance from generated to fresh targets, over that between two fresh samples.
fn toy(
    name: &str,
    [source, target]: [Toy; 2],
    classes: &[Class],
    seed: u64,
) -> Result<Vec<String>> {
    let problem = Problem::with_epsilon(source(20_000, seed)?, target(20_000, seed + 1)?, 0.25)?;
    row(format!("{name}, ε = 0.25"), &problem, classes, |bridge| {
        let (mut generated, mut real) = (0.0, 0.0);
        for seed in (1..=10).map(|repeat| seed + 3 * repeat) {
            let sampling =
                Sampling { starts: Some(source(2000, seed)?.into()), seed, ..Sampling::default() };
            let fresh = Cloud::from(target(2000, seed + 1)?);
            let distance = |points: Points| Metric::SlicedW1.between(&points.into(), &fresh, seed);
            generated += distance(bridge.sample(&sampling)?.positions.remove(0))?;
            real += distance(target(2000, seed + 2)?)?;
        }
        Ok(generated / real)
    })
}

fn main() -> common::Outcome {
    let options = Options::parse();
    let (classes, seed) = (&options.classes, 100 * u64::from(options.seed));
    let print = |score: &str, rows: Vec<Vec<String>>| {
        let names = classes.iter().map(Class::to_string);
        print_table(&[vec![header(&[score]).into_iter().chain(names).collect()], rows].concat());
    };
    let problems =
        [0.1, 1.0, 10.0].into_iter().flat_map(|epsilon| [2, 16, 64, 128].map(|dim| (dim, epsilon)));
    print(
        "cBW₂²-UVP, %",
        problems
            .map(|(dim, epsilon)| benchmark(dim, epsilon, &options, seed))
            .collect::<Result<_>>()?,
    );
    print("Error of the conditional mean, %", vec![correlated(classes, seed)?]);
    let normal: Toy = |count, seed| synthetic::normal(count, 2, seed);
    print(
        "Sliced W1 over a fresh sample's",
        vec![
            toy(
                "Swiss roll to S-curve",
                [synthetic::swiss_roll, synthetic::s_curve],
                classes,
                seed,
            )?,
            toy("Normal to 25 Gaussians", [normal, synthetic::gaussian_grid], classes, seed)?,
        ],
    );
    Ok(())
}
