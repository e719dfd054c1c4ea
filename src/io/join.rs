//! Which columns of a side table hold its values and its keys.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::complaint::Reading;
use super::index::{Index, numeral};
use super::selection::{Selection, is_id_like, is_same, is_time_like};
use super::table::{Contents, Role, Table};

impl Table {
    /// The columns that could name the rows: the IDs, and then any index or other text.
    fn keys(&self, ids: Option<usize>, taken: &[usize]) -> Vec<usize> {
        let is_key = |k: &usize| {
            !taken.contains(k) && (self.columns[*k].role == Role::Index || !self.is_numeric(*k))
        };
        ids.into_iter()
            .chain((0..self.columns.len()).filter(|&k| Some(k) != ids).filter(is_key))
            .collect()
    }

    pub(super) fn index_column(&self) -> Option<usize> {
        self.columns.iter().position(|column| column.role == Role::Index)
    }

    pub(super) fn index_in(&self, column: usize) -> Index {
        match &self.columns[column].cells {
            Contents::InMatrix(_) => Index::Names(self.text(column).into()),
            contents => Index::of(self.name(column), contents),
        }
    }

    /// The column that holds a side table's values for `role`.
    fn only_column(&self, role: &str, key: Option<usize>) -> Reading<usize> {
        let all = 0..self.columns.len();
        let mut columns: Vec<usize> =
            all.filter(|&k| self.columns[k].role != Role::Index).collect();
        let preferences: [&dyn Fn(&usize) -> bool; 3] = [
            &|&k| Some(k) != key,
            &|&k| match role {
                "times" => is_time_like(self.name(k)) || is_same(self.name(k), "date"),
                "IDs" | "labels" | "groups" => true,
                _ => self.is_numeric(k),
            },
            &|&k| role != "times" || self.varies(k),
        ];
        for is_preferred in preferences {
            if columns.iter().any(is_preferred) {
                columns.retain(is_preferred);
            }
        }
        match columns[..] {
            [column] => Ok(column),
            _ => Err(format!(
                "{role} need one column, but it has {}; name one as FILE:COLUMN, or quote cells that hold a comma",
                self.names(&columns)
            )
            .into()),
        }
    }

    /// The column, other than that of the `values`, that holds the most of some `ids`, whatever its place or type.
    /// Numbers could be anything, so they must hold nearly all; and of several that do, only a name can tell the key.
    fn holding(
        &self,
        (name, ids): (&str, &[String]),
        values: Option<usize>,
    ) -> Reading<Option<usize>> {
        let names: HashSet<&String> = ids.iter().collect();
        let numerals: HashSet<i64> = ids.iter().filter_map(|id| numeral(id)).collect();
        let held = |k: usize| match &self.columns[k].cells {
            Contents::Text(cells) => {
                cells.iter().filter(|it| names.contains(it)).collect::<HashSet<_>>().len()
            }
            _ if numerals.is_empty() || self.has_fractions(k) => 0,
            _ => {
                let own: HashSet<i64> = self.values(k).iter().map(|&it| it as i64).collect();
                Some(own.intersection(&numerals).count())
                    .filter(|count| 5 * count >= 4 * names.len().min(self.rows()))
                    .unwrap_or(0)
            }
        };
        let is_named_so = |k: usize| {
            self.columns[k].role != Role::Index
                && (is_id_like(self.name(k)) || is_same(self.name(k), name))
        };
        let columns = (0..self.columns.len())
            .filter(|&k| Some(k) != values && self.columns[k].role != Role::Coordinate);
        let mut ranks: Vec<_> = columns
            .map(|k| (k, held(k)))
            .filter(|it| it.1 > 0)
            .map(|(k, held)| ((is_named_so(k), held), k))
            .collect();
        ranks.sort_by_key(|&(rank, k)| (Reverse(rank), k));
        match ranks[..] {
            [(best, k), (next, rival), ..] if best == next && self.text(k) != self.text(rival) => {
                let both = self.names(&[k, rival]);
                Err(format!(
                    "its columns {both} could each hold the IDs; name the one that does id"
                )
                .into())
            }
            _ => Ok(ranks.first().map(|best| best.1).filter(|&k| !self.index_in(k).counts_rows())),
        }
    }

    /// The columns that are this table's IDs; or if it has none, that could be.
    fn identifiers(&self, ids: Option<usize>) -> Vec<usize> {
        let is_unique = |k: usize| {
            let mut seen = HashSet::new();
            self.values(k).iter().all(|it| it.fract() == 0.0 && seen.insert(it.to_bits()))
        };
        let numbered = (0..self.columns.len())
            .filter(|&k| ids.is_none() && self.columns[k].role == Role::Unknown && is_unique(k));
        ids.into_iter()
            .chain(self.index_column().filter(|&k| !self.is_numeric(k)))
            .chain(numbered)
            .collect()
    }

    /// The column of `side` that names its rows: the one that holds this table's IDs. Failing that, it is the one that
    /// is called as they are, its own IDs, the column of labels or whole numbers that both have, or else its index.
    pub(super) fn key_in(
        &self,
        side: &Self,
        ids: Option<usize>,
        values: Option<usize>,
    ) -> Reading<Option<usize>> {
        for k in self.identifiers(ids) {
            if let Some(key) = side.holding((self.name(k), &self.text(k)), values)? {
                return Ok(Some(key));
            }
        }
        let mut others = (0..side.columns.len())
            .filter(|&k| Some(k) != values && side.columns[k].role != Role::Coordinate);
        let is_index = |k: usize| side.columns[k].role == Role::Index;
        let twins = others.clone().filter(|&k| !is_index(k) && self.twin(side, k).is_some());
        let is_discrete = |&k: &usize| !side.has_fractions(k);
        let distinct = |&k: &usize| side.text(k).iter().collect::<HashSet<_>>().len();
        let key = (twins.clone().find(|&k| self.twin(side, k) == ids))
            .or_else(|| side.usual_ids(&Selection::default(), values.as_slice(), None))
            .or_else(|| twins.filter(is_discrete).max_by_key(distinct))
            .or_else(|| others.find(|&k| is_index(k)));
        // A file's count of its rows, from 1 in R and from 0 in pandas, says nothing to rows that have no other numbers.
        let counts =
            |table: &Self, k: usize| table.index_in(k).counts_rows() && table.values(k).is_sorted();
        let is_plain = |k: usize| counts(self, k) || self.index_in(k).numerals().is_none();
        let is_mute = |key: usize| {
            !side.lines.is_empty()
                && [0, side.rows()].contains(&self.rows())
                && counts(side, key)
                && ids.into_iter().chain(self.index_column()).all(is_plain)
        };
        Ok(key.filter(|&key| !is_mute(key)))
    }

    /// What its rows go by, if `key` is their column.
    pub(super) fn keyed_by(&self, key: Option<usize>) -> Index {
        key.map_or(Index::Positions(self.rows()), |key| self.index_in(key))
    }

    /// The column that has the name of a column of `side`.
    fn twin(&self, side: &Self, column: usize) -> Option<usize> {
        self.find(side.name(column)).ok().filter(|_| self.named && side.named)
    }

    /// The column of `side` that has the values for `role`. This table's IDs are in `ids`, if anywhere.
    pub(super) fn side_column(
        &self,
        ids: Option<usize>,
        side: &Self,
        (role, name): (&str, Option<&str>),
    ) -> Reading<usize> {
        match name {
            Some(name) => side.find(name),
            None => side.only_column(role, self.key_in(side, ids, None).ok().flatten()),
        }
    }

    /// Where IDs repeat from one time to the next: each with its time, in this table and in a `side` that has those.
    fn timed_keys(&self, [ids, times]: [usize; 2], side: &Self, key: usize) -> Option<[Index; 2]> {
        let (own, times) = (self.text(ids), self.text(times));
        let distinct: HashSet<&String> = times.iter().collect();
        let has_them = |&k: &usize| k != key && distinct.is_subset(&side.text(k).iter().collect());
        let repeats = own.iter().collect::<HashSet<_>>().len() < own.len();
        let column = repeats.then(|| (0..side.columns.len()).find(has_them))??;
        let joined = |ids: &[String], times: &[String]| {
            Index::Names(
                ids.iter().zip(times).map(|(id, time)| format!("{id} at {time}")).collect(),
            )
        };
        Some([joined(&own, &times), joined(&side.text(key), &side.text(column))])
    }

    /// A `column` of `side`, in the order of this table's rows.
    pub(super) fn matched(
        &self,
        ([ids, times], taken): ([Option<usize>; 2], &[usize]),
        side: &Self,
        column: usize,
    ) -> Reading<Contents> {
        let key = self.key_in(side, ids, Some(column))?;
        let twin = key.and_then(|key| self.twin(side, key));
        // Whole numbers are no IDs unless the side has them too.
        let numbered = self.identifiers(ids).into_iter().filter(|_| {
            key.is_some_and(|key| side.columns[key].role != Role::Index && side.is_numeric(key))
        });
        let own =
            twin.into_iter().chain(numbered).chain(self.keys(ids, taken)).map(|k| self.index_in(k));
        let alignment = match (|| self.timed_keys([ids?, times?], side, key?))() {
            Some([own, theirs]) => own.align(&theirs)?,
            None => Index::align_any(own, self.rows(), &side.keyed_by(key))?,
        };
        if self.is_unordered && !alignment.is_by_key() {
            return Err("programs differ on the order of the table's numbered parts; give it a column of IDs, or pad the numbers with zeros".into());
        }
        let cells = match &side.columns[column].cells {
            Contents::InMatrix(_) => Contents::numbers(side.values(column).into()),
            cells => cells.clone(),
        };
        Ok(match alignment.is_by_key() {
            true => cells.pick(alignment.complete()?.into_iter().map(Some)),
            false => cells,
        })
    }
}
