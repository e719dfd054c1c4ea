//! A course from bridges that were fitted apart.

use std::collections::HashMap;

use super::snapshot::check_times;
use super::{Course, Dynamics, Growth};
use crate::{Bridge, Cloud, Error, Interpolation, Result};

impl Course {
    /// The course of some bridges, or shorter courses, each of which starts on the points where the one before
    /// ends. Their intervals take the `times`; or without those, keep their lengths from the first one's start on.
    ///
    /// # Errors
    /// If two do not meet, or the times would change the length of an interval that has a linear process or growth rates.
    pub fn joined(
        parts: impl IntoIterator<Item = impl Into<Self>>,
        times: Option<&[f64]>,
    ) -> Result<Self> {
        let parts: Vec<Self> = parts.into_iter().map(Into::into).collect();
        let first = parts.first().ok_or_else(|| Error::Input("there are no bridges".into()))?;
        let bridges: Vec<&Bridge> = parts.iter().flat_map(|part| &part.bridges).collect();
        if let Some(k) = bridges.array_windows().position(|[before, after]| !meet(before, after)) {
            return Err(Error::Input(format!(
                "bridge {} does not start on the points where bridge {} ends, in the same order",
                k + 2,
                k + 1
            )));
        }
        let mut own = first.times.clone();
        for part in &parts[1..] {
            let shift = own[own.len() - 1] - part.times[0];
            own.extend(part.times[1..].iter().map(|time| time + shift));
        }
        let times = times.unwrap_or(&own);
        if times.len() != own.len() {
            return Err(Error::setting(
                "times",
                format!("gives {} times for {} snapshots", times.len(), own.len()),
            ));
        }
        check_times(times)?;
        let growth: Vec<_> = parts.iter().flat_map(|part| part.growth.clone()).collect();
        let retimed = |((bridge, rates), [from, to]): ((&Bridge, &Option<_>), &[f64; 2])| {
            let (own, length) = (bridge.problem().diffusion().horizon(), to - from);
            if matches!(rates, Some(Growth::Rates(_))) && (length / own - 1.0).abs() > 1e-9 {
                let reason = format!(
                    "give {length} to a bridge whose growth rates ran for {own}; fit it with that horizon"
                );
                return Err(Error::setting("times", reason));
            }
            bridge.clone().lasting(length)
        };
        let bridges: Vec<Bridge> = bridges
            .into_iter()
            .zip(&growth)
            .zip(times.array_windows())
            .map(retimed)
            .collect::<Result<_>>()?;
        let dynamics = if times == own && parts.iter().all(|it| it.dynamics == first.dynamics) {
            first.dynamics.clone()
        } else {
            let is_matched = parts.iter().all(|it| it.dynamics.is_for_coupling());
            Dynamics {
                interpolation: is_matched.then_some(Interpolation::Matched),
                ..Dynamics::of(bridges.iter().map(Bridge::problem))
            }
        };
        Self::from_parts(times.to_vec(), bridges, dynamics, growth)
    }
}

/// Whether the rows that have weight in both roles are the same points. A centre that stands for them is not judged.
fn meet(before: &Bridge, after: &Bridge) -> bool {
    fn rows(cloud: &Cloud) -> impl Iterator<Item = (&usize, &[f64])> {
        cloud.input_rows().iter().zip(cloud.points().rows())
    }
    let arriving: HashMap<_, _> = rows(before.problem().target()).collect();
    let mut shared = rows(after.problem().source())
        .filter_map(|(row, point)| Some(*arriving.get(row)? == point))
        .peekable();
    match (before.has_points(), after.has_points()) {
        (true, true) => shared.peek().is_some() && shared.all(|is_same| is_same),
        (has, other) => has == other,
    }
}
