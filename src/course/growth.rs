//! How much each point grows, given what was expected of it.

use super::Course;
use crate::numeric::{log_sum_exp, zip_with};
use crate::{Cloud, Error, Result};

/// The growth that the weights of an interval's source include.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Growth {
    /// Factors per unit of time that were given, by input row.
    Rates(Vec<f64>),
    /// It was inferred, for points that had these weights.
    Inferred(Vec<f64>),
}

impl Course {
    pub(crate) fn prior_growth(&self) -> &[Option<Growth>] {
        &self.growth
    }

    /// Whether the growth of any interval was inferred from the snapshots.
    pub fn has_inferred_growth(&self) -> bool {
        self.growth.iter().any(|it| matches!(it, Some(Growth::Inferred(_))))
    }

    /// The source of an interval under its weights w, before any growth.
    pub(super) fn leaving(&self, interval: usize) -> Result<Cloud> {
        let problem = self.bridges[interval].problem();
        let (source, power) =
            (problem.source(), problem.relaxation().source * problem.diffusion().horizon());
        match &self.growth[interval] {
            Some(Growth::Rates(rates)) => source.grown(rates, -power),
            Some(Growth::Inferred(weights))
                if weights.len() == source.weights().len()
                    && weights.iter().all(|&it| it > 0.0) =>
            {
                Ok(source.reweighted(weights.clone()))
            }
            Some(Growth::Inferred(_)) => {
                Err(Error::Input("the weights before growth do not suit the points".into()))
            }
            None => Ok(source.clone()),
        }
    }

    /// The source of an interval as the user stated it: with any rates that were given, but none that were inferred.
    pub(super) fn stated(&self, interval: usize) -> Result<Cloud> {
        match self.growth[interval] {
            Some(Growth::Inferred(_)) => self.leaving(interval),
            _ => Ok(self.bridges[interval].problem().source().clone()),
        }
    }

    /// The share of an interval's mass that inferred growth moves from some cells to others.
    pub(crate) fn inferred_share(&self, interval: usize) -> Option<f64> {
        let Some(Growth::Inferred(_)) = self.growth[interval] else { return None };
        let (given, grown) =
            (self.leaving(interval).ok()?, self.bridges[interval].problem().source());
        Some(
            zip_with(given.weights(), grown.weights(), |given, grown| (grown - given).max(0.0))
                .iter()
                .sum(),
        )
    }

    /// log w, and log(w·rate^Δt) under the rates that were given, for each source point of an interval.
    fn log_weights(&self, interval: usize) -> [Vec<f64>; 2] {
        let problem = self.bridges[interval].problem();
        let (source, length) = (problem.source(), problem.diffusion().horizon());
        let log_growth: Vec<f64> = match &self.growth[interval] {
            Some(Growth::Rates(rates)) => {
                source.input_rows().iter().map(|&row| length * rates[row].ln()).collect()
            }
            Some(Growth::Inferred(weights)) => {
                return [(); 2].map(|()| weights.iter().map(|it| it.ln()).collect());
            }
            None => vec![0.0; source.weights().len()],
        };
        let tau = problem.relaxation().source;
        let log_w =
            normalised(zip_with(&source.log_weights(), &log_growth, |a, growth| a - tau * growth));
        let log_grown = zip_with(&log_w, &log_growth, |w, growth| w + growth);
        [log_w, log_grown]
    }

    /// For each source point of an interval, its fitted weight over the one that it was given, under any rates that
    /// it was given too. In a balanced fit without inferred growth it is 1.
    pub fn growth(&self, interval: usize) -> Result<Vec<f64>> {
        let (bridge, [_, log_grown]) = (&self.bridges[interval], self.log_weights(interval));
        bridge.check_points("growth")?;
        let given = match self.growth[interval] {
            Some(_) => normalised(log_grown).into_iter().map(f64::exp).collect(),
            None => bridge.problem().source().weights().to_vec(),
        };
        Ok(zip_with(&bridge.start_weights(0.0)?, &given, |fitted, given| fitted / given))
    }

    /// For each source point of an interval, its growth per unit of time: (pᵢ/wᵢ·Σw·rate^Δt)^(1/Δt), where p is the
    /// plan's source marginal, of mass one. Snapshots say nothing of the whole population's growth, so that is the
    /// one of the rates that were given, or none.
    pub fn growth_rates(&self, interval: usize) -> Result<Vec<f64>> {
        let (bridge, [log_w, log_grown]) = (&self.bridges[interval], self.log_weights(interval));
        bridge.check_points("growth")?;
        let (problem, log_total) = (bridge.problem(), log_sum_exp(&log_grown));
        let log_p = match problem.relaxation().source {
            1.0 => problem.source().log_weights(),
            tau => {
                let log_h = bridge.plan()?.log_h_at_source()?;
                normalised(zip_with(&problem.source().log_weights(), log_h, |a, h| {
                    a + (1.0 - tau) * h
                }))
            }
        };
        let length = problem.diffusion().horizon();
        let rates = zip_with(&log_p, &log_w, |p, w| ((p + log_total - w) / length).exp());
        if rates.contains(&f64::INFINITY) {
            return Err(Error::Input(format!(
                "growth per unit of time overflows, since an interval lasts only {length}; give the times in a smaller unit"
            )));
        }
        Ok(rates)
    }
}

fn normalised(mut logs: Vec<f64>) -> Vec<f64> {
    let log_total = log_sum_exp(&logs);
    logs.iter_mut().for_each(|log| *log -= log_total);
    logs
}
