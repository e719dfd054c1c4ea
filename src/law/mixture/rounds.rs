//! Minimising the risk, mean log D(X) − mean log ν(Y), at one number and shape of components.
//!
//! A round shares both clouds out among the components, joins each component's two sets of moments by
//! the bridge between Gaussians, and balances the weights. That is a direction of descent, but it
//! overshoots at a small ε, so its length is halved when the risk rises, and it has momentum.

use argmin::core::{Error, Executor, IterState, KV, Problem, Solver, State, TerminationReason};
use faer::{Col, Mat, Side};
use rayon::prelude::*;

use super::clusters::memberships;
use super::component::{Component, LogShares};
use super::sample::{Moments, Sample};
use super::weights::Balance;
use crate::numeric::max;

/// A component with fewer points than this is given up. Its moments would be those points.
const LEAST_POINTS: f64 = 5.0;
/// The rounds end when one gains less than this share of the risk's sampling error, parameters/points.
const SETTLED: f64 = 0.01;

/// The form of each component's covariance.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    serde::Serialize,
    serde::Deserialize,
    strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Shape {
    /// A multiple of the identity.
    Spherical,
    /// A variance for each coordinate.
    Diagonal,
    /// Any covariance.
    Correlated,
}

impl Shape {
    /// The numbers that one component has in `dim` dimensions.
    pub(crate) fn parameters(self, dim: usize) -> usize {
        1 + dim
            + match self {
                Self::Spherical => 1,
                Self::Diagonal => dim,
                Self::Correlated => dim * (dim + 1) / 2,
            }
    }
}

/// r and S of one component, in which the risk's first term is convex.
type Natural = (Col<f64>, Mat<f64>);

/// The components after some rounds.
#[derive(Clone)]
pub(super) struct Estimate {
    pub shape: Shape,
    pub components: Vec<Component>,
    pub rounds: usize,
    /// Without the prior.
    pub risk: f64,
    naturals: Vec<Natural>,
    /// Of the source and of the target.
    moments: [Vec<Moments>; 2],
    /// The covariances that the prior's points have on either side.
    prior: [Mat<f64>; 2],
    cost: f64,
}

/// The risk on two samples. Each component also has a few points of a prior, whose covariance is the
/// components' mean one: it keeps a component from collapsing, and serves where points are few.
#[derive(Clone, Copy)]
pub(super) struct Risk<'a> {
    pub samples: &'a [Sample; 2],
    pub shape: Shape,
}

impl Risk<'_> {
    fn is_full(&self) -> bool {
        self.shape == Shape::Correlated
    }

    fn size(&self) -> f64 {
        self.samples[0].size.min(self.samples[1].size)
    }

    /// The mass of each component's prior.
    fn prior_mass(&self) -> f64 {
        (if self.is_full() { self.samples[0].dim() as f64 / 2.0 } else { 1.0 }) / self.size()
    }

    /// Minimises it from clusters of the target around `centres`.
    pub fn minimise_from(self, centres: &[Col<f64>], rounds: usize) -> Option<Estimate> {
        let ([source, target], dim) = (self.samples, centres[0].nrows());
        let clusters = target.moments(&memberships(target, centres), self.is_full());
        let clusters = pick(&clusters, &self.populated(&clusters));
        // The source is first shared out as if each cluster were a point.
        let means = Mat::from_fn(dim, clusters.len(), |j, k| clusters[k].mean[j]);
        let balance =
            Balance::solve(source, &source.map(|b| &source.blocks[b] * &means), &masses(&clusters));
        let moments = [source.moments(&balance.shares, self.is_full()), clusters];
        let prior = moments.each_ref().map(|moments| self.pooled(moments));
        let levels = (0..means.ncols()).map(|k| {
            let start = &moments[0][k].mean;
            balance.shifts[k] + means.col(k).transpose() * start - start.squared_norm_l2() / 2.0
        });
        let start =
            self.estimate(self.joined(&moments, &prior)?, levels.collect(), &moments, &prior)?;
        Some(self.minimise(start, rounds))
    }

    /// Minimises it from an estimate on other samples of the same clouds.
    pub fn minimise_again(self, from: &Estimate, rounds: usize) -> Option<Estimate> {
        Some(self.minimise(self.after(from, from.naturals.clone())?, rounds))
    }

    fn minimise(self, current: Estimate, rounds: usize) -> Estimate {
        let solver =
            Rounds { current, previous: None, target: None, length: 1.0, streak: 0, idle: 0 };
        let result = Executor::new(self, solver)
            .configure(|state: Iterate| state.max_iters(rounds as u64))
            .run();
        let result = result.expect("no round returns an error");
        Estimate { rounds: result.state.get_iter() as usize, ..result.solver.current }
    }

    /// The mean covariance within a component, drawn towards its diagonal by as many points as it has rows.
    fn pooled(&self, moments: &[Moments]) -> Mat<f64> {
        let terms = moments.iter().map(|it| &it.covariance * it.mass);
        let pooled = terms.reduce(|sum, term| sum + term).expect("there is a component");
        let kept = self.size() / (self.size() + pooled.nrows() as f64);
        let is_diagonal = |i, j| i == j || pooled.ncols() == 1;
        Mat::from_fn(
            pooled.nrows(),
            pooled.ncols(),
            |i, j| if is_diagonal(i, j) { 1.0 } else { kept } * pooled[(i, j)],
        )
    }

    /// For each component, the bridge between Gaussians of its moments: SCS + S = Σ and r = m − Sp,
    /// where the source has the mean p and the covariance C, and the target m and Σ.
    fn joined(&self, moments: &[Vec<Moments>; 2], prior: &[Mat<f64>; 2]) -> Option<Vec<Natural>> {
        let dim = self.samples[0].dim();
        let trace = |matrix: &Mat<f64>| {
            (0..dim).map(|j| matrix[(j, j.min(matrix.ncols() - 1))]).sum::<f64>()
        };
        let floors = &self.samples[1].floors;
        let shrunk = |product: f64| 2.0 / (1.0 + (1.0 + 4.0 * product.max(0.0)).sqrt());
        let join = |k: usize| {
            let share = self.prior_mass() / (self.prior_mass() + moments[1][k].mass);
            let [from, mut to] = [0, 1]
                .map(|side| &moments[side][k].covariance * (1.0 - share) + &prior[side] * share);
            (0..dim).for_each(|j| to[(j, if self.is_full() { j } else { 0 })] += floors[j]);
            let (start, end) = (&moments[0][k].mean, &moments[1][k].mean);
            if self.is_full() && dim > 1 {
                let root = to.llt(Side::Lower).ok()?.L().to_owned();
                let eigen =
                    (root.transpose() * from * &root).self_adjoint_eigen(Side::Lower).ok()?;
                let half = root
                    * eigen.U()
                    * Col::from_fn(dim, |j| shrunk(eigen.S()[j]).sqrt()).as_diagonal();
                let slope = &half * half.transpose();
                return Some((end - &slope * start, slope));
            }
            let means = [trace(&from), trace(&to)].map(|trace| trace / dim as f64);
            let slope = Mat::from_fn(dim, 1, |j, _| {
                let [from, to] =
                    if self.shape == Shape::Spherical { means } else { [from[(j, 0)], to[(j, 0)]] };
                to * shrunk(from * to)
            });
            Some((end - slope.col(0).as_diagonal() * start, slope))
        };
        (0..moments[0].len()).into_par_iter().map(join).collect()
    }

    /// The estimate with other r and S, whose weights start where they keep each share at its own mean.
    fn after(&self, from: &Estimate, naturals: Vec<Natural>) -> Option<Estimate> {
        let levels = from
            .components
            .iter()
            .zip(&from.moments[0])
            .map(|(it, moments)| level(it, &moments.mean));
        self.estimate(naturals, levels.collect(), &from.moments, &from.prior)
    }

    /// `levels` has the log of each component's share at the source's mean in it, before balancing.
    fn estimate(
        &self,
        naturals: Vec<Natural>,
        levels: Vec<f64>,
        moments: &[Vec<Moments>; 2],
        prior: &[Mat<f64>; 2],
    ) -> Option<Estimate> {
        let component = |(k, (centre, slope)): (usize, &Natural)| {
            let component = Component::new(centre.as_ref(), slope.as_ref())?;
            Some(Component {
                log_weight: levels[k] - level(&component, &moments[0][k].mean),
                ..component
            })
        };
        let mut components: Vec<Component> =
            naturals.par_iter().enumerate().map(component).collect::<Option<_>>()?;
        let [source, target] = self.samples;
        let logs = |sample: &Sample, components: &[Component], remaining: f64| {
            let log_shares = LogShares::new(components, remaining);
            sample.map(|b| log_shares.at(&sample.blocks[b]))
        };
        let leaving = Balance::solve(source, &logs(source, &components, 1.0), &masses(&moments[1]));
        components.iter_mut().zip(&leaving.shifts).for_each(|(it, shift)| it.log_weight += shift);
        let arriving =
            Balance::new(target, &logs(target, &components, 0.0), vec![0.0; components.len()]);
        let risk = leaving.mean_log - arriving.mean_log;
        let penalties: Vec<f64> =
            components.par_iter().map(|component| penalty(component, prior)).collect();
        let cost = risk + self.prior_mass() * penalties.iter().sum::<f64>();
        let moments = [
            source.moments(&leaving.shares, self.is_full()),
            target.moments(&arriving.shares, self.is_full()),
        ];
        let (shape, prior) = (self.shape, prior.clone());
        cost.is_finite().then_some(Estimate {
            shape,
            components,
            rounds: 0,
            risk,
            naturals,
            moments,
            prior,
            cost,
        })
    }

    /// The components that have enough of the target's points, and in any case the heaviest.
    fn populated(&self, moments: &[Moments]) -> Vec<usize> {
        let masses = masses(moments);
        let least = max(&masses).min(LEAST_POINTS / self.samples[1].size);
        (0..masses.len()).filter(|&k| masses[k] >= least).collect()
    }

    /// Without the components that have too few points, if there are any.
    fn pruned(&self, estimate: &Estimate) -> Option<Estimate> {
        let kept = self.populated(&estimate.moments[1]);
        if kept.len() == estimate.components.len() {
            return None;
        }
        let rest = Estimate {
            components: pick(&estimate.components, &kept),
            naturals: pick(&estimate.naturals, &kept),
            moments: estimate.moments.each_ref().map(|moments| pick(moments, &kept)),
            ..estimate.clone()
        };
        self.after(&rest, rest.naturals.clone())
    }
}

fn pick<T: Clone>(values: &[T], places: &[usize]) -> Vec<T> {
    places.iter().map(|&k| values[k].clone()).collect()
}

fn masses(moments: &[Moments]) -> Vec<f64> {
    let total: f64 = moments.iter().map(|it| it.mass).sum();
    moments.iter().map(|it| it.mass / total).collect()
}

/// The log of a component's share of D at one point.
fn level(component: &Component, point: &Col<f64>) -> f64 {
    LogShares::new(std::slice::from_ref(component), 1.0).at(&point.transpose().as_mat().to_owned())
        [(0, 0)]
}

/// The risk of one component on the prior's points: ½[tr(CS) + log det S + tr(S⁻¹Σ)].
fn penalty(component: &Component, prior: &[Mat<f64>; 2]) -> f64 {
    let [from, to] = prior.each_ref().map(|covariance| match &component.axes {
        Some(axes) => {
            let product = covariance * axes;
            Col::from_fn(axes.ncols(), |j| axes.col(j).transpose() * product.col(j))
        }
        None => covariance.col(0).to_owned(),
    });
    component
        .variances
        .iter()
        .enumerate()
        .map(|(j, s)| from[j] * s + s.ln() + to[j] / s)
        .sum::<f64>()
        / 2.0
}

type Iterate = IterState<(), (), (), (), (), f64>;

struct Rounds {
    current: Estimate,
    previous: Option<Vec<Natural>>,
    /// Where a whole step from the current estimate leads.
    target: Option<Vec<Natural>>,
    length: f64,
    /// The rounds since the risk last rose, and those in a row that gained next to nothing.
    streak: usize,
    idle: usize,
}

impl Rounds {
    /// Tries one step, and says whether the search is over.
    fn step(&mut self, risk: &Risk) -> bool {
        if let Some(rest) = risk.pruned(&self.current) {
            (self.current, self.previous, self.target) = (rest, None, None);
            return false;
        }
        let Estimate { naturals, moments, prior, cost, .. } = &self.current;
        let Some(target) = self.target.take().or_else(|| risk.joined(moments, prior)) else {
            return true;
        };
        let momentum = self.streak as f64 / (self.streak as f64 + 3.0);
        let moved = |((now, then), goal): ((&Natural, &Natural), &Natural)| {
            let own = 1.0 - self.length + momentum;
            (
                &now.0 * own + &goal.0 * self.length - &then.0 * momentum,
                &now.1 * own + &goal.1 * self.length - &then.1 * momentum,
            )
        };
        let moved = naturals
            .iter()
            .zip(self.previous.as_ref().unwrap_or(naturals))
            .zip(&target)
            .map(moved)
            .collect();
        let parameters = naturals.len() * risk.shape.parameters(risk.samples[0].dim());
        let next = risk.after(&self.current, moved);
        let gain = next.as_ref().map_or(f64::NEG_INFINITY, |next| cost - next.cost);
        self.idle = if gain.abs() < SETTLED * self.length * parameters as f64 / risk.size() {
            self.idle + 1
        } else {
            0
        };
        // One component has nothing to share out, so one whole step is exact.
        let is_over = self.idle == 2 || naturals.len() == 1;
        match next.filter(|_| gain > 0.0) {
            Some(next) => {
                self.previous = Some(std::mem::replace(&mut self.current, next).naturals);
                (self.length, self.streak) = ((1.1 * self.length).min(1.0), self.streak + 1);
            }
            None => (self.target, self.length, self.streak) = (Some(target), self.length / 2.0, 0),
        }
        is_over || self.length < 1e-6
    }
}

impl<'a> Solver<Risk<'a>, Iterate> for Rounds {
    fn name(&self) -> &str {
        "moment matching"
    }

    fn next_iter(
        &mut self,
        problem: &mut Problem<Risk<'a>>,
        state: Iterate,
    ) -> Result<(Iterate, Option<KV>), Error> {
        let is_over = problem.problem("round_count", |risk| Ok(self.step(risk)))?;
        let state = state.cost(self.current.cost);
        Ok((
            if is_over { state.terminate_with(TerminationReason::SolverConverged) } else { state },
            None,
        ))
    }
}
