//! Sources in tiles, and the jobs that run over them.

use std::borrow::Cow;
use std::f64::consts::LOG2_E;
use std::sync::OnceLock;

use super::terms::{GROUP, Recentring, TILE, Terms, View};
use crate::Points;
use crate::kernel::pass::{Pass, Request};
use crate::kernel::real::Real;
use crate::numeric::squared_distance;

/// Numbers in `f32` and in `f64`, each made when first needed.
#[derive(Default)]
pub(super) struct Packed(OnceLock<Vec<[f32; GROUP]>>, OnceLock<Vec<[f64; GROUP]>>);

pub(super) trait Precision: Real + bytemuck::Pod {
    fn own(packed: &Packed) -> &OnceLock<Vec<[Self; GROUP]>>;
}

impl Precision for f32 {
    fn own(packed: &Packed) -> &OnceLock<Vec<[Self; GROUP]>> {
        &packed.0
    }
}

impl Precision for f64 {
    fn own(packed: &Packed) -> &OnceLock<Vec<[Self; GROUP]>> {
        &packed.1
    }
}

/// The sources, a tile at a time.
pub(in crate::kernel) struct Layout {
    /// [`TILE`] rows for each tile. One that is not full repeats its last.
    pub(super) rows: Vec<u32>,
    pub(super) counts: Vec<usize>,
    coordinates: Packed,
}

impl Layout {
    pub fn in_order(count: usize) -> Self {
        Self::of((0..count).collect::<Vec<usize>>().chunks(TILE))
    }

    pub(super) fn of<'a>(tiles: impl Iterator<Item = &'a [usize]>) -> Self {
        let (mut rows, mut counts) = (Vec::new(), Vec::new());
        for tile in tiles {
            rows.extend((0..TILE).map(|k| tile[k.min(tile.len() - 1)] as u32));
            counts.push(tile.len());
        }
        Self { rows, counts, coordinates: Packed::default() }
    }

    pub(super) fn tile(&self, tile: usize) -> &[u32] {
        &self.rows[tile * TILE..][..self.counts[tile]]
    }

    /// For each source, its place among the rows.
    pub(super) fn places(&self) -> Vec<u32> {
        let mut places = vec![0; self.counts.iter().sum()];
        // Going back leaves the first place of a source that is repeated.
        self.rows
            .iter()
            .enumerate()
            .rev()
            .for_each(|(place, &row)| places[row as usize] = place as u32);
        places
    }

    fn pack_sources<T: Real>(&self, sources: &Points) -> Vec<[T; GROUP]> {
        let mut packed = Vec::with_capacity(self.rows.len() / GROUP * sources.dim());
        for rows in self.rows.as_chunks::<GROUP>().0 {
            let rows = rows.map(|row| sources.row(row as usize));
            packed.extend((0..sources.dim()).map(|k| rows.map(|row| T::narrow(row[k]))));
        }
        packed
    }

    fn pack_values<T: Real>(&self, values: &Points) -> Vec<[T; GROUP]> {
        let mut packed = Vec::with_capacity(self.rows.len() * values.dim().div_ceil(GROUP));
        for rows in self.rows.chunks(TILE) {
            for column in (0..values.dim()).step_by(GROUP) {
                packed.extend(rows.iter().map(|&row| {
                    let row = values.row(row as usize);
                    std::array::from_fn(|g| T::narrow(row.get(column + g).copied().unwrap_or(0.0)))
                }));
            }
        }
        packed
    }
}

/// A pass over a layout, with what its jobs share.
pub(super) struct Tiled<'a> {
    pub pass: &'a Pass<'a>,
    pub layout: &'a Layout,
    biases: Cow<'a, [f64]>,
    packed_biases: Packed,
    packed_values: Packed,
}

impl<'a> Tiled<'a> {
    pub fn new(pass: &'a Pass, layout: &'a Layout) -> Self {
        Self::with_biases(pass, layout, Cow::Borrowed(&pass.biases))
    }

    pub fn with_biases(pass: &'a Pass, layout: &'a Layout, biases: Cow<'a, [f64]>) -> Self {
        let (packed_biases, packed_values) = Default::default();
        Self { pass, layout, biases, packed_biases, packed_values }
    }

    fn sources<T: Precision>(&self) -> &[[T; GROUP]] {
        T::own(&self.layout.coordinates)
            .get_or_init(|| self.layout.pack_sources(&self.pass.sources.unit))
    }

    fn biases<T: Precision>(&self) -> &[[T; GROUP]] {
        let bias = |place: usize| match place % TILE < self.layout.counts[place / TILE] {
            true => (self.biases[self.layout.rows[place] as usize] * LOG2_E).max(T::NEGLIGIBLE),
            false => T::NEGLIGIBLE,
        };
        let group = |first: usize| std::array::from_fn(|g| T::narrow(bias(first + g)));
        T::own(&self.packed_biases)
            .get_or_init(|| (0..self.layout.rows.len()).step_by(GROUP).map(group).collect())
    }

    /// What a panel needs, to meet the tiles of a `view`, or else all of them.
    pub fn terms<'b, T: Precision>(
        &'b self,
        view: Option<&'b View>,
        products: &'b [f64],
        is_recentred: bool,
    ) -> Terms<'b, T> {
        let scale = self.pass.scale() * LOG2_E;
        let values = |own| T::own(&self.packed_values).get_or_init(|| self.layout.pack_values(own));
        let recentring = view.filter(|_| is_recentred).map(|view| Recentring {
            biases: self.biases(),
            sources: self.sources(),
            factors: view.centre.iter().map(|c| scale * c).collect(),
            top: view.top * LOG2_E,
        });
        Terms {
            dim: self.pass.sources.unit.dim(),
            counts: &self.layout.counts,
            sources: if products.is_empty() { self.sources() } else { &[] },
            biases: self.biases(),
            products: bytemuck::cast_slice(products),
            scale,
            values: match self.pass.request {
                Request::Means(own) => values(own),
                _ => &[],
            },
            columns: self.pass.request.columns(),
            view,
            recentring,
        }
    }
}

pub(super) struct Job<'a> {
    pub rows: &'a [usize],
    /// Without one, it meets every tile.
    pub view: Option<View<'a>>,
    /// If they are stored: for each source, its product with each of the queries, padded to a widest panel.
    pub products: &'a [f64],
}

/// The jobs that one thread takes in turn.
pub(super) type Task<'a> = Box<dyn Iterator<Item = Job<'a>> + Send + 'a>;

/// Some rows of a job, and whether they are taken from the centre of its view.
pub(super) type Share = (Vec<usize>, bool);

impl Job<'_> {
    /// Its rows, as those that `f32` serves and the others. From a view's centre, only the small offsets
    /// enter the products, so `f32` serves at far smaller variances.
    pub fn by_precision(&self, pass: &Pass) -> [Share; 2] {
        let suits =
            |row: &usize| self.products.is_empty() && pass.suits_single(pass.queries.norms[*row]);
        let view = self.view.as_ref().filter(|_| !self.rows.iter().all(suits));
        let (single, double) = self.rows.iter().partition(|&row| match view {
            Some(View { centre, .. }) => {
                let offset = squared_distance(pass.queries.unit.row(*row), centre).sqrt();
                // The mask may take half of the accuracy, which leaves room for half the reach.
                pass.suits_single(2.0 * offset * pass.queries.length)
            }
            None => suits(row),
        });
        [(single, view.is_some()), (double, false)]
    }
}
