//! Rounding and quantisation scales.

use fearless_simd::{f32x16, prelude::*};

use crate::math::ROUNDING_BIAS;

/// Adding this to a float's bits leaves the nearest bf16 in the high 16 bits. Ties round away from
/// zero.
pub(super) const BF16_ROUNDING_BIAS: u32 = 0x8000;

/// Returns `1 / scale`, or 0 if `scale` is not a normal float.
#[inline(always)]
pub(crate) fn invert_scale(scale: f32) -> f32 {
    if scale.is_normal() { scale.recip() } else { 0.0 }
}

/// Rounds to the nearest integer and returns its low byte, to be read as signed or unsigned.
#[inline(always)]
pub(crate) fn round_to_byte(value: f32) -> u8 {
    (value + ROUNDING_BIAS).to_bits() as u8
}

/// Returns the scale and its inverse, both powers of two, that quantise a block with this
/// `squared_norm` to an L2 norm just under 2¹⁴. The sum of two values then fits in 16 bits, and any
/// dot product in 32.
///
/// A block with a norm under 1e-18 is treated as zeros. A norm over 1e19, or a NaN, produces NaN.
#[inline(always)]
pub(super) fn compute_scale_from_norm<S: Simd>(squared_norm: f32x16<S>) -> [f32x16<S>; 2] {
    const EXPONENT_MASK: u32 = 0x7f80_0000;
    let scale =
        f32x16::from_bits((squared_norm * 1.001).sqrt().to_bits() & EXPONENT_MASK) * (1.0 / 8192.0);
    let zero = squared_norm * 0.0;
    let scale = squared_norm.simd_lt(1e-36).select(zero, scale + zero);
    [scale, scale.simd_gt(0.0).select(f32x16::splat(squared_norm.simd, 1.0) / scale, zero)]
}
