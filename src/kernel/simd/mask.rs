//! Bounds on the terms between a set of queries and a tile of sources.
//!
//! For queries c + u and sources y = m + v, the exponent is eⱼ + s·u·m + s·u·v, where eⱼ is its value at c.
//! With any λ > 0, u·v ≤ λ|u|²/2 + |v|²/2λ. So the log of a tile's sum is at most
//!
//! ```text
//! log Σⱼ exp(eⱼ + s|vⱼ|²/2λ) + s·u·m + sλ|u|²/2
//! ```
//!
//! The first term is the tile's ceiling. The bound loses only s|√λu − v/√λ|²/2, so it is tight where
//! blocks are no wider than the kernel, in any dimension. A panel takes it at each of its queries, for
//! the cost of one source, and passes over the tile if that is negligible beside its sums so far.
//!
//! Before that, a cruder test drops the tiles that are far off. A good source y* at c gives each sum at
//! least exp(e* + s·u·y*), and u·(m − y*) ≤ |u||m − y*|.

use std::borrow::Cow;
use std::f64::consts::LN_2;

use fearless_simd::{Simd, dispatch};

use super::layout::{Layout, Precision, Tiled};
use super::panel::{Keep, Panel};
use super::terms::{TILE, View};
use crate::Points;
use crate::kernel::pass::Pass;
use crate::kernel::real::suits_single;
use crate::kernel::side::Side;
use crate::numeric::{dot, max, median, squared_distance};

/// How far a ceiling may be off by rounding.
const ROUNDING: f64 = 0.01;
/// The share of the allowance for each cruder test: that of a band, and that of a block.
const SCREENED: f64 = 0.02;
/// The exponent of y* is within this of the largest.
const NEAR_THE_TOP: f64 = 12.0;

/// The sources, in tiles of near neighbours.
pub(in crate::kernel) struct SourceTiles {
    pub(super) layout: Layout,
    /// m.
    centres: Points,
    /// |v|²/2 for each source, and the largest of each tile.
    half_squares: Vec<f64>,
    widest: Vec<f64>,
}

impl SourceTiles {
    pub fn of(side: &Side) -> Self {
        let tiles = || side.partition().blocks().flat_map(|rows| rows.chunks(TILE));
        let (mut centres, mut widest) = (Vec::new(), Vec::new());
        let mut half_squares = vec![0.0; side.unit.len()];
        for rows in tiles() {
            let points = side.unit.select(rows);
            let centre = points.centroid();
            let own: Vec<f64> = points.rows().map(|y| squared_distance(y, &centre) / 2.0).collect();
            rows.iter().zip(&own).for_each(|(&row, half_square)| half_squares[row] = *half_square);
            widest.push(max(&own));
            centres.extend(centre);
        }
        let centres = Points::computed(side.unit.dim(), centres);
        Self { layout: Layout::of(tiles()), centres, half_squares, widest }
    }

    pub(super) fn all(&self) -> Vec<usize> {
        (0..self.widest.len()).collect()
    }
}

/// The centre c of some queries, and their largest |u|.
pub(super) struct Ball {
    centre: Vec<f64>,
    pub radius: f64,
}

impl Ball {
    pub fn of(points: &Points) -> Self {
        let centre = points.centroid();
        Self { radius: points.radius(&centre), centre }
    }
}

/// The bounds of one pass, for some balls of queries.
pub(super) struct Bounds<'a> {
    pass: &'a Pass<'a>,
    tiles: &'a SourceTiles,
    pub balls: Vec<Ball>,
    /// λ: the usual |v| over the usual |u|.
    balance: f64,
    /// The pass, with s|v|²/2λ added to each bias.
    lifted: Tiled<'a>,
}

impl<'a> Bounds<'a> {
    pub fn new(pass: &'a Pass, tiles: &'a SourceTiles, balls: Vec<Ball>) -> Self {
        // Equal points have no radius, and one well below the kernel's makes no difference.
        let least = 0.1 / pass.scale().sqrt();
        let balance = ((2.0 * median(tiles.widest.clone())).sqrt() + least)
            / (median(balls.iter().map(|ball| ball.radius).collect()) + least);
        let lifts = pass.biases.iter().zip(&tiles.half_squares);
        let biases = lifts.map(|(bias, lift)| bias + pass.scale() / balance * lift).collect();
        Self {
            pass,
            tiles,
            balls,
            balance,
            lifted: Tiled::with_biases(pass, &tiles.layout, Cow::Owned(biases)),
        }
    }

    /// For each of some `balls`, those of the `candidates` that may matter to it.
    pub fn views(&self, balls: &[Ball], candidates: &[usize]) -> Vec<View<'a>> {
        dispatch!(self.pass.level, simd => match suits_single(self.pass.reach(), ROUNDING) {
            true => self.views_in::<_, f32>(simd, balls, candidates),
            false => self.views_in::<_, f64>(simd, balls, candidates),
        })
    }

    #[inline(always)]
    fn views_in<S: Simd, T: Precision>(
        &self,
        simd: S,
        balls: &[Ball],
        candidates: &[usize],
    ) -> Vec<View<'a>> {
        let (mut panel, mut views) = (Panel::<S, T>::new(simd, Keep::Nothing), Vec::new());
        let terms = self.lifted.terms::<T>(None, &[], false);
        for balls in balls.chunks(Panel::<S, T>::WIDTH) {
            let centres = balls.iter().flat_map(|ball| ball.centre.clone()).collect();
            let centres = Points::computed(self.tiles.centres.dim(), centres);
            let logs = panel.ceilings(&terms, &centres, candidates);
            for (query, ball) in balls.iter().enumerate() {
                let ceilings =
                    logs.iter().map(|logs| Panel::<S, T>::lane(logs, query) * LN_2 + ROUNDING);
                views.push(self.view(ball, candidates.iter().copied().zip(ceilings).collect()));
            }
        }
        views
    }

    /// The highest tiles come first, so that a panel's sums are soon large enough to rule out the rest.
    fn view(&self, Ball { centre, radius }: &Ball, mut tiles: Vec<(usize, f64)>) -> View<'a> {
        let (scale, centres) = (self.pass.scale(), &self.tiles.centres);
        let (top, best_tile, best) = self.best_source(centre, &tiles);
        let lift = scale * self.balance / 2.0;
        let allowance = self.pass.allowance();
        let floor =
            top + (SCREENED * allowance / centres.len() as f64).ln() - lift * radius * radius;
        tiles.retain(|&(tile, ceiling)| {
            let reach = || scale * radius * squared_distance(centres.row(tile), best).sqrt();
            ceiling >= floor || ceiling + reach() >= floor || tile == best_tile
        });
        tiles.sort_unstable_by(|a, b| b.1.total_cmp(&a.1));
        let allowance = ((1.0 - 2.0 * SCREENED) * allowance, 1.0 / self.pass.biases.len() as f64);
        View { centre: centre.clone(), top, lift, tiles, centres, allowance }
    }

    /// e*, and the tile and the place of y*.
    fn best_source(&self, centre: &[f64], tiles: &[(usize, f64)]) -> (f64, usize, &'a [f64]) {
        let (scale, sources) = (self.pass.scale(), &self.pass.sources.unit);
        let best_of = |tile: usize| {
            let exponents = self.tiles.layout.tile(tile).iter().map(|&row| {
                let source = sources.row(row as usize);
                (self.pass.biases[row as usize] + scale * dot(centre, source), tile, source)
            });
            exponents.max_by(|a, b| a.0.total_cmp(&b.0)).expect("a tile has a source")
        };
        let least = |&(tile, ceiling): &(usize, f64)| {
            (ceiling - scale / self.balance * self.tiles.widest[tile], tile)
        };
        let surest = tiles.iter().map(least).max_by(|a, b| a.0.total_cmp(&b.0));
        let mut best = best_of(surest.expect("the best tile is always kept").1);
        for &(tile, ceiling) in tiles {
            if ceiling > best.0 + NEAR_THE_TOP {
                best = std::cmp::max_by(best, best_of(tile), |a, b| a.0.total_cmp(&b.0));
            }
        }
        best
    }
}
