use std::path::{Path, PathBuf};

use clap::Args;
use hermite_bridge::io::{Format, Model, OutputFile};
use hermite_bridge::{Class, Cloud, Device, Diffusion, FitOptions, Loss, Problem, Result};

use crate::options::{Hardware, Reader, setting};
use crate::{console, info};

/// Learn the bridge from one cloud of points to another
#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Fit {
    /// The points at the start, one to a row
    source: PathBuf,
    /// The points at the end
    target: PathBuf,
    /// The model file to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// The source's weights: a column's name, or a file of one number per point
    #[arg(long, value_name = "W", conflicts_with = "weight_column")]
    source_weights: Option<PathBuf>,
    /// The target's weights, likewise
    #[arg(long, value_name = "W", conflicts_with = "weight_column")]
    target_weights: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    noise: Noise,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    reader: Reader,
    #[command(flatten)]
    hardware: Hardware,
}

#[derive(Args)]
#[command(next_help_heading = "Noise")]
struct Noise {
    /// The noise's total variance, ε = σ²T [default: chosen from the data]
    #[arg(long, value_name = "E", conflicts_with = "sigma")]
    epsilon: Option<f64>,
    /// The noise's deviation per unit of time
    #[arg(long, value_name = "S")]
    sigma: Option<f64>,
    /// The time T of the target [default: 1]
    #[arg(long, value_name = "T")]
    horizon: Option<f64>,
}

#[derive(Args)]
#[command(next_help_heading = "Fitting")]
pub struct Settings {
    /// The class of potential
    #[arg(long, value_enum, value_name = "CLASS", default_value_t)]
    potential: Class,
    /// The marginal error to reach [default: 0.01, and sinkhorn goes on towards 0.001]
    #[arg(long, value_name = "L1")]
    tolerance: Option<f64>,
    /// The budget after which a fit gives up [default: 10000]
    #[arg(long, value_name = "N")]
    max_iterations: Option<usize>,
    /// The degree of a Hermite class [default: the lowest that meets the tolerance]
    #[arg(long, value_name = "N")]
    degree: Option<usize>,
    /// The loss whose risk is minimised
    #[arg(long, value_enum, default_value_t)]
    loss: Loss,
    /// The B of the hermite class, a bound on Σc² [default: from the fixed point]
    #[arg(long, value_name = "B")]
    coefficient_bound: Option<f64>,
}

impl Settings {
    pub fn options(&self, device: Device) -> FitOptions {
        let Self { potential, tolerance, max_iterations, degree, loss, coefficient_bound } = *self;
        FitOptions { potential, tolerance, max_iterations, degree, loss, coefficient_bound, device }
    }
}

impl Noise {
    fn diffusion(&self, source: &Cloud, target: &Cloud) -> Result<Diffusion> {
        let horizon = self.horizon.unwrap_or(1.0);
        match (self.epsilon, self.sigma) {
            (Some(epsilon), _) => Diffusion::new(epsilon, horizon),
            (_, Some(sigma)) => Diffusion::from_sigma(sigma, horizon),
            _ => Diffusion::new(Problem::default_epsilon(source, target)?, horizon),
        }
    }
}

impl Fit {
    pub fn run(&self) -> Result<()> {
        self.hardware.start()?;
        // A slip such as `-o day4.csv` must not replace a table with a model.
        if self.output.extension().is_some() && Format::of(Some(&self.output)).is_ok() {
            return Err(setting(
                "output",
                "has the extension of a table; name the model like bridge.safetensors",
            ));
        }
        let paths = [self.source.as_path(), self.target.as_path()];
        let weights = [self.source_weights.as_deref(), self.target_weights.as_deref()];
        let inputs: Vec<&Path> = paths.into_iter().chain(weights.into_iter().flatten()).collect();
        let output = OutputFile::create(&self.output, &inputs)?;

        let [source, target] = self.reader.pair(paths, weights)?;
        let (from, to) = (source.cloud()?, target.cloud()?);
        let diffusion = self.noise.diffusion(&from, &to)?;
        let mut model = fit(
            &Problem::with_diffusion(from, to, diffusion)?,
            &self.settings.options(self.hardware.device),
        )?;
        model.columns = source.columns.or(target.columns);
        model.annotations = vec![source.annotations, target.annotations];
        model.save_to(output)?;
        info::print_report(
            &model,
            &[("source columns", source.summary), ("target columns", target.summary)],
            self.json,
        )
    }
}

/// Fits with a progress bar, and warns if the class's best is not good enough.
pub fn fit(problem: &Problem, options: &FitOptions) -> Result<Model> {
    let (bridge, report) = problem
        .fit_with_progress(options, &console::fitting_bar(options.tolerance.unwrap_or(0.001)))?;
    if !report.meets_tolerance() {
        let (error, ratio, tolerance) =
            (report.marginal_error, report.worst_ratio, report.tolerance);
        let message = format!(
            "the best fit in this class has a marginal error of {error:.4} (tolerance {tolerance}) and \
             a worst ratio of {ratio:.3e} (limit 2); --potential sinkhorn fits the target exactly"
        );
        console::tell("warning", &message);
    }
    Ok(Model::new(bridge, report))
}
