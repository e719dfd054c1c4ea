//! Where the points of a pass lie on its lattice.

use super::lattice::{Lattice, Window};
use crate::Result;
use crate::kernel::frame::MAX_GRID_DIM;
use crate::kernel::pass::{Backend, Pass, Request};
use crate::kernel::simd::{Dense, Layout};
use crate::numeric::{max, min, quantile};

/// Relative to the largest weight, a sum below this may owe too much to the exponential's floor.
pub(super) const SMALLEST_SUM: f64 = 1e-120;

/// At most this share of the sources count as strays for being this far, as a log, above all others.
const TOWERS: f64 = 0.005;
const TOWERING: f64 = 100.0;

/// One axis: ξ = (x − `query_middle`)·`query_stretch`, and η likewise, lie within ±`half`.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub query_middle: f64,
    pub query_stretch: f64,
    pub source_middle: f64,
    pub source_stretch: f64,
    pub half: f64,
}

impl Axis {
    /// Given the core and the extent of the queries and of the sources. The cores are laid on each
    /// other, since a plan moves them so, and its weights then span the fewest decades.
    pub fn new(sides: [[(f64, f64); 2]; 2], scale: f64) -> Self {
        // A core without any extent still needs a finite stretch.
        let width = |side: usize, least: f64| {
            let [core, extent] = sides[side].map(|(low, high)| high - low);
            core.max(extent / 8.0).max(least)
        };
        let widths = [width(0, 1e-9 / scale), width(1, 1e-9)];
        let stretches = widths.map(|own| (scale * widths[0] * widths[1]).sqrt() / own);
        let middles = sides.map(|[core, _]| core.0.midpoint(core.1));
        let place = |side: usize, x: f64| (x - middles[side]) * stretches[side];
        let low = place(0, sides[0][1].0).min(place(1, sides[1][1].0));
        let high = place(0, sides[0][1].1).max(place(1, sides[1][1].1));
        Self {
            query_middle: middles[0] + low.midpoint(high) / stretches[0],
            query_stretch: stretches[0],
            source_middle: middles[1] + low.midpoint(high) / stretches[1],
            source_stretch: stretches[1],
            half: ((high - low) / 2.0).max(1e-9) * (1.0 + 1e-6),
        }
    }

    pub fn place_query(&self, x: f64) -> f64 {
        (x - self.query_middle) * self.query_stretch
    }

    pub fn place_source(&self, y: f64) -> f64 {
        (y - self.source_middle) * self.source_stretch
    }
}

/// The sources' shares of the exponent, less the largest of those within the box.
pub(super) struct SourceTerms {
    /// −∞ for a source outside the box.
    pub inside: Vec<f64>,
    pub top: f64,
    /// Each query's results from the sources outside, if there are any.
    pub strays: Vec<f64>,
}

/// The plan of one pass.
pub(in crate::kernel) struct Grid {
    pub(super) axes: Vec<Axis>,
    pub(super) lattice: Lattice,
    /// `None` for draws.
    pub(super) window: Option<Window>,
}

impl Grid {
    /// The exponent is (this for the source) − |ξ − η|²/2 + [`Grid::query_term`].
    pub(super) fn source_terms(&self, pass: &Pass) -> Result<SourceTerms> {
        let (scale, mut outside) = (pass.scale(), Vec::new());
        let term = |(j, (source, bias)): (usize, (&[f64], &f64))| {
            let mut term = *bias;
            for (axis, &y) in self.axes.iter().zip(source) {
                let place = axis.place_source(y);
                if place.abs() > axis.half {
                    outside.push(j);
                    return f64::NEG_INFINITY;
                }
                term += scale * axis.query_middle * (y - axis.source_middle) + place * place / 2.0;
            }
            term
        };
        let mut inside: Vec<f64> =
            pass.sources.unit.rows().zip(&pass.biases).enumerate().map(term).collect();
        // A few sources that tower over the rest would push most sums below the floor.
        if max(&inside) - min(&inside) > TOWERING {
            let limit = quantile(inside.clone(), 1.0 - TOWERS) + TOWERING;
            for (j, term) in inside
                .iter_mut()
                .enumerate()
                .filter(|(_, term)| limit.is_finite() && **term > limit)
            {
                *term = f64::NEG_INFINITY;
                outside.push(j);
            }
        }
        let top = max(&inside).max(-1e300);
        inside.iter_mut().for_each(|term| *term -= top);
        let strays = if outside.is_empty() { Vec::new() } else { over_some(pass, &outside)? };
        Ok(SourceTerms { inside, top, strays })
    }

    pub(super) fn place(
        &self,
        point: &[f64],
        on_axis: impl Fn(&Axis, f64) -> f64,
    ) -> [f64; MAX_GRID_DIM] {
        std::array::from_fn(|k| self.axes.get(k).map_or(0.0, |axis| on_axis(axis, point[k])))
    }

    pub(super) fn holds(&self, place: &[f64; MAX_GRID_DIM]) -> bool {
        self.axes.iter().zip(place).all(|(axis, place)| place.abs() <= axis.half)
    }

    pub(super) fn query_term(&self, scale: f64, query: &[f64]) -> f64 {
        let on_axis = |(axis, &x): (&Axis, &f64)| {
            scale * x * axis.source_middle + axis.place_query(x).powi(2) / 2.0
        };
        self.axes.iter().zip(query).map(on_axis).sum()
    }
}

/// The results of a pass over some of its sources.
fn over_some(pass: &Pass, rows: &[usize]) -> Result<Vec<f64>> {
    let mut output = pass.blank_output();
    pass.over(rows, |some| Dense(&Layout::in_order(rows.len())).fill(&some, &mut output))?;
    if let Request::Draws(_) = pass.request {
        output.iter_mut().skip(1).step_by(2).for_each(|draw| *draw = rows[*draw as usize] as f64);
    }
    Ok(output)
}
