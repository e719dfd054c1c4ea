use std::path::PathBuf;

use clap::Args;
use hermite_bridge::course::Quantity;
use hermite_bridge::io::TableWriter;
use hermite_bridge::{Result, Schedule};

use crate::options::{Hardware, Reader, note_other_time};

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
    /// When the paths are at the points [default: the start, or in a course the points' own time]; for the potential, which interval of a course
    #[arg(long, value_name = "T")]
    time: Option<f64>,
    /// For paths that run from the target to the source
    #[arg(long)]
    reverse: bool,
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

impl Eval {
    pub fn run(&self) -> Result<()> {
        self.hardware.start()?;
        let writer = TableWriter::create(self.output.as_deref(), &[&self.model, &self.points])?;
        let model = self.hardware.load(&self.model)?;
        let [Some(data)] = self.reader.for_model([Some(&self.points)], &model)? else {
            unreachable!("one path was given")
        };
        let time = self.time.or_else(|| data.distinct_times().pop().filter(|_| model.is_course));
        if time.is_none() && self.what != Quantity::LogPotential {
            note_other_time(&data, &model, "--time");
        }
        let values =
            model.course.evaluate(self.what, &data.points, time, self.reverse, self.schedule)?;
        let names = if self.what == Quantity::LogPotential {
            vec!["log_potential".into()]
        } else {
            model.column_names()
        };
        writer.finish_with(&names, values.values(), data.annotations.ids.as_deref())
    }
}
