//! Fitting the whole product: its frame, its blocks and its factors.

use std::sync::Arc;

use super::HermiteDensity;
use super::factor::MAX_AXES;
use super::frame::{independent_axes, principal_axes};
use super::independence::dependences;
use super::region::deviations;
use super::rotation::Angles;
use super::search::{FactorFit, Search};
use crate::cloud::Support;
use crate::law::split::Split;
use crate::numeric::{difference, max};
use crate::{Cloud, Error, Problem, Result};

/// The most coordinates. The frame's cost is their square.
pub(crate) const MAX_DENSITY_DIMENSION: usize = 64;
/// The points of each cloud from which the frame is learned.
const FRAME_POINTS: usize = 16_384;
/// Newton's steps in the frame.
const TURNS: usize = 3;
/// An axis whose deviation is this share of the widest has none to speak of.
const FLAT: f64 = 1e-6;

/// A density, and what is known of its worth.
pub(crate) struct DensityFit {
    pub density: HermiteDensity,
    pub risk: f64,
    pub steps: usize,
    pub stopped_early: bool,
    /// The largest correlation that is left between its factors, if any is beyond chance.
    pub dependence: f64,
    /// See [`FactorFit::still_gaining`].
    pub still_gaining: f64,
    /// The same frame and degrees, fitted without the held-out points; those points; its risk on them.
    pub blind: HermiteDensity,
    pub held_out: [Cloud; 2],
    pub held_out_risk: f64,
    /// The points of each side that were left out.
    pub outliers: [usize; 2],
}

/// Both clouds, and how each is split.
pub(super) struct Samples<'a> {
    clouds: [&'a Cloud; 2],
    splits: [Split; 2],
}

impl<'a> Samples<'a> {
    pub fn of(problem: &'a Problem) -> Result<Self> {
        let clouds = [problem.source(), problem.target()];
        let (source, target) =
            rayon::join(|| Split::of(clouds[0], "source"), || Split::of(clouds[1], "target"));
        Ok(Self { clouds, splits: [source?, target?] })
    }

    pub fn rows(&self, rows: fn(&Split) -> &[usize]) -> [Cloud; 2] {
        [0, 1].map(|side| self.clouds[side].subset(rows(&self.splits[side])))
    }
}

/// Those points of two clouds from which a frame is learned.
pub(super) fn for_frame(clouds: &[Cloud; 2]) -> [Cloud; 2] {
    clouds.each_ref().map(|cloud| cloud.thinned(FRAME_POINTS, 0))
}

pub(super) fn along(clouds: &[Cloud; 2], axes: &[usize]) -> [Cloud; 2] {
    clouds.each_ref().map(|cloud| cloud.moved_to(cloud.points().columns(axes)))
}

pub(crate) fn learn_density(problem: &Problem, search: Search) -> Result<DensityFit> {
    if problem.dim() > MAX_DENSITY_DIMENSION {
        let reason = format!(
            "hermite-density takes at most {MAX_DENSITY_DIMENSION} coordinates; use mixture"
        );
        return Err(Error::setting("potential", reason));
    }
    let samples = Samples::of(problem)?;
    let (all, training) = (samples.rows(|it| &it.kept), samples.rows(|it| &it.training));
    let mut density = HermiteDensity {
        epsilon: problem.epsilon(),
        centres: all.each_ref().map(Cloud::mean),
        frame: principal_axes(&all[1]),
        factors: Vec::new(),
        support: Support::of(&training[0]),
    };
    let some = for_frame(&all);
    let blocks = density.learn_frame(&some, search)?;
    let fits = density.fit_factors(&blocks, &all, search)?;
    let left = match blocks.len() {
        1 => Vec::new(),
        _ => dependences(&density, &density.in_units(&some), search.device)?,
    };
    let held_out = samples.rows(|it| &it.held_out);
    let (blind, held_out_risk) = density.blind([&training, &held_out], search)?;
    Ok(DensityFit {
        risk: density.in_true_units(fits.iter().map(|it| it.risk).sum(), &all),
        steps: fits.iter().map(|it| it.steps).sum(),
        stopped_early: fits.iter().any(|it| it.stopped_early),
        still_gaining: fits.iter().map(|it| it.still_gaining).fold(0.0, f64::max),
        dependence: left.first().map_or(0.0, |it| it.correlation),
        outliers: [0, 1].map(|side| samples.clouds[side].points().len() - all[side].points().len()),
        density,
        blind,
        held_out,
        held_out_risk,
    })
}

impl HermiteDensity {
    /// Turns the principal axes into the frame, and gives the axes of each factor. Up to three that vary are one
    /// factor. More are a factor each, but for pairs that depend on each other.
    fn learn_frame(&mut self, clouds: &[Cloud; 2], search: Search) -> Result<Vec<Vec<usize>>> {
        let units = self.in_units(clouds);
        let spreads = deviations(&units[1], 0.0);
        let varying = spreads.iter().take_while(|&&it| it > FLAT * spreads[0]).count().max(1);
        let alone = |first: usize| (first..spreads.len()).map(|axis| vec![axis]);
        if varying <= MAX_AXES {
            return Ok([Vec::from_iter(0..varying)].into_iter().chain(alone(varying)).collect());
        }
        self.frame = independent_axes(&units) * &self.frame;
        let mut blocks: Vec<Vec<usize>> = alone(0).collect();
        for _ in 0..TURNS {
            self.fit_factors(&blocks, clouds, search)?;
            self.frame =
                Angles::of(self, &self.in_units(clouds), search.device)?.steps.exp() * &self.frame;
        }
        self.fit_factors(&blocks, clouds, search)?;
        for dependence in dependences(self, &self.in_units(clouds), search.device)? {
            if dependence.axes.iter().all(|&axis| blocks.contains(&vec![axis])) {
                blocks.retain(|block| !dependence.axes.contains(&block[0]));
                blocks.push(dependence.axes.to_vec());
            }
        }
        Ok(blocks)
    }

    fn fit_factors(
        &mut self,
        blocks: &[Vec<usize>],
        clouds: &[Cloud; 2],
        search: Search,
    ) -> Result<Vec<FactorFit>> {
        let units = self.in_units(clouds);
        let least = FLAT * max(&deviations(&units[1], 0.0));
        let fit = |axes: &Vec<usize>| search.fit(axes, &along(&units, axes), least);
        let fits: Vec<FactorFit> = blocks.iter().map(fit).collect::<Result<_>>()?;
        self.factors = fits.iter().map(|it| it.factor.clone()).collect();
        Ok(fits)
    }

    /// The same, fitted to the first clouds, and its risk on the second.
    fn blind(&self, clouds: [&[Cloud; 2]; 2], search: Search) -> Result<(Self, f64)> {
        let (units, mut factors, mut risk) = (clouds.map(|it| self.in_units(it)), Vec::new(), 0.0);
        for series in self.factors.iter().map(|it| &it.series) {
            let (factor, own) = search
                .blind(series, units.each_ref().map(|it| along(it, &series.axes)).each_ref())?;
            factors.push(Arc::new(factor));
            risk += own;
        }
        Ok((Self { factors, ..self.clone() }, self.in_true_units(risk, clouds[1])))
    }

    /// mean log D − mean log ν, from its value in the factors' units.
    fn in_true_units(&self, risk: f64, [source, target]: &[Cloud; 2]) -> f64 {
        let way = difference(&self.centres[1], &self.centres[0]);
        let gap = difference(&target.mean(), &source.mean());
        let shift = crate::numeric::dot(&way, &way) / 2.0 - crate::numeric::dot(&way, &gap);
        risk + shift / self.epsilon - way.len() as f64 * std::f64::consts::TAU.ln() / 2.0
    }
}
