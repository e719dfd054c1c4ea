//! One model from several that follow each other.

use super::Model;
use crate::io::{Cells, Clock, Origin};
use crate::{Course, Error, Result};

impl Model {
    /// The model of [`Course::joined`]. Its data is the snapshots, one after the other. Where they have IDs they may be
    /// parts of a table in another order, so values for them must come with IDs too.
    ///
    /// # Errors
    /// Also if the parts differ in their columns, or in the IDs or the labels of a snapshot that they share.
    pub fn joined(parts: &[&Self], times: Option<&[f64]>) -> Result<Self> {
        if parts.iter().any(|part| part.groups.is_some()) {
            return Err(Error::Input("a model with groups cannot be joined".into()));
        }
        let course = Course::joined(parts.iter().map(|part| part.course.clone()), times)?;
        let (first, mut cells) = (parts[0], parts[0].cells.clone());
        for (k, part) in parts.iter().enumerate().skip(1) {
            let (before, after) = (cells.pop().unwrap_or_default(), part.cells[0].clone());
            let differ = |a: &Option<Vec<String>>, b: &Option<Vec<String>>| {
                a.is_some() && b.is_some() && a != b
            };
            let faults = [
                (
                    "columns",
                    differ(&part.origin.columns, &first.origin.columns)
                        || part.projection != first.projection,
                ),
                ("number of points", before.len() != after.len()),
                ("IDs", differ(&before.ids, &after.ids)),
                ("labels", differ(&before.labels, &after.labels)),
                ("class or process", Self::kind(part.bridge()) != Self::kind(first.bridge())),
            ];
            if let Some((what, _)) = faults.iter().find(|fault| fault.1) {
                return Err(Error::Input(format!(
                    "bridges {k} and {} differ in their {what}",
                    k + 1
                )));
            }
            cells.push(Cells {
                ids: before.ids.or(after.ids),
                labels: before.labels.or(after.labels),
                ..before
            });
            cells.extend_from_slice(&part.cells[1..]);
        }
        cells
            .iter_mut()
            .flat_map(|it| &mut it.places)
            .zip(0..)
            .for_each(|(place, row)| *place = row);
        let is_unordered = cells.iter().all(|it| it.ids.is_some());
        Ok(Self {
            cells,
            origin: Origin { is_unordered, ..first.origin.clone() },
            projection: first.projection.clone(),
            clock: if times.is_none() { first.clock.clone() } else { Clock::default() },
            ..Self::of_course(course, parts.iter().flat_map(|part| part.findings.clone()).collect())
        })
    }
}
