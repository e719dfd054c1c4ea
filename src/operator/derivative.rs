//! The derivative of log C\[g\] in log g, and its transpose.

use super::{Image, Operator, divided};
use crate::Points;
use crate::kernel::Compute;

/// As a share of ε, the blur of landmarks that can stand for the source in a Hessian.
const HESSIAN_BLUR: f64 = 0.1;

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

    /// [`Self::derivative`], only as exact as a Hessian needs: with rough sums, and through landmarks
    /// of the source where a third as many of them are sharp enough.
    pub(super) fn rough_derivative(&self, image: &Image, directions: &Points) -> Points {
        let compute =
            Compute { accuracy: (100.0 * self.compute.accuracy).min(0.02), ..self.compute };
        let (problem, enough) = (self.problem, HESSIAN_BLUR * self.problem.epsilon());
        let landmarks = problem.source().landmarks(problem.source().points().len() / 3, enough);
        if landmarks.blur > enough || image.clipped().next().is_some() {
            return Operator::new(problem, compute).derivative(image, directions);
        }
        let summary = problem.between(landmarks.cloud, problem.target().clone());
        let rough = Operator::new(&summary, compute);
        rough.derivative(&rough.apply(image.log_g.clone()), directions)
    }
}
