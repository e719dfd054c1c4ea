//! Paths from a model, under the IDs of their starts.

use super::input::{Input, Notes};
use super::new_points::{for_model, time, time_of, times};
use crate::io::{Cells, Dataset, Source, TableWriter, pick};
use crate::model::Model;
use crate::{Advice, Error, Interpolation, Method, Paths, Result, Sampler, Sampling, Schedule};

/// A [`Method`] by its name.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    strum::Display,
    strum::IntoStaticStr,
    strum::VariantArray,
    strum::EnumMessage,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Integrator {
    /// Draw the endpoint, then the way to it: no time step and no bias
    #[default]
    Exact,
    /// Euler–Maruyama along the drift: the paper's Algorithm 2
    Euler,
}

/// A [`Sampling`] as users give it, with tables for clouds, and numbers or labels for times.
#[derive(Clone, Default)]
pub struct Drawing<'a> {
    /// The times at which to record each path.
    pub times: Vec<String>,
    /// Starting points.
    pub starts: Option<&'a dyn Source>,
    /// When paths start. In a course, starting points have their own time by default.
    pub start_time: Option<String>,
    /// Points to end on.
    pub reference: Option<&'a dyn Source>,
    /// The number of paths.
    pub count: Option<usize>,
    /// Whether to run from the target to the source.
    pub reverse: bool,
    /// The sampler.
    pub method: Integrator,
    /// Euler's steps over each interval.
    pub steps: Option<usize>,
    /// How the noise is spread over time.
    pub schedule: Schedule,
    /// How paths run between snapshots.
    pub interpolation: Option<Interpolation>,
    /// The seed.
    pub seed: u64,
}

/// Paths that are ready to be drawn.
pub struct Samples<'a> {
    /// It draws them.
    pub sampler: Sampler<'a>,
    model: &'a Model,
    /// The starting points and those to end on, where they are new.
    new: [Option<Dataset>; 2],
}

impl Drawing<'_> {
    /// Reads any tables, and checks the settings.
    pub fn prepare<'a>(
        &self,
        model: &'a Model,
        input: &Input,
        notes: Notes,
    ) -> Result<Samples<'a>> {
        let method = match (self.method, self.steps) {
            (Integrator::Euler, steps) => {
                Method::Euler { steps: steps.unwrap_or(Method::DEFAULT_STEPS) }
            }
            (Integrator::Exact, None) => Method::Exact,
            (Integrator::Exact, Some(_)) => {
                return Err(Error::Unclear(
                    Advice::new("the exact sampler takes no steps").pass("method", "euler", ""),
                ));
            }
        };
        let sources: Vec<&dyn Source> = self.starts.into_iter().chain(self.reference).collect();
        let mut tables = for_model(model, &sources, input, notes)?.into_iter();
        let [starts, reference] =
            [self.starts, self.reference].map(|source| source.and_then(|_| tables.next()));
        if let (Some(starts), Some(reference), [label]) = (&starts, &reference, &input.at_time[..])
            && starts.times.is_some()
            && starts.distinct_times() == reference.distinct_times()
        {
            let reason = format!("picks {label} for the reference too; give a time for each table");
            return Err(Error::setting("at-time", reason));
        }
        let start_time = match (&starts, self.start_time.as_deref()) {
            (Some(starts), given) => time_of(starts, model, ("from-time", given), notes)?,
            (None, given) => given.map(|label| time(model, "from-time", label)).transpose()?,
        };
        let sampler = model.course.sampler(&Sampling {
            times: times(model, "time", &self.times)?,
            starts: starts.as_ref().map(|data| data.cloud()).transpose()?,
            start_time,
            count: self.count,
            reverse: self.reverse,
            reference: reference.as_ref().map(|data| data.cloud()).transpose()?,
            method,
            schedule: self.schedule,
            interpolation: self.interpolation,
            seed: self.seed,
        })?;
        sampler.doubts()?.into_iter().chain(sampler.note()).for_each(notes);
        Ok(Samples { sampler, model, new: [starts, reference] })
    }
}

impl Samples<'_> {
    /// The snapshot of the starts (0) or of the ends (1), unless they are new.
    fn snapshot(&self, side: usize) -> usize {
        [self.sampler.start_snapshot().unwrap_or(0), self.sampler.end_snapshot()][side]
    }

    fn cells(&self, side: usize) -> &Cells {
        self.new[side]
            .as_ref()
            .map_or_else(|| &self.model.cells[self.snapshot(side)], |data| &data.cells)
    }

    /// The rows of the starts and of the ends of some paths in the data as it was given, where those are known.
    pub fn rows_in_data(&self, paths: &Paths) -> [Option<Vec<usize>>; 2] {
        [(0, &paths.starts), (1, &paths.ends)].map(|(side, own)| {
            let is_known = self.new[side].is_some() || !self.model.origin.is_unordered;
            (is_known && !own.is_empty()).then(|| pick(&self.cells(side).places, own))
        })
    }

    /// Writes the columns `path`, `time`, the start's `id` if there is one, `with_ends` the ID or the row of the `end`,
    /// and the coordinates. `progress` hears after each batch how many paths are done.
    pub fn write(
        &self,
        mut writer: TableWriter,
        with_ends: bool,
        progress: &dyn Fn(usize),
    ) -> Result<()> {
        let (sampler, has_ids, mut first) = (&self.sampler, self.cells(0).ids.is_some(), 0);
        let times: Vec<String> = sampler.times().iter().map(f64::to_string).collect();
        let labels: Vec<&str> = ["path", "time"]
            .into_iter()
            .chain(has_ids.then_some("id"))
            .chain(with_ends.then_some("end"))
            .collect();
        if with_ends && !writer.is_text() {
            return Err(Error::setting(
                "ends",
                "needs a table of text, since .npy holds only the coordinates",
            ));
        }
        writer.begin(&labels, &self.model.column_names(), times.len(), sampler.count())?;
        for paths in sampler.batches() {
            let paths = paths?;
            if with_ends && paths.ends.is_empty() {
                let reason =
                    "are not known for a mixture, nor where Euler's steps stop short of a snapshot";
                return Err(Error::setting("ends", reason));
            }
            let keys = |path: usize, time: usize| {
                let (number, cells, row) = match sampler.birth_at(&paths, path, time) {
                    Some(birth) => (
                        path + birth.snapshot * sampler.count(),
                        &self.model.cells[birth.snapshot],
                        birth.row,
                    ),
                    None => (path, self.cells(0), paths.starts[path - first]),
                };
                let id = has_ids.then(|| cells.id_or_row(row));
                let end = with_ends.then(|| self.cells(1).id_or_row(paths.ends[path - first]));
                [number.to_string(), times[time].clone()].into_iter().chain(id).chain(end).collect()
            };
            writer.write(&paths.positions, keys)?;
            first += paths.starts.len();
            progress(first);
        }
        writer.commit()
    }
}
