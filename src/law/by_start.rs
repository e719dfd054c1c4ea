//! One law for the fitted points, and another for new starts.

use super::ends::EndLaw;
use super::streams::Streams;
use crate::numeric::{dot, max_magnitude, softmax};
use crate::{Points, Result};

/// The points of a cloud. A copy of one to six digits, as a file may hold it, is the same point.
pub(crate) struct FittedPoints {
    points: Points,
    radius: f64,
    /// A direction whose entries sum to one, and each point's place along it with its row, in order.
    direction: Vec<f64>,
    order: Vec<(f64, usize)>,
}

impl FittedPoints {
    pub fn of(points: &Points) -> Self {
        let direction = softmax(&Vec::from_iter((0..points.dim()).map(|k| (k as f64).sin())));
        let mut order = Vec::from_iter(points.rows().map(|x| dot(x, &direction)).zip(0..));
        order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        Self { points: points.clone(), radius: points.radius(points.row(0)), direction, order }
    }

    fn holds(&self, point: &[f64]) -> bool {
        // Far from zero, six digits need not tell the points apart.
        let slack = (1e-5 * max_magnitude(point)).min(1e-4 * self.radius);
        let place = dot(point, &self.direction);
        let first = self.order.partition_point(|it| it.0 < place - slack);
        let mut near = self.order[first..].iter().take_while(|it| it.0 <= place + slack);
        near.any(|it| self.points.row(it.1).iter().zip(point).all(|(a, b)| (a - b).abs() <= slack))
    }

    /// The rows of those of some `points` that are not among them.
    pub fn new_rows(&self, points: &Points) -> Vec<usize> {
        (0..points.len()).filter(|&row| !self.holds(points.row(row))).collect()
    }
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
