//! The points at one time, and lists of them.

use crate::cloud::check_dimensions;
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
    /// The points, weighted as the start of the interval after.
    pub leaving: Cloud,
    /// The expected growth per unit of time, by input row. It multiplies the source marginal by rate^Δt.
    pub growth_rates: Option<Vec<f64>>,
}

impl Snapshot {
    /// A snapshot with the same weights in both roles.
    pub fn new(time: f64, cloud: impl Into<Cloud>) -> Self {
        let cloud = cloud.into();
        Self { time, arriving: cloud.clone(), leaving: cloud, growth_rates: None }
    }

    /// The leaving points, with each weight times its growth rate to the `power`.
    ///
    /// Under a relaxation τ the source of an interval has the power τΔt. Weights enter the plan as they stand,
    /// being part of its reference measure, but a relaxed marginal enters only to the power τ.
    pub(crate) fn grown(&self, power: f64) -> Result<Cloud> {
        match &self.growth_rates {
            Some(rates) => self.leaving.grown(rates, power),
            None => Ok(self.leaving.clone()),
        }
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
    snapshots
        .array_windows()
        .try_for_each(|[from, to]| check_dimensions(&from.leaving, &to.arriving))
}

/// All but one inner snapshot.
pub(super) fn without(snapshots: &[Snapshot], held_out: usize) -> Vec<Snapshot> {
    [&snapshots[..held_out], &snapshots[held_out + 1..]].concat()
}
