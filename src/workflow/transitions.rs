//! Tables of which labels become which, with their intervals.

use std::ops::Range;

use super::new_points::times;
use super::resolution;
use super::rows::Rows;
use crate::course::TransitionTable;
use crate::error::check_count;
use crate::io::{Indexed, Labelled};
use crate::model::Model;
use crate::numeric::mix;
use crate::{Cancellation, Class, Course, Error, FitOptions, Points, Result};

/// The fewest resamples whose extremes are the ends of a 95% interval, and the most that are taken.
const RESAMPLES: (usize, usize) = (39, 100_000);

/// A table for each step between some snapshots of a model.
pub struct Tabulation<'a> {
    model: &'a Model,
    snapshots: Vec<usize>,
    /// Those of each of these snapshots, by input row.
    labels: Vec<Vec<String>>,
    /// Those for all the rows, if they were given in place of the model's.
    given: Option<&'a Indexed<String>>,
    reverse: bool,
}

impl<'a> Tabulation<'a> {
    /// The fates of the labels at each of the times `between` at the next, or with `reverse` their ancestors. By
    /// default the times are the first and the last, and the labels are the model's.
    pub fn new(
        model: &'a Model,
        between: &[String],
        labels: Option<&'a Indexed<String>>,
        reverse: bool,
    ) -> Result<Self> {
        let (rows, course) = (Rows::of_plans(model)?, &model.course);
        let snapshots = match &times(model, "between", between)?[..] {
            [] => vec![0, course.bridges().len()],
            [_] => return Err(Error::setting("between", "needs two times, or more")),
            times => {
                let steps: Vec<_> = times
                    .array_windows()
                    .map(|&[from, to]| course.snapshots_between(from, to))
                    .collect::<Result<_>>()?;
                [steps[0].0].into_iter().chain(steps.iter().map(|step| step.1)).collect()
            }
        };
        Ok(Self {
            model,
            labels: rows.labels(labels, &snapshots)?,
            given: labels,
            snapshots,
            reverse,
        })
    }

    /// For each step, the places among the snapshots of its rows and of its columns.
    fn steps(&self) -> impl Iterator<Item = [usize; 2]> {
        (1..self.snapshots.len()).map(|k| if self.reverse { [k, k - 1] } else { [k - 1, k] })
    }

    fn time(&self, place: usize) -> f64 {
        self.model.course.times()[self.snapshots[place]]
    }

    fn intervals(&self) -> Range<usize> {
        self.snapshots[0]..self.snapshots[self.snapshots.len() - 1]
    }

    fn tables_of(&self, course: &Course) -> Result<Vec<TransitionTable>> {
        let table = |step: [usize; 2]| {
            course.transition_table(step.map(|k| &self.labels[k][..]), step.map(|k| self.time(k)))
        };
        self.steps().map(table).collect()
    }

    /// The tables, with intervals if there are any [`resamples`](Tabulation::resamples).
    pub fn tables(&self, resamples: &[Vec<f64>]) -> Result<Vec<TransitionTable>> {
        let course = resolution::for_labels(self.model, self.intervals(), self.given)?;
        let (mut tables, mut first) = (self.tables_of(&course)?, 0);
        for table in tables.iter_mut().filter(|_| !resamples.is_empty()) {
            let entries = first..first + table.shares.values().len();
            let own: Option<Vec<&[f64]>> =
                resamples.iter().map(|all| all.get(entries.clone())).collect();
            table.set_interval(
                &own.ok_or_else(|| Error::Input("the resamples are those of other tables".into()))?,
            );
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
        let (course, span) =
            (&self.model.course, self.snapshots[0]..=self.snapshots[self.snapshots.len() - 1]);
        let clouds = self.snapshots.iter().zip(&self.labels).map(|(&k, labels)| {
            let problem = course.bridges()[k.saturating_sub(1)].problem();
            (if k == 0 { problem.source() } else { problem.target() }, Some(&labels[..]))
        });
        let options =
            FitOptions { cancellation: cancellation.clone(), ..FitOptions::with(Class::Sinkhorn) }
                .for_labels(clouds);
        let resample = |number: usize| {
            let tables = self.tables_of(&course.resampled(
                span.clone(),
                mix(mix(0, seed), number as u64),
                &options,
            )?)?;
            progress(number + 1 - numbers.start);
            Ok(tables.into_iter().flat_map(|table| table.shares.into_values()).collect())
        };
        numbers.clone().map(resample).collect()
    }

    /// A row for each point of the one step. The keys are the direction, both times, the ID or the row, and the label.
    pub fn per_point(&self) -> Result<Labelled> {
        let [[own, other]] = self.steps().collect::<Vec<_>>()[..] else {
            return Err(Error::setting("between", "needs two times for a row for each point"));
        };
        let fates = resolution::for_points(self.model, self.intervals())?.transitions(
            &self.labels[other],
            self.time(0),
            self.time(1),
            self.reverse,
        )?;
        let cells = &self.model.cells[self.snapshots[own]];
        let ids = fates.rows.iter().map(|&row| cells.id_or_row(row)).collect();
        let labels = fates.rows.iter().map(|&row| self.labels[own][row].clone()).collect();
        let (names, opening) = opening([own, other].map(|k| self.time(k)));
        Ok(Labelled {
            key_names: names.into_iter().chain([cells.key_name(), "label"]).collect(),
            keys: opening
                .map(|cell| vec![cell; fates.rows.len()])
                .into_iter()
                .chain([ids, labels])
                .collect(),
            columns: fates.labels,
            values: fates.probabilities,
        })
    }
}

/// The names and the cells of the columns that tell what a table holds.
fn opening(times: [f64; 2]) -> ([&'static str; 3], [String; 3]) {
    let (name, direction) =
        if times[0] > times[1] { ("ancestor_time", "ancestors") } else { ("fate_time", "fates") };
    (["direction", "time", name], [direction.into(), times[0].to_string(), times[1].to_string()])
}

/// Tables one below the other, with a column for each label of any. The keys are the direction, both times and the
/// label; with `counts` the number of its `cells`; and where there are intervals, the `statistic`.
pub fn stacked(tables: &[TransitionTable], counts: bool) -> Labelled {
    let mut columns: Vec<String> = Vec::new();
    for label in tables.iter().flat_map(|table| &table.labels[1]) {
        columns.extend((!columns.contains(label)).then(|| label.clone()));
    }
    let has_intervals = tables[0].interval.is_some();
    let more = [Some("label"), counts.then_some("cells"), has_intervals.then_some("statistic")];
    let key_names: Vec<_> =
        opening(tables[0].times).0.into_iter().chain(more.into_iter().flatten()).collect();
    let (mut keys, mut values) = (vec![Vec::new(); key_names.len()], Vec::new());
    for table in tables {
        let places: Vec<_> = columns
            .iter()
            .map(|label| table.labels[1].iter().position(|own| own == label))
            .collect();
        for (row, label) in table.labels[0].iter().enumerate() {
            let statistics = [&table.shares].into_iter().chain(table.interval.iter().flatten());
            for (name, shares) in ["estimate", "low", "high"].into_iter().zip(statistics) {
                let more = [
                    Some(label.clone()),
                    counts.then(|| table.counts[0][row].to_string()),
                    has_intervals.then(|| name.into()),
                ];
                let cells = opening(table.times).1.into_iter().chain(more.into_iter().flatten());
                keys.iter_mut().zip(cells).for_each(|(column, cell)| column.push(cell));
                values.extend(places.iter().map(|place| place.map_or(0.0, |k| shares.row(row)[k])));
            }
        }
    }
    Labelled { key_names, keys, values: Points::computed(columns.len(), values), columns }
}
