//! The semi-dual on a GPU. Its vectors stay there, and nothing is allocated once it is built.

use super::quasi_newton::MEMORY;
use super::semi_dual::{Iterate, LIGHT, LOST, SemiDual, WEIGHTLESS};
use crate::Result;
use crate::kernel::{DeviceVector, ResidentSums, Workspace};
use crate::numeric::{difference, zip_with};
use crate::operator::{Marginal, Operator, Transform};

/// The most vectors at once: the secants and a new one, four iterates, seven that never change, and those
/// within a step.
const VECTORS: usize = 2 * (MEMORY + 1) + 4 * 7 + 7 + 5;

/// The operator on the device, for its own ε or any larger variance.
pub(super) struct Resident<'a> {
    operator: &'a Operator<'a>,
    pub space: Workspace,
    forward: ResidentSums<'a>,
    backward: ResidentSums<'a>,
    log_a: DeviceVector,
    log_b: DeviceVector,
}

#[derive(Clone)]
pub(super) struct State {
    log_g: DeviceVector,
    log_d: DeviceVector,
    /// log Σᵢ massᵢ q(Xᵢ, ·)/D(Xᵢ).
    log_sums: DeviceVector,
    /// The logs of the weights that the plan is to have, on the source and on the target.
    log_masses: DeviceVector,
    log_wanted: DeviceVector,
    has_weightless: bool,
}

impl<'a> Resident<'a> {
    /// Given a guess at the fixed point's log g. `None` if the GPU has failed, and the CPU may take over.
    pub fn new(operator: &'a Operator<'a>, log_g: impl Fn(usize) -> f64) -> Result<Option<Self>> {
        let (forward, epsilon) = (&operator.forward, operator.problem().epsilon());
        let Some(space) = forward.workspace(VECTORS)? else { return Ok(None) };
        let is_sparse = forward.is_sparse(&space, |j| operator.log_b[j] - log_g(j), epsilon);
        forward.attempt(|| {
            Ok(Self {
                operator,
                forward: forward.resident_sums(&space, epsilon, is_sparse)?,
                backward: operator.backward().resident_sums(&space, epsilon, is_sparse)?,
                log_a: space.upload(&operator.log_a)?,
                log_b: space.upload(&operator.log_b)?,
                space,
            })
        })
    }

    /// The state at a variance, once the CPU has borne out a few of its sums each way.
    pub fn download(&self, state: &State, variance: f64) -> Result<Transform> {
        let State { log_g, log_d, log_sums, log_masses, log_wanted, .. } = state;
        let (operator, log_d, log_sums) = (self.operator, log_d.download()?, log_sums.download()?);
        let (log_g, log_peak) = (log_g.download()?, operator.log_peak());
        let [leaving, arriving] =
            [difference(&log_masses.download()?, &log_d), difference(&operator.log_b, &log_g)];
        operator.forward.check_log_sums((&arriving, variance), &log_d, log_peak)?;
        operator.backward().check_log_sums((&leaving, variance), &log_sums, log_peak)?;
        let less_growth = |logs: Vec<f64>,
                           grown: &DeviceVector,
                           given: &[f64]|
         -> Result<Vec<f64>> {
            Ok(match operator.problem().is_balanced() {
                true => logs,
                false => zip_with(&logs, &difference(&grown.download()?, given), |log, growth| {
                    log - growth
                }),
            })
        };
        Ok(Transform {
            log_g,
            log_d_clipped: match operator.problem().relaxation().source {
                1.0 => log_d.clone(),
                _ => less_growth(log_d.clone(), log_masses, &operator.log_a)?,
            },
            log_d,
            log_c: less_growth(log_sums, log_wanted, &operator.log_b)?,
        })
    }

    /// The logs of `given` weights times exp(`power`·`logs`), normalised.
    fn tilted(
        &self,
        given: &DeviceVector,
        power: f64,
        logs: &DeviceVector,
    ) -> Result<DeviceVector> {
        if power == 0.0 {
            Ok(given.clone())
        } else {
            self.space.normalised(&[(1.0, given), (power, logs)])
        }
    }
}

pub(super) struct OnDevice<'a> {
    pub resident: &'a Resident<'a>,
    pub variance: f64,
}

impl SemiDual for OnDevice<'_> {
    type Vector = DeviceVector;
    type State = State;

    fn operator(&self) -> &Operator<'_> {
        self.resident.operator
    }

    fn variance(&self) -> f64 {
        self.variance
    }

    fn log_g(state: &State) -> &DeviceVector {
        &state.log_g
    }

    fn combination(&self, terms: &[(f64, &DeviceVector)]) -> Result<DeviceVector> {
        self.resident.space.combination(terms)
    }

    fn products(&self, pairs: &[[&DeviceVector; 2]]) -> Result<Vec<f64>> {
        Ok(self.resident.space.products(pairs)?.iter().map(|totals| totals[0]).collect())
    }

    fn slope_and_reach(&self, at: &Iterate<Self>, direction: &DeviceVector) -> Result<[f64; 2]> {
        Ok(self.resident.space.products(&[[&at.gradient, direction]])?[0])
    }

    fn evaluate(
        &self,
        log_g: DeviceVector,
        direction: Option<&DeviceVector>,
        _: bool,
    ) -> Result<Iterate<Self>> {
        let Resident { operator, space, forward, backward, log_a, log_b } = self.resident;
        let (tau, log_peak) = (operator.problem().relaxation(), operator.log_peak());
        let log_d = forward.run(space, &[(1.0, log_b), (-1.0, &log_g)], self.variance, log_peak)?;
        let log_masses = self.resident.tilted(log_a, 1.0 - tau.source, &log_d)?;
        let log_sums =
            backward.run(space, &[(1.0, &log_masses), (-1.0, &log_d)], self.variance, log_peak)?;
        let log_wanted = self.resident.tilted(log_b, 1.0 / tau.target - 1.0, &log_g)?;
        let log_ratios = [(1.0, &log_sums), (-1.0, &log_g), (1.0, log_b), (-1.0, &log_wanted)];
        let limits = [tau.target, LIGHT / log_g.len() as f64, WEIGHTLESS];
        let found = space.assess(&log_ratios, &log_wanted, direction, limits)?;
        let has_weightless = found.has_weightless;
        Ok(Iterate {
            state: State { log_g, log_d, log_sums, log_masses, log_wanted, has_weightless },
            marginal: Marginal { error: found.error, worst_ratio: found.worst[0].min(700.0).exp() },
            gradient: found.gradient,
            sinkhorn: found.sinkhorn,
            sinkhorn_reach: tau.target * found.worst[0],
            slope: found.slope,
            has_lost_a_light_point: found.worst[1] > LOST.ln(),
            plan: None,
        })
    }

    fn precondition(
        &self,
        at: &Iterate<Self>,
        excess: &DeviceVector,
        correction: Option<DeviceVector>,
    ) -> Result<DeviceVector> {
        let vectors = [&at.gradient, &at.sinkhorn, excess];
        self.resident.space.precondition(
            (&at.state.log_wanted, WEIGHTLESS),
            vectors,
            correction.as_ref(),
        )
    }

    fn move_weightless(&self, at: &Iterate<Self>, direction: &mut DeviceVector) -> Result<()> {
        match at.state.has_weightless {
            true => self.resident.space.move_weightless(
                (&at.state.log_wanted, WEIGHTLESS),
                &at.sinkhorn,
                direction,
            ),
            false => Ok(()),
        }
    }

    fn mean_changes(&self, from: &State, to: &State, softness: [f64; 2]) -> Result<[f64; 2]> {
        let space = &self.resident.space;
        Ok([
            space.mean_change(&from.log_masses, [&from.log_d, &to.log_d], softness[0])?,
            space.mean_change(&from.log_wanted, [&from.log_g, &to.log_g], softness[1])?,
        ])
    }
}
