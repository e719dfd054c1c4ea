//! Where the components start: k-means on the target, grown by splitting.

use faer::{Col, Mat};
use rayon::prelude::*;

use super::sample::{Moments, Sample};
use crate::synthetic;

/// Lloyd's iterations after each growth. The rounds of the fit do the rest.
const LLOYD: usize = 4;
/// Power iterations for the direction of a split.
const POWER: usize = 6;

/// For each block, a column for each centre that is 1 at the points nearest to it.
pub(super) fn memberships(sample: &Sample, centres: &[Col<f64>]) -> Vec<Mat<f64>> {
    let matrix = Mat::from_fn(sample.dim(), centres.len(), |j, k| centres[k][j]);
    let halves: Vec<f64> = centres.iter().map(|centre| centre.squared_norm_l2() / 2.0).collect();
    sample.map(|b| {
        let mut products = &sample.blocks[b] * &matrix;
        let mut nearest = vec![(f64::MIN, 0); products.nrows()];
        for (k, half) in halves.iter().enumerate() {
            for (best, product) in nearest.iter_mut().zip(products.col_as_slice(k)) {
                *best = if product - half > best.0 { (product - half, k) } else { *best };
            }
        }
        products.fill(0.0);
        nearest.into_iter().enumerate().for_each(|(i, (_, k))| products[(i, k)] = 1.0);
        products
    })
}

/// The clusters of a sample, with their diagonal moments.
pub(super) struct Clusters {
    members: Vec<Mat<f64>>,
    pub moments: Vec<Moments>,
}

impl Clusters {
    pub fn one(sample: &Sample) -> Self {
        Self::around(sample, &[Col::zeros(sample.dim())])
    }

    fn around(sample: &Sample, centres: &[Col<f64>]) -> Self {
        let members = memberships(sample, centres);
        Self { moments: sample.moments(&members, false), members }
    }

    pub fn centres(&self) -> Vec<Col<f64>> {
        self.moments.iter().map(|moments| moments.mean.clone()).collect()
    }

    /// With up to `count` clusters, by splitting those that vary most along one direction.
    pub fn grown(&self, sample: &Sample, count: usize) -> Self {
        let mut centres = self.centres();
        let mut splits: Vec<(usize, (f64, Col<f64>))> =
            self.widest_directions(sample).into_iter().enumerate().collect();
        splits.sort_by(|a, b| b.1.0.total_cmp(&a.1.0));
        for (k, (_, step)) in splits.into_iter().take(count - centres.len()) {
            centres.push(&centres[k] + &step);
            centres[k] -= &step;
        }
        let step = |clusters: Self, _| Self::around(sample, &clusters.centres());
        (1..LLOYD).fold(Self::around(sample, &centres), step)
    }

    /// For each cluster, its scatter along its leading axis, and a step of 0.8 deviations along that:
    /// to the mean of half of a normal cloud.
    fn widest_directions(&self, sample: &Sample) -> Vec<(f64, Col<f64>)> {
        let (dim, count) = (sample.dim(), self.moments.len());
        let noise = synthetic::normal(dim, count, 0).expect("the size is small");
        let (mut directions, mut scatters) = (noise.matrix().to_owned(), vec![0.0; count]);
        for _ in 0..POWER {
            let levels: Vec<f64> =
                (0..count).map(|k| self.moments[k].mean.transpose() * directions.col(k)).collect();
            directions = sample.sum(|b| {
                let scores = &sample.blocks[b] * &directions;
                let own = |i, k: usize| {
                    self.members[b][(i, k)] * sample.weights[b][i] * (scores[(i, k)] - levels[k])
                };
                sample.blocks[b].transpose() * Mat::from_fn(scores.nrows(), count, own)
            });
            for (mut direction, scatter) in directions.col_iter_mut().zip(&mut scatters) {
                *scatter = direction.as_ref().norm_l2().max(f64::MIN_POSITIVE);
                direction /= *scatter;
            }
        }
        let step = |k: usize| {
            (scatters[k], directions.col(k) * (0.8 * (scatters[k] / self.moments[k].mass).sqrt()))
        };
        (0..count).into_par_iter().map(step).collect()
    }

    /// Schwarz's criterion for a diagonal Gaussian on each cluster: a quick guess at how many there
    /// are. Lower is better.
    pub fn criterion(&self, sample: &Sample) -> f64 {
        let within = |j: usize| {
            self.moments.iter().map(|it| it.mass * it.covariance[(j, 0)]).sum::<f64>()
                + sample.floors[j]
        };
        let pooled: Vec<f64> = (0..sample.dim()).map(within).collect();
        let entropy = |Moments { mass, covariance, .. }: &Moments| {
            let points = mass * sample.size;
            let log_variance =
                |j: usize| ((points * covariance[(j, 0)] + pooled[j]) / (points + 1.0)).ln();
            mass * ((0..pooled.len()).map(log_variance).sum::<f64>() / 2.0 - mass.ln())
        };
        let parameters = (self.moments.len() * (2 * pooled.len() + 1)) as f64;
        self.moments.iter().map(entropy).sum::<f64>()
            + parameters * sample.size.ln() / (2.0 * sample.size)
    }
}
