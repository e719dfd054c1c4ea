//! The Hermite density beside the plug-in and the mixture, where the end law is no mixture of a few Gaussians.

mod common;

use clap::Parser;
use common::Output;
use common::experiment::timed;
use common::terminal::print_table;
use hermite_bridge::plot::{Axis, Chart, Series};
use hermite_bridge::synthetic::{self, LogFactor, SmoothBridge};
use hermite_bridge::{Bridge, Class, FitOptions, Model, Points, Problem, Result, Schedule};
use statrs::statistics::Statistics;

/// The drift's error, the coverage of its 95% intervals and the fit's time, on problems whose bridge is known
#[derive(Parser)]
struct Options {
    /// The points of each cloud
    #[arg(long, default_value_t = 2000)]
    points: usize,
    /// The samples of each problem
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..))]
    runs: u64,
    /// ε
    #[arg(long, default_value_t = 0.5)]
    epsilon: f64,
    /// Also time the fits of a million points, which takes a minute
    #[arg(long)]
    million: bool,
    /// The seed of the random draws
    #[arg(long, default_value_t = 0)]
    seed: u32,
    #[command(flatten)]
    output: Output,
}

const CLASSES: [Class; 3] = [Class::HermiteDensity, Class::Sinkhorn, Class::Mixture];
/// End laws that take high degrees.
const HARDER: [(&str, &[LogFactor]); 2] = [
    ("A ring", &[LogFactor::Plane(|u, v| -(u.hypot(v) - 1.6).powi(2) / 0.4)]),
    ("A wave", &[LogFactor::Plane(|u, v| -u * u / 5.0 - (v - (1.3 * u).sin()).powi(2) / 0.6)]),
];
const TIMES: [f64; 2] = [0.0, 0.9];
/// The fresh paths at whose positions the drift is compared.
const PATHS: usize = 300;
const CONSTANT: Schedule = Schedule::Constant;

fn main() -> std::process::ExitCode {
    common::run(|| example(Options::parse()))
}

fn fit(problem: &Problem, class: Class) -> Result<(Bridge, f64)> {
    timed(|| Ok(problem.fit(&FitOptions::with(class))?.0))
}

fn gaps(found: &Points, truth: &Points) -> Vec<f64> {
    found.values().iter().zip(truth.values()).map(|(a, b)| (a - b).abs()).collect()
}

/// The ratios of one run, and the coverage at each time.
fn run(known: &SmoothBridge, points: usize, seed: u64) -> Result<([f64; 4], [f64; 2])> {
    let problem = known.problem([points; 2], seed)?;
    let fits = CLASSES.iter().map(|&class| fit(&problem, class)).collect::<Result<Vec<_>>>()?;
    let (mut errors, mut coverage) = ([[0.0; 3]; 2], [0.0; 2]);
    for (k, time) in TIMES.into_iter().enumerate() {
        let places = known.positions(PATHS, time, seed)?;
        let truth = known.drift(&places, time);
        let gaps_of =
            |bridge: &Bridge| bridge.drift(&places, time, CONSTANT).map(|it| gaps(&it, &truth));
        for (error, (bridge, _)) in errors[k].iter_mut().zip(&fits) {
            *error = gaps_of(bridge)?.quadratic_mean();
        }
        let (own, bands) = (gaps_of(&fits[0].0)?, fits[0].0.drift_errors(&places, time, CONSTANT)?);
        coverage[k] =
            own.iter().zip(bands.values()).map(|(gap, it)| f64::from(*gap < 1.96 * it)).mean();
    }
    let [early, late] = errors;
    Ok((
        [early[0] / early[1], late[0] / late[1], late[0] / late[2], fits[0].1 / fits[2].1],
        coverage,
    ))
}

/// The drift at t = 0.9 along each axis, on the line through the middle of the paths.
fn picture(known: &SmoothBridge, points: usize, seed: u64) -> Result<Vec<Chart>> {
    let (problem, time) = (known.problem([points; 2], seed)?, TIMES[1]);
    let [density, plug_in] = [0, 1].map(|k| fit(&problem, CLASSES[k]).map(|it| it.0));
    let (density, plug_in, paths) = (density?, plug_in?, known.positions(points, time, seed)?);
    let chart = |axis: usize| {
        let (middle, deviation) = (paths.centroid(), paths.rows().map(|row| row[axis]).std_dev());
        let places =
            Vec::from_iter((-60..=60).map(|k| middle[axis] + deviation * f64::from(k) / 30.0));
        let rows = places.iter().map(|&x| if axis == 0 { [x, middle[1]] } else { [middle[0], x] });
        let line = Points::from_rows(&rows.collect::<Vec<_>>())?;
        let (own, errors) =
            (density.drift(&line, time, CONSTANT)?, density.drift_errors(&line, time, CONSTANT)?);
        let series = |label: &str, values: &Points, errors_added: f64| {
            let value = |i: usize| values.row(i)[axis] + errors_added * errors.row(i)[axis];
            let points = places.iter().enumerate().map(|(i, &x)| (x, value(i))).collect();
            Series { label: label.into(), points, dashed: errors_added != 0.0 }
        };
        Ok(Chart {
            title: format!("The drift at t = {time}, along x{}", axis + 1),
            x: Axis::linear(&format!("x{}", axis + 1)),
            y: Axis::linear("drift"),
            series: vec![
                series("hermite-density", &own, 0.0),
                series("its 95% band", &own, -1.96),
                series("its 95% band", &own, 1.96),
                series("sinkhorn", &plug_in.drift(&line, time, CONSTANT)?, 0.0),
                series("the truth", &known.drift(&line, time), 0.0),
            ],
        })
    };
    (0..2).map(chart).collect()
}

/// From a normal cloud to a bent one.
fn million() -> Result<()> {
    let bent = synthetic::normal(1_000_000, 2, 1)?;
    let bent = bent.rows().flat_map(|y| [y[0], 0.5 * y[1] + 0.4 * y[0] * y[0]]).collect();
    let problem =
        Problem::with_epsilon(synthetic::normal(1_000_000, 2, 0)?, Points::new(2, bent)?, 0.1)?;
    let ((bridge, report), own) = timed(|| problem.fit(&FitOptions::with(Class::HermiteDensity)))?;
    let bytes = Model::new(bridge, report).without_points()?.to_bytes()?.len();
    let other = fit(&problem, Class::Mixture)?.1;
    println!(
        "A million points take {own:.1} s, {:.2} of the mixture's time. Without them the model has {bytes} bytes.",
        own / other
    );
    Ok(())
}

fn example(options: Options) -> common::Outcome {
    let header = [
        "",
        "t = 0, over sinkhorn",
        "t = 0.9, over sinkhorn",
        "over mixture",
        "time, over mixture",
        "covered at 0",
        "at 0.9",
    ];
    let (mut rows, first) =
        (vec![header.map(String::from).to_vec()], u64::from(options.seed) << 32);
    for (k, (name, factors)) in (0..).zip(SmoothBridge::EXAMPLES.into_iter().chain(HARDER)) {
        let one =
            |seed| run(&SmoothBridge::new(factors, options.epsilon, seed)?, options.points, seed);
        let runs = (0..options.runs)
            .map(|seed| one(first + (k << 24) + seed))
            .collect::<Result<Vec<_>>>()?;
        let ratios =
            (0..4).map(|k| format!("{:.2}", runs.iter().map(|it| it.0[k]).geometric_mean()));
        let coverage =
            (0..2).map(|k| format!("{:.0}%", 100.0 * runs.iter().map(|it| it.1[k]).mean()));
        rows.push([name.into()].into_iter().chain(ratios).chain(coverage).collect());
    }
    println!(
        "The root mean square error of the drift, as geometric means of {} runs.\n",
        options.runs
    );
    print_table(&rows);
    let known = SmoothBridge::new(SmoothBridge::EXAMPLES[3].1, options.epsilon, first)?;
    options.output.save_charts("hermite_density", &picture(&known, options.points, first)?, 2)?;
    Ok(if options.million { million() } else { Ok(()) }?)
}
