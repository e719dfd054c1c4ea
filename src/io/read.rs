//! From a source to a dataset: each setting finds its column, and each column is converted.

use std::collections::HashMap;
use std::path::Path;

use super::cells::Cells;
use super::clock::Clock;
use super::complaint::{Reading, in_file};
use super::dataset::{Dataset, Weights};
use super::foreign;
use super::index::Indexed;
use super::selection::{Origin, PerPoint, Selection, is_same};
use super::source::{Source, side_table};
use super::spelling::{as_typed, is_missing};
use super::table::{Form, Role, Table};
use crate::cloud::Matrix;
use crate::{Advice, Result};

/// Places among [`Selection::per_point`].
const IDS: usize = 0;
const LABELS: usize = 1;
const TIMES: usize = 2;
const WEIGHTS: usize = 3;
const GROUPS: usize = 7;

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
        foreign::check_table(path, &table, selection)?;
        let (own_columns, settings) = (table.columns.len(), selection.per_point());
        let pools = selection.time_column.as_ref().and_then(PerPoint::name) == Some("none");
        let mut roles = settings.map(|(_, setting)| table.find(setting?.name()?).ok());
        if selection.time_column.is_none() {
            roles[TIMES] = table.usual_times(selection)?;
        }
        let (taken, own_times): (Vec<usize>, _) =
            (roles[LABELS..].iter().flatten().copied().collect(), roles[TIMES]);
        for (k, (role, setting)) in settings.into_iter().enumerate() {
            if let Some(setting) = setting.filter(|_| roles[k].is_none() && !(k == TIMES && pools))
            {
                let days = own_times.and_then(|k| {
                    read_times(&table, k, &mut |labels| {
                        Ok((0..labels.len()).map(|k| k as f64).collect())
                    })
                    .ok()
                });
                let ids =
                    roles[IDS].or_else(|| table.usual_ids(selection, &taken, days.as_deref()));
                roles[k] = Some(attach(&mut table, role, setting, [ids, own_times], &taken)?);
            }
        }
        let times = roles[TIMES].map(|column| read_times(&table, column, timing)).transpose()?;
        let array_times = selection.expected.array_times.as_ref();
        let times = match array_times.filter(|given| Some(given.len()) == table.form.layers) {
            Some(given) => {
                Some((0..table.rows()).map(|row| given[row * given.len() / table.rows()]).collect())
            }
            None => times,
        };
        // Samples have weights where growth was inferred.
        if table.name(0) == "path" && roles[WEIGHTS..GROUPS].iter().all(Option::is_none) {
            roles[WEIGHTS] = table.find("weight").ok();
        }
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
        summary.extend(table.form.embedding.iter().map(|name| format!("coordinates from {name}")));

        let weights = |column: usize| {
            let lines =
                (0..table.rows()).map(|row| table.lines.get(row).copied().unwrap_or(row + 1));
            Weights {
                name: table.name(column).into(),
                values: table.values(column).iter().copied().zip(lines).collect(),
            }
        };
        let text = |column: usize| table.text(column).into_owned();
        let cells = Cells {
            index: Some(table.keyed_by(table.index_column())),
            places: (0..table.rows()).collect(),
            ids: roles[IDS].map(text),
            labels: roles[LABELS].map(text),
            groups: roles[GROUPS].map(text),
        };
        let time_column =
            roles[TIMES].filter(|&k| k < own_columns && !is_same(table.name(k), "time"));
        let id_column = roles[IDS].filter(|&k| table.columns[k].role != Role::Index);
        Ok(Self {
            path: path.to_owned(),
            columns: is_named.then(|| coordinates.iter().map(|&k| table.name(k).into()).collect()),
            cells,
            times,
            empty_rows: table.empty_rows.clone(),
            summary: summary.join("; "),
            origin: Origin {
                time_column: time_column.map(|k| table.name(k).into()),
                id_column: id_column.map(|k| table.name(k).into()),
                has_single_times: roles[TIMES].is_some_and(|k| {
                    let mut times = table.values(k).into_owned();
                    times.dedup();
                    times.iter().any(|&it| as_typed(it) != it && !it.is_nan())
                }),
                is_unordered: table.is_unordered,
                ..Origin::default()
            },
            other_columns: table.listing(),
            form: Form {
                time_column: roles[TIMES].map_or("", |k| table.name(k)).into(),
                ..table.form.clone()
            },
            weights: std::array::from_fn(|k| roles[WEIGHTS + k].map(weights)),
            points: table.into_matrix(&coordinates)?,
        })
    }
}

/// The labels in a file, or in its column `FILE:COLUMN`, for some cells whose IDs came from `id_column`.
pub(crate) fn read_labels(
    file: &str,
    cells: &Cells,
    id_column: Option<&str>,
) -> Reading<Indexed<String>> {
    let (own, ids) = (cells.as_table(id_column)?, cells.ids.as_ref().map(|_| 0));
    let file = file_and_column(file).ok_or(format!("there is no file {file}"))?;
    let (side, column) = read_side(file, "labels", (&own, ids, cells.len()))?;
    let index = side.keyed_by(own.key_in(&side, ids, Some(column))?);
    Ok(Indexed { values: side.text(column).into(), index })
}

fn file_and_column(name: &str) -> Option<(&str, Option<&str>)> {
    let with_column = name.rsplit_once(':').map(|(file, column)| (file, Some(column)));
    let mut readings = [Some((name, None)), with_column].into_iter().flatten();
    readings.find(|(file, _)| Path::new(file).metadata().is_ok_and(|it| !it.is_dir()))
}

/// A file with values for the `count` points of a table, and their column. IDs and labels keep their spelling.
fn read_side(
    (file, name): (&str, Option<&str>),
    role: &str,
    (table, ids, count): (&Table, Option<usize>, usize),
) -> Reading<(Table, usize)> {
    let is_spelled = ["IDs", "labels", "groups"].contains(&role);
    let read = |spelled: Option<&str>| {
        let id_column = ids.filter(|&k| !table.is_numeric(k)).map(|k| table.name(k));
        let [time_column, label_column, id_column] =
            [name, spelled.filter(|_| is_spelled), id_column]
                .map(|name| Some(PerPoint::Named(name?.into())));
        let selection = Selection { time_column, label_column, id_column, ..Selection::default() };
        side_table(Path::new(file), count, &selection)
    };
    let side = read(name)?;
    let column = table.side_column(ids, &side, (role, name))?;
    match is_spelled && name.is_none() && side.is_numeric(column) {
        true => Ok((read(Some(side.name(column)))?, column)),
        false => Ok((side, column)),
    }
}

/// Adds the values that `setting` keeps apart from the table as its last column.
fn attach(
    table: &mut Table,
    role: &str,
    setting: &PerPoint,
    [ids, times]: [Option<usize>; 2],
    taken: &[usize],
) -> Reading<usize> {
    let matched = |side: &Table, column| table.matched(([ids, times], taken), side, column);
    let (name, cells) = match setting {
        PerPoint::Values(side) => {
            let column = table.side_column(ids, side, (role, None));
            (format!("the given {role}"), column.and_then(|column| matched(side, column)))
        }
        PerPoint::Named(name) => {
            let Some(file) = file_and_column(name) else { return table.find(name) };
            let side = read_side(file, role, (table, ids, table.rows()));
            (name.clone(), side.and_then(|(side, column)| matched(&side, column)))
        }
    };
    table.annotate(&name, cells.map_err(|complaint| format!("{name}: {complaint}"))?)?;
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

pub(super) fn read_times(table: &Table, column: usize, timing: Timing) -> Reading<Vec<f64>> {
    let (labels, places) = match table.is_numeric(column) {
        true => distinct(table.numbers(column)?.iter().map(|time| time.to_bits()), |bits| {
            as_typed(f64::from_bits(bits)).to_string()
        }),
        false => distinct(table.text(column).iter(), |label| match label.parse() {
            Ok(time) if as_typed(time) != time && !time.is_nan() => as_typed(time).to_string(),
            _ => label.clone(),
        }),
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
