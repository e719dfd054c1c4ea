//! Standard errors, by the sandwich H⁻¹VH⁻¹ of a convex loss. They take the class and its basis as given.

use faer::linalg::solvers::Solve;
use faer::{ColRef, Mat, Side};
use nalgebra::DMatrix;

use super::{Bridge, Law, Plan};
use crate::hermite::PolynomialBasis;
use crate::kernel::Kernel;
use crate::law::Uncertainty;
use crate::numeric::{difference, dot, softmax, zip_with};
use crate::{Advice, Error, Points, Result, Schedule};

/// The points of each cloud from which a plan's H and V are found.
const LOOKED_AT: usize = 4096;

impl Bridge {
    /// The standard error of each coordinate of the [destination](Bridge::destination).
    ///
    /// # Errors
    /// Unless the class is `hermite-density`, and the bridge has its points.
    pub fn destination_errors(
        &self,
        points: &Points,
        time: f64,
        schedule: Schedule,
    ) -> Result<Points> {
        let remaining = schedule.remaining(self.fraction(time)?);
        self.errors_of(points, remaining, DMatrix::identity(points.dim(), points.dim()))
    }

    /// The same for the [drift](Bridge::drift).
    pub fn drift_errors(&self, points: &Points, time: f64, schedule: Schedule) -> Result<Points> {
        let (fraction, dim) = (self.fraction_before_the_end(time)?, self.problem().dim());
        let (remaining, zeros) =
            (schedule.remaining(fraction), Points::computed(dim, vec![0.0; dim * dim]));
        // The drift is an affine function of the mean end.
        let drift = |ends: &Points| {
            self.problem().reference().drift(
                &zeros,
                (ends, zeros.row(0)),
                remaining,
                schedule.rate(fraction),
            )
        };
        let units = Points::computed(dim, DMatrix::identity(dim, dim).data.into());
        let slopes = drift(&units).minus(&drift(&zeros));
        self.errors_of(points, remaining, DMatrix::from_column_slice(dim, dim, slopes.values()))
    }

    /// Those of `map` times the mean end.
    fn errors_of(&self, points: &Points, remaining: f64, map: DMatrix<f64>) -> Result<Points> {
        self.interval().check_dimension(points)?;
        let (Self::Learned(learned), Some(Law::Density(density))) = (self, self.law()) else {
            let advice = Advice::new(format!(
                "the {} class has no standard errors of its paths",
                self.class()
            ));
            return Err(Error::Unclear(advice.pass(
                "potential",
                "hermite-density",
                "when you fit",
            )));
        };
        self.check_points("a standard error")?;
        if remaining <= 0.0 {
            return Ok(points.minus(points));
        }
        let uncertainty =
            Uncertainty::of(density, self.interval().brownian(), self.interval().device)?;
        uncertainty.of_mean_ends(&learned.density_law(density, 0.0)?, (points, remaining), &map)
    }

    /// Its end law, if that was learned.
    pub fn law(&self) -> Option<&Law> {
        if let Self::Learned(learned) = self { Some(learned.law()) } else { None }
    }
}

impl Plan {
    /// Those of the coefficients of log g = Σ c_α φ_α that minimise the semi-dual. `None` if the points do not fix them.
    ///
    /// The gradient is Σ bⱼφⱼ − Σ aᵢmᵢ, with mᵢ = E[φ | Xᵢ]. A target point enters D too, so its influence is
    /// φⱼ + rⱼ(E[m | Yⱼ] − φⱼ), where r is its fitted over its given weight. The constant follows from Σ bⱼ/g(Yⱼ) = 1.
    pub(crate) fn coefficient_errors(
        &self,
        basis: &PolynomialBasis,
        coefficients: &[f64],
    ) -> Result<Option<Vec<f64>>> {
        let (problem, size) = (self.interval.brownian(), basis.size());
        let clouds = [problem.source(), problem.target()];
        let [source, target] = clouds.map(|cloud| cloud.thinned(LOOKED_AT, 0));
        let mut design = Points::computed(size, vec![0.0; target.points().len() * size]);
        let rows = design.values_mut().chunks_exact_mut(size).zip(target.points().rows());
        rows.for_each(|(row, point)| basis.fill(point, row));
        let log_g: Vec<f64> = design.rows().map(|row| dot(row, coefficients)).collect();
        let log_nu = difference(&target.log_weights(), &log_g);
        let forward = Kernel::new(source.points(), target.points(), 0.0);
        let (log_d, means) = forward.means(&log_nu, problem.epsilon(), &design)?;
        let backward = Kernel::new(target.points(), source.points(), 0.0);
        let (log_c, mut influences) = backward.means(
            &difference(&source.log_weights(), &log_d),
            problem.epsilon(),
            &means,
        )?;
        let fitted = zip_with(&log_nu, &log_c, |nu, c| (nu + c).exp());
        for (j, row) in influences.values_mut().chunks_exact_mut(size).enumerate() {
            let ratio = fitted[j] / target.weights()[j];
            row.iter_mut().zip(design.row(j)).for_each(|(it, own)| *it = own + ratio * (*it - own));
        }
        let hessian = design.clone().gram(&fitted) - means.clone().gram(source.weights());
        let Ok(hessian) = hessian.submatrix(1, 1, size - 1, size - 1).llt(Side::Lower) else {
            return Ok(None);
        };
        let nu = softmax(&log_nu);
        let level = design.weighted_mean(nu.iter().copied());
        let own_parts =
            [vec![0.0; means.len()], zip_with(&nu, target.weights(), |nu, b| nu / b - 1.0)];
        let mut variances = vec![0.0; size];
        for (side, (cloud, rows)) in [(source, means), (target, influences)].into_iter().enumerate()
        {
            let (weights, all) = (cloud.weights(), clouds[side].weights());
            let centred = rows.relative_to(&rows.weighted_mean(weights.iter().copied()));
            let moves: Mat<f64> = hessian.solve(centred.matrix().subcols(1, size - 1).transpose());
            let scale = dot(all, all) / dot(weights, weights);
            for ((column, weight), own) in moves.col_iter().zip(weights).zip(&own_parts[side]) {
                let constant = own + ColRef::from_slice(&level[1..]).transpose() * column;
                let moves = [&constant].into_iter().chain(column.iter());
                variances
                    .iter_mut()
                    .zip(moves)
                    .for_each(|(sum, it)| *sum += scale * (weight * it).powi(2));
            }
        }
        Ok(Some(variances.into_iter().map(f64::sqrt).collect()))
    }
}
