//! How far the plans must have converged for a question that the fit did not know of.
//!
//! A marginal error e leaves e/2 of mass in the wrong place, and all of that can lie in one row of an answer.
//! So the error must be small beside the lightest row: a label, a traced set, or a single point.

use std::hash::Hash;
use std::ops::Range;

use crate::fit::LABEL_TOLERANCE;
use crate::model::Part;
use crate::{Class, Cloud, Course, Result};

/// The marginal error, over a point's weight, whose misplaced mass is a hundredth of that point's.
const POINT_TOLERANCE: f64 = 0.02;

/// A course, with some `intervals` carried on to the marginal error `aim`. A class other than `sinkhorn`
/// is no fixed point, and stays as it is.
fn converged(part: &Part, intervals: Range<usize>, aim: f64) -> Result<Course> {
    let is_too_rough = |&k: &usize| {
        part.course.bridges()[k].class() == Class::Sinkhorn && part.findings[k].tolerance > aim
    };
    part.course.converged_to(aim, intervals.filter(is_too_rough))
}

/// Both clouds of each of some intervals, with the model's index of their snapshot.
fn clouds<'a>(
    part: &Part<'a>,
    intervals: Range<usize>,
) -> impl Iterator<Item = (usize, &'a Cloud)> {
    intervals.flat_map(|k| {
        let problem = part.course.bridges()[k].problem();
        [(part.snapshots[k], problem.source()), (part.snapshots[k + 1], problem.target())]
    })
}

/// For an answer with a row for each point.
pub(super) fn for_points(part: &Part, intervals: Range<usize>) -> Result<Course> {
    let counts = clouds(part, intervals.clone()).map(|(_, cloud)| cloud.points().len());
    converged(part, intervals, POINT_TOLERANCE / counts.fold(1, usize::max) as f64)
}

/// For an answer with a row for each group. `groups` gives those of a snapshot by input row, if it has any.
pub(super) fn for_groups<'a, T: Eq + Hash + 'a>(
    part: &Part,
    intervals: Range<usize>,
    groups: impl Fn(usize) -> Option<&'a [T]>,
) -> Result<Course> {
    let clouds = clouds(part, intervals.clone());
    let shares = clouds.filter_map(|(k, cloud)| Some(cloud.rarest_share(groups(k)?)));
    converged(part, intervals, LABEL_TOLERANCE * shares.fold(1.0, f64::min))
}
