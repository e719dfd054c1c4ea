//! One draw of the experiment behind Theorem 3.2. The examples draw their curves from it too.

use hermite_bridge::fit::{Objective, minimise, warm_start};
use hermite_bridge::operator::Operator;
use hermite_bridge::potential::{HermiteClass, HermiteLimits, LinearClass, Potential};
use hermite_bridge::solver::FixedPointGoal;
use hermite_bridge::synthetic::ExactBridge;
use hermite_bridge::{Bridge, Class, FitOptions, Loss, Problem, Schedule};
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
    limits: HermiteLimits,
}

/// The degree that Theorem 3.2 asks for, which grows like log max(N, M).
pub fn theorem_degree(size: usize) -> usize {
    (size as f64).ln().ceil() as usize
}

impl Study {
    pub fn new(dim: usize) -> Self {
        let setting = Setting::exact(dim);
        Self { limits: setting.theorem_limits(), setting, exact: ExactBridge::example(dim) }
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
    pub fn draws(
        &self,
        class: Class,
        degree: usize,
        sweep: Sweep,
        size: usize,
        draws: usize,
        seed: u64,
    ) -> Vec<Errors> {
        let seeds = (0..draws as u64)
            .into_par_iter()
            .map(|draw| (seed << 40) + ((size as u64) << 16) + draw);
        seeds.map(|seed| self.errors(class, degree, self.sample(sweep, size, seed))).collect()
    }

    fn errors(&self, class: Class, degree: usize, problem: Problem) -> Errors {
        let (log_g, bridge) = if class == Class::Hermite {
            self.theorem_estimate(degree, problem)
        } else {
            let degree = (class == Class::LogHermite).then_some(degree);
            let options = FitOptions {
                degree,
                loss: Loss::Squared,
                tolerance: Some(1e-4),
                ..FitOptions::with(class)
            };
            let bridge = problem.fit(&options).unwrap().0;
            (bridge.log_potential(self.setting.nodes()).unwrap(), bridge)
        };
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
            potential: self.setting.distance(&log_g, self.setting.solution.target_log_potential()),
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

    /// The minimiser (2.7) of the squared risk over the normalised members of Gₙ(B), with g and D
    /// clipped at the theorem's own constants: log ĝ on the nodes, and its bridge.
    fn theorem_estimate(&self, degree: usize, problem: Problem) -> (Vec<f64>, Bridge) {
        let goal = FixedPointGoal { aim: 1e-4, ..FixedPointGoal::default() };
        let (operator, class) = (
            Operator::new(&problem, goal.accuracy()),
            HermiteClass::new(&problem, degree, self.limits.clone()),
        );
        let log_g = operator.fixed_point(goal, None, &|_, _| Ok(())).unwrap().transform.log_g;
        let start = warm_start(
            &class,
            &vec![0.0; class.design().ncols()],
            &log_g,
            problem.target().weights(),
        )
        .unwrap();
        let objective = Objective { class: &class, operator: &operator, loss: Loss::Squared };
        let member = minimise(objective, start, 1e-5, 50, &|_, _| Ok(())).unwrap().member;
        let Potential::Hermite(potential) = class.potential(member.coefficients) else {
            unreachable!()
        };
        (
            potential.log_values(self.setting.nodes()),
            Bridge::from_log_potential(problem, member.values.log_g).unwrap(),
        )
    }
}
