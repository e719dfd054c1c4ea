//! The CUDA back end. The kernels are in kernels/, and are compiled when first needed.

mod compile;
pub(super) mod copies;
mod culling;
pub mod driver;
#[cfg(all(test, target_os = "linux"))]
#[path = "../../../kernels/host/emulator.rs"]
mod emulator;
mod flow;
mod gpu;
mod nvidia;
mod nvrtc;
mod opening;
pub mod program;
mod resident;
mod self_check;
mod semi_dual;
mod sources;
pub(super) mod spot_check;
mod sums;
mod sweep;
#[cfg(all(test, target_os = "linux"))]
mod tests;
mod workspace;

pub(super) use flow::DeviceFlow;
pub use opening::install;
pub(crate) use resident::{ResidentMeans, ResidentSums};
pub(super) use self_check::checked_variant;
pub(super) use sources::{DeviceSources, OnGpu};
pub(crate) use workspace::{DeviceMatrix, DeviceVector, Workspace};
