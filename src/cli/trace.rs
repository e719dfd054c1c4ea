use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};

use super::options::{Job, Labels};
use crate::io::{Labelled, read_ids};
use crate::workflow::{self, Set};
use crate::{Model, Result};

/// Give each point of every time its share of the ancestors or descendants of a set of points
#[derive(Args)]
pub struct Trace {
    #[command(flatten)]
    set: Traced,
    #[command(flatten)]
    job: Job,
}

/// A set of points at one time.
#[derive(Args)]
#[command(group = ArgGroup::new("set").required(true))]
pub struct Traced {
    /// The time of the set
    #[arg(long, value_name = "T", allow_hyphen_values = true)]
    at_time: String,
    /// The set is the points with this label
    #[arg(long, value_name = "NAME", group = "set")]
    label: Option<String>,
    /// The set is the points with these IDs, one to a line
    #[arg(long, value_name = "FILE", group = "set")]
    ids: Option<PathBuf>,
    #[command(flatten)]
    labels: Labels,
}

impl Traced {
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.ids.as_deref().into_iter().chain(self.labels.files())
    }

    /// Each point's share of the set's ancestors or descendants.
    pub fn trace(&self, model: &Model) -> Result<Labelled> {
        let ids = self.ids.as_deref().map(read_ids).transpose()?.unwrap_or_default();
        let labels = self.labels.read(model)?;
        let set = self
            .label
            .as_deref()
            .map_or(Set::Ids(&ids), |label| Set::Label(label, labels.as_ref()));
        workflow::trace(model, set, ("at-time", &self.at_time))
    }
}

impl Trace {
    pub fn run(&self) -> Result<()> {
        self.job.tabulate(self.set.files(), |model| self.set.trace(model))
    }
}
