use std::path::PathBuf;

use clap::Args;
use serde::Deserialize;

use super::console;
use super::options::{Hardware, Reader, SideWeights, choice, word};
use crate::fit::{Discrepancy, Entropic};
use crate::io::Source;
use crate::workflow::{self, Input, Measure, Notes};
use crate::{Device, Result};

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
    #[command(flatten)]
    measuring: Measuring,
    #[command(flatten)]
    weights: SideWeights,
    /// Print it as a JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reader: Reader,
    #[command(flatten)]
    hardware: Hardware,
}

/// How a distance is measured, as the command line or Python's keyword arguments give it.
#[derive(Args, Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Measuring {
    /// The distance
    #[arg(long, value_parser = choice::<Measure>(), default_value_t)]
    #[serde(deserialize_with = "word")]
    metric: Measure,
    /// The ε of sinkhorn and transport-cost [default: that of `fit`]
    #[arg(long, value_name = "E")]
    epsilon: Option<f64>,
    /// The marginal error of their plans [default: 0.0001]
    #[arg(long, value_name = "L1")]
    tolerance: Option<f64>,
    /// The seed of the sliced distance's directions
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    #[arg(skip)]
    #[serde(deserialize_with = "word")]
    device: Device,
}

impl Measuring {
    /// That between two tables. `entropic` has what these options leave open.
    pub fn distance(
        self,
        tables: [&dyn Source; 2],
        input: &Input,
        entropic: Entropic,
        notes: Notes,
    ) -> Result<Discrepancy> {
        let Self { metric, epsilon, tolerance, seed, device } = self;
        let entropic = Entropic { epsilon, tolerance, device, ..entropic };
        workflow::distance(tables, input, (metric, &entropic, seed), notes)
    }
}

impl Distance {
    pub fn run(&self) -> Result<()> {
        let how = Measuring { device: self.hardware.device, ..self.measuring };
        if how.metric.metric().is_some() {
            self.hardware.start_on_cpu()
        } else {
            self.hardware.start()
        }?;
        let (tables, input) =
            ([&self.first as _, &self.second as _], self.weights.added_to(self.reader.input()?));
        let distance = how.distance(tables, &input, Entropic::default(), &console::note)?;
        let value = serde_json::json!(distance.value);
        console::print(&match (self.json, console::is_for_people(None)) {
            (true, _) => format!("{}\n", serde_json::json!({ "distance": value })),
            (false, true) => format!("{}  {value}\n", how.metric),
            (false, false) => format!("{value}\n"),
        })
    }
}
