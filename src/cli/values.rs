//! The commands that take values along the paths.

use std::path::{Path, PathBuf};

use clap::Args;

use super::options::{Job, Labels};
use super::trace::Traced;
use crate::io::{Index, Indexed, Labelled, Selection, SparseWriter, Values};
use crate::workflow::{self, Carried, Fate, Input};
use crate::{Model, Result};

#[derive(Args)]
struct WithValues {
    /// A table, an array or an .h5ad file with numbers for the model's points, such as their genes. Rows go by ID if both have IDs
    #[arg(index = 2)]
    values: PathBuf,
    /// The columns of values; A..B is a range [default: all numbers but the IDs and the times]
    #[arg(long, value_name = "A,B,…", value_delimiter = ',', help_heading = READING)]
    columns: Option<Vec<String>>,
    /// Their column of IDs [default: as in the fit]
    #[arg(long, value_name = "NAME", help_heading = READING)]
    id_column: Option<String>,
    /// A layer, raw or an obsm entry [default: X]; or an archive's array
    #[arg(long, value_name = "KEY", help_heading = READING)]
    embedding: Option<String>,
    /// Whether a text table has a header, where that is in doubt
    #[arg(long, value_name = "yes|no", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true, help_heading = READING)]
    header: Option<bool>,
    #[command(flatten)]
    job: Job,
}

const READING: &str = "Reading values";

impl WithValues {
    fn read(&self, model: &Model) -> Result<Values> {
        let selection = Selection {
            columns: self.columns.clone(),
            id_column: self.id_column.clone().map(Into::into),
            embedding: self.embedding.clone(),
            header: self.header,
            ..Selection::default()
        };
        let values =
            workflow::read_values(model, &self.values, &Input { selection, ..Input::default() })?;
        Ok(Values { columns: Some(values.column_names()), ..values })
    }

    /// Writes the table that `result` gives. It replaces no input, nor any of the `others`.
    fn run<'a>(
        &'a self,
        others: impl IntoIterator<Item = &'a Path>,
        result: impl FnOnce(&Model, &Values) -> Result<Labelled>,
    ) -> Result<()> {
        self.job.tabulate(others.into_iter().chain([&*self.values]), |model| {
            result(model, &self.read(model)?)
        })
    }
}

#[derive(Args)]
pub struct Carry {
    /// The times of two snapshots, the earlier first [default: the first and the last]
    #[arg(long, value_name = "T0,T1", value_delimiter = ',', allow_hyphen_values = true)]
    between: Vec<String>,
    #[command(flatten)]
    job: WithValues,
}

impl Carry {
    pub fn run(&self, forward: bool) -> Result<()> {
        self.job.run([], |model, values| {
            let (Carried::EveryCell(table) | Carried::OneTime(table)) =
                workflow::carry(model, values, &self.between, forward)?;
            Ok(table)
        })
    }
}

/// Rank columns, such as genes, by their correlation with a fate
#[derive(Args)]
pub struct Drivers {
    /// The fate is each point's chance of this label at the last time
    #[arg(long, value_name = "LABEL")]
    fate: String,
    /// Rank among the points of this time, or of `all` [default: the earliest at which the fate varies]
    #[arg(long, value_name = "T", allow_hyphen_values = true)]
    at_time: Option<String>,
    #[command(flatten)]
    labels: Labels,
    #[command(flatten)]
    job: WithValues,
}

impl Drivers {
    pub fn run(&self) -> Result<()> {
        self.job.run(self.labels.files(), |model, values| {
            let labels = self.labels.read(model)?;
            let at = self.at_time.as_deref().map(|time| ("at-time", time));
            workflow::drivers(model, values, Fate::Label(&self.fate, labels.as_ref()), at)
        })
    }
}

/// Give the mean of each column at each time, over the ancestors and descendants of a set of points
#[derive(Args)]
pub struct Trends {
    #[command(flatten)]
    set: Traced,
    #[command(flatten)]
    job: WithValues,
}

impl Trends {
    pub fn run(&self) -> Result<()> {
        self.job.run(self.set.files(), |model, values| {
            let shares = self.set.trace(model)?.values.into_values();
            let index = workflow::row_names(model).unwrap_or(Index::Positions(shares.len()));
            workflow::trends(model, values, &Indexed { values: shares, index })
        })
    }
}

/// Carry values to an unseen time, by blending the two ends of each path. Sparse values can be written as SciPy's .npz
#[derive(Args)]
pub struct Interpolate {
    /// The time
    #[arg(long, value_name = "T", allow_hyphen_values = true)]
    time: String,
    /// The number of paths, which are those of `sample` with this seed [default: one per starting point]
    #[arg(short = 'n', long)]
    count: Option<usize>,
    /// The seed of the random draws
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    job: WithValues,
}

impl Interpolate {
    pub fn run(&self) -> Result<()> {
        let Job { model, output, group, hardware } = &self.job.job;
        let writer = SparseWriter::create(output.as_deref(), &[model, &self.job.values])?;
        let model = hardware.load(model, group)?;
        let values = self.job.read(&model)?;
        let blends = workflow::interpolate(&model, &values, &self.time, self.count, self.seed)?;
        writer.finish_matrix(blends, &values.column_names())
    }
}
