//! Which types become which.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::Course;
use super::chain::Chain;
use crate::numeric::{add_scaled, softmax};
use crate::{Error, Points, Result};

/// The most distinct labels at one time.
const MAX_LABELS: usize = 1000;
/// The labels that one pass carries. It holds several copies of a column for each of them.
const BLOCK: usize = 64;

/// For the points of one snapshot, the probability of each label at another time: their fates, or
/// in reverse, their ancestors.
#[derive(Clone, Debug, PartialEq)]
pub struct Transitions {
    /// The input row of each point.
    pub rows: Vec<usize>,
    /// The labels at the other time, in order.
    pub labels: Vec<String>,
    /// A row for each point, which sums to one, and a column for each label.
    pub probabilities: Points,
    /// The log of each point's mass in the product of the plans.
    log_masses: Vec<f64>,
}

/// For each label at one time, the share of each label at another: among its fates, or if that time is the
/// earlier, among its ancestors.
#[derive(Clone, Debug, PartialEq)]
pub struct TransitionTable {
    /// The time of the rows, and that of the columns.
    pub times: [f64; 2],
    /// The label of each row, and of each column.
    pub labels: [Vec<String>; 2],
    /// The points of positive weight that have each of those labels.
    pub counts: [Vec<usize>; 2],
    /// The share of each row that one cell stands for. In a comparison, it is both groups' added in squares.
    pub cell_shares: Vec<f64>,
    /// The share of the plan's mass that each row holds.
    pub masses: Vec<f64>,
    /// The table. Each row sums to one.
    pub shares: Points,
    /// The ends of each share's 95% interval, if there was a bootstrap.
    pub interval: Option<[Points; 2]>,
    /// The least and the most that each share is under other assumptions, if any were tried.
    pub range: Option<[Points; 2]>,
    /// The group that it is of; or two, if it holds the first's shares less the second's.
    pub groups: Vec<String>,
}

impl TransitionTable {
    /// A range that is no wider than this is not worth showing unasked.
    const NOTABLE: f64 = 0.05;

    /// The range of a share, if it is wide enough to matter.
    pub fn notable_range(&self, row: usize, column: usize) -> Option<[f64; 2]> {
        let ends = self.range.as_ref()?.each_ref().map(|end| end.row(row)[column]);
        (ends[1] - ends[0] > Self::NOTABLE).then_some(ends)
    }

    /// Its shares less those of `other`, for the rows that both have and the columns of either.
    pub(crate) fn minus(&self, other: &Self) -> Result<Self> {
        let place = |row: usize| {
            Some((row, other.labels[0].iter().position(|it| *it == self.labels[0][row])?))
        };
        let (own, theirs): (Vec<usize>, Vec<usize>) =
            (0..self.labels[0].len()).filter_map(place).unzip();
        if own.is_empty() {
            return Err(Error::setting(
                "compare",
                "needs two groups that share a label in their rows",
            ));
        }
        let columns = all_labels([&self.labels[1], &other.labels[1]]);
        let [first, second] = [(self, &own), (other, &theirs)]
            .map(|(table, rows)| widened(&table.shares.select(rows), &table.labels[1], &columns));
        let count = |label: &String| {
            let counts =
                [self, other].into_iter().flat_map(|it| it.labels[1].iter().zip(&it.counts[1]));
            counts.filter(|it| it.0 == label).map(|it| it.1).sum()
        };
        Ok(Self {
            cell_shares: (own.iter().zip(&theirs))
                .map(|(&i, &j)| self.cell_shares[i].hypot(other.cell_shares[j]))
                .collect(),
            counts: [
                own.iter()
                    .zip(theirs)
                    .map(|(&i, j)| self.counts[0][i] + other.counts[0][j])
                    .collect(),
                columns.iter().map(count).collect(),
            ],
            labels: [own.iter().map(|&row| self.labels[0][row].clone()).collect(), columns],
            masses: own.iter().map(|&row| self.masses[row]).collect(),
            shares: first.minus(&second),
            groups: [&self.groups[..], &other.groups].concat(),
            ..self.clone()
        })
    }
}

/// Each label of any of some lists, in the order in which they first occur.
pub(crate) fn all_labels<'a>(lists: impl IntoIterator<Item = &'a Vec<String>>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    lists.into_iter().flatten().filter(|label| seen.insert(*label)).cloned().collect()
}

/// Shares with a column for each of `all` the labels, which is zero for those that are not their `own`.
pub(crate) fn widened(shares: &Points, own: &[String], all: &[String]) -> Points {
    let places: Vec<_> = all.iter().map(|label| own.iter().position(|it| it == label)).collect();
    let rows =
        shares.rows().flat_map(|row| places.iter().map(|place| place.map_or(0.0, |k| row[k])));
    Points::computed(all.len(), rows.collect())
}

/// Numbered clusters come first, in the order of their numbers.
pub(crate) fn label_order(label: &str) -> (u64, &str) {
    (label.parse().unwrap_or(u64::MAX), label)
}

/// A row for each place, with a one in that column if it is among `columns`.
pub(super) fn indicators(places: &[usize], columns: Range<usize>) -> Points {
    let row = |&place: &usize| columns.clone().map(move |k| f64::from(k == place));
    Points::computed(columns.len(), places.iter().flat_map(row).collect())
}

/// The distinct labels of some rows, in order, and the place of each row's among them.
pub(super) fn categories(labels: &[String], rows: &[usize]) -> Result<(Vec<String>, Vec<usize>)> {
    let own: Option<Vec<&String>> = rows.iter().map(|&row| labels.get(row)).collect();
    let own = own.ok_or_else(|| {
        Error::Input(format!("there are only {} labels, too few for the points", labels.len()))
    })?;
    let mut distinct: Vec<&String> =
        own.iter().copied().collect::<BTreeSet<_>>().into_iter().collect();
    distinct.sort_by_key(|label| label_order(label));
    if distinct.len() > MAX_LABELS {
        return Err(Error::Input(format!(
            "there are {} distinct labels, past the limit of {MAX_LABELS}",
            distinct.len()
        )));
    }
    let place_of: HashMap<&String, usize> = distinct.iter().copied().zip(0..).collect();
    let name =
        |label: &&String| if label.is_empty() { "(unlabelled)".into() } else { label.to_string() };
    Ok((distinct.iter().map(name).collect(), own.iter().map(|label| place_of[label]).collect()))
}

impl Course {
    /// The fates at `to` of the points at `from`, given the labels at `to` by input row. With
    /// `reverse`, the ancestors at `from` of the points at `to`, given the labels at `from`.
    pub fn transitions(
        &self,
        labels: &[String],
        from: f64,
        to: f64,
        reverse: bool,
    ) -> Result<Transitions> {
        let fates = Fates::new(self, labels, (from, to), reverse)?;
        let (probabilities, log_masses) = fates.collect(|block, _| block)?;
        Ok(Transitions {
            rows: fates.rows().to_vec(),
            labels: fates.labels,
            probabilities,
            log_masses,
        })
    }

    /// [`Course::transitions`] and then [`Transitions::by_label`], without a row for each point in
    /// memory. The labels and the times are first those of the rows, and then those of the columns.
    pub fn transition_table(
        &self,
        [own, other]: [&[String]; 2],
        times: [f64; 2],
    ) -> Result<TransitionTable> {
        let between = (times[0].min(times[1]), times[0].max(times[1]));
        let fates = Fates::new(self, other, between, times[0] > times[1])?;
        let (own, places) = categories(own, fates.rows())?;
        let (shares, log_masses) = fates
            .collect(|block, log_masses| means_by_label(&block, log_masses, &places, own.len()))?;
        let mut masses = vec![0.0; own.len()];
        places.iter().zip(softmax(&log_masses)).for_each(|(&place, mass)| masses[place] += mass);
        let counts =
            [(&places, own.len()), (&fates.places, fates.labels.len())].map(|(places, labels)| {
                let mut counts = vec![0; labels];
                places.iter().for_each(|&place| counts[place] += 1);
                counts
            });
        Ok(TransitionTable {
            times,
            labels: [own, fates.labels],
            cell_shares: counts[0].iter().map(|&count| 1.0 / count as f64).collect(),
            counts,
            masses,
            shares,
            interval: None,
            range: None,
            groups: Vec::new(),
        })
    }
}

/// The labels at the far end of a chain.
struct Fates<'a> {
    chain: Chain<'a>,
    labels: Vec<String>,
    places: Vec<usize>,
}

impl<'a> Fates<'a> {
    fn new(
        course: &'a Course,
        labels: &[String],
        between: (f64, f64),
        reverse: bool,
    ) -> Result<Self> {
        let (from, to) = course.snapshots_between(between.0, between.1)?;
        let chain = Chain::new(&course.bridges[from..to], reverse)?;
        let (labels, places) = categories(labels, chain.last().input_rows())?;
        Ok(Self { chain, labels, places })
    }

    fn rows(&self) -> &[usize] {
        self.chain.first().input_rows()
    }

    /// What `reduce` makes of the probabilities of each block of labels, side by side, and the log masses.
    fn collect(&self, reduce: impl Fn(Points, &[f64]) -> Points) -> Result<(Points, Vec<f64>)> {
        let (width, mut table, mut log_masses) = (self.labels.len(), Vec::new(), Vec::new());
        for first in (0..width).step_by(BLOCK) {
            let block;
            (block, log_masses) =
                self.chain.pull(&indicators(&self.places, first..width.min(first + BLOCK)))?;
            let block = reduce(block, &log_masses);
            table.resize(block.len() * width, 0.0);
            for (row, part) in table.chunks_exact_mut(width).zip(block.rows()) {
                row[first..]
                    .iter_mut()
                    .zip(part)
                    .for_each(|(slot, share)| *slot = share.clamp(0.0, 1.0));
            }
        }
        Ok((Points::computed(width, table), log_masses))
    }
}

/// For each of `count` labels, the mean of the rows that have it, weighted by their mass.
fn means_by_label(rows: &Points, log_masses: &[f64], places: &[usize], count: usize) -> Points {
    let (width, mut tops) = (rows.dim(), vec![f64::NEG_INFINITY; count]);
    places.iter().zip(log_masses).for_each(|(&place, &log)| tops[place] = tops[place].max(log));
    let (mut table, mut totals) = (vec![0.0; count * width], vec![0.0; count]);
    for ((&place, log_mass), row) in places.iter().zip(log_masses).zip(rows.rows()) {
        let mass = (log_mass - tops[place]).exp();
        totals[place] += mass;
        add_scaled(&mut table[place * width..][..width], mass, row);
    }
    for (row, total) in table.chunks_exact_mut(width).zip(totals) {
        row.iter_mut().for_each(|sum| *sum /= total);
    }
    Points::computed(width, table)
}

impl Transitions {
    /// The type-to-type table, given the points' own labels by input row: those labels, in order,
    /// and for each the mean of its points' rows, weighted by their mass in the product of the plans.
    pub fn by_label(&self, own_labels: &[String]) -> Result<(Vec<String>, Points)> {
        let (labels, places) = categories(own_labels, &self.rows)?;
        let table = means_by_label(&self.probabilities, &self.log_masses, &places, labels.len());
        Ok((labels, table))
    }
}
