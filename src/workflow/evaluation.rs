//! A model's fields at the points of a table.

use super::end_law::EndLaw;
use super::input::{Input, Notes};
use super::new_points::{at_their_times, for_model, time_of};
use crate::course::Quantity;
use crate::io::{Index, Indexed, Labelled, Source, pick};
use crate::law::FittedPoints;
use crate::model::{Model, Part};
use crate::{Bridge, Error, Points, Result, Schedule};

/// What to evaluate, as users give it.
#[derive(Clone, Copy, Debug)]
pub struct Evaluation {
    /// The quantity.
    pub what: Quantity,
    /// How the noise is spread over time.
    pub schedule: Schedule,
    /// For the destination: where paths from new starts end.
    pub end_law: EndLaw,
    /// Whether to give the standard errors in place of the values.
    pub standard_error: bool,
}

impl From<(Quantity, Schedule)> for Evaluation {
    fn from((what, schedule): (Quantity, Schedule)) -> Self {
        Self { what, schedule, end_law: EndLaw::Auto, standard_error: false }
    }
}

/// A quantity at each point of a table, for paths that are there at `time`: by default at their start,
/// or in a course at the points' own time.
pub fn evaluate(
    model: &Model,
    evaluation: impl Into<Evaluation>,
    (source, input): (&dyn Source, &Input),
    time: Option<&str>,
    reverse: bool,
    notes: Notes,
) -> Result<Labelled> {
    let evaluation @ Evaluation { what, schedule, end_law, standard_error } = evaluation.into();
    let (data, part) = (for_model(model, &[source], input, notes)?.remove(0), model.only_part()?);
    let is_potential = what == Quantity::LogPotential;
    let time = time_of(&data, model, ("time", time), if is_potential { &|_| {} } else { notes })?;
    let values = match what {
        _ if standard_error => {
            part.course.standard_errors(what, &data.points, time, reverse, schedule)?
        }
        Quantity::Destination => {
            evaluation.destinations(&part, &data.points, (time, reverse), notes)?
        }
        _ if end_law != EndLaw::Auto => {
            return Err(Error::setting("end-law", "is for the destination"));
        }
        _ => part.course.evaluate(what, &data.points, time, reverse, schedule)?,
    };
    Ok(Labelled {
        values,
        key_names: data.cells.ids.iter().map(|_| "id").collect(),
        keys: data.cells.ids.into_iter().collect(),
        columns: if is_potential { vec!["log_potential".into()] } else { model.column_names() },
    })
}

impl Evaluation {
    fn destinations(
        &self,
        part: &Part,
        points: &Points,
        (time, reverse): (Option<f64>, bool),
        notes: Notes,
    ) -> Result<Points> {
        let Self { what, schedule, .. } = *self;
        let (interval, elapsed) = part.course.moment(what, time, reverse)?;
        let own = |points: &Points| part.course.evaluate(what, points, time, reverse, schedule);
        let Some(learned) =
            self.end_law.for_starts(part, (interval, reverse), (points, elapsed == 0.0), notes)?
        else {
            return own(points);
        };
        let learned = Bridge::Learned(learned);
        let new_rows = FittedPoints::of(learned.problem().source().points()).new_rows(points);
        crate::law::merged(&new_rows, learned.destination(points, elapsed, schedule)?, || {
            own(points)
        })
    }
}

/// The drift at each point of a table, at its own one of `times`.
pub fn drift_by_row(
    model: &Model,
    (source, input): (&dyn Source, &Input),
    (times, reverse, schedule): (&Indexed<f64>, bool, Schedule),
    notes: Notes,
) -> Result<Points> {
    let data = at_their_times(model, source, input, notes)?;
    let alignment = Index::align_any(data.cells.keys(&times.index), data.cells.len(), &times.index);
    let rows = alignment.and_then(|it| it.complete()).map_err(|reason| {
        Error::setting("time", format!("needs one time, or one for each point; {reason}"))
    })?;
    let times = pick(&times.values, &rows);
    model.only_part()?.course.drift_by_row(&data.points, &times, reverse, schedule)
}
