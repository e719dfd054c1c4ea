use std::path::PathBuf;

use clap::Args;
use serde::Deserialize;

use super::console;
use super::options::{Interpolating, Job, Reader, choice, files_read, word};
use crate::io::Source;
use crate::workflow::{Drawing, EndLaw, Integrator};
use crate::{Result, Schedule};

/// Draw paths from a bridge or a time course
#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Sample {
    /// Starting points, one path per row [default: the fitted source]
    #[arg(long, value_name = "POINTS")]
    from: Option<PathBuf>,
    /// Fresh points to end on, in place of the target; the bridge to them is solved anew
    #[arg(long, value_name = "POINTS")]
    reference: Option<PathBuf>,
    /// Add a column with the ID or the row of the point that each path ends on
    #[arg(long)]
    ends: bool,
    #[command(flatten)]
    options: PathOptions,
    #[command(flatten)]
    job: Job,
    #[command(flatten)]
    reader: Reader,
}

/// Which paths to draw, as the command line or Python's keyword arguments give it.
#[derive(Args, Default, Deserialize)]
#[serde(default)]
pub struct PathOptions {
    /// The times at which to record each path [default: the far end]
    #[arg(long, value_name = "T1,T2,…", value_delimiter = ',', allow_hyphen_values = true)]
    time: Vec<String>,
    /// When paths start, to follow their lineages unbroken [default: the time of --from, or the snapshot before the first time]
    #[arg(long, value_name = "T")]
    from_time: Option<String>,
    /// Where paths from starts that are not fitted points end
    #[arg(long, value_parser = choice::<EndLaw>(), default_value_t)]
    #[serde(deserialize_with = "word")]
    end_law: EndLaw,
    /// The number of paths [default: one per starting point]
    #[arg(short = 'n', long)]
    #[serde(rename = "n")]
    count: Option<usize>,
    /// Start from the target, at the last time; times keep their forward meaning
    #[arg(long)]
    reverse: bool,
    /// The sampler
    #[arg(long, value_parser = choice::<Integrator>(), default_value_t)]
    #[serde(deserialize_with = "word")]
    method: Integrator,
    /// Euler steps over each interval [default: 100]
    #[arg(long, value_name = "K")]
    steps: Option<usize>,
    /// How the noise is spread over time
    #[arg(long, value_parser = choice::<Schedule>(), default_value_t)]
    #[serde(deserialize_with = "word")]
    schedule: Schedule,
    #[command(flatten)]
    paths: Interpolating,
    /// The seed of the random draws
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
}

impl PathOptions {
    /// With any tables to start from, and to end on.
    pub fn drawing<'a>(
        &self,
        starts: Option<&'a dyn Source>,
        reference: Option<&'a dyn Source>,
    ) -> Result<Drawing<'a>> {
        let Self { end_law, count, reverse, method, steps, schedule, seed, .. } = *self;
        let (times, start_time, interpolation) =
            (self.time.clone(), self.from_time.clone(), self.paths.chosen()?);
        Ok(Drawing {
            times,
            starts,
            start_time,
            reference,
            end_law,
            count,
            reverse,
            method,
            steps,
            schedule,
            interpolation,
            seed,
        })
    }
}

impl Sample {
    pub fn run(&self) -> Result<()> {
        let input = self.reader.input()?;
        let (writer, model) =
            self.job.open(files_read(self.from.iter().chain(&self.reference), &input))?;
        let [starts, reference] =
            [&self.from, &self.reference].map(|file| file.as_ref().map(|it| it as &dyn Source));
        let drawing = self.options.drawing(starts, reference)?;
        let drawing = if self.ends { drawing.with_ends(&model) } else { drawing };
        let samples = drawing.prepare(&model, &input, &console::note)?;
        if samples.are_weighted() && !writer.is_text() {
            console::tell(
                "note",
                "an array lacks the weights of these paths; for their law, pass --count, or write a table",
            );
        }
        // A bar would cut into rows that go to the same terminal.
        let has_bar = !console::is_for_people(self.job.output.as_deref());
        let bar = has_bar.then(|| console::counting_bar(samples.count(), "paths"));
        samples.write(writer, self.ends, &|done| {
            bar.iter().for_each(|bar| bar.set_position(done as u64))
        })
    }
}
