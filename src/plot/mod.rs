//! Pictures, as SVG.

mod chart;
mod key;
mod picture;
mod projection;
mod scene;
mod style;
mod transitions;

// The examples draw their error curves with these, which are no part of the interface.
#[doc(hidden)]
pub use chart::{Axis, Chart, Series, charts};
pub use picture::Picture;
pub(crate) use style::stacked;
pub use transitions::transitions;

#[doc(hidden)]
pub use crate::numeric::brief;
