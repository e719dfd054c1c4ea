//! Theorems 3.1 and 3.2. Each slope is held to one-sided limits on its 95% interval.

use hermite_bridge::metrics::Slope;
use hermite_bridge::operator::{Operator, log_normaliser};
use hermite_bridge::potential::HermitePotential;
use hermite_bridge::{FitOptions, Loss};
use rayon::prelude::*;

use crate::study::{Errors, Study, Sweep};
use crate::support::*;

const SIZES: [usize; 6] = [32, 64, 128, 256, 512, 1024];

/// Random members of the theorem's class, with their population risks.
struct FiniteClass {
    study: Study,
    members: Vec<(HermitePotential, f64)>,
}

impl FiniteClass {
    fn new(size: u64) -> Self {
        let study = Study::new(1);
        let member = |k: u64| {
            let member = study.setting.member(study.setting.theorem_bounds(), 1000 * seed() + k);
            let risk = study.setting.risk(&member.log_values(study.setting.nodes()));
            (member, risk)
        };
        Self { members: (0..size).map(member).collect(), study }
    }

    /// (empirical risk, population risk) of each member, on one draw.
    fn risks(&self, size: usize, draw: u64) -> Vec<(f64, f64)> {
        let problem =
            self.study.sample(Sweep::Both, size, (seed() << 32) + ((size as u64) << 16) + draw);
        let (operator, setting) = (Operator::new(&problem, 1e-5), &self.study.setting);
        let risks = |(member, risk): &(HermitePotential, f64)| {
            let transform = operator
                .apply_clipped(
                    member.log_values(problem.target().points()),
                    setting.d_interval(setting.theorem_bounds()),
                )
                .unwrap();
            (Loss::Squared.risk(&operator, &transform), *risk)
        };
        self.members.iter().map(risks).collect()
    }
}

fn deviation(risks: &[(f64, f64)]) -> f64 {
    max(risks.iter().map(|(empirical, population)| (empirical - population).abs()))
}

#[test]
fn eq_3_2_the_excess_risk_is_at_most_twice_the_deviation() {
    // The source is exact, so the basis stays the same. The ball is wide enough for the rival at any sample's scale.
    let (study, degree) = (Study::new(1), 1);
    let (setting, options) = (&study.setting, study.options(degree));
    let options = FitOptions {
        coefficient_bound: options.coefficient_bound.map(|b| 4.0 * b),
        tolerance: Some(1e-8),
        ..options
    };
    let rival = setting.problem.fit(&options).unwrap().0;
    let ratio = |draw: u64| {
        let problem = study.sample(Sweep::Target, 50, (seed() << 32) + draw);
        let ((chosen, report), operator) =
            (problem.fit(&options).unwrap(), Operator::new(&problem, 0.0));
        let on_sample = rival.plan().unwrap().log_potential(problem.target().points()).unwrap();
        let factor = log_normaliser(problem.target(), &on_sample).exp();
        let empirical = [
            report.risk,
            Loss::Squared.risk(&operator, &operator.apply(scaled(&on_sample, factor)).unwrap()),
        ];
        let population = [
            chosen.plan().unwrap().log_potential(setting.nodes()).unwrap(),
            scaled(rival.plan().unwrap().target_log_potential(), factor),
        ]
        .map(|log_g| setting.risk(&log_g));
        // Only the deviations of these two enter, so this holds just if the fit does as well on the sample as its rival.
        let (excess, deviations) = (
            population[0] - population[1],
            (population[0] - empirical[0]) + (empirical[1] - population[1]),
        );
        assert!(excess <= deviations + 1e-4 * report.risk, "{excess} against {deviations}");
        excess.max(0.0) / deviations.abs()
    };
    let ratio = max((0..300).into_par_iter().map(ratio).collect::<Vec<f64>>());
    within(ratio, 0.3, 1.01);
    finding(
        "3.1, (3.2)",
        HOLDS,
        format!(
            "On 300 samples, the fit's excess over the best of G₁ reaches {ratio:.2} of their two deviations, which twice the supremum bounds"
        ),
    );
}

#[test]
fn theorem_3_1_the_printed_bound_vanishes_for_one_function() {
    let mut class = FiniteClass::new(1);
    let one = &mut class.members[0];
    (one.0.envelope.log_floor, one.0.envelope.decay, one.0.envelope.log_ceiling) = (0.0, 0.0, 0.0);
    one.1 = class.study.setting.risk(&one.0.log_values(class.study.setting.nodes()));
    let mean = (0..1000).map(|draw| deviation(&class.risks(50, draw))).sum::<f64>() / 1000.0;
    within(mean, 8e-4, 1.15e-3);
    finding(
        "3.1, deviation",
        FALSE,
        format!(
            "The class {{1}} has entropy 0 but a deviation of {mean:.1e} at N = M = 50; log(2𝒩) mends it"
        ),
    );
}

#[test]
fn theorem_3_1_the_uniform_deviation_falls_like_the_root() {
    let class = FiniteClass::new(40);
    let draws = SIZES.map(|size| {
        (
            size as f64,
            (0..150).into_par_iter().map(|draw| deviation(&class.risks(size, draw))).collect(),
        )
    });
    let slope = Slope::of_means(&draws);
    assert!(slope.interval(0.95).1 <= -0.35 && slope.interval(0.95).0 >= -0.75, "{slope}");
    finding(
        "3.1, deviation",
        CORRECTED,
        format!("Slope {slope} over 40 members; the theorem's constants are not explicit"),
    );
}

/// The slopes of the risk, of ‖ĝ − g*‖ and of the drift's error in d = 1, 2 and 3.
fn check_rates(sweep: Sweep, statement: &str) {
    let slopes = [(1, 300), (2, 120), (3, 60)].map(|(dim, draws)| {
        let study = Study::new(dim);
        let errors = SIZES.map(|size| study.draws(sweep, size, draws, seed()));
        let slope = |measure: fn(&Errors) -> f64| {
            Slope::of_means(
                &SIZES
                    .iter()
                    .zip(&errors)
                    .map(|(&size, draws)| (size as f64, draws.iter().map(measure).collect()))
                    .collect::<Vec<_>>(),
            )
        };
        let (risk, potential) = (slope(|errors| errors.risk), slope(|errors| errors.potential));
        // The theorem promises −½ for the risk; a squared loss earns more.
        assert!(
            risk.interval(0.95).1 <= -0.7 && potential.interval(0.95).1 <= -0.35,
            "d = {dim}: {risk} and {potential}"
        );
        let drift = slope(|errors| errors.drift);
        assert!(drift.interval(0.95).1 <= -0.35, "d = {dim}: {drift}");
        [risk, potential, drift].map(|slope| slope.to_string())
    });
    let [risk, potential, drift] =
        [0, 1, 2].map(|k| slopes.each_ref().map(|of_dim| of_dim[k].as_str()).join(", "));
    finding(
        statement,
        HOLDS,
        format!("Slopes in d = 1, 2, 3. Risk: {risk}. ‖ĝ − g*‖: {potential}. Drift: {drift}"),
    );
}

#[test]
fn theorem_3_2_the_rate_in_n() {
    check_rates(Sweep::Source, "3.2, rate in N");
}

#[test]
fn theorem_3_2_the_rate_in_m() {
    check_rates(Sweep::Target, "3.2, rate in M");
}

#[test]
fn theorem_3_2_the_rate_in_both() {
    check_rates(Sweep::Both, "3.2, rate in N = M");
}
