//! The fit in one class.

use super::findings::{Clipping, EffectivePoints};
use crate::bridge::Plan;
use crate::operator::Marginal;

pub(super) struct Candidate {
    pub plan: Plan,
    pub risk: f64,
    pub marginal: Marginal,
    pub effective_points: EffectivePoints,
    pub clipping: Option<Clipping>,
    pub iterations: usize,
    pub stopped_early: bool,
}
