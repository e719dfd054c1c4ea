//! Choosing the number and the shape of the components by the risk on held-out points.

use std::collections::BTreeMap;

use faer::Col;

use super::clusters::Clusters;
use super::component::{LogShares, softmax_rows};
use super::rounds::{Estimate, Risk, Shape};
use super::sample::Sample;
use crate::Result;
use crate::numeric::zip_with;

/// The most components.
pub const MAX_COMPONENTS: usize = 64;
/// The training points that a component has on average, at the least, unless their number is given.
const POINTS_EACH: f64 = 20.0;
/// The most entries in all correlated covariances, which each pass multiplies every point by.
const MOST_ENTRIES: usize = 1 << 20;
/// Correlated data are first tried with this many components too. Diagonal ones would need more.
const FEW: usize = 6;
/// The blocks of the target that are clustered. A start need not be exact.
const CLUSTERED: usize = 8;
/// The rounds that a candidate is given.
const ROUNDS: usize = 40;

/// A number of clusters to start from, as a rung of the ladder, and a shape. Lesser ones are simpler.
type Choice = (Shape, usize);

pub(super) struct Candidate {
    pub estimate: Estimate,
    /// The held-out risk, and its terms on either side.
    pub risk: f64,
    terms: [Vec<Vec<f64>>; 2],
}

pub(super) struct Search<'a> {
    training: &'a [Sample; 2],
    held_out: &'a [Sample; 2],
    /// The centres of more and more clusters.
    ladder: Vec<Vec<Col<f64>>>,
    tried: BTreeMap<Choice, Option<Candidate>>,
    best: Option<Choice>,
    progress: &'a dyn Fn(usize) -> Result<()>,
}

impl<'a> Search<'a> {
    /// The best candidate, with `count` components if that is given. `progress` hears how many were tried.
    pub fn run(
        training: &'a [Sample; 2],
        held_out: &'a [Sample; 2],
        count: Option<usize>,
        progress: &'a dyn Fn(usize) -> Result<()>,
    ) -> Result<Option<Candidate>> {
        let (mut ladder, mut guess) =
            ladder(&training[1].head(CLUSTERED), count.unwrap_or(most_components(training)));
        if count.is_some() {
            (ladder, guess) = (ladder.split_off(ladder.len() - 1), 0);
        }
        let mut search =
            Self { training, held_out, ladder, tried: BTreeMap::new(), best: None, progress };
        search.consider((Shape::Diagonal, guess))?;
        for rung in [0, guess.min(FEW - 1), guess] {
            search.consider((Shape::Correlated, rung))?;
        }
        search.walk(1)?;
        search.walk(-1)?;
        let Some((_, rung)) = search.best else { return Ok(None) };
        for shape in [Shape::Correlated, Shape::Diagonal, Shape::Spherical] {
            search.consider((shape, rung))?;
        }
        Ok(search.best.and_then(|best| search.tried.remove(&best)?))
    }

    /// Goes up or down the ladder until two rungs in a row are no better.
    fn walk(&mut self, step: isize) -> Result<()> {
        let Some((shape, mut rung)) = self.best else { return Ok(()) };
        let mut misses = 0;
        while let Some(next) =
            rung.checked_add_signed(step).filter(|&next| next < self.ladder.len() && misses < 2)
        {
            self.consider((shape, next))?;
            (rung, misses) = (next, if self.best == Some((shape, next)) { 0 } else { misses + 1 });
        }
        Ok(())
    }

    /// A candidate with more parameters must be better by a standard error of the difference.
    fn consider(&mut self, choice: Choice) -> Result<()> {
        if self.tried.contains_key(&choice) {
            return Ok(());
        }
        (self.progress)(self.tried.len())?;
        let candidate = self.fit(choice);
        let size = |it: &Candidate| {
            it.estimate.components.len() * it.estimate.shape.parameters(self.training[0].dim())
        };
        let is_better = match (&candidate, self.best.and_then(|best| self.tried[&best].as_ref())) {
            (Some(new), Some(old)) if size(new) > size(old) => {
                new.risk + self.standard_error(new, old) < old.risk
            }
            (Some(new), Some(old)) => new.risk < old.risk,
            (new, _) => new.is_some(),
        };
        self.best = if is_better { Some(choice) } else { self.best };
        self.tried.insert(choice, candidate);
        Ok(())
    }

    fn fit(&self, (shape, rung): Choice) -> Option<Candidate> {
        let (centres, dim) = (&self.ladder[rung], self.training[0].dim());
        if shape == Shape::Correlated && (dim == 1 || centres.len() * dim * dim > MOST_ENTRIES) {
            return None;
        }
        let estimate = Risk { samples: self.training, shape }.minimise_from(centres, ROUNDS)?;
        let terms = [(0, 1.0), (1, 0.0)].map(|(side, remaining)| {
            let (sample, log_shares): (&Sample, _) =
                (&self.held_out[side], LogShares::new(&estimate.components, remaining));
            sample.map(|b| {
                softmax_rows(
                    &log_shares.at(&sample.blocks[b]),
                    &vec![0.0; estimate.components.len()],
                )
                .1
            })
        });
        let risk = self.held_out[0].mean(&terms[0]) - self.held_out[1].mean(&terms[1]);
        risk.is_finite().then_some(Candidate { estimate, risk, terms })
    }

    fn standard_error(&self, first: &Candidate, second: &Candidate) -> f64 {
        let variance = |side: usize| {
            let sample = &self.held_out[side];
            let mean = sample.mean(&first.terms[side]) - sample.mean(&second.terms[side]);
            let blocks = first.terms[side].iter().zip(&second.terms[side]);
            let squares: Vec<Vec<f64>> =
                blocks.map(|(a, b)| zip_with(a, b, |a, b| (a - b - mean).powi(2))).collect();
            sample.mean(&squares) / sample.size
        };
        (variance(0) + variance(1)).sqrt()
    }
}

fn most_components(training: &[Sample; 2]) -> usize {
    ((training[0].size.min(training[1].size) / POINTS_EACH) as usize).clamp(1, MAX_COMPONENTS)
}

/// The centres of 1, 2, … clusters, growing by a quarter up to `most`, and the rung that seems best.
fn ladder(target: &Sample, most: usize) -> (Vec<Vec<Col<f64>>>, usize) {
    let mut clusters = Clusters::one(target);
    let (mut ladder, mut criteria) = (vec![clusters.centres()], vec![clusters.criterion(target)]);
    while clusters.moments.len() < most {
        let count = clusters.moments.len();
        clusters = clusters.grown(target, most.min(count + (count / 4).max(1)));
        ladder.push(clusters.centres());
        criteria.push(clusters.criterion(target));
    }
    let best = (0..criteria.len()).min_by(|&a, &b| criteria[a].total_cmp(&criteria[b]));
    (ladder, best.unwrap_or(0))
}
