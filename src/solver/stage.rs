//! The descent at one variance, on the device that does the sums.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use super::coarse::Coarse;
use super::descent::{Correction, Descent, Guide, Solved};
use super::newton::{Newton, ResidentNewton};
use super::on_device::{OnDevice, Resident};
use super::on_host::{OnHost, State};
use super::plans::Plans;
use crate::Result;
use crate::operator::{Marginal, Operator, Transform};

/// The evaluations that a solution took.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    /// Of the full kernel.
    pub full: usize,
    /// Of sampled plans.
    pub sampled: usize,
    /// Between landmarks, of either kind.
    pub coarse: usize,
}

pub(super) struct Stage {
    pub variance: f64,
    pub goal: Marginal,
}

pub(super) struct Solver<'a> {
    pub operator: &'a Operator<'a>,
    /// The most evaluations of the full kernel.
    pub budget: usize,
    /// Hears their count and the marginal error after each.
    pub progress: &'a dyn Fn(usize, f64) -> Result<()>,
    pub work: Cell<Work>,
}

/// The landmarks, and Newton's step between them.
#[derive(Clone, Copy)]
pub(super) struct Landmarks<'a, 'b> {
    pub coarse: &'a Coarse<'a>,
    /// It prepares the step when first called.
    pub newton: &'b dyn Fn() -> Result<&'a Newton<'a>>,
    pub on_device: &'b OnceCell<ResidentNewton<'a>>,
}

impl<'a> Solver<'a> {
    pub fn left(&self) -> usize {
        self.budget.saturating_sub(self.work.get().full)
    }

    pub fn count(&self, add: impl FnOnce(&mut Work)) -> Work {
        let mut work = self.work.get();
        add(&mut work);
        self.work.set(work);
        work
    }

    fn report(&self, error: f64) -> Result<()> {
        (self.progress)(self.count(|work| work.full += 1).full, error)
    }

    /// The first stage on a GPU leaves the `resident` operator for the others.
    pub fn descend(
        &self,
        stage: &Stage,
        log_g: Vec<f64>,
        (resident, landmarks): (&OnceCell<Option<Resident<'a>>>, Option<Landmarks>),
        budget: usize,
    ) -> Result<Solved<Transform>> {
        let (forward, epsilon) = (&self.operator.forward, self.operator.problem().epsilon());
        if forward.is_on_gpu(epsilon) {
            let work = self.work.get();
            let build = || Resident::new(self.operator, |j| log_g[j] * stage.variance / epsilon);
            if let Some(resident) = once(resident, build)?
                && let Some(solved) = forward
                    .attempt(|| self.on_device(stage, &log_g, (resident, landmarks), budget))?
            {
                return Ok(solved);
            }
            // The CPU starts anew, so it needs the budget that the GPU spent.
            self.work.set(work);
        }
        self.on_host(stage, log_g, landmarks, budget.min(self.left()))
    }

    fn on_host(
        &self,
        &Stage { variance, goal }: &Stage,
        log_g: Vec<f64>,
        landmarks: Option<Landmarks>,
        budget: usize,
    ) -> Result<Solved<Transform>> {
        let problem = OnHost { operator: self.operator, variance, sample: None };
        let correction = landmarks
            .map(|it| move |excess: &Vec<f64>| (it.newton)()?.correction(excess, variance));
        let correction = correction.as_ref().map(|it| it as Correction<_>);
        let on_plan = |_| {
            self.count(|work| work.sampled += 1);
            Ok(())
        };
        let takes_plans =
            budget > 1 && !landmarks.is_some_and(|it| it.coarse.is_best_guide(variance));
        let guide: &mut dyn Guide<_> =
            if takes_plans { &mut Plans::new(problem, goal, &on_plan) } else { &mut () };
        let progress = &|error| self.report(error);
        let Solved { state, marginal, before } =
            Descent { problem, guide, correction, goal, budget, progress }.run(log_g)?;
        let transform = |state: Rc<State>| Rc::unwrap_or_clone(state).transform;
        Ok(Solved { state: transform(state), marginal, before: before.map(transform) })
    }

    fn on_device(
        &self,
        &Stage { variance, goal }: &Stage,
        log_g: &[f64],
        (resident, landmarks): (&Resident, Option<Landmarks>),
        budget: usize,
    ) -> Result<Solved<Transform>> {
        let (problem, space) = (OnDevice { resident, variance }, &resident.space);
        let newton =
            landmarks.map(|it| once(it.on_device, || (it.newton)()?.upload(space))).transpose()?;
        let correction = newton.map(|it| move |excess: &_| it.correction(space, excess, variance));
        let correction = correction.as_ref().map(|it| it as Correction<_>);
        let progress = &|error| self.report(error);
        let descent = Descent { problem, guide: &mut (), correction, goal, budget, progress };
        let Solved { state, marginal, .. } = descent.run(space.upload(log_g)?)?;
        let transform = resident.download(&state, variance)?;
        match (self.operator.marginal(&transform).error - marginal.error).abs()
            <= 1e-9 + 1e-3 * marginal.error
        {
            true => Ok(Solved { state: transform, marginal, before: None }),
            false => Err(crate::Error::Mismatch),
        }
    }
}

/// What `cell` holds, or else what `build` puts into it.
pub(super) fn once<T>(cell: &OnceCell<T>, build: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get().map_or_else(|| build().map(|built| cell.get_or_init(|| built)), Ok)
}
