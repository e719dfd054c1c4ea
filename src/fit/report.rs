//! What a fit found, for programs and for people.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Blocks, Clipping, CrossValidation, EffectivePoints, Findings, HeldOutFit};
use crate::numeric::brief;
use crate::operator::{Loss, Marginal};
use crate::potential::Potential;
use crate::{Bridge, Class, Law, Relaxation};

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
    /// The coordinates of each.
    pub dimension: usize,
    /// ε = σ²T; under a linear process, σ² is tr(Q)/d.
    pub epsilon: f64,
    /// T.
    pub horizon: f64,
    /// The τ of each marginal, if either is relaxed.
    pub unbalanced: Option<Relaxation>,
    /// The rest, whose fields can be read as the report's own.
    #[serde(flatten)]
    pub findings: Findings,
}

impl std::ops::Deref for Report {
    type Target = Findings;

    fn deref(&self) -> &Findings {
        &self.findings
    }
}

impl Report {
    /// What `bridge` knows of itself, beside the `findings` of its fit.
    pub fn of(bridge: &Bridge, findings: Findings) -> Self {
        let (problem, potential) =
            (bridge.problem(), bridge.plan().ok().map(|it| it.potential().fitted()));
        let coefficients = match potential {
            Some(Potential::Hermite(it)) => Some(it.coefficients.len()),
            Some(Potential::LogHermite(it)) => Some(it.coefficients.len()),
            Some(Potential::Mlp(it)) => Some(it.parameters.len()),
            _ => findings.held_out.and_then(|it| {
                Some(it.components.saturating_mul(it.shape?.parameters(problem.dim())))
            }),
        };
        let density = if let Some(Law::Density(it)) = bridge.law() { Some(it) } else { None };
        Self {
            potential: bridge.class(),
            degree: potential.and_then(Potential::degree).or(density.map(|it| it.degree())),
            coefficients: coefficients.or(density.map(|it| it.size())),
            dimension: problem.dim(),
            epsilon: problem.epsilon(),
            horizon: problem.diffusion().horizon(),
            unbalanced: (!problem.is_balanced()).then_some(problem.relaxation()),
            findings,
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
            format!("the {} leaves out {count} of the {side}'s points, as over three times further out than all the others", self.potential)
        });
        let early = self.stopped_early.then(|| {
            format!("the risk was still falling when the budget ran out after {} iterations, so this is not its minimum", self.optimiser_iterations)
        });
        let doubt = self.cross_validation.as_ref().and_then(CrossValidation::doubt);
        early
            .into_iter()
            .chain(doubt)
            .chain(shortfall)
            .chain(self.blocks.iter().flat_map(Blocks::doubts))
            .chain(outliers)
            .chain(collapsed.map(collapse))
            .collect()
    }

    /// Whether the marginal error is within the tolerance, and each weight within a factor of two;
    /// for a learned law, whether its ends are about as near to held-out targets as real ones are.
    pub fn meets_tolerance(&self) -> bool {
        self.held_out.map_or(self.marginal().meets(self.tolerance), |fit| fit.is_close())
    }

    /// A warning, for a fit that does not meet the tolerance.
    pub fn shortfall(&self) -> String {
        if let Some(HeldOutFit { distance, distance_of_halves, .. }) = self.held_out {
            return format!(
                "the {}'s ends are far from held-out targets, at {} against {} between two real halves; \
                 try a larger epsilon, or the sinkhorn potential, which ends on the target's own points",
                self.potential,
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
        let (Findings { source_points, target_points, .. }, dimension) =
            (&self.findings, self.dimension);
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
            shape.map_or(Ok(()), |shape| line("components", format!("{components}, {shape}")))?;
            if let Some(Blocks { sizes, degrees, .. }) =
                self.blocks.as_ref().filter(|_| components > 1)
            {
                let each =
                    sizes.iter().zip(degrees).map(|(size, degree)| format!("{size}:{degree}"));
                line("blocks", format!("{} (coordinates:degree)", Vec::from_iter(each).join(" ")))?;
            }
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
