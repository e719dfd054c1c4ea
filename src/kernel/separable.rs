//! Sums of unit variance over all the nodes of a box. The kernel is a product over the axes, and so are the values, so
//! a sum takes no exponential for each pair, only a matrix product for each axis.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use rayon::prelude::*;

use crate::Points;
use crate::numeric::{max, zip_with};

/// The queries of one task, and the most tasks that each have a copy of the box.
const TASK: usize = 16;
const COPIES: usize = 8;
/// A sum of scaled terms that is smaller may have lost some of them to underflow.
const LEAST_SUM: f64 = 1e-250;
/// A term whose log lies this far below the largest adds nothing.
const NEGLIGIBLE: f64 = 45.0;

/// Σ tensor[k₀, k₁, …]·table₀[a₀, k₀]·table₁[a₁, k₁]…, for each [a₀, a₁, …]. In both, the last index runs fastest.
pub(crate) fn contracted(tensor: &[f64], tables: &[Mat<f64>]) -> Vec<f64> {
    let first = along_last(tensor, tables[tables.len() - 1].as_ref());
    tables.iter().rev().skip(1).fold(first, |tensor, table| along_last(&tensor, table.as_ref()))
}

/// The same along the last axis alone, whose new index comes first.
fn along_last(tensor: &[f64], table: MatRef<f64>) -> Vec<f64> {
    let rest = tensor.len() / table.ncols();
    let mut result = vec![0.0; table.nrows() * rest];
    let (output, tensor) = (
        MatMut::from_column_major_slice_mut(&mut result, rest, table.nrows()),
        MatRef::from_row_major_slice(tensor, rest, table.ncols()),
    );
    matmul(output, Accum::Replace, tensor, table.transpose(), 1.0, Par::Seq);
    result
}

/// Each product of an entry of each of some `lists`, or under another `combine` each sum.
fn outer(lists: &[Vec<f64>], first: f64, combine: impl Fn(f64, f64) -> f64 + Copy) -> Vec<f64> {
    lists.iter().fold(vec![first], |all, list| {
        let mut next = Vec::with_capacity(all.len() * list.len());
        all.iter().for_each(|&a| next.extend(list.iter().map(|&b| combine(a, b))));
        next
    })
}

/// Zero where it would underflow, which takes far longer.
fn exp(log: f64) -> f64 {
    if log > -700.0 { log.exp() } else { 0.0 }
}

/// The softmax of bⱼ − |xᵢ − yⱼ|²/2 over the nodes yⱼ of a box, for each query xᵢ.
///
/// As much of b as is a sum over the axes goes into the kernel's factors, each of which is scaled to a peak of one.
pub(crate) struct Separable {
    /// The exponential of what is left of b.
    weights: Vec<f64>,
    rows: Vec<Row>,
    /// log Σⱼ exp(bⱼ − |xᵢ − yⱼ|²/2).
    pub log_sums: Vec<f64>,
}

/// One query's softmax: the product of its factors and the weights, times `scale`. Where that product underflows,
/// the scale is zero, and the softmax is listed node by node.
struct Row {
    factors: Vec<Vec<f64>>,
    scale: f64,
    listed: Vec<(usize, f64)>,
}

/// Takes from some `logs` on a box their largest in each slice along each axis, one axis after the other.
fn take_parts(logs: &mut [f64], axes: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let mut stride = logs.len();
    let part = |axis: &Vec<f64>| {
        stride /= axis.len();
        let mut part = vec![f64::MIN; axis.len()];
        for block in logs.chunks(stride * axis.len()) {
            part.iter_mut()
                .zip(block.chunks(stride))
                .for_each(|(top, run)| *top = run.iter().fold(*top, |a, b| a.max(*b)));
        }
        for (run, top) in logs.chunks_mut(stride).zip(part.iter().cycle()) {
            run.iter_mut().for_each(|log| *log -= top);
        }
        part
    };
    axes.iter().map(part).collect()
}

/// The log of the sum of exp(`rest` + the `logs` of each axis), and the nodes that count in it, with their shares.
/// None of the logs is positive, so most runs along the last axis need no look.
fn listed(logs: &[Vec<f64>], rest: &[f64]) -> (f64, Vec<(usize, f64)>) {
    let (last, leading) = logs.split_last().expect("there is an axis");
    let leading = outer(leading, 0.0, |a, b| a + b);
    let mut runs = Vec::from_iter(0..leading.len());
    runs.sort_unstable_by(|&a, &b| leading[b].total_cmp(&leading[a]));
    let (mut top, mut terms) = (f64::MIN, Vec::new());
    for run in runs {
        if leading[run] < top - NEGLIGIBLE {
            break;
        }
        for (node, own) in (run * last.len()..).zip(last) {
            let term = leading[run] + own + rest[node];
            if term > top - NEGLIGIBLE {
                top = top.max(term);
                terms.push((node, term));
            }
        }
    }
    terms.retain(|term| term.1 > top - NEGLIGIBLE);
    let total = top + terms.iter().map(|term| (term.1 - top).exp()).sum::<f64>().ln();
    (total, terms.into_iter().map(|(node, term)| (node, (term - total).exp())).collect())
}

impl Separable {
    /// `axes` has the nodes' coordinates along each. Some, but not all, of the `log_weights` may be −∞.
    pub fn new(queries: &Points, axes: &[Vec<f64>], mut log_weights: Vec<f64>) -> Self {
        let parts = take_parts(&mut log_weights, axes);
        let weights = log_weights.par_iter().with_min_len(4096).map(|&log| exp(log)).collect();
        let all = Self { weights, rows: Vec::new(), log_sums: Vec::new() };
        let ones: Vec<_> = axes.iter().map(|axis| Mat::ones(1, axis.len())).collect();
        let scaled_logs = |query: &[f64]| {
            let of_axis = |k: usize| {
                zip_with(&axes[k], &parts[k], |y, own| own - (query[k] - y).powi(2) / 2.0)
            };
            let (mut logs, mut scale): (Vec<Vec<f64>>, _) =
                ((0..axes.len()).map(of_axis).collect(), 0.0);
            for logs in &mut logs {
                let top = max(logs);
                logs.iter_mut().for_each(|log| *log -= top);
                scale += top;
            }
            (logs, scale)
        };
        let of_task = |queries: &[f64]| {
            let logs: Vec<_> = queries.chunks(axes.len()).map(scaled_logs).collect();
            let factors = |logs: &[Vec<f64>]| {
                logs.iter().map(|it| it.iter().copied().map(exp).collect()).collect()
            };
            let rows = Vec::from_iter(logs.iter().map(|it| Row {
                factors: factors(&it.0),
                scale: 1.0,
                listed: Vec::new(),
            }));
            let sums = all.sums(&rows, &ones);
            rows.into_iter().zip(logs).zip(sums).map(|((row, (logs, log_scale)), sum)| {
                if sum[0] >= LEAST_SUM {
                    return (Row { scale: sum[0].recip(), ..row }, log_scale + sum[0].ln());
                }
                let (log_sum, listed) = listed(&logs, &log_weights);
                (Row { scale: 0.0, listed, ..row }, log_scale + log_sum)
            })
        };
        let (rows, log_sums) =
            queries.values().par_chunks(2 * TASK * axes.len()).flat_map_iter(of_task).unzip();
        Self { rows, log_sums, ..all }
    }

    /// About the multiply-adds that it took. A query whose softmax is listed takes many times its share.
    pub fn work(&self) -> f64 {
        let listed = self.rows.iter().filter(|row| !row.listed.is_empty()).count();
        self.weights.len() as f64 * (self.rows.len() + 16 * listed) as f64
    }

    /// For each of some queries, its scaled terms, [`contracted`] with `tables`. All share the one large product.
    fn sums(&self, rows: &[Row], tables: &[Mat<f64>]) -> Vec<Vec<f64>> {
        let (last, size) = (tables.len() - 1, tables[tables.len() - 1].nrows());
        let scaled = |rows: &[Row], axis: usize| {
            let (table, size) = (&tables[axis], tables[axis].nrows());
            let mut scaled = Mat::zeros(table.ncols(), rows.len() * size);
            for (k, (row, own)) in
                rows.iter().flat_map(|row| table.row_iter().map(move |own| (row, own))).enumerate()
            {
                let entries =
                    scaled.col_as_slice_mut(k).iter_mut().zip(own.iter().zip(&row.factors[axis]));
                entries.for_each(|(entry, (value, factor))| *entry = value * factor);
            }
            scaled
        };
        let all = along_last(&self.weights, scaled(rows, last).transpose());
        let finish = |(row, own): (&[Row], &[f64])| {
            (0..last)
                .rev()
                .fold(own.to_vec(), |own, axis| along_last(&own, scaled(row, axis).transpose()))
        };
        rows.chunks(1).zip(all.chunks(all.len() / (rows.len() * size) * size)).map(finish).collect()
    }

    /// For each query, the `wanted` entries of its softmax, [`contracted`] with `tables`.
    pub fn means(&self, tables: &[Mat<f64>], wanted: &[usize]) -> Points {
        let of_task = |rows: &[Row]| {
            let of_row = |(row, sums): (&Row, Vec<f64>)| {
                if row.listed.is_empty() {
                    return (sums, row.scale);
                }
                let mut shares = vec![0.0; self.weights.len()];
                row.listed.iter().for_each(|&(node, share)| shares[node] = share);
                (contracted(&shares, tables), 1.0)
            };
            let all = rows.iter().zip(self.sums(rows, tables)).map(of_row);
            Vec::from_iter(
                all.flat_map(|(sums, scale)| wanted.iter().map(move |&k| sums[k] * scale)),
            )
        };
        Points::computed(wanted.len(), self.rows.par_chunks(TASK).flat_map_iter(of_task).collect())
    }

    /// What each node receives when each query hands out one of the `masses` by its softmax.
    pub fn received(&self, masses: &[f64]) -> Vec<f64> {
        let of_task = |(rows, masses): (&[Row], &[f64])| {
            let last = rows[0].factors.len() - 1;
            let leading = |(row, mass): (&Row, &f64)| {
                outer(&row.factors[..last], mass * row.scale, |a, b| a * b)
            };
            let leading = rows.iter().zip(masses).map(leading).collect::<Vec<_>>().concat();
            let trailing = Mat::from_fn(rows[0].factors[last].len(), rows.len(), |k, i| {
                rows[i].factors[last][k]
            });
            let sums = trailing
                * MatRef::from_row_major_slice(&leading, rows.len(), leading.len() / rows.len());
            let sums = sums.col_iter().flat_map(|column| column.iter());
            let mut received: Vec<f64> =
                sums.zip(&self.weights).map(|(sum, weight)| sum * weight).collect();
            for (row, &mass) in rows.iter().zip(masses) {
                row.listed.iter().for_each(|&(node, share)| received[node] += mass * share);
            }
            received
        };
        let size = self.rows.len().div_ceil(COPIES).max(8 * TASK);
        let parts: Vec<_> =
            self.rows.par_chunks(size).zip(masses.par_chunks(size)).map(of_task).collect();
        parts
            .iter()
            .fold(vec![0.0; self.weights.len()], |sum, part| zip_with(&sum, part, |a, b| a + b))
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;
    use crate::numeric::{add_scaled, dot, log_sum_exp, softmax, squared_distance};
    use crate::synthetic;

    /// The strongest coupling of the axes makes the product form underflow.
    #[test]
    fn sums_agree_with_a_plain_loop() {
        for (dim, coupling) in [(1, 0.3), (2, 0.3), (3, 0.3), (2, 40.0), (3, 40.0)] {
            let axes = Vec::from_iter(
                (0..dim).map(|k| Vec::from_iter((0..9 + k).map(|j| 12.0 * j as f64 - 50.0))),
            );
            let column = |k: usize| {
                let lists = axes
                    .iter()
                    .enumerate()
                    .map(|(j, axis)| axis.iter().map(|y| f64::from(j == k) * y).collect());
                let lists: Vec<Vec<f64>> = lists.collect();
                outer(&lists, 0.0, |a, b| a + b)
            };
            let columns = Vec::from_iter((0..dim).map(column));
            let nodes = Vec::from_iter(
                (0..columns[0].len()).map(|j| Vec::from_iter(columns.iter().map(|it| it[j]))),
            );
            let log = |y: &Vec<f64>| {
                if y[0] < -45.0 {
                    f64::NEG_INFINITY
                } else {
                    -coupling * (y[0] - y[dim - 1] / 2.0).powi(2)
                }
            };
            let logs = Vec::from_iter(nodes.iter().map(log));
            let queries = Points::computed(
                dim,
                synthetic::normal(150, dim, 1).unwrap().values().iter().map(|x| 30.0 * x).collect(),
            );
            let sums = Separable::new(&queries, &axes, logs.clone());
            assert!(coupling < 1.0 || sums.rows.iter().any(|row| !row.listed.is_empty()));
            let tables = Vec::from_iter(
                axes.iter().map(|it| Mat::from_fn(2, it.len(), |a, k| it[k].powi(a as i32))),
            );
            let (means, mut received) =
                (sums.means(&tables, &[1 << (dim - 1)]), vec![0.0; nodes.len()]);
            for (i, x) in queries.rows().enumerate() {
                let terms = Vec::from_iter(
                    nodes.iter().zip(&logs).map(|(y, log)| log - squared_distance(x, y) / 2.0),
                );
                assert_abs_diff_eq!(sums.log_sums[i], log_sum_exp(&terms), epsilon = 1e-9);
                assert_abs_diff_eq!(
                    means.row(i)[0],
                    dot(&softmax(&terms), &columns[0]),
                    epsilon = 1e-8
                );
                add_scaled(&mut received, i as f64, &softmax(&terms));
            }
            let masses = Vec::from_iter((0..150).map(f64::from));
            assert_abs_diff_eq!(sums.received(&masses)[..], received[..], epsilon = 1e-7);
        }
    }
}
