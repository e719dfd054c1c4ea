//! Between the rows of a model's data, as it was given, and those of its snapshots.

use super::new_points::time;
use crate::course::PerRow;
use crate::io::{Alignment, Cells, Index, Indexed, Labelled, list, pick};
use crate::{Advice, Error, Model, Points, Result, Value};

/// The rows of a model's data. Those of a single bridge are the source's, and then the target's.
pub(super) struct Rows<'a> {
    model: &'a Model,
    /// For each snapshot, the row of the data that each of its own is.
    pub of_snapshot: Vec<Vec<usize>>,
}

impl<'a> Rows<'a> {
    pub fn of(model: &'a Model) -> Self {
        let rows = |(k, cells): (usize, &Cells)| match model.is_course {
            true => cells.places.clone(),
            false => (k * model.cells[0].len()..).take(cells.len()).collect(),
        };
        Self { model, of_snapshot: model.cells.iter().enumerate().map(rows).collect() }
    }

    /// Of a model whose paths end on its points.
    pub fn of_plans(model: &'a Model) -> Result<Self> {
        model.bridge().plan().map(|_| Self::of(model))
    }

    pub fn len(&self) -> usize {
        self.of_snapshot.iter().map(Vec::len).sum()
    }

    /// All the cells, in the order of the data.
    pub fn cells(&self) -> Cells {
        let mut order = vec![0; self.len()];
        self.of_snapshot.iter().flatten().zip(0..).for_each(|(&row, place)| order[row] = place);
        let all = &self.model.cells;
        all[1..].iter().fold(all[0].clone(), Cells::followed_by).select(&order)
    }

    /// The snapshot at a time.
    pub fn snapshot(&self, name: &'static str, label: &str) -> Result<usize> {
        let (at, times) = (time(self.model, name, label)?, self.model.course.times());
        let place = times.iter().position(|&time| time == at);
        place.ok_or_else(|| Error::setting(name, format!("must be one of {}", list(times))))
    }

    /// Finds each row of the data in the `index` of the setting `name`.
    pub fn align(&self, name: &'static str, index: &Index) -> Result<Alignment> {
        match self.cells().align(index) {
            Ok(Alignment { is_by_key: false, .. }) if self.model.origin.is_unordered => {
                Err(Error::setting(
                    name,
                    "this model does not know the order of its data; give values with their IDs, or fit it as one course",
                ))
            }
            outcome => outcome.map_err(|reason| Error::setting(name, reason)),
        }
    }

    /// For each snapshot, the row in `index` of each of its own.
    pub fn places(&self, name: &'static str, index: &Index) -> Result<Vec<Vec<usize>>> {
        let places = self.align(name, index)?.rows;
        Ok(self.of_snapshot.iter().map(|rows| pick(&places, rows)).collect())
    }

    /// The values of each snapshot, by its own rows.
    pub fn parts<T: Clone>(&self, name: &'static str, given: &Indexed<T>) -> Result<Vec<Vec<T>>> {
        Ok(self.places(name, &given.index)?.iter().map(|rows| pick(&given.values, rows)).collect())
    }

    /// The labels of some snapshots: those that are `given` for all the rows, or else the model's.
    pub fn labels(
        &self,
        given: Option<&Indexed<String>>,
        snapshots: &[usize],
    ) -> Result<Vec<Vec<String>>> {
        if let Some(given) = given {
            let mut parts = self.parts("labels", given)?;
            return Ok(snapshots.iter().map(|&k| std::mem::take(&mut parts[k])).collect());
        }
        let advice = Advice::new("the model has no labels").pass(
            "label-column",
            Value::Open,
            "when you fit it",
        );
        let labels: Option<_> =
            snapshots.iter().map(|&k| self.model.cells[k].labels.clone()).collect();
        labels.ok_or(Error::Unclear(advice))
    }

    /// A row for each of the data's, under its time and its ID. Those that no part has are NaN.
    pub fn table(&self, columns: Vec<String>, parts: Vec<PerRow>) -> Labelled {
        let Model { course, cells, .. } = self.model;
        let mut values = vec![f64::NAN; self.len() * columns.len()];
        for PerRow { snapshot, rows, values: own } in parts {
            for (row, own) in rows.into_iter().zip(own.rows()) {
                values[self.of_snapshot[snapshot][row] * own.len()..][..own.len()]
                    .copy_from_slice(own);
            }
        }
        let mut keys = vec![vec![String::new(); self.len()]; 2];
        for (k, rows) in self.of_snapshot.iter().enumerate() {
            for (own, &row) in rows.iter().enumerate() {
                (keys[0][row], keys[1][row]) =
                    (course.times()[k].to_string(), cells[k].id_or_row(own));
            }
        }
        let key_names =
            vec!["time", if cells.iter().all(|it| it.ids.is_some()) { "id" } else { "row" }];
        Labelled { key_names, keys, values: Points::computed(columns.len(), values), columns }
    }
}

/// What results for every cell go by: the data's column of IDs, or else its index, if that is known.
pub fn row_names(model: &Model) -> Option<Index> {
    let Cells { index, ids, .. } = Rows::of(model).cells();
    let index = index.filter(|it| {
        !(matches!(it, Index::Positions(_)) && (ids.is_some() || model.origin.is_unordered))
    });
    match (ids.map(Index::Names), &model.origin.id_column) {
        (ids, Some(_)) => ids.or(index),
        (ids, None) => index.or(ids),
    }
}

/// Labels for a model's data, from a file or from its column `FILE:COLUMN`.
pub fn read_labels(model: &Model, file: &str) -> Result<Indexed<String>> {
    let cells = Rows::of(model).cells();
    let labels = crate::io::read_labels(file, cells.len(), model.origin.id_column.as_deref());
    let mut labels = labels.map_err(|complaint| Error::setting("labels", complaint.to_string()))?;
    if Some(&labels.values) == cells.ids.as_ref() {
        return Err(Error::setting("labels", "it holds only the IDs"));
    }
    // The file's IDs, and its count of its rows, say nothing to points that have no keys of their own.
    let is_mute = matches!(labels.index, Index::Names(_)) || labels.index.counts_rows();
    if is_mute && cells.keys(&labels.index).iter().all(Index::counts_rows) {
        labels.index = Index::Positions(labels.values.len());
    }
    Ok(labels)
}
