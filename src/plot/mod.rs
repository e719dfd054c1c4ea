//! Pictures, as SVG.

mod chart;
mod picture;
mod projection;
mod scene;
mod style;

// The examples draw their error curves with these, which are no part of the interface.
#[doc(hidden)]
pub use crate::numeric::brief;
#[doc(hidden)]
pub use chart::{Axis, Chart, Series, charts};
pub use picture::Picture;
