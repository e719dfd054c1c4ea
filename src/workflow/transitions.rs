//! Tables of which labels become which, with their intervals.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::new_points::times;
use super::resolution;
use super::rows::Rows;
use crate::course::{Reading, TransitionTable, all_labels, snapshots_between, widened};
use crate::error::check_count;
use crate::io::{Indexed, Labelled, list};
use crate::model::{Model, Part};
use crate::numeric::mix;
use crate::{Cancellation, Class, Course, Error, FitOptions, Points, Result};

/// The fewest resamples whose extremes are the ends of a 95% interval, and the most that are taken.
const RESAMPLES: (usize, usize) = (39, 100_000);

/// Under which other assumptions the range of each share is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sensitivity {
    /// None.
    None,
    /// Without the growth that was inferred, if any was.
    Growth,
    /// That, and the balanced fit and τ = (0.8, 1), each at ε/4 and at 2ε.
    Wide,
}

/// A table for each group, and each step between some snapshots of a model.
pub struct Tabulation<'a> {
    model: &'a Model,
    /// Each course, with its own indices of the snapshots.
    parts: Vec<(Part<'a>, Vec<usize>)>,
    /// Those of each snapshot that takes part, by input row.
    labels: HashMap<usize, Vec<String>>,
    /// Whether those are not the model's, for which its fit converged.
    has_new_labels: bool,
    reverse: bool,
    is_comparison: bool,
}

impl<'a> Tabulation<'a> {
    /// Enough for the ends of an interval to be right to about a tenth of its width.
    pub const USUAL_RESAMPLES: usize = 200;

    /// The fates of the labels at each of the times `between` at the next, or with `reverse` their ancestors. By
    /// default the times are each course's first and last, and the labels are the model's. A group passes over
    /// the times that it lacks.
    pub fn new(
        model: &'a Model,
        between: &[String],
        labels: Option<&Indexed<String>>,
        reverse: bool,
    ) -> Result<Self> {
        Self::at(model, &times(model, "between", between)?, labels, reverse)
    }

    /// Like [`Tabulation::new`], but with two `groups` the tables are the first's less the second's. By default
    /// they are between the first and the last time that both have.
    pub fn comparing(
        model: &'a Model,
        groups: &[String],
        between: &[String],
        labels: Option<&Indexed<String>>,
        reverse: bool,
    ) -> Result<Self> {
        if groups.is_empty() {
            return Self::new(model, between, labels, reverse);
        }
        let [first, second] =
            model.two_groups(groups)?.map(|part| (part.name, part.course.times()));
        let shared = Vec::from_iter(first.1.iter().copied().filter(|it| second.1.contains(it)));
        let times = match (times(model, "between", between)?, &shared[..]) {
            (given, &[from, .., to]) if given.is_empty() => vec![from, to],
            (given, [_, _, ..]) if given.iter().all(|time| shared.contains(time)) => given,
            _ => {
                let reason = format!("needs times that both groups have: {}", list(&shared));
                return Err(Error::setting("compare", reason));
            }
        };
        let all = Self::at(model, &times, labels, reverse)?;
        let own = |name| all.parts.iter().find(|it| it.0.name == name).cloned();
        let parts = [first.0, second.0].into_iter().filter_map(own).collect();
        Ok(Self { parts, is_comparison: true, ..all })
    }

    fn at(
        model: &'a Model,
        times: &[f64],
        labels: Option<&Indexed<String>>,
        reverse: bool,
    ) -> Result<Self> {
        let rows = Rows::of_plans(model)?;
        if times.len() == 1 {
            return Err(Error::setting("between", "needs two times, or more"));
        }
        times
            .array_windows()
            .try_for_each(|&[from, to]| snapshots_between(model.times(), from, to).map(drop))?;
        let with_own = |part: Part<'a>| {
            let own = match times.is_empty() {
                true => vec![0, part.findings.len()],
                false => (0..part.snapshots.len())
                    .filter(|&k| times.contains(&part.course.times()[k]))
                    .collect(),
            };
            (own.len() > 1).then_some((part, own))
        };
        let parts: Vec<_> = model.parts().into_iter().filter_map(with_own).collect();
        let snapshots = BTreeSet::from_iter(
            parts.iter().flat_map(|(part, own)| own.iter().map(|&k| part.snapshots[k])),
        );
        if parts.is_empty() {
            return Err(Error::setting("between", "no group has cells at two of these times"));
        }
        let own = rows.labels(labels, &Vec::from_iter(snapshots.clone()))?;
        let (labels, has_new_labels) = (snapshots.into_iter().zip(own).collect(), labels.is_some());
        Ok(Self { model, parts, labels, has_new_labels, reverse, is_comparison: false })
    }

    /// For each step, a course's snapshot of its rows, and that of its columns.
    fn steps(&self, own: &[usize]) -> impl Iterator<Item = [usize; 2]> {
        own.array_windows().map(|&[from, to]| if self.reverse { [to, from] } else { [from, to] })
    }

    /// The tables, under what `course` makes of some intervals of each.
    fn tables_under(
        &self,
        course: impl Fn(&Part, Range<usize>) -> Result<Course>,
    ) -> Result<Vec<TransitionTable>> {
        let mut all = Vec::new();
        for (part, own) in &self.parts {
            let course = course(part, own[0]..own[own.len() - 1])?;
            let table = |step: [usize; 2]| {
                let labels = step.map(|k| &self.labels[&part.snapshots[k]][..]);
                let table =
                    course.transition_table(labels, step.map(|k| part.course.times()[k]))?;
                Ok(TransitionTable {
                    groups: part.name.into_iter().map(String::from).collect(),
                    ..table
                })
            };
            all.push(self.steps(own).map(table).collect::<Result<Vec<_>>>()?);
        }
        match &all[..] {
            [first, second] if self.is_comparison => {
                first.iter().zip(second).map(|(a, b)| a.minus(b)).collect()
            }
            _ => Ok(all.concat()),
        }
    }

    /// For fitting its courses again.
    fn options(&self, cancellation: &Cancellation) -> FitOptions {
        let clouds = self.parts.iter().flat_map(|(part, own)| {
            own.iter().map(|&k| {
                let problem = part.course.bridges()[k.saturating_sub(1)].problem();
                (
                    if k == 0 { problem.source() } else { problem.target() },
                    Some(&self.labels[&part.snapshots[k]][..]),
                )
            })
        });
        FitOptions { cancellation: cancellation.clone(), ..FitOptions::with(Class::Sinkhorn) }
            .for_labels(clouds)
    }

    /// The tables, with their ranges, and with intervals if there are any [`resamples`](Tabulation::resamples).
    pub fn tables(
        &self,
        resamples: &[Vec<f64>],
        sensitivity: Sensitivity,
        cancellation: &Cancellation,
    ) -> Result<Vec<TransitionTable>> {
        let mut tables = self.tables_under(|part, intervals| match self.has_new_labels {
            true => resolution::for_groups(part, intervals, |k| Some(&self.labels.get(&k)?[..])),
            false => Ok(part.course.clone()),
        })?;
        let has_growth =
            sensitivity != Sensitivity::None && self.model.course.has_inferred_growth();
        let extremes = Reading::extremes().filter(|_| sensitivity == Sensitivity::Wide);
        for reading in has_growth.then_some(Reading::NO_GROWTH).into_iter().chain(extremes) {
            let options = self.options(cancellation);
            let others = self.tables_under(|part, intervals| {
                part.course.read_as(intervals, reading, &options)
            })?;
            tables.iter_mut().zip(others).for_each(|(table, other)| table.widen(&other.shares));
        }
        let mut first = 0;
        for table in tables.iter_mut().filter(|_| !resamples.is_empty()) {
            let entries = first..first + table.shares.values().len();
            let own: Option<Vec<&[f64]>> =
                resamples.iter().map(|all| all.get(entries.clone())).collect();
            let own =
                own.ok_or_else(|| Error::Input("the resamples are those of other tables".into()))?;
            table.interval = Some(match self.is_comparison {
                true => table.joint_interval(&own),
                false => table.percentile_interval(&own),
            });
            first = entries.end;
        }
        Ok(tables)
    }

    /// Refuses a number of resamples that gives no interval.
    pub fn check_resamples(count: usize) -> Result<usize> {
        if count < RESAMPLES.0 {
            let reason = format!(
                "needs at least {} resamples for a 95% interval; 200 are usual",
                RESAMPLES.0
            );
            return Err(Error::setting("bootstrap", reason));
        }
        check_count("bootstrap", count, RESAMPLES.1)
    }

    /// For each of some resamples, the shares of all the tables. Each depends only on the seed and its own number.
    /// `progress` hears how many are done.
    pub fn resamples(
        &self,
        (numbers, seed): (Range<usize>, u64),
        cancellation: &Cancellation,
        progress: &dyn Fn(usize),
    ) -> Result<Vec<Vec<f64>>> {
        let options = self.options(cancellation);
        let resample = |number: usize| {
            let seed = mix(mix(0, seed), number as u64);
            let tables = self
                .tables_under(|part, intervals| part.course.resampled(intervals, seed, &options))?;
            progress(number + 1 - numbers.start);
            Ok(tables.into_iter().flat_map(|table| table.shares.into_values()).collect())
        };
        numbers.clone().map(resample).collect()
    }

    /// A row for each point of the one step. The keys are the direction, both times, the ID or the row, the label,
    /// and any group.
    pub fn per_point(&self) -> Result<Labelled> {
        let (mut all, mut key_names) = (Vec::new(), Vec::new());
        for (part, places) in &self.parts {
            let [step @ [own, other]] = self.steps(places).collect::<Vec<_>>()[..] else {
                return Err(Error::setting("between", "needs two times for a row for each point"));
            };
            let ([from, to], [own, other]) = (
                [0, 1].map(|k| part.course.times()[places[k]]),
                [own, other].map(|k| part.snapshots[k]),
            );
            let fates = resolution::for_points(part, places[0]..places[1])?.transitions(
                &self.labels[&other],
                from,
                to,
                self.reverse,
            )?;
            let (cells, (names, opening)) =
                (&self.model.cells[own], opening(step.map(|k| part.course.times()[k])));
            key_names = names
                .into_iter()
                .chain([cells.key_name(), "label"])
                .chain(part.name.map(|_| "group"))
                .collect();
            let keys = |&row: &usize| {
                let own = [cells.id_or_row(row), self.labels[&own][row].clone()];
                opening.clone().into_iter().chain(own).chain(part.name.map(String::from)).collect()
            };
            all.push((fates.rows.iter().map(keys).collect(), fates.labels, fates.probabilities));
        }
        Ok(one_below_the_other(key_names, all))
    }
}

/// The keys of each of some rows, the labels of their columns, and their shares.
type Block = (Vec<Vec<String>>, Vec<String>, Points);

/// With a column for each label of any.
fn one_below_the_other(key_names: Vec<&'static str>, blocks: Vec<Block>) -> Labelled {
    let columns = all_labels(blocks.iter().map(|block| &block.1));
    let (mut keys, mut values) =
        (vec![Vec::new(); key_names.len()], Points::computed(columns.len(), Vec::new()));
    for (rows, labels, shares) in blocks {
        rows.into_iter()
            .for_each(|row| keys.iter_mut().zip(row).for_each(|(column, key)| column.push(key)));
        values.extend(&widened(&shares, &labels, &columns));
    }
    Labelled { key_names, keys, values, columns }
}

/// The names and the cells of the columns that tell what a table holds.
fn opening(times: [f64; 2]) -> ([&'static str; 3], [String; 3]) {
    let (name, direction) =
        if times[0] > times[1] { ("ancestor_time", "ancestors") } else { ("fate_time", "fates") };
    (["direction", "time", name], [direction.into(), times[0].to_string(), times[1].to_string()])
}

/// Tables one below the other. The keys are the direction, both times, any `group`, and the label; with `counts` the
/// number of its `cells`; and where there are intervals or ranges, the `statistic`. Unless `all_ranges` are wanted,
/// a label has its range only if some share's is [notable](TransitionTable::notable_range).
pub fn stacked(tables: &[TransitionTable], counts: bool, all_ranges: bool) -> Labelled {
    let has_range = |table: &TransitionTable, row: usize| {
        table.range.is_some()
            && (all_ranges
                || (0..table.shares.dim()).any(|k| table.notable_range(row, k).is_some()))
    };
    let has_statistics = tables
        .iter()
        .any(|it| it.interval.is_some() || (0..it.shares.len()).any(|row| has_range(it, row)));
    let has_groups = !tables[0].groups.is_empty();
    let block = |table: &TransitionTable| {
        let (mut keys, mut values) = (Vec::new(), Vec::new());
        for (row, label) in table.labels[0].iter().enumerate() {
            let interval = ["low", "high"].into_iter().zip(table.interval.iter().flatten());
            let range = ["least", "most"]
                .into_iter()
                .zip(table.range.iter().flatten().filter(|_| has_range(table, row)));
            for (name, shares) in
                [("estimate", &table.shares)].into_iter().chain(interval).chain(range)
            {
                let more = [
                    has_groups.then(|| table.groups.join(" minus ")),
                    Some(label.clone()),
                    counts.then(|| table.counts[0][row].to_string()),
                    has_statistics.then(|| name.into()),
                ];
                keys.push(
                    opening(table.times).1.into_iter().chain(more.into_iter().flatten()).collect(),
                );
                values.extend_from_slice(shares.row(row));
            }
        }
        (keys, table.labels[1].clone(), Points::computed(table.shares.dim(), values))
    };
    let more = [
        has_groups.then_some("group"),
        Some("label"),
        counts.then_some("cells"),
        has_statistics.then_some("statistic"),
    ];
    let key_names =
        opening(tables[0].times).0.into_iter().chain(more.into_iter().flatten()).collect();
    one_below_the_other(key_names, tables.iter().map(block).collect())
}
