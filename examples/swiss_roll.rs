//! The paper's first experiment: Figures 1 and 3.

mod common;

use clap::Parser;
use common::experiment::{CLASSES, SEEDS, fit, header, row, timed};
use common::terminal::print_table;
use hermite_bridge::metrics::Metric;
use hermite_bridge::plot::Picture;
use hermite_bridge::{Class, Method, Problem, Sampling, synthetic};

/// Swiss roll to S-curve at σ = 0.5, with 2,000 points a side, in each class
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    output: common::Output,
}

const POINTS: usize = 2000;

fn main() -> common::Outcome {
    let Options { output } = Options::parse();
    let mut table = vec![header(&[
        "Class",
        "Fit, s",
        "Exact, s",
        "100 Euler steps, s",
        "Marginal error",
        "Sliced W1",
    ])];
    for class in CLASSES {
        let mut runs = Vec::new();
        for seed in 0..SEEDS {
            let (source, target) = (
                synthetic::swiss_roll(POINTS, 4 * seed)?,
                synthetic::s_curve(POINTS, 4 * seed + 1)?,
            );
            let (bridge, marginal_error, fitting) =
                fit(&Problem::with_epsilon(source, target, 0.25)?, class, None, seed)?;
            let sampling = Sampling {
                starts: Some(synthetic::swiss_roll(POINTS, 4 * seed + 2)?.into()),
                seed,
                ..Sampling::default()
            };
            let (mut paths, exact) = timed(|| bridge.sample(&sampling))?;
            let (_, euler) = timed(|| {
                bridge.sample(&Sampling { method: Method::Euler { steps: 100 }, ..sampling })
            })?;
            let fresh = synthetic::s_curve(POINTS, 4 * seed + 3)?;
            let error =
                Metric::SlicedW1.between(&paths.positions.remove(0).into(), &fresh.into(), seed)?;
            runs.push(vec![fitting, exact, euler, marginal_error, error]);
            if class == Class::Mlp && seed == 0 {
                output.write("swiss_roll.svg", &Picture::default().draw(&bridge.into())?)?;
            }
        }
        table.push(row(class, &runs, 4));
    }
    println!(
        "Paths from fresh starts, against a fresh S-curve; means and deviations over {SEEDS} seeds.\n"
    );
    print_table(&table);
    Ok(())
}
