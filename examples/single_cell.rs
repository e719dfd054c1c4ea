//! The paper's third experiment: Table 1.

mod common;

use std::path::PathBuf;

use clap::Parser;
use common::experiment::{SEEDS, fit, header, means, row, timed};
use common::terminal::print_table;
use hermite_bridge::io::{Dataset, Selection};
use hermite_bridge::metrics::Metric;
use hermite_bridge::plot::{Axis, Chart, Series};
use hermite_bridge::{Class, Cloud, Problem, Result, Sampling};

/// For i = 1, 2, 3: bridge time i − 1 to i + 1, and score the midpoint against time i
#[derive(Parser)]
struct Options {
    /// The directory of t0.npy to t4.npy; examples/README.md says where to get them
    data: PathBuf,
    /// The noise's variance
    #[arg(long, default_value_t = 0.1)]
    epsilon: f64,
    #[command(flatten)]
    output: common::Output,
}

/// `hermite` does not apply: g spans about a hundred decades here.
const CLASSES: [(Class, Option<usize>); 3] =
    [(Class::LogHermite, Some(6)), (Class::Mlp, None), (Class::Sinkhorn, None)];

fn main() -> common::Outcome {
    let Options { data, epsilon, output } = Options::parse();
    let read = |time: usize| {
        Dataset::read(data.join(format!("t{time}.npy")), &Selection::default())?.cloud()
    };
    let clouds: Vec<Cloud> = (0..5).map(read).collect::<Result<_>>()?;
    let mut table = vec![header(&["Class", "Fit, s", "Sampling, s", "Marginal error", "W2", "W1"])];
    let mut series = [Vec::new(), Vec::new()];
    for (class, degree) in CLASSES {
        let (mut by_seed, mut by_time) = (vec![Vec::new(); SEEDS as usize], Vec::new());
        for [before, held_out, after] in clouds.array_windows() {
            let (problem, mut fitted, mut runs) =
                (Problem::with_epsilon(before.clone(), after.clone(), epsilon)?, None, Vec::new());
            for seed in 0..SEEDS {
                // Only the network's fit depends on the seed.
                let (bridge, marginal_error, fitting) = match fitted.filter(|_| class != Class::Mlp)
                {
                    Some(fitted) => fitted,
                    None => fit(&problem, class, degree, seed)?,
                };
                let (mut paths, sampling) =
                    timed(|| bridge.sample(&Sampling { seed, ..Sampling::at(&[0.5]) }))?;
                let predicted = Cloud::from(paths.positions.remove(0));
                let (w2, w1) = rayon::join(
                    || Metric::W2.between(&predicted, held_out, 0),
                    || Metric::W1.between(&predicted, held_out, 0),
                );
                runs.push(vec![fitting, sampling, marginal_error, w2?, w1?]);
                fitted = Some((bridge, marginal_error, fitting));
            }
            by_time.push(means(&runs));
            by_seed.iter_mut().zip(runs).for_each(|(all, run)| all.push(run));
        }
        table.push(row(class, &by_seed.iter().map(|runs| means(runs)).collect::<Vec<_>>(), 3));
        for (series, column) in series.iter_mut().zip([3, 4]) {
            let points = by_time
                .iter()
                .enumerate()
                .map(|(k, means)| (k as f64 + 1.0, means[column]))
                .collect();
            series.push(Series { label: class.to_string(), points, dashed: false });
        }
    }
    println!(
        "Means over the three held-out times at ε = {epsilon}; deviations over {SEEDS} seeds.\n"
    );
    print_table(&table);
    let panel = |(name, series): (&str, _)| Chart {
        title: format!("Exact {name}"),
        x: Axis::linear("held-out time"),
        y: Axis::linear(name),
        series,
    };
    output.save_charts(
        "single_cell",
        &["W2", "W1"].into_iter().zip(series).map(panel).collect::<Vec<_>>(),
        2,
    )
}
