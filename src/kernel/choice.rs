//! The one place where back ends are chosen.

use std::sync::{Arc, OnceLock};

use super::cuda::OnGpu;
use super::device::Device;
use super::grid::Grid;
use super::pass::{Backend, Pass};
use super::real::suits_single;
use super::sampled::row_length;
use super::side::{Side, cached};
use super::simd::{Dense, Layout, Masked, Products, SourceTiles, Stored};
use super::sources::Sources;

/// How many times faster than one core's dense sums a GPU is taken to be. An H100 is 500 to 800 times.
const GPU_SPEEDUP: f64 = 500.0;
/// How many times slower it is in `f64`: between what cards for servers and for games can do.
const GPU_DOUBLE: f64 = 20.0;
/// A step that gives a sampled plan is worth this many sums, for the steps that the plan saves.
const PLAN_WORTH: f64 = 8.0;
/// Where a lattice is an option, shorter rows of a plan hold too little of the mass.
const USEFUL_ROW: usize = 16;

/// Both sides of a sum, with what the back ends keep of the pair.
pub(super) struct Pair {
    pub queries: Arc<Side>,
    pub sources: Arc<Sources>,
    products: OnceLock<Products>,
}

/// The kind of back end that is cheapest for a pass.
pub(super) enum Choice {
    Grid(Grid),
    Gpu,
    Stored,
    /// Masked if a trial finds enough to leave out, and otherwise dense.
    Direct,
}

impl Pair {
    pub fn new(queries: Arc<Side>, sources: Arc<Sources>) -> Self {
        Self { queries, sources, products: OnceLock::new() }
    }

    /// The choice, and its cost in nanoseconds of one core. It looks at sizes and frames alone.
    pub fn choose(&self, pass: &Pass) -> (Choice, f64) {
        let slowdown = if suits_single(pass.reach(), pass.accuracy) { 1.0 } else { GPU_DOUBLE };
        let gpu = pass.pairs() * pass.pair_cost(true) * slowdown / GPU_SPEEDUP;
        let mut cheapest = match Stored::cost(pass) {
            Some(cost) => (Choice::Stored, cost),
            None => (Choice::Direct, Masked::cost(pass).min(pass.pairs() * pass.dense_pair_cost())),
        };
        if let Some((grid, cost)) = Grid::cheapest(pass, cheapest.1) {
            cheapest = (Choice::Grid(grid), cost);
        }
        let is_forced = self.sources.compute.device == Device::Cuda;
        if is_forced || (gpu < cheapest.1 && self.sources.on_device.is_available()) {
            return (Choice::Gpu, gpu);
        }
        cheapest
    }

    pub fn backend(&self, pass: &Pass) -> Box<dyn Backend + '_> {
        match self.choose(pass).0 {
            Choice::Grid(grid) => Box::new(grid),
            Choice::Gpu => Box::new(OnGpu(&self.sources.on_device)),
            Choice::Stored => Box::new(Stored {
                dense: self.dense(),
                products: cached(&self.products, || Products::of(pass)),
            }),
            Choice::Direct => self.direct(pass, pass.queries.unit.len()),
        }
    }

    /// The back end for a fused step, unless two sums on another are cheaper. Only a fused step comes `with_plan`.
    pub fn for_step(&self, pass: &Pass, with_plan: bool) -> Box<dyn Backend + '_> {
        let longest =
            row_length(pass.queries.unit.len(), pass.biases.len(), pass.queries.unit.dim());
        let worth = if with_plan && longest >= USEFUL_ROW { PLAN_WORTH } else { 2.0 };
        match self.choose(pass) {
            (Choice::Grid(_), cost) if worth * cost > Masked::cost(pass) => {
                self.direct(pass, pass.queries.unit.len())
            }
            _ => self.backend(pass),
        }
    }

    /// The back end for `count` queries, which serves them all.
    pub fn direct(&self, pass: &Pass, count: usize) -> Box<dyn Backend + '_> {
        if !Masked::may_pay(pass, count) {
            return Box::new(self.dense());
        }
        let tiles = || cached(&self.sources.in_tiles, || SourceTiles::of(&self.sources.side));
        let masked = Masked(rayon::join(tiles, || self.queries.partition()).0);
        if masked.pays(pass) { Box::new(masked) } else { Box::new(self.dense()) }
    }

    pub fn has_products(&self) -> bool {
        self.products.get().is_some()
    }

    pub fn dense(&self) -> Dense<'_> {
        Dense(self.sources.in_order.get_or_init(|| Layout::in_order(self.sources.side.unit.len())))
    }
}
