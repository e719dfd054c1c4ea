//! The law ∝ ν(u)·exp(−(u − z)ᵀA(u − z)/2) of one factor, for many centres z.

use std::sync::Arc;

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::factor::{Factor, Tabulated};
use crate::cloud::Affine;
use crate::hermite::Quadrature;
use crate::kernel::{Compute, Kernel, Sources};
use crate::law::Streams;
use crate::numeric::{add_scaled, dot, log_sum_exp, max, squared_distance, zip_with};
use crate::{Points, Result};

/// The nodes along each axis of the Gauss–Hermite rule, and the times that it may move towards the mass.
const RULE: usize = 7;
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
    /// Where no lattice is fine enough: offsets from a point, and the logs of their weights.
    rule: Option<(Points, Vec<f64>)>,
}

impl<'a> Conditional<'a> {
    /// A is positive definite.
    pub fn new(factor: &'a Factor, precision: &DMatrix<f64>, compute: Compute) -> Self {
        let eigen = precision.clone().symmetric_eigen();
        let (table, is_resolved) = factor.table_for(eigen.eigenvalues.max());
        let roots = eigen.eigenvalues.map(f64::sqrt);
        let root = Affine::linear(DMatrix::from_diagonal(&roots) * eigen.eigenvectors.transpose());
        let rule = (!is_resolved).then(|| {
            let Quadrature { nodes, weights } =
                Quadrature::on_space(&vec![0.0; roots.len()], 2f64.sqrt(), RULE);
            let back =
                Affine::linear(eigen.eigenvectors * DMatrix::from_diagonal(&roots.map(f64::recip)));
            (
                back.apply(&nodes),
                weights.iter().map(|weight| (weight / roots.product()).ln()).collect(),
            )
        });
        Self {
            factor,
            sources: Sources::new(&root.apply(&table.nodes), compute),
            root,
            table,
            rule,
        }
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
        let Some(rule) = &self.rule else { return on_lattice(centres) };
        let near = |centre| self.near(centre, rule, functions);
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

    /// By the rule, which moves until it lies about the mean. So narrow a kernel leaves the law nearly normal.
    fn near(
        &self,
        centre: &[f64],
        (offsets, log_weights): &(Points, Vec<f64>),
        functions: Functions,
    ) -> Option<(f64, Vec<f64>)> {
        // A tenth of the way to the rule's outermost node, squared.
        let settled = dot(offsets.row(0), offsets.row(0)) / 100.0;
        let mut middle = centre.to_vec();
        for moves in 1.. {
            let nodes = offsets.relative_to(&Vec::from_iter(middle.iter().map(|u| -u)));
            let logs = self.log_density(&nodes, &nodes.relative_to(centre));
            let logs = zip_with(&logs, log_weights, |log, weight| log + weight);
            let total = max(&logs).is_finite().then(|| log_sum_exp(&logs))?;
            let shares = || logs.iter().map(|log| (log - total).exp());
            let mean = nodes.weighted_mean(shares());
            if squared_distance(&mean, &middle) < settled || moves == MOVES {
                return Some((total, functions(&nodes).weighted_mean(shares())));
            }
            middle = mean;
        }
        None
    }

    /// A draw for each centre. It sets out evenly about a node or the mean, and Metropolis's steps take it to the law.
    pub fn draws(&self, centres: &Points, streams: &mut Streams) -> Result<Points> {
        let dim = centres.dim();
        let (mut points, widths) = match &self.rule {
            None => {
                let rows =
                    self.kernel(centres).draws(&self.table.logs, 1.0, &streams.uniforms())?;
                (self.table.nodes.select(&rows), self.table.lattice.spacings.clone())
            }
            Some(_) => {
                let widths =
                    self.root.matrix.column_iter().map(|column| 12f64.sqrt() / column.norm());
                (self.means(centres, &Points::clone)?.1, widths.collect())
            }
        };
        for (k, width) in widths.iter().enumerate() {
            let column = points.values_mut()[k..].iter_mut().step_by(dim);
            column.zip(streams.uniforms()).for_each(|(u, level)| *u += width * (level - 0.5));
        }
        let reach = if self.rule.is_some() { 0.4 } else { 1.0 };
        let step = Affine::linear(DMatrix::from_diagonal(&widths.into()) * reach);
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
