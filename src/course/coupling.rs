//! The mass that goes from each point of one snapshot to each point of another.

use super::Course;
use super::chain::Chain;
use crate::cloud::{Sparse, Sparsity};
use crate::numeric::softmax;
use crate::{Points, Result};

impl Course {
    /// The product of the plans from the time `from` to the later time `to`, without its smallest entries:
    /// a number for the `sparsity` is the share of each row to keep. The whole would sum to one.
    ///
    /// Rows and columns are the snapshots' [input rows](crate::Cloud::input_rows).
    pub fn coupling(&self, from: f64, to: f64, sparsity: impl Into<Sparsity>) -> Result<Sparse> {
        let sparsity = sparsity.into();
        sparsity.check()?;
        let (from, to) = self.snapshots_between(from, to)?;
        let chain = Chain::new(&self.bridges[from..to], false)?;
        let (first, last) = (chain.first().input_rows(), chain.last().input_rows());
        let links = chain.links(&Points::computed(1, vec![0.0; last.len()]))?;
        // Each interval's rows are cut once, and so are those of each product.
        let sparsity =
            Sparsity { mass: sparsity.mass.powf(1.0 / (2 * links.len() - 1) as f64), ..sparsity };

        let mut onward = links[0].plan.likeliest_ends(&links[0].log_scales, sparsity)?;
        for link in &links[1..] {
            let step = link.plan.likeliest_ends(&link.log_scales, sparsity)?;
            let product = |row: usize| {
                let mut shares = vec![0.0; last.len()];
                for (middle, share) in step.row(row) {
                    onward
                        .row(link.places[middle])
                        .for_each(|(end, then)| shares[end] += share * then);
                }
                sparsity.keep(row, &shares)
            };
            onward = Sparse::built((step.shape().0, last.len()), "mass", |rows| {
                rows.map(product).collect()
            })?;
        }
        let masses = softmax(&links[links.len() - 1].log_masses);
        let shape = [from, to].map(|snapshot| self.row_count(snapshot));
        Ok(onward.spread(shape, [first, last], &masses))
    }

    /// The input rows of a snapshot, as far as the last that has any weight.
    pub(crate) fn row_count(&self, snapshot: usize) -> usize {
        let arriving =
            snapshot.checked_sub(1).map(|before| self.bridges[before].problem().target());
        let leaving = self.bridges.get(snapshot).map(|bridge| bridge.problem().source());
        arriving
            .into_iter()
            .chain(leaving)
            .flat_map(|it| it.input_rows())
            .max()
            .map_or(0, |last| last + 1)
    }
}
