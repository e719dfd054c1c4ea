//! One move of some paths towards their ends.

use nalgebra::DMatrix;

use crate::Points;
use crate::cloud::Affine;
use crate::numeric::add_scaled;

/// x ← Px + Ry + c + Sz, for an end y and standard normal z.
pub(crate) enum Step {
    /// P = kI, R = (1 − k)I, c = 0 and S = `deviation`·I.
    Even { kept: f64, deviation: f64 },
    /// x ↦ Px + c, y ↦ Ry and z ↦ Sz.
    Linear(Box<[Affine; 3]>),
}

impl Step {
    /// Moves the positions. Without `noise`, they follow the mean path.
    pub fn take(&self, positions: &mut Points, ends: &Points, noise: Option<Points>) {
        match self {
            &Self::Even { kept, deviation } => {
                let positions = positions.values_mut();
                positions.iter_mut().zip(ends.values()).for_each(|(x, y)| *x = y + kept * (*x - y));
                noise.iter().for_each(|noise| add_scaled(positions, deviation, noise.values()));
            }
            Self::Linear(maps) => {
                let [own, of_end, of_noise] = &**maps;
                *positions = own.apply(positions);
                for term in
                    [of_end.apply(ends)].into_iter().chain(noise.map(|z| of_noise.apply(&z)))
                {
                    add_scaled(positions.values_mut(), 1.0, term.values());
                }
            }
        }
    }

    /// P and R, for `dim` coordinates.
    pub fn slopes(&self, dim: usize) -> [DMatrix<f64>; 2] {
        match self {
            Self::Even { kept, .. } => {
                [*kept, 1.0 - kept].map(|share| DMatrix::identity(dim, dim) * share)
            }
            Self::Linear(maps) => [0, 1].map(|k| maps[k].matrix.clone()),
        }
    }
}
