//! The Hermite coefficients of g*, against the bounds of appendix C.2.

mod common;
#[allow(dead_code, reason = "the proof companion uses the rest")]
#[path = "../paper_checks/setting.rs"]
mod setting;

use clap::Parser;
use common::terminal::{print_plot, print_table, table_of};
use hermite_bridge::plot::{Axis, Chart, Series};
use setting::{
    Setting, coefficient_bound, poisson_bound, projection_bound, sharper_coefficient_bound,
};

/// Coefficient decay and projection error against their bounds, in units of C_d
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    curves: common::Curves,
}

fn main() -> common::Outcome {
    let Options { curves } = Options::parse();
    let highest: usize = if curves.full { 60 } else { 24 };
    let setting = Setting::exact(curves.dimension.into());
    // In units of the kernel's width, with the basis centred on the origin.
    let (dim, radius) = (setting.dim(), setting.reach() / setting.problem.epsilon().sqrt());
    let expansion = setting.projection(highest + 15, setting.theorem_bounds());
    let degrees =
        expansion.basis.indices().as_slice().iter().map(|alpha| alpha.iter().sum::<usize>() as f64);
    let terms: Vec<(f64, f64)> =
        degrees.zip(expansion.coefficients.iter().map(|c| c.abs())).collect();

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
    for chart in &panels {
        println!("## {}, in dimension {dim}\n", chart.title);
        print_table(&table_of(chart));
        print_plot(chart);
    }
    curves.output.save_charts("coefficient_decay", &panels, 2)
}
