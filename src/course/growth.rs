//! How much each point grows, given what was expected of it.

use super::Course;
use crate::numeric::{difference, dot, log_sum_exp, zip_with};
use crate::{Cloud, Result};

impl Course {
    /// The growth rates that each interval's start was given, by input row.
    pub(crate) fn prior_growth_rates(&self) -> &[Option<Vec<f64>>] {
        &self.growth_rates
    }

    /// The source of an interval under its weights w, before any growth.
    pub(super) fn leaving(&self, interval: usize) -> Result<Cloud> {
        let problem = self.bridges[interval].problem();
        let power = problem.relaxation().source * problem.diffusion().horizon();
        match &self.growth_rates[interval] {
            Some(rates) => problem.source().grown(rates, -power),
            None => Ok(problem.source().clone()),
        }
    }

    /// log w, and log(w·rate^Δt), for each source point of an interval.
    fn log_weights(&self, interval: usize) -> [Vec<f64>; 2] {
        let problem = self.bridges[interval].problem();
        let (source, length) = (problem.source(), problem.diffusion().horizon());
        let rates = self.growth_rates[interval].as_ref();
        let log_growth = |&row: &usize| rates.map_or(0.0, |rates| length * rates[row].ln());
        let log_growth: Vec<f64> = source.input_rows().iter().map(log_growth).collect();
        let tau = problem.relaxation().source;
        let log_w =
            normalised(zip_with(&source.log_weights(), &log_growth, |a, growth| a - tau * growth));
        let log_grown = zip_with(&log_w, &log_growth, |w, growth| w + growth);
        [log_w, log_grown]
    }

    /// For each source point of an interval, its fitted weight over the one that it was given, growth included.
    /// In a balanced fit it is 1.
    pub fn growth(&self, interval: usize) -> Result<Vec<f64>> {
        let (bridge, [_, log_grown]) = (&self.bridges[interval], self.log_weights(interval));
        bridge.check_points("growth")?;
        let given = match self.growth_rates[interval] {
            Some(_) => normalised(log_grown).into_iter().map(f64::exp).collect(),
            None => bridge.problem().source().weights().to_vec(),
        };
        Ok(zip_with(&bridge.start_weights(0.0)?, &given, |fitted, given| fitted / given))
    }

    /// For each source point of an interval, its posterior growth per unit of time, as moscot defines it:
    /// (Σⱼ Pᵢⱼ·Σw·rate^Δt/wᵢ)^(1/Δt).
    ///
    /// P is the plan before it is normalised, between the marginals a ∝ w·rate^Δt and b, each of mass 1,
    /// with the reference measure (nwᵢ)(mbⱼ). Its factors satisfy log uᵢ = −κₛ log(pᵢ/aᵢ), where κ = τ/(1 − τ),
    /// and likewise on the target. Their mean under the normalised plan leaves its mass as the one unknown.
    pub fn growth_rates(&self, interval: usize) -> Result<Vec<f64>> {
        let (bridge, [log_w, log_grown]) = (&self.bridges[interval], self.log_weights(interval));
        bridge.check_points("growth")?;
        let (problem, log_total) = (bridge.problem(), log_sum_exp(&log_grown));
        let (source, target, tau) = (problem.source(), problem.target(), problem.relaxation());
        let log_masses = if tau.source == 1.0 {
            normalised(log_grown)
        } else {
            let log_h = bridge.plan()?.log_h_at_source()?;
            let log_p = normalised(zip_with(&source.log_weights(), log_h, |a, h| {
                a + (1.0 - tau.source) * h
            }));
            let log_g = bridge.plan()?.target_log_potential();
            let log_q = normalised(zip_with(&target.log_weights(), log_g, |b, g| {
                b + (1.0 / tau.target - 1.0) * g
            }));
            let mean = |logs: &[f64], values: &[f64]| {
                dot(&logs.iter().map(|log| log.exp()).collect::<Vec<_>>(), values)
            };
            let [log_n, log_m] = [&log_p, &log_q].map(|it| (it.len() as f64).ln());
            let log_factors = mean(&log_p, &difference(&difference(&log_p, log_h), &log_w))
                - mean(&log_q, log_g)
                - log_n
                - log_m;
            let from_a = mean(&log_p, &difference(&log_p, &log_grown)) + log_total;
            let from_b = mean(&log_q, &difference(&log_q, &target.log_weights()));
            // Multiplied through by (1 − τₛ)(1 − τₜ), so that an exact target needs no case of its own.
            let (slack_a, slack_b) = (1.0 - tau.source, 1.0 - tau.target);
            let weights = [slack_a * slack_b, tau.source * slack_b, tau.target * slack_a];
            let log_mass =
                -dot(&weights, &[log_factors, from_a, from_b]) / weights.iter().sum::<f64>();
            log_p.iter().map(|p| p + log_mass).collect()
        };
        let length = problem.diffusion().horizon();
        Ok(zip_with(&log_masses, &log_w, |mass, w| ((mass + log_total - w) / length).exp()))
    }
}

fn normalised(mut logs: Vec<f64>) -> Vec<f64> {
    let log_total = log_sum_exp(&logs);
    logs.iter_mut().for_each(|log| *log -= log_total);
    logs
}
