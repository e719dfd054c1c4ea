use std::path::PathBuf;

use clap::Args;
use hermite_bridge::io::TableWriter;
use hermite_bridge::{Points, Result};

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
        let mut writer = TableWriter::create(self.output.as_deref(), &[&self.model])?;
        let model = self.hardware.load(&self.model)?;
        let (bridges, times) = (model.course.bridges(), model.course.times());
        let count = bridges.iter().map(|bridge| bridge.problem().source().points().len()).sum();
        writer.begin(&["time", model.annotations[0].key_name()], &["growth".into()], 1, count)?;
        let mut first = 0;
        for ((bridge, time), annotations) in bridges.iter().zip(times).zip(&model.annotations) {
            let rows = bridge.problem().source().input_rows();
            writer.write(&[Points::new(1, bridge.growth()?)?], |item, _| {
                vec![time.to_string(), annotations.id_or_row(rows[item - first])]
            })?;
            first += rows.len();
        }
        writer.commit()
    }
}
