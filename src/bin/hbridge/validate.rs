use std::path::PathBuf;

use clap::Args;
use hermite_bridge::course::{Distances, Validation};
use hermite_bridge::{Noise, Relaxation, Result};
use serde_json::json;

use crate::console;
use crate::options::{Hardware, Reader};
use crate::settings::Settings;

/// Leave each inner time of a course out in turn, and score the prediction beside baselines
#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Validate {
    /// A table of three or more times
    table: PathBuf,
    /// The noise's variances to compare [default: one, chosen from the data]
    #[arg(long, value_name = "E1,E2,…", value_delimiter = ',', conflicts_with = "sigma")]
    epsilon: Vec<f64>,
    /// The noise's deviations per unit of time to compare
    #[arg(long, value_name = "S1,S2,…", value_delimiter = ',')]
    sigma: Vec<f64>,
    /// The values of τ to compare; SOURCE:TARGET gives each side its own
    #[arg(long, value_name = "TAU1,TAU2,…", value_delimiter = ',', default_value = "1", value_parser = |text: &str| crate::fit::relaxation(text, ':'))]
    unbalanced: Vec<Relaxation>,
    /// Bend paths through all remaining snapshots with a spline
    #[arg(long)]
    smooth: bool,
    /// Larger clouds are thinned to this many points for the distances
    #[arg(long, value_name = "N", default_value_t = Validation::default().max_points)]
    max_points: usize,
    /// Average over this many seeds
    #[arg(long, value_name = "N", default_value_t = 1)]
    repeats: usize,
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

impl Validate {
    pub fn run(&self) -> Result<()> {
        self.hardware.start()?;
        let (snapshots, _, table) = self.settings.read_course(&self.reader, &self.table)?;
        let validation = Validation {
            noises: self
                .epsilon
                .iter()
                .copied()
                .map(Noise::Epsilon)
                .chain(self.sigma.iter().copied().map(Noise::Sigma))
                .collect(),
            relaxations: self.unbalanced.clone(),
            options: self.settings.options(self.hardware.device),
            smooth: self.smooth,
            max_points: self.max_points,
            repeats: self.repeats,
            seed: self.settings.seed,
        };
        let bar = console::counting_bar(0, "scores");
        let scores = validation.run(&snapshots, &|done, all| {
            bar.set_length(all as u64);
            bar.set_position(done as u64);
        })?;
        drop(bar);

        let times: Vec<f64> =
            snapshots[1..snapshots.len() - 1].iter().map(|snapshot| snapshot.time).collect();
        let is_thinned =
            snapshots.iter().any(|snapshot| snapshot.arriving.points().len() > self.max_points);
        if self.json {
            let report = json!({ "times": times, "thinned_to": is_thinned.then_some(self.max_points), "scores": scores });
            return console::print(&format!("{report:#}\n"));
        }
        let points = if is_thinned {
            format!("at most {} random points of each cloud", self.max_points)
        } else {
            "all points".into()
        };
        let mut text = format!(
            "Columns: {}\nExact distances to the held-out snapshot, on {points}. Lower is better.\n",
            table.summary
        );
        let width = scores.iter().map(|score| score.method.len()).max().unwrap_or(0);
        let metrics: [(_, fn(&Distances) -> f64); 3] =
            [("Energy", |it| it.energy), ("W2", |it| it.w2), ("W1", |it| it.w1)];
        for (name, pick) in metrics {
            text += &format!("\n{name:width$} {:>9}", "mean");
            text.extend(times.iter().map(|time| format!(" {:>9}", format!("time {time}"))));
            for score in &scores {
                text += &format!("\n{:width$}", score.method);
                let all = [&score.mean].into_iter().chain(&score.by_time);
                text.extend(all.map(|distances| format!(" {:>9}", digits(pick(distances)))));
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
