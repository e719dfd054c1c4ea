//! A problem whose bridge is known, as the reader describes it, and the errors of a fit to it.

use std::num::ParseFloatError;

use clap::Args;
use hermite_bridge::operator::{Operator, log_normaliser};
use hermite_bridge::synthetic::{ExactBridge, Recipe};
use hermite_bridge::{
    Bridge, Class, Cloud, Error, FitOptions, Loss, Points, Problem, Result, Schedule,
};
use rayon::prelude::*;
use statrs::statistics::Statistics;

use super::{Outcome, Output};

/// The fresh points of each law on which errors are measured.
const TEST_POINTS: usize = 1000;

/// The options of the examples that draw curves.
#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Curves {
    /// A JSON file with any of the options below, or `theorem` for one that meets the paper's tail condition
    #[arg(long, value_name = "FILE|theorem")]
    problem: Option<String>,
    /// The dimension [default: 2]
    #[arg(long)]
    dimension: Option<usize>,
    /// ε [default: 0.25]
    #[arg(long)]
    epsilon: Option<f64>,
    /// The source's potential is constant on this interval of each axis [default: -0.9,1.1]
    #[arg(long, value_name = "LOW,HIGH", value_delimiter = ',', allow_hyphen_values = true)]
    source_box: Vec<f64>,
    /// Or else it is normal, with this variance
    #[arg(long, conflicts_with = "source_box")]
    source_variance: Option<f64>,
    /// The means of the end law's components, cut or filled with zeros to the dimension [default: -0.7,0.5/0.7,-0.4]
    #[arg(long, value_name = "A,B/C,D", value_delimiter = '/', value_parser = numbers, allow_hyphen_values = true)]
    end_means: Vec<Vec<f64>>,
    /// Their weights [default: equal]
    #[arg(long, value_delimiter = ',')]
    end_weights: Vec<f64>,
    /// Their variance [default: 0.3]
    #[arg(long)]
    end_variance: Option<f64>,
    /// Go further, which can take some minutes
    #[arg(long)]
    pub full: bool,
    #[command(flatten)]
    pub output: Output,
}

fn numbers(text: &str) -> std::result::Result<Vec<f64>, ParseFloatError> {
    text.split(',').map(|part| part.trim().parse()).collect()
}

impl Curves {
    pub fn recipe(&self) -> Outcome<Recipe> {
        let mut recipe = match self.problem.as_deref() {
            None => Recipe::default(),
            Some("theorem") => {
                let ExactBridge { horizon, variance, components, sides, .. } =
                    ExactBridge::example(3);
                let (end_weights, end_means) = components.into_iter().unzip();
                Recipe {
                    epsilon: horizon,
                    source_box: sides[0].into(),
                    end_means,
                    end_weights,
                    end_variance: variance,
                    ..Recipe::default()
                }
            }
            Some(file) => {
                let text =
                    std::fs::read_to_string(file).map_err(|cause| format!("{file}: {cause}"))?;
                serde_json::from_str(text.trim_start_matches('\u{feff}'))
                    .map_err(|cause| format!("{file}: {cause}"))?
            }
        };
        recipe.dimension = self.dimension.unwrap_or(recipe.dimension);
        recipe.epsilon = self.epsilon.unwrap_or(recipe.epsilon);
        recipe.end_variance = self.end_variance.unwrap_or(recipe.end_variance);
        recipe.source_variance = self.source_variance.or(recipe.source_variance);
        if !self.source_box.is_empty() {
            recipe.source_box =
                self.source_box[..].try_into().map_err(|_| "--source-box needs two numbers")?;
            recipe.source_variance = None;
        }
        if !self.end_means.is_empty() {
            (recipe.end_means, recipe.end_weights) = (self.end_means.clone(), Vec::new());
        }
        if !self.end_weights.is_empty() {
            recipe.end_weights.clone_from(&self.end_weights);
        }
        println!("The problem: {}\n", serde_json::json!(recipe));
        Ok(recipe)
    }
}

/// The options of the examples that fit.
#[derive(Args)]
pub struct Estimators {
    /// Any of hermite, log-hermite, sinkhorn, mixture, hermite-density, mlp and auto
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "hermite,log-hermite,sinkhorn,mixture,hermite-density"
    )]
    pub classes: Vec<Class>,
    /// The loss of the fits and of the risk: log or squared
    #[arg(long, default_value_t = Loss::Log)]
    pub loss: Loss,
    /// The seed of the random draws
    #[arg(long, default_value_t = 0)]
    pub seed: u16,
}

pub fn has_degree(class: Class) -> bool {
    matches!(class, Class::Hermite | Class::LogHermite)
}

impl Estimators {
    pub fn options(&self, class: Class, degree: usize) -> FitOptions {
        let loss = if class.is_learned() { Loss::Log } else { self.loss };
        FitOptions { degree: has_degree(class).then_some(degree), loss, ..FitOptions::with(class) }
    }
}

/// Which clouds are sampled. The other side is its quadrature.
#[derive(Clone, Copy, PartialEq)]
pub enum Sweep {
    Source,
    Target,
    Both,
}

/// The name and the symbol of each error.
pub const ERRORS: [(&str, &str); 3] =
    [("Risk", "R(ĝ)"), ("Potential", "error of log g"), ("Conditional mean", "error of E[Y | X]")];
/// NaN where one does not apply, or the fit failed.
pub type Errors = [f64; 3];

pub struct Known {
    pub exact: ExactBridge,
    /// In up to three dimensions, both laws as quadratures.
    pub laws: Option<Problem>,
    /// Fresh starts and ends.
    test: (Points, Points),
}

impl Known {
    pub fn new(recipe: &Recipe) -> Result<Self> {
        let exact = recipe.bridge()?;
        // Nodes without weight to speak of lie where no polynomial is pinned down.
        let pruned = |law: Cloud| {
            let weights: Vec<f64> = law
                .weights()
                .iter()
                .map(|&weight| if weight > 1e-8 { weight } else { 0.0 })
                .collect();
            Cloud::weighted(law.points().clone(), &weights)
        };
        let laws = [80, 26, 12].get(recipe.dimension - 1).map(|&nodes| {
            Problem::with_epsilon(
                pruned(exact.source_law(nodes)?)?,
                pruned(exact.target_law(nodes)?)?,
                exact.horizon,
            )
        });
        Ok(Self {
            laws: laws.transpose()?,
            test: exact.sample_pairs(TEST_POINTS, u64::MAX)?,
            exact,
        })
    }

    fn sample(&self, sweep: Sweep, size: usize, seed: u64) -> Result<Problem> {
        let pairs = |stream: u64| self.exact.sample_pairs(size, 2 * seed + stream);
        let (source, target) = match (sweep, &self.laws) {
            (Sweep::Source, Some(laws)) => (pairs(0)?.0.into(), laws.target().clone()),
            (Sweep::Target, Some(laws)) => (laws.source().clone(), pairs(1)?.1.into()),
            _ => (Cloud::from(pairs(0)?.0), Cloud::from(pairs(1)?.1)),
        };
        Problem::with_epsilon(source, target, self.exact.horizon)
    }

    /// The errors of some independent estimates from `size` points. One seed gives every estimator the same points.
    pub fn draws(
        &self,
        options: &FitOptions,
        (sweep, size): (Sweep, usize),
        draws: usize,
        seed: u16,
    ) -> Result<Vec<Errors>> {
        let seeds = (0..draws as u64)
            .into_par_iter()
            .map(|draw| (u64::from(seed) << 40) + ((size as u64) << 16) + draw);
        seeds.map(|seed| self.errors(&self.sample(sweep, size, seed)?, options)).collect()
    }

    pub fn errors(&self, problem: &Problem, options: &FitOptions) -> Result<Errors> {
        let bridge = match problem.fit(options) {
            Err(
                error
                @ (Error::NotConverged(_) | Error::Setting { name: "potential" | "loss", .. }),
            ) => {
                eprintln!("a fit of {} failed, and leaves a gap: {error}", options.potential);
                return Ok([f64::NAN; 3]);
            }
            fit => fit?.0,
        };
        let ends = bridge.destination(&self.test.0, 0.0, Schedule::Constant)?;
        let square = |(start, end): (&[f64], &[f64])| {
            self.exact.destination(start, 0.0).iter().zip(end).map(|(a, b)| (a - b).powi(2)).mean()
        };
        let of_mean = self.test.0.rows().zip(ends.rows()).map(square).mean().sqrt();
        // A learned law has no g.
        let of_log_g = self.log_g_error(|points| bridge.plan().ok()?.log_potential(points).ok());
        Ok([self.risk(&bridge, options.loss).unwrap_or(f64::NAN), of_log_g, of_mean])
    }

    /// The mean of |log ĝ − log g*| over the target, under the scale of ĝ that makes it least.
    pub fn log_g_error(&self, log_g: impl Fn(&Points) -> Option<Vec<f64>>) -> f64 {
        let Some(log_g) = log_g(&self.test.1) else { return f64::NAN };
        let mut gaps: Vec<f64> = log_g
            .iter()
            .zip(self.test.1.rows())
            .map(|(log, y)| log - self.exact.log_potential(y))
            .collect();
        gaps.sort_by(f64::total_cmp);
        gaps.iter().map(|gap| (gap - gaps[gaps.len() / 2]).abs()).mean()
    }

    fn risk(&self, bridge: &Bridge, loss: Loss) -> Option<f64> {
        let laws = self.laws.as_ref()?;
        let (log_g, operator) = (
            bridge.plan().ok()?.log_potential(laws.target().points()).ok()?,
            Operator::new(laws, 1e-6),
        );
        let shift = log_normaliser(laws.target(), &log_g);
        Some(
            loss.risk(
                &operator,
                &operator.apply(log_g.iter().map(|log| log + shift).collect()).ok()?,
            ),
        )
    }
}

/// The geometric mean of one error over some draws. Off the data a polynomial can take any value, which would rule a plain mean.
pub fn typical(draws: &[Errors], error: usize) -> f64 {
    draws.iter().map(|errors| errors[error]).geometric_mean()
}

/// The points that a chart can show.
pub fn finite(points: impl Iterator<Item = (f64, f64)>) -> Vec<(f64, f64)> {
    points.filter(|point| point.1.is_finite() && point.1 > 0.0).collect()
}
