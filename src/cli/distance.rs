use std::path::PathBuf;

use crate::Result;
use crate::fit::Entropic;
use crate::workflow::{self, Measure};
use clap::Args;

use super::console;
use super::options::{Hardware, Reader, SideWeights, choice};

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
    #[arg(long, value_parser = choice::<Measure>(), default_value_t)]
    metric: Measure,
    /// The ε of sinkhorn and transport-cost [default: that of `fit`]
    #[arg(long, value_name = "E")]
    epsilon: Option<f64>,
    /// The marginal error of their plans [default: 0.0001]
    #[arg(long, value_name = "L1")]
    tolerance: Option<f64>,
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
        if self.metric.metric().is_some() {
            self.hardware.start_on_cpu()
        } else {
            self.hardware.start()
        }?;
        let Self { epsilon, tolerance, .. } = *self;
        let entropic =
            Entropic { epsilon, tolerance, device: self.hardware.device, ..Entropic::default() };
        let input = self.weights.added_to(self.reader.input()?);
        let distance = workflow::distance(
            [&self.first, &self.second],
            &input,
            (self.metric, &entropic, self.seed),
            &console::note,
        )?;
        let value = serde_json::json!(distance.value);
        console::print(&match (self.json, console::is_for_people(None)) {
            (true, _) => format!("{}\n", serde_json::json!({ "distance": value })),
            (false, true) => format!("{}  {value}\n", self.metric),
            (false, false) => format!("{value}\n"),
        })
    }
}
