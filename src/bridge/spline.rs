//! The natural cubic spline.

use nalgebra::{DMatrix, DVector};

/// The weights w such that the spline through any values vₖ at the rising `knots` is Σ wₖvₖ at `at`.
pub(super) fn spline_weights(knots: &[f64], at: f64) -> Vec<f64> {
    let (count, gap) = (knots.len(), |k: usize| knots[k + 1] - knots[k]);
    let left = knots.partition_point(|&knot| knot < at).clamp(1, count - 1) - 1;
    let share = (at - knots[left]) / gap(left);
    // The value is the straight line plus c·v″, and the curvatures solve A·v″ = B·v, with v″ = 0 at the ends.
    let (mut weights, mut c) = (DVector::zeros(count), DVector::zeros(count));
    for (k, share) in [(left, 1.0 - share), (left + 1, share)] {
        (weights[k], c[k]) = (share, (share.powi(3) - share) * gap(left).powi(2) / 6.0);
    }
    let (mut a, mut b) = (DMatrix::identity(count, count), DMatrix::zeros(count, count));
    for k in 1..count - 1 {
        let (before, after) = (gap(k - 1), gap(k));
        a.view_mut((k, k - 1), (1, 3)).copy_from_slice(&[
            before / 6.0,
            (before + after) / 3.0,
            after / 6.0,
        ]);
        b.view_mut((k, k - 1), (1, 3)).copy_from_slice(&[
            1.0 / before,
            -1.0 / before - 1.0 / after,
            1.0 / after,
        ]);
    }
    let solved = a.transpose().lu().solve(&c).expect("the matrix is diagonally dominant");
    (weights + b.transpose() * solved).as_slice().to_vec()
}
