use std::borrow::Cow;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use hermite_bridge::io::TableWriter;
use hermite_bridge::{Bridge, Course, Result, Schedule};

use crate::options::{Hardware, Reader};

/// Evaluate a bridge's potential, drift or mean endpoint at given points
#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Eval {
    /// A model from `hbridge fit`
    model: PathBuf,
    /// Where to evaluate, one point to a row
    points: PathBuf,
    /// What to evaluate
    #[arg(long, value_enum)]
    what: Quantity,
    /// When the paths are at the points [default: the start]; for the potential, which interval of a course [default: the last]
    #[arg(long, value_name = "T")]
    time: Option<f64>,
    /// For paths that run from the target to the source
    #[arg(long, conflicts_with = "schedule")]
    reverse: bool,
    /// How the noise is spread over time
    #[arg(long, value_enum, default_value_t)]
    schedule: Schedule,
    /// The .csv, .tsv or .npy file to write [default: CSV on standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    reader: Reader,
    #[command(flatten)]
    hardware: Hardware,
}

#[derive(Clone, Copy, ValueEnum)]
enum Quantity {
    /// log g, scaled so that the mean of 1/g over the fitted target is 1
    LogPotential,
    /// The mean velocity of a path at the point
    Drift,
    /// The mean position at the next snapshot of a path at the point
    Destination,
}

impl Eval {
    /// The bridge just after `time`, or just before it, in the direction asked for; and that time on its clock.
    fn bridge_at<'a>(
        &self,
        course: &'a Course,
        time: f64,
        is_after: bool,
    ) -> Result<(Cow<'a, Bridge>, f64)> {
        let (bridge, time) =
            if is_after { course.bridge_from(time)? } else { course.bridge_until(time)? };
        Ok(match self.reverse {
            true => (Cow::Owned(bridge.reversed()?), bridge.problem().diffusion().horizon() - time),
            false => (Cow::Borrowed(bridge), time),
        })
    }

    pub fn run(&self) -> Result<()> {
        self.hardware.start()?;
        let writer = TableWriter::create(self.output.as_deref(), &[&self.model, &self.points])?;
        let model = self.hardware.load(&self.model)?;
        let [Some(data)] = self.reader.for_model([Some(&self.points)], &model)? else {
            unreachable!("one path was given")
        };
        let (course, points) = (&model.course, &data.points);
        let [first, .., last] = *course.times() else { unreachable!("a course has two times") };
        let (names, values) = match self.what {
            Quantity::LogPotential => {
                // Running backwards, the potential is D, on the snapshot that opens the interval.
                let (bridge, _) = self.bridge_at(
                    course,
                    self.time.unwrap_or(if self.reverse { first } else { last }),
                    self.reverse,
                )?;
                (vec!["log_potential".into()], bridge.log_potential(points)?)
            }
            what => {
                let (bridge, time) = self.bridge_at(
                    course,
                    self.time.unwrap_or(if self.reverse { last } else { first }),
                    !self.reverse,
                )?;
                let evaluate = if matches!(what, Quantity::Drift) {
                    Bridge::drift
                } else {
                    Bridge::destination
                };
                (
                    model.column_names(),
                    evaluate(&bridge, points, time, self.schedule)?.into_values(),
                )
            }
        };
        writer.finish_with(&names, &values, data.annotations.ids.as_deref())
    }
}
