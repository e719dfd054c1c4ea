use clap::Args;

use super::options::Job;
use crate::{Result, workflow};

/// Tabulate each point's implied growth in an unbalanced fit: its fitted over its given weight
#[derive(Args)]
pub struct Growth {
    /// Give its posterior growth per unit of time instead, as moscot defines it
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
