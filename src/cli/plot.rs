use std::io::Write;
use std::path::PathBuf;

use clap::Args;

use super::options::{Hardware, Interpolating, Labels, OneGroup};
use crate::io::OutputFile;
use crate::{Error, Result, workflow};

/// Draw a bridge: its ends, some paths, and the cloud and its density at several times
#[derive(Args)]
pub struct Plot {
    /// A model from `hbridge fit`
    model: PathBuf,
    /// The picture to write
    #[arg(short, long, value_name = "OUT.svg")]
    output: PathBuf,
    #[command(flatten)]
    group: OneGroup,
    /// The times to show [default: five, or a course's snapshots and their midpoints]
    #[arg(long, value_name = "T1,T2,…", value_delimiter = ',', allow_hyphen_values = true)]
    time: Vec<String>,
    /// The two coordinates to show [default: above two dimensions, the leading components]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Vec<String>,
    #[command(flatten)]
    labels: Labels,
    #[command(flatten)]
    paths: Interpolating,
    /// The seed of the random draws
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    hardware: Hardware,
}

impl Plot {
    pub fn run(&self) -> Result<()> {
        if self.output.extension().is_some_and(|extension| !extension.eq_ignore_ascii_case("svg")) {
            return Err(Error::setting("output", "pictures are written as .svg"));
        }
        let files: Vec<_> = self.labels.files().chain([self.model.as_path()]).collect();
        let output = OutputFile::create(&self.output, &files)?;
        let model = self.hardware.load(&self.model, &self.group)?;
        let (labels, paths) = (self.labels.read(&model)?, self.paths.chosen()?);
        let shown = (&self.columns[..], labels.as_ref());
        save(output, &workflow::plot(&model, &self.time, shown, paths, self.seed)?)
    }
}

pub fn save(mut output: OutputFile, svg: &str) -> Result<()> {
    output.write_with(|file| file.write_all(svg.as_bytes()))?;
    output.commit()
}
