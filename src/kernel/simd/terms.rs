//! What a panel of queries is given of the sources.

use crate::Points;

/// Sources, or value columns, that share a block of registers with a panel.
pub(super) const GROUP: usize = 2;
/// Sources whose terms stay in the first-level cache between their maximum and their sum.
pub(super) const TILE: usize = 64;

/// The sources' side of Σⱼ 2^(biasⱼ + scale·query·sourceⱼ), padded to whole tiles.
pub(super) struct Terms<'a, T> {
    pub dim: usize,
    /// The sources of each tile.
    pub counts: &'a [usize],
    /// By group, then coordinate.
    pub sources: &'a [[T; GROUP]],
    /// By tile, then group of columns, then source. Empty unless means are wanted.
    pub values: &'a [[T; GROUP]],
    pub columns: usize,
    /// By group.
    pub biases: &'a [[T; GROUP]],
    /// Unless it is empty, query·source for each source and [`WIDEST`](super::panel::WIDEST) queries, in place of `sources`.
    pub products: &'a [T],
    pub scale: f64,
    /// Without one, every tile takes part.
    pub view: Option<&'a View<'a>>,
    pub recentring: Option<Recentring<'a>>,
}

/// The tiles that may matter to the queries c + u. The log of one's sum is at most its ceiling + s·u·m + lift·|u|².
pub(super) struct View<'a> {
    pub centre: Vec<f64>,
    /// About the largest exponent at c.
    pub top: f64,
    pub lift: f64,
    /// Each with its ceiling.
    pub tiles: Vec<(usize, f64)>,
    /// m, for every tile.
    pub centres: &'a Points,
    /// The share of a sum that all the tiles that are passed over may have, and that one may.
    pub allowance: (f64, f64),
}

/// The exponents at a view's centre, less `top`, in place of the biases. Only they need an `f64`.
pub(super) struct Recentring<'a> {
    pub biases: &'a [[f64; GROUP]],
    pub sources: &'a [[f64; GROUP]],
    pub factors: Vec<f64>,
    pub top: f64,
}

impl<T> Terms<'_, T> {
    /// What is taken off every exponent.
    pub fn top(&self) -> f64 {
        self.recentring.as_ref().map_or(0.0, |it| it.top)
    }
}
