//! The two floating-point types of the SIMD back end, and their vector exponential.

use std::f64::consts::{LN_2, LOG2_E};

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

/// `f32` or `f64`.
pub trait Real: fearless_simd::SimdFloatElement + Send + Sync {
    /// The widest vector of this type at the SIMD level `S`.
    type Vector<S: Simd>: SimdFloat<S, Element = Self>;

    /// The number of stored fraction bits.
    const FRACTION_BITS: u32;
    /// Stands for log 0: far below any exponent, yet safe to add and subtract.
    const NEGLIGIBLE: f64;
    /// The lowest argument of [`exp2`]. It keeps results, and their products, clear of subnormals.
    const EXP2_FLOOR: f64;
    /// 2ᶠ on [−½, ½], from the Chebyshev interpolant of (2ᶠ − 1)/f; highest power first.
    const EXP2_POLYNOMIAL: &'static [f64];

    /// The nearest value of this type.
    fn narrow(value: f64) -> Self;
    /// The same value as an `f64`.
    fn widen(self) -> f64;
}

impl Real for f32 {
    type Vector<S: Simd> = S::f32s;

    const FRACTION_BITS: u32 = f32::MANTISSA_DIGITS - 1;
    const NEGLIGIBLE: f64 = -1e30;
    const EXP2_FLOOR: f64 = -80.0;
    const EXP2_POLYNOMIAL: &'static [f64] =
        &[0.001338130254, 0.009666368515, 0.05550381014, 0.2402234904, LN_2, 1.0];

    #[inline(always)]
    fn narrow(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn widen(self) -> f64 {
        self.into()
    }
}

impl Real for f64 {
    type Vector<S: Simd> = S::f64s;

    const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
    const NEGLIGIBLE: f64 = -1e300;
    const EXP2_FLOOR: f64 = -800.0;
    const EXP2_POLYNOMIAL: &'static [f64] = &[
        4.4549605981865186e-10,
        7.072585949269223e-9,
        1.0178062445845774e-7,
        1.321544258792169e-6,
        1.525273382983612e-5,
        0.0001540353044173605,
        0.0013333558146416936,
        0.009618129107606888,
        0.0555041086648216,
        0.24022650695910097,
        LN_2,
        1.0,
    ];

    #[inline(always)]
    fn narrow(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn widen(self) -> f64 {
        self
    }
}

/// Whether `f32` serves where x′·y′/v is at most `reach`. A term that counts has a bias no larger than
/// that, so it bounds the rounding.
pub(super) fn suits_single(reach: f64, accuracy: f64) -> bool {
    (reach / 2.0 + 16.0) * f64::from(f32::EPSILON) <= accuracy
}

/// 2ˣ, short of overflow, to a relative error of 3·10⁻⁷ in `f32` and 3·10⁻¹⁶ in `f64`. Exact at 0.
///
/// It takes several vectors in step, because one alone would wait on its own multiply-adds.
#[inline(always)]
pub fn exp2<S: Simd, T: Real, V: SimdFloat<S, Element = T>, const N: usize>(
    simd: S,
    x: [V; N],
) -> [V; N] {
    // Adding 1.5·2^FRACTION_BITS rounds x to an integer, which lands in the lowest bits.
    let rounder = T::narrow(1.5 * (1u64 << T::FRACTION_BITS) as f64);
    let (mut rounded, mut fraction) = (x, x);
    for v in 0..N {
        let x = x[v].max(T::narrow(T::EXP2_FLOOR));
        rounded[v] = x + rounder;
        fraction[v] = x - (rounded[v] - rounder);
    }
    let mut power = [V::splat(simd, T::narrow(T::EXP2_POLYNOMIAL[0])); N];
    for &coefficient in &T::EXP2_POLYNOMIAL[1..] {
        for v in 0..N {
            power[v] = power[v].mul_add(fraction[v], T::narrow(coefficient));
        }
    }
    for v in 0..N {
        let exponent = rounded[v].to_bits() << T::FRACTION_BITS;
        power[v] = V::from_bits(power[v].to_bits() + exponent);
    }
    power
}

/// log₂x for x ≥ 1, or up to 0.09 more. Between powers of two it is a line.
#[inline(always)]
pub(super) fn log2_above<S: Simd, T: Real, V: SimdFloat<S, Element = T>>(simd: S, x: V) -> V {
    // An integer that is added to the bits of 2^FRACTION_BITS is added to its value.
    let [one, large] = [1.0, (1u64 << T::FRACTION_BITS) as f64].map(T::narrow);
    let (one, large) = (V::splat(simd, one).to_bits(), V::splat(simd, large));
    let power = (x.to_bits() - one) >> T::FRACTION_BITS;
    let mantissa = V::from_bits(x.to_bits() - (power << T::FRACTION_BITS));
    (V::from_bits(large.to_bits() + power) - large) + mantissa - T::narrow(0.9139)
}

/// Replaces each value, none of which is above 700, by its exponential. Results stay above 10⁻²⁴¹.
pub(crate) fn exp_in_place(values: &mut [f64]) {
    #[inline(always)]
    fn on<S: Simd>(simd: S, values: &mut [f64]) {
        let lanes = S::f64s::LEN;
        let mut blocks = values.chunks_exact_mut(4 * lanes);
        for block in &mut blocks {
            // A closure would be compiled without the vector instructions.
            let mut logs = [S::f64s::splat(simd, 0.0); 4];
            for (log, part) in logs.iter_mut().zip(block.chunks_exact(lanes)) {
                *log = S::f64s::from_slice(simd, part) * LOG2_E;
            }
            for (power, slots) in
                exp2::<S, f64, _, 4>(simd, logs).into_iter().zip(block.chunks_exact_mut(lanes))
            {
                power.store_slice(slots);
            }
        }
        blocks
            .into_remainder()
            .iter_mut()
            .for_each(|value| *value = (*value * LOG2_E).max(f64::EXP2_FLOOR).exp2());
    }
    dispatch!(Level::new(), simd => on(simd, values));
}
