//! Paths from a model, under the IDs of their starts.

use super::end_law::EndLaw;
use super::input::{Input, Notes};
use super::new_points::{for_model, time, time_of, times};
use crate::io::{Cells, Dataset, Source, TableWriter, list, pick};
use crate::model::{Model, Part};
use crate::{
    Advice, Cancellation, Error, Interpolation, Method, Paths, Result, Sampler, Sampling, Schedule,
};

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
    /// Where paths from new starts end. Whoever needs the rows of the ends should ask for them [`with_ends`](Drawing::with_ends).
    pub end_law: EndLaw,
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
    /// Those of each group, or the only one.
    samplers: Vec<(Part<'a>, Sampler<'a>)>,
    model: &'a Model,
    /// The starting points and those to end on, where they are new.
    new: [Option<Dataset>; 2],
}

impl Drawing<'_> {
    /// The same, whose paths end on points of the `model`'s if they can, unless another law was asked for.
    pub fn with_ends(self, model: &Model) -> Self {
        let is_open = self.end_law == EndLaw::Auto && model.bridge().plan().is_ok();
        Self { end_law: if is_open { EndLaw::Points } else { self.end_law }, ..self }
    }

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
        let mut sampling = Sampling {
            times: times(model, "time", &self.times)?,
            starts: starts.as_ref().map(|data| data.cloud()).transpose()?,
            start_time,
            count: self.count,
            reverse: self.reverse,
            reference: reference.as_ref().map(|data| data.cloud()).transpose()?,
            for_new_starts: Vec::new(),
            method,
            schedule: self.schedule,
            interpolation: self.interpolation,
            seed: self.seed,
        };
        if starts.is_some() && reference.is_none() {
            sampling.for_new_starts = self.end_law.along(&model.only_part()?, &sampling, notes)?;
        } else if self.end_law == EndLaw::Learned && model.bridge().plan().is_ok() {
            return Err(Error::setting(
                "end-law",
                "learned is for new starts, without a reference",
            ));
        }
        let samplers = samplers(model, &sampling)?;
        samplers[0]
            .1
            .doubts()?
            .into_iter()
            .chain(samplers.iter().find_map(|it| it.1.note()))
            .for_each(notes);
        let is_absent = |name: &&str| samplers.iter().all(|it| it.0.name != Some(name));
        let absent = Vec::from_iter(model.group_names().into_iter().filter(is_absent));
        if !absent.is_empty() {
            notes(Advice::new(format!(
                "these groups have no paths at those times: {}",
                list(&absent)
            )));
        }
        Ok(Samples { samplers, model, new: [starts, reference] })
    }
}

/// A sampler for each group whose course holds the times. They share any count by their numbers of cells.
pub(super) fn samplers<'a>(
    model: &'a Model,
    sampling: &Sampling,
) -> Result<Vec<(Part<'a>, Sampler<'a>)>> {
    if model.parts().len() == 1 || sampling.starts.is_some() || sampling.reference.is_some() {
        let part = model.only_part()?;
        let sampler = part.course.sampler(sampling)?;
        return Ok(vec![(part, sampler)]);
    }
    let far_end = model.times()[if sampling.reverse { 0 } else { model.cells.len() - 1 }];
    let times = if sampling.times.is_empty() { vec![far_end] } else { sampling.times.clone() };
    let holds = |part: &Part| {
        let own = part.course.times();
        times
            .iter()
            .chain(&sampling.start_time)
            .all(|time| (own[0]..=own[own.len() - 1]).contains(time))
    };
    let parts: Vec<Part> = model.parts().into_iter().filter(holds).collect();
    let cells = |part: &Part| {
        part.course.bridges().iter().map(|it| it.problem().source().points().len()).sum::<usize>()
            / part.findings.len()
    };
    let (total, mut so_far, mut all) = (parts.iter().map(cells).sum::<usize>(), 0, Vec::new());
    for part in parts {
        let ends = [so_far, so_far + cells(&part)];
        let count = sampling
            .count
            .map(|count| ends.map(|end| (count as u128 * end as u128 / total as u128) as usize))
            .map(|[from, to]| to - from);
        so_far = ends[1];
        if count != Some(0) || sampling.count == count {
            let sampler = part.course.sampler(&Sampling {
                times: times.clone(),
                count,
                ..sampling.clone()
            })?;
            all.push((part, sampler));
        }
    }
    if all.is_empty() {
        Err(Error::setting("time", "lies outside the course of every group"))
    } else {
        Ok(all)
    }
}

impl Samples<'_> {
    /// The number of paths.
    pub fn count(&self) -> usize {
        self.samplers.iter().map(|it| it.1.count()).sum()
    }

    /// Whether they have weights, which a bare array lacks.
    pub fn are_weighted(&self) -> bool {
        self.samplers[0].1.is_weighted()
    }

    /// Those among which a sampler's paths start (0) or end (1).
    fn cells(&self, (part, sampler): &(Part, Sampler), side: usize) -> &Cells {
        let snapshot = [sampler.start_snapshot().unwrap_or(0), sampler.end_snapshot()][side];
        self.new[side]
            .as_ref()
            .map_or(&self.model.cells[part.snapshots[snapshot]], |data| &data.cells)
    }

    /// All the paths, group after group, and the rows of their starts and ends in the data as it was given, where
    /// those are known. `progress` hears after each batch how many are done.
    pub fn all(
        mut self,
        cancellation: &Cancellation,
        progress: &dyn Fn(usize),
    ) -> Result<(Paths, [Option<Vec<usize>>; 2])> {
        let (mut all, mut rows, mut first) = (Vec::new(), [Vec::new(), Vec::new()], 0);
        for (part, sampler) in std::mem::take(&mut self.samplers) {
            let own = (part, sampler.cancelled_by(cancellation.clone()));
            let mut paths = own.1.all_with_progress(&|done| progress(first + done))?;
            for (side, places) in [&paths.starts, &paths.ends].into_iter().enumerate() {
                if self.new[side].is_some() || !self.model.origin.is_unordered {
                    rows[side].extend(pick(&self.cells(&own, side).places, places));
                }
            }
            for birth in &mut paths.births {
                (birth.path, birth.snapshot) =
                    (first + birth.path, own.0.snapshots[birth.snapshot]);
            }
            first += paths.starts.len();
            all.push(Ok(paths));
        }
        Ok((Paths::joined(all.into_iter())?, rows.map(|rows| (!rows.is_empty()).then_some(rows))))
    }

    /// Writes the columns `path`, `time`, the start's `id` and `group` if there are any, `with_ends` the ID or the row of
    /// the `end`, any `weight`, and the coordinates. `progress` hears after each batch how many paths are done.
    pub fn write(
        &self,
        mut writer: TableWriter,
        with_ends: bool,
        progress: &dyn Fn(usize),
    ) -> Result<()> {
        let own @ (part, sampler) = &self.samplers[0];
        let (has_ids, mut first) = (self.cells(own, 0).ids.is_some(), 0);
        let times: Vec<String> = sampler.times().iter().map(f64::to_string).collect();
        let more = [
            ("id", has_ids),
            ("group", part.name.is_some()),
            ("end", with_ends),
            ("weight", sampler.is_weighted()),
        ];
        let labels: Vec<&str> = ["path", "time"]
            .into_iter()
            .chain(more.iter().filter(|it| it.1).map(|it| it.0))
            .collect();
        if with_ends && !writer.is_text() {
            return Err(Error::setting(
                "ends",
                "needs a table of text, since .npy holds only the coordinates",
            ));
        }
        writer.begin(&labels, &self.model.column_names(), times.len(), self.count())?;
        for own @ (part, sampler) in &self.samplers {
            let skipped = first;
            for paths in sampler.batches() {
                let paths = paths?;
                if with_ends && paths.ends.is_empty() {
                    let reason = "are not known for a learned law, nor where Euler's steps stop short of a snapshot";
                    return Err(Error::setting("ends", reason));
                }
                let keys = |path: usize, time: usize| {
                    let (number, cells, row) = match sampler.birth_at(&paths, path - skipped, time)
                    {
                        Some(birth) => {
                            let snapshot = part.snapshots[birth.snapshot];
                            (path + snapshot * self.count(), &self.model.cells[snapshot], birth.row)
                        }
                        None => (path, self.cells(own, 0), paths.starts[path - first]),
                    };
                    let more = [
                        has_ids.then(|| cells.id_or_row(row)),
                        part.name.map(String::from),
                        with_ends.then(|| self.cells(own, 1).id_or_row(paths.ends[path - first])),
                        paths.weights.get(time).map(|weights| weights[path - first].to_string()),
                    ];
                    [number.to_string(), times[time].clone()]
                        .into_iter()
                        .chain(more.into_iter().flatten())
                        .collect()
                };
                writer.write(&paths.positions, keys)?;
                first += paths.starts.len();
                progress(first);
            }
        }
        writer.commit()
    }
}
