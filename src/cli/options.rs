//! Options that several commands share.

use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::{BoolishValueParser, PossibleValue, PossibleValuesParser, TypedValueParser};
use serde::{Deserialize, Deserializer, de};

use super::console;
use crate::io::{Indexed, Labelled, Selection, Source, TableWriter};
use crate::plot::brief;
use crate::workflow::{self, Input};
use crate::{Choice, Device, Error, Interpolation, Model, Result};

#[derive(Args)]
#[command(next_help_heading = "Hardware")]
pub struct Hardware {
    /// Worker threads; they never change a result [default: all cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Where the kernel sums run
    #[arg(long, value_parser = choice::<Device>(), default_value_t)]
    pub device: Device,
}

impl Hardware {
    /// Starts, and gives a model whose sums run on the chosen device.
    pub fn load(&self, path: &Path, group: &OneGroup) -> Result<Model> {
        self.start()?;
        Ok(group.of(Model::load(path)?)?.on(self.device))
    }

    /// Starts the threads, and refuses a device that is not there before any work is done.
    pub fn start(&self) -> Result<()> {
        self.start_threads()?;
        self.device.check()
    }

    /// For a command that has no kernel sums to put on a GPU.
    pub fn start_on_cpu(&self) -> Result<()> {
        if self.device == Device::Cuda {
            return Err(Error::setting("device", "this command runs on the CPU only"));
        }
        self.start_threads()
    }

    fn start_threads(&self) -> Result<()> {
        let Some(threads) = self.threads else { return Ok(()) };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global();
        pool.map_err(|cause| Error::setting("threads", cause.to_string()))
    }
}

#[derive(Args)]
pub struct OneGroup {
    /// Only this group, of a model that has several [default: all]
    #[arg(long, value_name = "NAME")]
    group: Option<String>,
}

impl OneGroup {
    pub fn of(&self, model: Model) -> Result<Model> {
        if self.group.is_some() {
            model.of_groups("group", self.group.as_slice())
        } else {
            Ok(model)
        }
    }
}

/// What the commands share that make a table of a model.
#[derive(Args)]
pub struct Job {
    /// A model from `hbridge fit`
    #[arg(index = 1)]
    pub model: PathBuf,
    /// The .csv, .tsv or .npy file to write [default: CSV on standard output]
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub group: OneGroup,
    #[command(flatten)]
    pub hardware: Hardware,
}

impl Job {
    /// The output, which replaces neither the model nor any of the other `inputs`; and the model.
    pub fn open<'a>(
        &'a self,
        inputs: impl IntoIterator<Item = &'a Path>,
    ) -> Result<(TableWriter, Model)> {
        let inputs: Vec<&Path> = inputs.into_iter().chain([&*self.model]).collect();
        Ok((
            TableWriter::create(self.output.as_deref(), &inputs)?,
            self.hardware.load(&self.model, &self.group)?,
        ))
    }

    /// Writes the table that `result` gives, after any warnings of the fit.
    pub fn tabulate<'a>(
        &'a self,
        inputs: impl IntoIterator<Item = &'a Path>,
        result: impl FnOnce(&Model) -> Result<Labelled>,
    ) -> Result<()> {
        let (writer, model) = self.open(inputs)?;
        console::warn(&model);
        console::table(writer, self.output.as_deref(), &result(&model)?, brief)
    }
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Reading points")]
pub struct Reader {
    /// The coordinates, by name, or by position from 1 in a file without names; PC1..PC30 is a range
    #[arg(long, value_name = "A,B,…", value_delimiter = ',')]
    columns: Option<Vec<String>>,
    /// The column of IDs [default: `id`, or else the first text column whose cells differ at each time]
    #[arg(long, value_name = "NAME")]
    id_column: Option<String>,
    /// The labels, such as cell types: a column, an array of the same archive, or a file
    #[arg(long, value_name = "NAME|FILE")]
    label_column: Option<String>,
    /// The weights, likewise
    #[arg(long, value_name = "NAME|FILE")]
    weight_column: Option<String>,
    /// The times, likewise, or `none` to pool them [default: `time`, if there is one]
    #[arg(long, value_name = "NAME|FILE")]
    time_column: Option<String>,
    /// The time of each file or of each snapshot of an array, as 0,2,7; or of labels, as early=0,late=3
    #[arg(long, value_name = "TIMES", allow_hyphen_values = true)]
    times: Option<String>,
    /// The time or label to pick from a file that holds several; for two files, one or two
    #[arg(long, value_name = "T", value_delimiter = ',', allow_hyphen_values = true)]
    at_time: Vec<String>,
    /// An obsm entry, a layer, X or raw [default: X_pca]; an archive's array; or Parquet's column of lists. One, or one for each file
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    embedding: Vec<String>,
    /// Whether a text table has a header, where that is in doubt
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    header: Option<bool>,
}

impl Reader {
    pub fn input(&self) -> Result<Input> {
        let selection = Selection {
            columns: self.columns.clone(),
            id_column: self.id_column.clone().map(Into::into),
            label_column: self.label_column.clone().map(Into::into),
            weight_column: self.weight_column.clone().map(Into::into),
            time_column: self.time_column.clone().map(Into::into),
            header: self.header,
            ..Selection::default()
        };
        let times = self.times.as_deref().map(str::parse).transpose()?;
        Ok(Input {
            selection,
            embeddings: self.embedding.clone(),
            at_time: self.at_time.clone(),
            times,
            ..Input::default()
        })
    }
}

#[derive(Args, Default)]
pub struct SideWeights {
    /// The source's weights: a column, or a file. In a course they weight each snapshot as it starts an interval
    #[arg(long, value_name = "NAME|FILE")]
    source_weights: Option<String>,
    /// The target's weights, likewise
    #[arg(long, value_name = "NAME|FILE")]
    target_weights: Option<String>,
}

impl SideWeights {
    pub fn added_to(&self, mut input: Input) -> Input {
        input.selection.source_weights = self.source_weights.clone().map(Into::into);
        input.selection.target_weights = self.target_weights.clone().map(Into::into);
        input
    }
}

#[derive(Args)]
pub struct Labels {
    /// Labels in place of the model's, for all its points: a file, or FILE:COLUMN. They go by ID if both have IDs, and otherwise by position
    #[arg(long, value_name = "FILE")]
    labels: Option<String>,
}

impl Labels {
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.labels.iter().flat_map(|name| Selection::files_in(name))
    }

    pub fn read(&self, model: &Model) -> Result<Option<Indexed<String>>> {
        self.labels.as_deref().map(|file| workflow::read_labels(model, file)).transpose()
    }
}

/// The files that a job reads, which no output may replace.
pub fn files_read<'a>(
    files: impl IntoIterator<Item = &'a PathBuf>,
    input: &'a Input,
) -> Vec<&'a Path> {
    files.into_iter().map(PathBuf::as_path).chain(input.selection.files()).collect()
}

/// The options that `sample`, `plot` and `validate` share.
#[derive(Args, Clone, Copy, Default, Deserialize)]
pub struct Interpolating {
    /// How paths run between snapshots [default: what --tune chose; matched if the fit chose ε, and between two clouds the class too; otherwise bridge]
    #[arg(long, value_parser = choice::<Interpolation>(), value_name = "KIND")]
    #[serde(deserialize_with = "any_word")]
    interpolation: Option<Interpolation>,
    /// Short for --interpolation smooth
    #[arg(long)]
    smooth: bool,
}

impl Interpolating {
    /// The one that they ask for, if any.
    pub fn chosen(self) -> Result<Option<Interpolation>> {
        match self.interpolation {
            Some(other) if self.smooth && other != Interpolation::Smooth => {
                Err(Error::setting("smooth", format!("is another interpolation than {other}")))
            }
            named => Ok(named.or(self.smooth.then_some(Interpolation::Smooth))),
        }
    }
}

pub fn sources(files: &[PathBuf]) -> Vec<&dyn Source> {
    files.iter().map(|file| file as &dyn Source).collect()
}

/// The parser of an option that takes one of the library's words.
pub fn choice<T: Choice + Send + Sync + 'static>() -> impl TypedValueParser<Value = T> {
    let words = T::choices().map(|(_, word, help)| PossibleValue::new(word).help(help));
    PossibleValuesParser::new(words).try_map(|word| T::of_word(&word))
}

/// The same for a keyword argument.
pub fn word<'de, D: Deserializer<'de>, T: Choice>(input: D) -> std::result::Result<T, D::Error> {
    any_word(input)?.ok_or_else(|| de::Error::custom("needs a word"))
}

fn any_word<'de, D: Deserializer<'de>, T: Choice>(
    input: D,
) -> std::result::Result<Option<T>, D::Error> {
    Option::<String>::deserialize(input)?
        .map(|word| T::of_word(&word).map_err(de::Error::custom))
        .transpose()
}
