//! The product of the plans between two snapshots.
//!
//! A path x₀, x₁, … has the mass π₀(x₀, x₁)·π₁(x₁, x₂)/b(x₁)·…, where b is the weight that a point
//! was given as the end of an interval. So a point that the next plan makes grow counts for as much more.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::{Bridge, Cloud, Error, Plan, Points, Result};

/// Some consecutive plans, in the direction of travel.
pub(super) struct Chain<'a> {
    plans: Vec<Cow<'a, Plan>>,
    reverse: bool,
}

/// One interval of a chain, given all the later ones.
pub(super) struct Link<'a> {
    pub plan: &'a Plan,
    /// For each of its source points, the mean of some values over its paths' last points, and the log of
    /// those paths' mass, up to a constant.
    pub means: Points,
    pub log_masses: Vec<f64>,
    /// For each of its target points, the log of what the later plans multiply it by, and its place among
    /// the next source points. Where it has none, that factor is zero.
    pub log_scales: Vec<f64>,
    pub places: Vec<usize>,
    /// For each of its target points, the mean of the values.
    onward: Points,
}

impl Link<'_> {
    /// The means for paths that are at any `points` when the share `remaining` of the interval lies ahead.
    pub fn means_at(&self, points: &Points, remaining: f64) -> Result<Points> {
        self.plan.pull_at((points, remaining), &self.onward, &self.log_scales)
    }
}

impl<'a> Chain<'a> {
    pub fn new(bridges: &'a [Bridge], reverse: bool) -> Result<Self> {
        let plans = bridges.iter().map(Bridge::plan);
        let plans: Result<_> = match reverse {
            true => plans.rev().map(|plan| plan?.reversed().map(Cow::Owned)).collect(),
            false => plans.map(|plan| plan.map(Cow::Borrowed)).collect(),
        };
        Ok(Self { plans: plans?, reverse })
    }

    pub fn first(&self) -> &Cloud {
        self.plans[0].problem().source()
    }

    pub fn last(&self) -> &Cloud {
        self.plans[self.plans.len() - 1].problem().target()
    }

    /// The means and the log masses of the first [`Link`].
    pub fn pull(&self, values: &Points) -> Result<(Points, Vec<f64>)> {
        let first = self.walk_back(values, |_| {})?;
        Ok((first.means, first.log_masses))
    }

    /// Every link, from the last to the first.
    pub fn links(&self, values: &Points) -> Result<Vec<Link<'_>>> {
        let mut links = Vec::new();
        let first = self.walk_back(values, |link| links.push(link))?;
        links.push(first);
        Ok(links)
    }

    /// The first link, after `pass` has had the others.
    fn walk_back<'b>(
        &'b self,
        values: &Points,
        mut pass: impl FnMut(Link<'b>),
    ) -> Result<Link<'b>> {
        let link = |plan: &'b Plan, values: &Points, log_scales: Vec<f64>, places: Vec<usize>| {
            let onward = values.select(&places);
            let (means, log_masses) = plan.pull_scaled(&onward, &log_scales)?;
            Ok(Link { plan, means, log_masses, log_scales, places, onward })
        };
        let (last, earlier) =
            (&self.plans[self.plans.len() - 1], &self.plans[..self.plans.len() - 1]);
        last.check_rows(values)?;
        let last: Result<Link> =
            link(last, values, vec![0.0; values.len()], (0..values.len()).collect());
        earlier.iter().rev().try_fold(last?, |next, plan| {
            let (arriving, leaving) = (plan.problem().target(), next.plan.problem().source());
            // The two roles of a snapshot have different points where some weights are zero.
            let place_of: HashMap<&usize, usize> = leaving.input_rows().iter().zip(0..).collect();
            let places = arriving.input_rows().iter().map(|row| place_of.get(row).copied());
            let log_scale = |(point, place): (usize, Option<usize>)| {
                place.map_or(f64::NEG_INFINITY, |place| {
                    let given = if self.reverse { leaving.weights()[place] } else { arriving.weights()[point] };
                    next.log_masses[place] - given.ln()
                })
            };
            let log_scales: Vec<f64> = places.clone().enumerate().map(log_scale).collect();
            if !log_scales.iter().any(|scale| scale.is_finite()) {
                return Err(Error::Input(
                    "no path passes a snapshot, since none of its points has weight both as a source and as a target".into(),
                ));
            }
            let own = link(plan, &next.means, log_scales, places.map(|place| place.unwrap_or(0)).collect());
            pass(next);
            own
        })
    }
}
