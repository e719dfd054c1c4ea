use std::path::PathBuf;

use clap::Args;
use hermite_bridge::course::Quantity;
use hermite_bridge::io::TableWriter;
use hermite_bridge::{Result, Schedule, workflow};

use crate::console;
use crate::options::{Hardware, Reader, choice, files_read};

/// Evaluate a bridge's potential, drift or mean endpoint at given points
#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Eval {
    /// A model from `hbridge fit`
    model: PathBuf,
    /// Where to evaluate, one point to a row
    points: PathBuf,
    /// What to evaluate
    #[arg(long, value_parser = choice::<Quantity>())]
    what: Quantity,
    /// When the paths are at the points [default: the start, or in a course the points' own time]; for the potential, which interval of a course
    #[arg(long, value_name = "T")]
    time: Option<String>,
    /// For paths that run from the target to the source
    #[arg(long)]
    reverse: bool,
    /// How the noise is spread over time
    #[arg(long, value_parser = choice::<Schedule>(), default_value_t)]
    schedule: Schedule,
    /// The .csv, .tsv or .npy file to write [default: CSV on standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    reader: Reader,
    #[command(flatten)]
    hardware: Hardware,
}

impl Eval {
    pub fn run(&self) -> Result<()> {
        self.hardware.start()?;
        let input = self.reader.input()?;
        let writer = TableWriter::create(
            self.output.as_deref(),
            &files_read([&self.model, &self.points], &input),
        )?;
        let (model, what) = (self.hardware.load(&self.model)?, (self.what, self.schedule));
        let time = self.time.as_deref();
        writer.finish(&workflow::evaluate(
            &model,
            what,
            (&self.points, &input),
            time,
            self.reverse,
            &console::note,
        )?)
    }
}
