//! One law for the fitted points, and another for new starts.

use std::collections::HashSet;

use super::ends::EndLaw;
use super::streams::Streams;
use crate::numeric::mix;
use crate::{Points, Result};

/// The points of a cloud, to the digits of an `f32`: a copy in single precision is the same point.
pub(crate) struct FittedPoints(HashSet<u64>);

impl FittedPoints {
    pub fn of(points: &Points) -> Self {
        Self(points.rows().map(key).collect())
    }

    /// The rows of those of some `points` that are not among them.
    pub fn new_rows(&self, points: &Points) -> Vec<usize> {
        (0..points.len()).filter(|&row| !self.0.contains(&key(points.row(row)))).collect()
    }
}

fn key(point: &[f64]) -> u64 {
    let single = |x: f64| Some(f64::from(x as f32)).filter(|it| it.is_normal()).unwrap_or(x);
    // Adding zero turns −0 into 0.
    point.iter().map(|&x| (single(x) + 0.0).to_bits()).fold(0, mix)
}

/// The laws of one batch of paths, whose rows stay in their order all the way.
pub(crate) struct ByStart<'a> {
    pub fitted: &'a dyn EndLaw,
    pub learned: &'a dyn EndLaw,
    pub new_rows: Vec<usize>,
}

/// The `learned` results in the `new_rows`, and in any others those that `fitted` gives.
pub(crate) fn merged(
    new_rows: &[usize],
    learned: Points,
    fitted: impl FnOnce() -> Result<Points>,
) -> Result<Points> {
    if new_rows.len() == learned.len() {
        return Ok(learned);
    }
    let (mut all, dim) = (fitted()?, learned.dim());
    for &row in new_rows {
        all.values_mut()[row * dim..][..dim].copy_from_slice(learned.row(row));
    }
    Ok(all)
}

impl EndLaw for ByStart<'_> {
    /// Each path uses up the one number that a plan's draw takes, whatever else is in its batch.
    fn draw(
        &self,
        points: &Points,
        remaining: f64,
        streams: &mut Streams,
    ) -> Result<(Points, Vec<usize>)> {
        let mut own = streams.clone();
        let learned = self.learned.draw(points, remaining, &mut streams.fork())?.0;
        Ok((
            merged(&self.new_rows, learned, || {
                Ok(self.fitted.draw(points, remaining, &mut own)?.0)
            })?,
            Vec::new(),
        ))
    }

    fn mean(&self, points: &Points, remaining: f64, origin: &[f64]) -> Result<Points> {
        let learned = self.learned.mean(points, remaining, origin)?;
        merged(&self.new_rows, learned, || self.fitted.mean(points, remaining, origin))
    }

    /// As the drift is, it is the plan's.
    fn log_h(&self, points: &Points, remaining: f64) -> Result<Vec<f64>> {
        self.fitted.log_h(points, remaining)
    }
}
