//! Sums in time linear in the points, in up to three dimensions.
//!
//! On each axis, both clouds are shifted and stretched, keeping x·y, until they fill the same
//! interval and the kernel has unit variance. A lattice on that box then carries the sums, because
//! the kernel acts on it one axis at a time. Every term on the way is positive, so the error of
//! each output is relative, however many decades the weights span. The few sources that lie outside
//! the box are added one by one.

mod draws;
mod lattice;
mod stencil;
mod sums;

use super::{Device, GPU_SPEEDUP, Kernel, Pass, Request};
use lattice::Lattice;
use sums::Window;

pub(super) const MAX_DIM: usize = 3;
/// The most numbers in one table: 32 MB of them.
const MAX_NODES: f64 = (1 << 22) as f64;
/// Relative to the largest weight, a sum below this may owe too much to the exponential's floor.
const SMALLEST_SUM: f64 = 1e-120;
/// A stray source's term above this, as a log, could overflow.
const LARGEST_LOG: f64 = 600.0;

/// One axis: ξ = (x′ − `query_middle`)·`query_stretch`, and η likewise, lie within ±`half`.
#[derive(Clone, Copy)]
struct Axis {
    query_middle: f64,
    query_stretch: f64,
    source_middle: f64,
    source_stretch: f64,
    half: f64,
}

impl Axis {
    fn place_query(&self, x: f64) -> f64 {
        (x - self.query_middle) * self.query_stretch
    }

    fn place_source(&self, y: f64) -> f64 {
        (y - self.source_middle) * self.source_stretch
    }
}

/// The sources' shares of the exponent, less the largest of those within the box.
struct SourceTerms {
    /// −∞ for a source outside the box.
    inside: Vec<f64>,
    top: f64,
    /// The sources outside, each with its term and its place.
    strays: Vec<(usize, f64, [f64; MAX_DIM])>,
}

/// The plan of one pass.
pub(super) struct Grid {
    axes: Vec<Axis>,
    lattice: Lattice,
    /// `None` for draws.
    window: Option<Window>,
    pub cost: f64,
}

impl Grid {
    /// The cheapest lattice that keeps the kernel's accuracy, if it beats the direct sums.
    pub fn plan(kernel: &Kernel, variance: f64, request: Request) -> Option<Self> {
        let (dim, device) = (kernel.queries.dim(), kernel.sources.compute.device);
        if dim > MAX_DIM || device == Device::Cuda {
            return None;
        }
        let (direct, grid) =
            (kernel.direct_cost(variance, request), Self::cheapest(kernel, variance, request)?);
        let gpu_wins = || grid.cost * GPU_SPEEDUP > direct && kernel.sources.device().is_some();
        (grid.cost < direct && !gpu_wins()).then_some(grid)
    }

    /// The cheapest lattice that keeps the kernel's accuracy.
    fn cheapest(kernel: &Kernel, variance: f64, request: Request) -> Option<Self> {
        let (sources, scale) = (&kernel.sources, kernel.sources.radius / variance);
        let axis = |(queries, own): (&(f64, f64), &(f64, f64))| {
            let own = (own.0 / sources.radius, own.1 / sources.radius);
            // An axis on which a cloud has no extent still needs a finite stretch.
            let query_half = ((queries.1 - queries.0) / 2.0).max(1e-9 / scale);
            let source_half = ((own.1 - own.0) / 2.0).max(1e-9);
            let half = (scale * query_half * source_half).sqrt();
            Axis {
                query_middle: queries.0.midpoint(queries.1),
                query_stretch: half / query_half,
                source_middle: own.0.midpoint(own.1),
                source_stretch: half / source_half,
                half: half * (1.0 + 1e-6),
            }
        };
        let axes: Vec<Axis> =
            kernel.frame.extents.iter().zip(&sources.frame.extents).map(axis).collect();
        let (queries, points) =
            (kernel.queries.len() as f64, (kernel.queries.len() + sources.unit.len()) as f64);
        let options: Vec<(f64, Lattice, Option<Window>)> = match request {
            Request::Draws(_) => draws::lattices(&axes)
                .map(|(lattice, per_draw)| (20.0 * points + per_draw * queries, lattice, None))
                .collect(),
            _ => sums::lattices(&axes, sources.compute.accuracy)
                .map(|(lattice, window)| {
                    (points * window.cost(axes.len(), request.width()), lattice, Some(window))
                })
                .collect(),
        };
        let columns = if let Request::Means(_) = request { request.width() as f64 } else { 1.0 };
        let strays = 2.5
            * columns
            * (sources.frame.strays as f64 * queries
                + kernel.frame.strays as f64 * (points - queries) / 2.0);
        let fitting = options
            .into_iter()
            .filter(|(_, lattice, _)| lattice.largest_table(columns) <= MAX_NODES);
        let priced = fitting.map(|(cost, lattice, window)| {
            (5e4 + strays + cost + columns * lattice.cost(), lattice, window)
        });
        let (cost, lattice, window) = priced.min_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(Self { axes, lattice, window, cost })
    }

    /// Each query's results, with NaN for the queries that need a direct sum.
    pub fn run(&self, pass: &Pass) -> Vec<f64> {
        match (pass.request, self.window) {
            (Request::Draws(levels), _) => self.draws(pass, levels),
            (_, Some(window)) => self.sums(pass, window),
            (_, None) => unreachable!("a plan for sums has a window"),
        }
    }

    /// The exponent is (this for the source) − |ξ − η|²/2 + [`Grid::query_term`].
    fn source_terms(&self, pass: &Pass) -> SourceTerms {
        let term = |(source, bias): (&[f64], &f64)| {
            let on_axis = |(axis, &y): (&Axis, &f64)| {
                pass.scale * axis.query_middle * (y - axis.source_middle)
                    + axis.place_source(y).powi(2) / 2.0
            };
            bias + self.axes.iter().zip(source).map(on_axis).sum::<f64>()
        };
        let mut terms: Vec<f64> =
            pass.kernel.sources.unit.rows().zip(&pass.biases).map(term).collect();
        let mut strays = Vec::new();
        for (j, source) in pass
            .kernel
            .sources
            .unit
            .rows()
            .enumerate()
            .filter(|_| pass.kernel.sources.frame.strays > 0)
        {
            let place = self.place(source, Axis::place_source);
            if !self.holds(&place) {
                strays.push((j, std::mem::replace(&mut terms[j], f64::NEG_INFINITY), place));
            }
        }
        let top = crate::numeric::max(&terms).max(-1e300);
        terms
            .iter_mut()
            .chain(strays.iter_mut().map(|stray| &mut stray.1))
            .for_each(|term| *term -= top);
        SourceTerms { inside: terms, top, strays }
    }

    fn place(&self, point: &[f64], on_axis: impl Fn(&Axis, f64) -> f64) -> [f64; MAX_DIM] {
        std::array::from_fn(|k| self.axes.get(k).map_or(0.0, |axis| on_axis(axis, point[k])))
    }

    fn holds(&self, place: &[f64; MAX_DIM]) -> bool {
        self.axes.iter().zip(place).all(|(axis, place)| place.abs() <= axis.half)
    }

    fn query_term(&self, pass: &Pass, query: &[f64]) -> f64 {
        let on_axis = |(axis, &x): (&Axis, &f64)| {
            pass.scale * x * axis.source_middle + axis.place_query(x).powi(2) / 2.0
        };
        self.axes.iter().zip(query).map(on_axis).sum()
    }
}
