//! Paths from a model, under the IDs of their starts.

use super::input::{Input, Notes};
use super::new_points::{for_model, time, time_of, times};
use crate::io::{Annotations, Model, Source, TableWriter};
use crate::{Advice, Error, Interpolation, Method, Result, Sampler, Sampling, Schedule};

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
    /// Short for the smooth interpolation.
    pub smooth: bool,
    /// The seed.
    pub seed: u64,
}

/// Paths that are ready to be drawn.
pub struct Samples<'a> {
    /// It draws them.
    pub sampler: Sampler<'a>,
    model: &'a Model,
    /// Those of the starting points, if they are new.
    starts: Option<Annotations>,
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
            reference: reference.map(|data| data.cloud()).transpose()?,
            method,
            schedule: self.schedule,
            interpolation: self.interpolation,
            smooth: self.smooth,
            seed: self.seed,
        })?;
        sampler.doubts()?.into_iter().chain(sampler.note()).for_each(notes);
        Ok(Samples { sampler, model, starts: starts.map(|data| data.annotations) })
    }
}

impl Samples<'_> {
    fn of_starts(&self) -> &Annotations {
        self.starts
            .as_ref()
            .unwrap_or(&self.model.annotations[self.sampler.start_snapshot().unwrap_or(0)])
    }

    /// Writes the columns `path`, `time`, the start's `id` if there is one, and the coordinates.
    /// `progress` hears after each batch how many paths are done.
    pub fn write(&self, mut writer: TableWriter, progress: &dyn Fn(usize)) -> Result<()> {
        let (sampler, has_ids, mut first) = (&self.sampler, self.of_starts().ids.is_some(), 0);
        let times: Vec<String> = sampler.times().iter().map(f64::to_string).collect();
        let labels = &["path", "time", "id"][..2 + usize::from(has_ids)];
        writer.begin(labels, &self.model.column_names(), times.len(), sampler.count())?;
        for paths in sampler.batches() {
            let paths = paths?;
            let keys = |path: usize, time: usize| {
                let (number, annotations, row) = match sampler.birth_at(&paths, path, time) {
                    Some(birth) => (
                        path + birth.snapshot * sampler.count(),
                        &self.model.annotations[birth.snapshot],
                        birth.row,
                    ),
                    None => (path, self.of_starts(), paths.starts[path - first]),
                };
                let id = has_ids.then(|| annotations.id_or_row(row));
                [number.to_string(), times[time].clone()].into_iter().chain(id).collect()
            };
            writer.write(&paths.positions, keys)?;
            first += paths.starts.len();
            progress(first);
        }
        writer.commit()
    }
}
