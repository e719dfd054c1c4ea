use std::path::PathBuf;

use clap::Args;
use hermite_bridge::io::TableWriter;
use hermite_bridge::{Result, workflow};

use crate::info;
use crate::options::Hardware;

/// Tabulate which labels become which between two snapshots
#[derive(Args)]
pub struct Transitions {
    /// A model that was fitted with --label-column
    model: PathBuf,
    /// The times of the two snapshots, the earlier first [default: the first and the last]
    #[arg(long, value_name = "T0,T1", value_delimiter = ',', allow_hyphen_values = true)]
    between: Vec<String>,
    /// Give the ancestors of the later snapshot, not the fates of the earlier
    #[arg(long)]
    reverse: bool,
    /// Give a row for each point, not for each label
    #[arg(long)]
    per_point: bool,
    /// The .csv, .tsv or .npy file to write [default: CSV on standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    hardware: Hardware,
}

impl Transitions {
    pub fn run(&self) -> Result<()> {
        self.hardware.start()?;
        let writer = TableWriter::create(self.output.as_deref(), &[&self.model])?;
        let model = self.hardware.load(&self.model)?;
        info::warn(&model);
        writer.finish(&workflow::transitions(&model, &self.between, self.reverse, self.per_point)?)
    }
}
