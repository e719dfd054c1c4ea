//! Sums whose weights and results stay on the GPU.

use super::choice::Choice;
use super::cuda::spot_check::{check_rows, exponents, tolerance};
use super::cuda::{ResidentMeans, ResidentSums, Workspace, checked_variant};
use super::pass::Request;
use super::sums::Kernel;
use crate::numeric::{dot, log_sum_exp, max};
use crate::{Points, Result};

/// Below this NM/(N + M) for each multiprocessor, sorting the points into blocks takes the CPU as long as a
/// fit takes the GPU.
const LEAST_SPARSE_SIZE: usize = 190;
/// If more of the terms than this count, hardly a tile is without one.
const MOST_SPARSE_SHARE: f64 = 0.3;
/// The queries and the sources from which that share is estimated.
const SAMPLE: [usize; 2] = [32, 256];

impl Kernel {
    /// Whether the sums at `variance` are for the GPU.
    pub(crate) fn is_on_gpu(&self, variance: f64) -> bool {
        matches!(self.pair.choose(&self.unweighted(variance, Request::Sums)).0, Choice::Gpu)
    }

    /// The result of a `job` on the GPU; or `None` if that has failed, and the CPU may take over.
    pub(crate) fn attempt<T>(&self, job: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        self.pair.sources.on_device.attempt(|_| job())
    }

    /// Checks a few of the `log_sums` that the GPU has given for these weights, plus `constant`.
    pub(crate) fn check_log_sums(
        &self,
        (log_weights, variance): (&[f64], f64),
        log_sums: &[f64],
        constant: f64,
    ) -> Result<()> {
        let (pass, top) = self.pass(log_weights, variance, Request::Sums);
        check_rows(log_sums.len(), |row| {
            let (own, offset) = (
                log_sum_exp(&exponents(&pass, pass.queries.unit.row(row))),
                self.query_offsets[row] / variance,
            );
            let slack = tolerance(pass.accuracy, top.abs() + offset + own.abs() + pass.reach());
            (own + top - offset + constant - log_sums[row]).abs() <= slack
        })
    }

    /// Room for `count` vectors, each as long as either side. `None` as for [`Kernel::attempt`].
    pub(crate) fn workspace(&self, count: usize) -> Result<Option<Workspace>> {
        let longest = self.query_offsets.len().max(self.source_offsets.len());
        self.pair.sources.on_device.attempt(|gpu| Workspace::new(gpu, count, longest))
    }

    /// Whether sums with about these weights are large and sparse enough to leave tiles out.
    pub(crate) fn is_sparse(
        &self,
        space: &Workspace,
        log_weights: impl Fn(usize) -> f64,
        variance: f64,
    ) -> bool {
        let pass = self.unweighted(variance, Request::Sums);
        let (queries, sources) = (&pass.queries.unit, &pass.sources.unit);
        let some = |count: usize, most: usize| (0..count).step_by(count.div_ceil(most));
        let share = |i: usize| {
            let exponent = |j| {
                log_weights(j)
                    + self.source_offsets[j] / variance
                    + pass.scale() * dot(queries.row(i), sources.row(j))
            };
            let exponents: Vec<f64> = some(sources.len(), SAMPLE[1]).map(exponent).collect();
            let floor = max(&exponents) + pass.negligible().ln();
            exponents.iter().filter(|&&exponent| exponent > floor).count() as f64
                / exponents.len() as f64
        };
        pass.pairs()
            >= (LEAST_SPARSE_SIZE * space.multiprocessors() * (queries.len() + sources.len()))
                as f64
            && some(queries.len(), SAMPLE[0]).map(share).sum::<f64>()
                < MOST_SPARSE_SHARE * SAMPLE[0] as f64
    }

    /// For `variance` or any larger one.
    pub(crate) fn resident_sums(
        &self,
        space: &Workspace,
        variance: f64,
        is_sparse: bool,
    ) -> Result<ResidentSums<'_>> {
        let pass = self.unweighted(variance, Request::Sums);
        if is_sparse {
            rayon::join(|| pass.queries.partition(), || pass.sources.partition());
        }
        let variant =
            checked_variant(space.gpu, (pass.reach(), pass.accuracy), pass.queries.unit.dim(), 0)?;
        ResidentSums::new(
            space,
            variant,
            &pass,
            [&self.query_offsets, &self.source_offsets],
            is_sparse,
        )
    }

    pub(crate) fn resident_means(
        &self,
        space: &Workspace,
        log_weights: &[f64],
        variance: f64,
    ) -> Result<ResidentMeans<'_>> {
        let column = Points::computed(1, Vec::new());
        let (pass, _) = self.pass(log_weights, variance, Request::Means(&column));
        let variant =
            checked_variant(space.gpu, (pass.reach(), pass.accuracy), pass.queries.unit.dim(), 1)?;
        ResidentMeans::new(space, variant, &pass)
    }
}
