//! What a caller may ask of a fit.

use std::sync::Arc;

use super::Training;
use crate::error::{check_count, check_range};
use crate::hermite::basis_size;
use crate::law::MAX_COMPONENTS;
use crate::operator::Loss;
use crate::potential::Class;
use crate::solver::FixedPointGoal;
use crate::{Bridge, Cancellation, Cloud, Device, Error, Problem, Result};

/// The highest degree of a Hermite class.
pub const MAX_DEGREE: usize = 1000;
/// The most coefficients of a Hermite class.
pub const MAX_COEFFICIENTS: usize = 5000;
/// The most entries in a class's table of target points by coefficients: 1 GB of them.
const MAX_TABLE: usize = 1 << 27;
/// The most coordinates for a Hermite class, whose whitening is cubic in them.
const MAX_HERMITE_DIMENSION: usize = 1000;
/// The most coefficients that the search for a degree tries.
const SEARCHED_COEFFICIENTS: usize = 2000;
/// The default marginal error of a class or a size that the caller chose.
const CHOSEN_CLASS_TOLERANCE: f64 = 0.01;
/// The range of log g − log g(`sinkhorn`) that labels allow. A range of r moves no probability by
/// more than r/4, from any start and in either direction.
const POINTWISE_RANGE: f64 = 0.02;
/// The marginal error, per share of the rarest label. Mending an error e moves e/2 of mass, so a
/// row of a table moves by a quarter of the 0.01 that is promised each time that mass passes it.
pub(crate) const LABEL_TOLERANCE: f64 = 0.005;

/// A degree as users give it: a number, or `cv`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Degree {
    /// This one.
    Given(usize),
    /// See [`FitOptions::degree_by_cv`].
    CrossValidated,
}

impl std::str::FromStr for Degree {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "cv" => Ok(Self::CrossValidated),
            _ => text.parse().map(Self::Given).map_err(|_| {
                Error::setting(
                    "degree",
                    format!("needs a whole number from 0, or cv, not {text:?}"),
                )
            }),
        }
    }
}

/// The settings of a fit. The defaults suit real data.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FitOptions {
    /// The class of potential.
    pub potential: Class,
    /// The marginal error to reach. By default it is 0.001, or 0.01 where the caller chose a degree
    /// or a class other than `sinkhorn`.
    pub tolerance: Option<f64>,
    /// With labels, the share of its cloud that the rarest has: see [`FitOptions::for_labels`].
    /// Unless a tolerance is given, the fit then goes on until its transition tables are right to 0.01.
    pub rarest_share: Option<f64>,
    /// The budget of the fixed point, and that of the risk's minimisation: by default 10,000 each.
    pub max_iterations: Option<usize>,
    /// By default, the lowest that meets the tolerance. With a given degree the best fit in the class
    /// is a success, and [`Report::meets_tolerance`](super::Report::meets_tolerance) tells how good.
    pub degree: Option<usize>,
    /// Whether to take the degree with the lowest held-out risk instead.
    pub degree_by_cv: bool,
    /// Cross-validate over this many folds. By default that is done only to choose a degree, over five.
    pub folds: Option<usize>,
    /// The loss whose risk is minimised.
    pub loss: Loss,
    /// The B of Gₙ(B). By default, one that the fixed point is known to satisfy.
    pub coefficient_bound: Option<f64>,
    /// c, a and c⁺ of the clipping (3.1): c·exp(−a|y|²) ≤ g(y) ≤ c⁺. By default, likewise.
    pub envelope: Option<[f64; 3]>,
    /// D₋ and D₊ of the clipping (2.5). By default, likewise.
    pub d_bounds: Option<[f64; 2]>,
    /// The network of `mlp` and its training. Its best fit is a success, as with a given degree.
    pub training: Option<Training>,
    /// The components of `mixture`. By default, the number whose risk on held-out points is lowest.
    pub components: Option<usize>,
    /// Where the sums run.
    pub device: Device,
    /// An earlier fit to similar clouds, whose potential the fixed point starts from. That changes the
    /// work, and the result only within the tolerance. A poor one may use up to half of the budget.
    pub start: Option<Arc<Bridge>>,
    /// Lets another thread stop the fit.
    pub cancellation: Cancellation,
}

impl FitOptions {
    /// The defaults, with the class given.
    pub fn with(potential: Class) -> Self {
        Self { potential, ..Self::default() }
    }

    /// These options, with a degree if one is given.
    pub fn at_degree(self, degree: Option<Degree>) -> Self {
        match degree {
            Some(Degree::Given(degree)) => {
                Self { degree: Some(degree), degree_by_cv: false, ..self }
            }
            Some(Degree::CrossValidated) => Self { degree: None, degree_by_cv: true, ..self },
            None => self,
        }
    }

    fn has_degree(&self) -> bool {
        self.degree.is_some() || self.degree_by_cv
    }

    /// The name of the first limit of Gₙ(B) that is given.
    fn given_limit(&self) -> Option<&'static str> {
        let limits = [
            ("coefficient-bound", self.coefficient_bound.is_some()),
            ("envelope", self.envelope.is_some()),
            ("d-bounds", self.d_bounds.is_some()),
        ];
        limits.into_iter().find(|limit| limit.1).map(|limit| limit.0)
    }

    /// These options, with the class and the loss that `auto` stands for.
    pub(crate) fn resolved(&self) -> Self {
        let potential = match self.potential {
            Class::Auto if self.given_limit().is_some() => Class::Hermite,
            Class::Auto if self.has_degree() => Class::LogHermite,
            Class::Auto => Class::Sinkhorn,
            named => named,
        };
        let loss = match (self.loss, potential) {
            (Loss::Auto, Class::LogHermite) => Loss::Dual,
            (Loss::Auto, _) => Loss::Log,
            (named, _) => named,
        };
        Self { potential, loss, ..self.clone() }
    }

    /// Whether they leave the class wholly to the fit.
    pub(crate) fn chooses_class(&self) -> bool {
        self.potential == Class::Auto && self.resolved().is_exact()
    }

    /// These options, for clouds that may have labels by input row.
    pub fn for_labels<'a>(
        &self,
        clouds: impl IntoIterator<Item = (&'a Cloud, Option<&'a [String]>)>,
    ) -> Self {
        let shares =
            clouds.into_iter().filter_map(|(cloud, labels)| Some(cloud.rarest_share(labels?)));
        Self { rarest_share: shares.reduce(f64::min), ..self.clone() }
    }

    /// Whether the result is the fixed point.
    fn is_exact(&self) -> bool {
        self.potential == Class::Sinkhorn
    }

    /// The marginal error that the class must reach, labels aside.
    pub(super) fn class_tolerance(&self) -> f64 {
        let usual = FixedPointGoal::default().tolerance;
        self.tolerance.unwrap_or(if self.is_exact() { usual } else { CHOSEN_CLASS_TOLERANCE })
    }

    /// How far the log g of a class whose degree is searched for may range about `sinkhorn`'s.
    pub(super) fn pointwise_limit(&self) -> f64 {
        match (self.rarest_share, self.tolerance) {
            (Some(_), None) => POINTWISE_RANGE,
            _ => f64::INFINITY,
        }
    }

    /// What the fixed point must reach, and what it aims at.
    pub(super) fn goal(&self) -> FixedPointGoal {
        let budget = self.max_iterations.unwrap_or(FixedPointGoal::default().budget);
        let tolerance = self.class_tolerance();
        // A class that was asked for needs its start to be well within the tolerance.
        let aim = if self.is_exact() { tolerance } else { tolerance / 10.0 };
        let has_given_size = self.has_degree() || self.potential == Class::Mlp;
        match self.rarest_share.filter(|_| self.tolerance.is_none() && !has_given_size) {
            Some(share) => {
                let aim = aim.min(LABEL_TOLERANCE * share);
                FixedPointGoal { tolerance: aim, aim, budget }
            }
            None => FixedPointGoal { tolerance, aim, budget },
        }
    }

    /// For options that are [resolved](Self::resolved).
    pub(super) fn check(&self, problem: &Problem) -> Result<()> {
        let goal = self.goal();
        check_range("tolerance", goal.tolerance, 1e-12..=1.0)?;
        check_count("max-iterations", goal.budget, 1_000_000_000)?;
        self.check_learned()?;
        self.device.check()?;
        match (self.potential, self.training) {
            (Class::Mlp, training) => training.unwrap_or_default().check(problem)?,
            (_, Some(_)) => {
                return Err(Error::setting(
                    "potential",
                    "only mlp has a width, depth, batch, learning rate and steps",
                ));
            }
            _ => {}
        }
        if self.loss == Loss::Dual && !matches!(self.potential, Class::LogHermite | Class::Sinkhorn)
        {
            let reason =
                format!("dual belongs to log-hermite and sinkhorn, not to {}", self.potential);
            return Err(Error::setting("loss", reason));
        }
        if !problem.is_balanced() && !self.is_exact() {
            return Err(Error::setting(
                "unbalanced",
                "works only with the sinkhorn potential, which takes no degree and no bound",
            ));
        }
        self.check_limits()?;
        if self.potential == Class::HermiteDensity {
            return Ok(());
        }
        let is_hermite = matches!(self.potential, Class::Hermite | Class::LogHermite);
        if is_hermite && problem.dim() > MAX_HERMITE_DIMENSION {
            let reason = format!(
                "the Hermite classes take at most {MAX_HERMITE_DIMENSION} coordinates; use sinkhorn"
            );
            return Err(Error::setting("potential", reason));
        }
        if self.has_degree() && !is_hermite {
            return Err(Error::setting("degree", format!("{} has no degree", self.potential)));
        }
        let Some(degree) = self.degree else { return Ok(()) };
        if self.degree_by_cv {
            return Err(Error::setting("degree", "is either given or cross-validated"));
        }
        let highest = highest_degree(problem, MAX_COEFFICIENTS);
        if degree > highest {
            let (points, dim) = (problem.target().points().len(), problem.dim());
            let reason = format!(
                "is at most {highest} for {points} points in {dim} dimensions, but is {degree}"
            );
            return Err(Error::setting("degree", reason));
        }
        Ok(())
    }

    /// Options for the quick fits by which a course is learned or tuned.
    pub(crate) fn rough(&self) -> Self {
        let (device, cancellation) = (self.device, self.cancellation.clone());
        Self {
            tolerance: Some(CHOSEN_CLASS_TOLERANCE),
            device,
            cancellation,
            ..Self::with(Class::Sinkhorn)
        }
    }

    /// The log g of the start on the problem's target. ε·log g hardly depends on ε, so it is scaled.
    pub(super) fn start_on(&self, problem: &Problem) -> Result<Option<Vec<f64>>> {
        let Some(start) = &self.start else { return Ok(None) };
        let (target, factor) =
            (problem.target().points(), start.problem().epsilon() / problem.epsilon());
        let reason = match (self.potential, &**start) {
            (Class::Mlp | Class::Mixture | Class::HermiteDensity, _) => {
                "does not suit mlp, mixture or hermite-density, which solve no fixed point"
            }
            (_, Bridge::Learned(_)) => {
                "cannot be a mixture or a Hermite density, which has no potential g"
            }
            _ if start.problem().dim() != problem.dim() => "was fitted in another dimension",
            (_, Bridge::Plan(start)) => {
                let log_g = match start.problem().target().points() == target {
                    true => Some(start.target_log_potential().to_vec()),
                    // A polynomial that overflows on these points is of no use, and is no fault.
                    false => match start.clone().on(self.device).log_potential(target) {
                        Err(Error::Input(_)) => None,
                        log_g => Some(log_g?),
                    },
                };
                let is_usable =
                    |log_g: &Vec<f64>| factor * crate::numeric::max_magnitude(log_g) < 1e12;
                return Ok(log_g
                    .filter(is_usable)
                    .map(|it| it.iter().map(|log| factor * log).collect()));
            }
        };
        Err(Error::setting("start", reason))
    }

    fn check_limits(&self) -> Result<()> {
        const POSITIVE: std::ops::RangeInclusive<f64> = 1e-300..=1e300;
        self.coefficient_bound
            .map(|bound| check_range("coefficient-bound", bound, POSITIVE))
            .transpose()?;
        if let Some([floor, decay, ceiling]) = self.envelope
            && !(POSITIVE.contains(&floor)
                && (floor..=1e300).contains(&ceiling)
                && (0.0..=1e100).contains(&decay))
        {
            return Err(Error::setting(
                "envelope",
                "needs finite numbers: a floor above 0, a decay from 0, and a ceiling from the floor",
            ));
        }
        if let Some([low, high]) = self.d_bounds
            && !(POSITIVE.contains(&low) && (low..=1e300).contains(&high))
        {
            return Err(Error::setting(
                "d-bounds",
                "needs two finite numbers above 0, the lower first",
            ));
        }
        match self.given_limit().filter(|_| self.potential != Class::Hermite) {
            Some(name) => {
                Err(Error::setting(name, format!("belongs to hermite, not to {}", self.potential)))
            }
            None => Ok(()),
        }
    }

    fn check_learned(&self) -> Result<()> {
        self.components
            .map(|count| check_count("components", count, MAX_COMPONENTS))
            .transpose()?;
        let is_learned = self.potential.is_learned();
        let (name, reason) = match self.potential {
            _ if is_learned && self.tolerance.is_some() => {
                ("tolerance", "bounds a marginal error, which a learned law does not have")
            }
            _ if is_learned && self.loss == Loss::Squared => {
                ("loss", "a learned law has a risk of its own")
            }
            _ if is_learned && self.folds.is_some() => {
                ("folds", "a learned law holds out points of its own")
            }
            Class::HermiteDensity if self.degree_by_cv => {
                ("degree", "hermite-density chooses it without folds; leave it out")
            }
            Class::Mixture if self.device == Device::Cuda => {
                ("device", "mixture runs on the CPU only")
            }
            class if class != Class::Mixture && self.components.is_some() => {
                ("components", "belongs to the mixture potential")
            }
            _ => return Ok(()),
        };
        Err(Error::setting(name, reason))
    }
}

/// The highest degree that the search may try.
pub(super) fn search_limit(problem: &Problem) -> usize {
    highest_degree(problem, SEARCHED_COEFFICIENTS)
}

fn highest_degree(problem: &Problem, coefficients: usize) -> usize {
    let most = coefficients.min(MAX_TABLE / problem.target().points().len());
    (1..=MAX_DEGREE).take_while(|&degree| basis_size(problem.dim(), degree) <= most).count()
}
