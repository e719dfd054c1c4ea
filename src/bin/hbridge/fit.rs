use std::path::{Path, PathBuf};

use clap::Args;
use hermite_bridge::io::{Model, OutputFile};
use hermite_bridge::{Course, FitOptions, Noise, Problem, Relaxation, Result};

use crate::options::{Hardware, Reader, setting};
use crate::settings::Settings;
use crate::{console, info};

/// Learn the bridge from one cloud of points to another, or through a time course
#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Fit {
    /// The points at the start, one to a row; or a table of several times
    #[arg(value_name = "SOURCE|TABLE")]
    source: PathBuf,
    /// The points at the end
    target: Option<PathBuf>,
    /// The model file to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// The noise's variance over an interval, ε = σ²T [default: chosen from the data]
    #[arg(long, value_name = "E", conflicts_with = "sigma")]
    epsilon: Option<f64>,
    /// The noise's deviation per unit of time
    #[arg(long, value_name = "S")]
    sigma: Option<f64>,
    /// The time T of the target; a course has its own times [default: 1]
    #[arg(long, value_name = "T")]
    horizon: Option<f64>,
    /// Relax the marginals of the source and the target: τ in (0, 1] as in OTT and moscot, 1 being exact
    #[arg(long, value_name = "TAU[,TAU]", value_parser = |text: &str| relaxation(text, ','))]
    unbalanced: Option<Relaxation>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    reader: Reader,
    #[command(flatten)]
    hardware: Hardware,
}

/// One τ for both sides, or two with `separator` between them.
pub fn relaxation(
    text: &str,
    separator: char,
) -> std::result::Result<Relaxation, std::num::ParseFloatError> {
    let (source, target) = text.split_once(separator).unwrap_or((text, text));
    Ok(Relaxation { source: source.parse()?, target: target.parse()? })
}

impl Fit {
    pub fn run(&self) -> Result<()> {
        self.hardware.start()?;
        // A slip such as `-o day4.csv` must not replace data with a model.
        if hermite_bridge::io::holds_points(&self.output) {
            return Err(setting(
                "output",
                "is a file of data, or is named like one; name the model like bridge.safetensors",
            ));
        }
        let files = [Some(self.source.as_path()), self.target.as_deref()];
        let inputs: Vec<&Path> =
            files.into_iter().chain(self.settings.weights()).flatten().collect();
        let output = OutputFile::create(&self.output, &inputs)?;
        let noise =
            self.epsilon.map(Noise::Epsilon).or(self.sigma.map(Noise::Sigma)).unwrap_or_default();
        let (relaxation, options) =
            (self.unbalanced.unwrap_or_default(), self.settings.options(self.hardware.device));

        let (model, preamble) = if let Some(target) = &self.target {
            let [source, target] =
                self.reader.pair([&self.source, target], self.settings.weights())?;
            let problem =
                noise.problem(source.cloud()?, target.cloud()?, self.horizon.unwrap_or(1.0))?;
            let options = options.for_labels([
                (problem.source(), source.annotations.labels.as_deref()),
                (problem.target(), target.annotations.labels.as_deref()),
            ]);
            let (origin, annotations) = (
                self.reader.origin(source.columns.or(target.columns)),
                vec![source.annotations, target.annotations],
            );
            let model =
                Model { origin, annotations, ..fit(&problem.unbalanced(relaxation)?, &options)? };
            (model, vec![("source columns", source.summary), ("target columns", target.summary)])
        } else if self.horizon.is_some() {
            return Err(setting(
                "horizon",
                "does not apply to a time course, whose times are in its table",
            ));
        } else {
            let (snapshots, annotations, table) =
                self.settings.read_course(&self.reader, &self.source)?;
            let options = options.for_labels(snapshots.iter().zip(&annotations).flat_map(
                |(snapshot, own)| {
                    [&snapshot.arriving, &snapshot.leaving]
                        .map(|cloud| (cloud, own.labels.as_deref()))
                },
            ));
            let bar = console::fitting_bar(&options);
            let title =
                |k: usize| format!("time {} to {}: ", snapshots[k].time, snapshots[k + 1].time);
            let (course, reports) =
                Course::fit(&snapshots, noise, relaxation, &options, &|k, progress| {
                    bar(&title(k), progress)
                })?;
            (
                Model {
                    origin: self.reader.origin(table.columns),
                    annotations,
                    ..Model::of_course(course, reports)
                },
                vec![("columns", table.summary)],
            )
        };
        model.save_to(output)?;
        model.warnings().iter().for_each(|warning| console::tell("warning", warning));
        // A report after the model's bytes would spoil them.
        if OutputFile::is_standard_output(&self.output) {
            return Ok(());
        }
        info::print_report(&model, &preamble, self.json)
    }
}

/// Fits with a progress bar.
pub fn fit(problem: &Problem, options: &FitOptions) -> Result<Model> {
    let bar = console::fitting_bar(options);
    let (bridge, report) = problem.fit_with_progress(options, &|progress| bar("", progress))?;
    Ok(Model::new(bridge, report))
}
