use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use hermite_bridge::io::{Annotations, Dataset, TableWriter};
use hermite_bridge::{Method, Result, Sampler, Sampling, Schedule};

use crate::console;
use crate::options::{Hardware, Reader, note_other_time, setting};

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
    time: Vec<f64>,
    /// Starting points, one path per row [default: the fitted source]
    #[arg(long, value_name = "POINTS")]
    from: Option<PathBuf>,
    /// When paths start, to follow their lineages unbroken; --from needs it in a course [default: at the snapshot before the first time]
    #[arg(long, value_name = "T")]
    from_time: Option<f64>,
    /// The number of paths [default: one per starting point]
    #[arg(short = 'n', long)]
    count: Option<usize>,
    /// Start from the target, at the last time; times keep their forward meaning
    #[arg(long)]
    reverse: bool,
    /// Fresh points to end on, in place of the target; the bridge to them is solved anew
    #[arg(long, value_name = "POINTS")]
    reference: Option<PathBuf>,
    /// The sampler; either way a path ends on a point of the target, or of the reference
    #[arg(long, value_enum, default_value_t = Kind::Exact)]
    method: Kind,
    /// Euler steps over each interval [default: 100]
    #[arg(long, value_name = "K")]
    steps: Option<usize>,
    /// How the noise is spread over time
    #[arg(long, value_enum, default_value_t)]
    schedule: Schedule,
    /// In a course, bend paths through all snapshots with a spline
    #[arg(long)]
    smooth: bool,
    /// The seed of the random draws
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    reader: Reader,
    #[command(flatten)]
    hardware: Hardware,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    /// Draw the endpoint, then a Brownian bridge: no time step and no bias
    Exact,
    /// Euler–Maruyama along the drift: the paper's Algorithm 2
    Euler,
}

impl Sample {
    pub fn run(&self) -> Result<()> {
        self.hardware.start()?;
        let method = match (self.method, self.steps) {
            (Kind::Euler, steps) => Method::Euler { steps: steps.unwrap_or(Method::DEFAULT_STEPS) },
            (Kind::Exact, None) => Method::Exact,
            (Kind::Exact, Some(_)) => {
                return Err(setting(
                    "steps",
                    "needs --method euler; the exact sampler takes no steps",
                ));
            }
        };
        let files = [self.from.as_deref(), self.reference.as_deref()];
        let inputs: Vec<&Path> =
            files.into_iter().flatten().chain([self.model.as_path()]).collect();
        let writer = TableWriter::create(self.output.as_deref(), &inputs)?;
        let model = self.hardware.load(&self.model)?;
        let [from, reference] = self.reader.for_model(files, &model)?;
        if let (Some(from), None, false) = (&from, self.from_time, model.is_course) {
            note_other_time(from, &model, "--from-time");
        }
        let sampler = model.course.sampler(&Sampling {
            times: self.time.clone(),
            starts: from.as_ref().map(Dataset::cloud).transpose()?,
            start_time: self.from_time,
            smooth: self.smooth,
            count: self.count,
            reverse: self.reverse,
            reference: reference.as_ref().map(Dataset::cloud).transpose()?,
            method,
            schedule: self.schedule,
            seed: self.seed,
        })?;
        if let Some(note) = sampler.note() {
            console::tell("note", &note);
        }
        let annotations = from
            .as_ref()
            .map_or(&model.annotations[..], |from| std::slice::from_ref(&from.annotations));
        write_paths(writer, &sampler, &model.column_names(), annotations)
    }
}

/// Writes the columns `path`, `time`, the start's `id` if there is one, and the coordinates.
pub fn write_paths(
    mut writer: TableWriter,
    sampler: &Sampler,
    columns: &[String],
    annotations: &[Annotations],
) -> Result<()> {
    let start = sampler.start_snapshot().unwrap_or(0);
    let ids = annotations[start].ids.as_ref();
    let labels = &["path", "time", "id"][..2 + usize::from(ids.is_some())];
    let times: Vec<String> = sampler.times().iter().map(f64::to_string).collect();
    writer.begin(labels, columns, times.len(), sampler.count())?;
    let (bar, mut first) = (console::counting_bar(sampler.count(), "paths"), 0);
    for paths in sampler.batches() {
        let paths = paths?;
        bar.suspend(|| {
            writer.write(&paths.positions, |path, time| {
                let (number, snapshot, row) = match sampler.birth_at(&paths, path, time) {
                    Some(birth) => {
                        (path + birth.snapshot * sampler.count(), birth.snapshot, birth.row)
                    }
                    None => (path, start, paths.starts[path - first]),
                };
                let id = ids.map(|_| annotations[snapshot].id_or_row(row));
                [number.to_string(), times[time].clone()].into_iter().chain(id).collect()
            })
        })?;
        first += paths.starts.len();
        bar.set_position(first as u64);
    }
    writer.commit()
}
