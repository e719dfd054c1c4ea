//! From a source to a dataset: each setting finds its column, and each column is converted.

use std::collections::HashMap;
use std::path::Path;

use super::clock::Clock;
use super::complaint::{Reading, in_file};
use super::dataset::{Annotations, Dataset, Weights};
use super::selection::{PerPoint, Selection, is_same};
use super::source::{Source, side_table};
use super::spelling::is_missing;
use super::table::{Cells, Role, Table};
use crate::cloud::Matrix;
use crate::{Advice, Result};

/// Places among [`Selection::per_point`]. The four kinds of weights follow.
const IDS: usize = 0;
const LABELS: usize = 1;
const TIMES: usize = 2;

/// Gives the time of each of a table's labels.
pub(crate) type Timing<'a> = &'a mut dyn FnMut(&[&str]) -> std::result::Result<Vec<f64>, Advice>;

impl Dataset {
    /// Reads a file in the format that its extension names.
    pub fn read(path: impl AsRef<Path>, selection: &Selection) -> Result<Self> {
        Dataset::of(&path.as_ref().to_owned(), selection, &mut |labels| {
            Clock::default().read(labels)
        })?
        .dense()
    }
}

impl Dataset<Matrix> {
    /// Reads a source.
    pub(crate) fn of(source: &dyn Source, selection: &Selection, timing: Timing) -> Result<Self> {
        let path = source.name();
        let read = source
            .table(selection)
            .and_then(|table| Self::from_table(path, table, selection, timing));
        read.map_err(|complaint| in_file(path, complaint))
    }

    fn from_table(
        path: &Path,
        mut table: Table,
        selection: &Selection,
        timing: Timing,
    ) -> Reading<Self> {
        if table.rows() == 0 {
            return Err("it holds no points".into());
        }
        let (own_columns, settings) = (table.columns.len(), selection.per_point());
        let pools = selection.time_column.as_ref().and_then(PerPoint::name) == Some("none");
        let mut roles = settings.map(|(_, setting)| table.find(setting?.name()?).ok());
        let taken: Vec<usize> = roles[LABELS..].iter().flatten().copied().collect();
        for (k, (role, setting)) in settings.into_iter().enumerate() {
            if let Some(setting) = setting.filter(|_| roles[k].is_none() && !(k == TIMES && pools))
            {
                let ids = roles[IDS].or_else(|| table.usual_ids(selection, &taken, None));
                roles[k] = Some(attach(&mut table, role, setting, ids, &taken)?);
            }
        }
        if selection.time_column.is_none() {
            roles[TIMES] = table.usual_times(selection)?;
        }
        let times = roles[TIMES].map(|column| read_times(&table, column, timing)).transpose()?;
        let array_times = selection.expected.array_times.as_ref();
        let times = match array_times.filter(|given| Some(given.len()) == table.layers) {
            Some(given) => {
                Some((0..table.rows()).map(|row| given[row * given.len() / table.rows()]).collect())
            }
            None => times,
        };
        let mut taken: Vec<usize> = roles.iter().flatten().copied().collect();
        roles[IDS] = roles[IDS].or_else(|| table.usual_ids(selection, &taken, times.as_deref()));
        taken.extend(roles[IDS]);
        let mut coordinates = table.coordinates(selection, &taken, times.is_some())?;
        let is_named = table.named && !sort_positions(&table, &mut coordinates, selection);

        let mut is_coordinate = vec![false; table.columns.len()];
        coordinates.iter().for_each(|&k| is_coordinate[k] = true);
        let unused: Vec<usize> =
            (0..own_columns).filter(|k| !is_coordinate[*k] && !taken.contains(k)).collect();
        let mut summary = vec![if is_named {
            table.names(&coordinates)
        } else {
            format!("{} unnamed", coordinates.len())
        }];
        let source = |((role, _), column): ((&str, _), Option<usize>)| {
            Some(format!("{role} from {}", table.names(&[column?])))
        };
        summary.extend(settings.into_iter().zip(roles).filter_map(source));
        summary.extend((!unused.is_empty()).then(|| format!("not used: {}", table.names(&unused))));
        summary.extend(table.embedding.iter().map(|name| format!("coordinates from {name}")));

        let weights = |column: usize| {
            let lines =
                (0..table.rows()).map(|row| table.lines.get(row).copied().unwrap_or(row + 1));
            Weights {
                name: table.name(column).into(),
                values: table.values(column).iter().copied().zip(lines).collect(),
            }
        };
        let text = |column: usize| table.text(column).into_owned();
        let time_column =
            roles[TIMES].filter(|&k| k < own_columns && !is_same(table.name(k), "time"));
        let id_column = roles[IDS].filter(|&k| table.columns[k].role != Role::Index);
        Ok(Self {
            path: path.to_owned(),
            columns: is_named.then(|| coordinates.iter().map(|&k| table.name(k).into()).collect()),
            annotations: Annotations { ids: roles[IDS].map(text), labels: roles[LABELS].map(text) },
            times,
            empty_rows: table.empty_rows.clone(),
            summary: summary.join("; "),
            time_column: time_column.map(|k| table.name(k).into()),
            id_column: id_column.map(|k| table.name(k).into()),
            other_columns: table.listing(),
            layers: table.layers,
            picked_rows: None,
            weights: std::array::from_fn(|k| roles[TIMES + 1 + k].map(weights)),
            points: table.into_matrix(&coordinates)?,
        })
    }
}

/// The labels in a file, or in its column `FILE:COLUMN`, for `count` points. They are matched to any `ids`, which
/// came from the column `id_column` or else from an index, and it tells whether they were.
pub(crate) fn read_labels(
    file: &str,
    count: usize,
    ids: Option<Vec<String>>,
    id_column: Option<&str>,
) -> Reading<(Vec<String>, bool)> {
    let counted = ("index".into(), Cells::integers((0..count as i128).map(Some)));
    let has_ids = ids.is_some();
    let mut table = match (ids.map(Cells::Text), id_column) {
        (Some(ids), Some(name)) => Table::of_frame(None, vec![(name.into(), ids)])?,
        (ids, _) => {
            Table::of_frame(Some(ids.map_or(counted, |ids| ("index".into(), ids))), Vec::new())?
        }
    };
    let (file, column) = file_and_column(file).ok_or(format!("there is no file {file}"))?;
    let (cells, is_by_name) =
        side_values(&table, ("labels", file, column), has_ids.then_some(0), &[])?;
    table.annotate("labels", cells)?;
    Ok((table.text(1).into_owned(), is_by_name))
}

fn file_and_column(name: &str) -> Option<(&str, Option<&str>)> {
    let with_column = name.rsplit_once(':').map(|(file, column)| (file, Some(column)));
    let mut readings = [Some((name, None)), with_column].into_iter().flatten();
    readings.find(|(file, _)| Path::new(file).metadata().is_ok_and(|it| !it.is_dir()))
}

/// The values for a role in a file, in the order of the table's rows.
fn side_values(
    table: &Table,
    (role, file, column): (&str, &str, Option<&str>),
    ids: Option<usize>,
    taken: &[usize],
) -> Reading<(Cells, bool)> {
    let wanted = column.map(|column| PerPoint::Named(column.into()));
    let id_column = ids.filter(|&k| !table.is_numeric(k)).map(|k| table.name(k).to_owned().into());
    let selection = Selection { time_column: wanted, id_column, ..Selection::default() };
    table.matched(
        (ids, taken),
        &side_table(Path::new(file), table.rows(), &selection)?,
        (role, column),
    )
}

/// Adds the values that `setting` keeps apart from the table as its last column.
fn attach(
    table: &mut Table,
    role: &str,
    setting: &PerPoint,
    ids: Option<usize>,
    taken: &[usize],
) -> Reading<usize> {
    let (name, cells) = match setting {
        PerPoint::Values(side) => {
            (format!("the given {role}"), table.matched((ids, taken), side, (role, None)))
        }
        PerPoint::Named(name) => match file_and_column(name) {
            Some((file, column)) => {
                (name.clone(), side_values(table, (role, file, column), ids, taken))
            }
            None => return table.find(name),
        },
    };
    table.annotate(&name, cells.map_err(|complaint| format!("{name}: {complaint}"))?.0)?;
    Ok(table.columns.len() - 1)
}

/// Numerals that count up are positions, whoever wrote them. If the names are such, this puts the
/// columns in their order, unless they were asked for in another.
fn sort_positions(table: &Table, columns: &mut [usize], selection: &Selection) -> bool {
    let numerals: Option<Vec<(usize, usize)>> =
        columns.iter().map(|&k| Some((table.name(k).parse().ok()?, k))).collect();
    let Some(mut numerals) = numerals else { return false };
    numerals.sort_unstable();
    let are_positions = numerals[numerals.len() - 1].0 <= table.columns.len();
    if are_positions && selection.columns.is_none() {
        columns.iter_mut().zip(numerals).for_each(|(slot, (_, k))| *slot = k);
    }
    are_positions
}

fn read_times(table: &Table, column: usize, timing: Timing) -> Reading<Vec<f64>> {
    // A float32 0.1 is to be typed as 0.1, and not with the digits that widening adds.
    let as_typed = |time: f64| match time.fract() != 0.0 && f64::from(time as f32) == time {
        true => (time as f32).to_string(),
        false => (time + 0.0).to_string(),
    };
    let (labels, places) = match table.is_numeric(column) {
        true => distinct(table.numbers(column)?.iter().map(|time| time.to_bits()), |bits| {
            as_typed(f64::from_bits(bits))
        }),
        false => distinct(table.text(column).iter(), String::clone),
    };
    if let Some(row) = places.iter().position(|&place| is_missing(&labels[place])) {
        return Err(
            format!("{}: the value is missing", table.locate(row, table.name(column))).into()
        );
    }
    let labels: Vec<&str> = labels.iter().map(String::as_str).collect();
    // Samples have the model's own times, whatever numbers its labels were.
    let are_samples = table.name(column) == "time" && table.name(0) == "path";
    let times = if are_samples { Clock::default().read(&labels) } else { timing(&labels) };
    let times = times.map_err(|advice| Advice {
        text: format!("column {}: {}", table.name(column), advice.text),
        ..advice
    })?;
    Ok(places.into_iter().map(|place| times[place]).collect())
}

/// The label of each distinct key, and the place of each key's among them.
fn distinct<K: Copy + Eq + std::hash::Hash>(
    keys: impl Iterator<Item = K>,
    label: impl Fn(K) -> String,
) -> (Vec<String>, Vec<usize>) {
    let (mut labels, mut places) = (Vec::new(), HashMap::new());
    let place = |key: K| {
        *places.entry(key).or_insert_with(|| {
            labels.push(label(key));
            labels.len() - 1
        })
    };
    let places = keys.map(place).collect();
    (labels, places)
}
