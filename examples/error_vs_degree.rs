//! How the error falls with the degree, until the samples' error takes over.

mod common;
#[allow(dead_code, reason = "the proof companion uses the rest")]
#[path = "../paper_checks/setting.rs"]
mod setting;
#[allow(dead_code, reason = "the proof companion uses the rest")]
#[path = "../paper_checks/study.rs"]
mod study;

use clap::Parser;
use common::terminal::{print_plot, print_table, table_of};
use hermite_bridge::plot::{Axis, Chart, Series};
use hermite_bridge::{Class, FitOptions};
use statrs::statistics::Statistics;
use study::{Study, Sweep};

/// Error against the degree, with exact marginals and with samples
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    curves: common::Curves,
    /// The seed of the random draws
    #[arg(long, default_value_t = 0)]
    seed: u16,
}

const CLASSES: [Class; 2] = [Class::Hermite, Class::LogHermite];
const SAMPLES: usize = 1000;

fn main() -> common::Outcome {
    let Options { curves, seed } = Options::parse();
    let (highest, draws) = if curves.full { (12, 300) } else { (8, 30) };
    let study = Study::new(curves.dimension.into());
    let (setting, truth) = (&study.setting, study.setting.solution.target_log_potential());
    let series = |label: &str, dashed: bool, error: &dyn Fn(usize) -> f64| Series {
        label: label.into(),
        points: (0..=highest).map(|degree| (degree as f64, error(degree))).collect(),
        dashed,
    };
    let exact = |class: Class, degree: usize| {
        let options =
            FitOptions { degree: Some(degree), tolerance: Some(1e-10), ..FitOptions::with(class) };
        setting
            .problem
            .fit(&options)
            .map_or(f64::NAN, |(bridge, _)| setting.distance(bridge.target_log_potential(), truth))
    };
    let projected = |degree| {
        setting.distance(
            &setting.projection(degree, setting.theorem_bounds()).log_values(setting.nodes()),
            truth,
        )
    };
    let sampled = |class, degree| {
        study
            .draws(class, degree, Sweep::Both, SAMPLES, draws, seed.into())
            .iter()
            .map(|e| e.potential)
            .mean()
    };
    let sinkhorn = sampled(Class::Sinkhorn, 0);

    let panel = |title: String, error: &dyn Fn(Class, usize) -> f64, reference: Series| {
        let classes =
            CLASSES.map(|class| series(&class.to_string(), false, &|degree| error(class, degree)));
        Chart {
            title,
            x: Axis::linear("degree n"),
            y: Axis::log("‖ĝ − g*‖"),
            series: [&classes[..], &[reference]].concat(),
        }
    };
    let panels = [
        panel("Exact marginals".into(), &exact, series("clipped Πₙg*", true, &projected)),
        panel(
            format!("N = M = {SAMPLES}, mean of {draws} draws"),
            &sampled,
            series("sinkhorn", true, &|_| sinkhorn),
        ),
    ];
    for chart in &panels {
        println!("## {}: {} in dimension {}\n", chart.title, chart.y.label, curves.dimension);
        print_table(&table_of(chart));
        print_plot(chart);
    }
    curves.output.save_charts("error_vs_degree", &panels, 2)
}
