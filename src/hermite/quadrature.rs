//! Gaussian quadrature on boxes and on ℝᵈ.

use std::num::NonZeroUsize;

use gauss_quad::{GaussHermite, GaussLegendre};

use super::functions::fill_functions;
use crate::numeric::dot;
use crate::{Cloud, Points, Result};

/// Nodes and weights such that Σ wₖ f(yₖ) ≈ ∫ f(y) dy.
#[derive(Clone, Debug)]
pub struct Quadrature {
    /// The yₖ.
    pub nodes: Points,
    /// The wₖ.
    pub weights: Vec<f64>,
}

impl Quadrature {
    /// The Gauss–Legendre rule with `count` nodes (at least one) along each of the given sides.
    pub fn on_box(sides: &[(f64, f64)], count: usize) -> Self {
        let rule = GaussLegendre::new(at_least_one(count));
        let axis = |&(low, high): &(f64, f64)| {
            let (middle, half) = (low.midpoint(high), (high - low) / 2.0);
            rule.iter().map(|&(node, weight)| (middle + half * node, half * weight)).collect()
        };
        Self::product(&sides.iter().map(axis).collect::<Vec<_>>())
    }

    /// The Gauss–Hermite rule, exact for exp(−|y − centre|²/width²) times a polynomial of degree
    /// below 2·`count` in each coordinate.
    pub fn on_space(centre: &[f64], width: f64, count: usize) -> Self {
        let rule = GaussHermite::new(at_least_one(count));
        // gauss-quad's own weights lose all relative accuracy in the tails; 1/Σψₖ(x)² does not.
        let weight = |node: f64| {
            let mut table = vec![0.0; count.max(1)];
            let log_scale = fill_functions(node, &mut table);
            (-2.0 * log_scale - dot(&table, &table).ln()).exp()
        };
        let axis =
            |middle: &f64| rule.nodes().map(|&x| (middle + width * x, width * weight(x))).collect();
        Self::product(&centre.iter().map(axis).collect::<Vec<_>>())
    }

    fn product(axes: &[Vec<(f64, f64)>]) -> Self {
        let mut rule = vec![(Vec::new(), 1.0)];
        for axis in axes {
            let extend = |(node, weight): &(Vec<f64>, f64)| {
                axis.iter()
                    .map(|(x, w)| ([node, &[*x][..]].concat(), weight * w))
                    .collect::<Vec<_>>()
            };
            rule = rule.iter().flat_map(extend).collect();
        }
        let (nodes, weights): (Vec<Vec<f64>>, Vec<f64>) = rule.into_iter().unzip();
        Self { nodes: Points::computed(axes.len(), nodes.concat()), weights }
    }

    /// ∫ f.
    pub fn integrate(&self, f: impl Fn(&[f64]) -> f64) -> f64 {
        self.nodes.rows().zip(&self.weights).map(|(node, weight)| weight * f(node)).sum()
    }

    /// The law with this density, as a cloud on the nodes. The empirical operator of two such
    /// clouds is the population operator, to the accuracy of the rules.
    pub fn cloud(&self, density: impl Fn(&[f64]) -> f64) -> Result<Cloud> {
        let masses =
            self.nodes.rows().zip(&self.weights).map(|(node, weight)| weight * density(node));
        Cloud::weighted(self.nodes.clone(), &masses.collect::<Vec<f64>>())
    }
}

fn at_least_one(count: usize) -> NonZeroUsize {
    NonZeroUsize::new(count).unwrap_or(NonZeroUsize::MIN)
}
