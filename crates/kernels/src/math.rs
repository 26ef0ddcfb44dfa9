//! SIMD maths functions. Polynomials are minimax fits, with the highest-degree coefficient first.

use fearless_simd::{f32x16, i16x32, prelude::*, u32x16};

use crate::layout::LANES;
use crate::memory::copy_short;

/// Adding this (1.5 × 2²³) to a small float leaves its nearest integer in the low mantissa bits.
pub(crate) const ROUNDING_BIAS: f32 = 12_582_912.0;

/// The activation function in a matmul's epilogue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Activation {
    /// The identity.
    #[default]
    None,
    /// `max(x, 0)`.
    Relu,
    /// `x Φ(x)`, the exact GELU and not its tanh approximation.
    Gelu,
    /// `x σ(√(8/π) (x + 0.044715 x³))`, the tanh approximation of GELU.
    GeluTanh,
    /// `x σ(1.702 x)`, CLIP's approximation of GELU.
    QuickGelu,
}

impl Activation {
    /// `[a, b]` for an activation of the form `x σ(a x + b x³)`.
    pub fn sigmoid_coefficients(self) -> Option<[f32; 2]> {
        match self {
            Self::GeluTanh => Some([1.595_769, 0.071_354_814]),
            Self::QuickGelu => Some([1.702, 0.0]),
            Self::None | Self::Relu | Self::Gelu => None,
        }
    }
}

/// Applies `function` to `values`, one vector at a time.
#[inline(always)]
pub(crate) fn map_in_place<S: Simd>(
    simd: S,
    values: &mut [f32],
    function: impl Fn(f32x16<S>) -> f32x16<S>,
) {
    let (vectors, remainder) = values.as_chunks_mut::<LANES>();
    for vector in vectors {
        function(f32x16::from_slice(simd, vector)).store_slice(vector);
    }
    if !remainder.is_empty() {
        let last = function(load(simd, remainder));
        remainder.copy_from_slice(&last.as_slice()[..remainder.len()]);
    }
}

/// Loads the first vector of `values`, zero-padded if the slice is shorter.
#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, values: &[f32]) -> f32x16<S> {
    match values.first_chunk::<LANES>() {
        Some(vector) => f32x16::from_slice(simd, vector),
        None => {
            let mut padded = [0.0; LANES];
            copy_short(&mut padded[..values.len()], values);
            f32x16::from_slice(simd, &padded)
        }
    }
}

#[inline(always)]
pub(crate) fn dot<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    // Two accumulators hide the latency of the fused multiply-add.
    let (mut sum, mut other_sum) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0));
    let ((a, a_remainder), (b, b_remainder)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    for (a, b) in a.iter().zip(b) {
        (sum, other_sum) = (other_sum, load(simd, a).mul_add(load(simd, b), sum));
    }
    (sum + other_sum).reduce_sum()
        + a_remainder.iter().zip(b_remainder).map(|(a, b)| a * b).sum::<f32>()
}

/// For each word, the dot product of its two `i16` values in `a` with those in `b`.
#[inline(always)]
pub(crate) fn dot_i16_pairs<S: Simd>(a: u32x16<S>, b: u32x16<S>) -> u32x16<S> {
    a.bitcast::<i16x32<S>>().pairwise_dot_product(b.bitcast::<i16x32<S>>()).bitcast()
}

/// Transposes a `[row_count, column_count]` matrix with a row stride of `stride` words into `dst`.
/// Rows are read and written in whole vectors, so both slices must be padded accordingly.
#[inline(always)]
pub(crate) fn transpose<S: Simd>(
    simd: S,
    src: &[u32],
    stride: usize,
    [row_count, column_count]: [usize; 2],
    dst: &mut [u32],
    dst_stride: usize,
) {
    for first_row in (0..row_count).step_by(LANES) {
        for first_column in (0..column_count).step_by(LANES) {
            let mut tile = [u32x16::splat(simd, 0); LANES];
            for (row, vector) in (first_row..).zip(&mut tile) {
                *vector = u32x16::from_slice(
                    simd,
                    &src[row.min(row_count - 1) * stride + first_column..][..LANES],
                );
            }
            for _ in 0..LANES.ilog2() {
                let previous = tile;
                for row in 0..LANES / 2 {
                    tile[2 * row] = previous[row].zip_low(previous[row + LANES / 2]);
                    tile[2 * row + 1] = previous[row].zip_high(previous[row + LANES / 2]);
                }
            }
            for (column, vector) in (first_column..column_count).zip(&tile) {
                vector.store_slice(&mut dst[column * dst_stride + first_row..][..LANES]);
            }
        }
    }
}

/// Propagates NaN, so that an upstream error stays visible.
#[inline(always)]
fn relu<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    f32x16::splat(x.simd, 0.0).max(x)
}

#[inline(always)]
fn evaluate_polynomial<S: Simd, const N: usize>(x: f32x16<S>, coefficients: [f32; N]) -> f32x16<S> {
    let mut y = f32x16::splat(x.simd, coefficients[0]);
    for &coefficient in &coefficients[1..] {
        y = y.mul_add(x, coefficient);
    }
    y
}

/// Lower clamp of [`exp2`]'s argument. It keeps later multiplications out of the subnormal range,
/// which is slow.
const MIN_EXPONENT: f32 = -64.0;

/// `2ˣ` for `x` up to 127, to a relative error of 2e-7.
#[inline(always)]
pub(crate) fn exp2<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    const EXP2_COEFFICIENTS: [f32; 6] =
        [0.001_327_649_2, 0.009_675_549, 0.055_507_135, 0.240_221_2, 0.693_146_94, 1.000_000_1];
    let x = f32x16::splat(x.simd, MIN_EXPONENT).max(x);
    let rounded = x + ROUNDING_BIAS;
    let fraction = evaluate_polynomial(x - (rounded - ROUNDING_BIAS), EXP2_COEFFICIENTS);
    f32x16::from_bits(fraction.to_bits() + (rounded.to_bits() << 23))
}

/// [`exp2`] with a relative error of 2e-4, for results that are then reduced to 8 bits. NaN maps to
/// 0; in attention, a NaN token still propagates through its value vector.
///
/// The mantissa of `512 + 127 + x` holds `127 + x` in fixed point. Shifted left, that is the float
/// `2ⁿ (1 + f)` for the integer part `n` and fraction `f` of `x`, so only `2ᶠ - (1 + f)` has to be
/// added.
#[inline(always)]
pub(crate) fn fast_exp2<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    const FRACTION_BITS: u32 = 14;
    let fixed_point = f32x16::splat(x.simd, MIN_EXPONENT).max(x) + (512.0 + 127.0);
    let fraction = fixed_point - f32x16::from_bits(fixed_point.to_bits() & (!0 << FRACTION_BITS));
    let corrected = evaluate_polynomial(fraction, [0.078_267_97, 0.226_307_68, -0.304_575_65])
        .mul_add(fraction, fixed_point);
    f32x16::from_bits(corrected.to_bits() << (23 - FRACTION_BITS))
}

/// `Φ(-magnitude)` for `magnitude` in 0..6, beyond which it is under 1e-9.
#[inline(always)]
fn normal_tail<S: Simd>(magnitude: f32x16<S>) -> f32x16<S> {
    const LOG2_TAIL: [f32; 7] = [
        2.766_329e-5,
        -7.204_88e-4,
        0.007_916_315,
        -0.053_151_064,
        -0.458_969_86,
        -1.151_136_6,
        -0.999_999_34,
    ];
    exp2(evaluate_polynomial(magnitude, LOG2_TAIL))
}

#[inline(always)]
pub(crate) fn gelu<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let magnitude = x.abs().min(6.0);
    (-magnitude).mul_add(normal_tail(magnitude), relu(x))
}

/// `x σ(linear x + cubic x³)`.
#[inline(always)]
pub(crate) fn sigmoid_gate<S: Simd>(x: f32x16<S>, [linear, cubic]: [f32; 2]) -> f32x16<S> {
    const SCALE: f32 = -std::f32::consts::LOG2_E;
    let exponent = (x * x * (cubic * SCALE) + linear * SCALE) * x;
    x / (exp2(exponent.min(100.0)) + 1.0)
}

/// `Φ(x) + x φ(x)`.
#[inline(always)]
pub(crate) fn gelu_derivative<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    const INV_SQRT_2PI: f32 = 0.398_942_3;
    let magnitude = x.abs().min(6.0);
    let density = exp2(magnitude * magnitude * (-0.5 * std::f32::consts::LOG2_E)) * INV_SQRT_2PI;
    let excess = magnitude * density - normal_tail(magnitude);
    x.simd_lt(0.0).select(-excess, excess + 1.0)
}
