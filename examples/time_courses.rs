//! How well a course estimates fates and unseen snapshots: the figures of examples/README.md.

mod common;

use std::path::{Path, PathBuf};

use clap::Parser;
use common::experiment::{SEEDS, header, means, timed};
use common::terminal::print_table;
use hermite_bridge::io::{Selection, Source};
use hermite_bridge::metrics::Metric;
use hermite_bridge::synthetic::{Fork, Simulation};
use hermite_bridge::workflow::{Fitting, Input};
use hermite_bridge::{
    Cloud, Course, Dynamics, FitOptions, Noise, Points, Result, Sampling, Snapshot,
};
use statrs::statistics::Statistics;

/// Score fates against known ones, and predictions against held-out snapshots
#[derive(Parser)]
struct Options {
    /// A directory with the real courses, to score those too; examples/README.md says where to get them
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// The seed of the simulations
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

const SIMULATIONS: [(&str, Simulation); 4] = [
    ("Vortex", Simulation::VORTEX),
    ("Predator and prey", Simulation::PREDATOR_PREY),
    ("Repressilator", Simulation::REPRESSILATOR),
    ("Branching", Simulation::BRANCHING),
];

/// The ε that is the default between two clouds, for a whole course.
fn small_epsilon(snapshots: &[Snapshot]) -> Result<Noise> {
    let clouds: Vec<&Cloud> = snapshots.iter().map(|snapshot| &snapshot.arriving).collect();
    Noise::FromData.resolved(&clouds)
}

fn fates(seed: u64) -> Result<()> {
    let mut table =
        vec![header(&["σ", "Cells", "Noise columns", "Default", "Worst run", "Small ε"])];
    for (sigma, count) in [(0.3, 500), (0.3, 3000), (0.7, 500), (0.7, 3000)] {
        for noise in [(0, 0.0), (28, 0.1), (28, 0.3)] {
            let mut errors = [Vec::new(), Vec::new()];
            for run in 0..10 {
                let fork = Fork::new(count, sigma, noise, seed.wrapping_mul(10).wrapping_add(run))?;
                let snapshots = [
                    Snapshot::new(0.0, fork.before.clone()),
                    Snapshot::new(1.0, fork.after.clone()),
                ];
                for (errors, noise) in
                    errors.iter_mut().zip([Noise::FromData, small_epsilon(&snapshots)?])
                {
                    let dynamics = Dynamics { noise, ..Dynamics::default() };
                    let (course, _) = Course::fit_with(
                        &snapshots,
                        &dynamics,
                        &FitOptions::default(),
                        &|_, _| {},
                    )?;
                    errors.push(fork.error(&course.pull(&fork.outcomes(), 0.0, 1.0)?));
                }
            }
            let setting =
                [sigma.to_string(), count.to_string(), format!("{} of {}", noise.0, noise.1)];
            let [usual, small] = &errors;
            let figures = [usual.mean(), usual.max(), small.mean()].map(|it| format!("{it:.3}"));
            table.push([setting, figures].concat());
        }
    }
    println!("The root mean square error of each cell's fate: means of 10 runs.\n");
    print_table(&table);
    Ok(())
}

fn real(data: &Path) -> Result<Vec<(&'static str, Vec<Snapshot>)>> {
    let read = |files: &[String], input: Input| -> Result<Vec<Snapshot>> {
        let paths: Vec<PathBuf> = files.iter().map(|file| data.join(file)).collect();
        let sources: Vec<&dyn Source> = paths.iter().map(|path| path as _).collect();
        Ok(Fitting::default().fit(&sources, &input, &|_| {}, &|_| {})?.model.course.snapshots())
    };
    let by = |column: &str| Input {
        selection: Selection {
            time_column: Some(column.to_owned().into()),
            ..Selection::default()
        },
        ..Input::default()
    };
    let stages = [0, 1, 2, 3, 4].map(|time| format!("embryoid-body/t{time}.npy"));
    let days = [2, 3, 4, 7].map(|day| format!("cite-seq/day{day}.npy"));
    Ok(vec![
        (
            "Embryoid body",
            read(&stages, Input { times: Some("0,1,2,3,4".parse()?), ..Input::default() })?,
        ),
        ("CITE-seq", read(&days, Input { times: Some("2,3,4,7".parse()?), ..Input::default() })?),
        ("EMT", read(&["emt/cells.csv".into()], by("samples"))?),
        (
            "Reprogramming",
            read(&["reprogramming/cells.h5ad".into()], Input { pca: Some(30), ..by("day") })?,
        ),
    ])
}

/// The energy distances to the snapshot `k`: of the small ε, the default, the tuned course, and the pool.
fn distances(snapshots: &[Snapshot], k: usize) -> Result<[f64; 4]> {
    let (others, options) =
        ([&snapshots[..k], &snapshots[k + 1..]].concat(), FitOptions::default());
    let [before, unseen, after] = [k - 1, k, k + 1].map(|k| &snapshots[k]);
    let energy = |cloud: &Cloud| Metric::Energy.between(cloud, &unseen.arriving, 0);
    let predict = |dynamics: Dynamics| -> Result<f64> {
        let (course, _) = Course::fit_with(&others, &dynamics, &options, &|_, _| {})?;
        let draw = |seed| {
            // With a count, paths follow the weighted law.
            let count = Some(before.leaving.points().len());
            let mut paths =
                course.sample(&Sampling { seed, count, ..Sampling::at(&[unseen.time]) })?;
            energy(&paths.positions.remove(0).into())
        };
        Ok((0..SEEDS).map(draw).collect::<Result<Vec<_>>>()?.mean())
    };
    let share = (unseen.time - before.time) / (after.time - before.time);
    let (mut values, mut weights) = (Vec::new(), Vec::new());
    for (cloud, share) in [(&before.arriving, 1.0 - share), (&after.arriving, share)] {
        values.extend(cloud.points().values());
        weights.extend(cloud.weights().iter().map(|weight| share * weight));
    }
    Ok([
        predict(Dynamics { noise: small_epsilon(&others)?, ..Dynamics::default() })?,
        predict(Dynamics::default())?,
        predict(Dynamics::default().tuned(&others, &options, &|_, _| {})?.0)?,
        energy(&Cloud::weighted(Points::new(unseen.arriving.points().dim(), values)?, &weights)?)?,
    ])
}

fn held_out(courses: &[(&str, Vec<Snapshot>)]) -> Result<()> {
    let mut table = vec![header(&["Course", "Small ε", "Default", "Tuned", "Pooled", "Tuning, s"])];
    let mut ratios = [Vec::new(), Vec::new(), Vec::new()];
    for (name, snapshots) in courses {
        let by_time = (1..snapshots.len() - 1).map(|k| Ok(distances(snapshots, k)?.to_vec()));
        let means = means(&by_time.collect::<Result<Vec<_>>>()?);
        let mut row = vec![name.to_string(), format!("{:.3}", means[0])];
        for (ratios, mean) in ratios.iter_mut().zip(&means[1..]) {
            ratios.push(mean / means[0]);
            row.push(format!("{:.2}", mean / means[0]));
        }
        let tune = || Dynamics::default().tuned(snapshots, &FitOptions::default(), &|_, _| {});
        row.push(format!("{:.1}", timed(tune)?.1));
        table.push(row);
    }
    let [usual, tuned, pooled] = ratios.map(|all| format!("{:.2}", all.geometric_mean()));
    table.push(header(&["Geometric mean", "", &usual, &tuned, &pooled, ""]));
    println!(
        "\nThe mean energy distance to held-out snapshots, and its ratios to the first column.\n"
    );
    print_table(&table);
    Ok(())
}

fn main() -> common::Outcome {
    let Options { data, seed } = Options::parse();
    let mut courses = data.as_deref().map(real).transpose()?.unwrap_or_default();
    for (name, simulation) in SIMULATIONS {
        let timed = simulation.times.iter().zip(simulation.snapshots(1000, seed)?);
        courses.push((name, timed.map(|(&time, cloud)| Snapshot::new(time, cloud)).collect()));
    }
    fates(seed)?;
    Ok(held_out(&courses)?)
}
