//! The points at one time, and lists of them.

use crate::problem::check_dimensions;
use crate::{Cloud, Error, Result};

/// The most snapshots in one course.
pub const MAX_SNAPSHOTS: usize = 500;

/// The points at one time.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// When they were taken.
    pub time: f64,
    /// The points, weighted as the end of the interval before.
    pub arriving: Cloud,
    /// The points, weighted as the start of the interval after: by their expected growth, say.
    pub leaving: Cloud,
}

impl Snapshot {
    /// A snapshot with the same weights in both roles.
    pub fn new(time: f64, cloud: impl Into<Cloud>) -> Self {
        let cloud = cloud.into();
        Self { time, arriving: cloud.clone(), leaving: cloud }
    }
}

pub(super) fn check_times(times: &[f64]) -> Result<()> {
    if !(2..=MAX_SNAPSHOTS).contains(&times.len()) {
        return Err(Error::Input(format!(
            "a time course needs between 2 and {MAX_SNAPSHOTS} distinct times, not {}",
            times.len()
        )));
    }
    if !times.is_sorted_by(|a, b| a < b && (b - a).is_finite()) {
        return Err(Error::Input("the times of a course must be finite and rise".into()));
    }
    Ok(())
}

pub(super) fn check(snapshots: &[Snapshot]) -> Result<()> {
    check_times(&snapshots.iter().map(|snapshot| snapshot.time).collect::<Vec<f64>>())?;
    snapshots.windows(2).try_for_each(|pair| check_dimensions(&pair[0].leaving, &pair[1].arriving))
}

/// All but one inner snapshot. If the weights of each start are its others times a growth rate to the
/// power of the interval's length, that growth goes on across the gap.
pub(super) fn without(
    snapshots: &[Snapshot],
    held_out: usize,
    has_growth_rates: bool,
) -> Vec<Snapshot> {
    let mut others = [&snapshots[..held_out], &snapshots[held_out + 1..]].concat();
    if has_growth_rates {
        let Snapshot { time, arriving, leaving } = &snapshots[held_out - 1];
        let power = (snapshots[held_out + 1].time - time) / (snapshots[held_out].time - time) - 1.0;
        let log_growth = |(row, weight): (&usize, &f64)| {
            let place = arriving.input_rows().binary_search(row);
            place.map_or(0.0, |place| (weight / arriving.weights()[place]).ln())
        };
        let log_growth: Vec<f64> =
            leaving.input_rows().iter().zip(leaving.weights()).map(log_growth).collect();
        others[held_out - 1].leaving =
            leaving.reweighted(leaving.tilted_weights(&log_growth, power));
    }
    others
}
