//! The laws of a linear process, all from its transition law N(Fx + c, C).

use nalgebra::{DMatrix, DVector};

use super::brownian::Diffusion;
use super::process::{MAX_PROCESS_DIMENSION, Process};
use super::step::Step;
use crate::cloud::Affine;
use crate::numeric::{add_scaled, matrix_function};
use crate::{Error, Points, Result};

/// A correlation matrix with an eigenvalue below this is singular, but for rounding.
const SINGULAR: f64 = 1e-12;

/// A [`Process`] over one interval.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Linear {
    pub process: Process,
    /// ε is T·tr(Q)/d.
    pub diffusion: Diffusion,
    /// Whether paths run from the interval's end. The laws stay those of the forward process, whose F
    /// may have no inverse to speak of.
    pub is_reversed: bool,
    /// x ↦ Ax + b.
    velocity: Affine,
    noise: DMatrix<f64>,
    /// [`Linear::whitening`] at the start.
    whole: [Affine; 2],
}

/// N(`mean`(x), `covariance`).
struct Transition {
    mean: Affine,
    covariance: DMatrix<f64>,
}

impl Transition {
    fn then(&self, next: &Self) -> Self {
        let slope = &next.mean.matrix;
        Self {
            mean: self.mean.then(&next.mean),
            covariance: slope * &self.covariance * slope.transpose() + &next.covariance,
        }
    }
}

impl Linear {
    /// `diffusion` gives the horizon, and the noise if the process has none.
    pub fn new(process: &Process, diffusion: Diffusion, dim: usize) -> Result<Self> {
        let refusal = |reason: &str| Err(Error::setting("process", reason));
        if dim > MAX_PROCESS_DIMENSION {
            return refusal(&format!(
                "takes at most {MAX_PROCESS_DIMENSION} coordinates, not {dim}; fit on principal components"
            ));
        }
        let velocity = Affine {
            matrix: process.drift.matrix("drift", dim)?,
            offset: process.offset.vector("offset", dim)?,
        };
        let horizon = diffusion.horizon();
        let (noise, diffusion) = match &process.noise {
            None => (DMatrix::identity(dim, dim) * (diffusion.epsilon() / horizon), diffusion),
            Some(entries) => {
                let noise = entries.matrix("noise", dim)?;
                if (&noise - noise.transpose()).amax() > 1e-6 * noise.amax() {
                    return refusal("its noise must be symmetric: it is the covariance Q, not Q^½");
                }
                let noise = noise.symmetric_part();
                if !is_definite(&noise) {
                    return refusal(
                        "its noise is singular or negative; every direction needs some",
                    );
                }
                let epsilon = horizon * noise.trace() / dim as f64;
                (noise, Diffusion::new(epsilon, horizon)?)
            }
        };
        let whole = [velocity.clone(), velocity.clone()];
        let mut linear = Self {
            process: process.clone(),
            diffusion,
            is_reversed: false,
            velocity,
            noise,
            whole,
        };
        let Transition { mean, covariance } = linear.transition(1.0);
        if !(mean.matrix.sum() + mean.offset.sum()).is_finite() || !is_definite(&covariance) {
            return refusal(&format!(
                "its drift stretches space too far in a time of {horizon}; it is a rate per unit of time"
            ));
        }
        linear.whole = linear.whitening_anew(1.0);
        Ok(linear)
    }

    pub fn reversed(&self) -> Self {
        let [start, end] = self.whole.clone();
        Self { is_reversed: !self.is_reversed, whole: [end, start], ..self.clone() }
    }

    /// Over a share of the interval. By Van Loan, exp of [[A, Q, b], [0, −Aᵀ, 0], [0, 0, 0]]·t has the
    /// first row [F, CF⁻ᵀ, c]. It is taken over a short time and doubled, since exp(−Aᵀt) may overflow.
    fn transition(&self, share: f64) -> Transition {
        let (Affine { matrix: drift, offset }, dim) = (&self.velocity, self.noise.nrows());
        let time = share * self.diffusion.horizon();
        let doublings = (drift.norm() * time).log2().ceil().clamp(0.0, 1000.0) as i32;
        let time = time / 2f64.powi(doublings);
        let units = [self.noise.amax(), offset.amax().max(f64::MIN_POSITIVE)];
        let mut generator = DMatrix::zeros(2 * dim + 1, 2 * dim + 1);
        generator.view_mut((0, 0), (dim, dim)).copy_from(&(drift * time));
        generator.view_mut((dim, dim), (dim, dim)).copy_from(&(drift.transpose() * -time));
        generator.view_mut((0, dim), (dim, dim)).copy_from(&(&self.noise / units[0]));
        generator.view_mut((0, 2 * dim), (dim, 1)).copy_from(&(offset / units[1]));
        let top = generator.exp().rows(0, dim).into_owned();
        let matrix = top.columns(0, dim).into_owned();
        let covariance = top.columns(dim, dim) * matrix.transpose() * (units[0] * time);
        let short = Transition {
            covariance: covariance.symmetric_part(),
            mean: Affine { matrix, offset: top.column(2 * dim) * (units[1] * time) },
        };
        (0..doublings).fold(short, |half, _| half.then(&half))
    }

    /// Maps u and v for which the kernel from a position x to an end y is ∝ exp(−|u(x) − v(y)|²/2).
    /// Forward they are W(Fx + c) and Wy, where WCWᵀ = I.
    pub fn whitening(&self, remaining: f64) -> [Affine; 2] {
        if remaining == 1.0 { self.whole.clone() } else { self.whitening_anew(remaining) }
    }

    fn whitening_anew(&self, remaining: f64) -> [Affine; 2] {
        let Transition { mean, covariance } = self.transition(remaining);
        let white = Affine::linear(whitener(&covariance));
        self.in_order_of_travel([mean.then(&white), white])
    }

    /// Turns the earlier and the later into the position and the end, and back.
    fn in_order_of_travel<T>(&self, [first, second]: [T; 2]) -> [T; 2] {
        if self.is_reversed { [second, first] } else { [first, second] }
    }

    /// Between an earlier x and a later y, with the transitions 1 before and 2 after, a path is normal
    /// with the mean F₁x + c₁ + R(y − Fx − c) and the covariance C₁ − RF₂C₁, where R = C₁F₂ᵀC⁻¹.
    fn pinned(&self, remaining: f64, next: f64) -> ([Affine; 2], DMatrix<f64>) {
        let [before, after] =
            self.in_order_of_travel([remaining - next, next]).map(|share| self.transition(share));
        let whole = before.then(&after);
        let white = whitener(&whole.covariance);
        let gain = &before.covariance * (&white * &after.mean.matrix).transpose() * &white;
        let rest = DMatrix::identity(gain.nrows(), gain.nrows()) - &gain * &after.mean.matrix;
        // Joseph's form of that covariance, which rounding cannot make negative.
        let covariance = &rest * &before.covariance * rest.transpose()
            + &gain * &after.covariance * gain.transpose();
        let offset = &before.mean.offset - &gain * &whole.mean.offset;
        let [own, of_end] = self.in_order_of_travel([rest * &before.mean.matrix, gain]);
        ([Affine { matrix: own, offset }, Affine::linear(of_end)], covariance)
    }

    pub(super) fn bridge_step(&self, remaining: f64, next: f64) -> Step {
        let (mean, covariance) = self.pinned(remaining, next);
        step(mean, &covariance)
    }

    pub(super) fn euler_step(&self, remaining: f64, next: f64) -> Step {
        let time = (remaining - next) * self.diffusion.horizon();
        step(self.pinned(remaining, next).0, &(&self.noise * time))
    }

    /// ∇log h = Uᵀ(v(end) − u(x)), where U is the matrix of u. In reverse, Ax + b changes its sign.
    pub(super) fn drift(
        &self,
        points: &Points,
        (ends, origin): (&Points, &[f64]),
        remaining: f64,
        rate: f64,
    ) -> Points {
        let [of_position, of_end] = self.whitening(remaining);
        let pull = Affine::linear(&self.noise * of_position.matrix.transpose() * rate);
        let offset = &of_end.matrix * DVector::from_row_slice(origin) + of_end.offset;
        let mut gaps = Affine { matrix: of_end.matrix, offset }.apply(ends);
        add_scaled(gaps.values_mut(), -1.0, of_position.apply(points).values());
        let (mut drift, pace) = (pull.apply(&gaps), if self.is_reversed { -rate } else { rate });
        add_scaled(drift.values_mut(), pace, self.velocity.apply(points).values());
        drift
    }
}

fn step([own, of_end]: [Affine; 2], covariance: &DMatrix<f64>) -> Step {
    let (correlation, deviations) = standardised(covariance);
    let root = deviations * matrix_function(&correlation, |value| value.max(0.0).sqrt());
    Step::Linear(Box::new([own, of_end, Affine::linear(root)]))
}

/// The correlations, and the deviations on a diagonal. Apart, they suit columns of any scales.
fn standardised(covariance: &DMatrix<f64>) -> (DMatrix<f64>, DMatrix<f64>) {
    let deviations = covariance.diagonal().map(|variance| variance.max(f64::MIN_POSITIVE).sqrt());
    let correlation = covariance.map_with_location(|i, j, c| c / deviations[i] / deviations[j]);
    (correlation, DMatrix::from_diagonal(&deviations))
}

fn is_definite(covariance: &DMatrix<f64>) -> bool {
    let (correlation, _) = standardised(covariance);
    correlation.iter().all(|entry| entry.abs() < 2.0)
        && correlation.symmetric_eigenvalues().min() > SINGULAR
}

/// A W for which W·`covariance`·Wᵀ = I.
fn whitener(covariance: &DMatrix<f64>) -> DMatrix<f64> {
    let (correlation, deviations) = standardised(covariance);
    matrix_function(&correlation, |value| value.max(SINGULAR).sqrt().recip())
        * DMatrix::from_diagonal(&deviations.map_diagonal(f64::recip))
}
