//! Tables that read well, but probably do not hold what a fit takes them for. Each doubt names the option that settles it.

use super::input::Input;
use crate::cloud::Matrix;
use crate::io::{Dataset, Selection};
use crate::{Advice, Error, Points, Result, Value};

/// How near to exact a sum or a mean of single precision is, at its own scale.
const EXACT: f64 = 1e-4;

/// Refuses histograms, and principal components that were computed for each snapshot apart.
pub(super) fn check_snapshots(all: &[Dataset], input: &Input) -> Result<()> {
    let Selection { columns, weight_column, source_weights, target_weights, .. } = &input.selection;
    let is_named = input.pca.is_some() || columns.is_some();
    let is_weighted = [weight_column, source_weights, target_weights].iter().any(|it| it.is_some());
    let advice = if !is_named && !is_weighted && all.iter().all(is_histogram) {
        let count = all[0].points.len();
        Advice::new(format!(
            "the values are not negative and sum to one, so they look like weights; points on a line would have the \
             shape ({count}, 1). For histograms, give the bins as the points"
        ))
        .pass("source-weights", Value::Open, "with target weights")
        .pass("columns", Value::List(all[0].columns.clone().unwrap_or(vec!["1".into()])), "if they are points")
    } else if !is_named
        && input.embeddings.is_empty()
        && input.selection.embedding.is_none()
        && have_own_components(all)
    {
        let advice = Advice::new("the principal components seem to have been computed for each time apart, so they share no axes")
            .pass("pca", Value::Open, "to compute them together from the genes");
        match &all[0].form.embedding {
            Some(name) => advice.pass("embedding", name.as_str(), "if they do"),
            None => advice.pass("columns", Value::Open, "if they do"),
        }
    } else {
        return Ok(());
    };
    Err(Error::Unclear(advice))
}

fn is_histogram(data: &Dataset) -> bool {
    let values = data.points.values();
    data.points.dim() == 1
        && !data.form.is_shaped
        && values.len() > 3
        && values.iter().all(|&it| it >= 0.0)
        && (values.iter().sum::<f64>() - 1.0).abs() < EXACT
}

/// Their axes differ, where the files have them, or else every snapshot has been centred.
fn have_own_components(all: &[Dataset]) -> bool {
    let is_pca = |data: &Dataset| match (&data.form.embedding, &data.columns) {
        (Some(name), _) => name == "X_pca",
        (None, names) => {
            names.iter().flatten().next().is_some_and(|it| it.to_lowercase().starts_with("pc"))
        }
    };
    let loadings: Vec<f64> = all.iter().filter_map(|data| data.form.loadings).collect();
    all.iter().all(is_pca)
        && (loadings.iter().any(|it| (it - loadings[0]).abs() > EXACT / 100.0 * it)
            || (all.iter().all(|data| is_centred(&data.points))
                && all.iter().any(|data| data.points != all[0].points)))
}

fn is_centred(points: &Points) -> bool {
    let mean = points.weighted_mean(std::iter::repeat(1.0 / points.len() as f64));
    points.len() > 3
        && mean
            .iter()
            .zip(points.extents())
            .all(|(mean, (low, high))| mean.abs() <= EXACT * (high - low) / 4.0)
}

/// Refuses whole counts with unequal totals, whose first component would be the depth of sequencing.
pub(super) fn check_not_counts(all: &[&Matrix]) -> Result<()> {
    if all.iter().any(|matrix| matrix.find(|it| it < 0.0 || it.fract() != 0.0).is_some()) {
        return Ok(());
    }
    let totals: Vec<f64> = all.iter().flat_map(|matrix| matrix.row_sums()).collect();
    if totals.iter().all(|total| *total == totals[0]) {
        return Ok(());
    }
    let advice = Advice::new("the values are whole counts with unequal totals")
        .pass("normalise", "counts", "to scale each cell to 10,000 and take log1p")
        .pass("normalise", "none", "to take them as they are");
    Err(Error::Unclear(advice))
}
