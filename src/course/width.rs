//! How wide a snapshot is, as a whole and within its types.

use nalgebra::{DMatrix, DVector};

use crate::law::k_means;
use crate::{Cloud, Points, synthetic};

/// The most points that are looked at. They give a variance to about 3%.
const LOOKED_AT: usize = 2000;
/// Types are sought among this many leading components, found by this many power iterations.
const COMPONENTS: usize = 12;
const POWER_ITERATIONS: usize = 4;
/// Types are built from at most this many cells of k-means, with about this many points or more in each.
const MOST_CELLS: usize = 48;
const CELL_POINTS: usize = 16;
/// The least [`Group::separation`] of two types. The halves of a normal cloud have 3.5, and those of a
/// uniform one 6.
const APART: f64 = 9.0;

/// Variances along a leading principal component.
pub(super) struct Width {
    pub whole: f64,
    /// Of what is left when each type is moved to the origin.
    pub within_types: f64,
}

impl Width {
    pub fn of(cloud: &Cloud) -> Self {
        let cloud = leading_components(&cloud.summary(LOOKED_AT).bulk());
        let cells = k_means(&cloud, (cloud.points().len() / CELL_POINTS).clamp(1, MOST_CELLS));
        let mut groups: Vec<Group> = cells.iter().map(|rows| Group::of(&cloud, rows)).collect();
        while let Some((i, j)) = nearest_pair(&groups) {
            groups[i] = groups[i].joined(&groups[j]);
            groups.swap_remove(j);
        }
        let within: DMatrix<f64> = groups.iter().map(|it| &it.covariance * it.mass).sum();
        let [whole, within_types] =
            [cloud.covariance(), within].map(|it| it.symmetric_eigenvalues().max().max(0.0));
        Self { whole, within_types }
    }
}

fn leading_components(cloud: &Cloud) -> Cloud {
    let (centred, dim) = (cloud.points().relative_to(&cloud.mean()), cloud.points().dim());
    if dim <= COMPONENTS {
        return cloud.moved_to(centred);
    }
    let (matrix, noise) = (centred.matrix(), synthetic::normal(dim, COMPONENTS, 0));
    let mut axes = noise.expect("the size is small").matrix().to_owned();
    for _ in 0..POWER_ITERATIONS {
        axes = (matrix.transpose() * (matrix * axes)).qr().compute_thin_Q();
    }
    let scores = matrix * axes;
    let scores = scores.row_iter().flat_map(|row| row.iter().copied());
    cloud.moved_to(Points::computed(COMPONENTS, scores.collect()))
}

struct Group {
    mass: f64,
    mean: DVector<f64>,
    covariance: DMatrix<f64>,
}

impl Group {
    fn of(cloud: &Cloud, rows: &[usize]) -> Self {
        let (own, mass) = (cloud.subset(rows), rows.iter().map(|&row| cloud.weights()[row]).sum());
        Self { mass, mean: own.mean().into(), covariance: own.covariance() }
    }

    fn joined(&self, other: &Self) -> Self {
        let (mass, gap) = (self.mass + other.mass, &other.mean - &self.mean);
        let share = other.mass / mass;
        Self {
            mass,
            mean: &self.mean + &gap * share,
            covariance: &self.covariance * (1.0 - share)
                + &other.covariance * share
                + &gap * gap.transpose() * (share * (1.0 - share)),
        }
    }

    /// Fisher's ratio along the line between the means: their squared gap over the sum of the variances.
    fn separation(&self, other: &Self) -> f64 {
        let gap = &other.mean - &self.mean;
        let along = gap.dot(&(&self.covariance * &gap)) + gap.dot(&(&other.covariance * &gap));
        gap.norm_squared().powi(2) / along.abs()
    }
}

/// The two groups that are least apart, the earlier first, unless all are types of their own.
fn nearest_pair(groups: &[Group]) -> Option<(usize, usize)> {
    let pairs = (0..groups.len()).flat_map(|j| (0..j).map(move |i| (i, j)));
    let distance = |&(i, j): &(usize, usize)| {
        let gap = groups[i].mean.iter().zip(&groups[j].mean).map(|(a, b)| (a - b) * (a - b));
        // Ward's criterion keeps the groups compact, so that none reaches across a gap.
        gap.sum::<f64>() / (groups[i].mass.recip() + groups[j].mass.recip())
    };
    let mut pairs: Vec<_> = pairs.map(|pair| (distance(&pair), pair)).collect();
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    pairs.into_iter().map(|it| it.1).find(|&(i, j)| groups[i].separation(&groups[j]) < APART)
}
