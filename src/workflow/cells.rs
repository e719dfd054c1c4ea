//! Results for every point of the fitted data, in the data's own order.

use std::collections::HashSet;

use super::new_points::time;
use super::results::span;
use crate::course::PerRow;
use crate::io::{Coupling, Labelled, Model, find_rows, list};
use crate::{Advice, Error, Points, Result, Value};

/// Something for each row of the fitted data, with the index that it came under, if any.
pub type Column<'a, T> = (&'a [T], Option<&'a [String]>);

/// Some points of one snapshot.
#[derive(Clone, Copy, Debug)]
pub enum Set<'a> {
    /// Those that have this label in the model.
    Label(&'a str),
    /// Those with these IDs; or without IDs, these rows of the snapshot, from 0.
    Ids(&'a [String]),
    /// Those for which this is true.
    Mask(Column<'a, bool>),
}

/// The rows of a model's data.
struct Rows<'a> {
    model: &'a Model,
    /// For each snapshot, the row of the data that each of its own is.
    of_snapshot: Vec<Vec<usize>>,
}

impl<'a> Rows<'a> {
    fn of(model: &'a Model) -> Result<Self> {
        model.bridge().check_atoms()?;
        let snapshots = 0..model.annotations.len();
        let count = |k: usize| {
            let texts = [&model.annotations[k].ids, &model.annotations[k].labels];
            texts.into_iter().flatten().map(Vec::len).min().unwrap_or(model.course.row_count(k))
        };
        let mut of_snapshot = vec![Vec::new(); snapshots.len()];
        let assumed =
            snapshots.filter(|_| model.row_snapshots.is_empty()).flat_map(|k| vec![k; count(k)]);
        for (row, k) in model.row_snapshots.iter().copied().chain(assumed).enumerate() {
            of_snapshot[k].push(row);
        }
        Ok(Self { model, of_snapshot })
    }

    fn len(&self) -> usize {
        self.of_snapshot.iter().map(Vec::len).sum()
    }

    /// For each row of the data, what `of` gives for its snapshot and its row there.
    fn texts(&self, of: impl Fn(usize, usize) -> String) -> Vec<String> {
        let mut texts = vec![String::new(); self.len()];
        for (k, rows) in self.of_snapshot.iter().enumerate() {
            rows.iter().enumerate().for_each(|(own, &row)| texts[row] = of(k, own));
        }
        texts
    }

    fn has_ids(&self) -> bool {
        self.model.annotations.iter().all(|it| it.ids.is_some())
    }

    fn ids(&self) -> Vec<String> {
        self.texts(|k, row| self.model.annotations[k].id_or_row(row))
    }

    /// The snapshot at a time.
    fn snapshot(&self, name: &'static str, label: &str) -> Result<usize> {
        let (at, times) = (time(self.model, name, label)?, self.model.course.times());
        let place = times.iter().position(|&time| time == at);
        place.ok_or_else(|| Error::setting(name, format!("must be one of {}", list(times))))
    }

    /// The values of one snapshot, by its own rows. An index is matched with the IDs. It is passed over
    /// only if the data was an array, whose rows never had names.
    fn part<T: Clone>(
        &self,
        name: &'static str,
        (values, index): Column<T>,
        snapshot: usize,
    ) -> Result<Vec<T>> {
        let (Model { origin, row_snapshots, is_course, .. }, count) = (self.model, self.len());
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
            None if row_snapshots.is_empty() && *is_course => {
                Err("this model does not know the order of its data; fit it again".into())
            }
            None if values.len() == count => Ok((0..count).collect()),
            None => Err(format!(
                "needs a value for each of the {count} rows of the data, not {}",
                values.len()
            )),
        };
        let places = places.map_err(|reason| Error::setting(name, reason))?;
        Ok(self.of_snapshot[snapshot].iter().map(|&row| values[places[row]].clone()).collect())
    }

    fn labels(&self, snapshot: usize) -> Result<&'a [String]> {
        let advice = Advice::new("the model has no labels").pass(
            "label-column",
            Value::Open,
            "when you fit it",
        );
        self.model.annotations[snapshot].labels.as_deref().ok_or(Error::Unclear(advice))
    }

    /// A row for each of the data's, under its time and its ID. Those that no part has are NaN.
    fn table(&self, columns: Vec<String>, parts: Vec<PerRow>) -> Labelled {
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

/// For each row of the data, the probability of each label at the snapshot `at`: by default the last. The
/// labels are the model's, unless others are given. Later points, and those without weight, have NaN.
pub fn fates(model: &Model, labels: Option<Column<String>>, at: Option<&str>) -> Result<Labelled> {
    let rows = Rows::of(model)?;
    let snapshot = at.map_or(Ok(model.course.bridges().len()), |at| rows.snapshot("time", at))?;
    if snapshot == 0 {
        return Err(Error::setting("time", "must be later than the first snapshot"));
    }
    let labels = match labels {
        Some(labels) => rows.part("labels", labels, snapshot)?,
        None => rows.labels(snapshot)?.to_vec(),
    };
    let (names, parts) = model.course.fates(&labels, snapshot)?;
    Ok(rows.table(names, parts))
}

/// For each row of the data, its share of the ancestors or the descendants of a set at the snapshot `at`,
/// which the setting `name` gives. The shares of each time sum to one.
pub fn trace(model: &Model, set: Set, (name, at): (&'static str, &str)) -> Result<Labelled> {
    let rows = Rows::of(model)?;
    let (snapshot, unknown) = (rows.snapshot(name, at)?, |what| {
        Error::Input(format!("no point at time {at} has {what}"))
    });
    let is_in_set: Vec<bool> = match set {
        Set::Mask(mask) => rows.part("cells", mask, snapshot)?,
        Set::Label(label) => {
            let labels = rows.labels(snapshot)?;
            if !labels.iter().any(|own| own == label) {
                let known: std::collections::BTreeSet<&String> = labels.iter().collect();
                return Err(unknown(format!(
                    "the label {label}; they have {}",
                    list(&Vec::from_iter(known))
                )));
            }
            labels.iter().map(|own| own == label).collect()
        }
        Set::Ids(ids) => {
            let own = (0..rows.of_snapshot[snapshot].len())
                .map(|row| model.annotations[snapshot].id_or_row(row));
            let (own, wanted): (Vec<String>, HashSet<&String>) =
                (own.collect(), ids.iter().collect());
            let known: HashSet<&String> = own.iter().collect();
            if let Some(id) = ids.iter().find(|id| !known.contains(id)) {
                return Err(unknown(format!(
                    "the {} {id}",
                    model.annotations[snapshot].key_name()
                )));
            }
            own.iter().map(|id| wanted.contains(id)).collect()
        }
    };
    Ok(rows.table(vec!["share".into()], model.course.trace(&is_in_set, snapshot)?))
}

/// [`Course::coupling`](crate::Course::coupling) between two times, by default the first and the last.
pub fn coupling(model: &Model, between: &[String], mass: f64) -> Result<Coupling> {
    let (rows, (from, to)) = (Rows::of(model)?, span(model, between)?);
    let snapshots = <[usize; 2]>::from(model.course.snapshots_between(from, to)?);
    let shape = snapshots.map(|k| rows.of_snapshot[k].len());
    let ids = snapshots.map(|k| {
        (0..rows.of_snapshot[k].len()).map(|row| model.annotations[k].id_or_row(row)).collect()
    });
    Ok(Coupling { masses: model.course.coupling(from, to, mass)?.padded(shape), ids })
}
