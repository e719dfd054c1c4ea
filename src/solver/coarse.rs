//! The problem between landmarks, as a start and a preconditioner for the problem between points.

use super::guess::GaussianGuess;
use crate::kernel::Kernel;
use crate::numeric::{add_scaled, difference};
use crate::operator::{Operator, Transform};
use crate::{Problem, Result};

/// The fewest landmarks that repay their cost, and the most whose matrix is factorised in milliseconds.
const LANDMARKS: (usize, usize) = (32, 1024);
/// Each landmark stands for at least this many points, on average, or their problem would cost as much as the whole.
const POINTS_EACH: usize = 4;
/// As a share of ε, the blur at which more landmarks gain nothing.
const SHARP: f64 = 0.03;
/// Landmarks resolve a kernel whose variance is this share of their blur.
const RESOLVED: f64 = 0.5;
/// Moving a point to its landmark changes its exponent with a far point by distance × √blur/ε.
/// Where outliers take that above this, landmarks mislead.
const ROUGHEST: f64 = 250.0;
/// Newton's step is taken at this many times the blur. Under a narrower kernel the landmarks of a
/// sparse tail lose touch with each other, and the step overshoots there. Above three dimensions, where
/// the blur is far larger, so wide a kernel would join clusters that exchange no mass.
const SMOOTH: (f64, f64) = (24.0, 6.0);
/// Above three dimensions landmarks save few passes, and do not repay any of fewer nanoseconds than this.
const LEAST_PASS: f64 = 1e5;
/// Finding landmarks takes about this many nanoseconds for each coordinate, and may take a few passes.
const COST_EACH: f64 = 2.0;

pub(super) struct Coarse<'a> {
    pub whole: &'a Operator<'a>,
    pub problem: Problem,
    /// The variance that the landmarks lose, along one axis.
    blur: f64,
    /// Sums over the source's landmarks, at the whole target.
    pub interpolation: Kernel,
}

impl<'a> Coarse<'a> {
    /// With as many landmarks as cost about one application of the operator, unless those are too few
    /// or too rough.
    pub fn new(whole: &'a Operator<'a>) -> Option<Self> {
        let (problem, epsilon) = (whole.problem(), whole.problem().epsilon());
        let (cost, [source_radius, target_radius]) = (whole.forward.cost(epsilon), whole.radii());
        // Solving between k landmarks takes about k³/3 nanoseconds.
        let affordable = (3.0 * cost).cbrt() as usize;
        let fewest = problem.source().points().len().min(problem.target().points().len());
        let most = affordable.min(fewest / POINTS_EACH).min(LANDMARKS.1);
        let coordinates = (whole.log_a.len() + whole.log_b.len()) * problem.dim();
        if most < LANDMARKS.0
            || (problem.dim() > 3 && cost < LEAST_PASS)
            || COST_EACH * coordinates as f64 > cost
        {
            return None;
        }
        let enough = SHARP * epsilon;
        let (source, target) = rayon::join(
            || problem.source().landmarks(most, enough),
            || problem.target().landmarks(most, enough),
        );
        let roughness =
            (source_radius * target.blur.sqrt()).max(target_radius * source.blur.sqrt());
        (roughness <= ROUGHEST * epsilon).then(|| Self {
            whole,
            blur: source.blur.sqrt() * target.blur.sqrt(),
            interpolation: whole.backward_over(source.cloud.points()),
            problem: problem.between(source.cloud, target.cloud),
        })
    }

    pub fn resolves(&self, variance: f64) -> bool {
        variance >= RESOLVED * self.blur
    }

    /// Whether its corrections lead to the fixed point sooner than a truncated plan's.
    pub fn is_best_guide(&self, variance: f64) -> bool {
        variance >= self.blur
    }

    /// The variance at which to solve between the landmarks, for a guess at `variance`.
    pub fn resolved(&self, variance: f64) -> f64 {
        if self.resolves(variance) { variance } else { self.blur }
    }

    /// The variance of Newton's step.
    pub fn smooth(&self) -> f64 {
        self.problem
            .epsilon()
            .max(self.blur * if self.problem.dim() <= 3 { SMOOTH.0 } else { SMOOTH.1 })
    }

    /// A tenth of the error that the blur leaves anyway.
    pub fn tolerance(&self, variance: f64) -> f64 {
        (0.03 * self.blur / variance).max(3.0 * self.whole.compute.accuracy)
    }

    pub fn operator(&self) -> Operator<'_> {
        Operator::new(&self.problem, self.whole.compute.accuracy)
    }

    /// The log wᵢ of C = Σ wᵢ q(Xᵢ, ·) over the landmarks, and that C on the whole target.
    pub fn extend(&self, solved: &Transform, variance: f64) -> Result<(Vec<f64>, Vec<f64>)> {
        let log_w = difference(&self.problem.source().log_weights(), &solved.log_d_clipped);
        self.interpolation.log_sums(&log_w, variance).map(|log_c| (log_w, log_c))
    }

    /// `variance` times log g on the whole target, up to a constant, from the fixed point at `resolved`.
    pub fn guess(&self, solved: &Transform, resolved: f64, variance: f64) -> Result<Vec<f64>> {
        let problem = self.whole.problem();
        let factor = resolved * problem.relaxation().target;
        let mut guess = self.extend(solved, resolved)?.1;
        guess.iter_mut().for_each(|log| *log *= factor);
        if self.blur > variance / 2.0 {
            // What the landmarks lose is taken to be what it would be between Gaussians.
            let (target, small) = (problem.target().points(), &self.problem);
            let is_curved = GaussianGuess::is_curvature_affordable(problem);
            let (exact, blurred) = rayon::join(
                || GaussianGuess::with(problem, variance, is_curved).values(target),
                || GaussianGuess::with(small, resolved, is_curved).values(target),
            );
            add_scaled(&mut guess, 1.0, &difference(&exact, &blurred));
        }
        Ok(guess)
    }
}
