//! Gaussian sums, and the only code that does them.
//!
//! For queries xᵢ, sources yⱼ, log-weights bⱼ and a variance v, the one operation is
//!
//! ```text
//! log Σⱼ exp(bⱼ − |xᵢ − yⱼ|²/2v)
//! ```
//!
//! optionally with the softmax-weighted mean of value columns, or with an index drawn from that
//! softmax. Memory is linear in the number of points, beyond buffers of a fixed size. The back ends
//! share one interface, and are chosen by a rule on the data, never by timing: dense sums on SIMD,
//! stored products for small wide clouds, masked sums, a grid in up to three dimensions, and CUDA.
//! Sums over the nodes of a box have a form of their own, in `separable.rs`, and so have small batches, in `table.rs`.

mod by_row;
mod choice;
#[doc(hidden)]
pub mod cuda;
mod device;
mod flow;
mod frame;
mod grid;
mod partition;
mod pass;
#[doc(hidden)]
pub mod real;
mod resident;
mod sampled;
mod separable;
mod side;
mod simd;
mod sources;
mod sums;
mod table;
#[cfg(test)]
mod tests;

pub(crate) use cuda::{DeviceMatrix, DeviceVector, ResidentMeans, ResidentSums, Workspace};
pub use device::{Compute, Device};
pub(crate) use flow::Flow;
pub use frame::Frame;
pub(crate) use sampled::SampledPlan;
pub(crate) use separable::{Separable, contracted};
pub(crate) use side::cached;
pub use sources::Sources;
pub use sums::Kernel;
pub(crate) use table::Table;
