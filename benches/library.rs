//! Times the library on two files, for benches/peers and benches/gpu to set beside other solvers.

use std::hint::black_box;
use std::path::PathBuf;
use std::time::Instant;

use clap::Parser;
use hermite_bridge::io::{Dataset, Selection};
use hermite_bridge::kernel::{Compute, Kernel};
use hermite_bridge::{
    Class, Device, Error, FitOptions, Method, Points, Problem, Result, Sampling, synthetic,
};

/// Prints the least seconds of a job as JSON. Without files it takes 2,000 points of the Swiss roll
#[derive(Parser)]
struct Options {
    #[arg(num_args = 2)]
    files: Vec<PathBuf>,
    #[arg(long, value_enum, default_value_t = Job::Fit)]
    job: Job,
    #[arg(long, default_value_t = 0.25)]
    epsilon: f64,
    #[arg(long, default_value_t)]
    potential: Class,
    #[arg(long, default_value_t = Device::Cpu)]
    device: Device,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Job {
    Fit,
    Exact,
    Euler,
    /// One kernel sum in f32
    Pass,
}

/// The least of as many runs as fit in a second, and of two at the least.
fn best_time<T>(job: impl Fn() -> Result<T>) -> Result<f64> {
    let mut times: Vec<f64> = Vec::new();
    while times.len() < 2 || times.iter().sum::<f64>() < 1.0 {
        let start = Instant::now();
        black_box(job()?);
        times.push(start.elapsed().as_secs_f64());
    }
    Ok(times.into_iter().fold(f64::INFINITY, f64::min))
}

fn main() -> Result<()> {
    let Options { files, job, epsilon, potential, device, .. } = Options::parse();
    let read =
        |path: &PathBuf| Dataset::read(path, &Selection::default()).map(|dataset| dataset.points);
    let (source, target): (Points, Points) = match &files[..] {
        [source, target] => (read(source)?, read(target)?),
        _ => (synthetic::swiss_roll(2000, 0)?, synthetic::s_curve(2000, 1)?),
    };
    let fit = || {
        Problem::with_epsilon(source.clone(), target.clone(), epsilon)?
            .fit(&FitOptions { device, ..FitOptions::with(potential) })
    };
    let sample = |method: Method| {
        let (bridge, _) = fit()?;
        best_time(|| bridge.sample(&Sampling { method, ..Sampling::default() }))
    };
    let seconds = match job {
        Job::Fit => best_time(fit),
        Job::Exact => sample(Method::Exact),
        Job::Euler => sample(Method::Euler { steps: 100 }),
        Job::Pass => {
            let (kernel, log_weights) = (
                Kernel::new(&source, &target, Compute { accuracy: 1e-3, device }),
                vec![0.0; target.len()],
            );
            best_time(|| kernel.log_sums(&log_weights, epsilon))
        }
    };
    match seconds {
        Err(Error::NotConverged(_)) => println!("null"),
        other => println!("{}", other?),
    }
    Ok(())
}
