//! What a fit found, for programs and for people.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::numeric::{brief, dot, softmax, zip_with};
use crate::operator::{Image, Loss, Marginal, Operator, divided};
use crate::potential::Potential;
use crate::{Bridge, Class, Relaxation};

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
    /// Why `auto` passed over each earlier class.
    pub passed_over: Vec<String>,
    /// The source points of positive weight.
    pub source_points: usize,
    /// The target points of positive weight.
    pub target_points: usize,
    /// The coordinates of each.
    pub dimension: usize,
    /// ε = σ²T.
    pub epsilon: f64,
    /// T.
    pub horizon: f64,
    /// The τ of each marginal, if either is relaxed.
    pub unbalanced: Option<Relaxation>,
    /// The loss that `risk` is the mean of.
    pub loss: Loss,
    /// The empirical risk (2.6).
    pub risk: f64,
    /// The L1 distance between the fitted and the given target weights; in an unbalanced fit,
    /// the weights that the relaxed fixed point asks for.
    pub marginal_error: f64,
    /// The largest factor between a target point's fitted and given weight.
    pub worst_ratio: f64,
    /// The marginal error that was asked for.
    pub tolerance: f64,
    /// How many points carry the plan's mass. Models of release 0.1.0 lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effective_points: Option<EffectivePoints>,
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
    pub(super) fn of(operator: &Operator, image: &Image) -> Self {
        let count = |weights: Vec<f64>| 1.0 / dot(&weights, &weights);
        let wanted = operator.wanted_weights(&image.log_g);
        let log_ratios = divided(&image.log_c, &image.log_g);
        Self {
            source: count(operator.problem().fitted_source_weights(&image.log_d)),
            target: count(softmax(&zip_with(&wanted, &log_ratios, |b, ratio| b.ln() + ratio))),
        }
    }
}

impl Report {
    /// This report, with all that `bridge` knows of itself taken from the bridge.
    pub(crate) fn describing(mut self, bridge: &Bridge) -> Self {
        let (problem, class) = (bridge.problem(), bridge.potential().class());
        if class != self.potential {
            (self.passed_over, self.clipping) = (Vec::new(), None);
        }
        let (degree, coefficients) = match bridge.potential() {
            Potential::Hermite(it) => (Some(it.basis.indices().degree()), Some(it.basis.size())),
            Potential::LogHermite(it) => (Some(it.basis.indices().degree()), Some(it.basis.size())),
            Potential::Mlp(it) => (None, Some(it.parameters.len())),
            Potential::Sinkhorn(_) => (None, None),
        };
        Self {
            potential: class,
            degree,
            coefficients,
            source_points: problem.source().points().len(),
            target_points: problem.target().points().len(),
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
        shortfall.into_iter().chain(collapsed.map(collapse)).collect()
    }

    /// Whether the marginal error is within the tolerance, and each weight within a factor of two.
    pub fn meets_tolerance(&self) -> bool {
        self.marginal().meets(self.tolerance)
    }

    /// A warning, for a fit that does not meet the tolerance.
    pub fn shortfall(&self) -> String {
        let (class, tolerance) = (self.potential, self.tolerance);
        format!(
            "the best {class} fit has {}, against {tolerance} and 2; the sinkhorn potential fits the target exactly",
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
        let Self { source_points, target_points, dimension, .. } = self;
        line("points", format!("{source_points} to {target_points}, of dimension {dimension}"))?;
        if let Some(EffectivePoints { source, target }) = self.effective_points {
            line("in effect", format!("{source:.0} to {target:.0} points carry the mass"))?;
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
        line(
            "marginal error",
            format!("{} (tolerance {})", brief(self.marginal_error), brief(self.tolerance)),
        )?;
        line(
            "worst ratio",
            format!("{} (limit {})", brief(self.worst_ratio), Marginal::MAX_RATIO),
        )?;
        let loss = if self.loss == Loss::Log { "centred log" } else { "squared" };
        line("risk", format!("{} ({loss} loss)", brief(self.risk)))?;
        if let Some(Clipping { g_points, d_points, log_bound, ball_share }) = self.clipping {
            line("clipped", format!("g at {g_points} points, D at {d_points}"))?;
            let bound = if log_bound.abs() < 700.0 {
                brief(log_bound.exp())
            } else {
                format!("exp({log_bound:.0})")
            };
            line("ball", format!("{:.0}% of B = {bound}", 100.0 * ball_share))?;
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
