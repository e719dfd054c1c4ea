//! The semi-dual at one variance, as the descent sees it. Relaxing a marginal turns its mean into a soft maximum.

use crate::Result;
use crate::kernel::SampledPlan;
use crate::operator::{Marginal, Operator};

/// A weight below this leaves no trace in F, so its point just takes Sinkhorn's step.
pub(super) const WEIGHTLESS: f64 = 1e-200;
/// A point with this share of the average weight is light, and lost if its weight is off by that factor.
pub(super) const LIGHT: f64 = 1e-3;
pub(super) const LOST: f64 = 1e6;
/// If a step changes the log of a relaxed weight by more than this, secants go stale at once.
const STEADY_WEIGHTS: f64 = 0.1;

/// A potential, with all that a step from it needs.
pub(super) struct Iterate<P: SemiDual> {
    pub state: P::State,
    pub marginal: Marginal,
    /// ∇F: the wanted minus the fitted weights.
    pub gradient: P::Vector,
    /// Sinkhorn's step in log g, and its largest magnitude.
    pub sinkhorn: P::Vector,
    pub sinkhorn_reach: f64,
    /// Along the direction that led here.
    pub slope: f64,
    /// F cannot see such a point, but Sinkhorn's step mends it.
    pub has_lost_a_light_point: bool,
    pub plan: Option<SampledPlan>,
}

/// F, and the vectors over the target on which it works. Each method that returns a number makes a GPU wait.
pub(super) trait SemiDual: Sized {
    type Vector;
    /// A potential and its transforms.
    type State: Clone;

    fn operator(&self) -> &Operator<'_>;
    fn variance(&self) -> f64;
    fn log_g(state: &Self::State) -> &Self::Vector;

    /// Σ factor·vector.
    fn combination(&self, terms: &[(f64, &Self::Vector)]) -> Result<Self::Vector>;
    fn products(&self, pairs: &[[&Self::Vector; 2]]) -> Result<Vec<f64>>;
    /// Of F along a direction, and the direction's largest magnitude.
    fn slope_and_reach(&self, at: &Iterate<Self>, direction: &Self::Vector) -> Result<[f64; 2]>;

    /// `with_plan` asks for a plan too, which only the full kernel on the CPU gives.
    fn evaluate(
        &self,
        log_g: Self::Vector,
        direction: Option<&Self::Vector>,
        with_plan: bool,
    ) -> Result<Iterate<Self>>;

    /// `excess` times the diagonal that turns −∇F into Sinkhorn's step, plus a `correction`.
    fn precondition(
        &self,
        at: &Iterate<Self>,
        excess: &Self::Vector,
        correction: Option<Self::Vector>,
    ) -> Result<Self::Vector>;

    /// Gives weightless points Sinkhorn's step.
    fn move_weightless(&self, at: &Iterate<Self>, direction: &mut Self::Vector) -> Result<()>;

    /// For the change δ of log D and that of log g: the mean of exp(softness·δ) − 1 under the weights
    /// that the plan is to have, or for no softness the mean of δ.
    fn mean_changes(
        &self,
        from: &Self::State,
        to: &Self::State,
        softness: [f64; 2],
    ) -> Result<[f64; 2]>;

    /// F(to) − F(from).
    fn rise(&self, from: &Self::State, to: &Self::State) -> Result<f64> {
        let tau = self.operator().problem().relaxation();
        let softness = [1.0 - tau.source, 1.0 / tau.target - 1.0];
        let soft_mean = |(mean, softness): (f64, f64)| {
            if softness > 0.0 { mean.ln_1p() / softness } else { mean }
        };
        Ok(self.mean_changes(from, to, softness)?.into_iter().zip(softness).map(soft_mean).sum())
    }

    /// Whether relaxed weights move too fast for secants. Sinkhorn's step then contracts by τ.
    fn is_unsteady(&self, at: &Iterate<Self>) -> bool {
        let tau = self.operator().problem().relaxation();
        (1.0 / tau.source.min(tau.target) - 1.0) * at.marginal.worst_ratio.ln() > STEADY_WEIGHTS
    }

    /// About the most by which log g can differ between two points at the fixed point.
    fn widest_range(&self) -> f64 {
        self.operator().diameter().powi(2) / self.variance() - WEIGHTLESS.ln()
    }
}
