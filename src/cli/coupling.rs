use std::path::PathBuf;

use clap::Args;

use super::console;
use super::options::{Hardware, OneGroup};
use crate::io::{SparseWriter, Sparsity};
use crate::{Result, workflow};

/// List the mass that goes from each point of one snapshot to each point of another
#[derive(Args)]
pub struct Coupling {
    /// A model from `hbridge fit`
    model: PathBuf,
    /// The times of the two snapshots, the earlier first [default: the first and the last]
    #[arg(long, value_name = "T0,T1", value_delimiter = ',', allow_hyphen_values = true)]
    between: Vec<String>,
    /// The least share of each point's mass to keep; the smallest entries are left out
    #[arg(long, value_name = "SHARE", default_value_t = 0.999)]
    mass: f64,
    /// Thin each point's pairs to this many, without bias
    #[arg(long, value_name = "N")]
    most: Option<usize>,
    /// The .csv or .tsv file of pairs to write, or SciPy's sparse .npz [default: CSV on standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    group: OneGroup,
    #[command(flatten)]
    hardware: Hardware,
}

impl Coupling {
    pub fn run(&self) -> Result<()> {
        let writer = SparseWriter::create(self.output.as_deref(), &[&self.model])?;
        let model = self.hardware.load(&self.model, &self.group)?;
        console::warn(&model);
        writer.finish(workflow::coupling(
            &model,
            &self.between,
            Sparsity { mass: self.mass, most: self.most },
        )?)
    }
}
