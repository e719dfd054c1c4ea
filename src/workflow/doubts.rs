//! Tables that read well, but probably do not hold what a fit takes them for. Each doubt names the option that settles it.

use super::input::Input;
use crate::cloud::Matrix;
use crate::io::{Dataset, Selection};
use crate::{Advice, Error, Points, Result, Value};

/// How often snapshots of one law would have means so near to zero that they pass for centred.
const FALSE_ALARMS: f64 = 1e-4;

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
        let advice = Advice::new(
            "the principal components seem to have been computed for each time apart, so they share no axes",
        );
        match &all[0].form.embedding {
            Some(name) => advice.pass("pca", Value::Open, "to compute them together").pass(
                "embedding",
                name.as_str(),
                "if they do share them",
            ),
            None => advice.pass("pca", Value::Open, "with a table of the genes").pass(
                "columns",
                Value::Open,
                "if they do share them",
            ),
        }
    } else {
        return Ok(());
    };
    Err(Error::Unclear(advice))
}

/// Its masses may have been rounded to three decimals.
fn is_histogram(data: &Dataset) -> bool {
    let values = data.points.values();
    data.points.dim() == 1
        && !data.form.is_shaped
        && values.len() > 3
        && values.iter().all(|&it| it >= 0.0)
        && (values.iter().sum::<f64>() - 1.0).abs() < (5e-4 * values.len() as f64).min(0.02)
}

/// Their axes differ, where the files have them, or else every snapshot has been centred.
fn have_own_components(all: &[Dataset]) -> bool {
    let is_pca = |data: &Dataset| match (&data.form.embedding, &data.columns) {
        (Some(name), _) => name == "X_pca",
        (None, names) => names.iter().flatten().next().is_some_and(|name| {
            name.to_lowercase()
                .strip_prefix("pc")
                .is_some_and(|it| it.trim_start_matches(['a', '_', ' ', '.']).parse::<u8>().is_ok())
        }),
    };
    let loadings: Vec<(usize, f64)> = all.iter().filter_map(|data| data.form.loadings).collect();
    let differ = |[a, b]: &[(usize, f64); 2]| a.0 == b.0 && (a.1 - b.1).abs() > 1e-6 * a.1;
    all.iter().all(is_pca)
        && (loadings.array_windows().any(differ)
            || (all.iter().any(|data| data.points != all[0].points) && are_centred(all)))
}

/// Whether the means are far nearer to zero than sampling leaves them, as they still are after some cells are dropped.
/// Their Σ n·mean²/variance would be χ² with k degrees of freedom, which is below kp^(2/k)/e less often than p.
fn are_centred(all: &[Dataset]) -> bool {
    let chi_square = |points: &Points| {
        let (count, mut squares) = (points.len() as f64, vec![0.0; points.dim()]);
        let mean = points.weighted_mean(std::iter::repeat(count.recip()));
        points
            .rows()
            .for_each(|row| squares.iter_mut().zip(row).for_each(|(sum, x)| *sum += x * x));
        mean.iter().zip(squares).map(|(mean, square)| (count * mean).powi(2) / square).sum::<f64>()
    };
    let freedom = ((all.len() - 1) * all[0].points.dim()) as f64;
    all.iter().all(|data| data.points.len() > 3)
        && all.iter().map(|data| chi_square(&data.points)).sum::<f64>()
            < freedom * (2.0 / freedom * FALSE_ALARMS.ln() - 1.0).exp()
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
