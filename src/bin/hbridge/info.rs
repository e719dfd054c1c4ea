use std::path::PathBuf;

use clap::Args;
use hermite_bridge::Result;
use hermite_bridge::io::{Model, list};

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
        let model = Model::load(&self.model)?;
        print_report(&model, &[("columns", list(&model.column_names()))], self.json)
    }
}

/// Prints the report, for people under the lines of `preamble`, or as JSON.
pub fn print_report(model: &Model, preamble: &[(&str, String)], as_json: bool) -> Result<()> {
    if as_json {
        return console::print(&format!("{:#}\n", model.report_json()));
    }
    let preamble: String =
        preamble.iter().map(|(label, text)| format!("{label:<16}{text}\n")).collect();
    console::print(&format!("{preamble}{}", model.report_text()))
}
