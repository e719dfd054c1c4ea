//! What the paper's three experiments share.

use std::time::Instant;

use hermite_bridge::plot::brief;
use hermite_bridge::{Bridge, Class, FitOptions, Problem, Result, Training};
use statrs::statistics::Statistics;

pub const SEEDS: u64 = 5;
pub const CLASSES: [Class; 4] = [Class::Hermite, Class::LogHermite, Class::Mlp, Class::Sinkhorn];

/// What a call returns, and the seconds that it took.
pub fn timed<T>(call: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    Ok((call()?, start.elapsed().as_secs_f64()))
}

/// The bridge, its marginal error and the seconds taken.
pub fn fit(
    problem: &Problem,
    class: Class,
    degree: Option<usize>,
    seed: u64,
) -> Result<(Bridge, f64, f64)> {
    let training = (class == Class::Mlp).then_some(Training { seed, ..Training::default() });
    let ((bridge, report), seconds) =
        timed(|| problem.fit(&FitOptions { training, degree, ..FitOptions::with(class) }))?;
    Ok((bridge, report.marginal_error, seconds))
}

/// The mean over seeds of each measurement.
pub fn means(runs: &[Vec<f64>]) -> Vec<f64> {
    (0..runs[0].len()).map(|k| runs.iter().map(|run| run[k]).mean()).collect()
}

/// A table's row. From the column `first_error` on, the deviation over seeds is given too.
pub fn row(name: impl ToString, runs: &[Vec<f64>], first_error: usize) -> Vec<String> {
    let cell = |(k, mean): (usize, f64)| match k < first_error {
        true => brief(format!("{mean:.1e}").parse().unwrap_or(mean)),
        false => format!("{mean:.3} ± {:.3}", runs.iter().map(|run| run[k]).std_dev()),
    };
    [name.to_string()].into_iter().chain(means(runs).into_iter().enumerate().map(cell)).collect()
}

pub fn header(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}
