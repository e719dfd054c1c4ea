//! How the error falls with the degree, until the samples' error takes over.

mod common;

use clap::Parser;
use common::known::{Curves, ERRORS, Estimators, Known, Sweep, finite, has_degree, typical};
use hermite_bridge::hermite::basis_size;
use hermite_bridge::operator::Operator;
use hermite_bridge::plot::{Axis, Chart, Series};
use hermite_bridge::potential::{HermiteClass, HermiteLimits, HermitePotential, SinkhornPotential};
use hermite_bridge::{Class, FitOptions, Problem, Result};

/// Error against the degree, with exact marginals and with samples
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    curves: Curves,
    #[command(flatten)]
    estimators: Estimators,
    /// The points of each cloud
    #[arg(long, default_value_t = 4000)]
    samples: usize,
}

fn main() -> std::process::ExitCode {
    common::run(|| example(Options::parse()))
}

fn example(Options { curves, estimators, samples }: Options) -> common::Outcome {
    let ((highest, count), recipe) =
        (if curves.full { (24, 200) } else { (16, 30) }, curves.recipe()?);
    let is_affordable = |&degree: &usize| basis_size(recipe.dimension, degree) <= 350;
    let (known, degrees) = (
        Known::new(&recipe)?,
        (0..=highest).step_by(2).take_while(is_affordable).collect::<Vec<usize>>(),
    );
    let series = |label: String, dashed: bool, errors: Vec<f64>| Series {
        label,
        points: finite(degrees.iter().zip(errors).map(|(&degree, error)| (degree as f64, error))),
        dashed,
    };
    let chart = |title: String, error: usize, mut series: Vec<Series>| {
        series.retain(|it| !it.points.is_empty());
        (!series.is_empty()).then(|| Chart {
            title,
            x: Axis::linear("degree n"),
            y: Axis::log(ERRORS[error].1),
            series,
        })
    };
    let mut panels = Vec::new();
    if let Some(laws) = &known.laws {
        let mut all = Vec::new();
        for &class in estimators.classes.iter().filter(|&&class| has_degree(class)) {
            let error = |&degree| {
                Ok(known.errors(
                    laws,
                    &FitOptions { tolerance: Some(1e-5), ..estimators.options(class, degree) },
                )?[1])
            };
            all.push(series(
                class.to_string(),
                false,
                degrees.iter().map(error).collect::<Result<_>>()?,
            ));
        }
        let projected = degrees.iter().map(|&degree| projection_error(&known, laws, degree));
        all.push(series("clipped Πₙg*".into(), true, projected.collect::<Result<_>>()?));
        panels.extend(chart("Exact marginals".into(), 1, all));
    }
    let curve = |&class: &Class| {
        let own = if has_degree(class) { &degrees[..] } else { &[0] };
        let draws = own.iter().map(|&degree| {
            known.draws(
                &estimators.options(class, degree),
                (Sweep::Both, samples),
                count,
                estimators.seed,
            )
        });
        Ok((class, draws.collect::<Result<Vec<_>>>()?))
    };
    let sampled: Vec<_> = estimators.classes.iter().map(curve).collect::<Result<_>>()?;
    for error in [1, 2] {
        let of_class = |(class, draws): &(Class, Vec<Vec<_>>)| {
            let errors =
                draws.iter().map(|draws| typical(draws, error)).cycle().take(degrees.len());
            series(class.to_string(), !has_degree(*class), errors.collect())
        };
        panels.extend(chart(
            format!("{}, N = M = {samples}", ERRORS[error].0),
            error,
            sampled.iter().map(of_class).collect(),
        ));
    }
    curves.output.show_charts("error_vs_degree", &panels, 3)
}

/// The error of the paper's approximation, the clipped projection of g*.
fn projection_error(known: &Known, laws: &Problem, degree: usize) -> Result<f64> {
    let log_g = laws.target().points().rows().map(|y| known.exact.log_potential(y)).collect();
    let (log_d, basis) =
        (Operator::new(laws, 0.0).apply(log_g)?.log_d, HermiteClass::basis(laws, degree));
    let HermiteLimits { log_unit, envelope, .. } = HermiteLimits::around(laws, &log_d);
    let coefficients = basis.project_mixture(&SinkhornPotential::new(laws, &log_d).mixture(laws).1);
    let projection = HermitePotential { basis, coefficients, log_unit, envelope };
    Ok(known.log_g_error(|points| Some(projection.log_values(points))))
}
