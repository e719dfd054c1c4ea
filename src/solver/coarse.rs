//! The problem between landmarks, as a start and a preconditioner for the problem between points.

use super::guess::GaussianGuess;
use crate::cloud::Landmarks;
use crate::kernel::Kernel;
use crate::numeric::{add_scaled, difference};
use crate::operator::{Marginal, Operator, Transform};
use crate::{Cloud, Problem, Result};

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
/// The points for each landmark of a thinned problem; and as a share of ε, the blur at which more gain nothing.
const THINNING: usize = 12;
const FINE: f64 = 0.005;
/// A thinned problem must settle how much mass goes between clusters, and which outliers meet, for
/// either takes the whole problem many passes.
const THINNED_GOAL: Marginal = Marginal { error: 5e-4, worst_ratio: 1.4 };
/// The most evaluations between few landmarks, and of a thinned problem.
const BUDGETS: (usize, usize) = (600, 80);
/// The nanoseconds of a pass for each point from which a thinned problem pays, and from which sampled plans do.
const DEAR: (f64, f64) = (300.0, 2000.0);

fn cost_each(whole: &Operator) -> f64 {
    2.0 * whole.forward.cost(whole.problem().epsilon())
        / (whole.log_a.len() + whole.log_b.len()) as f64
}

pub(super) struct Coarse<'a> {
    pub whole: &'a Operator<'a>,
    pub problem: Problem,
    pub is_thinned: bool,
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
        (roughness <= ROUGHEST * epsilon).then(|| Self::between(whole, source, target))
    }

    /// Whether passes are dear enough, and the points so many, that [`Coarse::thinned`] pays.
    pub fn suits_thinning(whole: &Operator) -> bool {
        whole.log_a.len().min(whole.log_b.len()) / THINNING > LANDMARKS.1
            && !whole.forward.is_on_gpu(whole.problem().epsilon())
            && cost_each(whole) >= DEAR.0
    }

    /// With a landmark for every few points: a far better start, but too large for Newton's step.
    pub fn thinned(whole: &'a Operator<'a>) -> Self {
        let epsilon = whole.problem().epsilon();
        let landmarks =
            |cloud: &Cloud| cloud.landmarks(cloud.points().len() / THINNING, FINE * epsilon);
        let (source, target) = rayon::join(
            || landmarks(whole.problem().source()),
            || landmarks(whole.problem().target()),
        );
        Self { is_thinned: true, ..Self::between(whole, source, target) }
    }

    fn between(whole: &'a Operator<'a>, source: Landmarks, target: Landmarks) -> Self {
        Self {
            whole,
            is_thinned: false,
            blur: source.blur.sqrt() * target.blur.sqrt(),
            interpolation: whole.backward_over(source.cloud.points()),
            problem: whole.problem().between(source.cloud, target.cloud),
        }
    }

    pub fn resolves(&self, variance: f64) -> bool {
        variance >= RESOLVED * self.blur
    }

    /// Whether its corrections lead to the fixed point sooner than a sampled plan's.
    pub fn is_best_guide(&self, variance: f64) -> bool {
        variance >= self.blur && cost_each(self.whole) < DEAR.1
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

    /// How well to solve it on the way to the `whole` goal, and in how many evaluations at most. For few
    /// landmarks that is a tenth of the error that the blur leaves anyway.
    pub fn goal(&self, variance: f64, whole: Marginal) -> (Marginal, usize) {
        let (goal, budget) = match self.is_thinned {
            true => (THINNED_GOAL, BUDGETS.1),
            false => (Marginal { error: 0.03 * self.blur / variance, ..whole }, BUDGETS.0),
        };
        (Marginal { error: goal.error.max(4.0 * self.accuracy()), ..goal }, budget)
    }

    /// Landmarks are too rough to gain by more than the usual.
    fn accuracy(&self) -> f64 {
        self.whole.compute.accuracy.max(THINNED_GOAL.error / 5.0)
    }

    pub fn operator(&self) -> Operator<'_> {
        Operator::new(&self.problem, self.accuracy())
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
