//! Sums under the plan between the fitted points.

use super::plan::Plan;
use crate::cloud::{Sparse, Sparsity};
use crate::law::EndLaw;
use crate::numeric::{add_scaled, difference, dot, squared_distance, zip_with};
use crate::{Error, Points, Result};

impl Plan {
    /// For each source point, the mean of `values`, which has a row for each target point, over
    /// where its paths end. With indicator columns these are its fates.
    pub fn pull(&self, values: &Points) -> Result<Points> {
        self.check_rows(values)?;
        let starts = self.problem().source().points();
        self.atoms(0.0, starts.len(), 3).means(starts, 1.0, values)
    }

    /// [`Plan::pull`] for any `starts`, to about three digits.
    pub(crate) fn rough_pull(&self, starts: &Points, values: &Points) -> Result<Points> {
        self.atoms(1e-3, starts.len(), 1).means(starts, 1.0, values)
    }

    /// Refuses values that do not have a row for each target point.
    pub(crate) fn check_rows(&self, values: &Points) -> Result<()> {
        match (values.len(), self.problem().target().points().len()) {
            (given, needed) if given == needed => Ok(()),
            (given, needed) => Err(Error::Input(format!(
                "there are {given} rows of values for {needed} points of positive weight"
            ))),
        }
    }

    /// [`Plan::pull`] under the plan with each column scaled by exp(`log_scales`), and the log of
    /// each row's mass in that plan, up to a constant.
    pub(crate) fn pull_scaled(
        &self,
        values: &Points,
        log_scales: &[f64],
    ) -> Result<(Points, Vec<f64>)> {
        let source = self.problem().source();
        let ends = self.atoms(0.0, source.points().len(), 3);
        let (kernel, epsilon) = ends.kernel(source.points(), 1.0);
        let scaled = zip_with(&ends.log_weights, log_scales, |weight, scale| weight + scale);
        let (log_sums, means) = kernel.means(&scaled, epsilon, values)?;
        let mut log_masses = zip_with(&source.log_weights(), &log_sums, |a, sum| a + sum);
        let is_scaled = scaled != ends.log_weights;
        let log_h = if is_scaled { self.log_h_at_source()? } else { &log_sums };
        add_scaled(&mut log_masses, -self.problem().relaxation().source, log_h);
        Ok((means, log_masses))
    }

    /// The means of [`Plan::pull_scaled`], for paths that are at `points` with the share `remaining` ahead.
    pub(crate) fn pull_at(
        &self,
        (points, remaining): (&Points, f64),
        values: &Points,
        log_scales: &[f64],
    ) -> Result<Points> {
        let mut ends = self.atoms(0.0, points.len(), 3);
        add_scaled(&mut ends.log_weights, 1.0, log_scales);
        ends.means(points, remaining, values)
    }

    /// Σ πᵢⱼ|Xᵢ − Yⱼ|², the coupling's mean squared distance, from one pass of sums that are right to `accuracy`.
    pub fn transport_cost(&self, accuracy: f64) -> Result<f64> {
        let (source, target) = (self.problem().source(), self.problem().target());
        let (centre, dim) = (target.mean(), self.problem().dim());
        let with_square =
            |y: &[f64]| difference(y, &centre).into_iter().chain([squared_distance(y, &centre)]);
        let moments =
            Points::computed(dim + 1, target.points().rows().flat_map(with_square).collect());
        let ends = self.atoms(accuracy, source.points().len(), 3);
        let (kernel, epsilon) = ends.kernel(source.points(), 1.0);
        let (log_sums, moments) = kernel.means(&ends.log_weights, epsilon, &moments)?;
        let cost = |(x, moments): (&[f64], &[f64])| {
            let x = difference(x, &centre);
            dot(&x, &x) - 2.0 * dot(&x, &moments[..dim]) + moments[dim]
        };
        let costs: Vec<f64> = source.points().rows().zip(moments.rows()).map(cost).collect();
        Ok(dot(&self.problem().fitted_source_weights(&log_sums), &costs).max(0.0))
    }

    /// For each source point, the likeliest ends of its paths under the plan of [`Plan::pull_scaled`], with
    /// their probabilities.
    pub(crate) fn likeliest_ends(&self, log_scales: &[f64], sparsity: Sparsity) -> Result<Sparse> {
        let starts = self.problem().source().points();
        let ends = self.atoms(0.0, starts.len(), 1);
        let (kernel, epsilon) = ends.kernel(starts, 1.0);
        kernel.largest_shares(
            &zip_with(&ends.log_weights, log_scales, |weight, scale| weight + scale),
            epsilon,
            sparsity,
        )
    }

    /// For each target point, the mean of `values`, which has a row for each source point, over
    /// where its paths began.
    pub fn push(&self, values: &Points) -> Result<Points> {
        self.reversed()?.pull(values)
    }

    /// The same coupling, from the target to the source. Its potential is D.
    pub fn reversed(&self) -> Result<Self> {
        self.reversed_to(0.0)
    }

    pub(super) fn reversed_to(&self, accuracy: f64) -> Result<Self> {
        Ok(Self::of_sums(self.interval.reversed(), &self.log_g, &self.log_d(accuracy)?))
    }

    /// The source marginal of the plan.
    pub(crate) fn start_weights(&self, accuracy: f64) -> Result<Vec<f64>> {
        match self.problem().relaxation().source {
            1.0 => Ok(self.problem().source().weights().to_vec()),
            _ => Ok(self.problem().fitted_source_weights(&self.log_d(accuracy)?)),
        }
    }

    /// log D at each point of the fitted source.
    pub(crate) fn log_d(&self, accuracy: f64) -> Result<Vec<f64>> {
        let log_peak = self.interval.brownian().diffusion().log_peak(self.problem().dim());
        let log_h =
            if accuracy == 0.0 { self.log_h_at_source()? } else { &self.log_h_to(accuracy)? };
        Ok(log_h.iter().map(|sum| sum + log_peak).collect())
    }

    /// log D less the kernel's constant, as exactly as the job's size allows. Most sums under the plan need it, so it is kept.
    pub(crate) fn log_h_at_source(&self) -> Result<&[f64]> {
        let kept = &self.kept.log_h_at_source;
        kept.get()
            .map_or_else(|| self.log_h_to(0.0).map(|found| kept.get_or_init(|| found)), Ok)
            .map(Vec::as_slice)
    }

    fn log_h_to(&self, accuracy: f64) -> Result<Vec<f64>> {
        let source = self.problem().source().points();
        self.atoms(accuracy, source.len(), 3).log_h(source, 1.0)
    }
}
