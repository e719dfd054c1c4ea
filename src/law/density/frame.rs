//! A first frame in which ν may be a product: independent components, among rotations alone.

use std::f64::consts::FRAC_PI_2;

use nalgebra::DMatrix;

use crate::Cloud;

/// The points of each cloud that are looked at.
const LOOKED_AT: usize = 4096;
const SWEEPS: usize = 8;
/// The angles that are tried in a quarter turn.
const ANGLES: usize = 90;

/// The target's principal axes, as rows, from the widest down.
pub(super) fn principal_axes(target: &Cloud) -> DMatrix<f64> {
    let eigen = target.covariance().symmetric_eigen();
    let mut order = Vec::from_iter(0..eigen.eigenvalues.len());
    order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
    eigen.eigenvectors.select_columns(&order).transpose()
}

/// The rotation of two centred clouds, in units of √ε, after which the axes' own losses have the least sum. It
/// turns a pair of axes at a time, as Jacobi's method does.
pub(super) fn independent_axes(clouds: &[Cloud; 2]) -> DMatrix<f64> {
    let (samples, dim) =
        (clouds.each_ref().map(|it| it.thinned(LOOKED_AT, 0)), clouds[0].points().dim());
    let mut sides = samples
        .each_ref()
        .map(|it| DMatrix::from_row_slice(it.points().len(), dim, it.points().values()));
    let mut axes = DMatrix::identity(dim, dim);
    for _ in 0..SWEEPS {
        let before = axes.clone();
        for pair in (0..dim).flat_map(|l| (0..l).map(move |k| [k, l])) {
            let moments =
                [0, 1].map(|side| Moments::of(&sides[side], samples[side].weights(), pair));
            let both = |angle: f64| loss(&moments, angle) + loss(&moments, angle + FRAC_PI_2);
            let angles = (0..ANGLES).map(|k| FRAC_PI_2 * k as f64 / ANGLES as f64);
            let best = angles.map(|angle| (both(angle), angle)).min_by(|a, b| a.0.total_cmp(&b.0));
            if let Some((_, angle)) = best.filter(|it| it.1 > 0.0) {
                sides.iter_mut().chain([&mut axes]).for_each(|it| turn(it, pair, angle));
            }
        }
        if axes == before {
            break;
        }
    }
    axes.transpose()
}

fn turn(matrix: &mut DMatrix<f64>, [k, l]: [usize; 2], angle: f64) {
    let ((sin, cos), (mut first, mut second)) =
        (angle.sin_cos(), matrix.columns_range_pair_mut(k, l));
    for (p, q) in first.iter_mut().zip(second.iter_mut()) {
        (*p, *q) = (cos * *p + sin * *q, cos * *q - sin * *p);
    }
}

/// The least loss along one direction, but for what no rotation changes. Between normal laws it is c + log(s)/2,
/// where s is the variance of an end and c = s·Var X. The target's negentropy, from its cumulants, comes off that.
fn loss([source, target]: &[Moments; 2], angle: f64) -> f64 {
    let (x, [y, third, fourth]) = (source.along(angle)[0], target.along(angle));
    let y = y.max(1e-100);
    let spread = 2.0 * y / (1.0 + (1.0 + 4.0 * x * y).sqrt());
    let negentropy = third.powi(2) / y.powi(3) / 12.0 + (fourth / (y * y) - 3.0).powi(2) / 48.0;
    // The logarithm keeps a heavy tail from ruling all else.
    spread * x + spread.ln() / 2.0 - negentropy.ln_1p()
}

/// The mean of pⁿ⁻ᵏqᵏ in a pair of columns p and q, for n from 2 to 4.
struct Moments([[f64; 5]; 3]);

impl Moments {
    fn of(points: &DMatrix<f64>, weights: &[f64], [k, l]: [usize; 2]) -> Self {
        let mut sums = [[0.0; 5]; 3];
        for ((p, q), weight) in points.column(k).iter().zip(points.column(l).iter()).zip(weights) {
            let mut terms = [weight * p, weight * q, 0.0, 0.0, 0.0];
            for (n, sums) in (2..).zip(&mut sums) {
                let last = terms[n - 1] * q;
                terms = terms.map(|term| term * p);
                terms[n] = last;
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
            }
        }
        Self(sums)
    }

    /// The second to fourth moments of p·cos + q·sin.
    fn along(&self, angle: f64) -> [f64; 3] {
        let (sin, cos) = angle.sin_cos();
        let mut terms = [cos, sin, 0.0, 0.0, 0.0];
        self.0.map(|sums| {
            terms = std::array::from_fn(|k| {
                cos * terms[k] + sin * k.checked_sub(1).map_or(0.0, |k| terms[k])
            });
            crate::numeric::dot(&terms, &sums)
        })
    }
}
