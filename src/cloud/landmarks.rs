//! A few weighted points that stand for a whole cloud.

use rayon::prelude::*;

use super::{Cloud, Points};
use crate::numeric::{max, zip_with};

/// Beyond this many dimensions, more of them are not taken to share a cell's spread.
const SHARING_AXES: usize = 5;
/// A large cloud is cut where a sample would be, which has so many points for each cell, and at most this
/// share of them all.
const SAMPLE: (usize, f64) = (16, 0.25);

/// The centres of mass of some cells that partition a cloud.
pub(crate) struct Landmarks {
    pub cloud: Cloud,
    /// The variance that they lose, along one axis.
    pub blur: f64,
}

struct Cell {
    rows: Vec<usize>,
    mean: Vec<f64>,
    /// The weighted sum of squared offsets from the mean.
    scatter: f64,
    widest_axis: usize,
    /// Its place among the [`Cuts`].
    node: usize,
}

/// For each cell there has been: if it was cut, the axis, the place on it, and the first of its halves.
type Cuts = Vec<Option<(usize, f64, usize)>>;

impl Cell {
    fn new(cloud: &Cloud, rows: Vec<usize>, node: usize) -> Self {
        let (first, mut mass) = (cloud.points().row(rows[0]), 0.0);
        let (mut sums, mut squares) = (vec![0.0; first.len()], vec![0.0; first.len()]);
        for &row in &rows {
            let (point, weight) = (&cloud.points().row(row)[..first.len()], cloud.weights[row]);
            for k in 0..first.len() {
                sums[k] += weight * (point[k] - first[k]);
                squares[k] += weight * (point[k] - first[k]).powi(2);
            }
            mass += weight;
        }
        let scatters = zip_with(&squares, &sums, |squares, sum| squares - sum * sum / mass);
        let widest = max(&scatters);
        Self {
            rows,
            mean: zip_with(first, &sums, |first, sum| first + sum / mass),
            scatter: scatters.iter().sum(),
            widest_axis: scatters.iter().position(|&scatter| scatter == widest).unwrap_or(0),
            node,
        }
    }

    /// The two sides of its mean, unless rounding leaves one of them empty.
    fn halves(&self, cloud: &Cloud, cuts: &mut Cuts) -> Option<[Self; 2]> {
        let (axis, first, mut counts) = (self.widest_axis, cuts.len(), [0; 2]);
        let mut sides = [self.rows.clone(), self.rows.clone()];
        for &row in &self.rows {
            let side = usize::from(cloud.points().row(row)[axis] > self.mean[axis]);
            sides[side][counts[side]] = row;
            counts[side] += 1;
        }
        (!counts.contains(&0)).then(|| {
            cuts[self.node] = Some((axis, self.mean[axis], first));
            cuts.extend([None, None]);
            [0, 1].map(|side| Self::new(cloud, sides[side][..counts[side]].to_vec(), first + side))
        })
    }
}

impl Cloud {
    /// The centres of at most `most` cells, or of so many that their blur is down to `enough`.
    pub(crate) fn landmarks(&self, most: usize, enough: f64) -> Landmarks {
        // Cells must follow the mass, and light points need cells too.
        let (count, dim) = (self.weights.len(), self.points.dim());
        let blended =
            self.reweighted(self.weights.iter().map(|w| w.midpoint(1.0 / count as f64)).collect());
        let mut cuts = vec![None];
        let mut cells = match most > 1 && (SAMPLE.0 * most) as f64 <= SAMPLE.1 * count as f64 {
            true => {
                let sample = blended.sample_with_tails(SAMPLE.0 * most);
                // A few cuts are left for what the sample has missed.
                sample.refine(&mut vec![sample.whole()], &mut cuts, most - most / 8, enough);
                blended.cells(&cuts)
            }
            false => vec![blended.whole()],
        };
        blended.refine(&mut cells, &mut cuts, most, enough);

        let centre = |cell: &Cell| {
            let own = Cell::new(self, cell.rows.clone(), 0);
            (own.mean, cell.rows.iter().map(|&row| self.weights[row]).sum::<f64>())
        };
        let (centres, masses): (Vec<_>, Vec<f64>) = cells.par_iter().map(centre).unzip();
        let cloud = Self::from(Points::computed(dim, centres.concat())).reweighted(masses);
        Landmarks { cloud, blur: self.blur(&cells) }
    }

    fn whole(&self) -> Cell {
        Cell::new(self, (0..self.weights.len()).collect(), 0)
    }

    fn blur(&self, cells: &[Cell]) -> f64 {
        cells.iter().map(|cell| cell.scatter).sum::<f64>()
            / self.points.dim().min(SHARING_AXES) as f64
    }

    /// Halves the most scattered cells until there are `most`, or their blur is down to `enough`.
    fn refine(&self, cells: &mut Vec<Cell>, cuts: &mut Cuts, most: usize, enough: f64) {
        while cells.len() < most && self.blur(cells) > enough {
            // A round takes the most scattered eighth.
            cells.sort_by(|a, b| a.scatter.total_cmp(&b.scatter));
            let count = cells.len();
            for cell in cells.split_off(count - count.div_ceil(8).min(most - count)) {
                cells.extend(cell.halves(self, cuts).map_or_else(|| vec![cell], Vec::from));
            }
            if cells.len() == count {
                break;
            }
        }
    }

    /// The cells that some cuts make of the points.
    fn cells(&self, cuts: &Cuts) -> Vec<Cell> {
        let leaf = |point: &[f64]| {
            let mut node = 0;
            while let Some((axis, place, first)) = cuts[node] {
                node = first + usize::from(point[axis] > place);
            }
            node
        };
        let leaves: Vec<usize> = self
            .points
            .values()
            .par_chunks(self.points.dim())
            .with_min_len(4096)
            .map(leaf)
            .collect();
        let mut rows = vec![Vec::new(); cuts.len()];
        leaves.into_iter().enumerate().for_each(|(row, leaf)| rows[leaf].push(row));
        let filled = rows.into_par_iter().enumerate().filter(|(_, rows)| !rows.is_empty());
        filled.map(|(node, rows)| Cell::new(self, rows, node)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::synthetic;

    #[test]
    fn landmarks_keep_the_mean_and_lose_just_their_blur() {
        [1000, 4000].into_iter().for_each(check_mean_and_blur);
    }

    fn check_mean_and_blur(count: usize) {
        let cloud = Cloud::from(synthetic::normal(count, 3, 1).unwrap());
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
