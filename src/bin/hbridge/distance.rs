use std::path::PathBuf;

use clap::Args;
use hermite_bridge::metrics::Metric;
use hermite_bridge::{Result, workflow};

use crate::console;
use crate::options::{Hardware, Reader, SideWeights, choice};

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
    #[arg(long, value_parser = choice::<Metric>(), default_value_t)]
    metric: Metric,
    #[command(flatten)]
    weights: SideWeights,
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
        let input = self.weights.added_to(self.reader.input()?);
        let distance = workflow::distance(
            [&self.first, &self.second],
            &input,
            self.metric,
            self.seed,
            &console::note,
        )?;
        let distance = serde_json::json!(distance);
        console::print(&format!(
            "{}\n",
            if self.json { serde_json::json!({ "distance": distance }) } else { distance }
        ))
    }
}
