use std::path::PathBuf;

use clap::Args;
use serde::Deserialize;

use super::console;
use super::options::{Hardware, Interpolating, Reader, sources};
use super::settings::Settings;
use crate::course::{Distances, Validation};
use crate::workflow::{self, Scores};
use crate::{Relaxation, Result};

/// Leave each inner time of a course out in turn, and score the prediction beside baselines
#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Validate {
    /// A table or an array of three or more times, or a file for each
    #[arg(value_name = "POINTS", required = true)]
    files: Vec<PathBuf>,
    /// The noise's variances to compare [default: chosen from the data]
    #[arg(long, value_name = "E1,E2,…", value_delimiter = ',', conflicts_with = "sigma")]
    epsilon: Vec<f64>,
    /// The noise's deviations per unit of time to compare
    #[arg(long, value_name = "S1,S2,…", value_delimiter = ',')]
    sigma: Vec<f64>,
    /// The values of τ to compare; SOURCE:TARGET gives each side its own [default: 1]
    #[arg(long, value_name = "TAU1,TAU2,…", value_delimiter = ',', value_parser = |text: &str| super::fit::relaxation(text, ':'))]
    unbalanced: Vec<Relaxation>,
    #[command(flatten)]
    scoring: Scoring,
    /// Print the scores as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    reader: Reader,
    #[command(flatten)]
    hardware: Hardware,
}

/// How predictions are scored.
#[derive(Args, Deserialize)]
pub struct Scoring {
    #[command(flatten)]
    paths: Interpolating,
    /// Larger clouds are thinned to this many points for the distances
    #[arg(long, value_name = "N", default_value_t = Validation::default().max_points)]
    max_points: usize,
    /// Average over this many seeds
    #[arg(long, value_name = "N", default_value_t = 1)]
    repeats: usize,
}

impl Scoring {
    /// The validation of each of the `settings`.
    pub fn validation(&self, settings: &Settings) -> Result<Validation> {
        Ok(Validation {
            noises: settings.noises()?,
            relaxations: settings.unbalanced.clone(),
            options: settings.options(),
            process: settings.process()?,
            infers_growth: None,
            tune: settings.tune,
            interpolation: self.paths.chosen()?,
            max_points: self.max_points,
            repeats: self.repeats,
            seed: settings.seed,
        })
    }
}

impl Validate {
    pub fn run(self) -> Result<()> {
        self.hardware.start()?;
        let mut settings = self.settings;
        (settings.epsilon, settings.sigma) = (self.epsilon, self.sigma);
        (settings.unbalanced, settings.device) = (self.unbalanced, self.hardware.device);
        let validation = self.scoring.validation(&settings)?;
        let (input, bar) = (settings.input(&self.reader)?, console::counting_bar(0, "scores"));
        let result = workflow::validate(
            &sources(&self.files),
            &input,
            &validation,
            &console::note,
            &|done, all| {
                bar.set_length(all as u64);
                bar.set_position(done as u64);
            },
        )?;
        drop(bar);
        if self.json {
            return console::print(&format!("{:#}\n", serde_json::json!(result)));
        }
        let Scores { times, thinned_to, scores, summaries } = result;
        let points = thinned_to.map_or("all points".into(), |most| {
            format!("at most {most} random points of each cloud")
        });
        let mut text: String =
            summaries.iter().map(|(title, text)| format!("{title}: {text}\n")).collect();
        text +=
            &format!("Exact distances to the held-out snapshot, on {points}. Lower is better.\n");
        let width = scores.iter().map(|score| score.method.len()).max().unwrap_or(0);
        let pick = |it: &Distances| [it.energy, it.w2, it.w1];
        for (k, name) in ["Energy", "W2", "W1"].into_iter().enumerate() {
            text += &format!("\n{name:width$} {:>9}", "mean");
            text.extend(times.iter().map(|time| format!(" {:>9}", format!("time {time}"))));
            for score in &scores {
                text += &format!("\n{:width$}", score.method);
                let all = [&score.mean].into_iter().chain(&score.by_time);
                text.extend(all.map(|distances| format!(" {:>9}", digits(pick(distances)[k]))));
            }
            text.push('\n');
        }
        console::print(&text)
    }
}

/// Four digits, with trailing zeros.
fn digits(value: f64) -> String {
    if value.is_nan() {
        "none".into()
    } else if (0.001..1e4).contains(&value) {
        format!("{value:.*}", (3.0 - value.log10().floor().max(-1.0)) as usize)
    } else {
        format!("{value:.1e}")
    }
}
