//! Standard errors: what other samples of the same two laws would have changed.

use faer::linalg::solvers::Solve;
use faer::{Mat, Side};
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::learning::{Samples, along, for_frame};
use super::objective::Objective;
use super::rotation::Angles;
use super::summary::{Starts, Summary};
use super::{DensityLaw, HermiteDensity};
use crate::{Device, Error, Points, Problem, Result};

/// The most directions of one pass, and of those times the nodes: each has a few columns on the whole lattice.
const DIRECTIONS: (usize, usize) = (16, 1 << 21);
/// The points of one batch.
const BATCH: usize = 4096;

/// The covariance of a density's parameters. It takes the degrees and the blocks as given.
#[derive(Debug, PartialEq)]
pub(crate) struct Uncertainty {
    /// For each factor, an L for which LLᵀ = H⁻¹VH⁻¹, plus the square of the pseudo-points' bias.
    roots: Vec<Mat<f64>>,
    /// That of the angle between each two axes, above the diagonal.
    angles: DMatrix<f64>,
}

impl Uncertainty {
    /// The `problem` is the one that the `density` was fitted to.
    pub fn of(density: &HermiteDensity, problem: &Problem, device: Device) -> Result<Self> {
        let clouds = Samples::of(problem)?.rows(|it| &it.kept);
        let (units, mut roots) = (density.in_units(&clouds), Vec::new());
        for series in density.factors.iter().map(|it| &it.series) {
            let clouds = along(&units, &series.axes);
            let summary = Summary::of(&clouds, &series.region, series.degree);
            let starts = Starts::sampled(&clouds[0], summary.pseudo_share);
            let objective = Objective::new(&summary, &starts, &series.region, series.degree);
            let member = objective.member_from(&series.coefficients);
            let curvature = objective.curvature(&member, &objective.masses(&member))?;
            // With H = CCᵀ, the eigenvalues of C⁻¹VC⁻ᵀ are of one size, whereas those of V span many decades.
            let factor = curvature.hessian.L();
            let mut whitened =
                (factor.transpose() * objective.optimism(&curvature)).transpose().to_owned();
            factor.solve_lower_triangular_in_place(&mut whitened);
            let eigen = whitened.self_adjoint_eigen(Side::Lower);
            let eigen = eigen
                .map_err(|_| Error::NotConverged("rounding spoiled the standard errors".into()))?;
            let root = Mat::from_fn(factor.nrows(), factor.nrows(), |i, j| {
                eigen.U()[(i, j)] * eigen.S()[j].max(0.0).sqrt()
            });
            roots.push(faer::concat![[
                curvature.hessian.solve(factor * root),
                objective.bias(&curvature).as_mat()
            ]]);
        }
        let angles = match roots.len() {
            1 => DMatrix::zeros(0, 0),
            _ => Angles::of(density, &density.in_units(&for_frame(&clouds)), device)?.variances,
        };
        Ok(Self { roots, angles })
    }

    /// Those of the [terms](HermiteDensity::terms).
    pub fn of_coefficients(&self) -> Vec<f64> {
        self.roots.iter().flat_map(|root| root.row_iter().map(|row| row.norm_l2())).collect()
    }

    /// By the delta method, those of `map` times the mean end from each point.
    pub fn of_mean_ends(
        &self,
        law: &DensityLaw,
        (points, remaining): (&Points, f64),
        map: &DMatrix<f64>,
    ) -> Result<Points> {
        let (map, dim) = (map * &law.back.matrix, points.dim());
        let mut errors = Vec::new();
        for batch in points.values().chunks(BATCH * dim) {
            let variances =
                self.variances(law, (&Points::computed(dim, batch.to_vec()), remaining), &map)?;
            errors.extend(variances.into_iter().map(f64::sqrt));
        }
        Ok(Points::computed(dim, errors))
    }

    /// A change δ of log ν moves the mean of u by Cov(u, δ). A turn Θ moves it by CΘb − Θ·mean, where C is u's covariance.
    fn variances(
        &self,
        law: &DensityLaw,
        (points, remaining): (&Points, f64),
        map: &DMatrix<f64>,
    ) -> Result<Vec<f64>> {
        let (seen, dim) = (law.seen_from(points, remaining), points.dim());
        let (means, mut variances, mut covariances) =
            (seen.means()?.0, vec![0.0; points.values().len()], Vec::new());
        for (((axes, own), factor), root) in
            seen.factors.iter().zip(&law.density.factors).zip(&self.roots)
        {
            let (centres, map) = (seen.centres(axes, &means), map.select_columns(*axes));
            let count = (DIRECTIONS.1 / own.node_count()).clamp(1, DIRECTIONS.0);
            for first in (0..root.ncols()).step_by(count) {
                let directions = root.subcols(first, count.min(root.ncols() - first));
                let moves = own
                    .covariances(&centres, &|nodes| factor.basis.all_series(nodes, directions))?
                    .1;
                for (sums, moves) in variances.chunks_exact_mut(dim).zip(moves.rows()) {
                    let moves =
                        &map * DMatrix::from_row_slice(axes.len(), directions.ncols(), moves);
                    sums.iter_mut()
                        .zip(moves.row_iter())
                        .for_each(|(sum, row)| *sum += row.norm_squared());
                }
            }
            covariances.push((axes, own.covariances(&centres, &Points::clone)?.1));
        }
        let pairs = law.density.pairs();
        variances.par_chunks_mut(dim).enumerate().for_each(|(i, sums)| {
            let (mut spread, mean, pull) = (map.clone(), means.row(i), seen.pulls.row(i));
            for (axes, own) in &covariances {
                let own = map.select_columns(**axes)
                    * DMatrix::from_row_slice(axes.len(), axes.len(), own.row(i));
                axes.iter()
                    .zip(own.column_iter())
                    .for_each(|(&axis, column)| spread.set_column(axis, &column));
            }
            for &[k, l] in &pairs {
                let half = |k: usize, l: usize| -> DVector<f64> {
                    spread.column(k) * pull[l] - map.column(k) * mean[l]
                };
                let moves = half(k, l) - half(l, k);
                sums.iter_mut()
                    .zip(&moves)
                    .for_each(|(sum, it)| *sum += self.angles[(k, l)] * it * it);
            }
        });
        Ok(variances)
    }
}
