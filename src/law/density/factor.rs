//! One factor of ν: a function of up to three coordinates.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::basis::Basis;
use super::region::{Lattice, MAX_NODES, Region};
use crate::Points;
use crate::hermite::basis_size;
use crate::kernel::cached;

/// The highest degree. Beyond it, an `f64` cannot tell the polynomials apart on a region.
pub(super) const MAX_DEGREE: usize = 20;
/// The most coordinates of a factor.
pub(super) const MAX_AXES: usize = 3;
/// How far log ν may rise within a cell above all its corners. A peak that the lattice resolves stays below that.
const RISE: f64 = 1.5;
/// The lattices for the kernel's precisions 1, 2, 4 and so on.
const LEVELS: usize = 12;
/// However large a fit's lattice, one with so many times its nodes may be built.
const FINER: f64 = 8.0;

/// All that a model file holds of a factor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Series {
    /// Its rows of the frame.
    pub axes: Vec<usize>,
    pub region: Region,
    pub degree: usize,
    pub coefficients: Vec<f64>,
}

/// A series, on those cells of its fit's lattice that lie within its region. ν is zero elsewhere.
///
/// The fit sees only the nodes. Far from the data a polynomial can soar between them, and beyond the data it turns
/// up again to place the pseudo-points, which would draw in any start further out. So each cell has a ceiling.
#[derive(Debug)]
pub(crate) struct Factor {
    pub series: Series,
    pub basis: Basis,
    lattice: Lattice,
    ceilings: Vec<f64>,
    levels: [OnceLock<Tabulated>; LEVELS],
}

/// log ν at the nodes of a lattice, where it is finite.
#[derive(Debug)]
pub(super) struct Tabulated {
    pub lattice: Lattice,
    pub nodes: Points,
    pub logs: Vec<f64>,
}

impl PartialEq for Factor {
    fn eq(&self, other: &Self) -> bool {
        self.series == other.series
    }
}

impl Factor {
    pub(super) fn new(series: Series) -> Self {
        let (basis, lattice) =
            (Basis::new(&series.region.deviations, series.degree), series.region.lattice(1.0));
        let (nodes, corners) = (lattice.nodes(), lattice.corners());
        let inside = |(log, node)| if series.region.holds(node) { log } else { f64::NEG_INFINITY };
        let all = basis.series(&nodes, &series.coefficients);
        let mut logs = Vec::from_iter(all.into_iter().zip(nodes.rows()).map(inside));
        series.region.bend_down(&mut logs);
        logs.resize(nodes.len() + corners[corners.len() - 1], f64::NEG_INFINITY);
        let ceiling = |cell: usize| {
            let own = corners.iter().map(|corner| logs[cell + corner]);
            if own.clone().all(f64::is_finite) {
                own.fold(f64::MIN, f64::max) + RISE
            } else {
                f64::NEG_INFINITY
            }
        };
        let ceilings = (0..nodes.len()).map(ceiling).collect();
        Self { series, basis, lattice, ceilings, levels: Default::default() }
    }

    /// That of a file, unless no fit could have written it.
    pub fn checked(series: Series) -> Option<Self> {
        let (Region { deviations, bounds, curvature, .. }, dim) =
            (&series.region, series.axes.len());
        let is_sound = (1..=MAX_AXES).contains(&dim)
            && [deviations.len(), bounds.len()] == [dim; 2]
            && (1..=MAX_DEGREE).contains(&series.degree)
            && series.coefficients.len() + 1 == basis_size(dim, series.degree)
            && deviations.iter().chain([curvature]).all(|&it| (1e-150..1e150).contains(&it))
            && bounds.iter().all(|[low, high]| low < high)
            && series.region.is_small();
        is_sound.then(|| Self::new(series)).filter(|it| !it.table_for(1.0).0.logs.is_empty())
    }

    /// log ν.
    pub(super) fn log_values(&self, points: &Points) -> Vec<f64> {
        let ceiling =
            |point| self.lattice.cell(point).map_or(f64::NEG_INFINITY, |k| self.ceilings[k]);
        let logs = self.basis.series(points, &self.series.coefficients);
        logs.into_iter().zip(points.rows()).map(|(log, point)| log.min(ceiling(point))).collect()
    }

    fn tabulated(&self, lattice: Lattice) -> Tabulated {
        let nodes = lattice.nodes();
        let logs = self.log_values(&nodes);
        let kept = Vec::from_iter((0..logs.len()).filter(|&k| logs[k].is_finite()));
        Tabulated {
            lattice,
            nodes: nodes.select(&kept),
            logs: kept.iter().map(|&k| logs[k]).collect(),
        }
    }

    /// The table for a kernel of some `precision`, and whether it resolves that: if not, it is the finest there is.
    pub(super) fn table_for(&self, precision: f64) -> (&Tabulated, bool) {
        let lattice = |level: usize| self.series.region.lattice((level as f64).exp2()).shifted();
        let most = (MAX_NODES / 2.0).max(FINER * self.lattice.size());
        let finest = (1..LEVELS).take_while(|&level| lattice(level).size() <= most).count();
        let wanted = (precision.log2() - 1e-6).ceil() as usize;
        let level = wanted.min(finest);
        (cached(&self.levels[level], || self.tabulated(lattice(level))), level == wanted)
    }
}
