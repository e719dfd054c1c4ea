//! The natural cubic spline, through knots that are far enough apart to be trusted.

/// The least gap between knots, as a share of the interval that is bent. The slope between two close
/// snapshots is mostly noise, which a spline would magnify by the ratio of the gaps. Just under a
/// half keeps evenly spaced snapshots when one is left out.
const LEAST_GAP: f64 = 0.49;

/// The snapshots on each side of an interval that shape its paths. In a spline, one further out has
/// under 2% of a say.
pub(crate) const REACH: usize = 3;

/// The spline at `at` less the straight line across the interval from the knot `left`, as Σ wₖvₖ for
/// any values vₖ at the rising `knots`: each k that takes part, with its wₖ.
pub(super) fn bend(knots: &[f64], left: usize, at: f64) -> Vec<(usize, f64)> {
    let length = knots[left + 1] - knots[left];
    let outwards = |from: usize, others: &mut dyn Iterator<Item = usize>| {
        others.fold(vec![from], |mut kept, k| {
            let gap = (knots[k] - knots[kept[kept.len() - 1]]).abs();
            kept.extend((gap >= LEAST_GAP * length).then_some(k));
            kept
        })
    };
    let mut kept = outwards(left, &mut (0..left).rev());
    let own = kept.len() - 1;
    kept.reverse();
    kept.extend(outwards(left + 1, &mut (left + 2..knots.len())));
    let gaps: Vec<f64> =
        kept.array_windows().map(|&[from, to]| (knots[to] - knots[from]) / length).collect();

    // The bend is c·v″, and the curvatures solve A·v″ = (the jumps of the slope), with v″ = 0 at
    // the ends. A is symmetric and tridiagonal, so one sweep each way gives A⁻¹c.
    let (count, share) = (kept.len(), (at - knots[left]) / length);
    let (mut c, mut pivots) = (vec![0.0; count], vec![f64::INFINITY; count]);
    for (k, share) in [(own, 1.0 - share), (own + 1, share)] {
        c[k] = share.powi(3) - share;
    }
    for k in 1..count - 1 {
        let factor = gaps[k - 1] / pivots[k - 1];
        pivots[k] = 2.0 * (gaps[k - 1] + gaps[k]) - factor * gaps[k - 1];
        c[k] -= factor * c[k - 1];
    }
    c[count - 1] = 0.0;
    (0..count - 1).rev().for_each(|k| c[k] = (c[k] - gaps[k] * c[k + 1]) / pivots[k]);
    let mut weights = vec![0.0; count];
    for (k, gap) in gaps.iter().enumerate() {
        let slope = (c[k + 1] - c[k]) / gap;
        weights[k] += slope;
        weights[k + 1] -= slope;
    }
    kept.into_iter().zip(weights).collect()
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn at_any_spacing_lines_stay_straight_and_independent_knots_are_barely_magnified() {
        let (mut rng, mut largest) = (Xoshiro256PlusPlus::seed_from_u64(0), 0.0f64);
        for decades in [0.5, 1.0, 6.0].repeat(20_000) {
            let mut knots = vec![0.0];
            (0..6).for_each(|k| knots.push(knots[k] + 10f64.powf(decades * rng.random::<f64>())));
            let (left, share) = (rng.random_range(0..6), rng.random::<f64>());
            let mut weights = vec![0.0; knots.len()];
            let at = knots[left] + share * (knots[left + 1] - knots[left]);
            bend(&knots, left, at).into_iter().for_each(|(k, weight)| weights[k] = weight);
            assert!(crate::numeric::dot(&weights, &knots).abs() < 1e-9 * knots[6]);
            weights[left] += 1.0 - share;
            weights[left + 1] += share;
            largest = largest.max(crate::numeric::dot(&weights, &weights).sqrt());
        }
        assert!(largest < 1.25, "{largest}");
    }
}
