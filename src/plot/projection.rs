//! The plane in which a picture shows points of any dimension.

use crate::cloud::{Components, Matrix};
use crate::numeric::{dot, max_magnitude};
use crate::{Points, Result};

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

    /// The two leading principal components, in units in which no square overflows or vanishes.
    pub fn onto_leading_components(points: &Points) -> Result<Self> {
        let mut centred = points.relative_to(&points.centroid());
        let unit = max_magnitude(centred.values()).max(f64::MIN_POSITIVE);
        centred.values_mut().iter_mut().for_each(|value| *value /= unit);
        let matrix = Matrix::Dense { width: points.dim(), values: centred.values().to_vec() };
        let axes = Components::of(&[&matrix], 2)?.axes;
        let directions = [0, 1].map(|k| axes.rows().map(|row| row[k]).collect::<Vec<f64>>());
        let total = dot(centred.values(), centred.values()).max(f64::MIN_POSITIVE);
        let share = |k: usize| {
            centred.rows().map(|row| dot(row, &directions[k]).powi(2)).sum::<f64>() / total
        };
        let labels = [0, 1].map(|k| format!("component {} ({:.0}%)", k + 1, 100.0 * share(k)));
        Ok(Self { directions, labels })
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
