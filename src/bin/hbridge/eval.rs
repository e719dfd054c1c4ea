use std::path::PathBuf;

use clap::{Args, ValueEnum};
use hermite_bridge::io::TableWriter;
use hermite_bridge::{Result, Schedule};

use crate::options::{Hardware, Reader, setting};

/// Evaluate a bridge's potential, drift or mean endpoint at given points
#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Eval {
    /// A model from `hbridge fit`
    model: PathBuf,
    /// Where to evaluate, one point to a row
    points: PathBuf,
    /// What to evaluate
    #[arg(long, value_enum)]
    what: Quantity,
    /// The time at which the paths are at the points [default: the start]
    #[arg(long, value_name = "T")]
    time: Option<f64>,
    /// How the noise is spread over time
    #[arg(long, value_enum, default_value_t)]
    schedule: Schedule,
    /// The .csv, .tsv or .npy file to write [default: CSV on standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    reader: Reader,
    #[command(flatten)]
    hardware: Hardware,
}

#[derive(Clone, Copy, ValueEnum)]
enum Quantity {
    /// log g, scaled so that the mean of 1/g over the fitted target is 1
    LogPotential,
    /// The mean velocity of a path at the point
    Drift,
    /// The mean endpoint of a path at the point
    Destination,
}

impl Eval {
    pub fn run(&self) -> Result<()> {
        self.hardware.start()?;
        let writer = TableWriter::create(self.output.as_deref(), &[&self.model, &self.points])?;
        let model = self.hardware.load(&self.model)?;
        let [Some(data)] = self.reader.for_model([Some(&self.points)], &model)? else {
            unreachable!("one path was given")
        };
        let (bridge, points, time) = (&model.bridge, &data.points, self.time.unwrap_or(0.0));
        let (names, values) = match self.what {
            Quantity::LogPotential if self.time.is_some() => {
                return Err(setting("time", "the potential does not depend on time"));
            }
            Quantity::LogPotential => (vec!["log_potential".into()], bridge.log_potential(points)?),
            Quantity::Drift => {
                (model.column_names(), bridge.drift(points, time, self.schedule)?.into_values())
            }
            Quantity::Destination => (
                model.column_names(),
                bridge.destination(points, time, self.schedule)?.into_values(),
            ),
        };
        writer.finish_with(&names, &values, data.annotations.ids.as_deref())
    }
}
