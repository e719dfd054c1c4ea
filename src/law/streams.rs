//! The randomness of a batch of paths.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use crate::Points;

/// A random stream for each path.
#[derive(Clone)]
pub(crate) struct Streams(Vec<Xoshiro256PlusPlus>);

impl Streams {
    /// Path k has the seed `first` + k.
    pub fn new(first: u64, paths: std::ops::Range<usize>) -> Self {
        Self(
            paths
                .map(|path| rand::SeedableRng::seed_from_u64(first.wrapping_add(path as u64)))
                .collect(),
        )
    }

    /// Other streams, each of which takes one number of its own as a seed.
    pub fn fork(&mut self) -> Self {
        Self(self.0.iter_mut().map(|it| rand::SeedableRng::seed_from_u64(it.random())).collect())
    }

    /// A uniform number for each path.
    pub fn uniforms(&mut self) -> Vec<f64> {
        self.0.iter_mut().map(|stream| stream.random()).collect()
    }

    /// Standard normal numbers, `dim` for each path.
    pub fn noise(&mut self, dim: usize) -> Points {
        let mut noise = vec![0.0; dim * self.0.len()];
        noise.par_chunks_mut(dim).zip(&mut self.0).with_min_len(8192usize.div_ceil(dim)).for_each(
            |(noise, stream)| {
                noise.fill_with(|| stream.sample(StandardNormal));
            },
        );
        Points::computed(dim, noise)
    }
}
