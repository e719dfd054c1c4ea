use std::path::{Path, PathBuf};

use clap::Args;

use super::options::{Hardware, Reader, files_read, sources};
use super::settings::Settings;
use super::{console, info};
use crate::io::OutputFile;
use crate::workflow::{self, Fitted};
use crate::{Relaxation, Result};

/// Learn the bridge from one cloud of points to another, or through a time course
#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Fit {
    /// A source and a target; a table or an array of several times; or a file for each time
    #[arg(value_name = "POINTS", required = true)]
    files: Vec<PathBuf>,
    /// The model file to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// The noise's variance over an interval, ε = σ²T; in a course, one for all intervals or one for each [default: chosen from the data]
    #[arg(long, value_name = "E0,E1,…", value_delimiter = ',', conflicts_with = "sigma")]
    epsilon: Vec<f64>,
    /// The noise's deviation per unit of time
    #[arg(long, value_name = "S")]
    sigma: Option<f64>,
    /// The time T of the target; a course has its own times [default: 1]
    #[arg(long, value_name = "T")]
    horizon: Option<f64>,
    /// Relax the marginals of the source and the target: τ in (0, 1] as in OTT and moscot, 1 being exact
    #[arg(long, value_name = "TAU[,TAU]", value_parser = |text: &str| relaxation(text, ','))]
    unbalanced: Option<Relaxation>,
    /// With mixture or hermite-density: save no point, ID or label. Sampling then needs --from
    #[arg(long)]
    without_points: bool,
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
    pub fn run(self) -> Result<()> {
        self.hardware.start()?;
        let input = self.settings.input(&self.reader)?;
        let mut inputs = files_read(&self.files, &input);
        inputs.extend(self.settings.process.as_deref().map(Path::new));
        let output = workflow::model_output(&self.output, &inputs)?;
        let mut settings = self.settings;
        settings.epsilon.extend(self.epsilon);
        settings.sigma.extend(self.sigma);
        settings.unbalanced.extend(self.unbalanced);
        (settings.horizon, settings.without_points) = (self.horizon, self.without_points);
        settings.device = self.hardware.device;
        let fitting = settings.fitting()?;
        let Fitted { model, summaries } = fitting.fit(
            &sources(&self.files),
            &input,
            &console::note,
            &console::fitting_bar(&fitting.options),
        )?;
        let model = model.with_transport_costs()?;
        model.save_to(output)?;
        console::warn(&model);
        // A report after the model's bytes would spoil them.
        if OutputFile::is_standard_output(&self.output) {
            return Ok(());
        }
        info::print_report(&model, &summaries, self.json)
    }
}
