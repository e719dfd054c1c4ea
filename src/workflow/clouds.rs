//! From tables to the snapshots of a bridge or of a course.

use std::borrow::Cow;
use std::collections::HashSet;

use super::coordinates::in_common;
use super::doubts::check_snapshots;
use super::input::{Input, Notes, Times, read};
use crate::cloud::Matrix;
use crate::course::{MAX_SNAPSHOTS, label_order};
use crate::error::check_count;
use crate::io::{Cells, Clock, Dataset, Origin, Selection, Source, in_file};
use crate::model::Projection;
use crate::{Advice, Error, Result, Snapshot, Value};

/// Times that differ by less than this share of the course's length differ by rounding, as in an `f32`.
const ROUNDING: f64 = 1e-7;

/// More are surely no conditions, but IDs.
const MAX_GROUPS: usize = 1000;

pub(super) type OfGroup<'a> = (Option<&'a String>, Cow<'a, [Snapshot]>);

/// Snapshots in common coordinates, and all that a model keeps of their tables.
pub(super) struct Clouds {
    pub snapshots: Vec<Snapshot>,
    pub cells: Vec<Cells>,
    pub origin: Origin,
    pub clock: Clock,
    pub projection: Option<Projection>,
    /// For each table, a title and which columns were used.
    pub summaries: Vec<(String, String)>,
    /// For each table of a pair, the names of its coordinates in its own order.
    pub own_columns: Vec<Option<Vec<String>>>,
}

/// The first table ends no interval, and the last starts none.
fn in_its_roles(k: usize, count: usize, mut selection: Selection) -> Selection {
    if k == 0 {
        selection.target_weights = None;
    }
    if k + 1 == count {
        (selection.source_weights, selection.growth_rates) = (None, None);
    }
    selection
}

impl Clouds {
    /// A source at time 0, and a target at `horizon`.
    pub fn pair(
        sources: &[&dyn Source],
        input: &Input,
        horizon: f64,
        notes: Notes,
    ) -> Result<Self> {
        if matches!(input.times, Some(Times::List(_))) {
            return Err(Error::setting("times", "takes labels with their times here"));
        }
        if input.selection.group_column.is_some() {
            return Err(Error::setting(
                "group-column",
                "needs a time course; for two tables, give their times",
            ));
        } else if input.infers_growth() == Some(true) {
            return Err(Error::setting(
                "growth-rates",
                "auto needs a time course; for two tables, give their times",
            ));
        }
        let read = input.snapshots(
            sources,
            |k, selection| in_its_roles(k, 2, selection),
            &Clock::default(),
            notes,
        )?;
        let (all, clocks): (Vec<_>, Vec<_>) = read.into_iter().unzip();
        let own_columns = all.iter().map(|data| data.columns.clone()).collect();
        let (all, projection) = in_common(all, input, notes)?;
        let titles = ["source columns", "target columns"].map(String::from);
        let summaries =
            titles.into_iter().zip(all.iter().map(|data| data.summary.clone())).collect();
        let clock = if input.times.is_some() { clocks[0].clone() } else { Clock::default() };
        Ok(Self {
            own_columns,
            ..Self::new(all, &[0.0, horizon], input, (clock, projection, summaries))?
        })
    }

    /// The snapshots in one table, or in one table each.
    pub fn course(sources: &[&dyn Source], input: &Input, notes: Notes) -> Result<Self> {
        if !input.at_time.is_empty() {
            return Err(Error::setting("at-time", "picks one time, but a course takes them all"));
        }
        let mut clock = input.clock(&Clock::default())?;
        let given = match &input.times {
            Some(Times::List(labels)) => {
                let times = clock.read(&labels.iter().map(String::as_str).collect::<Vec<_>>());
                Some(times.map_err(|advice| Error::setting("times", advice.text))?)
            }
            _ => None,
        };
        match sources {
            [] => Err(Error::Input("there are no points".into())),
            [source] => Self::of_table(*source, input, (given, clock), notes),
            _ => Self::of_tables(sources, input, (given, clock), notes),
        }
    }

    /// Refuses them if there is no room to solve their largest interval: so much for each point, and a sampled plan.
    pub fn check_memory(&self) -> Result<()> {
        let size =
            |[from, to]: &[Snapshot; 2]| from.leaving.points().len() + to.arriving.points().len();
        let points = self.snapshots.array_windows().map(size).fold(0, usize::max);
        let dim = self.snapshots[0].leaving.points().dim();
        Error::check_memory(points * (240 + 32 * dim) + (1000 * points).min(256 << 20))
    }

    /// The snapshots of each group, in which it has cells; or without groups, all of them.
    pub fn groups<'a>(&'a self) -> Result<Vec<OfGroup<'a>>> {
        let Some(groups) =
            self.cells.iter().map(|it| it.groups.as_ref()).collect::<Option<Vec<_>>>()
        else {
            return Ok(vec![(None, Cow::Borrowed(&self.snapshots))]);
        };
        let mut names =
            Vec::from_iter(HashSet::<&String>::from_iter(groups.iter().copied().flatten()));
        names.sort_by_key(|name| label_order(name));
        check_count("group-column", names.len(), MAX_GROUPS)?;
        let of_group = |name: &'a String| {
            let own = |(snapshot, groups): (&Snapshot, &&Vec<String>)| {
                let [arriving, leaving] = [&snapshot.arriving, &snapshot.leaving].map(|cloud| {
                    let rows = Vec::from_iter(
                        (0..cloud.points().len())
                            .filter(|&i| groups[cloud.input_rows()[i]] == *name),
                    );
                    (!rows.is_empty()).then(|| cloud.subset(&rows))
                });
                Some(Snapshot {
                    time: snapshot.time,
                    arriving: arriving?,
                    leaving: leaving?,
                    growth_rates: snapshot.growth_rates.clone(),
                })
            };
            match self.snapshots.iter().zip(&groups).filter_map(own).collect::<Vec<_>>() {
                _ if name.is_empty() => {
                    Err(Error::setting("group-column", "some cells have no group"))
                }
                few if few.len() < 2 => Err(Error::setting(
                    "group-column",
                    format!("the group {name} needs cells at two times or more"),
                )),
                own => Ok((Some(name), own.into())),
            }
        };
        names.into_iter().map(of_group).collect()
    }

    fn of_table(
        source: &dyn Source,
        input: &Input,
        (given, mut clock): (Option<Vec<f64>>, Clock),
        notes: Notes,
    ) -> Result<Self> {
        let mut selection = Selection { is_course: true, ..input.selection(0, 1)? };
        selection.expected.array_times.clone_from(&given);
        let data = match given {
            Some(_) => read(source, &selection, &mut |labels| Ok(places(labels)), notes)?,
            None => read(source, &selection, &mut |labels| clock.read(labels), notes)?,
        };
        match (&given, data.form.layers) {
            (Some(given), Some(layers)) if given.len() != layers => {
                return Err(wrong_count(given, layers));
            }
            (Some(_), None) => {
                return Err(Error::setting(
                    "times",
                    "for one table, needs each label with its time, as in early=0,late=3",
                ));
            }
            _ => {}
        }
        let times = snapshot_times(&data)?;
        let (all, projection) = in_common(vec![data], input, notes)?;
        let at = |&time: &f64| {
            let rows = all[0].rows_at(time);
            all[0].with_rows(all[0].points.select(&rows), &rows)
        };
        let summaries = vec![("columns".into(), all[0].summary.clone())];
        let mut clouds = Self::new(
            times.iter().map(at).collect(),
            &times,
            input,
            (clock, projection, summaries),
        )?;
        clouds.origin.array_times = given;
        Ok(clouds)
    }

    fn of_tables(
        sources: &[&dyn Source],
        input: &Input,
        (given, mut clock): (Option<Vec<f64>>, Clock),
        notes: Notes,
    ) -> Result<Self> {
        let (count, mut all, mut labels) = (sources.len(), Vec::new(), Vec::new());
        if let Some(given) = given.as_ref().filter(|given| given.len() != count) {
            return Err(wrong_count(given, count));
        }
        for (k, &source) in sources.iter().enumerate() {
            let selection = match (&given, input.selection(k, count)?) {
                (Some(times), selection) => {
                    let rank = times.iter().filter(|&&other| other < times[k]).count();
                    in_its_roles(rank, count, selection)
                }
                (None, selection) => Selection { is_course: true, ..selection },
            };
            // The labels of all the tables are read together, since the others may settle what one means.
            let mut label = None;
            let mut defer = |own: &[&str]| {
                label = own.first().map(|&it| it.to_owned());
                Ok(places(own))
            };
            let data = read(source, &selection, &mut defer, notes)?;
            let mut times = data.distinct_times();
            // A cytometer's clock says nothing against the time that is given.
            if given.is_some() && times.len() > 2 && are_mostly_lone(&data, &times) {
                times.clear();
                label = None;
            }
            let advice = match times[..] {
                [] if given.is_none() => Advice::new("its time is not known")
                    .pass("times", Value::Open, "with a time for each table")
                    .pass("time-column", Value::Open, ""),
                [_, _, ..] => {
                    Advice::new("it holds several times, but each table of a course must hold one")
                        .pass("time-column", "none", "to pool them")
                }
                ref own => {
                    labels.extend(label.or(own.first().map(f64::to_string)));
                    all.push(data);
                    continue;
                }
            };
            return Err(in_file(&data.path, advice.into()));
        }
        let times = match given {
            Some(times) if labels.iter().collect::<HashSet<_>>().len() == count => {
                clock.learn(labels.into_iter().zip(times.iter().copied()));
                times
            }
            Some(times) => times,
            None => clock
                .read(&labels.iter().map(String::as_str).collect::<Vec<_>>())
                .map_err(Error::Unclear)?,
        };
        let mut end = 0;
        let with_start = |data: Dataset<Matrix>| {
            end += data.cells.len();
            (end - data.cells.len(), data)
        };
        let mut timed: Vec<_> = times.into_iter().zip(all.into_iter().map(with_start)).collect();
        timed.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (times, (starts, all)): (Vec<f64>, (Vec<usize>, Vec<_>)) = timed.into_iter().unzip();
        if let Some(k) = nearly_equal(&times) {
            let [first, second] = [k, k + 1].map(|k| all[k].path.display());
            return Err(Error::setting(
                "times",
                format!("{first} and {second} are both at time {}", times[k]),
            ));
        }
        let (all, projection) = in_common(all, input, notes)?;
        let summary =
            |(data, time): (&Dataset, &f64)| (format!("columns at {time}"), data.summary.clone());
        let summaries = all.iter().zip(&times).map(summary).collect();
        let mut clouds = Self::new(all, &times, input, (clock, projection, summaries))?;
        for (cells, start) in clouds.cells.iter_mut().zip(starts) {
            cells.places.iter_mut().for_each(|place| *place += start);
        }
        Ok(clouds)
    }

    fn new(
        all: Vec<Dataset>,
        times: &[f64],
        input: &Input,
        (clock, projection, summaries): (Clock, Option<Projection>, Vec<(String, String)>),
    ) -> Result<Self> {
        check_snapshots(&all, input)?;
        let snapshot = |(k, data): (usize, &Dataset)| {
            let arriving = if k == 0 { data.cloud()? } else { data.arriving()? };
            let (leaving, growth_rates) =
                if k + 1 < times.len() { data.leaving()? } else { (arriving.clone(), None) };
            Ok(Snapshot { time: times[k], arriving, leaving, growth_rates })
        };
        let selection = input.selection(0, summaries.len())?;
        Ok(Self {
            snapshots: all.iter().enumerate().map(snapshot).collect::<Result<_>>()?,
            origin: Origin {
                has_single_times: all.iter().any(|data| data.origin.has_single_times),
                is_unordered: all.iter().any(|data| data.origin.is_unordered),
                ..all[0].origin(selection.embedding.or(selection.expected.embedding))
            },
            cells: all.into_iter().map(|data| data.cells).collect(),
            clock: if clock.is_plain() { Clock::default() } else { clock },
            projection,
            summaries,
            own_columns: Vec::new(),
        })
    }
}

/// Stands in for times that are given, or read, later.
fn places(labels: &[&str]) -> Vec<f64> {
    (0..labels.len()).map(|k| k as f64).collect()
}

fn wrong_count(given: &[f64], count: usize) -> Error {
    Error::setting("times", format!("gives {} times for {count} snapshots", given.len()))
}

/// The first of two rising times that only rounding tells apart.
fn nearly_equal(times: &[f64]) -> Option<usize> {
    let length = times.last()? - times[0];
    times
        .array_windows()
        .position(|[from, to]| to - from <= (ROUNDING * length).max(1e-14 * from.abs()))
}

/// Whether the distinct `times` of a table are too many for snapshots, or mostly those of one point.
fn are_mostly_lone(data: &Dataset<Matrix>, times: &[f64]) -> bool {
    let lone = || times.iter().filter(|&&time| data.rows_at(time).len() == 1).count();
    times.len() > MAX_SNAPSHOTS || 2 * lone() > times.len()
}

/// The times of a table, if they are those of snapshots.
fn snapshot_times(data: &Dataset<Matrix>) -> Result<Vec<f64>> {
    let times = data.distinct_times();
    let is_even = times.array_windows().all(|[a, b, c]| (a + c - 2.0 * b).abs() <= 1e-6 * (c - a));
    let advice = if times.len() < 2 {
        let text = format!(
            "a single bridge needs a target too, and a course a column of two or more times; its columns are {}",
            data.other_columns
        );
        Advice::new(text).pass("time-column", Value::Open, "to name one, or a file of times")
    } else if times.len() > MAX_SNAPSHOTS || (!is_even && are_mostly_lone(data, &times)) {
        Advice::new(format!(
            "its {} points have {} distinct times, which seem continuous, as a pseudotime is; a course needs \
             at most {MAX_SNAPSHOTS} snapshots of several points each, so round or bin the times",
            data.points.shape().0,
            times.len()
        ))
    } else if let Some(k) = nearly_equal(&times) {
        Advice::new(format!(
            "its times {} and {} are nearly equal; round the times",
            times[k],
            times[k + 1]
        ))
    } else {
        return Ok(times);
    };
    Err(in_file(&data.path, advice.into()))
}
