//! The derivative of log C\[g\] in log g, and its transpose.

use super::empirical::Operator;
use super::transform::Transform;
use crate::kernel::Compute;
use crate::numeric::{add_scaled, difference, dot, zip_with};
use crate::{Points, Result};

/// As a share of ε, the blur of the landmarks in a sketch.
const SKETCH_BLUR: f64 = 0.05;
/// Further from the fixed point than this marginal error, the tails rule the sums and a sketch fails.
const SKETCH_ERROR: f64 = 0.05;

impl Operator<'_> {
    /// The change in log C\[g\] for each column of `directions`, a change in log g.
    ///
    /// It is QP·directions, where P and Q are the softmaxes of the sums for D and for C. A relaxed
    /// source turns P into (τₛ + (1 − τₛ)1αᵀ)P, and a relaxed target adds (1 − 1/τₜ)(I − 1βᵀ),
    /// where α and β are the weights that the plan is to have.
    pub fn derivative(&self, transform: &Transform, directions: &Points) -> Result<Points> {
        let (epsilon, tau) = (self.problem.epsilon(), self.problem.relaxation());
        let columns = directions.dim();
        let (_, mut at_source) =
            self.forward.means(&difference(&self.log_b, &transform.log_g), epsilon, directions)?;
        if tau.source < 1.0 {
            let masses = self.problem.fitted_source_weights(&transform.log_d);
            let mean = at_source.weighted_mean(masses.into_iter());
            for (change, mean) in at_source.values_mut().iter_mut().zip(mean.iter().cycle()) {
                *change = mean + tau.source * (*change - mean);
            }
        } else {
            transform
                .clipped()
                .for_each(|i| at_source.values_mut()[i * columns..][..columns].fill(0.0));
        }
        let (_, mut changes) = self.backward().means(
            &difference(&self.log_a, &transform.log_d_clipped),
            epsilon,
            &at_source,
        )?;
        if tau.target < 1.0 {
            let mean = directions.weighted_mean(self.wanted_weights(&transform.log_g).into_iter());
            let centred = directions.relative_to(&mean);
            add_scaled(changes.values_mut(), 1.0 - 1.0 / tau.target, centred.values());
        }
        Ok(changes)
    }

    /// The gradient of Σⱼ bⱼ·`rates`ⱼ·log C\[g\](Yⱼ) in log g: the transpose of [`Self::derivative`].
    ///
    /// Each transposed softmax is a softmax again, times a total mass, so nothing overflows.
    pub fn adjoint(&self, transform: &Transform, rates: Vec<f64>) -> Result<Vec<f64>> {
        let (epsilon, log_peak) = (self.problem.epsilon(), self.log_peak());
        let (tau, weights) = (self.problem.relaxation(), self.problem.target().weights());
        let (rates, mut log_c) = (Points::computed(1, rates), transform.log_c.clone());
        self.add_log_growth(&mut log_c, 1.0, &transform.log_g);
        let (log_sums, mut at_source) =
            self.forward.means(&difference(&self.log_b, &log_c), epsilon, &rates)?;
        let mut log_masses: Vec<f64> = (0..log_sums.len())
            .map(|i| self.log_a[i] + (log_sums[i] + log_peak - transform.log_d_clipped[i]))
            .collect();
        let total = dot(weights, rates.values());
        if tau.source < 1.0 {
            // Two masses meet at each point, and the larger becomes its unit.
            let fitted = self.problem.fitted_source_weights(&transform.log_d);
            let points = at_source.values_mut().iter_mut().zip(&mut log_masses).zip(fitted);
            for ((rate, log_mass), fitted) in points {
                let log_unit = log_mass.max(fitted.ln());
                *rate = tau.source * *rate * (*log_mass - log_unit).exp()
                    + (1.0 - tau.source) * total * (fitted.ln() - log_unit).exp();
                *log_mass = log_unit;
            }
        } else {
            transform.clipped().for_each(|i| at_source.values_mut()[i] = 0.0);
        }
        let (log_sums, means) = self.backward().means(
            &difference(&log_masses, &transform.log_d),
            epsilon,
            &at_source,
        )?;
        let mass = |j: usize| (self.log_b[j] + (log_sums[j] + log_peak - transform.log_g[j])).exp();
        let mut gradient: Vec<f64> =
            means.values().iter().enumerate().map(|(j, rate)| mass(j) * rate).collect();
        if tau.target < 1.0 {
            let mut centred = zip_with(weights, rates.values(), |b, rate| b * rate);
            add_scaled(&mut centred, -total, &self.wanted_weights(&transform.log_g));
            add_scaled(&mut gradient, 1.0 - 1.0 / tau.target, &centred);
        }
        Ok(gradient)
    }

    /// The same operator, on the same device, with sums that are only good for a Hessian.
    pub(crate) fn rough(&self) -> Self {
        Self::new(self.problem, self.rough_compute())
    }

    fn rough_compute(&self) -> Compute {
        Compute { accuracy: (100.0 * self.compute.accuracy).min(0.02), ..self.compute }
    }

    /// [`Self::derivative`] with landmarks in place of the source, if that is three times cheaper.
    pub(crate) fn sketched_derivative(
        &self,
        transform: &Transform,
        directions: &Points,
    ) -> Result<Option<Points>> {
        let (problem, epsilon) = (self.problem, self.problem.epsilon());
        if self.marginal(transform).error > SKETCH_ERROR || transform.clipped().next().is_some() {
            return Ok(None);
        }
        let most = problem.source().points().len() / 3;
        let landmarks = problem.source().landmarks(most, SKETCH_BLUR * epsilon);
        if landmarks.blur > SKETCH_BLUR * epsilon {
            return Ok(None);
        }
        let summary = problem.between(landmarks.cloud, problem.target().clone());
        let sketch = Operator::new(&summary, self.rough_compute());
        (3.0 * sketch.forward.cost(epsilon) <= self.forward.cost(epsilon))
            .then(|| sketch.derivative(&sketch.apply(transform.log_g.clone())?, directions))
            .transpose()
    }
}
