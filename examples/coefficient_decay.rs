//! The Hermite coefficients of g*, against the bounds of appendix C.2.

mod common;
#[allow(dead_code, reason = "the proof companion uses the rest")]
#[path = "../paper_checks/setting.rs"]
mod setting;

use clap::Parser;
use hermite_bridge::hermite::{FunctionBasis, Quadrature, basis_size};
use hermite_bridge::plot::{Axis, Chart, Series};
use setting::{coefficient_bound, poisson_bound, projection_bound, sharper_coefficient_bound};

/// Coefficient decay and projection error against their bounds, in units of C_d
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    curves: common::known::Curves,
}

fn main() -> std::process::ExitCode {
    common::run(|| example(Options::parse()))
}

fn example(Options { curves }: Options) -> common::Outcome {
    let exact = curves.recipe()?.bridge()?;
    let (count, width) = (exact.sides.len(), exact.horizon.sqrt());
    let nodes =
        *[200, 60, 20].get(count - 1).ok_or("the quadrature takes at most three dimensions")?;
    let most = (0..=if curves.full { 100 } else { 80 })
        .rfind(|&degree| basis_size(count, degree) <= 60_000);
    let highest = most.unwrap_or(0) - 15;
    // g* is ν₀ under the kernel. The basis has the kernel's width, and is centred on the origin.
    let source = Quadrature::on_box(&exact.sides, nodes)
        .cloud(|x| (-exact.precision * setting::norm_squared(x) / 2.0).exp())?;
    let corner: Vec<f64> = exact.sides.iter().map(|side| side.1.max(-side.0)).collect();
    let (dim, radius) = (count as f64, setting::norm_squared(&corner).sqrt() / width);
    let basis = FunctionBasis::new(vec![0.0; count], width, highest + 15);
    let degrees = basis.indices().as_slice().iter().map(|alpha| alpha.iter().sum::<usize>() as f64);
    let terms: Vec<(f64, f64)> =
        degrees.zip(basis.project_mixture(&source).iter().map(|c| c.abs())).collect();

    let series = |label: &str, first: f64, value: &dyn Fn(f64) -> f64| Series {
        points: (1..=highest)
            .map(|m| m as f64)
            .filter(|&m| m >= first)
            .map(|m| (m, value(m)))
            .collect(),
        dashed: label != "measured",
        label: label.into(),
    };
    let k = radius * (std::f64::consts::E * dim / 2.0).sqrt();
    let coefficients = vec![
        series("measured", 1.0, &|m| {
            terms.iter().filter(|term| term.0 == m).fold(0.0, |top, term| term.1.max(top))
        }),
        series("the paper's bound", 1.0, &|m| coefficient_bound(dim, radius, m)),
        series("Poisson form", 1.0, &|m| sharper_coefficient_bound(radius, m)),
    ];
    let tails = vec![
        series("measured", 1.0, &|n| {
            terms.iter().filter(|term| term.0 > n).map(|term| term.1.powi(2)).sum::<f64>().sqrt()
        }),
        series("the paper's bound", 2.0 * k * k - 1.0, &|n| projection_bound(dim, k, n)),
        series("Poisson form", 1.0, &|n| poisson_bound(radius, n)),
    ];
    let panels = [
        Chart {
            title: "Largest coefficient (C.7)".into(),
            x: Axis::linear("degree m"),
            y: Axis::log("coefficient / C_d"),
            series: coefficients,
        },
        Chart {
            title: "Projection error (C.14)".into(),
            x: Axis::linear("degree n"),
            y: Axis::log("‖g* − Πₙg*‖ / C_d"),
            series: tails,
        },
    ];
    curves.output.show_charts("coefficient_decay", &panels, 2)
}
