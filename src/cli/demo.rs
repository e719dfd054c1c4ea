use std::path::PathBuf;

use clap::Args;

use super::options::Hardware;
use super::{console, info, plot};
use crate::io::{OutputFile, TableWriter};
use crate::workflow::{self, Drawing, Input};
use crate::{Class, Error, FitOptions, Model, Problem, Result, synthetic};

const POINTS: usize = 2000;
const EPSILON: f64 = 0.25;
const TIMES: [&str; 5] = ["0", "0.25", "0.5", "0.75", "1"];

/// Bridge a Swiss roll to an S-curve with the paper's Hermite class
#[derive(Args)]
pub struct Demo {
    /// The directory to write to
    #[arg(short, long, value_name = "DIR", default_value = "hbridge-demo")]
    output: PathBuf,
    /// The seed of the random draws
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    hardware: Hardware,
}

impl Demo {
    pub fn run(&self) -> Result<()> {
        self.hardware.start()?;
        std::fs::create_dir_all(&self.output).map_err(|cause| {
            Error::Input(format!(
                "{}: it cannot be made a directory: {cause}",
                self.output.display()
            ))
        })?;
        let source = synthetic::swiss_roll(POINTS, self.seed)?;
        let target = synthetic::s_curve(POINTS, self.seed.wrapping_add(1))?;
        let problem = Problem::with_epsilon(source.clone(), target.clone(), EPSILON)?;
        let options =
            FitOptions { device: self.hardware.device, ..FitOptions::with(Class::Hermite) };
        let (bridge, report) = problem.fit(&options)?;
        let model = Model::new(bridge, report).with_transport_costs()?;

        // The names are the demo's own, so that `-o .` replaces nobody's data.
        let names = [
            "demo-source.csv",
            "demo-target.csv",
            "demo-samples.csv",
            "demo-bridge.safetensors",
            "demo-bridge.svg",
        ];
        let [source_file, target_file, samples_file, model_file, picture_file] =
            names.map(|name| self.output.join(name));
        TableWriter::create(Some(&source_file), &[])?.finish(&source.into())?;
        TableWriter::create(Some(&target_file), &[])?.finish(&target.into())?;
        let drawing = Drawing {
            times: TIMES.map(String::from).into(),
            seed: self.seed,
            ..Drawing::default()
        };
        let samples = drawing.prepare(&model, &Input::default(), &console::note)?;
        samples.write(TableWriter::create(Some(&samples_file), &[])?, false, &|_| {})?;
        model.save(&model_file)?;
        let picture = workflow::plot(&model, &[], (&[], None), None, self.seed)?;
        plot::save(OutputFile::create(&picture_file, &[])?, &picture)?;

        info::print_report(&model, &[("demo".into(), "Swiss roll to S-curve".into())], self.json)?;
        console::tell("wrote", &format!("{} in {}", names.join(", "), self.output.display()));
        Ok(())
    }
}
