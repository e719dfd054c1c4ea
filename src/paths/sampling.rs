//! Which paths to draw, and what comes back.

use super::interpolation::Interpolation;
use crate::{Cloud, Error, Learned, Points, Result, Schedule};

/// How paths are drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// Draws the endpoint, then fills in the way to it: no time step, and no bias.
    #[default]
    Exact,
    /// Algorithm 2: Euler–Maruyama along the drift. The last tenth of each interval, where that is
    /// stiff, is drawn exactly.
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
    /// When paths start. New starting points in a time course need it. Such paths follow their
    /// lineages unbroken. By default, each time has the law of its own interval's plan: paths start at
    /// the snapshot that opens the interval of their first time, and may give way to a [`Birth`].
    pub start_time: Option<f64>,
    /// The number of paths, spread evenly over the starting points, in whatever order these are.
    /// By default it is the number of starting points.
    pub count: Option<usize>,
    /// Whether to run from the target to the source. Times keep their forward meaning.
    pub reverse: bool,
    /// Fresh points to end on, in place of the target. The bridge to them is solved anew.
    pub reference: Option<Cloud>,
    /// For any interval, a bridge in the direction of travel whose law takes over for paths that enter it at a point
    /// that was not fitted. Such paths have no [ends](Paths::ends).
    pub for_new_starts: Vec<Option<Learned>>,
    /// The sampler.
    pub method: Method,
    /// How the noise is spread over time.
    pub schedule: Schedule,
    /// How paths run between snapshots. By default it is the model's own way, or with Euler's steps the bridge.
    pub interpolation: Option<Interpolation>,
    /// The seed. A path's randomness depends only on this, the model, its start time and its number.
    pub seed: u64,
}

impl Sampling {
    /// The default paths, seen at `times`.
    pub fn at(times: &[f64]) -> Self {
        Self { times: times.to_vec(), ..Self::default() }
    }

    /// What it asks of a model whose own interpolation is `usual`.
    pub(super) fn interpolation_or(&self, usual: Interpolation) -> Result<Interpolation> {
        match (self.method, self.interpolation) {
            (Method::Exact, asked) => Ok(asked.unwrap_or(usual)),
            (_, None | Some(Interpolation::Bridge)) => Ok(Interpolation::Bridge),
            (_, Some(asked)) => {
                Err(Error::setting("interpolation", format!("{asked} needs the exact sampler")))
            }
        }
    }
}

/// Paths, seen at some times.
#[derive(Clone, Debug, PartialEq)]
pub struct Paths {
    /// For each path, the input row of its starting point.
    pub starts: Vec<usize>,
    /// For each path, the input row of the point that it ends on: at the snapshot that closes the interval of its
    /// last time, or in the reference. It is empty for a learned law, and where Euler's steps stop short of an end.
    pub ends: Vec<usize>,
    /// For each time asked for, a point per path.
    pub positions: Vec<Points>,
    /// The paths that were replaced on the way, by their number and then in the order of travel.
    pub births: Vec<Birth>,
    /// Where a course has inferred growth, and neither a count nor starts are given, each cell has one unbroken path.
    /// This then has each path's weight at each time, which is one on average. Otherwise it is empty.
    pub weights: Vec<Vec<f64>>,
}

/// A path that takes the place of another, at a snapshot whose points one plan reaches under other
/// weights than the next plan leaves them. Only relaxed marginals or growth weights cause that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Birth {
    /// The number of the path whose place it takes.
    pub path: usize,
    /// The index of the snapshot.
    pub snapshot: usize,
    /// The input row of the point that it starts from.
    pub row: usize,
}

impl Paths {
    /// All the batches as one.
    pub(crate) fn joined(mut batches: impl Iterator<Item = Result<Self>>) -> Result<Self> {
        let first = batches.next().expect("there is at least one path")?;
        batches.try_fold(first, |mut all, batch| {
            let batch = batch?;
            all.starts.extend(batch.starts);
            all.ends.extend(batch.ends);
            all.births.extend(batch.births);
            all.weights.iter_mut().zip(batch.weights).for_each(|(all, more)| all.extend(more));
            all.positions.iter_mut().zip(&batch.positions).for_each(|(all, more)| all.extend(more));
            Ok(all)
        })
    }
}
