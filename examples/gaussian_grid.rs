//! The paper's second experiment: Figure 2.

mod common;

use clap::Parser;
use common::experiment::{CLASSES, SEEDS, fit, header, means, row, timed};
use common::terminal::print_table;
use hermite_bridge::metrics::Metric;
use hermite_bridge::plot::{Axis, Chart, Series};
use hermite_bridge::{Class, Points, Problem, Result, Sampling, synthetic};

/// A normal law to 25 Gaussians at σ = 0.9, sampled from starts that are truncated to [−a, a]²
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    output: common::Output,
}

const POINTS: usize = 3000;
const REACHES: [f64; 5] = [1.0, 2.0, 3.0, 5.0, 10.0];

fn truncated_normal(reach: f64, seed: u64) -> Result<Points> {
    let normal = synthetic::normal(4 * POINTS, 2, seed)?;
    let inside = normal.rows().filter(|point| point.iter().all(|x| x.abs() <= reach));
    Points::new(2, inside.take(POINTS).flatten().copied().collect())
}

/// The fit's and one draw's seconds, and the error at each reach.
fn run(class: Class, epsilon: f64, seed: u64) -> Result<Vec<f64>> {
    let problem = Problem::with_epsilon(
        truncated_normal(10.0, 4 * seed)?,
        synthetic::gaussian_grid(POINTS, 4 * seed + 1)?,
        epsilon,
    )?;
    let (bridge, _, fitting) = fit(&problem, class, None, seed)?;
    let (fresh, mut results) =
        (synthetic::gaussian_grid(POINTS, 4 * seed + 2)?.into(), vec![fitting, 0.0]);
    for reach in REACHES {
        let sampling = Sampling {
            starts: Some(truncated_normal(reach, 4 * seed + 3)?.into()),
            seed,
            ..Sampling::default()
        };
        let (mut paths, seconds) = timed(|| bridge.sample(&sampling))?;
        results[1] += seconds / REACHES.len() as f64;
        results.push(Metric::SlicedW1.between(&paths.positions.remove(0).into(), &fresh, seed)?);
    }
    Ok(results)
}

fn main() -> common::Outcome {
    let Options { output } = Options::parse();
    let mut table = vec![header(&[
        "Class",
        "Fit, s",
        "Sampling, s",
        "a = 1",
        "a = 2",
        "a = 3",
        "a = 5",
        "a = 10",
    ])];
    let mut series = Vec::new();
    // The last two show how much of the error is set by the noise, whatever the class.
    for (class, epsilon) in CLASSES
        .map(|class| (class, 0.81))
        .into_iter()
        .chain([(Class::Sinkhorn, 0.1), (Class::Sinkhorn, 0.01)])
    {
        let runs: Vec<Vec<f64>> =
            (0..SEEDS).map(|seed| run(class, epsilon, seed)).collect::<Result<_>>()?;
        let dashed = epsilon != 0.81;
        let label = if dashed { format!("{class}, ε = {epsilon}") } else { class.to_string() };
        table.push(row(&label, &runs, 2));
        series.push(Series {
            label,
            points: REACHES.into_iter().zip(means(&runs).split_off(2)).collect(),
            dashed,
        });
    }
    println!("Sliced W1 to a fresh target at ε = 0.81; means and deviations over {SEEDS} seeds.\n");
    print_table(&table);

    // Truncation to a set of probability p moves the law by KL = −log p.
    let normal = statrs::distribution::Normal::standard();
    let divergence = |reach: f64| {
        -2.0 * (1.0 - 2.0 * statrs::distribution::ContinuousCDF::sf(&normal, reach)).ln()
    };
    let by_divergence = series.iter().map(|line| Series {
        points: line.points.iter().map(|&(a, error)| (divergence(a), error)).collect(),
        ..line.clone()
    });
    let panel = |title: &str, x: Axis, series| Chart {
        title: title.into(),
        x,
        y: Axis::linear("sliced W1"),
        series,
    };
    let panels = [
        panel(
            "By divergence",
            Axis::linear("KL of the starts from the source"),
            by_divergence.collect(),
        ),
        panel("By truncation", Axis::log("a"), series),
    ];
    output.save_charts("gaussian_grid", &panels, 2)
}
