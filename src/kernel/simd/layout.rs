//! Sources in tiles, and the jobs that run over them.

use std::f64::consts::LOG2_E;
use std::sync::{Arc, OnceLock};

use super::panel::{GROUP, TILE, Terms};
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

    /// What a panel needs for `job`. `values` is shared by the jobs of a pass.
    pub(super) fn terms<'a, T: Precision>(
        &'a self,
        pass: &Pass,
        job: &'a Job,
        values: &'a Packed,
    ) -> Terms<'a, T> {
        let (sources, selection) = (&pass.sources.unit, &*job.selection);
        let bias = |bias: f64| T::narrow((bias * LOG2_E).max(T::NEGLIGIBLE));
        let biases =
            || selection.biases.as_chunks().0.iter().map(|group| group.map(bias)).collect();
        let (values, columns): (&[_], _) = match pass.request {
            Request::Means(own) => {
                (T::own(values).get_or_init(|| self.pack_values(own)), own.dim())
            }
            _ => (&[], 0),
        };
        Terms {
            dim: sources.dim(),
            counts: &self.counts,
            sources: match job.products {
                [] => T::own(&self.coordinates).get_or_init(|| self.pack_sources(sources)),
                _ => &[],
            },
            values,
            columns,
            tiles: &selection.tiles,
            biases: T::own(&selection.packed).get_or_init(biases),
            products: bytemuck::cast_slice(job.products),
            scale: pass.scale() * LOG2_E,
            log2_negligible: selection.negligible.log2(),
        }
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

/// The tiles that some queries meet: the terms exp(`top` + biasⱼ + scale·(query − `origin`)·sourceⱼ).
#[derive(Default)]
pub(super) struct Selection {
    pub tiles: Vec<usize>,
    /// [`TILE`] for each of them, with −∞ where it is not full.
    pub biases: Vec<f64>,
    pub top: f64,
    /// Empty for zero.
    pub origin: Vec<f64>,
    /// A tile is passed over if each of its terms has less than this share of a sum.
    pub negligible: f64,
    pub packed: Packed,
}

pub(super) struct Job<'a> {
    pub rows: &'a [usize],
    pub selection: Arc<Selection>,
    /// If they are stored: for each source, its product with each of the queries, padded to a widest panel.
    pub products: &'a [f64],
}

/// The jobs that one thread takes in turn.
pub(super) type Task<'a> = Box<dyn Iterator<Item = Job<'a>> + Send + 'a>;

impl Job<'_> {
    /// Its rows, as those that `f32` serves and the others.
    pub fn by_precision(&self, pass: &Pass) -> (Vec<usize>, Vec<usize>) {
        let norm = |row: usize| match &self.selection.origin[..] {
            [] => pass.queries.norms[row],
            origin => {
                squared_distance(pass.queries.unit.row(row), origin).sqrt() * pass.queries.length
            }
        };
        self.rows.iter().partition(|&&row| self.products.is_empty() && pass.suits_single(norm(row)))
    }
}
