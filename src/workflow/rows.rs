//! Between the rows of a model's data, as it was given, and those of its snapshots.

use super::new_points::time;
use crate::course::PerRow;
use crate::io::{Labelled, Model, find_rows, list};
use crate::{Advice, Error, Points, Result, Value};

/// Something for each row of the fitted data, with the index that it came under, if any.
pub type Column<'a, T> = (&'a [T], Option<&'a [String]>);

/// The rows of a model's data.
pub(super) struct Rows<'a> {
    model: &'a Model,
    /// For each snapshot, the row of the data that each of its own is.
    pub of_snapshot: Vec<Vec<usize>>,
}

impl<'a> Rows<'a> {
    pub fn of(model: &'a Model) -> Self {
        let mut of_snapshot = vec![Vec::new(); model.annotations.len()];
        let counts = model.row_snapshots.is_empty().then(|| model.row_counts());
        let assumed =
            counts.into_iter().flatten().enumerate().flat_map(|(k, count)| vec![k; count]);
        for (row, k) in model.row_snapshots.iter().copied().chain(assumed).enumerate() {
            of_snapshot[k].push(row);
        }
        Self { model, of_snapshot }
    }

    /// Of a model whose paths end on its points.
    pub fn of_atoms(model: &'a Model) -> Result<Self> {
        model.bridge().check_atoms().map(|()| Self::of(model))
    }

    /// Where some rows of a snapshot are in the data as it was given, if that is known. The tables of a course count
    /// as one, and those of a single bridge each for itself.
    pub fn in_data(&self, snapshot: usize, rows: &[usize]) -> Option<Vec<usize>> {
        match self.model.is_course {
            true if !self.model.knows_row_order() => None,
            true => Some(in_table(Some(&self.of_snapshot[snapshot]), rows)),
            false => {
                Some(in_table(self.model.picked_rows.get(snapshot).and_then(Option::as_ref), rows))
            }
        }
    }

    pub fn len(&self) -> usize {
        self.of_snapshot.iter().map(Vec::len).sum()
    }

    /// For each row of the data, what `of` gives for its snapshot and its row there.
    pub fn texts(&self, of: impl Fn(usize, usize) -> String) -> Vec<String> {
        let mut texts = vec![String::new(); self.len()];
        for (k, rows) in self.of_snapshot.iter().enumerate() {
            rows.iter().enumerate().for_each(|(own, &row)| texts[row] = of(k, own));
        }
        texts
    }

    pub fn has_ids(&self) -> bool {
        self.model.annotations.iter().all(|it| it.ids.is_some())
    }

    pub fn ids(&self) -> Vec<String> {
        self.texts(|k, row| self.model.annotations[k].id_or_row(row))
    }

    /// The snapshot at a time.
    pub fn snapshot(&self, name: &'static str, label: &str) -> Result<usize> {
        let (at, times) = (time(self.model, name, label)?, self.model.course.times());
        let place = times.iter().position(|&time| time == at);
        place.ok_or_else(|| Error::setting(name, format!("must be one of {}", list(times))))
    }

    /// The values of each snapshot, by its own rows. An index is matched with the IDs. It is passed over
    /// only if the data was an array, whose rows never had names.
    pub fn parts<T: Clone>(
        &self,
        name: &'static str,
        (values, index): Column<T>,
    ) -> Result<Vec<Vec<T>>> {
        let (origin, count) = (&self.model.origin, self.len());
        let is_numbered = |index: &[String]| index.iter().all(|key| key.parse::<i64>().is_ok());
        let places = match index.filter(|_| self.has_ids() || origin.columns.is_some()) {
            Some(index)
                if self.has_ids() && !(origin.id_column.is_some() && is_numbered(index)) =>
            {
                find_rows(&self.ids(), index)
            }
            Some(_) => Err(
                "the model has not kept the index of its data; pass an array in the data's order"
                    .into(),
            ),
            None if !self.model.knows_row_order() => {
                Err("this model does not know the order of its data; give values with their IDs, or fit it as one course".into())
            }
            None if values.len() == count => Ok((0..count).collect()),
            None => Err(format!(
                "needs a value for each of the {count} rows of the data, not {}",
                values.len()
            )),
        };
        let places = places.map_err(|reason| Error::setting(name, reason))?;
        let part =
            |rows: &Vec<usize>| rows.iter().map(|&row| values[places[row]].clone()).collect();
        Ok(self.of_snapshot.iter().map(part).collect())
    }

    /// The labels of some snapshots: those that are `given` for all the rows, or else the model's.
    pub fn labels(
        &self,
        given: Option<Column<String>>,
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
            snapshots.iter().map(|&k| self.model.annotations[k].labels.clone()).collect();
        labels.ok_or(Error::Unclear(advice))
    }

    /// A row for each of the data's, under its time and its ID. Those that no part has are NaN.
    pub fn table(&self, columns: Vec<String>, parts: Vec<PerRow>) -> Labelled {
        let mut values = vec![f64::NAN; self.len() * columns.len()];
        for PerRow { snapshot, rows, values: own } in parts {
            for (row, own) in rows.into_iter().zip(own.rows()) {
                values[self.of_snapshot[snapshot][row] * own.len()..][..own.len()]
                    .copy_from_slice(own);
            }
        }
        let times = self.texts(|k, _| self.model.course.times()[k].to_string());
        Labelled {
            key_names: vec!["time", if self.has_ids() { "id" } else { "row" }],
            keys: vec![times, self.ids()],
            values: Points::computed(columns.len(), values),
            columns,
        }
    }
}

/// Some rows of a part of a table, given where its rows are there unless it is the whole.
pub(super) fn in_table(picked: Option<&Vec<usize>>, rows: &[usize]) -> Vec<usize> {
    rows.iter().map(|&row| picked.map_or(row, |picked| picked[row])).collect()
}

/// The number of rows of a model's data.
pub fn row_count(model: &Model) -> usize {
    model.row_counts().iter().sum()
}

/// A [`Column`] of labels for a model's data, from a file or from its column `FILE:COLUMN`.
pub fn read_labels(model: &Model, file: &str) -> Result<(Vec<String>, Option<Vec<String>>)> {
    let rows = Rows::of(model);
    let (ids, id_column) = (rows.has_ids().then(|| rows.ids()), model.origin.id_column.as_deref());
    match crate::io::read_labels(file, rows.len(), ids.clone(), id_column) {
        Ok((labels, _)) if Some(&labels) == ids.as_ref() => {
            Err(Error::setting("labels", "it holds only the IDs"))
        }
        Ok((labels, is_by_name)) => {
            Ok((labels, ids.filter(|_| is_by_name && !model.knows_row_order())))
        }
        Err(complaint) => Err(Error::setting("labels", complaint.to_string())),
    }
}
