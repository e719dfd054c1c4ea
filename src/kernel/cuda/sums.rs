//! One pass on the GPU.

use super::gpu::Gpu;
use super::program::Variant;
use super::sweep::{Arguments, Sweep};
use crate::Result;
use crate::kernel::pass::{Pass, Request};

/// A sweep over the points of `pass`, and the addresses of the orders of its queries and its sources.
/// The points stay on the device for as long as their sides live.
pub(super) fn prepare(
    gpu: &'static Gpu,
    variant: Variant,
    pass: &Pass,
    is_sorted: bool,
) -> Result<(Sweep, [u64; 2])> {
    let [queries, sources] = [pass.queries, pass.sources].map(|side| {
        let order = is_sorted.then(|| &side.partition().order[..]);
        side.on_device.get(gpu, &side.unit, order, variant.is_single)
    });
    let (queries, sources) = (queries?, sources?);
    let sizes = [pass.queries.unit.len(), pass.sources.unit.len(), pass.queries.unit.dim()];
    let mut sweep = Sweep::new(gpu, variant, sizes, pass.request)?;
    (sweep.arguments.queries, sweep.arguments.sources) = (queries[0], sources[0]);
    Ok((sweep, [queries[1], sources[1]]))
}

/// The arguments of a prepared sweep, at some scale.
pub(super) fn scaled(sweep: &Sweep, scale: f64) -> Arguments {
    // Only where all queries are at their centre can it be larger, and then any finite one serves.
    let scale = scale.min(if sweep.variant.is_single { 1e30 } else { 1e300 });
    Arguments { scale: sweep.arguments.scale * scale, ..sweep.arguments }
}

/// Writes each query's log-sum and what the request asks for. One precision serves all the queries.
pub(super) fn run(
    gpu: &'static Gpu,
    variant: Variant,
    pass: &Pass,
    output: &mut [f64],
) -> Result<()> {
    let (mut sweep, _) = prepare(gpu, variant, pass, false)?;
    sweep.set_biases(&pass.biases)?;
    let mut arguments = scaled(&sweep, pass.scale());
    let _extra = match pass.request {
        Request::Sums => None,
        Request::Means(values) => Some(
            gpu.upload_columns(values, None, variant.is_single)
                .inspect(|it| arguments.values = it.address())?,
        ),
        Request::Draws(uniforms) => {
            Some(gpu.upload(uniforms).inspect(|it| arguments.inputs = it.address())?)
        }
    };
    // SAFETY: each buffer was sized for this pass, and is freed only after the launches.
    unsafe { sweep.run(&arguments) }?;
    sweep.results.read(bytemuck::cast_slice_mut(output)).inspect_err(|_| output.fill(f64::NAN))
}
