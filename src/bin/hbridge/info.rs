use std::path::PathBuf;

use clap::Args;
use hermite_bridge::Result;
use hermite_bridge::io::Model;

use crate::console;

/// Print the report of a model's fit
#[derive(Args)]
pub struct Info {
    /// A model from `hbridge fit`
    model: PathBuf,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

impl Info {
    pub fn run(&self) -> Result<()> {
        let model = Model::load(&self.model)?.with_transport_costs()?;
        warn(&model);
        print_report(&model, &[], self.json)
    }
}

pub fn warn(model: &Model) {
    model.warnings().iter().for_each(|warning| console::tell("warning", warning));
}

/// Prints the report, for people under the lines of `summaries`, or as JSON.
pub fn print_report(model: &Model, summaries: &[(String, String)], as_json: bool) -> Result<()> {
    console::print(&match as_json {
        true => format!("{:#}\n", model.report_json()),
        false => model.report_text_under(summaries),
    })
}
