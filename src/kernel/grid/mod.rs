//! Sums in time linear in the points, in up to three dimensions.
//!
//! On each axis, both clouds are shifted and stretched, keeping x·y, until their cores fill the same
//! interval and the kernel has unit variance. A lattice on that box then carries the sums, because
//! the kernel acts on it one axis at a time. Every term on the way is positive, so the error of
//! each output is relative, however many decades the weights span. The few sources that lie outside
//! the box have a dense sum of their own.

mod draws;
mod geometry;
mod lattice;
mod plan;
mod stencil;
mod sums;

pub(super) use geometry::Grid;
