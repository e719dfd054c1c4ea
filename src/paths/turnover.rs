//! Deaths and births at a snapshot whose points the two plans weight differently.
//!
//! A relaxed plan, or one with growth weights, leaves a snapshot under other weights α than the β
//! under which the plan before it arrives. No unbroken paths can have the law of both plans. So a
//! path that arrives at a point goes on with probability min(1, α/β), and otherwise gives way to one
//! that is born at a point drawn from (α − β)₊. No rule breaks fewer paths.

use std::collections::HashMap;

use crate::Result;
use crate::bridge::{Bridge, WEIGHT_ACCURACY};
use crate::cloud::Strata;
use crate::law::Streams;

pub(super) struct Turnover {
    /// α/β, for each point at which paths arrive.
    pub growth: Vec<f64>,
    /// Over the points from which they leave.
    births: Strata,
    /// The share of the paths that are replaced.
    pub share: f64,
}

impl Turnover {
    /// `None` if the plans agree on the snapshot between them.
    pub fn between(before: &Bridge, after: &Bridge) -> Result<Option<Self>> {
        let (arriving, leaving) = (before.problem().target(), after.problem().source());
        let (arrivals, mut surplus) = (before.end_weights(), after.start_weights(WEIGHT_ACCURACY)?);
        if arrivals == surplus && arriving.input_rows() == leaving.input_rows() {
            return Ok(None);
        }
        // The two roles of a snapshot have different points where some weights are zero.
        let places: HashMap<usize, usize> = leaving.input_rows().iter().copied().zip(0..).collect();
        let grow = |(row, &arrival): (&usize, &f64)| {
            let Some(&place) = places.get(row) else { return 0.0 };
            let growth = surplus[place] / arrival.max(f64::MIN_POSITIVE);
            surplus[place] -= surplus[place].min(arrival);
            growth
        };
        let growth = arriving.input_rows().iter().zip(&arrivals).map(grow).collect();
        let share = surplus.iter().sum();
        Ok((share > 1e-12).then(|| Self { growth, births: Strata::new(&surplus, 1), share }))
    }

    /// For the paths that arrive at `ends`: each that dies, with the point at which another is born.
    pub fn draw(&self, ends: &[usize], streams: &mut Streams) -> Vec<(usize, usize)> {
        let (fates, places) = (streams.uniforms(), streams.uniforms());
        let dead = (0..ends.len()).filter(|&path| fates[path] >= self.growth[ends[path]]);
        dead.map(|path| (path, self.births.point(0, places[path]))).collect()
    }
}
