//! The law ∝ ν(u)·exp(−(u − z)ᵀA(u − z)/2) of one factor, for many centres z.

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::factor::{Factor, Tabulated};
use super::region::{Lattice, Region};
use crate::cloud::{Affine, Strata};
use crate::kernel::{Compute, Kernel, Sources};
use crate::law::Streams;
use crate::numeric::{add_scaled, difference, dot, log_sum_exp, max, softmax};
use crate::{Points, Result};

/// The kernel's deviations that a window reaches to either side, and the times that it may move towards the mass.
const REACH: f64 = 6.0;
const MOVES: usize = 200;
/// Metropolis's steps for each coordinate. They take a few per cent of excess variance down by a factor of 20.
const STEPS: usize = 6;

/// Some functions of a factor's coordinates.
pub(super) type Functions<'a> = &'a (dyn Fn(&Points) -> Points + Sync);

pub(super) struct Conditional<'a> {
    factor: &'a Factor,
    /// u ↦ Uu, where A = UᵀU.
    root: Affine,
    table: &'a Tabulated,
    sources: Arc<Sources>,
    /// Where no whole lattice is fine enough: a window of one that is, and its nodes about zero.
    window: Option<(Lattice, Points)>,
}

/// The nodes of a window about the mass, and the share of each. `log_sum` is the log of their sum.
struct Local {
    nodes: Points,
    shares: Vec<f64>,
    log_sum: f64,
}

impl<'a> Conditional<'a> {
    /// A is positive definite.
    pub fn new(factor: &'a Factor, precision: &DMatrix<f64>, compute: Compute) -> Self {
        let (eigen, region) = (precision.clone().symmetric_eigen(), &factor.series.region);
        let (table, is_resolved) = factor.table_for(eigen.eigenvalues.max());
        let roots = DMatrix::from_diagonal(&eigen.eigenvalues.map(f64::sqrt));
        let root = Affine::linear(roots * eigen.eigenvectors.transpose());
        let window = (!is_resolved).then(|| {
            let spacings = region.lattice(eigen.eigenvalues.max()).spacings;
            let steps = |k: usize| {
                let variance =
                    eigen.eigenvectors.row(k).map(|it| it * it) * eigen.eigenvalues.map(f64::recip);
                let side = (region.bounds[k][1] - region.bounds[k][0]) * region.deviations[k];
                (side.min(REACH * variance.x.sqrt()) / spacings[k]).ceil() as usize
            };
            let window =
                Lattice::around_zero(&spacings, &Vec::from_iter((0..spacings.len()).map(steps)));
            (window.clone(), window.nodes())
        });
        Self {
            factor,
            sources: Sources::new(&root.apply(&table.nodes), compute),
            root,
            table,
            window,
        }
    }

    /// The nodes on which a function is evaluated at once.
    pub fn node_count(&self) -> usize {
        self.table.nodes.len()
    }

    fn kernel(&self, centres: &Points) -> Kernel {
        Kernel::within(
            &self.root.apply(centres),
            self.sources.frame().clone(),
            self.sources.clone(),
        )
    }

    /// The log of the density, before it is normalised, given each point's offset from its centre.
    fn log_density(&self, points: &Points, offsets: &Points) -> Vec<f64> {
        let (logs, offsets) = (self.factor.log_values(points), self.root.apply(offsets));
        logs.into_iter().zip(offsets.rows()).map(|(log, row)| log - dot(row, row) / 2.0).collect()
    }

    /// For each centre, the log of the integral, and the mean of some `functions`.
    pub fn means(&self, centres: &Points, functions: Functions) -> Result<(Vec<f64>, Points)> {
        let on_lattice = |centres: &Points| -> Result<_> {
            let Tabulated { lattice, nodes, logs } = self.table;
            let (logs, means) = self.kernel(centres).means(logs, 1.0, &functions(nodes))?;
            Ok((logs.into_iter().map(|log| log + lattice.log_volume()).collect(), means))
        };
        let Some((window, offsets)) = &self.window else { return on_lattice(centres) };
        let near = |centre| {
            let Local { nodes, shares, log_sum } = self.near(centre, offsets)?;
            Some((
                log_sum + window.log_volume(),
                functions(&nodes).weighted_mean(shares.into_iter()),
            ))
        };
        let mut found: Vec<_> = centres.values().par_chunks(centres.dim()).map(near).collect();
        // A centre far outside the region has its ends on the edge, which the lattice gives well enough.
        let outside = Vec::from_iter((0..found.len()).filter(|&row| found[row].is_none()));
        if !outside.is_empty() {
            let (logs, means): (Vec<f64>, _) = on_lattice(&centres.select(&outside))?;
            for (k, row) in outside.into_iter().enumerate() {
                found[row] = Some((logs[k], means.row(k).to_vec()));
            }
        }
        let (logs, means): (Vec<f64>, Vec<Vec<f64>>) = found.into_iter().flatten().unzip();
        Ok((logs, Points::computed(means[0].len(), means.concat())))
    }

    /// The window moves until it lies about the mean. So narrow a kernel leaves the law a single peak.
    fn near(&self, centre: &[f64], offsets: &Points) -> Option<Local> {
        let Region { bounds, deviations, .. } = &self.factor.series.region;
        let inside =
            |k: usize| centre[k].clamp(bounds[k][0] * deviations[k], bounds[k][1] * deviations[k]);
        let mut middle = Vec::from_iter((0..centre.len()).map(inside));
        (1..=MOVES).find_map(|moves| {
            let nodes = offsets.relative_to(&Vec::from_iter(middle.iter().map(|u| -u)));
            let logs = self.log_density(&nodes, &nodes.relative_to(centre));
            if !max(&logs).is_finite() {
                return Some(None);
            }
            let (shares, log_sum) = (softmax(&logs), log_sum_exp(&logs));
            let mean = nodes.weighted_mean(shares.iter().copied());
            let gap = &self.root.matrix * DVector::from(difference(&mean, &middle));
            middle = mean;
            (gap.norm() < 1.0 || moves == MOVES).then_some(Some(Local { nodes, shares, log_sum }))
        })?
    }

    /// A node for each centre, given a uniform number for each, and the nodes' spacings.
    fn drawn_nodes(&self, centres: &Points, levels: &[f64]) -> Result<(Points, &[f64])> {
        let on_lattice = |centres: &Points, levels: &[f64]| -> Result<Points> {
            Ok(self.table.nodes.select(&self.kernel(centres).draws(
                &self.table.logs,
                1.0,
                levels,
            )?))
        };
        let Some((window, offsets)) = &self.window else {
            return Ok((on_lattice(centres, levels)?, &self.table.lattice.spacings));
        };
        let draw = |row: usize| match self.near(centres.row(row), offsets) {
            Some(it) => Ok(it.nodes.row(Strata::new(&it.shares, 1).point(0, levels[row])).to_vec()),
            None => {
                on_lattice(&centres.select(&[row]), &levels[row..=row]).map(Points::into_values)
            }
        };
        let nodes: Vec<Vec<f64>> =
            (0..centres.len()).into_par_iter().map(draw).collect::<Result<_>>()?;
        Ok((Points::computed(centres.dim(), nodes.concat()), &window.spacings))
    }

    /// A draw for each centre. It sets out evenly about a node, and Metropolis's steps take it to the law.
    pub fn draws(&self, centres: &Points, streams: &mut Streams) -> Result<Points> {
        let (dim, (mut points, widths)) =
            (centres.dim(), self.drawn_nodes(centres, &streams.uniforms())?);
        for (k, width) in widths.iter().enumerate() {
            let column = points.values_mut()[k..].iter_mut().step_by(dim);
            column.zip(streams.uniforms()).for_each(|(u, level)| *u += width * (level - 0.5));
        }
        let step = Affine::linear(DMatrix::from_diagonal(&DVector::from_row_slice(widths)));
        let mut logs = self.log_density(&points, &points.minus(centres));
        for _ in 0..STEPS * dim {
            let mut trials = step.apply(&streams.noise(dim));
            add_scaled(trials.values_mut(), 1.0, points.values());
            let others = self.log_density(&trials, &trials.minus(centres));
            let rows = points.values_mut().chunks_exact_mut(dim).zip(trials.rows());
            for (i, ((point, trial), level)) in rows.zip(streams.uniforms()).enumerate() {
                if level < (others[i] - logs[i]).exp() {
                    logs[i] = others[i];
                    point.copy_from_slice(trial);
                }
            }
        }
        Ok(points)
    }

    /// For each centre, the mean of u and its covariance with each of some `functions`, a coordinate after the other.
    pub fn covariances(&self, centres: &Points, functions: Functions) -> Result<(Points, Points)> {
        let dim = centres.dim();
        let products = |points: &Points| {
            let (values, mut all) = (functions(points), Vec::new());
            for (point, values) in points.rows().zip(values.rows()) {
                all.extend(point.iter().chain(values));
                point.iter().for_each(|u| all.extend(values.iter().map(|value| u * value)));
            }
            Points::computed(all.len() / points.len(), all)
        };
        let means = self.means(centres, &products)?.1;
        let width = (means.dim() - dim) / (dim + 1);
        let covariances = means.rows().flat_map(|row| {
            (0..dim * width)
                .map(move |k| row[dim + width + k] - row[k / width] * row[dim + k % width])
        });
        Ok((
            means.columns(&Vec::from_iter(0..dim)),
            Points::computed(dim * width, covariances.collect()),
        ))
    }
}
