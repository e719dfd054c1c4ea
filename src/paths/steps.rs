//! Moving a batch of paths through their stops.

use crate::diffusion::Reference;
use crate::law::{EndLaw, Streams};
use crate::{Points, Result, Schedule};

/// Where paths stop within one interval, by the variance that then remains.
pub(crate) struct Stops {
    /// Where they enter.
    pub entry: f64,
    /// Where they are recorded, in the order of travel, each with the index of its time.
    pub recorded: Vec<(f64, usize)>,
    /// Euler's steps over the whole interval. With one, the sampler is the exact one.
    pub steps: usize,
    pub schedule: Schedule,
    pub reverse: bool,
}

impl Stops {
    /// The ends of Euler's steps after the entry. The last tenth of the steps is left out: there the
    /// drift is stiff, and a step's noise is large beside the variance that should remain.
    fn grid(&self) -> impl Iterator<Item = f64> {
        let remaining = |step: usize| match (step as f64 / self.steps as f64, self.reverse) {
            (fraction, false) => self.schedule.remaining(fraction),
            (fraction, true) => 1.0 - self.schedule.remaining(1.0 - fraction),
        };
        let last = self.steps - self.steps.div_ceil(10);
        (1..=last).map(remaining).filter(|&stop| 0.0 < stop && stop < self.entry)
    }
}

/// Positions, and the share of the variance that remains there.
type Place = (Points, f64);
/// The rest of [`Stops::recorded`].
type Ahead<'a> = &'a [(f64, usize)];

impl Streams {
    /// The exact bridge of `reference` from some positions to `ends`, seen at the stops; or, unless it
    /// `is_noisy`, its mean path.
    pub fn bridge(
        &mut self,
        (mut positions, mut remaining): Place,
        ends: &Points,
        (reference, is_noisy): (&Reference, bool),
        stops: &[(f64, usize)],
        record: &mut dyn FnMut(usize, Points),
    ) {
        for &(next, time) in stops {
            if next < remaining {
                let noise = (is_noisy && next > 0.0).then(|| self.noise(ends.dim()));
                reference.bridge_step(remaining, next).take(&mut positions, ends, noise);
                remaining = next;
            }
            record(time, positions.clone());
        }
    }

    /// Algorithm 2 over the grid of `stops`, with σₜ²Δt taken as the integral of σ² over the step.
    ///
    /// Returns the positions, the variance that then remains, and the stops that lie ahead. If
    /// paths need not `go_on`, and no stop lies ahead, it returns nothing.
    pub(super) fn euler<'a>(
        &mut self,
        starts: Points,
        (law, reference): (&dyn EndLaw, &Reference),
        (stops, go_on): (&'a Stops, bool),
        record: &mut dyn FnMut(usize, Points),
    ) -> Result<Option<(Place, Ahead<'a>)>> {
        let (mut remaining, mut ahead, dim) = (stops.entry, &stops.recorded[..], starts.dim());
        let mut flow = law.walk(starts, remaining)?;
        let mut grid = stops.grid().peekable();
        while let Some(&node) = grid.peek().filter(|_| go_on || !ahead.is_empty()) {
            let stop = ahead.split_first().filter(|(stop, _)| stop.0 >= node);
            let next = stop.map_or(node, |(stop, _)| stop.0);
            if next < remaining {
                flow.step(remaining, &reference.euler_step(remaining, next), self.noise(dim))?;
                remaining = next;
            }
            match stop {
                Some((&(_, time), rest)) => {
                    record(time, flow.positions()?);
                    ahead = rest;
                }
                None => drop(grid.next()),
            }
        }
        (go_on || !ahead.is_empty())
            .then(|| Ok(((flow.positions()?, remaining), ahead)))
            .transpose()
    }
}
