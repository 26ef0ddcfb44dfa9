//! Packing row-major blocks, whose values are contiguous.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::{f32x16, prelude::*};

use super::quantize::{BF16_ROUNDING_BIAS, invert_scale, round_to_byte};
use crate::engine::{Engine, Precision};
use crate::layout::{BlockMetadata, LANES, count_pairs};
use crate::math::{self, ROUNDING_BIAS};

/// The maximum int16 quantisation level. The sum of two, which pairing computes, fits in 16 bits.
const MAX_LEVEL: f32 = 16_383.0;
/// The maximum L2 norm of a block's int16 levels. The dot product of two blocks fits in 32 bits.
const MAX_NORM: f32 = 46_000.0;

/// Packs one block of the left operand into [`Engine::packed_len`] words.
#[inline(always)]
pub(crate) fn pack_row<S: Simd>(simd: S, engine: Engine, values: &[f32], words: &mut [u32]) {
    let (steps, metadata) = words.split_at_mut(engine.step_count(values.len()));
    if engine.precision != Precision::Int8 {
        return pack_symmetric(simd, engine, values, MAX_NORM, steps, metadata);
    }
    // With pairing, each operand uses the middle half of the byte range, so that their sum fits.
    let (min_level, max_level) = if engine.paired { (64.0, 192.0) } else { (0.0, 255.0) };
    let (low, high) = find_min_max(simd, values);
    let scale = (high - low) / (max_level - min_level);
    let offset = low - min_level * scale;
    let (levels, inverse_scale) = (zero_pad_and_cast(steps), invert_scale(scale));
    for (dst, &value) in levels.iter_mut().zip(values) {
        *dst = round_to_byte((value - low) * inverse_scale + min_level);
    }
    metadata[BlockMetadata::Scale as usize] = scale.to_bits();
    metadata[BlockMetadata::Offset as usize] = offset.to_bits();
    if engine.paired {
        // The second third enters signed sums, so it is stored minus 128. The columns' pair
        // correction compensates for that.
        let (first, second) = split_paired_thirds::<u8>(steps);
        second.iter_mut().for_each(|level| *level ^= 0x80);
        let products = first.iter().zip(second).map(|(&a, b)| i32::from(a) * i32::from(*b as i8));
        metadata[BlockMetadata::PairCorrection as usize] = -products.sum::<i32>() as u32;
    }
}

/// Packs up to 255 `ones` exactly, in any precision except int8. The norm does not exceed that of a
/// block from [`pack_columns`](super::pack_columns).
#[inline(always)]
pub(crate) fn pack_ones<S: Simd>(simd: S, engine: Engine, ones: &[f32], words: &mut [u32]) {
    let (steps, metadata) = words.split_at_mut(engine.step_count(ones.len()));
    pack_symmetric(simd, engine, ones, 1024.0 * (ones.len() as f32).sqrt(), steps, metadata);
}

/// The scratch length in words that [`pack_panel`] needs for blocks of up to `block_len` values.
pub(crate) fn panel_scratch_len(engine: Engine, block_len: usize) -> usize {
    LANES * engine.packed_len(block_len).next_multiple_of(LANES)
}

/// Packs equal-length `blocks` as the columns of a contiguous panel, zero-padded to `width`.
#[inline(always)]
pub(crate) fn pack_panel<'a, S: Simd>(
    simd: S,
    engine: Engine,
    mut blocks: impl Iterator<Item = &'a [f32]>,
    scratch: &mut [u32],
    words: &mut [u32],
    width: usize,
) {
    let scratch_stride = scratch.len() / LANES;
    for first_column in (0..width).step_by(LANES) {
        for words in scratch.chunks_exact_mut(scratch_stride) {
            match blocks.next() {
                Some(values) => pack_column(simd, engine, values, words),
                None => words.fill(0),
            }
        }
        let size = [LANES, words.len() / width];
        math::transpose(simd, scratch, scratch_stride, size, &mut words[first_column..], width);
    }
}

#[inline(always)]
fn pack_column<S: Simd>(simd: S, engine: Engine, values: &[f32], words: &mut [u32]) {
    let (steps, metadata) = words.split_at_mut(engine.step_count(values.len()));
    if engine.precision != Precision::Int8 {
        return pack_symmetric(simd, engine, values, MAX_NORM, steps, metadata);
    }
    let (low, high) = find_min_max(simd, values);
    let scale = high.max(-low) / if engine.paired { 63.0 } else { 127.0 };
    let (levels, inverse_scale) = (zero_pad_and_cast(steps), invert_scale(scale));
    for (dst, &value) in levels.iter_mut().zip(values) {
        *dst = round_to_byte(value * inverse_scale);
    }
    let total: i32 = cast_slice::<u32, i8>(steps).iter().map(|&level| i32::from(level)).sum();
    metadata[BlockMetadata::Scale as usize] = scale.to_bits();
    metadata[BlockMetadata::Offset as usize] = (total as f32 * scale).to_bits();
    if engine.paired {
        let (first, second) = split_paired_thirds::<i8>(steps);
        let products = first.iter().zip(second).map(|(&a, b)| (i32::from(a) - 128) * i32::from(*b));
        metadata[BlockMetadata::PairCorrection as usize] = -products.sum::<i32>() as u32;
    }
}

/// Packs a block in f32, bf16 or int16, where both operands have the same encoding.
#[inline(always)]
fn pack_symmetric<S: Simd>(
    simd: S,
    engine: Engine,
    values: &[f32],
    max_norm: f32,
    steps: &mut [u32],
    metadata: &mut [u32],
) {
    if engine.precision == Precision::Bf16 {
        for (dst, value) in zero_pad_and_cast::<u16>(steps).iter_mut().zip(values) {
            *dst = (value.to_bits().wrapping_add(BF16_ROUNDING_BIAS) >> 16) as u16;
        }
        return;
    }
    if engine.precision == Precision::F32 {
        return steps.copy_from_slice(cast_slice(values));
    }
    let scale = compute_int16_scale(simd, values, max_norm);
    let inverse_scale = invert_scale(scale);
    for (dst, value) in zero_pad_and_cast::<u16>(steps).iter_mut().zip(values) {
        *dst = (value * inverse_scale + ROUNDING_BIAS).to_bits() as u16;
    }
    metadata[BlockMetadata::Scale as usize] = scale.to_bits();
    if engine.paired {
        let (first, second) = split_paired_thirds::<i16>(steps);
        let products = first.iter().zip(second).map(|(&a, b)| i32::from(a) * i32::from(*b));
        metadata[BlockMetadata::PairCorrection as usize] =
            products.fold(0, i32::wrapping_sub) as u32;
    }
}

/// The smallest scale that keeps the levels within [`MAX_LEVEL`] and their L2 norm within
/// `max_norm`. It is 0 for a norm under 1e-18, and NaN for a norm over 1e19 or a non-finite value.
#[inline(always)]
fn compute_int16_scale<S: Simd>(simd: S, values: &[f32], max_norm: f32) -> f32 {
    let zero = f32x16::splat(simd, 0.0);
    // Two accumulators of each kind hide the instructions' latency.
    let (mut sums, mut maxima) = ([zero; 2], [zero; 2]);
    let (vectors, remainder) = values.as_chunks::<LANES>();
    for vector in vectors {
        let vector = f32x16::from_slice(simd, vector);
        sums = [sums[1], vector.mul_add(vector, sums[0])];
        maxima = [maxima[1], vector.abs().max(maxima[0])];
    }
    let (mut sum, mut max_abs) =
        ((sums[0] + sums[1]).reduce_sum(), maxima[0].max(maxima[1]).reduce_max());
    for value in remainder {
        (sum, max_abs) = (sum + value * value, max_abs.max(value.abs()));
    }
    match sum {
        _ if !sum.is_finite() => f32::NAN,
        ..1e-36 => 0.0,
        _ => (max_abs / MAX_LEVEL).max(sum.sqrt() / max_norm),
    }
}

/// Zeroes the last word, which may be only partly filled, and casts `steps` to the element type.
#[inline(always)]
fn zero_pad_and_cast<T: bytemuck::Pod>(steps: &mut [u32]) -> &mut [T] {
    steps[steps.len() - 1] = 0;
    cast_slice_mut(steps)
}

/// Returns the first and second thirds of `steps`, which Winograd pairing combines.
#[inline(always)]
fn split_paired_thirds<T: bytemuck::Pod>(steps: &mut [u32]) -> (&[T], &mut [T]) {
    let pair_count = count_pairs(steps.len());
    let (first, second) = steps[..2 * pair_count].split_at_mut(pair_count);
    (cast_slice(first), cast_slice_mut(second))
}

#[inline(always)]
fn find_min_max<S: Simd>(simd: S, values: &[f32]) -> (f32, f32) {
    let (vectors, remainder) = values.as_chunks::<LANES>();
    let mut low = f32x16::splat(simd, values[0]);
    let mut high = low;
    for vector in vectors {
        let vector = f32x16::from_slice(simd, vector);
        (low, high) = (low.min(vector), high.max(vector));
    }
    let start = (low.reduce_min(), high.reduce_max());
    remainder.iter().fold(start, |(low, high), &value| (low.min(value), high.max(value)))
}

#[test]
fn pack_row_keeps_int16_levels_within_paired_range() {
    let engine = Engine::best(Precision::Int16);
    for nonzero_count in [1, 2, 7, 8, 9, 100, 512] {
        for value in [1.0, -0.999_99, 3e-12, 7e15] {
            let mut values = [0.0; 512];
            values[..nonzero_count].fill(value);
            let mut words = vec![0; engine.packed_len(512)];
            fearless_simd::dispatch!(engine.level, simd => pack_row(simd, engine, &values, &mut words));
            let levels: &[i16] = cast_slice(&words[..256]);
            let squared_norm: i64 = levels.iter().map(|&level| i64::from(level).pow(2)).sum();
            assert!(levels[0].checked_add(levels[0]).is_some() && squared_norm <= i32::MAX.into());
            assert!(levels[0].abs() == 16_383 || squared_norm > 2_100_000_000);
        }
    }
}
