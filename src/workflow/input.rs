//! The settings by which points are read.

use crate::cloud::Matrix;
use crate::io::{Clock, Dataset, Normalisation, Selection, Source, Timing, in_file, list};
use crate::{Advice, Error, Result, Value};

/// Hears what a user should know, though it is no error.
pub type Notes<'a> = &'a (dyn Fn(Advice) + Sync);

/// How to read the tables of one job.
#[derive(Clone, Debug, Default)]
pub struct Input {
    /// Which columns are what.
    pub selection: Selection,
    /// The embedding of all the tables, or of each.
    pub embeddings: Vec<String>,
    /// The time to pick from all the tables, or from each: a number, or a label as the column has it.
    pub at_time: Vec<String>,
    /// Times that the tables do not give as numbers.
    pub times: Option<Times>,
    /// Fit on this many leading principal components. AnnData then gives `X` by default.
    pub pca: Option<usize>,
    /// What is done before that. By default nothing, but raw counts are refused.
    pub normalise: Option<Normalisation>,
}

/// Times that a caller gives.
#[derive(Clone, Debug, PartialEq)]
pub enum Times {
    /// One for each table, or for each snapshot of an array: numbers, or labels such as dates.
    List(Vec<String>),
    /// One for each of these labels.
    Labels(Vec<(String, f64)>),
}

impl std::str::FromStr for Times {
    type Err = Error;

    /// `0,2,7` or `early=0,late=3`. In the second form, a label may hold commas.
    fn from_str(text: &str) -> Result<Self> {
        if !text.contains('=') {
            return Ok(Self::List(text.split(',').map(str::to_owned).collect()));
        }
        let (mut labels, mut rest) = (Vec::new(), text);
        while !rest.is_empty() {
            let unlike = || {
                Error::setting("times", format!("needs a label, = and a number, but has {rest:?}"))
            };
            let (label, after) = rest.split_once('=').ok_or_else(unlike)?;
            let (time, after) = after.split_once(',').unwrap_or((after, ""));
            labels.push((label.trim().to_owned(), time.trim().parse().map_err(|_| unlike())?));
            rest = after;
        }
        Ok(Self::Labels(labels))
    }
}

/// The value for the table `k`, of one for all the tables or one for each.
fn for_table<'a>(
    name: &'static str,
    values: &'a [String],
    k: usize,
    count: usize,
) -> Result<Option<&'a String>> {
    match values.len() {
        given if given > 1 && given != count => {
            Err(Error::setting(name, format!("gives {given} values for {count} tables of points")))
        }
        _ => Ok(values.get(k).or(values.first())),
    }
}

impl Input {
    /// `base`, or a new clock if labels are given their times.
    pub(super) fn clock(&self, base: &Clock) -> Result<Clock> {
        match &self.times {
            Some(Times::Labels(labels)) if labels.iter().any(|label| !label.1.is_finite()) => {
                Err(Error::setting("times", "must be finite"))
            }
            Some(Times::Labels(labels)) => Ok(Clock::with_labels(labels.iter().cloned())),
            _ => Ok(base.clone()),
        }
    }

    /// For [`Dynamics::infers_growth`](crate::Dynamics::infers_growth). The growth rates may be `auto` or `none`.
    pub(super) fn infers_growth(&self) -> Option<bool> {
        match self.selection.growth_rates.as_ref().map(|rates| rates.name()) {
            Some(name) => Some(name == Some("auto")),
            None => self.selection.source_weights.as_ref().map(|_| false),
        }
    }

    /// How to read the table `k` of `count`. A column that weights one table is a coordinate of none.
    pub(super) fn selection(&self, k: usize, count: usize) -> Result<Selection> {
        let mut selection = self.selection.clone();
        selection.growth_rates.take_if(|rates| matches!(rates.name(), Some("auto" | "none")));
        let Selection { weight_column, source_weights, target_weights, growth_rates, .. } =
            &selection;
        let has_sides = source_weights.is_some() || target_weights.is_some();
        if has_sides && weight_column.is_some() {
            return Err(Error::setting(
                "weight-column",
                "cannot be combined with weights for one side",
            ));
        } else if has_sides && growth_rates.is_some() {
            return Err(Error::setting(
                "growth-rates",
                "cannot be combined with weights for one side",
            ));
        }
        selection.ignored.extend(self.selection.names().map(str::to_owned));
        let embedding = for_table("embedding", &self.embeddings, k, count)?;
        selection.embedding = embedding.cloned().or(selection.embedding);
        if self.pca.is_some() {
            selection.expected.embedding = Some("X".into());
        }
        Ok(selection)
    }

    /// One snapshot from each source, as `select` says to read it. Several times are never pooled.
    pub(super) fn snapshots(
        &self,
        sources: &[&dyn Source],
        select: impl Fn(usize, Selection) -> Selection,
        clock: &Clock,
        notes: Notes,
    ) -> Result<Vec<(Dataset<Matrix>, Clock)>> {
        let mut unmet: Vec<&String> = self.at_time.iter().collect();
        let snapshot = |(k, &source): (usize, &&dyn Source)| {
            let mut clock = self.clock(clock)?;
            let mut selection = select(k, self.selection(k, sources.len())?);
            selection.is_course |= !self.at_time.is_empty();
            let data = read(source, &selection, &mut |labels| clock.read(labels), notes)?;
            let label = for_table("at-time", &self.at_time, k, sources.len())?;
            let time = label.map(|label| clock.time(label)).transpose();
            let (time, times) = (
                time.map_err(|advice| Error::setting("at-time", advice.text))?,
                data.distinct_times(),
            );
            if time.is_some_and(|time| times.contains(&time)) {
                unmet.retain(|other| Some(*other) != label);
            }
            let complain = |advice: Advice| Err(in_file(&data.path, advice.into()));
            match time {
                _ if times.len() <= 1 => Ok((data, clock)),
                Some(time) if times.contains(&time) => {
                    Ok((data.select(&data.rows_at(time)), clock))
                }
                Some(time) => complain(Advice::new(format!(
                    "it has no points at time {time}; its times are {}",
                    list(&times)
                ))),
                None => {
                    let column = data.form.time_column.as_str();
                    let advice = Advice::new(format!(
                        "it holds several times in its column {column}: {}",
                        list(&times)
                    ));
                    complain(advice.pass("at-time", Value::Open, "to pick one").pass(
                        "time-column",
                        "none",
                        "to pool them",
                    ))
                }
            }
        };
        let snapshots = sources.iter().enumerate().map(snapshot).collect::<Result<_>>()?;
        match unmet.first() {
            Some(label) => {
                Err(Error::setting("at-time", format!("no table has points at time {label}")))
            }
            None => Ok(snapshots),
        }
    }
}

/// Reads a source, and tells of any rows that held nothing, and any files that were passed over.
pub(super) fn read(
    source: &dyn Source,
    selection: &Selection,
    timing: Timing,
    notes: Notes,
) -> Result<Dataset<Matrix>> {
    let data = Dataset::of(source, selection, timing)?;
    if !data.empty_rows.is_empty() {
        notes(Advice::new(format!(
            "{}: skipped the empty rows {}",
            data.path.display(),
            list(&data.empty_rows)
        )));
    }
    if !data.form.passed_over.is_empty() {
        notes(Advice::new(format!(
            "passed over what is not Parquet: {}",
            list(&data.form.passed_over)
        )));
    }
    Ok(data)
}
