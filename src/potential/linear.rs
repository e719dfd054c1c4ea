//! What the two Hermite classes have in common.

use faer::MatRef;
use rayon::prelude::*;

use super::Potential;
use crate::Points;
use crate::numeric::dot;
use crate::operator::LogInterval;

/// A class in which g(Yⱼ) depends on the coefficients c only through (Φc)ⱼ.
pub trait LinearClass: Sync {
    /// Φ: a row for each target point, and a column for each coefficient.
    fn design(&self) -> MatRef<'_, f64>;

    /// The potential with these coefficients, on the target.
    fn values(&self, coefficients: &[f64]) -> Values;

    /// The coefficients of the multiple of g that has Σ bⱼ/g(Yⱼ) = 1, if there is one.
    fn normalised(&self, coefficients: &[f64]) -> Option<Vec<f64>>;

    /// (s, t) such that the class's log g(Yⱼ) exceeds `log_g`ⱼ by about sⱼ(Φc)ⱼ − tⱼ, where they are close.
    fn linearised(&self, log_g: &[f64]) -> (Vec<f64>, Vec<f64>);

    /// The potential with these coefficients.
    fn potential(&self, coefficients: Vec<f64>) -> Potential;

    /// The bound on Σc².
    fn bound(&self) -> f64 {
        f64::INFINITY
    }

    /// Raises that bound to at least this.
    fn widen_ball(&mut self, _bound: f64) {}

    /// Where D is clipped to.
    fn d_interval(&self) -> LogInterval {
        LogInterval::ALL
    }
}

/// A member of a [`LinearClass`], on the target.
#[derive(Clone, Debug)]
pub struct Values {
    /// log g(Yⱼ).
    pub log_g: Vec<f64>,
    /// ∂ log g(Yⱼ)/∂(Φc)ⱼ, as it would be without clipping.
    pub slopes: Vec<f64>,
    /// Where g was clipped, so that the true slope is zero.
    pub clipped: Vec<bool>,
}

/// A row of `size` basis values for each point, and whatever `fill` returned for it.
pub(super) fn tabulate<T: Send>(
    points: &Points,
    size: usize,
    fill: impl Fn(&[f64], &mut [f64]) -> T + Sync,
) -> (Points, Vec<T>) {
    let mut design = vec![0.0; points.len() * size];
    let rows = design.par_chunks_mut(size).zip(points.values().par_chunks(points.dim()));
    let returned = rows.map(|(row, point)| fill(point, row)).collect();
    (Points::computed(size, design), returned)
}

/// `evaluate` at each point, lending it a row of `size` numbers to fill.
pub(super) fn map_with_row(
    points: &Points,
    size: usize,
    evaluate: impl Fn(&[f64], &mut [f64]) -> f64 + Sync,
) -> Vec<f64> {
    let points = points.values().par_chunks(points.dim());
    points.map_init(|| vec![0.0; size], |row, point| evaluate(point, row)).collect()
}

/// Φc.
pub(super) fn combine(design: &Points, coefficients: &[f64]) -> Vec<f64> {
    design.rows().map(|row| dot(row, coefficients)).collect()
}
