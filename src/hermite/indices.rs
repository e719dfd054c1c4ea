//! Multi-indices of bounded total degree.

use faer::Mat;

/// p = C(n + d, d), the number of multi-indices of degree at most n. It saturates at `usize::MAX`.
pub fn basis_size(dim: usize, degree: usize) -> usize {
    let (few, many) = (dim.min(degree), dim.max(degree));
    let grow = |size: usize, k: usize| Some(size.checked_mul(many.checked_add(k)?)? / k);
    (1..=few).try_fold(1, grow).unwrap_or(usize::MAX)
}

/// Every α ∈ ℕ₀ᵈ with |α| ≤ n: by total degree, and within one degree in falling lexicographic order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MultiIndices {
    degree: usize,
    indices: Vec<Vec<usize>>,
    /// The same, an axis at a time.
    orders: Vec<Vec<usize>>,
}

impl MultiIndices {
    /// The indices in `dim` dimensions up to `degree`.
    pub fn new(dim: usize, degree: usize) -> Self {
        let mut indices = vec![vec![0; dim]];
        let mut previous_degree = 0..1;
        for _ in 0..degree {
            for parent in previous_degree.clone() {
                // Raising only the last nonzero axis, or a later one, reaches each index once.
                let last = indices[parent].iter().rposition(|&order| order > 0).unwrap_or(0);
                for axis in last..dim {
                    let mut child = indices[parent].clone();
                    child[axis] += 1;
                    indices.push(child);
                }
            }
            previous_degree = previous_degree.end..indices.len();
        }
        let orders = (0..dim).map(|k| indices.iter().map(|index| index[k]).collect());
        Self { degree, orders: orders.collect(), indices }
    }

    /// n.
    pub fn degree(&self) -> usize {
        self.degree
    }

    /// The indices, in order.
    pub fn as_slice(&self) -> &[Vec<usize>] {
        &self.indices
    }

    /// h_α at each row of `points`, in a column for each α. It suits many points that lie within a few deviations,
    /// whose values need no scale.
    pub(crate) fn polynomials(&self, points: &Mat<f64>) -> Mat<f64> {
        let count = points.nrows();
        let mut products = Mat::ones(count, self.indices.len());
        for (axis, orders) in self.orders.iter().enumerate() {
            let (z, mut table) = (points.col_as_slice(axis), vec![1.0; count]);
            for n in 1..=self.degree {
                let (root, scale) = (((n - 1) as f64).sqrt(), (n as f64).sqrt().recip());
                let [last, before] =
                    [n - 1, n.saturating_sub(2)].map(|k| &table[k * count..][..count]);
                let next =
                    z.iter().zip(last).zip(before).map(|((z, a), b)| (z * a - root * b) * scale);
                table.extend(Vec::from_iter(next));
            }
            for (k, &order) in orders.iter().enumerate().filter(|it| *it.1 > 0) {
                let column = products.col_as_slice_mut(k).iter_mut().zip(&table[order * count..]);
                column.for_each(|(product, value)| *product *= value);
            }
        }
        products
    }

    /// Fills `row` with Πₖ tableₖ\[αₖ\] for each α. `fill_axis` writes one axis's table and returns
    /// the log of its scale; the result is the sum of those logs.
    pub(super) fn fill_products(
        &self,
        row: &mut [f64],
        fill_axis: impl Fn(usize, &mut [f64]) -> f64,
    ) -> f64 {
        let (mut table, mut log_scale) = (vec![0.0; self.degree + 1], 0.0);
        row.fill(1.0);
        for (axis, orders) in self.orders.iter().enumerate() {
            log_scale += fill_axis(axis, &mut table);
            row.iter_mut().zip(orders).for_each(|(entry, &order)| *entry *= table[order]);
        }
        log_scale
    }
}
