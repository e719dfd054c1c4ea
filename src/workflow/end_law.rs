//! Where paths from new starts end. In many dimensions a plan takes each to one or two of the target's points, and
//! a mixture does far better; on a curved sheet it is the other way round. The data can tell which.

use std::sync::OnceLock;

use super::input::Notes;
use crate::law::FittedPoints;
use crate::model::Part;
use crate::numeric::{dot, squared_distance};
use crate::{
    Advice, Bridge, Class, Cloud, Device, Error, FitOptions, Learned, Points, Problem, Result,
    Sampling, Schedule,
};

/// The starts that are kept out of both halves: at most so many, and this share of the source.
const TRIAL_STARTS: (usize, usize) = (300, 5);
/// The points of each cloud that take part: at least, and at most.
const POINTS: (usize, usize) = (40, 16_384);
/// Where the plans of the two halves differ by less than this share of the target's variance, no mixture is tried.
const AGREEMENT: f64 = 0.03;

/// The law of the ends of paths from starts that are not fitted points.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
#[derive(strum::VariantArray, strum::EnumMessage)]
pub enum EndLaw {
    /// The model's own; but where its fit chose the class, whichever of the two does better on its data
    #[default]
    Auto,
    /// On the target's own points
    Points,
    /// On new points, by a mixture that is learned for them
    Learned,
}

impl EndLaw {
    /// The law that replaces an interval's own, in one direction, for those of some `starts` that are new.
    /// They may be `at_snapshot`, or on their way.
    pub(super) fn for_starts(
        self,
        part: &Part,
        leg @ (interval, reverse): (usize, bool),
        (starts, at_snapshot): (&Points, bool),
        notes: Notes,
    ) -> Result<Option<Learned>> {
        let problem = part.course.bridges()[interval].problem();
        let fitted = if reverse { problem.target() } else { problem.source() };
        let has_new = || !FittedPoints::of(fitted.points()).new_rows(starts).is_empty();
        // A path that is on its way may be that of a fitted point.
        if self == Self::Auto && !(part.findings[interval].chose_class && at_snapshot && has_new())
        {
            return Ok(None);
        }
        let law = self.of_interval(part, leg)?;
        if self == Self::Auto && law.is_some() {
            let text = "paths from new starts end by a learned mixture, which does better on these data than the target's own points";
            notes(Advice::new(text).pass("end-law", "points", "to end on those"));
        }
        Ok(law)
    }

    /// [`Sampling::for_new_starts`]. Once paths have ended on fitted points, they are new no more.
    pub(super) fn along(
        self,
        part: &Part,
        sampling: &Sampling,
        notes: Notes,
    ) -> Result<Vec<Option<Learned>>> {
        let (knots, reverse) = (part.course.times(), sampling.reverse);
        let mut laws = vec![None; knots.len() - 1];
        let Some(starts) =
            sampling.starts.as_ref().filter(|_| sampling.start_time.is_some() || laws.len() == 1)
        else {
            return Ok(laws);
        };
        let (first, elapsed) = match part.course.moment(
            crate::course::Quantity::Destination,
            sampling.start_time,
            reverse,
        ) {
            Ok(moment) => moment,
            // The sampler says what is wrong with that time.
            Err(_) => return Ok(laws),
        };
        laws[first] =
            self.for_starts(part, (first, reverse), (starts.points(), elapsed == 0.0), notes)?;
        let is_entered = |&k: &usize| {
            sampling.times.is_empty()
                || sampling
                    .times
                    .iter()
                    .any(|&time| if reverse { time < knots[k + 1] } else { time > knots[k] })
        };
        let later: Vec<usize> =
            if reverse { (0..first).rev().collect() } else { (first + 1..laws.len()).collect() };
        let mut last = first;
        for k in later.into_iter().filter(is_entered) {
            if laws[last].is_none() {
                break;
            }
            (laws[k], last) = (self.of_interval(part, (k, reverse))?, k);
        }
        Ok(laws)
    }

    fn of_interval(
        self,
        part: &Part,
        (interval, reverse): (usize, bool),
    ) -> Result<Option<Learned>> {
        let bridge = &part.course.bridges()[interval];
        let (plan, is_balanced) = match (self, bridge) {
            (Self::Points, Bridge::Learned(_)) => {
                return Err(Error::setting(
                    "end-law",
                    format!("the {} class ends no path on the target's points", bridge.class()),
                ));
            }
            (Self::Points, _) | (_, Bridge::Learned(_)) => return Ok(None),
            (_, Bridge::Plan(plan)) => (plan, plan.problem().is_balanced()),
        };
        let problem = if reverse { plan.problem().swapped() } else { plan.problem().clone() };
        let (kept, device) = (plan.for_new_starts(reverse), plan.interval.device);
        let is_wanted = match self {
            Self::Learned if !is_balanced => {
                return Err(Error::setting("end-law", "cannot be learned for a relaxed fit"));
            }
            Self::Learned => true,
            _ => {
                is_balanced
                    && part.findings[interval].chose_class
                    && once(&kept.is_better, || mixture_is_better(&problem, device))?
            }
        };
        is_wanted.then(|| once(&kept.mixture, || mixture(&problem))).transpose()
    }
}

fn once<T: Clone>(lock: &OnceLock<T>, find: impl FnOnce() -> Result<T>) -> Result<T> {
    let found = lock.get().cloned().map_or_else(find, Ok)?;
    Ok(lock.get_or_init(|| found).clone())
}

fn mixture(problem: &Problem) -> Result<Learned> {
    match problem.fit(&FitOptions::with(Class::Mixture))?.0 {
        Bridge::Learned(learned) => Ok(learned),
        Bridge::Plan(_) => unreachable!("a mixture is learned"),
    }
}

/// Both laws are fitted to one half of the data, and the plan to the other. At starts that neither has seen, the law
/// whose destinations lie nearer to the other half's is the nearer to the truth, as that half's own error is independent.
fn mixture_is_better(problem: &Problem, device: Device) -> Result<bool> {
    let [source, target] =
        [problem.source(), problem.target()].map(|it| it.thinned(POINTS.1, 0).shuffled(1));
    let counts = [&source, &target].map(|cloud| cloud.points().len());
    if counts.iter().any(|&count| count < POINTS.0) {
        return Ok(false);
    }
    let held_out = TRIAL_STARTS.0.min(counts[0] / TRIAL_STARTS.1);
    let starts = source.subset(&Vec::from_iter(0..held_out));
    let half = |cloud: &Cloud, first: usize| {
        cloud.subset(&Vec::from_iter((first..cloud.points().len()).step_by(2)))
    };
    let destinations = |k: usize, options: &FitOptions| {
        let bridge = problem.between(half(&source, held_out + k), half(&target, k)).fit(options)?.0;
        bridge.destination(starts.points(), 0.0, Schedule::Constant)
    };
    let compare = || {
        let rough = FitOptions { device, ..FitOptions::default() }.rough();
        let other = destinations(1, &rough)?;
        let gap = |ends: Points| {
            let squares = ends.rows().zip(other.rows()).map(|(a, b)| squared_distance(a, b));
            dot(&Vec::from_iter(squares), starts.weights())
        };
        let (of_points, mean) = (gap(destinations(0, &rough)?), target.mean());
        let variance = dot(
            &Vec::from_iter(target.points().rows().map(|y| squared_distance(y, &mean))),
            target.weights(),
        );
        Ok(of_points > AGREEMENT * variance
            && gap(destinations(0, &FitOptions::with(Class::Mixture))?) < of_points)
    };
    match compare() {
        // Such points, as too few that differ, suit no mixture.
        Err(Error::NotConverged(_) | Error::Setting { .. }) => Ok(false),
        verdict => verdict,
    }
}
