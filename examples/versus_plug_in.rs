//! The paper's question: when is minimising the risk over a class better than the Sinkhorn plug-in?

mod common;

use clap::Parser;
use common::known::{Curves, ERRORS, Known, Sweep, finite, typical};
use hermite_bridge::hermite::basis_size;
use hermite_bridge::plot::{Axis, Chart, Series};
use hermite_bridge::synthetic::Recipe;
use hermite_bridge::{Class, FitOptions, Result};

/// Each class's error over that of sinkhorn on the same points: between normal laws, on the problem, and on the same in 12 dimensions
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    curves: Curves,
    /// The seed of the random draws
    #[arg(long, default_value_t = 0)]
    seed: u16,
}

fn main() -> std::process::ExitCode {
    common::run(|| example(Options::parse()))
}

fn example(Options { curves, seed }: Options) -> common::Outcome {
    let (sizes, count): (&[usize], _) =
        if curves.full { (&[100, 400, 1600, 6400], 200) } else { (&[100, 400, 1600], 16) };
    let recipe = curves.recipe()?;
    let normal = Recipe {
        source_variance: Some(1.0),
        end_means: vec![vec![0.5]],
        end_weights: Vec::new(),
        ..recipe.clone()
    };
    let wide = Recipe { dimension: 12, ..recipe.clone() };
    let mut rows = [Vec::new(), Vec::new()];
    for (name, recipe) in
        [("Normal laws", normal), ("The problem", recipe), ("In 12 dimensions", wide)]
    {
        let high =
            (0..=12).rfind(|&degree| basis_size(recipe.dimension, degree) <= 100).unwrap_or(0);
        let of_degree = |class, degree| {
            (
                format!("{class} {degree}"),
                FitOptions { degree: Some(degree), ..FitOptions::with(class) },
            )
        };
        let estimators = [
            of_degree(Class::Hermite, high),
            of_degree(Class::LogHermite, 2),
            ("log-hermite cv".into(), FitOptions { degree_by_cv: true, ..FitOptions::default() }),
            ("mixture".into(), FitOptions::with(Class::Mixture)),
            ("hermite-density".into(), FitOptions::with(Class::HermiteDensity)),
        ];
        let known = Known::new(&recipe)?;
        let curve = |options: &FitOptions| {
            sizes
                .iter()
                .map(|&size| known.draws(options, (Sweep::Both, size), count, seed))
                .collect::<Result<Vec<_>>>()
        };
        let plug_in = curve(&FitOptions::with(Class::Sinkhorn))?;
        let all: Vec<_> = estimators.iter().map(|it| curve(&it.1)).collect::<Result<_>>()?;
        for (error, panels) in (1..).zip(&mut rows) {
            let series = |label: &str, curve: &[Vec<_>]| {
                let ratios = (0..sizes.len()).map(|k| {
                    (sizes[k] as f64, typical(&curve[k], error) / typical(&plug_in[k], error))
                });
                Series { label: label.into(), points: finite(ratios), dashed: label == "sinkhorn" }
            };
            let series = estimators
                .iter()
                .zip(&all)
                .map(|(it, curve)| series(&it.0, curve))
                .chain([series("sinkhorn", &plug_in)]);
            let (title, series) = (
                format!("{name}: {}", ERRORS[error].1),
                series.filter(|it| !it.points.is_empty()).collect(),
            );
            panels.push(Chart {
                title,
                x: Axis::log("N = M"),
                y: Axis::linear("over sinkhorn's"),
                series,
            });
        }
    }
    curves.output.show_charts("versus_plug_in", &rows.concat(), 3)
}
