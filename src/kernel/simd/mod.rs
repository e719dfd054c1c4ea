//! The back ends on SIMD. They share their inner loops, and differ in which tiles of sources a panel of
//! queries meets.

mod dense;
mod layout;
mod mask;
mod masked;
mod panel;
mod shares;
mod step;
mod sums;
mod terms;

pub(super) use dense::{Dense, Products, Stored};
pub(super) use layout::Layout;
pub(super) use mask::SourceTiles;
pub(super) use masked::Masked;
