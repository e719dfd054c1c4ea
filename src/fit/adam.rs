//! Adam, as an argmin solver.

use argmin::core::{Error, Gradient, IterState, KV, Problem, Solver, State};
use rayon::prelude::*;

const MEAN_DECAY: f32 = 0.9;
const SQUARE_DECAY: f32 = 0.99;

pub(super) type Iterate = IterState<Vec<f32>, (), (), (), (), f32>;

/// Kingma and Ba's Adam. Its rate falls to zero along half a cosine over the state's iterations, so
/// that the last steps settle.
pub(super) struct Adam {
    rate: f32,
    /// The running mean of each parameter's gradient, and of its square.
    moments: Vec<(f32, f32)>,
}

impl Adam {
    pub fn new(rate: f64, size: usize) -> Self {
        Self { rate: rate as f32, moments: vec![(0.0, 0.0); size] }
    }
}

impl<O: Gradient<Param = Vec<f32>, Gradient = Vec<f32>>> Solver<O, Iterate> for Adam {
    fn name(&self) -> &str {
        "Adam"
    }

    fn next_iter(
        &mut self,
        problem: &mut Problem<O>,
        mut state: Iterate,
    ) -> Result<(Iterate, Option<KV>), Error> {
        let mut parameters = state.take_param().ok_or_else(|| Error::msg("Adam needs a start"))?;
        let (gradient, step) = (problem.gradient(&parameters)?, state.get_iter() as f32);
        let falling =
            (std::f32::consts::FRAC_PI_2 * step / state.get_max_iters() as f32).cos().powi(2);
        let rate = self.rate * falling * (1.0 - SQUARE_DECAY.powf(step + 1.0)).sqrt()
            / (1.0 - MEAN_DECAY.powf(step + 1.0));
        let each =
            parameters.par_iter_mut().zip(&mut self.moments).zip(gradient).with_min_len(1 << 15);
        each.for_each(|((parameter, (mean, square)), slope)| {
            *mean += (1.0 - MEAN_DECAY) * (slope - *mean);
            *square += (1.0 - SQUARE_DECAY) * (slope * slope - *square);
            *parameter -= rate * *mean / (square.sqrt() + 1e-8);
        });
        Ok((state.param(parameters), None))
    }
}
