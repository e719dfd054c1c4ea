//! How far the plans must have converged for a question that the fit did not know of.
//!
//! A marginal error e leaves e/2 of mass in the wrong place, and all of that can lie in one row of an answer.
//! So the error must be small beside the lightest row: a label, a traced set, or a single point.

use std::hash::Hash;
use std::ops::Range;

use super::rows::Rows;
use crate::fit::LABEL_TOLERANCE;
use crate::io::Indexed;
use crate::{Class, Cloud, Course, Model, Result};

/// The marginal error, over a point's weight, whose misplaced mass is a hundredth of that point's.
const POINT_TOLERANCE: f64 = 0.02;

/// The model's course, with some `intervals` carried on to the marginal error `aim`. A class other than `sinkhorn`
/// is no fixed point, and stays as it is.
fn converged(model: &Model, intervals: Range<usize>, aim: f64) -> Result<Course> {
    let is_too_rough = |&k: &usize| {
        model.course.bridges()[k].class() == Class::Sinkhorn && model.findings[k].tolerance > aim
    };
    model.course.converged_to(aim, intervals.filter(is_too_rough))
}

/// Both clouds of each of some intervals, with the index of their snapshot.
fn clouds(model: &Model, intervals: Range<usize>) -> impl Iterator<Item = (usize, &Cloud)> {
    intervals.flat_map(|k| {
        let problem = model.course.bridges()[k].problem();
        [(k, problem.source()), (k + 1, problem.target())]
    })
}

/// For an answer with a row for each point.
pub(super) fn for_points(model: &Model, intervals: Range<usize>) -> Result<Course> {
    let counts = clouds(model, intervals.clone()).map(|(_, cloud)| cloud.points().len());
    converged(model, intervals, POINT_TOLERANCE / counts.fold(1, usize::max) as f64)
}

/// For an answer with a row for each group. `groups` gives those of a snapshot by input row, if it has any.
pub(super) fn for_groups<'a, T: Eq + Hash + 'a>(
    model: &Model,
    intervals: Range<usize>,
    groups: impl Fn(usize) -> Option<&'a [T]>,
) -> Result<Course> {
    let clouds = clouds(model, intervals.clone());
    let shares = clouds.filter_map(|(k, cloud)| Some(cloud.rarest_share(groups(k)?)));
    converged(model, intervals, LABEL_TOLERANCE * shares.fold(1.0, f64::min))
}

/// For a table of some `labels`. The fit has seen to the model's own.
pub(super) fn for_labels(
    model: &Model,
    intervals: Range<usize>,
    labels: Option<&Indexed<String>>,
) -> Result<Course> {
    let Some(labels) = labels else { return Ok(model.course.clone()) };
    let first = intervals.start;
    let parts = Rows::of(model).parts("labels", labels, &Vec::from_iter(first..=intervals.end))?;
    for_groups(model, intervals, |k| Some(&parts.get(k.checked_sub(first)?)?[..]))
}
