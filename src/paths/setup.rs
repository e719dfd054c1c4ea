//! Setting a sampler up. The geodesic interpolation first needs trial paths of the fitted cloud.

use std::sync::Arc;

use super::geodesic::{Density, Detour};
use super::interpolation::{Interpolation, Manner};
use super::route::Route;
use super::sampler::Sampler;
use super::sampling::{Paths, Sampling};
use super::spline::REACH;
use crate::{Bridge, Cloud, Result};

/// They give a covariance to a few percent, and its change under a small move far better.
const PATHS: usize = 2048;
/// The most coordinates that are held at once.
const VALUES: usize = 1 << 22;

impl Bridge {
    /// Draws paths. For more than fit in memory, use [`Bridge::sampler`].
    pub fn sample(&self, sampling: &Sampling) -> Result<Paths> {
        self.sampler(sampling)?.all()
    }

    /// Checks `sampling` and prepares it.
    pub fn sampler(&self, sampling: &Sampling) -> Result<Sampler<'_>> {
        let times = [0.0, self.problem().diffusion().horizon()];
        Sampler::new(
            std::slice::from_ref(self),
            &times,
            sampling,
            (Interpolation::Bridge, false),
            &[],
        )
    }
}

impl<'a> Sampler<'a> {
    /// `bridges` join the snapshots at `times`. Where their growth was inferred, `before_growth` has their
    /// sources without it. The rest is as for [`Manner::of`].
    pub(crate) fn new(
        bridges: &'a [Bridge],
        times: &[f64],
        sampling: &Sampling,
        (usual, is_for_coupling): (Interpolation, bool),
        before_growth: &[Cloud],
    ) -> Result<Self> {
        let manner = Manner::of(sampling.interpolation_or(usual)?, is_for_coupling);
        let route = Route::new(bridges, times, sampling, manner);
        bridges[0].interval().device.check()?;
        let mut sampler = Self::along(&route, before_growth)?;
        sampler.detours = route.detours(&sampler.times)?;
        Ok(sampler)
    }
}

impl Route<'_, '_> {
    /// The detour at each of `times`, but for those of snapshots, which need none.
    fn detours(&self, times: &[f64]) -> Result<Vec<Option<Detour>>> {
        let mut detours: Vec<Option<Detour>> = times.iter().map(|_| None).collect();
        let is_open =
            |&k: &usize| self.manner.is_geodesic && !self.snapshot_times.contains(&times[k]);
        let mut open: Vec<usize> = (0..times.len()).filter(is_open).collect();
        open.sort_by_key(|&k| self.interval(times[k]));
        let dim = self.bridges[0].problem().dim();
        let count = PATHS.min(VALUES / 4 / dim).max(2);
        for own in open.chunk_by(|&j, &k| self.interval(times[j]) == self.interval(times[k])) {
            let interval = self.interval(times[own[0]]);
            let [opening, closing] = [interval, interval + 1].map(|k| self.opening_time(k));
            let density = Arc::new(Density::of(&self.snapshots_near(interval)?));
            for some in own.chunks(VALUES.div_ceil(count * dim)) {
                let sampling = Sampling {
                    times: some.iter().map(|&k| times[k]).chain([opening, closing]).collect(),
                    start_time: Some(opening),
                    count: Some(count),
                    reverse: self.sampling.reverse,
                    schedule: self.sampling.schedule,
                    ..Sampling::default()
                };
                let manner = Manner { is_geodesic: false, ..self.manner };
                let pilot = Sampler::along(
                    &Route::new(self.bridges, self.snapshot_times, &sampling, manner),
                    &[],
                )?;
                let positions = pilot.all()?.positions;
                let chords = positions[some.len() + 1].minus(&positions[some.len()]);
                for (&k, pilot) in some.iter().zip(positions) {
                    let share = (times[k] - opening) / (closing - opening);
                    detours[k] = Some(Detour::new(density.clone(), share, pilot, &chords)?);
                }
            }
        }
        Ok(detours)
    }

    fn snapshots_near(&self, interval: usize) -> Result<Vec<&Cloud>> {
        self.bridges[0].check_points("the geodesic interpolation")?;
        let own = self.forward_index(interval);
        let near =
            &self.bridges[own.saturating_sub(REACH - 1)..self.bridges.len().min(own + REACH)];
        let targets = near.iter().map(|bridge| bridge.problem().target());
        Ok([near[0].problem().source()].into_iter().chain(targets).collect())
    }
}
