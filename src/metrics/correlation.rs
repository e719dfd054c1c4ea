//! The correlation of each column of a matrix with one vector.

use crate::cloud::Matrix;

/// The normal quantile of a 95% interval.
const QUANTILE: f64 = 1.959963984540054;

/// For each column, Pearson's correlation with the numbers that some rows are given, and the ends of Fisher's
/// 95% interval. A constant column has NaN. A sparse matrix stays sparse.
pub(crate) fn correlations(matrix: &Matrix, given: &[(usize, f64)]) -> Vec<[f64; 3]> {
    let (count, width) = (given.len() as f64, matrix.shape().1);
    let mean = given.iter().map(|it| it.1).sum::<f64>() / count;
    let square: f64 = given.iter().map(|it| (it.1 - mean).powi(2)).sum();
    // Offsets from the first row keep their digits, and are exactly zero in a constant column.
    let mut origin = vec![0.0; width];
    matrix.visit_row(given[0].0, |k, value| origin[k] = value);
    let mut totals = vec![[0.0; 5]; width];
    for &(row, own) in given {
        matrix.visit_row(row, |k, value| {
            let offset = value - origin[k];
            let terms = [1.0, own - mean, offset, offset * offset, offset * (own - mean)];
            totals[k].iter_mut().zip(terms).for_each(|(total, term)| *total += term);
        });
    }
    let of_column = |(&[entries, seen, sum, squares, products], origin): (&[f64; 5], &f64)| {
        // The entries that are not stored are zeros.
        let (zeros, seen) = (count - entries, if entries < count { seen } else { 0.0 });
        let (sum, squares, products) =
            (sum - zeros * origin, squares + zeros * origin * origin, products + seen * origin);
        let spread = squares - sum * sum / count;
        let correlation = if spread > 0.0 {
            (products / (spread * square).sqrt()).clamp(-1.0, 1.0)
        } else {
            f64::NAN
        };
        let end = |sign: f64| (correlation.atanh() + sign * QUANTILE / (count - 3.0).sqrt()).tanh();
        [correlation, end(-1.0), end(1.0)]
    };
    totals.iter().zip(&origin).map(of_column).collect()
}
