//! The CUDA back end. The kernels are in kernels/, and are compiled when first needed.

mod compile;
#[cfg(all(test, target_os = "linux"))]
mod emulator;
mod flow;
mod gpu;
mod launch;
mod nvidia;
mod opening;
mod sources;
mod sums;
#[cfg(all(test, target_os = "linux"))]
mod tests;

pub(super) use flow::DeviceFlow;
pub(super) use sources::{DeviceSources, OnGpu};
pub(super) use sums::Copies;
