use std::path::PathBuf;

use clap::{Args, ValueEnum};
use hermite_bridge::io::TableWriter;
use hermite_bridge::{Result, synthetic};

/// Draw a toy cloud in the plane
#[derive(Args)]
pub struct Generate {
    /// The cloud
    #[arg(value_enum)]
    shape: Shape,
    /// The number of points
    #[arg(short = 'n', long, default_value_t = 2000)]
    count: usize,
    /// The seed of the random draws
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// The .csv, .tsv or .npy file to write [default: CSV on standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Shape {
    SwissRoll,
    SCurve,
    GaussianGrid,
    Normal,
}

impl Generate {
    pub fn run(&self) -> Result<()> {
        let writer = TableWriter::create(self.output.as_deref(), &[])?;
        let points = match self.shape {
            Shape::SwissRoll => synthetic::swiss_roll(self.count, self.seed),
            Shape::SCurve => synthetic::s_curve(self.count, self.seed),
            Shape::GaussianGrid => synthetic::gaussian_grid(self.count, self.seed),
            Shape::Normal => synthetic::normal(self.count, 2, self.seed),
        }?;
        writer.finish(&points.into())
    }
}
