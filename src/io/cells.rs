//! Who the rows of a table are.

use super::complaint::Reading;
use super::index::{Alignment, Index, pick};
use super::table::{Contents, Table};

/// All that is known of some points but their coordinates, by input row.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Cells {
    /// Their table's own index, if that is known.
    pub index: Option<Index>,
    /// The row of each in the data as it was given. The tables of a course count as one, and those
    /// of a single bridge each for itself.
    pub places: Vec<usize>,
    /// Their IDs.
    pub ids: Option<Vec<String>>,
    /// Their labels.
    pub labels: Option<Vec<String>>,
    /// Their groups.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub groups: Option<Vec<String>>,
}

impl Cells {
    /// The rows of an array.
    pub fn at(places: std::ops::Range<usize>) -> Self {
        Self {
            index: Some(Index::Positions(places.len())),
            places: places.collect(),
            ids: None,
            labels: None,
            groups: None,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.places.len()
    }

    /// Whether all its parts have a row for each cell.
    pub(crate) fn is_whole(&self) -> bool {
        let texts = [&self.ids, &self.labels, &self.groups].into_iter().flatten();
        texts
            .map(Vec::len)
            .chain(self.index.iter().map(Index::len))
            .all(|count| count == self.len())
    }

    /// What [`Cells::id_or_row`] gives: `id` or `row`.
    pub(crate) fn key_name(&self) -> &'static str {
        if self.ids.is_some() { "id" } else { "row" }
    }

    /// A point's ID, or without IDs, its row within its snapshot, from 0.
    pub(crate) fn id_or_row(&self, row: usize) -> String {
        self.ids.as_ref().map_or_else(|| row.to_string(), |ids| ids[row].clone())
    }

    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        let [ids, labels, groups] =
            [&self.ids, &self.labels, &self.groups].map(|texts| Some(pick(texts.as_ref()?, rows)));
        Self {
            index: self.index.as_ref().map(|it| it.select(rows)),
            places: pick(&self.places, rows),
            ids,
            labels,
            groups,
        }
    }

    /// The `[part, row]` of each in some `parts`, without labels. What any part lacks is left out.
    pub(crate) fn gathered(parts: &[Self], order: &[[usize; 2]]) -> Self {
        fn gather<'a, T: Clone + 'a>(
            parts: &'a [Cells],
            order: &[[usize; 2]],
            own: impl Fn(&'a Cells) -> Option<&'a Vec<T>>,
        ) -> Option<Vec<T>> {
            let parts: Vec<_> = parts.iter().map(own).collect::<Option<_>>()?;
            Some(order.iter().map(|&[k, row]| parts[k][row].clone()).collect())
        }
        let numbers = gather(parts, order, |it| {
            if let Some(Index::Numbers(own)) = &it.index { Some(own) } else { None }
        });
        let names = gather(parts, order, |it| {
            if let Some(Index::Names(own)) = &it.index { Some(own) } else { None }
        });
        let are_arrays = parts.iter().all(|it| matches!(it.index, Some(Index::Positions(_))));
        Self {
            index: (numbers.map(Index::Numbers).or(names.map(Index::Names)))
                .or(are_arrays.then_some(Index::Positions(order.len()))),
            places: order.iter().map(|&[k, row]| parts[k].places[row]).collect(),
            ids: gather(parts, order, |it| it.ids.as_ref()),
            labels: None,
            groups: gather(parts, order, |it| it.groups.as_ref()),
        }
    }

    /// Their index and their IDs, with those first that are of the same kind as `other`.
    pub(crate) fn keys(&self, other: &Index) -> Vec<Index> {
        let index = self.index.clone().filter(|it| !matches!(it, Index::Positions(_)));
        let mut keys: Vec<Index> =
            index.into_iter().chain(self.ids.clone().map(Index::Names)).collect();
        keys.sort_by_key(|own| std::mem::discriminant(own) != std::mem::discriminant(other));
        keys
    }

    /// [`Index::align`], by their index or by their IDs.
    pub(crate) fn align(&self, values: &Index) -> Result<Alignment, String> {
        let alignment = Index::align_any(self.keys(values), self.len(), values)?;
        if self.index.is_none() && !alignment.is_by_key() && matches!(values, Index::Numbers(_)) {
            return Err("the model has not kept the index of its data; give values under their IDs, or without an index in the data's order".into());
        }
        Ok(alignment)
    }

    /// Their keys as columns, with any IDs first, under the name of their column.
    pub(super) fn as_table(&self, id_column: Option<&str>) -> Reading<Table> {
        let index = self.index.as_ref().and_then(|index| match index {
            Index::Positions(_) => None,
            Index::Numbers(numbers) => {
                Some(Contents::integers(numbers.iter().map(|&it| Some(it.into()))))
            }
            Index::Names(names) => Some(Contents::Text(names.clone())),
        });
        let ids =
            self.ids.clone().map(|ids| (id_column.unwrap_or("_index").into(), Contents::Text(ids)));
        Table::of_frame(None, ids.into_iter().chain(index.map(|it| ("index".into(), it))).collect())
    }
}
