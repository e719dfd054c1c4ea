use std::path::PathBuf;

use clap::Args;
use hermite_bridge::io::TableWriter;
use hermite_bridge::{Result, plot::brief, workflow};

use crate::console;
use crate::options::Hardware;

/// Tabulate each point's implied growth in an unbalanced fit: its fitted over its given weight
#[derive(Args)]
pub struct Growth {
    /// A model that was fitted with --unbalanced
    model: PathBuf,
    /// Give its posterior growth per unit of time instead, as moscot defines it
    #[arg(long)]
    rates: bool,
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
        let model = self.hardware.load(&self.model)?;
        let table = if self.rates {
            workflow::growth_rates(&model)
        } else {
            workflow::growth(&model, None)
        }?;
        console::table(writer, self.output.as_deref(), &table, brief)
    }
}
