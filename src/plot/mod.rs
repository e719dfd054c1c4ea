//! Pictures, as SVG.

mod chart;
mod style;

pub use crate::numeric::brief;
pub use chart::{Axis, Chart, Series, charts};
