//! Which types become which.

use std::collections::{BTreeSet, HashMap};

use super::{Course, pull_through, reversed};
use crate::numeric::{add_scaled, zip_with};
use crate::{Cloud, Error, Points, Result};

/// The most distinct labels at one time. Memory is the points times the labels.
const MAX_LABELS: usize = 1000;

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
    /// Each point's mass in the plan.
    masses: Vec<f64>,
}

/// The distinct labels of some rows, in order, and the place of each row's among them.
fn categories(labels: &[String], rows: &[usize]) -> Result<(Vec<String>, Vec<usize>)> {
    let own: Option<Vec<&String>> = rows.iter().map(|&row| labels.get(row)).collect();
    let own = own.ok_or_else(|| {
        Error::Input(format!("there are only {} labels, too few for the points", labels.len()))
    })?;
    let mut distinct: Vec<&String> =
        own.iter().copied().collect::<BTreeSet<_>>().into_iter().collect();
    // Numbered clusters come first, in the order of their numbers.
    distinct.sort_by_key(|label| label.parse::<u64>().unwrap_or(u64::MAX));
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
        let (from, to) = self.snapshots_between(from, to)?;
        let backwards = reverse.then(|| reversed(&self.bridges[from..to])).transpose()?;
        let chain = backwards.as_deref().unwrap_or(&self.bridges[from..to]);
        let (own, other): (&Cloud, &Cloud) =
            (chain[0].problem().source(), chain[chain.len() - 1].problem().target());
        let (labels, places) = categories(labels, other.input_rows())?;
        let indicators =
            places.iter().flat_map(|&place| (0..labels.len()).map(move |k| f64::from(k == place)));
        let mut probabilities =
            pull_through(chain, &Points::computed(labels.len(), indicators.collect()))?;
        probabilities
            .values_mut()
            .iter_mut()
            .for_each(|probability| *probability = probability.clamp(0.0, 1.0));
        let masses = zip_with(&chain[0].growth()?, own.weights(), |growth, weight| {
            (growth * weight).max(f64::MIN_POSITIVE)
        });
        Ok(Transitions { rows: own.input_rows().to_vec(), labels, probabilities, masses })
    }
}

impl Transitions {
    /// The type-to-type table, given the points' own labels by input row: those labels, in order,
    /// and for each the mean of its points' rows, weighted by their mass in the plan.
    pub fn by_label(&self, own_labels: &[String]) -> Result<(Vec<String>, Points)> {
        let ((labels, places), width) = (categories(own_labels, &self.rows)?, self.labels.len());
        let mut totals = vec![0.0; labels.len()];
        places.iter().zip(&self.masses).for_each(|(&place, mass)| totals[place] += mass);
        let mut table = vec![0.0; labels.len() * width];
        for ((&place, mass), row) in places.iter().zip(&self.masses).zip(self.probabilities.rows())
        {
            add_scaled(&mut table[place * width..][..width], mass / totals[place], row);
        }
        Ok((labels, Points::computed(width, table)))
    }
}
