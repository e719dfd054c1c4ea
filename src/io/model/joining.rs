//! One model from several that follow each other.

use super::Model;
use crate::io::{Annotations, Clock};
use crate::{Course, Error, Result};

impl Model {
    /// The model of [`Course::joined`]. Its data is the snapshots, one after the other. Where they have IDs they may be
    /// parts of a table in another order, so values for them must come with IDs too.
    ///
    /// # Errors
    /// Also if the parts differ in their columns, or in the IDs or the labels of a snapshot that they share.
    pub fn joined(parts: &[&Self], times: Option<&[f64]>) -> Result<Self> {
        let course = Course::joined(parts.iter().map(|part| part.course.clone()), times)?;
        let (first, mut annotations) = (parts[0], parts[0].annotations.clone());
        let mut counts = first.row_counts();
        for (k, part) in parts.iter().enumerate().skip(1) {
            let (before, after) =
                (annotations.pop().unwrap_or_default(), part.annotations[0].clone());
            let differ = |a: &Option<Vec<String>>, b: &Option<Vec<String>>| {
                a.is_some() && b.is_some() && a != b
            };
            let own_counts = part.row_counts();
            let faults = [
                (
                    "columns",
                    differ(&part.origin.columns, &first.origin.columns)
                        || part.projection != first.projection,
                ),
                ("number of points", counts.last() != own_counts.first()),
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
            annotations.push(Annotations {
                ids: before.ids.or(after.ids),
                labels: before.labels.or(after.labels),
            });
            annotations.extend_from_slice(&part.annotations[1..]);
            counts.extend(&own_counts[1..]);
        }
        let rows = counts.iter().enumerate().flat_map(|(k, &count)| vec![k; count]);
        let is_ordered =
            first.bridge().has_points() && annotations.iter().any(|it| it.ids.is_none());
        Ok(Self {
            annotations,
            row_snapshots: rows.filter(|_| is_ordered).collect(),
            origin: first.origin.clone(),
            projection: first.projection.clone(),
            clock: if times.is_none() { first.clock.clone() } else { Clock::default() },
            ..Self::of_course(course, parts.iter().flat_map(|part| part.reports.clone()).collect())
        })
    }
}
