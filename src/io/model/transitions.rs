//! Transitions, keyed by a model's own IDs and labels.

use super::Model;
use crate::{Error, Points, Result};

/// A table of fates or ancestors.
#[derive(Clone, Debug, PartialEq)]
pub struct TransitionTable {
    /// What the cells of a key are: `label`; or `id` or `row`, and then `label`.
    pub key_names: Vec<&'static str>,
    /// The key of each row.
    pub keys: Vec<Vec<String>>,
    /// The label of each column, at the other time.
    pub labels: Vec<String>,
    /// Each row sums to one.
    pub probabilities: Points,
}

impl Model {
    /// The fates at `to` of the labels at `from`, or of each point there. With `reverse`, the
    /// ancestors at `from` of those at `to`.
    pub fn transition_table(
        &self,
        from: f64,
        to: f64,
        reverse: bool,
        per_point: bool,
    ) -> Result<TransitionTable> {
        let (earlier, later) = self.course.snapshots_between(from, to)?;
        let [own, other] =
            if reverse { [later, earlier] } else { [earlier, later] }.map(|k| &self.annotations[k]);
        let (Some(own_labels), Some(other_labels)) = (&own.labels, &other.labels) else {
            return Err(Error::Input("the model has no labels; fit it with --label-column".into()));
        };
        if !per_point {
            let (keys, labels, probabilities) = self.course.transitions_by_label(
                [own_labels, other_labels],
                (from, to),
                reverse,
            )?;
            let keys = keys.into_iter().map(|label| vec![label]).collect();
            return Ok(TransitionTable { key_names: vec!["label"], keys, labels, probabilities });
        }
        let transitions = self.course.transitions(other_labels, from, to, reverse)?;
        let key = |&row: &usize| vec![own.id_or_row(row), own_labels[row].clone()];
        Ok(TransitionTable {
            key_names: vec![own.key_name(), "label"],
            keys: transitions.rows.iter().map(key).collect(),
            labels: transitions.labels,
            probabilities: transitions.probabilities,
        })
    }
}
