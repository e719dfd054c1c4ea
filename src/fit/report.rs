//! What a fit found, for programs and for people.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::CrossValidation;
use crate::numeric::difference;
use crate::numeric::{brief, dot, softmax, zip_with};
use crate::operator::{Loss, Marginal, Operator, Transform};
use crate::potential::{Potential, Shape};
use crate::{Bridge, Class, Cloud, Relaxation};

/// A marginal rests on a handful of points if it has no more than this many, in effect.
const HANDFUL: f64 = 10.0;

/// The outcome of a fit. It prints as a table, and serialises as the JSON of `hbridge fit --json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The class that was fitted: never `auto`.
    pub potential: Class,
    /// The degree of a Hermite class.
    pub degree: Option<usize>,
    /// The number of fitted coefficients, in a class that has them.
    pub coefficients: Option<usize>,
    /// Empty, but in saved models whose `auto` tried the Hermite classes: why it passed over each.
    pub passed_over: Vec<String>,
    /// The source points of positive weight.
    pub source_points: usize,
    /// The target points of positive weight.
    pub target_points: usize,
    /// The coordinates of each.
    pub dimension: usize,
    /// ε = σ²T; under a linear process, σ² is tr(Q)/d.
    pub epsilon: f64,
    /// T.
    pub horizon: f64,
    /// The τ of each marginal, if either is relaxed.
    pub unbalanced: Option<Relaxation>,
    /// The loss that `risk` is the mean of: never `auto`.
    pub loss: Loss,
    /// The empirical risk (2.6), or the semi-dual; for a mixture, mean log D(X) − mean log ν(Y).
    pub risk: f64,
    /// The L1 distance between the fitted and the given target weights; in an unbalanced fit,
    /// the weights that the relaxed fixed point asks for. For a mixture, this and the next two are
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
    /// A mixture has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effective_descendants: Option<f64>,
    /// The coupling's mean squared distance. It takes a pass of its own, so a fit leaves it to
    /// [`Model::with_transport_costs`](crate::io::Model::with_transport_costs). A mixture has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transport_cost: Option<f64>,
    /// The risk on held-out points, if folds or a degree by cross-validation were asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cross_validation: Option<CrossValidation>,
    /// Whether the budget ran out before the risk had reached a minimum.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stopped_early: bool,
    /// How a mixture did on points that it had not seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_out: Option<HeldOutFit>,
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

/// The components that a mixture has, and how they did before they saw the held-out points.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldOutFit {
    /// The number of components.
    pub components: usize,
    /// The form of their covariances.
    pub shape: Shape,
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

    fn is_close(&self) -> bool {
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

impl Report {
    pub(super) fn of_mixture(
        bridge: &Bridge,
        held_out: HeldOutFit,
        risk: f64,
        rounds: usize,
    ) -> Self {
        let problem = bridge.problem();
        let count = |cloud: &Cloud| 1.0 / dot(cloud.weights(), cloud.weights());
        Self {
            potential: Class::Mixture,
            degree: None,
            coefficients: Some(held_out.components * held_out.shape.parameters(problem.dim())),
            passed_over: Vec::new(),
            source_points: problem.source().points().len(),
            target_points: problem.target().points().len(),
            dimension: problem.dim(),
            epsilon: problem.epsilon(),
            horizon: problem.diffusion().horizon(),
            unbalanced: None,
            loss: Loss::Log,
            risk,
            marginal_error: f64::NAN,
            worst_ratio: f64::NAN,
            tolerance: f64::NAN,
            effective_points: Some(EffectivePoints {
                source: count(problem.source()),
                target: count(problem.target()),
            }),
            effective_descendants: None,
            transport_cost: None,
            cross_validation: None,
            stopped_early: false,
            held_out: Some(held_out),
            clipping: None,
            iterations: rounds,
            optimiser_iterations: rounds,
            device: "cpu".into(),
            seconds: None,
        }
    }

    /// This report, with all that `bridge` knows of itself taken from the bridge.
    pub(crate) fn describing(mut self, bridge: &Bridge) -> Self {
        let (problem, class) = (bridge.problem(), bridge.potential().class());
        if class != self.potential {
            (self.passed_over, self.clipping, self.held_out) = (Vec::new(), None, None);
            (self.cross_validation, self.stopped_early) = (None, false);
        }
        if bridge.has_points() {
            self.source_points = problem.source().points().len();
            self.target_points = problem.target().points().len();
        }
        let (degree, coefficients) = match bridge.potential() {
            Potential::Hermite(it) => (Some(it.basis.indices().degree()), Some(it.basis.size())),
            Potential::LogHermite(it) => (Some(it.basis.indices().degree()), Some(it.basis.size())),
            Potential::Mlp(it) => (None, Some(it.parameters.len())),
            Potential::Mixture(_) => (None, self.coefficients),
            Potential::Sinkhorn(_) => (None, None),
        };
        Self {
            potential: class,
            degree,
            coefficients,
            dimension: problem.dim(),
            epsilon: problem.epsilon(),
            horizon: problem.diffusion().horizon(),
            unbalanced: (!problem.is_balanced()).then_some(problem.relaxation()),
            ..self
        }
    }

    /// What a user should hear of this fit: that it misses its tolerance, or rests on a handful of points.
    pub fn warnings(&self) -> Vec<String> {
        let shortfall = (!self.meets_tolerance()).then(|| self.shortfall());
        let sides = self.effective_points.into_iter().flat_map(|effective| {
            [
                ("source", effective.source, self.source_points),
                ("target", effective.target, self.target_points),
            ]
        });
        // A cloud of few points was a handful to begin with.
        let collapsed =
            sides.filter(|&(_, effective, all)| effective <= HANDFUL.min(all as f64 / 4.0));
        let advice = match self.unbalanced {
            Some(_) => "try a larger epsilon, or a tau nearer to 1",
            None if self.meets_tolerance() => "check the weights",
            None => "try the sinkhorn potential",
        };
        let collapse = |(side, effective, all)| {
            format!(
                "the fit rests on a handful of points, in effect {effective:.1} of the {side}'s {all}; {advice}"
            )
        };
        let outliers =
            self.held_out.into_iter().flat_map(|fit| fit.outliers).zip(["source", "target"]);
        let outliers = outliers.filter(|pair| pair.0 > 0).map(|(count, side)| {
            format!("the mixture leaves out {count} of the {side}'s points, as over three times further out than all the others")
        });
        let early = self.stopped_early.then(|| {
            format!("the risk was still falling when the budget of {} iterations ran out, so this is not its minimum", self.optimiser_iterations)
        });
        let doubt = self.cross_validation.as_ref().and_then(CrossValidation::doubt);
        early
            .into_iter()
            .chain(doubt)
            .chain(shortfall)
            .chain(outliers)
            .chain(collapsed.map(collapse))
            .collect()
    }

    /// Whether the marginal error is within the tolerance, and each weight within a factor of two;
    /// for a mixture, whether its ends are about as near to held-out targets as real ones are.
    pub fn meets_tolerance(&self) -> bool {
        self.held_out.map_or(self.marginal().meets(self.tolerance), |fit| fit.is_close())
    }

    /// A warning, for a fit that does not meet the tolerance.
    pub fn shortfall(&self) -> String {
        if let Some(HeldOutFit { distance, distance_of_halves, .. }) = self.held_out {
            return format!(
                "the mixture's ends are far from held-out targets, at {} against {} between two real halves; \
                 try a larger epsilon, or the sinkhorn potential, which ends on the target's own points",
                brief(distance),
                brief(distance_of_halves)
            );
        }
        let (class, tolerance) = (self.potential, self.tolerance);
        format!(
            "the {class} fit has {}, against {tolerance} and 2; the sinkhorn potential fits the target exactly",
            self.marginal()
        )
    }

    fn marginal(&self) -> Marginal {
        Marginal { error: self.marginal_error, worst_ratio: self.worst_ratio }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut line = |label: &str, text: String| writeln!(formatter, "{label:<16}{text}");
        // The semi-dual has an arbitrary constant, so only its decimals tell fits apart.
        let spell =
            |risk: f64| if self.loss == Loss::Dual { format!("{risk:.5}") } else { brief(risk) };
        let Self { source_points, target_points, dimension, .. } = self;
        line("points", format!("{source_points} to {target_points}, of dimension {dimension}"))?;
        if let Some(EffectivePoints { source, target }) = self.effective_points {
            line("in effect", format!("{source:.0} to {target:.0} points carry the mass"))?;
        }
        if let Some(count) = self.effective_descendants {
            line("descendants", format!("a typical point has {count:.1}, in effect"))?;
        }
        if let Some(cost) = self.transport_cost {
            line("transport cost", format!("{} (mean squared distance)", brief(cost)))?;
        }
        let sigma = brief((self.epsilon / self.horizon).sqrt());
        line(
            "epsilon",
            format!("{} (sigma {sigma}, horizon {})", brief(self.epsilon), self.horizon),
        )?;
        if let Some(Relaxation { source, target }) = self.unbalanced {
            line("unbalanced", format!("tau {source} on the source, {target} on the target"))?;
        }
        let degree = self.degree.map_or(String::new(), |degree| format!(", degree {degree}"));
        let size =
            self.coefficients.map_or(String::new(), |size| format!(" ({size} coefficients)"));
        line("potential", format!("{}{degree}{size}", self.potential))?;
        for reason in &self.passed_over {
            line("passed over", reason.clone())?;
        }
        if let Some(HeldOutFit {
            components,
            shape,
            points,
            risk,
            distance,
            distance_of_halves,
            ..
        }) = self.held_out
        {
            line("components", format!("{components}, {shape}"))?;
            line(
                "risk",
                format!(
                    "{:.4}, and {risk:.4} on {} and {} held-out points",
                    self.risk, points[0], points[1]
                ),
            )?;
            let [distance, halves] = [distance, distance_of_halves].map(brief);
            line(
                "energy distance",
                format!(
                    "{distance} from its ends to held-out targets; {halves} between two real halves"
                ),
            )?;
        } else {
            line(
                "marginal error",
                format!("{} (tolerance {})", brief(self.marginal_error), brief(self.tolerance)),
            )?;
            line(
                "worst ratio",
                format!("{} (limit {})", brief(self.worst_ratio), Marginal::MAX_RATIO),
            )?;
            let loss = match self.loss {
                Loss::Dual => "semi-dual",
                Loss::Squared => "squared loss",
                Loss::Auto | Loss::Log => "centred log loss",
            };
            line("risk", format!("{} ({loss})", spell(self.risk)))?;
        }
        if let Some(CrossValidation { folds, held_out_risk, sinkhorn_risk, degrees, .. }) =
            &self.cross_validation
        {
            line(
                "held-out risk",
                format!(
                    "{} over {folds} folds; sinkhorn has {}",
                    spell(*held_out_risk),
                    spell(*sinkhorn_risk)
                ),
            )?;
            let trials: Vec<String> = degrees
                .iter()
                .map(|&(degree, risk)| format!("{degree}: {}", spell(risk)))
                .collect();
            trials.chunks(5).enumerate().try_for_each(|(k, some)| {
                line(if k == 0 { "by degree" } else { "" }, some.join(", "))
            })?;
        }
        if let Some(Clipping { g_points, d_points, log_bound, ball_share, .. }) = self.clipping {
            line("clipped", format!("g at {g_points} points, D at {d_points}"))?;
            let [norm, bound] = [log_bound + ball_share.ln(), log_bound].map(|log| {
                if log.abs() < 700.0 { brief(log.exp()) } else { format!("exp({log:.0})") }
            });
            line(
                "ball",
                format!(
                    "the squared coefficients sum to {norm}, {:.0}% of B = {bound}",
                    100.0 * ball_share
                ),
            )?;
        }
        let (steps, total) = (self.optimiser_iterations, self.iterations);
        let split =
            format!(" ({} for the fixed point, {steps} for the risk)", total.saturating_sub(steps));
        line(
            "iterations",
            format!("{total}{}", if steps > 0 && steps < total { &split } else { "" }),
        )?;
        line("device", self.device.clone())?;
        self.seconds.map_or(Ok(()), |seconds| line("seconds", format!("{seconds:.3}")))
    }
}
