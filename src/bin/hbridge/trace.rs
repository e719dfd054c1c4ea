use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use hermite_bridge::io::{TableWriter, read_ids};
use hermite_bridge::workflow::{self, Set};
use hermite_bridge::{Result, plot::brief};

use crate::options::Hardware;
use crate::{console, info};

/// Give each point of every time its share of the ancestors or descendants of a set of points
#[derive(Args)]
#[command(group = ArgGroup::new("set").required(true))]
pub struct Trace {
    /// A model from `hbridge fit`
    model: PathBuf,
    /// The time of the set
    #[arg(long, value_name = "T", allow_hyphen_values = true)]
    at_time: String,
    /// The set is the points with this label
    #[arg(long, value_name = "NAME", group = "set")]
    label: Option<String>,
    /// The set is the points with these IDs, one to a line
    #[arg(long, value_name = "FILE", group = "set")]
    ids: Option<PathBuf>,
    /// The .csv, .tsv or .npy file to write [default: CSV on standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    hardware: Hardware,
}

impl Trace {
    pub fn run(&self) -> Result<()> {
        self.hardware.start()?;
        let inputs: Vec<&Path> =
            self.ids.iter().chain([&self.model]).map(PathBuf::as_path).collect();
        let writer = TableWriter::create(self.output.as_deref(), &inputs)?;
        let ids = self.ids.as_deref().map(read_ids).transpose()?.unwrap_or_default();
        let set = self.label.as_deref().map_or(Set::Ids(&ids), Set::Label);
        let model = self.hardware.load(&self.model)?;
        info::warn(&model);
        let shares = workflow::trace(&model, set, ("at-time", &self.at_time))?;
        console::table(writer, self.output.as_deref(), &shares, brief)
    }
}
