use std::path::PathBuf;

use clap::Args;

use super::console;
use super::options::{Job, Reader, choice, files_read};
use crate::course::Quantity;
use crate::workflow::{EndLaw, Evaluation, evaluate};
use crate::{Result, Schedule};

/// Evaluate a bridge's potential, drift or mean endpoint at given points
#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Eval {
    /// Where to evaluate, one point to a row
    #[arg(index = 2)]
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
    /// For the destination: where paths from points that were not fitted end
    #[arg(long, value_parser = choice::<EndLaw>(), default_value_t)]
    end_law: EndLaw,
    /// With hermite-density: give the standard errors in place of the values
    #[arg(long)]
    standard_error: bool,
    #[command(flatten)]
    job: Job,
    #[command(flatten)]
    reader: Reader,
}

impl Eval {
    pub fn run(&self) -> Result<()> {
        let input = self.reader.input()?;
        let (writer, model) = self.job.open(files_read([&self.points], &input))?;
        let Self { what, reverse, schedule, end_law, standard_error, .. } = *self;
        let (evaluation, time) =
            (Evaluation { what, schedule, end_law, standard_error }, self.time.as_deref());
        writer.finish(&evaluate(
            &model,
            evaluation,
            (&self.points, &input),
            time,
            reverse,
            &console::note,
        )?)
    }
}
