//! Newton's method on the loss of one factor.

use argmin::core::{Error, Executor, IterState, KV, Problem, Solver, State, TerminationReason};
use faer::linalg::solvers::Solve;

use super::objective::{Curvature, Member, Objective};
use crate::Result;

/// Each trial of a line search is shorter by half at the least.
const TRIALS: usize = 30;
/// The loss may yet fall by this many times what its quadratic model says.
const SURPRISE: f64 = 3.0;
/// A Hessian is kept while each step leaves at most this share of what there was to gain.
const BRISK: f64 = 0.5;

type Iterate = IterState<(), (), (), (), (), f64>;

/// What a search may take, or has taken.
#[derive(Clone, Copy, Default)]
pub(super) struct Effort {
    pub steps: usize,
    /// The multiply-adds of its losses.
    pub work: f64,
}

pub(super) struct Minimum {
    pub member: Member,
    /// At the member, or a few short steps before it.
    pub curvature: Curvature,
    pub effort: Effort,
    pub stopped_early: bool,
}

/// When a search is over.
#[derive(Clone, Copy)]
pub(super) struct Goal<'a> {
    /// When a step would gain this share of what sampling costs a single coefficient.
    settled: f64,
    /// Or when the fit would be of no use, even if the loss fell by so much from this member.
    is_hopeless: &'a dyn Fn(&Member, &Curvature, f64) -> bool,
}

impl<'a> Goal<'a> {
    /// Steps approach the minimum from one side, so what they leave is a bias: here a tenth of a standard error.
    pub const FINAL: Self = Self { settled: 0.002, is_hopeless: &|_, _, _| false };
    /// Near enough to compare risks.
    pub const ROUGH: Self = Self { settled: 0.1, ..Self::FINAL };

    pub fn unless(self, is_hopeless: &'a dyn Fn(&Member, &Curvature, f64) -> bool) -> Self {
        Self { is_hopeless, ..self }
    }
}

struct Newton<'a> {
    member: Member,
    curvature: Option<Curvature>,
    /// gᵀH⁻¹g/2 before the last step, or zero if that had to be shortened.
    gain: f64,
    /// That step's share of Newton's.
    length: f64,
    work_left: f64,
    goal: Goal<'a>,
}

/// Sets out from some coefficients, with any `curvature` of a similar loss.
pub(super) fn minimise(
    objective: &Objective,
    (start, curvature): (&[f64], Option<Curvature>),
    budget: Effort,
    goal: Goal,
) -> Result<Minimum> {
    let solver = Newton {
        member: objective.member_from(start),
        curvature,
        gain: f64::INFINITY,
        length: 1.0,
        work_left: budget.work,
        goal,
    };
    let result = Executor::new(objective, solver)
        .configure(|state: Iterate| state.max_iters(budget.steps as u64))
        .run()
        .map_err(crate::Error::of_solver)?;
    Ok(Minimum {
        member: result.solver.member,
        curvature: result.solver.curvature.expect("the first step takes it"),
        effort: Effort {
            steps: result.state.get_iter() as usize,
            work: budget.work - result.solver.work_left,
        },
        stopped_early: result.state.get_termination_reason()
            != Some(&TerminationReason::SolverConverged),
    })
}

impl Newton<'_> {
    /// Tries one step, and says whether the search is over.
    fn step(&mut self, objective: &Objective) -> Result<bool> {
        let masses = objective.masses(&self.member);
        let gradient = objective.gradient(&masses);
        let newton = |curvature: &Curvature| {
            let step = -curvature.hessian.solve(&gradient);
            (-0.5 * (gradient.transpose() * &step), step)
        };
        let kept = self.curvature.as_ref().map(newton).filter(|it| it.0 < BRISK * self.gain);
        let is_fresh = kept.is_none();
        let (gain, step) = match kept {
            Some(kept) => kept,
            None => newton(self.curvature.insert(objective.curvature(&self.member, &masses)?)),
        };
        let is_hopeless =
            |it| is_fresh && (self.goal.is_hopeless)(&self.member, it, SURPRISE * gain);
        if gain <= self.goal.settled * objective.summary.noise()
            || self.curvature.as_ref().is_some_and(is_hopeless)
        {
            return Ok(true);
        }
        let mut length = (4.0 * self.length).min(1.0);
        for _ in 0..TRIALS {
            let next = objective.member(&self.member.coefficients + &step * length);
            self.work_left -= next.sums.work();
            let change = next.loss - self.member.loss;
            if change < -0.2 * gain * length {
                (self.member, self.gain) = (next, if length == 1.0 { gain } else { 0.0 });
                self.length = length;
                return Ok(false);
            }
            // The minimum of the parabola through both losses.
            length *= (gain * length / (change + 2.0 * gain * length)).clamp(0.25, 0.5);
        }
        self.gain = 0.0;
        Ok(is_fresh)
    }
}

impl<'a> Solver<&'a Objective<'a>, Iterate> for Newton<'_> {
    fn name(&self) -> &str {
        "Newton"
    }

    fn next_iter(
        &mut self,
        problem: &mut Problem<&'a Objective<'a>>,
        state: Iterate,
    ) -> std::result::Result<(Iterate, Option<KV>), Error> {
        let is_over = problem.problem("step_count", |objective| Ok(self.step(objective)?))?;
        let state = state.cost(self.member.loss);
        let state = match (is_over, self.work_left > 0.0) {
            (true, _) => state.terminate_with(TerminationReason::SolverConverged),
            (_, false) => state.terminate_with(TerminationReason::SolverExit("work".into())),
            _ => state,
        };
        Ok((state, None))
    }
}
