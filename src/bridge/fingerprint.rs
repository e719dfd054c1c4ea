//! A number that tells one model from another, so that each has noise of its own under one seed.

use super::Bridge;
use crate::Cloud;
use crate::potential::Potential;

/// A round of SplitMix64, after which each bit of either input has reached every bit.
fn mix(state: u64, word: u64) -> u64 {
    let z = (state ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

/// A sum over the points, so that their order plays no part. It may move the last digits of a weight.
fn of_cloud(cloud: &Cloud) -> u64 {
    let of_point = |(point, &weight): (&[f64], &f64)| {
        // Adding zero turns −0 into 0.
        point.iter().map(|x| (x + 0.0).to_bits()).fold((weight as f32).to_bits().into(), mix)
    };
    cloud.points().rows().zip(cloud.weights()).map(of_point).fold(0, u64::wrapping_add)
}

impl Bridge {
    /// `seed`, mixed with the problem in the direction of travel, and with the class and its size.
    /// Fitted values are left out, because their last digits depend on the processor; but networks
    /// differ in nothing else.
    pub(super) fn mixed_into(&self, seed: u64, reverse: bool) -> u64 {
        let (problem, tau) = (&self.problem, self.problem.relaxation());
        let mut sides = [(problem.source(), tau.source), (problem.target(), tau.target)];
        sides.rotate_left(reverse.into());
        let sides = sides.into_iter().flat_map(|(cloud, tau)| [of_cloud(cloud), tau.to_bits()]);
        let class = match &self.potential {
            Potential::Hermite(it) => mix(1, it.coefficients.len() as u64),
            Potential::LogHermite(it) => mix(2, it.coefficients.len() as u64),
            Potential::Mlp(it) => it.parameters.iter().map(|x| x.to_bits()).fold(3, mix),
            Potential::Sinkhorn(_) => 0,
        };
        sides.chain([problem.epsilon().to_bits(), class]).fold(seed, mix)
    }
}
