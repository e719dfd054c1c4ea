//! Which columns of a table are the times, the IDs and the coordinates, where nobody has said.

use std::collections::{HashMap, HashSet};

use super::complaint::{Reading, list};
use super::selection::{Selection, is_id_like, is_same, is_time_like, plain};
use super::spelling::loosely;
use super::table::{Contents, Role, Table};
use crate::{Advice, Value};

/// What embeddings call their axes. One of these is a family even if it stands alone.
const AXES: [&str; 14] = [
    "x",
    "v",
    "z",
    "pc",
    "pca",
    "dc",
    "dim",
    "umap",
    "tsne",
    "phate",
    "comp",
    "component",
    "latent",
    "factor",
];
/// How the names of single-cell metadata begin, without their punctuation.
const METADATA: [&str; 20] = [
    "eventtime",
    "hdrt",
    "tissue",
    "intissue",
    "arrayrow",
    "arraycol",
    "batch",
    "cluster",
    "sample",
    "replicate",
    "leiden",
    "louvain",
    "seuratclusters",
    "percentmt",
    "percentmito",
    "pctcounts",
    "ncount",
    "nfeature",
    "ngenes",
    "totalcounts",
];

/// A name as a stem and the number that ends it.
fn numbered(name: &str) -> Option<(String, usize)> {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    Some((stem.to_lowercase(), name[stem.len()..].parse().ok()?))
}

/// The place among `own` of each of `wanted`: of the same name, or else of the only one that differs
/// in its case. The error is a name that is absent, or not unique.
pub(crate) fn places_of<'a>(wanted: &'a [String], own: &[&str]) -> Result<Vec<usize>, &'a String> {
    if wanted.iter().eq(own.iter().take(wanted.len())) {
        return Ok((0..wanted.len()).collect());
    }
    let [exact, lower] = [str::to_owned as fn(&str) -> String, loosely].map(|key| {
        let mut places: HashMap<String, Option<usize>> = HashMap::new();
        for (k, name) in own.iter().enumerate() {
            places.entry(key(name)).and_modify(|place| *place = None).or_insert(Some(k));
        }
        places
    });
    let mut taken = HashSet::new();
    let place = |name: &'a String| {
        let place = exact.get(name).or_else(|| lower.get(&loosely(name))).copied().flatten();
        place.filter(|&place| taken.insert(place)).ok_or(name)
    };
    wanted.iter().map(place).collect()
}

impl Table {
    pub(super) fn name(&self, column: usize) -> &str {
        &self.columns[column].name
    }

    pub(super) fn names(&self, columns: &[usize]) -> String {
        let name = |&k: &usize| if self.name(k).is_empty() { "(unnamed)" } else { self.name(k) };
        list(&columns.iter().map(name).collect::<Vec<_>>())
    }

    fn all(&self) -> std::ops::Range<usize> {
        0..self.columns.len()
    }

    /// The columns that could have another role than that of a coordinate.
    fn free(&self, selection: &Selection) -> impl Iterator<Item = usize> + Clone {
        self.all().filter(|&k| {
            self.columns[k].role != Role::Coordinate && !selection.is_coordinate(self.name(k))
        })
    }

    pub(super) fn varies(&self, column: usize) -> bool {
        match &self.columns[column].cells {
            Contents::Text(cells) => cells.iter().any(|cell| *cell != cells[0]),
            _ => self.values(column).array_windows().any(|[a, b]| a.to_bits() != b.to_bits()),
        }
    }

    pub(super) fn has_fractions(&self, column: usize) -> bool {
        self.is_numeric(column) && self.values(column).iter().any(|value| value.fract().abs() > 0.0)
    }

    /// Whether two columns sort the rows into the same groups.
    fn groups_alike(&self, first: usize, second: usize) -> bool {
        let [first, second] = [first, second].map(|k| self.text(k));
        let pairs = first.iter().zip(&*second).collect::<HashSet<_>>().len();
        [&first, &second].iter().all(|cells| cells.iter().collect::<HashSet<_>>().len() == pairs)
    }

    /// The times, where no setting names them.
    pub(super) fn usual_times(&self, selection: &Selection) -> Reading<Option<usize>> {
        let expected =
            selection.expected.time_column.as_deref().and_then(|name| self.find(name).ok());
        let is_expected_coordinate =
            |k: usize| selection.expected.columns.iter().flatten().any(|name| name == self.name(k));
        // A cytometer's Time is the second at which each event was recorded.
        let is_scatter = |k: usize| {
            ["FSC-", "FSC.", "FSC_", "Event_length"].iter().any(|it| self.name(k).starts_with(it))
        };
        let is_cytometry = self.all().any(is_scatter);
        let free = self.free(selection).filter(|&k| !(is_cytometry && self.name(k) == "Time"));
        if expected.is_some() {
            return Ok(expected);
        }
        let own = free.clone().find(|&k| is_same(self.name(k), "time"));
        let is_suspect = |&k: &usize| is_time_like(self.name(k)) && !is_expected_coordinate(k);
        let (varying, constant): (Vec<usize>, Vec<usize>) =
            free.filter(is_suspect).partition(|&k| self.varies(k));
        let rival = |own: usize| varying.iter().copied().find(|&k| !self.groups_alike(own, k));
        if let Some((own, rival)) =
            own.filter(|_| self.name(0) != "path").and_then(|own| Some((own, rival(own)?)))
        {
            let [own, rival] = [own, rival].map(|k| self.name(k));
            let advice = Advice::new(format!("both {rival} and {own} could hold the times"));
            return Err(advice.pass("time-column", rival, "").pass("time-column", own, "").into());
        }
        match (&varying[..], &constant[..]) {
            _ if own.is_some() => Ok(own),
            (&[column], _) | ([], &[column]) if selection.is_course => Ok(Some(column)),
            (&[column, ..], _) => {
                let name = self.name(column);
                let advice = Advice::new(format!("column {name} seems to hold several times"));
                Err(advice
                    .pass("time-column", name, "")
                    .pass("time-column", "none", "to pool them")
                    .into())
            }
            _ => Ok(None),
        }
    }

    /// The IDs, where no setting names them. A barcode need only be unique at its own time.
    pub(super) fn usual_ids(
        &self,
        selection: &Selection,
        taken: &[usize],
        times: Option<&[f64]>,
    ) -> Option<usize> {
        let time = |row: usize| times.map_or(0, |times| times[row].to_bits());
        let is_unique = |column: usize, time: &dyn Fn(usize) -> u64| {
            let (cells, mut seen) = (self.text(column), HashSet::new());
            cells.iter().enumerate().all(|(row, cell)| seen.insert((time(row), cell)))
        };
        // An index that counts up says no more than the order of the rows does.
        let is_shuffled = |column: usize| {
            let (values, mut latest) = (self.values(column), HashMap::new());
            values.iter().enumerate().any(|(row, value)| {
                latest.insert(time(row), value).is_some_and(|before| before > value)
            })
        };
        let free = self.free(selection).filter(|k| !taken.contains(k));
        let (is_index, texts) = (
            |k: usize| self.columns[k].role == Role::Index,
            free.clone().filter(|&k| !self.is_numeric(k)),
        );
        let is_named_so = |k: usize| is_id_like(self.name(k));
        (self.free(selection).find(|&k| is_same(self.name(k), "id")))
            .or_else(|| texts.clone().find(|&k| is_index(k) || is_unique(k, &|_| 0)))
            .or_else(|| texts.clone().find(|&k| is_named_so(k) && !is_same(self.name(k), "cell")))
            .or_else(|| texts.clone().find(|&k| is_unique(k, &time)))
            .or_else(|| {
                let mut whole = free.clone().filter(|&k| is_named_so(k) && !self.has_fractions(k));
                whole.find(|&k| is_unique(k, &time))
            })
            .or_else(|| {
                free.clone().find(|&k| is_index(k) && is_shuffled(k) && is_unique(k, &time))
            })
    }

    /// The coordinates, none of which is among `taken` unless it is asked for.
    pub(super) fn coordinates(
        &self,
        selection: &Selection,
        taken: &[usize],
        has_times: bool,
    ) -> Reading<Vec<usize>> {
        let own: Vec<&str> = self.all().map(|k| self.name(k)).collect();
        if let Some(names) = &selection.columns {
            let ranges = names.iter().map(|name| self.range(name)).collect::<Reading<Vec<_>>>()?;
            let columns = ranges.concat();
            if columns.iter().collect::<HashSet<_>>().len() < columns.len() {
                return Err(format!("the columns {} name one column twice", list(names)).into());
            }
            return Ok(columns);
        }
        if let Some(Ok(columns)) = selection
            .expected
            .columns
            .as_deref()
            .filter(|_| self.named)
            .map(|names| places_of(names, &own))
        {
            return Ok(columns);
        }
        let is_candidate = |&k: &usize| match self.columns[k].role {
            _ if taken.contains(&k) => false,
            // The gene T is not the time t.
            Role::Coordinate => !selection.ignored.iter().any(|name| name == own[k]),
            Role::Unknown => {
                self.is_numeric(k)
                    && !selection.ignored.iter().any(|name| is_same(name, own[k]))
                    && !is_same(own[k], "path")
                    && !is_same(own[k], "id")
                    && !is_time_like(own[k])
            }
            _ => false,
        };
        let columns: Vec<usize> = self.all().filter(is_candidate).collect();
        if columns.is_empty() {
            return Err("it has no columns of numbers to take as coordinates".into());
        }
        if self.columns[columns[0]].role == Role::Unknown {
            self.refuse_doubtful(&columns, selection.is_course && !has_times)?;
        }
        Ok(columns)
    }

    /// One column; or for `A..B` those numbered from A to B, or else those that stand from A to B.
    fn range(&self, name: &str) -> Reading<Vec<usize>> {
        let (first, last) = match (self.find(name), name.split_once("..")) {
            (Err(_), Some((first, last))) => (self.find(first)?, self.find(last)?),
            (found, _) => return Ok(vec![found?]),
        };
        let columns: Vec<usize> = match (numbered(self.name(first)), numbered(self.name(last))) {
            (Some((stem, low)), Some((other, high))) if stem == other => {
                let member = |k: usize| {
                    numbered(self.name(k))
                        .filter(|own| own.0 == stem && (low..=high).contains(&own.1))
                        .map(|own| (own.1, k))
                };
                let mut members: Vec<(usize, usize)> = self.all().filter_map(member).collect();
                members.sort_unstable();
                members.into_iter().map(|member| member.1).collect()
            }
            _ => (first..=last).collect(),
        };
        if columns.is_empty() {
            Err(format!("the range {name} runs backwards").into())
        } else {
            Ok(columns)
        }
    }

    /// Some columns as a setting's value, with ranges where they are shorter.
    fn as_value(&self, columns: &[usize]) -> Value {
        let spell = |run: &[usize]| {
            let range = format!("{}..{}", self.name(run[0]), self.name(run[run.len() - 1]));
            match run.len() > 3 && self.range(&range).is_ok_and(|found| found == run) {
                true => vec![range],
                false => run.iter().map(|&k| self.name(k).to_owned()).collect(),
            }
        };
        let whole = spell(columns);
        Value::List(if whole.len() == 1 {
            whole
        } else {
            columns.chunk_by(|a, b| a + 1 == *b).flat_map(spell).collect()
        })
    }

    /// The largest set of columns that are numbered from 0 or 1 under one stem, like PC1, PC2 and so on.
    /// Among genes, a few such are a coincidence.
    fn family(&self, columns: &[usize]) -> Option<Vec<usize>> {
        let mut stems: HashMap<String, Vec<(usize, usize)>> = HashMap::new();
        for (k, (stem, number)) in
            columns.iter().filter_map(|&k| Some((k, numbered(self.name(k))?)))
        {
            stems.entry(stem).or_default().push((number, k));
        }
        let is_family = |(stem, members): &(String, Vec<(usize, usize)>)| {
            let word = stem.split(|c: char| !c.is_alphanumeric()).rfind(|word| !word.is_empty());
            let is_axis = word.is_some_and(|word| AXES.contains(&word));
            members.iter().any(|member| member.0 <= 1)
                && (is_axis || (members.len() > 1 && 5 * members.len() >= columns.len()))
        };
        let largest = stems.into_iter().filter(is_family).map(|(_, members)| members);
        let mut members =
            largest.max_by_key(|members| (members.len(), std::cmp::Reverse(members[0].1)))?;
        members.sort_unstable();
        Some(members.into_iter().map(|member| member.1).collect())
    }

    /// Refuses to guess about columns that may or may not be coordinates.
    fn refuse_doubtful(&self, columns: &[usize], needs_times: bool) -> Reading<()> {
        let has_fractions = |k: usize| self.has_fractions(k);
        if self.all().any(|k| self.columns[k].role == Role::Index && has_fractions(k)) {
            let advice =
                Advice::new("a column of fractions is named as an index is, or not at all");
            return Err(advice.pass("columns", self.as_value(columns), "to leave it out").into());
        }
        let mut seen = HashSet::new();
        if let Some(&k) = columns.iter().find(|&&k| !seen.insert(self.name(k))) {
            return Err(format!("it has several columns named {}", self.name(k)).into());
        }
        let family: Option<HashSet<usize>> =
            self.family(columns).filter(|_| self.named).map(HashSet::from_iter);
        let any_fractions = columns.iter().any(|&k| has_fractions(k));
        let is_weight = |k: usize| ["weight", "weights"].contains(&plain(self.name(k)).as_str());
        let doubt = |k: usize| match &family {
            _ if is_weight(k) => Some("may hold weights"),
            Some(family) if !family.contains(&k) => {
                Some("stands beside numbered columns, so it may not be a coordinate")
            }
            None if self.named
                && numbered(self.name(k)).is_none()
                && METADATA.iter().any(|word| plain(self.name(k)).starts_with(word)) =>
            {
                Some("is named as metadata is")
            }
            _ if any_fractions
                && self.values(k).iter().all(|value| value.fract() == 0.0)
                && self.varies(k) =>
            {
                Some(
                    "holds whole numbers beside columns of fractions, so it may be a batch or a cluster",
                )
            }
            _ => None,
        };
        let Some((first, reason)) = columns.iter().find_map(|&k| Some((k, doubt(k)?))) else {
            return Ok(());
        };
        let (sure, doubtful): (Vec<usize>, Vec<usize>) =
            columns.iter().partition(|&&k| doubt(k).is_none());
        let mut advice = Advice::new(format!("column {} {reason}", self.name(first)));
        if is_weight(first) {
            advice = advice.pass("weight-column", self.name(first), "");
        } else if needs_times && let Some(column) = self.likeliest_times(&doubtful) {
            advice = advice.pass("time-column", self.name(column), "if that holds the times");
        }
        // Pixels are whole numbers too.
        let named = |words: &[&str]| {
            let has = |k: &usize| {
                self.name(*k)
                    .to_lowercase()
                    .split(|c: char| !c.is_alphanumeric())
                    .any(|word| words.contains(&word))
            };
            Some(Vec::from_iter(columns.iter().copied().filter(has)))
                .filter(|axes| (2..columns.len()).contains(&axes.len()))
        };
        let axes = named(&["x", "y", "z", "pxl", "imagerow", "imagecol", "centroid"])
            .or_else(|| named(&["row", "col"]));
        let sure = axes
            .filter(|axes| family.as_ref().is_none_or(|it| it.contains(&axes[0])))
            .unwrap_or(sure);
        if !sure.is_empty() {
            advice = advice.pass("columns", self.as_value(&sure), "");
        }
        Err(advice.pass("columns", self.as_value(columns), "to take them all").into())
    }

    /// Of some columns, the one with the fewest distinct values, if it has more than one.
    fn likeliest_times(&self, columns: &[usize]) -> Option<usize> {
        let distinct = |&k: &usize| (self.text(k).iter().collect::<HashSet<_>>().len(), k);
        columns.iter().take(100).map(distinct).filter(|&(count, _)| count > 1).min().map(|(_, k)| k)
    }
}
