//! How the error grows with the dimension, for a fixed number of samples.

mod common;

use clap::Parser;
use common::known::{Curves, ERRORS, Estimators, Known, Sweep, finite, has_degree, typical};
use hermite_bridge::hermite::basis_size;
use hermite_bridge::plot::{Axis, Chart, Series};
use hermite_bridge::synthetic::Recipe;
use hermite_bridge::{Class, Result};

/// Error against the dimension. A Hermite class takes the highest even degree, up to 8, with ten points for each coefficient
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    curves: Curves,
    #[command(flatten)]
    estimators: Estimators,
    /// The dimensions
    #[arg(long, value_delimiter = ',', default_value = "1,2,4,8,12,16,32")]
    dimensions: Vec<usize>,
    /// The points of each cloud
    #[arg(long, default_value_t = 1000)]
    samples: usize,
}

fn main() -> std::process::ExitCode {
    common::run(|| example(Options::parse()))
}

fn example(Options { curves, estimators, dimensions, samples }: Options) -> common::Outcome {
    let (count, recipe) = (if curves.full { 200 } else { 24 }, curves.recipe()?);
    println!("Its dimension is each of {dimensions:?} in turn.\n");
    let curve = |&class: &Class| {
        let at = |&dimension: &usize| {
            let degree = [8, 6, 4, 2]
                .into_iter()
                .find(|&degree| basis_size(dimension, degree) <= samples / 10);
            if has_degree(class) && degree.is_none() {
                eprintln!(
                    "{class} has too many coefficients in {dimension} dimensions, and is left out"
                );
                return Ok(Vec::new());
            }
            let known = Known::new(&Recipe { dimension, ..recipe.clone() })?;
            known.draws(
                &estimators.options(class, degree.unwrap_or(0)),
                (Sweep::Both, samples),
                count,
                estimators.seed,
            )
        };
        dimensions.iter().map(at).collect::<Result<Vec<_>>>()
    };
    let all: Vec<_> = estimators.classes.iter().map(curve).collect::<Result<_>>()?;
    let chart = |error: usize| {
        let series = estimators.classes.iter().zip(&all).map(|(class, curve)| {
            let points = dimensions
                .iter()
                .zip(curve)
                .map(|(&dimension, draws)| (dimension as f64, typical(draws, error)));
            Series { label: class.to_string(), points: finite(points), dashed: false }
        });
        let (title, series) = (
            format!("{}, N = M = {samples}", ERRORS[error].0),
            series.filter(|it| !it.points.is_empty()).collect(),
        );
        Chart { title, x: Axis::log("dimension"), y: Axis::log(ERRORS[error].1), series }
    };
    let panels: Vec<Chart> =
        [1, 2].map(chart).into_iter().filter(|chart| !chart.series.is_empty()).collect();
    curves.output.show_charts("error_vs_dimension", &panels, 2)
}
