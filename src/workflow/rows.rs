//! Between the rows of a model's data, as it was given, and those of its snapshots.

use std::collections::HashSet;

use super::new_points::time;
use crate::course::PerRow;
use crate::io::{Alignment, Cells, Index, Indexed, Labelled, list, pick, with_plain_spaces};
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

    /// All the cells, without their labels, in the order of the data.
    pub fn cells(&self) -> Cells {
        let mut order = vec![[0; 2]; self.len()];
        for (k, rows) in self.of_snapshot.iter().enumerate() {
            rows.iter().enumerate().for_each(|(own, &row)| order[row] = [k, own]);
        }
        let mut cells = Cells::gathered(&self.model.cells, &order);
        let has_no_index = cells.index.as_ref().is_none_or(|it| matches!(it, Index::Positions(_)));
        if has_no_index && self.model.origin.columns.is_some() && self.is_picked() {
            cells.index = Some(Index::Numbers(cells.places.iter().map(|&it| it as i64).collect()));
        }
        cells
    }

    /// Whether it is a single bridge between rows of one table, whose sides then share no place.
    fn is_picked(&self) -> bool {
        let mut seen = HashSet::new();
        !self.model.is_course
            && self.model.cells.iter().flat_map(|it| &it.places).all(|it| seen.insert(it))
    }

    /// The snapshot at a time.
    pub fn snapshot(&self, name: &'static str, label: &str) -> Result<usize> {
        let (at, times) = (time(self.model, name, label)?, self.model.times());
        let place = times.iter().position(|&time| time == at);
        place.ok_or_else(|| Error::setting(name, format!("must be one of {}", list(times))))
    }

    /// Finds the rows of all the data in an `index`.
    fn align(&self, index: &Index) -> std::result::Result<Alignment, String> {
        let (cells, origin) = (self.cells(), &self.model.origin);
        let alignment = cells.align(index)?;
        let is_whole_table =
            self.is_picked() && cells.places.iter().all(|&place| place < cells.len());
        // Whole numbers may be the rows of a table, as pandas would have read it.
        let is_resorted = || {
            let is_row = |number: &i64| (0..=cells.len() as i64).contains(number);
            origin.columns.is_some()
                && !index.counts_rows()
                && index.numerals().is_some_and(|it| !it.is_sorted() && it.iter().all(is_row))
        };
        match alignment.is_by_key() {
            false if origin.is_unordered => Err("this model does not know the order of its data; give values with their IDs, or fit it from one file".into()),
            false if is_whole_table && !cells.places.is_sorted() => Err("its rows could be in the order of the table, or the source's and then the target's; give them with their IDs or their index".into()),
            false if is_resorted() => Err("its index is out of order, and the model's data had none to match it by; sort it, or leave it out".into()),
            _ => Ok(alignment),
        }
    }

    /// For each snapshot, finds its rows among those of the setting `name`, which have an index and perhaps times.
    /// If `only` one snapshot is needed, they may be just its rows, or just those of positive weight.
    pub fn find(
        &self,
        name: &'static str,
        (index, times): (&Index, Option<&[f64]>),
        only: Option<(usize, &[usize])>,
    ) -> Result<Vec<Alignment>> {
        let (cells, knots) = (&self.model.cells, self.model.times());
        let absent = |k: usize| Alignment {
            rows: vec![None; cells[k].len()],
            keys: Index::Positions(cells[k].len()),
        };
        let at = |k: usize| move |reason| format!("at time {}, {reason}", knots[k]);
        let whole = self
            .align(index)
            .map(|all| Vec::from_iter(self.of_snapshot.iter().map(|rows| all.select(rows))));
        let is_timely = |(part, knot): (&Alignment, &f64)| {
            times.is_none_or(|times| part.rows.iter().flatten().all(|&row| times[row] == *knot))
        };
        let found = match (whole, times, only) {
            (Ok(parts), ..) if parts.iter().zip(knots).all(is_timely) => Ok(parts),
            (whole, Some(times), _) => {
                let is_plain =
                    |index: &Index| !matches!(index, Index::Numbers(_)) || index.counts_rows();
                let of_its_time = |k: usize| {
                    let own =
                        Vec::from_iter((0..times.len()).filter(|&row| times[row] == knots[k]));
                    let keys = match index {
                        _ if own.is_empty() => return Ok(absent(k)),
                        Index::Names(_) => index.select(&own),
                        _ => Index::Positions(own.len()),
                    };
                    let mut part = cells[k].align(&keys).map_err(at(k))?;
                    part.rows.iter_mut().flatten().for_each(|row| *row = own[*row]);
                    Ok(part)
                };
                match matches!(index, Index::Names(_))
                    || (is_plain(index) && self.cells().index.iter().all(is_plain))
                {
                    true => (0..cells.len()).map(of_its_time).collect(),
                    false => {
                        whole.and(Err("by its index, its times are not those of the points".into()))
                    }
                }
            }
            (Err(_), None, Some((k, weighty))) if index.len() <= cells[k].len() => {
                let rows = if index.len() == weighty.len() {
                    weighty.to_vec()
                } else {
                    (0..cells[k].len()).collect()
                };
                cells[k].select(&rows).align(index).map_err(at(k)).map(|part| {
                    let mut parts = Vec::from_iter((0..cells.len()).map(absent));
                    rows.iter().zip(part.rows).for_each(|(&own, row)| parts[k].rows[own] = row);
                    parts[k].keys = cells[k]
                        .keys(index)
                        .into_iter()
                        .next()
                        .unwrap_or(Index::Positions(cells[k].len()));
                    parts
                })
            }
            (whole, ..) => whole,
        };
        found.map_err(|reason| Error::setting(name, reason))
    }

    /// The rows that were `found` for all those of the snapshot `k`.
    pub fn complete(&self, name: &'static str, found: &Alignment, k: usize) -> Result<Vec<usize>> {
        let time = self.model.times()[k];
        found.complete().map_err(|reason| Error::setting(name, format!("at time {time}, {reason}")))
    }

    /// The values of some snapshots, by their own rows.
    pub fn parts<T: Clone>(
        &self,
        name: &'static str,
        given: &Indexed<T>,
        snapshots: &[usize],
    ) -> Result<Vec<Vec<T>>> {
        let only = <[usize; 1]>::try_from(snapshots).ok().map(|[k]| (k, &[][..]));
        let found = self.find(name, (&given.index, None), only)?;
        snapshots
            .iter()
            .map(|&k| Ok(pick(&given.values, &self.complete(name, &found[k], k)?)))
            .collect()
    }

    /// The labels of some snapshots: those that are `given` for all the rows, or else the model's.
    pub fn labels(
        &self,
        given: Option<&Indexed<String>>,
        snapshots: &[usize],
    ) -> Result<Vec<Vec<String>>> {
        if let Some(given) = given {
            let parts = self.parts("labels", given, snapshots)?.into_iter();
            return Ok(parts.map(|own| own.into_iter().map(with_plain_spaces).collect()).collect());
        }
        let advice = Advice::new("the model has no labels")
            .pass("label-column", Value::Open, "when you fit it")
            .pass("labels", Value::Open, "now");
        let labels: Option<_> =
            snapshots.iter().map(|&k| self.model.cells[k].labels.clone()).collect();
        labels.ok_or(Error::Unclear(advice))
    }

    /// A row for each that some part has, time after time, under its time and its ID.
    pub fn listing(&self, columns: Vec<String>, parts: &[PerRow]) -> Labelled {
        let own = parts.iter().flat_map(|part| {
            part.rows
                .iter()
                .zip(part.values.rows())
                .map(|(&row, values)| (part.snapshot, row, values))
        });
        let (mut rows, cells) = (Vec::from_iter(own), &self.model.cells);
        rows.sort_by_key(|&(snapshot, row, _)| (snapshot, row));
        let times = rows.iter().map(|it| self.model.times()[it.0].to_string()).collect();
        let mut table = Labelled {
            key_names: vec!["time", cells[rows.first().map_or(0, |it| it.0)].key_name()],
            keys: vec![times, rows.iter().map(|it| cells[it.0].id_or_row(it.1)).collect()],
            values: Points::computed(
                columns.len(),
                rows.iter().flat_map(|it| it.2).copied().collect(),
            ),
            columns,
        };
        if self.model.groups.is_some() {
            table.key_names.push("group");
            table.keys.push(
                rows.iter()
                    .map(|it| {
                        cells[it.0].groups.as_ref().map_or(String::new(), |own| own[it.1].clone())
                    })
                    .collect(),
            );
        }
        table
    }

    /// A row for each of the data's, under its time and its ID. Those that no part has are NaN.
    pub fn table(&self, columns: Vec<String>, parts: Vec<PerRow>) -> Labelled {
        let (times, cells) = (self.model.times(), &self.model.cells);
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
                (keys[0][row], keys[1][row]) = (times[k].to_string(), cells[k].id_or_row(own));
            }
        }
        let mut key_names =
            vec!["time", if cells.iter().all(|it| it.ids.is_some()) { "id" } else { "row" }];
        if let Some(groups) = self.model.groups.as_ref().and_then(|_| self.cells().groups) {
            key_names.push("group");
            keys.push(groups);
        }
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
    let labels = crate::io::read_labels(file, &cells, model.origin.id_column.as_deref());
    let labels = labels.map_err(|complaint| Error::setting("labels", complaint.to_string()))?;
    if Some(&labels.values) == cells.ids.as_ref() {
        return Err(Error::setting("labels", "it holds only the IDs"));
    }
    Ok(labels)
}

/// A model that has not kept the index of its data, with that `index`.
pub fn with_index(mut model: Model, index: &Index) -> Model {
    let rows = Rows::of(&model);
    if rows.len() == index.len() && !model.origin.is_unordered {
        for (rows, cells) in rows.of_snapshot.into_iter().zip(&mut model.cells) {
            cells.index.get_or_insert_with(|| index.select(&rows));
        }
    }
    model
}
