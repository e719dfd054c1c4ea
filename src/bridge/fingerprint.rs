//! A number that tells one model from another, so that each has noise of its own under one seed.

use rayon::prelude::*;

use super::{Bridge, Law};
use crate::Cloud;
use crate::numeric::mix;
use crate::potential::Potential;

/// A sum over the points, so that their order plays no part. It may move the last digits of a weight.
fn of_cloud(cloud: &Cloud) -> u64 {
    let of_point = |(point, &weight): (&[f64], &f64)| {
        // Adding zero turns −0 into 0.
        let words = point.iter().zip(0..).map(|(x, column)| mix(column, (x + 0.0).to_bits()));
        mix(words.fold(0, u64::wrapping_add), (weight as f32).to_bits().into())
    };
    let (points, dim) = (cloud.points().values(), cloud.points().dim());
    let points = points.par_chunks(dim).zip(cloud.weights()).with_min_len((1 << 15) / dim);
    points.map(of_point).reduce(|| 0, u64::wrapping_add)
}

impl Bridge {
    /// `seed`, mixed with the problem in the direction of travel, and with the class and its size.
    /// Fitted values are left out, because their last digits depend on the processor; but networks
    /// differ in nothing else.
    pub(crate) fn mixed_into(&self, seed: u64, reverse: bool) -> u64 {
        let plan = match self {
            Self::Plan(plan) => plan,
            // With its points or without them, a learned law is one model.
            Self::Learned(learned) => {
                let (own, epsilon) = match learned.law() {
                    Law::Mixture(it) => {
                        let centres = it.components.iter().flat_map(|it| it.centre.iter().copied());
                        (centres.collect(), it.epsilon)
                    }
                    Law::Density(it) => (vec![it.size() as f64], it.epsilon),
                };
                let numbers =
                    learned.law().place().0.concat().into_iter().chain(own).chain([epsilon]);
                return numbers.map(f64::to_bits).fold(mix(seed, reverse.into()), mix);
            }
        };
        let (problem, tau) = (plan.problem(), plan.problem().relaxation());
        let mut sides = [(problem.source(), tau.source), (problem.target(), tau.target)];
        sides.rotate_left(reverse.into());
        let sides = sides.into_iter().flat_map(|(cloud, tau)| [of_cloud(cloud), tau.to_bits()]);
        let class = match plan.potential.fitted() {
            Potential::Hermite(it) => mix(1, it.coefficients.len() as u64),
            Potential::LogHermite(it) => mix(2, it.coefficients.len() as u64),
            Potential::Mlp(it) => it.parameters.iter().map(|x| x.to_bits()).fold(3, mix),
            Potential::Sinkhorn(_) | Potential::Guarded(..) => 0,
        };
        let process = problem.process().and_then(|it| serde_json::to_vec(it).ok());
        let process = process.into_iter().flatten().map(u64::from);
        sides.chain([problem.epsilon().to_bits(), class]).chain(process).fold(seed, mix)
    }
}
