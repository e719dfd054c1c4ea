//! The end law itself as a mixture of Gaussians, so that paths end on new points.

mod clusters;
mod component;
mod law;
mod rounds;
mod sample;
mod search;
mod weights;

pub(crate) use component::Component;
use faer::Col;
pub use law::Mixture;
use rounds::Risk;
pub use rounds::Shape;
use sample::Sample;
pub use search::MAX_COMPONENTS;
use search::Search;

use super::split::Split;
use crate::cloud::Support;
use crate::{Cloud, Error, Problem, Result};

/// The rounds on all the points, unless a caller allows fewer.
const ROUNDS: usize = 100;

/// A mixture, and what is known of its worth.
pub(crate) struct MixtureFit {
    pub mixture: Mixture,
    pub shape: Shape,
    pub rounds: usize,
    pub risk: f64,
    /// The same choice of components before it saw the held-out points; those points; its risk on them.
    pub blind: Mixture,
    pub held_out: [Cloud; 2],
    pub held_out_risk: f64,
    /// The points of each side that were left out.
    pub outliers: [usize; 2],
}

/// Learns the mixture, with at most `count` components and `rounds` rounds where those are given.
pub(crate) fn learn(
    problem: &Problem,
    count: Option<usize>,
    rounds: Option<usize>,
    progress: &dyn Fn(usize) -> Result<()>,
) -> Result<MixtureFit> {
    let (clouds, epsilon) = ([problem.source(), problem.target()], problem.epsilon());
    let splits = [Split::of(clouds[0], "source")?, Split::of(clouds[1], "target")?];
    let samples = |rows: fn(&Split) -> &[usize]| {
        [0, 1].map(|side| {
            Sample::new(clouds[side], rows(&splits[side]), &splits[side].centre, epsilon.sqrt())
        })
    };
    let failure = || {
        Error::NotConverged(
            "rounding spoiled every mixture. Try another epsilon, or the sinkhorn potential".into(),
        )
    };
    let (training, held_out) = (samples(|split| &split.training), samples(|split| &split.held_out));
    let chosen = Search::run(&training, &held_out, count, progress)?.ok_or_else(failure)?;
    let centres = splits.each_ref().map(|split| split.centre.clone());
    let held_out_risk = in_true_units(chosen.risk, &held_out, &centres, epsilon);
    drop((training, held_out));
    let (all, shape) = (samples(|split| &split.kept), chosen.estimate.shape);
    let estimate = Risk { samples: &all, shape }
        .minimise_again(&chosen.estimate, rounds.unwrap_or(ROUNDS))
        .ok_or_else(failure)?;

    let held_out = [0, 1].map(|side| clouds[side].subset(&splits[side].held_out));
    let mixture =
        |components, support| Mixture { epsilon, centres: centres.clone(), components, support };
    Ok(MixtureFit {
        risk: in_true_units(estimate.risk, &all, &centres, epsilon),
        held_out_risk,
        mixture: mixture(estimate.components, Support::of(&clouds[0].subset(&splits[0].training))),
        blind: mixture(chosen.estimate.components, None),
        outliers: [0, 1].map(|side| clouds[side].points().len() - splits[side].kept.len()),
        rounds: estimate.rounds,
        held_out,
        shape,
    })
}

/// mean log D − mean log ν, from its value where each cloud is centred. Moving the clouds towards each
/// other tilts both functions.
fn in_true_units(risk: f64, samples: &[Sample; 2], centres: &[Vec<f64>; 2], epsilon: f64) -> f64 {
    let way = Col::from_fn(centres[0].len(), |j| (centres[1][j] - centres[0][j]) / epsilon.sqrt());
    let offset = &samples[0].centroid - &samples[1].centroid;
    risk + way.transpose() * offset - way.squared_norm_l2() / 2.0
}
