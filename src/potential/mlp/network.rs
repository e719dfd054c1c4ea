//! A fully connected network with SiLU activations and one output, forwards and backwards.

use faer::linalg::matmul::matmul;
use faer::traits::ComplexField;
use faer::{Accum, MatMut, MatRef, Par};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use crate::kernel::real::{Real, exp2};

/// Rows of a product in one task. It is fixed, so the thread count never changes a sum.
const ROWS: usize = 256;

/// The layout of a network's parameters: for each layer its weights, an output at a time, then its biases.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Network {
    /// The inputs.
    pub dim: usize,
    /// The units of each hidden layer.
    pub width: usize,
    /// The hidden layers.
    pub depth: usize,
}

/// What a forward pass leaves for the backward one. Reusing it reuses its memory.
#[derive(Default)]
pub(crate) struct Tape<T> {
    /// The output of each layer, a point at a time.
    outputs: Vec<Vec<T>>,
    /// Each activation's slope, and on the way back, the gradient before the activation.
    slopes: Vec<Vec<T>>,
}

fn product<T: Real + ComplexField>(into: &mut [T], how: Accum, left: MatRef<T>, right: MatRef<T>) {
    let into = MatMut::from_row_major_slice_mut(into, left.nrows(), right.ncols());
    matmul(into, how, left, right, T::narrow(1.0), Par::Seq);
}

fn rows_of<T>(values: &[T], columns: usize) -> MatRef<'_, T> {
    MatRef::from_row_major_slice(values, values.len() / columns, columns)
}

impl Network {
    /// (inputs, outputs, where its parameters begin) of each layer.
    fn layers(self) -> Vec<(usize, usize, usize)> {
        let mut start = 0;
        let layer = |k: usize| {
            let (inputs, outputs) = (
                if k == 0 { self.dim } else { self.width },
                if k == self.depth { 1 } else { self.width },
            );
            start += (inputs + 1) * outputs;
            (inputs, outputs, start - (inputs + 1) * outputs)
        };
        (0..=self.depth).map(layer).collect()
    }

    /// The number of parameters.
    pub fn size(self) -> usize {
        self.layers().iter().map(|(inputs, outputs, _)| (inputs + 1) * outputs).sum()
    }

    /// Random parameters that keep the activations' scale. The last layer is zero, and so is the output.
    pub(crate) fn initial<T: Real>(self, seed: u64) -> Vec<T> {
        let (mut rng, mut parameters) =
            (Xoshiro256PlusPlus::seed_from_u64(seed), vec![T::default(); self.size()]);
        for &(inputs, outputs, start) in &self.layers()[..self.depth] {
            let reach = (6.0 / inputs as f64).sqrt();
            parameters[start..][..(inputs + 1) * outputs]
                .fill_with(|| T::narrow(rng.random_range(-reach..reach)));
        }
        parameters
    }

    /// The output at each of the `points`, which are given row after row.
    pub(crate) fn forward<'a, T: Real + ComplexField>(
        self,
        parameters: &[T],
        points: &[T],
        tape: &'a mut Tape<T>,
    ) -> &'a [T] {
        let count = points.len() / self.dim;
        tape.outputs.resize(self.depth + 1, Vec::new());
        tape.slopes.resize(self.depth + 1, Vec::new());
        for (k, (inputs, outputs, start)) in self.layers().into_iter().enumerate() {
            let (weights, biases) =
                parameters[start..][..(inputs + 1) * outputs].split_at(inputs * outputs);
            let (earlier, own) = tape.outputs.split_at_mut(k);
            own[0].resize(count * outputs, T::default());
            tape.slopes[k].resize(count * outputs, T::default());
            let from = earlier.last().map_or(points, Vec::as_slice).par_chunks(ROWS * inputs);
            let to = own[0]
                .par_chunks_mut(ROWS * outputs)
                .zip(tape.slopes[k].par_chunks_mut(ROWS * outputs));
            to.zip(from).for_each(|((values, slopes), from)| {
                values.chunks_exact_mut(outputs).for_each(|row| row.copy_from_slice(biases));
                product(
                    values,
                    Accum::Add,
                    rows_of(from, inputs),
                    rows_of(weights, inputs).transpose(),
                );
                if k < self.depth {
                    dispatch!(Level::new(), simd => activate(simd, values, slopes));
                }
            });
        }
        &tape.outputs[self.depth]
    }

    /// Writes the gradient in the parameters of Σⱼ `rates`ⱼ·outputⱼ, after a forward pass on `points`.
    pub(crate) fn backward<T: Real + ComplexField>(
        self,
        parameters: &[T],
        points: &[T],
        tape: &mut Tape<T>,
        rates: &[T],
        gradient: &mut [T],
    ) {
        tape.slopes[self.depth].copy_from_slice(rates);
        for (k, (inputs, outputs, start)) in self.layers().into_iter().enumerate().rev() {
            let (earlier, own) = tape.slopes.split_at_mut(k);
            let (rates, from) = (&own[0][..], if k == 0 { points } else { &tape.outputs[k - 1] });
            let (of_weights, of_biases) =
                gradient[start..][..(inputs + 1) * outputs].split_at_mut(inputs * outputs);
            let share = (outputs / 8).clamp(32, ROWS);
            let own_gradient = || {
                of_weights
                    .par_chunks_mut(share * inputs)
                    .zip(of_biases.par_chunks_mut(share))
                    .enumerate()
                    .for_each(|(part, (weights, biases))| {
                        let own_rates = rows_of(rates, outputs).subcols(part * share, biases.len());
                        product(
                            weights,
                            Accum::Replace,
                            own_rates.transpose(),
                            rows_of(from, inputs),
                        );
                        biases.fill(T::default());
                        for row in rates.chunks_exact(outputs) {
                            biases
                                .iter_mut()
                                .zip(&row[part * share..])
                                .for_each(|(sum, rate)| *sum += *rate);
                        }
                    });
            };
            let pass_back = || {
                let Some(slopes) = earlier.last_mut() else { return };
                let chunks =
                    slopes.par_chunks_mut(ROWS * inputs).zip(rates.par_chunks(ROWS * outputs));
                chunks.for_each_init(Vec::new, |passed, (slopes, rates)| {
                    passed.resize(slopes.len(), T::default());
                    product(
                        passed,
                        Accum::Replace,
                        rows_of(rates, outputs),
                        rows_of(&parameters[start..][..inputs * outputs], inputs),
                    );
                    slopes
                        .iter_mut()
                        .zip(passed.iter())
                        .for_each(|(slope, passed)| *slope *= *passed);
                });
            };
            rayon::join(own_gradient, pass_back);
        }
    }
}

/// Replaces each x by x·σ(x), and writes its slope.
#[inline(always)]
fn activate<S: Simd, T: Real>(simd: S, values: &mut [T], slopes: &mut [T]) {
    let (lanes, one) = (T::Vector::<S>::LEN, T::Vector::<S>::splat(simd, T::narrow(1.0)));
    for (values, slopes) in values.chunks_mut(lanes).zip(slopes.chunks_mut(lanes)) {
        let x = match values.len() == lanes {
            true => T::Vector::<S>::from_slice(simd, values),
            false => {
                T::Vector::<S>::from_fn(simd, |lane| values.get(lane).copied().unwrap_or_default())
            }
        };
        let exponent = (x * T::narrow(-std::f64::consts::LOG2_E)).min(T::narrow(-T::EXP2_FLOOR));
        let sigmoid = one / (one + exp2(simd, [exponent])[0]);
        let (value, slope) = (x * sigmoid, sigmoid * (one + x * (one - sigmoid)));
        if values.len() == lanes {
            value.store_slice(values);
            slope.store_slice(slopes);
        } else {
            values.copy_from_slice(&value.as_slice()[..slopes.len()]);
            slopes.copy_from_slice(&slope.as_slice()[..values.len()]);
        }
    }
}
