use std::path::PathBuf;

use clap::{Args, ValueEnum};

use crate::io::{Labelled, TableWriter};
use crate::synthetic::Simulation;
use crate::{Error, Points, Result, synthetic};

/// Draw a toy cloud in the plane, or simulate a time course
#[derive(Args)]
pub struct Generate {
    /// The cloud or the course
    #[arg(value_enum)]
    shape: Shape,
    /// The number of points, in a course at each time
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
    /// A course of cells that part into two types, one of which grows faster
    Branching,
    /// A course that winds around a vortex
    Vortex,
    /// A course of prey and predators
    PredatorPrey,
    /// A course of three genes that repress each other in turn
    Repressilator,
}

impl Generate {
    pub fn run(&self) -> Result<()> {
        let (writer, count, seed) =
            (TableWriter::create(self.output.as_deref(), &[])?, self.count, self.seed);
        writer.finish(&match self.shape {
            Shape::SwissRoll => synthetic::swiss_roll(count, seed)?.into(),
            Shape::SCurve => synthetic::s_curve(count, seed)?.into(),
            Shape::GaussianGrid => synthetic::gaussian_grid(count, seed)?.into(),
            Shape::Normal => synthetic::normal(count, 2, seed)?.into(),
            Shape::Branching => with_types(self.course(&Simulation::BRANCHING)?),
            Shape::Vortex => self.course(&Simulation::VORTEX)?,
            Shape::PredatorPrey => self.course(&Simulation::PREDATOR_PREY)?,
            Shape::Repressilator => self.course(&Simulation::REPRESSILATOR)?,
        })
    }

    fn course(&self, simulation: &Simulation) -> Result<Labelled> {
        if self
            .output
            .as_ref()
            .and_then(|it| it.extension())
            .is_some_and(|it| it.eq_ignore_ascii_case("npy"))
        {
            return Err(Error::setting(
                "output",
                "a course is written as .csv or .tsv, with its times",
            ));
        }
        let values =
            simulation.snapshots(self.count, self.seed)?.into_iter().flat_map(Points::into_values);
        let times = simulation.times.iter().flat_map(|time| vec![time.to_string(); self.count]);
        let points = Points::new(simulation.start.len(), values.collect())?;
        Ok(Labelled { key_names: vec!["time"], keys: vec![times.collect()], ..points.into() })
    }
}

fn with_types(mut table: Labelled) -> Labelled {
    let kind = |cell: &[f64]| match cell[1] {
        ..-0.3 => "lower",
        0.3.. => "upper",
        _ => "stem",
    };
    table.key_names.push("type");
    table.keys.push(table.values.rows().map(|cell| kind(cell).into()).collect());
    table
}
