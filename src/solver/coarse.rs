//! The problem between landmarks, as a start and a preconditioner for the problem between points.
//!
//! Newton's step is (I − QP)⁻¹s = s + Q(I − PQ)⁻¹Ps, where s is Sinkhorn's step, and P and Q are the
//! softmaxes of the sums for D and for C. Only smooth functions survive P and Q, so the second term
//! needs no more than landmarks in place of the source, and a small matrix in place of PQ.

use faer::linalg::solvers::{PartialPivLu, Solve};
use faer::{ColRef, Mat};

use super::guess::GaussianGuess;
use crate::kernel::Kernel;
use crate::numeric::{add_scaled, difference, zip_with};
use crate::operator::{Operator, Transform};
use crate::{Points, Problem, Result};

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
/// The least eigenvalue of I − PQ, which bounds the step between clusters that exchange no mass.
const RIDGE: f64 = 0.005;
/// A point whose weight is off by more than this factor is left to Sinkhorn's step.
const LARGEST_EXCESS: f64 = 30.0;
/// Above three dimensions landmarks save few passes, and do not repay any of fewer nanoseconds than this.
const LEAST_PASS: f64 = 1e5;
/// Finding landmarks takes about this many nanoseconds for each coordinate, and may take a few passes.
const COST_EACH: f64 = 2.0;

pub(super) struct Coarse<'a> {
    whole: &'a Operator<'a>,
    problem: Problem,
    /// The variance that the landmarks lose, along one axis.
    blur: f64,
    /// Sums over the source's landmarks, at the whole target.
    interpolation: Kernel,
}

/// Q(I − PQ)⁻¹P.
pub(super) struct Newton {
    /// The log-weights of Q and of P.
    log_w: Vec<f64>,
    log_v: Vec<f64>,
    /// Sums over the whole target, at the source's landmarks.
    restriction: Kernel,
    /// A factor for each landmark, so that P is the exact transpose of Q; times the powers τ.
    gains: Vec<f64>,
    wanted: Vec<f64>,
    system: PartialPivLu<f64>,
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
    fn extend(&self, solved: &Transform, variance: f64) -> Result<(Vec<f64>, Vec<f64>)> {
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

    /// From the fixed point at [`Coarse::smooth`].
    pub fn newton(&self, transform: &Transform) -> Result<Newton> {
        let (small, relaxation, variance) =
            (self.operator(), self.problem.relaxation(), self.smooth());
        let (log_w, log_c) = self.extend(transform, variance)?;
        let count = log_w.len();
        let identity = (0..count * count).map(|k| f64::from(k % (count + 1) == 0)).collect();
        let (_, q) =
            small.backward().means(&log_w, variance, &Points::computed(count, identity))?;
        let (_, pq) =
            small.forward.means(&difference(&small.log_b, &transform.log_g), variance, &q)?;

        let wanted = self.whole.problem().target().tilted_weights(&log_c, 1.0 - relaxation.target);
        let log_v = zip_with(&wanted, &log_c, |weight, c| weight.ln() - c);
        let masses = self.problem.fitted_source_weights(&transform.log_d);
        let log_d = zip_with(&masses, &log_w, |mass, w| mass.ln() - w);
        let restriction = self.whole.forward_at(self.problem.source().points());
        let misfits = difference(&restriction.log_sums(&log_v, variance)?, &log_d);

        // A landmark whose D the whole target does not bear out is damped by as much.
        let contraction = (relaxation.source * relaxation.target).min(1.0 - RIDGE);
        let system = Mat::from_fn(count, count, |a, b| {
            f64::from(a == b) * (1.0 + misfits[a].abs()) - contraction * pq.row(a)[b]
        });
        let gain = relaxation.target * contraction;
        Ok(Newton {
            log_w,
            log_v,
            restriction,
            gains: misfits
                .iter()
                .map(|misfit| gain * misfit.min(LARGEST_EXCESS.ln()).exp())
                .collect(),
            wanted,
            system: system.partial_piv_lu(),
        })
    }

    /// Q(I − PQ)⁻¹P·(`excess`/weights). On smooth functions I − PQ is proportional to the variance.
    pub fn correction(&self, newton: &Newton, excess: &[f64], variance: f64) -> Result<Vec<f64>> {
        let relative = zip_with(excess, &newton.wanted, |excess, weight| {
            (excess / weight.max(f64::MIN_POSITIVE)).clamp(-LARGEST_EXCESS, LARGEST_EXCESS)
        });
        let relative = Points::computed(1, relative);
        let (_, means) = newton.restriction.means(&newton.log_v, self.smooth(), &relative)?;
        let scale = self.smooth() / variance;
        let restricted = zip_with(means.values(), &newton.gains, |mean, gain| scale * gain * mean);
        let solved = newton.system.solve(ColRef::from_slice(&restricted));
        let solved = Points::computed(1, solved.iter().copied().collect());
        Ok(self.interpolation.means(&newton.log_w, self.smooth(), &solved)?.1.into_values())
    }
}
