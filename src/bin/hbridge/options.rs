//! Options that several commands share.

use std::path::Path;

use clap::Args;
use clap::builder::BoolishValueParser;
use hermite_bridge::io::{Dataset, Model, Origin, Selection, Weights, list};
use hermite_bridge::{Device, Error, Result};

use crate::console;

#[derive(Args)]
#[command(next_help_heading = "Hardware")]
pub struct Hardware {
    /// Worker threads; they never change a result [default: all cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Where the kernel sums run
    #[arg(long, value_enum, default_value_t)]
    pub device: Device,
}

impl Hardware {
    /// A model whose sums run on the chosen device.
    pub fn load(&self, path: &Path) -> Result<Model> {
        Ok(Model::load(path)?.on(self.device))
    }

    /// Starts the threads, and refuses a device that is not there before any work is done.
    pub fn start(&self) -> Result<()> {
        self.start_threads()?;
        self.device.run(|| Ok(()))
    }

    /// For a command that has no kernel sums to put on a GPU.
    pub fn start_on_cpu(&self) -> Result<()> {
        if self.device == Device::Cuda {
            return Err(setting("device", "this command runs on the CPU only"));
        }
        self.start_threads()
    }

    fn start_threads(&self) -> Result<()> {
        let Some(threads) = self.threads else { return Ok(()) };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global();
        pool.map_err(|cause| setting("threads", cause))
    }
}

#[derive(Args)]
#[command(next_help_heading = "Reading points")]
pub struct Reader {
    /// The coordinates, by name, or by position from 1 in a file without names
    #[arg(long, value_name = "A,B,…", value_delimiter = ',')]
    columns: Option<Vec<String>>,
    /// The column of IDs [default: `id`, or else the first text column of distinct cells]
    #[arg(long, value_name = "NAME")]
    id_column: Option<String>,
    /// The column of labels, such as cell types
    #[arg(long, value_name = "NAME")]
    label_column: Option<String>,
    /// The column of weights
    #[arg(long, value_name = "NAME")]
    weight_column: Option<String>,
    /// The column of times, or `none` to pool them [default: `time`, if there is one]
    #[arg(long, value_name = "NAME")]
    time_column: Option<String>,
    /// The time to pick from a file that holds several; for two files, one time or two
    #[arg(long, value_name = "T", value_delimiter = ',', allow_hyphen_values = true)]
    at_time: Vec<f64>,
    /// In an .h5ad file, an obsm entry or X [default: X_pca]; in an .npz archive, the array
    #[arg(long, value_name = "KEY")]
    embedding: Option<String>,
    /// Whether a text table has a header, where that is in doubt
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    header: Option<bool>,
}

impl Reader {
    /// What a model should remember of how its points were read.
    pub fn origin(&self, columns: Option<Vec<String>>) -> Origin {
        Origin { columns, embedding: self.embedding.clone(), time_column: self.time_column.clone() }
    }

    pub fn picks_a_time(&self) -> bool {
        !self.at_time.is_empty()
    }

    /// Columns that hold either side's `weights` are coordinates of neither.
    pub fn selection(&self, weights: &[Option<&Path>]) -> Selection {
        Selection {
            columns: self.columns.clone(),
            expected: Origin::default(),
            ignored: weights.iter().flatten().map(|name| name.display().to_string()).collect(),
            id_column: self.id_column.clone(),
            label_column: self.label_column.clone(),
            weights: self.weight_column.clone().map(Weights::Column),
            time_column: self.time_column.clone(),
            embedding: self.embedding.clone(),
            header: self.header,
        }
    }

    /// One snapshot from each file, with `--at-time` shared out among them.
    fn snapshots(&self, files: &[(&Path, Selection)]) -> Result<Vec<Dataset>> {
        if self.at_time.len() > files.len() {
            return Err(setting("at-time", "gives more times than there are files of points"));
        }
        let snapshot = |(k, (path, selection)): (usize, &(&Path, Selection))| {
            read(path, selection)?.snapshot(self.at_time.get(k).or(self.at_time.first()).copied())
        };
        let datasets: Vec<Dataset> =
            files.iter().enumerate().map(snapshot).collect::<Result<_>>()?;
        match self
            .at_time
            .iter()
            .find(|&&time| !datasets.iter().any(|data| data.distinct_times() == [time]))
        {
            Some(time) => Err(setting("at-time", format!("no file has points at time {time}"))),
            None => Ok(datasets),
        }
    }

    /// Two clouds, with the coordinates of the second in the order of the first's.
    pub fn pair(&self, paths: [&Path; 2], weights: [Option<&Path>; 2]) -> Result<[Dataset; 2]> {
        let file = |k: usize| {
            let mut selection = self.selection(&weights);
            selection.weights =
                weights[k].map(|name| Weights::ColumnOrFile(name.into())).or(selection.weights);
            (paths[k], selection)
        };
        let mut datasets = self.snapshots(&[file(0), file(1)])?;
        let (mut second, first) = (datasets.remove(1), datasets.remove(0));
        second.align(
            first.columns.as_deref(),
            first.points.dim(),
            &paths[0].display().to_string(),
        )?;
        Ok([first, second])
    }

    /// The points of each path that is given, with their coordinates in the order of the model's.
    pub fn for_model<const N: usize>(
        &self,
        paths: [Option<&Path>; N],
        model: &Model,
    ) -> Result<[Option<Dataset>; N]> {
        let selection = Selection { expected: model.origin.clone(), ..self.selection(&[]) };
        let files: Vec<_> = paths.iter().flatten().map(|&path| (path, selection.clone())).collect();
        let mut datasets = self.snapshots(&files)?;
        for dataset in &mut datasets {
            if let (Some(line), None) = (dataset.empty_rows.first(), &dataset.annotations.ids) {
                let reason = "is empty, so without IDs the results would not line up with the rows; remove it";
                return Err(Error::Input(format!(
                    "{}: row {line} {reason}",
                    dataset.path.display()
                )));
            }
            dataset.align(model.origin.columns.as_deref(), model.course.dim(), "the model")?;
        }
        let mut datasets = datasets.into_iter();
        Ok(paths.map(|path| path.and_then(|_| datasets.next())))
    }
}

/// Reads a file, and tells of any rows that held nothing.
pub fn read(path: &Path, selection: &Selection) -> Result<Dataset> {
    let dataset = Dataset::read(path, selection)?;
    if !dataset.empty_rows.is_empty() {
        console::tell(
            "note",
            &format!("{}: skipped the empty rows {}", path.display(), list(&dataset.empty_rows)),
        );
    }
    Ok(dataset)
}

/// Tells the user if points whose own time lies within the model's are taken to be at another.
pub fn note_other_time(dataset: &Dataset, model: &Model, option: &str) {
    if let (&[own], &[first, .., last]) = (&dataset.distinct_times()[..], model.course.times())
        && first < own
        && own < last
    {
        console::tell(
            "note",
            &format!(
                "{} is at time {own}, but is taken to be at the start; to change that, pass {option}",
                dataset.path.display()
            ),
        );
    }
}

pub fn setting(name: &'static str, reason: impl ToString) -> Error {
    Error::Setting { name, reason: reason.to_string() }
}
