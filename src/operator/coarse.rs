//! The problem between landmarks, as a start and a preconditioner for the problem between points.
//!
//! Newton's step is (I − QP)⁻¹s = s + Q(I − PQ)⁻¹Ps, where s is Sinkhorn's step, and P and Q are the
//! softmaxes of the sums for D and for C. Only smooth functions survive P and Q, so the second term
//! needs no more than landmarks in place of the source, and a small matrix in place of PQ.

use std::cell::OnceCell;

use faer::linalg::solvers::{PartialPivLu, Solve};
use faer::{ColRef, Mat};

use super::annealing::anneal;
use super::{GaussianGuess, Image, Operator, divided};
use crate::kernel::Kernel;
use crate::numeric::{add_scaled, zip_with};
use crate::{Points, Problem};

/// The fewest landmarks that repay their cost, and the most.
const LANDMARKS: (usize, usize) = (32, 1024);
/// Each landmark stands for at least this many points, on average.
const POINTS_EACH: usize = 4;
/// As a share of ε, the blur at which more landmarks gain nothing.
const SHARP: f64 = 0.03;
/// Landmarks resolve a kernel whose variance is this share of their blur.
const RESOLVED: f64 = 0.5;
/// Moving a point to its landmark changes its exponent with a far point by distance × √blur/ε.
/// Where outliers take that above this, landmarks mislead.
const ROUGHEST: f64 = 100.0;
/// Newton's step is taken at this many times the blur. Under a narrower kernel the landmarks of a
/// sparse tail lose touch with each other, and the step overshoots there.
const SMOOTH: f64 = 24.0;
/// The least eigenvalue of I − PQ, which bounds the step between clusters that exchange no mass.
const RIDGE: f64 = 0.005;
/// A point whose weight is off by more than this factor is left to Sinkhorn's step.
const LARGEST_EXCESS: f64 = 30.0;
/// Iterations between the landmarks.
const BUDGET: usize = 300;

pub(super) struct Coarse<'a> {
    whole: &'a Operator<'a>,
    problem: Problem,
    /// The variance that the landmarks lose, along one axis.
    blur: f64,
    /// Sums over the source's landmarks, at the whole target.
    interpolation: Kernel,
    newton: OnceCell<Newton>,
}

/// The fixed point between the landmarks, at one variance.
struct Solution {
    image: Image,
    /// C = Σ wᵢ q(Xᵢ, ·), over the landmarks.
    log_w: Vec<f64>,
    /// On the whole target.
    log_c: Vec<f64>,
}

/// Q(I − PQ)⁻¹P.
struct Newton {
    variance: f64,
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
        let (problem, epsilon) = (whole.problem, whole.problem.epsilon());
        // Solving between k landmarks takes about k³/3 nanoseconds.
        let affordable = (3.0 * whole.forward.cost(epsilon)).cbrt() as usize;
        let fewest = problem.source().points().len().min(problem.target().points().len());
        let most = affordable.min(fewest / POINTS_EACH).min(LANDMARKS.1);
        if most < LANDMARKS.0 {
            return None;
        }
        let enough = SHARP * epsilon;
        let (source, target) = rayon::join(
            || problem.source().landmarks(most, enough),
            || problem.target().landmarks(most, enough),
        );
        let roughness = (problem.source().radius() * target.blur.sqrt())
            .max(problem.target().radius() * source.blur.sqrt());
        (roughness <= ROUGHEST * epsilon).then(|| Self {
            whole,
            blur: source.blur.sqrt() * target.blur.sqrt(),
            interpolation: whole.backward.over(source.cloud.points()),
            problem: problem.between(source.cloud, target.cloud),
            newton: OnceCell::new(),
        })
    }

    pub fn resolves(&self, variance: f64) -> bool {
        variance >= RESOLVED * self.blur
    }

    /// Whether its corrections lead to the fixed point sooner than a sparse plan's.
    pub fn is_best_guide(&self, variance: f64) -> bool {
        variance >= self.blur
    }

    fn operator(&self) -> Operator<'_> {
        Operator::new(&self.problem, self.whole.compute.accuracy)
    }

    fn solve(&self, small: &Operator, variance: f64) -> Solution {
        // A tenth of the error that the blur leaves anyway.
        let tolerance = (0.03 * self.blur / variance).max(3.0 * small.compute.accuracy);
        let image = anneal(small, variance, tolerance, BUDGET, &|_, _| {}).image;
        let log_w = divided(&small.log_a, &image.log_d_clipped);
        Solution { log_c: self.interpolation.log_sums(&log_w, variance), log_w, image }
    }

    /// The variance times log g on the whole target, up to a constant.
    pub fn guess(&self, variance: f64) -> Vec<f64> {
        let problem = self.whole.problem;
        let resolved = if self.resolves(variance) { variance } else { self.blur };
        let factor = resolved * problem.relaxation().target;
        let mut guess = self.solve(&self.operator(), resolved).log_c;
        guess.iter_mut().for_each(|log| *log *= factor);
        if self.blur > variance / 2.0 {
            // What the landmarks lose is taken to be what it would be between Gaussians.
            let (target, small) = (problem.target().points(), &self.problem);
            let (exact, blurred) = rayon::join(
                || GaussianGuess::new(problem, variance).values(target),
                || GaussianGuess::new(small, resolved).values(target),
            );
            add_scaled(&mut guess, 1.0, &divided(&exact, &blurred));
        }
        guess
    }

    fn newton(&self) -> Newton {
        let (small, relaxation) = (self.operator(), self.problem.relaxation());
        let variance = self.problem.epsilon().max(SMOOTH * self.blur);
        let Solution { image, log_w, log_c } = self.solve(&small, variance);
        let count = log_w.len();
        let identity = (0..count * count).map(|k| f64::from(k % (count + 1) == 0)).collect();
        let (_, q) = small.backward.means(&log_w, variance, &Points::computed(count, identity));
        let (_, pq) = small.forward.means(&divided(&small.log_b, &image.log_g), variance, &q);

        let wanted = self.whole.problem.target().tilted_weights(&log_c, 1.0 - relaxation.target);
        let log_v = zip_with(&wanted, &log_c, |weight, c| weight.ln() - c);
        let masses = self.problem.fitted_source_weights(&image.log_d);
        let log_d = zip_with(&masses, &log_w, |mass, w| mass.ln() - w);
        let restriction = self.whole.forward.at(self.problem.source().points());
        let misfits = divided(&restriction.log_sums(&log_v, variance), &log_d);

        // A landmark whose D the whole target does not bear out is damped by as much.
        let contraction = (relaxation.source * relaxation.target).min(1.0 - RIDGE);
        let system = Mat::from_fn(count, count, |a, b| {
            f64::from(a == b) * (1.0 + misfits[a].abs()) - contraction * pq.row(a)[b]
        });
        let gain = relaxation.target * contraction;
        Newton {
            variance,
            log_w,
            log_v,
            restriction,
            gains: misfits
                .iter()
                .map(|misfit| gain * misfit.min(LARGEST_EXCESS.ln()).exp())
                .collect(),
            wanted,
            system: system.partial_piv_lu(),
        }
    }

    /// Q(I − PQ)⁻¹P·(`excess`/weights). On smooth functions I − PQ is proportional to the variance.
    pub fn correction(&self, excess: &[f64], variance: f64) -> Vec<f64> {
        let newton = self.newton.get_or_init(|| self.newton());
        let relative = zip_with(excess, &newton.wanted, |excess, weight| {
            (excess / weight.max(f64::MIN_POSITIVE)).clamp(-LARGEST_EXCESS, LARGEST_EXCESS)
        });
        let relative = Points::computed(1, relative);
        let (_, means) = newton.restriction.means(&newton.log_v, newton.variance, &relative);
        let scale = newton.variance / variance;
        let restricted = zip_with(means.values(), &newton.gains, |mean, gain| scale * gain * mean);
        let solved = newton.system.solve(ColRef::from_slice(&restricted));
        let solved = Points::computed(1, solved.iter().copied().collect());
        self.interpolation.means(&newton.log_w, newton.variance, &solved).1.into_values()
    }
}
