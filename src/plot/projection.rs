//! The plane in which a picture shows points of any dimension.

use nalgebra::DMatrix;

use crate::Points;
use crate::numeric::dot;

/// A linear map onto two axes, and their captions.
pub(super) struct Projection {
    directions: [Vec<f64>; 2],
    pub labels: [String; 2],
}

impl Projection {
    pub fn onto_columns(columns: [usize; 2], names: &[String]) -> Self {
        Self {
            directions: columns
                .map(|column| (0..names.len()).map(|k| f64::from(k == column)).collect()),
            labels: columns.map(|column| names[column].clone()),
        }
    }

    /// The two leading principal components, by subspace iteration, which is linear in the dimension.
    pub fn onto_leading_components(points: &Points) -> Self {
        let (dim, centred) = (points.dim(), points.relative_to(&points.centroid()));
        let unit = crate::numeric::max_magnitude(centred.values()).max(f64::MIN_POSITIVE);
        let data = DMatrix::from_column_slice(dim, points.len(), centred.values()) / unit;
        let mut basis =
            DMatrix::from_fn(dim, 2, |row, column| (1.0 + (row * (column + 2)) as f64).sin());
        for _ in 0..100 {
            basis = (&data * data.tr_mul(&basis) + &basis * 1e-12).qr().q();
        }
        let share = |k: usize| {
            100.0 * data.tr_mul(&basis.column(k)).norm_squared()
                / data.norm_squared().max(f64::MIN_POSITIVE)
        };
        Self {
            directions: [0, 1].map(|k| {
                basis
                    .column(k)
                    .iter()
                    .map(|entry| entry * basis[(basis.column(k).iamax(), k)].signum())
                    .collect()
            }),
            labels: [0, 1].map(|k| format!("component {} ({:.0}%)", k + 1, share(k))),
        }
    }

    pub fn apply(&self, points: &Points) -> Points {
        Points::computed(
            2,
            points
                .rows()
                .flat_map(|row| self.directions.each_ref().map(|direction| dot(row, direction)))
                .collect(),
        )
    }
}
