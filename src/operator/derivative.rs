//! The derivative of log C\[g\] in log g, and its transpose.

use super::{Image, Operator, divided};
use crate::Points;
use crate::kernel::Compute;

/// As a share of ε, the blur of the landmarks in a sketch.
const SKETCH_BLUR: f64 = 0.05;
/// Further from the fixed point than this marginal error, the tails rule the sums and a sketch fails.
const SKETCH_ERROR: f64 = 0.05;

impl Operator<'_> {
    /// The change in log C\[g\] for each column of `directions`, a change in log g.
    ///
    /// It is QP·directions, where P and Q are the softmaxes of the sums for D and for C.
    pub fn derivative(&self, image: &Image, directions: &Points) -> Points {
        let epsilon = self.problem.epsilon();
        let (_, mut at_source) =
            self.forward.means(&divided(&self.log_b, &image.log_g), epsilon, directions);
        for i in image.clipped() {
            at_source.values_mut()[i * directions.dim()..][..directions.dim()].fill(0.0);
        }
        self.backward.means(&divided(&self.log_a, &image.log_d_clipped), epsilon, &at_source).1
    }

    /// The gradient of Σⱼ bⱼ·`rates`ⱼ·log C\[g\](Yⱼ) in log g: the transpose of [`Self::derivative`].
    ///
    /// Each transposed softmax is a softmax again, times a total mass, so nothing overflows.
    pub fn adjoint(&self, image: &Image, rates: Vec<f64>) -> Vec<f64> {
        let (epsilon, log_peak) = (self.problem.epsilon(), self.log_peak());
        let over_c = divided(&self.log_b, &image.log_c);
        let (log_sums, mut rates) =
            self.forward.means(&over_c, epsilon, &Points::computed(1, rates));
        image.clipped().for_each(|i| rates.values_mut()[i] = 0.0);
        let log_mass = |i: usize| self.log_a[i] + (log_sums[i] + log_peak - image.log_d_clipped[i]);
        let over_d: Vec<f64> = (0..rates.len()).map(|i| log_mass(i) - image.log_d[i]).collect();
        let (log_sums, rates) = self.backward.means(&over_d, epsilon, &rates);
        let mass = |j: usize| (self.log_b[j] + (log_sums[j] + log_peak - image.log_g[j])).exp();
        rates.values().iter().enumerate().map(|(j, rate)| mass(j) * rate).collect()
    }

    /// The same operator, on the same device, with sums that are only good for a Hessian.
    pub(crate) fn rough(&self) -> Self {
        Self::new(self.problem, self.rough_compute())
    }

    fn rough_compute(&self) -> Compute {
        Compute { accuracy: (100.0 * self.compute.accuracy).min(0.02), ..self.compute }
    }

    /// [`Self::derivative`] with landmarks in place of the source, if that is three times cheaper.
    pub(crate) fn sketched_derivative(&self, image: &Image, directions: &Points) -> Option<Points> {
        let (problem, epsilon) = (self.problem, self.problem.epsilon());
        if self.marginal(image).error > SKETCH_ERROR || image.clipped().next().is_some() {
            return None;
        }
        let most = problem.source().points().len() / 3;
        let landmarks = problem.source().landmarks(most, SKETCH_BLUR * epsilon);
        if landmarks.blur > SKETCH_BLUR * epsilon {
            return None;
        }
        let summary = problem.between(landmarks.cloud, problem.target().clone());
        let sketch = Operator::new(&summary, self.rough_compute());
        (3.0 * sketch.forward.cost(epsilon) <= self.forward.cost(epsilon))
            .then(|| sketch.derivative(&sketch.apply(image.log_g.clone()), directions))
    }
}
