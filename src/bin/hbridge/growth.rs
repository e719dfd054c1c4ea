use std::path::PathBuf;

use clap::Args;
use hermite_bridge::io::TableWriter;
use hermite_bridge::{Result, workflow};

use crate::options::Hardware;

/// Tabulate each point's implied growth in an unbalanced fit: its fitted over its given weight
#[derive(Args)]
pub struct Growth {
    /// A model that was fitted with --unbalanced
    model: PathBuf,
    /// The .csv, .tsv or .npy file to write [default: CSV on standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    hardware: Hardware,
}

impl Growth {
    pub fn run(&self) -> Result<()> {
        self.hardware.start()?;
        let writer = TableWriter::create(self.output.as_deref(), &[&self.model])?;
        writer.finish(&workflow::growth(&self.hardware.load(&self.model)?, None)?)
    }
}
