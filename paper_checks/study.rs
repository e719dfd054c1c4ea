//! One draw of the experiment behind Theorem 3.2.

use hermite_bridge::synthetic::ExactBridge;
use hermite_bridge::{Class, FitOptions, Loss, Problem, Schedule};
use rayon::prelude::*;

use crate::setting::{Setting, unit_noise};

/// Which clouds are sampled. The other side is its quadrature.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sweep {
    Source,
    Target,
    Both,
}

/// How far one estimate is from the truth.
#[derive(Clone, Copy)]
pub struct Errors {
    /// The population risk R(ĝ), under the squared loss.
    pub risk: f64,
    /// ‖ĝ − g*‖ in L²(ρ_T).
    pub potential: f64,
    /// The error of the drift at T/2, in L²(ρ₀).
    pub drift: f64,
}

/// The exact family in one dimension or more.
pub struct Study {
    pub setting: Setting,
    exact: ExactBridge,
    /// The minimiser (2.7) of the squared risk over Gₙ(B), with g and D clipped at the theorem's own constants.
    options: FitOptions,
}

/// The degree that Theorem 3.2 asks for, which grows like log max(N, M).
pub fn theorem_degree(size: usize) -> usize {
    (size as f64).ln().ceil() as usize
}

impl Study {
    pub fn new(dim: usize) -> Self {
        let setting = Setting::exact(dim);
        let (class, limits) = (setting.theorem_bounds(), setting.theorem_limits());
        let options = FitOptions {
            loss: Loss::Squared,
            tolerance: Some(1e-3),
            coefficient_bound: Some(limits.bound * (2.0 * limits.log_unit).exp()),
            envelope: Some([class.floor, class.decay, class.ceiling]),
            d_bounds: Some(setting.d_bounds(class).into()),
            ..FitOptions::with(Class::Hermite)
        };
        Self { options, setting, exact: ExactBridge::example(dim) }
    }

    /// The estimator of Theorem 3.2.
    pub fn options(&self, degree: usize) -> FitOptions {
        FitOptions { degree: Some(degree), ..self.options.clone() }
    }

    pub fn sample(&self, sweep: Sweep, size: usize, seed: u64) -> Problem {
        let pairs = |stream: u64| {
            self.exact.sample_pairs(size, seed.wrapping_mul(2).wrapping_add(stream)).unwrap()
        };
        let population = &self.setting.problem;
        let source =
            if sweep == Sweep::Target { population.source().clone() } else { pairs(0).0.into() };
        let target =
            if sweep == Sweep::Source { population.target().clone() } else { pairs(1).1.into() };
        unit_noise(source, target, self.exact.horizon)
    }

    /// The errors of `draws` independent estimates from `size` points.
    pub fn draws(&self, sweep: Sweep, size: usize, draws: usize, seed: u64) -> Vec<Errors> {
        let seeds = (0..draws as u64)
            .into_par_iter()
            .map(|draw| (seed << 40) + ((size as u64) << 16) + draw);
        seeds
            .map(|seed| self.errors(theorem_degree(size), self.sample(sweep, size, seed)))
            .collect()
    }

    fn errors(&self, degree: usize, problem: Problem) -> Errors {
        let bridge = problem.fit(&self.options(degree)).unwrap().0;
        let log_g = bridge.plan().unwrap().log_potential(self.setting.nodes()).unwrap();
        let (source, time) = (self.setting.problem.source(), self.exact.horizon / 2.0);
        let drifts = bridge.drift(source.points(), time, Schedule::Constant).unwrap();
        let squared_error = |((x, drift), weight): ((&[f64], &[f64]), &f64)| {
            weight
                * self
                    .exact
                    .drift(x, time)
                    .iter()
                    .zip(drift)
                    .map(|(a, b)| (a - b).powi(2))
                    .sum::<f64>()
        };
        Errors {
            risk: self.setting.risk(&log_g),
            potential: self
                .setting
                .distance(&log_g, self.setting.solution.plan().unwrap().target_log_potential()),
            drift: source
                .points()
                .rows()
                .zip(drifts.rows())
                .zip(source.weights())
                .map(squared_error)
                .sum::<f64>()
                .sqrt(),
        }
    }
}
