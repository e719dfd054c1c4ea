//! How the error falls with the samples: Theorem 3.2, measured.

mod common;
#[allow(dead_code, reason = "the proof companion uses the rest")]
#[path = "../paper_checks/setting.rs"]
mod setting;
#[path = "../paper_checks/study.rs"]
mod study;

use clap::Parser;
use common::terminal::{print_plot, print_table, table_of};
use hermite_bridge::Class;
use hermite_bridge::metrics::Slope;
use hermite_bridge::plot::{Axis, Chart, Series};
use statrs::statistics::Statistics;
use study::{Errors, Study, Sweep, theorem_degree};

/// Error against N, against M and against both, on a problem whose bridge is known exactly
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    curves: common::Curves,
    /// The seed of the random draws
    #[arg(long, default_value_t = 0)]
    seed: u16,
}

const CLASSES: [Class; 3] = [Class::Hermite, Class::LogHermite, Class::Sinkhorn];
const SWEEPS: [(Sweep, &str, &str); 3] = [
    (Sweep::Source, "N", "source sampled"),
    (Sweep::Target, "M", "target sampled"),
    (Sweep::Both, "N = M", "both sampled"),
];

fn main() -> common::Outcome {
    let Options { curves, seed } = Options::parse();
    let (doublings, draws) = if curves.full { (5..=12, 500) } else { (5..=10, 200) };
    let sizes: Vec<usize> = doublings.map(|power| 1 << power).collect();
    let study = Study::new(curves.dimension.into());
    println!(
        "The exact family in dimension {}: means of {draws} draws, and slopes with 95% intervals.",
        curves.dimension
    );
    println!("A side that is not sampled is given by quadrature. The degree is ⌈log max(N, M)⌉.\n");

    let mut panels = Vec::new();
    let mut slopes = csv::Writer::from_writer(Vec::new());
    slopes.write_record(["panel", "class", "slope", "low", "high"])?;
    for (sweep, size_name, sampled) in SWEEPS {
        let at_size = |class, size: usize| {
            study.draws(class, theorem_degree(size), sweep, size, draws, seed.into())
        };
        let errors =
            CLASSES.map(|class| sizes.iter().map(|&size| at_size(class, size)).collect::<Vec<_>>());
        let names = [("Risk", "R(ĝ)"), ("Potential", "‖ĝ − g*‖"), ("Drift", "drift error at T/2")];
        for (k, (name, symbol)) in names.into_iter().enumerate() {
            let title = format!("{name}, {sampled}");
            let (mut series, mut footer) = (Vec::new(), vec!["slope".to_owned()]);
            for (class, errors) in CLASSES.iter().zip(&errors) {
                let measured = |draws: &Vec<Errors>| {
                    draws.iter().map(|e| [e.risk, e.potential, e.drift][k]).collect()
                };
                let draws: Vec<(f64, Vec<f64>)> = sizes
                    .iter()
                    .map(|&size| size as f64)
                    .zip(errors.iter().map(measured))
                    .collect();
                let slope = Slope::of_means(&draws);
                let (low, high) = slope.interval(0.95);
                slopes.write_record([
                    title.clone(),
                    class.to_string(),
                    slope.estimate.to_string(),
                    low.to_string(),
                    high.to_string(),
                ])?;
                footer.push(slope.to_string());
                let points = draws.iter().map(|(size, errors)| (*size, errors.mean())).collect();
                series.push(Series { label: class.to_string(), points, dashed: false });
            }
            series.push(reference_line(&series[0], k == 0, curves.dimension.into()));
            footer.push(String::new());
            let chart = Chart { title, x: Axis::log(size_name), y: Axis::log(symbol), series };
            println!("## {}\n", chart.title);
            print_table(&[table_of(&chart), vec![footer]].concat());
            print_plot(&chart);
            panels.push(chart);
        }
    }
    curves
        .output
        .write("error_vs_samples_slopes.csv", &String::from_utf8(slopes.into_inner()?)?)?;
    curves.output.save_charts("error_vs_samples", &panels, 3)
}

/// The theorem's rate for the risk, or else the parametric rate, through the first point of `series`.
fn reference_line(series: &Series, is_risk: bool, dim: f64) -> Series {
    let rate = |size: f64| size.ln().powf(if is_risk { dim / 2.0 } else { 0.0 }) / size.sqrt();
    let (first_size, first_error) = series.points[0];
    Series {
        label: if is_risk { "rate of Theorem 3.2" } else { "slope −½" }.into(),
        points: series
            .points
            .iter()
            .map(|&(size, _)| (size, first_error * rate(size) / rate(first_size)))
            .collect(),
        dashed: true,
    }
}
