//! What the examples share: their options, and how they print and save their results.

#![allow(dead_code, reason = "each example uses a part")]

pub mod experiment;
pub mod known;
pub mod terminal;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use hermite_bridge::plot::{Chart, charts};

pub type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Runs an example, and prints any error in words.
pub fn run(example: impl FnOnce() -> Outcome) -> ExitCode {
    example().map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

#[derive(Args)]
pub struct Output {
    /// The directory for the CSV and SVG files
    #[arg(short, long, value_name = "DIR", default_value = "hbridge-results")]
    output: PathBuf,
}

impl Output {
    pub fn write(&self, name: &str, contents: &str) -> Outcome {
        std::fs::create_dir_all(&self.output)?;
        std::fs::write(self.output.join(name), contents)?;
        eprintln!("wrote {}", self.output.join(name).display());
        Ok(())
    }

    /// Prints each chart as a table and as a plot, and saves them.
    pub fn show_charts(&self, name: &str, panels: &[Chart], columns: usize) -> Outcome {
        for chart in panels {
            println!("## {}: {}\n", chart.title, chart.y.label);
            terminal::print_table(&terminal::table_of(chart));
            terminal::print_plot(chart);
        }
        self.save_charts(name, panels, columns)
    }

    /// Writes the charts as `name`.svg, and their points as `name`.csv.
    pub fn save_charts(&self, name: &str, panels: &[Chart], columns: usize) -> Outcome {
        let mut table = csv::Writer::from_writer(Vec::new());
        table.write_record(["panel", "series", "x_name", "x", "y_name", "y"])?;
        for Chart { title, x, y, series } in panels {
            for (series, point) in series
                .iter()
                .flat_map(|series| series.points.iter().map(move |point| (series, point)))
            {
                table.write_record([
                    title,
                    &series.label,
                    &x.label,
                    &point.0.to_string(),
                    &y.label,
                    &point.1.to_string(),
                ])?;
            }
        }
        self.write(&format!("{name}.csv"), &String::from_utf8(table.into_inner()?)?)?;
        self.write(&format!("{name}.svg"), &charts(panels, columns))
    }
}
