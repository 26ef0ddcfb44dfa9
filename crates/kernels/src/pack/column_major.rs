//! Packing column-major blocks, one block per SIMD lane.

use std::ops::Range;

use fearless_simd::{f32x16, prelude::*, u32x16};

use super::quantize::{BF16_ROUNDING_BIAS, compute_scale_from_norm};
use crate::engine::{Engine, Precision};
use crate::layout::{BlockMetadata, LANES, count_pairs};
use crate::math::{self, ROUNDING_BIAS};
use crate::memory::prefetch;

/// Packs each of the `columns` of `rows` as one block of either operand, in any precision except
/// int8.
///
/// Writes [`Engine::packed_len`] rows to `words`, `stride` apart and zero-padded to whole vectors.
#[inline(always)]
pub(crate) fn pack_columns<S: Simd>(
    simd: S,
    engine: Engine,
    rows: &[&[f32]],
    columns: Range<usize>,
    words: &mut [u32],
    stride: usize,
) {
    assert_ne!(engine.precision, Precision::Int8);
    let (step_count, zero) = (engine.step_count(rows.len()), f32x16::splat(simd, 0.0));
    // Read each row only once: rows with a large stride conflict in a few cache sets.
    let mut vectors = vec![zero; rows.len().next_multiple_of(2)];
    for first_column in columns.clone().step_by(LANES) {
        let (mut squares, mut other_squares) = (zero, zero);
        for (vector, row) in vectors.iter_mut().zip(rows) {
            prefetch(row.as_ptr().wrapping_add(first_column + 2 * LANES));
            *vector = math::load(simd, &row[first_column..columns.end]);
            (squares, other_squares) = (other_squares, vector.mul_add(*vector, squares));
        }
        let (words, mut inverse_scale) = (&mut words[first_column - columns.start..], zero + 1.0);
        if engine.metadata_len() > 0 {
            let scale;
            [scale, inverse_scale] = compute_scale_from_norm(squares + other_squares);
            let scale_step = step_count + BlockMetadata::Scale as usize;
            scale.to_bits().store_slice(&mut words[scale_step * stride..][..LANES]);
        }
        for step in 0..step_count {
            let word = match engine.precision {
                Precision::F32 => vectors[step].to_bits(),
                Precision::Bf16 => {
                    let (low, high) =
                        (vectors[2 * step].to_bits(), vectors[2 * step + 1].to_bits());
                    (low + BF16_ROUNDING_BIAS) >> 16 | (high + BF16_ROUNDING_BIAS) & !0xffff
                }
                _ => quantize_i16_pair(vectors[2 * step], vectors[2 * step + 1], inverse_scale),
            };
            word.store_slice(&mut words[step * stride..][..LANES]);
        }
        write_pair_corrections(simd, engine, step_count, words, stride);
    }
}

/// Quantises two vectors to int16 and interleaves them into one step.
#[inline(always)]
pub(crate) fn quantize_i16_pair<S: Simd>(
    low: f32x16<S>,
    high: f32x16<S>,
    inverse_scale: f32x16<S>,
) -> u32x16<S> {
    low.mul_add(inverse_scale, ROUNDING_BIAS).to_bits() & 0xffff
        | high.mul_add(inverse_scale, ROUNDING_BIAS).to_bits() << 16
}

/// Writes [`BlockMetadata::PairCorrection`] for one vector of int16 blocks, if the engine is
/// paired.
#[inline(always)]
pub(crate) fn write_pair_corrections<S: Simd>(
    simd: S,
    engine: Engine,
    step_count: usize,
    words: &mut [u32],
    stride: usize,
) {
    if !engine.paired {
        return;
    }
    let (pair_count, mut sums) = (count_pairs(step_count), u32x16::splat(simd, 0));
    for step in 0..pair_count {
        let a = u32x16::from_slice(simd, &words[step * stride..][..LANES]);
        let b = u32x16::from_slice(simd, &words[(pair_count + step) * stride..][..LANES]);
        sums -= math::dot_i16_pairs(a, b);
    }
    sums.store_slice(
        &mut words[(step_count + BlockMetadata::PairCorrection as usize) * stride..][..LANES],
    );
}
