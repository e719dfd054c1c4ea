//! The product of the plans between two snapshots.
//!
//! A path x₀, x₁, … has the mass π₀(x₀, x₁)·π₁(x₁, x₂)/b(x₁)·…, where b is the weight that a point
//! was given as the end of an interval. So a point that the next plan makes grow counts for as much more.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::{Bridge, Cloud, Error, Points, Result};

/// Some consecutive bridges, in the direction of travel.
pub(super) struct Chain<'a> {
    bridges: Cow<'a, [Bridge]>,
    reverse: bool,
}

impl<'a> Chain<'a> {
    pub fn new(bridges: &'a [Bridge], reverse: bool) -> Result<Self> {
        bridges[0].check_atoms()?;
        let backwards = || bridges.iter().rev().map(Bridge::reversed).collect::<Result<_>>();
        Ok(Self {
            bridges: if reverse { Cow::Owned(backwards()?) } else { bridges.into() },
            reverse,
        })
    }

    pub fn first(&self) -> &Cloud {
        self.bridges[0].problem().source()
    }

    pub fn last(&self) -> &Cloud {
        self.bridges[self.bridges.len() - 1].problem().target()
    }

    /// For each point of the first snapshot, the mean of `values` over its paths' last points, and
    /// the log of those paths' mass, up to a constant.
    pub fn pull(&self, values: &Points) -> Result<(Points, Vec<f64>)> {
        let last = &self.bridges[self.bridges.len() - 1];
        last.check_rows(values)?;
        let pulled = last.pull_scaled(values, &vec![0.0; values.len()])?;
        self.bridges.windows(2).rev().try_fold(pulled, |(means, log_masses), pair| {
            let (arriving, leaving) = (pair[0].problem().target(), pair[1].problem().source());
            // The two roles of a snapshot have different points where some weights are zero.
            let place_of: HashMap<&usize, usize> = leaving.input_rows().iter().zip(0..).collect();
            let places = arriving.input_rows().iter().map(|row| place_of.get(row).copied());
            let log_scale = |(point, place): (usize, Option<usize>)| {
                place.map_or(f64::NEG_INFINITY, |place| {
                    let given = if self.reverse { leaving.weights()[place] } else { arriving.weights()[point] };
                    log_masses[place] - given.ln()
                })
            };
            let log_scales: Vec<f64> = places.clone().enumerate().map(log_scale).collect();
            if !log_scales.iter().any(|scale| scale.is_finite()) {
                return Err(Error::Input(
                    "no path passes a snapshot, since none of its points has weight both as a source and as a target".into(),
                ));
            }
            let rows: Vec<usize> = places.map(|place| place.unwrap_or(0)).collect();
            pair[0].pull_scaled(&means.select(&rows), &log_scales)
        })
    }
}
