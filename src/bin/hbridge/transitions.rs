use std::path::PathBuf;

use clap::Args;
use hermite_bridge::Result;
use hermite_bridge::io::TableWriter;

use crate::options::{Hardware, setting};

/// Tabulate which labels become which between two snapshots
#[derive(Args)]
pub struct Transitions {
    /// A model that was fitted with --label-column
    model: PathBuf,
    /// The times of the two snapshots, the earlier first [default: the first and the last]
    #[arg(long, value_name = "T0,T1", value_delimiter = ',', allow_hyphen_values = true)]
    between: Vec<f64>,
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
        let mut writer = TableWriter::create(self.output.as_deref(), &[&self.model])?;
        let model = self.hardware.load(&self.model)?;
        let (from, to) = match (&self.between[..], model.course.times()) {
            (&[from, to], _) | ([], &[from, .., to]) => (from, to),
            _ => return Err(setting("between", "needs two times")),
        };
        let table = model.transition_table(from, to, self.reverse, self.per_point)?;
        let (other_time, opening) = match self.reverse {
            true => ("ancestor_time", ["ancestors".into(), to.to_string(), from.to_string()]),
            false => ("fate_time", ["fates".into(), from.to_string(), to.to_string()]),
        };
        writer.begin(
            &[&["direction", "time", other_time], &table.key_names[..]].concat(),
            &table.labels,
            1,
            table.keys.len(),
        )?;
        writer
            .write(&[table.probabilities], |item, _| [&opening[..], &table.keys[item]].concat())?;
        writer.commit()
    }
}
