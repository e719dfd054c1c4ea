//! What only a fit knows of its bridge.

use serde::{Deserialize, Serialize};

use crate::Problem;
use crate::law::Shape;
use crate::numeric::{difference, dot, softmax, zip_with};
use crate::operator::{Loss, Operator, Transform};

/// How a fit went. With its bridge, it makes a [`Report`](super::Report).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Findings {
    /// Empty, but in saved models whose `auto` tried the Hermite classes: why it passed over each.
    pub passed_over: Vec<String>,
    /// The source points of positive weight.
    pub source_points: usize,
    /// The target points of positive weight.
    pub target_points: usize,
    /// The loss that `risk` is the mean of: never `auto`.
    pub loss: Loss,
    /// The empirical risk (2.6), or the semi-dual; for a learned law, mean log D(X) − mean log ν(Y).
    pub risk: f64,
    /// The L1 distance between the fitted and the given target weights; in an unbalanced fit,
    /// the weights that the relaxed fixed point asks for. For a learned law, this and the next two are
    /// NaN, or null in JSON: see `held_out`.
    #[serde(deserialize_with = "number_or_nan")]
    pub marginal_error: f64,
    /// The largest factor between a target point's fitted and given weight.
    #[serde(deserialize_with = "number_or_nan")]
    pub worst_ratio: f64,
    /// The marginal error that was asked for.
    #[serde(deserialize_with = "number_or_nan")]
    pub tolerance: f64,
    /// How many points carry the plan's mass. Models of release 0.1.0 lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effective_points: Option<EffectivePoints>,
    /// The median of the same over the plan's rows: how many targets a source point goes to.
    /// A learned law has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effective_descendants: Option<f64>,
    /// The coupling's mean squared distance. It takes a pass of its own, so a fit leaves it to
    /// [`Model::with_transport_costs`](crate::Model::with_transport_costs). A learned law has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transport_cost: Option<f64>,
    /// The risk on held-out points, if folds or a degree by cross-validation were asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cross_validation: Option<CrossValidation>,
    /// Whether the budget ran out before the risk had reached a minimum.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stopped_early: bool,
    /// How a learned law did on points that it had not seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_out: Option<HeldOutFit>,
    /// The factors of a Hermite density.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocks: Option<Blocks>,
    /// Whether the class was left to the fit, so that new starts may take another law.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub chose_class: bool,
    /// How the limits of Gₙ(B) bore on a `hermite` fit.
    pub clipping: Option<Clipping>,
    /// The iterations of the fixed point, plus `optimiser_iterations`.
    pub iterations: usize,
    /// The steps that minimised the risk in the chosen class.
    pub optimiser_iterations: usize,
    /// Where the sums ran.
    pub device: String,
    /// The time taken. A model file leaves it out, so that equal fits give equal files.
    pub seconds: Option<f64>,
}

impl Findings {
    /// Only the sizes.
    pub(super) fn of(problem: &Problem) -> Self {
        let [source_points, target_points] =
            [problem.source(), problem.target()].map(|it| it.points().len());
        Self { source_points, target_points, ..Self::default() }
    }
}

/// How the limits of Gₙ(B) bore on a fit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clipping {
    /// The target points at which g was clipped.
    pub g_points: usize,
    /// The source points at which D was clipped.
    pub d_points: usize,
    /// log B.
    pub log_bound: f64,
    /// Σc²/B.
    pub ball_share: f64,
    /// log D₋ and log D₊. Models of release 0.1.0 lack them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log_d_bounds: Option<[f64; 2]>,
}

fn number_or_nan<'de, D: serde::Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    Ok(Option::deserialize(input)?.unwrap_or(f64::NAN))
}

/// The factors of a Hermite density, and the signs that its class cannot hold the data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blocks {
    /// The coordinates of each.
    pub sizes: Vec<usize>,
    /// The degree of each.
    pub degrees: Vec<usize>,
    /// The largest correlation between factors that the target has and the fit lacks, if any is beyond chance.
    pub dependence: f64,
    /// What the risk gained by the last degree, if no higher one could be tried.
    pub still_gaining: f64,
    /// The largest chance that two target points agree in a coordinate that is not constant.
    pub ties: f64,
}

impl Blocks {
    /// What a user should hear of them.
    pub(super) fn doubts(&self) -> impl Iterator<Item = String> {
        let Self { dependence, still_gaining, ties, .. } = *self;
        let doubts = [
            (dependence > 0.1).then(|| format!(
                "the target depends across the blocks of the Hermite density, with a correlation of {dependence:.2} that it cannot give; use the mixture potential"
            )),
            (still_gaining > 0.015).then(|| {
                "the target has finer detail than the Hermite density gives at the highest degree that it could try; use the mixture potential".into()
            }),
            (ties > 0.03).then(|| {
                "a coordinate of the target takes few values, as counts do, but a Hermite density is smooth; use the sinkhorn potential".into()
            }),
        ];
        doubts.into_iter().flatten()
    }
}

/// The size of a learned law, and how it did before it saw the held-out points.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldOutFit {
    /// The number of a mixture's components, or of a Hermite density's factors.
    pub components: usize,
    /// The form of a mixture's covariances.
    pub shape: Option<Shape>,
    /// The held-out points of the source and of the target.
    pub points: [usize; 2],
    /// The risk on them: the Kullback–Leibler divergence from the true coupling, plus a constant.
    pub risk: f64,
    /// The energy distance from the ends of paths from held-out starts to held-out targets.
    pub distance: f64,
    /// What that is on average between two real samples of these sizes.
    pub distance_of_halves: f64,
    /// The points of each side that were left out, being a few that lay far beyond all the others.
    pub outliers: [usize; 2],
}

impl HeldOutFit {
    /// A perfect fit passes this many times the halves' distance by chance, once in 100 on the line.
    const FAR: f64 = 6.0;

    pub(super) fn is_close(&self) -> bool {
        self.distance <= Self::FAR * self.distance_of_halves
    }
}

/// 1/Σp² of each marginal of the plan: the number of its points, if their weights are equal.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct EffectivePoints {
    /// Of the source.
    pub source: f64,
    /// Of the target.
    pub target: f64,
}

impl EffectivePoints {
    pub(super) fn of(operator: &Operator, transform: &Transform) -> Self {
        let count = |weights: Vec<f64>| 1.0 / dot(&weights, &weights);
        let wanted = operator.wanted_weights(&transform.log_g);
        let log_ratios = difference(&transform.log_c, &transform.log_g);
        Self {
            source: count(operator.problem().fitted_source_weights(&transform.log_d)),
            target: count(softmax(&zip_with(&wanted, &log_ratios, |b, ratio| b.ln() + ratio))),
        }
    }
}

/// The risk between held-out points of both clouds, as a mean over the folds: (2.6), or under its loss the semi-dual.
///
/// It depends on a fold's size, even for the true g. So these compare with each other, but not with the risk on the
/// fitted points.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CrossValidation {
    /// The parts that each cloud was cut into.
    pub folds: usize,
    /// That of this class and degree.
    pub held_out_risk: f64,
    /// That of the Sinkhorn plug-in.
    pub sinkhorn_risk: f64,
    /// If that is a semi-dual, the same under the log loss, which tells how noisy the folds are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sinkhorn_residual: Option<f64>,
    /// If the degree was chosen so: each that gave a finite risk, with that risk.
    pub degrees: Vec<(usize, f64)>,
}
