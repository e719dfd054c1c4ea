use std::path::PathBuf;

use clap::Args;

use super::options::{Hardware, Labels, OneGroup, Reader, files_read};
use super::{console, plot};
use crate::course::TransitionTable;
use crate::io::{Indexed, Labelled, OutputFile, TableWriter};
use crate::workflow::{self, Input, Sensitivity, Tabulation};
use crate::{Cancellation, Error, Model, Result};

/// Tabulate or draw which labels become which between snapshots
#[derive(Args)]
pub struct Transitions {
    /// A model from `hbridge fit`
    model: PathBuf,
    /// The times of two snapshots, the earlier first; or more, for a table of each step [default: the first and the last]
    #[arg(long, value_name = "T0,T1", value_delimiter = ',', allow_hyphen_values = true)]
    between: Vec<String>,
    /// Give the ancestors of the later snapshot, not the fates of the earlier
    #[arg(long)]
    reverse: bool,
    /// Give a row for each point, not for each label
    #[arg(long)]
    per_point: bool,
    /// Give a row for each of these new points. Unless they have times of their own, they are at T0, or in reverse at T1
    #[arg(long, value_name = "POINTS")]
    from: Option<PathBuf>,
    #[command(flatten)]
    labels: Labels,
    /// Add the number of cells of each label, as a terminal and --bootstrap do anyway
    #[arg(long, conflicts_with_all = ["per_point", "from"])]
    counts: bool,
    /// Add 95% intervals, from fits to this many resamples; 200 are usual
    #[arg(long, value_name = "N", conflicts_with_all = ["per_point", "from"])]
    bootstrap: Option<usize>,
    /// Add the least and the most that each share is under other assumptions of growth and noise
    #[arg(long, conflicts_with_all = ["per_point", "from"])]
    range: bool,
    /// Give the table of group A less that of group B, with intervals that hold all at once: by default from 200 resamples
    #[arg(long, value_name = "A,B", value_delimiter = ',', conflicts_with_all = ["per_point", "from", "group"])]
    compare: Vec<String>,
    /// The seed of the resamples
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// The .csv, .tsv or .npy file to write; or .svg for a heat map, or over more times a Sankey diagram [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    group: OneGroup,
    #[command(flatten)]
    reader: Reader,
    #[command(flatten)]
    hardware: Hardware,
}

impl Transitions {
    pub fn run(&self) -> Result<()> {
        let input = self.reader.input()?;
        if self.from.is_none() && self.reader != Reader::default() {
            return Err(Error::setting(
                "from",
                "is needed with the options for reading points; for other labels, pass --labels",
            ));
        }
        let mut files = files_read(self.from.iter().chain([&self.model]), &input);
        files.extend(self.labels.files());
        let is_by_point = self.per_point || self.from.is_some();
        let picture = self
            .output
            .as_ref()
            .filter(|path| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("svg")));
        let picture = match picture {
            Some(_) if is_by_point => {
                return Err(Error::setting(
                    "output",
                    "a picture has a row for each label, not for each point",
                ));
            }
            path => path.map(|path| OutputFile::create(path, &files)).transpose()?,
        };
        let output = self.output.as_deref().filter(|_| picture.is_none());
        let (writer, model) =
            (TableWriter::create(output, &files)?, self.hardware.load(&self.model, &self.group)?);
        console::warn(&model);
        let labels = self.labels.read(&model)?;
        let labels = labels.as_ref();
        let tabulation =
            || Tabulation::comparing(&model, &self.compare, &self.between, labels, self.reverse);
        let table = match (&self.from, picture) {
            (Some(file), _) => self.of_new_points(&model, (file, &input), labels)?,
            (None, Some(picture)) => {
                return plot::save(
                    picture,
                    &crate::plot::transitions(&self.tables(&tabulation()?, true)?)?,
                );
            }
            (None, None) if self.per_point => tabulation()?.per_point()?,
            (None, None) => {
                let is_for_people = console::is_for_people(output);
                let tables = self.tables(&tabulation()?, is_for_people)?;
                let table = workflow::stacked(
                    &tables,
                    self.counts || tables[0].interval.is_some() || is_for_people,
                    self.range,
                );
                if !self.range
                    && table.keys.last().is_some_and(|keys| keys.iter().any(|key| key == "least"))
                {
                    console::tell(
                        "note",
                        "least and most span the estimate and a reading without growth; snapshots cannot tell which is right",
                    );
                }
                table
            }
        };
        console::table(writer, output, &table, |share| format!("{share:.3}"))
    }

    fn tables(&self, tabulation: &Tabulation, is_for_people: bool) -> Result<Vec<TransitionTable>> {
        let (cancellation, mut resamples) = (Cancellation::default(), Vec::new());
        if let Some(count) =
            self.bootstrap.or((!self.compare.is_empty()).then_some(Tabulation::USUAL_RESAMPLES))
        {
            let bar = console::counting_bar(Tabulation::check_resamples(count)?, "resamples");
            resamples = tabulation.resamples((0..count, self.seed), &cancellation, &|done| {
                bar.set_position(done as u64)
            })?;
        }
        let unasked = if is_for_people { Sensitivity::Growth } else { Sensitivity::None };
        tabulation.tables(
            &resamples,
            if self.range { Sensitivity::Wide } else { unasked },
            &cancellation,
        )
    }

    fn of_new_points(
        &self,
        model: &Model,
        (file, input): (&PathBuf, &Input),
        labels: Option<&Indexed<String>>,
    ) -> Result<Labelled> {
        let (own, other) = match (&self.between[..], self.reverse) {
            ([], _) => (None, None),
            ([own, other], false) | ([other, own], true) => {
                (Some(own.as_str()), Some(other.as_str()))
            }
            _ => return Err(Error::setting("between", "needs two times with --from")),
        };
        let fates = workflow::fates_of(
            model,
            (file, input, own),
            (labels, other, self.reverse),
            &console::note,
        );
        fates.map_err(|error| match error {
            Error::Setting { name: "time" | "from-time", reason } => {
                Error::setting("between", reason)
            }
            other => other,
        })
    }
}
