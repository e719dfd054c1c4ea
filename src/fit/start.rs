//! Where the minimisation starts.

use faer::{ColRef, Mat};

use super::quadratic::{Model, Whitening, transposed_product};
use crate::numeric::{dot, zip_with};
use crate::potential::LinearClass;

/// The normalised member nearest to the constant 1: a start that knows nothing of the fixed point.
pub fn cold_start(class: &dyn LinearClass, weights: &[f64]) -> Option<Vec<f64>> {
    warm_start(class, &vec![0.0; class.design().ncols()], &vec![0.0; weights.len()], weights)
}

/// The normalised member nearest to the fixed point `log_g` on the target, by least squares in
/// log g within the ball. Directions that the samples do not determine stay at `prior`.
pub fn warm_start(
    class: &dyn LinearClass,
    prior: &[f64],
    log_g: &[f64],
    weights: &[f64],
) -> Option<Vec<f64>> {
    let (slopes, targets) = class.linearised(log_g);
    let sums = class.design() * ColRef::from_slice(prior);
    let misfits: Vec<f64> = (0..slopes.len()).map(|j| slopes[j] * sums[j] - targets[j]).collect();
    let masses = zip_with(weights, log_g, |b, log_g| (b.ln() - log_g).exp());
    let whitening = Whitening::new(class, &slopes, weights);
    let pull_back = |gradient: &[f64]| {
        whitening.pull_back(&transposed_product(
            class.design(),
            &zip_with(gradient, &slopes, |g, s| g * s),
        ))
    };
    let model = Model {
        class,
        coefficients: prior,
        whitening: &whitening,
        hessian: &Mat::identity(prior.len(), prior.len()),
        gradient: pull_back(&zip_with(weights, &misfits, |b, misfit| b * misfit)),
        normal: pull_back(&masses),
        offset: -dot(&masses, &misfits),
    };
    let nearest = model.propose(0.0, class.bound()).map(|proposal| proposal.coefficients);
    // The first basis function is positive, so it serves where all else has the wrong sign.
    let first_alone = || (0..prior.len()).map(|k| f64::from(k == 0)).collect::<Vec<f64>>();
    nearest.or_else(|| class.normalised(prior)).or_else(|| class.normalised(&first_alone()))
}
