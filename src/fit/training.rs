//! Algorithm 1: training the `mlp` potential on the risk.

use std::cell::{Cell, RefCell};

use argmin::core::{Executor, Gradient};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::adam::{Adam, Iterate};
use super::candidate::Candidate;
use super::{EffectivePoints, FitOptions, Progress};
use crate::numeric::max_magnitude;
use crate::operator::{Loss, Operator, log_normaliser};
use crate::potential::{MlpPotential, Potential, Tape};
use crate::{Class, Cloud, Error, Plan, Problem, Result};

/// The gradient of the loss on a fresh batch.
struct Batches<'a> {
    operator: &'a Operator<'a>,
    potential: &'a MlpPotential,
    inputs: Vec<f32>,
    fixed_part: Vec<f64>,
    batch: usize,
    loss: Loss,
    /// The first steps, which follow the log loss. Far from the fixed point, the squared risk has local minima.
    warm_up: usize,
    scratch: RefCell<(Xoshiro256PlusPlus, Tape<f32>)>,
    step: Cell<usize>,
    progress: &'a dyn Fn(Progress) -> Result<()>,
}

impl Gradient for Batches<'_> {
    type Param = Vec<f32>;
    type Gradient = Vec<f32>;

    fn gradient(
        &self,
        parameters: &Vec<f32>,
    ) -> std::result::Result<Vec<f32>, argmin::core::Error> {
        let (whole, (rng, tape)) = (self.operator.problem(), &mut *self.scratch.borrow_mut());
        let mut draw = |cloud: &Cloud| match cloud.points().len() {
            count if count <= self.batch => (0..count).collect(),
            count => rand::seq::index::sample(rng, count, self.batch).into_vec(),
        };
        let (rows, columns): (Vec<usize>, Vec<usize>) =
            (draw(whole.source()), draw(whole.target()));
        let is_whole = rows.len() + columns.len()
            == whole.source().points().len() + whole.target().points().len();
        let problem = (!is_whole)
            .then(|| {
                Problem::with_diffusion(
                    whole.source().subset(&rows),
                    whole.target().subset(&columns),
                    whole.diffusion(),
                )
            })
            .transpose()?;
        let on_batch =
            problem.as_ref().map(|problem| Operator::new(problem, self.operator.compute));
        let operator = on_batch.as_ref().unwrap_or(self.operator);

        let MlpPotential { network, gain, .. } = *self.potential;
        let inputs: Vec<f32> = columns
            .iter()
            .flat_map(|&j| &self.inputs[j * network.dim..][..network.dim])
            .copied()
            .collect();
        let outputs = network.forward(parameters, &inputs, tape);
        let log_g: Vec<f64> = columns
            .iter()
            .zip(outputs)
            .map(|(&j, &output)| self.fixed_part[j] + gain * f64::from(output))
            .collect();
        if !log_g.iter().all(|log| log.abs() < 1e15) {
            return Err(diverged().into());
        }
        let loss = if self.step.get() < self.warm_up { Loss::Log } else { self.loss };
        let (transform, rates) = loss.normalised_gradient(operator, log_g)?;
        // In units of the mean of g², the squared risk's gradient is as large as the other, which Adam has adapted to.
        let unit = match loss {
            Loss::Squared => {
                transform.log_g.iter().zip(&operator.log_b).map(|(g, b)| (2.0 * g + b).exp()).sum()
            }
            _ => 1.0,
        };
        let rates: Vec<f32> = rates.iter().map(|rate| (gain * rate / unit) as f32).collect();
        if !rates.iter().all(|rate| rate.abs() < 1e15) {
            return Err(diverged().into());
        }
        let mut gradient = vec![0.0; parameters.len()];
        network.backward(parameters, &inputs, tape, &rates, &mut gradient);

        self.step.set(self.step.get() + 1);
        let marginal_error = operator.marginal(&transform).error;
        (self.progress)(Progress {
            class: Some(Class::Mlp),
            degree: None,
            iteration: self.step.get(),
            marginal_error,
        })?;
        Ok(gradient)
    }
}

fn diverged() -> Error {
    Error::NotConverged("the network's values overflowed in training. Try a smaller learning rate or a larger epsilon".into())
}

pub(super) fn train(
    operator: &Operator,
    options: &FitOptions,
    progress: &dyn Fn(Progress) -> Result<()>,
) -> Result<Candidate> {
    let (problem, training) = (operator.problem(), options.training.unwrap_or_default());
    let mut potential = MlpPotential::new(problem, training.width, training.depth, training.seed);
    let narrow = |values: &[f64]| values.iter().map(|&value| value as f32).collect::<Vec<f32>>();
    let batches = Batches {
        operator,
        potential: &potential,
        inputs: narrow(&potential.inputs(problem.target().points())),
        fixed_part: potential.fixed_part(problem.target().points()),
        batch: training.batch.unwrap_or(usize::MAX),
        scratch: RefCell::new((Xoshiro256PlusPlus::seed_from_u64(!training.seed), Tape::default())),
        step: Cell::new(0),
        loss: options.loss,
        warm_up: training.steps / 2,
        progress,
    };
    let trained =
        Executor::new(batches, Adam::new(training.learning_rate, potential.parameters.len()))
            .configure(|state: Iterate| {
                state.param(narrow(&potential.parameters)).max_iters(training.steps as u64)
            })
            .run()
            .map(|result| result.state.param.unwrap_or_default());
    potential.parameters = trained.map_err(Error::of_solver)?.into_iter().map(f64::from).collect();

    let log_g = potential.log_values(problem.target().points());
    if !log_g.iter().all(|log| log.is_finite()) || max_magnitude(&log_g) > 1e15 {
        return Err(diverged());
    }
    potential.shift = log_normaliser(problem.target(), &log_g);
    let transform = operator.apply(log_g.iter().map(|log| log + potential.shift).collect())?;
    Ok(Candidate {
        risk: options.loss.risk(operator, &transform),
        marginal: operator.marginal(&transform),
        effective_points: EffectivePoints::of(operator, &transform),
        clipping: None,
        iterations: training.steps,
        stopped_early: false,
        plan: Plan::fitted(operator, Potential::Mlp(potential), transform.log_g),
    })
}
