use std::path::PathBuf;

use clap::Args;
use hermite_bridge::Result;
use hermite_bridge::metrics::Metric;

use crate::console;
use crate::options::{Hardware, Reader};

/// Print the distance between two clouds
#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Distance {
    /// One cloud
    #[arg(value_name = "A")]
    first: PathBuf,
    /// The other
    #[arg(value_name = "B")]
    second: PathBuf,
    /// The distance
    #[arg(long, value_enum, default_value_t)]
    metric: Metric,
    /// The weights of A: a column's name, or a file of one number per point
    #[arg(long, value_name = "W", conflicts_with = "weight_column")]
    source_weights: Option<PathBuf>,
    /// The weights of B, likewise
    #[arg(long, value_name = "W", conflicts_with = "weight_column")]
    target_weights: Option<PathBuf>,
    /// The seed of the sliced distance's directions
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// Print it as a JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reader: Reader,
    #[command(flatten)]
    hardware: Hardware,
}

impl Distance {
    pub fn run(&self) -> Result<()> {
        self.hardware.start_on_cpu()?;
        let weights = [self.source_weights.as_deref(), self.target_weights.as_deref()];
        let [first, second] = self.reader.pair([&self.first, &self.second], weights)?;
        let distance =
            serde_json::json!(self.metric.between(&first.cloud()?, &second.cloud()?, self.seed)?);
        console::print(&format!(
            "{}\n",
            if self.json { serde_json::json!({ "distance": distance }) } else { distance }
        ))
    }
}
