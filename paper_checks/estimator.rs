//! Sections 1 and 2: the fixed point, the empirical operator and the estimator.

use std::f64::consts::TAU;

use argmin::core::{Executor, State};
use argmin::solver::neldermead::NelderMead;
use hermite_bridge::fit::Objective;
use hermite_bridge::operator::{LogInterval, Operator};
use hermite_bridge::potential::{HermiteClass, LinearClass, Potential};
use hermite_bridge::synthetic::{self, ExactBridge};
use hermite_bridge::{Bridge, Class, FitOptions, Loss, Problem};
use rayon::prelude::*;

use crate::setting::{Setting, solve, unit_noise};
use crate::study::{Study, Sweep};
use crate::support::*;

/// q(Xᵢ, Yⱼ), row after row, by its definition.
fn kernel_matrix(problem: &Problem) -> Vec<f64> {
    let (source, target, epsilon) =
        (problem.source().points(), problem.target().points(), problem.epsilon());
    let q = |x: &[f64], y: &[f64]| {
        x.iter()
            .zip(y)
            .map(|(x, y)| (-(x - y).powi(2) / (2.0 * epsilon)).exp() / (TAU * epsilon).sqrt())
            .product()
    };
    source.rows().flat_map(|x| target.rows().map(move |y| q(x, y))).collect()
}

/// aᵢbⱼ q(Xᵢ, Yⱼ)/(Dᵢgⱼ), row after row.
fn plan(problem: &Problem, log_d: &[f64], log_g: &[f64]) -> Vec<f64> {
    let (a, b, m) = (problem.source().weights(), problem.target().weights(), log_g.len());
    kernel_matrix(problem)
        .iter()
        .enumerate()
        .map(|(k, q)| a[k / m] * b[k % m] * q / (log_d[k / m] + log_g[k % m]).exp())
        .collect()
}

fn plan_of(bridge: &Bridge) -> Vec<f64> {
    let transform = Operator::new(bridge.problem(), 0.0)
        .apply(bridge.plan().unwrap().target_log_potential().to_vec())
        .unwrap();
    plan(bridge.problem(), &transform.log_d, &transform.log_g)
}

#[test]
fn eq_1_5_the_coupling_minimises_entropy() {
    let setting = Setting::p();
    let (problem, log_g) =
        (&setting.problem, setting.solution.plan().unwrap().target_log_potential());
    let zeros = vec![0.0; problem.source().points().len()];
    let log_density: Vec<f64> =
        setting.nodes().rows().map(|y| setting.target_upper.0.ln() - 5.0 * y[0] * y[0]).collect();
    let (printed, proper) = (plan(problem, &zeros, log_g), plan(problem, &zeros, &log_density));
    pin(printed.iter().sum(), 0.329);

    // Bridges at other noise levels are other couplings of the same marginals.
    let entropy = |plan: &[f64], reference: &[f64]| {
        plan.iter().zip(reference).map(|(p, r)| p * (p / r).ln()).sum::<f64>()
    };
    let entropies = [1.0, 0.5, 0.9, 1.1, 100.0].map(|horizon| {
        let coupling = plan_of(&solve(&unit_noise(
            problem.source().clone(),
            problem.target().clone(),
            horizon,
        )));
        (entropy(&coupling, &proper), entropy(&coupling, &printed))
    });
    let gap = entropies[0].0 - entropies[0].1;
    for (proper, printed) in &entropies[1..] {
        assert!(*proper > entropies[0].0 && (proper - printed - gap).abs() < 1e-9);
    }
    let mass: f64 = printed.iter().sum();
    finding(
        "1.5",
        CORRECTED,
        format!(
            "The printed reference has mass {mass:.3}; against ρ₀q every entropy moves by {gap:.3}"
        ),
    );
}

#[test]
fn eq_2_4_the_potential_is_a_fixed_point() {
    let error = max((1..=3).map(|dim| {
        let (setting, exact) = (Setting::exact(dim), ExactBridge::example(dim));
        let log_g: Vec<f64> = setting.nodes().rows().map(|y| exact.potential(y).ln()).collect();
        let other = setting.member(setting.theorem_bounds(), seed()).log_values(setting.nodes());
        let transform = setting.apply(&other);
        assert!(
            sup_distance(
                &setting.apply(&scaled(&other, 7.0)).log_c,
                &scaled(&transform.log_c, 7.0)
            ) < 1e-10
        );
        let ratios = transform.log_c.iter().zip(&other).map(|(c, g)| (c - g).exp());
        assert!(
            (ratios.zip(setting.problem.target().weights()).map(|(r, b)| r * b).sum::<f64>() - 1.0)
                .abs()
                < 1e-12
        );
        sup_distance(&setting.apply(&log_g).log_c, &log_g)
            .max(sup_distance(setting.solution.plan().unwrap().target_log_potential(), &log_g))
    }));
    assert!(error < 1e-8);
    finding(
        "2.4",
        HOLDS,
        format!(
            "g* is recovered from its marginals to {error:.0e} in d = 1, 2, 3; solutions form a ray"
        ),
    );
}

#[test]
fn eq_2_5_unclipped_it_is_sinkhorn_and_clipping_breaks_the_marginals() {
    let problem = five_point_problem();
    let mut scaled_matrix = kernel_matrix(&problem);
    for _ in 0..500 {
        for row in scaled_matrix.chunks_mut(4) {
            let total: f64 = row.iter().sum();
            row.iter_mut().for_each(|entry| *entry /= 5.0 * total);
        }
        for j in 0..4 {
            let total: f64 = scaled_matrix.iter().skip(j).step_by(4).sum();
            scaled_matrix.iter_mut().skip(j).step_by(4).for_each(|entry| *entry /= 4.0 * total);
        }
    }
    let bridge = solve(&problem);
    assert!(max(plan_of(&bridge).iter().zip(&scaled_matrix).map(|(a, b)| (a - b).abs())) < 1e-11);

    let interval = LogInterval { low: 0.08f64.ln(), high: 0.11f64.ln() };
    let operator = Operator::new(&problem, 0.0);
    let mut transform = operator
        .apply_clipped(bridge.plan().unwrap().target_log_potential().to_vec(), interval)
        .unwrap();
    for _ in 0..2000 {
        transform = operator.apply_clipped(transform.log_c, interval).unwrap();
    }
    let rows: Vec<f64> = plan(&problem, &transform.log_d_clipped, &transform.log_g)
        .chunks(4)
        .map(|row| 5.0 * row.iter().sum::<f64>())
        .collect();
    let (low, high) = (min(rows.clone()), max(rows));
    within(low, 0.405, 0.415);
    pin(high, 1.43);
    finding(
        "2.5",
        HOLDS,
        format!(
            "Unclipped, it is matrix scaling; clipped to [0.08, 0.11], rows carry {low:.2} to {high:.2} of their mass"
        ),
    );
}

#[test]
fn eq_2_6_the_squared_risk_falls_with_the_scale() {
    let setting = Setting::p();
    let [one, small] = [1.0, 1e-3].map(|g: f64| setting.risk(&vec![g.ln(); setting.nodes().len()]));
    approx::assert_relative_eq!(one, reference("/problem_P/risk_of_one")[0], max_relative = 1e-11);
    approx::assert_relative_eq!(small, 1e-6 * one, epsilon = 0.0, max_relative = 1e-11);
    finding("2.6", HOLDS, format!("R(1) = {one:.3e} and R(0.001) = {small:.3e}"));
}

#[test]
fn eq_2_7_without_a_normalisation_the_minimiser_collapses() {
    let study = Study::new(1);
    let setting = &study.setting;
    let errors = [200, 1600].map(|size| {
        let problem = study.sample(Sweep::Both, size, seed());
        let (operator, class) = (
            Operator::new(&problem, 1e-5),
            HermiteClass::new(&problem, 4, setting.theorem_limits()),
        );
        let objective = Objective { class: &class, operator: &operator, loss: Loss::Squared };
        let projection = setting.projection(4, setting.theorem_bounds()).coefficients;
        // The risk is nearly flat along the ray of g*, so the search starts at several scales.
        let searches = [1.0, 0.5, 0.25, 0.12].map(|scale| {
            let vertex = |k: usize| {
                projection
                    .iter()
                    .enumerate()
                    .map(|(i, c)| scale * (c - 0.1 * f64::from(i == k)))
                    .collect()
            };
            let solver = NelderMead::new((0..6).map(vertex).collect::<Vec<Vec<f64>>>())
                .with_sd_tolerance(0.0)
                .unwrap();
            Executor::new(objective, solver)
                .configure(|state| state.max_iters(300))
                .run()
                .unwrap()
                .state
        });
        let best =
            searches.iter().min_by(|a, b| a.get_best_cost().total_cmp(&b.get_best_cost())).unwrap();
        let Potential::Hermite(found) = class.potential(best.get_best_param().unwrap().clone())
        else {
            unreachable!()
        };
        setting.distance(
            &found.log_values(setting.nodes()),
            setting.solution.plan().unwrap().target_log_potential(),
        )
    });
    assert!(errors.iter().all(|&error| error > 0.3), "{errors:?}");
    finding(
        "2.7",
        FALSE,
        format!(
            "Over the clipped class, ‖ĝ − g*‖ is {:.2} at N = 200 and {:.2} at N = 1600",
            errors[0], errors[1]
        ),
    );
}

#[test]
fn eq_2_7_the_normalised_minimiser_is_consistent() {
    let study = Study::new(1);
    let [few, many] = [200, 1600].map(|size| {
        let error = |draw: u64| {
            let options = FitOptions {
                degree: Some(4),
                loss: Loss::Squared,
                ..FitOptions::with(Class::Hermite)
            };
            let bridge =
                study.sample(Sweep::Both, size, 1000 * seed() + draw).fit(&options).unwrap().0;
            let mean_inverse =
                exp(bridge.plan().unwrap().target_log_potential()).map(f64::recip).sum::<f64>()
                    / size as f64;
            assert!((mean_inverse - 1.0).abs() < 1e-12);
            let log_g = bridge.plan().unwrap().log_potential(study.setting.nodes()).unwrap();
            study
                .setting
                .distance(&log_g, study.setting.solution.plan().unwrap().target_log_potential())
        };
        (0..60).map(error).sum::<f64>() / 60.0
    });
    within(few, 0.008, 0.025);
    within(many / few, 0.2, 0.55);
    finding(
        "2.7",
        CORRECTED,
        format!("With mean 1/g = 1, ‖ĝ − g*‖ is {few:.4} at N = 200 and {many:.4} at N = 1600"),
    );
}

#[test]
fn eq_2_7_the_minimised_risk_never_rises_with_the_degree() {
    // A wide or shifted target puts the fixed point far from every low degree, among many local minima.
    let cases = [Class::Hermite, Class::LogHermite]
        .into_iter()
        .flat_map(|class| [Loss::Log, Loss::Squared].map(|loss| (class, loss)));
    let cases: Vec<_> = cases
        .flat_map(|case| [(1.0, 0.0), (1.3, 0.0), (0.8, 1.0)].map(|law| (case, law)))
        .collect();
    let rise = |k: usize| {
        let ((class, loss), (scale, shift)) = cases[k];
        let cloud =
            |side: u64| synthetic::normal(100, 2, 100 * seed() + 2 * k as u64 + side).unwrap();
        let target = hermite_bridge::Points::new(
            2,
            cloud(1).values().iter().map(|y| scale * y + shift).collect(),
        )
        .unwrap();
        let problem = Problem::with_epsilon(cloud(0), target, 0.25).unwrap();
        let risk = |degree| {
            problem
                .fit(&FitOptions { degree: Some(degree), loss, ..FitOptions::with(class) })
                .unwrap()
                .1
                .risk
        };
        let risks: Vec<f64> = (0..=8).map(risk).collect();
        max(risks.windows(2).map(|pair| pair[1] / pair[0]))
    };
    let rise = max((0..cases.len()).into_par_iter().map(rise).collect::<Vec<f64>>());
    // The sums of such a fit are right to 10⁻⁴.
    assert!(rise <= 1.0 + 1e-3, "{rise}");
    finding(
        "2.7",
        HOLDS,
        format!(
            "On 12 samples, for both classes and both losses, one more degree multiplies the minimised risk by at most {rise:.3}"
        ),
    );
}
