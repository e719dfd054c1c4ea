use std::path::PathBuf;

use clap::Args;
use hermite_bridge::io::{Source, TableWriter};
use hermite_bridge::workflow::{Drawing, Integrator};
use hermite_bridge::{Result, Schedule};

use crate::console;
use crate::options::{Hardware, Interpolating, Reader, choice, files_read};

/// Draw paths from a bridge or a time course
#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Sample {
    /// A model from `hbridge fit`
    model: PathBuf,
    /// The .csv, .tsv or .npy file to write [default: CSV on standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// The times at which to record each path [default: the far end]
    #[arg(long, value_name = "T1,T2,…", value_delimiter = ',', allow_hyphen_values = true)]
    time: Vec<String>,
    /// Starting points, one path per row [default: the fitted source]
    #[arg(long, value_name = "POINTS")]
    from: Option<PathBuf>,
    /// When paths start, to follow their lineages unbroken [default: the time of --from, or the snapshot before the first time]
    #[arg(long, value_name = "T")]
    from_time: Option<String>,
    /// The number of paths [default: one per starting point]
    #[arg(short = 'n', long)]
    count: Option<usize>,
    /// Start from the target, at the last time; times keep their forward meaning
    #[arg(long)]
    reverse: bool,
    /// Fresh points to end on, in place of the target; the bridge to them is solved anew
    #[arg(long, value_name = "POINTS")]
    reference: Option<PathBuf>,
    /// Add a column with the ID or the row of the point that each path ends on
    #[arg(long)]
    ends: bool,
    /// The sampler
    #[arg(long, value_parser = choice::<Integrator>(), default_value_t)]
    method: Integrator,
    /// Euler steps over each interval [default: 100]
    #[arg(long, value_name = "K")]
    steps: Option<usize>,
    /// How the noise is spread over time
    #[arg(long, value_parser = choice::<Schedule>(), default_value_t)]
    schedule: Schedule,
    #[command(flatten)]
    paths: Interpolating,
    /// The seed of the random draws
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    reader: Reader,
    #[command(flatten)]
    hardware: Hardware,
}

impl Sample {
    pub fn run(&self) -> Result<()> {
        self.hardware.start()?;
        let input = self.reader.input()?;
        let files =
            files_read(self.from.iter().chain(&self.reference).chain([&self.model]), &input);
        let writer = TableWriter::create(self.output.as_deref(), &files)?;
        let model = self.hardware.load(&self.model)?;
        let drawing = Drawing {
            times: self.time.clone(),
            starts: self.from.as_ref().map(|file| file as &dyn Source),
            start_time: self.from_time.clone(),
            reference: self.reference.as_ref().map(|file| file as &dyn Source),
            count: self.count,
            reverse: self.reverse,
            method: self.method,
            steps: self.steps,
            schedule: self.schedule,
            interpolation: self.paths.interpolation,
            smooth: self.paths.smooth,
            seed: self.seed,
        };
        let samples = drawing.prepare(&model, &input, &console::note)?;
        // A bar would cut into rows that go to the same terminal.
        let has_bar = !console::is_for_people(self.output.as_deref());
        let bar = has_bar.then(|| console::counting_bar(samples.sampler.count(), "paths"));
        samples.write(writer, self.ends, &|done| {
            bar.iter().for_each(|bar| bar.set_position(done as u64))
        })
    }
}
