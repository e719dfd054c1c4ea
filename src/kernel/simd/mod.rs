//! The back ends on SIMD. They share their inner loops, and differ in which tiles of sources a panel of
//! queries meets.

mod block_sparse;
mod dense;
mod layout;
mod panel;
mod step;
mod sums;

pub(super) use block_sparse::{BlockSparse, SourceBlocks};
pub(super) use dense::{Dense, Products, Stored};
pub(super) use layout::Layout;
