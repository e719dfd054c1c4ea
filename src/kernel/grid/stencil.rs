//! The inner loops of the grid: a window's weights around each of a batch of points.
//!
//! For a point that lies the fraction f past the middle node c of its window, node k has the weight
//! exp(−κ(k − c − f)²) = exp(−κ(k − c)²) · exp(2κf)ᵏ · exp(−κf(f + 2c)): a table, a power, and a
//! factor of the point's own. So a point needs one exponential per axis, whatever the window.

use std::f64::consts::LOG2_E;

use fearless_simd::f64x4;
use fearless_simd::prelude::*;

use super::geometry::Grid;
use super::lattice::Window;
use crate::kernel::frame::MAX_GRID_DIM;
use crate::kernel::real::exp2;

pub(super) const BATCH: usize = 64;

pub(super) struct Stencils<'a, S: Simd, const VECTORS: usize> {
    simd: S,
    grid: &'a Grid,
    /// κ.
    decay: f64,
    table: [[f64; 4]; VECTORS],
    /// The nodes along the two axes before the last, and the distances between them in memory.
    /// An axis that is missing has one node.
    lengths: [usize; 2],
    strides: [usize; 2],
    corners: [usize; BATCH],
    /// exp(2κf) on each axis, counted so that the last is always the third.
    ratios: [[f64; BATCH]; MAX_GRID_DIM],
}

/// Replaces each value by its exponential, or by 2⁻⁸⁰⁰ if that is larger.
#[inline(always)]
pub(super) fn exponentiate<S: Simd>(simd: S, values: &mut [f64; BATCH]) {
    for block in values.as_chunks_mut::<16>().0 {
        let mut exponents = [f64x4::splat(simd, LOG2_E); 4];
        for (exponent, values) in exponents.iter_mut().zip(block.as_chunks::<4>().0) {
            *exponent *= f64x4::from_slice(simd, values);
        }
        for (power, values) in exp2(simd, exponents).iter().zip(block.as_chunks_mut::<4>().0) {
            power.store_slice(values);
        }
    }
}

impl<'a, S: Simd, const VECTORS: usize> Stencils<'a, S, VECTORS> {
    const MIDDLE: f64 = (2 * VECTORS - 1) as f64;

    #[inline(always)]
    pub fn new(simd: S, grid: &'a Grid, window: Window) -> Self {
        let (counts, dim, decay) =
            (&grid.lattice.counts, grid.axes.len(), 0.5 / window.deviation.powi(2));
        let weight = |node: usize| (-decay * (node as f64 - Self::MIDDLE).powi(2)).exp();
        Self {
            simd,
            grid,
            decay,
            table: std::array::from_fn(|v| std::array::from_fn(|lane| weight(4 * v + lane))),
            lengths: [3, 2].map(|needed| if dim >= needed { 4 * VECTORS } else { 1 }),
            strides: [counts[1..].iter().product(), counts[dim - 1]],
            corners: [0; BATCH],
            ratios: [[1.0; BATCH]; MAX_GRID_DIM],
        }
    }

    /// Takes on a batch of points, whose coordinate on an axis `place` gives, and adds the log of
    /// each one's own factor to `logs`. A point outside the box is taken to be on its edge.
    #[inline(always)]
    pub fn place(
        &mut self,
        count: usize,
        place: impl Fn(usize, usize) -> f64,
        logs: &mut [f64; BATCH],
    ) {
        let Grid { axes, lattice, .. } = self.grid;
        self.corners.fill(0);
        for (k, (axis, ratios)) in
            axes.iter().zip(&mut self.ratios[MAX_GRID_DIM - axes.len()..]).enumerate()
        {
            let (per_node, nodes) = (1.0 / lattice.spacings[k], lattice.counts[k]);
            ratios.fill(0.0);
            for point in 0..count.min(BATCH) {
                let position =
                    (place(point, k).clamp(-axis.half, axis.half) + axis.half) * per_node;
                let cell = (position as usize).min(nodes - 4 * VECTORS);
                let fraction = position - cell as f64;
                self.corners[point] = self.corners[point] * nodes + cell;
                ratios[point] = 2.0 * self.decay * fraction;
                logs[point] -= self.decay * fraction * (fraction + 2.0 * Self::MIDDLE);
            }
            exponentiate(self.simd, ratios);
        }
    }

    /// The weights along the last axis.
    #[inline(always)]
    fn along(&self, point: usize) -> [f64x4<S>; VECTORS] {
        let ratio = self.ratios[2][point];
        let square = ratio * ratio;
        let mut powers = f64x4::load_array(self.simd, [1.0, ratio, square, square * ratio]);
        let mut weights = [powers; VECTORS];
        for (weights, table) in weights.iter_mut().zip(&self.table) {
            *weights = powers * f64x4::from_slice(self.simd, table);
            powers *= square * square;
        }
        weights
    }

    /// The table along one of the leading axes.
    #[inline(always)]
    fn across(&self, axis: usize) -> &[f64] {
        if self.lengths[axis] == 1 { &[1.0] } else { self.table.as_flattened() }
    }

    #[inline(always)]
    pub fn scatter(&self, point: usize, values: &mut [f64], amount: f64) {
        let (along, mut plane_power) = (self.along(point), amount);
        for (a, plane_weight) in self.across(0).iter().enumerate() {
            let mut start = self.corners[point] + a * self.strides[0];
            let mut power = f64x4::splat(self.simd, plane_power * plane_weight);
            for &line_weight in self.across(1) {
                let weight = power * line_weight;
                for (nodes, along) in
                    values[start..start + 4 * VECTORS].as_chunks_mut::<4>().0.iter_mut().zip(along)
                {
                    along.mul_add(weight, f64x4::from_slice(self.simd, nodes)).store_slice(nodes);
                }
                power *= self.ratios[1][point];
                start += self.strides[1];
            }
            plane_power *= self.ratios[0][point];
        }
    }

    #[inline(always)]
    pub fn gather(&self, point: usize, values: &[f64]) -> f64 {
        let (mut sums, mut plane_power) = ([f64x4::splat(self.simd, 0.0); VECTORS], 1.0);
        for (a, plane_weight) in self.across(0).iter().enumerate() {
            let mut start = self.corners[point] + a * self.strides[0];
            let mut power = f64x4::splat(self.simd, plane_power * plane_weight);
            for &line_weight in self.across(1) {
                let weight = power * line_weight;
                for (sum, nodes) in
                    sums.iter_mut().zip(values[start..start + 4 * VECTORS].as_chunks::<4>().0)
                {
                    *sum = f64x4::from_slice(self.simd, nodes).mul_add(weight, *sum);
                }
                power *= self.ratios[1][point];
                start += self.strides[1];
            }
            plane_power *= self.ratios[0][point];
        }
        let mut total = f64x4::splat(self.simd, 0.0);
        for (sum, along) in sums.iter().zip(self.along(point)) {
            total = sum.mul_add(along, total);
        }
        total.reduce_sum()
    }
}
