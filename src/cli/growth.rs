use clap::Args;

use super::options::Job;
use crate::{Result, workflow};

/// Tabulate each point's growth, as it was inferred or as a relaxed fit implies it: its fitted over its given weight
#[derive(Args)]
pub struct Growth {
    /// Give its growth per unit of time instead, relative to the other points of its time
    #[arg(long)]
    rates: bool,
    #[command(flatten)]
    job: Job,
}

impl Growth {
    pub fn run(&self) -> Result<()> {
        self.job.tabulate([], |model| {
            if self.rates { workflow::growth_rates(model) } else { workflow::growth(model, None) }
        })
    }
}
