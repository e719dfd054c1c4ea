//! A few weighted points that stand for a whole cloud.

use super::{Cloud, Points};
use crate::numeric::{max, zip_with};

/// Beyond this many dimensions, more of them are not taken to share a cell's spread.
const SHARING_AXES: usize = 5;

/// The centres of mass of some cells that partition a cloud.
pub(crate) struct Landmarks {
    pub cloud: Cloud,
    /// The variance that they lose, along one axis.
    pub blur: f64,
}

struct Cell {
    rows: Vec<usize>,
    mean: Vec<f64>,
    /// The sum of squared offsets from the mean. Each point counts by the mean of its own weight and
    /// the average weight: cells must follow the mass, and light points need cells too.
    scatter: f64,
    widest_axis: usize,
}

impl Cell {
    fn new(cloud: &Cloud, rows: Vec<usize>) -> Self {
        let (points, average) = (cloud.points(), 1.0 / cloud.points().len() as f64);
        let (first, mut count) = (points.row(rows[0]), 0.0);
        let (mut sums, mut squares) = (vec![0.0; first.len()], vec![0.0; first.len()]);
        for &row in &rows {
            let (point, share) =
                (&points.row(row)[..first.len()], (cloud.weights[row] + average) / 2.0);
            for k in 0..first.len() {
                sums[k] += share * (point[k] - first[k]);
                squares[k] += share * (point[k] - first[k]).powi(2);
            }
            count += share;
        }
        let scatters = zip_with(&squares, &sums, |squares, sum| squares - sum * sum / count);
        let widest = max(&scatters);
        Self {
            rows,
            mean: zip_with(first, &sums, |first, sum| first + sum / count),
            scatter: scatters.iter().sum(),
            widest_axis: scatters.iter().position(|&scatter| scatter == widest).unwrap_or(0),
        }
    }

    /// The two sides of its mean, unless rounding leaves one of them empty.
    fn halves(&self, cloud: &Cloud) -> Option<[Self; 2]> {
        let (axis, mut counts) = (self.widest_axis, [0; 2]);
        let mut sides = [self.rows.clone(), self.rows.clone()];
        for &row in &self.rows {
            let side = usize::from(cloud.points().row(row)[axis] > self.mean[axis]);
            sides[side][counts[side]] = row;
            counts[side] += 1;
        }
        let half = |side: usize| Self::new(cloud, sides[side][..counts[side]].to_vec());
        (!counts.contains(&0)).then(|| [half(0), half(1)])
    }
}

impl Cloud {
    /// Halves the most scattered cells until there are `most`, or their blur is down to `enough`.
    pub(crate) fn landmarks(&self, most: usize, enough: f64) -> Landmarks {
        let points = self.points();
        let blur = |cells: &[Cell]| {
            cells.iter().map(|cell| cell.scatter).sum::<f64>()
                / points.dim().min(SHARING_AXES) as f64
        };
        let mut cells = vec![Cell::new(self, (0..points.len()).collect())];
        while cells.len() < most && blur(&cells) > enough {
            // A round takes the most scattered eighth.
            cells.sort_by(|a, b| a.scatter.total_cmp(&b.scatter));
            let count = cells.len();
            for cell in cells.split_off(count - count.div_ceil(8).min(most - count)) {
                cells.extend(cell.halves(self).map_or_else(|| vec![cell], Vec::from));
            }
            if cells.len() == count {
                break;
            }
        }
        let (mut centres, mut masses) = (Vec::new(), Vec::new());
        for cell in &cells {
            centres.extend(self.subset(&cell.rows).mean());
            masses.push(cell.rows.iter().map(|&row| self.weights[row]).sum());
        }
        let cloud = Self::from(Points::computed(points.dim(), centres)).reweighted(masses);
        Landmarks { cloud, blur: blur(&cells) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::synthetic;

    #[test]
    fn landmarks_keep_the_mean_and_lose_just_their_blur() {
        let cloud = Cloud::from(synthetic::normal(1000, 3, 1).unwrap());
        let Landmarks { cloud: few, blur } = cloud.landmarks(50, 0.0);
        assert_eq!(few.points().len(), 50);
        approx::assert_abs_diff_eq!(few.mean()[..], cloud.mean()[..], epsilon = 1e-12);
        let lost = (cloud.covariance() - few.covariance()).trace() / 3.0;
        approx::assert_relative_eq!(blur, lost, max_relative = 1e-10);
        assert!(blur < 0.2 && cloud.landmarks(50, 2.0 * blur).cloud.points().len() < 30);
    }

    #[test]
    fn landmarks_crowd_where_the_mass_is() {
        let points = Points::new(1, (0..1000).map(f64::from).collect()).unwrap();
        let weights = [vec![1.0; 100], vec![1e-9; 900]].concat();
        let few = Cloud::weighted(points, &weights).unwrap().landmarks(100, 0.0).cloud;
        // An even spread would put a tenth of them there.
        assert!(few.points().values().iter().filter(|&&x| x < 100.0).count() > 16);
    }

    #[test]
    fn equal_points_share_a_landmark_and_a_light_outlier_has_its_own() {
        let values = (0..301).map(|k| if k < 300 { f64::from(k % 3) } else { 1e4 }).collect();
        let weights = [vec![1.0; 300], vec![1e-200]].concat();
        let cloud = Cloud::weighted(Points::new(1, values).unwrap(), &weights).unwrap();
        let mut places = cloud.landmarks(50, 0.0).cloud.points().values().to_vec();
        places.sort_by(f64::total_cmp);
        assert_eq!(places, [0.0, 1.0, 2.0, 1e4]);
    }
}
