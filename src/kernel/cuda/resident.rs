//! Sums from vectors on the device to vectors on the device, which allocate and copy nothing.
//!
//! They borrow the sides of their pass, which own the points on the device.

use std::marker::PhantomData;

use super::culling::Culling;
use super::gpu::{Buffer, launch, striding};
use super::program::Variant;
use super::sums::{prepare, scaled};
use super::sweep::{Arguments, Sweep};
use super::workspace::{DeviceVector, Workspace};
use crate::Result;
use crate::kernel::pass::Pass;
use crate::kernel::side::Side;

/// [`Kernel::log_sums`](crate::kernel::Kernel::log_sums).
pub(crate) struct ResidentSums<'a> {
    pub(super) sweep: Sweep,
    pub(super) culling: Option<Culling>,
    /// These are of the queries and of the sources.
    sides: [&'a Side; 2],
    orders: [u64; 2],
    offsets: [DeviceVector; 2],
    top: Buffer,
}

impl<'a> ResidentSums<'a> {
    /// For the variance of `pass` or any larger one. Sparse sums see both sides in blocks of near points.
    pub(in crate::kernel) fn new(
        space: &Workspace,
        variant: Variant,
        pass: &Pass<'a>,
        offsets: [&[f64]; 2],
        is_sparse: bool,
    ) -> Result<Self> {
        let (sweep, orders) = prepare(space.gpu, variant, pass, is_sparse)?;
        Ok(Self {
            culling: is_sparse.then(|| Culling::new(&sweep, pass.negligible())).transpose()?,
            sweep,
            sides: [pass.queries, pass.sources],
            orders,
            offsets: [space.upload(offsets[0])?, space.upload(offsets[1])?],
            top: space.gpu.allocate(8)?,
        })
    }

    /// The log-sums plus `constant`, for log-weights that are a combination of vectors.
    pub fn run(
        &self,
        space: &Workspace,
        log_weights: &[(f64, &DeviceVector)],
        variance: f64,
        constant: f64,
    ) -> Result<DeviceVector> {
        let logs =
            space.combination(&[log_weights, &[(1.0 / variance, &self.offsets[1])]].concat())?;
        let arguments = scaled(&self.sweep, self.sides[0].length * self.sides[1].length / variance);
        let ([queries, sources], top) =
            (self.sides.map(|side| side.unit.len()), self.top.address());
        let (logs, offsets) = (logs.address(sources), self.offsets[0].address(queries));
        let (is_single, tallies) =
            (usize::from(self.sweep.variant.is_single), space.tallies.address());
        // SAFETY: all the buffers are live, and sized for these sides.
        space.computed(queries, |out| unsafe {
            launch!(
                space.gpu,
                "to_biases",
                striding(sources),
                logs,
                self.orders[1],
                arguments.biases,
                sources,
                is_single,
                tallies,
                top
            )?;
            match &self.culling {
                Some(culling) => {
                    culling.run(&self.sweep, &arguments, [logs, self.orders[1], top])?
                }
                None => self.sweep.run(&arguments)?,
            }
            launch!(
                space.gpu,
                "restore",
                striding(queries),
                arguments.results,
                self.orders[0],
                top,
                offsets,
                variance,
                constant,
                out,
                queries
            )
        })
    }
}

/// The means of [`Kernel::means`](crate::kernel::Kernel::means), of one column, under fixed weights.
pub(crate) struct ResidentMeans<'a> {
    sweep: Sweep,
    arguments: Arguments,
    _values: Buffer,
    _sides: PhantomData<&'a Side>,
}

impl ResidentMeans<'_> {
    pub(in crate::kernel) fn new(space: &Workspace, variant: Variant, pass: &Pass) -> Result<Self> {
        let (mut sweep, _) = prepare(space.gpu, variant, pass, false)?;
        sweep.set_biases(&pass.biases)?;
        let values = space.gpu.allocate(pass.biases.len() * variant.real_size())?;
        let arguments = Arguments { values: values.address(), ..scaled(&sweep, pass.scale()) };
        Ok(Self { sweep, arguments, _values: values, _sides: PhantomData })
    }

    pub fn run(&self, space: &Workspace, values: &DeviceVector) -> Result<DeviceVector> {
        let Arguments { query_count, source_count, results, .. } = self.arguments;
        let (queries, sources) = (query_count as usize, source_count as usize);
        let is_single = usize::from(self.sweep.variant.is_single);
        // SAFETY: all the buffers are live, and sized for these sides. A mean is the second of two results.
        space.computed(queries, |out| unsafe {
            launch!(
                space.gpu,
                "transpose",
                striding(sources),
                values.address(sources),
                1usize,
                0u64,
                self.arguments.values,
                1usize,
                sources,
                is_single
            )?;
            self.sweep.run(&self.arguments)?;
            launch!(
                space.gpu,
                "transpose",
                striding(queries),
                results + 8,
                2usize,
                0u64,
                out,
                1usize,
                queries,
                0usize
            )
        })
    }
}
