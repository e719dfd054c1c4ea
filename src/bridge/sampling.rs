//! Which paths to draw, and what comes back.

use super::{Bridge, Sampler};
use crate::{Cloud, Points, Result, Schedule};

/// How paths are drawn. Either way a path ends on a point of the target, or of the reference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// Draws the endpoint, then fills in a Brownian bridge: no time step, and no bias.
    #[default]
    Exact,
    /// Algorithm 2: Euler–Maruyama along the drift.
    Euler {
        /// The number of equal steps over each interval.
        steps: usize,
    },
}

impl Method {
    /// The Euler steps that the command line takes by default.
    pub const DEFAULT_STEPS: usize = 100;
}

/// Which paths to draw. The default is one exact path per source point, seen at the end.
#[derive(Clone, Debug, Default)]
pub struct Sampling {
    /// The times at which to record each path, in any order. None means the far end.
    pub times: Vec<f64>,
    /// Starting points, in place of the fitted cloud.
    pub starts: Option<Cloud>,
    /// When paths start. New starting points in a time course need it. By default, paths start at the
    /// snapshot that opens the interval of the first time that they pass.
    pub start_time: Option<f64>,
    /// The number of paths, spread over the starting points by systematic resampling.
    /// By default it is the number of starting points.
    pub count: Option<usize>,
    /// Whether to run from the target to the source. Times keep their forward meaning.
    pub reverse: bool,
    /// Fresh points to end on, weighted by the learned potential.
    pub reference: Option<Cloud>,
    /// The sampler.
    pub method: Method,
    /// How the noise is spread over time.
    pub schedule: Schedule,
    /// Whether each path of a time course follows the natural cubic spline through its points at all
    /// the snapshots, with the bridge's noise on top.
    pub smooth: bool,
    /// The seed. A path's randomness depends only on this and on the path's number.
    pub seed: u64,
}

impl Sampling {
    /// The default paths, seen at `times`.
    pub fn at(times: &[f64]) -> Self {
        Self { times: times.to_vec(), ..Self::default() }
    }
}

/// Paths, seen at some times.
#[derive(Clone, Debug, PartialEq)]
pub struct Paths {
    /// For each path, the input row of its starting point.
    pub starts: Vec<usize>,
    /// For each time asked for, a point per path.
    pub positions: Vec<Points>,
}

impl Paths {
    /// All the batches as one.
    pub(crate) fn joined(mut batches: impl Iterator<Item = Result<Self>>) -> Result<Self> {
        let first = batches.next().expect("there is at least one path")?;
        batches.try_fold(first, |mut all, batch| {
            let batch = batch?;
            all.starts.extend(batch.starts);
            all.positions.iter_mut().zip(&batch.positions).for_each(|(all, more)| all.extend(more));
            Ok(all)
        })
    }
}

impl Bridge {
    /// Draws paths. For more than fit in memory, use [`Bridge::sampler`].
    pub fn sample(&self, sampling: &Sampling) -> Result<Paths> {
        self.sampler(sampling)?.all()
    }

    /// Checks `sampling` and prepares it.
    pub fn sampler(&self, sampling: &Sampling) -> Result<Sampler<'_>> {
        Sampler::new(
            std::slice::from_ref(self),
            &[0.0, self.problem.diffusion().horizon()],
            sampling,
        )
    }
}
