use std::path::PathBuf;

use clap::Args;

use super::console;
use super::options::OneGroup;
use crate::io::TableWriter;
use crate::workflow::Coefficients;
use crate::{Model, Result};

/// Print the report of a model's fit
#[derive(Args)]
pub struct Info {
    /// A model from `hbridge fit`
    model: PathBuf,
    /// Print the multi-indices and the coefficients of a Hermite class instead; with --json, its basis too
    #[arg(long)]
    coefficients: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    group: OneGroup,
}

impl Info {
    pub fn run(&self) -> Result<()> {
        let model = self.group.of(Model::load(&self.model)?)?;
        console::warn(&model);
        match (self.coefficients, self.json) {
            (false, _) => print_report(&model.with_transport_costs()?, &[], self.json),
            (true, false) => TableWriter::create(None, &[])?.finish(&Coefficients::table(&model)?),
            (true, true) => {
                console::print(&format!("{}\n", serde_json::json!(Coefficients::of(&model)?)))
            }
        }
    }
}

/// Prints the report, for people under the lines of `summaries`, or as JSON.
pub fn print_report(model: &Model, summaries: &[(String, String)], as_json: bool) -> Result<()> {
    console::print(&match as_json {
        true => format!("{:#}\n", model.report_json()),
        false => model.report_text_under(summaries),
    })
}
