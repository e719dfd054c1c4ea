//! Pictures, as SVG.

mod chart;
mod picture;
mod projection;
mod scene;
mod style;

pub use crate::numeric::brief;
pub use chart::{Axis, Chart, Series, charts};
pub use picture::Picture;
