//! The Lipschitz constants of appendices B and C.

use hermite_bridge::operator::{LogInterval, Operator, Transform};

use crate::setting::{Bounds, Setting, unit_noise};
use crate::support::*;

impl Setting {
    /// L_{D,∞} (B.6).
    fn d_lipschitz_sup(&self, class: Bounds) -> f64 {
        let (c_t, b_t) = self.target_upper;
        let mass = self.gaussian_mass(b_t - 2.0 * class.decay + self.a() / 2.0);
        self.c() * c_t * (self.a() * self.reach().powi(2)).exp() * mass / class.floor.powi(2)
    }

    /// L_{C,∞} = c₊L_{D,∞}/D₋², where (B.7) leaves out the D₋².
    fn c_lipschitz_sup(&self, class: Bounds) -> f64 {
        self.c() * self.d_lipschitz_sup(class) / self.d_bounds(class).0.powi(2)
    }

    /// L_{D,2} (C.2).
    fn d_lipschitz_l2(&self, class: Bounds) -> f64 {
        let (c_t, b_t) = self.target_upper;
        let mass = self.gaussian_mass(self.a() + b_t - 4.0 * class.decay);
        self.c() * (self.a() * self.reach().powi(2)).exp() * (c_t * mass).sqrt()
            / class.floor.powi(2)
    }

    /// L_{C,2} = L_{D,2}‖m₀‖/D₋², where m₀ = ρ₀ ∗ q is C with D clipped to 1.
    fn c_lipschitz_l2(&self, class: Bounds) -> f64 {
        let count = self.nodes().len();
        let blurred = Operator::new(&self.problem, 0.0)
            .apply_clipped(vec![0.0; count], LogInterval { low: 0.0, high: 0.0 })
            .unwrap();
        let norm = self.distance(&blurred.log_c, &vec![f64::NEG_INFINITY; count]);
        self.d_lipschitz_l2(class) * norm / self.d_bounds(class).0.powi(2)
    }

    /// The largest value of a quotient over random pairs from the theorem's class, scaled by `factor`.
    /// A supremum over the nodes stands in for one over ℝᵈ, which can only raise a quotient of D.
    fn worst_pair(
        &self,
        factor: f64,
        quotient: impl Fn(&Transform, &Transform, Bounds) -> f64,
    ) -> f64 {
        let unscaled = self.theorem_bounds();
        let class = Bounds {
            floor: factor * unscaled.floor,
            ceiling: factor * unscaled.ceiling,
            ..unscaled
        };
        worst(if self.dim() > 1.0 { 40 } else { 400 }, |seeds: (u64, u64)| {
            let transform = |seed| {
                self.apply(&scaled(&self.member(unscaled, seed).log_values(self.nodes()), factor))
            };
            let (g, h) = (transform(seeds.0), transform(seeds.1));
            if sup_distance(&g.log_g, &h.log_g) > 1e-6 * factor {
                quotient(&g, &h, class)
            } else {
                0.0
            }
        })
    }
}

#[test]
fn eq_b_2_d_is_lipschitz() {
    let ratios = Setting::all().map(|setting| {
        setting.worst_pair(1.0, |g, h, class| {
            sup_distance(&g.log_d, &h.log_d)
                / sup_distance(&g.log_g, &h.log_g)
                / setting.d_lipschitz_sup(class)
        })
    });
    assert!(max(ratios) <= 1.0);
    within(ratios[0], 0.1, 0.6);
    finding(
        "B.2, B.6",
        HOLDS,
        format!("Quotients reach {:.2} of L_{{D,∞}} on problem P", ratios[0]),
    );
}

#[test]
fn eq_b_7_fails_for_large_potentials() {
    let (setting, class) = (Setting::p(), Bounds { floor: 10.0, decay: 1.0, ceiling: 11.0 });
    let [g, h] = [10f64, 11.0].map(|value| setting.apply(&vec![value.ln(); setting.nodes().len()]));
    let (quotient, printed) =
        (sup_distance(&g.log_c, &h.log_c), setting.c() * setting.d_lipschitz_sup(class));
    pin(quotient, 1.033);
    pin(printed, 0.00325);
    pin(setting.c_lipschitz_sup(class), 21.9);
    finding(
        "B.3, B.7",
        FALSE,
        format!("For g = 10 and h = 11 the quotient is {quotient:.3} against {printed:.5}"),
    );
}

#[test]
fn eq_b_3_c_is_lipschitz_at_every_scale() {
    let mut on_p = (0.0, 0.0);
    for (k, setting) in Setting::all().iter().enumerate() {
        for factor in [1e-3, 1e3] {
            let quotient = setting.worst_pair(factor, |g, h, class| {
                let quotient = sup_distance(&g.log_c, &h.log_c) / sup_distance(&g.log_g, &h.log_g);
                assert!(quotient <= setting.c_lipschitz_sup(class));
                quotient
            });
            if k == 0 {
                within(quotient, 0.8, 3.0);
                on_p = (quotient, setting.c_lipschitz_sup(setting.theorem_bounds()));
            }
        }
    }
    finding(
        "B.3, B.7",
        CORRECTED,
        format!("Quotient {:.2} against c₊L_{{D,∞}}/D₋² = {:.0} on problem P", on_p.0, on_p.1),
    );
}

/// The steepest slope of 1/clip(D) in D, for a clip to [low, high].
fn slope_of_inverse(low: f64, high: f64) -> f64 {
    // With one point a side, both at the origin, C = q(0)/clip(D) and D = q(0)/g.
    let problem = unit_noise(line(&[0.0]), line(&[0.0]), 1.0);
    let (operator, log_peak) = (Operator::new(&problem, 0.0), problem.diffusion().log_peak(1));
    let inverse = |d: f64| {
        let transform = operator
            .apply_clipped(vec![log_peak - d.ln()], LogInterval { low: low.ln(), high: high.ln() })
            .unwrap();
        (transform.log_c[0] - log_peak).exp()
    };
    let step = low / 1000.0;
    max((500..3000)
        .map(|k| (inverse(f64::from(k) * step) - inverse(f64::from(k + 1) * step)) / step))
}

#[test]
fn the_constant_l_d_fails_when_d_is_below_one() {
    let slope = slope_of_inverse(0.1, 0.2);
    pin(slope, 99.9);
    finding(
        "B, L_D",
        FALSE,
        format!("On [0.1, 0.2] the slope of 1/D reaches {slope:.0} against D₊²/D₋² = 4"),
    );
}

#[test]
fn the_constant_l_d_is_one_over_d_minus_squared() {
    let ratios = [0.1, 5.0].map(|low| slope_of_inverse(low, 2.0 * low) * low * low);
    ratios.iter().for_each(|&ratio| within(ratio, 0.998, 1.0));
    finding("B, L_D", CORRECTED, format!("The slope reaches {:.3} of 1/D₋²", ratios[0]));
}

#[test]
fn lemma_c_1_c_is_lipschitz_in_l2() {
    let results = Setting::all().map(|setting| {
        let quotient = setting.worst_pair(1.0, |g, h, class| {
            let distance = setting.distance(&g.log_g, &h.log_g);
            assert!(sup_distance(&g.log_d, &h.log_d) <= setting.d_lipschitz_l2(class) * distance);
            setting.distance(&g.log_c, &h.log_c) / distance
        });
        let bound = setting.c_lipschitz_l2(setting.theorem_bounds());
        assert!(quotient <= bound);
        (quotient, bound)
    });
    within(results[0].0, 0.95, 2.0);
    finding(
        "C.1, C.2",
        HOLDS,
        format!(
            "Quotient {:.2} against L_{{C,2}} = {:.0} on problem P",
            results[0].0, results[0].1
        ),
    );
}

#[test]
fn cor_c_2_the_risk_is_at_most_linear_and_in_fact_quadratic() {
    for setting in Setting::all() {
        let (class, log_g_star) =
            (setting.theorem_bounds(), setting.solution.plan().unwrap().target_log_potential());
        let (lipschitz, range) = (
            1.0 + setting.c_lipschitz_l2(class),
            class.ceiling.max(setting.c() / setting.d_bounds(class).0),
        );
        let ratio = worst(40, |seed: u64| {
            let log_g = setting.member(class, seed).log_values(setting.nodes());
            let distance = setting.distance(&log_g, log_g_star);
            setting.risk(&log_g)
                / (range * lipschitz * distance).min((lipschitz * distance).powi(2) / 2.0)
        });
        assert!(ratio <= 1.0);
    }
    let setting = Setting::p();
    let log_g_star = setting.solution.plan().unwrap().target_log_potential();
    let tilted: Vec<f64> = log_g_star
        .iter()
        .zip(setting.nodes().values())
        .map(|(log, y)| log + (1e-4 * y).ln_1p())
        .collect();
    let curvature = setting.risk(&tilted) / setting.distance(&tilted, log_g_star).powi(2);
    pin(curvature, 0.469);
    finding(
        "C.3 (Cor. C.2)",
        HOLDS,
        format!("With the corrected K. For g = g*(1 + ty), R/‖g − g*‖² tends to {curvature:.3}"),
    );
}
