//! Values computed with 50 digits. Each block of the fixture defines its own terms.

use std::f64::consts::PI;
use std::sync::LazyLock;

use hermite_bridge::hermite::{FunctionBasis, Quadrature, hermite_function};
use hermite_bridge::operator::{LogInterval, Operator};
use hermite_bridge::potential::{HermiteLimits, SinkhornPotential};
use hermite_bridge::synthetic::{ExactBridge, Gaussian, GaussianBridge};
use hermite_bridge::{Bridge, Class, Cloud, Diffusion, Loss, Points, Problem, Schedule};
use serde_json::Value;

use crate::support::*;

static VALUES: LazyLock<Value> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../fixtures/reference_values.json")).unwrap()
});

/// Unit noise, so that ε = T.
fn unit_noise(source: impl Into<Cloud>, target: impl Into<Cloud>, horizon: f64) -> Problem {
    Problem::with_diffusion(source, target, Diffusion::from_sigma(1.0, horizon).unwrap()).unwrap()
}

fn d_at(bridge: &Bridge, points: &Points) -> Vec<f64> {
    let problem = bridge.problem();
    let probe =
        Problem::with_epsilon(points.clone(), problem.target().clone(), problem.epsilon()).unwrap();
    exp(&Operator::new(&probe, 0.0)
        .apply(bridge.plan().unwrap().target_log_potential().to_vec())
        .unwrap()
        .log_d)
}

fn drift_at(bridge: &Bridge, point: &[f64], time: f64) -> Vec<f64> {
    let point = Points::new(point.len(), point.to_vec()).unwrap();
    bridge.drift(&point, time, Schedule::Constant).unwrap().into_values()
}

/// M₀ and the Hermite coefficients of a bridge's potential, in one dimension.
fn expansion(bridge: &Bridge, centre: f64, degree: usize) -> (f64, Vec<f64>) {
    let problem = bridge.problem();
    let log_d = Operator::new(problem, 0.0)
        .apply(bridge.plan().unwrap().target_log_potential().to_vec())
        .unwrap()
        .log_d;
    let (log_mass, mixture) = SinkhornPotential::new(problem, &log_d).mixture(problem);
    let unit = HermiteLimits::around(problem, &log_d).log_unit.exp();
    let basis = FunctionBasis::new(vec![centre], problem.epsilon().sqrt(), degree);
    (log_mass.exp(), basis.project_mixture(&mixture).iter().map(|c| c * unit).collect())
}

#[test]
fn hermite_functions_up_to_degree_1000() {
    for row in items(&VALUES["hermite_functions"]["rows"]) {
        let [degree, x, value, sign, log] = flat(row)[..] else { panic!("five columns") };
        let psi = hermite_function(degree as usize, x);
        assert_eq!(psi.sign, sign);
        assert_close(&[psi.log], &[log], 1e-11);
        let mut table = vec![0.0; degree as usize + 1];
        let log_scale = FunctionBasis::new(vec![0.0], 1.0, degree as usize).fill(&[x], &mut table);
        assert_close(&[table[degree as usize] * log_scale.exp(), psi.value()], &[value; 2], 1e-12);
    }
}

#[test]
fn coefficients_of_a_gaussian_bump() {
    for case in items(&VALUES["bump_coefficients"]["cases"]) {
        let [x, variance, centre, width] =
            ["x", "T", "centre", "width"].map(|key| number(&case[key]));
        let (basis, expected) = (FunctionBasis::new(vec![centre], width, 10), flat(&case["c"]));
        let bump = Gaussian::new(&[x], &[variance]).unwrap();
        let integral = |n: usize| {
            Quadrature::on_box(&[(-14.0, 14.0)], 300).integrate(|y| {
                let mut row = [0.0; 11];
                (basis.fill(y, &mut row) + bump.log_density(y)).exp() * row[n]
            })
        };
        assert_close(&(0..11).map(integral).collect::<Vec<_>>(), &expected, 1e-14);
        if width * width == variance {
            let closed_form = basis.project_mixture(&line(&[x]).into());
            let unit = (4.0 * PI * variance).powf(-0.25);
            assert_relative(
                &closed_form.iter().map(|c| c * unit).collect::<Vec<_>>(),
                &expected,
                1e-14,
            );
        }
    }
}

#[test]
fn uniform_source_to_gaussian_target() {
    let values = &VALUES["problem_P"];
    let source = Quadrature::on_box(&[(-1.0, 1.0)], 40).cloud(|_| 0.5).unwrap();
    let target = Quadrature::on_space(&[0.0], 0.2f64.sqrt(), 40)
        .cloud(|y| (-5.0 * y[0] * y[0]).exp())
        .unwrap();
    let problem = unit_noise(source, target, 1.0);
    let bridge = fit_to(&problem, Class::Sinkhorn, 1e-12);
    let g = exp(&bridge.plan().unwrap().log_potential(&points(&values["y"])).unwrap());
    assert_relative(&g, &flat(&values["g_star"]), 1e-11);
    assert_relative(&d_at(&bridge, &points(&values["x"])), &flat(&values["D"]), 1e-11);

    let (mass, coefficients) = expansion(&bridge, 0.0, 20);
    assert_relative(&[mass], &flat(&values["M0"]), 1e-11);
    assert_relative(
        &coefficients.iter().copied().step_by(2).collect::<Vec<_>>(),
        &flat(&values["c_even"]),
        1e-11,
    );

    let operator = Operator::new(&problem, 0.0);
    let of_one = operator.apply(vec![0.0; 40]).unwrap();
    assert_relative(
        &[Loss::Squared.risk(&operator, &of_one)],
        &flat(&values["risk_of_one"]),
        1e-11,
    );
    let at_zero =
        SinkhornPotential::new(&problem, &of_one.log_d).log_values(&problem, &line(&[0.0]));
    assert_relative(&exp(&at_zero), &flat(&values["C_of_one_at_0"]), 1e-12);
}

#[test]
fn the_exact_family_in_closed_form_and_from_its_marginals() {
    for case in items(&VALUES["exact_family"]["cases"]) {
        let (exact, at) =
            (ExactBridge::example(number(&case["d"]) as usize), points(&case["points"]));
        let (g, d, drift) =
            (flat(&case["g_star"]), flat(&case["D"]), flat(&case["drift_at_point1_t1p2"]));
        assert_relative(&[exact.source_potential()], &flat(&case["kappa"]), 1e-13);
        assert_relative(&at.rows().map(|y| exact.potential(y)).collect::<Vec<_>>(), &g, 1e-13);
        assert_relative(
            &at.rows().map(|x| exact.evolved_potential(x, 0.0)).collect::<Vec<_>>(),
            &d,
            1e-13,
        );
        assert_relative(&exact.drift(at.row(1), 1.2), &drift, 1e-13);

        let problem = unit_noise(exact.source_law(10).unwrap(), exact.target_law(12).unwrap(), 2.0);
        let bridge = fit_to(&problem, Class::Sinkhorn, 1e-12);
        assert_relative(&exp(&bridge.plan().unwrap().log_potential(&at).unwrap()), &g, 1e-10);
        assert_relative(&d_at(&bridge, &at), &d, 1e-10);
        assert_relative(&drift_at(&bridge, at.row(1), 1.2), &drift, 1e-10);
        if let Some(hermite) = case.get("hermite") {
            assert_close(
                &expansion(&bridge, number(&hermite["centre"]), 16).1,
                &flat(&hermite["c"]),
                1e-11,
            );
        }
    }
}

#[test]
fn the_gaussian_bridge_in_closed_form() {
    let values = &VALUES["gaussian_2d"];
    let law = |mean: &str, covariance: &str| {
        Gaussian::new(&flat(&values[mean]), &flat(&values[covariance])).unwrap()
    };
    let exact = GaussianBridge::new(law("m0", "S0"), law("m1", "S1"), number(&values["T"]));
    assert_close(exact.cross_covariance().transpose().as_slice(), &flat(&values["C"]), 1e-14);
    let ratios: Vec<f64> = (points(&values["points"]).rows().zip(flat(&values["g_star"])))
        .map(|(y, g)| exact.log_potential(y).exp() / g)
        .collect();
    assert_relative(&ratios, &[ratios[0]; 4], 1e-12);
    let drifts: Vec<f64> =
        points(&values["xt"]).rows().flat_map(|xt| exact.drift(&xt[..2], xt[2])).collect();
    assert_relative(&drifts, &flat(&values["drift"]), 1e-12);
    let marginal = exact.marginal(number(&values["marginal"]["t"]));
    assert_close(marginal.mean(), &flat(&values["marginal"]["mean"]), 1e-14);
    assert_close(marginal.covariance().as_slice(), &flat(&values["marginal"]["cov"]), 1e-14);
}

fn tiny_problem() -> (&'static Value, Problem) {
    let values = &VALUES["tiny_empirical"];
    (values, unit_noise(points(&values["X"]), points(&values["Y"]), number(&values["T"])))
}

#[test]
fn the_empirical_operator_and_both_risks_with_and_without_clipping() {
    let (values, problem) = tiny_problem();
    let (operator, log_g, clip) =
        (Operator::new(&problem, 0.0), flat(&values["log_g"]), flat(&values["clip"]));
    let clipped = LogInterval { low: clip[0].ln(), high: clip[1].ln() };
    for (key, interval) in [("unclipped", LogInterval::ALL), ("clipped", clipped)] {
        let (transform, expected) =
            (operator.apply_clipped(log_g.clone(), interval).unwrap(), &values[key]);
        assert_relative(&exp(&transform.log_d_clipped), &flat(&expected["D_used"]), 1e-14);
        assert_close(&transform.log_c, &flat(&expected["log_C"]), 1e-14);
        let off_sample = SinkhornPotential::new(&problem, &transform.log_d_clipped)
            .log_values(&problem, &Points::from_rows(&[[0.1, 2.0]]).unwrap());
        assert_close(&off_sample, &flat(&expected["log_C_off_sample"]), 1e-14);
        for (loss, name) in [(Loss::Squared, "risk_squared"), (Loss::Log, "risk_centred_log")] {
            assert_close(&[loss.risk(&operator, &transform)], &flat(&expected[name]), 1e-14);
            assert_close(
                &loss.gradient(&operator, &transform).unwrap(),
                &flat(&expected[format!("grad_{name}")]),
                1e-14,
            );
        }
        for case in items(&values["rescaled"]) {
            let scaled = log_g.iter().map(|log| log + number(&case["scale"]).ln()).collect();
            let risk =
                Loss::Squared.risk(&operator, &operator.apply_clipped(scaled, interval).unwrap());
            assert_relative(&[risk], &flat(&case[key]), 1e-13);
        }
    }
}

#[test]
fn the_empirical_drift_also_far_out_and_near_the_end() {
    let (values, problem) = tiny_problem();
    let bridge = Bridge::from_log_potential(problem, flat(&values["log_g"])).unwrap();
    let drifts: Vec<f64> =
        points(&values["xt"]).rows().flat_map(|xt| drift_at(&bridge, &xt[..2], xt[2])).collect();
    assert_relative(&drifts, &flat(&values["drift"]), 1e-11);
}

#[test]
fn the_empirical_fixed_point_and_its_plan() {
    let (values, problem) = tiny_problem();
    let bridge = fit_to(&problem, Class::Sinkhorn, 1e-12);
    assert_close(
        bridge.plan().unwrap().target_log_potential(),
        &flat(&values["sinkhorn"]["log_g"]),
        1e-11,
    );
    assert_close(&coupling(&bridge), &flat(&values["sinkhorn"]["plan"]), 1e-12);
}
