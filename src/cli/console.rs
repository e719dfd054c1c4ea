//! Talking to the user. Nothing here panics on a closed stream, as `println!` would.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::io::{Labelled, TableWriter};
use crate::workflow::Stage;
use crate::{Advice, Error, FitOptions, Model, Result, Value};

/// Writes to standard output.
pub fn print(text: &str) -> Result<()> {
    let written = io::stdout().write_all(text.as_bytes());
    written.map_err(|cause| Error::Write { path: "standard output".into(), cause })
}

/// Whether results go to a terminal.
pub fn is_for_people(output: Option<&Path>) -> bool {
    output.is_none() && io::stdout().is_terminal()
}

/// Writes a table; on a terminal, in aligned columns and with the few digits that `spell` gives.
pub fn table(
    writer: TableWriter,
    output: Option<&Path>,
    table: &Labelled,
    spell: fn(f64) -> String,
) -> Result<()> {
    if !is_for_people(output) {
        return writer.finish(table);
    }
    let names =
        table.key_names.iter().map(|name| name.to_string()).chain(table.columns.iter().cloned());
    let row = |(row, values): (usize, &[f64])| {
        table
            .keys
            .iter()
            .map(|keys| keys[row].clone())
            .chain(values.iter().copied().map(spell))
            .collect()
    };
    let lines: Vec<Vec<String>> =
        [names.collect()].into_iter().chain(table.values.rows().enumerate().map(row)).collect();
    let width = |k: usize| lines.iter().map(|cells| cells[k].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..lines[0].len()).map(width).collect();
    let cell = |(text, &width): (&String, &usize)| {
        format!("{:>width$}", text.replace(char::is_control, " "))
    };
    let line = |cells: &Vec<String>| {
        cells.iter().zip(&widths).map(cell).collect::<Vec<_>>().join("  ") + "\n"
    };
    print(&lines.iter().map(line).collect::<String>())
}

/// Writes a line to standard error.
pub fn tell(kind: &str, message: &str) {
    let _ = writeln!(io::stderr(), "{kind}: {message}");
}

pub fn warn(model: &Model) {
    model.warnings().iter().for_each(|warning| tell("warning", warning));
}

pub fn note(advice: Advice) {
    tell("note", &advice.spelled(option));
}

/// A setting and its value, as they are typed in a shell.
pub fn option(name: &str, value: &Value) -> String {
    let value = match value {
        Value::Open => return format!("--{name}"),
        Value::One(word) => word.clone(),
        Value::List(words) => words.join(","),
        Value::Labels(labels) => {
            labels.iter().map(|label| format!("{label}=T")).collect::<Vec<_>>().join(",")
        }
        Value::Flag(flag) => if *flag { "yes" } else { "no" }.into(),
    };
    match value.chars().all(|c| c.is_alphanumeric() || "_-.,=/:+".contains(c)) {
        true => format!("--{name} {value}"),
        false => format!("--{name} '{}'", value.replace('\'', "'\\''")),
    }
}

/// Shown only on a terminal, and cleared when dropped.
fn bar(length: usize, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are constants");
    ProgressBar::new(length as u64).with_style(style).with_finish(ProgressFinish::AndClear)
}

pub fn counting_bar(length: usize, unit: &'static str) -> ProgressBar {
    bar(length, "{bar:30} {human_pos}/{human_len} {msg}, {eta} to go").with_message(unit)
}

/// A bar that fills as the marginal error falls by decades, or as a network's steps pass.
pub fn fitting_bar(options: &FitOptions) -> impl Fn(Stage) + use<> {
    const LENGTH: usize = 100;
    let (tolerance, steps) =
        (options.tolerance.unwrap_or(0.001), options.training.map(|training| training.steps));
    let bar = bar(LENGTH, "{bar:30} {elapsed} {wide_msg}");
    move |stage| {
        let share = match (stage, steps) {
            (Stage::Tuning(done, all), _) => done as f64 / all as f64,
            (Stage::Fitting(_, state), Some(steps)) => state.iteration as f64 / steps as f64,
            (Stage::Fitting(_, state), None) => (state.marginal_error / 2.0).log(tolerance / 2.0),
        };
        bar.set_message(stage.to_string());
        bar.set_position((LENGTH as f64 * share.min(1.0)) as u64);
    }
}
